//! Keeps panics out of C. After one, recording stops and the program goes on.

use std::panic::{self, AssertUnwindSafe};

use crate::sys::mode;
use crate::sys::os::say;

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

/// With `HSAPROF_TEST_PANIC=place:n`, panics on the nth time at that place. Release builds,
/// which are all that `hsaprof` carries, have nothing here.
#[inline(always)]
pub fn test_panic(_place: &str) {
    #[cfg(debug_assertions)]
    {
        use std::sync::LazyLock;
        use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

        static PLAN: LazyLock<Option<(String, AtomicI64)>> = LazyLock::new(|| {
            let plan = std::env::var("HSAPROF_TEST_PANIC").ok()?;
            let (place, times) = plan.split_once(':')?;
            Some((place.into(), AtomicI64::new(times.parse().ok()?)))
        });
        if let Some((_, left)) = PLAN.as_ref().filter(|(place, _)| place == _place) {
            assert!(left.fetch_sub(1, Relaxed) != 1, "a test asked for it");
        }
    }
}
