//! A small harness over the HSA runtime, which it opens at run time.
//!
//! Everything borrows from the [`Runtime`] and is released on drop. The harness keeps the host
//! safe: memory that the GPU can write is reached only through atomics. What a packet makes the GPU
//! do is the caller's affair, and some test programs go wrong there on purpose.

mod api;
mod aqlprofile;
mod executable;
mod memory;
mod packet;
mod queue;
mod runtime;
mod signal;

pub use api::{open_runtime_library, runtime_library_path};
pub use aqlprofile::AqlProfile;
pub use executable::{Executable, Kernel};
pub use memory::{DeviceBuffer, HostBuffer};
pub use packet::Packet;
pub use queue::Queue;
pub use runtime::{Gpu, Runtime};
pub use signal::{Signal, SignalMemory};
