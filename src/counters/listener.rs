//! A callback of `include/hsaprof.h`.

// It calls the program's function.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::ffi::{CStr, CString, c_char, c_void};
use std::ptr::null;
use std::sync::Arc;

use hsa_sys::*;
use parking_lot::ReentrantMutex;

use super::request::Callback;
use super::{Gpu, Kernel, Profile};

/// Shared by the listeners of one context, and held while one of them is being called.
#[derive(Clone, Default)]
pub struct CallbackGate(Arc<ReentrantMutex<Cell<bool>>>);

impl CallbackGate {
    /// Waits for a callback on another thread. None begins afterwards.
    pub fn close(&self) {
        self.0.lock().set(true);
    }
}

type Function = unsafe extern "C" fn(*const hsaprof_dispatch_t, *mut c_void);

/// A callback of the program, and what it is told about its profile.
pub struct Listener {
    function: Function,
    user_data: *mut c_void,
    profile: hsaprof_profile_t,
    names: Vec<*const c_char>,
    _texts: Vec<CString>,
    gate: CallbackGate,
}

// SAFETY: the API has the callback run on a thread of ours. The names never change.
unsafe impl Send for Listener {}
// SAFETY: likewise.
unsafe impl Sync for Listener {}

impl Listener {
    pub fn new(
        profile: &Profile,
        handle: hsaprof_profile_t,
        function: Function,
        user_data: *mut c_void,
        gate: CallbackGate,
    ) -> Arc<Self> {
        let outputs = profile.pass.outputs().iter();
        let texts = outputs.map(|output| CString::new(&*output.name).unwrap_or_default());
        let texts: Vec<_> = texts.collect();
        Arc::new(Self {
            function,
            user_data,
            profile: handle,
            names: texts.iter().map(|text| text.as_ptr()).collect(),
            _texts: texts,
            gate,
        })
    }

    pub fn callback(self: Arc<Self>, gpu: Gpu, kernel: Kernel) -> Callback {
        Box::new(move |dispatch, outcome| {
            let is_closed = self.gate.0.lock();
            if is_closed.get() {
                return;
            }
            let values = outcome.map_or(&[][..], |values| &values.outputs);
            let error = outcome.err().and_then(|text| CString::new(text).ok());
            let dispatch = hsaprof_dispatch_t {
                dispatch_id: dispatch.id,
                agent: gpu.handle(),
                queue_id: dispatch.queue_id,
                thread_id: dispatch.thread_id,
                kernel_name: kernel.name.as_ptr(),
                kernel_object: kernel.object,
                grid_size: dispatch.grid_size,
                workgroup_size: dispatch.workgroup_size.map(u32::from),
                begin_ns: dispatch.begin_ns,
                end_ns: dispatch.end_ns,
                profile: self.profile,
                value_count: values.len(),
                names: self.names.as_ptr(),
                values: values.as_ptr(),
                error: error.as_deref().map_or(null(), CStr::as_ptr),
            };
            // SAFETY: the program gave the function for this call, and all pointers outlive it.
            unsafe { (self.function)(&dispatch, self.user_data) }
        })
    }
}
