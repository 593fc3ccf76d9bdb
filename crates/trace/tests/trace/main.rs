//! The readers and writers, through the crate's public interface.

#![allow(dead_code)]

mod real_data;
mod rocprofv3;
mod support;
mod timeline;
mod v1;
