//! The durations of one kernel. Each distinct value is kept once with its count, so the median is
//! exact and memory follows the spread of the durations, not the length of the run.

use rustc_hash::FxHashMap;

use crate::KernelStats;

#[derive(Default)]
pub struct Durations {
    counts: FxHashMap<u64, u64>,
    untimed: u64,
    total_ns: u64,
}

impl Durations {
    pub fn add(&mut self, duration_ns: u64) {
        *self.counts.entry(duration_ns).or_default() += 1;
        self.total_ns = self.total_ns.saturating_add(duration_ns);
    }

    pub fn total_ns(&self) -> u64 {
        self.total_ns
    }

    pub fn add_untimed(&mut self) {
        self.untimed += 1;
    }

    /// `None` if there are none.
    pub fn summarise(self, name: String) -> Option<KernelStats> {
        let mut counts: Vec<_> = self.counts.into_iter().collect();
        counts.sort_unstable();
        let calls: u64 = counts.iter().map(|&(_, count)| count).sum();
        let nth = |n: u64| {
            let mut so_far = 0;
            let mut values = counts.iter().skip_while(|&&(_, count)| {
                so_far += count;
                so_far <= n
            });
            values.next().map_or(0, |&(duration, _)| duration)
        };
        let last = calls.saturating_sub(1);
        (calls + self.untimed > 0).then(|| KernelStats {
            name,
            calls: calls + self.untimed,
            untimed: self.untimed,
            counters: Vec::new(),
            spread: None,
            total_ns: self.total_ns,
            min_ns: nth(0),
            median_ns: nth(last / 2).midpoint(nth(calls / 2)),
            max_ns: nth(last),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn summary(values: &[u64]) -> Option<[u64; 5]> {
        let mut durations = Durations::default();
        values.iter().for_each(|&value| durations.add(value));
        let s = durations.summarise(String::new())?;
        Some([s.calls, s.total_ns, s.min_ns, s.median_ns, s.max_ns])
    }

    #[test]
    fn the_median_is_the_middle_or_the_mean_of_the_middle_two() {
        assert_eq!(summary(&[]), None);
        assert_eq!(summary(&[7]), Some([1, 7, 7, 7, 7]));
        assert_eq!(summary(&[90, 10, 10]), Some([3, 110, 10, 10, 90]));
        assert_eq!(summary(&[40, 10, 10, 21]), Some([4, 81, 10, 15, 40]));
    }
}
