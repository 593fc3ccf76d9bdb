//! `hsaprof selftest`: it passes on the simulated GPU, and each check fails on a GPU that breaks it.

use std::fs;
use std::process::Command;

use serde_json::Value;

use crate::doctor::{as_if_real, expect, with_bad_runtime};
use crate::harness::*;

const SIMULATED: [&str; 2] = ["selftest", "--sim"];
const PROBE: &str = env!("CARGO_BIN_EXE_probe");

#[track_caller]
fn report(bed: &Bed, command: &mut Command, status: i32) -> Value {
    command.args(["-o", "report.json"]).run().exits_with(status);
    let report: Value =
        serde_json::from_slice(&fs::read(bed.path("report.json")).unwrap()).unwrap();
    assert_eq!(report["ok"], status == 0);
    report
}

/// Runs only these checks, each of which must fail with its text.
#[track_caller]
fn all_fail(bed: &Bed, command: &mut Command, checks: &[(&str, &str)]) {
    let report = report(bed, command.args(checks.iter().map(|check| check.0)), 1);
    assert_eq!(report["checks"].as_array().unwrap().len(), 1 + checks.len());
    for (name, text) in checks {
        expect(&report, name, "fail", text);
    }
}

fn with_switches(bed: &Bed, switches: &[(&str, &str)]) -> Command {
    let mut command = bed.hsaprof(&SIMULATED);
    for (name, value) in switches {
        command.env(format!("HSAPROF_SIM_{name}"), value);
    }
    command
}

#[apply(on_both_runtimes)]
fn it_passes_and_leaves_a_file_that_names_nobody(bed: &Bed) {
    let mut command = bed.hsaprof(&["selftest", "--sim", "--junit", "report.xml"]);
    // None of these may reach the checks, or the file.
    command.env("HSA_TOOLS_LIB", "/secret/libother.so");
    command
        .env("HSAPROF_SELECTED_REGIONS", "1")
        .env("TOKEN", "secret");
    let output = command.run().success().says(&["hsaprof-selftest-sim.json"]);
    assert!(
        output
            .stdout
            .contains("0 failed, 0 skipped, on the simulated GPU")
    );

    let text = fs::read_to_string(bed.path("hsaprof-selftest-sim.json")).unwrap();
    let report: Value = serde_json::from_str(&text).unwrap();
    assert_eq!(report["simulated"], true);
    expect(&report["doctor"], "tools", "warn", "libother.so");
    assert!(report["doctor"]["versions"]["rocm"].is_string());
    let overhead = expect(&report, "overhead", "pass", "simulated");
    for key in [
        "bare_launch_ns",
        "profiled_launch_ns",
        "profiled_round_trip_ns",
    ] {
        assert!(overhead["measured"][key].as_u64().unwrap() > 0);
    }
    let home = std::env::home_dir().unwrap().join(".cache");
    for private in [
        "secret",
        home.to_str().unwrap(),
        lib_dir().to_str().unwrap(),
    ] {
        assert!(!text.contains(private), "{private} is in {text}");
    }

    let junit = fs::read_to_string(bed.path("report.xml")).unwrap();
    let checks = report["checks"].as_array().unwrap().len();
    assert_eq!(junit.matches("<testcase ").count(), checks);
    assert!(!junit.contains("<failure"), "{junit}");
}

#[apply(on_both_runtimes)]
fn without_a_gpu_it_fails_and_still_leaves_its_files(bed: &Bed) {
    let mut command = bed.hsaprof(&["selftest", "--junit", "report.xml"]);
    let output = command.env("ROCR_VISIBLE_DEVICES", "-1").run();
    output.exits_with(1).says(&["--sim"]);
    assert!(bed.path("hsaprof-selftest.json").exists());
    let junit = fs::read_to_string(bed.path("report.xml")).unwrap();
    assert!(junit.contains("<failure") && junit.contains("<skipped"));

    let second = report(bed, bed.hsaprof(&SIMULATED).args(["--gpu", "1"]), 1);
    expect(&second, "machine", "fail", "there is no GPU 1");
    let output = bed.hsaprof(&SIMULATED).args(["-o", "no/such.json"]).run();
    assert_eq!(output.exits_with(2).says(&["no/such.json"]).stdout, "");
}

#[apply(on_both_runtimes)]
fn the_simulators_faults_fail_the_checks_that_they_concern(bed: &Bed) {
    let lagging = [("READ_LAG", "9"), ("KERNEL_NS", "200000")];
    let checks = [("read-index", "9 behind a completed packet, in a ring of 64")];
    all_fail(bed, &mut with_switches(bed, &lagging), &checks);
    let checks = [("clock-drift", "outside its launch and its wait")];
    all_fail(
        bed,
        &mut with_switches(bed, &[("DRIFT_PPM", "100000")]),
        &checks,
    );
    let checks = [("stamp-order", "before the end of the one in front")];
    all_fail(
        bed,
        &mut with_switches(bed, &[("OVERLAP", "nested")]),
        &checks,
    );

    let checks = ["intercept", "capture"].map(|name| (name, "SimpleConvolution"));
    all_fail(
        bed,
        &mut with_switches(bed, &[("MEMORY_FAULT", "SimpleConvolution")]),
        &checks,
    );
    let checks = ["flood", "overhead", "gpu-cost"].map(|name| (name, "crashed"));
    all_fail(
        bed,
        &mut with_switches(bed, &[("QUEUE_ERROR", "Empty")]),
        &checks,
    );
}

#[apply(on_both_runtimes)]
fn what_the_profiler_can_bear_passes(bed: &Bed) {
    let mut command = with_switches(bed, &[("READ_LAG", "8"), ("OVERLAP", "slight")]);
    let report = report(bed, command.args(["read-index", "stamp-order"]), 0);
    expect(&report, "stamp-order", "pass", "at most 10 ns");
}

#[apply(on_both_runtimes)]
fn a_kernel_that_never_ends_fails_each_check_that_waits_for_it(bed: &Bed) {
    for (task, kernel) in [
        ("signal-polling", "Empty"),
        ("barrier-release", "Hold"),
        ("signal-below-zero", "Hold"),
        ("side-by-side", "Hold"),
    ] {
        let mut command = bed.sim(&[], PROBE);
        command.args([task, "--timeout-ms", "50"]);
        let output = command.env("HSAPROF_SIM_STALL", kernel).run();
        output.exits_with(1).says(&["waited 50ms for"]);
    }
}

#[apply(on_both_runtimes)]
fn a_runtime_that_breaks_an_assumption_fails_its_check(bed: &Bed) {
    let fails =
        |how, checks: &[_]| all_fail(bed, &mut with_bad_runtime(bed, how, &SIMULATED), checks);
    fails("clock", &[("system-clock", "away from CLOCK_BOOTTIME")]);
    fails(
        "profiling-bit",
        &["profiling-bit", "ticks-visible"].map(|name| (name, "start tick 0")),
    );
    fails(
        "late-write",
        &[
            ("no-late-writes", "the ticks 0..1"),
            ("ticks-visible", "later"),
        ],
    );
    fails(
        "copy-ticks",
        &[("copy-ticks", "get_async_copy_time failed")],
    );
    fails("aqlprofile", &[("counters-library", "refuses")]);
    let barriers = [
        ("barrier-follows", "completed before its kernel"),
        ("barrier-holds", "passed the barrier"),
        ("barrier-release", "before the store"),
        ("barrier-either", "with both dependencies at 1"),
    ];
    fails("barrier", &barriers);

    let mut command = with_bad_runtime(bed, "barrier-bit", &SIMULATED);
    let checks = [("barrier-overtakes", "a barrier behind a running kernel")];
    all_fail(bed, command.args(["--time-limit", "8"]), &checks);
}

#[apply(on_both_runtimes)]
fn wrong_counts_fail_the_counter_checks(bed: &Bed) {
    // On the simulated GPU, SQ's event 26 counts instructions, and the others here count nothing.
    let mut text = "rocprofiler-sdk:\n  counters-schema-version: 1\n  counters:\n".to_string();
    for (name, block, event) in [
        ("SQ_WAVES", "SQ", 26),
        ("GRBM_GUI_ACTIVE", "GRBM", 30),
        ("TA_TA_BUSY", "TA", 1),
        ("SQ_ACCUM_PREV_HIRES", "SQ", 300),
        ("TCC_EA_RDREQ", "TCC", 100),
        ("SQ_INSTS_VALU_FMA_F32", "SQ", 301),
    ] {
        text += &format!(
            "    - {{name: {name}, definitions: [{{architectures: [gfx90a], block: {block}, event: {event}}}]}}\n"
        );
    }
    fs::write(bed.path("wrong.yaml"), text).unwrap();
    let checks = [
        ("counters-waves", "waves were launched"),
        ("counters-read-api", "waves were launched"),
        ("counters-reuse", "waves were launched"),
        ("counters-queues", "waves were launched"),
        ("counters-cycles", "GRBM_GUI_ACTIVE is 0"),
        ("counters-instances", "adds up to 0"),
        ("counters-levels", "is 0"),
        ("counters-bytes", "read_bytes is 0"),
        ("counters-flops", "valu_f32 is 0"),
    ];
    let mut command = bed.hsaprof(&SIMULATED);
    all_fail(
        bed,
        command.env("HSAPROF_EXTRA_DEFS", "wrong.yaml"),
        &checks,
    );
}

#[apply(on_both_runtimes)]
fn counters_are_skipped_with_the_reason_where_aqlprofile_cannot_serve(bed: &Bed) {
    let checks = ["selftest", "counters-library", "counters-waves"];
    let mut radeon = bed.sim(&["--arch", "gfx1030"], bed.hsaprof(&[]).get_program());
    let radeon = report(bed, radeon.args(checks).env_remove(AQLPROFILE), 0);
    expect(&radeon, "counters-waves", "skip", "no counters for gfx1030");

    let bare = report(bed, &mut as_if_real(bed, &checks), 0);
    assert_eq!(bare["simulated"], true);
    // An installed ROCm may have one.
    if bare["doctor"]["versions"]["aqlprofile_library"].is_null() {
        expect(
            &bare,
            "counters-waves",
            "skip",
            "finds no libhsa-amd-aqlprofile64.so",
        );
    }
}

/// Only gfx90a's are executed.
#[test]
fn the_kernels_of_every_architecture_load_and_launch() {
    Bed::test(Rocm::V6_3, |bed| {
        let all = "gfx906,gfx908,gfx90a,gfx942,gfx1030,gfx1100,gfx1101,gfx1151,gfx1200,gfx1201";
        for arch in all.split(',') {
            let mut command = bed.sim(&["--arch", arch, "--no-exec"], PROBE);
            let stdout = command.arg("profiling-bit").run().success().stdout;
            assert!(stdout.contains("got its ticks"), "{arch}: {stdout}");
        }
    });
}
