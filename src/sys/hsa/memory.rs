//! Host memory that a GPU may use.

// Calls through the runtime's function pointers, and memory that the runtime allocated.
#![allow(unsafe_code)]

use std::ffi::c_void;

use hsa_sys::*;

use super::runtime::push;
use super::{Agent, Result, Runtime};

/// `HSA_AMD_MEMORY_POOL_EXECUTABLE_FLAG`. ROCr 5.2 refuses it, and newer drivers may need it.
const EXECUTABLE: u32 = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Usage {
    /// The CPU writes it, and the command processor executes it.
    Commands,
    /// Uncached, so that the CPU sees what the GPU writes.
    Output,
}

/// It is freed only by [`Runtime::free`], since the GPU may outlive any owner.
pub struct HostMemory {
    address: *mut c_void,
    bytes: usize,
}

// SAFETY: the memory belongs to no thread.
unsafe impl Send for HostMemory {}

impl HostMemory {
    pub fn address(&self) -> *mut c_void {
        self.address
    }

    /// Only while the GPU is not using it.
    pub fn words(&mut self) -> &mut [u32] {
        // SAFETY: the allocation has this size, and is aligned to a page.
        unsafe { std::slice::from_raw_parts_mut(self.address.cast(), self.bytes / 4) }
    }
}

impl Runtime {
    /// Zeroed memory from a pool of `cpus`, with access granted to `gpu`.
    pub fn allocate(
        &self,
        cpus: &[Agent],
        gpu: hsa_agent_t,
        bytes: usize,
        usage: Usage,
    ) -> Result<HostMemory> {
        let pools = cpus.iter().flat_map(|cpu| self.pools(cpu.handle));
        let usable = pools.filter(|&pool| {
            let info = |attribute| self.pool_info(pool, attribute);
            info(HSA_AMD_MEMORY_POOL_INFO_SEGMENT) == HSA_AMD_SEGMENT_GLOBAL
                && info(HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_ALLOWED) != 0
                && self.pool_access(gpu, pool) != HSA_AMD_MEMORY_POOL_ACCESS_NEVER_ALLOWED
        });
        let is_second_best = |&pool: &hsa_amd_memory_pool_t| {
            let flags = self.pool_info(pool, HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS);
            let is_kernarg = flags & HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT != 0;
            let is_coarse = flags & HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED != 0;
            (is_kernarg != (usage == Usage::Output), is_coarse)
        };
        let pool = usable
            .min_by_key(is_second_best)
            .ok_or(HSA_STATUS_ERROR_OUT_OF_RESOURCES)?;

        let amd = &self.functions.amd;
        let (bytes, mut address) = (bytes.max(1).next_multiple_of(4096), std::ptr::null_mut());
        let allocate = amd.hsa_amd_memory_pool_allocate_fn;
        // SAFETY: the pool came from the runtime, and the output is a pointer.
        unsafe {
            call!(allocate, pool, bytes, EXECUTABLE, &mut address)
                .or_else(|_| call!(allocate, pool, bytes, 0, &mut address))?;
        }
        let mut memory = HostMemory { address, bytes };
        let allow = amd.hsa_amd_agents_allow_access_fn;
        // SAFETY: one agent is listed, and the memory has just been allocated.
        if let Err(status) = unsafe { call!(allow, 1, &gpu, std::ptr::null(), address) } {
            self.free(memory);
            return Err(status);
        }
        memory.words().fill(0);
        Ok(memory)
    }

    /// Once the GPU is done with it.
    pub fn free(&self, memory: HostMemory) {
        let free = self.functions.amd.hsa_amd_memory_pool_free_fn;
        // SAFETY: it came from `allocate`, and this consumes it.
        let _ = unsafe { call!(free, memory.address) };
    }

    /// For attributes of at most four bytes. 0 on failure.
    pub fn pool_info(&self, pool: hsa_amd_memory_pool_t, attribute: u32) -> u32 {
        let (get, mut value) = (self.functions.amd.hsa_amd_memory_pool_get_info_fn, 0u64);
        // SAFETY: the runtime validates the handle, and the output is large enough.
        let _ = unsafe { call!(get, pool, attribute, (&raw mut value).cast()) };
        value as u32
    }

    pub fn pool_access(&self, agent: hsa_agent_t, pool: hsa_amd_memory_pool_t) -> u32 {
        let get = self.functions.amd.hsa_amd_agent_memory_pool_get_info_fn;
        let (attribute, mut value) = (HSA_AMD_AGENT_MEMORY_POOL_INFO_ACCESS, 0u32);
        // SAFETY: the runtime validates the handles, and the attribute is an enum.
        let _ = unsafe { call!(get, agent, pool, attribute, (&raw mut value).cast()) };
        value
    }

    fn pools(&self, agent: hsa_agent_t) -> Vec<hsa_amd_memory_pool_t> {
        let mut pools = Vec::new();
        let iterate = self.functions.amd.hsa_amd_agent_iterate_memory_pools_fn;
        // SAFETY: `push` gets the list that it expects.
        let _ = unsafe { call!(iterate, agent, Some(push), (&raw mut pools).cast()) };
        pools
    }
}
