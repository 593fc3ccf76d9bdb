//! Safe calls into libc, made so as not to disturb the program around us.

mod mapping;
mod signals;
mod stdout;
mod thread;

use std::io::Write;

pub use mapping::{map_anonymous, map_shared};
pub use signals::quietly;
pub use stdout::with_stdout;
pub use thread::{COLLECTOR, forget_thread_id, is_collector, now_ns, spawn, thread_id};

/// Prints one line on stderr, in one write.
pub fn say(message: &str) {
    let line = format!("hsaprof: {message}\n");
    let _ = quietly(|| std::io::stderr().write_all(line.as_bytes()));
}
