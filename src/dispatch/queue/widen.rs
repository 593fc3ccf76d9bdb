//! Opens the gate further for kernels that must run side by side. The collector does it.
//!
//! The gate stays shut while all the kernels that it let through are still running, and they may be
//! waiting for the next. Once a queue has stood still for a while, one more packet is let through,
//! with more signals, and with a marker that shows when the hardware's ring has drained.

use std::sync::atomic::Ordering;

use super::harvest::Harvester;
use super::{Queue, probes};
use crate::sys::guard::test_panic;
use crate::sys::mode;
use crate::sys::os::now_ns;

const FIRST_TIMEOUT_NS: u64 = 100_000_000;
/// For a queue that has needed it before.
const LATER_TIMEOUT_NS: u64 = 2_000_000;
/// For the packet that is let through, and its marker.
pub const SPARE_SIGNALS: usize = 2;
/// A smaller ring has no slots to spare for them.
const SMALLEST_RING: u64 = 32;

#[derive(Default)]
pub struct Standstill {
    /// The newest finished packet, and the oldest that is not.
    at: Option<(u64, u64)>,
    since_ns: u64,
}

impl Queue {
    pub(super) fn widen_gate_if_stuck(&self, harvester: &mut Harvester, is_held: bool) {
        // Every probe after the first here is on a packet that has no barrier bit.
        let [first, _, ..] = &harvester.running[..] else {
            harvester.standstill.at = None;
            return;
        };
        let (at, now_ns) = (Some((harvester.newest_index, first.index)), now_ns());
        if std::mem::replace(&mut harvester.standstill.at, at) != at {
            harvester.standstill.since_ns = now_ns;
        }
        let is_first = harvester.extra_signals.is_empty();
        let timeout_ns = if is_first {
            FIRST_TIMEOUT_NS
        } else {
            LATER_TIMEOUT_NS
        };
        if is_held
            && now_ns - harvester.standstill.since_ns >= timeout_ns
            && harvester.probes.is_empty()
            // A marker that has not finished shows that the program itself is holding up the queue.
            && harvester.running.iter().all(|probe| probe.context.is_some())
        {
            test_panic("widen");
            self.widen_gate(harvester);
        }
    }

    fn widen_gate(&self, harvester: &mut Harvester) {
        let index = self.ring.read_index();
        let wanted = harvester.running.len() + 1 + SPARE_SIGNALS;
        let is_under_way = self.least_limit.load(Ordering::Acquire) > harvester.newest_index + 1;
        let others = self.signals.len() + self.capacity.slack as usize;
        if is_under_way || self.ring.size() < SMALLEST_RING || others + wanted > probes::MAX_SIGNALS
        {
            return;
        }
        let Harvester {
            probes,
            extra_signals,
            ..
        } = harvester;
        if self.add_signals(probes, extra_signals, wanted) {
            mode::set_irregular();
            self.marker_due.store(index, Ordering::Release);
            self.least_limit.store(index + 1, Ordering::Release);
        }
    }
}
