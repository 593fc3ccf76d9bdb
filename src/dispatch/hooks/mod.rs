//! Our replacements for entries of the runtime's tables. Each runs on a thread of the program.

mod executable;
mod extension;
mod foreign;
mod later;
mod queue;
mod registry;
mod shared_queues;
mod shut_down;
mod signal;
mod submit;

use hsa_sys::table::Functions;
pub use registry::{by_handle as queue_by_handle, forget_queue};
pub use shared_queues::SharedQueues;

use super::Session;

/// The tables of the newest session, with our hooks in them.
pub fn install() -> Functions {
    let mut functions = session().runtime.functions;
    executable::install(&mut functions);
    extension::install(&mut functions);
    later::install(&mut functions);
    queue::install(&mut functions);
    shut_down::install(&mut functions);
    signal::install(&mut functions);
    // These come last, since two of the calls on signals ring doorbells too.
    if session().is_traced {
        submit::install::<true>(&mut functions);
    } else {
        submit::install::<false>(&mut functions);
    }
    functions
}

#[inline(always)]
fn session() -> &'static Session {
    Session::newest().expect("hooks are installed after the session")
}
