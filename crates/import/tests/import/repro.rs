//! Inputs that were once refused or misread.

use std::fs::{self, File};
use std::time::{Duration, SystemTime};

use hsaprof_export::Format;
use hsaprof_model::{Context, Recording};
use rusqlite::Connection;
use tempfile::NamedTempFile;

use crate::loaded::*;
use crate::sample::{process, save};

const KERNELS: &str =
    "Kind,Agent_Id,Thread_Id,Dispatch_Id,Kernel_Name,Start_Timestamp,End_Timestamp
KERNEL_DISPATCH,Agent 1,100,1,step,5000000000000,5000000050000
KERNEL_DISPATCH,Agent 1,100,2,step,5000000060000,5000000110000
";

/// How many dispatches there are, and their time together.
fn kernel_time(processes: &[Recording]) -> (usize, u64) {
    let dispatches = || processes.iter().flat_map(Recording::dispatches);
    (
        dispatches().count(),
        total(dispatches().filter_map(|dispatch| dispatch.span)).1,
    )
}

fn database(sql: &str) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    Connection::open(&file)
        .unwrap()
        .execute_batch(&format!("PRAGMA synchronous = OFF; {sql}"))
        .unwrap();
    file
}

const OLD_V1: &str = "CREATE TABLE A ([Index], KernelName);
    CREATE TABLE OPS (BeginNs, EndNs, [dev-id], [queue-id], Name, pid, tid, [Index]);
    INSERT INTO OPS VALUES (100, 150, 0, 0, 'step:1', 2, 0, 0);
    CREATE TABLE rocTX (BeginNs, EndNs, pid, tid, Name, [Index]);
    INSERT INTO rocTX VALUES (90, 200, 7, 7, 'solve', 0);";

#[test]
fn a_v1_database_needs_only_the_columns_that_every_release_has() {
    let (trace, _) = load(&[database(OLD_V1)]);
    assert_eq!(kernel_time(&trace), (1, 50));
    let ranges: Vec<_> = trace.iter().flat_map(Kinds::regions).collect();
    assert_eq!(
        (&*ranges[0].message, ranges[0].span.duration_ns()),
        ("solve", 110)
    );
}

#[test]
fn a_v1_database_from_between_the_layouts_has_plain_names_and_no_lanes() {
    let file = database(
        "CREATE TABLE A ([Index], KernelName);
        CREATE TABLE rocTX (BeginNs, EndNs, pid, tid, Name, [Index]);
        INSERT INTO rocTX VALUES (90, 200, 0, 70, 'solve', 0);
        CREATE TABLE HIP (BeginNs, EndNs, pid, tid, Name, args, [Index]);
        INSERT INTO HIP VALUES (91, 95, 2, 70, 'hipLaunchKernel', '( )', 1);
        CREATE TABLE OPS (BeginNs, EndNs, [dev-id], [queue-id], Name, pid, tid, [Index], [proc-id]);
        INSERT INTO OPS VALUES (100, 150, 0, 0, 'relax(float*)', 6, 1, 1, 70);",
    );
    let (trace, _) = load(&[file]);
    assert_eq!((trace.len(), kernel_time(&trace)), (1, (1, 50)));
    let name = trace[0].catalog.kernel_name(trace[0].kernels()[0]);
    assert_eq!((name, trace[0].regions().len()), ("relax(float*)", 2));
}

#[test]
fn no_error_shows_sql() {
    let error = refusal(database(&format!("{OLD_V1} CREATE TABLE HIP (BeginNs)")).path());
    assert!(
        error.ends_with("table HIP: no such column: EndNs"),
        "{error}"
    );
}

#[test]
fn the_analysis_database_of_rocprof_compute_is_named() {
    let error = refusal(database("CREATE TABLE compute_workload (name)").path());
    assert!(
        error.contains("rocprof-compute's analysis database")
            && error.contains("workload directory"),
        "{error}"
    );
}

#[test]
fn a_side_file_is_left_out_with_a_note_and_is_no_run() {
    for (name, content) in [
        (
            "run_streaming_counters.csv",
            "Dispatch_Id,Counter_Name,Counter_Value\n1,A,8\n",
        ),
        (
            "run_spm_counter_collection_trace.csv",
            "Guid,Dispatch_Id,Kernel_Name,Counter_Name,Counter_Value,Timestamp\ng,1,step,A,8,5\n",
        ),
        (
            "run_graph_launch_trace.csv",
            "Guid,Graph_Exec_Id,Kernel_Dispatch_Count,Start_Timestamp,End_Timestamp\ng,1,2,5,6\n",
        ),
        (
            "notes.csv",
            "Dispatch_ID,GPU_ID,Kernel_Name,Grid_Size\n0,1,step,64\n",
        ),
    ] {
        let directory = directory_with(&[("run_kernel_trace.csv", KERNELS), (name, content)]);
        let (trace, warnings) = load(&[&directory]);
        assert_eq!(
            (trace.len(), kernel_time(&trace)),
            (1, (2, 100_000)),
            "{name}"
        );
        assert!(warnings.contains(name), "{warnings}");
        assert!(refusal(&directory.path().join(name)).contains(name));
    }
}

#[test]
fn a_dispatch_that_lost_one_of_its_times_is_untimed() {
    for times in ["0,5000000170000", "5000000120000,0", "0,0"] {
        let file = format!("{KERNELS}KERNEL_DISPATCH,Agent 1,100,3,step,{times}\n");
        let (trace, warnings) = load(&[directory_with(&[("a.csv", file)])]);
        assert_eq!(kernel_time(&trace), (3, 100_000));
        assert_eq!(warnings.contains("count as untimed: 1"), times != "0,0");
    }
}

#[test]
fn a_lone_table_gets_its_gpu_from_the_list_beside_it() {
    let (trace, _) = load(&[fixture("rocprofv3-csv/70_kernel_trace.csv")]);
    let gpu = trace[0].catalog.agent(trace[0].kernels()[0].agent).unwrap();
    assert_eq!(
        (&*gpu.name, gpu.type_index, trace[0].regions().len()),
        ("gfx90a", 0, 0)
    );
}

#[test]
fn rocprof_v1_gets_its_gpu_from_sysinfo_by_node_or_by_place() {
    let agent = |node, name, kind| {
        format!(
            "Agent {}\n  Name:  {name}  \n  Node:  {node}\n  Device Type:  {kind}\n  \
             Compute Unit:  104\n  ISA Info:\n      Name:  amdgcn\n",
            node + 1
        )
    };
    let sysinfo = [
        agent(0, "EPYC", "CPU"),
        agent(1, "EPYC", "CPU"),
        agent(2, "gfx90a", "GPU"),
    ]
    .concat();
    for (number, name) in [(2, "gfx90a"), (0, "gfx90a"), (9, "")] {
        let results = format!("Index,KernelName,gpu-id,BeginNs,EndNs\n0,k,{number},1,2\n");
        let (trace, _) = load(&[directory_with(&[
            ("r.csv", &results),
            ("r.sysinfo.txt", &sysinfo),
        ])]);
        let gpu = trace[0].catalog.agent(trace[0].kernels()[0].agent).unwrap();
        assert_eq!(
            (&*gpu.name, gpu.properties.contains_key("cu_count")),
            (name, !name.is_empty())
        );
    }
}

#[test]
fn every_spelling_of_kd_gives_one_kernel_name() {
    let table =
        "Dispatch_ID,GPU_ID,Kernel_Name,Start_Timestamp,End_Timestamp\n0,1,f(int) (.kd),1,2\n";
    let (trace, _) = load(&[directory_with(&[("results_7.csv", table)])]);
    assert_eq!(
        trace[0].catalog.kernel_name(trace[0].kernels()[0]),
        "f(int)"
    );
}

#[test]
fn tables_left_from_an_earlier_run_are_not_part_of_the_new_one() {
    let calls = |thread, start: u64| {
        format!(
            "Domain,Function,Process_Id,Thread_Id,Start_Timestamp,End_Timestamp\nHIP_RUNTIME_API,hipFree,{thread},{thread},{start},{}\n",
            start + 9
        )
    };
    let earlier = tempfile::tempdir().unwrap();
    save(&[process(7, 1000, &["old"])], Format::Csv, earlier.path());
    let exported = fs::read_to_string(earlier.path().join("t_regions_trace.csv")).unwrap();
    for (name, content, is_stale) in [
        ("t_hip_api_trace.csv", calls(55, 1000), true),
        ("t_hip_api_trace.csv", calls(100, 1000), false),
        ("t_hip_api_trace.csv", calls(55, 5_000_000_010_000), false),
        ("t_regions_trace.csv", exported, true),
    ] {
        let directory = directory_with(&[("t_kernel_trace.csv", KERNELS)]);
        if name == "t_regions_trace.csv" {
            save(
                &[process(8, 9000, &["step", "step"])],
                Format::Csv,
                directory.path(),
            );
        }
        let path = directory.path().join(name);
        fs::write(&path, content).unwrap();
        File::open(path)
            .unwrap()
            .set_modified(SystemTime::now() - Duration::from_secs(60))
            .unwrap();
        let context = Context::default();
        let trace = read(&[&directory], &context).unwrap();
        assert_eq!(
            (trace.len(), trace[0].regions().is_empty()),
            (1, is_stale),
            "{name}"
        );
        assert_eq!(
            context
                .take_warnings()
                .concat()
                .contains("left from an earlier run"),
            is_stale
        );
    }
}

#[test]
fn a_blank_typed_into_one_row_of_a_dispatch_does_not_make_it_two() {
    let table = "Dispatch_Id,Kernel_Name,Counter_Name,Counter_Value,Start_Timestamp,End_Timestamp\n\
                 1,\"step \",A,1,10,30\n1,step,B,2,10,30\n";
    let (trace, _) = load(&[directory_with(&[("a.csv", table)])]);
    assert_eq!(
        (kernel_time(&trace), trace[0].values()),
        ((1, 20), vec![1.0, 2.0])
    );
}

#[test]
fn a_copy_of_a_statistics_file_counts_once() {
    let table = |total_ns| format!("Name,Calls,TotalDurationNs\nstep(int),4,{total_ns}\n");
    for (total_ns, processes) in [(800, 1), (801, 2)] {
        let (trace, _) = load(&[directory_with(&[
            ("run_kernel_stats.csv", table(800)),
            ("run_kernel_stats (1).csv", table(total_ns)),
        ])]);
        assert_eq!(trace.len(), processes);
    }
}

#[test]
fn a_cut_off_database_does_not_make_its_directory_unreadable() {
    let bytes = fs::read(database(OLD_V1)).unwrap();
    let directory = directory_with(&[
        ("run_kernel_trace.csv", KERNELS.as_bytes()),
        ("other.db", &bytes[..200]),
    ]);
    let (trace, warnings) = load(&[&directory]);
    assert_eq!(kernel_time(&trace), (2, 100_000));
    assert!(warnings.contains("other.db"), "{warnings}");
}
