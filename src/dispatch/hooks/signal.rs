//! Follows the program's signals, which hold the times of its kernels.

// These are C entry points.
#![allow(unsafe_code)]

use hsa_sys::table::Functions;
use hsa_sys::*;

use super::session;
use crate::dispatch::signals;
use crate::sys::guard::guard;
use crate::sys::hsa::{Signal, call, hook_signal_reuse, status};

pub fn install(Functions { core, amd, .. }: &mut Functions) {
    hook_signal_reuse!(core, session().runtime.functions.core, before_reuse);
    core.hsa_signal_destroy_fn = Some(destroy);
    amd.hsa_amd_profiling_get_dispatch_time_fn = Some(get_dispatch_time);
}

/// It cannot panic.
#[inline]
pub fn before_reuse(signal: hsa_signal_t) {
    // SAFETY: the program may pass only live signals.
    if let Some(signal) = unsafe { Signal::from_handle(signal.handle) } {
        signals::before_reuse(signal);
    }
}

unsafe extern "C" fn destroy(signal: hsa_signal_t) -> hsa_status_t {
    guard(|| {
        // SAFETY: only a signal that has been on a packet is read.
        if let Some(signal) = unsafe { Signal::from_handle(signal.handle) } {
            signals::remove(signal);
        }
        session().relays.forget(signal.handle);
    });
    // SAFETY: the program's argument, as it is.
    status(unsafe {
        call!(
            session().runtime.functions.core.hsa_signal_destroy_fn,
            signal
        )
    })
}

unsafe extern "C" fn get_dispatch_time(
    agent: hsa_agent_t,
    signal: hsa_signal_t,
    time: *mut hsa_amd_profiling_dispatch_time_t,
) -> hsa_status_t {
    let runtime = &session().runtime;
    let original = runtime.functions.amd.hsa_amd_profiling_get_dispatch_time_fn;
    // SAFETY: the program's arguments, as they are.
    let checked = unsafe { call!(original, agent, signal, time) };
    let kernel = || {
        runtime
            .to_system_ticks(agent, signals::ticks(signal.handle)?)
            .ok()
    };
    if checked.is_ok()
        && let Some(Some((start, end))) = guard(kernel)
    {
        // SAFETY: the runtime has just written there.
        unsafe { *time = hsa_amd_profiling_dispatch_time_t { start, end } };
    }
    status(checked)
}
