//! 20,000 kernels with no wait between them, from threads other than the main one.
//!
//! Prints `queue-index tid before after` for each: the times enclose its submission.

use std::io::{BufWriter, Write, stdout};
use std::sync::Mutex;

use anyhow::{Result, bail};
use hsaprof_test_apps::hsa::{Packet, Queue, Runtime};

use crate::os;
use crate::workload::{Dummy, on_threads};

const KERNELS: usize = 20_000;

pub fn run(how: &str) -> Result<()> {
    let runtime = Runtime::init()?;
    let gpu = runtime.gpu(0)?;
    let dummy = Dummy::new(gpu)?;
    let packet = dummy.packet.in_order();
    let finish = |queue: &Queue, index| {
        queue.write(index, packet);
        queue.ring(index);
        index
    };

    let mut queue = gpu.queue(match how {
        "deep" => 32_768,
        "one-thread" => 4096,
        _ => 64,
    })?;
    match how {
        "one-thread" => flood(1, || queue.submit(packet))?,
        "four-threads" => flood(4, || queue.submit(packet))?,
        "cas" => flood(4, || finish(&queue, queue.reserve_by_cas()))?,
        "store" => {
            let only_producer = Mutex::new(&mut queue);
            flood(1, || {
                let mut queue = only_producer.lock().unwrap();
                let index = queue.reserve_by_store();
                finish(&queue, index)
            })?;
        }
        // No kernel starts before the last is in the queue and its submitter has gone.
        "deep" => {
            let gate = gpu.signal(1)?;
            queue.submit(Packet::barrier(Some(&gate)));
            flood(1, || queue.submit(packet))?;
            gate.store(0);
            queue.drain()?;
        }
        _ => bail!("no such flood: {how}"),
    }
    queue.drain()
}

fn flood(threads: usize, submit: impl Fn() -> u64 + Sync) -> Result<()> {
    let logs = on_threads(threads, |_| {
        let timed_submit = |_| (os::now(), submit(), os::now());
        let log: Vec<_> = (0..KERNELS / threads).map(timed_submit).collect();
        Ok((os::thread_id(), log))
    })?;
    let mut out = BufWriter::new(stdout().lock());
    for (tid, log) in logs {
        for (before, index, after) in log {
            writeln!(out, "{index} {tid} {before} {after}")?;
        }
    }
    Ok(out.flush()?)
}
