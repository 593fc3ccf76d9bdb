//! Adds up the time in which at least one kernel ran, in bounded memory.
//!
//! The queues of a GPU report in batches, so kernels come a little out of order. The newest are held
//! until those that they may overlap have come. Of older times only the idle share is remembered, and
//! a kernel that reaches back there, as a long one does, fills its part of that share.

use super::{GpuTotals, IdleTime};

const MOST_RECENT: usize = 1 << 15;
/// So many stay when the others are settled.
const HELD_BACK: usize = MOST_RECENT / 4;
const MOST_IDLE_TIMES: usize = 16;

#[derive(Clone, Default)]
pub(super) struct Busy {
    pub(super) settled: GpuTotals,
    /// Starts and ends.
    recent: Vec<(u64, u64)>,
}

impl Busy {
    pub(super) fn new(settled: GpuTotals) -> Self {
        Self {
            settled,
            recent: Vec::new(),
        }
    }

    /// The result is the same however the kernels are divided among the calls.
    #[inline]
    pub(super) fn extend(&mut self, mut spans: impl ExactSizeIterator<Item = (u64, u64)>) {
        while spans.len() >= MOST_RECENT - self.recent.len() {
            let room = MOST_RECENT - self.recent.len();
            self.recent.reserve_exact(room);
            self.recent.extend(spans.by_ref().take(room));
            self.settle(HELD_BACK);
        }
        self.recent.extend(spans);
    }

    /// Moves all but the newest `held_back` kernels into [`Self::settled`].
    pub(super) fn settle(&mut self, held_back: usize) {
        self.recent.sort_by_key(|&(start_ns, _)| start_ns);
        let count = self.recent.len().saturating_sub(held_back);
        let Some(&(first_ns, _)) = self.recent[..count].first() else {
            return;
        };
        let settled = &mut self.settled;
        let floor_ns = settled.idle.last().map_or(first_ns, |last| last.end_ns);
        let (mut reached_ns, mut busy_ns) = (0, 0);
        for (start_ns, end_ns) in self.recent.drain(..count) {
            let mut start_ns = start_ns.max(reached_ns);
            reached_ns = reached_ns.max(end_ns);
            if start_ns < floor_ns {
                settled.fill(start_ns, end_ns);
                start_ns = floor_ns;
            }
            busy_ns += end_ns.saturating_sub(start_ns);
        }
        settled.busy_ns = settled.busy_ns.saturating_add(busy_ns);
        if reached_ns > floor_ns {
            settled.remember(IdleTime {
                start_ns: floor_ns,
                end_ns: reached_ns,
                idle_ns: reached_ns - floor_ns - busy_ns,
            });
        }
    }
}

impl GpuTotals {
    #[cold]
    fn fill(&mut self, start_ns: u64, end_ns: u64) {
        for time in &mut self.idle {
            let overlap_ns = (end_ns.min(time.end_ns)).saturating_sub(start_ns.max(time.start_ns));
            if overlap_ns > 0 {
                let length_ns = u128::from(time.end_ns - time.start_ns);
                let filled_ns = u128::from(time.idle_ns) * u128::from(overlap_ns) / length_ns;
                time.idle_ns -= filled_ns as u64;
                self.busy_ns = self.busy_ns.saturating_add(filled_ns as u64);
            }
        }
    }

    fn remember(&mut self, time: IdleTime) {
        self.idle.push(time);
        if self.idle.len() > MOST_IDLE_TIMES {
            let oldest = self.idle.remove(0);
            self.idle[0].start_ns = oldest.start_ns;
            self.idle[0].idle_ns = self.idle[0].idle_ns.saturating_add(oldest.idle_ns);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn queues_that_report_in_turn_count_each_moment_once() {
        let mut busy = Busy::default();
        for batch in 0..100 {
            for offset_ns in [0, 20] {
                let starts = (0..1000u32).map(|n| 100 * (1000 * batch + u64::from(n)) + offset_ns);
                busy.extend(starts.map(|start_ns| (start_ns, start_ns + 30)));
            }
        }
        busy.settle(0);
        assert_eq!(busy.settled.busy_ns, 100_000 * 50);
    }

    #[test]
    fn a_long_kernel_fills_the_gaps_between_short_ones_that_are_long_forgotten() {
        let mut busy = Busy::default();
        busy.extend(
            (0..1_000_000u32)
                .map(u64::from)
                .map(|n| (100 * n, 100 * n + 10)),
        );
        busy.extend([(0, 100_000_000)].into_iter());
        busy.settle(0);
        assert_eq!(busy.settled.busy_ns, 100_000_000);
        assert!(busy.recent.capacity() <= MOST_RECENT);
    }
}
