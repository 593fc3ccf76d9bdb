//! Opens `libhsa-runtime64.so.1` and calls it, with the signatures of `hsa-sys`'s tables.

#![allow(unsafe_code)]

use std::ffi::{CStr, OsStr, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::{env, ptr};

use anyhow::{Context, Result, bail};
use hsa_sys::table::Functions;
use hsa_sys::{HSA_STATUS_SUCCESS, hsa_status_t};
use libloading::Library;

const SONAME: &str = "libhsa-runtime64.so.1";

static LOADED: OnceLock<(Library, Functions)> = OnceLock::new();

/// Calls a function of the runtime, named by its table and slot.
macro_rules! call {
    ($table:ident.$slot:ident($($argument:expr),*)) => {
        $crate::hsa::api::functions().$table.$slot.expect("the slot is listed in `resolve`")(
            $($argument),*
        )
    };
}

/// Calls a function that returns a status, and turns a failure into an error that names it.
macro_rules! checked {
    ($table:ident.$slot:ident($($argument:expr),*)) => {
        $crate::hsa::api::check(stringify!($slot), $crate::hsa::api::call!($table.$slot($($argument),*)))
    };
}

pub(super) use {call, checked};

/// Loads the runtime's library for the rest of the process, without initialising it.
pub fn open_runtime_library() -> Result<()> {
    if LOADED.get().is_none() {
        let library = find()?;
        let functions = resolve(&library)?;
        LOADED.get_or_init(|| (library, functions));
    }
    Ok(())
}

/// Loads the runtime's library, and gives its file.
pub fn runtime_library_path() -> Result<PathBuf> {
    open_runtime_library()?;
    let init = functions().core.hsa_init_fn;
    let path = init.and_then(|init| library_of(init as *const c_void));
    path.context("the loader does not say where the runtime is")
}

/// The file of the library that holds `address`.
pub(super) fn library_of(address: *const c_void) -> Option<PathBuf> {
    // SAFETY: dladdr takes any address. On success the name is a string that the loader keeps.
    let name = unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        (libc::dladdr(address, &mut info) != 0 && !info.dli_fname.is_null())
            .then(|| CStr::from_ptr(info.dli_fname))?
    };
    std::fs::canonicalize(OsStr::from_bytes(name.to_bytes())).ok()
}

pub(super) fn functions() -> &'static Functions {
    &LOADED.get().expect("a `Runtime` comes before any call").1
}

pub(super) fn check(slot: &str, status: hsa_status_t) -> Result<()> {
    if status == HSA_STATUS_SUCCESS {
        return Ok(());
    }
    let mut text = c"an unknown status".as_ptr();
    // SAFETY: the runtime leaves the pointer alone or points it at a static string.
    let text = unsafe {
        call!(core.hsa_status_string_fn(status, &mut text));
        CStr::from_ptr(text).to_string_lossy()
    };
    let name = text.split(':').next().unwrap_or_default();
    bail!("{} failed with {name} ({status:#x})", symbol(slot))
}

/// The callback of an HSA iteration. It adds each item to the `Vec<T>` behind `items`.
pub(super) unsafe extern "C" fn collect<T>(item: T, items: *mut c_void) -> hsa_status_t {
    // SAFETY: the caller of the iteration passed a `Vec<T>` that nothing else uses meanwhile.
    unsafe { (*items.cast::<Vec<T>>()).push(item) };
    HSA_STATUS_SUCCESS
}

/// `value` as an untyped output parameter.
pub(super) fn output<T>(value: &mut T) -> *mut c_void {
    ptr::from_mut(value).cast()
}

fn find() -> Result<Library> {
    // SAFETY: the runtime's constructors and destructors ask nothing of the caller.
    let open = |path: PathBuf| unsafe { Library::new(path) };
    let roots = [env::var_os("ROCM_PATH"), Some("/opt/rocm".into())];
    let mut paths = roots
        .iter()
        .flatten()
        .map(|root| PathBuf::from(root).join("lib").join(SONAME));
    open(SONAME.into())
        .or_else(|error| paths.find(|path| path.exists()).map_or(Err(error), open))
        .context(
            "cannot load the ROCm runtime: install it (on Debian, the package \
             libhsa-runtime64-1), or set ROCM_PATH to where it is installed",
        )
}

fn symbol(slot: &str) -> &str {
    slot.trim_end_matches("_fn")
}

fn resolve(library: &Library) -> Result<Functions> {
    let mut functions = Functions::default();
    macro_rules! resolve {
        ($table:ident: $($slot:ident)*) => {$(
            let name = symbol(stringify!($slot));
            // SAFETY: an exported function has the type of the slot that is named after it.
            functions.$table.$slot = Some(*unsafe { library.get(name.as_bytes()) }?);
        )*};
    }
    resolve!(core:
        hsa_init_fn hsa_shut_down_fn hsa_status_string_fn
        hsa_system_get_info_fn hsa_system_get_major_extension_table_fn
        hsa_iterate_agents_fn hsa_agent_get_info_fn
        hsa_queue_create_fn hsa_queue_destroy_fn hsa_queue_load_read_index_scacquire_fn
        hsa_queue_load_write_index_relaxed_fn hsa_queue_store_write_index_relaxed_fn
        hsa_queue_add_write_index_relaxed_fn hsa_queue_cas_write_index_relaxed_fn
        hsa_signal_create_fn hsa_signal_destroy_fn hsa_signal_load_scacquire_fn
        hsa_signal_store_screlease_fn hsa_signal_wait_scacquire_fn
        hsa_code_object_reader_create_from_memory_fn hsa_code_object_reader_destroy_fn
        hsa_executable_create_alt_fn hsa_executable_load_agent_code_object_fn
        hsa_executable_freeze_fn hsa_executable_destroy_fn
        hsa_executable_get_symbol_by_name_fn hsa_executable_symbol_get_info_fn
    );
    resolve!(amd:
        hsa_amd_agent_iterate_memory_pools_fn hsa_amd_memory_pool_get_info_fn
        hsa_amd_memory_pool_allocate_fn hsa_amd_memory_pool_free_fn
        hsa_amd_agents_allow_access_fn hsa_amd_memory_async_copy_fn hsa_amd_signal_create_fn
        hsa_amd_profiling_set_profiler_enabled_fn hsa_amd_profiling_get_dispatch_time_fn
        hsa_amd_profiling_async_copy_enable_fn hsa_amd_profiling_get_async_copy_time_fn
    );
    Ok(functions)
}
