//! The life of a process: restarts of the runtime, forks, children and exit.

use crate::harness::*;

#[apply(on_both_runtimes)]
fn every_life_of_the_runtime_goes_into_one_capture(bed: &Bed) {
    let profile = Profile::take(bed, &mut bed.profile_hazard(&["reinit"]));
    assert_eq!(profile.stats.calls, [("Step".to_owned(), 30)]);
}

#[apply(on_both_runtimes)]
fn the_bare_library_counts_on_after_a_second_hsa_init(bed: &Bed) {
    let stdout = bed.bare_hazard(&["reinit"]).run().success().stdout;
    assert_eq!(Line::all(&stdout).len(), 30);
}

fn assert_fork_changes_nothing(bed: &Bed, how: &str) {
    assert_eq!(
        Profile::take(bed, &mut bed.profile_hazard(&["fork", how]))
            .lines
            .len(),
        5000
    );
    let stdout = bed.bare_hazard(&["fork", how]).run().success().stdout;
    assert_eq!(Line::all(&stdout).len(), 5000);
}

#[apply(on_both_runtimes)]
fn a_forked_child_that_exits_records_nothing_twice(bed: &Bed) {
    assert_fork_changes_nothing(bed, "exit");
}

#[apply(on_both_runtimes)]
fn a_forked_child_that_calls_exec_records_nothing_twice(bed: &Bed) {
    assert_fork_changes_nothing(bed, "exec");
}

#[apply(on_both_runtimes)]
fn a_forked_child_that_is_killed_records_nothing_twice(bed: &Bed) {
    assert_fork_changes_nothing(bed, "sigkill");
}

#[apply(on_both_runtimes)]
fn exit_with_work_in_flight_keeps_its_status_and_every_completed_kernel(bed: &Bed) {
    bed.profile_hazard(&["die", "exit"]).run().exits_with(7);
    let stats = Stats::read(bed);
    assert!(stats.complete, "{stats:?}");
    assert_eq!(stats.calls_of("DummyKernel"), 300);
    assert_eq!(stats.unfinished, ["WaitForHost"]);
}

#[apply(on_both_runtimes)]
fn only_children_that_use_the_gpu_leave_a_capture(bed: &Bed) {
    let script = r#""$0" 9 3 & for i in $(seq 50); do env true; done; "$0" 19 3; wait $!"#;
    let mut command = bed.hsaprof(&[
        "run",
        "--sim",
        "-d",
        "out",
        "--",
        "sh",
        "-c",
        script,
        SUBMIT_LOOP,
    ]);
    command
        .run()
        .success()
        .says(&["DummyKernel", "30 dispatches", "2 processes"]);
    let stats = Stats::read(bed);
    stats.assert_nothing_lost();
    assert_eq!(
        (stats.processes, stats.dispatches, bed.files("out").len()),
        (2, 30, 2)
    );
}

#[apply(on_both_runtimes)]
fn the_launcher_does_not_wait_for_a_grandchild(bed: &Bed) {
    // The grandchild lives until the test has ended and its directory is gone.
    let script = r#"(while [ -d "$PWD" ]; do sleep 0.1; done) & exec "$0" 2 1"#;
    let profile = Profile::take(
        bed,
        bed.profile(&[], "sh").args(["-c", script, SUBMIT_LOOP]),
    );
    assert_eq!(profile.lines.len(), 3);
}

#[apply(on_both_runtimes)]
fn the_library_leaks_no_signal_for_the_runtime_to_warn_of(bed: &Bed) {
    for hazard in ["fields", "queue-churn", "reinit"] {
        let stderr = bed.bare_hazard(&[hazard]).run().success().stderr;
        assert!(!stderr.contains("Resource leak"), "{hazard}: {stderr}");
    }
}
