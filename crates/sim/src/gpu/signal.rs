//! HSA signals, as the packet processor sees them: an `amd_signal_t` in GPU memory. GPU thread.

use std::num::NonZeroU64;
use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};

use anyhow::{Context, Result};
use hsaprof_sim_isa::BadAddress;

use super::Gpu;

const VALUE: u64 = 8;
const EVENT_MAILBOX: u64 = 16;
const EVENT_ID: u64 = 24;
const START_TICKS: u64 = 32;
const END_TICKS: u64 = 40;
const ALIGNMENT: u64 = 64;

#[derive(Clone, Copy)]
pub struct Signal(NonZeroU64);

impl Signal {
    pub fn from_handle(handle: u64) -> Option<Self> {
        NonZeroU64::new(handle).map(Self)
    }

    pub fn value(self, gpu: &mut Gpu) -> Result<i64> {
        let value = self
            .address()
            .and_then(|address| gpu.memory.load_u64(address + VALUE));
        Ok(value.context("dependency signal")? as i64)
    }

    /// Stamps the signal with `times_ns`, if given, decrements it and raises its event.
    #[inline]
    pub fn complete(self, gpu: &mut Gpu, times_ns: Option<Range<u64>>) -> Result<()> {
        self.decrement(gpu, times_ns).context("completion signal")
    }

    /// Stores `code` in a queue's inactive signal and raises its event. Any value but 0 is ROCr's own
    /// word that the queue is being destroyed, and stays.
    pub fn report(self, gpu: &mut Gpu, code: u64) -> Result<(), BadAddress> {
        self.change(gpu, |value| {
            let _ = value.compare_exchange(0, code, AcqRel, Relaxed);
        })
    }

    #[inline]
    fn decrement(self, gpu: &mut Gpu, times_ns: Option<Range<u64>>) -> Result<(), BadAddress> {
        let address = self.address()?;
        if let Some(Range { start, end }) = times_ns {
            let (start, end, memory) = (gpu.ticks(start), gpu.ticks(end), &mut gpu.memory);
            memory.u64_at(address + START_TICKS)?.store(start, Relaxed);
            memory.u64_at(address + END_TICKS)?.store(end, Relaxed);
        }
        self.change(gpu, |value| {
            value.fetch_sub(1, AcqRel);
        })
    }

    #[inline]
    fn change(self, gpu: &mut Gpu, change: impl FnOnce(&AtomicU64)) -> Result<(), BadAddress> {
        let (address, memory) = (self.address()?, &mut gpu.memory);
        // The owner may reuse the signal as soon as it drops, so that is the last access.
        let has_event = memory.load_u64(address + EVENT_MAILBOX)? != 0;
        let event_id = memory.load_u32(address + EVENT_ID)?;
        change(memory.u64_at(address + VALUE)?);
        if has_event {
            gpu.interrupt(event_id);
        }
        Ok(())
    }

    fn address(self) -> Result<u64, BadAddress> {
        let address = self.0.get();
        if address.is_multiple_of(ALIGNMENT) {
            Ok(address)
        } else {
            Err(BadAddress(address))
        }
    }
}
