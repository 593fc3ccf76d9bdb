//! The write index as the program sees it, and who moved it when. Runs on the program's threads.
//!
//! Any producer's doorbell can admit a packet, and the handler may see it much later on a thread
//! of ours. Reserving the slot is the one step that is surely the submitter's own.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicU32, AtomicU64};

use crossbeam_utils::atomic::AtomicCell;

use super::Queue;
use crate::dispatch::cause::{self, Cause, Place, Target};
use crate::sys::mode;
use crate::sys::os::{now_ns, thread_id};
use crate::sys::sync::boxed_array;

#[derive(Clone, Copy, Default)]
pub struct Origin {
    pub thread_id: u32,
    pub time_ns: u64,
    pub cause: Cause,
}

/// Notes matter only until the doorbell. Beyond this many, the ringing thread's id and time stand in.
const NOTES: usize = 4096;

pub struct Reservations {
    write_index: AtomicU64,
    /// The last reservation that was made during a pause, and so has no note, ends here.
    unnoted_end: AtomicU64,
    /// One for the first packet of each reservation, by index modulo their number.
    notes: Box<[Note; NOTES]>,
    /// The rest of each note. A process without tracing never touches them.
    causes: Box<[CauseNote; NOTES]>,
}

#[derive(Default)]
struct Note {
    time_ns: AtomicU64,
    thread_id: AtomicU32,
    /// The low half of the index.
    tag: AtomicU32,
}

#[derive(Default)]
struct CauseNote {
    correlation_id: AtomicU64,
    target: AtomicCell<Target>,
    place: AtomicCell<Place>,
    stack_id: AtomicU32,
}

impl Reservations {
    pub fn new(first_index: u64) -> Self {
        // No index that maps to a note matches its first tag.
        let vacant = |place: usize| Note {
            tag: AtomicU32::new(place as u32 + 1),
            ..Note::default()
        };
        Self {
            write_index: first_index.into(),
            unnoted_end: 0.into(),
            notes: boxed_array(vacant),
            causes: boxed_array(|_| CauseNote::default()),
        }
    }

    pub fn raise_write_index(&self, value: u64) {
        self.write_index.fetch_max(value, AcqRel);
    }

    /// `None` unless the packet is the first of its reservation.
    #[inline(always)]
    pub fn origin(&self, index: u64, is_traced: bool) -> Option<Origin> {
        let (note, traced) = (
            &self.notes[index as usize % NOTES],
            &self.causes[index as usize % NOTES],
        );
        let cause = || Cause {
            correlation_id: traced.correlation_id.load(Relaxed),
            target: traced.target.load(),
            place: traced.place.load(),
            stack_id: traced.stack_id.load(Relaxed),
        };
        (note.tag.load(Acquire) == index as u32).then(|| Origin {
            thread_id: note.thread_id.load(Relaxed),
            time_ns: note.time_ns.load(Relaxed),
            cause: is_traced.then(cause).unwrap_or_default(),
        })
    }

    /// The origin of a packet without a note, where the one before it is from `previous`. The rest of
    /// a reservation may be published long after it was made, so its owner's doorbell gives the
    /// better time: `rung_ns`, read once.
    pub fn next_origin(&self, index: u64, previous: Origin, rung_ns: &mut Option<u64>) -> Origin {
        let (thread_id, place) = (thread_id(), previous.cause.place.after(1));
        let is_of_another_thread = previous.thread_id != thread_id && previous.thread_id != 0;
        if is_of_another_thread && index >= self.unnoted_end.load(Relaxed) {
            let cause = Cause {
                place,
                ..previous.cause
            };
            return Origin { cause, ..previous };
        }
        Origin {
            thread_id,
            time_ns: *rung_ns.get_or_insert_with(now_ns),
            cause: Cause {
                place,
                ..cause::of_this_thread().get()
            },
        }
    }

    #[inline(always)]
    fn claim<const IS_TRACED: bool>(&self, index: u64, packets: u64) {
        if IS_TRACED {
            let cause = cause::of_this_thread().reserve(packets);
            let note = &self.causes[index as usize % NOTES];
            note.correlation_id.store(cause.correlation_id, Relaxed);
            note.target.store(cause.target);
            note.place.store(cause.place);
            note.stack_id.store(cause.stack_id, Relaxed);
        }
        // In this order, the fewest registers are saved across the two calls.
        let thread_id = thread_id();
        let note = &self.notes[index as usize % NOTES];
        note.thread_id.store(thread_id, Relaxed);
        note.time_ns.store(now_ns(), Relaxed);
        note.tag.store(index as u32, Release);
    }
}

/// HSA's write index calls. Each has the strongest ordering of its kind.
impl Queue {
    #[inline(always)]
    pub fn load_write_index(&self) -> u64 {
        self.reservations.write_index.load(Acquire)
    }

    #[inline(always)]
    pub fn store_write_index<const IS_TRACED: bool>(&self, value: u64) {
        let old = self.load_write_index();
        if value > old {
            self.reservations.claim::<IS_TRACED>(old, value - old);
        }
        self.reservations.write_index.store(value, Release);
    }

    #[inline(always)]
    pub fn add_write_index<const IS_TRACED: bool>(&self, count: u64) -> u64 {
        if IS_TRACED || !mode::is_only_paused() {
            return self.add_and_claim::<IS_TRACED>(count);
        }
        let old = self.reservations.write_index.fetch_add(count, SeqCst);
        (self.reservations.unnoted_end).store(old.wrapping_add(count), Relaxed);
        old
    }

    /// A function that cannot unwind is jumped to, so the way of a pause saves no registers for it.
    #[inline(never)]
    extern "C" fn add_and_claim<const IS_TRACED: bool>(&self, count: u64) -> u64 {
        let old = self.reservations.write_index.fetch_add(count, SeqCst);
        if count > 0 {
            self.reservations.claim::<IS_TRACED>(old, count);
        }
        old
    }

    #[inline(always)]
    pub fn cas_write_index<const IS_TRACED: bool>(&self, expected: u64, value: u64) -> u64 {
        let write_index = &self.reservations.write_index;
        let result = write_index.compare_exchange(expected, value, SeqCst, SeqCst);
        if result.is_ok() && value > expected {
            self.reservations
                .claim::<IS_TRACED>(expected, value - expected);
        }
        result.unwrap_or_else(|found| found)
    }
}
