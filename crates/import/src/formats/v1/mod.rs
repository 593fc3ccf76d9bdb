//! rocprof v1: its raw text, its results CSV and its database.

pub(super) mod csv;
pub(super) mod database;
mod kernels;
mod model;
mod sysinfo;
pub(super) mod text;
