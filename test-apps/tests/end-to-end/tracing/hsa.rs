//! HSA's calls, copies and allocations, from programs that use no HIP.

use serde_json::json;

use super::Traced;
use crate::harness::*;

#[apply(on_both_runtimes)]
fn a_kernel_is_linked_to_the_call_that_reserved_its_packet(bed: &Bed) {
    let mut command = bed.profile(&["--hsa-trace"], SUBMIT_LOOP);
    command.args(["500", "100"]).run().success();
    let traced = Traced::read(bed);
    let launches = traced.launches();
    assert_eq!(launches.len(), 501);
    assert!(
        launches
            .iter()
            .all(|launch| launch.contains(" from hsa_queue_add_write_index")),
        "{launches:?}"
    );
    let counts = ["hsa_queue_create", "hsa_executable_freeze", "hsa_shut_down"];
    assert_eq!(counts.map(|name| traced.calls_of(name)), [1, 2, 1]);
}

#[apply(on_runtimes)]
#[runtimes(installed, rocm_6_3, rocm_7)]
fn each_copy_has_its_own_times_however_its_signal_is_used(bed: &Bed) {
    let program = bed.c_program("copies", &["-lhsa-runtime64"]);
    let options = [
        "--memory-copy-trace",
        "--memory-allocation-trace",
        "-f",
        "csv",
    ];
    let output = bed.profile(&options, program).run().success();
    let traced = Traced::read(bed);
    let sizes: Vec<_> = traced.copies.iter().map(|copy| copy.bytes).collect();
    let rest = [1 << 20, 100_000, 200_000, 300_000, 4000, 8000, 64, 2000];
    assert_eq!(sizes, [&[1000; 200][..], &rest].concat());

    // The program gets the times that were recorded. Its clock may count in tens of nanoseconds.
    for (bytes, duration_ns) in output
        .stdout
        .lines()
        .filter_map(|line| line.split_once(' '))
    {
        let copy = traced
            .copies
            .iter()
            .find(|copy| copy.bytes.to_string() == bytes);
        let (ours, theirs) = (copy.unwrap().duration_ns, duration_ns.parse().unwrap());
        assert!(
            ours > 0 && ours.abs_diff(theirs) <= 20 + ours / 100,
            "{ours} {theirs}"
        );
    }
    assert_eq!(output.stdout.lines().count(), 2);
    let totals = &traced.capture.catalog.tracing;
    let untimed = u64::from(bed.rocm.release() == (5, 2));
    let counts = [
        totals.relayed_copies,
        totals.unfinished_copies,
        totals.untimed_copies,
    ];
    assert_eq!(counts, [4, 0, untimed]);

    let stats = Stats::read(bed).json;
    let row = |direction: &str| {
        let mut rows = stats["copies"].as_array().unwrap().iter();
        let row = rows.find(|row| row["direction"] == format!("MEMORY_COPY_{direction}"));
        row.map(|row| [row["copies"].clone(), row["bytes"].clone()])
            .unwrap()
    };
    assert_eq!(row("HOST_TO_DEVICE"), [206, 812_000 + (1 << 20)]);
    assert_eq!(
        [row("DEVICE_TO_HOST"), row("HOST_TO_HOST")],
        [[1, 2000], [1, 64]]
    );
    let keys = [
        "agent",
        "allocations",
        "frees",
        "peak_bytes",
        "unfreed_bytes",
    ];
    let memory = [0, 1].map(|row| keys.map(|key| stats["memory"][row][key].clone()));
    let expected = json!([
        ["CPU 0", 1, 1, 1 << 20, 0],
        ["GPU 0", 2, 1, 5 << 20, 1 << 20]
    ]);
    assert_eq!(json!(memory), expected);
    // A program with no kernel still gets its summary and its files.
    output.says(&["host to device", "copies that share a signal"]);
    assert_eq!(Profile::files(bed, "memory_copy_trace.csv").len(), 1);
}

#[apply(on_both_runtimes)]
fn time_between_kernels_is_idle_if_copies_were_traced(bed: &Bed) {
    for (option, is_unknown) in [("--hsa-trace", true), ("--memory-copy-trace", false)] {
        bed.profile(&[option], SUBMIT_LOOP)
            .args(["2", "1"])
            .run()
            .success();
        let text = bed.hsaprof(&["stats", "out"]).run().success().stdout;
        assert!(text.contains("Idle"), "{text}");
        assert_eq!(text.contains("Idle or copying"), is_unknown, "{text}");
    }
}
