//! The stack of the calling thread, as a number. Runs on the program's threads.
//!
//! ```text
//! python, native ─► a hash of their addresses ─► cache ─► id
//!                                                  └ a miss ─► table: names it, announces it
//! ```
//!
//! A stack that has been seen takes no lock and allocates nothing. An address means the same only
//! until its code is freed, so every key includes an epoch, which such an event raises. Stacks are
//! then named again, and keep their ids if the names are the same.

mod cache;
mod modules;
mod native;
mod python;
mod table;

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use hsaprof_capture::stacks::UNREADABLE;
use hsaprof_capture::tracing::{Domain, Domains};
pub use modules::address_in_library;
use parking_lot::Mutex;

use self::cache::{Cache, mix};
use self::native::Unwinder;
use self::python::Interpreter;
use self::table::{Table, Walked};
use crate::record::recorder::Recorder;
use crate::sys::guard::guard;
use crate::sys::mode;
use crate::sys::sync::LeakedOnce;

/// The table's lock is held for microseconds, unless a signal handler has interrupted its holder.
const LOCK_TIMEOUT: Duration = Duration::from_secs(1);

/// Empty unless stacks are recorded, and again in the child of a `fork`.
static STACKS: LeakedOnce<Stacks> = LeakedOnce::new();
static EPOCH: AtomicU64 = AtomicU64::new(1);
/// Only unloading raises this one. Python frees code far more often, and native frames outlive that.
static LIBRARY_EPOCH: AtomicU64 = AtomicU64::new(1);

struct Stacks {
    python: Option<Interpreter>,
    native: Option<Unwinder>,
    ids: Cache,
    table: Mutex<Table>,
}

/// How a walk over one kind of frames ended.
#[derive(Clone, Copy, PartialEq, Eq)]
enum End {
    Whole,
    /// Outer frames are missing.
    Cut,
}

/// Once the runtime has loaded us.
pub fn start(recorder: &'static Recorder, domains: Domains) {
    if !domains.has_stacks() || are_on() {
        return;
    }
    let mut python = None;
    if domains.has(Domain::PythonStack) {
        python = Interpreter::find().unwrap_or_else(|cause| {
            recorder.notice(format!("stacks have no Python frames: {cause}"));
            None
        });
    }
    let Ok((ids, rules)) = Cache::new().and_then(|ids| Ok((ids, Cache::new()?))) else {
        return recorder.notice("stacks are not recorded: there is no memory for them".into());
    };
    STACKS.get_or_init(|| Stacks {
        python,
        native: domains
            .has(Domain::NativeStack)
            .then(|| Unwinder::new(rules, python.is_some())),
        ids,
        table: Mutex::new(Table::new(recorder)),
    });
}

#[inline(always)]
pub fn are_on() -> bool {
    STACKS.get().is_some()
}

/// The child of a `fork` has a capture of its own, which has none of the parent's stacks.
pub fn forget() {
    STACKS.forget();
}

/// Code that was in a stack may be gone, and other code may get its addresses.
fn note_freed_code() {
    EPOCH.fetch_add(1, Ordering::SeqCst);
}

pub fn note_unloaded_library() {
    LIBRARY_EPOCH.fetch_add(1, Ordering::SeqCst);
    note_freed_code();
}

/// The id of this thread's stack. 0 if it is empty, or stacks are off or paused.
pub fn current() -> u32 {
    if mode::is_paused() {
        return 0;
    }
    even_if_paused()
}

/// For what may be used after the pause.
#[inline(never)]
pub fn even_if_paused() -> u32 {
    match STACKS.get() {
        Some(stacks) if !mode::has_failed() => guard(|| stacks.id()).unwrap_or(UNREADABLE),
        _ => 0,
    }
}

impl Stacks {
    #[inline(always)]
    fn id(&self) -> u32 {
        let mut key = mix(EPOCH.load(Ordering::SeqCst), 0);
        let epoch = LIBRARY_EPOCH.load(Ordering::SeqCst);
        if let Some(python) = &self.python {
            key = mix(key, python.key());
        }
        if let Some(native) = &self.native {
            let end = native.walk(epoch, |frame| key = mix(key, frame.address as u64));
            key = mix(key, end as u64);
        }
        match self.ids.get(key) {
            Some(id) => id as u32,
            None => self.name(epoch, key),
        }
    }

    #[cold]
    #[inline(never)]
    fn name(&self, epoch: u64, key: u64) -> u32 {
        let (mut frames, mut is_cut) = (Vec::new(), false);
        if let Some(python) = &self.python {
            is_cut |= python.describe(&mut frames) == End::Cut;
        }
        if let Some(native) = &self.native {
            is_cut |= native.walk(epoch, |frame| frames.push(Walked::Native(frame))) == End::Cut;
            // The thread's own stack grows downwards, and tells the order of the two kinds.
            frames.sort_by_key(Walked::stack_address);
        }
        let Some(mut table) = self.table.try_lock_for(LOCK_TIMEOUT) else {
            return UNREADABLE;
        };
        let id = table.id(frames, is_cut, epoch);
        self.ids.insert(key, id.into());
        id
    }
}
