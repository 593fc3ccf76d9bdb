//! The GPUs' virtual address space: buffers, and which GPU may reach each.
//!
//! A GPU address is never a host pointer, even where the two are equal: it is always translated, and
//! fails unless a buffer there is mapped to the GPU that asks. Buffers do not overlap. Used under the
//! device's lock, by ioctls and by the GPU thread.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};
use std::sync::atomic::{AtomicU32, AtomicU64};

use hsaprof_sim_isa::{BadAddress, Memory};

use crate::arch::GpuIndex;
use crate::host_memory::HostMemory;
use crate::os::Errno;

pub const PAGE_BYTES: u64 = 4096;
/// The end of the address space.
pub const ADDRESS_LIMIT: u64 = 1 << 47;
const CACHED_PAGES: usize = 256;

pub struct Buffer {
    address: u64,
    host: Arc<HostMemory>,
    writable: bool,
    /// One bit for each GPU that the buffer is mapped to.
    mapped_to: AtomicU32,
}

impl Buffer {
    #[inline]
    fn contains(&self, address: u64) -> bool {
        address.wrapping_sub(self.address) < self.host.len()
    }
}

pub struct AddressSpace {
    buffers: BTreeMap<u64, Arc<Buffer>>,
    /// The buffers of recently used pages, by page number. It never holds a removed buffer.
    cache: [Option<Arc<Buffer>>; CACHED_PAGES],
}

impl Default for AddressSpace {
    fn default() -> Self {
        Self {
            buffers: BTreeMap::new(),
            cache: [const { None }; CACHED_PAGES],
        }
    }
}

impl AddressSpace {
    /// Adds a buffer that is mapped to no GPU yet.
    pub fn insert(
        &mut self,
        address: u64,
        host: Arc<HostMemory>,
        writable: bool,
    ) -> Result<(), Errno> {
        let below_end = self.buffers.range(..address + host.len()).next_back();
        if below_end.is_some_and(|(&start, other)| start + other.host.len() > address) {
            return Err(Errno(libc::EADDRINUSE));
        }
        let buffer = Buffer {
            address,
            host,
            writable,
            mapped_to: AtomicU32::new(0),
        };
        self.buffers.insert(address, Arc::new(buffer));
        Ok(())
    }

    /// Takes out the buffer that starts at `address`, and returns its memory.
    pub fn remove(&mut self, address: u64) -> Result<Arc<HostMemory>, Errno> {
        let buffer = self.buffers.remove(&address).ok_or(Errno::INVALID)?;
        for entry in &mut self.cache {
            entry.take_if(|cached| Arc::ptr_eq(cached, &buffer));
        }
        Ok(buffer.host.clone())
    }

    /// Lets `gpu` reach the buffer that starts at `address`, or stops it.
    pub fn set_mapped(&mut self, address: u64, gpu: GpuIndex, mapped: bool) -> Result<(), Errno> {
        let mapped_to = &self.buffers.get(&address).ok_or(Errno::INVALID)?.mapped_to;
        let others = mapped_to.load(Relaxed) & !(1 << gpu.0);
        mapped_to.store(others | u32::from(mapped) << gpu.0, Relaxed);
        Ok(())
    }

    /// Whether any GPU reaches the buffer that starts at `address`.
    pub fn is_mapped(&self, address: u64) -> bool {
        let buffer = self.buffers.get(&address);
        buffer.is_some_and(|buffer| buffer.mapped_to.load(Relaxed) != 0)
    }

    pub fn seen_by(&mut self, gpu: GpuIndex) -> GpuMemory<'_> {
        GpuMemory { space: self, gpu }
    }

    #[inline(always)]
    fn find(&mut self, address: u64) -> Option<&Buffer> {
        let entry = &mut self.cache[(address / PAGE_BYTES) as usize % CACHED_PAGES];
        if !entry
            .as_ref()
            .is_some_and(|buffer| buffer.contains(address))
        {
            *entry = search(&self.buffers, address);
        }
        entry.as_deref()
    }
}

#[cold]
fn search(buffers: &BTreeMap<u64, Arc<Buffer>>, address: u64) -> Option<Arc<Buffer>> {
    let (_, buffer) = buffers.range(..=address).next_back()?;
    buffer.contains(address).then(|| buffer.clone())
}

#[derive(Clone, Copy, PartialEq)]
enum Access {
    Read,
    Write,
}

/// The address space as one GPU sees it.
pub struct GpuMemory<'a> {
    space: &'a mut AddressSpace,
    gpu: GpuIndex,
}

impl GpuMemory<'_> {
    /// The memory behind `address`, and the offset in it.
    #[inline(always)]
    fn translate(
        &mut self,
        address: u64,
        access: Access,
    ) -> Result<(&HostMemory, u64), BadAddress> {
        match self.space.find(address) {
            Some(buffer)
                if buffer.mapped_to.load(Relaxed) & 1 << self.gpu.0 != 0
                    && (buffer.writable || access == Access::Read) =>
            {
                Ok((&buffer.host, address - buffer.address))
            }
            _ => Err(BadAddress(address)),
        }
    }

    /// Like `translate`, for a word that must be aligned. Buffers are whole pages, so it fits.
    #[inline(always)]
    fn translate_word(
        &mut self,
        address: u64,
        size: u64,
        access: Access,
    ) -> Result<(&HostMemory, u64), BadAddress> {
        if !address.is_multiple_of(size) {
            return Err(BadAddress(address));
        }
        self.translate(address, access)
    }

    /// A hint that `address`, which may be any, is about to be written.
    #[inline]
    pub fn prefetch(&mut self, address: u64) {
        if let Ok((host, offset)) = self.translate(address, Access::Write) {
            host.prefetch(offset);
        }
    }

    #[inline(always)]
    pub fn load_u32(&mut self, address: u64) -> Result<u32, BadAddress> {
        let (host, offset) = self.translate_word(address, 4, Access::Read)?;
        Ok(host.u32_at(offset).load(Acquire))
    }

    #[inline(always)]
    pub fn load_u64(&mut self, address: u64) -> Result<u64, BadAddress> {
        let (host, offset) = self.translate_word(address, 8, Access::Read)?;
        Ok(host.u64_at(offset).load(Acquire))
    }

    /// A word that may be written.
    #[inline(always)]
    pub fn u32_at(&mut self, address: u64) -> Result<&AtomicU32, BadAddress> {
        let (host, offset) = self.translate_word(address, 4, Access::Write)?;
        Ok(host.u32_at(offset))
    }

    /// A word that may be written.
    #[inline(always)]
    pub fn u64_at(&mut self, address: u64) -> Result<&AtomicU64, BadAddress> {
        let (host, offset) = self.translate_word(address, 8, Access::Write)?;
        Ok(host.u64_at(offset))
    }

    #[inline(always)]
    pub fn read_array<const N: usize>(&mut self, address: u64) -> Result<[u8; N], BadAddress> {
        let mut bytes = [0; N];
        self.read(address, &mut bytes)?;
        Ok(bytes)
    }
}

impl Memory for GpuMemory<'_> {
    #[inline(always)]
    fn read(&mut self, mut address: u64, mut bytes: &mut [u8]) -> Result<(), BadAddress> {
        loop {
            let (host, offset) = self.translate(address, Access::Read)?;
            let room = host.len() - offset;
            if bytes.len() as u64 <= room {
                host.read(offset, bytes);
                return Ok(());
            }
            let (here, rest) = bytes.split_at_mut(room as usize);
            host.read(offset, here);
            (address, bytes) = (address + room, rest);
        }
    }

    #[inline]
    fn write(&mut self, mut address: u64, mut bytes: &[u8]) -> Result<(), BadAddress> {
        loop {
            let (host, offset) = self.translate(address, Access::Write)?;
            let room = host.len() - offset;
            if bytes.len() as u64 <= room {
                host.write(offset, bytes);
                return Ok(());
            }
            let (here, rest) = bytes.split_at(room as usize);
            host.write(offset, here);
            (address, bytes) = (address + room, rest);
        }
    }

    fn update_u32(&mut self, address: u64, update: &dyn Fn(u32) -> u32) -> Result<u32, BadAddress> {
        let (Ok(old) | Err(old)) = self
            .u32_at(address)?
            .fetch_update(SeqCst, SeqCst, |old| Some(update(old)));
        Ok(old)
    }

    fn update_u64(&mut self, address: u64, update: &dyn Fn(u64) -> u64) -> Result<u64, BadAddress> {
        let (Ok(old) | Err(old)) = self
            .u64_at(address)?
            .fetch_update(SeqCst, SeqCst, |old| Some(update(old)));
        Ok(old)
    }
}
