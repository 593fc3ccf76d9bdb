//! The exported functions for contexts and callbacks.

// These are C entry points. Each pointer is null or what the header says it is.
#![allow(unsafe_code)]

use std::ffi::{c_char, c_void};

use hsa_sys::*;
use parking_lot::Mutex;

use super::context::{Context, Role};
use super::features::Features;
use super::standalone::Standalone;
use super::{Result, callbacks, entry, gpu, hsa_callbacks, output, public_runtime};
use crate::dispatch::Session;
use crate::sys::hsa::call;
use crate::sys::last_error;

/// The body of a function that takes a context and the index of a group.
unsafe fn with_group(
    handle: *const rocprofiler_t,
    index: u32,
    work: impl FnOnce(&Context) -> Result,
) -> hsa_status_t {
    entry(|| match index {
        // SAFETY: the caller's context.
        0 => work(&*unsafe { Context::from_handle(handle) }?),
        _ => Err("a context has only group 0".into()),
    })
}

/// Exports each operation twice: for a context and an index, and for a group.
macro_rules! operations {
    ($($by_index:ident, $by_group:ident: $work:expr;)+) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $by_index(handle: *mut rocprofiler_t, index: u32) -> hsa_status_t {
            // SAFETY: the caller's context.
            unsafe { with_group(handle, index, $work) }
        }

        #[unsafe(no_mangle)]
        unsafe extern "C" fn $by_group(group: Option<&rocprofiler_group_t>) -> hsa_status_t {
            let group = group.copied().unwrap_or_default();
            // SAFETY: the caller's context.
            unsafe { with_group(group.context, group.index, $work) }
        }
    )+};
}

operations! {
    rocprofiler_start, rocprofiler_group_start: |context| context.standalone()?.lock().start();
    rocprofiler_stop, rocprofiler_group_stop: |context| context.standalone()?.lock().stop();
    rocprofiler_read, rocprofiler_group_read: |context| context.standalone()?.lock().read();
    rocprofiler_get_data, rocprofiler_group_get_data: Context::get_data;
}

#[unsafe(no_mangle)]
extern "C" fn rocprofiler_version_major() -> u32 {
    ROCPROFILER_VERSION_MAJOR
}

#[unsafe(no_mangle)]
extern "C" fn rocprofiler_version_minor() -> u32 {
    ROCPROFILER_VERSION_MINOR
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rocprofiler_error_string(message: *mut *const c_char) -> hsa_status_t {
    // SAFETY: it is the caller's place for a pointer.
    entry(|| output(message).map(|out| unsafe { out.write(last_error::get()) }))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rocprofiler_open(
    agent: hsa_agent_t,
    features: *mut rocprofiler_feature_t,
    feature_count: u32,
    context: *mut *mut rocprofiler_t,
    mode: u32,
    properties: Option<&mut rocprofiler_properties_t>,
) -> hsa_status_t {
    entry(|| {
        let out = output(context)?;
        let properties = properties.ok_or("the properties are NULL")?;
        let gpu = gpu(agent)?;
        if mode != 0 && mode & ROCPROFILER_MODE_STANDALONE == 0 {
            return Err("a mode other than 0 must include STANDALONE".into());
        }
        // SAFETY: the array is borrowed until the context is closed.
        let borrow = || unsafe { Features::new(gpu, features, feature_count, mode == 0) };
        let features = (feature_count > 0).then(borrow).transpose()?;
        let role = if mode == 0 {
            Role::Dispatch(properties.handler, properties.handler_arg)
        } else {
            let profile = features.as_ref().map(|features| features.profile.clone());
            let owns_queue = mode & ROCPROFILER_MODE_CREATEQUEUE != 0;
            // SAFETY: the client's queue is borrowed likewise.
            let standalone = unsafe { Standalone::new(agent, profile, owns_queue, properties) }?;
            Role::Standalone(Box::new(Mutex::new(standalone)))
        };
        // SAFETY: it is the caller's place for a pointer.
        unsafe { out.write(Context::open(agent, features, role)) };
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rocprofiler_close(handle: *mut rocprofiler_t) -> hsa_status_t {
    // SAFETY: the caller's context.
    entry(|| unsafe { Context::from_handle(handle).map(Context::close).or(Ok(())) })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rocprofiler_reset(handle: *mut rocprofiler_t, index: u32) -> hsa_status_t {
    // SAFETY: the caller's context. Each dispatch has a state of its own, so none is left to reset.
    unsafe { with_group(handle, index, |_| Ok(())) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rocprofiler_get_metrics(handle: *const rocprofiler_t) -> hsa_status_t {
    // SAFETY: the caller's context.
    unsafe { with_group(handle, 0, Context::get_metrics) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rocprofiler_iterate_trace_data(
    handle: *mut rocprofiler_t,
    _callback: rocprofiler_trace_data_callback_t,
    _data: *mut c_void,
) -> hsa_status_t {
    // SAFETY: the caller's context. None has a trace, since `open` refuses that.
    unsafe { with_group(handle, 0, |_| Ok(())) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rocprofiler_get_agent(
    handle: *mut rocprofiler_t,
    agent: *mut hsa_agent_t,
) -> hsa_status_t {
    // SAFETY: the caller's context, and its place for an agent.
    unsafe {
        with_group(handle, 0, |context| {
            output(agent).map(|out| out.write(context.agent))
        })
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rocprofiler_group_count(
    handle: *const rocprofiler_t,
    count: *mut u32,
) -> hsa_status_t {
    // SAFETY: the caller's context, and its place for a number.
    unsafe { with_group(handle, 0, |_| output(count).map(|out| out.write(1))) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rocprofiler_get_group(
    handle: *mut rocprofiler_t,
    index: u32,
    group: *mut rocprofiler_group_t,
) -> hsa_status_t {
    // SAFETY: the caller's context, and its place for a group.
    unsafe {
        with_group(handle, index, |context| {
            output(group).map(|out| out.write(context.group()))
        })
    }
}

#[unsafe(no_mangle)]
extern "C" fn rocprofiler_set_queue_callbacks(
    functions: rocprofiler_queue_callbacks_t,
    user_data: *mut c_void,
) -> hsa_status_t {
    callbacks::set(Some(callbacks::Installed {
        functions,
        user_data,
    }));
    HSA_STATUS_SUCCESS
}

#[unsafe(no_mangle)]
extern "C" fn rocprofiler_remove_queue_callbacks() -> hsa_status_t {
    callbacks::set(None);
    HSA_STATUS_SUCCESS
}

#[unsafe(no_mangle)]
extern "C" fn rocprofiler_start_queue_callbacks() -> hsa_status_t {
    callbacks::set_started(true);
    HSA_STATUS_SUCCESS
}

#[unsafe(no_mangle)]
extern "C" fn rocprofiler_stop_queue_callbacks() -> hsa_status_t {
    callbacks::set_started(false);
    HSA_STATUS_SUCCESS
}

#[unsafe(no_mangle)]
extern "C" fn rocprofiler_set_hsa_callbacks(
    functions: rocprofiler_hsa_callbacks_t,
    argument: *mut c_void,
) -> hsa_status_t {
    hsa_callbacks::set(Some(hsa_callbacks::Installed(functions, argument)));
    HSA_STATUS_SUCCESS
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rocprofiler_queue_create_profiled(
    agent: hsa_agent_t,
    size: u32,
    kind: hsa_queue_type32_t,
    callback: Option<unsafe extern "C" fn(hsa_status_t, *mut hsa_queue_t, *mut c_void)>,
    data: *mut c_void,
    private_size: u32,
    group_size: u32,
    out: *mut *mut hsa_queue_t,
) -> hsa_status_t {
    let mut refusal = None;
    let status = entry(|| {
        Session::running().ok_or("the runtime has not loaded the library; set HSA_TOOLS_LIB")?;
        let runtime = public_runtime()?;
        let create = runtime.functions.core.hsa_queue_create_fn;
        // SAFETY: the program's arguments, as they are.
        let create = || unsafe {
            call!(
                create,
                agent,
                size,
                kind,
                callback,
                data,
                private_size,
                group_size,
                out
            )
        };
        callbacks::creating_profiled(create).map_err(|status| {
            refusal = Some(status);
            runtime.describe(status)
        })
    });
    refusal.unwrap_or(status)
}
