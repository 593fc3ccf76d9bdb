//! Replacements for AMD's Python converters. Their output is frozen to AMD's bytes.

#![forbid(unsafe_code)]

pub mod pivot;
pub mod tblextr;
