//! `hsaprof run --explain` and `--roofline` on a HIP program, and `explain` on its executable.

use serde_json::Value;

use crate::harness::*;

fn explained(bed: &Bed, input: &str) -> Vec<Value> {
    let output = bed.hsaprof(&["explain", "--json", input]).run().success();
    let mut all: Value = serde_json::from_str(&output.stdout).unwrap();
    serde_json::from_value(all["kernels"].take()).unwrap()
}

/// The one with the most calls.
#[track_caller]
fn kernel<'a>(all: &'a [Value], name: &str) -> &'a Value {
    let named = all
        .iter()
        .filter(|kernel| kernel["name"].as_str().unwrap().contains(name));
    named
        .max_by_key(|kernel| kernel["calls"].as_u64())
        .expect(name)
}

fn has(kernel: &Value, kind: &str) -> bool {
    kernel["findings"]
        .as_array()
        .unwrap()
        .iter()
        .any(|finding| finding["kind"] == kind)
}

#[apply(on_both_runtimes)]
fn one_run_explains_a_few_launches_of_each_shape_and_keeps_the_code(bed: &Bed) {
    let program = bed.hip_program("limiters", &[]);
    let output = bed.profile(&["--explain"], &program).run().success();
    assert_eq!(output.stdout, "PASS\n");
    output.says(&["in one pass", "Verdict", "hsaprof explain out"]);
    let is_copy = |file: &std::path::PathBuf| file.to_string_lossy().contains(".hsaprof-code");
    assert!(!bed.files("out").iter().any(is_copy));

    let all = explained(bed, "out");
    assert_eq!(
        kernel(&all, "transpose<0>")["lds_conflicts_per_access"],
        15.5
    );
    assert_eq!(
        kernel(&all, "transpose<1>")["lds_conflicts_per_access"],
        0.0
    );
    assert!(has(kernel(&all, "transpose<0>"), "bank_conflicts"));
    assert!(!has(kernel(&all, "transpose<1>"), "bank_conflicts"));
    assert_eq!(kernel(&all, "all_reduce")["counted_calls"], 0);
    let plain = kernel(&all, "gather");
    assert_eq!([&plain["calls"], &plain["counted_calls"]], [300, 3]);
    assert!(
        has(plain, "stray_fp64") && !has(plain, "uncoalesced"),
        "{plain}"
    );
    let strided = all.iter().find(|kernel| kernel["grid"][0] == 512).unwrap();
    assert!(has(strided, "uncoalesced"), "{strided}");

    let unrun = explained(bed, program.to_str().unwrap());
    assert_eq!(unrun.len(), 6);
    assert!(
        has(kernel(&unrun, "gather"), "stray_fp64")
            && !has(kernel(&unrun, "vector_gemm"), "stray_fp64")
    );
}

#[apply(on_runtimes)]
#[runtimes(rocm_7)]
fn a_gemm_has_exactly_2mnk_flops_on_either_unit(bed: &Bed) {
    let program = bed.hip_program("limiters", &[]);
    bed.profile(&["--roofline"], program)
        .run()
        .success()
        .says(&["in 4 passes"]);
    let all = explained(bed, "out");
    let flops = f64::from(2 * 32 * 48 * 64);
    for (name, expected) in [("vector_gemm", [flops, 0.0]), ("matrix_gemm", [0.0, flops])] {
        let quantities = &kernel(&all, name)["quantities"];
        assert_eq!(
            [&quantities["valu_f32"], &quantities["mfma_f32"]],
            expected,
            "{name}"
        );
    }
    assert!(kernel(&all, "matrix_gemm")["units"]["mfma"].as_f64() > Some(0.0));
}

#[apply(on_both_runtimes)]
fn a_file_size_limit_costs_the_copy_of_the_code_and_not_the_program(bed: &Bed) {
    let program = bed.c_program("limited_code", &["-lhsa-runtime64"]);
    let mut command = bed.profile(&["--explain"], program);
    let output = command.arg(dummy_code()).run().success();
    assert_eq!(output.stdout, "PASS\n");
    output.says(&["no advice from the code object memory://"]);
    assert_eq!(kernel(&explained(bed, "out"), "DummyKernel")["calls"], 2);
}
