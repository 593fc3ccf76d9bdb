//! Tracing of calls, markers, copies and allocations, and pausing.
//!
//! ```text
//! hip, hsa, roctx ─► thread ─► its ring ──────────┐
//!                                                 ├─► drain, on the writer thread
//! copies, allocations, scratch, pause ─► a list ──┘
//! ```
//!
//! Calls and markers are frequent, so each thread has a ring of its own for them. The rest already
//! cost a lock in the runtime, and share a list. A domain that is off installs nothing.

mod allocations;
mod copies;
mod drain;
mod hip;
mod hip_5_2;
mod hsa;
mod install;
mod library;
mod pause;
mod ranges;
mod ring;
mod roctx;
mod scratch;
mod thread;
mod transfers;

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

pub use drain::{drain, end_process};
use hsaprof_capture::Record;
use hsaprof_capture::tracing::Event;
pub use install::install;
use parking_lot::{Mutex, MutexGuard};
pub use thread::cause;

use crate::entry::running_session;
use crate::sync::Lasting;
use crate::writer::Message;

/// Only a writer that has stalled, or not yet started, lets the list grow so long.
const MAX_LISTED: usize = 1 << 16;

/// Empty until something is traced, and again in the child of a `fork`.
static TRACER: Lasting<Tracer> = Lasting::new();

/// It lasts for the process: markers may come before the runtime starts, and after it has ended.
#[derive(Default)]
struct Tracer {
    rings: Mutex<ring::Rings>,
    events: Mutex<Vec<Event>>,
    names: Mutex<Vec<Record>>,
    dropped: AtomicU64,
    /// Whether the writer has been woken, and has not yet begun to drain.
    is_awaited: AtomicBool,
    pause: Mutex<pause::State>,
    transfers: transfers::Transfers,
    memory: Mutex<allocations::Memory>,
    drain: Mutex<drain::Drain>,
}

fn tracer() -> &'static Tracer {
    TRACER.get_or_init(Tracer::default)
}

/// Whether there can be anything to drain.
pub fn is_active() -> bool {
    TRACER.get().is_some()
}

/// Counts events that will have no record.
pub fn lose(events: u64) {
    if events > 0 {
        tracer().dropped.fetch_add(events, Relaxed);
    }
}

fn emit(event: Event) {
    let Some(mut events) = lock(&tracer().events).filter(|events| events.len() < MAX_LISTED) else {
        return lose(1);
    };
    events.push(event);
    if events.len() >= MAX_LISTED / 16 {
        wake_writer();
    }
}

fn wake_writer() {
    if let Some(session) = running_session()
        && !tracer().is_awaited.swap(true, Relaxed)
    {
        // If the channel is full, the writer is about to come round anyway.
        session.writer.try_send(Message::Wake);
    }
}

/// These locks are held for microseconds, unless a signal handler has interrupted their holder.
fn lock<T>(mutex: &Mutex<T>) -> Option<MutexGuard<'_, T>> {
    mutex.try_lock_for(Duration::from_secs(1))
}
