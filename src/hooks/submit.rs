//! The hooks on the submit path: the twelve write index calls, the doorbell, and the packet handler.

// These are C entry points.
#![allow(unsafe_code)]

use std::ffi::c_void;

use hsa_sys::table::Functions;
use hsa_sys::*;

use super::{registry, session};
use crate::guard::{failed, guard};
use crate::hsa::Packet;
use crate::queue::Handler;

/// Replaces each `$slot` with a function that does `$ours` if `$find` gives one of our queues.
macro_rules! hook {
    ($table:expr, [$($slot:ident),+], $signature:tt, $find:ident, $ours:expr) => {
        $(hook!(@one $table, $slot, $signature, $find, $ours);)+
    };
    (@one $table:expr, $slot:ident,
     (($key:ident: $key_type:ty $(, $name:ident: $type:ty)*) -> $result:ty), $find:ident, $ours:expr) => {{
        unsafe extern "C" fn hook($key: $key_type $(, $name: $type)*) -> $result {
            // SAFETY: the program may pass only live queues and signals. Others are not ours, and
            // go to the runtime's function with the same arguments.
            unsafe {
                match (registry::$find($key), &session().runtime.functions.core.$slot) {
                    (Some(queue), _) => $ours(queue $(, $name)*),
                    (None, Some(original)) => original($key $(, $name)*),
                    (None, None) => Default::default(),
                }
            }
        }
        $table.$slot = Some(hook);
    }};
}

pub fn install(Functions { core, .. }: &mut Functions) {
    use crate::queue::Queue;
    hook!(
        core,
        [hsa_queue_load_write_index_scacquire_fn, hsa_queue_load_write_index_relaxed_fn],
        ((handle: *const hsa_queue_t) -> u64),
        by_handle,
        Queue::load_write_index
    );
    hook!(
        core,
        [hsa_queue_store_write_index_relaxed_fn, hsa_queue_store_write_index_screlease_fn],
        ((handle: *const hsa_queue_t, value: u64) -> ()),
        by_handle,
        Queue::store_write_index
    );
    hook!(
        core,
        [
            hsa_queue_cas_write_index_scacq_screl_fn,
            hsa_queue_cas_write_index_scacquire_fn,
            hsa_queue_cas_write_index_relaxed_fn,
            hsa_queue_cas_write_index_screlease_fn
        ],
        ((handle: *const hsa_queue_t, expected: u64, value: u64) -> u64),
        by_handle,
        Queue::cas_write_index
    );
    hook!(
        core,
        [
            hsa_queue_add_write_index_scacq_screl_fn,
            hsa_queue_add_write_index_scacquire_fn,
            hsa_queue_add_write_index_relaxed_fn,
            hsa_queue_add_write_index_screlease_fn
        ],
        ((handle: *const hsa_queue_t, count: u64) -> u64),
        by_handle,
        Queue::add_write_index
    );
    hook!(
        core,
        [hsa_signal_store_relaxed_fn, hsa_signal_store_screlease_fn],
        ((signal: hsa_signal_t, value: hsa_signal_value_t) -> ()),
        by_doorbell,
        doorbell
    );
}

#[inline(never)]
fn doorbell(queue: &crate::queue::Queue, value: hsa_signal_value_t) {
    if failed() || guard(|| queue.doorbell(value as u64)).is_none() {
        queue.open_gate();
    }
}

/// The `hsa_amd_queue_intercept_handler` of every queue. `data` is its [`Handler`].
pub unsafe extern "C" fn on_packets(
    packets: *const c_void,
    count: u64,
    first_index: u64,
    data: *mut c_void,
    writer: hsa_amd_queue_intercept_packet_writer,
) {
    let Some(write) = writer else { return };
    // SAFETY: the runtime passes `count` packets, and holds the queue's lock, so the handler is
    // ours alone.
    let (packets, handler) = unsafe {
        let packets = std::slice::from_raw_parts(packets.cast::<Packet>(), count as usize);
        (packets, &mut *data.cast::<Handler>())
    };
    let rewritten = match failed() {
        false => guard(|| handler.rewrite(packets, first_index)).unwrap_or(packets),
        true => packets,
    };
    // SAFETY: they are whole packets. ROCr 5.2 crashes unless this is the only call.
    unsafe { write(rewritten.as_ptr().cast(), rewritten.len() as u64) };
}
