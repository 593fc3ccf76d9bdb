//! Completes those of the program's signals that cannot stay on their kernels; see `signals`.
//!
//! A barrier behind the kernel could do it, but would hold up later kernels that may overlap. So
//! the host does it when it harvests the kernel. Only a packet with the barrier bit may rely on the
//! signal having fallen before it starts, so the handler gives such a packet one of two companions:
//!
//! - Right behind a kernel that ran alone, a barrier that completes the signal instead of the host.
//! - Otherwise a barrier that waits for a latch, which counts the signals that the host still owes.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::session::TEARDOWN_TIMEOUT;
use crate::sys::hsa::{Runtime, Signal};

/// Signals are decremented under the lock, which destroying one takes too.
#[derive(Default)]
pub struct Relays {
    is_used: AtomicBool,
    /// By queue id.
    queues: Mutex<FxHashMap<u32, QueueRelays>>,
}

#[derive(Default)]
struct QueueRelays {
    /// In the order of the queue.
    owed: VecDeque<Owed>,
    last_number: u64,
    newest_ended: u64,
    /// Each with the last number that it covers. Once a later kernel has ended, it is free again.
    latches: VecDeque<(Signal, u64)>,
}

struct Owed {
    number: u64,
    /// The signal that the packet carries instead.
    ours: Signal,
    /// `None` if the program has destroyed it.
    theirs: Option<Signal>,
    latch: Option<Signal>,
}

impl Relays {
    pub fn owe(&self, queue_id: u32, theirs: Signal, ours: Signal) {
        self.is_used.store(true, SeqCst);
        let mut queues = self.queues.lock();
        let queue = queues.entry(queue_id).or_default();
        queue.last_number += 1;
        queue.owed.push_back(Owed {
            number: queue.last_number,
            ours,
            theirs: Some(theirs),
            latch: None,
        });
    }

    pub fn is_owed(&self, queue_id: u32) -> bool {
        self.is_used.load(SeqCst)
            && self
                .queues
                .lock()
                .get(&queue_id)
                .is_some_and(|queue| !queue.owed.is_empty())
    }

    /// True if the signal that was owed last, for `ours`, is now the caller's to complete.
    pub fn hand_over(&self, queue_id: u32, ours: Signal) -> bool {
        let mut queues = self.queues.lock();
        let owed = &mut queues.entry(queue_id).or_default().owed;
        let is_owed = owed
            .back()
            .is_some_and(|last| last.ours == ours && last.theirs.is_some());
        is_owed && owed.pop_back().is_some()
    }

    /// A signal that falls to 0 once all that is owed since the last latch is done, if anything is.
    pub fn latch(&self, runtime: &Runtime, queue_id: u32) -> Option<Signal> {
        let mut queues = self.queues.lock();
        let queue = queues.get_mut(&queue_id)?;
        queue.owed.back().filter(|last| last.latch.is_none())?;
        let latch = match queue.latches.front() {
            Some(&(_, covered)) if covered < queue.newest_ended => queue.latches.pop_front()?.0,
            _ => runtime.create_signal().ok()?,
        };
        latch.set(0);
        for owed in queue
            .owed
            .iter_mut()
            .rev()
            .take_while(|owed| owed.latch.is_none())
        {
            owed.latch = Some(latch);
            latch.add(1);
        }
        queue.latches.push_back((latch, queue.last_number));
        Some(latch)
    }

    /// The packet that carries `ours` has ended.
    pub fn complete(&self, runtime: &Runtime, queue_id: u32, ours: Signal) {
        if let Some(queue) = self.queues.lock().get_mut(&queue_id) {
            queue.complete_first(runtime, |signal| signal == ours);
        }
    }

    /// For after a panic, when nobody harvests.
    pub fn complete_ended(&self, runtime: &Runtime, queue_id: u32) {
        if let Some(mut queues) = self.queues.try_lock()
            && let Some(queue) = queues.get_mut(&queue_id)
        {
            while queue.complete_first(runtime, Signal::has_completed) {}
        }
    }

    /// The program is destroying the signal.
    pub fn forget(&self, theirs: u64) {
        if self.is_used.load(SeqCst)
            && let Some(mut queues) = self.queues.try_lock_for(TEARDOWN_TIMEOUT)
        {
            for owed in queues.values_mut().flat_map(|queue| &mut queue.owed) {
                owed.theirs.take_if(|signal| signal.handle() == theirs);
            }
        }
    }

    /// Once none of the queue's packets can still run.
    pub fn remove_queue(&self, runtime: &Runtime, queue_id: u32) {
        let queues = self.queues.try_lock_for(TEARDOWN_TIMEOUT);
        let queue = queues.and_then(|mut queues| queues.remove(&queue_id));
        for (latch, _) in queue.unwrap_or_default().latches {
            runtime.destroy_signal(latch);
        }
    }
}

impl QueueRelays {
    /// False if none of our signals `has_ended`.
    fn complete_first(&mut self, runtime: &Runtime, has_ended: impl Fn(Signal) -> bool) -> bool {
        let place = self.owed.iter().position(|owed| has_ended(owed.ours));
        let Some(owed) = place.and_then(|place| self.owed.remove(place)) else {
            return false;
        };
        owed.theirs.inspect(|&theirs| runtime.decrement(theirs));
        owed.latch.inspect(|latch| latch.add(-1));
        self.newest_ended = self.newest_ended.max(owed.number);
        true
    }
}
