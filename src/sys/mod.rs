//! Thin safe layers over the HSA runtime, libc and raw memory, and the guard against panics.

pub mod guard;
pub mod hsa;
pub mod last_error;
pub mod mode;
pub mod os;
pub mod sync;
