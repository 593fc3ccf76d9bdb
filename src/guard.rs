//! Keeps panics out of C. After one, recording stops and the program goes on.

use std::panic::{self, AssertUnwindSafe};

use crate::mode;
use crate::os::say;

/// `None` if `work` panicked. It costs nothing otherwise.
#[inline(always)]
pub fn guard<T>(work: impl FnOnce() -> T) -> Option<T> {
    panic::catch_unwind(AssertUnwindSafe(work)).ok()
}

/// The hook is ours alone: a Rust program has its own copy of the standard library.
pub fn install_hook() {
    panic::set_hook(Box::new(|panic| {
        if mode::set_failed() {
            let panic = panic.to_string().replace('\n', " ");
            say(&format!(
                "recording has stopped on an internal error: {panic}"
            ));
        }
    }));
}
