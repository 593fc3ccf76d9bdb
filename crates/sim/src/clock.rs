//! Time, on any thread. The simulator keeps host time, and turns it into a GPU's ticks only where
//! the runtime will read them.
//!
//! Host time is `CLOCK_BOOTTIME`, which ROCr takes for the HSA system clock, rounded down to a whole
//! tick. ROCr's conversion back is then exact, so equal durations are reported as equal,
//! unless the clock is told to drift.

use crate::arch::GpuIndex;
use crate::os;

/// The period of the GPUs' timestamp counters.
pub const TICK_NS: u64 = 10;
/// A drifting clock drifts for this long, then keeps time for as long.
const DRIFT_NS: u64 = 100_000_000;

/// Host time in nanoseconds, a multiple of [`TICK_NS`].
pub fn now_ns() -> u64 {
    os::clock_ns(libc::CLOCK_BOOTTIME) / TICK_NS * TICK_NS
}

/// What `gpu`'s counter shows at a host time. Origins lie hours apart, so ticks that are left
/// unconverted, or converted for the wrong agent, cannot pass for right.
///
/// The drift comes and goes, because ROCr's straight line would take out a steady one entirely.
#[inline]
pub fn ticks(gpu: GpuIndex, drift_ppm: i64, host_ns: u64) -> u64 {
    let mut gpu_ns = host_ns;
    if drift_ppm != 0 {
        let drifting_ns =
            host_ns / (2 * DRIFT_NS) * DRIFT_NS + DRIFT_NS.min(host_ns % (2 * DRIFT_NS));
        let gained_ns = i128::from(drifting_ns) * i128::from(drift_ppm) / 1_000_000;
        gpu_ns = host_ns.wrapping_add_signed(gained_ns as i64);
    }
    gpu_ns / TICK_NS + u64::from(gpu.node()) * 7_000_000_000_000
}
