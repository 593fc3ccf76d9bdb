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
pub mod code;
pub mod csv;
mod damaged;
mod entry;
mod filter;
mod find;
mod formats;
mod inputs;
mod kernel_names;
pub mod limits;
pub mod list;
mod overlap;
mod passes;
mod range_names;
mod reader;
pub mod rocpd_schema;
mod rows;
mod runs;
pub mod source;
mod spool;
pub mod sqlite;
mod stacks;
mod survey;
pub mod v1;
mod window;

pub use filter::{Filter, Stretch};
pub use find::captures_in;
pub use inputs::Inputs;
pub use kernel_names::KernelNames;
pub use rows::column_names;
pub use runs::Runs;
pub use stacks::keep_symbols;
pub use window::{Bound, Window};
