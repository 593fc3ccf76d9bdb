//! Creates each GPU queue as an intercept queue, and takes it down again.

// These are C entry points.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};
use std::sync::atomic::Ordering;

use hsa_sys::later::ErrorCallback;
use hsa_sys::table::Functions;
use hsa_sys::*;

use super::shared_queues::Cooperative;
use super::{registry, session, submit};
use crate::dispatch::{Queue, Session};
use crate::sys::guard::guard;
use crate::sys::hsa::{self, Agent, Ring, call, status};
use crate::sys::mode;

const ABOVE_ANOTHER_TOOL: &str = "another tool was intercepting queues before hsaprof was loaded. \
    If it puts its own signals on kernels, as rocprofiler-sdk does, the times here are not the \
    kernels'. Use hsaprof run, or name libhsaprof.so in LD_PRELOAD, which loads it first";

/// `AMD_SIGNAL_KIND_USER`.
const USER_SIGNAL: amd_signal_kind64_t = 1;

type Create = unsafe extern "C" fn(
    hsa_agent_t,
    u32,
    hsa_queue_type32_t,
    ErrorCallback,
    *mut c_void,
    u32,
    u32,
    *mut *mut hsa_queue_t,
) -> hsa_status_t;

/// The arguments of `hsa_queue_create`, but for the place of its result.
#[derive(Clone, Copy)]
pub struct Wanted {
    pub agent: hsa_agent_t,
    pub size: u32,
    pub kind: hsa_queue_type32_t,
    pub callback: ErrorCallback,
    pub data: *mut c_void,
    pub private_size: u32,
    pub group_size: u32,
}

impl Wanted {
    /// # Safety
    ///
    /// The arguments are the program's, and `out` is null or may be written.
    unsafe fn pass_to(self, function: Option<Create>, out: *mut *mut hsa_queue_t) -> hsa::Result {
        let Self {
            agent,
            size,
            kind,
            callback,
            data,
            private_size,
            group_size,
        } = self;
        // SAFETY: by the caller's promise.
        unsafe {
            call!(
                function,
                agent,
                size,
                kind,
                callback,
                data,
                private_size,
                group_size,
                out
            )
        }
    }
}

pub fn install(Functions { core, amd, .. }: &mut Functions) {
    core.hsa_queue_create_fn = Some(on_create::<false>);
    core.hsa_queue_destroy_fn = Some(destroy);
    core.hsa_queue_inactivate_fn = Some(inactivate);
    amd.hsa_amd_queue_intercept_create_fn = Some(on_create::<true>);
    amd.hsa_amd_queue_intercept_register_fn = Some(intercept_register);
    amd.hsa_amd_profiling_set_profiler_enabled_fn = Some(set_profiler_enabled);
}

/// A later tool that wants an intercept queue gets one of ours. Its handler then comes on top of
/// ours, so that both see every kernel, and ours has the last word on the kernel's signal.
unsafe extern "C" fn on_create<const IS_FOR_TOOL: bool>(
    agent: hsa_agent_t,
    size: u32,
    kind: hsa_queue_type32_t,
    callback: ErrorCallback,
    data: *mut c_void,
    private_size: u32,
    group_size: u32,
    out: *mut *mut hsa_queue_t,
) -> hsa_status_t {
    let wanted = Wanted {
        agent,
        size,
        kind,
        callback,
        data,
        private_size,
        group_size,
    };
    // SAFETY: the caller's arguments, as they are.
    status(unsafe { create(wanted, IS_FOR_TOOL, out) })
}

/// # Safety
///
/// As for [`Wanted::pass_to`].
pub unsafe fn create(wanted: Wanted, is_for_tool: bool, out: *mut *mut hsa_queue_t) -> hsa::Result {
    let session = session();
    let Functions { core, amd, .. } = &session.runtime.functions;
    let (plain, intercepted) = (
        core.hsa_queue_create_fn,
        amd.hsa_amd_queue_intercept_create_fn,
    );
    let unprofiled = if is_for_tool { intercepted } else { plain };
    let agent = session.gpu(wanted.agent);
    // SAFETY: the caller's arguments, as they are. After a success, `out` holds a new queue that
    // nobody else has seen.
    unsafe {
        let Some(agent) = agent.filter(|_| !out.is_null() && !mode::has_failed()) else {
            return wanted.pass_to(unprofiled, out);
        };
        let is_hooked = plain.is_some_and(|plain| !session.runtime.owns(plain as *const c_void));
        let created = if wanted.kind == HSA_QUEUE_TYPE_COOPERATIVE {
            // The earlier tool would keep us from the queue inside.
            if is_hooked {
                Err(HSA_STATUS_ERROR_INVALID_QUEUE_CREATION)
            } else {
                create_cooperative(session, agent, wanted, is_for_tool, out)
            }
        } else if is_hooked && !is_for_tool && take_from_earlier_tool(session, wanted, out) {
            // That tool may have come to `on_create` for it.
            Ok(registry::by_handle(*out).is_none() && attach(session, agent, *out))
        } else {
            wanted
                .pass_to(intercepted, out)
                .map(|()| attach(session, agent, *out))
        };
        match created {
            Ok(is_new) => {
                let Some(queue) = registry::by_handle(*out).filter(|_| is_new) else {
                    return Ok(());
                };
                queue.awaits_tool.store(is_for_tool, Ordering::Relaxed);
                guard(|| session.observer.queue_created(queue)).map_or(Ok(()), hsa::check)
            }
            Err(refusal) => {
                // Whether the request itself is bad is for the ordinary call to say.
                wanted.pass_to(unprofiled, out)?;
                guard(|| report_unprofiled(session, &session.runtime.describe(refusal)));
                Ok(())
            }
        }
    }
}

/// True if the tool that hooked `hsa_queue_create` before us has made an intercept queue.
unsafe fn take_from_earlier_tool(
    session: &Session,
    wanted: Wanted,
    out: *mut *mut hsa_queue_t,
) -> bool {
    let core = &session.runtime.functions.core;
    // SAFETY: by the caller's promise. A signal's handle is the address of its `amd_signal_t`.
    unsafe {
        if wanted.pass_to(core.hsa_queue_create_fn, out).is_err() {
            return false;
        }
        // An intercept queue has an ordinary signal in the place of the hardware's doorbell.
        let doorbell = (**out).doorbell_signal.handle as *const amd_signal_t;
        if (*doorbell).kind != USER_SIGNAL {
            let _ = call!(core.hsa_queue_destroy_fn, *out);
            return false;
        }
        if registry::by_handle(*out).is_none() {
            guard(|| session.recorder.notice(ABOVE_ANOTHER_TOOL.into()));
        }
    }
    true
}

/// Everybody gets the same one, but for a tool, which adds a handler to each that it asks for. True
/// if it is new, and profiled.
unsafe fn create_cooperative(
    session: &'static Session,
    agent: &'static Agent,
    wanted: Wanted,
    is_for_tool: bool,
    out: *mut *mut hsa_queue_t,
) -> hsa::Result<bool> {
    let Functions { core, amd, .. } = &session.runtime.functions;
    let mut all = session.shared_queues.cooperative.lock();
    // SAFETY: by the caller's promise.
    unsafe {
        if let Some(existing) = all
            .iter_mut()
            .find(|queue| queue.agent == wanted.agent.handle && !is_for_tool)
        {
            existing.users += 1;
            *out = existing.intercepted as _;
            return Ok(false);
        }
        // Only the plain call tells the inner queue's handle. The intercept queue then keeps it alive.
        let mut inner = std::ptr::null_mut();
        wanted.pass_to(core.hsa_queue_create_fn, &mut inner)?;
        let created = wanted.pass_to(amd.hsa_amd_queue_intercept_create_fn, out);
        let _ = call!(core.hsa_queue_destroy_fn, inner);
        created?;
        all.push(Cooperative {
            agent: wanted.agent.handle,
            intercepted: *out as usize,
            inner: inner as usize,
            users: 1,
        });
        Ok(attach(session, agent, *out))
    }
}

unsafe extern "C" fn intercept_register(
    handle: *mut hsa_queue_t,
    handler: hsa_amd_queue_intercept_handler,
    data: *mut c_void,
) -> hsa_status_t {
    let register = session()
        .runtime
        .functions
        .amd
        .hsa_amd_queue_intercept_register_fn;
    // SAFETY: the tool's arguments, as they are.
    unsafe {
        registry::by_handle(handle)
            .inspect(|queue| queue.awaits_tool.store(false, Ordering::Relaxed));
        status(call!(register, handle, handler, data))
    }
}

fn report_unprofiled(session: &Session, cause: &str) {
    let text = format!("a queue is not profiled, and its kernels are not counted: {cause}");
    session.recorder.notice_gap(text);
}

/// For an intercept queue that nobody has used yet. False if it stays unprofiled.
unsafe fn attach(
    session: &'static Session,
    agent: &'static Agent,
    handle: *mut hsa_queue_t,
) -> bool {
    // SAFETY: by the caller's promise.
    let try_attach = || unsafe { try_attach(session, agent, handle) };
    guard(|| try_attach().map_err(|cause| report_unprofiled(session, &cause))) == Some(Ok(()))
}

unsafe fn try_attach(
    session: &'static Session,
    agent: &'static Agent,
    handle: *mut hsa_queue_t,
) -> Result<(), String> {
    let runtime = &session.runtime;
    let amd = &runtime.functions.amd;
    let describe = |status| runtime.describe(status);
    // SAFETY: `handle` is a live intercept queue, and `destroy` stops all use of the ring.
    let ring = unsafe {
        call!(amd.hsa_amd_profiling_set_profiler_enabled_fn, handle, 1).map_err(describe)?;
        Ring::new(runtime, handle).map_err(describe)?
    };
    let (queue, handler) = Queue::new(session, agent, ring)?;
    let handler = Box::into_raw(Box::new(handler));
    let register = amd.hsa_amd_queue_intercept_register_fn;
    let registered = if registry::insert(&queue, handler) {
        // SAFETY: the handler is freed only after the queue is destroyed.
        unsafe { call!(register, handle, submit::packet_handler(), handler.cast()) }
    } else {
        Err(HSA_STATUS_ERROR_OUT_OF_RESOURCES)
    };
    if let Err(status) = registered {
        registry::forget_queue(&queue);
        queue.destroy_signals();
        queue.pool.recycle();
        // SAFETY: nothing refers to the handler any more.
        drop(unsafe { Box::from_raw(handler) });
        return Err(describe(status));
    }
    session.collector.add(queue);
    Ok(())
}

pub unsafe extern "C" fn destroy(handle: *mut hsa_queue_t) -> hsa_status_t {
    let session = session();
    // An exit handler of a forked child. The runtime would wait for a thread that the child lacks.
    // SAFETY: the look-up's result is only tested.
    if session.is_inherited() && unsafe { registry::by_handle(handle) }.is_some() {
        return HSA_STATUS_SUCCESS;
    }
    let Some(doomed) = session.shared_queues.release(handle) else {
        return HSA_STATUS_SUCCESS;
    };
    // SAFETY: the program's argument, or the queue inside it.
    let destroy = || unsafe { call!(session.runtime.functions.core.hsa_queue_destroy_fn, doomed) };
    // SAFETY: the reference is not used after the handler is freed below.
    let Some(queue) = (unsafe { registry::by_handle(handle) }) else {
        return status(destroy());
    };
    if let Some(Err(refusal)) = guard(|| hsa::check(session.observer.queue_destroying(queue))) {
        return refusal;
    }

    // The collector can start one more submitter before it lets go.
    let is_quiet = || queue.wait_for_submitters();
    if !(is_quiet() && session.collector.remove(queue) && is_quiet()) {
        return HSA_STATUS_SUCCESS;
    }
    let handler = registry::forget_queue(queue);
    let destroyed = destroy();
    guard(|| session.collector.retire(queue));
    // Only now can the GPU no longer write to our signals.
    if let Some(handler) = handler.filter(|_| destroyed.is_ok()) {
        queue.destroy_signals();
        guard(|| session.recorder.remove_queue(&queue.record));
        // SAFETY: it came from `attach`, and neither the runtime nor a submitter can reach it.
        drop(unsafe { Box::from_raw(handler) });
    }
    status(destroyed)
}

/// Its kernel will never end, so it must not keep its turn on the counters.
unsafe extern "C" fn inactivate(handle: *mut hsa_queue_t) -> hsa_status_t {
    // SAFETY: the program's argument, which is a live queue.
    unsafe {
        let result = call!(
            session().runtime.functions.core.hsa_queue_inactivate_fn,
            handle
        );
        guard(|| registry::by_handle(handle).map(Queue::close_jobs));
        status(result)
    }
}

/// The program may not turn off the timestamps of a queue that we time.
unsafe extern "C" fn set_profiler_enabled(handle: *mut hsa_queue_t, enable: c_int) -> hsa_status_t {
    let original = session()
        .runtime
        .functions
        .amd
        .hsa_amd_profiling_set_profiler_enabled_fn;
    // SAFETY: the program's arguments, and the look-up's result is only tested.
    status(unsafe {
        let enable = enable != 0 || registry::by_handle(handle).is_some();
        call!(original, handle, enable.into())
    })
}
