//! One thread's calls and markers, on their way to the writer.
//!
//! An entry is a few words, and for a marker its text. It is never split: one that begins near the
//! end runs on into spare words behind the ring. The owner checks for room only once per step.

// Text is copied as bytes.
#![allow(unsafe_code)]

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use crossbeam_utils::CachePadded;
use hsaprof_capture::tracing::MAX_TEXT_BYTES;
use zerocopy::IntoBytes;

use crate::os::map_anonymous;

/// 1 MiB, which is some 26,000 calls.
const WORDS: usize = 1 << 17;
const STEP: usize = WORDS / 8;
/// More than the longest entry.
const SPARE: usize = MAX_TEXT_BYTES / 8 + 16;

/// What an entry is: the low byte of its first word.
pub mod kind {
    /// The ring has a new owner, or entries were dropped here. Above: the thread id.
    pub const BEGIN: u8 = 1;
    /// The owner has ended. Then the time.
    pub const END: u8 = 2;
    /// Above: the function's id. Then its correlation id, its parent's, the start and the end.
    pub const CALL: u8 = 3;
    /// These five have a flag for a null text at bit 8, the text's length at bit 16, and the
    /// pause generation at bit 32. Then the time, the depth or range id, and the text.
    pub const MARK: u8 = 4;
    pub const PUSH: u8 = 5;
    pub const POP: u8 = 6;
    pub const START: u8 = 7;
    pub const STOP: u8 = 8;
}

/// Every ring that was ever made. There are as many as threads have used them at one time.
#[derive(Default)]
pub struct Rings {
    pub all: Vec<&'static Ring>,
    /// Their last owners' entries may still be in them.
    pub free: Vec<&'static Ring>,
}

impl Rings {
    pub fn take(&mut self) -> Option<&'static Ring> {
        self.free.pop().or_else(|| {
            let ring = &*Box::leak(Box::new(Ring {
                words: map_anonymous((WORDS + SPARE) * 8).ok()?.try_into().ok()?,
                head: AtomicUsize::new(0),
                limit: AtomicUsize::new(0),
                tail: CachePadded::default(),
            }));
            self.all.push(ring);
            Some(ring)
        })
    }
}

pub struct Ring {
    words: &'static [AtomicU64; WORDS + SPARE],
    /// Words written so far.
    head: AtomicUsize,
    /// Any entry may begin below this.
    limit: AtomicUsize,
    /// Words read so far.
    tail: CachePadded<AtomicUsize>,
}

/// For the owner.
impl Ring {
    #[inline(always)]
    pub fn has_room(&self) -> bool {
        self.head.load(Ordering::Relaxed) < self.limit.load(Ordering::Relaxed)
    }

    /// Makes room for another step, if the writer has read enough.
    pub fn renew(&self) -> bool {
        let fits = self.unread() + STEP + SPARE <= WORDS;
        if fits {
            let head = self.head.load(Ordering::Relaxed);
            self.limit.store(head + STEP, Ordering::Relaxed);
        }
        fits
    }

    /// Leaves no room until it is renewed.
    pub fn close_step(&self) {
        self.limit.store(0, Ordering::Relaxed);
    }

    pub fn is_filling(&self) -> bool {
        self.unread() >= 2 * STEP
    }

    fn unread(&self) -> usize {
        (self.head.load(Ordering::Relaxed)).saturating_sub(self.tail.load(Ordering::Acquire))
    }

    /// There is room, and `text` is at most one byte longer than is kept.
    #[inline(always)]
    pub fn put<const N: usize>(&self, words: [u64; N], text: &[u8]) {
        let head = self.head.load(Ordering::Relaxed);
        let place = &self.words[head % WORDS..][..SPARE];
        for (word, value) in place.iter().zip(words) {
            word.store(value, Ordering::Relaxed);
        }
        let bytes = text.len().min(MAX_TEXT_BYTES + 1);
        let room = &place[N..][..bytes.div_ceil(8)];
        // SAFETY: atomics may be written through a shared reference, the room is large enough, and
        // the writer does not read it until the head has passed.
        unsafe { std::ptr::copy_nonoverlapping(text.as_ptr(), room.as_ptr() as *mut u8, bytes) };
        self.head.store(head + N + room.len(), Ordering::Release);
    }
}

/// One entry, and whatever lies behind it.
pub struct Entry<'a>(&'a [AtomicU64]);

impl Entry<'_> {
    #[inline(always)]
    pub fn words<const N: usize>(&self) -> [u64; N] {
        std::array::from_fn(|n| self.0[n].load(Ordering::Relaxed))
    }

    pub fn text(&self, after_words: usize, bytes: usize) -> Vec<u8> {
        let mut text = Vec::with_capacity(bytes + 8);
        for word in self.0[after_words..].iter().take(bytes.div_ceil(8)) {
            text.extend_from_slice(word.load(Ordering::Relaxed).as_bytes());
        }
        text.truncate(bytes);
        text
    }
}

/// For the writer.
impl Ring {
    /// Passes on what is there now. `visit` gives the entry's length in words, or `None` if it
    /// makes no sense, as when a signal handler wrote over it. The rest is then skipped.
    #[inline]
    pub fn drain(&self, mut visit: impl FnMut(Entry) -> Option<usize>) -> bool {
        let head = self.head.load(Ordering::Acquire);
        let mut tail = self.tail.load(Ordering::Relaxed);
        while tail < head
            && let Some(words) = visit(Entry(&self.words[tail % WORDS..][..SPARE]))
        {
            tail += words;
        }
        self.tail.store(head, Ordering::Release);
        tail == head
    }

    pub fn is_empty(&self) -> bool {
        self.unread() == 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entries_come_out_whole_over_many_laps_and_a_full_ring_refuses() {
        let ring = Rings::default().take().unwrap();
        let text = |n: u64| vec![n as u8; n as usize * 37 % (MAX_TEXT_BYTES + 2)];
        let (mut written, mut read) = (0, 0);
        for _ in 0..5 {
            while ring.has_room() || ring.renew() {
                ring.put([written, text(written).len() as u64], &text(written));
                written += 1;
            }
            assert!(ring.unread() > WORDS - STEP - SPARE && ring.unread() <= WORDS);
            assert!(ring.drain(|entry| {
                let [n, bytes] = entry.words();
                assert_eq!((n, entry.text(2, bytes as usize)), (read, text(read)));
                read += 1;
                Some(2 + bytes.div_ceil(8) as usize)
            }));
            assert_eq!(read, written);
        }
    }
}
