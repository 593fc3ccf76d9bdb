//! Completes some `DummyKernel`s, then ends in the given way while another kernel runs.

use std::io::{Read, stdin};
use std::time::Duration;
use std::{process, thread};

use anyhow::{Result, bail};
use hsaprof_test_apps::hsa::{Packet, Runtime};
use hsaprof_test_apps::kernels;

use crate::os;
use crate::workload::{Dummy, Waiter, halves};

/// Nothing is ever mapped here.
const BAD_ADDRESS: u64 = 0xdead_0000;

pub fn run(how: &str, count: u32) -> Result<()> {
    let runtime = Runtime::init()?;
    let gpu = runtime.gpu(0)?;
    let (dummy, waiter) = (Dummy::new(gpu)?, Waiter::new(gpu)?);
    let code = gpu.load(kernels::HAZARDS)?;
    let bad_pointer = gpu.host_buffer(&halves(BAD_ADDRESS))?;
    let queue = gpu.queue(1024)?;
    for _ in 0..count {
        queue.submit(dummy.packet);
    }
    queue.drain()?;

    let start_waiter = || {
        queue.submit(waiter.packet);
        waiter.wait_until_started();
    };
    match how {
        "exit" => {
            start_waiter();
            process::exit(7);
        }
        "_exit" => {
            start_waiter();
            os::exit_at_once(7);
        }
        "exit_group" => {
            start_waiter();
            os::exit_without_libc(7);
        }
        "abort" => {
            start_waiter();
            process::abort();
        }
        "abort-with-handler" => {
            os::handle_sigabrt_once();
            start_waiter();
            process::abort();
        }
        "sigkill-after-100-ms" => {
            start_waiter();
            thread::sleep(Duration::from_millis(100));
            os::raise(libc::SIGKILL);
        }
        "sigkill" => {
            start_waiter();
            os::raise(libc::SIGKILL);
        }
        "sigterm" => {
            start_waiter();
            os::raise(libc::SIGTERM);
        }
        "sigkill-at-end-of-input" => {
            start_waiter();
            println!("running");
            stdin().read_to_end(&mut Vec::new())?;
            os::raise(libc::SIGKILL);
        }
        "bad-address" => {
            queue
                .submit(Packet::dispatch(code.kernel("StoreTo")?).arguments(bad_pointer.address()));
        }
        "undefined-instruction" => {
            queue.submit(Packet::dispatch(code.kernel("Undefined")?));
        }
        _ => bail!("no such end: {how}"),
    }
    // The runtime reports a GPU fault from a thread of its own.
    thread::sleep(Duration::from_secs(60));
    bail!("the process survived")
}
