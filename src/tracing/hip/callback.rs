//! HIP's calls, through the callback that HIP has for tracers.
//!
//! It serves a HIP whose table cannot be had. From 5.4 HIP passes a structure, in which a tracer
//! stores the function to call on return. Its place differs by version, so it is written only where
//! that is known. Elsewhere calls are recorded as they start.

// C callbacks, and HIP's structure.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_int};
use std::mem::MaybeUninit;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

use super::{FUNCTION_IDS, domain_of, is_on, traces_runtime};
use crate::sys::guard::guard;
use crate::sys::os::{Library, thread_id};
use crate::tracing::install::installed;
use crate::tracing::thread::{self, Open};

const OPERATIONS: usize = FUNCTION_IDS as usize;

const DOMAIN_OF_CALLS: u32 = 3;
const ACCEPT: c_int = 0;
/// HIP then reads nothing from the structure. For other domains, it keeps signals off kernels.
const DECLINE: c_int = 1;

type Callback = unsafe extern "C" fn(domain: u32, operation: u32, data: *mut Data) -> c_int;

/// `hip_api_trace_data_t` of HIP 6.0 to 7.2.
#[repr(C)]
struct Data {
    /// HIP reads a correlation id here. It would put the arguments behind that, if there were a
    /// function to call on entry.
    open: MaybeUninit<Open>,
    rest: [u8; 1536 - size_of::<Open>()],
    on_entry: Option<unsafe extern "C" fn(u32, *mut Data)>,
    on_return: Option<unsafe extern "C" fn(u32, *mut Data)>,
}

const _: () = assert!(std::mem::offset_of!(Data, on_entry) == 1536);

static STATE: State = State {
    hip: OnceLock::new(),
    names: OnceLock::new(),
    is_wanted: [const { AtomicBool::new(false) }; OPERATIONS],
    chosen: OnceLock::new(),
    chooser: AtomicU32::new(0),
};

struct State {
    hip: OnceLock<Library>,
    /// These two are by HIP's number for each function.
    names: OnceLock<Vec<String>>,
    is_wanted: [AtomicBool; OPERATIONS],
    /// The callback that suits this HIP, and the thread that is finding out.
    chosen: OnceLock<Option<Callback>>,
    chooser: AtomicU32,
}

pub fn attach(hip: Library) -> bool {
    STATE.hip.get_or_init(|| hip);
    register(first_call)
}

fn register(callback: Callback) -> bool {
    let name = c"hipRegisterTracerCallback";
    // SAFETY: that is its type in every release.
    let register = STATE
        .hip
        .get()
        .and_then(|hip| unsafe { hip.function::<extern "C" fn(Callback)>(name) });
    register.map(|register| register(callback)).is_some()
}

/// Learns the names of the functions, and which of them to trace.
pub fn survey(hip: Library) {
    // SAFETY: that is its type. It gives a static string for any number.
    let name_of = unsafe { hip.function::<extern "C" fn(u32) -> *const c_char>(c"hipApiName") };
    let name = |operation| match name_of.map(|name_of| name_of(operation)) {
        // SAFETY: as above.
        Some(name) if !name.is_null() => unsafe { CStr::from_ptr(name) }.to_string_lossy().into(),
        _ => format!("HIP function {operation}"),
    };
    let names = STATE
        .names
        .get_or_init(|| (0..OPERATIONS as u32).map(name).collect());
    for (name, is_wanted) in names.iter().zip(&STATE.is_wanted) {
        is_wanted.store(is_on(domain_of(name)), Relaxed);
    }
}

#[inline(always)]
pub fn is_wanted(operation: u32) -> bool {
    STATE.is_wanted[operation as usize % OPERATIONS].load(Relaxed)
}

pub fn name(id: u32) -> Option<&'static str> {
    Some(STATE.names.get()?.get(id as usize)?)
}

/// HIP has started by now, so it can be asked for its version. Its file's name need not say.
unsafe extern "C" fn first_call(domain: u32, operation: u32, data: *mut Data) -> c_int {
    // Asking is a call too.
    if domain != DOMAIN_OF_CALLS
        || (STATE.chosen.get().is_none() && STATE.chooser.load(Relaxed) == thread_id())
    {
        return DECLINE;
    }
    let chosen = STATE.chosen.get_or_init(|| {
        STATE.chooser.store(thread_id(), Relaxed);
        guard(choose)?
    });
    // SAFETY: HIP's arguments, as they are.
    chosen.map_or(DECLINE, |callback| unsafe {
        callback(domain, operation, data)
    })
}

fn choose() -> Option<Callback> {
    let hip = *STATE.hip.get()?;
    survey(hip);
    let mut version = 0;
    // SAFETY: that is its type.
    let get =
        unsafe { hip.function::<extern "C" fn(&mut c_int) -> c_int>(c"hipRuntimeGetVersion") };
    get.map(|get| get(&mut version));
    let callback: Callback = match (version / 10_000_000, version / 100_000 % 100) {
        (6, 0..=4) | (7, 0..=2) => on_entry,
        (major, minor) => {
            installed().session.recorder.notice(format!(
                "HIP calls have no durations, and each kernel or copy is linked to the last call \
                 of its thread: how HIP {major}.{minor} tells of a call's return is not known"
            ));
            on_entry_alone
        }
    };
    register(callback);
    Some(callback)
}

unsafe extern "C" fn on_entry(domain: u32, operation: u32, data: *mut Data) -> c_int {
    if domain != DOMAIN_OF_CALLS || !is_wanted(operation) {
        return DECLINE;
    }
    // SAFETY: this version has this layout, and keeps the structure until the call returns.
    unsafe {
        (&raw mut (*data).on_entry).write(None);
        (&raw mut (*data).on_return).write(Some(on_return));
        Open::enter::<true>(&mut (*data).open);
    }
    ACCEPT
}

unsafe extern "C" fn on_return(operation: u32, data: *mut Data) {
    // SAFETY: `on_entry` wrote it, on this thread.
    unsafe { (*data).open.assume_init_ref() }.exit::<true>(operation);
}

unsafe extern "C" fn on_entry_alone(domain: u32, operation: u32, _: *mut Data) -> c_int {
    if domain == DOMAIN_OF_CALLS && (operation as usize) < OPERATIONS && is_wanted(operation) {
        thread::this().may_be_in_hip.set(traces_runtime());
        Open::instant(operation);
    }
    DECLINE
}
