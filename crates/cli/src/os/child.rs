//! Stands between the program and whoever started us without either noticing: the program gets
//! our caller's signals and signal settings, and we end the way it ended.

// Signal masks and `pre_exec` have no safe interface.
#![allow(unsafe_code)]

use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitCode, ExitStatus};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::{io, mem, ptr};

use libc::{c_int, sigset_t};
use rustix::process::{Resource, Rlimit, setrlimit};

use super::sentinel::Sentinel;

/// Never forwarded: what cannot be caught, job control, our child's end and faults of our own.
const KEPT: [c_int; 13] = [
    libc::SIGKILL,
    libc::SIGSTOP,
    libc::SIGTSTP,
    libc::SIGTTIN,
    libc::SIGTTOU,
    libc::SIGCONT,
    libc::SIGCHLD,
    libc::SIGSEGV,
    libc::SIGBUS,
    libc::SIGILL,
    libc::SIGFPE,
    libc::SIGTRAP,
    libc::SIGSYS,
];
/// These ask for an end.
const ENDING: [c_int; 4] = [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM];

fn forwarded() -> impl Iterator<Item = c_int> {
    let all = (1..=libc::SIGSYS).chain(libc::SIGRTMIN()..=libc::SIGRTMAX());
    all.filter(|signal| !KEPT.contains(signal))
}

/// We ignore these, so that a failed write of ours is an error. Rust does that for SIGPIPE before
/// `main`, so whether the caller ignores each is read first.
static IGNORED: [(c_int, AtomicBool); 2] = [
    (libc::SIGPIPE, AtomicBool::new(false)),
    (libc::SIGXFSZ, AtomicBool::new(false)),
];

#[used]
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: extern "C" fn() = {
    extern "C" fn ignore() {
        for (signal, is_callers_choice) in &IGNORED {
            // SAFETY: no handler is involved.
            let before = unsafe { libc::signal(*signal, libc::SIG_IGN) };
            is_callers_choice.store(before == libc::SIG_IGN, Relaxed);
        }
    }
    ignore
};

fn restore_ignored() -> io::Result<()> {
    for (signal, is_callers_choice) in &IGNORED {
        let action = if is_callers_choice.load(Relaxed) {
            libc::SIG_IGN
        } else {
            libc::SIG_DFL
        };
        // SAFETY: no handler is involved.
        unsafe { libc::signal(*signal, action) };
    }
    Ok(())
}

/// Becomes the program. Returns only if that fails.
pub fn exec(command: &mut Command) -> io::Error {
    // SAFETY: the closure makes only async-signal-safe calls.
    unsafe { command.pre_exec(restore_ignored) }.exec()
}

static TOLD_TO_STOP: AtomicBool = AtomicBool::new(false);

/// Whether a signal that asks for an end came while a program ran, which may have ended well.
pub fn was_told_to_stop() -> bool {
    TOLD_TO_STOP.load(Relaxed)
}

fn note(signal: c_int) {
    TOLD_TO_STOP.fetch_or(ENDING.contains(&signal), Relaxed);
}

/// Waits for the program, and not for its descendants. Any other thread must block all
/// signals: see [`with_signals_blocked`].
pub fn run_to_end(command: &mut Command) -> io::Result<ExitStatus> {
    let watched = set_of(forwarded().chain([libc::SIGCHLD]));
    // Those that came after an earlier pass are not for this one.
    discard_pending(&watched);
    // We change these for ourselves, and every program that we run must get the caller's.
    static CALLERS: OnceLock<(sigset_t, libc::sighandler_t)> = OnceLock::new();
    let mut mask = set_of([]);
    // SAFETY: the sets are valid, and no handler is installed.
    let (callers_mask, on_child) = unsafe {
        libc::sigprocmask(libc::SIG_BLOCK, &watched, &mut mask);
        // If it stayed ignored, the kernel would discard the program's status.
        *CALLERS.get_or_init(|| (mask, libc::signal(libc::SIGCHLD, libc::SIG_DFL)))
    };
    // SAFETY: the closure makes only async-signal-safe calls.
    unsafe {
        command.pre_exec(move || {
            // SIGKILL cannot be forwarded, but is meant for the program all the same.
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
            libc::signal(libc::SIGCHLD, on_child);
            libc::sigprocmask(libc::SIG_SETMASK, &callers_mask, ptr::null_mut());
            restore_ignored()
        });
    }
    let unblock = || unblock_for_summary(&watched, &callers_mask);
    let mut child = command.spawn().inspect_err(|_| unblock())?;
    let mut sentinel = Sentinel::start();
    let mut sent_to_group = 0;
    loop {
        if let Some(status) = child.try_wait()? {
            unblock();
            return Ok(status);
        }
        // SAFETY: the set and the output are valid. The child is not reaped, so the pid is its own.
        unsafe {
            let mut info: libc::siginfo_t = mem::zeroed();
            let signal = libc::sigwaitinfo(&watched, &mut info);
            if signal < 1 || signal == libc::SIGCHLD {
                continue;
            }
            note(signal);
            let (pid, bit) = (child.id() as libc::pid_t, 1u64 << (signal - 1));
            sent_to_group |= sentinel.take_signals();
            let has_had_it = sent_to_group & bit != 0 && libc::getpgid(pid) == libc::getpgrp();
            // Real-time signals queue, and the sentinel does not tell how many there were.
            let mut pending = set_of([]);
            libc::sigpending(&mut pending);
            if signal < libc::SIGRTMIN() || libc::sigismember(&pending, signal) == 0 {
                sent_to_group &= !bit;
            }
            if has_had_it || info.si_pid() == pid {
                continue;
            }
            match info.si_code {
                libc::SI_QUEUE => libc::sigqueue(pid, signal, info.si_value()),
                _ => libc::kill(pid, signal),
            };
        }
    }
}

/// A thread that `work` starts inherits the mask, so it never takes a signal that is meant for the
/// program.
pub fn with_signals_blocked<T>(work: impl FnOnce() -> T) -> T {
    let (all, mut before) = (set_of(forwarded().chain([libc::SIGCHLD])), set_of([]));
    // SAFETY: the sets are valid.
    unsafe { libc::pthread_sigmask(libc::SIG_BLOCK, &all, &mut before) };
    let result = work();
    // SAFETY: the set is valid.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &before, ptr::null_mut()) };
    result
}

fn discard_pending(signals: &sigset_t) {
    // SAFETY: zeroes are a time-out of nothing, and the set is valid.
    while let signal @ 1.. = unsafe { libc::sigtimedwait(signals, ptr::null_mut(), &mem::zeroed()) }
    {
        note(signal);
    }
}

/// Signals that are pending were meant for the program. Only one that asks for an end may interrupt
/// the summary: if we died of a job's signal for checkpoints, its other ranks would be aborted.
fn unblock_for_summary(watched: &sigset_t, callers_mask: &sigset_t) {
    discard_pending(watched);
    // SAFETY: the sets are valid, and no handler is involved.
    unsafe {
        let open = ENDING
            .into_iter()
            .filter(|&signal| libc::sigismember(callers_mask, signal) == 0);
        libc::sigprocmask(libc::SIG_UNBLOCK, &set_of(open), ptr::null_mut());
    }
}

/// The program's exit code, or death by its signal.
pub fn end_like(status: ExitStatus) -> ExitCode {
    let Some(signal) = status.signal() else {
        return ExitCode::from(status.code().unwrap_or(1) as u8);
    };
    // A core of ours could overwrite the program's.
    let none = Rlimit {
        current: Some(0),
        maximum: Some(0),
    };
    let _ = setrlimit(Resource::Core, none);
    // SAFETY: the set is valid, and no handler is involved.
    unsafe {
        libc::prctl(libc::PR_SET_DUMPABLE, 0);
        libc::signal(signal, libc::SIG_DFL);
        libc::sigprocmask(libc::SIG_UNBLOCK, &set_of([signal]), ptr::null_mut());
        libc::raise(signal);
    }
    // The first process of a container survives that.
    ExitCode::from(128 + signal as u8)
}

fn set_of(signals: impl IntoIterator<Item = c_int>) -> sigset_t {
    // SAFETY: zeroes are the empty set on Linux.
    unsafe {
        let mut set = mem::zeroed();
        for signal in signals {
            libc::sigaddset(&mut set, signal);
        }
        set
    }
}
