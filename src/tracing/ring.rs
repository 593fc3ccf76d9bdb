//! One thread's calls and markers, on their way to the writer.
//!
//! An entry is a few words, its time, and for a marker its text. It is never split: one that begins
//! near the end runs on into spare words. The owner looks at the writer's progress once per step.

// Text is copied as bytes.
#![allow(unsafe_code)]

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use crossbeam_utils::CachePadded;
use hsaprof_capture::tracing::MAX_TEXT_BYTES;
use zerocopy::IntoBytes;

use crate::sys::os::map_anonymous;

/// 1 MiB, which is some 18,000 calls.
const WORDS: usize = 1 << 17;
const STEP: usize = WORDS / 8;
/// More than the longest entry.
const SPARE: usize = MAX_TEXT_BYTES / 8 + 16;
/// Of a call or a marker.
const SHORTEST: usize = 4;

/// What an entry is: the low byte of its first word.
pub mod kind {
    /// Above: the function's id. Then its correlation id, its parent's, and its start.
    pub const CALL: u8 = 0;
    /// Likewise, with the status in the upper half. Then its stream and graph, and its bytes.
    pub const HIP_CALL: u8 = 3;
    /// The ring has a new owner, or entries were dropped here. Above: the thread id. Then the
    /// depth from which open ranges have lost their pops.
    pub const BEGIN: u8 = 1;
    /// The owner has ended.
    pub const END: u8 = 2;
    /// These five have a flag for a null text at bit 8, the text's length at bit 16, and the
    /// pause generation at bit 32. Then the depth or range id.
    pub const MARK: u8 = 4;
    pub const PUSH: u8 = 5;
    pub const POP: u8 = 6;
    pub const START: u8 = 7;
    pub const STOP: u8 = 8;
    /// Above: the id of a HIP function that is being called. Then the id of its stack.
    pub const STACK: u8 = 9;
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
            let memory = map_anonymous(size_of::<Ring>()).ok()?;
            // SAFETY: it is page-aligned and never unmapped, and zeroes are an empty ring.
            let ring = unsafe { &*memory.as_ptr().cast::<Ring>() };
            self.all.push(ring);
            Some(ring)
        })
    }
}

pub struct Ring {
    words: [AtomicU64; WORDS + SPARE],
    /// Words written so far.
    head: AtomicUsize,
    /// Words read so far.
    tail: CachePadded<AtomicUsize>,
}

/// For the owner.
impl Ring {
    /// `limit` is 0, or came from [`Self::next_limit`].
    #[inline(always)]
    pub fn room(&self, limit: usize) -> Option<Room<'_>> {
        let head = self.head.load(Ordering::Relaxed);
        (head < limit).then_some(Room { ring: self, head })
    }

    /// Any entry may begin below this. `None` until the writer has made room for another step.
    pub fn next_limit(&self) -> Option<usize> {
        (self.unread() + STEP + SPARE <= WORDS).then(|| self.head.load(Ordering::Relaxed) + STEP)
    }

    pub fn is_filling(&self) -> bool {
        self.unread() >= 2 * STEP
    }

    fn unread(&self) -> usize {
        self.head
            .load(Ordering::Relaxed)
            .saturating_sub(self.tail.load(Ordering::Acquire))
    }
}

/// The place of the next entry.
pub struct Room<'a> {
    ring: &'a Ring,
    head: usize,
}

impl Room<'_> {
    /// `time` is `None` for now, which the clock writes straight into the ring.
    #[inline(always)]
    pub fn put<const N: usize>(self, words: [u64; N], time: Option<Time>, text: &[u8]) {
        let place = self.ring.words[self.head % WORDS..][..SPARE].as_ptr() as *mut u64;
        let bytes = text.len().min(MAX_TEXT_BYTES + 1);
        let next = self.head + N + 2 + bytes.div_ceil(8);
        // SAFETY: atomics may be written through a shared reference, the entry is shorter than
        // `SPARE`, and the writer does not read it until the head has passed.
        unsafe {
            place.cast::<[u64; N]>().write(words);
            std::ptr::copy_nonoverlapping(text.as_ptr(), place.add(N + 2).cast(), bytes);
            match time {
                Some(time) => place.add(N).cast::<Time>().write(time),
                None => Time::read_into(place.add(N).cast()),
            }
        }
        self.ring.head.store(next, Ordering::Release);
    }
}

/// Seconds and nanoseconds, as the clock gives them. Adding them up is left to the writer.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Time(pub u64, pub u64);

const _: () = assert!(size_of::<Time>() == size_of::<libc::timespec>());

impl Time {
    pub fn now() -> Self {
        let mut time = Self::default();
        // SAFETY: it is a whole `Time`.
        unsafe { Self::read_into(&mut time) };
        time
    }

    /// # Safety
    ///
    /// `place` may be written.
    #[inline(always)]
    pub unsafe fn read_into(place: *mut Self) {
        // SAFETY: the layouts agree, and with this clock the call cannot fail.
        unsafe { libc::clock_gettime(libc::CLOCK_BOOTTIME, place.cast()) };
    }

    pub fn ns(self) -> u64 {
        self.0.wrapping_mul(1_000_000_000).wrapping_add(self.1)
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
    /// makes no sense, as when the program wrote over it. The rest is then skipped, and this gives
    /// the most entries that it can have held.
    #[inline]
    pub fn drain(&self, mut visit: impl FnMut(Entry) -> Option<usize>) -> usize {
        let head = self.head.load(Ordering::Acquire);
        let mut tail = self.tail.load(Ordering::Relaxed);
        while tail < head
            && let Some(words) = visit(Entry(&self.words[tail % WORDS..][..SPARE]))
        {
            tail += words;
        }
        self.tail.store(head, Ordering::Release);
        (head - tail.min(head)).div_ceil(SHORTEST)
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
        let (mut written, mut read, mut limit) = (0, 0, 0);
        for _ in 0..5 {
            while let Some(room) = ring.room(limit).or_else(|| {
                limit = ring.next_limit()?;
                ring.room(limit)
            }) {
                room.put([written, text(written).len() as u64], None, &text(written));
                written += 1;
            }
            assert!(ring.unread() > WORDS - STEP - SPARE && ring.unread() <= WORDS);
            let skipped = ring.drain(|entry| {
                let [n, bytes] = entry.words();
                assert_eq!((n, entry.text(4, bytes as usize)), (read, text(read)));
                read += 1;
                Some(4 + bytes.div_ceil(8) as usize)
            });
            assert_eq!((read, skipped), (written, 0));
        }
    }

    #[test]
    fn what_is_skipped_is_counted() {
        let ring = Rings::default().take().unwrap();
        (0..10).for_each(|n| ring.room(STEP).unwrap().put([n, 0], None, &[]));
        assert_eq!(ring.drain(|entry| (entry.words() != [3]).then_some(4)), 7);
        assert!(ring.is_empty());
    }
}
