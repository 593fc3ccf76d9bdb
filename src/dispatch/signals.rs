//! The program's completion signals, and the kernel that each stands for.
//!
//! A signal that belongs to one kernel alone is **kept** on it, so the GPU completes it as it would
//! without us. Its ticks are copied to the signal of ours that the kernel would have carried: by a
//! harvester, or by the program's thread as it reuses or destroys the signal, whichever comes first.
//!
//! A signal holds the ticks of one packet only. So one that several kernels count down is
//! **replaced** by ours, and `relay` completes it. When the program asks such a signal for its
//! times, the answer comes from here: from ours while that is in flight, and later from a copy.

// An entry holds the handle of one of our signals as a plain word.
#![allow(unsafe_code)]

use std::time::{Duration, Instant};

use crate::sys::hsa::{Signal, Ticks};
use crate::sys::sync::HandleMap;
use crate::sys::sync::atomic::AtomicU64;
use crate::sys::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

pub const FULL: &str = "the program has too many signals on kernels; some of them will give it \
                        wrong times (the recorded times are right)";

/// An entry's source is one of these two, or the handle of our signal.
const NOTHING: u64 = 0;
const SAVED: u64 = 1;
/// Flags in that handle. The second says that another packet has the kept signal too.
const KEPT: u64 = 2;
const CONTESTED: u64 = 4;

/// What a harvester is doing with an entry, if it is not 0.
const COLLECTING: u64 = 1;
const SAVING: u64 = 2;

/// The source, a harvester's work, and two words. They are the ticks that were saved, or the value
/// and the end tick that a kept signal had before its kernel.
type Entry = [AtomicU64; 4];

static ENTRIES: HandleMap<4, { 1 << 18 }> = HandleMap::new();

/// Leaves `theirs` on its kernel, and completes `ours` after it. False if the signal is shared.
pub fn keep(theirs: Signal, ours: Signal) -> bool {
    let Some(entry @ [source, work, old_value, old_end]) = ENTRIES.get_or_insert(theirs.handle())
    else {
        return false;
    };
    collect(entry, theirs);
    let (found, value, end) = (source.load(Acquire), theirs.value(), theirs.ticks().end);
    // rocprofiler-sdk gives each kernel a new signal, and waits for it to fall from 0 to -1.
    let is_alone = value == 1 || (value, end) == (0, 0);
    if !is_alone || found > SAVED || work.load(Acquire) == SAVING {
        return false;
    }
    old_value.store(value as u64, Relaxed);
    old_end.store(end, Relaxed);
    source
        .compare_exchange(found, ours.handle() | KEPT, AcqRel, Relaxed)
        .is_ok()
}

/// For any other packet with this signal. True if a kernel in flight has kept the signal, so that
/// no other packet may stamp it.
pub fn contest(theirs: Signal) -> bool {
    let Some(entry @ [source, ..]) = ENTRIES.get(theirs.handle()) else {
        return false;
    };
    collect(entry, theirs);
    let update = |found| {
        Some(if found & KEPT == 0 {
            NOTHING
        } else {
            found | CONTESTED
        })
    };
    source
        .fetch_update(AcqRel, Acquire, update)
        .is_ok_and(|found| found & KEPT != 0)
}

/// Makes `theirs`, which is not contested, give the times of `ours`. False if the table is full.
pub fn replace(theirs: Signal, ours: Signal) -> bool {
    let entry = ENTRIES.get_or_insert(theirs.handle());
    entry
        .map(|[source, ..]| source.store(ours.handle(), Release))
        .is_some()
}

/// For a harvester: completes our signal if the kernel that kept `theirs` has ended.
pub fn harvest_kept(theirs: Signal) {
    if let Some(entry @ [_, work, ..]) = ENTRIES.get(theirs.handle())
        && work
            .compare_exchange(0, COLLECTING, AcqRel, Relaxed)
            .is_ok()
    {
        collect(entry, theirs);
        work.store(0, Release);
    }
}

/// For a harvester, before it arms `ours` again. False if it must try again later.
pub fn harvest_replaced(theirs: Signal, ours: Signal, ticks: Ticks) -> bool {
    let Some([source, work, start, end]) = ENTRIES.get(theirs.handle()) else {
        return true;
    };
    if work.compare_exchange(0, SAVING, AcqRel, Relaxed).is_err() {
        return false;
    }
    if source.load(Acquire) == ours.handle() {
        start.store(ticks.start, Relaxed);
        end.store(ticks.end, Relaxed);
        let _ = source.compare_exchange(ours.handle(), SAVED, AcqRel, Relaxed);
    }
    work.store(0, Release);
    true
}

/// Call it before `ours` is destroyed without having completed.
pub fn abandon(theirs: Signal, ours: Signal) {
    if let Some([source, ..]) = ENTRIES.get(theirs.handle()) {
        let update = |found| (our_signal(found) == Some(ours)).then_some(NOTHING);
        let _ = source.fetch_update(AcqRel, Acquire, update);
    }
}

/// The program is about to raise the signal, for a use that may stamp it anew.
#[inline]
pub fn before_reuse(theirs: Signal) {
    if let Some(entry) = ENTRIES.get(theirs.handle()) {
        collect(entry, theirs);
    }
}

/// The program is destroying the signal.
pub fn remove(theirs: Signal) {
    let Some(entry @ [source, work, ..]) = ENTRIES.get(theirs.handle()) else {
        return;
    };
    collect(entry, theirs);
    let found = source.swap(NOTHING, AcqRel);
    if found & KEPT != 0 {
        // Its kernel is still in flight, and will have no times.
        our_signal(found).inspect(|ours| ours.complete(Ticks { start: 0, end: 0 }));
    }
    // The memory of a signal that processes share is unmapped at once. The bound is for a harvester
    // that a signal handler has interrupted.
    let start = Instant::now();
    while work.fetch_add(0, AcqRel) != 0 && start.elapsed() < Duration::from_secs(2) {
        std::thread::yield_now();
    }
    ENTRIES.remove(theirs.handle());
}

/// The ticks of the finished kernel on which `theirs` was replaced.
pub fn ticks(theirs: u64) -> Option<Ticks> {
    let [source, _, start, end] = ENTRIES.get(theirs)?;
    loop {
        let found = source.load(Acquire);
        let ticks = match found {
            SAVED => Ticks {
                start: start.load(Acquire),
                end: end.load(Acquire),
            },
            _ => our_signal(found).filter(|_| found & KEPT == 0)?.ticks(),
        };
        // Otherwise it was harvested meanwhile, and our signal may be on another kernel.
        if source.load(Acquire) == found {
            return ticks.are_valid().then_some(ticks);
        }
    }
}

/// For a harvester that knows that the kernel has ended, although the signal does not show it.
pub fn finish_kept(theirs: Signal, ours: Signal) {
    if let Some([source, ..]) = ENTRIES.get(theirs.handle()) {
        let update = |found| (our_signal(found) == Some(ours)).then_some(NOTHING);
        if source.fetch_update(AcqRel, Acquire, update).is_ok() {
            ours.complete(Ticks { start: 0, end: 0 });
        }
    }
}

/// If a kernel has kept `theirs` and has ended, completes our signal with its ticks.
fn collect([source, _, old_value, old_end]: &Entry, theirs: Signal) {
    let found = source.load(Acquire);
    if found & KEPT == 0 {
        return;
    }
    let has_fallen = found & CONTESTED == 0 && theirs.value() < old_value.load(Relaxed) as i64;
    let (mut ticks, old_end) = (theirs.ticks(), old_end.load(Relaxed));
    // The program can raise the signal again behind our back, but the new ticks stay. The GPU may
    // write them in either order.
    let is_stamped = ticks.end != old_end && ticks.start >= old_end.max(1);
    if has_fallen || is_stamped {
        if ticks.end == old_end {
            ticks.end = 0;
        }
        // Whoever wins has read the ticks before the signal could be used again.
        if source
            .compare_exchange(found, NOTHING, AcqRel, Relaxed)
            .is_ok()
        {
            our_signal(found).inspect(|ours| ours.complete(ticks));
        }
    }
}

fn our_signal(source: u64) -> Option<Signal> {
    // SAFETY: without the flags it is 0, or a handle that `keep` or `replace` stored.
    unsafe { Signal::from_handle(source & !(SAVED | KEPT | CONTESTED)) }
}
