//! A gfx90a instruction interpreter for the simulated GPU.

#![forbid(unsafe_code)]

#[macro_use]
mod opcode;

mod code;
mod decode;
mod dispatch;
mod execute;
mod fault;
mod instruction;
mod kernel;
mod launch;
mod math;
mod memory;
mod table;
mod types;
mod wave;
mod workgroup;

pub use dispatch::{Dispatch, Progress};
pub use fault::{Cause, Fault, Place};
pub use launch::Launch;
pub use memory::{BadAddress, Memory};
pub use opcode::Class;
