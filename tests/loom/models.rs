//! What must hold, however the threads interleave.

use std::sync::Arc;

use loom::cell::Cell;
use loom::thread::{spawn, yield_now};

use crate::combiner::Combiner;
use crate::hsa::{Packet, Signal, Ticks};
use crate::probes::{self, Extras};
use crate::record::context::Context;
use crate::signals;
use crate::sync::HandleMap;
use crate::sync::atomic::{AtomicU64, Ordering};

macro_rules! named {
    ($($model:ident,)+) => { [$((stringify!($model), $model),)+] };
}

pub const ALL: [(&str, fn()); 7] = named![
    a_combiner_loses_no_call_and_runs_none_at_once,
    handles_that_collide_get_an_entry_each,
    one_handle_from_two_threads_gets_one_entry,
    probes_arrive_whole_and_no_signal_is_on_two_packets,
    a_signal_gives_its_kernels_ticks_while_ours_is_reused,
    a_late_harvest_leaves_the_ticks_of_a_signals_next_kernel,
    a_kept_signal_gives_up_its_ticks_before_it_is_reused,
];

/// The cell is loom's, and reports any access that is not ordered after the last.
fn a_combiner_loses_no_call_and_runs_none_at_once() {
    let shared = Arc::new((Combiner::new(Cell::new(0)), <[AtomicU64; 3]>::default()));
    let call = |number: usize| {
        let shared = shared.clone();
        move || {
            let (combiner, posted) = &*shared;
            posted[number].store(1, Ordering::Relaxed);
            let count = |seen: &mut Cell<u64>| {
                seen.set(posted.iter().map(|flag| flag.load(Ordering::Relaxed)).sum());
            };
            combiner.run(count, count);
        }
    };
    let others = [spawn(call(1)), spawn(call(2))];
    call(0)();
    others.into_iter().for_each(|thread| thread.join().unwrap());
    assert!(shared.0.is_idle());
    (shared.0).run(|seen| assert_eq!(seen.get(), 3), |_| unreachable!());
}

/// All start their search at the same slot.
fn colliding(number: u64) -> u64 {
    number << 30
}

fn handles_that_collide_get_an_entry_each() {
    static MAP: HandleMap<1, 16> = HandleMap::new();
    let insert = |n| MAP.get_or_insert(colliding(n)).unwrap()[0].store(n, Ordering::Release);
    let value = |n| {
        MAP.get(colliding(n))
            .map(|[word]| word.load(Ordering::Acquire))
    };
    insert(1);
    insert(2);
    let other = spawn(move || {
        MAP.remove(colliding(1));
        insert(3);
    });
    insert(4);
    assert_eq!(value(2), Some(2));
    other.join().unwrap();
    assert_eq!([1, 2, 3, 4].map(value), [None, Some(2), Some(3), Some(4)]);
}

fn one_handle_from_two_threads_gets_one_entry() {
    static MAP: HandleMap<1, 16> = HandleMap::new();
    let add = || MAP.get_or_insert(colliding(1)).unwrap()[0].fetch_add(1, Ordering::Relaxed);
    let other = spawn(add);
    assert_eq!(add() + other.join().unwrap(), 1);
}

/// Two packets share one signal, so the second waits for the harvester.
fn probes_arrive_whole_and_no_signal_is_on_two_packets() {
    let signal = Signal::number(1);
    let (mut sender, mut receiver) = probes::ring(&[signal]);
    let context = |index: u64| Context(index.try_into().unwrap());
    let is_in_use = Arc::new(AtomicU64::new(0));
    let flag = is_in_use.clone();
    let handler = spawn(move || {
        for index in [1, 2] {
            while sender.prepare().is_none() {
                yield_now();
            }
            let probe = sender.prepare().unwrap();
            assert_eq!((probe.signal, flag.load(Ordering::Relaxed)), (signal, 0));
            flag.store(1, Ordering::Relaxed);
            probe.annotate(Extras {
                kept: Some(Signal::number(1 + index)),
                ..Extras::default()
            });
            probe.send(index, &Packet::marker(0), Some(context(index)));
        }
    });
    for index in [1, 2] {
        receiver.refresh();
        while receiver.is_empty() {
            yield_now();
            receiver.refresh();
        }
        let probe = receiver.take(false).unwrap();
        let found = (probe.index, probe.context, probe.extras.kept);
        assert_eq!(
            found,
            (index, Some(context(index)), Some(Signal::number(1 + index)))
        );
        is_in_use.store(0, Ordering::Relaxed);
        receiver.free(probe.signal);
        receiver.publish();
    }
    handler.join().unwrap();
}

const THEIRS: u64 = 3;
const FIRST: Ticks = Ticks { start: 10, end: 20 };
const SECOND: Ticks = Ticks { start: 30, end: 40 };

/// The program's signal has fallen, for a kernel that carried our signal `number`.
fn completed(number: u64, ticks: Ticks) -> impl FnOnce() {
    let ours = Signal::number(number);
    assert!(signals::replace(Signal::number(THEIRS), ours));
    ours.stamp(ticks);
    move || {
        // Otherwise the harvester keeps our signal for its next round.
        if signals::harvest_replaced(Signal::number(THEIRS), ours, ticks) {
            ours.stamp(Ticks { start: 1, end: 99 });
        }
    }
}

fn a_signal_gives_its_kernels_ticks_while_ours_is_reused() {
    let harvester = spawn(completed(1, FIRST));
    assert_eq!(signals::ticks(Signal::number(THEIRS).handle()), Some(FIRST));
    harvester.join().unwrap();
}

fn a_late_harvest_leaves_the_ticks_of_a_signals_next_kernel() {
    let first_queue = spawn(completed(1, FIRST));
    completed(2, SECOND)();
    assert_eq!(
        signals::ticks(Signal::number(THEIRS).handle()),
        Some(SECOND)
    );
    first_queue.join().unwrap();
    assert_eq!(
        signals::ticks(Signal::number(THEIRS).handle()),
        Some(SECOND)
    );
}

/// A harvester may look at any moment of the kernel, and of a copy that has the signal next.
fn a_kept_signal_gives_up_its_ticks_before_it_is_reused() {
    let (theirs, ours) = (Signal::number(THEIRS), Signal::number(1));
    theirs.set(1);
    ours.set(1);
    assert!(signals::keep(theirs, ours));
    let harvester = spawn(move || signals::harvest_kept(theirs));
    theirs.complete(FIRST);
    signals::before_reuse(theirs);
    theirs.set(1);
    theirs.complete(SECOND);
    harvester.join().unwrap();
    assert_eq!((ours.value(), ours.ticks()), (0, FIRST));
}
