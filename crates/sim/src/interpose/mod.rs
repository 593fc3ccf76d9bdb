//! The exported symbols. They run on the program's threads, in every process that inherits the
//! preload, so a call that is not about the GPU costs one comparison and goes on to libc.
//!
//! `open` and `ioctl` are variadic in C, which stable Rust cannot define. On x86-64 and AArch64 Linux
//! an optional integer travels like a fixed one, so they are defined with it and pass it on unread.

#![allow(unsafe_code)]

/// The definition of a function that this library hides, as `Option<$type>`.
macro_rules! next {
    ($name:ident: $type:ty) => {{
        static CACHE: std::sync::atomic::AtomicPtr<std::ffi::c_void> =
            std::sync::atomic::AtomicPtr::new(std::ptr::null_mut());
        let address = $crate::interpose::resolve(&CACHE, concat!(stringify!($name), "\0"));
        // SAFETY: the address is null or libc's function, and `$type` is its signature.
        unsafe { std::mem::transmute::<*mut std::ffi::c_void, Option<$type>>(address) }
    }};
}

mod buffers;
mod directories;
mod drm;
mod files;

use std::ffi::{CStr, c_char, c_int, c_ulong, c_void};
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use crate::driver::Driver;
use crate::kfd::{self, Ioctl};
use crate::os::Errno;
use crate::settings::Settings;
use crate::topology::{self, Entry};

/// What a call fails with if libc turns out not to have it.
const MISSING: Errno = Errno(libc::ENOSYS);

/// Finds the next definition of `name`, which ends in a NUL. It takes no lock of ours, since the
/// caller may be a signal handler or a forked child.
fn resolve(cache: &AtomicPtr<c_void>, name: &str) -> *mut c_void {
    let mut address = cache.load(Relaxed);
    if address.is_null() {
        // SAFETY: `name` is a C string.
        address = unsafe { libc::dlsym(libc::RTLD_NEXT, name.as_ptr().cast()) };
        cache.store(address, Relaxed);
    }
    address
}

/// What the simulator has at `path`, or `None` if the path is the file system's business.
///
/// # Safety
/// `path` must be null or a C string.
unsafe fn simulated(path: *const c_char) -> Option<Result<Entry, Errno>> {
    // SAFETY: the caller's promise.
    let path = (!path.is_null()).then(|| unsafe { CStr::from_ptr(path) })?;
    topology::covers(path.to_bytes()).then(|| {
        // A running driver keeps its settings, whatever the program does to its environment.
        let settings =
            Driver::get().map_or_else(Settings::from_env, |driver| driver.settings.clone());
        topology::look_up(&path.to_string_lossy(), &settings).ok_or(Errno(libc::ENOENT))
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ioctl(fd: c_int, request: c_ulong, argument: *mut c_void) -> c_int {
    if kfd::is_request(request)
        && let Some(driver) = Driver::get()
        && driver.owns(fd)
    {
        // SAFETY: the caller owes the real ioctl the same.
        let call = unsafe { Ioctl::new(request, argument) };
        return call
            .answer(driver)
            .map_or_else(|errno| errno.report(-1), |()| 0);
    }
    match next!(ioctl: unsafe extern "C" fn(c_int, c_ulong, ...) -> c_int) {
        // SAFETY: the caller's own arguments.
        Some(next) => unsafe { next(fd, request, argument) },
        None => MISSING.report(-1),
    }
}

/// The CPU time in nanoseconds that the simulator's thread has used in this process, for benchmarks
/// to subtract. Time inside ioctls counts as the caller's, as it does with a real driver.
#[unsafe(no_mangle)]
extern "C" fn hsaprof_sim_cpu_ns() -> u64 {
    Driver::get().map_or(0, Driver::cpu_ns)
}

/// The test program links these functions itself, so its own `std::fs` goes through them.
#[cfg(test)]
mod tests {
    use std::fs;
    use std::io::ErrorKind;
    use std::path::Path;

    const NODES: &str = "/sys/devices/virtual/kfd/kfd/topology/nodes";

    #[test]
    fn std_reads_the_topology() {
        let cpu = fs::read_dir(NODES).unwrap().next().unwrap().unwrap();
        assert!(cpu.file_type().unwrap().is_dir() && cpu.path().is_dir());
        assert_eq!(
            fs::read_to_string(cpu.path().join("gpu_id")).unwrap(),
            "0\n"
        );
        assert!(Path::new("/dev/kfd").exists());
        // As in sysfs, whatever the length of the text. JAX passes over empty files.
        assert_eq!(cpu.path().join("gpu_id").metadata().unwrap().len(), 4096);
    }

    #[test]
    fn the_topology_fails_like_sysfs() {
        let missing = fs::read(format!("{NODES}/99/gpu_id"));
        assert_eq!(missing.unwrap_err().kind(), ErrorKind::NotFound);
        let written = fs::write(format!("{NODES}/0/gpu_id"), "1");
        assert_eq!(written.unwrap_err().kind(), ErrorKind::PermissionDenied);
    }

    #[test]
    fn real_directories_are_listed_while_a_simulated_one_is_open() {
        let _simulated = fs::read_dir(NODES).unwrap();
        assert!(
            fs::read_dir("/")
                .unwrap()
                .any(|entry| entry.unwrap().file_name() == "proc")
        );
    }
}
