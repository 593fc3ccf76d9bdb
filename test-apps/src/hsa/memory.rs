//! Buffers of 32-bit words in system memory and in GPU memory.

#![allow(unsafe_code)]

use std::ffi::c_void;
use std::ptr::{self, null, null_mut};
use std::slice;
use std::sync::atomic::{AtomicU32, Ordering};

use anyhow::{Context, Result};
use hsa_sys::*;

use super::api::{call, checked, collect, output};
use super::{Gpu, Signal};

/// Fine-grained system memory that the GPU can reach. It can hold kernel arguments.
pub struct HostBuffer<'r>(Allocation<'r>);

/// The GPU's own memory, which the host reaches only by copying.
pub struct DeviceBuffer<'r>(Allocation<'r>);

struct Allocation<'r> {
    gpu: Gpu<'r>,
    owner: hsa_agent_t,
    address: usize,
    words: usize,
}

impl<'r> Gpu<'r> {
    pub fn host_buffer(self, words: &[u32]) -> Result<HostBuffer<'r>> {
        // A machine has one CPU agent per NUMA node, and a node may have no memory.
        let cpus = self.runtime.agents(HSA_DEVICE_TYPE_CPU)?;
        let flag = HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT;
        let allocation = Allocation::new(self, &cpus, flag, words.len())
            .context("cannot allocate system memory for the GPU")?;
        let start = allocation.pointer();
        // SAFETY: the allocation is new, in system memory, and as long as `words`.
        unsafe {
            checked!(amd.hsa_amd_agents_allow_access_fn(1, &self.agent, null(), start))?;
            ptr::copy_nonoverlapping(words.as_ptr(), start.cast(), words.len());
        }
        Ok(HostBuffer(allocation))
    }

    pub fn device_buffer(self, words: &[u32]) -> Result<DeviceBuffer<'r>> {
        let flag = HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED;
        let allocation = Allocation::new(self, &[self.agent], flag, words.len())
            .context("cannot allocate GPU memory")?;
        allocation.copy_from(&self.host_buffer(words)?.0)?;
        Ok(DeviceBuffer(allocation))
    }
}

impl HostBuffer<'_> {
    pub fn address(&self) -> u64 {
        self.0.address as u64
    }

    pub fn load(&self, index: usize) -> u32 {
        self.words()[index].load(Ordering::Acquire)
    }

    pub fn store(&self, index: usize, value: u32) {
        self.words()[index].store(value, Ordering::Release);
    }

    fn words(&self) -> &[AtomicU32] {
        // SAFETY: the allocation is this long, aligned to a page, and was initialised.
        unsafe { slice::from_raw_parts(self.0.pointer().cast(), self.0.words) }
    }
}

impl DeviceBuffer<'_> {
    pub fn address(&self) -> u64 {
        self.0.address as u64
    }

    pub fn read(&self) -> Result<Vec<u32>> {
        let host = self.0.gpu.host_buffer(&vec![0; self.0.words])?;
        host.0.copy_from(&self.0)?;
        Ok((0..self.0.words).map(|index| host.load(index)).collect())
    }
}

impl DeviceBuffer<'static> {
    /// Does not wait, so both buffers must last.
    pub fn start_copy_to(&'static self, host: &'static HostBuffer, done: &Signal) -> Result<()> {
        host.0.start_copy_from(&self.0, done)
    }
}

impl<'r> Allocation<'r> {
    /// Allocates from the first pool of `owners` that has `flag`.
    fn new(gpu: Gpu<'r>, owners: &[hsa_agent_t], flag: u32, words: usize) -> Result<Self> {
        for &owner in owners {
            if let Some(pool) = find_pool(owner, flag)? {
                let mut start = null_mut();
                // SAFETY: the pool came from the runtime.
                unsafe {
                    checked!(amd.hsa_amd_memory_pool_allocate_fn(pool, 4 * words, 0, &mut start))
                }?;
                return Ok(Self {
                    gpu,
                    owner,
                    address: start.expose_provenance(),
                    words,
                });
            }
        }
        anyhow::bail!("the runtime offers no memory pool with the flag {flag:#x}")
    }

    fn pointer(&self) -> *mut c_void {
        ptr::with_exposed_provenance_mut(self.address)
    }

    fn copy_from(&self, source: &Self) -> Result<()> {
        let done = self.gpu.signal(1)?;
        self.start_copy_from(source, &done)?;
        done.wait()
    }

    fn start_copy_from(&self, source: &Self, done: &Signal) -> Result<()> {
        assert_eq!(self.words, source.words);
        let (to, from, bytes) = (self.pointer(), source.pointer(), 4 * self.words);
        // SAFETY: both allocations are `bytes` long, and each caller keeps them until the copy ends.
        unsafe {
            checked!(amd.hsa_amd_memory_async_copy_fn(
                to,
                self.owner,
                from,
                source.owner,
                bytes,
                0,
                null(),
                done.raw
            ))
        }
    }
}

impl Drop for Allocation<'_> {
    fn drop(&mut self) {
        // SAFETY: the pointer came from a pool, and this is its last use.
        unsafe { call!(amd.hsa_amd_memory_pool_free_fn(self.pointer())) };
    }
}

fn find_pool(owner: hsa_agent_t, flag: u32) -> Result<Option<hsa_amd_memory_pool_t>> {
    let mut pools = Vec::<hsa_amd_memory_pool_t>::new();
    let list = output(&mut pools);
    // SAFETY: `collect` gets a vector of the items that this iteration yields.
    unsafe { checked!(amd.hsa_amd_agent_iterate_memory_pools_fn(owner, Some(collect), list)) }?;
    for pool in pools {
        let info = |attribute| {
            let mut value = 0u64;
            // SAFETY: no attribute asked for is wider than `value`, whose low bytes come first.
            unsafe {
                checked!(amd.hsa_amd_memory_pool_get_info_fn(pool, attribute, output(&mut value)))
            }
            .map(|()| value)
        };
        // Flags exist only in the global segment. New releases add flags, so test one bit.
        if info(HSA_AMD_MEMORY_POOL_INFO_SEGMENT)? == u64::from(HSA_AMD_SEGMENT_GLOBAL)
            && info(HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS)? & u64::from(flag) != 0
            && info(HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_ALLOWED)? != 0
            && info(HSA_AMD_MEMORY_POOL_INFO_SIZE)? != 0
        {
            return Ok(Some(pool));
        }
    }
    Ok(None)
}
