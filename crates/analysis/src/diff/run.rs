//! One run, reduced to what a comparison needs.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Display};

use hsaprof_model::{Agent, Span};

use super::whole::SteadyStep;
use crate::counters::CounterTally;
use crate::durations::{self, Durations};
use crate::explain::{Explainer, Limiter};
use crate::kernels::RowKey;
use crate::stats::Stats;
use crate::steps::Steps;

/// A comparison holds all its runs at once, so each keeps fewer durations than a kernel table.
const MOST_VALUES: usize = 1 << 17;

/// The work-items of the grid and of a workgroup. Many formats keep no more of a launch's shape.
pub(super) type LaunchSize = (u64, u64);

pub(super) const RESOURCES: [&str; 7] = [
    "grid",
    "workgroup",
    "arch_vgprs",
    "accum_vgprs",
    "sgprs",
    "lds_bytes",
    "scratch_bytes",
];

/// One execution of the program, with all of its processes.
#[derive(Clone, Debug, Default)]
pub struct Run {
    pub(super) name: String,
    /// By a name that is the same whichever demangler made it.
    pub(super) kernels: BTreeMap<String, BTreeMap<LaunchSize, ComparedCalls>>,
    /// For each of those, the name to show.
    pub(super) names: BTreeMap<String, String>,
    pub steps: Option<Steps>,
    pub(super) step: Option<SteadyStep>,
    /// From the first kernel to the last, in the process where that is longest.
    pub(super) elapsed_ns: Option<u64>,
    /// Whether the host's calls were traced, which lengthens a step.
    pub(super) has_host_calls: bool,
    pub(super) gpus: BTreeSet<GpuModel>,
    pub(super) simulated: bool,
    pub(super) complete: bool,
    /// When each named host ran kernels, by its own clock.
    pub(super) busy: BTreeMap<String, Span>,
    /// Equal for any two forms of one run.
    pub(super) fingerprint: u64,
    pub warnings: Vec<String>,
}

/// Those of one kernel with one shape.
#[derive(Clone, Debug, Default)]
pub(super) struct ComparedCalls {
    pub durations: Durations,
    /// The largest of each of [`RESOURCES`].
    pub resources: [Option<u64>; RESOURCES.len()],
    pub counters: BTreeMap<String, CounterTally>,
    /// With whether it is certain.
    pub limiter: Option<(Limiter, bool)>,
}

/// Empty or 0 where the input does not say.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct GpuModel {
    pub architecture: String,
    pub product: String,
    pub compute_units: u64,
}

/// Demanglers differ in the blank between two closing brackets.
fn common_spelling(name: &str) -> String {
    name.replace(" >", ">")
}

impl Run {
    /// `name` stands for it in messages.
    pub fn new(name: &str, stats: &Stats) -> Self {
        let table = &stats.table;
        let lost = stats.dropped > 0 || stats.missing > 0;
        let steps = stats.steps.as_ref();
        let spans = stats.used_gpus.iter().filter_map(|gpu| gpu.span);
        let mut run = Self {
            name: name.to_owned(),
            steps: steps.cloned(),
            step: steps.and_then(|steps| SteadyStep::of(steps, stats.dispatches - stats.aged_out)),
            elapsed_ns: spans
                .map(|span| span.duration_ns())
                .max()
                .filter(|&ns| ns > 0),
            has_host_calls: stats.tracing.has_calls(),
            simulated: stats.simulated,
            complete: stats.complete && !lost,
            fingerprint: table.fingerprint(common_spelling),
            warnings: stats.warnings.clone(),
            ..Self::default()
        };
        if stats.aged_out > 0 {
            let text = format!("{name}: only the records that --keep has left are compared");
            run.warnings.push(text);
        }
        for (key, row) in table.rows() {
            let shown = table.name(key.kernel);
            run.names.insert(common_spelling(shown), shown.into());
            let shapes = run.kernels.entry(common_spelling(shown)).or_default();
            let calls = shapes.entry(launch_size(key)).or_default();
            calls.durations.merge(&row.durations);
            for (most, value) in calls.resources.iter_mut().zip(resources(key)) {
                *most = value.max(*most);
            }
            for (&counter, &values) in &row.counters {
                calls
                    .counters
                    .entry(table.counter_name(counter).into())
                    .or_default()
                    .add(values);
            }
        }
        for (key, limiter, is_certain) in Explainer::new(table, &stats.code, None).limiters() {
            let shapes = run
                .kernels
                .entry(common_spelling(table.name(key.kernel)))
                .or_default();
            shapes.entry(launch_size(key)).or_default().limiter = Some((limiter, is_certain));
        }
        let calls = run.kernels.values_mut().flat_map(BTreeMap::values_mut);
        durations::fit(calls.map(|calls| &mut calls.durations), MOST_VALUES);

        for gpu in &stats.used_gpus {
            run.gpus.extend(gpu.agent.as_ref().and_then(GpuModel::of));
            if let Some(span) = gpu.span.filter(|_| !gpu.hostname.is_empty()) {
                let busy = run.busy.entry(gpu.hostname.clone()).or_insert(span);
                *busy = busy.covering(span);
            }
        }
        run
    }

    /// For a run with only some of its kernels: a step, and the elapsed time, also hold the others.
    pub fn compare_kernels_only(&mut self) {
        (self.step, self.elapsed_ns) = (None, None);
    }

    pub(super) fn calls(&self) -> impl Iterator<Item = &ComparedCalls> {
        self.kernels.values().flat_map(BTreeMap::values)
    }
}

fn launch_size(key: &RowKey) -> LaunchSize {
    (key.shape.grid_items(), key.shape.workgroup_items().into())
}

fn resources(
    RowKey {
        shape, registers, ..
    }: &RowKey,
) -> [Option<u64>; RESOURCES.len()] {
    let known = |count: u64| (count > 0).then_some(count);
    // Some formats write 0 for what they lack, and no kernel runs without registers.
    let has_registers = registers.arch > 0 || registers.scalar > 0;
    [
        known(shape.grid_items()),
        known(shape.workgroup_items().into()),
        known(registers.arch.into()),
        registers.accum.filter(|_| has_registers).map(u64::from),
        known(registers.scalar.into()),
        shape.lds.map(u64::from),
        shape.scratch.map(u64::from),
    ]
}

impl GpuModel {
    fn of(agent: &Agent) -> Option<Self> {
        // Features such as `:xnack-` may follow the architecture.
        let architecture = agent
            .name
            .split(':')
            .next()
            .filter(|&name| name != "unknown");

        let gpu = Self {
            architecture: architecture.unwrap_or_default().to_owned(),
            product: agent.product_name.trim().to_owned(),
            compute_units: agent.compute_units(),
        };
        (!gpu.architecture.is_empty() || !gpu.product.is_empty()).then_some(gpu)
    }

    /// In all that both say.
    pub fn agrees_with(&self, other: &Self) -> bool {
        fn agree<T: Default + PartialEq>(a: &T, b: &T) -> bool {
            a == b || *a == T::default() || *b == T::default()
        }
        agree(&self.architecture, &other.architecture)
            && agree(&self.product, &other.product)
            && agree(&self.compute_units, &other.compute_units)
    }
}

impl Display for GpuModel {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let units = (self.compute_units > 0).then(|| format!("{} CUs", self.compute_units));
        let parts = [
            &*self.product,
            &self.architecture,
            units.as_deref().unwrap_or(""),
        ];
        match &parts
            .into_iter()
            .filter(|part| !part.is_empty())
            .collect::<Vec<_>>()[..]
        {
            [name, rest @ ..] if !rest.is_empty() => write!(out, "{name} ({})", rest.join(", ")),
            only => out.write_str(&only.concat()),
        }
    }
}
