//! Signals.

#![allow(unsafe_code)]

use std::mem::offset_of;
use std::ops::Range;
use std::ptr;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use hsa_sys::*;

use super::Gpu;
use super::api::{call, checked};

/// How long a wait may last before the GPU counts as hung.
const PATIENCE: Duration = Duration::from_secs(120);
/// A second, at the usual rate of the system clock.
const WAIT_TICKS: u64 = 1_000_000_000;

pub struct Signal<'r> {
    gpu: Gpu<'r>,
    pub(super) raw: hsa_signal_t,
}

impl<'r> Gpu<'r> {
    pub fn signal(self, value: i64) -> Result<Signal<'r>> {
        let mut raw = hsa_signal_t::default();
        // SAFETY: an empty list of consumers needs no pointer.
        unsafe { checked!(core.hsa_signal_create_fn(value, 0, ptr::null(), &mut raw)) }?;
        Ok(Signal { gpu: self, raw })
    }

    /// The kind that the profiler uses: it raises no interrupt. Its value is 1.
    pub fn gpu_only_signal(self) -> Result<Signal<'r>> {
        let (mut raw, kind) = (hsa_signal_t::default(), HSA_AMD_SIGNAL_AMD_GPU_ONLY.into());
        // SAFETY: an empty list of consumers needs no pointer.
        unsafe { checked!(amd.hsa_amd_signal_create_fn(1, 0, ptr::null(), kind, &mut raw)) }?;
        Ok(Signal { gpu: self, raw })
    }
}

/// An `amd_signal_t`, for loads and stores that go round the runtime, as the profiler's do.
#[repr(transparent)]
pub struct SignalMemory([AtomicU64; size_of::<amd_signal_t>() / 8]);

impl SignalMemory {
    const VALUE: usize = offset_of!(amd_signal_t, __bindgen_anon_1) / 8;
    const START: usize = offset_of!(amd_signal_t, start_ts) / 8;
    const END: usize = offset_of!(amd_signal_t, end_ts) / 8;

    pub fn value(&self) -> i64 {
        self.0[Self::VALUE].load(Acquire) as i64
    }

    pub fn set(&self, value: i64) {
        self.0[Self::VALUE].store(value as u64, Release);
    }

    /// False if the value was not 1.
    pub fn take_from_1_to_0(&self) -> bool {
        (self.0[Self::VALUE].compare_exchange(1, 0, AcqRel, Acquire)).is_ok()
    }

    pub fn ticks(&self) -> Range<u64> {
        self.0[Self::START].load(Acquire)..self.0[Self::END].load(Acquire)
    }

    /// No ticks, and the value 1.
    pub fn arm(&self) {
        self.0[Self::START].store(0, Release);
        self.0[Self::END].store(0, Release);
        self.set(1);
    }
}

impl Signal<'_> {
    pub fn memory(&self) -> &SignalMemory {
        // SAFETY: a handle is the address of an `amd_signal_t`, which lives as long as the signal.
        unsafe { &*ptr::with_exposed_provenance(self.raw.handle as usize) }
    }

    pub fn handle(&self) -> u64 {
        self.raw.handle
    }

    pub fn load(&self) -> i64 {
        // SAFETY: the signal is alive.
        unsafe { call!(core.hsa_signal_load_scacquire_fn(self.raw)) }
    }

    pub fn store(&self, value: i64) {
        // SAFETY: the signal is alive.
        unsafe { call!(core.hsa_signal_store_screlease_fn(self.raw, value)) }
    }

    /// Waits for the value to fall to 0, and fails if it falls further.
    pub fn wait(&self) -> Result<()> {
        let (below, state) = (HSA_SIGNAL_CONDITION_LT, HSA_WAIT_STATE_BLOCKED);
        let start = Instant::now();
        loop {
            // SAFETY: the signal is alive.
            let value = unsafe {
                call!(core.hsa_signal_wait_scacquire_fn(self.raw, below, 1, WAIT_TICKS, state))
            };
            if value == 0 {
                return Ok(());
            }
            ensure!(value > 0, "a signal fell to {value}");
            ensure!(
                start.elapsed() < PATIENCE,
                "the GPU did not finish within {PATIENCE:?}"
            );
        }
    }

    /// When the packet that last completed this signal ran, on the system clock.
    pub fn dispatch_time(&self) -> Result<Range<u64>> {
        let (agent, mut time) = (self.gpu.agent, hsa_amd_profiling_dispatch_time_t::default());
        // SAFETY: the signal is alive.
        unsafe {
            checked!(amd.hsa_amd_profiling_get_dispatch_time_fn(agent, self.raw, &mut time))
        }?;
        Ok(time.start..time.end)
    }

    /// The same for a copy.
    pub fn copy_time(&self) -> Result<Range<u64>> {
        let mut time = hsa_amd_profiling_async_copy_time_t::default();
        // SAFETY: the signal is alive.
        unsafe { checked!(amd.hsa_amd_profiling_get_async_copy_time_fn(self.raw, &mut time)) }?;
        Ok(time.start..time.end)
    }
}

impl Drop for Signal<'_> {
    fn drop(&mut self) {
        // SAFETY: the signal is alive, and this is its last use.
        unsafe { call!(core.hsa_signal_destroy_fn(self.raw)) };
    }
}
