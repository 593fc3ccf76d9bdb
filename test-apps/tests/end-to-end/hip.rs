//! Real HIP programs and libraries, under the profiler.

use crate::harness::*;

fn assert_passes(bed: &Bed, name: &str, libraries: &[&str]) -> Stats {
    let profile = Profile::take(bed, &mut bed.profile(&[], bed.hip_program(name, libraries)));
    assert_eq!(profile.stdout.lines().last(), Some("PASS"));
    profile.stats
}

/// Whether the installed ROCm has a library's headers. If not, the test is skipped.
fn has(library: &str) -> bool {
    let found = Rocm::Installed.file("include").join(library).exists();
    if !found {
        skip(&format!("the installed ROCm lacks {library}"));
    }
    found
}

#[apply(on_runtimes)]
#[runtimes(installed, rocm_6_3, rocm_7)]
fn the_demos_kernels_are_counted_under_their_demangled_names(bed: &Bed) {
    let mut calls = assert_passes(bed, "demo", &[]).calls;
    calls.retain(|(name, _)| !name.starts_with("__amd_rocclr"));
    let expected = [
        ("blur(int const*, int*)", 3),
        ("histogram(int const*, int*)", 1),
        ("paint(int*)", 1),
        ("transpose(int const*, int*)", 1),
    ];
    assert_eq!(
        calls,
        expected.map(|(name, calls)| (name.to_owned(), calls))
    );
}

#[apply(on_both_runtimes)]
fn twenty_thousand_launches_are_all_recorded(bed: &Bed) {
    let mut command = bed.profile(&[], bed.hip_program("launch_loop", &[]));
    let profile = Profile::take(bed, command.arg("20000").env(KERNEL_NS, "20000"));
    assert_eq!(profile.stats.calls_of("empty()"), 20_001);
    assert!(profile.lines.iter().all(|line| line.tid == line.pid));
}

#[apply(on_both_runtimes)]
fn the_bare_library_prints_every_launch_before_hip_exits(bed: &Bed) {
    let mut command = bed.sim(&[], bed.hip_program("launch_loop", &[]));
    let output = command
        .arg("500")
        .env("HSA_TOOLS_LIB", library())
        .run()
        .success();
    let lines = Line::all(&output.stdout);
    assert_eq!(
        lines
            .iter()
            .filter(|line| line.name == "empty() [clone .kd]")
            .count(),
        501
    );
}

#[apply(on_both_runtimes)]
fn every_instruction_family_computes_the_right_result(bed: &Bed) {
    assert!(assert_passes(bed, "families", &[]).dispatches > 0);
}

#[apply(on_runtimes)]
#[runtimes(installed, rocm_6_3)]
fn rocrand_generates_the_published_numbers(bed: &Bed) {
    if has("rocrand") {
        assert!(assert_passes(bed, "rocrand_philox", &["-lrocrand"]).calls_of("rocrand") > 0);
    }
}

#[apply(on_runtimes)]
#[runtimes(installed)]
fn rocprim_sums_and_scans(bed: &Bed) {
    if has("rocprim") {
        let stats = assert_passes(bed, "rocprim_scan", &[]);
        assert!(
            stats.calls_of("reduce") > 0 && stats.calls_of("scan") > 0,
            "{stats:?}"
        );
    }
}

#[apply(on_runtimes)]
#[runtimes(installed, rocm_6_3, rocm_7)]
fn a_replayed_graph_has_a_record_per_node_and_replay(bed: &Bed) {
    assert_eq!(
        assert_passes(bed, "graph", &[]).calls_of("node(int*)"),
        3000
    );
}

#[apply(on_both_runtimes)]
fn a_program_with_a_cooperative_launch_ends_well(bed: &Bed) {
    let profile = Profile::take(
        bed,
        &mut bed.profile(&[], bed.hip_program("cooperative", &[])),
    );
    assert_eq!(profile.stats.calls_of("together"), 1);
    assert_eq!(std::fs::read(bed.path("result.txt")).unwrap(), b"42\n");
}
