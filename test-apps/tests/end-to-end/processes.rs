//! The life of a process: restarts of the runtime, forks, children and exit.

use std::process::Command;

use crate::harness::*;

#[apply(on_runtimes)]
#[runtimes(installed, rocm_6_3, rocm_7)]
fn every_life_of_the_runtime_goes_into_one_capture(bed: &Bed) {
    let profile = Profile::take(bed, &mut bed.profile_hazard(&["reinit"]));
    assert_eq!(profile.stats.calls, [("Step".to_owned(), 30)]);
}

#[apply(on_runtimes)]
#[runtimes(installed, rocm_6_3, rocm_7)]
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
    for how in ["exit", "_exit"] {
        bed.profile_hazard(&["die", how]).run().exits_with(7);
        let stats = Stats::read(bed);
        assert!(stats.complete, "{stats:?}");
        assert_eq!(stats.calls_of("DummyKernel"), 300);
        assert_eq!(stats.unfinished, ["WaitForHost"]);
    }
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

/// ROCr 7.2 leaks one by itself.
#[apply(on_both_runtimes)]
fn the_library_leaks_no_signal_for_the_runtime_to_warn_of(bed: &Bed) {
    for hazard in ["fields", "queue-churn", "reinit"] {
        let leaks = |command: &mut Command| -> Vec<String> {
            let stderr = command.run().success().stderr;
            let warnings = stderr.lines().filter(|line| line.contains("Resource leak"));
            warnings.map(String::from).collect()
        };
        let alone = leaks(bed.sim(&[], HAZARD).arg(hazard));
        assert_eq!(leaks(&mut bed.bare_hazard(&[hazard])), alone, "{hazard}");
    }
}

#[apply(on_both_runtimes)]
fn an_exit_right_after_500_launches_records_those_that_completed_and_lists_the_rest(bed: &Bed) {
    for kernel_ns in ["0", "2000", "20000", "200000"] {
        let mut command = bed.profile_hazard(&["runs", "exit-at-once"]);
        let stdout = command.env(KERNEL_NS, kernel_ns).run().success().stdout;
        let stats = Stats::read(bed);
        // Each step begins once the one before has completed.
        let begun: u64 = stdout.trim().parse().unwrap();
        assert!(stats.complete && stats.dispatches + 1 >= begun, "{stats:?}");
        assert_eq!(stats.dispatches + stats.unfinished.len() as u64, 500);
    }
}

#[apply(on_both_runtimes)]
fn two_hundred_children_that_never_touch_the_gpu_make_no_noise_and_no_file(bed: &Bed) {
    let script = "exec 2>noise; for i in $(seq 200); do env true; done";
    let mut command = bed.profile(&[], "sh");
    let output = command.args(["-c", script]).run().success();
    assert_eq!((&*output.stdout, output.stderr.lines().count()), ("", 1));
    assert_eq!(std::fs::read(bed.path("noise")).unwrap(), b"");
    assert!(bed.files("out").is_empty() && bed.files("journals").is_empty());
}
