//! Processes that end without their exit handlers, or pull files and the runtime from under us.

use std::fs;
use std::process::Command;

use hsaprof_capture::read_traced;
use hsaprof_capture::tracing::Event;

use crate::harness::*;

fn ending(bed: &Bed, options: &[&str], how: &str) -> Command {
    let _ = fs::remove_dir_all(bed.path("out"));
    let program = bed.c_program("endings", &["-lroctx64", "-lhsa-runtime64"]);
    let mut command = bed.profile(&[&["--marker-trace"], options].concat(), program);
    command.arg(how).arg(dummy_code());
    command
}

/// Every kernel has its times, and its counters if any has, and the one range is there once.
#[track_caller]
fn assert_whole(bed: &Bed, kernels: u64) {
    Stats::read(bed).assert_nothing_lost();
    let (mut counted, mut ranges) = (0, 0);
    let capture = read_traced(
        &Profile::files(bed, ".hsaprof")[0],
        |catalog, dispatch| counted += u64::from(catalog.counters_of(dispatch).is_some()),
        |_, event| ranges += u64::from(matches!(event, Event::Marker(_))),
    );
    let capture = capture.unwrap();
    let is_counting = !capture.catalog.counter_sets.is_empty();
    assert_eq!(
        (capture.finished, counted, ranges),
        (kernels, kernels * u64::from(is_counting), 1)
    );
    assert_eq!(capture.catalog.tracing.open_ranges, []);
}

#[apply(on_both_runtimes)]
fn every_way_to_exit_or_exec_leaves_a_whole_capture(bed: &Bed) {
    for how in [
        "_Exit",
        "quick_exit",
        "execv",
        "execvp",
        "fexecve",
        "execlp",
        "execle",
    ] {
        ending(bed, &[], how).run().exits_with(7);
        assert_whole(bed, 300);
    }
    for how in ["_exit", "execve"] {
        ending(bed, &["--pmc", "SQ_WAVES"], how).run().exits_with(7);
        assert_whole(bed, 300);
    }
}

/// Its queue is alive, and its last kernel has only just ended.
#[apply(on_both_runtimes)]
fn kernels_that_end_right_before_the_runtime_shuts_down_have_their_times(bed: &Bed) {
    for options in [&[][..], &["--pmc", "SQ_WAVES"]] {
        ending(bed, options, "shut-down").run().exits_with(7);
        assert_whole(bed, 300);
    }
}

#[apply(on_both_runtimes)]
fn recording_goes_on_after_an_exec_that_failed_or_was_a_childs(bed: &Bed) {
    for (how, kernels) in [("failed-exec", 601), ("vfork", 600)] {
        ending(bed, &[], how).run().exits_with(7);
        assert_whole(bed, kernels);
    }
}

#[apply(on_both_runtimes)]
fn a_signal_handler_can_call_exit_at_any_moment(bed: &Bed) {
    for _ in 0..5 {
        ending(bed, &[], "handler").run().exits_with(7);
        let stats = Stats::read(bed);
        assert!(
            stats.dispatches + stats.unfinished.len() as u64 >= 300,
            "{stats:?}"
        );
    }
}

#[apply(on_both_runtimes)]
fn multiprocessing_workers_lose_nothing(bed: &Bed) {
    let mut command = bed.profile(&[], "python3");
    command.arg(repository().join("test-apps/python/workers.py"));
    command
        .arg(format!("libamdhip64.so.{}", bed.rocm.release().0))
        .run()
        .success();
    let stats = Stats::read(bed);
    stats.assert_nothing_lost();
    assert_eq!((stats.processes, stats.calls_of("fillBuffer")), (4, 2000));
}

#[apply(on_both_runtimes)]
fn the_ranges_that_were_open_at_a_sigkill_are_named(bed: &Bed) {
    let mut job = ending(bed, &[], "sigkill").start();
    job.wait_until("its ranges were open", |job| job.stdout() == "open\n");
    let capture = Profile::files(bed, ".hsaprof").remove(0);
    let read = || hsaprof_capture::read(&capture, |_, _| {}).unwrap().catalog;
    job.wait_until("they were written", |_| {
        read().tracing.open_ranges.len() == 2
    });
    let pid = rustix::process::Pid::from_raw(read().process.pid as i32).unwrap();
    rustix::process::kill_process(pid, rustix::process::Signal::KILL).unwrap();
    job.finish()
        .dies_of(libc::SIGKILL)
        .says(&["whole", "inner"]);
}

#[apply(on_both_runtimes)]
fn a_file_that_takes_the_number_of_our_descriptor_is_untouched(bed: &Bed) {
    ending(bed, &["--pmc", "SQ_WAVES"], "descriptors")
        .run()
        .exits_with(7);
    assert_eq!(fs::read(bed.path("mine")).unwrap(), b"mine");
    assert_whole(bed, 600);
}

/// The runtime frees the signal of a copy while the writer is stuck for longer than we wait.
#[apply(on_runtimes)]
#[runtimes(rocm_7)]
fn a_writer_that_outlasts_the_runtime_leaves_it_alone(bed: &Bed) {
    let program = bed.c_program("late_writer", &["-rdynamic", "-lhsa-runtime64"]);
    let output = bed
        .profile(&["--memory-copy-trace"], program)
        .arg(dummy_code())
        .run()
        .success();
    output.says(&["could not be written in time"]);
    let stats = Stats::read(bed);
    assert_eq!(
        (stats.dispatches, &stats.json["copies"][0]["copies"]),
        (1, &1.into())
    );
}
