//! `hsaprof selftest`: the acceptance test for a GPU. Each check runs in a child with a time limit.

mod bench;
mod counters;
mod profiler;
mod report;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use anyhow::Result;
use clap::builder::{PossibleValue, PossibleValuesParser};

use super::doctor::examine;
use crate::checks::{Outcome, Status};
use crate::prober::{self, Prober};
use crate::terminal;
use bench::Bench;
use report::{Files, Timed};

#[derive(clap::Args)]
pub struct Selftest {
    /// Run only these checks
    #[arg(value_name = "CHECK", value_parser = names())]
    checks: Vec<String>,
    /// The file to send us [default: hsaprof-selftest.json, or hsaprof-selftest-sim.json]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Also write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// The GPU to test, counting from 0
    #[arg(long, value_name = "N", default_value_t = 0)]
    gpu: usize,
    /// Test kernels built for a GPU that has no built-in ones
    #[arg(long, value_name = "DIR")]
    kernels: Option<PathBuf>,
    #[command(flatten)]
    prober: prober::Options,
}

/// It is given its name. An error is its failure.
type Run = fn(&Bench, &str) -> Result<Outcome>;

/// A task of the probe that has the check's name, and runs without the profiler.
const BARE: Run = |bench, name| Ok(bench::outcome(&bench.run(bench.probe(name))));

/// Each with what must hold.
#[rustfmt::skip]
const CHECKS: &[(&str, Run, &str)] = &[
    ("signal-polling", BARE, "The host can poll a GPU-only signal"),
    ("profiling-bit", BARE, "The profiling bit is enough to get ticks"),
    ("ticks-visible", BARE, "Both ticks are visible before the decrement"),
    ("no-late-writes", BARE, "Nothing is written to a signal after its decrement"),
    ("read-index", BARE, "The read index lags at most an eighth of the ring"),
    ("system-clock", BARE, "HSA's system clock is CLOCK_BOOTTIME"),
    ("clock-drift", BARE, "Converted ticks stay close to that clock"),
    ("stamp-order", BARE, "A kernel's time does not include its wait for the one in front"),
    ("copy-ticks", BARE, "A copy's ticks are in its signal at the decrement, and stay there"),
    ("barrier-follows", BARE, "A barrier on a kernel's signal completes after it, with its writes visible"),
    ("barrier-holds", BARE, "That barrier holds up later packets"),
    ("barrier-release", BARE, "The host can release it with a plain store"),
    ("barrier-either", BARE, "A barrier-OR is released by its kernel, or by a plain store"),
    ("barrier-overtakes", BARE, "A barrier that waits for nothing completes while earlier kernels run"),
    ("signal-below-zero", BARE, "A signal that the host took to 0 falls to -1"),
    ("gpu-cost", BARE, "A signal and a barrier cost the packet processor little"),
    ("intercept", profiler::intercept, "The intercept test passes through the rocprofiler v1 API"),
    ("capture", profiler::capture, "A capture of it has every dispatch"),
    ("flood", profiler::workload, "Nothing is lost from a small ring that four threads keep full"),
    ("side-by-side", profiler::workload, "A kernel with a signal can wait for a later one"),
    ("counters-library", counters::library, "aqlprofile loads, and knows the GPU"),
    ("counters-waves", counters::waves, "SQ_WAVES equals the waves launched"),
    ("counters-read-api", counters::read_api, "Also with AQLPROFILE_READ_API=0"),
    ("counters-reuse", counters::reuse, "Buffers and packets can be used again"),
    ("counters-queues", counters::queues, "Two queues do not pollute each other's counts"),
    ("counters-cycles", counters::cycles, "Cycles are counted at this power level"),
    ("counters-instances", counters::instances, "Instances that the GPU lacks add no garbage"),
    ("counters-levels", counters::levels, "An accumulator sums the level in the slot before it"),
    ("counters-bytes", counters::bytes, "explain finds the bytes that a kernel is known to move"),
    ("counters-flops", counters::flops, "explain finds the FLOPs that it is known to do"),
    ("overhead", profiler::overhead, "Measures a launch loop and a round trip, with and without the profiler"),
];

/// The checks whose figures someone might quote.
const TIMES: [&str; 2] = ["gpu-cost", "overhead"];

fn names() -> PossibleValuesParser {
    let values = CHECKS
        .iter()
        .map(|&(name, _, help)| PossibleValue::new(name).help(help));
    PossibleValuesParser::new(values)
}

pub fn selftest(args: Selftest) -> Result<ExitCode> {
    let files = Files::prepare(&args)?;
    let prober = Prober::new(&args.prober)?;
    let title = if prober.sim {
        "hsaprof selftest on the simulated GPU".to_string()
    } else {
        format!("hsaprof selftest on GPU {}", args.gpu)
    };
    terminal::print(format!("{title}\n"))?;
    let doctor = examine(&prober, |check| match check.outcome.status {
        Status::Pass | Status::Skip => Ok(()),
        _ => terminal::print(check.text()),
    })?;
    let bench = Bench {
        args: &args,
        prober: &prober,
        doctor: &doctor,
    };

    let run = |name, run: Run| -> Result<Timed> {
        let start = Instant::now();
        let outcome = run(&bench, name);
        let mut outcome = outcome.unwrap_or_else(|error| Status::Fail.saying(format!("{error:#}")));
        if doctor.simulated && TIMES.contains(&name) && outcome.status == Status::Pass {
            outcome.detail += &format!("\n{}", terminal::SIMULATED);
        }
        let timed = Timed::new(outcome.named(name), start.elapsed());
        terminal::print(timed.check.text()).map(|()| timed)
    };
    let mut results = vec![run("machine", |bench, _| bench.machine())?];
    let is_chosen =
        |name: &str| args.checks.is_empty() || args.checks.iter().any(|chosen| chosen == name);
    for &(name, check, _) in CHECKS.iter().filter(|(name, _, _)| is_chosen(name)) {
        results.push(if results[0].check.has_failed() {
            Timed::new(
                Status::Skip.saying("no kernel can run").named(name),
                Default::default(),
            )
        } else {
            run(name, check)?
        });
    }

    let count = |status| {
        results
            .iter()
            .filter(|result| result.check.outcome.status == status)
            .count()
    };
    let [passed, failed, skipped] = [Status::Pass, Status::Fail, Status::Skip].map(count);
    let place = if doctor.simulated {
        ", on the simulated GPU"
    } else {
        ""
    };
    terminal::print(format!(
        "\n{passed} passed, {failed} failed, {skipped} skipped{place}\n"
    ))?;
    files.write(&title, &bench, &results)?;
    if doctor
        .failure_of(&["driver", "permissions", "runtime"])
        .is_some()
        && !prober.sim
    {
        terminal::say(
            "no usable AMD GPU: see the fixes above, or use the simulated GPU with --sim",
        );
    }
    Ok(u8::from(failed > 0).into())
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_manual_has_every_check() {
        let manual = include_str!("../../../../../docs/troubleshooting.md");
        for (name, ..) in super::CHECKS {
            assert!(manual.contains(&format!("`{name}`")), "{name}");
        }
    }
}
