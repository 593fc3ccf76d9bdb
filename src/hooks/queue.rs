//! Creates each GPU queue as an intercept queue, and takes it down again.

// These are C entry points.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};

use hsa_sys::later::ErrorCallback;
use hsa_sys::table::Functions;
use hsa_sys::*;

use super::{later, registry, session, submit};
use crate::guard::guard;
use crate::hsa::{self, Agent, Ring, call, status};
use crate::queue::Queue;
use crate::session::Session;
use crate::{mode, v1};

pub fn install(Functions { core, amd }: &mut Functions) {
    core.hsa_queue_create_fn = Some(create);
    core.hsa_queue_destroy_fn = Some(destroy);
    core.hsa_queue_inactivate_fn = Some(inactivate);
    amd.hsa_amd_profiling_set_profiler_enabled_fn = Some(set_profiler_enabled);
}

pub unsafe extern "C" fn create(
    handle: hsa_agent_t,
    size: u32,
    kind: hsa_queue_type32_t,
    callback: ErrorCallback,
    data: *mut c_void,
    private_size: u32,
    group_size: u32,
    out: *mut *mut hsa_queue_t,
) -> hsa_status_t {
    let session = session();
    let Functions { core, amd } = &session.runtime.functions;
    // SAFETY: both of the runtime's functions take the program's arguments as they are.
    let create_with = |function: Option<unsafe extern "C" fn(_, _, _, _, _, _, _, _) -> _>| unsafe {
        call!(
            function,
            handle,
            size,
            kind,
            callback,
            data,
            private_size,
            group_size,
            out
        )
    };
    let agent = session.agent(handle).filter(|agent| agent.record.is_gpu);
    let Some(agent) = agent.filter(|_| !out.is_null() && !mode::has_failed()) else {
        return status(create_with(core.hsa_queue_create_fn));
    };

    // The runtime gives everybody the same cooperative queue, and it can be wrapped only once.
    let mut shared =
        (kind == HSA_QUEUE_TYPE_COOPERATIVE).then(|| session.cooperative_queues.lock());
    let existing = shared
        .iter()
        .flat_map(|all| all.iter())
        .find(|(owner, _)| *owner == handle.handle);
    if let Some(&(_, queue)) = existing {
        // SAFETY: `out` is the program's place for the result.
        unsafe { *out = queue as *mut hsa_queue_t };
        return HSA_STATUS_SUCCESS;
    }

    if let Err(refusal) = create_with(amd.hsa_amd_queue_intercept_create_fn) {
        // Whether the request itself is bad is for the ordinary call to say.
        let created = create_with(core.hsa_queue_create_fn);
        if created.is_ok() {
            guard(|| report_unprofiled(session, &session.runtime.describe(refusal)));
        }
        return status(created);
    }
    // SAFETY: the runtime has just stored the new queue there.
    let queue = unsafe { *out };
    if let Some(all) = &mut shared {
        all.push((handle.handle, queue as usize));
    }
    guard(|| {
        // SAFETY: it is an intercept queue that nobody else has seen yet.
        unsafe { attach(session, agent, queue) }.map_err(|cause| report_unprofiled(session, &cause))
    });
    drop(shared);
    // SAFETY: the program has not been given the queue yet.
    let queue = unsafe { registry::by_handle(queue) };
    (guard(|| queue.map(v1::queue_created)).flatten()).unwrap_or(HSA_STATUS_SUCCESS)
}

fn report_unprofiled(session: &Session, cause: &str) {
    let text = format!("a queue is not profiled, and its kernels are not counted: {cause}");
    session.recorder.notice_gap(text);
}

unsafe fn attach(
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
    let registered = match registry::insert(&queue, handler) {
        // SAFETY: the handler is freed only after the queue is destroyed.
        true => unsafe { call!(register, handle, submit::packet_handler(), handler.cast()) },
        false => Err(HSA_STATUS_ERROR_OUT_OF_RESOURCES),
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
    if later::release_stand_in(handle) {
        return HSA_STATUS_SUCCESS;
    }
    // Destroying our wrapper would free a queue that the runtime still owns, so it stays.
    if (session.cooperative_queues.lock().iter()).any(|&(_, queue)| queue == handle as usize) {
        return HSA_STATUS_SUCCESS;
    }
    // SAFETY: the program's argument, as it is.
    let destroy = || unsafe { call!(session.runtime.functions.core.hsa_queue_destroy_fn, handle) };
    // SAFETY: the reference is not used after the handler is freed below.
    let Some(queue) = (unsafe { registry::by_handle(handle) }) else {
        return status(destroy());
    };
    if let Some(Err(refusal)) = guard(|| hsa::check(v1::queue_destroying(queue))) {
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
    let original = (session().runtime.functions.amd).hsa_amd_profiling_set_profiler_enabled_fn;
    // SAFETY: the program's arguments, and the look-up's result is only tested.
    status(unsafe {
        let enable = enable != 0 || registry::by_handle(handle).is_some();
        call!(original, handle, enable.into())
    })
}
