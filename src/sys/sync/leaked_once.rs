//! A value that is made at its first use and never freed. Unlike a `OnceLock` it can be forgotten,
//! as the child of a `fork` must, and nobody waits for it.

// It is a raw pointer.
#![allow(unsafe_code)]

use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, Ordering};

pub struct LeakedOnce<T>(AtomicPtr<T>);

impl<T: Sync> LeakedOnce<T> {
    pub const fn new() -> Self {
        Self(AtomicPtr::new(null_mut()))
    }

    pub fn get(&self) -> Option<&'static T> {
        // SAFETY: it is null, or was leaked below.
        unsafe { self.0.load(Ordering::Acquire).as_ref() }
    }

    /// Threads that come at the same time may each make one. All get the same.
    pub fn get_or_init(&self, make: impl Fn() -> T) -> &'static T {
        loop {
            if let Some(value) = self.get() {
                return value;
            }
            let new = Box::into_raw(Box::new(make()));
            let _ = self
                .0
                .compare_exchange(null_mut(), new, Ordering::AcqRel, Ordering::Acquire);
        }
    }

    pub fn forget(&self) {
        self.0.store(null_mut(), Ordering::Release);
    }
}
