//! Counter definitions, their formulas, and the planning of passes. Nothing here touches a GPU.
//!
//! [`Definitions`] give a [`Dictionary`] for each GPU. That splits names into passes, and compiles
//! the names of one into a [`Pass`]: the events to program, and the way from their [`Samples`] to
//! values.

#![forbid(unsafe_code)]

mod arithmetic;
mod blocks;
mod compile;
mod definitions;
mod dictionary;
mod dimension;
mod entry;
mod error;
mod filter;
mod formula;
mod gpu;
mod pass;
mod plan;
mod request;
mod slots;
mod syntax;

pub use arithmetic::Arithmetic;
pub use blocks::BlockLimits;
pub use definitions::{Definitions, Sources, built_in_meaning};
pub use dictionary::Dictionary;
pub use entry::Entry;
pub use error::{Error, Place};
pub use filter::{Filter, Selection};
pub use gpu::Gpu;
pub use pass::{Event, Pass, Samples};
pub use plan::plan_for_all;
pub use request::{Group, Request};

/// The limits of a block, by its name. `None` if the GPU has no such block.
type Limits<'a> = &'a dyn Fn(&str) -> Option<BlockLimits>;
