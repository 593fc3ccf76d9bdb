//! The readers, through the crate's public interface.

mod inputs;
mod loaded;
mod passes;
mod real_data;
mod repeats;
mod repro;
mod rocpd;
mod rocprofv3;
mod rpd;
#[allow(dead_code)]
mod sample;
mod streaming;
#[allow(dead_code)]
#[path = "../../../trace/tests/trace/support.rs"]
mod support;
mod v1;
mod window;
