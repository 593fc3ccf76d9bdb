//! The gate: the write index that the runtime sees. Submitters and the collector both move it.
//!
//! ROCr 5.2 aborts if the hardware ring overflows under interception. Keeping that from happening
//! on every release also means that the handler always finds a free signal.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::{ReentrantMutex, ReentrantMutexGuard};

use super::Queue;
use crate::sys::mode;

/// ROCr 7.2 is reported to overrun a buffer when a longer batch wraps around the ring.
pub const MAX_BATCH: u64 = 256;

/// A producer that advances `write_dispatch_id` itself has taken the gate away from us. The runtime
/// also stops at a packet that is not published, so there the first held packet is hidden instead.
///
/// A packet that is not published yet cannot be hidden. If it is published while another thread is
/// ringing, it slips past the gate, and the handler admits it. Spare contexts and signals are kept
/// for that.
#[derive(Default)]
pub struct DirectProducer {
    is_present: AtomicBool,
    ring: ReentrantMutex<Stop>,
}

/// Where the runtime is to stop, during one doorbell.
#[derive(Default)]
pub struct Stop {
    index: Cell<Option<u64>>,
    /// The packet that is hidden, and its header.
    hidden: Cell<Option<(u64, u16)>>,
}

impl DirectProducer {
    /// Keeps others from ringing, if there is such a producer.
    pub fn lock(&self) -> Option<ReentrantMutexGuard<'_, Stop>> {
        self.is_present
            .load(Ordering::Acquire)
            .then(|| self.ring.lock())
    }
}

impl Queue {
    /// At a doorbell: makes both write indices agree, once a producer has moved the runtime's.
    pub(super) fn follow_direct_producer(&self) {
        let theirs = self.ring.write_index().load(Ordering::Acquire);
        if theirs > self.load_write_index() {
            mode::set_irregular();
            if !self.direct.is_present.swap(true, Ordering::AcqRel) {
                self.add_slack_signals();
            }
            self.reservations.raise_write_index(theirs);
        }
        if self.direct.is_present.load(Ordering::Acquire) {
            self.ring
                .write_index()
                .fetch_max(self.load_write_index(), Ordering::AcqRel);
        }
    }

    /// The runtime may be shown the packets below this index.
    pub(super) fn current_limit(&self) -> u64 {
        let limit = self.limit.load(Ordering::Acquire);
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
            let ring = || self.ring.ring_doorbell(step.wrapping_sub(1));
            match &direct {
                None => ring(),
                Some(_) if step <= self.ring.read_index() => return,
                Some(stop) => {
                    stop.index.set(Some(step));
                    self.stop_before(step);
                    ring();
                    stop.index.set(None);
                    if let Some((index, header)) = stop.hidden.take() {
                        self.ring.publish(index, header);
                    }
                }
            }
            // If the runtime did not take them, the queue is inactive or it is inside a handler.
            if step == end || self.ring.read_index() < step {
                return;
            }
        }
    }

    /// Hides the packet at `index` if the runtime is not to take it. The handler tries again after
    /// each packet, since another producer may publish one while the runtime is at work.
    pub(super) fn stop_before(&self, index: u64) {
        if self.direct.is_present.load(Ordering::Acquire)
            && let Some(stop) = self.direct.ring.try_lock()
            && stop.index.get().is_some_and(|first| index >= first)
            && stop.hidden.get().is_none()
        {
            stop.hidden
                .set(self.ring.hide(index).map(|header| (index, header)));
        }
    }

    /// Releases what the limit allows. True if packets are still held.
    pub(super) fn release_admitted(&self) -> bool {
        let admitted = self.admitted.load(Ordering::Acquire);
        let end = admitted.min(self.current_limit());
        let shown = if self.direct.is_present.load(Ordering::Acquire) {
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
