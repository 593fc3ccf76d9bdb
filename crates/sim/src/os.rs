//! Safe wrappers for the system calls that `std` lacks, and the two ways to end the process.
//! Used on any thread.

#![allow(unsafe_code)]

use std::ffi::{CStr, c_int};
use std::fs::File;
use std::io::{self, Write};
use std::mem::MaybeUninit;
use std::os::fd::FromRawFd;
use std::os::unix::thread::JoinHandleExt;
use std::thread::{self, JoinHandle};

/// Why a call failed, as the C caller will find it in `errno`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Errno(pub c_int);

impl Errno {
    pub const INVALID: Self = Self(libc::EINVAL);
    pub const NO_MEMORY: Self = Self(libc::ENOMEM);

    /// Sets `errno` and returns `failure`, the value by which the C function says to look there.
    pub fn report<T>(self, failure: T) -> T {
        // SAFETY: the location is this thread's own `errno`.
        unsafe { *libc::__errno_location() = self.0 };
        failure
    }
}

impl From<io::Error> for Errno {
    fn from(error: io::Error) -> Self {
        Self(error.raw_os_error().unwrap_or(libc::EIO))
    }
}

/// Reads a clock; 0 if there is no such clock.
pub fn clock_ns(clock: libc::clockid_t) -> u64 {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: `time` is writable.
    unsafe { libc::clock_gettime(clock, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// The host's processors.
pub fn processors() -> u64 {
    sysconf(libc::_SC_NPROCESSORS_ONLN)
}

/// The host's memory.
pub fn memory_bytes() -> u64 {
    sysconf(libc::_SC_PHYS_PAGES) * sysconf(libc::_SC_PAGESIZE)
}

fn sysconf(name: c_int) -> u64 {
    // SAFETY: the call takes no pointer.
    unsafe { libc::sysconf(name) }.max(1) as u64
}

/// Creates an empty file in memory, closed on `exec`.
pub fn memory_file(name: &CStr) -> io::Result<File> {
    // SAFETY: `name` is a C string.
    let fd = unsafe { libc::memfd_create(name.as_ptr(), libc::MFD_CLOEXEC) };
    if fd < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the descriptor is new, so nothing else owns it.
    Ok(unsafe { File::from_raw_fd(fd) })
}

/// The device and inode of the file behind a descriptor, if it is open.
pub fn file_identity(fd: c_int) -> Option<(u64, u64)> {
    let mut status = MaybeUninit::uninit();
    // SAFETY: `status` is writable, and is read only after the call has filled it.
    let status =
        unsafe { (libc::fstat(fd, status.as_mut_ptr()) == 0).then(|| status.assume_init()) }?;
    Some((status.st_dev, status.st_ino))
}

/// Fills `bytes` from the start of the file behind a descriptor that is the program's.
pub fn read_start(fd: c_int, bytes: &mut [u8]) -> Result<(), Errno> {
    // SAFETY: `bytes` is writable, and has that length.
    let count = unsafe { libc::pread(fd, bytes.as_mut_ptr().cast(), bytes.len(), 0) };
    if count != bytes.len() as isize {
        return Err(Errno::INVALID);
    }
    Ok(())
}

/// Whether `address` starts a page, and the `len` bytes from there are all mapped.
pub fn is_mapped(address: u64, len: u64) -> bool {
    // SAFETY: with this flag the call only checks the range.
    unsafe { libc::msync(address as *mut _, len as usize, libc::MS_ASYNC) == 0 }
}

/// The largest file that this process may make. Going beyond it raises `SIGXFSZ`.
pub fn file_size_limit() -> u64 {
    let mut limit = libc::rlimit {
        rlim_cur: u64::MAX,
        rlim_max: u64::MAX,
    };
    // SAFETY: `limit` is writable.
    unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
    limit.rlim_cur
}

/// Starts a thread that, like a GPU, never takes one of the program's signals.
pub fn spawn(name: &str, body: impl FnOnce() + Send + 'static) -> io::Result<JoinHandle<()>> {
    let (mut all, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: both sets are writable, and `all` is filled before it is read.
    unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), before.as_mut_ptr());
    }
    let thread = thread::Builder::new().name(name.into()).spawn(body);
    // SAFETY: the call above filled `before`.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), std::ptr::null_mut()) };
    thread
}

/// Makes this thread's sleeps end on time; by default Linux adds up to 50 µs.
pub fn sharpen_timers() {
    // SAFETY: the call takes no pointer.
    unsafe { libc::prctl(libc::PR_SET_TIMERSLACK, 1000 as libc::c_ulong) };
}

/// The CPU time that a running thread has used.
pub fn thread_cpu_ns(thread: &JoinHandle<()>) -> u64 {
    let mut clock = 0;
    // SAFETY: the handle keeps the thread's id valid, and `clock` is writable.
    match unsafe { libc::pthread_getcpuclockid(thread.as_pthread_t(), &mut clock) } {
        0 => clock_ns(clock),
        _ => 0,
    }
}

/// Ends a process whose simulator cannot start, with the status for bad usage.
pub fn refuse(error: &anyhow::Error) -> ! {
    complain(error);
    // SAFETY: the call takes no pointer. Exit handlers are skipped because the caller is in the
    // middle of the runtime's initialisation, holding its locks.
    unsafe { libc::_exit(2) }
}

/// Ends a process whose GPU cannot go on.
pub fn stop(error: &anyhow::Error) -> ! {
    complain(error);
    std::process::abort()
}

/// Prints one line on stderr.
pub fn complain(error: &anyhow::Error) {
    // One write keeps the line whole. If it fails there is nobody left to tell.
    let _ = io::stderr().write_all(format!("hsaprof-sim: {error:#}\n").as_bytes());
}
