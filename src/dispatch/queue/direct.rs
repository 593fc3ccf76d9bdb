//! A producer that advances `write_dispatch_id` itself has taken the gate away from us. The runtime
//! also stops at a packet that is not published, so there the first held packet is hidden instead.
//!
//! A packet that is not published yet cannot be hidden. If it is published while another thread is
//! ringing, it **slips** past the gate, with all that follow it. The handler then does the gate's
//! work: it admits each, and waits until the GPU has room for it. An overflow of the hardware ring
//! would abort ROCr 5.2, and make later ones take packets on a thread of their own, ungated.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::{ReentrantMutex, ReentrantMutexGuard};

use super::Queue;
use super::reserve::Origin;
use crate::dispatch::cause::Cause;
use crate::record::context::Context;
use crate::record::recorder::Loss;
use crate::sys::hsa::Packet;
use crate::sys::mode;
use crate::sys::os::now_ns;

/// No wait here outlasts this much standstill, since the GPU may be waiting for the same thread.
const STANDSTILL: Duration = Duration::from_secs(1);
const PAUSE: Duration = Duration::from_micros(50);

const NOT_SHOWN: &str = "some kernels that were submitted without HSA's write index calls were not \
                         shown to the callbacks of the v1 API";

#[derive(Default)]
pub struct DirectProducer {
    is_present: AtomicBool,
    /// Held to admit packets or to ring.
    stop: ReentrantMutex<Stop>,
    /// Held only while packets can slip, and so never across a callback of the program.
    ringing: ReentrantMutex<()>,
}

/// Where the runtime is to stop, during one doorbell.
#[derive(Default)]
pub struct Stop {
    index: Cell<Option<u64>>,
    /// The packet that is hidden, and its header.
    hidden: Cell<Option<(u64, u16)>>,
}

impl DirectProducer {
    pub fn is_present(&self) -> bool {
        self.is_present.load(Ordering::Acquire)
    }

    /// Keeps others from ringing, if there is such a producer.
    pub fn lock(&self) -> Option<ReentrantMutexGuard<'_, Stop>> {
        self.is_present().then(|| self.stop.lock())
    }

    /// For the collector, which must not wait for a thread that waits for room.
    pub fn unless_locked<T>(&self, work: impl FnOnce() -> T) -> Option<T> {
        let _held = match self.is_present() {
            true => Some(self.stop.try_lock()?),
            false => None,
        };
        Some(work())
    }

    /// Keeps a producer from publishing more while the thread that rings is off its core. Otherwise
    /// a whole ring could slip, as one batch far longer than the gate's `MAX_BATCH`.
    pub fn wait_for_ringer(&self) {
        if self.is_present() {
            drop(self.ringing.try_lock_for(STANDSTILL));
        }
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
        if self.direct.is_present() {
            self.ring
                .write_index()
                .fetch_max(self.load_write_index(), Ordering::AcqRel);
        }
    }

    /// Has the runtime take the packets below `end`, and no others if that can be helped.
    pub(super) fn ring_up_to(&self, stop: &Stop, end: u64) {
        let _ringing = self.direct.ringing.lock();
        stop.index.set(Some(end));
        self.stop_before(end);
        self.ring.ring_doorbell(end.wrapping_sub(1));
        stop.index.set(None);
        if let Some((index, header)) = stop.hidden.take() {
            self.ring.publish(index, header);
        }
    }

    /// Hides the packet at `index` if the runtime is not to take it. The handler tries again after
    /// each packet, since another producer may publish one while the runtime is at work.
    pub(super) fn stop_before(&self, index: u64) {
        if self.direct.is_present()
            && let Some(stop) = self.direct.stop.try_lock()
            && stop.index.get().is_some_and(|first| index >= first)
            && stop.hidden.get().is_none()
        {
            stop.hidden
                .set(self.ring.hide(index).map(|header| (index, header)));
        }
    }

    /// For the handler, of a packet that it was given.
    pub(super) fn has_slipped(&self, index: u64) -> bool {
        index >= self.admitted.load(Ordering::Acquire)
    }

    /// Admits a packet that has slipped, and gives a kernel's context. A client is not shown it,
    /// since this thread may be the collector, for which a client's callback may wait.
    pub(super) fn admit_late(&self, packet: &Packet, index: u64) -> Option<Context> {
        if mode::is_counting() && !packet.is_in_order() {
            self.jobs.note_overlap_after(index.wrapping_sub(1));
        }
        let session = self.session;
        if !packet.is_kernel() {
            self.count_if_opaque(packet);
            return None;
        }
        if mode::has_client() {
            session.recorder.notice(NOT_SHOWN.into());
        }
        if mode::is_paused() {
            self.dispatch_ids.filter();
            return None;
        }
        let Some(context) = self.pool.take_one() else {
            session.recorder.dispatch_ids.next();
            session.recorder.lose(1, Loss::Bypassed);
            return None;
        };
        let origin = self
            .reservations
            .origin(index, session.is_traced)
            .unwrap_or(Origin {
                // Nothing tells which thread published it. The process's own id stands in.
                thread_id: std::process::id(),
                time_ns: now_ns(),
                cause: Cause::default(),
            });
        let packet = packet.as_kernel_dispatch();
        let kernel_id = session.kernels.id(self.agent, packet.kernel_object());
        context.submit::<true>(self.describe(index, &packet, origin, kernel_id, 0));
        if mode::is_counting() {
            self.plan_job(context, packet.kernel_object(), None);
        }
        Some(context)
    }

    /// Waits until the GPU has room for the packet at `index`, and calls `before_waiting` if it has
    /// none at first. False if the GPU stood still.
    ///
    /// This thread may be the collector. So it harvests for itself, and the limit here does not
    /// depend on records being written.
    pub(super) fn wait_for_room(&self, index: u64, before_waiting: impl FnOnce()) -> bool {
        let mut before_waiting = Some(before_waiting);
        let (mut last_newest, mut since) = (None, Instant::now());
        while since.elapsed() < STANDSTILL {
            if mode::is_counting() {
                self.advance_jobs();
            }
            if let Some(newest) = self.try_harvest() {
                if index < self.adjust_limit(newest + self.capacity.window) {
                    return true;
                }
                if last_newest.replace(newest) != Some(newest) {
                    since = Instant::now();
                }
            }
            if let Some(call) = before_waiting.take() {
                call();
            }
            std::thread::sleep(PAUSE);
        }
        false
    }
}
