//! What both kinds of queue have: a ring, a doorbell and a GPU. Created by an ioctl, then served by
//! the GPU thread. An idle queue reads only its doorbell, which is the driver's own memory.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Release};

use anyhow::Result;

use super::aql::AqlQueue;
use super::sdma::SdmaQueue;
use super::{Gpu, Halt, error};
use crate::arch::GpuIndex;
use crate::host_memory::HostMemory;
use crate::os::Errno;

#[derive(Clone, Copy)]
pub enum QueueKind {
    Aql,
    Sdma,
}

/// Where the runtime has put a queue, by GPU address.
#[derive(Clone, Copy)]
pub struct QueueLayout {
    pub kind: QueueKind,
    pub ring_address: u64,
    /// A power of two.
    pub ring_bytes: u64,
    pub read_index_address: u64,
    pub write_index_address: u64,
    /// Where waves would be saved. Its header says how the runtime wants to hear of errors.
    pub save_area_address: u64,
}

impl QueueLayout {
    /// The address of a position in the stream of bytes that has gone through the ring.
    pub(super) fn address_of(&self, position: u64) -> u64 {
        self.ring_address
            .wrapping_add(position & (self.ring_bytes - 1))
    }
}

/// One slot of a doorbell page.
pub struct Doorbell {
    page: Arc<HostMemory>,
    offset: u64,
    seen: u64,
}

impl Doorbell {
    pub fn new(page: Arc<HostMemory>, offset: u64) -> Self {
        // Not 0, which is a real ring: "packet 0 is ready".
        let seen = u64::MAX;
        page.u64_at(offset).store(seen, Release);
        Self { page, offset, seen }
    }

    /// The value rung last, if it is news.
    pub(super) fn poll(&mut self) -> Option<u64> {
        let value = self.page.u64_at(self.offset).load(Acquire);
        (std::mem::replace(&mut self.seen, value) != value).then_some(value)
    }
}

enum Engine {
    Aql(Box<AqlQueue>),
    Sdma(Box<SdmaQueue>),
}

pub struct Queue {
    gpu: GpuIndex,
    suspended: bool,
    halted: bool,
    save_area_address: u64,
    engine: Engine,
}

impl Queue {
    pub fn new(gpu: GpuIndex, layout: QueueLayout, doorbell: Doorbell) -> Result<Self, Errno> {
        if !layout.ring_bytes.is_power_of_two() || layout.ring_bytes < 1024 {
            return Err(Errno::INVALID);
        }
        let engine = match layout.kind {
            QueueKind::Aql => Engine::Aql(Box::new(AqlQueue::new(layout, doorbell))),
            QueueKind::Sdma => Engine::Sdma(Box::new(SdmaQueue::new(layout, doorbell))),
        };
        Ok(Self {
            gpu,
            suspended: false,
            halted: false,
            save_area_address: layout.save_area_address,
            engine,
        })
    }

    pub fn gpu(&self) -> GpuIndex {
        self.gpu
    }

    /// A suspended queue starts nothing, and its running kernels stand still.
    pub fn set_suspended(&mut self, suspended: bool) {
        self.suspended = suspended;
    }

    /// Like suspending it, but for ever.
    pub fn halt(&mut self) {
        self.halted = true;
    }

    /// Tells the runtime about an error of this queue, if hardware would.
    pub fn report(&self, error: &anyhow::Error, gpu: &mut Gpu) -> Option<Halt> {
        let descriptor = match &self.engine {
            Engine::Aql(queue) => Some(queue.descriptor),
            Engine::Sdma(_) => None,
        };
        error::report(error, gpu, descriptor, self.save_area_address)
    }

    /// Takes one turn.
    pub fn advance(&mut self, gpu: &mut Gpu) -> Result<()> {
        match &mut self.engine {
            _ if self.suspended || self.halted => Ok(()),
            Engine::Aql(queue) => queue.advance(gpu),
            Engine::Sdma(queue) => queue.advance(gpu),
        }
    }
}
