//! Parallel jobs: one launcher around all ranks, or one for each.

use std::path::PathBuf;
use std::process::Command;

use serde_json::json;

use crate::harness::*;

const HEADLINE: &str = " kernel in ";
const MPIRUN: [&str; 2] = ["--allow-run-as-root", "--oversubscribe"];
/// Keeps the ranks to shared memory, and off the CPU while they wait.
const MPI_SETTINGS: [(&str, &str); 3] = [
    ("OMPI_MCA_pml", "ob1"),
    ("OMPI_MCA_btl", "self,vader"),
    ("OMPI_MCA_mpi_yield_when_idle", "1"),
];

fn mpi_program(bed: &Bed) -> Option<PathBuf> {
    let Ok(flags) = Command::new("mpicc").arg("--showme").output() else {
        skip("Open MPI is not installed");
        return None;
    };
    let flags = String::from_utf8(flags.stdout).unwrap();
    let flags = flags.split_whitespace().skip(1).chain(["-lhsa-runtime64"]);
    Some(bed.c_program("mpi_ranks", &Vec::from_iter(flags)))
}

fn mpirun(bed: &Bed, ranks: &str, command: &Command) -> Command {
    let mut mpirun = bed.through("mpirun", &[MPIRUN[0], MPIRUN[1], "-n", ranks], command);
    mpirun.envs(MPI_SETTINGS);
    mpirun
}

#[track_caller]
fn assert_summaries(outputs: &[Output], count: usize) -> String {
    let all: String = outputs.iter().map(|output| &*output.stderr).collect();
    assert_eq!(all.matches(HEADLINE).count(), count, "{all}");
    all
}

/// Rank r has run 10 (r + 1) equal kernels.
fn assert_sixteen_ranks(bed: &Bed, output: Output) {
    let spread = ["Time per rank, of ranks 0-15 on ", "1.88  (all kernels)"];
    let output = output.success().says(&["1360 dispatches"]).says(&spread);
    assert!(!assert_summaries(&[output], 1).contains("incomplete"));
    assert_eq!(Profile::files(bed, ".pftrace").len(), 1);

    let stats = Stats::read(bed);
    stats.assert_nothing_lost();
    let host = std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap();
    let ranks = stats.json["ranks"].as_array().unwrap();
    assert_eq!(ranks.len(), 16);
    for (rank, found) in (0..).zip(ranks) {
        let keys = ["rank", "hostnames", "dispatches"].map(|key| &found[key]);
        assert_eq!(json!(keys), json!([rank, [host.trim()], 10 * (rank + 1)]));
        let label = format!("{}-rank{rank}-", host.trim());
        let captures = Profile::files(bed, ".hsaprof");
        assert!(
            captures
                .iter()
                .any(|it| it.to_string_lossy().contains(&label))
        );
    }
    let spread = &stats.json["kernels"][0]["spread"];
    assert_eq!([&spread["min_rank"], &spread["max_rank"]], [0, 15]);
    assert_eq!(spread["max_ns"], ranks[15]["total_ns"]);
    assert_eq!(stats.json["spread"], *spread);
    let table = bed.hsaprof(&["stats", "out"]).run().success().stdout;
    assert!(table.contains("Time per rank, of ranks 0-15"), "{table}");
}

#[apply(on_both_runtimes)]
fn one_launcher_around_mpirun_gives_one_summary_with_the_spread(bed: &Bed) {
    let Some(program) = mpi_program(bed) else {
        return;
    };
    let mut command = bed.profile(&["-f", "pftrace"], "mpirun");
    command.args(MPIRUN).args(["-n", "16"]).envs(MPI_SETTINGS);
    assert_sixteen_ranks(bed, command.arg(program).arg(dummy_code()).run());
}

#[apply(on_both_runtimes)]
fn sixteen_launchers_under_mpirun_give_one_summary_with_the_spread(bed: &Bed) {
    let Some(program) = mpi_program(bed) else {
        return;
    };
    let mut command = bed.profile(&["-f", "pftrace"], program);
    assert_sixteen_ranks(bed, mpirun(bed, "16", command.arg(dummy_code())).run());
}

#[apply(on_both_runtimes)]
fn a_rank_that_fails_still_ends_its_job(bed: &Bed) {
    let Some(program) = mpi_program(bed) else {
        return;
    };
    let mut command = bed.profile(&[], program);
    command.arg(dummy_code()).arg("1");
    let output = mpirun(bed, "3", &command).run();
    output
        .exits_with(7)
        .says(&["rank 1 failed", "hsaprof stats out"]);
    let stats = Stats::read(bed);
    assert_eq!((stats.processes, &stats.json["seen"]), (3, &json!(60)));
}

const TWO_PASSES: [&str; 4] = ["--pmc", "GRBM:0", "GRBM:1", "GRBM:2"];

#[test]
fn several_passes_are_refused_under_mpirun_which_starts_a_rank_only_once() {
    Bed::test(Rocm::Installed, |bed| {
        if mpi_program(bed).is_some() {
            let mut command = bed.profile(&TWO_PASSES, "touch");
            let output = mpirun(bed, "2", command.arg("ran")).run();
            output.exits_with(2).says(&["2 passes", "in front of"]);
            assert!(!bed.path("ran").exists());
        }
    });
}

const SLURM: &str = "SLURM_JOB_ID=81 SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=3 SLURM_PROCID";
const TORCHRUN: &str = "TORCHELASTIC_RUN_ID=none TORCHELASTIC_RESTART_COUNT=0 WORLD_SIZE=3 RANK";

/// Sets the variables of `job`, the last of which takes the rank.
fn as_rank(mut command: Command, job: &str, rank: u32) -> Command {
    let variables = format!("{job}={rank}");
    command.envs(variables.split(' ').map(|it| it.split_once('=').unwrap()));
    command.env("HSAPROF_RANK_PATIENCE_MS", "80000");
    command
}

/// It runs `rank + 1` kernels.
fn rank_of(bed: &Bed, options: &[&str], job: &str, rank: u32) -> Command {
    let mut command = bed.profile(options, SUBMIT_LOOP);
    command.args([&rank.to_string(), "1"]);
    as_rank(command, job, rank)
}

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
    let outputs = Vec::from_iter(ranks).into_iter().map(Job::finish);
    let all = assert_summaries(&Vec::from_iter(outputs), 4);
    for absent in ["no launcher of ranks 1-2 ", "no launcher of ranks 0, 2 "] {
        assert_eq!(all.matches(absent).count(), 2, "{all}");
    }
}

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
            .map(|mut it| it.start())
            .map(|it| it.finish().success());
        let absence = "incomplete: the job has 3 ranks, and there is no capture of rank 1.";
        assert!(assert_summaries(&outputs, 1).contains(absence));
        let stats = Stats::read(bed);
        assert_eq!(
            (stats.complete, &stats.json["job_size"]),
            (false, &json!(3))
        );
        for command in ["stats", "report"] {
            bed.hsaprof(&[command, "out"]).run().says(&[absence]);
        }
        let mut diff = bed.hsaprof(&["diff", "--base", "out", "--new", "out"]);
        diff.run().says(&["a run is incomplete"]);
    });
}

#[test]
fn an_inherited_rank_neither_labels_nor_splits_an_mpi_job() {
    Bed::test(Rocm::Installed, |bed| {
        let Some(program) = mpi_program(bed) else {
            return;
        };
        let mut command = bed.profile(&[], program);
        let mut command = mpirun(bed, "3", command.arg(dummy_code()));
        let output = command.envs([("RANK", "0"), ("WORLD_SIZE", "1")]).run();
        let summary = assert_summaries(&[output.success()], 1);
        assert!(summary.contains("of ranks 0-2 on"), "{summary}");
        Stats::read(bed).assert_nothing_lost();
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
            .map(|mut it| it.start())
            .map(|it| it.finish().success());
        let programs = "hazard on rank 0; submit-loop on ranks 1-2";
        assert!(outputs.iter().any(|it| it.stderr.contains(programs)));
        bed.hsaprof(&["stats", "out"]).run().says(&[programs]);
    });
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
            assert_eq!(Stats::read(bed).json["job_size"], size);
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
        let late = [rank(0), rank(2)].map(|it| it.says(&["too late", "hsaprof stats out"]));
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
    assert!(counters.len() == 3 && counters.iter().all(|it| it["dispatches"] == 6));
}

/// A rank that runs until its input ends, with one kernel in flight.
fn stuck_rank(bed: &Bed, rank: u32) -> Job {
    let command = bed.profile_hazard(&["die", "sigkill-at-end-of-input"]);
    let mut job = as_rank(command, TORCHRUN, rank).start();
    job.wait_until("its last kernel", |job| job.stdout() == "running\n");
    job
}

#[apply(on_both_runtimes)]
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

#[apply(on_both_runtimes)]
fn equal_pids_on_different_hosts_overwrite_nothing(bed: &Bed) {
    let apart = ["-Urupf", "sh", "-c", r#"hostname "$HOST" && "$@""#, "sh"];
    let allowed = Command::new("unshare").args(["-Urupf", "true"]).output();
    if !allowed.is_ok_and(|output| output.status.success()) {
        return skip("this machine allows no namespaces");
    }
    let ranks = [(0, "a"), (1, "b"), (2, "b")].map(|(rank, host)| {
        let mut command = bed.through("unshare", &apart, &rank_of(bed, &[], SLURM, rank));
        command.env("HOST", host).start()
    });
    let summary = assert_summaries(&ranks.map(|rank| rank.finish().success()), 1);
    assert!(summary.contains("on 2 hosts; rank 2 is on b"), "{summary}");
    assert_eq!(bed.files("out").len(), 7, "captures, lines and the roll");
    assert_eq!(Stats::read(bed).dispatches, 6);
}
