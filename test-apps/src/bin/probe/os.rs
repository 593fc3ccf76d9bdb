//! The system calls that the standard library lacks.

#![allow(unsafe_code)]

pub fn clock_ns(clock: libc::clockid_t) -> u64 {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: the call only writes `time`.
    unsafe { libc::clock_gettime(clock, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// Without exit handlers, which might wait for a GPU that hangs.
pub fn fail_at_once() -> ! {
    // SAFETY: the call has no precondition.
    unsafe { libc::_exit(1) }
}
