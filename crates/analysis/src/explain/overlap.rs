//! Finds the counted launches that ran beside a kernel of another queue, whose events they then
//! counted too. Under `run --explain`, collectives and most uncounted kernels wait for no turn.

use hsaprof_model::Catalog;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::kernels::ProcessKernels;
use crate::work::Work;

/// Takes the work of one process in order of time.
#[derive(Default)]
pub(crate) struct Overlaps {
    /// By agent, the kernel so far that ends last.
    latest: FxHashMap<u16, Work>,
    /// The rows of the process that have such a launch.
    rows: FxHashSet<u32>,
}

impl Overlaps {
    pub fn add(&mut self, work: &Work) {
        if work.is_copy() {
            return;
        }
        let latest = self.latest.entry(work.agent).or_insert(*work);
        if work.start_ns < latest.end_ns && work.queue != latest.queue {
            let counted = [work, latest].into_iter().filter(|work| work.is_counted());
            self.rows.extend(counted.map(|work| work.row));
        }
        if work.end_ns > latest.end_ns {
            *latest = *work;
        }
    }

    /// Other profilers count one kernel at a time, and their times may be those of another pass.
    pub fn mark(self, kernels: &mut ProcessKernels, catalog: &Catalog) {
        for row in self
            .rows
            .into_iter()
            .filter(|_| !catalog.process.run_id.is_empty())
        {
            kernels.rows[row as usize].has_overlaps = true;
        }
    }
}
