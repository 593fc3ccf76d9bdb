//! An AQL queue's `amd_queue_t`, through which the packet processor and ROCr talk. GPU thread.

use anyhow::{Context, Result};
use hsaprof_sim_isa::BadAddress;

use super::Gpu;
use super::signal::Signal;

const READ_INDEX: u64 = 128;
const TMPRING_SIZE: u64 = 140;
const PROPERTIES: u64 = 180;
const INACTIVE_SIGNAL: u64 = 192;

/// Bits of the properties.
pub const ENABLE_PROFILING: u32 = 1 << 3;
pub const USE_SCRATCH_ONCE: u32 = 1 << 4;

/// Its address.
#[derive(Clone, Copy)]
pub struct Descriptor(pub u64);

impl Descriptor {
    pub fn around(read_index_address: u64) -> Self {
        Self(read_index_address.wrapping_sub(READ_INDEX))
    }

    #[inline]
    pub fn has(self, gpu: &mut Gpu, property: u32) -> Result<bool, BadAddress> {
        Ok(gpu.memory.load_u32(self.0.wrapping_add(PROPERTIES))? & property != 0)
    }

    /// The scratch memory that the queue has for each wave.
    pub fn scratch_bytes(self, gpu: &mut Gpu) -> Result<u64, BadAddress> {
        let unit = if gpu.arch.major() >= 11 { 256 } else { 1024 };
        let tmpring_size = gpu.memory.load_u32(self.0.wrapping_add(TMPRING_SIZE))?;
        Ok(u64::from(tmpring_size >> 12) * unit)
    }

    /// The signal in which the queue says why it has stopped. ROCr sets it to 0 to restart it.
    pub fn inactive_signal(self, gpu: &mut Gpu) -> Result<Signal> {
        let handle = gpu.memory.load_u64(self.0.wrapping_add(INACTIVE_SIGNAL))?;
        Signal::from_handle(handle).context("the queue has no inactive signal")
    }
}
