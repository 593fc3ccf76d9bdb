//! GPU ticks to nanoseconds, a batch at a time. Runs on the collector.
//!
//! The runtime converts along a line that it refits now and then, under a lock. Asking it for the
//! two ends of a batch is cheaper, and no refit can fall between a kernel's begin and its end.

use hsaprof_capture::Dispatch;

use crate::hsa::{Agent, Ticks};
use crate::session::Session;

pub struct TickScale {
    first_tick: u64,
    first_ns: u64,
    ns_per_tick: f64,
}

impl TickScale {
    /// `None` if there are no ticks, or the runtime will not convert them.
    pub fn covering(
        session: &Session,
        agent: &Agent,
        ticks: impl Iterator<Item = Ticks>,
    ) -> Option<Self> {
        let span = ticks.reduce(|a, b| Ticks {
            start: a.start.min(b.start),
            end: a.end.max(b.end),
        })?;
        let (begin_ns, end_ns) = session.runtime.to_ns(agent.handle, span).ok()?;
        Some(Self::through(span, begin_ns, end_ns))
    }

    fn through(span: Ticks, begin_ns: u64, end_ns: u64) -> Self {
        let ticks = (span.end - span.start).max(1);
        Self {
            first_tick: span.start,
            first_ns: begin_ns,
            ns_per_tick: end_ns.saturating_sub(begin_ns) as f64 / ticks as f64,
        }
    }

    /// `dispatch` with its times, in order. Where the clocks disagree the duration is kept.
    #[inline]
    pub fn complete(&self, mut dispatch: Dispatch, ticks: Ticks, now_ns: u64) -> Dispatch {
        let (begin_ns, end_ns) = (self.ns(ticks.start), self.ns(ticks.end));
        let shift = dispatch.submit_ns.saturating_sub(begin_ns);
        if shift > 0 {
            dispatch.flags |= Dispatch::SHIFTED;
        }
        dispatch.begin_ns = begin_ns + shift;
        dispatch.end_ns = end_ns.saturating_add(shift);
        dispatch.complete_ns = now_ns.max(dispatch.end_ns);
        dispatch
    }

    fn ns(&self, tick: u64) -> u64 {
        let since_first = (tick - self.first_tick) as f64 * self.ns_per_tick + 0.5;
        self.first_ns.saturating_add(since_first as u64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn times(submit_ns: u64, now_ns: u64) -> ([u64; 4], u16) {
        let scale = TickScale::through(
            Ticks {
                start: 700,
                end: 800,
            },
            5000,
            6000,
        );
        let submitted = Dispatch {
            submit_ns,
            ..Dispatch::default()
        };
        let d = scale.complete(
            submitted,
            Ticks {
                start: 710,
                end: 740,
            },
            now_ns,
        );
        ([d.submit_ns, d.begin_ns, d.end_ns, d.complete_ns], d.flags)
    }

    #[test]
    fn ticks_inside_a_batch_are_interpolated() {
        assert_eq!(times(4000, 9000), ([4000, 5100, 5400, 9000], 0));
    }

    #[test]
    fn a_drifting_clock_keeps_the_order_and_the_duration() {
        assert_eq!(
            times(5150, 9000),
            ([5150, 5150, 5450, 9000], Dispatch::SHIFTED)
        );
        assert_eq!(times(4000, 5300), ([4000, 5100, 5400, 5400], 0));
    }
}
