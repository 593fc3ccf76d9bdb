//! The last chance to ask the runtime for times. ROCr 7.2 refuses every call by the time it calls
//! `OnUnload`, and nothing tells beforehand which `hsa_shut_down` is the last.

// A C entry point.
#![allow(unsafe_code)]

use hsa_sys::hsa_status_t;
use hsa_sys::table::Functions;

use super::session;
use crate::dispatch::session::{Session, TEARDOWN_TIMEOUT};
use crate::sys::guard::guard;
use crate::sys::hsa::{call, status};

pub fn install(functions: &mut Functions) {
    functions.core.hsa_shut_down_fn = Some(shut_down);
}

unsafe extern "C" fn shut_down() -> hsa_status_t {
    guard(|| Session::running().map(|session| session.flush(TEARDOWN_TIMEOUT)));
    // SAFETY: it has no arguments.
    status(unsafe { call!(session().runtime.functions.core.hsa_shut_down_fn,) })
}
