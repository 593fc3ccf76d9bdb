//! Allocations and frees. The totals per agent go on while collection is paused, so that they hold.

// These are C entry points.
#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::ffi::c_void;

use hsa_sys::table::Functions;
use hsa_sys::*;
use hsaprof_capture::tracing::{Allocation, Event, MemoryKind, MemoryUse, Operation};
use rustc_hash::FxHashMap;

use super::install::installed;
use super::{correlation_id, emit, lock, lose, tracer};
use crate::dispatch::Session;
use crate::stacks;
use crate::sys::guard::guard;
use crate::sys::hsa::{Result, call, push, status};
use crate::sys::mode;
use crate::sys::os::{now_ns, thread_id};

#[derive(Default)]
pub struct Memory {
    /// The node of each pool. A region has the handle of its pool.
    nodes: FxHashMap<u64, u32>,
    /// By address or handle. A pool's free also takes a region's memory.
    live: FxHashMap<u64, Block>,
    totals: BTreeMap<u32, MemoryUse>,
}

#[derive(Clone, Copy, Default)]
struct Block {
    bytes: u64,
    node_id: Option<u32>,
}

impl Memory {
    pub fn totals(&self) -> Vec<MemoryUse> {
        self.totals.values().copied().collect()
    }

    fn use_of(&mut self, block: Block) -> Option<&mut MemoryUse> {
        let node_id = block.node_id?;
        Some(self.totals.entry(node_id).or_insert(MemoryUse {
            node_id,
            ..MemoryUse::default()
        }))
    }
}

pub fn install(session: &Session, Functions { core, amd, .. }: &mut Functions) {
    for agent in session.agents() {
        let mut pools = Vec::<hsa_amd_memory_pool_t>::new();
        let iterate = amd.hsa_amd_agent_iterate_memory_pools_fn;
        // SAFETY: `push` gets the list that it expects.
        let _ = unsafe { call!(iterate, agent.handle, Some(push), (&raw mut pools).cast()) };
        if let Some(mut memory) = lock(&tracer().memory) {
            memory
                .nodes
                .extend(pools.iter().map(|pool| (pool.handle, agent.record.node_id)));
        }
    }
    core.hsa_memory_allocate_fn = Some(region_allocate);
    core.hsa_memory_free_fn = Some(region_free);
    amd.hsa_amd_memory_pool_allocate_fn = Some(pool_allocate);
    amd.hsa_amd_memory_pool_free_fn = Some(pool_free);
    amd.hsa_amd_vmem_handle_create_fn = Some(handle_create);
    amd.hsa_amd_vmem_handle_release_fn = Some(handle_release);
}

unsafe extern "C" fn region_allocate(
    region: hsa_region_t,
    bytes: usize,
    out: *mut *mut c_void,
) -> hsa_status_t {
    let original = installed().inner.core.hsa_memory_allocate_fn;
    // SAFETY: the program's arguments, as they are. On success the runtime has written there.
    allocate(MemoryKind::Pool, region.handle, bytes, || unsafe {
        call!(original, region, bytes, out).map(|()| *out as u64)
    })
}

unsafe extern "C" fn pool_allocate(
    pool: hsa_amd_memory_pool_t,
    bytes: usize,
    flags: u32,
    out: *mut *mut c_void,
) -> hsa_status_t {
    let original = installed().inner.amd.hsa_amd_memory_pool_allocate_fn;
    // SAFETY: as in `region_allocate`.
    allocate(MemoryKind::Pool, pool.handle, bytes, || unsafe {
        call!(original, pool, bytes, flags, out).map(|()| *out as u64)
    })
}

unsafe extern "C" fn handle_create(
    pool: hsa_amd_memory_pool_t,
    bytes: usize,
    kind: hsa_amd_memory_type_t,
    flags: u64,
    out: *mut hsa_amd_vmem_alloc_handle_t,
) -> hsa_status_t {
    let original = installed().inner.amd.hsa_amd_vmem_handle_create_fn;
    // SAFETY: as in `region_allocate`.
    allocate(MemoryKind::Virtual, pool.handle, bytes, || unsafe {
        call!(original, pool, bytes, kind, flags, out).map(|()| (*out).handle)
    })
}

unsafe extern "C" fn region_free(address: *mut c_void) -> hsa_status_t {
    let original = installed().inner.core.hsa_memory_free_fn;
    // SAFETY: the program's argument, as it is.
    free(MemoryKind::Pool, address as u64, || unsafe {
        call!(original, address)
    })
}

unsafe extern "C" fn pool_free(address: *mut c_void) -> hsa_status_t {
    let original = installed().inner.amd.hsa_amd_memory_pool_free_fn;
    // SAFETY: the program's argument, as it is.
    free(MemoryKind::Pool, address as u64, || unsafe {
        call!(original, address)
    })
}

unsafe extern "C" fn handle_release(handle: hsa_amd_vmem_alloc_handle_t) -> hsa_status_t {
    let original = installed().inner.amd.hsa_amd_vmem_handle_release_fn;
    // SAFETY: the program's argument, as it is.
    free(MemoryKind::Virtual, handle.handle, || unsafe {
        call!(original, handle)
    })
}

fn allocate(
    kind: MemoryKind,
    pool: u64,
    bytes: usize,
    original: impl FnOnce() -> Result<u64>,
) -> hsa_status_t {
    let (stack_id, start_ns) = (stacks::current(), now_ns());
    status(original().map(|address| {
        guard(|| {
            let Some(mut memory) = lock(&tracer().memory) else {
                return lose(1);
            };
            let (bytes, node_id) = (bytes as u64, memory.nodes.get(&pool).copied());
            let block = Block { bytes, node_id };
            memory.live.insert(address, block);
            if let Some(used) = memory.use_of(block) {
                used.allocate(bytes);
            }
            record(
                Operation::Allocate,
                kind,
                address,
                block,
                start_ns,
                stack_id,
            );
        });
    }))
}

fn free(kind: MemoryKind, address: u64, original: impl FnOnce() -> Result) -> hsa_status_t {
    let start_ns = now_ns();
    // It goes first: once it is free, another thread may be given the same address.
    let block = guard(|| lock(&tracer().memory)?.live.remove(&address)).flatten();
    let freed = original();
    guard(|| {
        let mut memory = lock(&tracer().memory).filter(|_| address != 0)?;
        if freed.is_err() {
            return memory.live.insert(address, block?).map(drop);
        }
        let block = block.unwrap_or_default();
        record(Operation::Free, kind, address, block, start_ns, 0);
        memory.use_of(block).map(|used| used.free(block.bytes))
    });
    status(freed)
}

fn record(
    operation: Operation,
    kind: MemoryKind,
    address: u64,
    block: Block,
    start_ns: u64,
    stack_id: u32,
) {
    if !mode::is_paused() {
        emit(Event::Allocation(Allocation {
            operation: operation.into(),
            memory: kind.into(),
            correlation_id: correlation_id(),
            thread_id: thread_id(),
            start_ns,
            duration_ns: now_ns() - start_ns,
            bytes: block.bytes,
            node_id: block.node_id,
            address,
            stack_id,
            ..Allocation::default()
        }));
    }
}
