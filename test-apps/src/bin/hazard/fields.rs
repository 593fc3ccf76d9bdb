//! One dispatch in which no two fields of the `dispatch[...]` line are alike. It is the process's
//! third, at index 5 of its second queue, on the last GPU, from a thread of its own.
//!
//! Prints `pid tid signal kernel-object node-id before after`, the last two being times.

use anyhow::Result;
use hsaprof_test_apps::hsa::{Packet, Runtime};
use hsaprof_test_apps::kernels;

use crate::os;
use crate::workload::{Dummy, on_threads};

pub fn run() -> Result<()> {
    let runtime = Runtime::init()?;
    let gpu = runtime.gpu(runtime.gpus()?.len() - 1)?;
    let dummy = Dummy::new(gpu)?;
    let code = gpu.load(kernels::HAZARDS)?;
    let kernel = code.kernel("_Z6shapedPif")?;
    let done = gpu.signal(1)?;
    let (first, second) = (gpu.queue(64)?, gpu.queue(64)?);

    first.submit(dummy.packet);
    first.submit(dummy.packet);
    first.drain()?;
    for _ in 0..5 {
        second.drain()?;
    }
    on_threads(1, |_| {
        let packet = Packet::dispatch(kernel)
            .shape(&[24, 10, 3], &[8, 5, 3])
            .segments(1000, 80);
        let before = os::now();
        second.submit(packet.signal(&done));
        done.wait()?;
        let after = os::now();
        let (pid, tid, node) = (std::process::id(), os::thread_id(), gpu.node_id()?);
        println!(
            "{pid} {tid} {} {} {node} {before} {after}",
            done.handle(),
            kernel.object
        );
        Ok(())
    })?;
    Ok(())
}
