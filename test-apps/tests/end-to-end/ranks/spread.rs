//! What is said where the spread between ranks would mislead.

use serde_json::json;

use super::{SLURM, as_rank, assert_summaries, rank_of};
use crate::harness::*;

#[test]
fn a_rank_without_a_capture_is_missed_by_every_reader() {
    Bed::test(Rocm::Installed, |bed| {
        let idle = as_rank(bed.profile(&[], "true"), SLURM, 1);
        let ranks = [
            rank_of(bed, &[], SLURM, 0),
            idle,
            rank_of(bed, &[], SLURM, 2),
        ];
        let outputs = ranks
            .map(|mut command| command.start())
            .map(|job| job.finish().success());
        let absence = "incomplete: the job has 3 ranks, and there is no capture of rank 1.";
        assert!(assert_summaries(&outputs, 1).contains(absence));
        let stats = Stats::read(bed);
        let jobs = json!([{"size": 3, "ranks": [0, 2]}]);
        assert_eq!((stats.complete, &stats.json["jobs"]), (false, &jobs));
        for command in ["stats", "report"] {
            bed.hsaprof(&[command, "out"]).run().says(&[absence]);
        }
        let mut diff = bed.hsaprof(&["diff", "--base", "out", "--new", "out"]);
        diff.run().says(&["a run is incomplete"]);
    });
}

#[test]
fn ranks_that_ran_different_programs_are_pointed_out() {
    Bed::test(Rocm::Installed, |bed| {
        let other = as_rank(bed.profile_hazard(&["reinit"]), SLURM, 0);
        let ranks = [
            other,
            rank_of(bed, &[], SLURM, 1),
            rank_of(bed, &[], SLURM, 2),
        ];
        let outputs = ranks
            .map(|mut command| command.start())
            .map(|job| job.finish().success());
        let programs = "hazard on rank 0; submit-loop on ranks 1-2";
        assert!(
            outputs
                .iter()
                .any(|output| output.stderr.contains(programs))
        );
        bed.hsaprof(&["stats", "out"]).run().says(&[programs]);
    });
}

/// One launcher around `jobs`, each of which has a size, and the kernels of each rank that runs.
fn run_jobs(bed: &Bed, options: &[&str], jobs: &[(u32, &[u32])]) -> Output {
    let mut script = String::new();
    for (step, (size, counts)) in jobs.iter().enumerate() {
        for (rank, count) in counts.iter().enumerate() {
            script += &format!(
                "SLURM_STEP_ID={step} SLURM_STEP_NUM_TASKS={size} SLURM_PROCID={rank} \"$0\" {count} 100\n"
            );
        }
    }
    let mut command = bed.profile(options, "sh");
    command.args(["-c", &script, SUBMIT_LOOP]).run().success()
}

#[test]
fn jobs_under_one_launcher_are_checked_singly_and_compared_only_if_alike() {
    Bed::test(Rocm::Installed, |bed| {
        let output = run_jobs(bed, &[], &[(2, &[1, 1]), (2, &[1])]);
        output.says(&["no capture of rank 1", "added up by number"]);
        assert!(!Stats::read(bed).complete);

        let output = run_jobs(bed, &[], &[(3, &[50, 50, 50]), (1, &[500])]);
        output.says(&["2 parallel jobs of different sizes"]);
        let stats = Stats::read(bed);
        assert!(stats.complete && stats.json["spread"].is_null());
        assert!(!stats.json["findings"].to_string().contains("lagging_rank"));
    });
}

#[test]
fn the_spread_names_the_ranks_that_lost_dispatches() {
    Bed::test(Rocm::Installed, |bed| {
        let output = run_jobs(bed, &["--max-size", "64K"], &[(2, &[10, 40_000])]);
        output.says(&["too low for rank 1,"]);
        let stats = Stats::read(bed);
        let lost = [0, 1].map(|rank| &stats.json["ranks"][rank]["lost"]);
        assert_eq!(lost, [0, stats.dropped]);
    });
}
