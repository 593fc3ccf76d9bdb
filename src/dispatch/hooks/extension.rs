//! Answers for aqlprofile, where we have opened it in the runtime's place.

// This is a C entry point.
#![allow(unsafe_code)]

use std::ffi::c_void;

use hsa_sys::table::Functions;
use hsa_sys::*;

use super::session;
use crate::sys::hsa::{call, status};

pub fn install(Functions { core, .. }: &mut Functions) {
    core.hsa_system_get_major_extension_table_fn = Some(get_table);
}

unsafe extern "C" fn get_table(
    extension: u16,
    major: u16,
    bytes: usize,
    table: *mut c_void,
) -> hsa_status_t {
    let runtime = &session().runtime;
    let is_aqlprofile = (extension, major) == (HSA_EXTENSION_AMD_AQLPROFILE as u16, 1);
    let get = runtime
        .functions
        .core
        .hsa_system_get_major_extension_table_fn;
    // SAFETY: the caller's arguments, as they are.
    unsafe {
        match runtime
            .own_aqlprofile
            .get()
            .filter(|_| is_aqlprofile && !table.is_null())
        {
            Some(aqlprofile) => aqlprofile.copy_to(table, bytes),
            None => return status(call!(get, extension, major, bytes, table)),
        }
    }
    HSA_STATUS_SUCCESS
}
