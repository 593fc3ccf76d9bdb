//! `stats` and `diff` on what people hold in place of a trace: timelines, statistics and workloads.

use std::fs;

use serde_json::Value;

use crate::hsaprof;
use crate::support::shared;

#[test]
fn each_kind_of_input_has_its_calls_and_its_time() {
    let Some(inputs) = shared("repro/inputs") else {
        return;
    };
    for (input, calls, total_ns, counters) in [
        ("analysed-workload", 2, 40_000, 1),
        ("workload-passes", 2, 40_000, 3),
        ("statistics-only", 4, 200_000, 0),
        ("statistics-only/run_kernel_stats.csv", 4, 200_000, 0),
        ("v1.stats.csv", 4, 200_000, 0),
        ("torch-trace.json", 3, 37_500, 0),
        ("timeline", 3, 37_500, 0),
        ("timeline/run_results.pftrace", 3, 37_500, 0),
    ] {
        let run = hsaprof()
            .args(["stats", "--json"])
            .arg(inputs.join(input))
            .assert()
            .success();
        let stats: Value = serde_json::from_slice(&run.get_output().stdout).unwrap();
        let [kernel] = &stats["kernels"].as_array().unwrap()[..] else {
            panic!("{input}: {stats}")
        };
        assert!(
            kernel["name"] == "step(float*)"
                && kernel["calls"] == calls
                && kernel["total_ns"] == total_ns
                && kernel["counters"].as_array().unwrap().len() == counters
                && stats["processes"] == 1
                && stats["complete"] == true,
            "{input}: {stats}"
        );
    }
}

#[test]
fn statistics_files_can_be_compared() {
    let directory = tempfile::tempdir().unwrap();
    for (name, total_ns) in [("base", 2_000_000), ("new", 4_000_000)] {
        for run in 0..3 {
            let row = format!("\"step(float*)\",4,{}", total_ns + 1000 * run);
            let text = format!("\"Name\",\"Calls\",\"TotalDurationNs\"\n{row}\n");
            fs::write(
                directory.path().join(format!("{name}{run}.stats.csv")),
                text,
            )
            .unwrap();
        }
    }
    let diff = |new: &str| {
        let mut command = hsaprof();
        command.current_dir(&directory).arg("diff");
        for (flag, name) in [("--base", "base"), ("--new", new)] {
            command
                .arg(flag)
                .args((0..3).map(|run| format!("{name}{run}.stats.csv")));
        }
        command.assert()
    };
    diff("new").code(1);
    diff("base").success();
}

#[test]
fn a_timeline_can_be_written_again_beside_its_input() {
    let Some(trace) = shared("repro/inputs/torch-trace.json") else {
        return;
    };
    let directory = tempfile::tempdir().unwrap();
    fs::copy(trace, directory.path().join("trace.json")).unwrap();
    for _ in 0..2 {
        let mut convert = hsaprof();
        convert
            .current_dir(&directory)
            .args(["convert", "-i", ".", "-d", ".", "-f", "json", "pftrace"]);
        convert.assert().success();
    }
    let run = hsaprof()
        .args(["stats", "--json"])
        .arg(directory.path())
        .assert()
        .success();
    let stats: Value = serde_json::from_slice(&run.get_output().stdout).unwrap();
    assert_eq!(stats["dispatches"], 3);
}
