//! The write index as the program sees it, and who moved it when. Runs on the program's threads.
//!
//! Any producer's doorbell can admit a packet, and the handler may see it much later on a thread
//! of ours. Reserving the slot is the one step that is surely the submitter's own.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use super::Queue;
use crate::os::{now_ns, thread_id};
use crate::trace;

#[derive(Clone, Copy, Default)]
pub struct Origin {
    pub thread_id: u32,
    pub time_ns: u64,
    pub correlation_id: u64,
}

/// Notes matter only until the doorbell. Beyond this many, the ringing thread's id and time stand in.
const NOTES: usize = 4096;

pub struct Reservations {
    write_index: AtomicU64,
    /// One for the first packet of each reservation, by index modulo their number.
    notes: Box<[Note; NOTES]>,
}

#[derive(Default)]
struct Note {
    time_ns: AtomicU64,
    correlation_id: AtomicU64,
    thread_id: AtomicU32,
    /// The low half of the index.
    tag: AtomicU32,
}

impl Reservations {
    pub fn new(first_index: u64) -> Self {
        // No index that maps to a note matches its first tag.
        let vacant = |place: usize| Note {
            tag: AtomicU32::new(place as u32 + 1),
            ..Note::default()
        };
        let notes = Box::from_iter((0..NOTES).map(vacant));
        Self {
            write_index: first_index.into(),
            notes: notes.try_into().ok().expect("that many were made"),
        }
    }

    pub fn raise_write_index(&self, value: u64) {
        self.write_index.fetch_max(value, Ordering::AcqRel);
    }

    /// `None` unless the packet is the first of its reservation.
    #[inline(always)]
    pub fn origin(&self, index: u64) -> Option<Origin> {
        let note = &self.notes[index as usize % NOTES];
        (note.tag.load(Ordering::Acquire) == index as u32).then(|| Origin {
            thread_id: note.thread_id.load(Ordering::Relaxed),
            time_ns: note.time_ns.load(Ordering::Relaxed),
            correlation_id: note.correlation_id.load(Ordering::Relaxed),
        })
    }

    #[inline(always)]
    fn claim(&self, index: u64) {
        // In this order, the fewest registers are saved across the two calls.
        let (cause, thread_id) = (trace::cause(), thread_id());
        let note = &self.notes[index as usize % NOTES];
        note.correlation_id.store(cause, Ordering::Relaxed);
        note.thread_id.store(thread_id, Ordering::Relaxed);
        note.time_ns.store(now_ns(), Ordering::Relaxed);
        note.tag.store(index as u32, Ordering::Release);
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
