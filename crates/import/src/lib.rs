//! Finds the traces of every profiler, and reads them as one stream of [`hsaprof_model`]'s records.
//!
//! ```
//! use hsaprof_import::{Inputs, Runs};
//! use hsaprof_model::{Context, Recording};
//!
//! let directory = tempfile::tempdir()?;
//! let input = directory.path().join("results.csv");
//! std::fs::write(&input, "Index,KernelName,gpu-id,BeginNs,EndNs\n0,add.kd,0,100,130\n")?;
//!
//! let mut processes = Vec::<Recording>::new();
//! Inputs::open(&[input], Runs::Newest, &Context::default())?.stream(&mut processes)?;
//! let dispatch = processes[0].dispatches().next().unwrap();
//! assert_eq!(processes[0].catalog.kernel_name(dispatch), "add");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![forbid(unsafe_code)]

pub mod agent_keys;
mod capture;
pub mod csv;
mod inputs;
pub mod limits;
#[allow(dead_code)]
mod model;
mod read;
mod reader;
mod replay;
pub mod rocpd_schema;
pub mod source;
pub mod sqlite;
pub mod v1;
mod window;
mod error {
    pub use hsaprof_model::{Error, InFile, Place, Result};
}

use error::{Error, Place, Result};
use hsaprof_model::Context;
pub use inputs::Inputs;
use model::*;
pub use read::Runs;
pub use window::{Bound, Window};
