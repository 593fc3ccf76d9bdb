//! The sink that feeds every analysis from one reading.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use hsaprof_model::{
    Catalog, Context, Dispatch, Ending, Needs, Outcome, Record, Region, RegionKind, Result, Sink,
    Span, Subject, Text,
};
use indexmap::IndexSet;
use rustc_hash::FxHashMap;

use crate::aged_out::AgedOutKernels;
use crate::collectives::Collectives;
use crate::counters::{CounterStats, is_never_zero};
use crate::durations::{Tally, TimeStats};
use crate::explain::Overlaps;
use crate::findings::{self, EndedProcess, FindingKind, GpuProfile, GpuProfiler};
use crate::gpu_time::GpuClock;
use crate::graphs::Graphs;
use crate::groups::{GroupBy, Groups};
use crate::host::Host;
use crate::kernels::{
    Calls, FURTHER_KERNELS, KernelTable, MOST_NAMES, MOST_SHAPES, ProcessKernels, Role,
};
use crate::lines::Lines;
use crate::ranks::{JobStats, Ranks};
use crate::short_names::KernelNames;
use crate::stats::{KernelStats, OpenRange, Stats, Unfinished, UsedGpu};
use crate::steps::{self, Inspector, MarkCollector, StepCollector};
use crate::tracing::{Device, TracingTables};
use crate::words::{decimal, number};
use crate::work::{WorkCollector, narrow, widen};

/// The tables of durations are held to their size after every so many records.
const RECORDS_BETWEEN_CHECKS: usize = 1 << 17;
const MOST_OPEN_RANGES: usize = 10_000;
const MOST_COUNTER_WARNINGS: usize = 3;

#[derive(Clone, Debug, Default)]
pub struct CollectorOptions {
    /// Counts each dispatch under the range around its launch, where it has one.
    pub renames_kernels: bool,
    pub group_by: Vec<GroupBy>,
    /// Fills in [`Stats::call_tree`].
    pub keeps_call_tree: bool,
    pub steps: StepSearch,
    /// The stream lacks some kernels on purpose, so its gaps are not the program's.
    pub has_only_some_kernels: bool,
    /// The stream starts later than the program did, so no kernel in it runs for the first time.
    pub starts_late: bool,
}

#[derive(Clone, Debug)]
pub struct StepSearch {
    /// The range that marks a step. Without one it is guessed.
    pub name: Option<String>,
    /// The steps to describe. If it is empty, none are looked for.
    pub wanted: Range<u64>,
}

impl Default for StepSearch {
    fn default() -> Self {
        Self {
            name: None,
            wanted: 0..u64::MAX,
        }
    }
}

/// Adds processes up. Kernels with the same name count as one.
#[derive(Default)]
pub struct Collector {
    options: CollectorOptions,
    stats: Stats,
    incomplete: bool,
    tracing: TracingTables,
    groups: Groups,
    aged_out: AgedOutKernels,
    lines: Lines,
    graphs: Graphs,
    collectives: Collectives,
    ranks: Ranks,
    steps: StepCollector,
    profiles: Vec<GpuProfile>,
    limits: BTreeSet<String>,
    /// The files that each notice applies to.
    notices: BTreeMap<String, Vec<String>>,
    process: OpenProcess,
    unchecked_records: usize,
}

/// What is kept until a process ends.
#[derive(Default)]
struct OpenProcess {
    kernels: ProcessKernels,
    work: WorkCollector,
    marks: MarkCollector,
    host: Host,
    unfinished: Vec<Unfinished>,
    open_ranges: Vec<OpenRange>,
    /// By the name of the function.
    launches: FxHashMap<Text, Launches>,
}

/// What a function of the runtime launches.
#[derive(Clone, Copy, PartialEq)]
enum Launches {
    Nothing,
    Kernel,
    Graph,
}

impl Launches {
    fn of(function: &str) -> Self {
        if function.contains("GraphLaunch") {
            Self::Graph
        } else if function.contains("Launch")
            || function.contains("Memcpy")
            || function.contains("Memset")
        {
            Self::Kernel
        } else {
            Self::Nothing
        }
    }
}

impl Sink for Collector {
    fn needs(&self) -> Needs {
        let mut keys = self.options.group_by.iter();
        Needs {
            scopes: self.options.renames_kernels
                || keys.any(|by| matches!(by, GroupBy::Range | GroupBy::Operator)),
            stacks: true,
            ..Needs::default()
        }
    }

    fn begin_process(&mut self, _: &Catalog) -> Result<()> {
        self.lines.begin_process();
        let marks = MarkCollector::new(self.options.steps.name.clone());
        self.process = OpenProcess {
            marks,
            ..OpenProcess::default()
        };
        Ok(())
    }

    fn batch(&mut self, catalog: &Catalog, records: &[Record]) -> Result<()> {
        for record in records {
            match record {
                Record::Dispatch(dispatch) => self.add_dispatch(catalog, dispatch)?,
                Record::Region(region) => self.add_region(catalog, region)?,
                Record::MemoryCopy(copy) => {
                    self.tracing.add_copy(catalog, copy);
                    let line = self.lines.of(catalog, copy.stack);
                    self.process.work.add_copy(catalog, copy, line)?;
                }
                Record::Allocation(allocation) => {
                    let line = self.lines.of(catalog, allocation.stack);
                    self.tracing.add_allocation(allocation, line)?;
                }
                Record::Pause(pause) => self.process.work.add_pause(*pause),
                Record::Statistic(statistic) => match statistic.subject {
                    Subject::Kernel(code) => {
                        let calls = Tally {
                            count: statistic.calls,
                            ns: statistic.total_ns,
                        };
                        self.groups.add_without_key(&self.options.group_by, calls);
                        self.process.kernels.add_statistic(
                            &mut self.stats.table,
                            catalog,
                            code,
                            statistic,
                        );
                    }
                    _ => self.tracing.add_statistic(catalog, statistic),
                },
                Record::Sample(sample) => self.stats.samples.add(sample),
                Record::Collective(collective) => self.collectives.add(catalog, collective)?,
                Record::Gauge(_) => {}
            }
        }
        self.unchecked_records += records.len();
        if self.unchecked_records >= RECORDS_BETWEEN_CHECKS {
            self.unchecked_records = 0;
            self.process.kernels.limit_memory();
            self.tracing.limit_memory();
            self.graphs.limit_memory();
        }
        Ok(())
    }

    fn end_process(&mut self, catalog: &Catalog, outcome: &Outcome) -> Result<()> {
        let mut process = std::mem::take(&mut self.process);
        self.add_outcome(catalog, outcome, &mut process);
        self.tracing.end_process(catalog, outcome, &self.lines)?;
        self.graphs.end_process(catalog)?;
        self.collectives.end_process()?;
        self.stats.call_tree.end_process(catalog);
        self.groups.end_process(&self.options.group_by, catalog);
        self.ranks
            .add_process(&catalog.process, outcome, &process.kernels);
        let mut kernels = std::mem::take(&mut process.kernels);
        let overlaps = self.follow_the_work(catalog, outcome, process, &kernels)?;
        overlaps.mark(&mut kernels, catalog);
        self.stats.samples.end_process(catalog);
        self.stats.code.extend(catalog.code.iter().cloned());
        self.stats.table.absorb(kernels, catalog);
        self.aged_out
            .add_process(&mut self.stats.table, catalog, outcome);
        Ok(())
    }
}

impl Collector {
    pub fn new(options: CollectorOptions) -> Self {
        Self {
            options,
            ..Self::default()
        }
    }

    fn add_dispatch(&mut self, catalog: &Catalog, dispatch: &Dispatch) -> Result<()> {
        let (process, table) = (&mut self.process, &mut self.stats.table);
        let label = self
            .options
            .renames_kernels
            .then(|| catalog.label(dispatch))
            .flatten();
        if dispatch.unfinished {
            process.unfinished.push(Unfinished {
                name: label.unwrap_or(catalog.kernel_name(dispatch)).into(),
                hostname: catalog.process.hostname.clone(),
                rank: catalog.process.rank,
                pid: catalog.process.pid,
                queue_id: dispatch.queue_id,
                dispatch_id: dispatch.id,
                line: catalog.line(dispatch.stack),
            });
            return Ok(());
        }
        let (row, kernel) = process.kernels.add(table, catalog, dispatch, label);
        self.groups.add(&self.options.group_by, dispatch);
        process.host.add_launching_thread(dispatch.thread_id);
        process.marks.add_kernel(dispatch)?;
        let (role, line) = (table.role(kernel), self.lines.of(catalog, dispatch.stack));
        if let Some(line) = line {
            self.lines
                .add_call(kernel, line, dispatch.span.map_or(0, Span::duration_ns));
        }
        if self.options.keeps_call_tree {
            self.stats.call_tree.add(dispatch, kernel);
        }
        if role == Role::Communicates {
            self.collectives.add_kernel(dispatch)?;
        }
        self.graphs.add(dispatch, kernel)?;
        process
            .work
            .add_kernel(catalog, dispatch, (row, kernel), role, line)
    }

    fn add_region(&mut self, catalog: &Catalog, region: &Region) -> Result<()> {
        let process = &mut self.process;
        self.tracing.add_region(catalog, region);
        process.host.add(catalog, region);
        match region.kind {
            RegionKind::Marker if region.unfinished => {
                if process.open_ranges.len() < MOST_OPEN_RANGES {
                    process.open_ranges.push(OpenRange {
                        name: catalog.title(region).into(),
                        hostname: catalog.process.hostname.clone(),
                        rank: catalog.process.rank,
                        pid: catalog.process.pid,
                        thread_id: region.thread_id,
                        start_ns: region.span.start_ns,
                    });
                }
            }
            RegionKind::Marker => process.marks.add_range(catalog.title(region), region)?,
            RegionKind::Call => {
                let launches = process.launches.entry(region.name);
                let launches =
                    *launches.or_insert_with(|| Launches::of(&catalog.strings[region.name]));
                if launches != Launches::Nothing {
                    process.work.add_launch_call(region)?;
                }
                if launches == Launches::Graph {
                    process.marks.add_graph_call(region)?;
                }
            }
            RegionKind::Operator | RegionKind::PythonCall => {}
        }
        Ok(())
    }

    fn add_outcome(&mut self, catalog: &Catalog, outcome: &Outcome, process: &mut OpenProcess) {
        let stats = &mut self.stats;
        let rows = process.kernels.rows.values();
        let dispatches = rows
            .map(|calls| calls.durations.calls())
            .fold(0, u64::saturating_add);
        let aged_out = outcome.aged_out_calls();
        let counts = [
            (&mut stats.processes, 1),
            (
                &mut stats.running,
                (outcome.ending == Ending::Running).into(),
            ),
            (&mut stats.died, (outcome.ending == Ending::Died).into()),
            (&mut stats.queues, outcome.queues),
            (
                &mut stats.seen,
                outcome.seen(dispatches.saturating_add(process.unfinished.len() as u64)),
            ),
            (&mut stats.dispatches, dispatches.saturating_add(aged_out)),
            (&mut stats.aged_out, aged_out),
            (&mut stats.dropped, outcome.dropped),
            (&mut stats.filtered, outcome.filtered),
            (&mut stats.missing, outcome.missing),
            (&mut stats.unseen_packets, outcome.unseen_packets),
            (&mut stats.shifted, outcome.shifted),
            (&mut stats.adjusted, outcome.adjusted),
        ];
        for (total, more) in counts {
            *total = total.saturating_add(more);
        }
        self.incomplete |= !outcome.is_complete();
        process.unfinished.sort_by_key(|kernel| kernel.dispatch_id);
        stats.unfinished.append(&mut process.unfinished);
        process
            .open_ranges
            .sort_by_key(|range| (range.thread_id, range.start_ns));
        stats.open_ranges.append(&mut process.open_ranges);

        stats.simulated |= catalog.is_simulated();
        let gpus = catalog
            .gpus()
            .map(|gpu| match (&*gpu.name, &*gpu.product_name) {
                (architecture, "") => architecture.into(),
                (architecture, product) if product.contains(architecture) => product.into(),
                (architecture, product) => format!("{product} ({architecture})"),
            });
        stats
            .gpus
            .extend(gpus.filter(|name: &String| !name.is_empty()));
        let version = &catalog.process.rocm_version;
        stats
            .rocm_versions
            .extend((!version.is_empty()).then(|| version.clone()));
        for notice in &outcome.notices {
            let files = self.notices.entry(notice.clone()).or_default();
            files.push(catalog.process.source.display().to_string());
        }
    }

    /// Goes through the work of a process in order of time: for its steps, and then for GPU time
    /// and findings, which depend on where its steady state begins.
    fn follow_the_work(
        &mut self,
        catalog: &Catalog,
        outcome: &Outcome,
        process: OpenProcess,
        kernels: &ProcessKernels,
    ) -> Result<Overlaps> {
        let options = &self.options;
        let finds_steps = !options.steps.wanted.is_empty() && !options.has_only_some_kernels;
        let log = process
            .work
            .finish(catalog, finds_steps && !process.marks.is_empty())?;
        let has_start_up = !options.starts_late && !outcome.starts_late;
        let mut found = None;
        if finds_steps {
            let wanted = options.steps.wanted.clone();
            found = steps::find(catalog, &log, process.marks, wanted, has_start_up)?;
        }

        let has_counters = kernels
            .rows
            .values()
            .any(|calls| !calls.counters.is_empty());
        let lacks_dispatches = outcome.may_lack_dispatches()
            || (outcome.filtered > outcome.filtered_earlier && !log.has_pauses());
        let limits = [
            (
                lacks_dispatches,
                "findings leave out gaps, copies and ranks where dispatches are missing",
            ),
            (
                options.has_only_some_kernels,
                "with only some kernels selected, there are no steps and no findings about gaps",
            ),
            (
                has_counters && found.is_some(),
                "counters make kernels run one at a time, so the steps are longer than without them",
            ),
        ];
        self.limits.extend(
            limits
                .iter()
                .filter(|(applies, _)| *applies)
                .map(|(_, text)| text.to_string()),
        );
        let ended = EndedProcess {
            catalog,
            log: &log,
            kernels,
            table: &self.stats.table,
            host: &process.host,
            steps: found.as_ref(),
            has_true_gaps: !has_counters && !lacks_dispatches && !options.has_only_some_kernels,
            has_start_up,
        };

        // A GPU whose kernels have no times can still have the counters for those of another pass.
        let used: BTreeSet<_> = kernels.rows.keys().map(|key| key.agent).collect();
        let new_gpu = |gpu| (gpu, (None::<GpuClock>, GpuProfiler::new(gpu, &ended)));
        let mut gpus: BTreeMap<_, _> = used.iter().copied().map(narrow).map(new_gpu).collect();
        let mut inspector = found
            .as_ref()
            .map(|found| (found.gpu, Inspector::new(found)));
        let mut overlaps = Overlaps::default();
        log.work.for_each(|work| {
            if has_counters {
                overlaps.add(work);
            }
            for gpu in log.gpus_of(work).into_iter().flatten() {
                let (clock, profiler) = gpus.entry(gpu).or_insert_with(|| new_gpu(gpu).1);
                clock.get_or_insert_default().add(work, &log);
                profiler.add(work, &log);
                if let Some((_, inspector)) = inspector
                    .as_mut()
                    .filter(|(inspected, _)| *inspected == gpu)
                {
                    inspector.add(work);
                }
            }
        })?;
        for (gpu, (clock, profiler)) in gpus {
            let device = Device::new(catalog, widen(gpu));
            self.stats
                .gpu_time
                .extend(clock.map(|clock| clock.finish(device)));
            self.profiles.push(profiler.finish(&ended));
        }
        self.stats
            .used_gpus
            .extend(used.iter().map(|agent| UsedGpu {
                hostname: catalog.process.hostname.clone(),
                agent: catalog.agent(*agent).cloned(),
                span: log.gpus.get(&narrow(*agent)).map(|usage| usage.span),
            }));
        if let Some((found, (_, inspector))) = found.zip(inspector) {
            self.steps
                .add(found, &inspector, &self.stats.table, &process.host);
        }
        Ok(overlaps)
    }

    /// It takes over the warnings of `context`.
    pub fn finish(mut self, context: &Context) -> Stats {
        let (table, jobs) = (&self.stats.table, self.ranks.jobs());
        let names = KernelNames::new(table.names());
        // The records that each rank has kept begin at another time.
        let compares_ranks = !JobStats::differ_in_size(&jobs) && self.stats.aged_out == 0;
        let spread = |kernel| self.ranks.spread(kernel).filter(|_| compares_ranks);
        let mut callers = self.lines.callers();
        let summarise = |(kernel, rows): (u32, Vec<(_, &Calls)>)| {
            let mut all = Calls::default();
            rows.into_iter().for_each(|(_, calls)| all.merge(calls));
            let counter =
                |(counter, values)| CounterStats::new(table.counter_name(counter), values);
            KernelStats {
                times: all.durations.summarise(table.name(kernel).into()),
                short_name: names.short(kernel).into(),
                counters: all.counters.into_iter().map(counter).collect(),
                callers: callers.remove(&kernel).unwrap_or_default(),
                spread: spread(Some(kernel)),
                index: kernel,
            }
        };
        let mut kernels: Vec<_> = table.by_kernel().map(summarise).collect();
        self.aged_out.add_to(&mut kernels, table, &names);
        kernels.sort_by(|a, b| TimeStats::order(&a.times, &b.times));

        let mut limits: Vec<_> = self.limits.into_iter().collect();
        if table.has_folded_shapes {
            limits.push(format!(
                "only the first {} launch shapes are told apart",
                number(MOST_SHAPES as u64)
            ));
        }
        if table.names().len() > MOST_NAMES {
            limits.push(format!(
                "after {} kernels, the rest count as \"{FURTHER_KERNELS}\"",
                number(MOST_NAMES as u64)
            ));
        }
        let mut findings = findings::find(
            &self.profiles,
            &self.stats,
            &names,
            &self.lines,
            &mut limits,
        );
        findings::name_callers(&mut findings, &kernels);
        findings.retain(|finding| compares_ranks || finding.kind != FindingKind::LaggingRank);

        let place = |(notice, files): (String, Vec<String>)| match files.len() {
            1 => format!("{}: {notice}", files[0]),
            count => format!("{} and {} more: {notice}", files[0], count - 1),
        };
        let mut warnings: IndexSet<_> = self.notices.into_iter().map(place).collect();
        warnings.extend(doubtful_counters(table, &kernels, &names));
        if let Err(error) = self.collectives.match_ranks() {
            warnings.insert(format!(
                "some collectives are not matched across ranks: {error}"
            ));
        }
        warnings.extend(context.take_warnings());
        let tracing = self.tracing.finish();
        let steps = self.steps.finish(&names, &self.lines, compares_ranks);
        Stats {
            complete: !self.incomplete
                && !context.lost_data()
                && !jobs.iter().any(JobStats::lacks_ranks),
            untimed: kernels.iter().map(|kernel| kernel.times.untimed).sum(),
            unchecked: findings::unchecked(&self.profiles, &tracing, steps.as_ref()),
            steps,
            kernels,
            graphs: self.graphs.finish(&names),
            collectives: self.collectives.finish(),
            nested_ranges: self.groups.nested_ranges(),
            groups: self
                .options
                .group_by
                .iter()
                .map(|&by| (by, self.groups.finish(by, table, &names)))
                .collect(),
            spread: spread(None),
            ranks: self.ranks.finish(),
            jobs,
            tracing,
            findings,
            finding_limits: limits,
            warnings: warnings.into_iter().collect(),
            ..self.stats
        }
    }
}

/// Counts that cannot be right, and means that one launch has spoilt.
fn doubtful_counters(
    table: &KernelTable,
    kernels: &[KernelStats],
    names: &KernelNames,
) -> Vec<String> {
    let mut counters = kernels
        .iter()
        .flat_map(|kernel| kernel.counters.iter().map(move |counter| (kernel, counter)));
    let zero = counters.find(|(_, counter)| counter.max == 0.0 && is_never_zero(&counter.name));
    let zero = zero.map(|(kernel, counter)| {
        format!(
            "{} is 0 for {}, but a kernel cannot run without active cycles and waves, so the \
             GPU did not count. If it is a Radeon, it needs a fixed power state, which root sets \
             with `amd-smi set -g N -l stable_std` (profile_standard)",
            counter.name, kernel.short_name
        )
    });
    let cells = table
        .rows()
        .flat_map(|(key, calls)| calls.counters.iter().map(move |cell| (key, cell)));
    let spoilt = cells.filter_map(|(key, (&counter, values))| {
        let rest = values.mean_without_outlier()?;
        Some(format!(
            "one of {} equal launches of {} reads {:.0} times the rest in {}; without it the mean is {}",
            values.count,
            names.short(key.kernel),
            values.max / rest,
            table.counter_name(counter),
            decimal(rest),
        ))
    });
    zero.into_iter()
        .chain(spoilt.take(MOST_COUNTER_WARNINGS))
        .collect()
}

#[cfg(test)]
mod tests;
