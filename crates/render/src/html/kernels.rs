//! The kernel table, with each kernel's histogram, launch shapes and counters.

use std::cmp::Reverse;

use hsaprof_analysis::hardware::{Architecture, Limit};
use hsaprof_analysis::{Calls, Durations, KernelStats, KernelTable, Meaning, RowKey, Stats};
use rustc_hash::FxHashMap;
use serde_json::{Value, json};

use super::{NameBudget, fair_limit};

const MOST_ROWS: usize = 2000;
/// Of all kernels together.
const MOST_SHAPES: usize = 20_000;
const MOST_COUNTERS: usize = 4000;
const MEANING_BYTES: usize = 300_000;
const NAME_BYTES: usize = 2_500_000;
const SHORT_NAME_BYTES: usize = 400_000;
const COUNTER_NAME_BYTES: usize = 200_000;
const CALLER_BYTES: usize = 300_000;
const MOST_CALLERS: usize = 5000;
const BINS: usize = 32;

/// The kernels that the page has a row for.
pub(super) struct KernelRows<'a> {
    stats: &'a Stats,
    rows: FxHashMap<&'a str, usize>,
}

impl<'a> KernelRows<'a> {
    pub fn new(stats: &'a Stats) -> Self {
        let names = stats
            .kernels
            .iter()
            .map(|kernel| kernel.times.name.as_str());
        Self {
            stats,
            rows: names.zip(0..MOST_ROWS).collect(),
        }
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn row_of(&self, name: &str) -> Option<usize> {
        self.rows.get(name).copied()
    }

    /// The rows, and the counters that they refer to.
    pub fn to_json(
        &self,
        counter_bytes: usize,
        limits: &mut Vec<String>,
    ) -> (Vec<Value>, Vec<[String; 3]>) {
        let (all, table) = (&self.stats.kernels, &self.stats.table);
        let shown = &all[..self.len()];
        if shown.len() < all.len() {
            limits.push(format!(
                "The table has the {MOST_ROWS} kernels with the most time. `hsaprof stats --all` \
                 lists all {}.",
                all.len()
            ));
        }
        let full = NameBudget::new(shown.iter().map(|kernel| &*kernel.times.name), NAME_BYTES);
        let short = NameBudget::new(
            shown.iter().map(|kernel| &*kernel.short_name),
            SHORT_NAME_BYTES,
        );
        let (cells, counters) = counters(shown, table, counter_bytes, limits);
        let mut by_kernel: FxHashMap<_, _> = table.by_kernel().collect();
        let shape_counts = shown
            .iter()
            .map(|kernel| by_kernel.get(&kernel.index).map_or(0, Vec::len));
        let most_shapes = fair_limit(shape_counts.collect(), MOST_SHAPES);
        if most_shapes < usize::MAX {
            limits.push(format!(
                "A kernel shows its {most_shapes} launch shapes with the most time. `hsaprof stats \
                 --by shape --all` lists them all."
            ));
        }
        let most_callers = fair_limit(
            shown.iter().map(|kernel| kernel.callers.len()).collect(),
            MOST_CALLERS,
        );
        let callers_of = |kernel: &'a KernelStats| kernel.callers.iter().take(most_callers);
        let caller_names = shown
            .iter()
            .flat_map(callers_of)
            .flat_map(|caller| [&*caller.line.line, &*caller.line.function]);
        let caller_budget = NameBudget::new(caller_names, CALLER_BYTES);
        let rows = shown.iter().zip(cells).map(|(kernel, counters)| {
            let mut shapes = by_kernel.remove(&kernel.index).unwrap_or_default();
            shapes.sort_by_key(|&(key, calls)| {
                (
                    Reverse((calls.durations.timed().ns, calls.durations.calls())),
                    key,
                )
            });
            let mut durations = Durations::default();
            shapes
                .iter()
                .for_each(|(_, calls)| durations.merge(&calls.durations));
            let first_shapes = shapes.iter().take(most_shapes);
            let first_shapes: Vec<_> = first_shapes
                .map(|(key, calls)| shape(key, calls, table))
                .collect();
            let callers = callers_of(kernel).map(|caller| {
                let [line, function] = [&caller.line.line, &caller.line.function]
                    .map(|name| caller_budget.fit(name, limits));
                json!([line, function, caller.calls, caller.total_ns])
            });
            let callers: Vec<_> = callers.collect();
            json!({
                "callers": callers,
                "short": short.fit(&kernel.short_name, limits),
                "name": full.fit(&kernel.times.name, limits),
                "calls": kernel.times.calls,
                "total": kernel.times.total_ns,
                "min": kernel.times.min_ns.unwrap_or(0),
                "median": kernel.times.median_ns.unwrap_or(0),
                "max": kernel.times.max_ns.unwrap_or(0),
                "histogram": histogram(&durations),
                "shapeCount": shapes.len(),
                "shapes": first_shapes,
                "counters": counters,
            })
        });
        (rows.collect(), counters)
    }
}

/// Bins of equal ratio from the least to the most, where 0 counts as 1. One if those are the same.
fn histogram(durations: &Durations) -> Vec<u64> {
    let log = |ns: u64| (ns.max(1) as f64).ln();
    let values = durations.values();
    let (Some(&(low, _)), Some(&(high, _))) = (values.first(), values.last()) else {
        return Vec::new();
    };
    let (low, width) = (log(low), log(high) - log(low));
    if width == 0.0 {
        return vec![durations.timed().count];
    }
    let mut bins = vec![0; BINS];
    for (ns, count) in values {
        bins[(((log(ns) - low) / width * BINS as f64) as usize).min(BINS - 1)] += count;
    }
    bins
}

fn shape(key: &RowKey, calls: &Calls, table: &KernelTable) -> Value {
    let RowKey {
        shape, registers, ..
    } = *key;
    let occupancy = Architecture::named(table.architecture(key)).and_then(|hardware| {
        let occupancy = hardware.occupancy(registers, shape.lds?, shape.workgroup_items())?;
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
    json!([
        calls.durations.calls(),
        calls.durations.timed().ns,
        shape.grid,
        shape.workgroup,
        [
            registers.arch,
            registers.accum.unwrap_or(0),
            registers.scalar
        ],
        shape.lds,
        shape.scratch,
        occupancy,
        registers.is_corrected
    ])
}

/// For each kernel its pairs of a counter's index and mean, and each counter's name, unit and
/// meaning.
fn counters(
    kernels: &[KernelStats],
    table: &KernelTable,
    mut room: usize,
    limits: &mut Vec<String>,
) -> (Vec<Vec<Value>>, Vec<[String; 3]>) {
    let (mut columns, mut names) = (FxHashMap::<&str, usize>::default(), Vec::new());
    let mut left_out = 0;
    let mut rows = vec![Vec::new(); kernels.len()];
    for (kernel, row) in kernels.iter().zip(&mut rows) {
        for counter in &kernel.counters {
            if room == 0 || (names.len() == MOST_COUNTERS && !columns.contains_key(&*counter.name))
            {
                left_out += 1;
                continue;
            }
            let column = columns.entry(&counter.name).or_insert_with(|| {
                names.push(counter.name.as_str());
                names.len() - 1
            });
            // Most means are whole, and a `.0` on each would take a tenth of the room.
            let whole = counter.mean as u64;
            let cell = if whole as f64 == counter.mean {
                json!([column, whole])
            } else {
                json!([column, counter.mean])
            };
            room = room.saturating_sub(cell.to_string().len() + 1);
            row.push(cell);
        }
    }
    if left_out > 0 {
        limits.push(format!(
            "{left_out} counter values are left out. `hsaprof stats --json` has them all."
        ));
    }
    let budget = NameBudget::new(names.iter().copied(), COUNTER_NAME_BYTES);
    let meanings: Vec<_> = names.iter().map(|name| Meaning::of(name, table)).collect();
    let descriptions = NameBudget::new(
        meanings.iter().map(|meaning| &*meaning.description),
        MEANING_BYTES,
    );
    let describe = |(name, meaning): (&&str, &Meaning)| {
        [
            budget.fit(name, limits),
            meaning.unit.into(),
            descriptions.fit(&meaning.description, limits),
        ]
    };
    (rows, names.iter().zip(&meanings).map(describe).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_histogram_has_bins_of_equal_ratio() {
        let histogram = |values: &[u64]| {
            let mut durations = Durations::default();
            values.iter().for_each(|&ns| durations.add(ns));
            histogram(&durations)
        };
        let bins = histogram(&[1, 0, 3, 3, 100_000, 1 << 32]);
        let filled = bins.iter().enumerate().filter(|(_, count)| **count > 0);
        let filled: Vec<_> = filled.map(|(bin, &count)| (bin, count)).collect();
        assert_eq!(filled, [(0, 2), (1, 2), (16, 1), (31, 1)]);
        assert_eq!(histogram(&[7, 7]), [2]);
        assert!(histogram(&[]).is_empty());
    }
}
