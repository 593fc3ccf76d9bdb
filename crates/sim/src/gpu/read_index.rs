//! An AQL queue's read index as the host sees it, which `HSAPROF_SIM_READ_LAG` holds back. GPU thread.

use std::sync::atomic::Ordering::Release;

use hsaprof_sim_isa::BadAddress;

use super::Gpu;
use crate::clock;

/// It has to catch up at last: ROCr 5.2 learns from it that its own packets are done.
const CATCH_UP_NS: u64 = 1_000_000;

pub struct ReadIndex {
    address: u64,
    /// The next packet to start.
    pub next: u64,
    shown: u64,
    moved_ns: u64,
}

impl ReadIndex {
    pub fn new(address: u64) -> Self {
        Self {
            address,
            next: 0,
            shown: 0,
            moved_ns: 0,
        }
    }

    #[inline]
    pub fn advance(&mut self, gpu: &mut Gpu, now_ns: u64) -> Result<(), BadAddress> {
        self.next += 1;
        self.moved_ns = now_ns;
        self.show(gpu, self.next.saturating_sub(gpu.settings.faults.read_lag))
    }

    /// For a queue that runs no kernel.
    #[inline]
    pub fn rest(&mut self, gpu: &mut Gpu) -> Result<(), BadAddress> {
        if self.shown < self.next && clock::now_ns() >= self.moved_ns + CATCH_UP_NS {
            self.catch_up(gpu)?;
        }
        Ok(())
    }

    pub fn catch_up(&mut self, gpu: &mut Gpu) -> Result<(), BadAddress> {
        self.show(gpu, self.next)
    }

    #[inline]
    fn show(&mut self, gpu: &mut Gpu, index: u64) -> Result<(), BadAddress> {
        if index > self.shown {
            self.shown = index;
            gpu.memory.u64_at(self.address)?.store(index, Release);
        }
        Ok(())
    }
}
