//! `probe TASK [OPTIONS]`: the part of `hsaprof doctor` and `hsaprof selftest` that starts the HSA
//! runtime, and so may hang or crash.
//!
//! It prints facts on stdout, one `name value` a line. `detail` says what passed, `skipped` why the
//! task does not apply, and `measured` is followed by a name and a number. A failure gives its cause
//! on stderr, and status 1.

mod barriers;
mod bench;
mod clocks;
mod costs;
mod machine;
mod os;
mod signals;
mod workloads;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, bail};
use lexopt::prelude::*;

use crate::bench::Bench;

struct Options {
    gpu: usize,
    kernels: Option<PathBuf>,
    /// Multiplies the number of rounds.
    effort: u32,
    /// For anything that the GPU must do.
    timeout: Duration,
}

fn main() {
    if let Err(error) = parse().and_then(|(task, options)| run(&task, options)) {
        eprintln!("{error:#}");
        os::fail_at_once();
    }
}

fn parse() -> Result<(String, Options)> {
    let mut task = String::new();
    let mut options = Options {
        gpu: 0,
        kernels: None,
        effort: 1,
        timeout: Duration::from_secs(15),
    };
    let mut parser = lexopt::Parser::from_env();
    while let Some(argument) = parser.next()? {
        match argument {
            Value(name) => task = name.string()?,
            Long("gpu") => options.gpu = parser.value()?.parse()?,
            Long("kernels") => options.kernels = Some(parser.value()?.into()),
            Long("effort") => options.effort = parser.value()?.parse()?,
            Long("timeout-ms") => {
                options.timeout = Duration::from_millis(parser.value()?.parse()?);
            }
            _ => bail!(argument.unexpected()),
        }
    }
    Ok((task, options))
}

fn run(task: &str, options: Options) -> Result<()> {
    let on_gpu: fn(&Bench) -> Result<String> = match task {
        "runtime" => return machine::runtime(),
        "aqlprofile" => return machine::aqlprofile(),
        "kernels" => machine::kernels,
        "signal-polling" => signals::polling,
        "profiling-bit" => signals::profiling_bit,
        "ticks-visible" => signals::ticks_visible,
        "no-late-writes" => signals::no_late_writes,
        "read-index" => signals::read_index,
        "system-clock" => clocks::system_clock,
        "clock-drift" => clocks::drift,
        "stamp-order" => clocks::stamp_order,
        "copy-ticks" => clocks::copy_ticks,
        "barrier-follows" => barriers::follows_its_kernel,
        "barrier-holds" => barriers::holds_later_packets,
        "barrier-release" => barriers::release_by_store,
        "barrier-either" => barriers::either_releases,
        "barrier-overtakes" => barriers::overtakes_kernels,
        "signal-below-zero" => barriers::signal_below_zero,
        "gpu-cost" => costs::on_gpu,
        "launches" => costs::launches,
        "flood" => workloads::flood,
        "side-by-side" => workloads::side_by_side,
        "stream" => workloads::stream,
        "waves" => |bench| workloads::waves(bench, 1, 8, true),
        "waves-unawaited" => |bench| workloads::waves(bench, 1, 48 * bench.effort, false),
        "waves-on-two-queues" => |bench| workloads::waves(bench, 2, 24 * bench.effort, false),
        _ => bail!("no such task: {task:?}"),
    };
    let detail = on_gpu(&Bench::new(options)?)?;
    println!("detail {detail}");
    Ok(())
}

fn measured(name: &str, value: impl std::fmt::Display) {
    println!("measured {name} {value}");
}

fn skip(why: &str) -> Result<String> {
    println!("skipped {why}");
    Ok(String::new())
}
