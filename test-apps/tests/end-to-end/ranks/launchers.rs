//! How the launchers of a job's ranks find each other, and who gives the summary.

use std::process::Command;

use rustix::process::Signal;
use serde_json::json;

use super::{SLURM, TORCHRUN, TWO_PASSES, as_rank, assert_summaries, rank_of};
use crate::harness::*;

fn run_job(bed: &Bed, options: &[&str], job: &str) -> String {
    let ranks = [0, 1, 2].map(|rank| rank_of(bed, options, job, rank).start());
    assert_summaries(&ranks.map(|rank| rank.finish().success()), 1)
}

#[apply(on_both_runtimes)]
fn jobs_of_slurm_and_torchrun_are_one_run_each_even_where_their_ids_repeat(bed: &Bed) {
    for (runs, job) in (1..).zip([SLURM, SLURM, TORCHRUN, TORCHRUN]) {
        let summary = run_job(bed, &[], job);
        assert!(summary.contains("6 dispatches of 1 kernel in 3 processes"));
        let stats = Stats::read(bed);
        assert_eq!((stats.dispatches, stats.processes), (6, 3));
        let note = format!("holds {runs} runs");
        assert!(runs == 1 || stats.json["warnings"].to_string().contains(&note));
    }
}

#[apply(on_both_runtimes)]
fn jobs_that_start_together_stay_apart(bed: &Bed) {
    let restarted = TORCHRUN.replace("COUNT=0", "COUNT=1");
    let next_step = SLURM.replace("STEP_ID=0", "STEP_ID=1");
    // Were the ids ignored, each job's ranks would be taken for those that another lacks.
    let jobs = [TORCHRUN, &restarted, SLURM, &next_step];
    let ranks = (0..).zip(jobs).map(|(place, job)| {
        let mut command = rank_of(bed, &[], job, place % 2);
        command.env("HSAPROF_RANK_PATIENCE_MS", "500").start()
    });
    let outputs = ranks.collect::<Vec<_>>().into_iter().map(Job::finish);
    let all = assert_summaries(&outputs.collect::<Vec<_>>(), 4);
    for absent in ["no launcher of ranks 1-2 ", "no launcher of ranks 0, 2 "] {
        assert_eq!(all.matches(absent).count(), 2, "{all}");
    }
}

#[test]
fn the_options_of_every_rank_count_whichever_ends_last() {
    Bed::test(Rocm::Installed, |bed| {
        let last = stuck_rank(bed, 2);
        let mut with_passes = rank_of(bed, &TWO_PASSES, TORCHRUN, 1);
        with_passes.run().success();
        let mut with_format = rank_of(bed, &["-f", "pftrace"], TORCHRUN, 0);
        with_format.run().success();
        last.finish().says(&["in 3 processes", "_counters.csv"]);
        assert_eq!(Profile::files(bed, ".pftrace").len(), 1);
    });
}

#[test]
fn the_interactive_shell_of_a_slurm_step_has_no_peers_but_its_own_steps_do() {
    Bed::test(Rocm::Installed, |bed| {
        let with_terminal = ["-c", "import pty, sys; pty.spawn(sys.argv[1:])"];
        for (wrapper, options, size) in [
            ("python3", with_terminal, json!(null)),
            ("setsid", ["--fork", "--wait"], json!(3)),
        ] {
            let mut command = bed.through(wrapper, &options, &rank_of(bed, &[], SLURM, 0));
            command.env("SLURM_PTY_PORT", "1");
            run_impatiently(command);
            assert_eq!(Stats::read(bed).json["jobs"][0]["size"], size);
        }
    });
}

fn run_impatiently(mut command: Command) -> Output {
    command.env("HSAPROF_RANK_PATIENCE_MS", "0").run().success()
}

#[test]
fn a_rank_that_misses_the_summary_still_joins_its_run() {
    Bed::test(Rocm::Installed, |bed| {
        let rank = |rank| run_impatiently(rank_of(bed, &["-f", "lines"], SLURM, rank));
        rank(1).says(&["no launcher of ranks 0, 2 "]);
        let late = [rank(0), rank(2)].map(|output| output.says(&["too late", "hsaprof stats out"]));
        assert_summaries(&late, 0);
        let stats = Stats::read(bed);
        stats.assert_nothing_lost();
        assert_eq!((stats.dispatches, stats.processes), (6, 3));
        assert_eq!(Profile::files(bed, "_results.txt").len(), 3);
    });
}

#[test]
fn a_closed_run_takes_no_rank_that_may_be_of_another_job_or_command() {
    Bed::test(Rocm::Installed, |bed| {
        let outputs = [
            rank_of(bed, &[], TORCHRUN, 0),
            rank_of(bed, &[], TORCHRUN, 1),
            as_rank(bed.profile_hazard(&["reinit"]), SLURM, 0),
            rank_of(bed, &[], SLURM, 1),
        ];
        assert_summaries(&outputs.map(run_impatiently), 4);
        let warnings = Stats::read(bed).json["warnings"].to_string();
        assert!(warnings.contains("holds 4 runs"), "{warnings}");
    });
}

#[apply(on_both_runtimes)]
fn launchers_of_ranks_join_their_passes(bed: &Bed) {
    let summary = run_job(bed, &TWO_PASSES, SLURM);
    assert_eq!(summary.matches("pass 2 of 2").count(), 1, "{summary}");
    let stats = Stats::read(bed);
    assert_eq!((stats.dispatches, stats.processes), (6, 3));
    let counters = stats.json["kernels"][0]["counters"].as_array().unwrap();
    assert!(counters.len() == 3 && counters.iter().all(|counter| counter["dispatches"] == 6));
}

/// A rank that runs until its input ends, with one kernel in flight.
fn stuck_rank(bed: &Bed, rank: u32) -> Job {
    let command = bed.profile_hazard(&["die", "sigkill-at-end-of-input"]);
    let mut job = as_rank(command, TORCHRUN, rank).start();
    job.wait_until("its last kernel", |job| job.stdout() == "running\n");
    job
}

#[apply(on_runtimes)]
#[runtimes(installed, rocm_6_3)]
fn no_launcher_waits_for_a_running_rank_and_the_last_names_one_that_was_killed(bed: &Bed) {
    let (killed, last) = (stuck_rank(bed, 1), stuck_rank(bed, 2));
    let first = rank_of(bed, &[], TORCHRUN, 0).run().success();
    assert_eq!(first.stderr, "");
    drop(killed);
    let output = last.finish();
    output.says(&[
        "in 3 processes",
        "the launcher of rank 1 was killed",
        "(rank 2): ",
    ]);
}

#[apply(on_both_runtimes)]
fn a_run_that_was_killed_whole_takes_no_rank_from_the_next_with_its_id(bed: &Bed) {
    drop(stuck_rank(bed, 0));
    assert!(run_job(bed, &[], TORCHRUN).contains("6 dispatches of 1 kernel in 3 processes"));
}

const OWN_HOST: &str = "-Urupf";

/// With a host name and pids of its own.
fn on_host(bed: &Bed, host: &str, command: &Command) -> Command {
    let apart = [OWN_HOST, "sh", "-c", r#"hostname "$0" && "$@""#, host];
    bed.through("unshare", &apart, command)
}

#[apply(on_both_runtimes)]
fn equal_pids_on_different_hosts_overwrite_nothing(bed: &Bed) {
    if !allows_namespaces(OWN_HOST) {
        return;
    }
    let ranks = [(0, "a"), (1, "b"), (2, "b")]
        .map(|(rank, host)| on_host(bed, host, &rank_of(bed, &[], SLURM, rank)).start());
    let summary = assert_summaries(&ranks.map(|rank| rank.finish().success()), 1);
    assert!(summary.contains("on 2 hosts; rank 2 is on b"), "{summary}");
    assert_eq!(bed.files("out").len(), 7, "captures, lines and the roll");
    assert_eq!(Stats::read(bed).dispatches, 6);
}

#[test]
fn a_late_launcher_converts_the_ranks_that_it_started() {
    Bed::test(Rocm::Installed, |bed| {
        let torchrun =
            r#"for n in 0 1; do RANK=$((2 * SLURM_PROCID + n)) WORLD_SIZE=6 "$0" 1 1; done"#;
        for node in 0..3 {
            let mut command = bed.profile(&[], "sh");
            command.args(["-c", torchrun, SUBMIT_LOOP]);
            run_impatiently(as_rank(command, SLURM, node));
            let lines = Profile::files(bed, "_results.txt");
            assert_eq!(lines.len() as u32, 2 * (node + 1), "{lines:?}");
        }
        Stats::read(bed).assert_nothing_lost();
    });
}

#[test]
fn a_launcher_that_outlives_its_program_ignores_the_jobs_signal_for_checkpoints() {
    Bed::test(Rocm::Installed, |bed| {
        let mut first = rank_of(bed, &[], TORCHRUN, 0).start();
        first.wait_until("its program's end", |_| {
            let mut rolls = bed.files("out/.hsaprof-ranks").into_iter();
            rolls.any(|roll| roll.join("0.ended").exists())
        });
        // It is now waiting for the others to start.
        first.signal_leader(Signal::USR1);
        let [second, third] = [1, 2].map(|rank| rank_of(bed, &[], TORCHRUN, rank).start());
        assert_summaries(&[first, second, third].map(|job| job.finish().success()), 1);
    });
}

#[test]
fn ranks_meet_whatever_the_file_servers_clock_says() {
    Bed::test(Rocm::Installed, |bed| {
        let clock = bed.c_program("fast_clock", &["-shared", "-fPIC"]);
        let start = |rank| {
            rank_of(bed, &[], SLURM, rank)
                .env("LD_PRELOAD", &clock)
                .start()
        };
        assert_summaries(&[0, 1, 2].map(start).map(|job| job.finish().success()), 1);
        assert_eq!(bed.files("out/.hsaprof-ranks").len(), 1);
    });
}

#[test]
fn a_rank_whose_program_cannot_start_has_ended_and_was_not_killed() {
    Bed::test(Rocm::Installed, |bed| {
        let last = stuck_rank(bed, 0);
        let mut typo = as_rank(bed.profile(&[], "./no-such-program"), TORCHRUN, 1);
        typo.run().exits_with(2).says(&["no such program"]);
        let summary = assert_summaries(&[last.finish()], 1);
        assert!(!summary.contains("was killed"), "{summary}");
    });
}

#[test]
fn torchrun_jobs_of_one_host_each_stay_apart() {
    Bed::test(Rocm::Installed, |bed| {
        if !allows_namespaces(OWN_HOST) {
            return;
        }
        let job = "MASTER_ADDR=127.0.0.1 LOCAL_WORLD_SIZE=2 WORLD_SIZE=2 RANK";
        let ranks = [(0, "a"), (1, "b")].map(|(rank, host)| {
            let mut command = on_host(bed, host, &rank_of(bed, &[], job, rank));
            command.env("HSAPROF_RANK_PATIENCE_MS", "500").start()
        });
        assert_summaries(&ranks.map(|rank| rank.finish().success()), 2);
    });
}
