//! Beside another tool that intercepts queues, as rocprofiler-sdk does for PyTorch and JAX.

use std::process::Command;

use crate::harness::*;

const DURATION_NS: u64 = 200_000;
/// `launch_loop` adds one.
const LAUNCHES: &str = "22";
const KERNELS: usize = 23;

fn tool(bed: &Bed) -> String {
    let library = bed.c_program("other_tool", &["-shared", "-fPIC", "-lhsa-runtime64"]);
    library.display().to_string()
}

/// Gives our durations and the other tool's.
fn durations(bed: &Bed, command: &mut Command) -> [Vec<u64>; 2] {
    let output = command
        .arg(LAUNCHES)
        .env(KERNEL_NS, DURATION_NS.to_string())
        .run()
        .success();
    let lines = output.stderr.lines();
    let theirs = lines.filter_map(|line| {
        line.strip_prefix("other tool: ")?
            .strip_suffix(" ns")?
            .parse()
            .ok()
    });
    Stats::read(bed).assert_nothing_lost();
    let mut ours = Vec::new();
    for capture in Profile::files(bed, ".hsaprof") {
        hsaprof_capture::read(&capture, |_, dispatch| ours.extend(dispatch.duration_ns())).unwrap();
    }
    std::fs::remove_dir_all(bed.path("out")).unwrap();
    [ours, theirs.collect()]
}

#[track_caller]
fn assert_both_see_all(bed: &Bed, command: &mut Command) {
    for durations in durations(bed, command) {
        assert_eq!(durations.len(), KERNELS);
        let is_right = |duration: &u64| duration.abs_diff(DURATION_NS) < DURATION_NS / 10;
        assert!(durations.iter().all(is_right), "{durations:?}");
    }
}

#[apply(on_both_runtimes)]
fn both_see_every_kernel_with_its_own_times_whichever_is_named_first(bed: &Bed) {
    let (theirs, ours) = (tool(bed), library().display().to_string());
    for tools in [format!("{theirs} {ours}"), format!("{ours} {theirs}")] {
        let mut command = bed.profile(&["--runtime-trace"], "env");
        command.arg(format!("HSA_TOOLS_LIB={tools}"));
        assert_both_see_all(bed, command.arg(bed.hip_program("launch_loop", &[])));
    }
}

/// The runtime's call of rocprofiler-register comes before any `OnLoad` of ours. The program links
/// the library, since a preloaded one would put itself first among the tools.
#[apply(on_runtimes)]
#[runtimes(rocm_7)]
fn a_tool_that_gets_the_tables_from_rocprofiler_register_comes_on_top_of_us(bed: &Bed) {
    let options = [
        "-shared",
        "-fPIC",
        "-DWITH_REGISTER",
        "-lhsa-runtime64",
        "-l:librocprofiler-register.so.0",
    ];
    let sdk = bed.c_program("other_tool", &options);
    let (ours, path) = (
        library(),
        format!("-Wl,--no-as-needed,-rpath,{}", lib_dir().display()),
    );
    let program = bed.hip_program(
        "launch_loop",
        &[&path, ours.to_str().unwrap(), sdk.to_str().unwrap()],
    );
    let mut command = bed.sim(&[], program);
    command
        .env("HSA_TOOLS_LIB", &sdk)
        .env("HSA_TOOLS_ROCPROFILER_V1_TOOLS", "1");
    assert_both_see_all(bed, command.env("HSAPROF_OUTPUT_DIR", bed.path("out")));
}

#[apply(on_both_runtimes)]
fn a_library_that_is_loaded_too_late_leaves_the_other_tool_its_kernels_and_says_so(bed: &Bed) {
    let mut command = bed.sim(&[], bed.hip_program("launch_loop", &[]));
    command.env(
        "HSA_TOOLS_LIB",
        format!("{} {}", tool(bed), library().display()),
    );
    command.env("HSAPROF_OUTPUT_DIR", bed.path("out"));
    let [ours, theirs] = durations(bed, &mut command);
    assert_eq!([ours.len(), theirs.len()], [KERNELS; 2]);
    command = bed.sim(&[], SUBMIT_LOOP);
    command.env(
        "HSA_TOOLS_LIB",
        format!("{} {}", tool(bed), library().display()),
    );
    command
        .args(["0", "1"])
        .run()
        .says(&["another tool was intercepting queues", "LD_PRELOAD"]);
}
