//! The write index as the program sees it, and who moved it when. Runs on the program's threads.
//!
//! Any producer's doorbell can admit a packet, and the handler may see it much later on a thread
//! of ours. Reserving the slot is the one step that is surely the submitter's own.

use std::sync::atomic::{AtomicU64, Ordering};

use super::Queue;
use crate::os::{now_ns, thread_id};

#[derive(Clone, Copy, Default)]
pub struct Origin {
    pub thread_id: u32,
    pub time_ns: u64,
}

pub struct Reservations {
    write_index: AtomicU64,
    /// One for the first packet of each reservation, by index modulo their number.
    notes: Box<[Note]>,
}

#[derive(Default)]
struct Note {
    /// The low half of the index, above the thread id.
    tag: AtomicU64,
    time_ns: AtomicU64,
}

impl Reservations {
    pub fn new(first_index: u64, ring_size: usize) -> Self {
        // Producers reserve beyond the end of a full ring, and then wait.
        let notes = std::iter::repeat_with(Note::default).take(ring_size.max(2048));
        Self {
            write_index: first_index.into(),
            notes: notes.collect(),
        }
    }

    /// `None` unless the packet is the first of its reservation.
    #[inline(always)]
    pub fn origin(&self, index: u64) -> Option<Origin> {
        let note = self.note(index);
        let tag = note.tag.load(Ordering::Acquire);
        (tag >> 32 == index & 0xffff_ffff && tag != 0).then(|| Origin {
            thread_id: tag as u32,
            time_ns: note.time_ns.load(Ordering::Relaxed),
        })
    }

    #[inline(always)]
    fn claim(&self, index: u64) {
        let note = self.note(index);
        note.time_ns.store(now_ns(), Ordering::Relaxed);
        (note.tag).store(index << 32 | u64::from(thread_id()), Ordering::Release);
    }

    #[inline(always)]
    fn note(&self, index: u64) -> &Note {
        &self.notes[index as usize & (self.notes.len() - 1)]
    }
}

/// HSA's write index calls. Each has the strongest ordering of its kind.
impl Queue {
    #[inline(always)]
    pub fn load_write_index(&self) -> u64 {
        self.reservations.write_index.load(Ordering::Acquire)
    }

    #[inline(always)]
    pub fn store_write_index(&self, value: u64) {
        let old = self.load_write_index();
        if value > old {
            self.reservations.claim(old);
        }
        self.reservations
            .write_index
            .store(value, Ordering::Release);
    }

    #[inline(always)]
    pub fn add_write_index(&self, count: u64) -> u64 {
        let old = (self.reservations.write_index).fetch_add(count, Ordering::SeqCst);
        if count > 0 {
            self.reservations.claim(old);
        }
        old
    }

    #[inline(always)]
    pub fn cas_write_index(&self, expected: u64, value: u64) -> u64 {
        let write_index = &self.reservations.write_index;
        let result =
            write_index.compare_exchange(expected, value, Ordering::SeqCst, Ordering::SeqCst);
        if result.is_ok() && value > expected {
            self.reservations.claim(expected);
        }
        result.unwrap_or_else(|found| found)
    }
}
