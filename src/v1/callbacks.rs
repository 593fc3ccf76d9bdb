//! The queue callbacks of the process. They may be set before `hsa_init`, from any thread.

// It calls the client's functions.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::ffi::c_void;
use std::sync::atomic::Ordering::Relaxed;

use hsa_sys::*;

use super::observer::{API, Intercept};
use crate::dispatch::Queue;
use crate::sys::mode;

#[derive(Clone, Copy)]
pub(super) struct Installed {
    pub functions: rocprofiler_queue_callbacks_t,
    pub user_data: *mut c_void,
}

// SAFETY: the API lets the library call these, with this pointer, from any thread.
unsafe impl Send for Installed {}

pub(super) fn set(installed: Option<Installed>) {
    if installed.is_some() {
        mode::set_client();
    }
    *API.queue_callbacks.lock() = installed;
    set_started(installed.is_some());
}

pub(super) fn set_started(started: bool) {
    API.is_started.store(started, Relaxed);
}

thread_local! {
    static IS_CREATING_PROFILED: Cell<bool> = const { Cell::new(false) };
}

/// A queue that `create` makes is intercepted and timed, whatever the environment says.
pub(super) fn creating_profiled<T>(create: impl FnOnce() -> T) -> T {
    IS_CREATING_PROFILED.set(true);
    let result = create();
    IS_CREATING_PROFILED.set(false);
    result
}

pub(super) fn intercept(queue: &Queue) -> Intercept {
    if API.profiled_queues.lock().contains(&queue.id) {
        Intercept::Timed
    } else {
        API.intercept.load()
    }
}

/// The callbacks, if dispatches are to be offered to them now.
pub(super) fn for_dispatch(queue: &Queue) -> Option<Installed> {
    API.is_started.load(Relaxed).then(|| installed(queue))?
}

fn installed(queue: &Queue) -> Option<Installed> {
    let installed = (*API.queue_callbacks.lock())?;
    if intercept(queue) == Intercept::Off {
        let text = "the program's queue callbacks are not called: set ROCP_HSA_INTERCEPT=2";
        queue.session().recorder.notice(text.into());
        return None;
    }
    Some(installed)
}

pub fn queue_created(queue: &Queue) -> hsa_status_t {
    if IS_CREATING_PROFILED.get() {
        API.profiled_queues.lock().insert(queue.id);
    }
    notify(queue, |functions| functions.create)
}

pub fn queue_destroying(queue: &Queue) -> hsa_status_t {
    let status = notify(queue, |functions| functions.destroy);
    if status == HSA_STATUS_SUCCESS {
        API.profiled_queues.lock().remove(&queue.id);
    }
    status
}

type QueueCallback = Option<unsafe extern "C" fn(*mut hsa_queue_t, *mut c_void) -> hsa_status_t>;

fn notify(
    queue: &Queue,
    select: fn(rocprofiler_queue_callbacks_t) -> QueueCallback,
) -> hsa_status_t {
    match installed(queue).and_then(|all| Some((select(all.functions)?, all.user_data))) {
        // SAFETY: the client installed it for this call.
        Some((callback, user_data)) => unsafe { callback(queue.ring.handle(), user_data) },
        None => HSA_STATUS_SUCCESS,
    }
}
