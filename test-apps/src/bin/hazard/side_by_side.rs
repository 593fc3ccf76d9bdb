//! Kernels that end only if others run at the same time as they do.

use anyhow::{Result, bail, ensure};
use hsaprof_test_apps::hsa::{Packet, Runtime};

use crate::workload::{Dummy, Waiter};

#[allow(unsafe_code)]
fn call_profiler(name: &str) -> Result<()> {
    // SAFETY: the runtime has loaded that library already, and both functions have this type.
    let status = unsafe {
        let library = libloading::Library::new(std::env::var("HSA_TOOLS_LIB")?)?;
        library.get::<extern "C" fn(u64) -> i32>(name.as_bytes())?(0)
    };
    ensure!(status == 0, "{name} failed");
    Ok(())
}

pub fn run(how: &str) -> Result<()> {
    let runtime = Runtime::init()?;
    let gpu = runtime.gpu(0)?;
    let (dummy, queue) = (Dummy::new(gpu)?, gpu.queue(64)?);
    let (done, other) = (gpu.signal(1)?, gpu.signal(1)?);
    // Several rounds, because the profiler learns from the first.
    for _ in 0..3 {
        let waiter = Waiter::new(gpu)?;
        done.store(1);
        other.store(1);
        match how {
            "signal-then-releaser" => {
                queue.submit(waiter.packet.in_order().signal(&done));
                waiter.wait_until_started();
                queue.submit(waiter.releasing_packet);
            }
            // The last kernel has nothing to do with the pair.
            "then-alone" => {
                queue.submit(waiter.packet.signal(&done));
                queue.submit(waiter.releasing_packet);
                queue.submit(dummy.packet.in_order());
            }
            "paused-waiter" => {
                call_profiler("roctxProfilerPause")?;
                queue.submit(waiter.packet.signal(&done));
                call_profiler("roctxProfilerResume")?;
                queue.submit(waiter.releasing_packet);
            }
            "signal-then-marker" => {
                queue.submit(waiter.packet.signal(&done));
                queue.submit(Packet::barrier(None).in_any_order().signal(&other));
                other.wait()?;
                waiter.release();
            }
            // Nothing may touch the signal of a kernel that the program itself is holding up.
            "not-started" => {
                queue.submit(Packet::barrier(Some(&other)));
                queue.submit(dummy.packet.signal(&done));
                queue.submit(dummy.packet);
                std::thread::sleep(std::time::Duration::from_millis(250));
                ensure!(done.load() == 1, "the signal is at {}", done.load());
                other.store(0);
            }
            "behind-a-waiter" => {
                queue.submit(waiter.packet.signal(&done));
                queue.submit(dummy.packet.signal(&other));
                other.wait()?;
                waiter.release();
            }
            "shared-signal" => {
                done.store(4);
                (0..3).for_each(|_| _ = queue.submit(waiter.packet.signal(&done)));
                queue.submit(waiter.releasing_packet.signal(&done));
            }
            // More than the profiler lets onto the GPU from a queue of this size.
            "crowd" => {
                (0..30).for_each(|_| _ = queue.submit(waiter.packet));
                queue.submit(waiter.releasing_packet.signal(&done));
            }
            "two-queues" => {
                let second = gpu.queue(64)?;
                queue.submit(waiter.packet.signal(&done));
                waiter.wait_until_started();
                second.submit(waiter.releasing_packet);
                second.drain()?;
            }
            _ => bail!("no such way to run side by side: {how}"),
        }
        done.wait()?;
        queue.drain()?;
        ensure!(done.load() == 0, "the signal ended at {}", done.load());
    }
    Ok(())
}
