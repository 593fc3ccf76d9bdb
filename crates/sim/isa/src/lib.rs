//! A gfx90a instruction interpreter for the simulated GPU. It knows only `s_endpgm`.

mod dispatch;
mod fault;
mod launch;
mod memory;

pub use dispatch::{Dispatch, Progress};
pub use fault::{Cause, Fault, Place};
pub use launch::Launch;
pub use memory::{BadAddress, Memory};
