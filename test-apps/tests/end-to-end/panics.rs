//! A panic in the library stops recording, says so once, and lets the program go on.

use crate::harness::*;

const MESSAGE: &str = "recording has stopped on an internal error";

/// Each hazard checks its own results, and would overflow the hardware ring without a gate.
fn assert_survives(bed: &Bed, place: &str, hazards: &[&[&str]]) {
    for hazard in hazards {
        let mut command = bed.bare_hazard(hazard);
        command.env("HSA_TOOLS_LIB", debug_library());
        command.env("HSAPROF_OUTPUT_DIR", bed.path("out"));
        command.env("HSAPROF_RUN_ID", hazard.concat() + place);
        command.env("HSAPROF_TEST_PANIC", place);
        let stderr = command.env(KERNEL_NS, "20000").run().success().stderr;
        assert_eq!(stderr.matches(MESSAGE).count(), 1, "{stderr}");
        assert!(!stderr.contains("in time"), "{stderr}");

        let stats = Stats::read(bed);
        let warnings = stats.json["warnings"].to_string();
        assert!(
            !stats.complete && warnings.contains("internal error"),
            "{stats:?}"
        );
    }
}

const WITH_SIGNALS: &[&str] = &["signals", "distinct"];
const ALL: [&[&str]; 4] = [
    WITH_SIGNALS,
    &["batches"],
    &["direct"],
    &["flood", "four-threads"],
];

#[apply(on_both_runtimes)]
fn on_the_submitter(bed: &Bed) {
    assert_survives(bed, "admit:3", &ALL);
}

#[apply(on_both_runtimes)]
fn in_the_packet_handler(bed: &Bed) {
    assert_survives(bed, "handler:500", &[WITH_SIGNALS]);
}

#[apply(on_both_runtimes)]
fn on_the_collector(bed: &Bed) {
    assert_survives(bed, "collector:2", &ALL[..2]);
    assert_survives(bed, "collector-loop:3", &ALL[2..]);
}

#[apply(on_both_runtimes)]
fn on_the_writer(bed: &Bed) {
    assert_survives(bed, "writer:1", &ALL[..2]);
    // With these it comes as the capture is being closed.
    let short: [&[&str]; 2] = [&["full-ring", "64"], &["barriers"]];
    assert_survives(bed, "writer:1", &short);
}

/// Wherever the panic falls among the kernels of the first round.
#[apply(on_both_runtimes)]
fn kernels_that_must_run_side_by_side_still_can(bed: &Bed) {
    for how in [
        "signal-then-releaser",
        "signal-then-marker",
        "shared-signal",
    ] {
        for place in ["handler:1", "handler:2", "handler:3", "admit:2"] {
            assert_survives(bed, place, &[&["side-by-side", how]]);
        }
    }
    for place in ["admit:2", "widen:1"] {
        assert_survives(bed, place, &[&["side-by-side", "crowd"]]);
    }
}

#[test]
fn the_library_that_is_shipped_has_no_such_switch() {
    let has_switch = |path: &std::path::Path| {
        let bytes = std::fs::read(path).unwrap();
        String::from_utf8_lossy(&bytes).contains("HSAPROF_TEST_PANIC")
    };
    assert!(has_switch(debug_library()) && !has_switch(&library()));
}
