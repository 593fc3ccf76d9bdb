//! CSV as profilers write it and as spreadsheets save it again. Every CSV reader and writer of
//! this crate goes through here.
//!
//! The splitter is our own for two things that CSV libraries do not offer: rocprofv3 leaves quotes
//! inside names unescaped, and most of a counter row repeats the row above and need not be read.

mod batch;
mod header;
mod number;
mod row;
mod split;
mod table;
#[cfg(test)]
mod tests;
mod text;

pub(crate) use header::Header;
pub(crate) use row::{Row, rounded_file, unusable_file};
pub(crate) use table::Table;
pub use text::needs_guard;
