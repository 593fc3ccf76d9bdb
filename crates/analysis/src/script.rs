//! Made-up and real processes for the tests of every analysis.

use hsaprof_import::{Inputs, Runs};
use hsaprof_model::{
    Agent, Context, CounterValue, Dispatch, Kernel, MemoryCopy, Owner, Record, Recording, Region,
    RegionKind, Scope, ScopeKind, Span,
};

use crate::{Collector, CollectorOptions, Stats};

pub const US: u64 = 1000;
pub const MS: u64 = 1000 * US;

/// A kernel and its launch, which by default has no fault.
#[derive(Clone, Copy)]
pub struct ScriptedKernel {
    pub name: &'static str,
    pub ns: u64,
    pub workgroups: u64,
    pub size: u32,
    pub vgprs: u32,
    pub lds: u32,
    pub scratch: u32,
}

pub fn kernel(name: &'static str, ns: u64) -> ScriptedKernel {
    ScriptedKernel {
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
pub struct Script {
    pub process: Recording,
    pub now: u64,
}

pub fn script(write: impl FnOnce(&mut Script)) -> Script {
    let mut gpu = Agent {
        name: "gfx90a".into(),
        product_name: "MI250X".into(),
        ..Agent::default()
    };
    gpu.properties.insert("cu_count".into(), 110.into());
    let mut script = Script {
        process: Recording::default(),
        now: MS,
    };
    script.process.catalog.agents.push(gpu);
    write(&mut script);
    script
}

impl Script {
    fn take(&mut self, ns: u64) -> Span {
        self.now += ns;
        Span::new(self.now - ns, self.now)
    }

    pub fn wait(&mut self, ns: u64) -> &mut Self {
        self.now += ns;
        self
    }

    pub fn repeat(&mut self, times: u64, write: impl Fn(&mut Self) -> &mut Self) -> &mut Self {
        (0..times).fold(self, |script, _| write(script))
    }

    pub fn run(&mut self, launch: ScriptedKernel) -> &mut Self {
        let catalog = &mut self.process.catalog;
        let name = catalog.strings.intern(launch.name);
        let kernel = Kernel {
            name,
            arch_vgprs: Some(launch.vgprs),
            wave_size: 64,
            ..Kernel::default()
        };
        let dispatch = Dispatch {
            kernel: catalog.add_kernel(kernel),
            agent: Some(0),
            span: Some(self.take(launch.ns)),
            thread_id: 1,
            grid_size: [launch.workgroups * u64::from(launch.size), 1, 1],
            workgroup_size: [launch.size, 1, 1],
            lds_size: Some(launch.lds),
            scratch_size: Some(launch.scratch),
            ..Dispatch::default()
        };
        self.process.push(dispatch);
        self
    }

    pub fn dispatches(&mut self) -> impl DoubleEndedIterator<Item = &mut Dispatch> {
        self.process
            .records
            .iter_mut()
            .filter_map(|record| match record {
                Record::Dispatch(dispatch) => Some(dispatch),
                _ => None,
            })
    }

    pub fn last(&mut self) -> &mut Dispatch {
        self.dispatches().next_back().unwrap()
    }

    pub fn gpu(&mut self) -> &mut Agent {
        &mut self.process.catalog.agents[0]
    }

    /// Of the last dispatch.
    pub fn count(&mut self, counters: &[(&str, f64)]) -> &mut Self {
        for &(name, value) in counters {
            let counter = self.process.catalog.counter_named(name);
            self.last().counters.push(CounterValue::new(counter, value));
        }
        self
    }

    /// The last dispatch was launched from this line of a script.
    pub fn at_line(&mut self, line: u32) -> &mut Self {
        let catalog = &mut self.process.catalog;
        let frame = catalog.scopes.intern(Scope {
            parent: None,
            kind: ScopeKind::PythonFunction,
            name: catalog.strings.intern("main"),
            file: catalog.strings.intern("/home/app/train.py"),
            line,
            owner: Owner::User,
            is_backward: false,
        });
        self.last().stack = Some(frame);
        self
    }

    pub fn copy(&mut self, name: &str, bytes: u64, ns: u64) -> &mut Self {
        let (name, span) = (self.process.catalog.strings.intern(name), self.take(ns));
        self.process.push(MemoryCopy {
            name,
            bytes: Some(bytes),
            span,
            ..MemoryCopy::default()
        });
        self
    }

    /// It starts now, and time does not move on.
    pub fn region(&mut self, category: &str, name: &str, thread_id: u32, ns: u64) -> &mut Self {
        let strings = &mut self.process.catalog.strings;
        let region = Region {
            kind: RegionKind::of_category(category),
            category: strings.intern(category),
            name: strings.intern(name),
            thread_id,
            span: Span::new(self.now, self.now + ns),
            ..Region::default()
        };
        self.process.push(region);
        self
    }

    /// A range around what `write` adds.
    pub fn range(&mut self, name: &str, write: impl FnOnce(&mut Self) -> &mut Self) -> &mut Self {
        let start_ns = self.now;
        let end_ns = std::mem::replace(&mut write(self).now, start_ns);
        self.region("MARKER_CORE_API", name, 1, end_ns - start_ns)
            .wait(end_ns - start_ns + 1)
    }

    pub fn simulated(mut self) -> Self {
        self.gpu().product_name = "Simulated GPU".into();
        self
    }

    pub fn stats(&self) -> Stats {
        stats([&self.process])
    }
}

pub fn stats<'a>(processes: impl IntoIterator<Item = &'a Recording>) -> Stats {
    stats_with(CollectorOptions::default(), processes)
}

pub fn stats_with<'a>(
    options: CollectorOptions,
    processes: impl IntoIterator<Item = &'a Recording>,
) -> Stats {
    let mut collector = Collector::new(options);
    for process in processes {
        process.replay(&mut collector).unwrap();
    }
    collector.finish(&Context::default())
}

/// A trace under `../shared`, if that is there.
pub fn read_shared(path: &str) -> Option<Vec<Recording>> {
    let (path, mut processes) = (crate::support::shared(path)?, Vec::new());
    let inputs = Inputs::open(&[path], Runs::Newest, &Context::default()).unwrap();
    inputs.stream(&mut processes).unwrap();
    Some(processes)
}
