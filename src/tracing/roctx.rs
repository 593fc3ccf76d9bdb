//! ROCTx. A preloaded library comes first, so programs that link either of AMD's libraries call
//! these. While markers are not traced, each call goes on to AMD's library if that is loaded.

// These are C entry points.
#![allow(unsafe_code)]
#![allow(non_snake_case)]

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use hsaprof_capture::tracing::{MAX_TEXT_BYTES, ThreadName};

use super::pause::{self, Reason};
use super::ring::kind;
use super::thread::{self, Thread};
use super::{MAX_LISTED, install, lock, tracer};
use crate::sys::guard::guard;
use crate::sys::os::{Library, library_of, thread_id};

static IS_ON: AtomicBool = AtomicBool::new(false);
static NEXT_RANGE_ID: AtomicU64 = AtomicU64::new(1);

pub fn turn_on() {
    IS_ON.store(true, Relaxed);
}

/// The function of this name in another library.
fn elsewhere(name: &CStr) -> Option<usize> {
    let us = library_of(turn_on as *const c_void);
    let mut libraries = Library::next()
        .into_iter()
        .chain(Library::loaded("librocprofiler-sdk-roctx"))
        .chain(Library::loaded("libroctx64"));
    let is_other = |address: &*mut c_void| library_of(*address) != us;
    let address =
        libraries.find_map(|library| Some(library.address(name)?.as_ptr()).filter(is_other))?;
    Some(address as usize)
}

/// Exports each function. Its body takes whether markers are traced, and cannot panic.
macro_rules! exports {
    ($(
        $(first $first:expr;)?
        fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty, |$is_on:pat_param| $body:expr;
    )+) => {$(
        /// # Safety
        ///
        /// As `include/roctx.h` says.
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name($($argument: $type),*) -> $result {
            #[inline(always)]
            #[allow(unused_variables, unsafe_op_in_unsafe_fn)]
            unsafe fn ours($is_on: bool, $($argument: $type),*) -> $result {
                $body
            }

            #[inline(never)]
            unsafe extern "C" fn when_off($($argument: $type),*) -> $result {
                static OTHER: OnceLock<Option<usize>> = OnceLock::new();
                let other = *OTHER.get_or_init(|| {
                    let name = concat!(stringify!($name), "\0").as_bytes();
                    guard(install::settings);
                    guard(|| elsewhere(CStr::from_bytes_with_nul(name).ok()?))?
                });
                type Function = unsafe extern "C" fn($($type),*) -> $result;
                // SAFETY: a function of this name has this type. Both get the caller's arguments.
                unsafe {
                    match (other, IS_ON.load(Relaxed)) {
                        (Some(other), false) => std::mem::transmute::<usize, Function>(other)($($argument),*),
                        (_, is_on) => ours(is_on, $($argument),*),
                    }
                }
            }

            $(guard(|| {
                install::settings();
                $first
            });)?
            // SAFETY: by the caller's promise.
            unsafe {
                if IS_ON.load(Relaxed) {
                    ours(true, $($argument),*)
                } else {
                    when_off($($argument),*)
                }
            }
        }
    )+};
}

exports! {
    fn roctxMarkA(text: *const c_char) -> (), |is_on| if is_on {
        put_text(thread::this(), kind::MARK, 0, text);
    };
    fn roctxRangePushA(text: *const c_char) -> c_int, |is_on| push(is_on, text);
    fn roctxRangePop() -> c_int, |is_on| pop(is_on);
    fn roctxRangeStartA(text: *const c_char) -> u64, |is_on| {
        let id = NEXT_RANGE_ID.fetch_add(1, Relaxed);
        if is_on {
            put_text(thread::this(), kind::START, id, text);
        }
        id
    };
    fn roctxRangeStop(id: u64) -> (), |is_on| if is_on {
        put(thread::this(), kind::STOP.into(), id, &[]);
    };

    first pause::set(Reason::Program, true);
    fn roctxProfilerPause(thread_id: u64) -> c_int, |_| 0;
    first pause::set(Reason::Program, false);
    fn roctxProfilerResume(thread_id: u64) -> c_int, |_| 0;

    fn roctxGetThreadId(result: *mut u64) -> c_int, |_| match result.as_mut() {
        Some(result) => {
            *result = thread_id().into();
            0
        }
        None => -1,
    };
    fn roctxNameOsThread(name: *const c_char) -> c_int, |is_on| {
        if is_on && !name.is_null() {
            guard(|| name_thread(CStr::from_ptr(name).to_bytes()));
        }
        0
    };
    fn roctxNameHsaAgent(name: *const c_char, agent: *const c_void) -> c_int, |_| 0;
    fn roctxNameHipDevice(name: *const c_char, device: c_int) -> c_int, |_| 0;
    fn roctxNameHipStream(name: *const c_char, stream: *const c_void) -> c_int, |_| 0;
    fn roctx_version_major() -> u32, |_| 4;
    fn roctx_version_minor() -> u32, |_| 1;
}

#[inline(always)]
unsafe fn push(is_on: bool, text: *const c_char) -> c_int {
    let thread = thread::this();
    let depth = thread.range_depth.get();
    thread.range_depth.set(depth.wrapping_add(1));
    if is_on {
        // SAFETY: the caller's text.
        unsafe { put_text(thread, kind::PUSH, depth.into(), text) };
    }
    depth as c_int
}

#[inline(always)]
fn pop(is_on: bool) -> c_int {
    let thread = thread::this();
    let depth = i64::from(thread.range_depth.get()) - 1;
    thread.range_depth.set(depth.max(0) as u32);
    if is_on {
        put(thread, kind::POP.into(), depth as u64, &[]);
    }
    depth as c_int
}

#[inline(always)]
unsafe fn put_text(thread: &Thread, kind: u8, number: u64, text: *const c_char) {
    /// One byte more than is kept shows that there were more.
    #[cold]
    #[inline(never)]
    fn put_odd(thread: &Thread, kind: u8, number: u64, text: Option<&[u8]>) {
        let first = u64::from(kind) | u64::from(text.is_none()) << 8;
        let text = text.map_or(&[][..], |text| &text[..=MAX_TEXT_BYTES]);
        put(thread, first, number, text);
    }
    if text.is_null() {
        return put_odd(thread, kind, number, None);
    }
    // SAFETY: it is a C string.
    match unsafe { CStr::from_ptr(text) }.to_bytes() {
        text if text.len() > MAX_TEXT_BYTES => put_odd(thread, kind, number, Some(text)),
        text => put(thread, kind.into(), number, text),
    }
}

#[inline(always)]
fn put(thread: &Thread, first: u64, number: u64, text: &[u8]) {
    let first = first | (text.len() as u64) << 16 | u64::from(pause::generation()) << 32;
    thread.put(first, number, text);
}

fn name_thread(name: &[u8]) {
    let name = &name[..name.len().min(MAX_TEXT_BYTES)];
    let (thread_id, name) = (thread_id(), String::from_utf8_lossy(name).into());
    if let Some(mut names) = lock(&tracer().names).filter(|names| names.len() < MAX_LISTED) {
        names.push(ThreadName { thread_id, name }.into());
    }
}

/// A program that opened AMD's `libroctx64` by its path, as Python's do, calls that and not us.
pub fn listen_to_amds_library() {
    type Callback = unsafe extern "C" fn(u32, u32, *const Reported) -> c_int;
    for library in Library::loaded("libroctx64") {
        // SAFETY: that is its type.
        let register = unsafe { library.function(c"roctxRegisterTracerCallback") };
        register.inspect(|register: &extern "C" fn(Callback)| register(on_reported));
    }
}

#[repr(C)]
struct Reported {
    text: *const c_char,
    range_id: u64,
}

unsafe extern "C" fn on_reported(domain: u32, operation: u32, data: *const Reported) -> c_int {
    const DOMAIN_OF_MARKERS: u32 = 6;
    /// Keeps that library's ids apart from ours.
    const ITS_IDS: u64 = 1 << 63;
    let thread = thread::this();
    // SAFETY: the library passes its caller's text, and each field that is read for that operation.
    unsafe {
        match (domain, operation) {
            (DOMAIN_OF_MARKERS, 0) => put_text(thread, kind::MARK, 0, (*data).text),
            (DOMAIN_OF_MARKERS, 1) => _ = push(true, (*data).text),
            (DOMAIN_OF_MARKERS, 2) => _ = pop(true),
            (DOMAIN_OF_MARKERS, 3) => {
                put_text(
                    thread,
                    kind::START,
                    (*data).range_id | ITS_IDS,
                    (*data).text,
                );
            }
            (DOMAIN_OF_MARKERS, 4) => {
                put(thread, kind::STOP.into(), (*data).range_id | ITS_IDS, &[])
            }
            _ => {}
        }
    }
    0
}
