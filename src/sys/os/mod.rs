//! Safe calls into libc, made so as not to disturb the program around us.

mod environment;
mod event_ages;
mod kfd;
mod library;
mod mapping;
mod own_file;
mod signals;
mod stdout;
mod thread;

use std::io::Write;

pub use environment::set_variable;
pub use event_ages::remember_event_ages;
pub use kfd::disable_peak_tops_limiter;
pub use library::{Library, Segment, library_of, symbol_behind_us};
pub use mapping::{map_anonymous, map_shared};
pub use own_file::{OwnFile, make_room_for_own_files};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
pub use signals::quietly;
pub use stdout::with_stdout;
pub use thread::{forget_thread_id, now_ns, spawn, thread_id};

/// Prints one line on stderr, in one write, unless that is a pipe which stays full for a second.
pub fn say(message: &str) {
    let (line, mut stderr) = (format!("hsaprof: {message}\n"), std::io::stderr());
    let timeout = Timespec {
        tv_sec: 1,
        tv_nsec: 0,
    };
    if poll(&mut [PollFd::new(&stderr, PollFlags::OUT)], Some(&timeout)) != Ok(0) {
        let _ = quietly(|| stderr.write_all(line.as_bytes()));
    }
}
