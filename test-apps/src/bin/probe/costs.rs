//! What profiling costs.

use std::time::Instant;

use anyhow::{Result, ensure};
use hsaprof_test_apps::hsa::Packet;

use crate::bench::Bench;
use crate::measured;

const KERNELS: usize = 100;
/// Several times what launching a kernel takes.
const MAX_COST_NS: u64 = 10_000;

/// The packet processor's time for a queue that was filled beforehand, by the GPU's own clock: with
/// bare kernels, with a signal on each, and with a barrier behind each as well.
pub fn on_gpu(bench: &Bench) -> Result<String> {
    let (queue, gate, signals) = (bench.queue(256)?, bench.signal()?, bench.signals(KERNELS)?);
    let (first, last, theirs) = (bench.signal()?, bench.signal()?, bench.signal()?);
    let kernel = bench.empty.in_order();
    let mut best = [u64::MAX; 3];
    for way in (0..3).cycle().take(3 * 10 * bench.effort as usize) {
        (signals.iter().chain([&gate, &first, &last])).for_each(|signal| signal.memory().arm());
        theirs.store(KERNELS as i64);
        queue.submit(Packet::barrier(Some(gate)));
        queue.submit(kernel.signal(first));
        for signal in &signals {
            queue.submit(if way == 0 {
                kernel
            } else {
                kernel.signal(signal)
            });
            if way == 2 {
                queue.submit(Packet::barrier(Some(signal)).in_any_order().signal(theirs));
            }
        }
        queue.submit(kernel.signal(last));
        gate.store(0);
        bench.poll(last, "the last kernel")?;
        // The later one first, so that the runtime does not refit its line in between.
        let span_ns = (bench.times(last)?.start).saturating_sub(bench.times(first)?.end);
        best[way] = best[way].min(span_ns / KERNELS as u64);
    }
    for (name, ns) in ["bare_ns", "signal_ns", "barrier_ns"].iter().zip(best) {
        measured(name, ns);
    }
    judge(best)
}

fn judge([bare, signal, barrier]: [u64; 3]) -> Result<String> {
    let words = format!(
        "an empty kernel takes the GPU {bare} ns, {signal} with a signal, {barrier} with a barrier too"
    );
    ensure!(
        signal <= bare + MAX_COST_NS && barrier <= signal + MAX_COST_NS,
        "{words}; each may add {MAX_COST_NS}"
    );
    Ok(words)
}

/// An ordinary program, to be run with and without the profiler.
pub fn launches(bench: &Bench) -> Result<String> {
    let (queue, done) = (bench.plain_queue(4096)?, bench.plain_signal()?);
    let kernel = bench.empty.shape(&[64], &[64]).in_order();
    let ns_per_kernel = |count: u32| -> Result<u128> {
        done.store(1);
        let start = Instant::now();
        (1..count).for_each(|_| _ = queue.submit(kernel));
        queue.submit(kernel.signal(done));
        done.wait()?;
        Ok(start.elapsed().as_nanos() / u128::from(count))
    };
    let (warm_up, launches, trips) = (100, 5000 * bench.effort, 50 * bench.effort);
    // If the GPU hangs, it does so where the wait is short.
    queue.submit(kernel);
    bench.drain(queue)?;
    ns_per_kernel(warm_up - 1)?;
    measured("launch_ns", ns_per_kernel(launches)?);
    let mut times = (0..trips)
        .map(|_| ns_per_kernel(1))
        .collect::<Result<Vec<_>>>()?;
    times.sort();
    measured("round_trip_ns", times[times.len() / 2]);
    measured("kernels", warm_up + launches + trips);
    Ok(String::new())
}

#[cfg(test)]
mod tests {
    /// The simulator has no switch that slows its packet processor.
    #[test]
    fn a_costly_signal_or_barrier_fails() {
        assert!(super::judge([2000, 4000, 9000]).is_ok());
        assert!(super::judge([2000, 13_000, 14_000]).is_err());
        assert!(super::judge([2000, 2000, 13_000]).is_err());
    }
}
