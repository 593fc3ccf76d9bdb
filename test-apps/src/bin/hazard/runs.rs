//! Plain runs of kernels, for the simulator's faults to act on.

use std::time::Duration;
use std::{process, thread};

use anyhow::{Result, bail};
use hsaprof_test_apps::hsa::{Packet, Runtime};

use crate::workload::{Dummy, Steps};

pub fn run(how: &str) -> Result<()> {
    let runtime = Runtime::init()?;
    let gpu = runtime.gpu(0)?;
    let (dummy, steps) = (Dummy::new(gpu)?, Steps::new(gpu, 500)?);
    let (queue, done) = (gpu.queue(1024)?, gpu.signal(1)?);
    match how {
        // Prints how many had begun before the exit.
        "exit-at-once" => {
            steps.packets().for_each(|packet| _ = queue.submit(packet));
            println!("{}", steps.taken());
            process::exit(0);
        }
        // One `Step`, which 3,000 other kernels need not wait for.
        "overtake" => {
            steps
                .packets()
                .take(1)
                .for_each(|packet| _ = queue.submit(packet));
            done.store(3000);
            (0..3000).for_each(|_| _ = queue.submit(dummy.packet.signal(&done)));
            done.wait()?;
            process::exit(0);
        }
        // Each has its index, plus one, as its grid. Every tenth has a signal.
        "unordered" => {
            done.store(500);
            for number in 1..=5000 {
                let packet = dummy.packet.shape(&[number], &[256]);
                queue.submit(match number % 10 {
                    0 => packet.signal(&done),
                    _ => packet,
                });
            }
            done.wait()?;
        }
        // For over half a second, each to an idle GPU.
        "paced" => {
            for packet in steps.packets() {
                queue.submit(packet);
                thread::sleep(Duration::from_millis(1));
            }
        }
        // All are in the queue before the first starts.
        "held" => {
            queue.submit(Packet::barrier(Some(&done)));
            (steps.packets().take(30)).for_each(|packet| _ = queue.submit(packet));
            done.store(0);
        }
        _ => bail!("no such run: {how}"),
    }
    queue.drain()
}
