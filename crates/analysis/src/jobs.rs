//! The parallel jobs that processes belong to, and which of their ranks are there.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::ranks::name_other_ranks;

/// One start of `mpirun` or the like.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct JobStats {
    pub size: u32,
    /// Those that have a capture.
    pub ranks: BTreeSet<u32>,
}

impl JobStats {
    pub fn lacks_ranks(&self) -> bool {
        self.ranks.len() < self.size as usize
    }
}

#[derive(Default)]
pub(crate) struct Jobs(BTreeMap<(u32, u64), BTreeSet<u32>>);

impl Jobs {
    pub(crate) fn add(&mut self, rank: Option<u32>, size: u32, identity: u64) {
        if let Some(rank) = rank.filter(|&rank| rank < size) {
            self.0.entry((size, identity)).or_default().insert(rank);
        }
    }

    /// Smallest first.
    pub(crate) fn finish(self) -> Vec<JobStats> {
        Vec::from_iter((self.0.into_iter()).map(|((size, _), ranks)| JobStats { size, ranks }))
    }
}

/// Then the low ranks have more work only because they were in more jobs.
pub(crate) fn differ_in_size(jobs: &[JobStats]) -> bool {
    jobs.windows(2).any(|pair| pair[0].size != pair[1].size)
}

pub(crate) fn caveats(jobs: &[JobStats]) -> Vec<String> {
    const MAX_JOBS: usize = 4;
    let lacking = Vec::from_iter(jobs.iter().filter(|job| job.lacks_ranks()));
    let mut lines = Vec::from_iter(lacking.iter().take(MAX_JOBS).map(|job| {
        format!(
            "incomplete: {} job has {} ranks, and there is no capture of {}. A rank has one once \
             it starts HSA under the profiler",
            if jobs.len() == 1 { "the" } else { "one" },
            job.size,
            name_other_ranks(job.ranks.iter().copied(), job.size)
        )
    }));
    if let rest @ 1.. = lacking.len().saturating_sub(MAX_JOBS) {
        lines.push(format!("and likewise for {rest} more"));
    }
    let count = jobs.len();
    if differ_in_size(jobs) {
        lines.push(format!(
            "ranks are not compared, since these are {count} parallel jobs of different sizes"
        ));
    } else if count > 1 && jobs[0].size > 1 {
        lines.push(format!(
            "these are {count} parallel jobs, and their ranks are added up by number"
        ));
    }
    lines
}
