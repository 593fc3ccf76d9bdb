//! A producer that advances `write_dispatch_id` itself, alone or by turns with HSA's own calls.

use anyhow::Result;
use hsaprof_test_apps::hsa::{Packet, Runtime};

use crate::workload::{Dummy, Steps, on_threads};

pub fn run(is_mixed: bool) -> Result<()> {
    let runtime = Runtime::init()?;
    let gpu = runtime.gpu(0)?;
    let (steps, queue) = (Steps::new(gpu, 5000)?, gpu.queue(64)?);
    let (gate, done) = (gpu.signal(1)?, gpu.signal(1)?);
    let submit = |number: usize, packet| {
        let index = match is_mixed && number % 3 == 1 {
            true => queue.reserve(1),
            false => queue.reserve_directly(1),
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

/// Two such producers, each of which publishes a batch slowly while the other rings.
pub fn run_two(ring_size: u32) -> Result<()> {
    let runtime = Runtime::init()?;
    let gpu = runtime.gpu(0)?;
    let (dummy, queue) = (Dummy::new(gpu)?, gpu.queue(ring_size)?);
    let done = gpu.signal(20_000)?;
    let packet = dummy.packet.in_order().signal(&done);
    on_threads(2, |_| {
        for _ in 0..500 {
            let first = queue.reserve_directly(20);
            for index in first..first + 20 {
                queue.write(index, packet);
                (0..50).for_each(|_| std::hint::spin_loop());
            }
            queue.ring(first + 19);
        }
        Ok(())
    })?;
    done.wait()
}

/// Two such producers that wait for each kernel, so that no packet is held at the gate.
pub fn run_two_waiting() -> Result<()> {
    let runtime = Runtime::init()?;
    let gpu = runtime.gpu(0)?;
    let (dummy, queue) = (Dummy::new(gpu)?, gpu.queue(1024)?);
    on_threads(2, |_| {
        let done = gpu.signal(0)?;
        for _ in 0..500 {
            done.store(1);
            let index = queue.reserve_directly(1);
            queue.write(index, dummy.packet.in_order().signal(&done));
            queue.ring(index);
            done.wait()?;
        }
        Ok(())
    })?;
    Ok(())
}
