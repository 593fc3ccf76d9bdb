//! Stands between AMD's libraries and rocprofiler-register, when we are preloaded.
//!
//! In AMD's builds each library offers its table of functions to that one, which passes it to
//! rocprofiler-sdk if the program has it, as PyTorch and JAX do. That is before any `OnLoad`. We take
//! the table first, so the SDK finds our hooks in it, and its packet handler comes on top of ours.

// An interposed symbol.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_int, c_void};

use hsaprof_capture::env::V1_TOOLS;

use crate::sys::guard::guard;
use crate::sys::os::symbol_behind_us;
use crate::tracing;

const NO_TOOLS: c_int = 1;

type Register = unsafe extern "C" fn(
    *const c_char,
    *const c_void,
    u32,
    *const *mut c_void,
    u64,
    *mut c_void,
) -> c_int;

/// # Safety
///
/// As for the function that it stands in for.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rocprofiler_register_library_api_table(
    name: *const c_char,
    function_of_caller: *const c_void,
    version: u32,
    tables: *const *mut c_void,
    count: u64,
    id: *mut c_void,
) -> c_int {
    // SAFETY: the caller gives a C string and `count` tables, and the real function gets the same.
    unsafe {
        if !name.is_null() && !tables.is_null() && count > 0 {
            guard(|| take(CStr::from_ptr(name), *tables));
        }
        let symbol = c"rocprofiler_register_library_api_table";
        let real =
            guard(|| symbol_behind_us(symbol, function_of_caller, "librocprofiler-register"));
        let real: Option<Register> = std::mem::transmute(real.flatten());
        real.map_or(NO_TOOLS, |real| {
            real(name, function_of_caller, version, tables, count, id)
        })
    }
}

unsafe fn take(library: &CStr, table: *mut c_void) {
    // SAFETY: each name stands for its kind of table.
    unsafe {
        match library.to_bytes() {
            // Without this variable, the runtime might never call `OnUnload`. A failure here is
            // reported by `OnLoad`, which tries again.
            b"hsa" if std::env::var_os(V1_TOOLS).is_some_and(|value| value == "1") => {
                let _ = super::load(table.cast());
            }
            b"hip" => tracing::take_hip_table(tracing::HipTable::Runtime, table.cast()),
            b"hip_compiler" => tracing::take_hip_table(tracing::HipTable::Compiler, table.cast()),
            b"rccl" => tracing::take_rccl_table(table.cast()),
            _ => {}
        }
    }
}
