//! COUNT empty kernels from eight threads, which share a queue on each of four GPUs.
//!
//! Prints the peak resident memory in KiB after the first tenth, and at the end.

use anyhow::{Context, Result, ensure};
use hsaprof_test_apps::hsa::Runtime;

use crate::workload::{Dummy, on_threads};

const THREADS: usize = 8;
const GPUS: usize = 4;
/// As HIP's.
const QUEUE_SIZE: u32 = 16_384;

pub fn run(count: usize) -> Result<()> {
    ensure!(
        count.is_multiple_of(10 * THREADS),
        "COUNT is no multiple of 80"
    );
    let runtime = Runtime::init()?;
    let (mut code, mut queues) = (Vec::new(), Vec::new());
    for number in 0..GPUS {
        let gpu = runtime.gpu(number)?;
        code.push(Dummy::new(gpu)?);
        queues.push(gpu.queue(QUEUE_SIZE)?);
    }
    let packets: Vec<_> = code.iter().map(|dummy| dummy.packet.in_order()).collect();
    for part in [count / 10, count - count / 10] {
        on_threads(THREADS, |thread| {
            let (queue, packet) = (&queues[thread % GPUS], packets[thread % GPUS]);
            (0..part / THREADS).for_each(|_| _ = queue.submit(packet));
            queue.drain()
        })?;
        let status = std::fs::read_to_string("/proc/self/status")?;
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
        println!(
            "{}",
            peak.context("no VmHWM")?.trim_end_matches("kB").trim()
        );
    }
    Ok(())
}
