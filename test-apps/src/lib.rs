//! What the test programs share: a small harness over the HSA runtime, and the kernels they run.

pub mod hsa;
pub mod kernels;
