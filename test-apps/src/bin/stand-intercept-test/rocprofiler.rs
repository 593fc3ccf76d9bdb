//! The rocprofiler v1 functions that the test calls, from a library opened at run time.

#![allow(unsafe_code)]

use std::ffi::{CStr, OsString, c_char, c_void};
use std::{env, ptr};

use anyhow::{Result, bail};
use hsa_sys::*;
use libloading::Library;

use crate::options::Intercept;

type Context = *mut rocprofiler_t;

pub struct Rocprofiler {
    error_string: unsafe extern "C" fn(*mut *const c_char) -> hsa_status_t,
    set_callbacks: unsafe extern "C" fn(rocprofiler_queue_callbacks_t, *mut c_void) -> hsa_status_t,
    start_callbacks: unsafe extern "C" fn() -> hsa_status_t,
    stop_callbacks: unsafe extern "C" fn() -> hsa_status_t,
    open: unsafe extern "C" fn(
        hsa_agent_t,
        *mut rocprofiler_feature_t,
        u32,
        *mut Context,
        u32,
        *mut rocprofiler_properties_t,
    ) -> hsa_status_t,
    get_group: unsafe extern "C" fn(Context, u32, *mut rocprofiler_group_t) -> hsa_status_t,
    close: unsafe extern "C" fn(Context) -> hsa_status_t,
    _library: Library,
}

/// Sets the variable that the library reads as it loads. Call it before any thread starts.
pub fn set_environment(intercept: Intercept) {
    // SAFETY: the program has one thread.
    unsafe { env::set_var("ROCP_HSA_INTERCEPT", (intercept as u32).to_string()) };
}

impl Rocprofiler {
    /// Opens the first of the libraries that has the API.
    pub fn open(names: &[OsString]) -> Result<Self> {
        let mut errors = Vec::new();
        for name in names {
            match Self::resolve(name) {
                Ok(api) => return Ok(api),
                Err(error) => errors.push(error.to_string()),
            }
        }
        bail!(
            "HSA_TOOLS_LIB names no library with the rocprofiler v1 API: {}",
            errors.join("; ")
        )
    }

    fn resolve(name: &OsString) -> Result<Self, libloading::Error> {
        // SAFETY: the runtime is about to load the same library, and the types are the header's.
        unsafe {
            let library = Library::new(name)?;
            Ok(Self {
                error_string: *library.get(b"rocprofiler_error_string")?,
                set_callbacks: *library.get(b"rocprofiler_set_queue_callbacks")?,
                start_callbacks: *library.get(b"rocprofiler_start_queue_callbacks")?,
                stop_callbacks: *library.get(b"rocprofiler_stop_queue_callbacks")?,
                open: *library.get(b"rocprofiler_open")?,
                get_group: *library.get(b"rocprofiler_get_group")?,
                close: *library.get(b"rocprofiler_close")?,
                _library: library,
            })
        }
    }

    /// # Safety
    ///
    /// `dispatch` must be sound to call with `data`, on any thread, until the process ends.
    pub unsafe fn set_dispatch_callback(
        &self,
        dispatch: rocprofiler_callback_t,
        data: *mut c_void,
    ) -> Result<()> {
        let callbacks = rocprofiler_queue_callbacks_t {
            dispatch,
            ..Default::default()
        };
        // SAFETY: by the caller's promise.
        self.check("set_queue_callbacks", unsafe {
            (self.set_callbacks)(callbacks, data)
        })
    }

    pub fn switch_queue_callbacks(&self, on: bool) -> Result<()> {
        let (name, switch) = match on {
            true => ("start_queue_callbacks", self.start_callbacks),
            false => ("stop_queue_callbacks", self.stop_callbacks),
        };
        // SAFETY: neither call has a precondition.
        self.check(name, unsafe { switch() })
    }

    /// Opens a context with no features, and returns its only group.
    ///
    /// # Safety
    ///
    /// `handler` must be sound to call once with `handler_arg`, on any thread.
    pub unsafe fn open_group(
        &self,
        agent: hsa_agent_t,
        handler: rocprofiler_handler_t,
        handler_arg: *mut c_void,
    ) -> Result<rocprofiler_group_t> {
        let mut properties = rocprofiler_properties_t {
            handler,
            handler_arg,
            ..Default::default()
        };
        let (mut context, mut group) = (ptr::null_mut(), rocprofiler_group_t::default());
        // SAFETY: by the caller's promise; an empty list of features needs no pointer.
        unsafe {
            let status = (self.open)(agent, ptr::null_mut(), 0, &mut context, 0, &mut properties);
            self.check("open", status)?;
            self.check("get_group", (self.get_group)(context, 0, &mut group))?;
        }
        Ok(group)
    }

    /// # Safety
    ///
    /// `context` must be open, and must not be used again.
    pub unsafe fn close(&self, context: Context) -> Result<()> {
        // SAFETY: by the caller's promise.
        self.check("close", unsafe { (self.close)(context) })
    }

    fn check(&self, function: &str, status: hsa_status_t) -> Result<()> {
        if status == HSA_STATUS_SUCCESS {
            return Ok(());
        }
        let mut message = c"".as_ptr();
        // SAFETY: the message lasts until this thread's next failure.
        let message = unsafe {
            (self.error_string)(&mut message);
            CStr::from_ptr(message).to_string_lossy()
        };
        bail!("rocprofiler_{function} failed with {status:#x}: {message}")
    }
}
