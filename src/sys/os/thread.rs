//! The clock, thread ids, and our own threads.

// The clock is read through libc, which is where the vDSO call is cheapest.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::io;
use std::mem::MaybeUninit;
use std::thread::{Builder, JoinHandle};

use super::signals::Blocked;

/// `CLOCK_BOOTTIME`, which is HSA's system clock. On ROCm 5.2, asking HSA costs a system call.
#[inline]
pub fn now_ns() -> u64 {
    let mut time = MaybeUninit::uninit();
    // SAFETY: the pointer is valid, and with that and this clock the call cannot fail.
    let time = unsafe {
        libc::clock_gettime(libc::CLOCK_BOOTTIME, time.as_mut_ptr());
        time.assume_init()
    };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

thread_local! {
    static THREAD_ID: Cell<u32> = const { Cell::new(0) };
}

/// `gettid`, asked once per thread.
#[inline]
pub fn thread_id() -> u32 {
    #[cold]
    fn ask() -> u32 {
        THREAD_ID.set(rustix::thread::gettid().as_raw_nonzero().get() as u32);
        THREAD_ID.get()
    }
    match THREAD_ID.get() {
        0 => ask(),
        id => id,
    }
}

/// For the child of a `fork`, whose one thread has a new id.
pub fn forget_thread_id() {
    THREAD_ID.set(0);
}

/// Starts a thread that never takes a signal meant for the program.
pub fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<JoinHandle<()>> {
    let _inherited = Blocked::asynchronous();
    // The handlers of the v1 API run on one of these, and expect an ordinary stack.
    let thread = Builder::new().name(name.into()).stack_size(8 << 20);
    thread.spawn(work)
}
