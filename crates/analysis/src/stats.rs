//! Time per kernel, over any number of captures.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use hsaprof_capture::{self as capture, Capture, Catalog, Dispatch, State, names};
use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::durations::Durations;

/// Its fields are the keys of `hsaprof stats --json`.
#[derive(Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Stats {
    /// False if a process ended without closing its capture, still runs, ran kernels that could
    /// not be counted, or its file is damaged.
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
    /// `dispatches + unfinished.len() + dropped + missing`.
    pub seen: u64,
    /// Recorded with their times.
    pub dispatches: u64,
    pub dropped: u64,
    /// In a part of a file that is cut off or damaged.
    pub missing: u64,
    /// Dispatches whose times were moved so that they do not begin before they were submitted.
    pub shifted: u64,
    /// By process, oldest first.
    pub unfinished: Vec<Unfinished>,
    /// Largest total first.
    pub kernels: Vec<KernelStats>,
    pub warnings: Vec<String>,
}

/// A kernel that was submitted, and not seen to complete.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Unfinished {
    pub name: String,
    pub hostname: String,
    pub pid: u32,
    pub queue_id: u32,
    pub dispatch_id: u64,
}

#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct KernelStats {
    pub name: String,
    pub calls: u64,
    pub total_ns: u64,
    pub min_ns: u64,
    /// With an even number of calls, the mean of the middle two, rounded down.
    pub median_ns: u64,
    pub max_ns: u64,
}

/// Adds captures up. Kernels with the same name count as one.
#[derive(Default)]
pub struct Collector {
    stats: Stats,
    incomplete: bool,
    by_name: FxHashMap<String, usize>,
    durations: Vec<Durations>,
    /// The files that each warning applies to.
    warnings: BTreeMap<String, Vec<String>>,
}

impl Collector {
    /// Also passes each dispatch to `visit`, so that one reading serves another output too.
    pub fn add_capture(
        &mut self,
        path: &Path,
        mut visit: impl FnMut(&Catalog, &Dispatch),
    ) -> Result<(), capture::Error> {
        let mut kernels = FxHashMap::<u32, (String, usize)>::default();
        let first_unfinished = self.stats.unfinished.len();
        let capture = capture::read(path, |catalog, dispatch| {
            let (name, row) = (kernels.entry(dispatch.kernel_id))
                .or_insert_with(|| self.row(catalog, dispatch.kernel_id));
            match dispatch.duration_ns() {
                Some(duration_ns) => self.durations[*row].add(duration_ns),
                None => self.stats.unfinished.push(Unfinished {
                    name: name.clone(),
                    hostname: catalog.process.hostname.clone(),
                    pid: catalog.process.pid,
                    queue_id: dispatch.queue_id,
                    dispatch_id: dispatch.id,
                }),
            }
            self.stats.shifted += u64::from(dispatch.flags & Dispatch::SHIFTED != 0);
            visit(catalog, dispatch);
        })?;
        self.stats.unfinished[first_unfinished..].sort_by_key(|kernel| kernel.dispatch_id);
        self.add_totals(path, capture);
        Ok(())
    }

    fn row(&mut self, catalog: &Catalog, kernel_id: u32) -> (String, usize) {
        let symbol = (catalog.kernels.get(&kernel_id)).map_or(names::LOST, |kernel| &kernel.symbol);
        let name = names::display_name(symbol);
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
        stats.missing = stats.missing.saturating_add(capture.missing());

        let catalog = capture.catalog;
        stats.queues += catalog.queues.len() as u64;
        for gpu in catalog.agents.values().filter(|agent| agent.is_gpu) {
            stats.simulated |= gpu.product_name.to_lowercase().contains("simulated");
            stats.gpus.insert(match gpu.product_name.as_str() {
                "" => gpu.name.clone(),
                product if product.contains(&gpu.name) => product.into(),
                product => format!("{product} ({})", gpu.name),
            });
        }
        let version = Some(catalog.process.rocm_version).filter(|version| !version.is_empty());
        stats.rocm_versions.extend(version);
        for warning in capture.warnings.into_iter().chain(catalog.notices) {
            let files = self.warnings.entry(warning).or_default();
            files.push(path.display().to_string());
        }
    }

    pub fn finish(mut self) -> Stats {
        let summarise =
            |(name, row): (String, usize)| std::mem::take(&mut self.durations[row]).summarise(name);
        let mut kernels: Vec<_> = self.by_name.into_iter().filter_map(summarise).collect();
        kernels.sort_by(|a, b| (b.total_ns.cmp(&a.total_ns)).then_with(|| a.name.cmp(&b.name)));
        let place = |(warning, files): (String, Vec<String>)| match files.len() {
            1 => format!("{}: {warning}", files[0]),
            count => format!("{} and {} more: {warning}", files[0], count - 1),
        };
        Stats {
            complete: !self.incomplete,
            kernels,
            warnings: self.warnings.into_iter().map(place).collect(),
            ..self.stats
        }
    }
}
