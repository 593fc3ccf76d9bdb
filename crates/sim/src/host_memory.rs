//! Host memory that the program and the GPU thread share: the only place where either side's
//! addresses are dereferenced.
//!
//! Every access is checked against the range's length. The program may be using the same bytes, so
//! no plain reference to them is ever made, and aligned words move in one piece, as on a bus.

#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};

pub struct HostMemory {
    base: *mut u8,
    len: usize,
    /// Whether the range is our own mapping, and not the program's.
    owned: bool,
}

// SAFETY: the range belongs to no thread, and every access expects concurrent ones.
unsafe impl Send for HostMemory {}
// SAFETY: as above.
unsafe impl Sync for HostMemory {}

impl HostMemory {
    /// Maps part of `file`, which must be long enough. The program maps the same pages for itself,
    /// perhaps without access.
    pub fn map(file: &File, offset: u64, len: u64) -> io::Result<Self> {
        let (len, access) = (len as usize, libc::PROT_READ | libc::PROT_WRITE);
        // SAFETY: the kernel picks the address, so no existing mapping is disturbed.
        let base = unsafe {
            libc::mmap(
                ptr::null_mut(),
                len,
                access,
                libc::MAP_SHARED,
                file.as_raw_fd(),
                offset as i64,
            )
        };
        if base == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        Ok(Self {
            base: base.cast(),
            len,
            owned: true,
        })
    }

    /// Borrows memory that the program has pinned.
    ///
    /// # Safety
    /// The range must be mapped whenever the program has the GPU use it.
    pub unsafe fn pinned(address: u64, len: u64) -> Self {
        Self {
            base: address as *mut u8,
            len: len as usize,
            owned: false,
        }
    }

    /// Gives the pages of a mapped range back to the system. They read as zeros afterwards.
    pub fn discard(&self) {
        if self.owned {
            // SAFETY: the range is our own mapping, and stays mapped.
            unsafe { libc::madvise(self.base.cast(), self.len, libc::MADV_REMOVE) };
        }
    }

    pub fn len(&self) -> u64 {
        self.len as u64
    }

    #[inline]
    fn at(&self, offset: u64, len: usize) -> *mut u8 {
        let offset = offset as usize;
        assert!(offset <= self.len && len <= self.len - offset);
        self.base.wrapping_add(offset)
    }

    /// Asks for the cache line at `offset`, in order to write to it.
    #[inline]
    pub fn prefetch(&self, offset: u64) {
        let line = self.at(offset, 1);
        #[cfg(target_arch = "x86_64")]
        // SAFETY: a prefetch never faults, and changes nothing that a program can see.
        unsafe {
            std::arch::asm!("prefetchw [{}]", in(reg) line, options(nostack, preserves_flags));
        }
        #[cfg(not(target_arch = "x86_64"))]
        let _ = line;
    }

    #[inline]
    pub fn u32_at(&self, offset: u64) -> &AtomicU32 {
        let word = self.at(offset, 4).cast::<u32>();
        assert!(word.is_aligned());
        // SAFETY: the word is aligned and inside the range, which outlives the reference.
        unsafe { AtomicU32::from_ptr(word) }
    }

    #[inline]
    pub fn u64_at(&self, offset: u64) -> &AtomicU64 {
        let word = self.at(offset, 8).cast::<u64>();
        assert!(word.is_aligned());
        // SAFETY: the word is aligned and inside the range, which outlives the reference.
        unsafe { AtomicU64::from_ptr(word) }
    }

    #[inline(always)]
    pub fn read(&self, offset: u64, bytes: &mut [u8]) {
        match bytes.len() {
            4 if offset.is_multiple_of(4) => {
                bytes.copy_from_slice(&self.u32_at(offset).load(Acquire).to_ne_bytes());
            }
            8 if offset.is_multiple_of(8) => {
                bytes.copy_from_slice(&self.u64_at(offset).load(Acquire).to_ne_bytes());
            }
            // SAFETY: `at` checks the source, and `bytes` is the simulator's own memory.
            len => unsafe {
                ptr::copy_nonoverlapping(self.at(offset, len), bytes.as_mut_ptr(), len)
            },
        }
    }

    #[inline]
    pub fn write(&self, offset: u64, bytes: &[u8]) {
        if let (Ok(word), 0) = (bytes.try_into(), offset % 4) {
            self.u32_at(offset).store(u32::from_ne_bytes(word), Release);
        } else if let (Ok(word), 0) = (bytes.try_into(), offset % 8) {
            self.u64_at(offset).store(u64::from_ne_bytes(word), Release);
        } else {
            let len = bytes.len();
            // SAFETY: `at` checks the target, and `bytes` is the simulator's own memory.
            unsafe { ptr::copy_nonoverlapping(bytes.as_ptr(), self.at(offset, len), len) };
        }
    }
}

impl Drop for HostMemory {
    fn drop(&mut self) {
        if self.owned {
            // SAFETY: the range is our own mapping, and no reference into it outlives `self`.
            unsafe { libc::munmap(self.base.cast(), self.len) };
        }
    }
}
