//! What counters say of a kernel's traffic with memory.

use rustc_hash::FxHashMap;

use super::Profiles;
use super::kernels::KernelOnGpu;
use crate::counters::CounterTally;
use crate::durations::Tally;
use crate::findings::gpu::{Launch, LaunchKey, Metric};
use crate::findings::{Finding, FindingKind};
use crate::hardware::peak_bytes_per_ns;
use crate::words::{percent, rate, size};

/// Counters also count the flushes around a kernel, which drown a shorter one.
const LEAST_DURATION_NS: u64 = 50_000;
/// A plain copy reaches about 80% of the data sheet's figure.
const NEAR_THE_PEAK: f64 = 0.6;
const LOW_HIT_RATE: f64 = 0.5;
const BUSY_PERCENT: f64 = 60.0;

/// The values of all processes, by architecture. AMD's tools collect each
/// pass, and the times, in a process of its own.
pub(super) struct Counters<'a>(FxHashMap<(&'a str, LaunchKey, Metric), CounterTally>);

/// Of an average call.
struct Traffic {
    fetched: f64,
    written: Option<f64>,
    bytes_per_ns: f64,
    peak: f64,
    hit_rate: Option<f64>,
}

impl<'a> Counters<'a> {
    pub fn pool(run: &'a Profiles) -> Self {
        let mut pool = FxHashMap::<_, CounterTally>::default();
        for gpu in run.gpus {
            for (&(launch, metric), &values) in &gpu.counters {
                let key = (&*gpu.agent.name, launch, metric);
                pool.entry(key).or_default().add(values);
            }
        }
        Self(pool)
    }

    fn mean(&self, kernel: &KernelOnGpu, launch: &Launch, metric: Metric) -> Option<f64> {
        // rocprof v1 names the GPU only for some of its files.
        let pooled = |architecture| self.0.get(&(architecture, launch.key(), metric));
        let own = kernel.gpu.counters.get(&(launch.key(), metric));
        Some(
            own.or_else(|| pooled(&kernel.gpu.agent.name))
                .or_else(|| pooled(""))?
                .mean(),
        )
    }

    fn traffic(&self, kernel: &KernelOnGpu, launch: &Launch, calls: Tally) -> Option<Traffic> {
        let (mean, gpu) = (
            |metric| self.mean(kernel, launch, metric),
            &kernel.gpu.agent,
        );
        // Where a counter is not wired up, it reads 0.
        let fetched = 1024.0 * mean(Metric::FetchedKib).filter(|&kib| kib > 0.0)?;
        let written = mean(Metric::WrittenKib).map(|kib| 1024.0 * kib);
        let from_counts = || {
            let (hits, misses) = (mean(Metric::Hits)?, mean(Metric::Misses)?);
            Some(hits / (hits + misses))
        };
        let hit_rate = mean(Metric::HitPercent)
            .map(|percent| percent / 100.0)
            .or_else(from_counts);
        (calls.mean_ns() >= LEAST_DURATION_NS).then_some(Traffic {
            fetched,
            written,
            bytes_per_ns: (fetched + written.unwrap_or(0.0)) / calls.mean_ns() as f64,
            peak: peak_bytes_per_ns(&gpu.name, &gpu.product_name)?,
            hit_rate: hit_rate.filter(|&rate| rate > 0.0 && rate <= 1.0),
        })
    }
}

impl Traffic {
    fn of_peak(&self) -> f64 {
        self.bytes_per_ns / self.peak
    }

    fn describe(&self) -> String {
        let written = self
            .written
            .map(|bytes| format!(" and writes {}", size(bytes as u64)));
        format!(
            "A call reads {}{}: {}, where the memory's peak is {}.",
            size(self.fetched as u64),
            written.unwrap_or_default(),
            rate(self.bytes_per_ns),
            rate(self.peak),
        )
    }
}

pub(super) fn bandwidth(kernel: &KernelOnGpu, counters: &Counters) -> Option<Finding> {
    let found = kernel.affected(|launch, calls| {
        let traffic = counters.traffic(kernel, launch, calls)?;
        // More than the peak comes out of a cache behind the L2, or the counters are wrong.
        ((NEAR_THE_PEAK..1.0).contains(&traffic.of_peak()))
            .then(|| (1.0 - traffic.of_peak(), traffic))
    })?;
    let traffic = &found.detail;
    let hits = traffic
        .hit_rate
        .map(|rate| format!("{} of its L2 requests hit.", percent(rate)));
    let evidence = [traffic.describe()].into_iter().chain(hits).collect();
    Some(Finding {
        title: format!(
            "{} is bound by memory, at {} of the peak bandwidth",
            kernel.name(),
            percent(traffic.of_peak())
        ),
        assumption: "for the same bytes at the peak. Moving fewer bytes saves in proportion."
            .into(),
        advice: "Compare what it reads with the size of its input. If that is more, reuse data by \
                 tiling or through LDS. If not, only fusing it with its neighbours or a narrower \
                 type helps."
            .into(),
        ..kernel.finding(FindingKind::Bandwidth, &found, evidence)
    })
}

/// Misses alone are no fault: a kernel that streams has them, and one that computes hides them.
pub(super) fn cache_misses(kernel: &KernelOnGpu, counters: &Counters) -> Option<Finding> {
    let found = kernel.affected(|launch, calls| {
        let traffic = counters.traffic(kernel, launch, calls)?;
        let hit_rate = traffic.hit_rate?;
        let busy = counters.mean(kernel, launch, Metric::MemoryUnitBusyPercent)?;
        let is_starved = traffic.written.is_some() && traffic.of_peak() < NEAR_THE_PEAK / 2.0;
        (hit_rate < LOW_HIT_RATE && busy >= BUSY_PERCENT && is_starved)
            .then_some((1.0 - hit_rate, (traffic, hit_rate, busy)))
    })?;
    let (traffic, hit_rate, busy) = &found.detail;
    let evidence = vec![
        format!("Its memory unit is busy for {busy:.0}% of the time, yet little data moves."),
        traffic.describe(),
    ];
    Some(Finding {
        title: format!(
            "{} misses the L2 cache on {} of its requests",
            kernel.name(),
            percent(1.0 - hit_rate)
        ),
        assumption: "if its time fell by the share of the requests that miss.".into(),
        advice:
            "Make neighbouring work-items touch neighbouring addresses, sort indirect indices, \
                 and work in tiles that fit the cache."
                .into(),
        ..kernel.finding(FindingKind::CacheMisses, &found, evidence)
    })
}
