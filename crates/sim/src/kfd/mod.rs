//! The ioctls of `/dev/kfd`: raw arguments in, calls on the driver out. Runs on the caller's thread.
//!
//! An ioctl that is not listed fails with `EINVAL`, as on a kernel that lacks it.

#![allow(unsafe_code)]

mod args;

use std::ffi::{c_ulong, c_void};
use std::os::fd::IntoRawFd;
use std::time::Duration;

use crate::arch::{GpuIndex, LDS_APERTURE, SCRATCH_APERTURE};
use crate::clock;
use crate::device::Backing;
use crate::driver::Driver;
use crate::events::{EventKind, Watch};
use crate::gpu::{QueueKind, QueueLayout};
use crate::host_memory::HostMemory;
use crate::memory::{ADDRESS_LIMIT, PAGE_BYTES};
use crate::os::{self, Errno};

/// The first version on which ROCr offers the virtual memory API.
const VERSION: args::Version = args::Version {
    major: 1,
    minor: 15,
};

/// Whether a request is of KFD's type. Other drivers share it, so the descriptor decides.
pub fn is_request(request: c_ulong) -> bool {
    (request >> 8) as u8 == b'K'
}

/// One call. Holding it means that its argument, and any pointer in that, is as the ioctl defines.
pub struct Ioctl {
    request: c_ulong,
    argument: *mut c_void,
}

impl Ioctl {
    /// # Safety
    /// `argument` must be valid for `request`, and the caller's alone until the call ends.
    pub unsafe fn new(request: c_ulong, argument: *mut c_void) -> Self {
        Self { request, argument }
    }

    /// The argument, or its start. `T` must be made of integers.
    fn args<T>(&mut self) -> Result<&mut T, Errno> {
        let size = (self.request >> 16 & 0x3fff) as usize;
        let argument = self.argument.cast::<T>();
        if size < size_of::<T>() || !argument.is_aligned() {
            return Err(Errno::INVALID);
        }
        // SAFETY: by `new` the argument has the size that the request states, and any bits are a `T`.
        unsafe { argument.as_mut() }.ok_or(Errno(libc::EFAULT))
    }

    pub fn answer(mut self, driver: &'static Driver) -> Result<(), Errno> {
        match self.request as u8 {
            args::GET_VERSION => self.args().map(|version| *version = VERSION),
            args::GET_PROCESS_APERTURES_NEW => apertures(driver, self.args()?),
            args::GET_CLOCK_COUNTERS => clock_counters(driver, self.args()?),
            args::GET_TILE_CONFIG => self.args().map(no_tiling),
            args::SET_XNACK_MODE => xnack_mode(self.args()?),
            args::RUNTIME_ENABLE => self.args().map(enable_runtime),
            // The GPU has no use for cache policies, trap handlers or the address of scratch memory.
            args::ACQUIRE_VM
            | args::SET_MEMORY_POLICY
            | args::SET_SCRATCH_BACKING_VA
            | args::SET_TRAP_HANDLER => Ok(()),

            args::ALLOC_MEMORY_OF_GPU => allocate(driver, self.args()?),
            args::FREE_MEMORY_OF_GPU => driver.device().free(*self.args()?),
            args::MAP_MEMORY_TO_GPU => set_mapped(driver, self.args()?, true),
            args::UNMAP_MEMORY_FROM_GPU => set_mapped(driver, self.args()?, false),
            args::AVAILABLE_MEMORY => available_memory(driver, self.args()?),
            args::EXPORT_DMABUF => export(driver, self.args()?),

            args::CREATE_QUEUE => create_queue(driver, self.args()?),
            args::DESTROY_QUEUE => driver.device().destroy_queue(*self.args()?),
            args::UPDATE_QUEUE => update_queue(driver, self.args()?),
            args::SET_CU_MASK => driver.device().queue(*self.args()?).map(drop),
            args::ALLOC_QUEUE_GWS => allocate_gws(driver, self.args()?),

            args::CREATE_EVENT => create_event(driver, self.args()?),
            args::DESTROY_EVENT => driver.events.destroy(*self.args()?),
            args::SET_EVENT => driver.events.set(*self.args()?),
            args::RESET_EVENT => driver.events.reset(*self.args()?),
            args::WAIT_EVENTS => wait_events(driver, self.args()?),
            _ => Err(Errno::INVALID),
        }
    }
}

/// An array that an argument points to.
///
/// # Safety
/// Unless null, `address` must hold `len` values that nothing else uses during the ioctl.
unsafe fn array<'a, T>(address: u64, len: u32) -> Result<&'a mut [T], Errno> {
    let first = address as *mut T;
    if len == 0 {
        Ok(&mut [])
    } else if first.is_null() || !first.is_aligned() {
        Err(Errno(libc::EFAULT))
    } else {
        // SAFETY: the caller's promise.
        Ok(unsafe { std::slice::from_raw_parts_mut(first, len as usize) })
    }
}

fn apertures(driver: &Driver, args: &mut args::ProcessApertures) -> Result<(), Errno> {
    let gpus = driver.settings.gpus;
    // SAFETY: the ioctl defines this array.
    let entries = unsafe { array(args.apertures_ptr, args.num_of_nodes.min(gpus)) }?;
    for (gpu, entry) in (0..).map(GpuIndex).zip(entries.iter_mut()) {
        *entry = args::DeviceApertures {
            lds: [LDS_APERTURE, LDS_APERTURE + 0xffff_ffff],
            scratch: [SCRATCH_APERTURE, SCRATCH_APERTURE + 0xffff_ffff],
            gpuvm: [0x10000, ADDRESS_LIMIT - 1],
            gpu_id: gpu.id(),
        };
    }
    // With no room given, the question is how much is needed.
    args.num_of_nodes = if entries.is_empty() {
        gpus
    } else {
        entries.len() as u32
    };
    Ok(())
}

fn clock_counters(driver: &Driver, args: &mut args::ClockCounters) -> Result<(), Errno> {
    let now_ns = clock::now_ns();
    // The runtime names the CPU when it wants only the system clock.
    args.gpu_clock_counter = driver.gpu(args.gpu_id).map_or(0, |gpu| {
        clock::ticks(gpu, driver.settings.faults.drift_ppm, now_ns)
    });
    args.cpu_clock_counter = os::clock_ns(libc::CLOCK_MONOTONIC_RAW);
    args.system_clock_counter = now_ns;
    args.system_clock_freq = 1_000_000_000;
    Ok(())
}

fn no_tiling(args: &mut args::TileConfig) {
    args.num_tile_configs = 0;
    args.num_macro_tile_configs = 0;
}

/// There is never a debugger to tell. ROCr 7.2 cannot start a second time where this call fails.
fn enable_runtime(args: &mut args::RuntimeEnable) {
    /// Otherwise ROCr would try to write the GPU's core dump itself.
    const DUMPS_CORE: u32 = 1 << 31;
    args.capabilities_mask = DUMPS_CORE;
}

/// Page faults are never retried. A negative mode asks for the current one.
fn xnack_mode(enabled: &mut i32) -> Result<(), Errno> {
    if *enabled > 0 {
        return Err(Errno(libc::EPERM));
    }
    *enabled = 0;
    Ok(())
}

fn allocate(driver: &Driver, args: &mut args::AllocMemory) -> Result<(), Errno> {
    let gpu = driver.gpu(args.gpu_id)?;
    let size = args
        .size
        .checked_next_multiple_of(PAGE_BYTES)
        .ok_or(Errno::INVALID)?;
    let backing = match args.flags & args::MEMORY_KIND_MASK {
        args::MEMORY_VRAM => Backing::Vram,
        args::MEMORY_GTT | args::MEMORY_MMIO_REMAP => Backing::System,
        args::MEMORY_DOORBELL => Backing::Doorbells,
        args::MEMORY_USERPTR if os::is_mapped(args.mmap_offset, size) => {
            // SAFETY: by pinning the range, the program has promised it to the GPU.
            Backing::Pinned(unsafe { HostMemory::pinned(args.mmap_offset, size) })
        }
        args::MEMORY_USERPTR => return Err(Errno(libc::EFAULT)),
        _ => return Err(Errno::INVALID),
    };
    let writable = args.flags & args::MEMORY_WRITABLE != 0;
    let mut device = driver.device();
    args.handle = if args.va_addr == 0 {
        device.allocate_without_address(gpu, size, backing)?
    } else {
        device.allocate(gpu, args.va_addr, size, backing, writable)?;
        args.va_addr
    };
    args.mmap_offset = args.handle;
    Ok(())
}

fn export(driver: &Driver, args: &mut args::ExportDmabuf) -> Result<(), Errno> {
    args.dmabuf_fd = driver.export(args.handle)?.into_raw_fd();
    Ok(())
}

fn set_mapped(driver: &Driver, args: &mut args::MapMemory, mapped: bool) -> Result<(), Errno> {
    // SAFETY: the ioctl defines this array.
    let ids = unsafe { array::<u32>(args.device_ids_array_ptr, args.n_devices) }?;
    let mut device = driver.device();
    for &id in ids.iter().skip(args.n_success as usize) {
        device.set_mapped(args.handle, driver.gpu(id)?, mapped)?;
        args.n_success += 1;
    }
    Ok(())
}

fn available_memory(driver: &Driver, args: &mut args::AvailableMemory) -> Result<(), Errno> {
    args.available = driver.device().free_vram(driver.gpu(args.gpu_id)?);
    Ok(())
}

fn create_queue(driver: &'static Driver, args: &mut args::CreateQueue) -> Result<(), Errno> {
    let layout = QueueLayout {
        kind: match args.queue_type {
            args::QUEUE_TYPE_COMPUTE_AQL => QueueKind::Aql,
            args::QUEUE_TYPE_SDMA => QueueKind::Sdma,
            _ => return Err(Errno(libc::ENOTSUP)),
        },
        ring_address: args.ring_base_address,
        ring_bytes: args.ring_size.into(),
        read_index_address: args.read_pointer_address,
        write_index_address: args.write_pointer_address,
        save_area_address: args.ctx_save_restore_address,
    };
    let gpu = driver.gpu(args.gpu_id)?;
    (args.queue_id, args.doorbell_offset) = driver.device().create_queue(gpu, layout)?;
    driver.wake();
    Ok(())
}

/// ROCr calls this to suspend a queue, to resume it and to change its priority, which has no effect.
fn update_queue(driver: &Driver, args: &mut args::UpdateQueue) -> Result<(), Errno> {
    let suspended = args.queue_percentage == 0 || args.ring_base_address == 0;
    driver
        .device()
        .queue(args.queue_id)?
        .set_suspended(suspended);
    Ok(())
}

fn allocate_gws(driver: &Driver, args: &mut args::AllocQueueGws) -> Result<(), Errno> {
    args.first_gws = 0;
    driver.device().queue(args.queue_id).map(drop)
}

fn create_event(driver: &Driver, args: &mut args::CreateEvent) -> Result<(), Errno> {
    let kind = match args.event_type {
        args::EVENT_TYPE_SIGNAL | args::EVENT_TYPE_DEBUG => EventKind::Signal,
        args::EVENT_TYPE_MEMORY => EventKind::Memory,
        _ => EventKind::Other,
    };
    args.event_id = driver.events.create(kind, args.auto_reset != 0)?;
    args.event_slot_index = args.event_id;
    args.event_trigger_data = args.event_id;
    // The runtime brings its own mailbox page and never maps this offset, but takes 0 for "none".
    args.event_page_offset = u64::from(kind == EventKind::Signal) << 63;
    Ok(())
}

fn wait_events(driver: &Driver, args: &mut args::WaitEvents) -> Result<(), Errno> {
    // SAFETY: the ioctl defines this array.
    let events = unsafe { array::<args::EventData>(args.events_ptr, args.num_events) }?;
    let mut watches: Vec<_> = events
        .iter()
        .map(|event| Watch {
            id: event.event_id,
            age: event.age(),
        })
        .collect();
    let timeout = match args.timeout_ms {
        u32::MAX => Duration::MAX,
        ms => Duration::from_millis(ms.into()),
    };
    let outcome = driver
        .events
        .wait(&mut watches, args.wait_for_all != 0, timeout);
    for (event, watch) in events.iter_mut().zip(watches) {
        event.set_age(watch.age);
        if let Some(fault) = driver.events.fault(event.event_id) {
            event.memory_exception = args::MemoryException {
                failure: [fault.not_present.into(), fault.read_only.into(), 0, 0],
                va: fault.page,
                gpu_id: fault.gpu.id(),
                error_type: 0,
            };
        }
    }
    args.wait_result = match outcome {
        Ok(true) => args::WAIT_RESULT_COMPLETE,
        Ok(false) => args::WAIT_RESULT_TIMEOUT,
        Err(_) => args::WAIT_RESULT_FAIL,
    };
    outcome.map(drop)
}
