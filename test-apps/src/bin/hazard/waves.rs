//! Kernels whose counts follow from their grids: each has one wave for every 64 work-items.

use anyhow::{Result, bail};
use hsaprof_test_apps::hsa::{Packet, Runtime};

use crate::workload::{Dummy, on_threads};

pub fn run(how: &str) -> Result<()> {
    let runtime = Runtime::init()?;
    let gpu = runtime.gpu(0)?;
    let dummy = Dummy::new(gpu)?;
    let kernel = |number: u32| dummy.packet.shape(&[64 * (1 + number % 13)], &[64]);
    let flood = |size, kernels| {
        let queue = gpu.queue(size)?;
        (0..kernels).for_each(|number| _ = queue.submit(kernel(number)));
        queue.drain()
    };
    match how {
        "few" => flood(64, 5),
        "with-a-copy" => gpu.device_buffer(&[0; 4096]).and_then(|_| flood(64, 4)),
        "no-wait" => flood(16_384, 10_000),
        "small-ring" => flood(64, 300),
        "four-queues" => on_threads(4, |_| flood(64, 200)).map(drop),
        // The kernel that is submitted first can start only after the second has ended.
        "crossed" => {
            let (first, second, done) = (gpu.queue(64)?, gpu.queue(64)?, gpu.signal(1)?);
            first.submit(Packet::barrier(Some(&done)));
            first.submit(kernel(1));
            second.submit(kernel(2).signal(&done));
            first.drain()
        }
        // One queue is destroyed while it waits for the GPU, and the other must get its turn.
        "abandoned" => {
            let (first, never) = (gpu.queue(64)?, gpu.signal(1)?);
            first.submit(Packet::barrier(Some(&never)));
            first.submit(kernel(1));
            drop(first);
            flood(64, 5)
        }
        _ => bail!("no such waves: {how}"),
    }
}
