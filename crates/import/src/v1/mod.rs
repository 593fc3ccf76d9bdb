//! What rocprof v1 recorded, in its own terms.
//!
//! Its text, its CSV and its database all fill a [`Log`]. The readers turn that into the trace
//! model, and `tblextr` into AMD's tables, which keep details that the model has no use for: the
//! spelling of each value, the order of lines, and barrier packets.

pub mod arguments;
mod dispatches;
pub mod escapes;
mod files;
pub mod grammar;
mod log;
mod owners;
mod parts;
mod scan;

pub use dispatches::{Cell, Dispatches, Joined, PROPERTIES, Row, Times};
pub use files::Kind;
pub(crate) use log::kind_of;
pub use log::{AsyncCopy, BARRIER, Call, Log, Operation, OperationKind, Range, RangeKind};
pub use parts::{Selected, select};
pub use scan::{SIMULATED, Scanner};

/// Marks a database of ours whose run was simulated. A view leaves the tables as AMD has them.
pub const SIMULATED_VIEW: &str = "simulated";
