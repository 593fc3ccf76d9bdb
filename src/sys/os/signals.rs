//! POSIX signal masks. The program's handlers and dispositions are never touched.

// libc's signal sets have no safe interface.
#![allow(unsafe_code)]

use std::{io, mem, ptr};

use libc::{c_int, sigset_t};

/// Signals blocked on this thread until the value is dropped.
pub struct Blocked {
    before: sigset_t,
}

impl Blocked {
    /// All but those that a fault raises, which the program's crash handler should still get.
    pub fn asynchronous() -> Self {
        let faults = [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL];
        Self::these(&set_of(
            (1..=libc::SIGRTMAX()).filter(|n| !faults.contains(n)),
        ))
    }

    fn these(signals: &sigset_t) -> Self {
        let mut before = set_of([]);
        // SAFETY: both sets are valid.
        unsafe { libc::pthread_sigmask(libc::SIG_BLOCK, signals, &mut before) };
        Self { before }
    }
}

impl Drop for Blocked {
    fn drop(&mut self) {
        // SAFETY: the set is valid.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &self.before, ptr::null_mut()) };
    }
}

fn set_of(signals: impl IntoIterator<Item = c_int>) -> sigset_t {
    // SAFETY: zeroes are the empty set on Linux, and a number that libc keeps for itself is refused.
    unsafe {
        let mut set = mem::zeroed();
        for signal in signals {
            libc::sigaddset(&mut set, signal);
        }
        set
    }
}

/// Does I/O on a thread of the program. A closed pipe or a file size limit gives an error, and
/// not the signal that would kill the program as well.
pub fn quietly<T>(work: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    let _blocked = Blocked::these(&set_of([libc::SIGPIPE, libc::SIGXFSZ]));
    let result = work();
    let raised = match result.as_ref().err().and_then(io::Error::raw_os_error) {
        Some(libc::EPIPE) => libc::SIGPIPE,
        Some(libc::EFBIG) => libc::SIGXFSZ,
        _ => return result,
    };
    let at_once = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: the set and the time are valid. This takes the signal off the pending set.
    unsafe { libc::sigtimedwait(&set_of([raised]), ptr::null_mut(), &at_once) };
    result
}
