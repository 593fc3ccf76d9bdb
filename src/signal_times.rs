//! The kernel that each of the program's signals stands for.
//!
//! Such a signal completes on our barrier and holds the barrier's times. When the program asks it
//! for times, the answer comes from here: from our own signal while that is in flight, and from a
//! saved copy afterwards. The handler writes, any harvester saves, and the program's threads read.

// An entry holds the handle of one of our signals as a plain word.
#![allow(unsafe_code)]

use crate::hsa::{Signal, Ticks};
use crate::sync::HandleMap;
use crate::sync::atomic::{AtomicU64, Ordering};

pub const FULL: &str = "the program has too many signals on kernels; some of them will give it \
                        the times of a barrier (the recorded times are right)";

/// An entry's source is one of these, or the handle of our signal.
const NOTHING: u64 = 0;
const SAVED: u64 = 1;

/// Source, a flag held while saving, start and end.
type Entry = [AtomicU64; 4];

static ENTRIES: HandleMap<4, { 1 << 18 }> = HandleMap::new();

/// Ties a signal of the program to one of ours, until it is used on another packet.
#[derive(Clone, Copy)]
pub struct Alias(&'static Entry);

impl Alias {
    /// `None` if the table is full.
    pub fn new(theirs: u64, ours: Signal) -> Option<Self> {
        let entry @ [source, ..] = ENTRIES.get_or_insert(theirs)?;
        source.store(ours.handle(), Ordering::Release);
        Some(Self(entry))
    }

    /// Call it before `ours` is armed again. False if another queue's harvester is saving here.
    pub fn save(self, ours: Signal, ticks: Ticks) -> bool {
        let [source, saving, start, end] = self.0;
        if saving.swap(1, Ordering::Acquire) != 0 {
            return false;
        }
        if source.load(Ordering::Acquire) == ours.handle() {
            start.store(ticks.start, Ordering::Relaxed);
            end.store(ticks.end, Ordering::Relaxed);
            self.replace(ours, SAVED);
        }
        saving.store(0, Ordering::Release);
        true
    }

    /// Call it before `ours` is destroyed without having completed.
    pub fn abandon(self, ours: Signal) {
        self.replace(ours, NOTHING);
    }

    fn replace(self, ours: Signal, with: u64) {
        let [source, ..] = self.0;
        let _ = source.compare_exchange(ours.handle(), with, Ordering::AcqRel, Ordering::Relaxed);
    }
}

/// The signal now stands for something that is not a timed kernel.
#[inline]
pub fn forget(theirs: u64) {
    if theirs != 0
        && let Some([source, ..]) = ENTRIES.get(theirs)
    {
        source.store(NOTHING, Ordering::Release);
    }
}

/// The signal is being destroyed.
pub fn remove(theirs: u64) {
    forget(theirs);
    ENTRIES.remove(theirs);
}

/// The ticks of the finished kernel that the signal stands for.
pub fn ticks(theirs: u64) -> Option<Ticks> {
    let [source, _, start, end] = ENTRIES.get(theirs)?;
    loop {
        let found = source.load(Ordering::Acquire);
        let ticks = match found {
            SAVED => Ticks {
                start: start.load(Ordering::Acquire),
                end: end.load(Ordering::Acquire),
            },
            // SAFETY: any other source is `NOTHING`, or was stored by `Alias::new`.
            handle => unsafe { Signal::from_handle(handle) }?.ticks(),
        };
        // Otherwise it was harvested meanwhile, and our signal may be on another kernel.
        if source.load(Ordering::Acquire) == found {
            return ticks.are_valid().then_some(ticks);
        }
    }
}
