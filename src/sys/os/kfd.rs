//! The one request that the library makes of the GPU's driver itself.

// ioctl has no safe interface.
#![allow(unsafe_code)]

use std::fs::File;
use std::os::fd::AsRawFd;

use libc::{_IOR, _IOWR};

pub(super) const KFD: u32 = b'K' as u32;
const GET_VERSION: u32 = 0x01;
/// The profiler's request, in Linux's driver from KFD 1.23, and in AMD's own before that.
const PROFILER: u32 = 0x28;
const EARLIER_PROFILER: u32 = 0x86;
const OPERATION_VERSION: u32 = 2;
const OPERATION_LIMITER: u32 = 3;

/// An operation, then its arguments. The driver copies as much as its own structure holds.
type Arguments = [u32; 16];

/// While a GPU's peak TOPS limiter is on, its firmware skips the register accesses that counting
/// needs. The driver turns it on again when the process ends. `None` if the driver refuses, as it
/// does for the many GPUs that have no limiter.
pub fn disable_peak_tops_limiter(gpu_id: u32) -> Option<()> {
    let driver = File::options()
        .read(true)
        .write(true)
        .open("/dev/kfd")
        .ok()?;
    let call = |request, mut arguments: Arguments| {
        // SAFETY: no request here names more bytes than the arguments have.
        let result = unsafe { libc::ioctl(driver.as_raw_fd(), request, &mut arguments) };
        (result == 0).then_some(arguments)
    };
    let mut arguments = Arguments::default();
    let [major, minor, ..] = call(_IOR::<[u32; 2]>(KFD, GET_VERSION), arguments)?;
    let number = if (major, minor) >= (1, 23) {
        PROFILER
    } else {
        EARLIER_PROFILER
    };
    let request = _IOWR::<Arguments>(KFD, number);

    // The arguments start at the second word or the third, depending on what else a driver's union
    // holds. The place at which it puts its version tells which.
    arguments[0] = OPERATION_VERSION;
    let first = if call(request, arguments)?[1] != 0 {
        1
    } else {
        2
    };
    // The word after the GPU's id stays 0, which means off.
    (arguments[0], arguments[first]) = (OPERATION_LIMITER, gpu_id);
    call(request, arguments).map(drop)
}
