//! The part of libdrm with which ROCr maps the buffers of the [virtual memory API](crate::vmem).
//! Runs on the caller's thread.
//!
//! A buffer object's pointer is the id of its import, and so is its GEM handle.

use std::ffi::{c_int, c_ulong, c_void};
use std::ptr;

use super::drm::gpu_of;
use crate::driver::Driver;
use crate::os::Errno;

/// Values of `amdgpu_bo_handle_type`.
const GEM_HANDLE: c_int = 1;
const DMA_BUF_DESCRIPTOR: c_int = 2;

/// libdrm's `amdgpu_bo_import_result`.
#[repr(C)]
struct ImportResult {
    object: *mut c_void,
    size: u64,
}

fn id_of(object: *mut c_void) -> u32 {
    object.addr() as u32
}

/// Runs `call`, and returns libdrm's status: 0, or a negative `errno`.
fn answer(call: impl FnOnce(&Driver) -> Result<(), Errno>) -> c_int {
    let outcome = Driver::get().ok_or(Errno::INVALID).and_then(call);
    outcome.map_or_else(|errno| -errno.0, |()| 0)
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_bo_import(
    device: *mut c_void,
    kind: c_int,
    descriptor: c_int,
    result: &mut ImportResult,
) -> c_int {
    answer(|driver| {
        if kind != DMA_BUF_DESCRIPTOR {
            return Err(Errno::INVALID);
        }
        let handle = driver.exported(descriptor)?;
        let buffers = &mut driver.device().virtual_memory;
        let id = buffers.import(gpu_of(device), handle)?;
        *result = ImportResult {
            object: ptr::without_provenance_mut(id as usize),
            size: buffers.size(handle)?,
        };
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_bo_export(object: *mut c_void, kind: c_int, handle: &mut u32) -> c_int {
    *handle = id_of(object);
    if kind == GEM_HANDLE { 0 } else { -libc::EINVAL }
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_bo_free(object: *mut c_void) -> c_int {
    answer(|driver| driver.device().virtual_memory.release(id_of(object)))
}

/// Like the real one, it ignores the flags and allows every access.
#[unsafe(no_mangle)]
extern "C" fn amdgpu_bo_va_op(
    object: *mut c_void,
    offset: u64,
    size: u64,
    address: u64,
    _flags: u64,
    operation: u32,
) -> c_int {
    const MAP: u32 = 1;
    const UNMAP: u32 = 2;
    let id = id_of(object);
    answer(|driver| match operation {
        MAP => driver.device().map_import(id, offset, size, address),
        UNMAP => driver.device().unmap_import(id, address),
        _ => Err(Errno::INVALID),
    })
}

/// ROCr's one command asks at which offset of the device file the host can map a buffer.
#[unsafe(no_mangle)]
unsafe extern "C" fn drmCommandWriteRead(
    fd: c_int,
    command: c_ulong,
    argument: *mut c_void,
    size: c_ulong,
) -> c_int {
    const GEM_MMAP: c_ulong = 1;
    type Real = unsafe extern "C" fn(c_int, c_ulong, *mut c_void, c_ulong) -> c_int;
    if !Driver::get().is_some_and(|driver| driver.owns(fd)) {
        return match next!(drmCommandWriteRead: Real) {
            // SAFETY: the caller's own arguments.
            Some(next) => unsafe { next(fd, command, argument, size) },
            None => -super::MISSING.0,
        };
    }
    answer(|driver| {
        if (command, size) != (GEM_MMAP, 8) {
            return Err(Errno::INVALID);
        }
        // SAFETY: the command's argument is one word. It brings a GEM handle, and takes the offset.
        let word = unsafe { argument.cast::<u64>().as_mut() }.ok_or(Errno(libc::EFAULT))?;
        *word = driver
            .device()
            .virtual_memory
            .imported(*word as u32)?
            .handle;
        Ok(())
    })
}
