//! The readers and writers, through the crate's public interface.

mod inputs;
mod real_data;
mod repeats;
mod rocpd;
mod rocprofv3;
mod rpd;
mod sample;
mod support;
mod timeline;
mod v1;
mod window;
