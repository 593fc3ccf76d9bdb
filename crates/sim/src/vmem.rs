//! The buffers of the virtual memory API, which `hipMallocAsync` uses. Under the device's lock.
//!
//! Such a buffer has no address of its own. ROCr allocates it from KFD, exports it as a descriptor,
//! imports that into libdrm for each GPU that is to reach it, and maps the import where it likes.

use std::collections::BTreeMap;

use crate::arch::GpuIndex;
use crate::memory::ADDRESS_LIMIT;
use crate::os::Errno;

/// A buffer's handle is its offset in the device's file. They lie above the doorbells.
pub const FIRST_HANDLE: u64 = ADDRESS_LIMIT + ADDRESS_LIMIT / 2;

/// A buffer, as libdrm knows it on one GPU.
#[derive(Clone, Copy)]
pub struct Import {
    pub gpu: GpuIndex,
    pub handle: u64,
    pub size: u64,
}

#[derive(Default)]
pub struct VirtualMemory {
    /// The size of each buffer, by handle.
    sizes: BTreeMap<u64, u64>,
    imports: BTreeMap<u32, Import>,
}

impl VirtualMemory {
    /// Returns the new buffer's handle.
    pub fn allocate(&mut self, size: u64) -> Result<u64, Errno> {
        let last = self.sizes.last_key_value();
        let handle = last.map_or(FIRST_HANDLE, |(handle, size)| handle + size);
        if size > 2 * ADDRESS_LIMIT - handle {
            return Err(Errno::NO_MEMORY);
        }
        self.sizes.insert(handle, size);
        Ok(handle)
    }

    /// Returns the size that the buffer had.
    pub fn free(&mut self, handle: u64) -> Result<u64, Errno> {
        self.sizes.remove(&handle).ok_or(Errno::INVALID)
    }

    pub fn size(&self, handle: u64) -> Result<u64, Errno> {
        self.sizes.get(&handle).copied().ok_or(Errno::INVALID)
    }

    /// Returns the import's id, which is never 0.
    pub fn import(&mut self, gpu: GpuIndex, handle: u64) -> Result<u32, Errno> {
        let size = self.size(handle)?;
        let last = self.imports.keys().next_back().unwrap_or(&0);
        let id = last.checked_add(1).ok_or(Errno::NO_MEMORY)?;
        self.imports.insert(id, Import { gpu, handle, size });
        Ok(id)
    }

    pub fn imported(&self, id: u32) -> Result<Import, Errno> {
        self.imports.get(&id).copied().ok_or(Errno::INVALID)
    }

    pub fn release(&mut self, id: u32) -> Result<(), Errno> {
        self.imports.remove(&id).map(drop).ok_or(Errno::INVALID)
    }
}
