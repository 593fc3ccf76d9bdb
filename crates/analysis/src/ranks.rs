//! The parallel jobs that processes belong to, and how kernel time is spread over their ranks.

use std::collections::{BTreeMap, BTreeSet};

use hsaprof_model::{Job, Outcome, Process};
use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::durations::median;
use crate::kernels::ProcessKernels;

/// One start of `mpirun` or the like.
#[derive(Debug, Serialize)]
pub struct JobStats {
    pub size: u32,
    /// Those that have a capture.
    pub ranks: BTreeSet<u32>,
}

impl JobStats {
    pub fn lacks_ranks(&self) -> bool {
        self.ranks.len() < self.size as usize
    }

    /// Then the low ranks have more work only because they were in more jobs.
    pub fn differ_in_size(jobs: &[Self]) -> bool {
        jobs.windows(2).any(|pair| pair[0].size != pair[1].size)
    }
}

/// The processes of one rank, added up.
#[derive(Debug, Default, Serialize)]
pub struct RankStats {
    pub rank: u32,
    pub hostnames: BTreeSet<String>,
    /// The file names of its executables, where the input has them.
    pub programs: BTreeSet<String>,
    pub processes: u64,
    pub dispatches: u64,
    /// Dispatches that were dropped or are missing from the files.
    pub lost: u64,
    pub total_ns: u64,
}

/// The total time of each rank. One that has none counts as 0, and of equal ones the lowest is named.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct RankSpread {
    pub min_ns: u64,
    pub min_rank: u32,
    pub median_ns: u64,
    pub mean_ns: u64,
    pub max_ns: u64,
    pub max_rank: u32,
}

#[derive(Default)]
pub(crate) struct Ranks {
    /// With the time of each kernel, by the index of its name.
    by_rank: BTreeMap<u32, (RankStats, FxHashMap<u32, u64>)>,
    jobs: BTreeMap<Job, BTreeSet<u32>>,
}

impl Ranks {
    pub fn add_process(&mut self, process: &Process, outcome: &Outcome, kernels: &ProcessKernels) {
        let Some(rank) = process.rank else { return };
        if let Some(job) = process.job.filter(|job| rank < job.size) {
            self.jobs.entry(job).or_default().insert(rank);
        }
        let (stats, kernel_times) = self.by_rank.entry(rank).or_default();
        let known = |text: &str| (!text.is_empty()).then(|| text.to_owned());
        stats.rank = rank;
        stats.hostnames.extend(known(&process.hostname));
        stats
            .programs
            .extend(process.program.rsplit('/').next().and_then(known));
        stats.processes += 1;
        stats.lost = stats.lost.saturating_add(outcome.lost());
        for (key, calls) in &kernels.rows {
            let (ns, kernel_ns) = (
                calls.durations.timed().ns,
                kernel_times.entry(key.kernel).or_default(),
            );
            *kernel_ns = kernel_ns.saturating_add(ns);
            stats.total_ns = stats.total_ns.saturating_add(ns);
            stats.dispatches = stats.dispatches.saturating_add(calls.durations.calls());
        }
    }

    /// Smallest first.
    pub fn jobs(&self) -> Vec<JobStats> {
        let stats = |(job, ranks): (&Job, &BTreeSet<u32>)| JobStats {
            size: job.size,
            ranks: ranks.clone(),
        };
        self.jobs.iter().map(stats).collect()
    }

    /// Of one kernel, or else of all. `None` for fewer than two ranks.
    pub fn spread(&self, kernel: Option<u32>) -> Option<RankSpread> {
        let total = |(stats, kernel_times): &(RankStats, FxHashMap<u32, u64>)| match kernel {
            Some(kernel) => (kernel_times.get(&kernel).copied().unwrap_or(0), stats.rank),
            None => (stats.total_ns, stats.rank),
        };
        let mut totals: Vec<_> = self.by_rank.values().map(total).collect();
        totals.sort_unstable();
        let &[(min_ns, min_rank), .., (max_ns, _)] = &totals[..] else {
            return None;
        };
        let times = totals.iter().map(|&(ns, _)| ns);
        Some(RankSpread {
            min_ns,
            min_rank,
            median_ns: median(times.clone()),
            mean_ns: (times.map(u128::from).sum::<u128>() / totals.len() as u128) as u64,
            max_ns,
            max_rank: totals[totals.partition_point(|&(ns, _)| ns < max_ns)].1,
        })
    }

    pub fn finish(self) -> Vec<RankStats> {
        self.by_rank.into_values().map(|(stats, _)| stats).collect()
    }
}
