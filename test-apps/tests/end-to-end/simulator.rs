//! The simulated GPU, as programs and the profiler see it.

use crate::harness::*;

/// The name and duration of each dispatch, from the bare library.
fn durations(bed: &Bed) -> Vec<(String, u64)> {
    let mut command = bed.sim(&[], bed.hip_program("demo", &[]));
    let stdout = command
        .env("HSA_TOOLS_LIB", library())
        .run()
        .success()
        .stdout;
    Line::all(&stdout)
        .into_iter()
        .map(|line| (line.name.clone(), line.duration()))
        .collect()
}

#[apply(on_both_runtimes)]
fn sim_runs_a_program_without_the_profiler(bed: &Bed) {
    let output = bed.sim(&[], bed.hip_program("demo", &[])).run().success();
    assert_eq!(output.stdout, "PASS\n");
    assert!(bed.files("hsaprof-out").is_empty());
}

#[apply(on_both_runtimes)]
fn an_unknown_instruction_stops_with_the_kernel_and_the_place(bed: &Bed) {
    let output = bed
        .sim(&[], HAZARD)
        .args(["die", "undefined-instruction"])
        .run()
        .fails();
    output.says(&["Undefined", "unknown instruction at offset 0x0", "FFFFFFFF"]);
}

#[apply(on_both_runtimes)]
fn a_bad_address_stops_with_the_kernel_and_the_place(bed: &Bed) {
    let output = bed
        .sim(&[], HAZARD)
        .args(["die", "bad-address"])
        .run()
        .fails();
    output.says(&[
        "StoreTo",
        "bad address 0xdead0000 at offset 0x14",
        "global_store_dword",
    ]);
}

#[apply(on_both_runtimes)]
fn durations_repeat_and_grow_with_the_work(bed: &Bed) {
    let first = durations(bed);
    assert_eq!(first, durations(bed));
    let of = |kernel| {
        first
            .iter()
            .find(|(name, _)| name.starts_with(kernel))
            .unwrap()
            .1
    };
    assert!(of("blur") > of("paint"), "{first:?}");
}

#[apply(on_both_runtimes)]
fn no_exec_times_kernels_without_executing_them(bed: &Bed) {
    let output = bed
        .profile(&["--sim-no-exec"], HAZARD)
        .args(["full-ring", "64"])
        .run();
    output.exits_with(1).says(&["only 0 of 63 steps ran"]);
    let stats = Stats::read(bed);
    assert_eq!(stats.calls_of("Step"), 63);
    assert!(stats.json["kernels"][0]["min_ns"].as_u64().unwrap() > 0);
}

#[apply(on_both_runtimes)]
fn every_built_in_code_object_loads_on_its_gpu(bed: &Bed) {
    let old = ["gfx906", "gfx908", "gfx90a", "gfx1030"];
    let new = [
        "gfx942", "gfx1100", "gfx1101", "gfx1151", "gfx1200", "gfx1201",
    ];
    let known = if bed.rocm.release() < (6, 3) {
        &old[..]
    } else {
        &[&old[..], &new].concat()
    };
    for arch in known {
        // Both kernels are dispatched and timed, but without execution there is no result.
        let mut command = bed.sim(&["--arch", arch, "--no-exec"], INTERCEPT_TEST);
        command
            .env("HSA_TOOLS_LIB", library())
            .run()
            .exits_with(1)
            .says(&["convolution is wrong"]);
    }
}

#[apply(on_both_runtimes)]
fn a_run_on_the_simulated_gpu_says_so(bed: &Bed) {
    bed.profile_hazard(&["fields"])
        .run()
        .success()
        .says(&["simulated"]);
    assert!(Stats::read(bed).simulated);
    let table = bed.hsaprof(&["stats", "out"]).run().success().stdout;
    assert!(table.contains("simulated"), "{table}");
}
