//! Parallel jobs: one launcher around all ranks, or one for each.

mod launchers;
mod mpi;
mod spread;

use std::process::Command;

use crate::harness::*;

const HEADLINE: &str = " kernel in ";

#[track_caller]
fn assert_summaries(outputs: &[Output], count: usize) -> String {
    let all: String = outputs.iter().map(|output| &*output.stderr).collect();
    assert_eq!(all.matches(HEADLINE).count(), count, "{all}");
    all
}

const TWO_PASSES: [&str; 4] = ["--pmc", "GRBM:0", "GRBM:1", "GRBM:2"];

const SLURM: &str = "SLURM_JOB_ID=81 SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=3 SLURM_PROCID";
const TORCHRUN: &str = "TORCHELASTIC_RUN_ID=none TORCHELASTIC_RESTART_COUNT=0 WORLD_SIZE=3 RANK";

/// Sets the variables of `job`, the last of which takes the rank.
fn as_rank(mut command: Command, job: &str, rank: u32) -> Command {
    let variables = format!("{job}={rank}");
    command.envs(
        variables
            .split(' ')
            .map(|pair| pair.split_once('=').unwrap()),
    );
    command.env("HSAPROF_RANK_PATIENCE_MS", "80000");
    command
}

/// It runs `rank + 1` kernels.
fn rank_of(bed: &Bed, options: &[&str], job: &str, rank: u32) -> Command {
    let mut command = bed.profile(options, SUBMIT_LOOP);
    command.args([&rank.to_string(), "1"]);
    as_rank(command, job, rank)
}
