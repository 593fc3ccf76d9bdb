//! What the submit path needs and no crate offers. Only `Progress` ever waits.

mod combiner;
mod handle_map;
mod leaked_once;
mod prefetch;
mod progress;
mod wheel;

// `tests/loom` compiles the users of these two with its own.
pub use std::sync::atomic;

pub use combiner::Combiner;
pub use crossbeam_utils::atomic::AtomicCell;
pub use handle_map::HandleMap;
pub use leaked_once::LeakedOnce;
pub use prefetch::prefetch_after;
pub use progress::Progress;
pub use wheel::Wheel;

/// An array that is made on the heap, since the program's stack may have no room for it.
pub fn boxed_array<T, const N: usize>(item: impl FnMut(usize) -> T) -> Box<[T; N]> {
    let items: Box<[T]> = (0..N).map(item).collect();
    items.try_into().ok().expect("that many were made")
}
