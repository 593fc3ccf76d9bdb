//! Time, on any thread. The simulator keeps host time, and turns it into a GPU's ticks only where
//! the runtime will read them.
//!
//! Host time is `CLOCK_BOOTTIME`, which ROCr takes for the HSA system clock, rounded down to a whole
//! tick. ROCr's conversion back is then exact, so equal durations are reported as equal.

use crate::arch::GpuIndex;
use crate::os;

/// The period of the GPUs' timestamp counters.
pub const TICK_NS: u64 = 10;

/// Host time in nanoseconds, a multiple of [`TICK_NS`].
pub fn now_ns() -> u64 {
    os::clock_ns(libc::CLOCK_BOOTTIME) / TICK_NS * TICK_NS
}

/// What `gpu`'s counter shows at a host time. Origins lie hours apart, so ticks that are left
/// unconverted, or converted for the wrong agent, cannot pass for right.
pub fn ticks(gpu: GpuIndex, host_ns: u64) -> u64 {
    host_ns / TICK_NS + u64::from(gpu.node()) * 7_000_000_000_000
}
