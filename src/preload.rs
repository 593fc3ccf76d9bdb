//! Makes `LD_PRELOAD` alone enough. ROCr 5.2 loads only what `HSA_TOOLS_LIB` names, and newer
//! releases skip all tools under PyTorch unless told otherwise.

// A constructor, an interposed symbol, and the environment.
#![allow(unsafe_code)]

use std::env::{set_var, var_os};
use std::ffi::{OsStr, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::OnceLock;

use hsa_sys::{HSA_STATUS_ERROR_OUT_OF_RESOURCES, hsa_status_t};
use hsaprof_capture::env::{TOOLS_LIB, V1_TOOLS, with_tool};

use crate::guard::guard;
use crate::hsa::{library_of, runtime_symbol};

/// Our file, if the library was preloaded.
static PRELOADED: OnceLock<PathBuf> = OnceLock::new();

#[used]
#[unsafe(link_section = ".init_array")]
static AT_INIT: extern "C" fn() = at_init;

extern "C" fn at_init() {
    guard(|| {
        let us = library_of(at_init as *const c_void)?;
        let list = var_os("LD_PRELOAD")?;
        let mut entries = list
            .as_bytes()
            .split(|byte| b": ".contains(byte))
            .map(OsStr::from_bytes);
        // A bare name is searched for, and then stands in the loader's list with its directory.
        entries.find(|&entry| entry == us.as_os_str() || Some(entry) == us.file_name())?;
        PRELOADED.set(std::path::absolute(us).ok()?).ok()?;
        name_ourselves();
        Some(())
    });
}

fn name_ourselves() {
    let Some(us) = PRELOADED.get() else { return };
    let tools = with_tool(var_os(TOOLS_LIB).as_deref(), us.as_os_str());
    for (name, value) in [(TOOLS_LIB, tools), (V1_TOOLS, "1".into())] {
        if var_os(name).as_ref() != Some(&value) {
            // SAFETY: a preloaded library's constructor runs before there are threads. Later this
            // is reached only in a program that has itself just been changing these variables.
            unsafe { set_var(name, value) };
        }
    }
}

/// Puts the variables back if the program has overwritten them, then starts the runtime.
#[unsafe(no_mangle)]
pub extern "C" fn hsa_init() -> hsa_status_t {
    guard(name_ourselves);
    let real = runtime_symbol(c"hsa_init");
    // SAFETY: the symbol has this signature in every release.
    unsafe {
        let real: Option<extern "C" fn() -> hsa_status_t> = std::mem::transmute(real);
        real.map_or(HSA_STATUS_ERROR_OUT_OF_RESOURCES, |hsa_init| hsa_init())
    }
}
