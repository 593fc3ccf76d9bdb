//! HIP's calls, through the callback that HIP has for tracers.
//!
//! From 5.4 HIP passes a structure, in which a tracer stores the function to call on return. Its
//! place differs by version, so it is written only where that is known. Elsewhere calls are
//! recorded as they start. Older releases have another interface, which is in `hip_5_2`.

// C callbacks, and HIP's structure.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_int};
use std::mem::MaybeUninit;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

use hsa_sys::hsa_status_t;
use hsa_sys::table::Functions;
use hsaprof_capture::tracing::{Domain, Function};

use super::hip_5_2;
use super::install::{installed, start};
use super::library::Library;
use super::thread::{self, Open};
use crate::guard::guard;
use crate::hsa::{call, status};
use crate::os::thread_id;

/// HIP 6.3 has about 400 functions. The id of each is HIP's number for it.
pub const OPERATIONS: usize = 1024;

const DOMAIN_OF_CALLS: u32 = 3;
const ACCEPT: c_int = 0;
/// HIP then reads nothing from the structure. For other domains, it keeps signals off kernels.
const DECLINE: c_int = 1;

type Callback = unsafe extern "C" fn(domain: u32, operation: u32, data: *mut Data) -> c_int;

/// `hip_api_trace_data_t` of HIP 6.0 to 6.3.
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

static HIP: OnceLock<Library> = OnceLock::new();
static IS_ATTACHED: AtomicBool = AtomicBool::new(false);
static NAMES: OnceLock<Vec<String>> = OnceLock::new();
static IS_WANTED: [AtomicBool; OPERATIONS] = [const { AtomicBool::new(false) }; OPERATIONS];

pub fn install(functions: &mut Functions) {
    functions.core.hsa_init_fn = Some(init);
    attach();
    // One that comes later is not known yet.
    if HIP.get().is_none_or(|&hip| hip_5_2::has_its_interface(hip)) {
        hip_5_2::install(functions);
    }
}

/// A HIP that is loaded after the runtime has started comes here as it starts.
unsafe extern "C" fn init() -> hsa_status_t {
    // SAFETY: it has no arguments.
    let started = unsafe { call!(installed().inner.core.hsa_init_fn,) };
    guard(attach);
    status(started)
}

/// Whether the calls that launch kernels are traced.
pub fn traces_runtime() -> bool {
    IS_ATTACHED.load(Relaxed) && start().0.domains.has(Domain::HipRuntime)
}

/// It runs inside HIP's own start, so it makes no ordinary HIP call.
fn attach() {
    if HIP.get().is_some() {
        return;
    }
    let Some(hip) = Library::loaded("libamdhip64").find(|&hip| HIP.set(hip).is_ok()) else {
        return;
    };
    if register(first_call) || hip_5_2::attach(hip) {
        IS_ATTACHED.store(true, Relaxed);
    } else {
        let text = "HIP calls are not traced: this HIP has no interface for tracers that is known";
        installed().session.recorder.notice(text.into());
    }
}

fn register(callback: Callback) -> bool {
    let name = c"hipRegisterTracerCallback";
    // SAFETY: that is its type in every release.
    let register =
        (HIP.get()).and_then(|hip| unsafe { hip.function::<extern "C" fn(Callback)>(name) });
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
    let names = NAMES.get_or_init(|| (0..OPERATIONS as u32).map(name).collect());
    for (name, is_wanted) in names.iter().zip(&IS_WANTED) {
        is_wanted.store(start().0.domains.has(domain_of(name)), Relaxed);
    }
}

fn domain_of(name: &str) -> Domain {
    match name.starts_with("__hip") {
        true => Domain::HipCompiler,
        false => Domain::HipRuntime,
    }
}

#[inline(always)]
pub fn is_wanted(operation: u32) -> bool {
    IS_WANTED[operation as usize % OPERATIONS].load(Relaxed)
}

pub fn function(id: u32) -> Option<Function> {
    let name = NAMES.get()?.get(id as usize)?.clone();
    let category = match domain_of(&name) {
        Domain::HipCompiler => "HIP_COMPILER_API",
        _ => "HIP_RUNTIME_API",
    };
    let category = category.into();
    Some(Function { id, name, category })
}

/// HIP has started by now, so it can be asked for its version. Its file's name need not say.
unsafe extern "C" fn first_call(domain: u32, operation: u32, data: *mut Data) -> c_int {
    static CHOSEN: OnceLock<Option<Callback>> = OnceLock::new();
    static CHOOSER: AtomicU32 = AtomicU32::new(0);
    // Asking is a call too.
    if domain != DOMAIN_OF_CALLS || (CHOSEN.get().is_none() && CHOOSER.load(Relaxed) == thread_id())
    {
        return DECLINE;
    }
    let chosen = CHOSEN.get_or_init(|| {
        CHOOSER.store(thread_id(), Relaxed);
        guard(choose)?
    });
    // SAFETY: HIP's arguments, as they are.
    chosen.map_or(DECLINE, |callback| unsafe {
        callback(domain, operation, data)
    })
}

fn choose() -> Option<Callback> {
    let hip = *HIP.get()?;
    survey(hip);
    let mut version = 0;
    // SAFETY: that is its type.
    let get =
        unsafe { hip.function::<extern "C" fn(&mut c_int) -> c_int>(c"hipRuntimeGetVersion") };
    get.map(|get| get(&mut version));
    let callback: Callback = match (version / 10_000_000, version / 100_000 % 100) {
        (6, 0..=3) => on_entry,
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
