//! A fixed table keyed by HSA handles, which are addresses. Each entry is a few atomic words.

use crate::sys::sync::atomic::{AtomicU64, Ordering};

const EMPTY: u64 = 0;
const REMOVED: u64 = 1;
const PROBES: usize = 16;
/// Far enough to leave a block of neighbouring signals, and odd.
const STRIDE: usize = 40_503;

/// `SLOTS` is a power of two. A value outlasts its key, so clear it before [`Self::remove`].
pub struct HandleMap<const WORDS: usize, const SLOTS: usize> {
    slots: [Slot<WORDS>; SLOTS],
}

struct Slot<const WORDS: usize> {
    key: AtomicU64,
    value: [AtomicU64; WORDS],
}

impl<const WORDS: usize, const SLOTS: usize> HandleMap<WORDS, SLOTS> {
    /// All zeroes, so a static table takes memory only where it is used.
    pub const fn new() -> Self {
        Self {
            slots: [const {
                Slot {
                    key: AtomicU64::new(EMPTY),
                    value: [const { AtomicU64::new(0) }; WORDS],
                }
            }; SLOTS],
        }
    }

    #[inline(always)]
    pub fn get(&self, handle: u64) -> Option<&[AtomicU64; WORDS]> {
        self.find(handle).map(|slot| &slot.value)
    }

    /// `None` if the table is too full.
    pub fn get_or_insert(&self, handle: u64) -> Option<&[AtomicU64; WORDS]> {
        let claim = |slot: &&Slot<WORDS>| {
            let vacant = |key| (key <= REMOVED).then_some(handle);
            match slot
                .key
                .fetch_update(Ordering::AcqRel, Ordering::Acquire, vacant)
            {
                Ok(_) => true,
                Err(key) => key == handle,
            }
        };
        let slot = self
            .find(handle)
            .or_else(|| self.candidates(handle).find(claim))?;
        Some(&slot.value)
    }

    pub fn remove(&self, handle: u64) {
        if let Some(slot) = self.find(handle).filter(|_| handle != EMPTY) {
            slot.key.store(REMOVED, Ordering::Release);
        }
    }

    #[inline(always)]
    fn find(&self, handle: u64) -> Option<&Slot<WORDS>> {
        for slot in self.candidates(handle) {
            match slot.key.load(Ordering::Acquire) {
                key if key == handle => return Some(slot),
                EMPTY => break,
                _ => {}
            }
        }
        None
    }

    /// The runtime packs signals 128 bytes apart. Neighbours stay close, and touch few pages.
    #[inline(always)]
    fn candidates(&self, handle: u64) -> impl Iterator<Item = &Slot<WORDS>> {
        let first = (handle >> 7) as usize;
        (0..PROBES).map(move |probe| &self.slots[(first + probe * STRIDE) % SLOTS])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_table_refuses_and_a_removal_makes_room() {
        let map = HandleMap::<1, 16>::new();
        let handle = |n: u64| 0x7f00_0000_0000 + (n << 30);
        for n in 0..16 {
            map.get_or_insert(handle(n)).unwrap()[0].store(n, Ordering::Relaxed);
        }
        assert!(map.get_or_insert(handle(16)).is_none());

        map.remove(handle(3));
        assert!(map.get(handle(3)).is_none());
        let last = map.get_or_insert(handle(15)).unwrap();
        assert_eq!(last[0].load(Ordering::Relaxed), 15);
        assert!(map.get_or_insert(handle(16)).is_some());
    }
}
