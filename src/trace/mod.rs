//! Tracing of calls, copies, allocations and markers.

use std::cell::Cell;

thread_local! {
    static CAUSE: Cell<u64> = const { Cell::new(0) };
}

/// The correlation id of the traced call that this thread is in, or 0.
#[inline(always)]
pub fn cause() -> u64 {
    CAUSE.get()
}
