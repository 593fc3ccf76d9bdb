//! The durations of the calls of one thing, in bounded memory.
//!
//! Each distinct value is kept once, with its count. Past a cap, values are rounded into
//! logarithmic buckets. Counts, totals, extremes and the standard deviation stay exact.

use hsaprof_model::Statistic;
use rustc_hash::FxHashMap;
use serde::Serialize;

/// Of one `Durations`.
const MOST_VALUES: usize = 1 << 15;
/// Of all that are [fitted](fit) together.
pub(crate) const MOST_VALUES_IN_A_TABLE: usize = 1 << 19;
/// The significant bits of the finest buckets. With `n` bits the relative error is at most 2^-n.
const FINEST_BITS: u32 = 10;
const COARSEST_BITS: u32 = 2;

/// A number of things, and their time.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Tally {
    pub count: u64,
    pub ns: u64,
}

impl Tally {
    pub fn one(ns: u64) -> Self {
        Self { count: 1, ns }
    }

    pub fn add(&mut self, more: Self) {
        self.count = self.count.saturating_add(more.count);
        self.ns = self.ns.saturating_add(more.ns);
    }

    pub fn mean_ns(self) -> u64 {
        self.ns / self.count.max(1)
    }
}

/// With an even number of values, the mean of the middle two. 0 if there are none.
pub(crate) fn median(values: impl IntoIterator<Item = u64>) -> u64 {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_unstable();
    match values.len() {
        0 => 0,
        count => values[(count - 1) / 2].midpoint(values[count / 2]),
    }
}

#[derive(Clone, Debug)]
pub struct Durations {
    counts: FxHashMap<u64, u64>,
    /// The significant bits that the keys of `counts` keep.
    bits: u32,
    timed: Tally,
    untimed: u64,
    min_ns: u64,
    max_ns: u64,
    sum_of_squares: u128,
    /// Some calls are known only from a file of statistics, and are not in `counts`.
    summary: Option<Summary>,
}

/// What files of statistics have said.
#[derive(Clone, Copy, Debug)]
struct Summary {
    has_extremes: bool,
    has_deviation: bool,
    /// Only while the calls are those of one row.
    median_ns: Option<u64>,
}

impl Default for Durations {
    fn default() -> Self {
        Self {
            counts: FxHashMap::default(),
            bits: u64::BITS,
            timed: Tally::default(),
            untimed: 0,
            min_ns: u64::MAX,
            max_ns: 0,
            sum_of_squares: 0,
            summary: None,
        }
    }
}

/// The middle of the bucket of `ns`.
fn rounded(ns: u64, bits: u32) -> u64 {
    match (u64::BITS - ns.leading_zeros()).saturating_sub(bits) {
        0 => ns,
        dropped => (ns >> dropped << dropped) | 1 << (dropped - 1),
    }
}

impl Durations {
    pub fn add(&mut self, ns: u64) {
        *self.counts.entry(rounded(ns, self.bits)).or_default() += 1;
        self.timed.add(Tally::one(ns));
        self.min_ns = self.min_ns.min(ns);
        self.max_ns = self.max_ns.max(ns);
        self.sum_of_squares = self.sum_of_squares.saturating_add(u128::from(ns).pow(2));
        if self.counts.len() > MOST_VALUES {
            self.shrink_to(MOST_VALUES);
        }
    }

    pub fn add_untimed(&mut self) {
        self.untimed += 1;
    }

    pub fn add_statistic(&mut self, row: &Statistic) {
        let calls = row.calls.max(1);
        let spread = row.standard_deviation_ns.unwrap_or(0.0).powi(2) * (calls - 1) as f64;
        let squares = u128::from(row.total_ns).pow(2) / u128::from(calls);
        self.merge(&Self {
            timed: Tally {
                count: row.calls,
                ns: row.total_ns,
            },
            min_ns: row.min_ns.unwrap_or(u64::MAX),
            max_ns: row.max_ns.unwrap_or(0),
            sum_of_squares: squares.saturating_add(spread as u128),
            summary: Some(Summary {
                has_extremes: row.min_ns.and(row.max_ns).is_some(),
                has_deviation: row.standard_deviation_ns.is_some(),
                median_ns: row.median_ns,
            }),
            ..Self::default()
        });
    }

    pub fn merge(&mut self, other: &Self) {
        let is_mixed = self.timed.count > 0 && other.timed.count > 0;
        let summaries = self.summary.into_iter().chain(other.summary);
        self.summary = summaries.reduce(|a, b| Summary {
            has_extremes: a.has_extremes && b.has_extremes,
            has_deviation: a.has_deviation && b.has_deviation,
            median_ns: a.median_ns.or(b.median_ns),
        });
        if let Some(summary) = self.summary.as_mut().filter(|_| is_mixed) {
            summary.median_ns = None;
        }
        if other.bits < self.bits {
            self.round_to(other.bits);
        }
        for (&ns, count) in &other.counts {
            *self.counts.entry(rounded(ns, self.bits)).or_default() += count;
        }
        self.timed.add(other.timed);
        self.untimed += other.untimed;
        self.min_ns = self.min_ns.min(other.min_ns);
        self.max_ns = self.max_ns.max(other.max_ns);
        self.sum_of_squares = self.sum_of_squares.saturating_add(other.sum_of_squares);
        self.shrink_to(MOST_VALUES);
    }

    fn shrink_to(&mut self, most_values: usize) {
        while self.counts.len() > most_values && self.bits > COARSEST_BITS {
            self.round_to(FINEST_BITS.min(self.bits - 1));
        }
    }

    fn round_to(&mut self, bits: u32) {
        self.bits = bits;
        for (ns, count) in std::mem::take(&mut self.counts) {
            *self.counts.entry(rounded(ns, bits)).or_default() += count;
        }
    }

    /// With and without times.
    pub fn calls(&self) -> u64 {
        self.timed.count.saturating_add(self.untimed)
    }

    pub fn timed(&self) -> Tally {
        self.timed
    }

    /// False if some calls are known only by their total.
    pub fn has_each_call(&self) -> bool {
        self.summary.is_none()
    }

    /// Each duration with its count, shortest first.
    pub fn values(&self) -> Vec<(u64, u64)> {
        let within_extremes =
            |(&ns, &count): (&u64, &u64)| (ns.clamp(self.min_ns, self.max_ns), count);
        let mut values: Vec<_> = self.counts.iter().map(within_extremes).collect();
        values.sort_unstable();
        values
    }

    /// The durations below which these fractions of the calls lie. One that falls between two
    /// calls is their mean. 0 if there are none.
    pub fn quantiles<const N: usize>(&self, fractions: [f64; N]) -> [u64; N] {
        let values = self.values();
        let calls: u64 = values.iter().map(|&(_, count)| count).sum();
        let nth = |rank: f64| {
            let mut so_far = 0;
            let found = values.iter().find(|&&(_, count)| {
                so_far += count;
                so_far >= (rank as u64).min(calls)
            });
            found.map_or(0, |&(ns, _)| ns)
        };
        let ranks = fractions.map(|fraction| fraction * calls as f64);
        ranks.map(|rank| nth(rank.ceil()).midpoint(nth(rank.floor() + 1.0)))
    }

    /// The sum of the squared distances from the mean.
    pub fn squared_deviations(&self) -> f64 {
        let (total_squared, calls) = (u128::from(self.timed.ns).pow(2), self.timed.count.max(1));
        let whole = self
            .sum_of_squares
            .saturating_sub(total_squared / u128::from(calls));
        let fraction = (total_squared % u128::from(calls)) as f64 / calls as f64;
        (whole as f64 - fraction).max(0.0)
    }

    pub fn summarise(&self, name: String) -> TimeStats {
        let has_extremes = self.summary.is_none_or(|summary| summary.has_extremes);
        let has_deviation = self.summary.is_none_or(|summary| summary.has_deviation);
        let freedom = self.timed.count.saturating_sub(1).max(1) as f64;
        TimeStats {
            name,
            calls: self.calls(),
            untimed: self.untimed,
            total_ns: self.timed.ns,
            min_ns: has_extremes.then_some(self.min_ns.min(self.max_ns)),
            median_ns: match self.summary {
                Some(summary) => summary.median_ns,
                None => Some(self.quantiles([0.5])[0]),
            },
            median_error: if self.bits < u64::BITS {
                0.5_f64.powi(self.bits as i32)
            } else {
                0.0
            },
            max_ns: has_extremes.then_some(self.max_ns),
            standard_deviation_ns: has_deviation
                .then(|| (self.squared_deviations() / freedom).sqrt()),
        }
    }
}

/// If the rows of a table hold more than `most_values` together, rounds the largest of them.
pub(crate) fn fit<'a>(rows: impl Iterator<Item = &'a mut Durations>, most_values: usize) {
    const LEAST_VALUES: usize = 4;
    let mut rows: Vec<_> = rows.collect();
    if rows.iter().map(|row| row.counts.len()).sum::<usize>() <= most_values {
        return;
    }
    // Half is left free, so that this is seldom needed. What small rows do not use goes to others.
    let mut room = most_values / 2;
    rows.sort_by_key(|row| row.counts.len());
    for (left, row) in (1..=rows.len()).rev().zip(rows) {
        row.shrink_to((room / left).max(LEAST_VALUES));
        room = room.saturating_sub(row.counts.len());
    }
}

/// The calls of one kernel or function, or the markers with one text. A time is `None` if the input
/// is a file of statistics that lacks it.
#[derive(Clone, Debug, Default, Serialize)]
pub struct TimeStats {
    pub name: String,
    pub calls: u64,
    /// Those of `calls` that have no part in the times below, which are 0 if that is all of them.
    pub untimed: u64,
    pub total_ns: u64,
    pub min_ns: Option<u64>,
    /// With an even number of calls, the mean of the middle two, rounded down.
    pub median_ns: Option<u64>,
    /// The most that `median_ns` is off by, as a fraction.
    #[serde(skip_serializing_if = "is_zero")]
    pub median_error: f64,
    pub max_ns: Option<u64>,
    /// That of a sample.
    #[serde(skip)]
    pub standard_deviation_ns: Option<f64>,
}

fn is_zero(error: &f64) -> bool {
    *error == 0.0
}

impl TimeStats {
    /// Largest total first.
    pub(crate) fn order(&self, other: &Self) -> std::cmp::Ordering {
        other
            .total_ns
            .cmp(&self.total_ns)
            .then_with(|| self.name.cmp(&other.name))
    }
}

impl FromIterator<u64> for Durations {
    fn from_iter<T: IntoIterator<Item = u64>>(values: T) -> Self {
        let mut durations = Self::default();
        values.into_iter().for_each(|ns| durations.add(ns));
        durations
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stats_of(values: impl IntoIterator<Item = u64>) -> TimeStats {
        values
            .into_iter()
            .collect::<Durations>()
            .summarise(String::new())
    }

    #[test]
    fn the_median_is_the_middle_or_the_mean_of_the_middle_two() {
        let extremes =
            |stats: TimeStats| [stats.min_ns, stats.median_ns, stats.max_ns].map(Option::unwrap);
        assert_eq!(extremes(stats_of([])), [0, 0, 0]);
        assert_eq!(extremes(stats_of([7])), [7, 7, 7]);
        assert_eq!(extremes(stats_of([90, 10, 10])), [10, 10, 90]);
        assert_eq!(extremes(stats_of([40, 10, 10, 21])), [10, 15, 40]);
        let deviation = stats_of([1, 2, 2]).standard_deviation_ns.unwrap();
        assert!((deviation - (1.0_f64 / 3.0).sqrt()).abs() < 1e-12);
    }

    #[test]
    fn past_the_cap_only_the_median_is_rounded_and_by_no_more_than_is_stated() {
        let stats = stats_of((0..100_001).map(|call| 1_000_003 + 7 * call));
        assert_eq!(
            (stats.min_ns, stats.max_ns),
            (Some(1_000_003), Some(1_700_003))
        );
        assert_eq!(stats.total_ns, 100_001 * 1_350_003);
        let error = stats.median_ns.unwrap().abs_diff(1_350_003) as f64 / 1_350_003.0;
        assert!(0.0 < error && error <= stats.median_error && stats.median_error < 0.001);
    }

    #[test]
    fn many_rows_share_one_budget_and_a_small_row_stays_exact() {
        let wide = |row: u64| (0..501).map(move |call| 10_000 + row + 31 * call).collect();
        let mut rows: Vec<Durations> = (0..100).map(wide).collect();
        rows.push([12_345, 23_456, 34_567].into_iter().collect());
        fit(rows.iter_mut(), 10_000);
        assert!(rows.iter().map(|row| row.counts.len()).sum::<usize>() <= 5000);
        let stats = rows[0].summarise(String::new());
        assert!(stats.median_ns.unwrap().abs_diff(17_750) as f64 <= stats.median_error * 17_750.0);
        assert_eq!(rows[100].summarise(String::new()).median_ns, Some(23_456));
    }
}
