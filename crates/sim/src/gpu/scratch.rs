//! How a queue gets scratch memory from ROCr, and gives it back. GPU thread.
//!
//! Only the conversation is simulated: the interpreter keeps private memory of its own. ROCr frees the
//! old scratch as soon as it is asked, so the queue's kernels must have completed by then.

use anyhow::Result;

use super::Gpu;
use super::descriptor::{Descriptor, USE_SCRATCH_ONCE};

/// Values of the inactive signal.
const TOO_LITTLE_FOR_WAVE64: u64 = 1;
const TOO_LITTLE_FOR_WAVE32: u64 = 0x400;
const RECLAIM: u64 = 512;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Scratch {
    #[default]
    Settled,
    /// The queue waits for more.
    Requested,
    /// A running kernel has scratch that was lent for that kernel alone.
    Borrowed,
    /// The queue waits for ROCr to take that back.
    Returned,
}

impl Scratch {
    /// Carries on a conversation. Returns whether the queue may start packets.
    #[inline]
    pub fn settle(&mut self, gpu: &mut Gpu, queue: Descriptor, idle: bool) -> Result<bool> {
        match self {
            Self::Requested if queue.inactive_signal(gpu)?.value(gpu)? == 0 => {
                *self = Self::Settled;
            }
            Self::Borrowed if idle => {
                queue.inactive_signal(gpu)?.report(gpu, RECLAIM)?;
                *self = Self::Returned;
            }
            Self::Returned if !queue.has(gpu, USE_SCRATCH_ONCE)? => *self = Self::Settled,
            _ => {}
        }
        Ok(*self == Self::Settled)
    }

    /// Returns whether a kernel with a private segment of `bytes` may start, and then it must.
    pub fn claim(
        &mut self,
        gpu: &mut Gpu,
        queue: Descriptor,
        bytes: u64,
        idle: bool,
    ) -> Result<bool> {
        let lanes = gpu.arch.wave_size();
        let covered = bytes * lanes <= queue.scratch_bytes(gpu)?;
        if covered && queue.has(gpu, USE_SCRATCH_ONCE)? {
            *self = Self::Borrowed;
        } else if !covered && idle {
            let code = match lanes {
                32 => TOO_LITTLE_FOR_WAVE32,
                _ => TOO_LITTLE_FOR_WAVE64,
            };
            queue.inactive_signal(gpu)?.report(gpu, code)?;
            *self = Self::Requested;
        }
        Ok(covered)
    }
}
