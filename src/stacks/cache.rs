//! A map of fixed size between words, which any thread reads and writes without a lock. It may
//! forget an entry.

use std::io;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::sys::os::map_anonymous;

const BUCKETS: usize = 1 << 15;
/// A bucket fills one line of the processor's cache.
const WAYS: usize = 4;

/// The key XOR the value, and the value. Halves from two writes then match no key.
type Entry = [AtomicU64; 2];

#[derive(Clone, Copy)]
pub struct Cache(&'static [[Entry; WAYS]; BUCKETS]);

/// Adds `word` to a hash.
#[inline(always)]
pub fn mix(hash: u64, word: u64) -> u64 {
    let product = u128::from(hash ^ word ^ 0x243f_6a88_85a3_08d3) * 0x9e37_79b9_7f4a_7c15;
    product as u64 ^ (product >> 64) as u64
}

impl Cache {
    pub fn new() -> io::Result<Self> {
        let words = map_anonymous(BUCKETS * WAYS * size_of::<Entry>())?;
        let buckets = words.as_chunks().0.as_chunks().0;
        Ok(Self(buckets.try_into().map_err(io::Error::other)?))
    }

    /// A key is not 0, and its low bits differ from those of most others.
    #[inline(always)]
    pub fn get(self, key: u64) -> Option<u64> {
        self.bucket(key).iter().find_map(|[check, value]| {
            let value = value.load(Relaxed);
            (check.load(Relaxed) ^ value == key).then_some(value)
        })
    }

    /// The oldest entry of the bucket makes room.
    pub fn insert(self, key: u64, value: u64) {
        let mut moving = [key ^ value, value];
        for entry in self.bucket(key) {
            moving = [0, 1].map(|half| entry[half].swap(moving[half], Relaxed));
        }
    }

    #[inline(always)]
    fn bucket(self, key: u64) -> &'static [Entry; WAYS] {
        &self.0[key as usize % BUCKETS]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_bucket_forgets_its_oldest_entry() {
        let cache = Cache::new().unwrap();
        let key = |n: u64| 7 + n * BUCKETS as u64;
        (0..5).for_each(|n| cache.insert(key(n), n));
        let found = [0, 1, 4, 5].map(|n| cache.get(key(n)));
        assert_eq!(found, [None, Some(1), Some(4), None]);
    }
}
