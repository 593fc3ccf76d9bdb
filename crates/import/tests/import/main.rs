//! The readers, through the crate's public interface.

mod compute;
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
#[path = "../../../export/tests/export/sample.rs"]
mod sample;
mod statistics;
mod streaming;
#[allow(dead_code)]
mod support;
mod timelines;
mod torch;
mod v1;
mod window;
