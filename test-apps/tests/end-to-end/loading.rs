//! The ways in which the library gets into a process.

use std::fs;

use crate::harness::*;

/// Three dispatches, with `variables` naming the library. The launcher is preloaded too, so `env`
/// takes away what the library may have set there.
fn assert_three_lines(bed: &Bed, variables: &[&str]) {
    let mut command = bed.sim(&[], "env");
    for variable in ["HSA_TOOLS_LIB", "HSA_TOOLS_ROCPROFILER_V1_TOOLS"] {
        if !variables.contains(&variable) {
            command.args(["-u", variable]);
        }
    }
    command.args([SUBMIT_LOOP, "2", "1"]);
    command.envs(variables.iter().map(|variable| (variable, library())));
    assert_eq!(Line::all(&command.run().success().stdout).len(), 3);
}

#[apply(on_runtimes)]
#[runtimes(installed, rocm_6_3, rocm_7)]
fn hsa_tools_lib_alone_prints_a_line_per_kernel(bed: &Bed) {
    assert_three_lines(bed, &["HSA_TOOLS_LIB"]);
}

#[apply(on_runtimes)]
#[runtimes(installed, rocm_6_3, rocm_7)]
fn ld_preload_alone_prints_a_line_per_kernel(bed: &Bed) {
    assert_three_lines(bed, &["LD_PRELOAD"]);
}

#[apply(on_runtimes)]
#[runtimes(installed, rocm_6_3, rocm_7)]
fn both_variables_together_print_each_line_once(bed: &Bed) {
    assert_three_lines(bed, &["HSA_TOOLS_LIB", "LD_PRELOAD"]);
}

#[apply(on_runtimes)]
#[runtimes(installed, rocm_6_3, rocm_7)]
fn a_preloaded_library_with_a_space_in_its_path_is_loaded(bed: &Bed) {
    // LD_PRELOAD cannot hold a space, but it can hold a name to search for.
    let directory = bed.path("my tools");
    fs::create_dir(&directory).unwrap();
    fs::copy(library(), directory.join("libcopy.so")).unwrap();
    let script =
        r#"LD_LIBRARY_PATH="$LD_LIBRARY_PATH:$1" LD_PRELOAD="$LD_PRELOAD:libcopy.so" "$2" 2 1"#;
    let mut command = bed.sim(&[], "sh");
    command
        .args(["-c", script, "sh"])
        .arg(directory)
        .arg(SUBMIT_LOOP);
    assert_eq!(Line::all(&command.run().success().stdout).len(), 3);
}

#[apply(on_runtimes)]
#[runtimes(installed, rocm_6_3, rocm_7)]
fn the_preload_survives_a_program_that_overwrites_hsa_tools_lib(bed: &Bed) {
    let mut command = bed.sim(&[], "env");
    command
        .args(["-u", "HSA_TOOLS_ROCPROFILER_V1_TOOLS"])
        .env("LD_PRELOAD", library());
    let stdout = command
        .arg(bed.hip_program("overwrite_tools_lib", &[]))
        .run()
        .success()
        .stdout;
    let names: Vec<_> = Line::all(&stdout)
        .into_iter()
        .map(|line| line.name)
        .collect();
    assert_eq!(names, ["only() [clone .kd]"]);
    assert!(
        stdout.contains("HSA_TOOLS_ROCPROFILER_V1_TOOLS=1\n"),
        "{stdout}"
    );
}

#[apply(on_runtimes)]
#[runtimes(installed, rocm_6_3, rocm_7)]
fn run_survives_a_program_that_overwrites_hsa_tools_lib(bed: &Bed) {
    let program = bed.hip_program("overwrite_tools_lib", &[]);
    let profile = Profile::take(bed, &mut bed.profile(&[], program));
    assert_eq!(profile.stats.calls, [("only()".to_owned(), 1)]);
    assert_eq!(profile.stdout, "HSA_TOOLS_ROCPROFILER_V1_TOOLS=1\n");
}

#[apply(on_runtimes)]
#[runtimes(installed, rocm_6_3, rocm_7)]
fn an_unknown_table_major_is_refused_and_the_program_runs_unprofiled(bed: &Bed) {
    let shim = bed.c_program("future_table", &["-shared", "-fPIC"]);
    for table in ["root", "core", "amd"] {
        let mut command = bed.sim(&[], SUBMIT_LOOP);
        command.args(["2", "1"]).env("HSA_TOOLS_LIB", &shim);
        command.env("TOOL", library()).env("TABLE", table);
        let output = command
            .run()
            .success()
            .says(&["hsaprof", "unknown major version 99"]);
        assert_eq!(output.stdout, "start\n");
    }
}

/// Wheel repair gives each bundled library a name of its own, and Python opens it with `RTLD_LOCAL`.
#[apply(on_runtimes)]
#[runtimes(rocm_7)]
fn a_bundled_runtime_with_a_changed_name_has_its_gpu_and_is_profiled(bed: &Bed) {
    let (old, new) = ("libhsa-runtime64.so.1", "libbundled-abcde.so.1");
    for (source, name) in [(old, new), ("libamdhip64.so", "libamdhip64.so")] {
        let mut bytes = fs::read(bed.rocm.library(source)).unwrap();
        let start = bytes
            .windows(old.len())
            .position(|window| window == old.as_bytes())
            .unwrap();
        bytes[start..start + new.len()].copy_from_slice(new.as_bytes());
        fs::write(bed.path(name), bytes).unwrap();
    }
    let mut command = bed.profile(&[], "env");
    command.args(["LD_LIBRARY_PATH=.", "python3"]);
    command
        .arg(repository().join("test-apps/python/workers.py"))
        .arg("./libamdhip64.so");
    command.run().success();
    assert_eq!(Stats::read(bed).calls_of("fillBuffer"), 2000);
    hsaprof_capture::read(&Profile::files(bed, ".hsaprof")[0], |catalog, _| {
        assert!(catalog.process.runtime_library.ends_with(new));
    })
    .unwrap();
}
