//! Our replacements for entries of the runtime's tables. Each runs on a thread of the program.

mod executable;
mod foreign;
mod later;
mod queue;
mod registry;
mod signal;
mod submit;

use crossbeam_utils::atomic::AtomicCell;
use hsa_sys::table::Functions;
pub use later::install_later;
pub use registry::{by_handle as queue_by_handle, forget_queue};

use crate::session::Session;

/// The newest session. It is never emptied, so a hook always has a function to fall back on.
static SESSION: AtomicCell<Option<&'static Session>> = AtomicCell::new(None);

/// The session's tables with our hooks in them.
pub fn install(session: &'static Session) -> Functions {
    SESSION.store(Some(session));
    let mut functions = session.runtime.functions;
    executable::install(&mut functions);
    later::install(&mut functions);
    queue::install(&mut functions);
    signal::install(&mut functions);
    submit::install(&mut functions);
    functions
}

#[inline(always)]
fn session() -> &'static Session {
    SESSION
        .load()
        .expect("hooks are installed after the session")
}
