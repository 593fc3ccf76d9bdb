//! Real jobs of Open MPI.

use std::path::PathBuf;
use std::process::Command;

use serde_json::json;

use super::{TWO_PASSES, assert_summaries};
use crate::harness::*;

const MPIRUN: [&str; 2] = ["--allow-run-as-root", "--oversubscribe"];
/// Keeps the ranks to shared memory, and off the CPU while they wait.
const MPI_SETTINGS: [(&str, &str); 3] = [
    ("OMPI_MCA_pml", "ob1"),
    ("OMPI_MCA_btl", "self,vader"),
    ("OMPI_MCA_mpi_yield_when_idle", "1"),
];

fn mpi_program(bed: &Bed) -> Option<PathBuf> {
    let Ok(flags) = Command::new("mpicc").arg("--showme").output() else {
        skip("Open MPI is not installed");
        return None;
    };
    let flags = String::from_utf8(flags.stdout).unwrap();
    let flags = flags.split_whitespace().skip(1).chain(["-lhsa-runtime64"]);
    Some(bed.c_program("mpi_ranks", &flags.collect::<Vec<_>>()))
}

fn mpirun(bed: &Bed, ranks: &str, command: &Command) -> Command {
    let mut mpirun = bed.through("mpirun", &[MPIRUN[0], MPIRUN[1], "-n", ranks], command);
    mpirun.envs(MPI_SETTINGS);
    mpirun
}

/// Rank r has run 10 (r + 1) equal kernels.
fn assert_sixteen_ranks(bed: &Bed, output: Output) {
    let spread = ["Time per rank, of ranks 0-15 on ", "1.88  (all kernels)"];
    let output = output.success().says(&["1360 dispatches"]).says(&spread);
    assert!(!assert_summaries(&[output], 1).contains("incomplete"));
    assert_eq!(Profile::files(bed, ".pftrace").len(), 1);

    let stats = Stats::read(bed);
    stats.assert_nothing_lost();
    let host = std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap();
    let ranks = stats.json["ranks"].as_array().unwrap();
    assert_eq!(ranks.len(), 16);
    for (rank, found) in (0..).zip(ranks) {
        let keys = ["rank", "hostnames", "dispatches"].map(|key| &found[key]);
        assert_eq!(json!(keys), json!([rank, [host.trim()], 10 * (rank + 1)]));
        let label = format!("{}-rank{rank}-", host.trim());
        let captures = Profile::files(bed, ".hsaprof");
        assert!(
            captures
                .iter()
                .any(|path| path.to_string_lossy().contains(&label))
        );
    }
    let spread = &stats.json["kernels"][0]["spread"];
    assert_eq!([&spread["min_rank"], &spread["max_rank"]], [0, 15]);
    assert_eq!(spread["max_ns"], ranks[15]["total_ns"]);
    assert_eq!(stats.json["spread"], *spread);
    let table = bed.hsaprof(&["stats", "out"]).run().success().stdout;
    assert!(table.contains("Time per rank, of ranks 0-15"), "{table}");
}

#[apply(on_runtimes)]
#[runtimes(installed)]
fn one_launcher_around_mpirun_gives_one_summary_with_the_spread(bed: &Bed) {
    let Some(program) = mpi_program(bed) else {
        return;
    };
    let mut command = bed.profile(&["-f", "pftrace"], "mpirun");
    command.args(MPIRUN).args(["-n", "16"]).envs(MPI_SETTINGS);
    assert_sixteen_ranks(bed, command.arg(program).arg(dummy_code()).run());
}

#[apply(on_runtimes)]
#[runtimes(installed)]
fn sixteen_launchers_under_mpirun_give_one_summary_with_the_spread(bed: &Bed) {
    let Some(program) = mpi_program(bed) else {
        return;
    };
    let mut command = bed.profile(&["-f", "pftrace"], program);
    assert_sixteen_ranks(bed, mpirun(bed, "16", command.arg(dummy_code())).run());
}

#[apply(on_runtimes)]
#[runtimes(installed)]
fn a_rank_that_fails_still_ends_its_job(bed: &Bed) {
    let Some(program) = mpi_program(bed) else {
        return;
    };
    let mut command = bed.profile(&[], program);
    command.arg(dummy_code()).arg("1");
    let output = mpirun(bed, "3", &command).run();
    output
        .exits_with(7)
        .says(&["rank 1 failed", "hsaprof stats out"]);
    let stats = Stats::read(bed);
    assert_eq!((stats.processes, &stats.json["seen"]), (3, &json!(60)));
}
#[test]
fn several_passes_are_refused_under_mpirun_which_starts_a_rank_only_once() {
    Bed::test(Rocm::Installed, |bed| {
        if mpi_program(bed).is_some() {
            let mut command = bed.profile(&TWO_PASSES, "touch");
            let output = mpirun(bed, "2", command.arg("ran")).run();
            output.exits_with(2).says(&["2 passes", "in front of"]);
            assert!(!bed.path("ran").exists());
        }
    });
}

#[test]
fn an_inherited_rank_neither_labels_nor_splits_an_mpi_job() {
    Bed::test(Rocm::Installed, |bed| {
        let Some(program) = mpi_program(bed) else {
            return;
        };
        let mut command = bed.profile(&[], program);
        let mut command = mpirun(bed, "3", command.arg(dummy_code()));
        let output = command.envs([("RANK", "0"), ("WORLD_SIZE", "1")]).run();
        let summary = assert_summaries(&[output.success()], 1);
        assert!(summary.contains("of ranks 0-2 on"), "{summary}");
        Stats::read(bed).assert_nothing_lost();
    });
}
