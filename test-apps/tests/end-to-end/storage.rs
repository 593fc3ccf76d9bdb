//! Output that stalls or fills up: the program runs on, and every loss is reported.

use std::process::Command;

use crate::harness::*;

/// `command` in a mount namespace of its own, after the shell commands `before`, and then `after`.
fn with_mounts(bed: &Bed, before: &str, command: &Command, after: &str) -> Option<Command> {
    let can_mount = Command::new("unshare").args(["-Urm", "true"]).output();
    if !can_mount.is_ok_and(|output| output.status.success()) {
        skip("this machine allows no mount namespace");
        return None;
    }
    let script = format!(r#"set -e; {before}; "$@"; {after}"#);
    Some(bed.through("unshare", &["-Urm", "sh", "-c", &script, "sh"], command))
}

#[apply(on_both_runtimes)]
fn a_full_disk_drops_records_and_counts_them(bed: &Bed) {
    let mut run = bed.hsaprof(&["run", "--sim", "-d", "small", "--", SUBMIT_LOOP]);
    run.args(["100000", "100"]);
    let before = "mkdir small; mount -t tmpfs -o size=64k none small";
    // The journal then still has the counts that the capture had no room for.
    if let Some(mut command) = with_mounts(bed, before, &run, "cp -r small out") {
        command.run().success().says(&["No space left", "dropped"]);
        let stats = Stats::read(bed);
        assert!(stats.dispatches > 0 && stats.dropped > 0, "{stats:?}");
        assert_eq!(stats.dispatches + stats.dropped, 100_001);
    }
}

#[apply(on_both_runtimes)]
fn traced_calls_that_find_the_disk_full_are_counted(bed: &Bed) {
    let mut run = bed.hsaprof(&[
        "run",
        "--sim",
        "--hsa-trace",
        "-d",
        "small",
        "--",
        SUBMIT_LOOP,
    ]);
    run.args(["100000", "100"]);
    let before = "mkdir small; mount -t tmpfs -o size=64k none small";
    if let Some(mut command) = with_mounts(bed, before, &run, "cp -r small out") {
        command.run().success().says(&["No space left"]);
        assert_ne!(Stats::read(bed).json["dropped_events"], 0);
    }
}

#[apply(on_both_runtimes)]
fn the_journal_leaves_a_small_file_system_to_the_program(bed: &Bed) {
    let before = "mkdir journals; mount -t tmpfs -o size=64m,mode=700 none journals";
    let run = bed.profile_hazard(&["batches"]);
    if let Some(mut command) = with_mounts(bed, before, &run, "true") {
        command
            .run()
            .success()
            .says(&["would stay free", "HSAPROF_JOURNAL_DIR"]);
        assert_eq!(Stats::read(bed).dispatches, 20_000);
    }
}

/// The pipe is full from the start, and nobody ever reads it. Each of the three lives of the
/// runtime meets the stuck writer of the one before.
#[test]
fn a_pipe_that_nobody_reads_does_not_hang_the_program() {
    Bed::test(Rocm::Installed, |bed| {
        let script =
            r#"mkfifo pipe; exec 3<>pipe; head -c 65536 /dev/zero >&3; exec "$0" reinit >&3"#;
        let mut command = bed.sim(&[], "sh");
        command
            .args(["-c", script, HAZARD])
            .env("HSA_TOOLS_LIB", library());
        command.run().success().says(&["output is incomplete"]);
    });
}

#[test]
fn a_full_pipe_on_stderr_does_not_hang_the_program() {
    Bed::test(Rocm::Installed, |bed| {
        let script =
            r#"mkfifo pipe; exec 3<>pipe; head -c 65536 /dev/zero >&3; exec "$0" 2 1 2>&3"#;
        let mut command = bed.sim(&[], "sh");
        command.args(["-c", script, SUBMIT_LOOP]);
        // The library has a complaint about this.
        command.env("ROCP_HSA_INTERCEPT", "9");
        command.env("HSA_TOOLS_LIB", library()).run().success();
    });
}

const LIMIT: [&str; 2] = ["--max-size", "64K"];

/// The capture is nearly as large as it may be, and says so.
fn stats_at_the_limit(bed: &Bed) -> Stats {
    let capture = &Profile::files(bed, hsaprof_capture::EXTENSION)[0];
    let size = capture.metadata().unwrap().len();
    assert!((48 << 10..=64 << 10).contains(&size), "{size}");
    let stats = Stats::read(bed);
    assert!(stats.json["warnings"].to_string().contains("--max-size"));
    stats
}

#[apply(on_both_runtimes)]
fn a_capture_at_its_max_size_counts_the_rest_and_closes(bed: &Bed) {
    let mut command = bed.profile(&LIMIT, SUBMIT_LOOP);
    let output = command.args(["200000", "100"]).run().success();
    output.says(&["200001 dispatches seen", "dropped", "--max-size"]);
    let stats = stats_at_the_limit(bed);
    assert!(stats.complete && stats.dispatches > 1000, "{stats:?}");
    assert_eq!(stats.dispatches + stats.dropped, 200_001);
}

#[apply(on_both_runtimes)]
fn max_size_covers_tracing_and_counts_its_events(bed: &Bed) {
    let mut command = bed.profile(&[LIMIT[0], LIMIT[1], "--hsa-trace"], SUBMIT_LOOP);
    command.args(["20000", "100"]).run().success();
    let stats = stats_at_the_limit(bed);
    assert_eq!(stats.dispatches + stats.dropped, 20_001);
    // Each dispatch reserves and rings, and no call takes under a byte.
    let dropped = stats.json["dropped_events"].as_u64().unwrap();
    assert!(stats.complete && dropped > 20_000, "{stats:?}");
}

#[apply(on_both_runtimes)]
fn max_size_keeps_counters_with_their_kernels(bed: &Bed) {
    let mut command = bed.profile(&[LIMIT[0], LIMIT[1], "--pmc", "SQ_WAVES"], SUBMIT_LOOP);
    command.args(["3000", "100"]).run().success();
    let stats = stats_at_the_limit(bed);
    assert_eq!(stats.dispatches + stats.dropped, 3001);
    let counted = &stats.json["kernels"][0]["counters"][0]["dispatches"];
    assert_eq!(*counted, stats.dispatches);
}

#[apply(on_both_runtimes)]
fn a_full_capture_still_names_the_kernel_in_flight(bed: &Bed) {
    for how in ["exit", "sigkill-after-100-ms"] {
        let _ = std::fs::remove_dir_all(bed.path("out"));
        let mut command = bed.profile(&LIMIT, HAZARD);
        command.args(["die", how, "50000"]).run().fails();
        let stats = stats_at_the_limit(bed);
        assert_eq!(stats.json["seen"], 50_001);
        assert_eq!(stats.unfinished.last().unwrap(), "WaitForHost");
    }
}

#[test]
fn a_bad_max_size_is_refused_before_the_launch() {
    Bed::test(Rocm::Installed, |bed| {
        for (size, advice) in [("big", "such as 500M"), ("10K", "at least 64K")] {
            let mut command = bed.profile(&["--max-size", size], "touch");
            command.arg("ran").run().exits_with(2).says(&[advice]);
        }
        assert!(!bed.path("ran").exists());
    });
}
