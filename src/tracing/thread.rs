//! What one thread of the program is doing: the calls that it is in, and its ring.
//!
//! Recording takes no lock and allocates nothing. When the ring is full the thread waits for the
//! writer, as packets do. If that has stalled, or does not run, entries are dropped and counted.
//! So is the entry of a signal handler that has interrupted the writing of another.

// A pointer to a thread-local, and libc's hook for the end of a thread.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU64, compiler_fence};
use std::time::{Duration, Instant};

use crossbeam_utils::CachePadded;

use super::ring::{Ring, Room, Time, kind};
use super::{lock, lose, pause, tracer, wake_writer};
use crate::dispatch::Session;
use crate::dispatch::cause::{self, Target, ThreadCause};
use crate::sys::guard::guard;
use crate::sys::os::thread_id;

/// A writer that makes progress at all comes round long before this.
const TIMEOUT: Duration = Duration::from_secs(10);

static NEXT_ID: CachePadded<AtomicU64> = CachePadded::new(AtomicU64::new(1));

pub struct Thread {
    ring: Cell<Option<&'static Ring>>,
    /// The same, but empty while an entry is written. That is cheaper to keep than a flag.
    idle_ring: Cell<Option<&'static Ring>>,
    is_putting_slowly: Cell<bool>,
    limit: Cell<usize>,
    /// The innermost call.
    current: Cell<u64>,
    hip_depth: Cell<u32>,
    /// Whether it has entered a HIP call whose return will not be seen.
    pub may_be_in_hip: Cell<bool>,
    /// The id of HIP's default stream for this thread, or 0.
    pub own_stream_id: Cell<u32>,
    pub range_depth: Cell<u32>,
    /// The ranges that the writer holds open from this depth on have lost their pops.
    stale_depth: Cell<u64>,
    /// Whether the writer knows that the ring's next entry follows on this thread's last.
    is_continuous: Cell<bool>,
}

thread_local! {
    static THREAD: Thread = const {
        Thread {
            ring: Cell::new(None),
            idle_ring: Cell::new(None),
            is_putting_slowly: Cell::new(false),
            limit: Cell::new(0),
            current: Cell::new(0),
            hip_depth: Cell::new(0),
            may_be_in_hip: Cell::new(false),
            own_stream_id: Cell::new(0),
            range_depth: Cell::new(0),
            stale_depth: Cell::new(0),
            is_continuous: Cell::new(false),
        }
    };
}

#[inline(always)]
pub fn this() -> &'static Thread {
    // SAFETY: it has no destructor, so it lasts as long as its thread, and the reference cannot
    // leave the thread, since cells are not `Sync`.
    THREAD.with(|thread| unsafe { &*std::ptr::from_ref(thread) })
}

/// For work that belongs together, though its call is not recorded.
pub fn new_correlation_id() -> u64 {
    NEXT_ID.fetch_add(1, Relaxed)
}

/// What a call through HIP's table tells beyond its times.
#[derive(Clone, Copy)]
pub struct Details {
    pub target: Target,
    /// Each is the largest number where the call has none.
    pub status: u32,
    pub bytes: u64,
}

/// A call that has not returned. `IS_HIP` must be the same at both of its ends.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Open {
    /// It comes first, where HIP looks for one.
    id: u64,
    parent_id: u64,
    start: Time,
    thread: &'static Thread,
    pub cause: &'static ThreadCause,
    generation: u32,
}

impl Open {
    #[inline(always)]
    pub fn enter<const IS_HIP: bool>(place: &mut MaybeUninit<Self>) -> &Self {
        let (thread, id) = (this(), NEXT_ID.fetch_add(1, Relaxed));
        // The user would say that the outermost HIP call does the work, or else the innermost call.
        let cause = cause::of_this_thread();
        if thread.hip_depth.get() == 0 {
            cause.correlation_id.set(id);
        }
        thread.hip_depth.update(|depth| depth + u32::from(IS_HIP));
        let open = place.as_mut_ptr();
        // SAFETY: every field is written. The clock writes its own, which saves a copy.
        unsafe {
            (&raw mut (*open).id).write(id);
            (&raw mut (*open).parent_id).write(thread.current.replace(id));
            (&raw mut (*open).thread).write(thread);
            (&raw mut (*open).cause).write(cause);
            (&raw mut (*open).generation).write(pause::generation());
            Time::read_into(&raw mut (*open).start);
            place.assume_init_ref()
        }
    }

    #[inline(always)]
    pub fn exit<const IS_HIP: bool>(&self, function_id: u32) {
        if !self.exit_quickly::<IS_HIP, 5>(|| self.words(function_id)) {
            self.exit_slowly(function_id);
        }
    }

    /// As a C function it cannot unwind, so its callers need no frame for it.
    #[cold]
    #[inline(never)]
    extern "C" fn exit_slowly(&self, function_id: u32) {
        self.record(self.words(function_id), Time::now());
    }

    /// For a HIP call.
    #[inline(always)]
    pub fn exit_with(&self, function_id: u32, details: Details) {
        let words = || {
            let [_, id, parent_id, seconds, ns] = self.words(function_id);
            let first = u64::from(function_id << 8 | u32::from(kind::HIP_CALL))
                | u64::from(details.status) << 32;
            let target =
                u64::from(details.target.stream_id) | u64::from(details.target.graph_id) << 32;
            [first, id, parent_id, seconds, ns, target, details.bytes]
        };
        if !self.exit_quickly::<true, 7>(words) {
            self.record(words(), Time::now());
        }
    }

    /// False if the call is still to be recorded.
    #[inline(always)]
    fn exit_quickly<const IS_HIP: bool, const N: usize>(
        &self,
        words: impl Fn() -> [u64; N],
    ) -> bool {
        let thread = self.thread;
        thread.current.set(self.parent_id);
        thread.hip_depth.update(|depth| depth - u32::from(IS_HIP));
        if thread.hip_depth.get() == 0 {
            self.cause.correlation_id.set(self.parent_id);
        }
        !pause::is_paused_in(self.generation) && thread.put_quickly(words, &[])
    }

    /// For a call whose return will not be seen. It stays the cause until the next one.
    pub fn instant(function_id: u32) {
        let mut open = *Self::enter::<false>(&mut MaybeUninit::uninit());
        open.parent_id = 0;
        open.record(open.words(function_id), open.start);
    }

    #[cold]
    fn record<const N: usize>(&self, words: [u64; N], end: Time) {
        if !pause::covers(self.generation, pause::generation()) {
            self.thread.put_slowly(words, end, &[]);
        }
    }

    #[inline(always)]
    fn words(&self, function_id: u32) -> [u64; 5] {
        let first = u64::from(function_id << 8 | u32::from(kind::CALL));
        [first, self.id, self.parent_id, self.start.0, self.start.1]
    }
}

impl Thread {
    #[inline(always)]
    pub fn is_in_hip(&self) -> bool {
        self.hip_depth.get() > 0 || self.may_be_in_hip.get()
    }

    #[inline(always)]
    pub fn put(&self, first: u64, second: u64, text: &[u8]) {
        #[cold]
        #[inline(never)]
        fn slowly(thread: &Thread, first: u64, second: u64, text: &[u8]) {
            thread.put_slowly([first, second], Time::now(), text);
        }
        if !self.put_quickly(|| [first, second], text) {
            slowly(self, first, second, text);
        }
    }

    /// Whether it could. The fences keep the order that a signal handler relies on.
    #[inline(always)]
    fn put_quickly<const N: usize>(&self, words: impl Fn() -> [u64; N], text: &[u8]) -> bool {
        let Some(ring) = self.idle_ring.get() else {
            return false;
        };
        self.idle_ring.set(None);
        compiler_fence(SeqCst);
        let Some(room) = ring.room(self.limit.get()) else {
            self.idle_ring.set(Some(ring));
            return false;
        };
        room.put(words(), None, text);
        compiler_fence(SeqCst);
        self.idle_ring.set(Some(ring));
        true
    }

    fn room(&self) -> Option<Room<'static>> {
        self.ring.get()?.room(self.limit.get())
    }

    /// `time` is taken before any wait.
    fn put_slowly<const N: usize>(&self, words: [u64; N], time: Time, text: &[u8]) {
        let is_lent = self.ring.get().is_some() && self.idle_ring.get().is_none();
        if is_lent || self.is_putting_slowly.replace(true) {
            return lose(1);
        }
        compiler_fence(SeqCst);
        self.idle_ring.set(None);
        compiler_fence(SeqCst);
        match (self.room().or_else(|| self.make_room()), &words[..]) {
            (Some(room), _) => room.put(words, Some(time), text),
            (None, &[first, depth]) if first as u8 == kind::POP => {
                self.stale_depth.update(|stale| stale.min(depth));
            }
            (None, _) => {}
        }
        compiler_fence(SeqCst);
        self.idle_ring.set(self.ring.get());
        compiler_fence(SeqCst);
        self.is_putting_slowly.set(false);
    }

    fn make_room(&self) -> Option<Room<'static>> {
        guard(|| {
            let ring = self.ring.get().or_else(|| self.take_ring());
            let Some(limit) = ring.and_then(wait_for_room) else {
                self.is_continuous.set(false);
                lose(1);
                return None;
            };
            self.limit.set(limit);
            if !self.is_continuous.replace(true) {
                let first = u64::from(kind::BEGIN) | u64::from(thread_id()) << 8;
                self.room()?
                    .put([first, self.stale_depth.replace(u64::MAX)], None, &[]);
            }
            self.room()
        })?
    }

    fn take_ring(&self) -> Option<&'static Ring> {
        // Unlike the destructor of a thread-local, that of a key runs after those of C++, and runs
        // again if a later one makes traced calls.
        let key = (*tracer().thread_key.get_or_init(|| {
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
        self.idle_ring.set(None);
        compiler_fence(SeqCst);
        self.is_continuous.set(false);
        self.stale_depth.set(0);
        self.limit.set(0);
        compiler_fence(SeqCst);
        self.ring.take()
    }
}

/// Gives the next limit.
fn wait_for_room(ring: &Ring) -> Option<usize> {
    let mut began = None;
    loop {
        if ring.is_filling() {
            wake_writer();
        }
        if let Some(limit) = ring.next_limit() {
            return Some(limit);
        }
        if Session::running().is_none_or(Session::is_output_stalled)
            || began.get_or_insert_with(Instant::now).elapsed() > TIMEOUT
        {
            return None;
        }
        std::thread::sleep(Duration::from_micros(200));
    }
}

extern "C" fn at_thread_end(_: *mut c_void) {
    guard(|| {
        let thread = this();
        thread.ring.get()?;
        thread.put_slowly([kind::END.into()], Time::now(), &[]);
        let ring = thread.forget_ring()?;
        lock(&tracer().rings)?.free.push(ring);
        Some(())
    });
}
