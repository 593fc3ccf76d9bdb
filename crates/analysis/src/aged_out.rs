//! The dispatches of which a flight recorder has kept only totals. They count in the calls and times
//! of their kernels. Every other analysis needs records, and covers those that remain.

use hsaprof_model::{AgedOut, Catalog, Outcome};
use rustc_hash::FxHashMap;

use crate::durations::{Durations, TimeStats};
use crate::kernels::KernelTable;
use crate::short_names::KernelNames;
use crate::stats::KernelStats;

/// With their indices in the kernel table.
#[derive(Default)]
pub(crate) struct AgedOutKernels(Vec<AgedOut>);

impl AgedOutKernels {
    pub fn add_process(&mut self, table: &mut KernelTable, catalog: &Catalog, outcome: &Outcome) {
        self.0.extend(outcome.aged_out.iter().map(|aged| {
            let name = catalog.kernels[aged.kernel as usize].display_name;
            AgedOut {
                kernel: table.index_of(&catalog.strings[name]),
                ..*aged
            }
        }));
    }

    pub fn add_to(&self, kernels: &mut Vec<KernelStats>, table: &KernelTable, names: &KernelNames) {
        let indices = kernels.iter().map(|kernel| kernel.index);
        let mut rows: FxHashMap<u32, usize> = indices.zip(0..).collect();
        for aged in &self.0 {
            let row = *rows.entry(aged.kernel).or_insert_with(|| {
                kernels.push(KernelStats {
                    times: TimeStats {
                        min_ns: None,
                        median_ns: None,
                        ..Durations::default().summarise(table.name(aged.kernel).into())
                    },
                    short_name: names.short(aged.kernel).into(),
                    counters: Vec::new(),
                    callers: Vec::new(),
                    spread: None,
                    index: aged.kernel,
                });
                kernels.len() - 1
            });
            let times = &mut kernels[row].times;
            times.calls = times.calls.saturating_add(aged.calls);
            times.total_ns = times.total_ns.saturating_add(aged.total_ns);
            times.min_ns = Some(times.min_ns.unwrap_or(u64::MAX).min(aged.min_ns));
            times.max_ns = times.max_ns.max(Some(aged.max_ns));
        }
    }
}
