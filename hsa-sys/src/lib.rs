//! Raw bindings for HSA, aqlprofile and the rocprofiler v1 API.
//!
//! The crate links nothing. A tool reaches the runtime through the tables that `OnLoad` receives,
//! and [`table`] presents those of every ROCm from 5.2 on in one layout.

#[allow(unsafe_code, nonstandard_style, clippy::all)]
#[allow(clippy::undocumented_unsafe_blocks)]
#[rustfmt::skip]
mod bindings;
pub mod later;
pub mod table;

pub use bindings::*;
