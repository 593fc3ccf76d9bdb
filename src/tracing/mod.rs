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
mod batch_copies;
mod copies;
mod drain;
mod hip;
mod hsa;
mod install;
mod pause;
mod ranges;
mod rccl;
mod ring;
mod roctx;
mod scratch;
mod thread;
mod transfers;

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

pub use drain::Source;
pub use hip::{Table as HipTable, take_table as take_hip_table};
use hsaprof_capture::Record;
use hsaprof_capture::tracing::Event;
pub use install::{install, is_on, start};
use parking_lot::{Mutex, MutexGuard};
pub use rccl::take_table as take_rccl_table;

use crate::dispatch::{Session, cause};
use crate::sys::sync::LeakedOnce;

/// Only a writer that has stalled, or not yet started, lets the list grow so long.
const MAX_LISTED: usize = 1 << 16;

/// Empty until something is traced, and again in the child of a `fork`.
static TRACER: LeakedOnce<Tracer> = LeakedOnce::new();

/// It lasts for the process: markers may come before the runtime starts, and after it has ended.
#[derive(Default)]
struct Tracer {
    rings: Mutex<ring::Rings>,
    events: Mutex<Vec<Event>>,
    names: Mutex<Vec<Record>>,
    /// Not yet added to the recorder's count.
    dropped: AtomicU64,
    /// Its destructor tells of a thread's end.
    thread_key: OnceLock<Option<libc::pthread_key_t>>,
    /// Whether the writer has been woken, and has not yet begun to drain.
    is_awaited: AtomicBool,
    pause: Mutex<pause::State>,
    transfers: transfers::Transfers,
    memory: Mutex<allocations::Memory>,
    captures: Mutex<hip::Captures>,
    communicators: Mutex<rccl::Communicators>,
    drain: Mutex<drain::Drain>,
}

fn tracer() -> &'static Tracer {
    TRACER.get_or_init(Tracer::default)
}

/// Reads the times of the last copies while the runtime still has them. The writer may be too late.
pub fn end_session() {
    TRACER.get().inspect(|tracer| tracer.transfers.end());
}

/// Counts events that will have no record.
fn lose(events: u64) {
    if events > 0 {
        tracer().dropped.fetch_add(events, Relaxed);
    }
}

/// That of the call which the user would say is doing this thread's work, or 0.
fn correlation_id() -> u64 {
    cause::of_this_thread().correlation_id.get()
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
    if let Some(session) = Session::running()
        && !tracer().is_awaited.swap(true, Relaxed)
    {
        session.wake_writer();
    }
}

/// These locks are held for microseconds, unless a signal handler has interrupted their holder.
fn lock<T>(mutex: &Mutex<T>) -> Option<MutexGuard<'_, T>> {
    mutex.try_lock_for(Duration::from_secs(1))
}
