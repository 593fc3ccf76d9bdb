//! The part of libdrm from which ROCr learns a GPU's name, family and clock rate. Runs on the
//! caller's thread.
//!
//! The simulator hides every real render node, so these never go on to the real library. A device
//! handle is its GPU's node number.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::fs::File;
use std::os::fd::IntoRawFd;
use std::ptr;

use crate::arch::GpuIndex;
use crate::clock::TICK_NS;
use crate::driver::Driver;

const PRODUCT_NAME: &CStr = c"Simulated GPU (hsaprof)";

/// libdrm's `amdgpu_gpu_info`.
#[repr(C)]
struct GpuInfo {
    asic_id: u32,
    revisions: [u32; 2],
    family_id: u32,
    flags_and_shape: [u64; 7],
    gpu_counter_freq_khz: u32,
    rest: [u32; 85],
}

pub(super) fn gpu_of(device: *mut c_void) -> GpuIndex {
    GpuIndex((device.addr() as u32).wrapping_sub(1))
}

#[unsafe(no_mangle)]
extern "C" fn drmOpenRender(minor: c_int) -> c_int {
    let gpu = GpuIndex((minor as u32).wrapping_sub(GpuIndex(0).render_minor()));
    Driver::get_or_start()
        .open(gpu)
        .map_or_else(|errno| -errno.0, File::into_raw_fd)
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_device_initialize(
    fd: c_int,
    major: &mut u32,
    minor: &mut u32,
    device: &mut *mut c_void,
) -> c_int {
    let Some(gpu) = Driver::get().and_then(|driver| driver.gpu_behind(fd)) else {
        return -libc::EBADF;
    };
    (*major, *minor, *device) = (3, 49, ptr::without_provenance_mut(gpu.node() as usize));
    0
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_device_deinitialize(_device: *mut c_void) -> c_int {
    0
}

/// ROCr closes the descriptor that it opened and keeps this one. It asks again for each mapping.
#[unsafe(no_mangle)]
extern "C" fn amdgpu_device_get_fd(device: *mut c_void) -> c_int {
    Driver::get_or_start()
        .libdrm_descriptor(gpu_of(device))
        .unwrap_or_else(|errno| -errno.0)
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_get_marketing_name(_device: *mut c_void) -> *const c_char {
    PRODUCT_NAME.as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_query_gpu_info(device: *mut c_void, info: Option<&mut GpuInfo>) -> c_int {
    let Some(info) = info else {
        return -libc::EINVAL;
    };
    let arch = Driver::get_or_start().settings.arch(gpu_of(device));
    *info = GpuInfo {
        asic_id: arch.device_id,
        revisions: [0; 2],
        family_id: arch.family_id,
        flags_and_shape: [0; 7],
        gpu_counter_freq_khz: (1_000_000 / TICK_NS) as u32,
        rest: [0; 85],
    };
    0
}
