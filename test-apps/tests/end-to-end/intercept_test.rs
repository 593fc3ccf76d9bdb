//! `stand-intercept-test`, by itself.

use std::fs;
use std::process::Command;

use crate::harness::*;

const HANDLER_LINE: &str = "kernel-object(0x{}) name(\"{}\"), gpu-id({}), time({},{},{},{})";

fn test(bed: &Bed, sim_options: &[&str]) -> Command {
    let mut command = bed.sim(sim_options, INTERCEPT_TEST);
    command.env("HSA_TOOLS_LIB", library());
    command
}

/// The lines that start an iteration, and the others.
fn split(stdout: &str) -> (Vec<&str>, Vec<&str>) {
    stdout
        .lines()
        .partition(|line| line.starts_with("Iteration"))
}

#[apply(on_runtimes)]
#[runtimes(installed, rocm_6_3, rocm_7)]
fn twenty_iterations_print_two_hundred_handler_lines(bed: &Bed) {
    let settings = [
        ("ROCP_HSA_INTERCEPT", "2"),
        ("ROCP_KITER", "20"),
        ("ROCP_DITER", "10"),
    ];
    let stdout = test(bed, &[]).envs(settings).run().success().stdout;
    let (iterations, handlers) = split(&stdout);
    assert_eq!(
        iterations,
        (0..20)
            .map(|n| format!("Iteration {n}:"))
            .collect::<Vec<_>>()
    );
    assert_eq!(handlers.len(), 200);

    let gpu_id = if bed.rocm.release() < (5, 4) {
        "0"
    } else {
        "1"
    };
    let mut previous_begin = 0;
    for (n, line) in handlers.into_iter().enumerate() {
        let fields = scan(HANDLER_LINE, line);
        let name = ["DummyKernel.kd", "SimpleConvolution.kd"][n / 10 % 2];
        assert_eq!(fields[1..3], [name, gpu_id], "{line}");
        let [dispatch, begin, end, complete] =
            [3, 4, 5, 6].map(|n| fields[n].parse::<u64>().unwrap());
        assert!(
            [previous_begin, dispatch, begin, end, complete].is_sorted(),
            "{line}"
        );
        previous_begin = begin;
    }
}

#[apply(on_both_runtimes)]
fn without_times_only_the_iterations_are_printed(bed: &Bed) {
    let output = test(bed, &[])
        .envs([("ROCP_HSA_INTERCEPT", "1"), ("ROCP_KITER", "2")])
        .run();
    assert_eq!(output.success().stdout, "Iteration 0:\nIteration 1:\n");
}

#[apply(on_both_runtimes)]
fn the_library_is_found_in_a_quoted_list(bed: &Bed) {
    fs::copy(library(), bed.path("my tool.so")).unwrap();
    let output = test(bed, &[])
        .env("HSA_TOOLS_LIB", r#"libm.so.6 "./my tool.so""#)
        .run()
        .success();
    assert_eq!(split(&output.stdout).1.len(), 2);
}

#[apply(on_runtimes)]
#[runtimes(installed, rocm_6_3, rocm_7)]
fn the_gpu_can_be_chosen(bed: &Bed) {
    let output = test(bed, &["--gpus", "3"])
        .args(["--gpu", "2"])
        .run()
        .success();
    let gpu_id = if bed.rocm.release() < (5, 4) {
        "gpu-id(2)"
    } else {
        "gpu-id(3)"
    };
    assert_eq!(
        output.stdout.matches(gpu_id).count(),
        2,
        "{}",
        output.stdout
    );
    test(bed, &[])
        .args(["--gpu", "2"])
        .run()
        .exits_with(1)
        .says(&["no GPU 2"]);
}

#[apply(on_both_runtimes)]
fn a_convolution_that_was_not_executed_fails_the_test(bed: &Bed) {
    test(bed, &["--no-exec"])
        .run()
        .exits_with(1)
        .says(&["iteration 0", "convolution is wrong"]);
}

#[apply(on_both_runtimes)]
fn missing_calls_fail_the_test(bed: &Bed) {
    // This copy has the API, but the runtime finds no `OnLoad` in it.
    let mut bytes = fs::read(library()).unwrap();
    let name = bytes
        .windows(8)
        .position(|window| window == b"\0OnLoad\0")
        .unwrap();
    bytes[name + 1] = b'_';
    fs::write(bed.path("idle.so"), bytes).unwrap();
    let output = test(bed, &[]).env("HSA_TOOLS_LIB", "./idle.so").run();
    output
        .exits_with(1)
        .says(&["the dispatch callback ran 0 times instead of 2"]);
}

#[apply(on_both_runtimes)]
fn kernels_can_be_built_from_the_binary_alone(bed: &Bed) {
    if Command::new("clang-19").arg("--version").output().is_err() {
        return skip("there is no clang-19; ci/test.sh installs it");
    }
    let run = || test(bed, &[]).args(["--kernels", "kernels"]).run();
    let build = || {
        let mut script = Command::new("sh");
        script
            .args(["kernels/build.sh", "kernels", "gfx90a"])
            .current_dir(bed.path("."));
        script.run().success()
    };
    run().exits_with(1).says(&[
        "--write-sources kernels",
        "sh kernels/build.sh kernels gfx90a",
    ]);
    test(bed, &[])
        .args(["--write-sources", "kernels"])
        .run()
        .success();
    build();
    run().success();

    // These kernels are the ones that run, and one wrong pixel is noticed.
    let source = bed.path("kernels/SimpleConvolution.cl");
    let text = fs::read_to_string(&source).unwrap();
    fs::write(source, text.replace("0.5f)", "0.5f) + (pixel == 4095)")).unwrap();
    build();
    run().exits_with(1).says(&["pixel (63, 63)"]);
}

#[apply(on_both_runtimes)]
fn an_unset_hsa_tools_lib_is_explained(bed: &Bed) {
    let output = bed.sim(&[], INTERCEPT_TEST).run();
    output
        .exits_with(1)
        .says(&["HSA_TOOLS_LIB is not set", "hsaprof lib-dir"]);
}

#[apply(on_both_runtimes)]
fn no_gpu_is_explained(bed: &Bed) {
    let mut command = Command::new(INTERCEPT_TEST);
    bed.prepare(&mut command);
    command
        .env("HSA_TOOLS_LIB", library())
        .env("ROCR_VISIBLE_DEVICES", "-1");
    command.run().exits_with(1).says(&["no AMD GPU", "--sim"]);
}
