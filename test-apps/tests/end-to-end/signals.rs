//! The program's own completion signals mean what they mean without the profiler.

use crate::harness::*;

const DURATION: u64 = 20_000;
/// The runtime converts ticks anew for each caller, so two readings may differ a little.
const TOLERANCE: u64 = DURATION / 10;

/// Runs `hazard signals`, and compares the times that the program read with those recorded.
fn assert_times(bed: &Bed, how: &str, kernels: usize, readings: usize) {
    let mut command = bed.profile_hazard(&["signals", how]);
    let profile = Profile::take(bed, command.env(KERNEL_NS, DURATION.to_string()));
    let rows = profile.rows();
    assert_eq!((profile.lines.len(), rows.len()), (kernels, readings));
    for [index, begin, end] in rows {
        let line = &profile.lines[index as usize];
        let pairs = [
            (begin, line.begin),
            (end, line.end),
            (end - begin, DURATION),
        ];
        assert!(
            pairs.iter().all(|(a, b)| a.abs_diff(*b) < TOLERANCE),
            "the program read {begin}..{end} for {line:?}"
        );
    }
}

#[apply(on_both_runtimes)]
fn a_reused_signal_gives_each_kernels_times(bed: &Bed) {
    assert_times(bed, "reused", 100, 100);
}

#[apply(on_both_runtimes)]
fn a_shared_signal_counts_down_and_gives_the_last_kernels_times(bed: &Bed) {
    assert_times(bed, "shared", 100, 1);
}

#[apply(on_both_runtimes)]
fn thousands_of_signals_each_keep_their_kernels_times(bed: &Bed) {
    assert_times(bed, "distinct", 3000, 3000);
}

#[apply(on_both_runtimes)]
fn a_signal_reused_on_a_barrier_forgets_the_kernels_times(bed: &Bed) {
    assert_times(bed, "reused-on-barrier", 1, 1);
}

#[apply(on_both_runtimes)]
fn a_kernel_keeps_its_times_when_later_packets_join_its_signal(bed: &Bed) {
    assert_times(bed, "joined", 2, 1);
}

#[apply(on_both_runtimes)]
fn a_joined_signal_completes_on_a_gpu_that_gives_no_ticks(bed: &Bed) {
    let bad_runtime = bed.c_program("bad_runtime", &["-shared", "-fPIC"]);
    let tools = format!("{} {}", bad_runtime.display(), library().display());
    let mut command = bed.sim(&[], HAZARD);
    command.args(["signals", "joined-unread"]);
    command.envs([("HSA_TOOLS_LIB", &*tools), ("BAD", "profiling-bit")]);
    command.run().success().says(&["no valid timestamps"]);
}

#[apply(on_both_runtimes)]
fn a_signal_that_is_raised_behind_our_back_gives_each_kernels_times(bed: &Bed) {
    assert_times(bed, "raised-unseen", 100, 100);
}

/// Each kernel of a batch begins before any has ended.
#[apply(on_both_runtimes)]
fn kernels_overlap_whether_they_have_a_signal_each_or_share_one(bed: &Bed) {
    let mut command = bed.profile_hazard(&["signals", "overlapping"]);
    let lines = Profile::take(bed, command.env(KERNEL_NS, "500000000")).lines;
    assert_eq!(lines.len(), 32);
    for batch in lines.chunks(16) {
        let last_begin = batch.iter().map(|line| line.begin).max();
        assert!(
            last_begin < batch.iter().map(|line| line.end).min(),
            "{batch:?}"
        );
    }
}

#[apply(on_runtimes)]
#[runtimes(installed, rocm_6_3, rocm_7)]
fn hip_events_span_their_kernel(bed: &Bed) {
    // Long enough that no accident of scheduling can stand in for it.
    let duration = 200_000_000;
    let mut command = bed.profile(&[], bed.hip_program("events", &[]));
    let profile = Profile::take(bed, command.env(KERNEL_NS, duration.to_string()));
    let [[attached], [surrounded]] = profile.rows()[..] else {
        panic!("expected two times: {}", profile.stdout);
    };
    assert!(
        attached.min(surrounded) > duration - TOLERANCE,
        "{attached} and {surrounded} ns"
    );
    // HIP 5.2 and 7.2 read long even with no profiler.
    if bed.rocm.release().0 == 6 {
        assert!(attached < duration + TOLERANCE, "{attached} ns");
    }
}
