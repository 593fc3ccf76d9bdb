//! What the submit path needs and no crate offers. Nothing here ever waits.

mod combiner;
mod handle_map;
mod lasting;
mod prefetch;

// `tests/loom` compiles the users of these two with its own.
pub use std::sync::atomic;

pub use combiner::Combiner;
pub use crossbeam_utils::atomic::AtomicCell;
pub use handle_map::HandleMap;
pub use lasting::Lasting;
pub use prefetch::prefetch_after;
