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
