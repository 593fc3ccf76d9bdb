//! A stand-in for AMD's `libhsa-amd-aqlprofile64.so`, for the simulated gfx9 GPUs.
//!
//! It writes the same PM4 as AMD's open library and asks for the same buffer sizes. It knows nothing of
//! the simulator but its register numbers: the counts arrive through the GPU, as on hardware. Thread
//! trace and the v2 API are absent. Every entry point is `extern "C"`, so a panic aborts the process.

mod exports;
mod libraries;
#[path = "../../src/gpu/counters/registers.rs"]
mod registers;
mod streams;
