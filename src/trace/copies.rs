//! The hooks for copies. `transfers` follows each from here to its record.

// These are C entry points.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::ptr::null_mut;

use hsa_sys::table::Functions;
use hsa_sys::*;
use hsaprof_capture::tracing::MemoryCopy;

use super::install::installed;
use super::{cause, tracer, transfers};
use crate::guard::guard;
use crate::hsa::{Result, call, status};
use crate::os::{now_ns, thread_id};
use crate::session::Session;

/// Each `$slot` first saves the times that the signal holds, since the program is about to reuse it.
macro_rules! settle_before {
    ($table:expr, $result:ty, [$($slot:ident),+]) => {$({
        unsafe extern "C" fn hook(signal: hsa_signal_t, value: hsa_signal_value_t) -> $result {
            #[cold]
            extern "C" fn settle(signal: hsa_signal_t) {
                guard(|| tracer().transfers.settle(signal));
            }
            if transfers::may_be_watched(signal) {
                settle(signal);
            }
            // SAFETY: the program's arguments, as they are.
            (installed().inner.core.$slot).map_or_else(Default::default, |it| unsafe { it(signal, value) })
        }
        $table.$slot = Some(hook);
    })+};
}

pub fn install(session: &'static Session, Functions { core, amd }: &mut Functions) {
    // SAFETY: it takes a flag.
    if let Err(refusal) = unsafe { call!(amd.hsa_amd_profiling_async_copy_enable_fn, true) } {
        let cause = session.runtime.describe(refusal);
        return (session.recorder).notice(format!("copies are not traced: {cause}"));
    }
    tracer().transfers.begin(session);
    amd.hsa_amd_profiling_async_copy_enable_fn = Some(enable_profiling);
    amd.hsa_amd_profiling_get_async_copy_time_fn = Some(get_time);
    amd.hsa_amd_memory_async_copy_fn = Some(copy);
    amd.hsa_amd_memory_async_copy_on_engine_fn = Some(copy_on_engine);
    amd.hsa_amd_memory_async_copy_rect_fn = Some(copy_rect);
    core.hsa_signal_destroy_fn = Some(destroy_signal);
    settle_before!(
        core,
        (),
        [
            hsa_signal_store_relaxed_fn,
            hsa_signal_store_screlease_fn,
            hsa_signal_silent_store_relaxed_fn,
            hsa_signal_silent_store_screlease_fn,
            hsa_signal_add_relaxed_fn,
            hsa_signal_add_scacquire_fn,
            hsa_signal_add_screlease_fn,
            hsa_signal_add_scacq_screl_fn
        ]
    );
    settle_before!(
        core,
        hsa_signal_value_t,
        [
            hsa_signal_exchange_relaxed_fn,
            hsa_signal_exchange_scacquire_fn,
            hsa_signal_exchange_screlease_fn,
            hsa_signal_exchange_scacq_screl_fn
        ]
    );
}

/// The program may not turn the timestamps off.
extern "C" fn enable_profiling(_: bool) -> hsa_status_t {
    HSA_STATUS_SUCCESS
}

unsafe extern "C" fn get_time(
    signal: hsa_signal_t,
    time: *mut hsa_amd_profiling_async_copy_time_t,
) -> hsa_status_t {
    let get = installed()
        .inner
        .amd
        .hsa_amd_profiling_get_async_copy_time_fn;
    // SAFETY: `time` is null or the program's place for the result.
    unsafe {
        match guard(|| tracer().transfers.relayed_time(signal)).flatten() {
            Some(relayed) if !time.is_null() => *time = relayed,
            _ => return status(call!(get, signal, time)),
        }
    }
    HSA_STATUS_SUCCESS
}

unsafe extern "C" fn destroy_signal(signal: hsa_signal_t) -> hsa_status_t {
    guard(|| tracer().transfers.forget(signal));
    // SAFETY: the program's argument, as it is.
    status(unsafe { call!(installed().inner.core.hsa_signal_destroy_fn, signal) })
}

unsafe extern "C" fn copy(
    to: *mut c_void,
    to_agent: hsa_agent_t,
    from: *const c_void,
    from_agent: hsa_agent_t,
    bytes: usize,
    count: u32,
    dependencies: *const hsa_signal_t,
    signal: hsa_signal_t,
) -> hsa_status_t {
    let copy = installed().inner.amd.hsa_amd_memory_async_copy_fn;
    // SAFETY: the program's arguments, with its signal or one of ours.
    submit(
        (from, from_agent),
        (to, to_agent),
        bytes as u64,
        signal,
        |signal| unsafe {
            call!(
                copy,
                to,
                to_agent,
                from,
                from_agent,
                bytes,
                count,
                dependencies,
                signal
            )
        },
    )
}

unsafe extern "C" fn copy_on_engine(
    to: *mut c_void,
    to_agent: hsa_agent_t,
    from: *const c_void,
    from_agent: hsa_agent_t,
    bytes: usize,
    count: u32,
    dependencies: *const hsa_signal_t,
    signal: hsa_signal_t,
    engine: hsa_amd_sdma_engine_id_t,
    is_forced: bool,
) -> hsa_status_t {
    let copy = installed().inner.amd.hsa_amd_memory_async_copy_on_engine_fn;
    // SAFETY: as in `copy`.
    submit(
        (from, from_agent),
        (to, to_agent),
        bytes as u64,
        signal,
        |signal| unsafe {
            call!(
                copy,
                to,
                to_agent,
                from,
                from_agent,
                bytes,
                count,
                dependencies,
                signal,
                engine,
                is_forced
            )
        },
    )
}

unsafe extern "C" fn copy_rect(
    to: *const hsa_pitched_ptr_t,
    to_offset: *const hsa_dim3_t,
    from: *const hsa_pitched_ptr_t,
    from_offset: *const hsa_dim3_t,
    range: *const hsa_dim3_t,
    agent: hsa_agent_t,
    direction: hsa_amd_copy_direction_t,
    count: u32,
    dependencies: *const hsa_signal_t,
    signal: hsa_signal_t,
) -> hsa_status_t {
    let copy = installed().inner.amd.hsa_amd_memory_async_copy_rect_fn;
    // SAFETY: as in `copy`. Each pointer is null, which the runtime refuses, or valid.
    unsafe {
        let end = |it: *const hsa_pitched_ptr_t| {
            (
                it.as_ref().map_or(null_mut(), |it| it.base).cast_const(),
                agent,
            )
        };
        let sizes = range
            .as_ref()
            .map_or([0; 3], |range| [range.x, range.y, range.z]);
        let bytes = sizes
            .map(u64::from)
            .into_iter()
            .fold(1, u64::saturating_mul);
        submit(end(from), end(to), bytes, signal, |signal| {
            call!(
                copy,
                to,
                to_offset,
                from,
                from_offset,
                range,
                agent,
                direction,
                count,
                dependencies,
                signal
            )
        })
    }
}

type End = (*const c_void, hsa_agent_t);

fn submit(
    from: End,
    to: End,
    bytes: u64,
    signal: hsa_signal_t,
    start: impl FnOnce(hsa_signal_t) -> Result,
) -> hsa_status_t {
    // An empty copy succeeds, and never completes its signal.
    if bytes == 0 || signal.handle == 0 {
        return status(start(signal));
    }
    let transfers = &tracer().transfers;
    let carried = guard(|| transfers.add(signal, describe(from, to, bytes))).flatten();
    let started = start(carried.unwrap_or(signal));
    if let (Err(_), Some(carried)) = (started, carried) {
        guard(|| transfers.withdraw(carried));
    }
    status(started)
}

fn describe(from: End, to: End, bytes: u64) -> MemoryCopy {
    let session = installed().session;
    // Naming one GPU at both ends is how a program asks for that GPU to do the work.
    let is_one_agent = from.1.handle == to.1.handle;
    let node = |(address, agent): End| match session.agent(agent) {
        Some(agent) if !(is_one_agent && agent.record.is_gpu) => agent.record.node_id,
        _ => node_of(session, address),
    };
    MemoryCopy {
        source_node: node(from),
        destination_node: node(to),
        source_address: from.0 as u64,
        destination_address: to.0 as u64,
        bytes,
        correlation_id: cause(),
        thread_id: thread_id(),
        start_ns: now_ns(),
        ..MemoryCopy::default()
    }
}

/// Memory that the runtime did not allocate is the host's, whose first node is 0.
fn node_of(session: &Session, address: *const c_void) -> u32 {
    let mut info = hsa_amd_pointer_info_t {
        size: size_of::<hsa_amd_pointer_info_t>() as u32,
        ..Default::default()
    };
    let ask = session.runtime.functions.amd.hsa_amd_pointer_info_fn;
    // SAFETY: it takes any address, and no list of agents is asked for.
    let asked = unsafe { call!(ask, address, &mut info, None, null_mut(), null_mut()) };
    let is_hosts = matches!(
        info.type_,
        HSA_EXT_POINTER_TYPE_UNKNOWN | HSA_EXT_POINTER_TYPE_LOCKED
    );
    let owner = session
        .agent(info.agentOwner)
        .filter(|_| asked.is_ok() && !is_hosts);
    owner.map_or(0, |agent| agent.record.node_id)
}
