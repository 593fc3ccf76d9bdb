//! What lasts for the whole process, however often it starts and stops HSA: the output, the journal
//! and the counts.

mod capture;
pub mod context;
mod journal;
mod lines;
mod output;
pub mod recorder;

pub use output::{Destination, Output};
