//! Keeps panics out of C. After one, recording stops and the program goes on.

use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::os::say;

static FAILED: AtomicBool = AtomicBool::new(false);

/// `None` if `work` panicked. It costs nothing otherwise.
#[inline(always)]
pub fn guard<T>(work: impl FnOnce() -> T) -> Option<T> {
    panic::catch_unwind(AssertUnwindSafe(work)).ok()
}

/// Whether anything has panicked, so that our state can no longer be trusted.
#[inline]
pub fn failed() -> bool {
    FAILED.load(Relaxed)
}

/// The hook is ours alone: a Rust program has its own copy of the standard library.
pub fn install_hook() {
    panic::set_hook(Box::new(|panic| {
        if !FAILED.swap(true, Relaxed) {
            let panic = panic.to_string().replace('\n', " ");
            say(&format!(
                "recording has stopped on an internal error: {panic}"
            ));
        }
    }));
}
