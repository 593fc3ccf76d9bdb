//! Three kernels, with 10,000 barriers between one and the next, on a small queue. A profiler that
//! learns of progress only from kernels stalls here.

use anyhow::Result;
use hsaprof_test_apps::hsa::{Packet, Runtime};

use crate::workload::Steps;

pub fn run() -> Result<()> {
    let runtime = Runtime::init()?;
    let gpu = runtime.gpu(0)?;
    let steps = Steps::new(gpu, 3)?;
    let queue = gpu.queue(64)?;
    for step in steps.packets() {
        queue.submit(step);
        for _ in 0..10_000 {
            queue.submit(Packet::barrier(None));
        }
    }
    queue.drain()?;
    steps.check()
}

/// The same run of barriers, 40 behind each doorbell.
pub fn run_in_batches() -> Result<()> {
    let runtime = Runtime::init()?;
    let queue = runtime.gpu(0)?.queue(64)?;
    for _ in 0..100 {
        let first = queue.reserve(40);
        (first..first + 40).for_each(|index| queue.write(index, Packet::barrier(None)));
        queue.ring(first + 39);
    }
    queue.drain()
}
