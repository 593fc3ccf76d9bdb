//! The launcher's unsafe edges.

mod child;
mod library;
mod sentinel;

pub use child::{end_like, exec, run_to_end, was_told_to_stop, with_signals_blocked};
pub use library::try_to_load;
