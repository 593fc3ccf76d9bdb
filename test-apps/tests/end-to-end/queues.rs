//! Queues under strain: every kernel runs, and is recorded once, as its submitter made it.

use std::collections::{BTreeMap, BTreeSet};

use crate::harness::*;

fn count(bed: &Bed, hazard: &[&str]) -> usize {
    Profile::take(bed, &mut bed.profile_hazard(hazard))
        .lines
        .len()
}

/// Runs `hazard flood`, whose kernels are slow enough for the queue to fill.
fn assert_submitters(bed: &Bed, how: &str, threads: usize) -> Profile {
    let profile = Profile::take(
        bed,
        bed.profile_hazard(&["flood", how]).env(KERNEL_NS, "5000"),
    );
    let mut calls: BTreeMap<_, _> = profile
        .rows()
        .into_iter()
        .map(|[index, tid, before, after]| (index, (tid, before..=after)))
        .collect();
    assert_eq!(profile.lines.len(), 20_000);
    for line in &profile.lines {
        let (tid, call) = calls
            .remove(&line.queue_index)
            .expect("each index is recorded once");
        assert_eq!(line.tid, tid, "{line:?}");
        assert!(
            call.contains(&line.dispatch),
            "{line:?} was submitted within {call:?}"
        );
    }
    assert_eq!(
        profile
            .lines
            .iter()
            .map(|line| line.tid)
            .collect::<BTreeSet<_>>()
            .len(),
        threads
    );
    profile
}

#[apply(on_both_runtimes)]
fn unsynchronised_kernels_keep_their_thread_and_submit_time(bed: &Bed) {
    assert_submitters(bed, "one-thread", 1);
}

#[apply(on_both_runtimes)]
fn a_queue_20000_deep_keeps_threads_and_submit_times(bed: &Bed) {
    let lines = assert_submitters(bed, "deep", 1).lines;
    assert!(lines[19_999].dispatch < lines[0].begin);
}

#[apply(on_both_runtimes)]
fn four_threads_on_a_small_queue_keep_their_threads_and_submit_times(bed: &Bed) {
    assert_submitters(bed, "four-threads", 4);
}

#[apply(on_both_runtimes)]
fn a_producer_that_stores_the_write_index_is_recorded(bed: &Bed) {
    assert_submitters(bed, "store", 1);
}

#[apply(on_both_runtimes)]
fn producers_that_compare_and_swap_the_write_index_are_recorded(bed: &Bed) {
    assert_submitters(bed, "cas", 4);
}

#[apply(on_both_runtimes)]
fn a_million_kernels_with_no_wait_are_all_recorded(bed: &Bed) {
    bed.hsaprof(&[
        "run",
        "--sim",
        "-d",
        "out",
        "--",
        SUBMIT_LOOP,
        "1000000",
        "1000000",
    ])
    .run()
    .success();
    let stats = Stats::read(bed);
    stats.assert_nothing_lost();
    assert_eq!(stats.calls_of("DummyKernel"), 1_000_001);
}

#[apply(on_both_runtimes)]
fn a_thousand_packets_behind_one_doorbell_run_in_order_across_the_rings_end(bed: &Bed) {
    let lines = Profile::take(bed, &mut bed.profile_hazard(&["batches"])).lines;
    assert!(lines.iter().map(|line| line.queue_index).eq(0..20_000));
    assert!(lines.is_sorted_by_key(|line| line.begin));
}

#[apply(on_both_runtimes)]
fn the_smallest_ring_can_fill_behind_a_barrier_that_the_host_releases(bed: &Bed) {
    assert_eq!(count(bed, &["full-ring", "64"]), 3 * 63);
}

#[apply(on_both_runtimes)]
fn a_large_ring_can_fill_behind_a_barrier_that_the_host_releases(bed: &Bed) {
    assert_eq!(count(bed, &["full-ring", "16384"]), 3 * 16_383);
}

#[apply(on_both_runtimes)]
fn long_runs_of_barriers_do_not_stall_a_queue(bed: &Bed) {
    let lines = Profile::take(bed, &mut bed.profile_hazard(&["barriers"])).lines;
    let indices: Vec<_> = lines.iter().map(|line| line.queue_index).collect();
    assert_eq!(indices, [0, 10_001, 20_002]);
}

#[apply(on_both_runtimes)]
fn one_kernel_can_outlive_19999_later_ones(bed: &Bed) {
    let lines = Profile::take(bed, &mut bed.profile_hazard(&["long-kernel"])).lines;
    assert_eq!(lines.len(), 20_000);
    let (long, last) = (&lines[0], &lines[19_999]);
    assert_eq!([&long.name, &last.name], ["WaitForHost.kd", "StoreTo.kd"]);
    assert!(
        long.begin <= lines[1].begin && last.begin <= long.complete,
        "{long:?} {last:?}"
    );
}

#[apply(on_both_runtimes)]
fn queues_can_come_and_go_while_another_thread_submits(bed: &Bed) {
    let mut kernels_by_queue = BTreeMap::new();
    for line in Profile::take(bed, &mut bed.profile_hazard(&["queue-churn"])).lines {
        *kernels_by_queue.entry(line.queue_id).or_insert(0) += 1;
    }
    assert!(kernels_by_queue.keys().copied().eq(0..101));
    let mut kernels: Vec<_> = kernels_by_queue.into_values().collect();
    kernels.sort();
    assert_eq!(kernels, [&[20; 100][..], &[10_000]].concat());
}

#[apply(on_runtimes)]
#[runtimes(installed, rocm_6_3, rocm_7)]
fn kernels_on_the_cooperative_queue_are_recorded(bed: &Bed) {
    assert_eq!(count(bed, &["cooperative"]), 2000);
}

#[apply(on_both_runtimes)]
fn eight_gpus_can_finish_in_reverse_order(bed: &Bed) {
    let profile = Profile::take(bed, bed.profile(&["--sim-gpus", "8"], HAZARD).arg("gpus"));
    let recorded: Vec<_> = profile.lines.iter().map(|line| [line.gpu_id]).collect();
    assert_eq!(recorded.len(), 8);
    assert_eq!(recorded, profile.rows());
}

/// Runs `hazard reload`, whose kernels are named after their grid size.
fn assert_names(bed: &Bed, threads: usize) {
    let lines = Profile::take(
        bed,
        &mut bed.profile_hazard(&["reload", &threads.to_string()]),
    )
    .lines;
    assert_eq!(lines.len(), 3 * 25 * threads);
    for line in &lines {
        assert_eq!(line.name, format!("Kernel{:05}.kd", line.grid));
    }
    let addresses: BTreeSet<_> = lines.iter().map(|line| line.object).collect();
    assert!(
        addresses.len() < 25 * threads,
        "the runtime reused no address"
    );
}

#[apply(on_both_runtimes)]
fn a_reused_code_address_has_the_name_it_had_at_submission(bed: &Bed) {
    assert_names(bed, 1);
}

#[apply(on_both_runtimes)]
fn eight_threads_can_load_code_and_dispatch_at_once(bed: &Bed) {
    assert_names(bed, 8);
}

/// Older runtimes hand over one packet at a time.
#[apply(on_runtimes)]
#[runtimes(rocm_7)]
fn a_runtime_that_hands_over_batches_gets_none_longer_than_256(bed: &Bed) {
    let shim = bed.c_program("longest_batch", &["-shared", "-fPIC"]);
    let tools = format!("{} {}", shim.display(), library().display());
    for (hazard, lines, longest) in [("batches", 20_000, "256"), ("barrier-batches", 0, "28")] {
        let mut command = bed.bare_hazard(&[hazard]);
        command.env("HSA_TOOLS_LIB", &tools);
        let output = command
            .run()
            .success()
            .says(&[&format!("longest batch {longest}\n")]);
        assert_eq!(output.stdout.lines().count(), lines);
    }
}

#[apply(on_both_runtimes)]
fn a_kernel_with_a_signal_can_wait_for_a_later_packet_of_its_queue(bed: &Bed) {
    assert_eq!(count(bed, &["side-by-side", "signal-then-releaser"]), 6);
}

#[apply(on_both_runtimes)]
fn a_kernel_with_a_signal_does_not_hold_up_a_marker(bed: &Bed) {
    assert_eq!(count(bed, &["side-by-side", "signal-then-marker"]), 3);
}

#[apply(on_both_runtimes)]
fn a_kernels_signal_does_not_wait_for_an_earlier_kernel(bed: &Bed) {
    assert_eq!(count(bed, &["side-by-side", "behind-a-waiter"]), 6);
}

#[apply(on_both_runtimes)]
fn kernels_that_run_together_can_share_a_signal(bed: &Bed) {
    assert_eq!(count(bed, &["side-by-side", "shared-signal"]), 12);
}

#[apply(on_both_runtimes)]
fn more_kernels_than_the_gate_admits_can_run_together(bed: &Bed) {
    assert_eq!(count(bed, &["side-by-side", "crowd"]), 93);
}

#[apply(on_both_runtimes)]
fn a_producer_that_advances_the_write_index_itself_is_recorded(bed: &Bed) {
    assert_eq!(count(bed, &["direct"]), 5000);
}

#[apply(on_both_runtimes)]
fn such_a_producer_can_take_turns_with_the_write_index_calls(bed: &Bed) {
    assert_eq!(count(bed, &["direct", "mixed"]), 5000);
}

/// One often publishes a packet in the moment before the runtime, rung by the other, looks at it.
#[apply(on_both_runtimes)]
fn two_such_producers_lose_no_kernel(bed: &Bed) {
    assert_eq!(count(bed, &["direct", "two", "64"]), 20_000);
}

/// Runs `hazard direct`, with a sleep in that moment.
fn with_late_doorbells(bed: &Bed, arguments: &[&str], variables: &[(&str, &str)]) -> Stats {
    let shim = bed.c_program("late_doorbell", &["-shared", "-fPIC"]);
    let tools = format!("{} {}", shim.display(), library().display());
    let mut command = bed.bare_hazard(&["direct"]);
    command.args(arguments).envs(variables.iter().copied());
    command.env("HSA_TOOLS_LIB", tools);
    command.env("HSAPROF_OUTPUT_DIR", "out").run().success();
    let stats = Stats::read(bed);
    stats.assert_nothing_lost();
    stats
}

#[apply(on_both_runtimes)]
fn kernels_that_slip_past_the_gate_do_not_overflow_a_small_ring(bed: &Bed) {
    let stats = with_late_doorbells(bed, &["two", "64"], &[(KERNEL_NS, "10000")]);
    assert_eq!(stats.dispatches, 20_000);
}

#[apply(on_both_runtimes)]
fn kernels_that_slip_past_the_gate_of_a_large_ring_are_all_recorded(bed: &Bed) {
    let stats = with_late_doorbells(bed, &["two", "16384"], &[]);
    assert_eq!(stats.dispatches, 20_000);
}

#[apply(on_both_runtimes)]
fn kernels_that_slip_past_the_gate_get_their_counters(bed: &Bed) {
    with_late_doorbells(bed, &["two-waiting"], &[("HSAPROF_PMC", "SQ_WAVES")]);
    let query = "SELECT count(*) AS counted FROM counters_collection";
    let output = bed
        .hsaprof(&["query", "--json", "out", "--sql", query])
        .run();
    let rows: serde_json::Value = serde_json::from_str(&output.success().stdout).unwrap();
    assert_eq!(rows[0]["counted"], 1000);
}

#[apply(on_both_runtimes)]
fn the_signal_of_a_kernel_that_has_not_started_is_left_alone(bed: &Bed) {
    assert_eq!(count(bed, &["side-by-side", "not-started"]), 6);
}
