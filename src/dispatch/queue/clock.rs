//! GPU ticks to nanoseconds, a batch at a time. Runs on the collector.
//!
//! The runtime converts along a line that it refits now and then, under a lock. Asking it for the
//! two ends of a batch is cheaper, and no refit can fall between a kernel's begin and its end.

use hsaprof_capture::Dispatch;

use crate::record::context::Times;
use crate::sys::hsa::{Agent, Runtime, Ticks};

pub struct TickScale {
    first_tick: u64,
    first_ns: u64,
    /// With 64 bits of fraction.
    ns_per_tick: u128,
}

impl TickScale {
    /// `None` if there are no valid ticks, or the runtime will not convert them.
    pub fn covering(
        runtime: &Runtime,
        agent: &Agent,
        ticks: impl Iterator<Item = Ticks> + Clone,
    ) -> Option<Self> {
        // Kernels mostly come in order, and comparing costs less than taking minima.
        let widen = |span: Ticks, ticks: Ticks| {
            if span.start <= ticks.start && ticks.start <= ticks.end {
                let end = span.end.max(ticks.end);
                return Ticks { end, ..span };
            }
            Self::widened(span, ticks)
        };
        let first = ticks.clone().find(|ticks| ticks.are_valid())?;
        let span = ticks.fold(first.in_order(), widen);
        let (begin_ns, end_ns) = runtime.to_ns(agent.handle, span).ok()?;
        Some(Self::through(span, begin_ns, end_ns))
    }

    #[cold]
    fn widened(span: Ticks, ticks: Ticks) -> Ticks {
        if !ticks.are_valid() {
            return span;
        }
        Ticks {
            start: span.start.min(ticks.in_order().start),
            end: span.end.max(ticks.in_order().end),
        }
    }

    fn through(span: Ticks, begin_ns: u64, end_ns: u64) -> Self {
        let ticks = (span.end - span.start).max(1);
        Self {
            first_tick: span.start,
            first_ns: begin_ns,
            ns_per_tick: (u128::from(end_ns.saturating_sub(begin_ns)) << 64) / u128::from(ticks),
        }
    }

    /// The times of a dispatch, in order. Where the clocks disagree the duration is kept.
    #[inline]
    pub fn times(&self, submit_ns: u64, ticks: Ticks, now_ns: u64) -> Times {
        let ordered = ticks.in_order();
        let (begin_ns, end_ns) = (self.ns(ordered.start), self.ns(ordered.end));
        let shift = submit_ns.saturating_sub(begin_ns);
        let end_ns = end_ns.saturating_add(shift);
        Times {
            later_ns: [begin_ns + shift, end_ns, now_ns.max(end_ns)],
            flags: (Dispatch::SHIFTED * u16::from(shift > 0))
                | (Dispatch::SWAPPED * u16::from(ordered != ticks)),
        }
    }

    /// [`Self::times`], if the ticks are valid and the clocks agree.
    #[inline(always)]
    pub fn plain_times(&self, submit_ns: u64, ticks: Ticks, now_ns: u64) -> Option<Times> {
        if ticks.start == 0 || ticks.end < ticks.start {
            return None;
        }
        let (begin_ns, end_ns) = (self.ns(ticks.start), self.ns(ticks.end));
        (submit_ns <= begin_ns).then(|| Times {
            later_ns: [begin_ns, end_ns, now_ns.max(end_ns)],
            flags: 0,
        })
    }

    #[inline]
    fn ns(&self, tick: u64) -> u64 {
        let scaled = u128::from(tick - self.first_tick).wrapping_mul(self.ns_per_tick);
        let since_first = scaled.wrapping_add(1 << 63) >> 64;
        self.first_ns.wrapping_add(since_first as u64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn times(submit_ns: u64, [start, end]: [u64; 2], now_ns: u64) -> ([u64; 3], u16) {
        let scale = TickScale::through(
            Ticks {
                start: 700,
                end: 800,
            },
            5000,
            6000,
        );
        let times = scale.times(submit_ns, Ticks { start, end }, now_ns);
        let plain = scale.plain_times(submit_ns, Ticks { start, end }, now_ns);
        assert_eq!(plain, Some(times).filter(|times| times.flags == 0));
        (times.later_ns, times.flags)
    }

    #[test]
    fn ticks_inside_a_batch_are_interpolated() {
        assert_eq!(times(4000, [710, 740], 9000), ([5100, 5400, 9000], 0));
    }

    #[test]
    fn a_drifting_clock_keeps_the_order_and_the_duration() {
        assert_eq!(
            times(5150, [710, 740], 9000),
            ([5150, 5450, 9000], Dispatch::SHIFTED)
        );
        assert_eq!(times(4000, [710, 740], 5300), ([5100, 5400, 5400], 0));
    }

    #[test]
    fn a_start_after_the_end_is_swapped_with_it() {
        assert_eq!(
            times(4000, [740, 710], 9000),
            ([5100, 5400, 9000], Dispatch::SWAPPED)
        );
    }
}
