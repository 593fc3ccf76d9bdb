//! HIP's calls before 5.4, where each function has a callback of its own.
//!
//! Registering one also turns on HIP's profiling, in which HIP 5.2 hangs at a stream callback. It
//! holds the stream by raising the callback's signal by one, which its handler lowers at its end.
//! But when profiling, that handler first waits for all signals of its batch to reach 0, its own
//! among them. So while it runs, its own signal reads one lower.

// C callbacks.
#![allow(unsafe_code)]

use std::cell::{Cell, UnsafeCell};
use std::ffi::{c_int, c_void};
use std::mem::MaybeUninit;
use std::ptr::{dangling_mut, null_mut};

use hsa_sys::table::Functions;
use hsa_sys::*;

use super::{FUNCTION_IDS, callback};
use crate::sys::guard::guard;
use crate::sys::hsa::{call, status};
use crate::sys::os::{Library, library_of};
use crate::tracing::install::installed;
use crate::tracing::lose;
use crate::tracing::thread::Open;

/// HIP's functions call each other, but not this deep.
const MAX_DEPTH: usize = 8;

type Callback = extern "C" fn(u32, *mut c_void, *const c_void, *mut c_void) -> *mut c_void;
type Register = extern "C" fn(operation: u32, Callback, argument: *mut c_void) -> c_int;

struct Calls {
    depth: usize,
    open: [MaybeUninit<Open>; MAX_DEPTH],
    /// HIP writes each call's arguments here, 832 bytes at most in 5.2. Nobody reads them.
    arguments: [u64; 192],
}

/// One of HIP's handlers that holds a stream.
#[derive(Clone, Copy)]
struct Holder {
    handler: unsafe extern "C" fn(hsa_signal_value_t, *mut c_void) -> bool,
    argument: *mut c_void,
    signal: u64,
}

thread_local! {
    static CALLS: UnsafeCell<Calls> = const {
        UnsafeCell::new(Calls {
            depth: 0,
            open: [MaybeUninit::uninit(); MAX_DEPTH],
            arguments: [0; 192],
        })
    };
    static RUNNING: Cell<Option<Holder>> = const { Cell::new(None) };
}

pub fn attach(hip: Library) -> bool {
    // SAFETY: that is its type.
    let Some(register) = (unsafe { hip.function::<Register>(c"hipRegisterActivityCallback") })
    else {
        return false;
    };
    callback::survey(hip);
    // A number that HIP does not have is refused.
    for operation in (0..FUNCTION_IDS).filter(|&operation| callback::is_wanted(operation)) {
        register(operation, on_call, dangling_mut());
    }
    true
}

/// HIP passes the registered argument only on return, and only if the entry gave it memory.
extern "C" fn on_call(
    operation: u32,
    _: *mut c_void,
    _: *const c_void,
    argument: *mut c_void,
) -> *mut c_void {
    let calls = CALLS.with(UnsafeCell::get);
    // SAFETY: only this thread reaches it, and not from within here. The calls below the depth
    // have been entered.
    unsafe {
        let (depth, open) = (&mut (*calls).depth, &mut (*calls).open);
        if !argument.is_null() {
            if let Some(open) = open.get(depth.wrapping_sub(1)) {
                *depth -= 1;
                open.assume_init_ref().exit::<true>(operation);
            }
            return null_mut();
        }
        let Some(place) = open.get_mut(*depth) else {
            lose(1);
            return null_mut();
        };
        *depth += 1;
        Open::enter::<true>(place);
        (&raw mut (*calls).arguments).cast()
    }
}

pub fn install(Functions { core, amd, .. }: &mut Functions) {
    amd.hsa_amd_signal_async_handler_fn = Some(add_handler);
    core.hsa_signal_load_relaxed_fn = Some(load);
}

unsafe extern "C" fn add_handler(
    signal: hsa_signal_t,
    condition: hsa_signal_condition_t,
    value: hsa_signal_value_t,
    handler: hsa_amd_signal_handler,
    argument: *mut c_void,
) -> hsa_status_t {
    let add = installed().inner.amd.hsa_amd_signal_async_handler_fn;
    let holder = || {
        // It may put itself off until an earlier signal of its batch has completed.
        let again = RUNNING.get().filter(|holder| holder.argument == argument);
        again.or_else(|| {
            let handler = handler.filter(|_| (condition, value) == (HSA_SIGNAL_CONDITION_LT, 2))?;
            let library = library_of(handler as *const c_void)?;
            let is_hips = library.file_name()?.to_str()?.starts_with("libamdhip64");
            let signal = signal.handle;
            is_hips.then_some(Holder {
                handler,
                argument,
                signal,
            })
        })
    };
    // SAFETY: the caller's arguments, or a handler that calls the caller's with them.
    unsafe {
        let Some(Some(holder)) = guard(holder) else {
            return status(call!(add, signal, condition, value, handler, argument));
        };
        let holder = Box::into_raw(Box::new(holder));
        let added = call!(add, signal, condition, value, Some(hold), holder.cast());
        status(added.inspect_err(|_| drop(Box::from_raw(holder))))
    }
}

unsafe extern "C" fn hold(value: hsa_signal_value_t, holder: *mut c_void) -> bool {
    // SAFETY: it came from `add_handler`, and is not passed again once this has returned false.
    unsafe {
        let running = *holder.cast::<Holder>();
        RUNNING.set(Some(running));
        let is_kept = (running.handler)(value, running.argument);
        RUNNING.set(None);
        if !is_kept {
            drop(Box::from_raw(holder.cast::<Holder>()));
        }
        is_kept
    }
}

unsafe extern "C" fn load(signal: hsa_signal_t) -> hsa_signal_value_t {
    let load = installed().inner.core.hsa_signal_load_relaxed_fn;
    // SAFETY: the caller's argument, as it is.
    let value = load.map_or(0, |load| unsafe { load(signal) });
    let is_held = value > 0
        && RUNNING
            .get()
            .is_some_and(|holder| holder.signal == signal.handle);
    value - hsa_signal_value_t::from(is_held)
}
