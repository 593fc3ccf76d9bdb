//! Statistics over captures and traces. None of this enters the profiled process.

pub mod diff;
mod durations;
mod stats;
mod text;

pub use stats::{Collector, KernelStats, Stats, Unfinished};
pub use text::{Layout, caveats, table};
