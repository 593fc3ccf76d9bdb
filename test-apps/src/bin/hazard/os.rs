//! The system calls that the standard library lacks.

#![allow(unsafe_code)]

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

pub fn thread_id() -> i32 {
    // SAFETY: the call has no precondition.
    unsafe { libc::gettid() }
}

/// Nanoseconds on `CLOCK_BOOTTIME`, which is HSA's system clock.
pub fn now() -> u64 {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: the call only writes `time`.
    unsafe { libc::clock_gettime(libc::CLOCK_BOOTTIME, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

pub fn raise(signal: i32) {
    // SAFETY: the call has no precondition.
    unsafe { libc::raise(signal) };
}

/// Ends the process without its exit handlers.
pub fn exit_at_once(status: i32) -> ! {
    // SAFETY: the call has no precondition.
    unsafe { libc::_exit(status) }
}

/// The same through the system call, where no preloaded library sees it.
pub fn exit_without_libc(status: i32) {
    // SAFETY: the call has no precondition.
    unsafe { libc::syscall(libc::SYS_exit_group, status) };
}

/// Runs `child`, which must end the process, in a forked copy, and waits for it.
pub fn in_forked_child(child: impl FnOnce()) -> io::Result<ExitStatus> {
    // SAFETY: the child runs only `child`. It may allocate, which glibc allows after a fork.
    let pid = unsafe { libc::fork() };
    if pid == 0 {
        child();
        exit_at_once(127);
    }
    let mut status = 0;
    // SAFETY: the call only writes `status`.
    if pid < 0 || unsafe { libc::waitpid(pid, &mut status, 0) } < 0 {
        return Err(io::Error::last_os_error());
    }
    Ok(ExitStatus::from_raw(status))
}

pub fn interrupt_this_thread_soon_with_exit_7() {
    extern "C" fn handler(_: i32) {
        std::process::exit(7);
    }
    // SAFETY: the handler has the right type. Calling `exit` from it is the hazard.
    let thread = unsafe {
        libc::signal(libc::SIGUSR1, handler as *const () as libc::sighandler_t);
        libc::pthread_self()
    };
    std::thread::spawn(move || {
        std::thread::sleep(std::time::Duration::from_millis(20));
        // SAFETY: that thread lives until the process ends.
        unsafe { libc::pthread_kill(thread, libc::SIGUSR1) };
    });
}

/// The handler prints `handled`, resets itself and raises the signal again.
pub fn handle_sigabrt_once() {
    extern "C" fn handler(signal: i32) {
        // SAFETY: all three are async-signal-safe, and the text has that length.
        unsafe {
            libc::write(1, c"handled\n".as_ptr().cast(), 8);
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
        }
    }
    // SAFETY: the handler has the right type.
    unsafe { libc::signal(libc::SIGABRT, handler as *const () as libc::sighandler_t) };
}
