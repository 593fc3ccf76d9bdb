//! What the submit path needs and no crate offers. Nothing here ever waits.

mod combiner;
mod handle_map;
mod lasting;
mod prefetch;

pub use combiner::Combiner;
pub use handle_map::HandleMap;
pub use lasting::Lasting;
pub use prefetch::prefetch_after;
