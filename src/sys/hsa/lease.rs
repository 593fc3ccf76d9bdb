//! Keeps our own threads away from a runtime that has shut down, and has freed its signals and queues.
//!
//! Such a thread holds the lease for as long as it touches the runtime, and never while it writes
//! the output. `OnUnload` revokes it. The program's threads need none: they are inside an HSA call.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

const REVOKED: usize = 1 << (usize::BITS - 1);
/// A holder takes microseconds, unless it waits for a lock whose owner a signal handler has
/// interrupted for good. It then never wakes either.
const REVOKE_TIMEOUT: Duration = Duration::from_secs(5);

/// The number of holders, and the flag.
#[derive(Default)]
pub struct Lease(AtomicUsize);

pub struct Held<'a>(&'a Lease);

impl Lease {
    /// `None` once it is revoked.
    pub fn hold(&self) -> Option<Held<'_>> {
        let before = self.0.fetch_add(1, Ordering::AcqRel);
        Some(Held(self)).filter(|_| before & REVOKED == 0)
    }

    /// Waits for those that hold it.
    pub fn revoke(&self) {
        let start = Instant::now();
        while self.0.fetch_or(REVOKED, Ordering::AcqRel) & !REVOKED != 0
            && start.elapsed() < REVOKE_TIMEOUT
        {
            std::thread::sleep(Duration::from_micros(100));
        }
    }
}

impl Drop for Held<'_> {
    fn drop(&mut self) {
        self.0.0.fetch_sub(1, Ordering::AcqRel);
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicBool;

    use super::*;

    #[test]
    fn revoking_waits_for_a_holder_and_admits_no_other() {
        let (lease, is_done) = (Lease::default(), AtomicBool::new(false));
        let held = lease.hold().unwrap();
        std::thread::scope(|scope| {
            scope.spawn(|| {
                lease.revoke();
                assert!(is_done.load(Ordering::Relaxed));
            });
            while lease.hold().is_some() {
                std::thread::yield_now();
            }
            is_done.store(true, Ordering::Relaxed);
            drop(held);
        });
    }
}
