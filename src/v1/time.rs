//! From HSA's clock to Linux's others.

// This is a C entry point.
#![allow(unsafe_code)]

use hsa_sys::{hsa_status_t, rocprofiler_time_id_t};
use rustix::time::{ClockId, Timespec, clock_getres, clock_gettime};

use super::{API, entry};
use crate::sys::os::now_ns;

/// In the order of `rocprofiler_time_id_t`.
const CLOCKS: [ClockId; 5] = [
    ClockId::Realtime,
    ClockId::RealtimeCoarse,
    ClockId::Monotonic,
    ClockId::MonotonicCoarse,
    ClockId::MonotonicRaw,
];

fn ns(time: Timespec) -> u64 {
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// What to add to a time of ours, and its error, from the tightest of several readings.
fn measure(clock: ClockId) -> (u64, u64) {
    let read = |_| {
        let (before, theirs, after) = (now_ns(), ns(clock_gettime(clock)), now_ns());
        (after - before, theirs.wrapping_sub(before.midpoint(after)))
    };
    let (span, offset) = (0..16).map(read).min().unwrap_or_default();
    (offset, span / 2 + ns(clock_getres(clock)))
}

#[unsafe(no_mangle)]
extern "C" fn rocprofiler_get_time(
    time_id: rocprofiler_time_id_t,
    timestamp: u64,
    value_ns: Option<&mut u64>,
    error_ns: Option<&mut u64>,
) -> hsa_status_t {
    entry(|| {
        let offsets = API.clock_offsets.get_or_init(|| CLOCKS.map(measure));
        let &(offset, error) = offsets.get(time_id as usize).ok_or("no such clock")?;
        if let Some(value_ns) = value_ns {
            *value_ns = timestamp.wrapping_add(offset);
        }
        if let Some(error_ns) = error_ns {
            *error_ns = error;
        }
        Ok(())
    })
}
