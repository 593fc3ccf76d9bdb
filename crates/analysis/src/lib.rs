//! Statistics over captures and traces. None of this enters the profiled process.

mod counters;
pub mod diff;
mod durations;
mod stats;
mod text;

pub use counters::CounterStats;
pub use stats::{Collector, KernelStats, Stats, Unfinished};
pub use text::{Layout, caveats, table};
