//! Fills a ring of the given size behind a barrier that the host releases only afterwards, three
//! times. Every kernel has a signal, so a profiler that adds packets has the most to add.

use anyhow::{Result, ensure};
use hsaprof_test_apps::hsa::{Packet, Runtime};

use crate::workload::Steps;

pub fn run(size: u32) -> Result<()> {
    let runtime = Runtime::init()?;
    let gpu = runtime.gpu(0)?;
    let queue = gpu.queue(size)?;
    ensure!(
        queue.size() == size.into(),
        "the queue has {} slots",
        queue.size()
    );
    for _ in 0..3 {
        let steps = Steps::new(gpu, size - 1)?;
        let (gate, done) = (gpu.signal(1)?, gpu.signal(i64::from(size) - 1)?);
        queue.submit(Packet::barrier(Some(&gate)));
        for packet in steps.packets() {
            queue.submit(packet.signal(&done));
        }
        ensure!(steps.taken() == 0, "a kernel overtook the barrier");
        gate.store(0);
        done.wait()?;
        steps.check()?;
    }
    Ok(())
}
