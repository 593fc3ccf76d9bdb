//! `submit-loop COUNT BATCH`: the benchmark's HSA program.
//!
//! It submits COUNT empty kernels, alternating between two kernel objects, and waits on a signal
//! after every BATCH. The line `start` on stdout marks the end of set-up, which includes one
//! warm-up dispatch.

// `submit_one` keeps its name, for callgrind's `--toggle-collect`, and the stopwatch is in C.
#![allow(unsafe_code)]

use std::io::{Write, stdout};
use std::num::NonZeroU64;

use anyhow::{Result, bail};
use hsaprof_test_apps::hsa::{Packet, Queue, Runtime};
use hsaprof_test_apps::kernels;

const QUEUE_SIZE: u32 = 4096;

#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn submit_one(queue: &Queue, packet: &Packet) {
    queue.submit(*packet);
}

/// The benchmark preloads one.
fn start_stopwatch() {
    let process = libloading::os::unix::Library::this();
    // SAFETY: `c/stopwatch.c` defines it with this signature.
    if let Ok(start) = unsafe { process.get::<extern "C" fn()>(b"stopwatch_start") } {
        start();
    }
}

fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [count, batch] = &arguments[..] else {
        bail!("usage: submit-loop COUNT BATCH");
    };
    let (count, batch): (u64, NonZeroU64) = (count.parse()?, batch.parse()?);

    let runtime = Runtime::init()?;
    let gpu = runtime.gpu(0)?;
    let code = kernels::target(&gpu.arch()?)?.dummy;
    let (first, second) = (gpu.load(code)?, gpu.load(code)?);
    let packets = [first.kernel("DummyKernel")?, second.kernel("DummyKernel")?]
        .map(|kernel| Packet::dispatch(kernel).shape(&[64], &[64]).in_order());
    let done = gpu.signal(1)?;
    let queue = gpu.queue(QUEUE_SIZE)?;

    // The warm-up bypasses `submit_one`, which therefore runs exactly COUNT times.
    queue.submit(packets[0].signal(&done));
    done.wait()?;
    println!("start");
    stdout().flush()?;
    start_stopwatch();

    for number in 1..=count {
        let packet = &packets[number as usize % 2];
        if number % batch == 0 || number == count {
            done.store(1);
            submit_one(&queue, &packet.signal(&done));
            done.wait()?;
        } else {
            submit_one(&queue, packet);
        }
    }
    Ok(())
}
