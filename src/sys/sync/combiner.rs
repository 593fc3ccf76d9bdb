//! Exclusive access without waiting: a thread that finds another at work leaves its work to it.

// The counter, not the compiler, proves that access is exclusive.
#![allow(unsafe_code)]

use std::cell::UnsafeCell;

use crate::sys::sync::atomic::{AtomicUsize, Ordering};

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

    /// Runs `own` if nobody is at work. Otherwise that thread runs its `for_others` once more, after
    /// this call began, so that must do any caller's work. Neither may panic.
    #[inline(always)]
    pub fn run(&self, own: impl FnOnce(&mut T), for_others: impl FnMut(&mut T)) {
        if self.calls.fetch_add(1, Ordering::AcqRel) == 0 {
            // SAFETY: we raised the counter from 0, and only we lower it.
            own(unsafe { &mut *self.state.get() });
            if self.calls.fetch_sub(1, Ordering::AcqRel) != 1 {
                self.serve(for_others);
            }
        }
    }

    #[cold]
    fn serve(&self, mut work: impl FnMut(&mut T)) {
        let mut serving = self.calls.load(Ordering::Acquire);
        while serving != 0 {
            // SAFETY: the counter has not been 0 since `run` raised it.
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
                        let take = |taken: &mut usize| *taken += posted.swap(0, Ordering::Relaxed);
                        combiner.run(take, take);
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
        let again = |_: &mut i32| combiner.run(|_| unreachable!(), |_| unreachable!());
        combiner.run(again, |served| *served += 2);
        assert_eq!(combiner.state.into_inner(), 2);
    }
}
