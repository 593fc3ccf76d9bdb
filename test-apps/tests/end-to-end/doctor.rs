//! `hsaprof doctor`, as far as it starts the runtime. Its other checks have unit tests.

use std::fs;
use std::process::Command;

use serde_json::Value;

use crate::harness::*;

/// The check `name` of a report, which must have this status and this text in its detail.
#[track_caller]
pub fn expect<'a>(report: &'a Value, name: &str, status: &str, text: &str) -> &'a Value {
    let mut checks = report["checks"].as_array().unwrap().iter();
    let check = checks.find(|check| check["name"] == name).unwrap();
    let detail = check["detail"].as_str().unwrap();
    assert!(
        check["status"] == status && detail.contains(text),
        "{check:#}"
    );
    check
}

/// `hsaprof ARGUMENTS`, with a runtime that goes wrong in one of the ways of `bad_runtime.c`.
pub fn with_bad_runtime(bed: &Bed, how: &str, arguments: &[&str]) -> Command {
    let library = bed.c_program("bad_runtime", &["-shared", "-fPIC"]);
    let mut command = bed.hsaprof(arguments);
    command.env("LD_PRELOAD", library).env("BAD", how);
    command
}

/// `hsaprof ARGUMENTS`, which takes the simulated GPU for this machine's own.
pub fn as_if_real(bed: &Bed, arguments: &[&str]) -> Command {
    let mut command = bed.hsaprof(arguments);
    command.env("LD_PRELOAD", lib_dir().join("internal/libhsaprof_sim.so"));
    command
}

const SIMULATED: [&str; 3] = ["doctor", "--sim", "--json"];

#[track_caller]
fn report(command: &mut Command, status: i32) -> Value {
    let report: Value = serde_json::from_str(&command.run().exits_with(status).stdout).unwrap();
    assert_eq!(report["ok"], status == 0);
    for check in report["checks"].as_array().unwrap() {
        let needs_fix = check["status"] == "fail" || check["status"] == "warn";
        assert_eq!(check["fix"].is_string(), needs_fix, "{check:#}");
    }
    report
}

#[apply(on_runtimes)]
#[runtimes(installed, rocm_6_3, rocm_7)]
fn the_simulated_gpu_is_healthy_and_says_what_it_is(bed: &Bed) {
    let report = report(&mut bed.hsaprof(&SIMULATED), 0);
    let (major, minor) = bed.rocm.release();
    assert_eq!(report["simulated"], true);
    assert_eq!(report["gpus"][0]["architecture"], "gfx90a");
    expect(&report, "runtime", "pass", "libhsa-runtime64.so");
    expect(&report, "tables", "pass", &format!("ROCm {major}.{minor}"));
    expect(&report, "tables", "pass", "AMD table version");
    expect(&report, "tools", "pass", "");
    expect(&report, "aqlprofile", "pass", "knows every GPU");
    expect(&report, "definitions", "pass", "gfx90a");

    let text = bed.hsaprof(&["doctor", "--sim"]).run().success().stdout;
    assert!(text.contains("PASS runtime: ") && text.contains("On the simulated GPU, hsaprof can"));
}

#[apply(on_both_runtimes)]
fn a_runtime_that_hangs_or_crashes_is_reported(bed: &Bed) {
    let mut hanging = with_bad_runtime(bed, "hang", &SIMULATED);
    let hung = report(hanging.args(["--time-limit", "1"]), 1);
    expect(&hung, "runtime", "fail", "hung");
    expect(&hung, "tables", "skip", "did not start");
    let crashed = report(&mut with_bad_runtime(bed, "crash", &SIMULATED), 1);
    expect(&crashed, "runtime", "fail", "SIGABRT");
}

#[apply(on_both_runtimes)]
fn a_runtime_that_cannot_load_or_finds_no_gpu_is_reported(bed: &Bed) {
    let mut hidden = bed.hsaprof(&SIMULATED);
    let hidden = report(hidden.env("ROCR_VISIBLE_DEVICES", "-1"), 1);
    let check = expect(&hidden, "runtime", "fail", "no AMD GPU");
    assert_eq!(check["fix"], "unset ROCR_VISIBLE_DEVICES");

    fs::create_dir(bed.path("lib")).unwrap();
    fs::write(bed.path("lib/libhsa-runtime64.so.1"), "cut").unwrap();
    let mut cut = bed.hsaprof(&SIMULATED);
    cut.env("ROCM_PATH", bed.path(""));
    let cut = report(cut.env("LD_LIBRARY_PATH", bed.path("lib")), 1);
    expect(&cut, "runtime", "fail", "file too short");
}

#[apply(on_both_runtimes)]
fn tables_from_the_future_are_reported(bed: &Bed) {
    let report = report(&mut with_bad_runtime(bed, "table", &SIMULATED), 1);
    expect(&report, "runtime", "pass", "");
    expect(&report, "tables", "fail", "unknown major version 99");
}

#[apply(on_both_runtimes)]
fn another_profiler_and_broken_definitions_fail_by_themselves(bed: &Bed) {
    fs::write(bed.path("broken.yaml"), "rocprofiler-sdk: [").unwrap();
    let mut command = bed.hsaprof(&SIMULATED);
    command.env("HSA_TOOLS_LIB", "/nowhere/libroctracer_tool.so");
    let report = report(command.env("HSAPROF_DEFS", "broken.yaml"), 1);
    expect(&report, "tables", "pass", "");
    expect(&report, "tools", "fail", "libroctracer_tool.so");
    expect(&report, "definitions", "fail", "broken.yaml");
}

#[apply(on_both_runtimes)]
fn aqlprofile_may_be_missing_or_too_old_but_not_broken(bed: &Bed) {
    let refused = report(&mut with_bad_runtime(bed, "aqlprofile", &SIMULATED), 1);
    expect(&refused, "aqlprofile", "fail", "refuses");

    let mut radeon = bed.sim(&["--arch", "gfx1030"], bed.hsaprof(&[]).get_program());
    let radeon = report(radeon.args(["doctor", "--json"]).env_remove(AQLPROFILE), 0);
    expect(&radeon, "aqlprofile", "warn", "no counters for gfx1030");

    let bare = report(&mut as_if_real(bed, &["doctor", "--json"]), 0);
    expect(&bare, "driver", "pass", "1 GPU");
    expect(&bare, "permissions", "pass", "1 of 1");
    assert_eq!(bare["simulated"], true);
    // An installed ROCm may have one.
    if bare["versions"]["aqlprofile_library"].is_null() {
        expect(&bare, "aqlprofile", "warn", "finds no");
    }
}

#[test]
fn aqlprofile_is_found_under_its_name_with_a_version() {
    Bed::test(Rocm::V7, |bed| {
        let report = report(&mut as_if_real(bed, &["doctor", "--json"]), 0);
        expect(
            &report,
            "aqlprofile",
            "pass",
            "libhsa-amd-aqlprofile64.so.1",
        );
    });
}
