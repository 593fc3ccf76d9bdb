//! The hooks on the submit path: the twelve write index calls, the doorbell, and the packet handler.

// These are C entry points.
#![allow(unsafe_code)]

use std::ffi::c_void;

use hsa_sys::table::Functions;
use hsa_sys::*;

use super::{foreign, registry, session};
use crate::dispatch::queue::{Handler, Queue};
use crate::sys::hsa::Packet;
use crate::sys::mode;

/// Replaces each `$slot` with a function that does `$ours` if `$find` gives one of our queues.
/// Otherwise `$theirs` gets the arguments, and a closure that makes the runtime's call.
macro_rules! hook {
    ($table:expr, [$($slot:ident),+], $signature:tt, $find:ident, $ours:expr, $theirs:expr) => {
        $(hook!(@one $table, $slot, $signature, $find, $ours, $theirs);)+
    };
    (@one $table:expr, $slot:ident,
     (($key:ident: $key_type:ty $(, $name:ident: $type:ty)*) -> $result:ty), $find:ident, $ours:expr, $theirs:expr) => {{
        unsafe extern "C" fn hook<const IS_TRACED: bool>($key: $key_type $(, $name: $type)*) -> $result {
            #[inline(never)]
            unsafe extern "C" fn forward($key: $key_type $(, $name: $type)*) -> $result {
                let original = session().runtime.functions.core.$slot;
                // SAFETY: the runtime's function, with the program's arguments as they are.
                original.map_or_else(Default::default, |original| unsafe {
                    $theirs($key, $($name,)* || original($key $(, $name)*))
                })
            }
            // SAFETY: the program may pass only live queues and signals.
            unsafe {
                match registry::$find($key) {
                    Some(queue) => $ours(queue $(, $name)*),
                    None => forward($key $(, $name)*),
                }
            }
        }
        $table.$slot = Some(hook::<IS_TRACED>);
    }};
}

/// A process without tracing gets hooks that do none of its work.
pub fn install<const IS_TRACED: bool>(Functions { core, .. }: &mut Functions) {
    hook!(
        core,
        [hsa_queue_load_write_index_scacquire_fn, hsa_queue_load_write_index_relaxed_fn],
        ((handle: *const hsa_queue_t) -> u64),
        by_handle,
        Queue::load_write_index,
        foreign::load
    );
    hook!(
        core,
        [hsa_queue_store_write_index_relaxed_fn, hsa_queue_store_write_index_screlease_fn],
        ((handle: *const hsa_queue_t, value: u64) -> ()),
        by_handle,
        Queue::store_write_index::<IS_TRACED>,
        foreign::store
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
        Queue::cas_write_index::<IS_TRACED>,
        foreign::cas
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
        Queue::add_write_index::<IS_TRACED>,
        foreign::add
    );
    hook!(
        core,
        [hsa_signal_store_relaxed_fn, hsa_signal_store_screlease_fn],
        ((signal: hsa_signal_t, value: hsa_signal_value_t) -> ()),
        by_doorbell,
        doorbell::<IS_TRACED>,
        foreign::store_signal
    );
}

#[inline(always)]
fn doorbell<const IS_TRACED: bool>(queue: &Queue, value: hsa_signal_value_t) {
    queue.doorbell::<IS_TRACED>(value as u64);
}

type Write = unsafe extern "C" fn(packets: *const c_void, count: u64);

/// The packet handler of every queue. Its data is the queue's [`Handler`].
pub fn packet_handler() -> hsa_amd_queue_intercept_handler {
    let handler: unsafe extern "C" fn(_, _, _, _, _) = on_packets;
    // SAFETY: the types differ only in that ours takes the data and the writer as never null.
    unsafe { std::mem::transmute(handler) }
}

unsafe extern "C" fn on_packets(
    packets: *const c_void,
    count: u64,
    first_index: u64,
    handler: &mut Handler,
    write: Write,
) {
    // SAFETY: the runtime passes `count` packets and a writer, and holds the queue's lock, so the
    // handler is ours alone. ROCr 5.2 crashes unless the writer is called exactly once.
    unsafe {
        if mode::is_only_paused()
            && count == 1
            && handler.passes_in_a_pause(&*packets.cast(), first_index)
        {
            return write(packets, 1);
        }
        on_recorded_packets(packets, count, first_index, handler, write);
    }
}

#[inline(never)]
unsafe extern "C" fn on_recorded_packets(
    packets: *const c_void,
    count: u64,
    first_index: u64,
    handler: &mut Handler,
    write: Write,
) {
    // SAFETY: as in `on_packets`.
    unsafe {
        if count == 1
            && let Some(packet) = handler.rewrite_plain_kernel(&*packets.cast(), first_index)
        {
            return write((&raw const *packet).cast(), 1);
        }
        on_any_packets(packets, count, first_index, handler, write);
    }
}

#[inline(never)]
unsafe extern "C" fn on_any_packets(
    packets: *const c_void,
    count: u64,
    first_index: u64,
    handler: &mut Handler,
    write: Write,
) {
    // SAFETY: as in `on_packets`.
    let packets = unsafe { std::slice::from_raw_parts(packets.cast::<Packet>(), count as usize) };
    handler.rewrite(packets, first_index, |rewritten| {
        // SAFETY: they are whole packets.
        unsafe { write(rewritten.as_ptr().cast(), rewritten.len() as u64) }
    });
}
