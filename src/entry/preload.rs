//! Makes `LD_PRELOAD` alone enough. ROCr 5.2 loads only what `HSA_TOOLS_LIB` names, and newer
//! releases skip all tools under PyTorch unless told otherwise.

// An interposed symbol.
#![allow(unsafe_code)]

use std::env::var_os;
use std::ffi::{OsStr, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::OnceLock;

use hsa_sys::{HSA_STATUS_ERROR_OUT_OF_RESOURCES, hsa_status_t};
use hsaprof_capture::env::{TOOLS_LIB, V1_TOOLS, with_tool};

use crate::sys::guard::guard;
use crate::sys::hsa::RUNTIME_FILE;
use crate::sys::os::{library_of, set_variable, symbol_behind_us};

/// If the library is preloaded, sets the variables that make the runtime load it first.
pub fn name_ourselves() {
    // It is found before the program can change its variables or its working directory.
    static PRELOADED: OnceLock<Option<PathBuf>> = OnceLock::new();
    let Some(us) = PRELOADED.get_or_init(preloaded_file) else {
        return;
    };
    let tools = with_tool(var_os(TOOLS_LIB).as_deref(), us.as_os_str());
    for (name, value) in [(TOOLS_LIB, tools), (V1_TOOLS, "1".into())] {
        if var_os(name).as_ref() != Some(&value) {
            set_variable(name, &value);
        }
    }
}

fn preloaded_file() -> Option<PathBuf> {
    let us = library_of(preloaded_file as *const c_void)?;
    let list = var_os("LD_PRELOAD")?;
    let mut entries = list
        .as_bytes()
        .split(|byte| b": ".contains(byte))
        .map(OsStr::from_bytes);
    // A bare name is searched for, and then stands in the loader's list with its directory.
    entries.find(|&entry| entry == us.as_os_str() || Some(entry) == us.file_name())?;
    std::path::absolute(us).ok()
}

/// Passes the address that it will return to, which tells whose runtime is meant.
#[unsafe(no_mangle)]
#[unsafe(naked)]
pub extern "C" fn hsa_init() -> hsa_status_t {
    std::arch::naked_asm!("endbr64", "mov rdi, [rsp]", "jmp {}", sym start_runtime)
}

/// Puts the variables back if the program has overwritten them, then starts the runtime.
extern "C" fn start_runtime(caller: *const c_void) -> hsa_status_t {
    guard(name_ourselves);
    let real = guard(|| symbol_behind_us(c"hsa_init", caller, RUNTIME_FILE)).flatten();
    // SAFETY: the symbol has this signature in every release.
    let real: Option<extern "C" fn() -> hsa_status_t> = unsafe { std::mem::transmute(real) };
    real.map_or(HSA_STATUS_ERROR_OUT_OF_RESOURCES, |hsa_init| hsa_init())
}
