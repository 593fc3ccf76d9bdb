//! Follows the loading and unloading of code.

// These are C entry points.
#![allow(unsafe_code)]

use std::ffi::c_char;
use std::time::Duration;

use hsa_sys::table::Functions;
use hsa_sys::*;

use super::session;
use crate::sys::guard::guard;
use crate::sys::hsa::{Executable, call, status};

/// Short, because a handler may be waiting for a lock that the caller holds.
const HANDLER_TIMEOUT: Duration = Duration::from_millis(100);

pub fn install(Functions { core, .. }: &mut Functions) {
    core.hsa_executable_freeze_fn = Some(freeze);
    core.hsa_executable_destroy_fn = Some(destroy);
}

unsafe extern "C" fn freeze(handle: hsa_executable_t, options: *const c_char) -> hsa_status_t {
    let session = session();
    let runtime = &session.runtime;
    // SAFETY: the program's arguments, as they are.
    let frozen = unsafe {
        call!(
            runtime.functions.core.hsa_executable_freeze_fn,
            handle,
            options
        )
    };
    if frozen.is_ok() {
        // SAFETY: it is frozen, and `destroy` makes us forget its symbols first.
        let executable = unsafe { Executable::new(runtime, handle) };
        guard(|| session.kernels.load(executable, session.agents()));
    }
    status(frozen)
}

unsafe extern "C" fn destroy(handle: hsa_executable_t) -> hsa_status_t {
    let session = session();
    let unload = || {
        // Under rocprofiler v1 a handler runs right after its kernel, and clients free what it
        // needs once they have unloaded the code. Ours come a round later, so catch up first.
        session.flush_handlers(HANDLER_TIMEOUT);
        session.kernels.unload(handle.handle)
    };
    if !session.is_inherited() && guard(unload) == Some(false) {
        return HSA_STATUS_SUCCESS;
    }
    // SAFETY: the program's argument, as it is.
    status(unsafe {
        call!(
            session.runtime.functions.core.hsa_executable_destroy_fn,
            handle
        )
    })
}
