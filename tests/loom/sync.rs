//! The library's `sync`, over loom.

// Atomics are lent from a pool, and values pass through them as words.
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::mem::transmute_copy;

use atomic::{AtomicU64, Ordering};

pub use crate::handle_map::HandleMap;

pub fn prefetch_after<const BYTES: usize, T>(_: &T) {}

pub fn boxed_array<T, const N: usize>(item: impl FnMut(usize) -> T) -> Box<[T; N]> {
    (0..N)
        .map(item)
        .collect::<Box<_>>()
        .try_into()
        .ok()
        .unwrap()
}

/// Loom's atomics cannot be static, and it can follow only a few. So each of these, which all start
/// at 0, borrows one of loom's when it is first used. It must not move after that.
pub mod atomic {
    use std::cell::RefCell;

    pub use loom::sync::atomic::Ordering;

    const POOL: usize = 32;

    macro_rules! atomics {
        ($($name:ident($type:ty) in $pool:ident),+) => {
            $(
                thread_local! {
                    /// With the address of each borrower. Loom's threads all share it.
                    static $pool: RefCell<(Vec<loom::sync::atomic::$name>, Vec<usize>)> =
                        RefCell::default();
                }

                #[derive(Default)]
                pub struct $name(#[expect(dead_code, reason = "it takes up an address")] $type);

                impl $name {
                    #[allow(dead_code)]
                    pub const fn new(value: $type) -> Self {
                        assert!(value == 0);
                        Self(value)
                    }

                    /// Loom lets a compare-and-swap pass over a plain store, as no processor may.
                    pub fn store(&self, value: $type, order: Ordering) {
                        self.swap(value, order);
                    }
                }

                impl std::ops::Deref for $name {
                    type Target = loom::sync::atomic::$name;

                    fn deref(&self) -> &Self::Target {
                        let address = (&raw const *self).addr();
                        $pool.with_borrow_mut(|(pool, borrowers)| {
                            let known = borrowers.iter().position(|&other| other == address);
                            let place = known.unwrap_or(borrowers.len());
                            borrowers.extend(known.is_none().then_some(address));
                            // SAFETY: the pool stays as it is until this order has ended.
                            unsafe { &*std::ptr::from_ref(&pool[place]) }
                        })
                    }
                }
            )+

            /// Call it at the start of each order.
            pub fn reset() {
                $($pool.set(((0..POOL).map(|_| Default::default()).collect(), Vec::new()));)+
            }
        };
    }

    atomics!(AtomicU16(u16) in U16, AtomicU64(u64) in U64, AtomicUsize(usize) in USIZE);
}

/// Crossbeam's, with its orderings, for an `Option` that takes one word.
pub struct AtomicCell<T>(AtomicU64, PhantomData<T>);

impl<T> Default for AtomicCell<Option<T>> {
    fn default() -> Self {
        const { assert!(size_of::<Option<T>>() == 8 && size_of::<T>() == 8) };
        Self(AtomicU64::new(0), PhantomData)
    }
}

impl<T: Copy> AtomicCell<Option<T>> {
    pub fn load(&self) -> Option<T> {
        // SAFETY: the word was stored below, or is 0, which is `None`.
        unsafe { transmute_copy(&self.0.load(Ordering::Acquire)) }
    }

    pub fn store(&self, value: Option<T>) {
        // SAFETY: it is one word, with no padding.
        (self.0).store(unsafe { transmute_copy(&value) }, Ordering::Release);
    }
}
