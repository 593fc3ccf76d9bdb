//! Lets ROCr's thread for events sleep while a queue is intercepted.
//!
//! That thread tells the driver the age at which it last saw each event, and the driver returns at
//! once if one has grown older. ROCr keeps those ages by place in a list, from which it removes
//! repeats, so it forgets the age of every event behind a repeat and gives 1, the age of a new one.
//! A queue's own event is such a repeat, and an intercept queue adds its doorbell behind it. The
//! thread then spins on a core for as long as the queue lives.
//!
//! So ROCr's requests pass through here, and a forgotten age is put back. That loses no wake-up,
//! because ROCr looks at its signals between any two waits.

// It stands in for `ioctl`.
#![allow(unsafe_code)]

use std::cell::RefCell;
use std::ffi::{c_int, c_void};

use super::kfd::KFD;
use super::library::redirect_calls;

const WAIT_EVENTS: libc::Ioctl = libc::_IOWR::<Wait>(KFD, 0x0c);
const NEW: u64 = 1;

/// `kfd_ioctl_wait_events_args`.
#[repr(C)]
struct Wait {
    events: *mut Event,
    count: u32,
    is_for_all: u32,
    _timeout_and_result: [u32; 2],
}

/// `kfd_event_data`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Event {
    /// 0 where it is not tracked.
    age: u64,
    _fault_and_extension: [u64; 4],
    id: u32,
}

thread_local! {
    /// As the driver returned them from this thread's last wait for several.
    static LAST_EVENTS: RefCell<Vec<Event>> = const { RefCell::new(Vec::new()) };
}

/// For the runtime whose code holds `address`.
pub fn remember_event_ages(address: usize) {
    // SAFETY: ours passes every request on, and the library is never unloaded. A caller of `ioctl`
    // puts three arguments where any function expects them.
    unsafe {
        redirect_calls(
            address,
            libc::ioctl as *const () as usize,
            ioctl as *const () as usize,
        )
    }
}

unsafe extern "C" fn ioctl(file: c_int, request: libc::Ioctl, argument: *mut c_void) -> c_int {
    // SAFETY: the runtime's arguments.
    let pass_on = || unsafe { libc::ioctl(file, request, argument) };
    let wait = argument.cast::<Wait>();
    // SAFETY: that is this request's argument.
    if request != WAIT_EVENTS || unsafe { (*wait).count < 2 || (*wait).is_for_all != 0 } {
        return pass_on();
    }
    let with_last = |work: fn(&mut Vec<Event>, &mut [Event])| {
        // SAFETY: the request names so many events, which the calling thread owns.
        let events =
            unsafe { std::slice::from_raw_parts_mut((*wait).events, (*wait).count as usize) };
        let _ = LAST_EVENTS.try_with(|last| {
            last.try_borrow_mut()
                .map(|mut last| work(&mut last, events))
        });
    };
    with_last(|last, events| restore_ages(last, events));
    let result = pass_on();
    if result == 0 {
        with_last(|last, events| (*events).clone_into(last));
    }
    result
}

fn restore_ages(last: &[Event], events: &mut [Event]) {
    for (event, last) in events.iter_mut().zip(last) {
        if event.id == last.id && event.age == NEW {
            event.age = last.age.max(NEW);
        }
    }
}
