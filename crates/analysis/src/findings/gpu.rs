//! What one process did with one GPU, in a size that does not follow the length of the run.

use std::collections::{BTreeMap, BTreeSet};

use hsaprof_trace::Span;
use rustc_hash::FxHashMap;

use super::hardware::{Architecture, Registers};
use super::host::Host;
use super::timeline::{Burst, Tally, Timeline, Totals, Work};
use super::words::share;

pub(super) const TINY_COPY_BYTES: u64 = 16 << 10;
pub(super) const LARGE_COPY_BYTES: u64 = 1 << 20;
/// Half of what PCIe 3.0 x16 carries.
pub(super) const SLOW_COPY_BYTES_PER_NS: u64 = 8;
const MOST_LAUNCHES: usize = 14_000;
const MOST_THREADS: usize = 1024;

const LOST: &str = "findings leave out gaps, copies and ranks where dispatches are missing";
const LATE: &str = "findings leave out the gaps of a GPU whose records are far out of order";
const SHAPES: &str = "findings about single kernels cover only the first 14,000 launch shapes";

#[derive(Clone, Default)]
pub(super) struct Identity {
    pub hostname: String,
    pub pid: u32,
    pub rank: Option<u32>,
    /// Its position among the GPUs of the process.
    pub index: u32,
    /// Such as `gfx90a`. These three are empty or 0 where the input does not say.
    pub architecture: String,
    pub product: String,
    pub compute_units: u64,
    pub simulated: bool,
}

/// A kernel with one shape and one set of resources.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Launch {
    /// The id of its name.
    pub kernel: u32,
    /// These two are 0 if unknown.
    pub workgroups: u64,
    pub workgroup_size: u32,
    pub lds: u32,
    pub scratch: u32,
    pub registers: Registers,
}

impl Launch {
    pub fn shaped(mut self, grid: [u64; 3], workgroup: [u32; 3]) -> Self {
        self.workgroup_size = workgroup.into_iter().fold(1, u32::saturating_mul);
        if self.workgroup_size > 0 {
            let sides = (grid.into_iter().zip(workgroup)).map(|(all, it)| all.div_ceil(it.into()));
            self.workgroups = sides.fold(1, u64::saturating_mul);
        }
        self
    }

    /// What is the same in every counter pass, whichever tool made it.
    pub fn key(&self) -> LaunchKey {
        (self.kernel, self.workgroups, self.workgroup_size)
    }
}

pub(super) type LaunchKey = (u32, u64, u32);

/// The counters that the rules know.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Metric {
    FetchedKib,
    WrittenKib,
    HitPercent,
    Hits,
    Misses,
    MemoryUnitBusyPercent,
}

impl Metric {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "FETCH_SIZE" | "FetchSize" => Self::FetchedKib,
            "WRITE_SIZE" | "WriteSize" => Self::WrittenKib,
            "L2CacheHit" => Self::HitPercent,
            "TCC_HIT_sum" | "GL2C_HIT_sum" => Self::Hits,
            "TCC_MISS_sum" | "GL2C_MISS_sum" => Self::Misses,
            "MemUnitBusy" => Self::MemoryUnitBusyPercent,
            _ => return None,
        })
    }
}

/// Copies of a known size.
#[derive(Clone, Copy, Default)]
pub(super) struct Transfers {
    pub tally: Tally,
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
}

#[derive(Default)]
pub(super) struct Gpu {
    pub identity: Identity,
    /// The timed dispatches, by the id of their name.
    pub kernels: FxHashMap<u32, Tally>,
    pub kernel_ns: u64,
    pub launches: FxHashMap<Launch, Tally>,
    /// The sum and the number of the values.
    pub counters: FxHashMap<(LaunchKey, Metric), (f64, u64)>,
    pub copies: Copies,
    /// `None` if the gaps are not the program's: records are missing, or counters were collected,
    /// which makes the profiler run kernels one at a time.
    pub timeline: Option<Totals>,
}

impl Gpu {
    pub fn architecture(&self) -> Option<Architecture> {
        Architecture::named(&self.identity.architecture)
    }

    /// [`Self::elapsed_ns`] without the start-up, which says little about a longer run.
    pub fn steady_ns(&self) -> u64 {
        let start_up_ns = self.timeline.as_ref().map_or(0, |it| it.start_up.gaps.ns);
        self.elapsed_ns().saturating_sub(start_up_ns)
    }

    /// From the first kernel to the last, without pauses and the simulator's own time.
    pub fn elapsed_ns(&self) -> u64 {
        let elapsed = |it: &Totals| Some(it.window?.duration_ns().saturating_sub(it.unknown_ns));
        self.timeline.as_ref().and_then(elapsed).unwrap_or(0)
    }
}

/// When a dispatch ran, and who launched it.
pub(super) struct Times {
    pub span: Span,
    pub submit_ns: u64,
    /// See [`Burst::done_ns`].
    pub done_ns: u64,
    pub thread: u32,
}

#[derive(Default)]
struct Open {
    gpu: Gpu,
    timeline: Timeline,
    launchers: BTreeSet<u32>,
    has_too_many_shapes: bool,
}

/// One process, while it is read.
#[derive(Default)]
pub(super) struct Recording {
    /// By any number that tells them apart.
    gpus: BTreeMap<u32, Open>,
    pub host: Host,
    pub pauses: Vec<Span>,
    pub has_counters: bool,
    pub lacks_dispatches: bool,
}

impl Recording {
    pub fn add_dispatch(&mut self, gpu: u32, launch: Launch, times: Times) {
        let open = self.gpus.entry(gpu).or_default();
        let (gpu, call) = (&mut open.gpu, Tally::one(times.span.duration_ns()));
        gpu.kernel_ns = gpu.kernel_ns.saturating_add(call.ns);
        match gpu.launches.len() < MOST_LAUNCHES || gpu.launches.contains_key(&launch) {
            true => gpu.launches.entry(launch).or_default().add(call),
            false => open.has_too_many_shapes = true,
        }
        if open.launchers.len() < MOST_THREADS {
            open.launchers.insert(times.thread);
        }
        let calls = gpu.kernels.entry(launch.kernel).or_default();
        calls.add(call);
        let burst = Burst {
            span: times.span,
            kernels: 1,
            first: Work::Kernel(launch.kernel),
            last: Work::Kernel(launch.kernel),
            submit_ns: times.submit_ns,
            is_debut: calls.count == 1,
            is_tiny_copy: false,
            done_ns: times.done_ns,
        };
        open.timeline.add(burst, &self.pauses);
    }

    pub fn add_counter(&mut self, gpu: u32, launch: &Launch, metric: Metric, value: f64) {
        let counters = &mut self.gpus.entry(gpu).or_default().gpu.counters;
        let key = (launch.key(), metric);
        if value.is_finite() && (counters.len() < MOST_LAUNCHES || counters.contains_key(&key)) {
            let (sum, count) = counters.entry(key).or_default();
            (*sum, *count) = (*sum + value, *count + 1);
        }
    }

    /// `direction` is the copy's name, in any of AMD's spellings.
    pub fn add_copy(&mut self, gpu: u32, direction: &str, bytes: Option<u64>, span: Span) {
        let open = self.gpus.entry(gpu).or_default();
        let (copies, ns) = (&mut open.gpu.copies, span.duration_ns());
        let has = |words: [&str; 2]| words.iter().any(|word| direction.contains(word));
        let is_with_host = has(["HOST", "Host"]) && has(["DEVICE", "Device"]);
        let bytes = bytes.unwrap_or(0);
        let is_tiny_copy = (1..=TINY_COPY_BYTES).contains(&bytes) && !has(["FILL", "Fill"]);
        copies.all.add(Tally::one(ns));
        if is_tiny_copy {
            copies.tiny.add(ns, bytes);
        } else if is_with_host {
            copies.host.add(Tally::one(ns));
        }
        if is_with_host && bytes >= LARGE_COPY_BYTES && ns > 0 {
            if bytes / ns >= SLOW_COPY_BYTES_PER_NS {
                copies.fast.add(ns, bytes);
            } else {
                copies.slow.add(ns, bytes);
                copies.slowest = std::cmp::max_by_key(span, copies.slowest, |it| it.duration_ns());
            }
        }
        let burst = Burst {
            span,
            is_tiny_copy,
            ..Burst::default()
        };
        open.timeline.add(burst, &self.pauses);
    }

    pub fn finish(
        self,
        describe: impl Fn(u32) -> Identity,
        limits: &mut BTreeSet<&'static str>,
    ) -> Vec<Gpu> {
        let finish = |(key, open): (u32, Open)| {
            let mut totals = open.timeline.finish(&self.pauses);
            for idle in [&mut totals.start_up, &mut totals.idle] {
                idle.explain(|gaps| self.host.during(gaps, &open.launchers));
            }
            let window_ns = totals.window.map_or(0, Span::duration_ns);
            let is_late = share(totals.late_ns, window_ns) > 0.01;
            limits.extend(open.has_too_many_shapes.then_some(SHAPES));
            limits.extend(self.lacks_dispatches.then_some(LOST));
            limits.extend(is_late.then_some(LATE));
            Gpu {
                identity: describe(key),
                timeline: (!self.has_counters && !self.lacks_dispatches && !is_late)
                    .then_some(totals),
                ..open.gpu
            }
        };
        self.gpus.into_iter().map(finish).collect()
    }
}
