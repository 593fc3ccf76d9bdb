//! The gate: the write index that the runtime sees. Submitters and the collector both move it.
//!
//! ROCr 5.2 aborts if the hardware ring overflows under interception. Keeping that from happening
//! on every release also means that the handler always finds a free signal.

use std::sync::atomic::Ordering;

use super::Queue;

/// ROCr 7.2 is reported to overrun a buffer when a longer batch wraps around the ring.
pub const MAX_BATCH: u64 = 256;

impl Queue {
    /// Passes the packets below `end` to the handler. They are admitted, and within the limit.
    pub(super) fn release(&self, end: u64) {
        loop {
            let step = end.min(self.ring.read_index() + MAX_BATCH);
            self.ring.write_index().fetch_max(step, Ordering::AcqRel);
            self.ring.ring_doorbell(step.wrapping_sub(1));
            // If the runtime did not take them, the queue is inactive or it is inside a handler.
            if step == end || self.ring.read_index() < step {
                return;
            }
        }
    }

    /// Releases what the limit allows. True if packets are still held.
    pub(super) fn release_admitted(&self) -> bool {
        let admitted = self.admitted.load(Ordering::Acquire);
        let end = admitted.min(self.limit.load(Ordering::Acquire));
        if self.ring.write_index().load(Ordering::Acquire) < end {
            self.release(end);
        }
        end < admitted
    }

    /// After a panic: shows the runtime everything, as if we were not there.
    #[cold]
    pub fn open_gate(&self) {
        let end = self.load_write_index();
        if self.ring.read_index() < end.max(self.ring.write_index().load(Ordering::Acquire)) {
            self.release(end);
        }
    }
}
