//! AQL queues, and the three steps of a submission: reserve, write, ring.

#![allow(unsafe_code)]

use std::ptr::{self, null_mut};
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::thread;

use anyhow::Result;
use hsa_sys::*;

use super::api::{call, checked};
use super::{Gpu, Packet};

pub struct Queue<'r> {
    gpu: Gpu<'r>,
    raw: *mut hsa_queue_t,
}

// SAFETY: the queues made here take several producers, and the descriptor is only read.
unsafe impl Sync for Queue<'_> {}
// SAFETY: any thread may use or destroy a queue.
unsafe impl Send for Queue<'_> {}

impl<'r> Gpu<'r> {
    /// A multi-producer queue of `size` packets.
    pub fn queue(self, size: u32) -> Result<Queue<'r>> {
        self.create_queue(size, HSA_QUEUE_TYPE_MULTI)
    }

    /// The GPU's one cooperative queue, whose size the runtime chooses.
    pub fn cooperative_queue(self) -> Result<Queue<'r>> {
        self.create_queue(64, HSA_QUEUE_TYPE_COOPERATIVE)
    }

    fn create_queue(self, size: u32, kind: hsa_queue_type_t) -> Result<Queue<'r>> {
        let (mut raw, data, any) = (null_mut(), null_mut(), u32::MAX);
        // SAFETY: without an error callback, its data is unused.
        unsafe {
            checked!(
                core.hsa_queue_create_fn(self.agent, size, kind, None, data, any, any, &mut raw)
            )
        }?;
        Ok(Queue { gpu: self, raw })
    }
}

impl Queue<'_> {
    pub fn size(&self) -> u64 {
        self.descriptor().size.into()
    }

    /// Makes the GPU stamp each packet's times into its completion signal.
    pub fn enable_profiling(&self) -> Result<()> {
        // SAFETY: the queue is alive.
        unsafe { checked!(amd.hsa_amd_profiling_set_profiler_enabled_fn(self.raw, 1)) }
    }

    /// Reserves, writes and rings one packet, and returns its index.
    #[inline]
    pub fn submit(&self, packet: Packet) -> u64 {
        let index = self.reserve(1);
        self.write(index, packet);
        self.ring(index);
        index
    }

    /// Waits until everything submitted so far has completed.
    pub fn drain(&self) -> Result<()> {
        let done = self.gpu.signal(1)?;
        self.submit(Packet::barrier(None).signal(&done));
        done.wait()
    }

    /// Adds `count` to the write index, and returns the first index reserved.
    #[inline]
    pub fn reserve(&self, count: u64) -> u64 {
        // SAFETY: the queue is alive.
        unsafe { call!(core.hsa_queue_add_write_index_relaxed_fn(self.raw, count)) }
    }

    /// Reserves one index with a load and a store, as a queue's only producer may.
    pub fn reserve_by_store(&mut self) -> u64 {
        let index = self.write_index();
        // SAFETY: the queue is alive, and `&mut self` rules out another producer.
        unsafe { call!(core.hsa_queue_store_write_index_relaxed_fn(self.raw, index + 1)) };
        index
    }

    /// Reserves indices without telling the runtime, as AMD's own queue layout allows.
    pub fn reserve_directly(&self, count: u64) -> u64 {
        let queue = self.raw.cast::<amd_queue_t>();
        // SAFETY: every queue of a GPU is an `amd_queue_t`, whose write index is atomic.
        unsafe { AtomicU64::from_ptr(&raw mut (*queue).write_dispatch_id) }
            .fetch_add(count, Ordering::Relaxed)
    }

    /// Reserves one index with a compare-and-swap.
    pub fn reserve_by_cas(&self) -> u64 {
        loop {
            let index = self.write_index();
            // SAFETY: the queue is alive.
            let seen = unsafe {
                call!(core.hsa_queue_cas_write_index_relaxed_fn(self.raw, index, index + 1))
            };
            if seen == index {
                return index;
            }
        }
    }

    /// Writes the packet at an index that the caller reserved, once the ring has room for it.
    #[inline]
    pub fn write(&self, index: u64, Packet(words): Packet) {
        while index >= self.read_index() + self.size() {
            thread::yield_now();
        }
        let ring = self.descriptor().base_address.cast::<[u32; 16]>();
        // SAFETY: the size is a power of two, so the slot is within the ring. Its consumer has left
        // it, and does not return before the first word, which holds the header, is stored.
        unsafe {
            let slot = ring.add((index & (self.size() - 1)) as usize).cast::<u32>();
            ptr::copy_nonoverlapping(words[1..].as_ptr(), slot.add(1), 15);
            AtomicU32::from_ptr(slot).store(words[0], Ordering::Release);
        }
    }

    /// Tells the GPU of the packets up to `index`.
    #[inline]
    pub fn ring(&self, index: u64) {
        let doorbell = self.descriptor().doorbell_signal;
        // SAFETY: the doorbell lives as long as the queue.
        unsafe { call!(core.hsa_signal_store_screlease_fn(doorbell, index as i64)) }
    }

    pub fn read_index(&self) -> u64 {
        // SAFETY: the queue is alive.
        unsafe { call!(core.hsa_queue_load_read_index_scacquire_fn(self.raw)) }
    }

    fn write_index(&self) -> u64 {
        // SAFETY: the queue is alive.
        unsafe { call!(core.hsa_queue_load_write_index_relaxed_fn(self.raw)) }
    }

    fn descriptor(&self) -> &hsa_queue_t {
        // SAFETY: the queue is alive, and its descriptor does not change.
        unsafe { &*self.raw }
    }
}

impl Drop for Queue<'_> {
    fn drop(&mut self) {
        // SAFETY: the queue is alive, and this is its last use.
        unsafe { call!(core.hsa_queue_destroy_fn(self.raw)) };
    }
}
