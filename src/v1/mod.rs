//! The rocprofiler v1 C API, as a thin layer over the same contexts that everything else uses.
//!
//! Its lifetime rules need a `malloc` and a signal per dispatch, so only dispatches that a client
//! accepts leave the tuned path.

mod api;
mod callbacks;
mod client;

pub use callbacks::{queue_created, queue_destroying, refuse_tool_library};
pub use client::{Client, Clients, is_waiting, offer};
