//! A number that only rises, and that other threads can wait for. It neither locks nor allocates,
//! so a signal handler may use it.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use rustix::thread::futex::{self, Flags};

#[derive(Default)]
pub struct Progress(AtomicU32);

impl Progress {
    /// Ends every wait, present and future.
    pub const END: u32 = u32::MAX;

    pub fn advance_to(&self, value: u32) {
        self.0.fetch_max(value, Ordering::AcqRel);
        let _ = futex::wake(&self.0, Flags::PRIVATE, i32::MAX as u32);
    }

    /// False if it had not reached `value` within `timeout`.
    pub fn wait_for(&self, value: u32, timeout: Duration) -> bool {
        let start = Instant::now();
        loop {
            let reached = self.0.load(Ordering::Acquire);
            let left = timeout.saturating_sub(start.elapsed());
            if reached >= value || left.is_zero() {
                return reached >= value;
            }
            let left = left.try_into().ok();
            let _ = futex::wait(&self.0, Flags::PRIVATE, reached, left.as_ref());
        }
    }
}
