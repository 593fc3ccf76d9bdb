//! Changes the environment while other threads may be reading it.

// `environ` is libc's.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, OsStr, c_char};
use std::os::unix::ffi::OsStrExt;
use std::sync::atomic::{AtomicPtr, Ordering};

/// `setenv` may free the list that another thread's `getenv` is walking. This publishes a new list
/// instead, and leaves the old one as it is.
pub fn set_variable(name: &str, value: &OsStr) {
    let prefix = format!("{name}=");
    let Ok(entry) = CString::new([prefix.as_bytes(), value.as_bytes()].concat()) else {
        return;
    };
    let mut entries = vec![entry.into_raw()];
    // SAFETY: `environ` is an aligned word. It is null, or points to C strings that end with a null
    // pointer. libc copies a list that it did not allocate before it adds to it.
    unsafe {
        let environ = AtomicPtr::<*mut c_char>::from_ptr(&raw mut libc::environ);
        let mut place = environ.load(Ordering::Acquire);
        while !place.is_null() && !(*place).is_null() {
            if !CStr::from_ptr(*place)
                .to_bytes()
                .starts_with(prefix.as_bytes())
            {
                entries.push(*place);
            }
            place = place.add(1);
        }
        entries.push(std::ptr::null_mut());
        environ.store(entries.leak().as_mut_ptr(), Ordering::Release);
    }
}
