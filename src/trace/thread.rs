//! What one thread of the program is doing: the calls that it is in, and its ring.
//!
//! Recording takes no lock and allocates nothing. When the ring is full the thread waits for the
//! writer, as packets do. If that has stalled, or does not run, entries are dropped and counted.

// A pointer to a thread-local, and libc's hook for the end of a thread.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::ffi::c_void;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crossbeam_utils::CachePadded;

use super::ring::{Ring, kind};
use super::{lock, lose, pause, tracer, wake_writer};
use crate::entry::running_session;
use crate::guard::guard;
use crate::os::{now_ns, thread_id};

/// A writer that makes progress at all comes round long before this.
const PATIENCE: Duration = Duration::from_secs(10);

static NEXT_ID: CachePadded<AtomicU64> = CachePadded::new(AtomicU64::new(1));

pub struct Thread {
    ring: Cell<Option<&'static Ring>>,
    /// The innermost call.
    current: Cell<u64>,
    /// The outermost HIP call, or else the innermost call: what the user would say did the work.
    cause: Cell<u64>,
    hip_depth: Cell<u32>,
    pub range_depth: Cell<u32>,
    /// Whether the writer knows that the ring's next entry follows on this thread's last.
    is_continuous: Cell<bool>,
}

thread_local! {
    static THREAD: Thread = const {
        Thread {
            ring: Cell::new(None),
            current: Cell::new(0),
            cause: Cell::new(0),
            hip_depth: Cell::new(0),
            range_depth: Cell::new(0),
            is_continuous: Cell::new(false),
        }
    };
}

/// The correlation id for work that this thread submits now, or 0.
#[inline(always)]
pub fn cause() -> u64 {
    this().cause.get()
}

#[inline(always)]
pub fn this() -> &'static Thread {
    // SAFETY: it has no destructor, so it lasts as long as its thread, and the reference cannot
    // leave the thread, since cells are not `Sync`.
    THREAD.with(|thread| unsafe { &*std::ptr::from_ref(thread) })
}

/// A call that has not returned. `IS_HIP` must be the same at both of its ends.
#[derive(Clone, Copy)]
pub struct Open {
    thread: &'static Thread,
    pub id: u64,
    parent_id: u64,
    start_ns: u64,
    generation: u32,
}

impl Open {
    #[inline(always)]
    pub fn enter<const IS_HIP: bool>() -> Self {
        let start_ns = now_ns();
        let (thread, id) = (this(), NEXT_ID.fetch_add(1, Relaxed));
        if thread.hip_depth.get() == 0 {
            thread.cause.set(id);
        }
        thread.hip_depth.update(|depth| depth + u32::from(IS_HIP));
        Self {
            thread,
            id,
            parent_id: thread.current.replace(id),
            start_ns,
            generation: pause::generation(),
        }
    }

    #[inline(always)]
    pub fn exit<const IS_HIP: bool>(&self, function_id: u32) {
        let end_ns = now_ns();
        let thread = self.thread;
        thread.current.set(self.parent_id);
        thread.hip_depth.update(|depth| depth - u32::from(IS_HIP));
        if thread.hip_depth.get() == 0 {
            thread.cause.set(self.parent_id);
        }
        self.record(function_id, end_ns);
    }

    /// For a call whose return will not be seen. It stays the cause until the next one.
    pub fn instant(function_id: u32) {
        let open = Self::enter::<false>();
        Self {
            parent_id: 0,
            ..open
        }
        .record(function_id, open.start_ns);
    }

    #[inline(always)]
    fn record(&self, function_id: u32, end_ns: u64) {
        if !pause::covers(self.generation, pause::generation()) {
            let first = u64::from(kind::CALL) | u64::from(function_id) << 8;
            (self.thread).put([first, self.id, self.parent_id, self.start_ns, end_ns], &[]);
        }
    }
}

impl Thread {
    #[inline(always)]
    pub fn put<const N: usize>(&self, words: [u64; N], text: &[u8]) {
        let ring = self.ring.get().filter(|ring| ring.has_room());
        if let Some(ring) = ring.or_else(|| self.make_room()) {
            ring.put(words, text);
        }
    }

    #[cold]
    #[inline(never)]
    fn make_room(&self) -> Option<&'static Ring> {
        guard(|| {
            let ring = self.ring.get().or_else(|| self.take_ring());
            let Some(ring) = ring.filter(|ring| wait_for_room(ring)) else {
                self.is_continuous.set(false);
                lose(1);
                return None;
            };
            if !self.is_continuous.replace(true) {
                ring.put([u64::from(kind::BEGIN) | u64::from(thread_id()) << 8], &[]);
            }
            Some(ring)
        })?
    }

    fn take_ring(&self) -> Option<&'static Ring> {
        // Unlike the destructor of a thread-local, that of a key runs after those of C++, and runs
        // again if a later one makes traced calls.
        static KEY: OnceLock<Option<libc::pthread_key_t>> = OnceLock::new();
        let key = (*KEY.get_or_init(|| {
            let mut key = 0;
            // SAFETY: the library is never unloaded.
            (unsafe { libc::pthread_key_create(&mut key, Some(at_thread_end)) } == 0).then_some(key)
        }))?;
        self.ring.set(lock(&tracer().rings)?.take());
        // SAFETY: the key is valid. Any value but null has its destructor called.
        unsafe { libc::pthread_setspecific(key, std::ptr::dangling::<u8>().cast()) };
        self.ring.get()
    }

    /// For the child of a `fork`, where the ring is a copy of the parent's.
    pub fn forget_ring(&self) -> Option<&'static Ring> {
        self.is_continuous.set(false);
        self.ring.take()
    }
}

fn wait_for_room(ring: &Ring) -> bool {
    let mut began = None;
    loop {
        if ring.is_filling() {
            wake_writer();
        }
        if ring.renew() {
            return true;
        }
        if running_session().is_none_or(|session| session.writer.is_stalled())
            || began.get_or_insert_with(Instant::now).elapsed() > PATIENCE
        {
            return false;
        }
        std::thread::sleep(Duration::from_micros(200));
    }
}

extern "C" fn at_thread_end(_: *mut c_void) {
    guard(|| {
        let thread = this();
        thread.ring.get()?;
        thread.put([kind::END.into(), now_ns()], &[]);
        let ring = thread.forget_ring()?;
        ring.close_step();
        lock(&tracer().rings)?.free.push(ring);
        Some(())
    });
}
