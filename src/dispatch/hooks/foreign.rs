//! The submit path of queues that are not ours. Wherever one came from, even from a call that a
//! later runtime adds, the packets that are reserved in it are counted.

// The queue's descriptor is the runtime's memory.
#![allow(unsafe_code)]

use hsa_sys::{hsa_queue_t, hsa_signal_t};

use super::{session, signal};
use crate::record::recorder::Unseen;
use crate::sys::guard::guard;
use crate::sys::mode;

const HSA_QUEUE_FEATURE_KERNEL_DISPATCH: u32 = 1;

/// Alive, as HSA demands of the program.
type Handle = *const hsa_queue_t;

pub fn load(_: Handle, call: impl FnOnce() -> u64) -> u64 {
    call()
}

pub fn store_signal(handle: hsa_signal_t, _: i64, call: impl FnOnce()) {
    signal::before_reuse(handle);
    call();
}

pub unsafe fn store(handle: Handle, value: u64, call: impl FnOnce()) {
    let load = session()
        .runtime
        .functions
        .core
        .hsa_queue_load_write_index_relaxed_fn;
    // SAFETY: the queue is alive.
    unsafe {
        let old = load.map_or(value, |load| load(handle));
        count(handle, value.saturating_sub(old));
    }
    call();
}

pub unsafe fn cas(handle: Handle, expected: u64, value: u64, call: impl FnOnce() -> u64) -> u64 {
    let found = call();
    if found == expected {
        // SAFETY: the queue is alive.
        unsafe { count(handle, value.saturating_sub(expected)) };
    }
    found
}

pub unsafe fn add(handle: Handle, packets: u64, call: impl FnOnce() -> u64) -> u64 {
    // SAFETY: the queue is alive.
    unsafe { count(handle, packets) };
    call()
}

unsafe fn count(handle: Handle, packets: u64) {
    // SAFETY: by the caller's promise. DMA queues lack this feature.
    let runs_kernels = unsafe { (*handle).features } & HSA_QUEUE_FEATURE_KERNEL_DISPATCH != 0;
    if runs_kernels && !mode::has_failed() {
        guard(|| {
            session()
                .recorder
                .count_unseen(packets, Unseen::ForeignQueue)
        });
    }
}
