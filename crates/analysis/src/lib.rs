//! What the record stream says: time by kernel, steps, findings, and the comparison of runs.
//!
//! A [`Collector`] is the one sink, and gives [`Stats`]. Showing those is `hsaprof-render`'s job.
//! None of this enters the profiled process.

mod aged_out;
mod call_tree;
mod category;
mod collectives;
mod collector;
mod counters;
pub mod diff;
mod durations;
pub mod explain;
mod findings;
mod gpu_time;
mod graphs;
mod groups;
pub mod hardware;
mod host;
mod kernels;
mod lines;
mod longest;
mod meanings;
mod ranks;
#[cfg(test)]
mod script;
mod short_names;
pub mod spill;
mod stats;
mod steps;
#[cfg(test)]
#[path = "../../import/tests/import/support.rs"]
#[allow(dead_code)]
mod support;
mod tracing;
pub mod words;
mod work;

pub use call_tree::{CallNode, CallTree};
pub use category::Category;
pub use collectives::CollectiveStats;
pub use collector::{Collector, CollectorOptions, StepSearch};
pub use counters::{CounterStats, CounterTally};
pub use durations::{Durations, Tally, TimeStats};
pub use findings::{Finding, FindingKind, Unchecked};
pub use gpu_time::GpuTime;
pub use graphs::{GraphStats, NodeStats};
pub use groups::{Group, GroupBy, NestedRange};
pub use kernels::{Calls, KernelTable, LaunchShape, RowKey};
pub use lines::{CALLERS_OF_A_KERNEL, Caller, Line};
pub use meanings::Meaning;
pub use ranks::{JobStats, RankSpread, RankStats};
pub use short_names::short_names;
pub use stats::{KernelStats, OpenRange, Stats, Unfinished, UsedGpu};
pub use steps::{Breakdown, ProcessSteps, SlowStep, Step, StepSource, Steps};
pub use tracing::{CopyStats, Device, Holder, MemoryStats, ScratchStats, TracingStats};
