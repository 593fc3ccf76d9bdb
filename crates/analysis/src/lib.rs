//! Statistics over captures and traces. None of this enters the profiled process.

mod counters;
mod coverage;
pub mod diff;
mod domain_stats;
mod domain_text;
mod domains;
mod durations;
mod gpu_time;
mod ranks;
mod stats;
mod text;

pub use counters::CounterStats;
pub use domain_stats::{CopyStats, Domains, MemoryStats, ScratchStats, TimeStats};
pub use gpu_time::{Device, GpuTime};
pub use ranks::{RankStats, Spread, name_ranks};
pub use stats::{Collector, KernelStats, Stats, Unfinished};
pub use text::{Layout, caveats, table};
