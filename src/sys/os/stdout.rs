//! Shares standard output with the program's C library.

// It needs libc's `stdout` and its lock.
#![allow(unsafe_code)]

use std::io;
use std::os::fd::BorrowedFd;

use rustix::event::{PollFd, PollFlags, poll};

unsafe extern "C" {
    static mut stdout: *mut libc::FILE;
    fn flockfile(file: *mut libc::FILE);
    fn funlockfile(file: *mut libc::FILE);
}

/// Lends the descriptor of `stdout`, locked and flushed, so that our lines come between the
/// program's calls to `printf`. They stay out of its buffer, which a `fork` would duplicate.
pub fn with_stdout(write: impl FnOnce(BorrowedFd) -> io::Result<()>) -> io::Result<()> {
    struct Locked(*mut libc::FILE);
    impl Drop for Locked {
        fn drop(&mut self) {
            // SAFETY: this thread took the lock below.
            unsafe { funlockfile(self.0) };
        }
    }

    // While nobody reads, wait without the lock: `exit` needs it.
    let _ = poll(&mut [PollFd::new(&io::stdout(), PollFlags::OUT)], None);

    // SAFETY: glibc's standard streams stay valid objects, even once closed. The descriptor stays
    // open while we hold the lock, which `fclose` needs.
    unsafe {
        let file = stdout;
        flockfile(file);
        let _locked = Locked(file);
        match libc::fileno(file) {
            ..0 => Err(io::Error::other("the program closed it")),
            descriptor => {
                libc::fflush(file);
                write(BorrowedFd::borrow_raw(descriptor))
            }
        }
    }
}
