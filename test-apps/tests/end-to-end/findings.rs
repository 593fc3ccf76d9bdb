//! The findings in the summary of a real HIP program.

use crate::harness::*;

#[apply(on_both_runtimes)]
fn the_summary_names_the_faults_of_a_wasteful_program(bed: &Bed) {
    let directory = format!("-L{}", lib_dir().display());
    let program = bed.hip_program("wasteful", &[&directory, "-lroctx64"]);
    let output = bed.profile(&["--sys-trace"], program).run().success();
    assert_eq!(output.stdout, "PASS\n");
    let (_, summary) = output.stderr.split_once("Findings").unwrap();
    assert!(summary.contains(", simulated)"), "{summary}");

    // How long the GPU was idle follows the load of the host. These follow the model.
    let stats = bed.hsaprof(&["stats", "out"]).run().success().stdout;
    for title in [
        "total_mass can use only 1 of",
        "limit_slopes keeps data in scratch memory",
    ] {
        assert!(stats.contains(title), "{stats}");
    }
    assert!(
        !stats.contains("advect keeps") && !stats.contains("advect can"),
        "{stats}"
    );
}
