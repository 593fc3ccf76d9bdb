//! The kernel table, with each kernel's histogram, launch shapes and counters.

use std::cmp::Reverse;

use hsaprof_trace::{Process, Trace};
use rustc_hash::FxHashMap;
use serde_json::{Value, json};

use super::NameBudget;
use crate::findings::hardware::{Architecture, Limit, Registers};
use crate::short_names::{full_name, short_names};
use crate::{KernelStats, Stats};

const MOST_ROWS: usize = 2000;
const MOST_SHAPES: usize = 5;
const MOST_COUNTERS: usize = 4000;
const MOST_COUNTER_CELLS: usize = 25_000;
const NAME_BYTES: usize = 2_500_000;
const SHORT_NAME_BYTES: usize = 400_000;
const COUNTER_NAME_BYTES: usize = 200_000;
const BINS: usize = 32;

pub(super) struct Table<'a> {
    all: &'a [KernelStats],
    short_names: Vec<String>,
    rows: FxHashMap<&'a str, usize>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct Shape<'a> {
    grid: [u64; 3],
    workgroup: [u32; 3],
    lds: Option<u32>,
    scratch: Option<u32>,
    registers: Registers,
    architecture: &'a str,
}

#[derive(Clone, Default)]
struct Details<'a> {
    durations: Vec<u64>,
    /// The time and the calls of each.
    shapes: FxHashMap<Shape<'a>, (u64, u64)>,
}

impl<'a> Table<'a> {
    pub fn new(stats: &'a Stats) -> Self {
        let names = Vec::from_iter(stats.kernels.iter().map(|it| it.name.as_str()));
        Self {
            all: &stats.kernels,
            short_names: short_names(&names),
            rows: names.into_iter().zip(0..MOST_ROWS).collect(),
        }
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn row_of(&self, name: &str) -> Option<usize> {
        self.rows.get(name).copied()
    }

    /// For each kernel of `process`.
    pub fn rows_of(&self, process: &Process) -> Vec<Option<usize>> {
        // AMD's files list every kernel that was loaded, and few of them ran.
        let mut rows = vec![None; process.kernels.len()];
        for it in &process.dispatches {
            let row = || self.row_of(&full_name(process.kernel_name(it)));
            rows[it.kernel as usize].get_or_insert_with(row);
        }
        rows.into_iter().map(Option::flatten).collect()
    }

    /// The rows, and the names of the counters that they refer to.
    pub fn to_json(&self, trace: &Trace, limits: &mut Vec<String>) -> (Vec<Value>, Vec<String>) {
        let shown = &self.all[..self.len()];
        if shown.len() < self.all.len() {
            limits.push(format!(
                "The table has the {MOST_ROWS} kernels with the most time. `hsaprof stats` lists \
                 all {}.",
                self.all.len()
            ));
        }
        let full = NameBudget::new(shown.iter().map(|it| &*it.name), NAME_BYTES);
        let short_names = self.short_names[..shown.len()].iter().map(String::as_str);
        let short = NameBudget::new(short_names.clone(), SHORT_NAME_BYTES);
        let (cells, counters) = counters(shown, limits);
        let parts = shown.iter().zip(short_names).zip(self.details(trace));
        let rows = parts.zip(cells).map(|(((it, name), details), counters)| {
            json!({
                "short": short.fit(name, limits),
                "name": full.fit(&it.name, limits),
                "calls": it.calls,
                "total": it.total_ns,
                "min": it.min_ns,
                "median": it.median_ns,
                "max": it.max_ns,
                "histogram": histogram(&details.durations),
                "shapeCount": details.shapes.len(),
                "shapes": shapes(details.shapes),
                "counters": counters,
            })
        });
        (rows.collect(), counters)
    }

    fn details<'t>(&self, trace: &'t Trace) -> Vec<Details<'t>> {
        let mut all = vec![Details::default(); self.len()];
        for process in &trace.processes {
            let (rows, registers) = (self.rows_of(process), Registers::of(process));
            for it in process.dispatches.iter().filter(|it| !it.unfinished) {
                let Some(row) = rows[it.kernel as usize] else {
                    continue;
                };
                let shape = Shape {
                    grid: it.grid_size,
                    workgroup: it.workgroup_size,
                    lds: it.lds_size,
                    scratch: it.scratch_size,
                    registers: registers[it.kernel as usize],
                    architecture: process.agent(it.agent).map_or("", |it| &it.name),
                };
                let duration = it.span.map(|it| it.duration_ns());
                let (ns, calls) = all[row].shapes.entry(shape).or_default();
                (*ns, *calls) = (ns.saturating_add(duration.unwrap_or(0)), *calls + 1);
                all[row].durations.extend(duration);
            }
        }
        all
    }
}

/// Bins of equal ratio from the least to the most, where 0 counts as 1. One if those are the same.
fn histogram(durations: &[u64]) -> Vec<u64> {
    let log = |ns: &u64| (*ns.max(&1) as f64).ln();
    let (Some(low), Some(high)) = (durations.iter().min(), durations.iter().max()) else {
        return Vec::new();
    };
    let (low, width) = (log(low), log(high) - log(low));
    if width == 0.0 {
        return vec![durations.len() as u64];
    }
    let mut bins = vec![0; BINS];
    for ns in durations {
        bins[(((log(ns) - low) / width * BINS as f64) as usize).min(BINS - 1)] += 1;
    }
    bins
}

fn shapes(shapes: FxHashMap<Shape, (u64, u64)>) -> Vec<Value> {
    let mut shapes = Vec::from_iter(shapes);
    shapes.sort_unstable_by_key(|&(shape, amount)| (Reverse(amount), shape));
    let describe = |(it, (ns, calls)): (Shape, (u64, u64))| {
        let size = it.workgroup.into_iter().fold(1, u32::saturating_mul);
        let occupancy = Architecture::named(it.architecture).and_then(|hardware| {
            let occupancy = hardware.occupancy(it.registers, it.lds?, size)?;
            let limit = match occupancy.limit {
                Limit::None => "",
                Limit::Vgprs => ", by VGPRs",
                Limit::Sgprs => ", by SGPRs",
                Limit::Lds => ", by LDS",
                Limit::WorkgroupSize => ", by workgroup size",
            };
            let (waves, most) = (occupancy.waves_per_simd, hardware.max_waves);
            Some(format!("{waves} of {most}{limit}"))
        });
        let Registers {
            arch,
            accum,
            scalar,
            ..
        } = it.registers;
        json!([
            calls,
            ns,
            it.grid,
            it.workgroup,
            [arch, accum, scalar],
            it.lds,
            it.scratch,
            occupancy
        ])
    };
    shapes.into_iter().take(MOST_SHAPES).map(describe).collect()
}

/// For each kernel its pairs of a counter's index and mean, and the names of the counters.
fn counters(
    kernels: &[KernelStats],
    limits: &mut Vec<String>,
) -> (Vec<Vec<(usize, f64)>>, Vec<String>) {
    let (mut columns, mut names) = (FxHashMap::<&str, usize>::default(), Vec::new());
    let (mut room, mut left_out) = (MOST_COUNTER_CELLS, 0);
    let mut rows = vec![Vec::new(); kernels.len()];
    for (kernel, row) in kernels.iter().zip(&mut rows) {
        for it in &kernel.counters {
            if room == 0 || (names.len() == MOST_COUNTERS && !columns.contains_key(&*it.name)) {
                left_out += 1;
                continue;
            }
            let column = columns.entry(&it.name).or_insert_with(|| {
                names.push(it.name.as_str());
                names.len() - 1
            });
            row.push((*column, it.mean));
            room -= 1;
        }
    }
    if left_out > 0 {
        limits.push(format!(
            "{left_out} counter values are left out. `hsaprof stats --json` has them all."
        ));
    }
    let budget = NameBudget::new(names.iter().copied(), COUNTER_NAME_BYTES);
    let names = names.iter().map(|name| budget.fit(name, limits));
    (rows, names.collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_histogram_has_bins_of_equal_ratio() {
        let bins = histogram(&[1, 0, 3, 3, 100_000, 1 << 32]);
        let filled = bins.iter().enumerate().filter(|it| *it.1 > 0);
        let filled = Vec::from_iter(filled.map(|(bin, &count)| (bin, count)));
        assert_eq!(filled, [(0, 2), (1, 2), (16, 1), (31, 1)]);
        assert_eq!(histogram(&[7, 7]), [2]);
        assert!(histogram(&[]).is_empty());
    }
}
