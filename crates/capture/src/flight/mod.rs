//! What a capture needs in order to be left on: segments that replace each other, totals that
//! outlast them, and ways to follow, steer and excerpt it from outside its process.
//!
//! ```text
//! host-7.part000041.hsaprof   host-7.part000042.hsaprof   host-7.hsaprof
//! the oldest that is kept                                 the head, which is being written
//! ```
//!
//! Each segment is a whole capture. It opens with the process, a [`Segment`] record with the totals
//! of all earlier ones, and every definition so far.

mod busy;
pub mod control;
mod definitions;
mod excerpt;
mod follow;
mod keep;
mod records;
mod reduce;
mod rotation;
pub(crate) mod segments;
mod totals;

pub use definitions::Definitions;
pub use excerpt::Excerpt;
pub use follow::{Followed, Follower};
pub use keep::{Keep, parse_duration};
pub use records::{GpuTotals, IdleTime, KernelTotals, RangeTotals, Segment};
pub use reduce::reduce_to_totals;
pub use rotation::Rotation;
pub use segments::head_of;
pub use totals::{OTHER_RANGES, RANGE_BUCKETS_NS, RunTotals};

/// The empty file that tells a snapshot's directory from a run's.
pub const SNAPSHOT_FILE: &str = ".hsaprof-snapshot";

/// What starts the name of a snapshot, which its run id has behind that of its run and a `/`.
pub const SNAPSHOT_PREFIX: &str = "snapshot-";

/// The id of the run that a snapshot was saved from. `None` for the id of any other run.
pub fn run_of_snapshot(run_id: &str) -> Option<&str> {
    Some(run_id.split_once(&format!("/{SNAPSHOT_PREFIX}"))?.0)
}
