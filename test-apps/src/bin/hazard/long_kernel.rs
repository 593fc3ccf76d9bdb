//! One kernel that runs until the last of 19,999 later ones in its queue releases it.

use anyhow::Result;
use hsaprof_test_apps::hsa::Runtime;

use crate::workload::{Dummy, Waiter};

pub fn run() -> Result<()> {
    let runtime = Runtime::init()?;
    let gpu = runtime.gpu(0)?;
    let (dummy, waiter) = (Dummy::new(gpu)?, Waiter::new(gpu)?);
    let queue = gpu.queue(256)?;
    queue.submit(waiter.packet);
    for _ in 0..19_998 {
        queue.submit(dummy.packet);
    }
    queue.submit(waiter.releasing_packet);
    queue.drain()
}
