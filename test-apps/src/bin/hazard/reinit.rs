//! Starts and shuts down the runtime three times. Each life runs ten kernels, around a nested
//! `hsa_init` and `hsa_shut_down` that must change nothing.

use anyhow::Result;
use hsaprof_test_apps::hsa::Runtime;

use crate::workload::Steps;

pub fn run() -> Result<()> {
    for _ in 0..3 {
        let runtime = Runtime::init()?;
        let gpu = runtime.gpu(0)?;
        let steps = Steps::new(gpu, 10)?;
        let queue = gpu.queue(64)?;
        for packet in steps.packets() {
            queue.submit(packet);
            drop(Runtime::init()?);
        }
        queue.drain()?;
        steps.check()?;
    }
    Ok(())
}
