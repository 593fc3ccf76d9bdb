//! What we use of runtimes newer than the bindings. It was read from AMD's source of 2026,
//! and has not been run against such a runtime.

use std::ffi::c_void;

use crate::{
    hsa_agent_t, hsa_amd_queue_priority_t, hsa_queue_t, hsa_queue_type32_t, hsa_signal_t,
    hsa_status_t,
};

pub type ErrorCallback = Option<unsafe extern "C" fn(hsa_status_t, *mut hsa_queue_t, *mut c_void)>;

pub type AcquireQueue = unsafe extern "C" fn(
    agent: hsa_agent_t,
    kind: hsa_queue_type32_t,
    priority: hsa_amd_queue_priority_t,
    callback: ErrorCallback,
    data: *mut c_void,
    flags: u64,
    out: *mut *mut hsa_queue_t,
) -> hsa_status_t;
pub type ReleaseQueue = unsafe extern "C" fn(*mut hsa_queue_t) -> hsa_status_t;
pub type CreateQueues =
    unsafe extern "C" fn(hsa_agent_t, *mut QueueDescriptor, count: u32) -> hsa_status_t;
pub type CopyBatch = unsafe extern "C" fn(
    operations: *const CopyOperation,
    count: u32,
    dependency_count: u32,
    dependencies: *const hsa_signal_t,
) -> hsa_status_t;

/// Slots of the AMD table beyond the end of the bindings'. What the runtime lacks is `None`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct LaterFunctions {
    pub hsa_amd_counted_queue_acquire_fn: Option<AcquireQueue>,
    pub hsa_amd_counted_queue_release_fn: Option<ReleaseQueue>,
    pub hsa_amd_memory_async_batch_copy_fn: Option<CopyBatch>,
    pub hsa_amd_queue_create_fn: Option<CreateQueues>,
}

impl LaterFunctions {
    /// Of each field, in order.
    pub(crate) const SLOTS: [usize; 4] = [76, 77, 78, 86];
}

/// An attribute of `hsa_amd_queue_get_info`: how many counted queues share the hardware queue.
pub const HSA_QUEUE_INFO_USE_COUNT: u32 = 2;

/// One request to `hsa_amd_queue_create`. From `cu_mask` on, the fields are a compute queue's.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct QueueDescriptor {
    pub version: u16,
    pub flags: u16,
    pub engine: u8,
    pub reserved: [u8; 3],
    pub ring_bytes: u32,
    pub priority: hsa_amd_queue_priority_t,
    pub callback: ErrorCallback,
    pub callback_data: *mut c_void,
    /// The result, or null.
    pub queue: *mut hsa_queue_t,
    pub cu_mask: *const u32,
    pub kind: hsa_queue_type32_t,
    pub private_segment_size: u32,
    pub cu_mask_bits: u32,
    pub rest: [u32; 9],
}

impl QueueDescriptor {
    /// The one with this layout.
    pub const VERSION: u16 = 1;
    pub const COMPUTE_ENGINE: u8 = 0;
}

const _: () = assert!(size_of::<QueueDescriptor>() == 96);

/// One operation of `hsa_amd_memory_async_batch_copy`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct CopyOperation {
    pub version: u16,
    pub kind: u16,
    /// Unless this is 0, the destination and its agent are each the address of a list. So are the
    /// source and the size, except in a broadcast.
    pub entries: u16,
    pub traffic_class: u16,
    pub completion_signal: hsa_signal_t,
    pub source: u64,
    pub source_agent: hsa_agent_t,
    pub destination_agent: u64,
    pub destination: u64,
    pub size: u64,
    pub rest: [u64; 9],
}

impl CopyOperation {
    /// The one with this layout.
    pub const VERSION: u16 = 1;
    pub const BROADCAST: u16 = 1;
    /// Exchanges two ranges. Kinds above it hold the addresses of pointers to their ranges.
    pub const SWAP: u16 = 2;
}

const _: () = assert!(size_of::<CopyOperation>() == 128);
