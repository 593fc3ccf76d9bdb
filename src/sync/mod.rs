//! The two structures of the submit path that no crate offers. Neither ever waits.

mod combiner;
mod handle_map;

pub use combiner::Combiner;
pub use handle_map::HandleMap;
