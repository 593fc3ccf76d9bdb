//! Idle time, launches and copies.

use super::*;

const UPLOAD: &str = "MEMORY_COPY_HOST_TO_DEVICE";

fn steps(between: impl Fn(&mut Script) -> &mut Script) -> Script {
    script(|it| {
        it.repeat(10, |it| between(it.run(kernel("step", 10 * MS))));
    })
}

#[test]
fn idle_time_is_the_long_gaps_between_the_first_kernel_and_the_last() {
    let finding = steps(|it| it.wait(5 * MS)).only(Kind::Idle);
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
    let counting = steps(|it| it.count(&[("SQ_WAVES", 1.0)]).wait(5 * MS));
    let starting = script(|it| {
        it.copy(UPLOAD, 1 << 19, 20 * US).wait(900 * MS);
        it.run(kernel("a", MS)).run(kernel("b", MS));
    });
    let covered = script(|it| {
        it.run(kernel("long", 200 * MS)).now -= 200 * MS;
        it.repeat(10, |it| it.run(kernel("step", MS)).wait(15 * MS));
    });
    let copying = steps(|it| it.copy(UPLOAD, 100 << 20, 5 * MS));
    for run in [
        steps(|it| it.wait(MS)),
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
    let run = steps(|it| {
        it.region("HSA_CORE_API", "hsa_signal_wait_scacquire", 2, 15 * MS);
        it.region("MARKER_CORE_API", "epoch", 1, 15 * MS);
        it.region("MARKER_CORE_API", "load batch", 1, 5 * MS);
        it.region("HIP_RUNTIME_API", "hipMalloc", 1, 4 * MS);
        it.region("HSA_AMD_EXT_API", "hsa_amd_memory_pool_allocate", 1, 3 * MS);
        it.wait(5 * MS)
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
        script(|it| {
            it.run(kernel("fill", MS)).wait(ns);
            it.repeat(10, |it| it.run(kernel("step", 10 * MS)).wait(5 * MS));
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
        "45.00 ms of the 146.00 ms that remain without start-up",
    );
    assert_eq!(warming(50 * MS).kinds(), [Kind::Idle]);
}

#[test]
fn waiting_in_the_queue_is_told_from_a_slow_host() {
    let queued = steps(|it| {
        it.last().submit_ns = 1;
        it.wait(5 * MS)
    });
    assert_says(&queued.only(Kind::Idle), "The kernels were queued");
}

#[test]
fn the_time_that_the_simulator_spends_on_a_kernel_is_not_idle() {
    let interpreted = |ns| {
        let run = steps(|it| {
            it.last().complete_ns = it.now + ns;
            it.wait(50 * MS)
        });
        run.simulated()
    };
    let mut queued = interpreted(MS);
    (queued.process.dispatches.iter_mut()).for_each(|it| it.submit_ns = 1);
    assert_eq!(queued.kinds(), []);
    assert_eq!(interpreted(50 * MS).kinds(), []);
    let finding = interpreted(30 * MS).only(Kind::Idle);
    assert_eq!((finding.saving_ns, finding.simulated), (180 * MS, true));
    assert_says(&finding, "180.00 ms of the 280.00 ms");
}

#[test]
fn many_tiny_kernels_with_longer_gaps_are_launch_bound() {
    let run = |count, ns, gap_ns| {
        script(|it| {
            it.repeat(count, |it| it.run(kernel("add", ns)).wait(gap_ns));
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
    let run = |name, ns| steps(|it| it.copy(name, 8_000_000, ns));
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
        steps(|it| it.repeat(count, |it| it.wait(15 * US).copy(name, bytes, 5 * US)))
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
    let finding = steps(|it| it.copy(UPLOAD, 1 << 30, 30 * MS)).only(Kind::CopyBound);
    assert_eq!(finding.saving_ns, 300 * MS);
    let overlapped = steps(|it| {
        it.now -= 10 * MS;
        it.copy(UPLOAD, 1 << 30, 15 * MS)
    });
    let once = script(|it| {
        it.copy(UPLOAD, 1 << 30, 30 * MS).run(kernel("a", MS));
    });
    assert_eq!((overlapped.kinds(), once.kinds()), (vec![], vec![]));
}
