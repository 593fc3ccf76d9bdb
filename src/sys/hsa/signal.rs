//! Signals. Ours raise no interrupt, so reading and arming one is plain memory access. The program's
//! are read in the same way, and changed only through the runtime.

// A signal's handle is the address of its `amd_signal_t`.
#![allow(unsafe_code)]

use std::mem::offset_of;
use std::num::NonZeroU64;
use std::sync::atomic::{AtomicU64, Ordering};

use hsa_sys::*;

use super::{Packet, Result, Runtime, Ticks};
use crate::sys::sync::prefetch_after;

const VALUE: usize = offset_of!(amd_signal_t, __bindgen_anon_1);
const START: usize = offset_of!(amd_signal_t, start_ts);
const END: usize = offset_of!(amd_signal_t, end_ts);

/// The runtime keeps the memory of signals mapped until it shuts down, so a copy that outlives
/// [`Runtime::destroy_signal`] reads stale values at worst. Only its owner may arm one.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Signal(NonZeroU64);

impl Signal {
    pub fn handle(self) -> u64 {
        self.0.get()
    }

    /// # Safety
    ///
    /// `handle` is 0, or that of a signal that was made since the runtime was started.
    pub unsafe fn from_handle(handle: u64) -> Option<Self> {
        NonZeroU64::new(handle).map(Self)
    }

    #[inline]
    pub fn has_completed(self) -> bool {
        self.value() <= 0
    }

    #[inline]
    pub fn value(self) -> i64 {
        self.word(VALUE).load(Ordering::Acquire) as i64
    }

    pub fn set(self, value: i64) {
        self.word(VALUE).store(value as u64, Ordering::Release);
    }

    pub fn add(self, amount: i64) {
        self.word(VALUE).fetch_add(amount as u64, Ordering::AcqRel);
    }

    /// Changes the value without waking anybody. False if it was not `from`.
    pub fn exchange(self, from: i64, to: i64) -> bool {
        let (word, from, to) = (self.word(VALUE), from as u64, to as u64);
        word.compare_exchange(from, to, Ordering::AcqRel, Ordering::Acquire)
            .is_ok()
    }

    #[inline]
    pub fn ticks(self) -> Ticks {
        Ticks {
            start: self.word(START).load(Ordering::Acquire),
            end: self.word(END).load(Ordering::Acquire),
        }
    }

    /// Does what the GPU does at the end of a packet.
    pub fn complete(self, ticks: Ticks) {
        self.word(START).store(ticks.start, Ordering::Release);
        self.word(END).store(ticks.end, Ordering::Release);
        self.set(0);
    }

    #[inline(always)]
    pub fn prefetch(self) {
        prefetch_after::<0, _>(self.word(VALUE));
    }

    /// Makes it ready for another packet.
    #[inline]
    pub fn arm(self) {
        self.word(START).store(0, Ordering::Release);
        self.word(END).store(0, Ordering::Release);
        self.word(VALUE).store(1, Ordering::Release);
    }

    fn word(&self, offset: usize) -> &AtomicU64 {
        // SAFETY: the offsets are those of aligned words in `amd_signal_t`, which stays mapped.
        unsafe { AtomicU64::from_ptr((self.handle() as usize + offset) as *mut u64) }
    }
}

impl Runtime {
    /// An armed signal.
    pub fn create_signal(&self) -> Result<Signal> {
        let create = self.functions.amd.hsa_amd_signal_create_fn;
        let attributes = HSA_AMD_SIGNAL_AMD_GPU_ONLY.into();
        let mut signal = hsa_signal_t::default();
        // SAFETY: no consumers are listed, and the output is a handle.
        unsafe { call!(create, 1, 0, std::ptr::null(), attributes, &mut signal) }?;
        NonZeroU64::new(signal.handle)
            .map(Signal)
            .ok_or(HSA_STATUS_ERROR)
    }

    /// Takes one off a signal that has not been destroyed, and wakes whoever waits for it.
    pub fn decrement(&self, signal: Signal) {
        if let Some(subtract) = self.functions.core.hsa_signal_subtract_screlease_fn {
            let handle = signal.handle();
            // SAFETY: a `Signal` is a handle of this runtime.
            unsafe { subtract(hsa_signal_t { handle }, 1) };
        }
    }

    /// For its owner, once no packet that carries it can still complete.
    pub fn destroy_signal(&self, signal: Signal) {
        let handle = signal.handle();
        let destroy = self.functions.core.hsa_signal_destroy_fn;
        // SAFETY: the handle came from `create_signal`.
        let _ = unsafe { call!(destroy, hsa_signal_t { handle }) };
    }
}

impl Packet {
    /// The completion signal of a packet that the program has submitted.
    #[inline]
    pub fn signal(&self) -> Option<Signal> {
        NonZeroU64::new(self.completion_signal()).map(Signal)
    }
}
