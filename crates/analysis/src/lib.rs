//! Statistics over captures and traces. None of this enters the profiled process.

mod counters;
mod coverage;
pub mod diff;
mod domain_stats;
mod domain_text;
mod domains;
mod durations;
mod findings;
mod gpu_time;
mod jobs;
mod ranks;
pub mod report;
mod short_names;
mod stats;
#[cfg(test)]
#[path = "../../trace/tests/trace/support.rs"]
#[allow(dead_code)]
mod support;
mod text;

pub use counters::CounterStats;
pub use domain_stats::{CopyStats, Domains, MemoryStats, ScratchStats, TimeStats};
pub use findings::{Finding, Kind as FindingKind};
pub use gpu_time::{Device, GpuTime};
pub use jobs::JobStats;
pub use ranks::{RankStats, Spread, name_other_ranks, name_ranks};
pub use stats::{Collector, KernelStats, Stats, Unfinished};
pub use text::{Layout, caveats, table};
