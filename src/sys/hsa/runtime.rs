//! The runtime as a whole: its tables, its clock and its file.

// Calls through the runtime's function pointers.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_void};
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use hsa_sys::table::Functions;
use hsa_sys::*;

use super::lease::Lease;
use super::{AqlProfile, Result};
use crate::sys::os::{library_of, remember_event_ages};

#[derive(Clone)]
pub struct Runtime {
    pub functions: Functions,
    pub lease: Arc<Lease>,
    /// Set if we have opened that library, because the runtime cannot.
    pub own_aqlprofile: Arc<OnceLock<AqlProfile>>,
    pub(super) loader: hsa_ven_amd_loader_1_01_pfn_t,
    system_ticks_per_second: u64,
}

impl Runtime {
    /// # Safety
    ///
    /// `functions` are those of a started runtime. Neither the result nor a handle made from it is
    /// used after that runtime has unloaded its tools.
    pub unsafe fn new(functions: Functions) -> Result<Self> {
        let mut runtime = Self {
            functions,
            lease: Arc::default(),
            own_aqlprofile: Arc::default(),
            loader: Default::default(),
            system_ticks_per_second: 0,
        };
        // SAFETY: each output has the type that HSA gives for its attribute or table.
        unsafe {
            call!(
                functions.core.hsa_system_get_info_fn,
                HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY,
                (&raw mut runtime.system_ticks_per_second).cast()
            )?;
            call!(
                functions.core.hsa_system_get_major_extension_table_fn,
                HSA_EXTENSION_AMD_LOADER as u16,
                1,
                size_of_val(&runtime.loader),
                (&raw mut runtime.loader).cast()
            )?;
        }
        Ok(runtime)
    }

    pub fn system_ticks_to_ns(&self, ticks: u64) -> u64 {
        match self.system_ticks_per_second {
            0 | 1_000_000_000 => ticks,
            rate => (u128::from(ticks) * 1_000_000_000 / u128::from(rate)) as u64,
        }
    }

    /// The size of the AMD table, which has grown with nearly every release.
    pub fn amd_table_bytes(&self) -> u32 {
        self.functions.amd.version.minor_id
    }

    pub fn library_path(&self) -> Option<PathBuf> {
        library_of(self.own_function()?)?.canonicalize().ok()
    }

    /// From ROCm 6.4, an intercept queue would otherwise keep one of its threads spinning.
    pub fn let_event_thread_sleep(&self) {
        if self.is_at_least_6_4()
            && let Some(function) = self.own_function()
        {
            remember_event_ages(function as usize);
        }
    }

    /// Tools can replace the entries of the API tables, but not those of the loader's.
    fn own_function(&self) -> Option<*const c_void> {
        Some(self.loader.hsa_ven_amd_loader_query_host_address? as *const c_void)
    }

    /// Whether `function` is the runtime's own, and not a tool's hook.
    pub fn owns(&self, function: *const c_void) -> bool {
        library_of(function).and_then(|path| path.canonicalize().ok()) == self.library_path()
    }

    pub fn describe(&self, status: hsa_status_t) -> String {
        let mut text = c"unknown error".as_ptr();
        // SAFETY: the runtime leaves the pointer alone, or points it at a static string.
        let text = unsafe {
            let _ = call!(self.functions.core.hsa_status_string_fn, status, &mut text);
            CStr::from_ptr(text)
        };
        format!("{} ({status:#x})", text.to_string_lossy())
    }
}

/// A callback for HSA's iterators that appends each item to the `Vec<T>` behind `list`.
pub unsafe extern "C" fn push<T>(item: T, list: *mut c_void) -> hsa_status_t {
    // SAFETY: callers pass a `&mut Vec<T>` that outlives the iteration.
    unsafe { &mut *list.cast::<Vec<T>>() }.push(item);
    HSA_STATUS_SUCCESS
}
