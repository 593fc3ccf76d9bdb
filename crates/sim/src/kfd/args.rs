//! The ioctls' numbers and arguments, as in Linux's `kfd_ioctl.h`. Plain data.
//!
//! Arguments grow at the end from one driver version to the next, so each struct here stops after
//! the last field that the simulator uses.

pub const GET_VERSION: u8 = 0x01;
pub const CREATE_QUEUE: u8 = 0x02;
pub const DESTROY_QUEUE: u8 = 0x03;
pub const SET_MEMORY_POLICY: u8 = 0x04;
pub const GET_CLOCK_COUNTERS: u8 = 0x05;
pub const UPDATE_QUEUE: u8 = 0x07;
pub const CREATE_EVENT: u8 = 0x08;
pub const DESTROY_EVENT: u8 = 0x09;
pub const SET_EVENT: u8 = 0x0a;
pub const RESET_EVENT: u8 = 0x0b;
pub const WAIT_EVENTS: u8 = 0x0c;
pub const SET_SCRATCH_BACKING_VA: u8 = 0x11;
pub const GET_TILE_CONFIG: u8 = 0x12;
pub const SET_TRAP_HANDLER: u8 = 0x13;
pub const GET_PROCESS_APERTURES_NEW: u8 = 0x14;
pub const ACQUIRE_VM: u8 = 0x15;
pub const ALLOC_MEMORY_OF_GPU: u8 = 0x16;
pub const FREE_MEMORY_OF_GPU: u8 = 0x17;
pub const MAP_MEMORY_TO_GPU: u8 = 0x18;
pub const UNMAP_MEMORY_FROM_GPU: u8 = 0x19;
pub const SET_CU_MASK: u8 = 0x1a;
pub const ALLOC_QUEUE_GWS: u8 = 0x1e;
pub const SET_XNACK_MODE: u8 = 0x21;
pub const AVAILABLE_MEMORY: u8 = 0x23;
pub const EXPORT_DMABUF: u8 = 0x24;
pub const RUNTIME_ENABLE: u8 = 0x25;

pub const QUEUE_TYPE_SDMA: u32 = 1;
pub const QUEUE_TYPE_COMPUTE_AQL: u32 = 2;
pub const EVENT_TYPE_SIGNAL: u32 = 0;
pub const EVENT_TYPE_DEBUG: u32 = 5;
pub const EVENT_TYPE_MEMORY: u32 = 8;
pub const WAIT_RESULT_COMPLETE: u32 = 0;
pub const WAIT_RESULT_TIMEOUT: u32 = 1;
pub const WAIT_RESULT_FAIL: u32 = 2;

pub const MEMORY_KIND_MASK: u32 = 0x1f;
pub const MEMORY_VRAM: u32 = 1 << 0;
pub const MEMORY_GTT: u32 = 1 << 1;
pub const MEMORY_USERPTR: u32 = 1 << 2;
pub const MEMORY_DOORBELL: u32 = 1 << 3;
pub const MEMORY_MMIO_REMAP: u32 = 1 << 4;
pub const MEMORY_WRITABLE: u32 = 1 << 31;

#[repr(C)]
pub struct Version {
    pub major: u32,
    pub minor: u32,
}

#[repr(C)]
pub struct CreateQueue {
    pub ring_base_address: u64,
    pub write_pointer_address: u64,
    pub read_pointer_address: u64,
    pub doorbell_offset: u64,
    pub ring_size: u32,
    pub gpu_id: u32,
    pub queue_type: u32,
    pub queue_percentage: u32,
    pub queue_priority: u32,
    pub queue_id: u32,
    pub eop_buffer_address: u64,
    pub eop_buffer_size: u64,
    pub ctx_save_restore_address: u64,
}

#[repr(C)]
pub struct RuntimeEnable {
    pub r_debug: u64,
    pub mode_mask: u32,
    pub capabilities_mask: u32,
}

#[repr(C)]
pub struct UpdateQueue {
    pub ring_base_address: u64,
    pub queue_id: u32,
    pub ring_size: u32,
    pub queue_percentage: u32,
}

#[repr(C)]
pub struct AllocQueueGws {
    pub queue_id: u32,
    pub num_gws: u32,
    pub first_gws: u32,
}

#[repr(C)]
pub struct ClockCounters {
    pub gpu_clock_counter: u64,
    pub cpu_clock_counter: u64,
    pub system_clock_counter: u64,
    pub system_clock_freq: u64,
    pub gpu_id: u32,
}

#[repr(C)]
pub struct CreateEvent {
    pub event_page_offset: u64,
    pub event_trigger_data: u32,
    pub event_type: u32,
    pub auto_reset: u32,
    pub node_id: u32,
    pub event_id: u32,
    pub event_slot_index: u32,
}

#[repr(C)]
pub struct WaitEvents {
    pub events_ptr: u64,
    pub num_events: u32,
    pub wait_for_all: u32,
    pub timeout_ms: u32,
    pub wait_result: u32,
}

/// An element of [`WaitEvents::events_ptr`].
#[repr(C)]
pub struct EventData {
    /// For a signal event, its first two words are the age that the caller last saw.
    pub memory_exception: MemoryException,
    pub extension_ptr: u64,
    pub event_id: u32,
}

impl EventData {
    pub fn age(&self) -> u64 {
        let [low, high, ..] = self.memory_exception.failure.map(u64::from);
        low | high << 32
    }

    pub fn set_age(&mut self, age: u64) {
        self.memory_exception.failure[..2].copy_from_slice(&[age as u32, (age >> 32) as u32]);
    }
}

#[repr(C)]
pub struct MemoryException {
    /// Not present, read-only, not executable, imprecise.
    pub failure: [u32; 4],
    pub va: u64,
    pub gpu_id: u32,
    pub error_type: u32,
}

#[repr(C)]
pub struct TileConfig {
    pub tile_config_ptr: u64,
    pub macro_tile_config_ptr: u64,
    pub num_tile_configs: u32,
    pub num_macro_tile_configs: u32,
}

#[repr(C)]
pub struct ProcessApertures {
    pub apertures_ptr: u64,
    pub num_of_nodes: u32,
}

/// An element of [`ProcessApertures::apertures_ptr`]. Each range is its first and last address.
#[repr(C)]
pub struct DeviceApertures {
    pub lds: [u64; 2],
    pub scratch: [u64; 2],
    pub gpuvm: [u64; 2],
    pub gpu_id: u32,
}

#[repr(C)]
pub struct AllocMemory {
    pub va_addr: u64,
    pub size: u64,
    pub handle: u64,
    /// Where to map the buffer from. For pinned memory it is an input: the host address.
    pub mmap_offset: u64,
    pub gpu_id: u32,
    pub flags: u32,
}

#[repr(C)]
pub struct MapMemory {
    pub handle: u64,
    pub device_ids_array_ptr: u64,
    pub n_devices: u32,
    pub n_success: u32,
}

#[repr(C)]
pub struct AvailableMemory {
    pub available: u64,
    pub gpu_id: u32,
}

#[repr(C)]
pub struct ExportDmabuf {
    pub handle: u64,
    pub flags: u32,
    pub dmabuf_fd: i32,
}
