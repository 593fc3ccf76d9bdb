//! The gate: the write index that the runtime sees. Submitters and the collector both move it.
//!
//! ROCr 5.2 aborts if the hardware ring overflows under interception. Keeping that from happening
//! on every release also means that the handler always finds a free signal.

use std::sync::atomic::Ordering;

use super::Queue;
use crate::sys::mode;

/// ROCr 7.2 is reported to overrun a buffer when a longer batch wraps around the ring.
pub const MAX_BATCH: u64 = 256;

impl Queue {
    /// The runtime may be shown the packets below this index.
    pub(super) fn current_limit(&self) -> u64 {
        self.adjust_limit(self.limit.load(Ordering::Acquire))
    }

    /// What counters and `widen` make of a limit.
    pub(super) fn adjust_limit(&self, limit: u64) -> u64 {
        let limit = if mode::is_counting() {
            self.jobs.narrow(limit)
        } else {
            limit
        };
        limit.max(self.least_limit.load(Ordering::Acquire))
    }

    /// Passes the packets below `end` to the handler. They are admitted, and within the limit.
    pub(super) fn release(&self, end: u64) {
        let direct = self.direct.lock();
        loop {
            let step = end.min(self.ring.read_index() + MAX_BATCH);
            self.ring.write_index().fetch_max(step, Ordering::AcqRel);
            match &direct {
                None => self.ring.ring_doorbell(step.wrapping_sub(1)),
                Some(_) if step <= self.ring.read_index() => return,
                Some(stop) => self.ring_up_to(stop, step),
            }
            // If the runtime did not take them, the queue is inactive or it is inside a handler.
            if step == end || self.ring.read_index() < step {
                return;
            }
        }
    }

    /// Releases what the limit allows. True if packets are still held.
    pub(super) fn release_admitted(&self) -> bool {
        let admitted = self.admitted.load(Ordering::Acquire);
        let end = admitted.min(self.current_limit());
        let shown = if self.direct.is_present() {
            self.ring.read_index()
        } else {
            self.ring.write_index().load(Ordering::Acquire)
        };
        if shown < end {
            self.release(end);
        }
        end < admitted
    }
}
