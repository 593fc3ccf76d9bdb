//! One run, reduced to what a comparison needs.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Display};
use std::hash::BuildHasher;
use std::path::Path;

use hsaprof_capture::files::EMPTY_RUN_FILE;
use hsaprof_capture::names::{display_name, on_one_line};
use hsaprof_trace::read::{Inputs, Runs};
use hsaprof_trace::{Agent, Context, Dispatch, Process, Span, Trace};
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::jobs::{JobStats, Jobs};

/// The work-items of the grid and of a workgroup. Many formats keep no more of a launch's shape.
pub(super) type Launch = (u64, u64);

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
    pub(super) kernels: BTreeMap<String, BTreeMap<Launch, Calls>>,
    /// For each of those, the name to show.
    pub(super) names: BTreeMap<String, String>,
    pub(super) gpus: BTreeSet<Gpu>,
    pub(super) simulated: bool,
    pub(super) complete: bool,
    /// When each named host ran kernels, by its own clock.
    pub(super) busy: BTreeMap<String, Span>,
    /// Equal for any two forms of one run.
    pub(super) fingerprint: u64,
    pub(super) warnings: Vec<String>,
}

/// Those of one kernel with one shape.
#[derive(Clone, Debug, Default)]
pub(super) struct Calls {
    pub count: u64,
    /// Of those that have times.
    pub durations: Vec<u64>,
    /// The largest of each of [`RESOURCES`].
    pub resources: [Option<u64>; RESOURCES.len()],
    /// The sum of each counter, and how many calls have it.
    pub counters: BTreeMap<String, (f64, u64)>,
}

/// Empty or 0 where the input does not say.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Gpu {
    pub architecture: String,
    pub product: String,
    pub compute_units: u64,
}

impl Run {
    /// One run for each input. Of a directory with several captured runs, `runs` takes the newest,
    /// or each as a run of its own.
    pub fn read(
        inputs: &[impl AsRef<Path>],
        runs: Runs,
        context: &Context,
    ) -> hsaprof_trace::Result<Vec<Self>> {
        let mut all = Vec::new();
        for input in inputs {
            let name = input.as_ref().display().to_string();
            if runs == Runs::Newest && input.as_ref().join(EMPTY_RUN_FILE).exists() {
                // This fails if the newest run recorded nothing, which no job below would show.
                Inputs::open(&[input], runs, &Context::default())?;
            }
            let opened = Inputs::open(&[input], Runs::All, context)?;
            opened.warn_of_several_runs(&[input], context);
            let jobs = opened.into_jobs();
            let count = jobs.len();
            let first = if runs == Runs::All { 0 } else { count - 1 };
            for (number, job) in (1..).zip(jobs).skip(first) {
                let name = match count {
                    1 => name.clone(),
                    _ => format!("{name} (run {number})"),
                };
                let mut run = Self::new(&name, &job.into_trace(context)?);
                run.complete &= !context.lost_data();
                run.warnings = context.take_warnings();
                all.push(run);
            }
            if let (1.., Some(run)) = (first, all.last_mut()) {
                run.warnings.push(on_one_line(&format!(
                    "{name} holds {count} runs, and only the newest was read; with --all-runs each \
                     counts as a run"
                )));
            }
        }
        Ok(all)
    }

    /// `name` stands for it in messages.
    pub fn new(name: &str, trace: &Trace) -> Self {
        let processes = || trace.processes.iter();
        let mut jobs = Jobs::default();
        processes().for_each(|it| jobs.add(it.rank, it.job_size, it.job_identity));
        let is_whole_job = !jobs.finish().iter().any(JobStats::lacks_ranks);
        let mut run = Self {
            name: name.to_owned(),
            simulated: trace.is_simulated(),
            complete: is_whole_job && processes().all(|it| !it.incomplete),
            ..Self::default()
        };
        trace.processes.iter().for_each(|it| run.add(it));
        run
    }

    fn add(&mut self, process: &Process) {
        let mut groups = FxHashMap::<_, Vec<usize>>::default();
        let mut agents = BTreeSet::new();
        for (index, it) in process.dispatches.iter().enumerate() {
            agents.insert(it.agent);
            if !it.unfinished {
                let launch = (it.grid_items(), it.workgroup_items());
                let name = process.kernel(it).name;
                groups.entry((name, launch)).or_default().push(index);
            }
        }
        let mut names = FxHashMap::default();
        for ((name, launch), indices) in groups {
            let name = names.entry(name).or_insert_with(|| {
                let shown = plain_name(&process.strings[name]);
                let key = shown.replace(" >", ">");
                self.names.insert(key.clone(), shown);
                key
            });
            let shapes = self.kernels.entry(name.clone()).or_default();
            let calls = shapes.entry(launch).or_default();
            let name_hash = FxBuildHasher.hash_one(&name);
            for index in indices {
                calls.add(process, index);
                let span = process.dispatches[index].span;
                let values = process.values_of(index).iter().filter(|_| span.is_none());
                let values = values.fold(0, |sum, it| it.value.to_bits().wrapping_add(sum));
                // Not `FxHash`, whose sums are alike where the sums of the times are.
                let hasher = std::hash::BuildHasherDefault::<std::hash::DefaultHasher>::new();
                let hash = hasher.hash_one((name_hash, span, values));
                self.fingerprint = self.fingerprint.wrapping_add(hash);
            }
        }
        let agents = agents.into_iter().filter_map(|it| process.agent(it));
        self.gpus.extend(agents.filter_map(Gpu::of));
        let spans = process.dispatches.iter().filter_map(|it| it.span);
        let spans = spans.chain(self.busy.get(&process.hostname).copied());
        let cover =
            |a: Span, b: Span| Span::new(a.start_ns.min(b.start_ns), a.end_ns.max(b.end_ns));
        if let Some(busy) = spans.reduce(cover).filter(|_| !process.hostname.is_empty()) {
            self.busy.insert(process.hostname.clone(), busy);
        }
    }

    pub(super) fn calls(&self) -> impl Iterator<Item = &Calls> {
        self.kernels.values().flat_map(BTreeMap::values)
    }

    pub(super) fn durations(&self) -> impl Iterator<Item = &[u64]> {
        self.calls().map(|it| &it.durations[..])
    }
}

/// Demangled, and without what each profiler makes of `.kd`.
fn plain_name(name: &str) -> String {
    let mut endings = [" [clone .kd]", " (.kd)"].into_iter();
    let stem = endings.find_map(|it| name.strip_suffix(it));
    display_name(stem.unwrap_or(name).as_bytes())
}

impl Calls {
    fn add(&mut self, process: &Process, index: usize) {
        let dispatch = &process.dispatches[index];
        self.count += 1;
        self.durations.extend(dispatch.span.map(Span::duration_ns));
        for (most, value) in self.resources.iter_mut().zip(resources(process, dispatch)) {
            *most = value.max(*most);
        }
        let values = process.values_of(index).iter();
        for value in values.filter(|it| it.value.is_finite()) {
            let name = &process.counters[value.counter as usize].name;
            match self.counters.get_mut(name) {
                Some((sum, count)) => (*sum, *count) = (*sum + value.value, *count + 1),
                None => _ = self.counters.insert(name.clone(), (value.value, 1)),
            }
        }
    }
}

fn resources(process: &Process, dispatch: &Dispatch) -> [Option<u64>; RESOURCES.len()] {
    let kernel = process.kernel(dispatch);
    let known = |items| Some(items).filter(|&it| it > 0);
    // Some formats write 0 for what they lack, and no kernel runs without registers.
    let has_registers = kernel.sgprs.max(kernel.arch_vgprs) > Some(0);
    let registers = |count: Option<u32>| count.filter(|_| has_registers).map(u64::from);
    [
        known(dispatch.grid_items()),
        known(dispatch.workgroup_items()),
        registers(kernel.arch_vgprs),
        registers(kernel.accum_vgprs),
        registers(kernel.sgprs),
        dispatch.lds_size.map(u64::from),
        dispatch.scratch_size.map(u64::from),
    ]
}

impl Gpu {
    fn of(agent: &Agent) -> Option<Self> {
        // Features such as `:xnack-` may follow the architecture.
        let architecture = agent.name.split(':').next().filter(|&it| it != "unknown");
        let compute_units = agent.properties.get("cu_count").and_then(|it| it.as_u64());
        let gpu = Self {
            architecture: architecture.unwrap_or_default().to_owned(),
            product: agent.product_name.trim().to_owned(),
            compute_units: compute_units.unwrap_or(0),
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

impl Display for Gpu {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let units = (self.compute_units > 0).then(|| format!("{} CUs", self.compute_units));
        let parts = [
            &*self.product,
            &self.architecture,
            units.as_deref().unwrap_or(""),
        ];
        match &Vec::from_iter(parts.into_iter().filter(|it| !it.is_empty()))[..] {
            [name, rest @ ..] if !rest.is_empty() => write!(out, "{name} ({})", rest.join(", ")),
            only => out.write_str(&only.concat()),
        }
    }
}
