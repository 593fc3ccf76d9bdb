//! Reads kernels' times from the program's own completion signals.
//!
//! Prints `queue-index begin end` for each kernel that it asks about.

use anyhow::{Result, bail, ensure};
use hsaprof_test_apps::hsa::{Packet, Runtime, Signal};

use crate::workload::Dummy;

pub fn run(how: &str) -> Result<()> {
    let runtime = Runtime::init()?;
    let gpu = runtime.gpu(0)?;
    let dummy = Dummy::new(gpu)?;
    let done = gpu.signal(1)?;
    let queue = gpu.queue(256)?;
    queue.enable_profiling()?;
    let submit = |signal: &Signal| queue.submit(dummy.packet.in_order().signal(signal));

    match how {
        "reused" => {
            for _ in 0..100 {
                done.store(1);
                report(submit(&done), &done)?;
            }
        }
        // Each kernel takes one off, and the last one's times remain.
        "shared" => {
            done.store(100);
            for _ in 0..99 {
                submit(&done);
            }
            report(submit(&done), &done)?;
            queue.drain()?;
            ensure!(done.load() == 0, "the signal ended at {}", done.load());
        }
        // None is read before all have completed.
        "distinct" => {
            let signals = (0..3000)
                .map(|_| gpu.signal(1))
                .collect::<Result<Vec<_>>>()?;
            let indices: Vec<_> = signals.iter().map(submit).collect();
            queue.drain()?;
            for (index, signal) in indices.into_iter().zip(&signals) {
                report(index, signal)?;
            }
        }
        // The second joins the signal while the first, which had it alone, is waiting.
        "joined" | "joined-unread" => {
            let gate = gpu.signal(1)?;
            queue.submit(Packet::barrier(Some(&gate)));
            submit(&done);
            done.store(3);
            submit(&done);
            queue.submit(Packet::barrier(None).signal(&done));
            gate.store(0);
            queue.drain()?;
            ensure!(done.load() == 0, "the signal ended at {}", done.load());
            if how == "joined" {
                report(0, &done)?;
            }
        }
        // Raised without HSA's calls, as a GPU or another process would.
        "raised-unseen" => {
            let signal = gpu.gpu_only_signal()?;
            for _ in 0..100 {
                signal.memory().set(1);
                report(submit(&signal), &signal)?;
            }
        }
        // Without the barrier bit, on a signal each and then on one. A barrier must find them at 0.
        "overlapping" => {
            let signals = (0..16).map(|_| gpu.signal(1)).collect::<Result<Vec<_>>>()?;
            for is_shared in [false, true] {
                let (gate, count) = (gpu.signal(1)?, if is_shared { 16 } else { 0 });
                done.store(count);
                queue.submit(Packet::barrier(Some(&gate)));
                for own in &signals {
                    queue.submit(dummy.packet.signal(if is_shared { &done } else { own }));
                }
                gate.store(0);
                queue.drain()?;
                let mut values = signals.iter().chain([&done]).map(Signal::load);
                ensure!(
                    values.all(|value| value == 0),
                    "a signal is behind the queue"
                );
            }
        }
        "reused-on-barrier" => {
            report(submit(&done), &done)?;
            let kernel = done.dispatch_time()?;
            done.store(1);
            queue.submit(Packet::barrier(None).signal(&done));
            done.wait()?;
            let barrier = done.dispatch_time()?;
            ensure!(
                barrier.start > kernel.start.midpoint(kernel.end),
                "the signal gives {barrier:?} for a barrier that follows a kernel at {kernel:?}"
            );
        }
        _ => bail!("no such use of signals: {how}"),
    }
    Ok(())
}

fn report(index: u64, signal: &Signal) -> Result<()> {
    signal.wait()?;
    let time = signal.dispatch_time()?;
    println!("{index} {} {}", time.start, time.end);
    Ok(())
}
