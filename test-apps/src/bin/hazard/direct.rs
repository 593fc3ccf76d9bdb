//! A producer that advances `write_dispatch_id` itself, alone or by turns with HSA's own calls.

use anyhow::Result;
use hsaprof_test_apps::hsa::{Packet, Runtime};

use crate::workload::Steps;

pub fn run(is_mixed: bool) -> Result<()> {
    let runtime = Runtime::init()?;
    let gpu = runtime.gpu(0)?;
    let (steps, queue) = (Steps::new(gpu, 5000)?, gpu.queue(64)?);
    let (gate, done) = (gpu.signal(1)?, gpu.signal(1)?);
    let submit = |number: usize, packet| {
        let index = match is_mixed && number % 3 == 1 {
            true => queue.reserve(1),
            false => queue.reserve_directly(),
        };
        queue.write(index, packet);
        queue.ring(index);
    };
    // The whole ring fills before anything runs.
    submit(0, Packet::barrier(Some(&gate)));
    for (number, packet) in (1..).zip(steps.packets()) {
        if number == 64 {
            gate.store(0);
        }
        submit(number, packet);
    }
    submit(0, Packet::barrier(None).signal(&done));
    done.wait()?;
    steps.check()
}
