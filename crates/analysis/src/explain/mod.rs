//! Why a kernel is slow. For each kernel and launch shape, `reading` turns the counters into
//! quantities, `verdict` names the limiter, and `advice` says what to try. The formulas and the
//! peaks are in `formulas.txt` and `peaks.txt`.
//!
//! `hsaprof explain`, the report, the findings about kernels and `diff` all ask an [`Explainer`].

mod advice;
mod launch;
mod overlap;
mod passes;
mod peaks;
mod reading;
mod result;
mod samples;
#[cfg(test)]
mod tests;
mod verdict;

use std::cmp::Reverse;
use std::collections::BTreeMap;

pub use advice::Advice;
use advice::Subject;
use hsaprof_model::{Agent, KernelCode};
use indexmap::IndexMap;
pub(crate) use launch::Launch;
use launch::LaunchKey;
pub(crate) use overlap::Overlaps;
pub use passes::{COUNTED_LAUNCHES, counter_passes};
pub use peaks::{AssumedGpu, Gpu};
use reading::{Means, NEVER_ALL_ZERO, Reading, plain_name};
pub use result::{Explanation, Explanations, OccupancyReached, WaveCycles};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
pub use samples::{HotSpot, HotSpots, SampleTable, StateCount};
pub use verdict::Limiter;
use verdict::Verdict;

use crate::counters::CounterTally;
use crate::durations::Tally;
use crate::kernels::{Calls, KernelTable, Role, RowKey};
use crate::short_names::short_names;
use crate::stats::Stats;
use crate::words::{count, duration};

/// The time of a shorter kernel is mostly that of starting and ending it.
pub(crate) const SHORT_NS: u64 = 20_000;
/// Counted launches stand for the others while their means are within this factor.
const TYPICAL: f64 = 1.5;

/// The cells of each line of one of our tables.
fn data_rows<const N: usize>(text: &str) -> impl Iterator<Item = [&str; N]> + Clone {
    let lines = text
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with('#'));
    lines.map(|line| {
        let mut cells = line.split('|').map(str::trim);
        std::array::from_fn(|_| cells.next().unwrap_or_default())
    })
}

/// What code objects say of kernels, by name and architecture.
#[derive(Debug, Default)]
pub struct CodeTable(BTreeMap<(String, String), KernelCode>);

impl Extend<KernelCode> for CodeTable {
    fn extend<T: IntoIterator<Item = KernelCode>>(&mut self, kernels: T) {
        let keyed = |code: KernelCode| ((code.name.clone(), code.architecture.clone()), code);
        self.0.extend(kernels.into_iter().map(keyed));
    }
}

/// The quantities that need neither times nor the size of the GPU, such as bytes and FLOPs.
pub fn quantities_of(architecture: &str, counters: &[(&str, f64)]) -> BTreeMap<&'static str, f64> {
    let names: Vec<_> = counters.iter().map(|(name, _)| plain_name(name)).collect();
    let means = names
        .iter()
        .zip(counters)
        .map(|(name, &(_, value))| (&**name, value));
    let gpu = Gpu {
        architecture: Some(architecture.into()),
        ..Gpu::new(&Agent::default(), None)
    };
    reading::quantities(&means.collect(), None, &gpu)
}

type Rows<'a> = Vec<(&'a RowKey, &'a Calls)>;

pub(crate) struct Explainer<'a> {
    table: &'a KernelTable,
    code: &'a CodeTable,
    /// One for each GPU of the table.
    gpus: Vec<Gpu>,
    /// The GPU that rows without one belong to. rocprof v1 names it only for some of its files.
    only_named_gpu: Option<usize>,
    /// The plain name of each counter of the table.
    counters: Vec<String>,
    /// AMD's tools collect each pass, and the times, in a process of its own. Here they meet.
    launches: IndexMap<(usize, LaunchKey), Rows<'a>, FxBuildHasher>,
    /// For each GPU, the counters that it evidently does not count.
    dead_counters: Vec<FxHashSet<&'static str>>,
}

/// The rows of one launch, added up.
#[derive(Default)]
struct Totals {
    timed: Tally,
    untimed: u64,
    /// Those that have both counters and times.
    counted: Tally,
    counted_calls: u64,
    has_overlaps: bool,
}

impl<'a> Explainer<'a> {
    pub fn new(table: &'a KernelTable, code: &'a CodeTable, assumed: Option<&AssumedGpu>) -> Self {
        let named = table
            .gpus()
            .enumerate()
            .filter(|(_, gpu)| peaks::architecture_of(gpu).is_some());
        let named: Vec<_> = named.map(|(index, _)| index).collect();
        let mut explainer = Self {
            table,
            code,
            gpus: table.gpus().map(|agent| Gpu::new(agent, assumed)).collect(),
            only_named_gpu: named.first().copied().filter(|_| named.len() == 1),
            counters: table.counter_names().map(plain_name).collect(),
            launches: IndexMap::default(),
            dead_counters: Vec::new(),
        };
        for row @ (key, _) in table.rows() {
            let key = (
                explainer.gpu_for(key.gpu as usize),
                Launch::of_row(key).key(),
            );
            explainer.launches.entry(key).or_default().push(row);
        }
        let gpus = 0..explainer.gpus.len();
        explainer.dead_counters = gpus.map(|gpu| explainer.always_zero(gpu)).collect();
        explainer
    }

    fn gpu_for(&self, own: usize) -> usize {
        self.only_named_gpu.unwrap_or(own)
    }

    fn always_zero(&self, gpu: usize) -> FxHashSet<&'static str> {
        if self.gpus[gpu].is("gfx9") {
            return FxHashSet::default();
        }
        let launches = self.launches.iter().filter(|((own, _), _)| *own == gpu);
        let rows = launches.flat_map(|(_, rows)| rows);
        let mut most = FxHashMap::<&str, f64>::default();
        for (&counter, values) in rows.flat_map(|(_, calls)| &calls.counters) {
            let most = most.entry(&self.counters[counter as usize]).or_default();
            *most = most.max(values.max);
        }
        NEVER_ALL_ZERO
            .into_iter()
            .filter(|name| most.get(name) == Some(&0.0))
            .collect()
    }

    /// What to try for a launch on `agent` that takes `mean_ns`, and whether its verdict is certain.
    pub fn advise(
        &self,
        name: &str,
        launch: &Launch,
        agent: &Agent,
        mean_ns: u64,
    ) -> (Vec<Advice>, bool) {
        let Some(gpu) = self.table.gpu_index(agent).map(|own| self.gpu_for(own)) else {
            return (Vec::new(), false);
        };
        let rows = self.launches.get(&(gpu, launch.key()));
        let (mut subject, _) = self.examine(name, *launch, gpu, rows.map_or(&[], Vec::as_slice));
        subject.mean_ns = mean_ns;
        (subject.advice(), subject.verdict.doubts.is_empty())
    }

    /// Each row that has a limiter, with that and whether it is certain.
    pub fn limiters(&self) -> impl Iterator<Item = (&RowKey, Limiter, bool)> {
        let has_counters = |rows: &Rows| rows.iter().any(|(_, calls)| !calls.counters.is_empty());
        let counted = self
            .launches
            .iter()
            .filter(move |(_, rows)| has_counters(rows));
        let judged = counted.map(|(&(gpu, _), rows)| {
            let key = main_row(rows);
            let verdict = self.examine("", Launch::of_row(key), gpu, rows).0.verdict;
            (key, verdict.limiter, verdict.doubts.is_empty())
        });
        judged.filter(|&(_, limiter, _)| limiter != Limiter::Unknown)
    }

    fn examine<'b>(
        &'b self,
        name: &'b str,
        launch: Launch,
        gpu_index: usize,
        rows: &[(&RowKey, &Calls)],
    ) -> (Subject<'b>, Totals) {
        let (gpu, mut totals) = (&self.gpus[gpu_index], Totals::default());
        let mut tallies = BTreeMap::<u32, CounterTally>::new();
        for (_, calls) in rows {
            let timed = calls.durations.timed();
            totals.timed.add(timed);
            totals.untimed += calls.durations.calls() - timed.count;
            totals.counted.add(calls.counted);
            totals.has_overlaps |= calls.has_overlaps;
            for (&counter, &values) in &calls.counters {
                tallies.entry(counter).or_default().add(values);
            }
        }
        totals.counted_calls = tallies.values().map(|tally| tally.count).max().unwrap_or(0);
        let mean = |(&counter, tally): (&u32, &CounterTally)| {
            (&*self.counters[counter as usize], tally.mean())
        };
        let means: Means = tallies.iter().map(mean).collect();
        let time = [totals.counted, totals.timed]
            .into_iter()
            .find(|tally| tally.ns > 0);
        let ns = time.map(|tally| tally.ns as f64 / tally.count as f64);
        let mut reading = Reading::new(means, ns, gpu, &self.dead_counters[gpu_index]);
        let mut verdict = Verdict::new(&reading, &launch, gpu);
        let role = self.table.role(launch.kernel);
        if role == Role::Communicates {
            (reading, verdict) = Default::default();
            verdict
                .doubts
                .push("a collective mostly waits for other GPUs".into());
        } else if verdict.limiter != Limiter::Unknown {
            verdict.doubts.extend(totals.doubts());
        }
        let full_name = self.table.name(launch.kernel);
        let subject = Subject {
            name,
            full_name,
            role,
            launch,
            gpu,
            mean_ns: totals.timed.mean_ns(),
            reading,
            verdict,
            code: self.code_of(full_name, gpu),
        };
        (subject, totals)
    }

    fn code_of(&self, name: &str, gpu: &Gpu) -> Option<&'a KernelCode> {
        let all = self.code.0.range((name.to_owned(), String::new())..);
        let mut all = all
            .take_while(|((other, _), _)| other == name)
            .map(|(_, code)| code);
        all.find(|code| {
            gpu.architecture
                .as_ref()
                .is_none_or(|own| *own == code.architecture)
        })
    }

    fn explanation(&self, name: &str, gpu: usize, rows: &Rows) -> (Explanation, Option<String>) {
        let key = main_row(rows);
        let (subject, totals) = self.examine(name, Launch::of_row(key), gpu, rows);
        let has_shape = key.shape.workgroups() > 0;
        let explanation = Explanation {
            name: subject.full_name.into(),
            short_name: name.into(),
            gpu,
            grid: has_shape.then_some(key.shape.grid),
            workgroup: has_shape.then_some(key.shape.workgroup),
            // Untimed calls beside timed ones are those of another pass.
            calls: if totals.timed.count > 0 {
                totals.timed.count
            } else {
                totals.untimed
            },
            total_ns: totals.timed.ns,
            mean_ns: (totals.timed.ns > 0).then_some(subject.mean_ns),
            counted_calls: totals.counted_calls,
            ..Explanation::of(&subject)
        };
        (explanation, subject.reading.impossibility)
    }
}

/// The one with the most time. Its resources stand for those of all.
fn main_row<'a>(rows: &Rows<'a>) -> &'a RowKey {
    let largest = rows
        .iter()
        .max_by_key(|(key, calls)| (calls.durations.timed().ns, *key));
    largest.expect("a launch has at least one row").0
}

impl Totals {
    fn doubts(&self) -> impl Iterator<Item = String> {
        let (counted, all) = (self.counted.mean_ns(), self.timed.mean_ns());
        let is_typical =
            counted == 0 || (1.0 / TYPICAL..=TYPICAL).contains(&(counted as f64 / all as f64));
        let untypical = (!is_typical).then(|| {
            format!(
                "the counted calls took {} each, and all calls {}",
                duration(counted),
                duration(all)
            )
        });
        let shared = self
            .has_overlaps
            .then(|| "another kernel ran while it was counted".into());
        untypical.into_iter().chain(shared)
    }
}

impl Explanations {
    /// For every launch of `stats`. Without any, for every kernel of its code objects.
    pub fn new(stats: &Stats, assumed: Option<&AssumedGpu>) -> Self {
        let explainer = Explainer::new(&stats.table, &stats.code, assumed);
        let kernels = stats.kernels.iter();
        let short: FxHashMap<_, _> = kernels
            .map(|kernel| (kernel.index, &*kernel.short_name))
            .collect();
        let mut all = Self {
            simulated: stats.simulated,
            gpus: explainer.gpus.clone(),
            ..Self::default()
        };
        let mut impossible = Vec::new();
        for (&(gpu, (kernel, ..)), rows) in &explainer.launches {
            let (explanation, cause) = explainer.explanation(short[&kernel], gpu, rows);
            impossible.extend(cause.map(|cause| (short[&kernel], cause)));
            all.kernels.push(explanation);
        }
        all.kernels
            .sort_by_key(|kernel| Reverse((kernel.total_ns, kernel.calls)));
        if let Some((name, cause)) = impossible.first() {
            all.warnings.push(format!(
                "impossible counters leave {} without a verdict, such as {name}: {cause}",
                count(impossible.len() as u64, "kernel"),
            ));
        }
        if all.kernels.is_empty() {
            all.add_code(&stats.code, assumed);
        }
        all.add_samples(&stats.samples);
        all.drop_unused_gpus();
        if let Some(AssumedGpu { architecture, .. }) = assumed
            && !all
                .gpus
                .iter()
                .any(|gpu| gpu.architecture.as_ref() == Some(architecture))
        {
            all.warnings.push(format!(
                "nothing in the input is for {architecture}, which --arch names"
            ));
        }
        all
    }

    /// Those with the most findings come first.
    fn add_code(&mut self, table: &CodeTable, assumed: Option<&AssumedGpu>) {
        let mut architectures = BTreeMap::<&str, Vec<&KernelCode>>::new();
        for code in table.0.values() {
            architectures
                .entry(&code.architecture)
                .or_default()
                .push(code);
        }
        architectures.retain(|name, _| assumed.is_none_or(|gpu| gpu.architecture == *name));
        for (architecture, kernels) in architectures {
            let gpu = Gpu {
                architecture: Some(architecture.into()),
                ..Gpu::new(&Agent::default(), None)
            };
            let names: Vec<_> = kernels.iter().map(|code| &code.name).collect();
            for (code, short_name) in kernels.into_iter().zip(short_names(&names)) {
                let mut subject = Subject {
                    name: &short_name,
                    full_name: &code.name,
                    role: Role::Computes,
                    launch: Launch::of_code(code),
                    gpu: &gpu,
                    mean_ns: 0,
                    reading: Reading::default(),
                    verdict: Verdict::default(),
                    code: Some(code),
                };
                subject.verdict.doubts.push("it has not run".into());
                self.kernels.push(Explanation {
                    name: code.name.clone(),
                    short_name: short_name.clone(),
                    gpu: self.gpus.len(),
                    ..Explanation::of(&subject)
                });
            }
            self.gpus.push(gpu);
        }
        self.kernels
            .sort_by_key(|kernel| Reverse(kernel.findings.len()));
    }

    fn add_samples(&mut self, table: &SampleTable) {
        for name in table.kernels() {
            let known = self.kernels.iter().position(|kernel| kernel.name == name);
            let place = known.unwrap_or_else(|| {
                self.gpus
                    .resize_with(self.gpus.len().max(1), || Gpu::new(&Agent::default(), None));
                self.kernels.push(Explanation {
                    name: name.into(),
                    short_name: name.into(),
                    verdict: Verdict::default().headline(),
                    doubts: vec!["it has no counters".into()],
                    ..Explanation::default()
                });
                self.kernels.len() - 1
            });
            self.kernels[place].samples = table.hot_spots(name);
        }
    }

    fn drop_unused_gpus(&mut self) {
        let mut used = IndexMap::new();
        for kernel in &mut self.kernels {
            let entry = used.entry(kernel.gpu);
            let place = entry.index();
            entry.or_insert_with(|| self.gpus[kernel.gpu].clone());
            kernel.gpu = place;
        }
        self.gpus = used.into_values().collect();
    }
}
