//! Output that stalls or fills up: the program runs on, and every loss is reported.

use std::process::Command;

use crate::harness::*;

/// `command` in a mount namespace of its own, after the shell commands `before`, and then `after`.
fn with_mounts(bed: &Bed, before: &str, command: &Command, after: &str) -> Option<Command> {
    if !allows_namespaces("-Urm") {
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

#[test]
fn a_disk_that_is_full_already_is_refused_before_the_launch() {
    Bed::test(Rocm::Installed, |bed| {
        let before = "mkdir out; mount -t tmpfs -o size=4k none out; echo >out/other";
        let mut run = bed.profile(&[], "touch");
        if let Some(mut command) = with_mounts(bed, before, run.arg("ran"), "true") {
            command.run().exits_with(2).says(&["No space left", "-d"]);
            assert!(!bed.path("ran").exists());
        }
    });
}

fn on_a_slow_disk(bed: &Bed, write_ms: &str, hazard: &[&str]) -> Output {
    let disk = bed.c_program("slow_disk", &["-shared", "-fPIC"]);
    let mut command = bed.profile_hazard(hazard);
    command
        .env("LD_PRELOAD", disk)
        .env("WRITE_MS", write_ms)
        .run()
}

#[apply(on_both_runtimes)]
fn a_slow_disk_holds_the_program_back_and_loses_nothing(bed: &Bed) {
    on_a_slow_disk(bed, "20", &["batches"]).success();
    let stats = Stats::read(bed);
    stats.assert_nothing_lost();
    assert_eq!(stats.dispatches, 20_000);
}

#[apply(on_both_runtimes)]
fn a_disk_that_never_answers_lets_the_program_go_on(bed: &Bed) {
    on_a_slow_disk(bed, "100000000", &["die", "sigkill", "5000"]).dies_of(libc::SIGKILL);
    let stats = Stats::read(bed);
    assert!(stats.dropped > 0, "{stats:?}");
    let unfinished = stats.unfinished.len() as u64;
    assert_eq!(stats.dispatches + unfinished + stats.dropped, 5001);
}

fn under_a_file_limit(bed: &Bed, then: &str) -> Command {
    let mut command = bed.profile(&[], bed.c_program("file_limit", &["-lhsa-runtime64"]));
    command.arg(then).arg(dummy_code());
    command
}

#[apply(on_both_runtimes)]
fn kernels_in_flight_count_once_when_the_last_write_fails(bed: &Bed) {
    let output = under_a_file_limit(bed, "exit").run().success();
    let stats = Stats::read(bed);
    assert_eq!(
        (stats.dispatches + stats.dropped, stats.unfinished.len()),
        (11, 5)
    );
    assert!(stats.json["seen"] == 16 && stats.dropped >= 10, "{stats:?}");
    // The limit kept the reason out of the journal too, so it is only here.
    output.says(&["File too large"]);
    std::fs::remove_dir_all(bed.path("out")).unwrap();
}

#[apply(on_both_runtimes)]
fn writing_resumes_when_there_is_room_again(bed: &Bed) {
    let mut job = under_a_file_limit(bed, "resume").start();
    job.wait_until("a write failed", |job| {
        job.stderr().contains("File too large")
    });
    job.finish().success();
    let stats = Stats::read(bed);
    assert!(stats.complete && stats.dispatches >= 10, "{stats:?}");
    assert_eq!(stats.dispatches + stats.dropped, 21);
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
