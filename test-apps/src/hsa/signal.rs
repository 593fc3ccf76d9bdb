//! Signals.

#![allow(unsafe_code)]

use std::ops::Range;
use std::ptr;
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
}

impl Signal<'_> {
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
}

impl Drop for Signal<'_> {
    fn drop(&mut self) {
        // SAFETY: the signal is alive, and this is its last use.
        unsafe { call!(core.hsa_signal_destroy_fn(self.raw)) };
    }
}
