//! Gives each run simulated GPUs of its own.
//!
//! Processes take turns on a GPU's counters, and know a GPU by its PCI address. If all simulated
//! GPUs had the same, unrelated runs would wait for each other.

use std::fs;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::process::Command;

use hsaprof_capture::journal;

const VARIABLE: &str = "HSAPROF_SIM_PCI_DOMAIN";

/// Real GPUs are in the first few domains.
const FIRST: u64 = 0x100;

/// The PCI domain of one run's GPUs.
pub struct SimDomain(u64);

impl SimDomain {
    /// The same for every launcher of the run. `None` if the user or an outer launcher has chosen.
    pub fn of_run(run_id: &str) -> Option<Self> {
        let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one(run_id);
        let is_free = std::env::var_os(VARIABLE).is_none_or(|value| value.is_empty());
        is_free.then_some(Self(FIRST + hash % (0x1_0000 - FIRST)))
    }

    pub fn apply(&self, command: &mut Command) {
        command.env(VARIABLE, self.0.to_string());
    }

    /// Deletes the files through which the run took turns, since no later run will use them.
    pub fn remove_locks(&self) {
        let prefix = format!("gpu-{:x}-", self.0);
        let listings = journal::directories().into_iter().flat_map(fs::read_dir);
        for entry in listings.flatten().flatten() {
            if entry.file_name().to_string_lossy().starts_with(&prefix) {
                // One that stays does no harm.
                let _ = fs::remove_file(entry.path());
            }
        }
    }
}
