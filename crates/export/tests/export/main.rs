//! The writers and `query`, through the crate's public interface.

mod csv;
mod outputs;
mod query;
mod rocpd;
mod sample;
mod stacks;
#[path = "../../../import/tests/import/support.rs"]
mod support;
mod timeline;
