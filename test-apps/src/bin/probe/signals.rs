//! What the profiler assumes of the signal that it puts on each kernel.

use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use crate::bench::{Bench, valid};
use crate::measured;

/// Far longer than a write takes to cross the bus.
const SETTLE: Duration = Duration::from_millis(5);

pub fn polling(bench: &Bench) -> Result<String> {
    let (queue, signal, rounds) = (bench.queue(64)?, bench.signal()?, 50 * bench.effort);
    for _ in 0..rounds {
        signal.memory().arm();
        queue.submit(bench.empty.signal(signal));
        bench.poll(signal, "a kernel")?;
    }
    Ok(format!(
        "plain loads saw a GPU-only signal fall {rounds} times"
    ))
}

pub fn profiling_bit(bench: &Bench) -> Result<String> {
    const QUEUES: u32 = 4;
    for number in 1..=QUEUES {
        let (queue, signal) = (bench.queue(64)?, bench.signal()?);
        queue.submit(bench.nap.signal(signal));
        bench.drain(queue)?;
        thread::sleep(SETTLE);
        valid(signal.memory().ticks()).with_context(|| format!("on new queue {number}"))?;
    }
    Ok(format!(
        "the first kernel of each of {QUEUES} new queues got its ticks"
    ))
}

/// One kernel at a time, so that the host is already looking when the signal falls.
pub fn ticks_visible(bench: &Bench) -> Result<String> {
    let (queue, signals) = (bench.queue(64)?, bench.signals(64)?);
    for _ in 0..bench.effort {
        let mut seen = Vec::new();
        for (signal, kernel) in signals.iter().zip([bench.empty, bench.nap].iter().cycle()) {
            signal.memory().arm();
            queue.submit(kernel.signal(signal));
            bench.poll(signal, "a kernel")?;
            seen.push(valid(signal.memory().ticks())?);
        }
        thread::sleep(SETTLE);
        for (signal, first) in signals.iter().zip(seen) {
            let last = signal.memory().ticks();
            ensure!(
                first == last,
                "the ticks were {first:?} at the decrement, and {last:?} later"
            );
        }
    }
    let count = signals.len() as u32 * bench.effort;
    Ok(format!(
        "both ticks were final at the decrement, {count} times"
    ))
}

/// Each signal is armed again the moment it falls, as by the collector, and must stay so.
pub fn no_late_writes(bench: &Bench) -> Result<String> {
    let (queue, signals) = (bench.queue(128)?, bench.signals(64)?);
    for _ in 0..bench.effort {
        for signal in &signals {
            queue.submit(bench.empty.signal(signal));
            bench.poll(signal, "a kernel")?;
            signal.memory().arm();
        }
        bench.drain(queue)?;
        thread::sleep(SETTLE);
        for signal in &signals {
            let (value, ticks) = (signal.memory().value(), signal.memory().ticks());
            ensure!(
                (value, &ticks) == (1, &(0..0)),
                "a signal that was armed again has the value {value} and the ticks {ticks:?}"
            );
        }
    }
    let count = signals.len() as u32 * bench.effort;
    Ok(format!(
        "{count} signals were left alone after their decrement"
    ))
}

pub fn read_index(bench: &Bench) -> Result<String> {
    let mut findings = Vec::new();
    for size in [64, 1024] {
        let (queue, signals) = (bench.queue(size)?, bench.signals(size as usize * 7 / 8)?);
        let mut worst = 0;
        for _ in 0..(1024 / size) * bench.effort {
            let first = queue.reserve(signals.len() as u64);
            for (index, signal) in (first..).zip(&signals) {
                signal.memory().arm();
                bench.wait_for("the read index to make room in the ring", || {
                    index < queue.read_index() + queue.size()
                })?;
                queue.write(index, bench.empty.in_order().signal(signal));
                queue.ring(index);
            }
            for (index, signal) in (first..).zip(&signals) {
                bench.poll(signal, "a kernel")?;
                let lag = (index + 1).saturating_sub(queue.read_index());
                ensure!(
                    lag <= queue.size() / 8,
                    "the read index was {lag} behind a completed packet, in a ring of {size}"
                );
                worst = worst.max(lag);
            }
        }
        measured(&format!("lag_of_{size}"), worst);
        findings.push(format!("{worst} in a ring of {size}"));
    }
    Ok(format!("the worst lag was {}", findings.join(", and ")))
}
