//! Two threads each create, use and destroy 50 queues of 20 kernels, while a third submits 10,000
//! kernels to a queue that stays.

use anyhow::Result;
use hsaprof_test_apps::hsa::{Gpu, Runtime};

use crate::workload::{Steps, on_threads};

pub fn run() -> Result<()> {
    let runtime = Runtime::init()?;
    let gpu = runtime.gpu(0)?;
    on_threads(3, |thread| match thread {
        0 => use_a_queue(gpu, 10_000),
        _ => (0..50).try_for_each(|_| use_a_queue(gpu, 20)),
    })?;
    Ok(())
}

fn use_a_queue(gpu: Gpu, kernels: u32) -> Result<()> {
    let steps = Steps::new(gpu, kernels)?;
    let queue = gpu.queue(64)?;
    for packet in steps.packets() {
        queue.submit(packet);
    }
    queue.drain()?;
    steps.check()
}
