//! Asks the dynamic loader whether it can load a library.

// Loading runs the library's constructors.
#![allow(unsafe_code)]

use std::path::Path;

/// Only for the HSA runtime, which does nothing until `hsa_init`.
pub fn try_to_load(library: &Path) -> Result<(), libloading::Error> {
    // SAFETY: its constructors have no preconditions, and it stays loaded.
    unsafe { libloading::Library::new(library) }.map(std::mem::forget)
}
