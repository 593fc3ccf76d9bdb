//! Memory that lasts for the rest of the process, as words that any thread may share.

// mmap gives raw memory.
#![allow(unsafe_code)]

use std::fs::File;
use std::os::fd::AsRawFd;
use std::sync::atomic::AtomicU64;
use std::{io, ptr, slice};

/// Zeroed private words. Pages cost nothing until they are touched.
pub fn map_anonymous(bytes: usize) -> io::Result<&'static [AtomicU64]> {
    map(bytes, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS, -1, 0)
}

/// Part of a file. Its space is reserved first, so that a full disk is an error here and not a
/// SIGBUS later.
pub fn map_shared(file: &File, offset: u64, bytes: usize) -> io::Result<&'static [AtomicU64]> {
    let plain = rustix::fs::FallocateFlags::empty();
    rustix::io::retry_on_intr(|| rustix::fs::fallocate(file, plain, offset, bytes as u64))?;
    map(bytes, libc::MAP_SHARED, file.as_raw_fd(), offset)
}

fn map(bytes: usize, flags: i32, file: i32, offset: u64) -> io::Result<&'static [AtomicU64]> {
    let access = libc::PROT_READ | libc::PROT_WRITE;
    // SAFETY: the kernel picks a free, page-aligned address, and we never unmap it. Any bytes are
    // valid atomics, whoever else writes them.
    unsafe {
        let start = libc::mmap(ptr::null_mut(), bytes, access, flags, file, offset as i64);
        if start == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        Ok(slice::from_raw_parts(start.cast(), bytes / 8))
    }
}
