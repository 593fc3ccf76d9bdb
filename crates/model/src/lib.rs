//! The record stream. Every input yields it, and every analysis and writer is a [`Sink`] of it.
//!
//! # What a sink may rely on
//!
//! - Processes follow one another and never interleave: one `begin_process`, any number of
//!   `batch`, one `end_process`. After an error no further call comes.
//! - Each process has its own [`Catalog`]. Its [`Process`] is complete at `begin_process`. Its
//!   lists only grow, so an index means the same until `end_process`, and nothing after it.
//! - Whatever a record refers to is in the catalog that comes with the record's batch.
//! - A [`Dispatch`] comes once, and whole: with the counters of all passes, and with its scope if
//!   the sink [needs](Needs) scopes.
//! - Records are **not** in order of time. They come in the order of the input, which for real
//!   traces is close to the order in which they ended. A call may come before or after the
//!   dispatches that it caused, and a [pause](Record::Pause) at any point. A sink that needs
//!   order uses a [`Sorter`].
//! - Losses and completeness are known only at the end, in the [`Outcome`].
//!
//! Times are nanoseconds on the clock of the input. A number that the input lacks is 0, unless its
//! type is an `Option`.
//!
//! ```
//! use hsaprof_model::{Catalog, Dispatch, Record, Recording, Result, Sink, Span};
//!
//! struct KernelTime(u64);
//!
//! impl Sink for KernelTime {
//!     fn batch(&mut self, _: &Catalog, records: &[Record]) -> Result<()> {
//!         let spans = records.iter().filter_map(|record| record.as_dispatch()?.span);
//!         self.0 += spans.map(Span::duration_ns).sum::<u64>();
//!         Ok(())
//!     }
//! }
//!
//! let mut recording = Recording::default();
//! let kernel = recording.catalog.kernel_named("add.kd");
//! let span = Some(Span::new(100, 130));
//! recording.push(Dispatch { kernel, span, ..Dispatch::default() });
//!
//! let mut total = KernelTime(0);
//! recording.replay(&mut total)?;
//! assert_eq!(total.0, 30);
//! # Ok::<(), hsaprof_model::Error>(())
//! ```

#![forbid(unsafe_code)]

mod catalog;
mod code;
mod context;
mod entries;
mod error;
pub mod guid;
mod names;
mod outcome;
mod process;
mod record;
mod recording;
mod scopes;
mod sink;
mod sorter;
mod stacks;
mod strings;
mod temporary;

pub use catalog::Catalog;
pub use code::{Instructions, KernelCode, Sites};
pub use context::{Context, PlannedOutputs, Progress};
pub use entries::{Agent, AgentIndex, AgentKind, CodeObject, Counter, Kernel};
pub use error::{Error, InFile, Place, Result};
pub use names::kernel_display_name;
pub use outcome::{AgedOut, Ending, MemoryUse, Outcome};
pub use process::{Job, Process};
pub use record::*;
pub use recording::Recording;
pub use scopes::{Owner, Scope, ScopeId, ScopeKind, Scopes};
pub use sink::{BATCH_RECORDS, Needs, Sink, Warnings};
pub use sorter::{Merge, Sorted, Sorter};
pub use stacks::short_path;
pub use strings::{Strings, Text};
pub use temporary::{decode, encode, temporary_file_error};
