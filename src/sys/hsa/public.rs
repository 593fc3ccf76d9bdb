//! The runtime's exported functions, as the program calls them: through every tool's hooks, and
//! whether or not the runtime has loaded us as a tool.

// Symbols become function pointers, and a queue's ring is the runtime's memory.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::ptr::{NonNull, null};
use std::sync::atomic::{AtomicU16, Ordering};
use std::time::{Duration, Instant};

use hsa_sys::table::Functions;
use hsa_sys::*;

use super::{Packet, Result, Runtime};
use crate::sys::os::symbol_behind_us;

/// How long a submission waits for room in a ring.
const RING_TIMEOUT: Duration = Duration::from_secs(10);

/// How the runtime's file name starts.
pub const RUNTIME_FILE: &str = "libhsa-runtime64";

macro_rules! look_up {
    ($table:expr, $($slot:ident),+ $(,)?) => {$(
        let name = std::ffi::CString::new(stringify!($slot).trim_end_matches("_fn"));
        let symbol = symbol_behind_us(&name.unwrap_or_default(), null(), RUNTIME_FILE);
        // SAFETY: a slot has the type of the function that it is named after.
        unsafe { (&raw mut $table.$slot).cast::<Option<NonNull<c_void>>>().write(symbol) };
    )+};
}

/// A queue that the program can use too.
#[derive(Clone, Copy)]
pub struct PublicQueue(*mut hsa_queue_t);

// SAFETY: HSA queues are made for use from any thread.
unsafe impl Send for PublicQueue {}

impl PublicQueue {
    /// # Safety
    ///
    /// The queue outlives every use of the result.
    pub unsafe fn new(queue: *mut hsa_queue_t) -> Option<Self> {
        (!queue.is_null()).then_some(Self(queue))
    }

    pub fn handle(self) -> *mut hsa_queue_t {
        self.0
    }
}

impl Runtime {
    /// Has the functions that counting needs. It fails unless the runtime is started.
    pub fn public() -> Result<Self> {
        let mut functions = Functions::default();
        look_up!(
            functions.core,
            hsa_agent_get_info_fn,
            hsa_iterate_agents_fn,
            hsa_queue_add_write_index_scacq_screl_fn,
            hsa_queue_create_fn,
            hsa_queue_destroy_fn,
            hsa_queue_load_read_index_scacquire_fn,
            hsa_queue_load_write_index_relaxed_fn,
            hsa_signal_destroy_fn,
            hsa_signal_store_screlease_fn,
            hsa_status_string_fn,
            hsa_system_get_info_fn,
            hsa_system_get_major_extension_table_fn,
        );
        look_up!(
            functions.amd,
            hsa_amd_agent_iterate_memory_pools_fn,
            hsa_amd_agent_memory_pool_get_info_fn,
            hsa_amd_agents_allow_access_fn,
            hsa_amd_memory_pool_allocate_fn,
            hsa_amd_memory_pool_free_fn,
            hsa_amd_memory_pool_get_info_fn,
            hsa_amd_signal_create_fn,
        );
        // SAFETY: exported functions check by themselves whether the runtime is started.
        unsafe { Self::new(functions) }
    }

    pub fn create_queue(&self, agent: hsa_agent_t, size: u32) -> Result<PublicQueue> {
        let (create, kind) = (
            self.functions.core.hsa_queue_create_fn,
            HSA_QUEUE_TYPE_MULTI,
        );
        let (mut queue, data, any) = (std::ptr::null_mut(), std::ptr::null_mut(), u32::MAX);
        // SAFETY: without an error callback, its data is unused.
        unsafe { call!(create, agent, size, kind, None, data, any, any, &mut queue) }?;
        Ok(PublicQueue(queue))
    }

    /// # Safety
    ///
    /// It is not used again.
    pub unsafe fn destroy_queue(&self, queue: PublicQueue) {
        // SAFETY: by the caller's promise.
        let _ = unsafe { call!(self.functions.core.hsa_queue_destroy_fn, queue.0) };
    }

    pub fn submit(&self, PublicQueue(queue): PublicQueue, packet: Packet) -> Result {
        let core = &self.functions.core;
        let (Some(reserve), Some(write_index), Some(read_index), Some(ring)) = (
            core.hsa_queue_add_write_index_scacq_screl_fn,
            core.hsa_queue_load_write_index_relaxed_fn,
            core.hsa_queue_load_read_index_scacquire_fn,
            core.hsa_signal_store_screlease_fn,
        ) else {
            return Err(HSA_STATUS_ERROR);
        };
        let start = Instant::now();
        // SAFETY: the queue is alive. The slot is within its ring, and ours once it is reserved and
        // the read index is near enough. Its header is published last.
        unsafe {
            let size = u64::from((*queue).size);
            // A slot that is reserved must be filled, so giving up comes first.
            while write_index(queue) >= read_index(queue) + size {
                if start.elapsed() > RING_TIMEOUT {
                    return Err(HSA_STATUS_ERROR_OUT_OF_RESOURCES);
                }
                std::thread::yield_now();
            }
            let index = reserve(queue, 1);
            while index >= read_index(queue) + size {
                std::thread::yield_now();
            }
            let slot = ((*queue).base_address.cast::<Packet>()).add((index % size) as usize);
            let (from, to) = ((&raw const packet).cast::<u16>(), slot.cast::<u16>());
            to.add(1).copy_from(from.add(1), 31);
            AtomicU16::from_ptr(to).store(packet.header(), Ordering::Release);
            ring((*queue).doorbell_signal, index as i64);
        }
        Ok(())
    }
}
