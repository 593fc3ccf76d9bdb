//! The hooks for copies. `transfers` follows each from here to its record.

// These are C entry points.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::ptr::null_mut;

use hsa_sys::table::Functions;
use hsa_sys::*;
use hsaprof_capture::tracing::MemoryCopy;

use super::install::installed;
use super::{batch_copies, tracer, transfers};
use crate::dispatch::{Session, cause};
use crate::stacks;
use crate::sys::guard::guard;
use crate::sys::hsa::{Result, Signal, call, hook_signal_reuse, status};
use crate::sys::os::{now_ns, thread_id};

pub fn install(session: &'static Session, Functions { core, amd, later }: &mut Functions) {
    // SAFETY: it takes a flag.
    if let Err(refusal) = unsafe { call!(amd.hsa_amd_profiling_async_copy_enable_fn, true) } {
        let cause = session.runtime.describe(refusal);
        return session
            .recorder
            .notice(format!("copies are not traced: {cause}"));
    }
    tracer().transfers.begin(session);
    amd.hsa_amd_profiling_async_copy_enable_fn = Some(enable_profiling);
    amd.hsa_amd_profiling_get_async_copy_time_fn = Some(get_time);
    amd.hsa_amd_memory_async_copy_fn = Some(copy);
    amd.hsa_amd_memory_async_copy_on_engine_fn = Some(copy_on_engine);
    amd.hsa_amd_memory_async_copy_rect_fn = Some(copy_rect);
    later.hsa_amd_memory_async_batch_copy_fn = Some(batch_copies::copy);
    core.hsa_signal_destroy_fn = Some(destroy_signal);
    hook_signal_reuse!(core, installed().inner.core, before_reuse);
}

/// Saves the times that the signal holds.
#[inline(always)]
fn before_reuse(signal: hsa_signal_t) {
    #[cold]
    extern "C" fn settle(signal: hsa_signal_t) {
        guard(|| tracer().transfers.settle(signal));
    }
    if transfers::may_be_watched(signal) {
        settle(signal);
    }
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
        let end = |pointer: *const hsa_pitched_ptr_t| {
            (
                pointer
                    .as_ref()
                    .map_or(null_mut(), |pointer| pointer.base)
                    .cast_const(),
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

/// An address, and the agent that the program names for it.
pub type End = (*const c_void, hsa_agent_t);

fn submit(
    from: End,
    to: End,
    bytes: u64,
    signal: hsa_signal_t,
    start: impl FnOnce(hsa_signal_t) -> Result,
) -> hsa_status_t {
    let carried = follow(from, to, bytes, signal);
    let started = start(carried.unwrap_or(signal));
    if let (Err(_), Some(carried)) = (started, carried) {
        guard(|| tracer().transfers.withdraw(carried));
    }
    status(started)
}

/// Takes note of a copy that is about to start. Gives the signal to put on it, unless it is not
/// followed.
pub fn follow(from: End, to: End, bytes: u64, signal: hsa_signal_t) -> Option<hsa_signal_t> {
    // SAFETY: the program may pass only live signals.
    let signal = unsafe { Signal::from_handle(signal.handle) };
    // An empty copy succeeds, and never completes its signal.
    let signal = signal.filter(|_| bytes != 0)?;
    guard(|| tracer().transfers.add(signal, describe(from, to, bytes)))?
}

fn describe(from: End, to: End, bytes: u64) -> MemoryCopy {
    let session = installed().session;
    // A program that names a GPU at both ends is choosing who does the work, as HIP does for copies
    // between GPUs. Only the addresses tell where the data goes.
    let names_only_gpus = session.gpu(from.1).is_some() && session.gpu(to.1).is_some();
    let is_one_agent = from.1.handle == to.1.handle;
    let node = |(address, agent): End| {
        let named = session.agent(agent).map(|agent| agent.record.node_id);
        match named {
            Some(named) if !names_only_gpus => named,
            // What the runtime did not allocate is the host's, whose first node is 0.
            _ => owner(session, address)
                .or(named.filter(|_| !is_one_agent))
                .unwrap_or(0),
        }
    };
    let cause = cause::of_this_thread().get();
    MemoryCopy {
        source_node: node(from),
        destination_node: node(to),
        source_address: from.0 as u64,
        destination_address: to.0 as u64,
        bytes,
        correlation_id: cause.correlation_id,
        stream_id: cause.target.stream_id,
        graph_id: cause.target.graph_id,
        thread_id: thread_id(),
        start_ns: now_ns(),
        duration_ns: 0,
        stack_id: stacks::current(),
    }
}

/// The node of the memory at `address`, if the runtime knows it.
fn owner(session: &Session, address: *const c_void) -> Option<u32> {
    let mut info = hsa_amd_pointer_info_t {
        size: size_of::<hsa_amd_pointer_info_t>() as u32,
        ..Default::default()
    };
    let ask = session.runtime.functions.amd.hsa_amd_pointer_info_fn;
    // SAFETY: it takes any address, and no list of agents is asked for.
    unsafe { call!(ask, address, &mut info, None, null_mut(), null_mut()) }.ok()?;
    match info.type_ {
        HSA_EXT_POINTER_TYPE_UNKNOWN => None,
        HSA_EXT_POINTER_TYPE_LOCKED => Some(0),
        _ => Some(session.agent(info.agentOwner)?.record.node_id),
    }
}
