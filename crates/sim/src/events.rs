//! KFD events: what the program's threads sleep on, and what the GPU's interrupts wake.
//!
//! Setting an event wakes all its current waiters. An auto-reset event stays set only if it had
//! none, until the next wait takes it. Events have a lock of their own, so a waiter never holds up
//! the device, and setting an event that nobody waits for makes no system call.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::Duration;

use crate::arch::GpuIndex;
use crate::os::Errno;

/// Signal events have ids below this, since the id is also the slot in the mailbox page.
const SIGNAL_EVENTS: usize = 4096;
const OTHER_EVENTS: usize = 4096;

/// Without ages, one thread can take another's wake-up. ROCr 5.2 then hangs in `hsa_queue_destroy`,
/// with or without a tool. Unlike the real driver, we end such a wait, and it looks at its signal again.
const LONGEST_WAIT_WITHOUT_AGES: Duration = Duration::from_millis(500);

#[derive(Default)]
pub struct Events(Mutex<Table>);

/// Events by id.
#[derive(Default)]
struct Table(Vec<Option<Event>>);

#[derive(Clone, Copy, PartialEq)]
pub enum EventKind {
    Signal,
    /// The driver sets it when a GPU faults.
    Memory,
    Other,
}

/// What the waiter of a memory event is told.
#[derive(Clone, Copy)]
pub struct MemoryFault {
    pub gpu: GpuIndex,
    pub page: u64,
    pub not_present: bool,
    pub read_only: bool,
}

/// An event that a thread waits for.
pub struct Watch {
    pub id: u32,
    /// The age at which the thread last saw this signal event, or 0 if it does not keep track. An
    /// event that has grown older counts as set, so that two threads cannot take each other's wake-up.
    pub age: u64,
}

struct Event {
    kind: EventKind,
    /// One more than the times that it has been set.
    age: u64,
    fault: Option<MemoryFault>,
    auto_reset: bool,
    is_set: bool,
    waiters: Vec<Arc<Waiter>>,
}

/// One call of `wait`. Its fields change only under the table's lock.
#[derive(Default)]
struct Waiter {
    fired: AtomicUsize,
    lost_an_event: AtomicBool,
    wake: Condvar,
}

impl Event {
    fn has_aged_since(&self, watch: &Watch) -> bool {
        self.kind == EventKind::Signal && watch.age != 0 && watch.age != self.age
    }

    fn set(&mut self) {
        self.age += 1;
        self.is_set = !self.auto_reset || self.waiters.is_empty();
        for waiter in self.waiters.drain(..) {
            waiter.fired.fetch_add(1, Relaxed);
            waiter.wake.notify_one();
        }
    }
}

impl Table {
    fn get(&mut self, id: u32) -> Result<&mut Event, Errno> {
        self.0
            .get_mut(id as usize)
            .and_then(Option::as_mut)
            .ok_or(Errno::INVALID)
    }
}

impl Events {
    fn lock(&self) -> MutexGuard<'_, Table> {
        self.0.lock().expect("a panic ends the process")
    }

    /// Returns the new event's id.
    pub fn create(&self, kind: EventKind, auto_reset: bool) -> Result<u32, Errno> {
        let Table(events) = &mut *self.lock();
        events.resize_with(SIGNAL_EVENTS + OTHER_EVENTS, || None);
        let mut ids = if kind == EventKind::Signal {
            1..SIGNAL_EVENTS
        } else {
            SIGNAL_EVENTS..events.len()
        };
        let id = ids
            .find(|&id| events[id].is_none())
            .ok_or(Errno(libc::ENOSPC))?;
        events[id] = Some(Event {
            kind,
            age: 1,
            fault: None,
            auto_reset,
            is_set: false,
            waiters: Vec::new(),
        });
        Ok(id as u32)
    }

    /// Removes an event. Its waiters fail.
    pub fn destroy(&self, id: u32) -> Result<(), Errno> {
        let mut table = self.lock();
        for waiter in &table.get(id)?.waiters {
            waiter.lost_an_event.store(true, Relaxed);
            waiter.wake.notify_one();
        }
        table.0[id as usize] = None;
        Ok(())
    }

    pub fn set(&self, id: u32) -> Result<(), Errno> {
        self.lock().get(id).map(Event::set)
    }

    /// Sets every memory event. Returns whether there is one.
    pub fn report(&self, fault: MemoryFault) -> bool {
        let mut heard = false;
        for event in self.lock().0.iter_mut().flatten() {
            if event.kind == EventKind::Memory {
                event.fault.get_or_insert(fault);
                event.set();
                heard = true;
            }
        }
        heard
    }

    /// The first fault that has set this event.
    pub fn fault(&self, id: u32) -> Option<MemoryFault> {
        // Most waits are for signals, and need not take the lock again.
        if (id as usize) < SIGNAL_EVENTS {
            return None;
        }
        self.lock().get(id).ok()?.fault
    }

    pub fn reset(&self, id: u32) -> Result<(), Errno> {
        self.lock().get(id)?.is_set = false;
        Ok(())
    }

    /// Sleeps until one of the events is set, or `all` have been. Returns false if time ran out.
    /// It brings the ages up to date.
    pub fn wait(&self, watches: &mut [Watch], all: bool, timeout: Duration) -> Result<bool, Errno> {
        let timeout = if watches.iter().all(|watch| watch.age == 0) {
            timeout.min(LONGEST_WAIT_WITHOUT_AGES)
        } else {
            timeout
        };
        let mut table = self.lock();
        for watch in &*watches {
            table.get(watch.id)?;
        }
        let waiter = Arc::new(Waiter::default());
        for watch in &*watches {
            let event = table.get(watch.id)?;
            if event.is_set || event.has_aged_since(watch) {
                event.is_set &= !event.auto_reset;
                waiter.fired.fetch_add(1, Relaxed);
            } else {
                event.waiters.push(waiter.clone());
            }
        }

        let needed = if all {
            watches.len()
        } else {
            watches.len().min(1)
        };
        let done = || waiter.fired.load(Relaxed) >= needed;
        let failed = || waiter.lost_an_event.load(Relaxed);
        let woken = waiter
            .wake
            .wait_timeout_while(table, timeout, |_| !done() && !failed());
        let (mut table, _) = woken.expect("a panic ends the process");

        for watch in watches {
            if let Ok(event) = table.get(watch.id) {
                if done() && event.has_aged_since(watch) {
                    watch.age = event.age;
                }
                event.waiters.retain(|other| !Arc::ptr_eq(other, &waiter));
            }
        }
        if failed() {
            Err(Errno(libc::EIO))
        } else {
            Ok(done())
        }
    }
}

#[cfg(test)]
mod tests {
    use std::thread;

    use super::*;

    fn poll(events: &Events, ids: &[u32], all: bool) -> bool {
        let mut watches: Vec<_> = ids.iter().map(|&id| Watch { id, age: 0 }).collect();
        events.wait(&mut watches, all, Duration::ZERO).unwrap()
    }

    fn sleep(events: &Events, id: u32) -> Result<bool, Errno> {
        events.wait(&mut [Watch { id, age: 1 }], false, Duration::MAX)
    }

    #[test]
    fn a_thread_without_ages_does_not_sleep_for_good_when_its_wake_up_was_taken() {
        let events = Events::default();
        let id = events.create(EventKind::Signal, true).unwrap();
        events.set(id).unwrap();
        assert!(poll(&events, &[id], false));
        let mut watches = [Watch { id, age: 0 }];
        assert_eq!(events.wait(&mut watches, false, Duration::MAX), Ok(false));
    }

    #[test]
    fn a_thread_that_keeps_the_age_misses_no_interrupt() {
        let events = Events::default();
        let id = events.create(EventKind::Signal, true).unwrap();
        let mut watches = [Watch { id, age: 1 }];
        assert_eq!(events.wait(&mut watches, false, Duration::ZERO), Ok(false));
        events.set(id).unwrap();
        assert!(poll(&events, &[id], false));
        assert_eq!(events.wait(&mut watches, false, Duration::ZERO), Ok(true));
        assert_eq!(events.wait(&mut watches, false, Duration::ZERO), Ok(false));
    }

    fn await_waiters(events: &Events, id: u32, count: usize) {
        while events.lock().get(id).unwrap().waiters.len() < count {
            thread::yield_now();
        }
    }

    #[test]
    fn an_auto_reset_event_stays_set_for_one_wait() {
        let events = Events::default();
        let id = events.create(EventKind::Signal, true).unwrap();
        assert!(!poll(&events, &[id], false));
        events.set(id).unwrap();
        assert!(poll(&events, &[id], false));
        assert!(!poll(&events, &[id], false));
    }

    #[test]
    fn a_manual_event_stays_set_until_reset() {
        let events = Events::default();
        let ids = [(); 2].map(|()| events.create(EventKind::Signal, false).unwrap());
        events.set(ids[1]).unwrap();
        assert!(!poll(&events, &ids, true));
        assert!(poll(&events, &ids, false));
        events.reset(ids[1]).unwrap();
        assert!(!poll(&events, &ids, false));
    }

    #[test]
    fn one_interrupt_wakes_every_waiter() {
        let events = Events::default();
        let id = events.create(EventKind::Signal, true).unwrap();
        thread::scope(|scope| {
            for _ in 0..2 {
                scope.spawn(|| assert_eq!(sleep(&events, id), Ok(true)));
            }
            await_waiters(&events, id, 2);
            events.set(id).unwrap();
        });
        assert!(!poll(&events, &[id], false));
    }

    #[test]
    fn destroying_an_event_fails_its_waiter() {
        let events = Events::default();
        let id = events.create(EventKind::Signal, true).unwrap();
        thread::scope(|scope| {
            scope.spawn(|| assert_eq!(sleep(&events, id), Err(Errno(libc::EIO))));
            await_waiters(&events, id, 1);
            events.destroy(id).unwrap();
        });
    }

    #[test]
    fn signal_events_run_out_with_the_mailbox_slots() {
        let events = Events::default();
        let last = std::iter::from_fn(|| events.create(EventKind::Signal, true).ok()).last();
        assert_eq!(last, Some(4095));
        assert!(events.create(EventKind::Other, true).is_ok());
    }
}
