//! The exported functions. `include/rocprofiler/rocprofiler.h` documents them.

// These are C entry points. Each pointer is null or what the header says it is.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_void};
use std::ptr::NonNull;

use hsa_sys::*;

use super::callbacks::{self, Installed};
use crate::entry::running_session;
use crate::session::Session;

/// What a `rocprofiler_t*` points to.
pub struct V1Context {
    agent: hsa_agent_t,
    pub handler: rocprofiler_handler_t,
    pub handler_argument: *mut c_void,
}

type Result<T = ()> = std::result::Result<T, &'static CStr>;

thread_local! {
    static LAST_ERROR: Cell<&'static CStr> = const { Cell::new(c"") };
}

fn entry(work: impl FnOnce() -> Result) -> hsa_status_t {
    match crate::guard::guard(work).unwrap_or(Err(c"internal error")) {
        Ok(()) => HSA_STATUS_SUCCESS,
        Err(message) => {
            LAST_ERROR.set(message);
            HSA_STATUS_ERROR
        }
    }
}

fn output<T>(pointer: *mut T) -> Result<NonNull<T>> {
    NonNull::new(pointer).ok_or(c"the pointer for the result is NULL")
}

fn context(pointer: *const rocprofiler_t) -> Result<NonNull<V1Context>> {
    NonNull::new(pointer.cast_mut().cast()).ok_or(c"the context is NULL")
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
    entry(|| output(message).map(|out| unsafe { out.write(LAST_ERROR.get().as_ptr()) }))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rocprofiler_open(
    agent: hsa_agent_t,
    _features: *mut rocprofiler_feature_t,
    feature_count: u32,
    context: *mut *mut rocprofiler_t,
    mode: u32,
    properties: *mut rocprofiler_properties_t,
) -> hsa_status_t {
    entry(|| {
        let out = output(context)?;
        // SAFETY: the caller's struct, if any.
        let properties = unsafe { properties.as_ref() }.ok_or(c"the properties are NULL")?;
        let is_gpu = |session: &Session| session.agent(agent).is_some_and(|it| it.record.is_gpu);
        if !running_session().is_none_or(is_gpu) {
            return Err(c"the agent is not a GPU");
        } else if feature_count != 0 {
            return Err(c"features are not supported: this library collects times only");
        } else if mode != 0 {
            return Err(c"only mode 0, a context for a dispatch callback, is supported");
        }
        let context = Box::new(V1Context {
            agent,
            handler: properties.handler,
            handler_argument: properties.handler_arg,
        });
        // SAFETY: it is the caller's place for a pointer.
        unsafe { out.write(Box::into_raw(context).cast()) };
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rocprofiler_close(handle: *mut rocprofiler_t) -> hsa_status_t {
    if let Ok(context) = context(handle) {
        // SAFETY: it came from `rocprofiler_open`, and dispatches keep no pointer to it.
        drop(unsafe { Box::from_raw(context.as_ptr()) });
    }
    HSA_STATUS_SUCCESS
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rocprofiler_get_agent(
    handle: *mut rocprofiler_t,
    agent: *mut hsa_agent_t,
) -> hsa_status_t {
    entry(|| {
        let (context, out) = (context(handle)?, output(agent)?);
        // SAFETY: an open context, and the caller's place for an agent.
        unsafe { out.write(context.as_ref().agent) };
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rocprofiler_group_count(
    handle: *const rocprofiler_t,
    count: *mut u32,
) -> hsa_status_t {
    entry(|| {
        let out = context(handle).and(output(count))?;
        // SAFETY: it is the caller's place for a number.
        unsafe { out.write(1) };
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rocprofiler_get_group(
    handle: *mut rocprofiler_t,
    index: u32,
    group: *mut rocprofiler_group_t,
) -> hsa_status_t {
    entry(|| {
        let (context, out) = (context(handle)?, output(group)?);
        if index != 0 {
            return Err(c"a context has only group 0");
        }
        let group = rocprofiler_group_t {
            context: context.as_ptr().cast(),
            ..Default::default()
        };
        // SAFETY: it is the caller's place for a group.
        unsafe { out.write(group) };
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn rocprofiler_set_queue_callbacks(
    functions: rocprofiler_queue_callbacks_t,
    user_data: *mut c_void,
) -> hsa_status_t {
    callbacks::set(Some(Installed {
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
