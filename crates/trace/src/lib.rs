//! The trace model, and a reader for each profiler format. None of this enters the
//! profiled process.
//!
//! ```
//! use hsaprof_trace::{Context, read};
//!
//! let directory = tempfile::tempdir()?;
//! let input = directory.path().join("results.csv");
//! std::fs::write(&input, "Index,KernelName,gpu-id,BeginNs,EndNs\n0,add,0,100,130\n")?;
//!
//! let context = Context::default();
//! let trace = read::read(&[input], &context)?;
//! let process = &trace.processes[0];
//! assert_eq!(process.kernel_name(&process.dispatches[0]), "add");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![forbid(unsafe_code)]

mod csv;
mod error {
    pub use hsaprof_model::{Error, InFile, Place, Result};
}
pub mod limits;
mod model;
pub mod read;
pub mod rocpd_schema;
pub mod source;
pub mod sqlite;
pub mod v1;
pub mod window;

pub use csv::needs_guard;
pub use error::{Error, InFile, Place, Result};
pub use hsaprof_model::{Context, PlannedOutputs, Progress};
pub use model::*;
