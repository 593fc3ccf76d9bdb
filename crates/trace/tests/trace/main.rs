//! The readers and writers, through the crate's public interface.

#![allow(dead_code)]

mod rocprofv3;
mod support;
