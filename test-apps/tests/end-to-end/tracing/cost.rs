//! What tracing may not cost. These are counts, not times.

use std::process::Command;

use super::markers::markers;
use crate::harness::*;

fn call_loop(bed: &Bed, kind: &str, count: u64) -> Command {
    let program = bed.c_program("call_loop", &["-lroctx64", "-lamdhip64", "-lhsa-runtime64"]);
    let mut command = bed.profile(&["--sys-trace"], program);
    command.args([kind, &count.to_string()]);
    command
}

/// Of the program, and then of the launcher, which has read the capture.
fn peaks_kib(bed: &Bed, mut command: Command) -> [u64; 2] {
    let reporter = bed.c_program("peak_memory", &["-shared", "-fPIC"]);
    let stderr = command.env("LD_PRELOAD", reporter).run().success().stderr;
    let peaks = stderr
        .lines()
        .filter_map(|line| line.strip_prefix("VmHWM:"));
    let peaks = peaks.map(|text| text.trim_end_matches("kB").trim().parse().unwrap());
    peaks.collect::<Vec<_>>().try_into().unwrap()
}

#[track_caller]
fn assert_flat(few: [u64; 2], many: [u64; 2]) {
    for (few, many) in few.into_iter().zip(many) {
        assert!(many < few + 4000, "{few} KiB, then {many} KiB");
    }
}

#[apply(on_both_runtimes)]
fn a_call_or_marker_allocates_nothing_and_none_is_lost(bed: &Bed) {
    let counter = bed.c_program("count_allocations", &["-shared", "-fPIC"]);
    for (kind, table) in [
        ("hip", "hip_calls"),
        ("hsa", "hsa_calls"),
        ("range", "ranges"),
    ] {
        let mut command = call_loop(bed, kind, 100_000);
        let stderr = command.env("LD_PRELOAD", &counter).run().success().stderr;
        let (_, rest) = stderr.split_once("allocations ").unwrap();
        let allocations: u32 = rest.lines().next().unwrap().parse().unwrap();
        assert!(allocations < 10, "{allocations} for {kind}");
        let json = Stats::read(bed).json;
        let calls = json[table]
            .as_array()
            .unwrap()
            .iter()
            .map(|row| row["calls"].as_u64());
        // HIP and the program ask the runtime for a few things as they start.
        assert!(
            (100_001..100_010).contains(&calls.flatten().max().unwrap()),
            "{json}"
        );
        assert_eq!(json["dropped_events"], 0);
    }
}

/// The benchmark does the same with ten million.
#[test]
fn memory_does_not_grow_with_the_number_of_calls() {
    Bed::test(Rocm::Installed, |bed| {
        let [few, many] =
            [100_000, 1_500_000].map(|count| peaks_kib(bed, call_loop(bed, "hsa", count)));
        assert_flat(few, many);
    });
}

#[apply(on_both_runtimes)]
fn threads_that_come_and_go_leave_no_buffers(bed: &Bed) {
    let [few, many] = ["10", "3000"].map(|count| {
        let mut command = markers(bed, &["--marker-trace"], "threads");
        command.arg(count);
        peaks_kib(bed, command)
    });
    assert_flat(few, many);
    assert_eq!(Stats::read(bed).json["ranges"][1]["calls"], 3000);
}
