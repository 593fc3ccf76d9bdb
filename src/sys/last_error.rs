//! The message of each thread's last failed call to one of our C APIs.

use std::cell::RefCell;
use std::ffi::{CString, c_char};

thread_local! {
    static MESSAGE: RefCell<CString> = RefCell::default();
}

pub fn set(message: String) {
    let message = CString::new(message.replace('\0', " ")).unwrap_or_default();
    // Destructors of the program may call the API after the thread's storage has gone.
    let _ = MESSAGE.try_with(|last| last.replace(message));
}

/// Valid until the thread's next [`set`].
pub fn get() -> *const c_char {
    MESSAGE
        .try_with(|last| last.borrow().as_ptr())
        .unwrap_or(c"".as_ptr())
}
