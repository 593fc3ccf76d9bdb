//! What one process did with one GPU in its steady state, in a size that does not follow the
//! length of the run.

use hsaprof_model::{Agent, Catalog, Span};
use rustc_hash::FxHashMap;

use super::timeline::{TINY_KERNEL_NS, Timeline, Totals};
use crate::durations::Tally;
use crate::explain::Launch;
use crate::hardware::{Architecture, Registers};
use crate::host::Host;
use crate::kernels::{KernelTable, ProcessKernels, Role};
use crate::lines::ByLine;
use crate::steps::{FoundSteps, pattern};
use crate::words::share;
use crate::work::{Work, WorkLog, widen};

pub(super) const TINY_COPY_BYTES: u64 = 16 << 10;
/// For an input without sizes. A copy that is over so soon is mostly latency.
pub(super) const TINY_COPY_NS: u64 = TINY_KERNEL_NS;
pub(super) const LARGE_COPY_BYTES: u64 = 1 << 20;
/// Half of what PCIe 3.0 x16 carries.
const SLOW_COPY_BYTES_PER_NS: u64 = 8;

#[derive(Clone, Copy, Default)]
pub(super) struct Transfers {
    pub tally: Tally,
    /// 0 if the input has no sizes.
    pub bytes: u64,
}

impl Transfers {
    fn add(&mut self, ns: u64, bytes: u64) {
        self.tally.add(Tally::one(ns));
        self.bytes = self.bytes.saturating_add(bytes);
    }

    pub fn bytes_per_ns(self) -> f64 {
        share(self.bytes, self.tally.ns)
    }
}

#[derive(Default)]
pub(super) struct Copies {
    pub all: Tally,
    pub tiny: Transfers,
    /// The rest are between host and GPU.
    pub host: Tally,
    pub slow: Transfers,
    pub fast: Transfers,
    pub slowest: Span,
    /// The number of the tiny ones, and the time of the slow ones and of those with the host.
    pub tiny_lines: ByLine,
    pub slow_lines: ByLine,
    pub host_lines: ByLine,
}

impl Copies {
    /// Returns whether it is tiny.
    fn add(&mut self, copy: &Work) -> bool {
        let (ns, bytes) = (copy.span().duration_ns(), copy.bytes());
        let is_small = if bytes == 0 {
            ns < TINY_COPY_NS
        } else {
            bytes <= TINY_COPY_BYTES
        };
        let is_tiny = is_small && !copy.is_fill();
        self.all.add(Tally::one(ns));
        if is_tiny {
            self.tiny.add(ns, bytes);
            self.tiny_lines.add(copy.line(), 1);
        } else if copy.is_with_host() {
            self.host.add(Tally::one(ns));
            self.host_lines.add(copy.line(), ns);
        }
        if copy.is_with_host() && bytes >= LARGE_COPY_BYTES && ns > 0 {
            if bytes / ns >= SLOW_COPY_BYTES_PER_NS {
                self.fast.add(ns, bytes);
            } else {
                self.slow.add(ns, bytes);
                self.slow_lines.add(copy.line(), ns);
                self.slowest =
                    std::cmp::max_by_key(copy.span(), self.slowest, |span| span.duration_ns());
            }
        }
        is_tiny
    }
}

#[derive(Default)]
pub(crate) struct GpuProfile {
    pub(super) guid: String,
    pub(super) hostname: String,
    pub(super) pid: u32,
    pub(super) rank: Option<u32>,
    /// Its fields are empty where the input does not say.
    pub(super) agent: Agent,
    /// The timed dispatches, by the index of their name.
    pub(super) kernels: FxHashMap<u32, Tally>,
    pub(super) kernel_ns: u64,
    pub(super) launches: FxHashMap<Launch, Tally>,
    pub(super) has_counters: bool,
    /// The number of tiny kernels.
    pub(super) tiny_lines: ByLine,
    pub(super) copies: Copies,
    /// Whether the trace has any copy of this GPU, at any time.
    pub(super) has_copies: bool,
    /// The steps of warm-up, if the process has steps.
    pub(super) warm_up: Option<u64>,
    /// `None` if the gaps are not the program's: records are missing, or counters were collected,
    /// which makes the profiler run kernels one at a time.
    pub(super) timeline: Option<Totals>,
}

impl GpuProfile {
    pub(super) fn architecture(&self) -> Option<Architecture> {
        Architecture::named(&self.agent.name)
    }

    pub(super) fn steady_ns(&self) -> u64 {
        self.timeline.as_ref().map_or(0, Totals::steady_ns)
    }
}

/// What the profiles of all GPUs of a process are made from.
pub(crate) struct EndedProcess<'a> {
    pub catalog: &'a Catalog,
    pub log: &'a WorkLog,
    pub kernels: &'a ProcessKernels,
    pub table: &'a KernelTable,
    pub host: &'a Host,
    pub steps: Option<&'a FoundSteps>,
    /// Whether its gaps are the program's own.
    pub has_true_gaps: bool,
    /// Whether the records start where the program did.
    pub has_start_up: bool,
}

/// Takes the work of one GPU in order of time.
pub(crate) struct GpuProfiler {
    gpu: u16,
    steady: Span,
    timeline: Timeline,
    /// By the row of the process.
    launches: Vec<Tally>,
    tiny_lines: ByLine,
    copies: Copies,
    has_copies: bool,
    /// By the index of the kernel's name.
    has_run: Vec<bool>,
    /// Until the program's first kernel, the runtime's are loading its data.
    awaits_own_kernel: bool,
}

impl GpuProfiler {
    pub fn new(gpu: u16, process: &EndedProcess) -> Self {
        let usage = process.log.gpus.get(&gpu);
        let steady = process
            .steps
            .map_or(Span::new(0, u64::MAX), |steps| steps.steady);
        Self {
            gpu,
            steady,
            timeline: Timeline::new(usage.map(|usage| usage.span).unwrap_or_default(), steady),
            launches: vec![Tally::default(); process.kernels.rows.len()],
            tiny_lines: ByLine::default(),
            copies: Copies::default(),
            has_copies: false,
            has_run: vec![!process.has_start_up; process.table.names().len()],
            awaits_own_kernel: process.has_start_up
                && usage.is_some_and(|usage| usage.has_own_kernels),
        }
    }

    pub fn add(&mut self, work: &Work, log: &WorkLog) {
        let is_steady = (self.steady.start_ns..self.steady.end_ns).contains(&work.start_ns);
        let (mut is_debut, mut is_tiny_copy) = (self.awaits_own_kernel, false);
        if work.is_copy() {
            self.has_copies = true;
            is_tiny_copy = is_steady && self.copies.add(work);
        } else {
            is_debut |= !std::mem::replace(&mut self.has_run[work.kernel as usize], true);
            self.awaits_own_kernel &= work.role() == Role::Copies;
            if is_steady {
                self.launches[work.row as usize].add(Tally::one(work.span().duration_ns()));
                if work.span().duration_ns() < TINY_KERNEL_NS {
                    self.tiny_lines.add(work.line(), 1);
                }
            }
        }
        self.timeline.add(work, is_debut, is_tiny_copy, log);
    }

    pub fn finish(self, process: &EndedProcess) -> GpuProfile {
        let (catalog, agent) = (process.catalog, widen(self.gpu));
        let mut totals = self.timeline.finish();
        let step_range = process.steps.and_then(FoundSteps::range).map(pattern);
        for idle in [&mut totals.start_up, &mut totals.idle] {
            idle.explain(process.host, |range| step_range != Some(pattern(range)));
        }
        let mut profile = GpuProfile {
            guid: catalog.process.guid.clone(),
            hostname: catalog.process.hostname.clone(),
            pid: catalog.process.pid,
            rank: catalog.process.rank,
            agent: catalog.agent(agent).cloned().unwrap_or_default(),
            tiny_lines: self.tiny_lines,
            copies: self.copies,
            has_copies: self.has_copies,
            warm_up: process.steps.map(FoundSteps::warm_up),
            timeline: process.has_true_gaps.then_some(totals),
            ..GpuProfile::default()
        };
        let registers = Registers::of(catalog);
        let rows = process.kernels.rows.iter().zip(self.launches);
        for ((key, row), calls) in rows.filter(|((key, _), _)| key.agent == agent) {
            let code = key
                .code
                .map(|code| catalog.kernels[code as usize])
                .unwrap_or_default();
            let launch = Launch {
                kernel: key.kernel,
                workgroups: key.shape.workgroups(),
                workgroup_size: key.shape.workgroup_items(),
                lds: key.shape.lds.unwrap_or(code.lds_size),
                scratch: key.shape.scratch.unwrap_or(code.scratch_size),
                registers: key.registers(&registers),
            };
            if calls.count > 0 {
                profile.launches.entry(launch).or_default().add(calls);
                profile.kernels.entry(key.kernel).or_default().add(calls);
                profile.kernel_ns = profile.kernel_ns.saturating_add(calls.ns);
            }
            profile.has_counters |= !row.counters.is_empty();
        }
        // The rules look only at kernels that take a share of the time, and jobs have many GPUs.
        let (kernels, all_ns) = (&profile.kernels, profile.kernel_ns);
        profile.launches.retain(|launch, _| {
            share(kernels[&launch.kernel].ns, all_ns) >= super::rules::WORTHWHILE
        });
        profile.launches.shrink_to_fit();
        profile
    }
}
