//! The program's side of an intercept queue: the ring that it writes, and the indices that tell
//! the runtime what to take from it.

// The ring and the indices are the runtime's memory.
#![allow(unsafe_code)]

use std::sync::atomic::{AtomicU16, AtomicU64, Ordering};

use hsa_sys::*;

use super::{Packet, Result, Runtime};

pub struct Ring {
    queue: *mut amd_queue_t,
    packets: *mut Packet,
    mask: u64,
    doorbell: hsa_signal_t,
    store: unsafe extern "C" fn(hsa_signal_t, hsa_signal_value_t),
}

// SAFETY: HSA queues are made for use from any thread, and shared words are accessed atomically.
unsafe impl Send for Ring {}
// SAFETY: likewise.
unsafe impl Sync for Ring {}

impl Ring {
    /// # Safety
    ///
    /// `queue` came from `hsa_amd_queue_intercept_create`. Once it is destroyed, only `handle`,
    /// `size` and `doorbell` are called.
    pub unsafe fn new(runtime: &Runtime, queue: *mut hsa_queue_t) -> Result<Self> {
        // SAFETY: the queue is alive, and these fields never change.
        let public = unsafe { *queue };
        let store = runtime.functions.core.hsa_signal_store_screlease_fn;
        Ok(Self {
            queue: queue.cast(),
            packets: public.base_address.cast(),
            mask: u64::from(public.size) - 1,
            doorbell: public.doorbell_signal,
            store: store.ok_or(HSA_STATUS_ERROR)?,
        })
    }

    pub fn handle(&self) -> *mut hsa_queue_t {
        self.queue.cast()
    }

    /// A power of two.
    pub fn size(&self) -> u64 {
        self.mask + 1
    }

    pub fn doorbell(&self) -> u64 {
        self.doorbell.handle
    }

    pub fn hsa_id(&self) -> u64 {
        // SAFETY: the queue is alive.
        unsafe { (*self.queue).hsa_queue.id }
    }

    /// The write index that the runtime goes by. It takes no packet at or past it.
    #[inline]
    pub fn write_index(&self) -> &AtomicU64 {
        // SAFETY: the queue is alive, and the runtime uses this word atomically too.
        unsafe { AtomicU64::from_ptr(&raw mut (*self.queue).write_dispatch_id) }
    }

    /// The runtime has taken, and invalidated, every packet below this.
    #[inline]
    pub fn read_index(&self) -> u64 {
        // SAFETY: as for the write index.
        unsafe { AtomicU64::from_ptr(&raw mut (*self.queue).read_dispatch_id) }
            .load(Ordering::Acquire)
    }

    pub fn is_published(&self, index: u64) -> bool {
        Packet::is_published(self.header(index))
    }

    /// The packet in the slot of `index`, if the program has published one. It is a copy, since
    /// [`Self::hide`] may rewrite the slot.
    pub fn packet(&self, index: u64) -> Option<Packet> {
        // SAFETY: a published packet belongs to the packet processor, which we stand in for.
        self.is_published(index)
            .then(|| unsafe { self.slot(index).read() })
    }

    /// The packet itself, if it is a kernel dispatch. It must not be used once it is admitted, which
    /// is the earliest that the runtime or [`Self::hide`] can change it.
    #[inline(always)]
    pub fn kernel_dispatch(&self, index: u64) -> Option<&Packet> {
        let slot = self.slot(index);
        // SAFETY: as above.
        Packet::heads_kernel_dispatch(self.header(index)).then(|| unsafe { &*slot })
    }

    /// Makes the packet at `index`, if there is one, look unpublished. Gives its header.
    pub fn hide(&self, index: u64) -> Option<u16> {
        let header = self.header(index);
        (index < self.read_index() + self.size() && Packet::is_published(header)).then(|| {
            self.publish(index, HSA_PACKET_TYPE_INVALID as u16);
            header
        })
    }

    pub fn publish(&self, index: u64, header: u16) {
        self.header_word(index).store(header, Ordering::Release);
    }

    #[inline(always)]
    fn header(&self, index: u64) -> u16 {
        self.header_word(index).load(Ordering::Acquire)
    }

    #[inline(always)]
    fn header_word(&self, index: u64) -> &AtomicU16 {
        // SAFETY: the slot is within the ring, and producers write its header atomically.
        unsafe { AtomicU16::from_ptr(self.slot(index).cast()) }
    }

    #[inline(always)]
    fn slot(&self, index: u64) -> *mut Packet {
        self.packets.wrapping_add((index & self.mask) as usize)
    }

    /// Has the runtime pass the packets below its write index to our handler, on this thread.
    #[inline]
    pub fn ring_doorbell(&self, last_index: u64) {
        // SAFETY: the queue is alive.
        unsafe { (self.store)(self.doorbell, last_index as hsa_signal_value_t) }
    }
}
