//! Twenty batches of 1,000 kernels, with one doorbell each. The ring holds 1,024 packets, so all
//! but the first batch cross its end.

use anyhow::Result;
use hsaprof_test_apps::hsa::Runtime;

use crate::workload::Steps;

const BATCH: usize = 1000;

pub fn run() -> Result<()> {
    let runtime = Runtime::init()?;
    let gpu = runtime.gpu(0)?;
    let steps = Steps::new(gpu, 20_000)?;
    let queue = gpu.queue(1024)?;
    for batch in steps.packets().collect::<Vec<_>>().chunks_exact(BATCH) {
        let first = queue.reserve(BATCH as u64);
        for (index, &packet) in (first..).zip(batch) {
            queue.write(index, packet);
        }
        queue.ring(first + BATCH as u64 - 1);
    }
    queue.drain()?;
    steps.check()
}
