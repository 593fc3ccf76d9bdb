//! The queue callbacks of the process. They may be set before `hsa_init`, from any thread.

// It calls the client's functions.
#![allow(unsafe_code)]

use std::ffi::{OsStr, c_void};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use hsa_sys::*;
use parking_lot::Mutex;

use crate::config::Intercept;
use crate::mode;
use crate::recorder::Recorder;
use crate::session::Session;

#[derive(Clone, Copy)]
pub(super) struct Installed {
    pub functions: rocprofiler_queue_callbacks_t,
    pub user_data: *mut c_void,
}

// SAFETY: the API lets the library call these, with this pointer, from any thread.
unsafe impl Send for Installed {}

static INSTALLED: Mutex<Option<Installed>> = Mutex::new(None);
static STARTED: AtomicBool = AtomicBool::new(false);

pub(super) fn set(installed: Option<Installed>) {
    if installed.is_some() {
        mode::set_v1_client();
    }
    *INSTALLED.lock() = installed;
    set_started(installed.is_some());
}

pub(super) fn set_started(started: bool) {
    STARTED.store(started, Relaxed);
}

/// The callbacks, if dispatches are to be offered to them now.
pub(super) fn for_dispatch(session: &Session) -> Option<Installed> {
    STARTED.load(Relaxed).then(|| installed(session))?
}

fn installed(session: &Session) -> Option<Installed> {
    let installed = (*INSTALLED.lock())?;
    if session.intercept == Intercept::Off {
        let text = "the program's queue callbacks are not called: set ROCP_HSA_INTERCEPT=2";
        session.recorder.notice(text.into());
        return None;
    }
    Some(installed)
}

pub fn queue_created(session: &Session, queue: *mut hsa_queue_t) -> hsa_status_t {
    notify(session, queue, |functions| functions.create)
}

pub fn queue_destroying(session: &Session, queue: *mut hsa_queue_t) -> hsa_status_t {
    notify(session, queue, |functions| functions.destroy)
}

type QueueCallback = Option<unsafe extern "C" fn(*mut hsa_queue_t, *mut c_void) -> hsa_status_t>;

fn notify(
    session: &Session,
    queue: *mut hsa_queue_t,
    select: fn(rocprofiler_queue_callbacks_t) -> QueueCallback,
) -> hsa_status_t {
    match installed(session).and_then(|all| Some((select(all.functions)?, all.user_data))) {
        // SAFETY: the client installed it for this call.
        Some((callback, user_data)) => unsafe { callback(queue, user_data) },
        None => HSA_STATUS_SUCCESS,
    }
}

/// Tool libraries need the counter functions of the API, which this library does not have.
pub fn refuse_tool_library(recorder: &Recorder, library: &OsStr) {
    mode::set_v1_client();
    let library = library.display();
    recorder.notice(format!(
        "ROCP_TOOL_LIB names {library}, but tool libraries are not supported and it was not \
         loaded; unset the variable to get dispatch lines"
    ));
}
