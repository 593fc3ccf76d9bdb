//! Each finding on a made-up run in which it must appear, and on near ones in which it must not.

mod compiler;
mod gaps;
mod kernels;
mod ranks;
mod real;
mod streams;

use hsaprof_trace::{
    Agent, Counter, CounterValue, Dispatch, Kernel, MemoryCopy, Process, Region, Span,
};

use super::{Collector, Finding, Kind};

const US: u64 = 1000;
const MS: u64 = 1000 * US;

/// A kernel and its launch, which by default has no fault.
#[derive(Clone, Copy)]
struct Launch {
    name: &'static str,
    ns: u64,
    workgroups: u64,
    size: u32,
    vgprs: u32,
    lds: u32,
    scratch: u32,
}

fn kernel(name: &'static str, ns: u64) -> Launch {
    Launch {
        name,
        ns,
        workgroups: 10_000,
        size: 256,
        vgprs: 32,
        lds: 0,
        scratch: 0,
    }
}

/// One process on one die of an MI250X, written in order of time.
struct Script {
    process: Process,
    now: u64,
}

fn script(write: impl FnOnce(&mut Script)) -> Script {
    let (mut process, mut gpu) = (Process::default(), Agent::default());
    (gpu.name, gpu.product_name) = ("gfx90a".into(), "MI250X".into());
    gpu.properties.insert("cu_count".into(), 110.into());
    process.agents.push(gpu);
    let mut script = Script { process, now: MS };
    write(&mut script);
    script
}

impl Script {
    fn take(&mut self, ns: u64) -> Span {
        self.now += ns;
        Span::new(self.now - ns, self.now)
    }

    fn wait(&mut self, ns: u64) -> &mut Self {
        self.now += ns;
        self
    }

    fn repeat(&mut self, times: u64, write: impl Fn(&mut Self) -> &mut Self) -> &mut Self {
        (0..times).fold(self, |it, _| write(it))
    }

    fn run(&mut self, launch: Launch) -> &mut Self {
        let (mut kernel, mut dispatch) = (Kernel::default(), Dispatch::default());
        kernel.name = self.process.strings.intern(launch.name);
        (kernel.arch_vgprs, kernel.wave_size) = (Some(launch.vgprs), 64);
        (dispatch.kernel, dispatch.agent) = (self.process.kernels.len() as u32, Some(0));
        (dispatch.span, dispatch.thread_id) = (Some(self.take(launch.ns)), 1);
        dispatch.grid_size = [launch.workgroups * u64::from(launch.size), 1, 1];
        dispatch.workgroup_size = [launch.size, 1, 1];
        (dispatch.lds_size, dispatch.scratch_size) = (Some(launch.lds), Some(launch.scratch));
        self.process.kernels.push(kernel);
        self.process.dispatches.push(dispatch);
        self
    }

    fn last(&mut self) -> &mut Dispatch {
        self.process.dispatches.last_mut().unwrap()
    }

    /// Of the last dispatch.
    fn count(&mut self, counters: &[(&str, f64)]) -> &mut Self {
        for &(name, number) in counters {
            let (mut counter, mut value) = (Counter::default(), CounterValue::default());
            counter.name = name.into();
            value.dispatch = self.process.dispatches.len() as u32 - 1;
            (value.counter, value.value) = (self.process.counters.len() as u32, number);
            self.process.counters.push(counter);
            self.process.counter_values.push(value);
        }
        self
    }

    fn copy(&mut self, name: &str, bytes: u64, ns: u64) -> &mut Self {
        let mut copy = MemoryCopy::default();
        copy.name = self.process.strings.intern(name);
        (copy.bytes, copy.span) = (Some(bytes), self.take(ns));
        self.process.copies.push(copy);
        self
    }

    /// It starts now, and time does not move on.
    fn region(&mut self, category: &str, name: &str, thread: u32, ns: u64) -> &mut Self {
        let mut region = Region::default();
        region.category = self.process.strings.intern(category);
        region.name = self.process.strings.intern(name);
        (region.thread_id, region.span) = (thread, Span::new(self.now, self.now + ns));
        self.process.regions.push(region);
        self
    }

    fn simulated(mut self) -> Self {
        self.process.agents[0].product_name = "Simulated GPU".into();
        self
    }

    fn findings(&self) -> Vec<Finding> {
        findings([&self.process])
    }

    fn kinds(&self) -> Vec<Kind> {
        kinds(&self.findings())
    }

    #[track_caller]
    fn only(&self, kind: Kind) -> Finding {
        assert_eq!(self.kinds(), [kind]);
        self.findings().remove(0)
    }
}

fn findings<'a>(processes: impl IntoIterator<Item = &'a Process>) -> Vec<Finding> {
    let mut collector = Collector::default();
    (processes.into_iter()).for_each(|process| collector.add_process(process));
    collector.finish().0
}

fn kinds(findings: &[Finding]) -> Vec<Kind> {
    findings.iter().map(|it| it.kind).collect()
}

#[track_caller]
fn assert_says(finding: &Finding, words: &str) {
    let text = [&finding.title, &finding.evidence.join(" "), &finding.advice];
    assert!(text.iter().any(|it| it.contains(words)), "{finding:#?}");
}

#[test]
fn findings_are_ranked_and_a_summary_has_the_first_three() {
    let spilling = |name, ns| Launch {
        scratch: 512,
        ..kernel(name, ns)
    };
    let run = script(|it| {
        it.run(spilling("b\u{1b}[2J", 20 * MS)).wait(25 * MS);
        it.run(spilling("b\u{1b}[2J", 0));
        it.run(spilling("a", 30 * MS)).run(spilling("c", 10 * MS));
    });
    let found = run.simulated().findings();
    let savings = Vec::from_iter(found.iter().map(|it| it.saving_ns / MS));
    assert_eq!(savings, [30, 25, 20, 10]);

    let mut layout = crate::Layout::default();
    let text = super::text(&found, layout);
    assert!(text.contains(" 4. c keeps data in scratch memory (up to 10.00 ms, simulated)\n"));
    assert!(text.contains(r"b\u{1b}[2J"), "{text}");
    (layout.max_rows, layout.width) = (Some(10), Some(60));
    let text = super::text(&found, layout);
    assert!(text.contains(" 3. ") && text.ends_with(" and 1 more, which `hsaprof stats` shows\n"));
    assert!(text.lines().all(|line| line.len() <= 60), "{text}");
}

#[test]
fn the_largest_numbers_overflow_nothing() {
    let mut run = script(|it| {
        it.repeat(200, |it| {
            it.run(kernel("a", 1)).copy("CopyHostToDevice", u64::MAX, 1)
        });
    });
    for (index, it) in (0..).zip(&mut run.process.dispatches) {
        let ends = [0, 1, u64::MAX / 2, u64::MAX - 1, u64::MAX];
        it.span = Some(Span::new(ends[index % 5], ends[index / 5 % 5]));
        (it.grid_size, it.workgroup_size) = ([u64::MAX; 3], [[0, 1, u32::MAX][index % 3]; 3]);
        (it.lds_size, it.scratch_size) = (Some(u32::MAX), Some(u32::MAX));
        run.process.kernels[index].arch_vgprs = Some(u32::MAX - index as u32);
    }
    assert_eq!(run.kinds(), [Kind::PartialWaves, Kind::Scratch]);
}
