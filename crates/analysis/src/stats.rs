//! Time per kernel, over any number of captures and other traces.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use hsaprof_capture::tracing::{Event, Labels};
use hsaprof_capture::{self as capture, Capture, Catalog, Dispatch, State, names};
use hsaprof_trace::{self as trace, AgentKind, Process};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;

use crate::counters::{CounterStats, Tallies};
use crate::durations::Durations;
use crate::jobs::{JobStats, Jobs, differ_in_size};
use crate::ranks::{Place, RankStats, Ranks, Spread};
use crate::{Domains, Finding, FindingKind, domains, findings};

/// Its fields are the keys of `hsaprof stats --json`.
#[derive(Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Stats {
    /// False if a process ended without closing its capture, still runs, ran kernels that could
    /// not be counted, or its file is damaged. Also if a rank has no capture.
    pub complete: bool,
    pub simulated: bool,
    pub processes: u64,
    /// Processes that still run.
    pub running: u64,
    /// Processes that died without closing their captures.
    pub died: u64,
    /// The products and architectures of the GPUs that the processes could see.
    pub gpus: BTreeSet<String>,
    pub rocm_versions: BTreeSet<String>,
    pub queues: u64,
    /// `dispatches + unfinished.len() + dropped + filtered + missing`.
    pub seen: u64,
    /// Recorded, and not unfinished.
    pub dispatches: u64,
    /// Those of `dispatches` that the input has no times for, as in many counter runs.
    pub untimed: u64,
    pub dropped: u64,
    /// Submitted while collection was paused.
    pub filtered: u64,
    /// In a part of a file that is cut off or damaged.
    pub missing: u64,
    /// Packets that may have run kernels which are not among those seen.
    pub unseen_packets: u64,
    /// Dispatches whose times were moved so that they do not begin before they were submitted.
    pub shifted: u64,
    /// By process, oldest first.
    pub unfinished: Vec<Unfinished>,
    /// Largest total first.
    pub kernels: Vec<KernelStats>,
    /// Empty unless the processes have ranks.
    pub ranks: Vec<RankStats>,
    /// Empty unless the input gives their sizes.
    pub jobs: Vec<JobStats>,
    /// Of the time in all kernels, if there are several ranks.
    pub spread: Option<Spread>,
    #[serde(flatten)]
    pub domains: Domains,
    /// Largest saving first.
    pub findings: Vec<Finding>,
    /// What the findings did not examine.
    pub finding_limits: Vec<String>,
    pub warnings: Vec<String>,
}

impl Stats {
    fn add_gpu(&mut self, architecture: &str, product: &str) {
        self.simulated |= product.to_lowercase().contains("simulated");
        let name = match product {
            "" => architecture.into(),
            _ if product.contains(architecture) => product.into(),
            _ => format!("{product} ({architecture})"),
        };
        self.gpus.extend(Some(name).filter(|name| !name.is_empty()));
    }
}

/// A kernel that was submitted, and not seen to complete.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Unfinished {
    pub name: String,
    pub hostname: String,
    pub rank: Option<u32>,
    pub pid: u32,
    pub queue_id: u32,
    pub dispatch_id: u64,
}

#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct KernelStats {
    pub name: String,
    pub calls: u64,
    /// Those of `calls` that have no part in the times below, which are 0 if that is all of them.
    pub untimed: u64,
    pub total_ns: u64,
    pub min_ns: u64,
    /// With an even number of calls, the mean of the middle two, rounded down.
    pub median_ns: u64,
    pub max_ns: u64,
    pub counters: Vec<CounterStats>,
    pub spread: Option<Spread>,
}

/// Adds captures up. Kernels with the same name count as one.
#[derive(Default)]
pub struct Collector {
    stats: Stats,
    domains: domains::Collector,
    findings: findings::Collector,
    renames_kernels: bool,
    incomplete: bool,
    by_name: FxHashMap<String, usize>,
    durations: Vec<Durations>,
    counters: Tallies,
    ranks: Ranks,
    jobs: Jobs,
    /// The files that each warning applies to.
    warnings: BTreeMap<String, Vec<String>>,
}

impl Collector {
    /// Counts each dispatch under the marker range around its launch, where it has one. A capture
    /// is then read twice, and its ranges are held in memory.
    pub fn rename_kernels(&mut self, is_on: bool) {
        self.renames_kernels = is_on;
    }

    /// Also passes each dispatch to `visit`, so that one reading serves another output too.
    pub fn add_capture(
        &mut self,
        path: &Path,
        visit: impl FnMut(&Catalog, &Dispatch),
    ) -> Result<(), capture::Error> {
        self.add_stream(
            path,
            |each, events| capture::read_traced(path, each, events),
            visit,
        )
    }

    /// Like [`Self::add_capture`], with the counters of the capture's later passes.
    pub fn add_joined(
        &mut self,
        capture: &trace::read::Capture,
        visit: impl FnMut(&Catalog, &Dispatch),
    ) -> trace::Result<()> {
        self.add_stream(
            capture.path(),
            |each, events| capture.stream_traced(each, events),
            visit,
        )
    }

    /// Streams the captures, and takes in the processes from other formats.
    pub fn add_inputs(&mut self, inputs: &trace::read::Inputs) -> trace::Result<()> {
        for capture in &inputs.captures {
            self.add_joined(capture, |_, _| {})?;
        }
        (inputs.processes.iter()).for_each(|process| self.add_process(process));
        Ok(())
    }

    fn add_process(&mut self, process: &Process) {
        self.domains.add_process(process);
        self.findings.add_process(process);
        let mut kernels = vec![None; process.kernels.len()];
        for dispatch in &process.dispatches {
            let (name, row) = match &process.strings[dispatch.label] {
                label if self.renames_kernels && !label.is_empty() => &self.row_named(label.into()),
                _ => &*kernels[dispatch.kernel as usize].get_or_insert_with(|| {
                    let name = process.kernel_name(dispatch);
                    self.row_of(name.strip_suffix(" [clone .kd]").unwrap_or(name).as_bytes())
                }),
            };
            match dispatch.span {
                Some(span) => self.durations[*row].add(span.duration_ns()),
                None if dispatch.unfinished => self.stats.unfinished.push(Unfinished {
                    name: name.clone(),
                    hostname: process.hostname.clone(),
                    rank: process.rank,
                    pid: process.pid,
                    queue_id: dispatch.queue_id as u32,
                    dispatch_id: dispatch.id,
                }),
                None => self.durations[*row].add_untimed(),
            }
            self.stats.dispatches += u64::from(!dispatch.unfinished);
        }
        let columns = Vec::from_iter(
            process
                .counters
                .iter()
                .map(|it| self.counters.column(&it.name)),
        );
        for it in &process.counter_values {
            let kernel = process.dispatches[it.dispatch as usize].kernel;
            if let Some((_, row)) = kernels[kernel as usize] {
                (self.counters).add(row, columns[it.counter as usize], it.value);
            }
        }
        let stats = &mut self.stats;
        stats.processes += 1;
        stats.seen += process.dispatches.len() as u64;
        (self.jobs).add(process.rank, process.job_size, process.job_identity);
        let place = Place {
            rank: process.rank,
            lost: 0,
            hostname: &process.hostname,
            // Its command can have arguments, which differ by rank.
            program: "",
        };
        (self.ranks).end_process(place, &self.durations, stats.dispatches);
        let queues = process.dispatches.iter().map(|it| (it.agent, it.queue_id));
        stats.queues += queues.collect::<FxHashSet<_>>().len() as u64;
        for gpu in process.agents.iter().filter(|it| it.kind == AgentKind::Gpu) {
            stats.add_gpu(&gpu.name, &gpu.product_name);
        }
        let version = Some(process.rocm_version.clone()).filter(|version| !version.is_empty());
        stats.rocm_versions.extend(version);
    }

    fn add_stream<E>(
        &mut self,
        path: &Path,
        read: impl Fn(
            &mut dyn FnMut(&Catalog, &Dispatch),
            &mut dyn FnMut(&Catalog, &Event),
        ) -> Result<Capture, E>,
        mut visit: impl FnMut(&Catalog, &Dispatch),
    ) -> Result<(), E> {
        let mut kernels = FxHashMap::<u32, (String, usize)>::default();
        let mut sets = FxHashMap::<u32, Vec<usize>>::default();
        let first_unfinished = self.stats.unfinished.len();
        let mut labels = Labels::default();
        if self.renames_kernels {
            read(&mut |_, _| {}, &mut |_, event| {
                if let Event::Marker(marker) = event {
                    labels.add(marker);
                }
            })?;
        }
        let domains = RefCell::new(std::mem::take(&mut self.domains));
        let findings = RefCell::new(std::mem::take(&mut self.findings));
        let mut add_dispatch = |catalog: &Catalog, dispatch: &Dispatch| {
            domains.borrow_mut().add_dispatch(catalog, dispatch);
            findings.borrow_mut().add_dispatch(catalog, dispatch);
            let (name, row) = match labels.at(dispatch.thread_id, dispatch.submit_ns) {
                Some(label) => &self.row_named(label.into()),
                None => &*(kernels.entry(dispatch.kernel_id))
                    .or_insert_with(|| self.row(catalog, dispatch.kernel_id)),
            };
            match dispatch.duration_ns() {
                Some(duration_ns) => self.durations[*row].add(duration_ns),
                None => self.stats.unfinished.push(Unfinished {
                    name: name.clone(),
                    hostname: catalog.process.hostname.clone(),
                    rank: catalog.process.rank,
                    pid: catalog.process.pid,
                    queue_id: dispatch.queue_id,
                    dispatch_id: dispatch.id,
                }),
            }
            if let Some((set, values)) = catalog.counters_of(dispatch) {
                let columns = sets.entry(set.id).or_insert_with(|| {
                    Vec::from_iter(set.counters.iter().map(|it| self.counters.column(&it.name)))
                });
                for (&column, &value) in columns.iter().zip(values) {
                    self.counters.add(*row, column, value);
                }
            }
            self.stats.shifted += u64::from(dispatch.flags & Dispatch::SHIFTED != 0);
            visit(catalog, dispatch);
        };
        let capture = read(&mut add_dispatch, &mut |catalog, event| {
            domains.borrow_mut().add_event(catalog, event);
            findings.borrow_mut().add_event(catalog, event);
        });
        self.findings = findings.into_inner();
        self.findings.end_capture(capture.as_ref().ok());
        self.domains = domains.into_inner();
        let lost = Catalog::default();
        (self.domains).end_capture(capture.as_ref().map_or(&lost, |it| &it.catalog));
        let capture = capture?;
        self.stats.unfinished[first_unfinished..].sort_by_key(|kernel| kernel.dispatch_id);
        self.add_totals(path, capture);
        Ok(())
    }

    fn row(&mut self, catalog: &Catalog, kernel_id: u32) -> (String, usize) {
        let symbol = (catalog.kernels.get(&kernel_id)).map_or(names::LOST, |kernel| &kernel.symbol);
        self.row_of(symbol)
    }

    fn row_of(&mut self, symbol: &[u8]) -> (String, usize) {
        self.row_named(names::display_name(symbol))
    }

    fn row_named(&mut self, name: String) -> (String, usize) {
        let row = *self.by_name.entry(name.clone()).or_insert_with(|| {
            self.durations.push(Durations::default());
            self.durations.len() - 1
        });
        (name, row)
    }

    fn add_totals(&mut self, path: &Path, capture: Capture) {
        let stats = &mut self.stats;
        self.incomplete |= capture.state != State::Closed || capture.damaged;
        self.incomplete |= capture.catalog.has_gap;
        stats.processes += 1;
        stats.running += u64::from(capture.state == State::Running);
        stats.died += u64::from(capture.state == State::Recovered);
        stats.seen = stats.seen.saturating_add(capture.seen);
        stats.dispatches += capture.finished;
        stats.dropped = stats.dropped.saturating_add(capture.dropped);
        stats.filtered = stats.filtered.saturating_add(capture.filtered);
        stats.unseen_packets = stats.unseen_packets.saturating_add(capture.unseen_packets);
        stats.missing = stats.missing.saturating_add(capture.missing());

        let lost = capture.dropped.saturating_add(capture.missing());
        let catalog = capture.catalog;
        let process = &catalog.process;
        (self.jobs).add(process.rank, process.job_size, process.job_identity);
        let place = Place {
            rank: process.rank,
            lost,
            hostname: &process.hostname,
            program: &process.program,
        };
        (self.ranks).end_process(place, &self.durations, stats.dispatches);
        stats.queues += catalog.queues.len() as u64;
        for gpu in catalog.agents.values().filter(|agent| agent.is_gpu) {
            stats.add_gpu(&gpu.name, &gpu.product_name);
        }
        let version = Some(catalog.process.rocm_version).filter(|version| !version.is_empty());
        stats.rocm_versions.extend(version);
        for warning in capture.warnings.into_iter().chain(catalog.notices) {
            let files = self.warnings.entry(warning).or_default();
            files.push(path.display().to_string());
        }
    }

    pub fn finish(mut self) -> Stats {
        let jobs = self.jobs.finish();
        self.incomplete |= jobs.iter().any(JobStats::lacks_ranks);
        let compares_ranks = !differ_in_size(&jobs);
        let summarise = |(name, row): (String, usize)| {
            let times = std::mem::take(&mut self.durations[row]).summarise(name)?;
            let counters = self.counters.of(row);
            let spread = self.ranks.spread_of(row).filter(|_| compares_ranks);
            Some(KernelStats {
                counters,
                spread,
                ..times
            })
        };
        let mut kernels: Vec<_> = self.by_name.into_iter().filter_map(summarise).collect();
        kernels.sort_by(|a, b| (b.total_ns.cmp(&a.total_ns)).then_with(|| a.name.cmp(&b.name)));
        let place = |(warning, files): (String, Vec<String>)| match files.len() {
            1 => format!("{}: {warning}", files[0]),
            count => format!("{} and {} more: {warning}", files[0], count - 1),
        };
        let (ranks, spread) = self.ranks.finish();
        let (mut findings, finding_limits) = self.findings.finish();
        findings.retain(|it| compares_ranks || it.kind != FindingKind::LaggingRank);
        Stats {
            findings,
            finding_limits,
            ranks,
            jobs,
            spread: spread.filter(|_| compares_ranks),
            complete: !self.incomplete,
            untimed: kernels.iter().map(|kernel| kernel.untimed).sum(),
            kernels,
            domains: self.domains.finish(),
            warnings: self.warnings.into_iter().map(place).collect(),
            ..self.stats
        }
    }
}
