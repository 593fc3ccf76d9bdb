//! Forks ten times in the course of 5,000 kernels, with work in flight. Each child ends in the
//! given way, without using the GPU.

use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{self, Command, ExitStatus};

use anyhow::{Result, bail, ensure};
use hsaprof_test_apps::hsa::{Packet, Runtime};

use crate::os;
use crate::workload::Steps;

pub fn run(how: &str) -> Result<()> {
    let (child, expected): (fn(), _) = match how {
        "exit" => (|| process::exit(0), ExitStatus::default()),
        "exec" => (|| drop(Command::new("true").exec()), ExitStatus::default()),
        "sigkill" => (
            || os::raise(libc::SIGKILL),
            ExitStatus::from_raw(libc::SIGKILL),
        ),
        _ => bail!("no such end: {how}"),
    };
    let runtime = Runtime::init()?;
    let gpu = runtime.gpu(0)?;
    let steps = Steps::new(gpu, 5000)?;
    let queue = gpu.queue(1024)?;
    for round in steps.packets().collect::<Vec<_>>().chunks(500) {
        // The fork finds one half of the round finished or running, and the other held back.
        let gate = gpu.signal(1)?;
        let (free, held) = round.split_at(round.len() / 2);
        for &packet in [free, &[Packet::barrier(Some(&gate))], held]
            .into_iter()
            .flatten()
        {
            queue.submit(packet);
        }
        let status = os::in_forked_child(child)?;
        ensure!(status == expected, "a child ended with {status}");
        gate.store(0);
        queue.drain()?;
    }
    steps.check()
}
