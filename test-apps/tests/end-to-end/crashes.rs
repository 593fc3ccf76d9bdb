//! A process that dies loses no dispatch, and its capture names the kernel in flight.

use libc::{SIGABRT, SIGINT, SIGKILL, SIGTERM};

use crate::harness::*;

/// `hazard die` had 300 `DummyKernel`s and then `kernel`. The times of a kernel die with the
/// process if the library had not collected them yet, so it may be listed as unfinished too.
fn assert_in_flight(bed: &Bed, kernel: &str) {
    let stats = Stats::read(bed);
    let unfinished = |name| {
        stats
            .unfinished
            .iter()
            .filter(|found| *found == name)
            .count() as u64
    };
    assert!(!stats.complete && stats.dropped == 0, "{stats:?}");
    assert_eq!(unfinished(kernel), 1, "{stats:?}");
    assert_eq!(
        stats.calls_of("DummyKernel") + unfinished("DummyKernel"),
        300,
        "{stats:?}"
    );
}

/// `run` names the kernel, and leaves a capture that needs no journal.
fn assert_run_recovers(bed: &Bed, how: &str, kernel: &str) -> Output {
    let output = bed.profile_hazard(&["die", how]).run();
    // The simulator names a faulting kernel too, so only the launcher's lines count.
    let names_it = |line: &str| line.starts_with("hsaprof: ") && line.contains(kernel);
    assert!(output.stderr.lines().any(names_it), "{}", output.stderr);
    assert!(bed.files("journals").is_empty());
    assert_in_flight(bed, kernel);
    output
}

#[apply(on_both_runtimes)]
fn sigkill_leaves_the_name_of_the_kernel_in_flight(bed: &Bed) {
    assert_run_recovers(bed, "sigkill", "WaitForHost").dies_of(SIGKILL);
}

#[apply(on_both_runtimes)]
fn sigterm_leaves_the_name_of_the_kernel_in_flight(bed: &Bed) {
    assert_run_recovers(bed, "sigterm", "WaitForHost").dies_of(SIGTERM);
}

#[apply(on_both_runtimes)]
fn abort_leaves_the_name_of_the_kernel_in_flight(bed: &Bed) {
    assert_run_recovers(bed, "abort", "WaitForHost").dies_of(SIGABRT);
}

#[apply(on_both_runtimes)]
fn a_handler_that_raises_sigabrt_again_runs_once_and_ends_the_program(bed: &Bed) {
    let output = assert_run_recovers(bed, "abort-with-handler", "WaitForHost");
    assert_eq!(output.dies_of(SIGABRT).stdout, "handled\n");
}

#[apply(on_both_runtimes)]
fn the_system_call_to_exit_leaves_the_name_of_the_kernel_in_flight(bed: &Bed) {
    assert_run_recovers(bed, "exit_group", "WaitForHost").exits_with(7);
}

#[apply(on_both_runtimes)]
fn a_gpu_memory_fault_leaves_the_name_of_the_faulting_kernel(bed: &Bed) {
    assert_run_recovers(bed, "bad-address", "StoreTo").dies_of(SIGABRT);
}

/// A job whose last kernel runs for ever, once `stats` shows that kernel alone in flight.
fn stuck_job(bed: &Bed) -> Job {
    let command = bed.profile_hazard(&["die", "sigkill-at-end-of-input"]);
    // Tests that a shell started in the background would pass on an ignored SIGINT.
    let mut job = bed
        .through("env", &["--default-signal=INT"], &command)
        .start();
    job.wait_until("its last kernel", |job| job.stdout() == "running\n");
    job.wait_until("stats showed one kernel in flight", |_| {
        Stats::read(bed).unfinished == ["WaitForHost"]
    });
    job
}

#[apply(on_both_runtimes)]
fn stats_on_a_running_job_names_the_kernel_in_flight(bed: &Bed) {
    let job = stuck_job(bed);
    assert_in_flight(bed, "WaitForHost");
    job.finish().dies_of(SIGKILL);
    assert_in_flight(bed, "WaitForHost");
}

#[apply(on_both_runtimes)]
fn stats_names_the_kernel_in_flight_when_the_launcher_was_killed_too(bed: &Bed) {
    drop(stuck_job(bed));
    assert_eq!(bed.files("journals").len(), 1);
    assert_in_flight(bed, "WaitForHost");
}

#[apply(on_both_runtimes)]
fn ctrl_c_ends_the_program_and_the_launcher_still_reports(bed: &Bed) {
    let job = stuck_job(bed);
    job.signal_group(rustix::process::Signal::INT);
    job.finish().dies_of(SIGINT).says(&["WaitForHost"]);
    assert!(bed.files("journals").is_empty());
    assert_in_flight(bed, "WaitForHost");
}

#[apply(on_both_runtimes)]
fn exit_from_a_signal_handler_in_mid_submit_ends_the_program(bed: &Bed) {
    for _ in 0..10 {
        bed.profile_hazard(&["exit-in-handler"]).run().exits_with(7);
        let stats = Stats::read(bed);
        let accounted = stats.dispatches + stats.unfinished.len() as u64;
        assert!(accounted >= 1000 && stats.dropped <= 1, "{stats:?}");
    }
}

#[apply(on_both_runtimes)]
fn counters_that_a_crash_took_are_not_blamed_on_filters(bed: &Bed) {
    let mut command = bed.profile(&["--pmc", "SQ_WAVES"], HAZARD);
    let output = command.args(["die", "sigkill", "0"]).run();
    output.says(&["no dispatch has counters: a process that dies"]);
}
