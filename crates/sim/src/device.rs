//! What ioctls and the GPU thread share: memory and queues, for all GPUs.
//!
//! One lock covers it all, and the GPU thread holds that for one bounded pass at a time, so a buffer
//! or a queue never vanishes under a running command.
//!
//! One sparse file stands for every device file, which leaves `mmap` to the real kernel. A buffer's
//! offset in it is its GPU address, and the doorbell pages and the buffers that have no address lie
//! above all addresses.

use std::collections::BTreeMap;
use std::fs::File;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use crate::arch::{self, GpuIndex};
use crate::events::Events;
use crate::gpu::{Activity, Counters, Doorbell, Gpu, Halt, KernelCache, Queue, QueueLayout};
use crate::host_memory::HostMemory;
use crate::memory::{ADDRESS_LIMIT, AddressSpace, PAGE_BYTES};
use crate::os::{self, Errno};
use crate::settings::Settings;
use crate::vmem::{self, VirtualMemory};

const FILE_BYTES: u64 = 2 * ADDRESS_LIMIT;
const DOORBELL_PAGE_BYTES: u64 = 8192;
const MAX_QUEUES: u32 = (DOORBELL_PAGE_BYTES / 8) as u32;

/// Creates the file behind the device files.
pub fn create_file() -> Result<File> {
    ensure!(
        os::file_size_limit() >= FILE_BYTES,
        "GPU memory is a huge sparse file, which the file size limit forbids; run `ulimit -f unlimited`"
    );
    let file = os::memory_file(c"hsaprof-sim").context("cannot create GPU memory")?;
    file.set_len(FILE_BYTES).context("cannot size GPU memory")?;
    Ok(file)
}

/// ROCm 5.2 takes the low 32 bits of a GPU's first doorbell offset for the place in the page.
fn doorbell_page_offset(gpu: GpuIndex) -> u64 {
    ADDRESS_LIMIT + (u64::from(gpu.0) << 32)
}

/// Fails unless the range is whole pages of the address space.
fn check_range(address: u64, size: u64) -> Result<(), Errno> {
    let fits =
        (1..ADDRESS_LIMIT).contains(&address) && (1..=ADDRESS_LIMIT - address).contains(&size);
    if !fits || !(address | size).is_multiple_of(PAGE_BYTES) {
        return Err(Errno::INVALID);
    }
    Ok(())
}

/// What a buffer is made of.
pub enum Backing {
    /// The GPU's own memory.
    Vram,
    /// Host memory that the driver provides; it also stands in for the page of remapped registers.
    System,
    /// The program's memory.
    Pinned(HostMemory),
    /// The GPU's doorbell page.
    Doorbells,
}

/// What queues work with.
struct Hardware {
    settings: Settings,
    memory: AddressSpace,
    kernels: KernelCache,
    counters: Vec<Counters>,
}

impl Hardware {
    #[inline]
    fn gpu<'a>(
        &'a mut self,
        index: GpuIndex,
        events: &'a Events,
        activity: &'a mut Activity,
    ) -> Gpu<'a> {
        Gpu {
            index,
            arch: self.settings.arch(index),
            settings: &self.settings,
            memory: self.memory.seen_by(index),
            kernels: &mut self.kernels,
            counters: &mut self.counters[index.0 as usize],
            events,
            activity,
        }
    }
}

pub struct Device {
    hardware: Hardware,
    file: Arc<File>,
    pub virtual_memory: VirtualMemory,
    /// The owner and size of each buffer in device memory, by handle.
    vram_buffers: BTreeMap<u64, (GpuIndex, u64)>,
    vram_free: Vec<u64>,
    doorbell_pages: Vec<Arc<HostMemory>>,
    queues: BTreeMap<u32, Queue>,
}

impl Device {
    pub fn new(settings: Settings, file: Arc<File>) -> Result<Self> {
        let doorbell_pages = (0..settings.gpus)
            .map(|gpu| {
                HostMemory::map(
                    &file,
                    doorbell_page_offset(GpuIndex(gpu)),
                    DOORBELL_PAGE_BYTES,
                )
                .map(Arc::new)
            })
            .collect::<Result<_, _>>()
            .context("cannot map the doorbells")?;
        let counters = (0..settings.gpus).map(|gpu| Counters::new(settings.arch(GpuIndex(gpu))));
        Ok(Self {
            file,
            virtual_memory: VirtualMemory::default(),
            vram_buffers: BTreeMap::new(),
            vram_free: vec![arch::VRAM_BYTES; settings.gpus as usize],
            doorbell_pages,
            queues: BTreeMap::new(),
            hardware: Hardware {
                memory: AddressSpace::default(),
                kernels: KernelCache::default(),
                counters: counters.collect(),
                settings,
            },
        })
    }

    /// Creates a buffer at the address that the caller chose, which names it from then on.
    pub fn allocate(
        &mut self,
        gpu: GpuIndex,
        address: u64,
        size: u64,
        backing: Backing,
        writable: bool,
    ) -> Result<(), Errno> {
        check_range(address, size)?;
        let in_vram = self.needs_vram(gpu, size, &backing)?;
        let host = match backing {
            Backing::Vram | Backing::System => {
                Arc::new(HostMemory::map(&self.file, address, size)?)
            }
            Backing::Pinned(host) => Arc::new(host),
            Backing::Doorbells => self.doorbell_pages[gpu.0 as usize].clone(),
        };
        self.hardware.memory.insert(address, host, writable)?;
        if in_vram {
            self.take_vram(gpu, address, size);
        }
        Ok(())
    }

    /// Creates a buffer of the virtual memory API, and returns its handle.
    pub fn allocate_without_address(
        &mut self,
        gpu: GpuIndex,
        size: u64,
        backing: Backing,
    ) -> Result<u64, Errno> {
        if size == 0 || !matches!(backing, Backing::Vram | Backing::System) {
            return Err(Errno::INVALID);
        }
        let in_vram = self.needs_vram(gpu, size, &backing)?;
        let handle = self.virtual_memory.allocate(size)?;
        if in_vram {
            self.take_vram(gpu, handle, size);
        }
        Ok(handle)
    }

    /// Fails if the buffer needs more device memory than is free.
    fn needs_vram(&self, gpu: GpuIndex, size: u64, backing: &Backing) -> Result<bool, Errno> {
        match backing {
            Backing::Vram if size > self.free_vram(gpu) => Err(Errno::NO_MEMORY),
            Backing::Vram => Ok(true),
            _ => Ok(false),
        }
    }

    fn take_vram(&mut self, gpu: GpuIndex, handle: u64, size: u64) {
        self.vram_buffers.insert(handle, (gpu, size));
        self.vram_free[gpu.0 as usize] -= size;
    }

    pub fn free(&mut self, handle: u64) -> Result<(), Errno> {
        let host = if handle >= vmem::FIRST_HANDLE {
            let size = self.virtual_memory.free(handle)?;
            Some(HostMemory::map(&self.file, handle, size)?)
        } else {
            // A doorbell page has other owners, and keeps its contents.
            Arc::into_inner(self.hardware.memory.remove(handle)?)
        };
        if let Some(host) = host {
            host.discard();
        }
        if let Some((gpu, size)) = self.vram_buffers.remove(&handle) {
            self.vram_free[gpu.0 as usize] += size;
        }
        Ok(())
    }

    /// Lets the GPU that has imported a buffer reach a part of it at `address`. ROCr maps the same
    /// part there for every GPU, so they share one entry of the address space.
    pub fn map_import(
        &mut self,
        id: u32,
        offset: u64,
        size: u64,
        address: u64,
    ) -> Result<(), Errno> {
        let import = self.virtual_memory.imported(id)?;
        check_range(address, size)?;
        if offset.saturating_add(size) > import.size {
            return Err(Errno::INVALID);
        }
        if !self.hardware.memory.is_mapped(address) {
            let host = HostMemory::map(&self.file, import.handle + offset, size)?;
            self.hardware.memory.insert(address, Arc::new(host), true)?;
        }
        self.set_mapped(address, import.gpu, true)
    }

    /// Undoes [`Self::map_import`]. The buffer keeps its contents.
    pub fn unmap_import(&mut self, id: u32, address: u64) -> Result<(), Errno> {
        self.set_mapped(address, self.virtual_memory.imported(id)?.gpu, false)?;
        if !self.hardware.memory.is_mapped(address) {
            self.hardware.memory.remove(address)?;
        }
        Ok(())
    }

    pub fn set_mapped(&mut self, address: u64, gpu: GpuIndex, mapped: bool) -> Result<(), Errno> {
        if !mapped {
            self.hardware.kernels.clear();
        }
        self.hardware.memory.set_mapped(address, gpu, mapped)
    }

    pub fn free_vram(&self, gpu: GpuIndex) -> u64 {
        self.vram_free[gpu.0 as usize]
    }

    /// Returns the queue's id and the file offset of its doorbell.
    pub fn create_queue(
        &mut self,
        gpu: GpuIndex,
        layout: QueueLayout,
    ) -> Result<(u32, u64), Errno> {
        let id = (0..MAX_QUEUES)
            .find(|id| !self.queues.contains_key(id))
            .ok_or(Errno::NO_MEMORY)?;
        let slot = 8 * u64::from(id);
        let doorbell = Doorbell::new(self.doorbell_pages[gpu.0 as usize].clone(), slot);
        self.queues.insert(id, Queue::new(gpu, layout, doorbell)?);
        Ok((id, doorbell_page_offset(gpu) + slot))
    }

    /// Removes a queue, and with it any kernel that it is still running.
    pub fn destroy_queue(&mut self, id: u32) -> Result<(), Errno> {
        self.queues.remove(&id).map(drop).ok_or(Errno::INVALID)
    }

    pub fn queue(&mut self, id: u32) -> Result<&mut Queue, Errno> {
        self.queues.get_mut(&id).ok_or(Errno::INVALID)
    }

    pub fn has_queues(&self) -> bool {
        !self.queues.is_empty()
    }

    /// Gives every queue one bounded turn.
    pub fn pass(&mut self, events: &Events) -> Result<Activity> {
        let mut activity = Activity::default();
        for (&id, queue) in &mut self.queues {
            let gpu = queue.gpu();
            queue
                .advance(&mut self.hardware.gpu(gpu, events, &mut activity))
                .context(Origin { gpu, id })?;
        }
        Ok(activity)
    }

    /// Tells the runtime about an error of [`Self::pass`]. Fails if hardware has no such
    /// error, or the runtime does not listen.
    pub fn report(&mut self, error: &anyhow::Error, events: &Events) -> Option<()> {
        let &Origin { gpu, id } = error.downcast_ref()?;
        let mut activity = Activity::default();
        let halt =
            self.queues[&id].report(error, &mut self.hardware.gpu(gpu, events, &mut activity))?;
        for (&other, queue) in &mut self.queues {
            if other == id || halt == Halt::Gpu && queue.gpu() == gpu {
                queue.halt();
            }
        }
        Some(())
    }
}

/// The queue that met an error.
#[derive(Debug)]
struct Origin {
    gpu: GpuIndex,
    id: u32,
}

impl std::fmt::Display for Origin {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "GPU {}, driver queue {}", self.gpu.0, self.id)
    }
}
