//! Exclusive access without waiting: a thread that finds another at work leaves its work to it.

// The counter, not the compiler, proves that access is exclusive.
#![allow(unsafe_code)]

use std::cell::UnsafeCell;
use std::sync::atomic::{AtomicUsize, Ordering};

pub struct Combiner<T> {
    /// Calls that have not been served. Whoever raises it from 0 serves until it is 0 again.
    calls: AtomicUsize,
    state: UnsafeCell<T>,
}

// SAFETY: one thread at a time reaches the state, as with a mutex.
unsafe impl<T: Send> Sync for Combiner<T> {}

impl<T> Combiner<T> {
    pub fn new(state: T) -> Self {
        Self {
            calls: AtomicUsize::new(0),
            state: UnsafeCell::new(state),
        }
    }

    /// Makes sure that `work` starts after this call did, here or on a thread that is already in
    /// `run`. So every caller must pass the same work. After a panic nothing runs any more.
    #[inline(always)]
    pub fn run(&self, mut work: impl FnMut(&mut T)) {
        if self.calls.fetch_add(1, Ordering::AcqRel) != 0 {
            return;
        }
        let mut serving = 1;
        while serving != 0 {
            // SAFETY: we raised the counter from 0, and only we lower it.
            work(unsafe { &mut *self.state.get() });
            serving = self.calls.fetch_sub(serving, Ordering::AcqRel) - serving;
        }
    }

    pub fn is_idle(&self) -> bool {
        self.calls.load(Ordering::Acquire) == 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_call_is_lost_and_none_overlaps() {
        let posted = AtomicUsize::new(0);
        let combiner = Combiner::new(0);
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| {
                    for _ in 0..100_000 {
                        posted.fetch_add(1, Ordering::Relaxed);
                        combiner.run(|taken| *taken += posted.swap(0, Ordering::Relaxed));
                    }
                });
            }
        });
        assert!(combiner.is_idle());
        assert_eq!(combiner.state.into_inner(), 400_000);
    }

    #[test]
    fn a_call_from_within_the_work_is_served_after_it() {
        let combiner = Combiner::new(0);
        combiner.run(|rounds| {
            *rounds += 1;
            if *rounds == 1 {
                combiner.run(|_| unreachable!());
            }
        });
        assert_eq!(combiner.state.into_inner(), 2);
    }
}
