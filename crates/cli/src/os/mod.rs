//! The launcher's unsafe edges.

mod child;
mod interrupt;
mod library;
mod sentinel;

pub use child::{end_like, exec, run_to_end, was_told_to_stop, with_signals_blocked};
pub use library::try_to_load;

pub use self::interrupt::remove_outputs_on_signal;
