//! Finds our queue from its handle or its doorbell, without a lock.

// The tables hold pointers as plain words.
#![allow(unsafe_code)]

use std::sync::Arc;
use std::sync::atomic::Ordering;

use hsa_sys::{hsa_queue_t, hsa_signal_t};

use crate::dispatch::queue::{Handler, Queue};
use crate::sys::sync::HandleMap;

/// The queue, then the handler that keeps it alive.
static BY_HANDLE: HandleMap<2, 4096> = HandleMap::new();
static BY_DOORBELL: HandleMap<1, 4096> = HandleMap::new();

/// False if a table is full. `handler` must outlive the entry.
pub fn insert(queue: &Arc<Queue>, handler: *mut Handler) -> bool {
    let by_handle = BY_HANDLE.get_or_insert(queue.ring.handle() as u64);
    let by_doorbell = BY_DOORBELL.get_or_insert(queue.ring.doorbell());
    let (Some([first, owner]), Some([second])) = (by_handle, by_doorbell) else {
        forget_queue(queue);
        return false;
    };
    owner.store(handler as u64, Ordering::Release);
    first.store(Arc::as_ptr(queue) as u64, Ordering::Release);
    second.store(Arc::as_ptr(queue) as u64, Ordering::Release);
    true
}

/// Returns the queue's handler, which may be freed once the runtime has destroyed the queue.
pub fn forget_queue(queue: &Queue) -> Option<*mut Handler> {
    let (handle, doorbell) = (queue.ring.handle() as u64, queue.ring.doorbell());
    if let Some([entry]) = BY_DOORBELL.get(doorbell) {
        entry.store(0, Ordering::Release);
    }
    BY_DOORBELL.remove(doorbell);
    let handler = BY_HANDLE.get(handle).map(|[entry, owner]| {
        entry.store(0, Ordering::Release);
        owner.swap(0, Ordering::AcqRel) as *mut Handler
    });
    BY_HANDLE.remove(handle);
    handler.filter(|handler| !handler.is_null())
}

/// # Safety
///
/// The result is not used after the queue was destroyed, which HSA forbids the program too.
#[inline(always)]
pub unsafe fn by_handle<'a>(handle: *const hsa_queue_t) -> Option<&'a Queue> {
    let [entry, _] = BY_HANDLE.get(handle as u64)?;
    // SAFETY: an entry is null or points to a queue that its handler keeps alive.
    unsafe { (entry.load(Ordering::Acquire) as *const Queue).as_ref() }
}

/// # Safety
///
/// As for [`by_handle`].
#[inline(always)]
pub unsafe fn by_doorbell<'a>(signal: hsa_signal_t) -> Option<&'a Queue> {
    let [entry] = BY_DOORBELL.get(signal.handle)?;
    // SAFETY: as above.
    unsafe { (entry.load(Ordering::Acquire) as *const Queue).as_ref() }
}
