//! Leaves no unfinished output behind when a signal ends the command.

// Asking whether a signal is ignored has no safe interface.
#![allow(unsafe_code)]

use std::sync::Once;
use std::{mem, ptr, thread};

use libc::{SIGHUP, SIGINT, SIGTERM, c_int};
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;

/// From now on. It starts a thread, and the command still dies of the signal.
pub fn remove_outputs_on_signal() {
    static STARTED: Once = Once::new();
    STARTED.call_once(|| {
        // Under `nohup`, or in the background of a script, some are meant to do nothing.
        let ending = [SIGHUP, SIGINT, SIGTERM]
            .into_iter()
            .filter(|&signal| !is_ignored(signal));
        let Ok(mut signals) = Signals::new(ending) else {
            return;
        };
        thread::spawn(move || {
            if let Some(signal) = signals.forever().next() {
                hsaprof_export::output::abandon_all();
                let _ = emulate_default_handler(signal);
            }
        });
    });
}

fn is_ignored(signal: c_int) -> bool {
    // SAFETY: zeroes are a valid `sigaction`, and without a new one the call changes nothing.
    unsafe {
        let mut current: libc::sigaction = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut current) == 0
            && current.sa_sigaction == libc::SIG_IGN
    }
}
