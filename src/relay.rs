//! Completes one of the program's signals from the host, in place of the barrier behind its kernel.
//!
//! That barrier is on the GPU already, and will take one off the signal when it is let go. So the
//! signal is raised by one first, and lowered again when the kernel has ended. Raising it
//! wakes nobody, so only a thread that is polling in that moment sees the higher value.

// The program's signals are changed through the runtime, while they are known to be alive.
#![allow(unsafe_code)]

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use hsa_sys::hsa_signal_t;
use parking_lot::Mutex;

use crate::hsa::{Runtime, Signal};
use crate::session::TEARDOWN_PATIENCE;

/// The signals that are owed a decrement, each with the one of ours that stands for its kernel.
static OWED: Mutex<Vec<(u64, Signal)>> = Mutex::new(Vec::new());
static WAS_USED: AtomicBool = AtomicBool::new(false);

/// Lets go of the barrier that waits for `ours`, which then falls to -1 when its kernel ends. False
/// if that has ended already.
pub fn begin(runtime: &Runtime, theirs: u64, ours: Signal) -> bool {
    WAS_USED.store(true, SeqCst);
    let mut owed = OWED.lock();
    // SAFETY: its kernel is in flight, or was a moment ago, and `forget` is shut out.
    let signal = (!ours.has_completed()).then(|| unsafe { Signal::from_handle(theirs) });
    let is_raised = signal.flatten().is_some_and(|signal| {
        let value = signal.value();
        !ours.has_completed() && signal.exchange(value, value + 1)
    });
    if !is_raised {
        return false;
    }
    owed.push((theirs, ours));
    let is_let_go = ours.exchange(1, 0);
    drop(owed);
    if !is_let_go {
        finish(runtime, ours);
    }
    is_let_go
}

/// The kernel that carries `ours` has ended.
pub fn finish(runtime: &Runtime, ours: Signal) {
    // The barrier may have missed the moment at which it was 0.
    ours.set(0);
    let mut owed = OWED.lock();
    if let Some(at) = owed.iter().position(|&(_, other)| other == ours)
        && let Some(subtract) = runtime.functions.core.hsa_signal_subtract_screlease_fn
    {
        let (theirs, _) = owed.swap_remove(at);
        // SAFETY: it has not been destroyed, or `forget` would have taken it off the list.
        unsafe { subtract(hsa_signal_t { handle: theirs }, 1) };
    }
}

/// For after a panic, when nobody harvests.
pub fn finish_ended(runtime: &Runtime) {
    let owed = OWED.try_lock().map(|owed| owed.clone()).unwrap_or_default();
    for (_, ours) in owed.into_iter().filter(|(_, ours)| ours.value() < 0) {
        finish(runtime, ours);
    }
}

/// The signal is being destroyed.
pub fn forget(theirs: u64) {
    if WAS_USED.load(SeqCst)
        && let Some(mut owed) = OWED.try_lock_for(TEARDOWN_PATIENCE)
    {
        owed.retain(|&(other, _)| other != theirs);
    }
}
