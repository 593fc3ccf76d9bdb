//! 1,000 kernels on the cooperative queue, twice. The runtime hands the same queue to all who ask,
//! and keeps it until the last of them has destroyed it.

use anyhow::Result;
use hsaprof_test_apps::hsa::Runtime;

use crate::workload::Steps;

pub fn run() -> Result<()> {
    let runtime = Runtime::init()?;
    let gpu = runtime.gpu(0)?;
    for _ in 0..2 {
        let steps = Steps::new(gpu, 1000)?;
        let queue = gpu.cooperative_queue()?;
        drop(gpu.cooperative_queue()?);
        for packet in steps.packets() {
            queue.submit(packet);
        }
        queue.drain()?;
        steps.check()?;
    }
    Ok(())
}
