//! The path of a kernel, from its submission to its record. `docs/architecture.md` follows one.
//!
//! `hooks` replace the runtime's functions, and lead to a `queue`, which has the stages of that
//! path. `collector` and `writer` are our two threads, and a `session` owns them. The layers above
//! join in through three narrow ways: an [`Observer`], a source of [`Events`], and [`cause`].

pub mod cause;
mod code_copies;
mod collector;
pub mod hooks;
mod kernels;
mod observer;
mod queue;
mod registers;
mod relay;
mod session;
mod signals;
mod writer;

pub use observer::{Accepted, Client, Observer};
pub use queue::{Origin, Queue};
pub use session::{Session, Settings};
pub use writer::{Ending, Events};
