//! The trace model, and a reader or writer for each profiler format. None of this enters the
//! profiled process.

#![forbid(unsafe_code)]
#![allow(dead_code)]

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
