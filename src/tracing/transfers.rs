//! Copies in flight.
//!
//! A copy keeps the program's signal, so the GPU completes that as it would without us. The times
//! are read from it afterwards: by the writer, or by the program's thread as it reuses or destroys
//! the signal. But a signal holds the times of one copy only. So a copy that shares its signal gets
//! one of ours, and a thread relays the completion. The runtime's own thread for such work would
//! not do: a handler of the program may be waiting there for this copy.

// The program's signals are read, and passed to the runtime.
#![allow(unsafe_code)]

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use hsa_sys::*;
use hsaprof_capture::tracing::{Event, MemoryCopy, Totals};
use parking_lot::{Condvar, Mutex};
use rustc_hash::FxHashMap;

use super::{emit, lock, lose, tracer};
use crate::dispatch::Session;
use crate::sys::guard::guard;
use crate::sys::hsa::{Signal, call};
use crate::sys::mode;
use crate::sys::os::{now_ns, spawn};

const RELAY_PAUSE: Duration = Duration::from_micros(20);
/// After this many rounds with no completion, which is a tenth of a second or so, the pace slackens.
const QUICK_ROUNDS: u32 = 1000;
const SLOW_RELAY_PAUSE: Duration = Duration::from_micros(500);
/// The GPU's clock is never so far from the host's.
const MAX_DRIFT_NS: u64 = 1_000_000_000;

type Time = hsa_amd_profiling_async_copy_time_t;

/// How many watched signals have each hash, so that a store to any other takes no lock.
static WATCHED: [AtomicU32; 4096] = [const { AtomicU32::new(0) }; 4096];

#[inline(always)]
fn watched_like(handle: u64) -> &'static AtomicU32 {
    &WATCHED[(handle >> 7) as usize % WATCHED.len()]
}

#[inline(always)]
pub fn may_be_watched(signal: hsa_signal_t) -> bool {
    watched_like(signal.handle).load(Ordering::Acquire) != 0
}

#[derive(Default)]
pub struct Transfers {
    state: Mutex<State>,
    has_relays: Condvar,
}

#[derive(Default)]
struct State {
    /// `None` once the runtime may be gone.
    session: Option<&'static Session>,
    /// By the program's signal, which is alive: destroying it takes it out.
    watched: FxHashMap<u64, (Signal, MemoryCopy)>,
    relays: Vec<Relay>,
    /// What the program's signals would hold, where the last copy on them was relayed.
    relayed_times: FxHashMap<u64, Time>,
    has_thread: bool,
    untimed: u64,
    unfinished: u64,
    relayed: u64,
}

struct Relay {
    ours: Signal,
    /// `None` if the program has destroyed it.
    theirs: Option<Signal>,
    /// `None` if collection was paused.
    copy: Option<MemoryCopy>,
}

impl Transfers {
    pub fn begin(&self, session: &'static Session) {
        if let Some(mut state) = lock(&self.state) {
            state.abandon();
            state.session = Some(session);
        }
    }

    /// Takes note of a copy that is about to start. Gives the signal to put on it, unless it is
    /// not followed.
    pub fn add(&self, theirs: Signal, copy: MemoryCopy) -> Option<hsa_signal_t> {
        let Some(mut state) = lock(&self.state) else {
            lose(1);
            return None;
        };
        let (session, signal) = (
            state.session?,
            hsa_signal_t {
                handle: theirs.handle(),
            },
        );
        state.settle(signal.handle);
        let copy = Some(copy).filter(|_| !mode::is_paused());
        if !state.watched.contains_key(&signal.handle) && (copy.is_none() || theirs.value() == 1) {
            state.relayed_times.remove(&signal.handle);
            state.watched.insert(signal.handle, (theirs, copy?));
            watched_like(signal.handle).fetch_add(1, Ordering::Release);
            return Some(signal);
        }

        state.has_thread = state.has_thread || spawn("hsaprof-relay", relay).is_ok();
        let Some(Ok(ours)) = state.has_thread.then(|| session.runtime.create_signal()) else {
            lose(1);
            return None;
        };
        let theirs = Some(theirs);
        state.relays.push(Relay { ours, theirs, copy });
        self.has_relays.notify_one();
        let handle = ours.handle();
        Some(hsa_signal_t { handle })
    }

    /// The runtime refused the copy for which [`Self::add`] gave this signal.
    pub fn withdraw(&self, carried: hsa_signal_t) -> Option<()> {
        let mut state = lock(&self.state)?;
        if state.unwatch(carried.handle).is_none() {
            let at = state
                .relays
                .iter()
                .rposition(|relay| relay.ours.handle() == carried.handle)?;
            let relay = state.relays.remove(at);
            state.session?.runtime.destroy_signal(relay.ours);
        }
        Some(())
    }

    /// Records the copy on this signal, if there is one and it has completed.
    pub fn settle(&self, signal: hsa_signal_t) {
        if let Some(mut state) = lock(&self.state) {
            state.settle(signal.handle);
        }
    }

    /// The program is destroying the signal.
    pub fn forget(&self, signal: hsa_signal_t) {
        let Some(mut state) = lock(&self.state) else {
            return;
        };
        state.settle(signal.handle);
        state.unfinished += u64::from(state.unwatch(signal.handle).is_some());
        state.relayed_times.remove(&signal.handle);
        for relay in &mut state.relays {
            relay
                .theirs
                .take_if(|theirs| theirs.handle() == signal.handle);
        }
    }

    pub fn relayed_time(&self, signal: hsa_signal_t) -> Option<Time> {
        lock(&self.state)?
            .relayed_times
            .get(&signal.handle)
            .copied()
    }

    /// Records what has completed, and gives up the rest. No signal is touched afterwards.
    pub fn end(&self) {
        if let Some(mut state) = lock(&self.state) {
            state.settle_all();
            state.relay();
            state.abandon();
        }
    }

    /// Records what has completed.
    pub fn poll(&self, totals: &mut Totals) {
        let Some(mut state) = lock(&self.state) else {
            return;
        };
        state.settle_all();
        totals.untimed_copies = state.untimed;
        totals.unfinished_copies = state.unfinished;
        totals.relayed_copies = state.relayed;
    }
}

impl State {
    fn settle_all(&mut self) {
        let handles: Vec<_> = self.watched.keys().copied().collect();
        handles.into_iter().for_each(|handle| self.settle(handle));
    }

    fn settle(&mut self, handle: u64) {
        if let Some(&(signal, copy)) = self.watched.get(&handle)
            && let Some(_held) = self
                .session
                .and_then(|session| session.runtime.lease.hold())
            && signal.has_completed()
        {
            self.record(copy, self.time(handle));
            // Only now may the program's next store go ahead without the lock.
            self.unwatch(handle);
        }
    }

    fn unwatch(&mut self, handle: u64) -> Option<MemoryCopy> {
        let (_, copy) = self.watched.remove(&handle)?;
        watched_like(handle).fetch_sub(1, Ordering::Release);
        Some(copy)
    }

    fn time(&self, handle: u64) -> Option<Time> {
        let get = self
            .session?
            .runtime
            .functions
            .amd
            .hsa_amd_profiling_get_async_copy_time_fn;
        let mut time = Time::default();
        // SAFETY: the signal is alive, and the output has its type.
        unsafe { call!(get, hsa_signal_t { handle }, &mut time) }.ok()?;
        Some(time)
    }

    /// As with a kernel, a copy that seems to start before it was asked for keeps its duration.
    fn record(&mut self, mut copy: MemoryCopy, time: Option<Time>) {
        let Some(session) = self.session else { return };
        let ns = |time: Time| {
            [time.start, time.end].map(|ticks| session.runtime.system_ticks_to_ns(ticks))
        };
        // ROCr 5.2 does not time a copy within the host, and leaves older times in its signal.
        let is_gpu = |node| {
            session
                .agents()
                .iter()
                .any(|agent| agent.record.is_gpu && agent.record.node_id == node)
        };
        let has_gpu = is_gpu(copy.source_node) || is_gpu(copy.destination_node);
        let earliest = copy
            .start_ns
            .saturating_sub(if has_gpu { MAX_DRIFT_NS } else { 0 });
        match time.map(ns) {
            Some([start, end])
                if earliest <= start && start <= end && end < now_ns() + MAX_DRIFT_NS =>
            {
                (copy.start_ns, copy.duration_ns) = (start.max(copy.start_ns), end - start);
            }
            _ => self.untimed += 1,
        }
        emit(Event::MemoryCopy(copy));
    }

    /// False if none had completed.
    fn relay(&mut self) -> bool {
        let Some(session) = self.session else {
            return false;
        };
        let Some(_held) = session.runtime.lease.hold() else {
            return false;
        };
        let done: Vec<_> = self
            .relays
            .extract_if(.., |relay| relay.ours.has_completed())
            .collect();
        for relay in &done {
            let time = self.time(relay.ours.handle());
            // It is alive, since destroying it needs the lock that is held.
            if let Some(theirs) = relay.theirs {
                self.relayed_times
                    .extend(time.map(|time| (theirs.handle(), time)));
                session.runtime.decrement(theirs);
            }
            session.runtime.destroy_signal(relay.ours);
            self.relayed += 1;
            relay.copy.inspect(|&copy| self.record(copy, time));
        }
        !done.is_empty()
    }

    /// Our signals stay, since the GPU may still write to them.
    fn abandon(&mut self) {
        self.unfinished += (self.watched.len() + self.relays.len()) as u64;
        for (handle, _) in self.watched.drain() {
            watched_like(handle).fetch_sub(1, Ordering::Release);
        }
        self.relays.clear();
        self.relayed_times.clear();
        self.session = None;
    }
}

/// The thread ends once it has had nothing to do for a second.
fn relay() {
    let transfers = &tracer().transfers;
    let mut quiet_rounds = 0u32;
    loop {
        let mut state = transfers.state.lock();
        if state.relays.is_empty() {
            quiet_rounds = 0;
            transfers
                .has_relays
                .wait_for(&mut state, Duration::from_secs(1));
        }
        if state.relays.is_empty() || Session::running().is_none() {
            return state.has_thread = false;
        }
        quiet_rounds = match guard(|| state.relay()) {
            Some(true) => 0,
            _ => quiet_rounds.saturating_add(1),
        };
        drop(state);
        std::thread::sleep(if quiet_rounds < QUICK_ROUNDS {
            RELAY_PAUSE
        } else {
            SLOW_RELAY_PAUSE
        });
    }
}
