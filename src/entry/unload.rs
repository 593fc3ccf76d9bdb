//! Stands before `dlclose` when we are preloaded, since stacks are known by the addresses of code.

// An interposed symbol.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};

use crate::stacks;
use crate::sys::os::Library;

/// # Safety
///
/// As for the function that it stands in for.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dlclose(handle: *mut c_void) -> c_int {
    // SAFETY: that is its type, and it gets the caller's argument.
    let status = unsafe {
        let real = Library::next().and_then(|next| next.function(c"dlclose"));
        real.map_or(-1, |real: unsafe extern "C" fn(*mut c_void) -> c_int| {
            real(handle)
        })
    };
    stacks::note_unloaded_library();
    status
}
