//! Idle time, launches and copies.

use super::*;

const UPLOAD: &str = "MEMORY_COPY_HOST_TO_DEVICE";

fn steps(between: impl Fn(&mut Script) -> &mut Script) -> Script {
    script(|run| {
        run.repeat(10, |run| between(run.run(kernel("step", 10 * MS))));
    })
}

#[test]
fn idle_time_is_the_long_gaps_between_the_first_kernel_and_the_last() {
    let finding = steps(|run| run.wait(5 * MS)).only(Kind::Idle);
    assert_eq!(finding.saving_ns, 45 * MS);
    assert_eq!(finding.example_ns, Some([11 * MS, 16 * MS]));
    assert!(!finding.simulated);
    assert_says(&finding, "The GPU ran no kernel for 31% of the time");
    assert_says(
        &finding,
        "9 gaps, 45.00 ms in all, lie between two runs of step",
    );
    assert_says(&finding, "--sys-trace");
    assert!(!finding.evidence[0].contains("start-up"));
}

#[test]
fn a_gpu_that_is_busy_enough_copying_or_counting_is_not_idle() {
    let counting = steps(|run| run.count(&[("SQ_WAVES", 1.0)]).wait(5 * MS));
    let starting = script(|run| {
        run.copy(UPLOAD, 1 << 19, 20 * US).wait(900 * MS);
        run.run(kernel("a", MS)).run(kernel("b", MS));
    });
    let covered = script(|run| {
        run.run(kernel("long", 200 * MS)).now -= 200 * MS;
        run.repeat(10, |run| run.run(kernel("step", MS)).wait(15 * MS));
    });
    let copying = steps(|run| run.copy(UPLOAD, 100 << 20, 5 * MS));
    for run in [
        steps(|run| run.wait(MS)),
        counting,
        starting,
        covered,
        copying,
    ] {
        assert_eq!(run.kinds(), []);
    }
}

#[test]
fn a_gap_goes_to_the_outer_call_of_the_launching_thread_and_the_closest_range() {
    let run = steps(|run| {
        run.region("HSA_CORE_API", "hsa_signal_wait_scacquire", 2, 15 * MS);
        run.region("MARKER_CORE_API", "epoch", 1, 15 * MS);
        run.region("MARKER_CORE_API", "load batch", 1, 5 * MS);
        run.region("HIP_RUNTIME_API", "hipMalloc", 1, 4 * MS);
        run.region("HSA_AMD_EXT_API", "hsa_amd_memory_pool_allocate", 1, 3 * MS);
        run.wait(5 * MS)
    });
    let finding = run.only(Kind::Idle);
    let calls = "the host spent 36.00 ms in hipMalloc, 9.00 ms outside the traced calls.";
    assert_says(&finding, calls);
    assert_says(&finding, "100% of it falls in the range \"load batch\"");
    assert_says(&finding, "reuse the buffers");
}

#[test]
fn gaps_before_first_runs_are_start_up_and_kept_apart() {
    let warming = |ns| {
        script(|run| {
            run.run(kernel("fill", MS)).wait(ns);
            run.repeat(10, |run| run.run(kernel("step", 10 * MS)).wait(5 * MS));
        })
    };
    let found = warming(900 * MS).findings();
    assert_eq!(kinds(&found), [Kind::StartUp, Kind::Idle]);
    assert_eq!(
        [found[0].saving_ns, found[1].saving_ns],
        [900 * MS, 45 * MS]
    );
    assert_says(&found[0], "between fill and step");
    assert_says(
        &found[1],
        "45.00 ms of the 146.00 ms that remain of 1.05 s without 900.00 ms of start-up",
    );
    assert_eq!(warming(50 * MS).kinds(), [Kind::Idle]);
}

#[test]
fn waiting_in_the_queue_is_told_from_a_slow_host() {
    let queued = steps(|run| {
        run.last().submit_ns = 1;
        run.region("HIP_RUNTIME_API", "hipMemcpy", 1, 5 * MS);
        run.wait(5 * MS)
    });
    assert_says(&queued.only(Kind::Idle), "The kernels were queued");
}

#[test]
fn the_time_that_the_simulator_spends_on_a_kernel_is_not_idle() {
    let interpreted = |ns| {
        let run = steps(|run| {
            (run.last().submit_ns, run.last().complete_ns) = (run.now - 10 * MS, run.now + ns);
            run.wait(50 * MS)
        });
        run.simulated()
    };
    let mut queued = interpreted(MS);
    queued
        .dispatches()
        .for_each(|dispatch| dispatch.submit_ns = 1);
    assert_eq!(queued.kinds(), []);
    assert_eq!(interpreted(50 * MS).kinds(), []);
    let finding = interpreted(30 * MS).only(Kind::Idle);
    assert_eq!((finding.saving_ns, finding.simulated), (180 * MS, true));
    assert_says(
        &finding,
        "180.00 ms of the 280.00 ms that remain of 550.00 ms without 270.00 ms that the simulator took",
    );
}

#[test]
fn many_tiny_kernels_with_longer_gaps_are_launch_bound() {
    let run = |count, ns, gap_ns| {
        script(|run| {
            run.repeat(count, |run| run.run(kernel("add", ns)).wait(gap_ns));
        })
    };
    let finding = run(1000, 2 * US, 8 * US).only(Kind::LaunchBound);
    assert_eq!(finding.saving_ns, 999 * 8 * US);
    assert_says(
        &finding,
        "1,000 kernels of 2.00 us on average ran 8.00 us apart",
    );

    let mut dwarfed = run(1000, 2 * US, 8 * US);
    dwarfed.run(kernel("solve", 500 * MS));
    let (few, close, long) = (
        run(50, US, 8 * US),
        run(999, 5 * US, US),
        run(999, 40 * US, 50 * US),
    );
    for run in [dwarfed, few, close, long] {
        assert_eq!(run.kinds(), []);
    }
}

#[test]
fn large_copies_below_the_speed_of_any_link_are_slow() {
    let run = |name, ns| steps(|run| run.copy(name, 8_000_000, ns));
    let finding = run("CopyDeviceToHost", 4 * MS).only(Kind::SlowCopies);
    assert_eq!(finding.saving_ns, 40 * MS - 80_000_000 / 64);
    assert_says(&finding, "only 2.0 GB/s");
    let simulated = run(UPLOAD, 4 * MS).simulated();
    for run in [
        run(UPLOAD, 700 * US),
        run("CopyHostToHost", 4 * MS),
        simulated,
    ] {
        assert_eq!(run.kinds(), []);
    }
}

#[test]
fn many_tiny_copies_cost_their_time_and_their_gaps() {
    let run = |name, count, bytes| {
        steps(|run| run.repeat(count, |run| run.wait(15 * US).copy(name, bytes, 5 * US)))
    };
    let finding = run(UPLOAD, 100, 8).only(Kind::TinyCopies);
    assert_eq!(finding.saving_ns, 20 * MS);
    assert_says(&finding, "1,000 copies move only 8 bytes each");
    for run in [
        run(UPLOAD, 15, 8),
        run(UPLOAD, 100, 100_000),
        run("FillBuffer", 100, 8),
    ] {
        assert_eq!(run.kinds(), []);
    }
}

#[test]
fn repeated_copies_that_outlast_the_kernels_dominate() {
    let finding = steps(|run| run.copy(UPLOAD, 1 << 30, 30 * MS)).only(Kind::CopyBound);
    assert_eq!(finding.saving_ns, 300 * MS);
    let overlapped = steps(|run| {
        run.now -= 10 * MS;
        run.copy(UPLOAD, 1 << 30, 15 * MS)
    });
    let once = script(|run| {
        run.copy(UPLOAD, 1 << 30, 30 * MS).run(kernel("a", MS));
    });
    assert_eq!((overlapped.kinds(), once.kinds()), (vec![], vec![]));
}

#[test]
fn copies_without_sizes_are_tiny_by_their_duration() {
    let run = |ns| steps(|run| run.repeat(100, |run| run.wait(15 * US).copy(UPLOAD, 0, ns)));
    assert_says(
        &run(5 * US).only(Kind::TinyCopies),
        "1,000 copies take only 5.00 us each",
    );
    assert_eq!(run(50 * US).kinds(), []);
}

#[test]
fn gaps_between_the_runtimes_copies_before_the_first_kernel_are_start_up() {
    let run = script(|run| {
        run.repeat(40, |run| {
            run.run(kernel("__amd_rocclr_copyBuffer", 5 * US))
                .wait(4 * MS)
        });
        run.repeat(500, |run| run.run(kernel("step", 100 * US)));
    });
    assert_eq!(run.only(Kind::StartUp).saving_ns, 160 * MS);
}

#[test]
fn a_kernel_covers_its_gaps_however_late_its_record_comes() {
    let run = script(|run| {
        run.repeat(20_000, |run| run.run(kernel("step", MS)).wait(MS))
            .now = MS;
        run.run(kernel("step", 10_000 * MS));
    });
    let finding = run.only(Kind::Idle);
    assert_eq!(finding.saving_ns, 14_999 * MS);
    assert_eq!(run.stats().gpu_time[0].idle_ns, finding.saving_ns);
}

#[test]
fn dispatches_that_were_dropped_or_paused_leave_no_idle_time() {
    let mut dropped = steps(|run| run.wait(5 * MS));
    dropped.process.outcome.dropped = 1;
    assert_eq!(dropped.kinds(), []);
    assert!(dropped.stats().finding_limits[0].contains("dispatches are missing"));

    // The record of a pause can come at any point.
    let mut paused = steps(|run| run.wait(5 * MS));
    let pause = Span::new(paused.now, paused.now + 9000 * MS);
    paused
        .wait(9000 * MS)
        .run(kernel("step", MS))
        .process
        .records
        .push(Record::Pause(pause));
    assert_eq!(paused.only(Kind::Idle).saving_ns, 45 * MS);
    let time = &paused.stats().gpu_time[0];
    assert_eq!(
        [time.busy_ns, time.idle_ns, time.paused_ns],
        [101 * MS, 50 * MS, 9000 * MS]
    );
}
