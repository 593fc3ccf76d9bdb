//! Undoes the two things of ours that can keep a queue's kernels from running side by side, for
//! programs that depend on that. The collector does it, once a queue has stood still for a while.
//!
//! - The barrier that completes a kernel's own signal holds up later packets. It is let go, and the
//!   signal is relayed by the host instead.
//! - The gate stays shut while all the kernels that it let through are still running. One more packet
//!   is let through, with a marker to show that the ring has drained, and with more signals.

use std::sync::atomic::Ordering;

use super::harvest::Harvester;
use super::{Queue, probes};
use crate::guard::test_panic;
use crate::os::now_ns;
use crate::{mode, relay};

const FIRST_PATIENCE_NS: u64 = 100_000_000;
/// For a queue that has needed it before.
const LATER_PATIENCE_NS: u64 = 2_000_000;
/// For the packet that is let through, and its marker.
pub const SPARE_SIGNALS: usize = 2;
/// A smaller ring has no slots to spare for them.
const SMALLEST_RING: u64 = 32;

pub struct Standstill {
    /// The newest finished packet, and the oldest that is not.
    at: (u64, u64),
    since_ns: u64,
    patience_ns: u64,
}

impl Default for Standstill {
    fn default() -> Self {
        Self {
            at: (u64::MAX, 0),
            since_ns: 0,
            patience_ns: FIRST_PATIENCE_NS,
        }
    }
}

impl Queue {
    /// Barriers from before the panic are still on the GPU.
    #[cold]
    pub fn rescue_after_panic(&self) {
        if let Some(mut harvester) = self.harvester.try_lock() {
            self.rescue(&mut harvester, false);
        }
    }

    pub(super) fn rescue(&self, harvester: &mut Harvester, is_held: bool) {
        // Every probe after the first here is on a packet that has no barrier bit. What has passed
        // since a panic has no probe, and counts as one more.
        let has_unprobed = self.fallback.in_ring() > 0;
        let real = (harvester.running).partition_point(|it| it.index < self.fallback.first_index());
        let (first, last) = match (&harvester.running[..real], has_unprobed) {
            ([first, ..], true) => (first, real),
            ([first, _, ..], false) => (first, real - 1),
            _ => {
                harvester.standstill.at.0 = u64::MAX;
                return;
            }
        };
        let (at, now_ns) = ((harvester.newest_index, first.index), now_ns());
        let standstill = &mut harvester.standstill;
        if std::mem::replace(&mut standstill.at, at) != at {
            standstill.since_ns = now_ns;
        }
        if now_ns - standstill.since_ns < standstill.patience_ns {
            return;
        }

        test_panic("rescue");
        // A marker that has not finished shows that the program itself is holding up the queue.
        let in_the_way = (harvester.running[..real].iter_mut().enumerate())
            .find(|(_, it)| it.context.is_none() || (it.theirs != 0 && !it.is_relayed));
        match in_the_way {
            Some((place, probe)) if probe.theirs != 0 && place < last => {
                probe.is_relayed = relay::begin(&self.session.runtime, probe.theirs, probe.carried);
                standstill.since_ns = now_ns;
                standstill.patience_ns = LATER_PATIENCE_NS;
            }
            Some((_, probe)) if probe.theirs == 0 => {}
            _ if is_held && harvester.probes.is_empty() => self.widen_gate(harvester),
            _ => {}
        }
    }

    fn widen_gate(&self, harvester: &mut Harvester) {
        let index = self.ring.read_index();
        let wanted = harvester.running.len() + 1 + SPARE_SIGNALS;
        let is_under_way = harvester.least_limit > harvester.newest_index + 1;
        if is_under_way
            || self.ring.size() < SMALLEST_RING
            || self.signals.len() + wanted > probes::MAX_SIGNALS
        {
            return;
        }
        while harvester.extra_signals.len() < wanted {
            let Ok(signal) = self.session.runtime.create_signal() else {
                return;
            };
            harvester.extra_signals.push(signal);
            harvester.probes.free(signal);
        }
        harvester.probes.publish();
        mode::set_irregular();
        self.marker_due.store(index, Ordering::Release);
        harvester.least_limit = index + 1;
    }
}
