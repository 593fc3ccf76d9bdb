//! Opening and examining simulated files, under every name that libc has for it. Runs on the
//! caller's thread. A simulated file is a real descriptor, so reading, mapping and closing it need no
//! help.

use std::ffi::{CStr, c_char, c_int, c_uint};
use std::fs::File;
use std::os::fd::{AsRawFd, IntoRawFd};
use std::os::unix::fs::FileExt;
use std::ptr;

use libc::{FILE, mode_t};

use super::{MISSING, simulated};
use crate::driver::Driver;
use crate::os::{self, Errno};
use crate::topology::Entry;

fn open_entry(entry: Entry, for_writing: bool) -> Result<File, Errno> {
    match entry {
        Entry::Device(gpu) => Driver::get_or_start().open(gpu),
        Entry::Directory(_) => Err(Errno(libc::EISDIR)),
        Entry::File(_) if for_writing => Err(Errno(libc::EACCES)),
        Entry::File(text) => {
            let file = os::memory_file(c"hsaprof-sim-topology")?;
            file.write_all_at(text.as_bytes(), 0)?;
            Ok(file)
        }
    }
}

/// Defines a function of the `open` family, given its arguments and the type of libc's own.
macro_rules! open {
    ($path:ident, $flags:ident; $($name:ident($($argument:ident: $type:ty),*) as $next:ty;)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $type),*) -> c_int {
            // SAFETY: the caller owes libc a C string.
            if let Some(entry) = unsafe { simulated($path) } {
                let for_writing = $flags & libc::O_ACCMODE != libc::O_RDONLY;
                let file = entry.and_then(|entry| open_entry(entry, for_writing));
                return file.map_or_else(|errno| errno.report(-1), File::into_raw_fd);
            }
            match next!($name: $next) {
                // SAFETY: the caller's own arguments.
                Some(next) => unsafe { next($($argument),*) },
                None => MISSING.report(-1),
            }
        }
    )*};
}

type Open = unsafe extern "C" fn(*const c_char, c_int, ...) -> c_int;
type OpenAt = unsafe extern "C" fn(c_int, *const c_char, c_int, ...) -> c_int;
type FortifiedOpen = unsafe extern "C" fn(*const c_char, c_int) -> c_int;
type FortifiedOpenAt = unsafe extern "C" fn(c_int, *const c_char, c_int) -> c_int;

open! {
    path, flags;
    open(path: *const c_char, flags: c_int, mode: mode_t) as Open;
    open64(path: *const c_char, flags: c_int, mode: mode_t) as Open;
    openat(at: c_int, path: *const c_char, flags: c_int, mode: mode_t) as OpenAt;
    openat64(at: c_int, path: *const c_char, flags: c_int, mode: mode_t) as OpenAt;
    __open_2(path: *const c_char, flags: c_int) as FortifiedOpen;
    __open64_2(path: *const c_char, flags: c_int) as FortifiedOpen;
    __openat_2(at: c_int, path: *const c_char, flags: c_int) as FortifiedOpenAt;
    __openat64_2(at: c_int, path: *const c_char, flags: c_int) as FortifiedOpenAt;
}

fn open_stream(entry: Entry, mode: &CStr) -> Result<*mut FILE, Errno> {
    let file = open_entry(entry, mode.to_bytes().iter().any(|c| b"wa+".contains(c)))?;
    // SAFETY: the descriptor is open and `mode` is a C string.
    let stream = unsafe { libc::fdopen(file.as_raw_fd(), mode.as_ptr()) };
    if stream.is_null() {
        return Err(std::io::Error::last_os_error().into());
    }
    // The stream owns the descriptor now.
    std::mem::forget(file);
    Ok(stream)
}

macro_rules! fopen {
    ($($name:ident),*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(path: *const c_char, mode: *const c_char) -> *mut FILE {
            // SAFETY: the caller owes libc a C string.
            if let Some(entry) = unsafe { simulated(path) } {
                // SAFETY: as above.
                let mode = unsafe { CStr::from_ptr(mode) };
                let stream = entry.and_then(|entry| open_stream(entry, mode));
                return stream.unwrap_or_else(|errno| errno.report(ptr::null_mut()));
            }
            match next!($name: unsafe extern "C" fn(*const c_char, *const c_char) -> *mut FILE) {
                // SAFETY: the caller's own arguments.
                Some(next) => unsafe { next(path, mode) },
                None => MISSING.report(ptr::null_mut()),
            }
        }
    )*};
}

fopen!(fopen, fopen64);

/// A real file with the type and permissions of a simulated one.
fn lookalike(entry: &Entry) -> &'static CStr {
    match entry {
        Entry::Device(_) => c"/dev/null",
        Entry::File(_) => c"/proc/version",
        Entry::Directory(_) => c"/proc",
    }
}

/// The size that sysfs gives every file, whatever is in it.
const FILE_SIZE: u16 = 4096;

/// Defines a function that only examines a path, by asking libc about a lookalike. After `=>` comes
/// the place where it reports the size, if it does.
macro_rules! examine {
    ($path:ident; $($name:ident($($argument:ident: $type:ty),*) $(=> $status:ident.$size:ident)?;)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $type),*) -> c_int {
            // SAFETY: the caller owes libc a C string.
            let entry = match unsafe { simulated($path) }.transpose() {
                Ok(entry) => entry,
                Err(errno) => return errno.report(-1),
            };
            let $path = entry.as_ref().map_or($path, |entry| lookalike(entry).as_ptr());
            let result = match next!($name: unsafe extern "C" fn($($type),*) -> c_int) {
                // SAFETY: the caller's own arguments, or another C string for the path.
                Some(next) => unsafe { next($($argument),*) },
                None => MISSING.report(-1),
            };
            $(if let (0, Some(Entry::File(_))) = (result, entry) {
                // SAFETY: libc has just filled this structure.
                unsafe { (*$status).$size = FILE_SIZE.into() };
            })?
            result
        }
    )*};
}

examine! {
    path;
    access(path: *const c_char, mode: c_int);
    faccessat(at: c_int, path: *const c_char, mode: c_int, flags: c_int);
    stat(path: *const c_char, status: *mut libc::stat) => status.st_size;
    stat64(path: *const c_char, status: *mut libc::stat64) => status.st_size;
    lstat(path: *const c_char, status: *mut libc::stat) => status.st_size;
    lstat64(path: *const c_char, status: *mut libc::stat64) => status.st_size;
    statx(at: c_int, path: *const c_char, flags: c_int, mask: c_uint, status: *mut libc::statx)
        => status.stx_size;
}
