//! One kernel on every GPU. They end only after all have started, and in reverse order.
//!
//! Prints each GPU's node id.

use anyhow::Result;
use hsaprof_test_apps::hsa::Runtime;

use crate::workload::Waiter;

pub fn run() -> Result<()> {
    let runtime = Runtime::init()?;
    let mut running = Vec::new();
    for gpu in runtime.gpus()? {
        println!("{}", gpu.node_id()?);
        let (queue, waiter, done) = (gpu.queue(64)?, Waiter::new(gpu)?, gpu.signal(1)?);
        queue.submit(waiter.packet.signal(&done));
        waiter.wait_until_started();
        running.push((queue, waiter, done));
    }
    for (_, waiter, done) in running.iter().rev() {
        waiter.release();
        done.wait()?;
    }
    Ok(())
}
