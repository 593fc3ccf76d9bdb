//! The counter passes of other profilers.

use hsaprof_import::{Inputs, Runs};
use hsaprof_model::Context;

use crate::loaded::*;
use crate::support::shared;

/// A dispatch for each of `kernels`, whose counters have the values `first`, `first + 1` and so on.
fn table(pid: u32, gpu: u32, kernels: &str, counters: &[&str], first: u32) -> String {
    let mut table = "Dispatch_Id,Agent_Id,Process_Id,Thread_Id,Kernel_Name,Counter_Name,Counter_Value,Start_Timestamp,End_Timestamp\n".to_owned();
    for (id, kernel) in (0..).zip(kernels.chars()) {
        for counter in counters {
            let (value, start) = (first + id, 1000 * pid + 10 * id);
            table += &format!(
                "{id},{gpu},{pid},{pid},{kernel},{counter},{value},{start},{}\n",
                start + 5
            );
        }
    }
    table
}

#[test]
fn a_real_run_of_twelve_passes_is_one_launch() {
    let Some(directory) = shared("data/rocprofv3/pawsey-course/counters") else {
        return;
    };
    let (trace, warnings) = load(&[&directory]);
    assert_eq!(
        (trace.len(), trace[0].kernels().len(), &*warnings),
        (1, 1, "")
    );
    let apart = Inputs::open_apart(&[&directory], Runs::Newest, &Context::default()).unwrap();
    assert_eq!(apart.processes().len(), 12);
    // The rows of the twelve files, counted with wc.
    assert_eq!(trace[0].values().len(), 22);
}

#[test]
fn a_real_timed_run_and_its_counters_are_one_process() {
    let Some(directory) = shared("data/v1-results/amd-training/laplacian") else {
        return;
    };
    let (trace, _) = load(&[&directory]);
    assert_eq!((trace.len(), trace[0].kernels().len()), (1, 1004));
    assert_eq!(trace[0].values().len(), 5 * 1004);
}

#[test]
fn ranks_are_paired_by_their_gpus_and_the_first_value_counts() {
    let directory = directory_with(&[
        ("pmc_1/a.csv", table(1, 2, "fg", &["A"], 10)),
        ("pmc_1/b.csv", table(2, 3, "fg", &["A"], 20)),
        ("pmc_2/a.csv", table(3, 3, "fg", &["A", "B"], 40)),
        ("pmc_2/b.csv", table(4, 2, "gf", &["A", "B"], 30)),
    ]);
    let (trace, _) = load(&[&directory]);
    let values: Vec<_> = trace.iter().map(Details::values).collect();
    assert_eq!(values, [[10.0, 31.0, 11.0, 30.0], [20.0, 40.0, 21.0, 41.0]]);
    assert!(!trace[0].catalog.process.is_as_in_its_file);
}

#[test]
fn what_does_not_match_is_told_and_not_joined() {
    let directory = directory_with(&[
        ("pass_1/a.csv", table(1, 2, "fg", &["A"], 10)),
        ("pass_2/a.csv", table(2, 2, "ggf", &["B"], 20)),
    ]);
    let (trace, warnings) = load(&[&directory]);
    assert_eq!(trace[0].values(), [10.0, 22.0, 11.0]);
    assert!(
        warnings.contains("pass 2 do not match pass 1, and were not joined: 1 extra (g)"),
        "{warnings}"
    );
}

#[test]
fn neighbours_are_passes_only_with_the_same_launches_and_other_counters() {
    for (path, kernels, counters, processes) in [
        ("one/b", "fg", &["C", "D"][..], 1),
        ("two/a", "fg", &["A", "D"], 1),
        ("two/a", "fg", &["A", "B"], 2),
        ("two/a", "fg", &["A", "B", "C"], 2),
        ("two/a", "fgg", &["C", "D"], 2),
        ("three/a", "fg", &["C", "D"], 2),
        ("unnamed-gpu/a", "fg", &["C", "D"], 2),
    ] {
        let gpus = "Node_Id,Agent_Type,Name\n2,GPU,gfx90a\n";
        let directory = directory_with(&[
            (
                "one/a_counter_collection.csv",
                table(1, 2, "fg", &["A", "B"], 10),
            ),
            (
                &format!("{path}_counter_collection.csv"),
                table(2, 2, kernels, counters, 20),
            ),
            ("one/a_agent_info.csv", gpus.into()),
            ("one/b_agent_info.csv", gpus.into()),
            ("two/a_agent_info.csv", gpus.into()),
            ("three/a_agent_info.csv", gpus.replace("gfx90a", "gfx942")),
        ]);
        let (trace, warnings) = load(&[&directory]);
        assert_eq!(warnings.contains("joined to it as passes"), processes == 1);
        assert_eq!(
            trace
                .iter()
                .filter(|process| !process.records.is_empty())
                .count(),
            processes,
            "{path} {kernels} {counters:?}"
        );
    }
}

#[test]
fn a_timed_run_is_the_first_pass_of_counters_without_times() {
    let times = "Index,KernelName,gpu-id,pid,BeginNs,EndNs\n0,f,0,1,10,30\n";
    for (counters, processes) in [
        ("Index,KernelName,gpu-id,pid,A\n0,f,0,2,7\n", 1),
        ("Index,KernelName,gpu-id,pid,A\n0,g,0,2,7\n", 2),
        (
            "Index,KernelName,gpu-id,pid,A,BeginNs,EndNs\n0,f,0,2,7,50,90\n",
            2,
        ),
    ] {
        let (trace, _) = load(&[directory_with(&[("a.csv", counters), ("b.csv", times)])]);
        assert_eq!(trace.len(), processes, "{counters}");
        if let [joined] = &trace[..] {
            let duration_ns = joined.kernels()[0].span.map(|span| span.duration_ns());
            assert_eq!((duration_ns, joined.values()), (Some(20), vec![7.0]));
        }
    }
}
