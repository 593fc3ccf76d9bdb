//! Numbers HIP's streams and executable graphs from 1, in the order of their first use. A handle is
//! an address, which HIP gives out again once it is destroyed. A number is never used twice.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::sys::sync::HandleMap;
use crate::tracing::thread;

/// HIP's special handles for the default stream of the process, and for that of the thread.
pub const LEGACY_STREAM: u64 = 1;
pub const STREAM_PER_THREAD: u64 = 2;
/// Stands for the first in the table, which has no place for so small a key.
const DEFAULT_STREAM_KEY: u64 = 0x80;

pub static STREAMS: Ids = Ids::new();
pub static GRAPHS: Ids = Ids::new();

pub struct Ids {
    last: AtomicU32,
    by_handle: HandleMap<1, { 1 << 16 }>,
}

impl Ids {
    const fn new() -> Self {
        Self {
            last: AtomicU32::new(0),
            by_handle: HandleMap::new(),
        }
    }

    /// 0, for unknown, if it is no address or too many are alive.
    #[inline]
    pub fn of(&self, handle: u64) -> u32 {
        let known = self
            .by_handle
            .get(handle)
            .map_or(0, |[id]| id.load(Relaxed));
        if known == 0 || handle < DEFAULT_STREAM_KEY {
            self.add(handle)
        } else {
            known as u32
        }
    }

    #[cold]
    fn add(&self, handle: u64) -> u32 {
        let entry = (handle >= DEFAULT_STREAM_KEY).then(|| self.by_handle.get_or_insert(handle));
        let Some([id]) = entry.flatten() else {
            return 0;
        };
        let _ = id.compare_exchange(0, self.next().into(), Relaxed, Relaxed);
        id.load(Relaxed) as u32
    }

    fn next(&self) -> u32 {
        self.last.fetch_add(1, Relaxed).wrapping_add(1)
    }

    /// Before the handle is destroyed.
    pub fn forget(&self, handle: u64) {
        if let Some([id]) = self
            .by_handle
            .get(handle)
            .filter(|_| handle > DEFAULT_STREAM_KEY)
        {
            id.store(0, Relaxed);
            self.by_handle.remove(handle);
        }
    }
}

/// In a function that `is_per_thread`, a null handle means the thread's own stream.
#[inline]
pub fn of_stream(handle: u64, is_per_thread: bool) -> u32 {
    match handle {
        0 if is_per_thread => own_stream(),
        STREAM_PER_THREAD => own_stream(),
        0 | LEGACY_STREAM => STREAMS.of(DEFAULT_STREAM_KEY),
        _ => STREAMS.of(handle),
    }
}

fn own_stream() -> u32 {
    let id = &thread::this().own_stream_id;
    if id.get() == 0 {
        id.set(STREAMS.next());
    }
    id.get()
}
