//! The ways in which a process ends, other than by a signal: `exit`, `_exit`, `exec`, and `fork`'s
//! child, which must not end its parent's capture.
//!
//! `_exit` and `exec` run no exit handlers, so a preloaded library stands in for them. Python's
//! `multiprocessing` ends every worker by `_exit`. Both may be called by a signal handler, or by the
//! child of `vfork`, which shares its parent's memory. So on their way nothing allocates or waits
//! without a bound, and a child changes nothing.

// These are C entry points.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_int, c_void};
use std::mem::transmute;
use std::ptr::{NonNull, null_mut};
use std::sync::Once;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use super::{HANDLER_TIMEOUT, close, own_session};
use crate::dispatch::{Ending, Session};
use crate::sys::guard::{self, guard};
use crate::sys::os::{Library, forget_thread_id};

unsafe extern "C" {
    fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
    fn at_quick_exit(handler: extern "C" fn()) -> c_int;
}

/// Once the runtime loads us.
pub fn install_handlers() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        guard::install_hook();
        // SAFETY: the functions are never unloaded, since the library is linked `nodelete`.
        unsafe {
            libc::atexit(at_exit);
            at_quick_exit(end_at_once);
            libc::pthread_atfork(None, None, Some(in_forked_child));
        }
    });
}

/// Early in `exit`, so that handlers of the v1 API run while their program's globals are alive.
/// Destructors may still launch kernels, so nothing is closed yet.
extern "C" fn at_exit() {
    guard(|| Session::running().inspect(|session| session.flush_handlers(HANDLER_TIMEOUT)));
}

#[used]
#[unsafe(link_section = ".fini_array")]
static AT_FINI: extern "C" fn() = at_fini;

/// Other libraries' destructors may run after this one. A handler that is registered now runs
/// after all of them.
extern "C" fn at_fini() {
    // SAFETY: as in `install_handlers`.
    if own_session().is_some() && unsafe { on_exit(at_very_end, null_mut()) } != 0 {
        at_very_end(0, null_mut());
    }
}

/// Many programs, and HIP 5.2, exit without shutting HSA down.
extern "C" fn at_very_end(_status: c_int, _: *mut c_void) {
    let Some(session) = own_session() else { return };
    guard(|| {
        if session.stop_running() {
            close(session, Ending::Process);
        } else {
            session.close_again();
        }
        session.recorder.remove_journal_if_closed();
    });
}

extern "C" fn end_at_once() {
    let Some(session) = own_session() else { return };
    guard(|| {
        // Another thread may be closing already. This waits for that too.
        session.stop_running();
        if session.close(Ending::Process) {
            session.recorder.remove_journal_if_closed();
        }
    });
}

/// Our threads do not exist in the child. If it starts HSA, it gets a session of its own.
extern "C" fn in_forked_child() {
    Session::newest().map(Session::stop_running);
    forget_thread_id();
}

/// The functions of libc that we stand in for, by their place in [`NAMES`].
#[derive(Clone, Copy)]
enum Libc {
    Exit,
    Execv,
    Execve,
    Execvp,
    Execvpe,
    Fexecve,
    Execveat,
}

const NAMES: [&CStr; 7] = [
    c"_exit",
    c"execv",
    c"execve",
    c"execvp",
    c"execvpe",
    c"fexecve",
    c"execveat",
];

static FUNCTIONS: [AtomicPtr<c_void>; NAMES.len()] =
    [const { AtomicPtr::new(null_mut()) }; NAMES.len()];

/// Looking for them is not safe in a signal handler, so the library's constructor does it.
pub fn find_libcs_functions() {
    for (name, function) in NAMES.iter().zip(&FUNCTIONS) {
        let address = Library::next().and_then(|next| next.address(name));
        function.store(address.map_or(null_mut(), NonNull::as_ptr), Relaxed);
    }
}

impl Libc {
    fn address(self) -> Option<NonNull<c_void>> {
        // Another library's constructor may come here before ours has run.
        if FUNCTIONS[Self::Exit as usize].load(Relaxed).is_null() {
            find_libcs_functions();
        }
        NonNull::new(FUNCTIONS[self as usize].load(Relaxed))
    }
}

#[unsafe(no_mangle)]
extern "C" fn _exit(status: c_int) -> ! {
    end_at_once();
    // SAFETY: that is its type. Without it, the system call does the same.
    unsafe {
        let real: Option<extern "C" fn(c_int)> = transmute(Libc::Exit.address());
        real.inspect(|real| real(status));
        loop {
            libc::syscall(libc::SYS_exit_group, status);
        }
    }
}

#[unsafe(no_mangle)]
extern "C" fn _Exit(status: c_int) -> ! {
    _exit(status)
}

type Text = *const c_char;
type Texts = *const Text;

/// Exports each function, which calls libc's while the capture is closed.
macro_rules! exec {
    ($($real:ident $name:ident($($argument:ident: $type:ty),+);)+) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $type),+) -> c_int {
            // SAFETY: a function of this name has this type, and gets the caller's arguments.
            unsafe {
                let real: Option<unsafe extern "C" fn($($type),+) -> c_int> = transmute(Libc::$real.address());
                let Some(real) = real else {
                    *libc::__errno_location() = libc::ENOSYS;
                    return -1;
                };
                match own_session().and(Session::running()) {
                    Some(session) => session.close_during(|| real($($argument),+)),
                    None => real($($argument),+),
                }
            }
        }
    )+};
}

exec! {
    Execv execv(path: Text, arguments: Texts);
    Execve execve(path: Text, arguments: Texts, variables: Texts);
    Execvp execvp(name: Text, arguments: Texts);
    Execvpe execvpe(name: Text, arguments: Texts, variables: Texts);
    Fexecve fexecve(file: c_int, arguments: Texts, variables: Texts);
    Execveat execveat(directory: c_int, path: Text, arguments: Texts, variables: Texts, flags: c_int);
}

/// Exports each function that takes its arguments one by one. Those in registers are pushed in front
/// of those on the stack, which makes them a list for `$with_list`.
macro_rules! exec_variadic {
    ($($name:ident => $with_list:ident;)+) => {$(
        #[unsafe(no_mangle)]
        #[unsafe(naked)]
        unsafe extern "C" fn $name() -> c_int {
            std::arch::naked_asm!(
                "endbr64",
                "pop r11",
                "push r9", "push r8", "push rcx", "push rdx", "push rsi",
                "mov rsi, rsp",
                "push r11",
                "call {}",
                "pop r11",
                "add rsp, 40",
                "push r11",
                "ret",
                sym $with_list,
            )
        }
    )+};
}

exec_variadic! {
    execl => execv;
    execlp => execvp;
    execle => exec_with_variables_behind;
}

unsafe extern "C" fn exec_with_variables_behind(path: Text, arguments: Texts) -> c_int {
    // SAFETY: the caller of `execle` ends its arguments with a null pointer, then gives the variables.
    unsafe {
        let mut end = arguments;
        while !(*end).is_null() {
            end = end.add(1);
        }
        execve(path, arguments, end.add(1).cast::<Texts>().read())
    }
}
