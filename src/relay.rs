//! Completes one of the program's signals from the host, in place of the barrier behind its kernel.
//!
//! That barrier is on the GPU already, and will take one off the signal when it is let go. So the
//! signal is raised by one first, and lowered again when the kernel has ended.

// The program's signals are changed through the runtime, while they are known to be alive.
#![allow(unsafe_code)]

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use hsa_sys::hsa_signal_t;
use parking_lot::Mutex;

use crate::hsa::{Runtime, Signal};
use crate::session::TEARDOWN_PATIENCE;

/// The signals that are owed a decrement, once for each.
static OWED: Mutex<Vec<u64>> = Mutex::new(Vec::new());
static WAS_USED: AtomicBool = AtomicBool::new(false);

/// Lets go of the barrier that waits for `ours`, which then falls to -1 when its kernel ends. False
/// if that has ended already.
pub fn begin(runtime: &Runtime, theirs: u64, ours: Signal) -> bool {
    let core = &runtime.functions.core;
    let (Some(load), Some(exchange)) = (
        core.hsa_signal_load_scacquire_fn,
        core.hsa_signal_cas_scacq_screl_fn,
    ) else {
        return false;
    };
    WAS_USED.store(true, SeqCst);
    let mut owed = OWED.lock();
    if ours.has_completed() {
        return false;
    }
    let signal = hsa_signal_t { handle: theirs };
    // SAFETY: its kernel was in flight a moment ago, and since then `forget` has been shut out.
    let is_raised = unsafe {
        let value = load(signal);
        !ours.has_completed() && exchange(signal, value, value + 1) == value
    };
    if !is_raised {
        return false;
    }
    owed.push(theirs);
    let is_let_go = ours.complete_early();
    drop(owed);
    if !is_let_go {
        finish(runtime, theirs);
    }
    is_let_go
}

pub fn finish(runtime: &Runtime, theirs: u64) {
    let mut owed = OWED.lock();
    if let Some(at) = owed.iter().position(|&other| other == theirs)
        && let Some(subtract) = runtime.functions.core.hsa_signal_subtract_screlease_fn
    {
        owed.swap_remove(at);
        // SAFETY: it has not been destroyed, or `forget` would have taken it off the list.
        unsafe { subtract(hsa_signal_t { handle: theirs }, 1) };
    }
}

/// The signal is being destroyed.
pub fn forget(theirs: u64) {
    if WAS_USED.load(SeqCst)
        && let Some(mut owed) = OWED.try_lock_for(TEARDOWN_PATIENCE)
    {
        owed.retain(|&other| other != theirs);
    }
}
