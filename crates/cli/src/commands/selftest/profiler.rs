//! The checks of the profiler as a whole.

use std::collections::BTreeMap;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use hsaprof_capture::{Dispatch, env};

use super::bench::{Bench, outcome};
use crate::checks::{Outcome, Status};

const ITERATIONS: usize = 20;
const DISPATCHES_PER_KERNEL: usize = 10;
const KERNELS: [&str; 2] = ["DummyKernel", "SimpleConvolution"];

fn intercept_test(bench: &Bench, iterations: usize) -> Command {
    let mut command = bench.program(bench.prober.files.intercept_test());
    command.env("ROCP_HSA_INTERCEPT", "2");
    command.env("ROCP_KITER", iterations.to_string());
    command.env("ROCP_DITER", DISPATCHES_PER_KERNEL.to_string());
    command
}

/// The test checks its own results and times. This checks what a user of it would see.
pub fn intercept(bench: &Bench, _: &str) -> Result<Outcome> {
    let mut command = intercept_test(bench, ITERATIONS);
    let library = bench.prober.files.library();
    command.env(env::TOOLS_LIB, env::with_tool(None, library.as_os_str()));
    let stdout = bench.run(command).succeeded()?.stdout;
    let lines = |start| {
        stdout
            .lines()
            .filter(|line| line.starts_with(start))
            .count()
    };
    let (iterations, handled) = (lines("Iteration "), lines("kernel-object("));
    let expected = ITERATIONS / 2 * KERNELS.len() * DISPATCHES_PER_KERNEL;
    ensure!(
        (iterations, handled) == (ITERATIONS, expected),
        "{iterations} iterations and {handled} handler lines, not {ITERATIONS} and {expected}"
    );
    Ok(Status::Pass.saying(format!(
        "{iterations} iterations, {handled} timed dispatches, every convolution right"
    )))
}

/// A capture has every dispatch, also while the callbacks are stopped.
pub fn capture(bench: &Bench, _: &str) -> Result<Outcome> {
    // The simulator takes its time over a convolution.
    let iterations = if bench.doctor.simulated {
        4
    } else {
        ITERATIONS
    };
    let (mut found, mut shifted) = ([0; KERNELS.len()], 0);
    let (_, catalog) = bench.profile(intercept_test(bench, iterations), |catalog, dispatch| {
        let symbol = catalog
            .kernels
            .get(&dispatch.kernel_id)
            .map_or(&[][..], |kernel| &kernel.symbol);
        for (count, name) in found.iter_mut().zip(KERNELS) {
            *count += usize::from(symbol.starts_with(name.as_bytes()));
        }
        shifted += u64::from(dispatch.flags & Dispatch::SHIFTED != 0);
    })?;
    let calls = iterations * DISPATCHES_PER_KERNEL;
    for (count, name) in found.into_iter().zip(KERNELS) {
        ensure!(
            count == calls,
            "{count} of {calls} dispatches of {name} were recorded"
        );
    }
    let (all, rocm) = (calls * KERNELS.len(), catalog.process.rocm_version);
    let mut outcome = Status::Pass.saying(format!(
        "{all} dispatches recorded and none lost, on ROCm {rocm}"
    ));
    outcome.measured.insert("shifted".into(), shifted);
    Ok(outcome)
}

/// The task with the check's name, under the profiler. Without that it may find itself impossible.
pub fn workload(bench: &Bench, name: &str) -> Result<Outcome> {
    let bare = bench.run(bench.probe(name)).succeeded();
    let bare = outcome(&bare.context("even without the profiler")?);
    if bare.status != Status::Pass {
        return Ok(bare);
    }
    let mut count = 0;
    let (output, _) = bench.profile(bench.probe(name), |_, _| count += 1)?;
    let mut outcome = outcome(&output);
    ensure!(
        outcome.status == Status::Pass,
        "under the profiler, {}",
        outcome.detail
    );
    outcome.detail = format!("all {count} dispatches recorded, {}", outcome.detail);
    Ok(outcome)
}

/// The two sides take turns, since a machine's speed drifts. It fails only if records are lost.
pub fn overhead(bench: &Bench, _: &str) -> Result<Outcome> {
    let mut runs = BTreeMap::<String, Vec<u64>>::new();
    for _ in 0..if bench.doctor.simulated { 3 } else { 7 } {
        for name in ["launch_ns", "round_trip_ns"] {
            let probe = || {
                let mut command = bench.probe("launches");
                // The simulator's naps would swamp a round trip.
                if bench.doctor.simulated && name == "round_trip_ns" {
                    command.env("HSAPROF_SIM_AWAKE", "1");
                }
                command
            };
            let bare = bench.run(probe()).succeeded()?;
            let (profiled, _) = bench.profile(probe(), |_, _| {})?;
            for (side, output) in [("bare", bare), ("profiled", profiled)] {
                let ns = output.measured().remove(name);
                let ns = ns.context("the test program ended early")?;
                runs.entry(format!("{side}_{name}")).or_default().push(ns);
            }
        }
    }
    let medians: BTreeMap<_, _> = runs
        .into_iter()
        .map(|(name, mut all)| {
            all.sort();
            (name, all[all.len() / 2])
        })
        .collect();
    let [launch, round_trip] = ["launch_ns", "round_trip_ns"].map(|name| {
        let [bare, profiled] = ["bare", "profiled"].map(|side| medians[&format!("{side}_{name}")]);
        format!("{bare} ns without the profiler and {profiled} with it")
    });
    let mut outcome = Status::Pass.saying(format!(
        "a launch in a loop takes {launch}\na round trip takes {round_trip}"
    ));
    outcome.measured = medians;
    Ok(outcome)
}
