//! A GPU that misbehaves, and names that are hard on formats.

use std::collections::BTreeMap;
use std::fs;

use libc::SIGABRT;
use serde_json::Value;

use crate::harness::*;

#[apply(on_both_runtimes)]
fn a_stalled_kernel_is_named_and_costs_no_later_one_its_record(bed: &Bed) {
    let mut command = bed.profile_hazard(&["runs", "overtake"]);
    let output = command.env("HSAPROF_SIM_STALL", "Step").run().success();
    output.says(&["in flight on queue 0", ": Step\n"]);
    let stats = Stats::read(bed);
    assert_eq!(stats.calls, [("DummyKernel".to_owned(), 3000)]);
    assert_eq!(stats.unfinished, ["Step"]);
}

#[apply(on_both_runtimes)]
fn kernels_that_complete_out_of_order_keep_their_own_records(bed: &Bed) {
    let mut command = bed.profile_hazard(&["runs", "unordered"]);
    let lines = Profile::take(bed, command.env("HSAPROF_SIM_REORDER", "1")).lines;
    assert!(lines.iter().map(|line| line.grid).eq(1..=5000));
    assert!(!lines.is_sorted_by_key(|line| line.end));
}

#[apply(on_both_runtimes)]
fn a_read_index_that_lags_by_an_eighth_of_the_ring_overflows_nothing(bed: &Bed) {
    // A signal on each kernel doubles its slots in the ring of 256.
    let mut command = bed.profile_hazard(&["signals", "distinct"]);
    command.env("HSAPROF_SIM_READ_LAG", "31");
    let profile = Profile::take(bed, command.env(KERNEL_NS, "20000"));
    assert_eq!(profile.lines.len(), 3000);
}

#[apply(on_both_runtimes)]
fn a_memory_fault_under_a_full_queue_leaves_every_kernel_by_name(bed: &Bed) {
    let mut command = bed.profile_hazard(&["batches"]);
    let output = command.env("HSAPROF_SIM_MEMORY_FAULT", "Step").run();
    output.dies_of(SIGABRT).says(&["in flight", "Step x"]);
    let stats = Stats::read(bed);
    assert!(!stats.complete && stats.dispatches + stats.dropped == 0);
    assert!(stats.unfinished.len() >= 1000, "{stats:?}");
}

#[apply(on_both_runtimes)]
fn a_queue_error_reaches_the_programs_callback_as_without_the_profiler(bed: &Bed) {
    let program = bed.c_program("sim_faults", &["-lhsa-runtime64"]);
    let statuses = |mut command: std::process::Command| {
        let command = command.arg("bad-packets").arg(dummy_code());
        command.run().success().stdout
    };
    let plain = statuses(bed.sim(&[], &program));
    assert_eq!(plain.lines().count(), 7);
    assert_eq!(statuses(bed.profile(&[], &program)), plain);
    let stats = Stats::read(bed);
    assert_eq!((stats.dispatches, stats.unfinished.len()), (7, 5));
}

#[apply(on_both_runtimes)]
fn a_queue_error_with_no_callback_leaves_the_name_of_its_kernel(bed: &Bed) {
    let mut command = bed.profile_hazard(&["runs", "held"]);
    let output = command.env("HSAPROF_SIM_QUEUE_ERROR", "Step").run();
    output.dies_of(SIGABRT).says(&[": Step x30\n"]);
}

#[apply(on_both_runtimes)]
fn no_kernel_begins_before_its_launch_on_a_clock_that_drifts(bed: &Bed) {
    let mut shifted = 0;
    for drift in ["-100000", "100000"] {
        let _ = fs::remove_dir_all(bed.path("out"));
        let mut command = bed.profile_hazard(&["runs", "paced"]);
        let profile = Profile::take(bed, command.env("HSAPROF_SIM_DRIFT_PPM", drift));
        assert_eq!(profile.lines.len(), 500);
        for it in &profile.lines {
            let times = [it.dispatch, it.begin, it.end, it.complete];
            assert!(times.is_sorted() && it.end - it.begin < 1000, "{it:?}");
        }
        shifted += profile.stats.json["shifted"].as_u64().unwrap();
    }
    assert!(shifted > 0);
}

/// The kernels of the Chrome trace in `out`, as starts and ends in ns by track.
fn timeline(bed: &Bed) -> BTreeMap<u64, Vec<(u64, u64)>> {
    let text = fs::read(&Profile::files(bed, ".json")[0]).unwrap();
    let trace: Value = serde_json::from_slice(&text).unwrap();
    let mut tracks = BTreeMap::<_, Vec<_>>::new();
    for event in trace["traceEvents"].as_array().unwrap() {
        if event["ph"] == "X" {
            let ns = |key| (event[key].as_f64().unwrap() * 1000.0).round() as u64;
            let track = tracks.entry(event["tid"].as_u64().unwrap()).or_default();
            track.push((ns("ts"), ns("ts") + ns("dur")));
        }
    }
    tracks
}

#[apply(on_both_runtimes)]
fn overlapping_stamps_are_kept_and_the_timeline_gives_each_its_duration(bed: &Bed) {
    for (overlap, least_tracks) in [("slight", 2), ("nested", 2), ("three-way", 3)] {
        let _ = fs::remove_dir_all(bed.path("out"));
        let mut command = bed.profile(&["-f", "json"], HAZARD);
        command.args(["runs", "held"]).env(KERNEL_NS, "20000");
        let lines = Profile::take(bed, command.env("HSAPROF_SIM_OVERLAP", overlap)).lines;
        assert!(lines.windows(2).any(|pair| pair[1].begin < pair[0].end));

        let mut tracks = timeline(bed);
        assert!(tracks.len() >= least_tracks, "{overlap}: {tracks:?}");
        for track in tracks.values_mut() {
            track.sort();
            assert!(track.is_sorted_by(|a, b| a.1 <= b.0), "{track:?}");
        }
        let mut drawn: Vec<_> = tracks
            .values()
            .flatten()
            .map(|span| span.1 - span.0)
            .collect();
        let mut measured: Vec<_> = lines.iter().map(|line| line.end - line.begin).collect();
        drawn.sort();
        measured.sort();
        assert_eq!(drawn, measured, "{overlap}");
    }
}

const FORMATS: [&str; 2] = ["-f", "csv,rocpd,json,pftrace,parquet"];

/// Formats that we read give `name` back, and the timelines hold it as it is.
fn assert_name_survives(bed: &Bed, name: &str) {
    let file = |ending| Profile::files(bed, ending).remove(0);
    for ending in [".hsaprof", "kernel_trace.csv", ".db", "_results.txt"] {
        let mut stats = bed.hsaprof(&["stats", "--json"]);
        let stats = stats.arg(file(ending)).run().success().stdout;
        let stats: Value = serde_json::from_str(&stats).unwrap();
        assert_eq!(stats["kernels"][0]["name"], name, "{ending}");
    }
    let trace: Value = serde_json::from_slice(&fs::read(file(".json")).unwrap()).unwrap();
    let events = trace["traceEvents"].as_array().unwrap();
    assert!(events.iter().any(|event| event["name"] == name));
    assert!(String::from_utf8_lossy(&fs::read(file(".pftrace")).unwrap()).contains(name));
}

#[apply(on_both_runtimes)]
fn names_with_commas_quotes_newlines_and_markup_survive(bed: &Bed) {
    for name in ["a,\"b\"\n'c';d", "x</script>y"] {
        let _ = fs::remove_dir_all(bed.path("out"));
        let mut command = bed.profile(&FORMATS, HAZARD);
        command.args(["rename", name]).run().success();
        assert_name_survives(bed, name);
    }
}

#[apply(on_both_runtimes)]
fn a_name_of_64_kib_survives(bed: &Bed) {
    let program = bed.hip_program("long_name", &[]);
    bed.profile(&FORMATS, program).run().success();
    assert_name_survives(bed, &"k".repeat(1 << 16));
}
