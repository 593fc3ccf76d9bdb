//! What the profiler assumes of times.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use hsaprof_test_apps::hsa::Packet;
use libc::{CLOCK_BOOTTIME, CLOCK_MONOTONIC};

use crate::bench::{Bench, keep};
use crate::measured;
use crate::os::clock_ns;

/// The system clock may have ticks of 10 ns, and be rounded.
const ROUNDING_NS: u64 = 1000;
/// ROCr extrapolates for up to 62 ms, in which NTP may slew the host's clock by 31 us.
const MAX_ERROR_NS: u64 = 50_000;

/// How far `inner` reaches out of `outer`.
fn excess(inner: (u64, u64), outer: (u64, u64)) -> u64 {
    (outer.0.saturating_sub(inner.0)).max(inner.1.saturating_sub(outer.1))
}

pub fn system_clock(bench: &Bench) -> Result<String> {
    for _ in 0..100 {
        let before = clock_ns(CLOCK_BOOTTIME);
        let now = bench.to_ns(bench.runtime.timestamp()?)?;
        let off = excess((now, now), (before, clock_ns(CLOCK_BOOTTIME)));
        ensure!(
            off <= ROUNDING_NS,
            "HSA's system clock is {off} ns away from CLOCK_BOOTTIME"
        );
    }
    let asleep_ms = clock_ns(CLOCK_BOOTTIME).saturating_sub(clock_ns(CLOCK_MONOTONIC)) / 1_000_000;
    measured("suspended_ms", asleep_ms);
    Ok(match asleep_ms {
        0 => "HSA's clock agrees with CLOCK_BOOTTIME, which equals CLOCK_MONOTONIC here".into(),
        _ => "HSA's clock agrees with CLOCK_BOOTTIME, and not with CLOCK_MONOTONIC".into(),
    })
}

/// A kernel runs after its submission, and ends before the host sees that.
pub fn drift(bench: &Bench) -> Result<String> {
    let (queue, signal) = (bench.queue(64)?, bench.signal()?);
    let (start, span) = (Instant::now(), Duration::from_millis(250) * bench.effort);
    let (mut worst, mut count) = (0, 0);
    while start.elapsed() < span || count < 100 {
        signal.memory().arm();
        let before = clock_ns(CLOCK_BOOTTIME);
        queue.submit(bench.empty.signal(signal));
        bench.poll(signal, "a kernel")?;
        let after = clock_ns(CLOCK_BOOTTIME);
        let ran = bench.times(signal)?;
        worst = worst.max(excess((ran.start, ran.end), (before, after)));
        count += 1;
    }
    measured("worst_error_ns", worst);
    ensure!(
        worst <= MAX_ERROR_NS,
        "a kernel's times lay {worst} ns outside its launch and its wait; {MAX_ERROR_NS} are allowed"
    );
    Ok(format!(
        "{count} kernels lay within {worst} ns of their launch and their wait"
    ))
}

/// Firmware may stamp a start a little early. If it stamped before the wait for the kernel in front,
/// that wait would pass for the kernel's own time.
pub fn stamp_order(bench: &Bench) -> Result<String> {
    let (queue, gate, signals) = (bench.queue(128)?, bench.signal()?, bench.signals(64)?);
    let mut worst = 0;
    for _ in 0..bench.effort {
        // The queue is full before its first kernel starts.
        gate.store(1);
        queue.submit(Packet::barrier(Some(gate)));
        for signal in &signals {
            signal.memory().arm();
            queue.submit(bench.nap.in_order().signal(signal));
        }
        gate.store(0);
        bench.drain(queue)?;
        for pair in signals.windows(2) {
            let (first, second) = (pair[0].memory().ticks(), pair[1].memory().ticks());
            let ran = bench.times(pair[0])?;
            // The runtime may refit its line between two conversions, so this goes by ticks.
            let share = first.end.saturating_sub(second.start) as f64
                / (first.end - first.start).max(1) as f64;
            let duration_ns = ran.end.saturating_sub(ran.start);
            let overlap_ns = (share * duration_ns as f64).round() as u64;
            ensure!(
                share <= 0.5,
                "a kernel with the barrier bit began {overlap_ns} ns before the end of the one in \
                 front, which took {duration_ns} ns"
            );
            worst = worst.max(overlap_ns);
        }
    }
    measured("worst_overlap_ns", worst);
    Ok(format!(
        "kernels with the barrier bit overlap by at most {worst} ns"
    ))
}

/// Tracing reads a copy's times from the program's signal, any time after that has fallen.
pub fn copy_ticks(bench: &Bench) -> Result<String> {
    let words = [0; 1 << 14];
    let host = keep(bench.gpu.host_buffer(&words)?);
    let device = keep(bench.gpu.device_buffer(&words)?);
    let (signal, rounds) = (bench.plain_signal()?, 20 * bench.effort);
    bench.runtime.enable_copy_profiling()?;
    for _ in 0..rounds {
        signal.store(1);
        let before = clock_ns(CLOCK_BOOTTIME);
        device.start_copy_to(host, signal)?;
        bench.poll(signal, "a copy")?;
        let after = clock_ns(CLOCK_BOOTTIME);
        for when in ["at the decrement", "later"] {
            let time = signal.copy_time()?;
            let (start, end) = (bench.to_ns(time.start)?, bench.to_ns(time.end)?);
            ensure!(
                start <= end && excess((start, end), (before, after)) <= MAX_ERROR_NS,
                "{when}, a copy between {before} and {after} ns has the times {start} and {end}"
            );
            // So that the ticks of this round cannot pass for those of the next.
            std::thread::sleep(Duration::from_millis(1));
        }
    }
    Ok(format!(
        "{rounds} copies had their times at the decrement, and kept them"
    ))
}
