//! What rocprof v1 recorded, in its own terms.
//!
//! Its text, its CSV and its database all fill a [`Log`]. The readers turn that into the trace
//! model, and `tblextr` into AMD's tables, which keep details that the model has no use for: the
//! spelling of each value, the order of lines, and barrier packets.

pub(crate) mod arguments;
mod dispatches;
pub(crate) mod escapes;
mod files;
pub(crate) mod grammar;
mod log;
mod owners;
mod parts;
mod scan;

pub(crate) use dispatches::{Cell, Dispatches, PROPERTIES, Row, Times};
pub(crate) use files::Kind;
pub(crate) use log::{AsyncCopy, BARRIER, Call, Log, Operation, OperationKind, Range, RangeKind};
pub(crate) use parts::{Selected, select};
pub(crate) use scan::{SIMULATED, Scanner};

/// Marks a database of ours whose run was simulated. A view leaves the tables as AMD has them.
pub(crate) const SIMULATED_VIEW: &str = "simulated";
