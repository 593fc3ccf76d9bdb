//! The trace model, and a reader or writer for each profiler format. None of this enters the
//! profiled process.
//!
//! ```
//! use hsaprof_trace::{Context, read, write};
//!
//! let directory = tempfile::tempdir()?;
//! let input = directory.path().join("results.csv");
//! std::fs::write(&input, "Index,KernelName,gpu-id,BeginNs,EndNs\n0,add,0,100,130\n")?;
//!
//! let context = Context::default();
//! let trace = read::read(&[input], &context)?;
//! let process = &trace.processes[0];
//! assert_eq!(process.kernel_name(&process.dispatches[0]), "add");
//!
//! let mut options = write::Options::default();
//! options.directory = directory.path().into();
//! let files = write::write(&trace, &[write::Format::Rocpd], &options, &context)?;
//! assert!(files[0].ends_with("results.db"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![forbid(unsafe_code)]

mod context;
mod csv;
mod error;
mod json;
pub mod limits;
mod model;
mod output;
pub mod pivot;
pub mod query;
pub mod read;
mod rocpd_schema;
mod source;
mod sqlite;
pub mod tblextr;
mod v1;
pub mod window;
pub mod write;

pub use context::{Context, Progress};
pub use error::{Error, Place, Result};
pub use model::*;
