//! Inputs that hold one run lose nothing and count nothing twice, and other runs stay apart.

use std::fs;
use std::path::Path;

use hsaprof_export::Format;
use hsaprof_export::query::{Query, Value};
use hsaprof_trace::{Context, Process, Trace};
use tempfile::TempDir;

use crate::sample::{kernel_names, load, process, save, trace};

fn count(trace: Trace, from: &str) -> i64 {
    let mut query = Query::new(&format!("SELECT count(*) FROM {from}")).unwrap();
    query.load(trace, &Context::default()).unwrap();
    let mut count = None;
    query
        .run(|row| count.replace(row[0].clone()).is_none())
        .unwrap();
    let Some(Value::Integer(count)) = count else {
        panic!("{count:?}")
    };
    count
}

fn directory_with(files: &[(&str, &str)]) -> TempDir {
    let directory = TempDir::new().unwrap();
    for (name, text) in files {
        fs::write(directory.path().join(name), text).unwrap();
    }
    directory
}

fn save_part(directory: &Path, format: Format, change: impl Fn(&mut Process)) {
    let mut part = process(7, 1000, &["a", "b", "c"]);
    part.gauges.clear();
    change(&mut part);
    save(&trace([part]), format, directory);
}

#[test]
fn a_whole_run_is_read_before_a_part_of_it_in_a_richer_format() {
    let directory = TempDir::new().unwrap();
    save_part(directory.path(), Format::Csv, |_| {});
    save_part(directory.path(), Format::Rocpd, |it| it.regions.truncate(1));
    let (trace, _) = load(&[&directory]);
    assert_eq!(trace.processes.len(), 1);
    assert_eq!(trace.processes[0].regions.len(), 4);
}

#[test]
fn parts_with_the_same_kernels_give_all_their_calls_and_counters_to_a_query() {
    let directory = TempDir::new().unwrap();
    for (name, kept) in [("early", 0..2), ("late", 1..3)] {
        save_part(&directory.path().join(name), Format::Rocpd, |it| {
            it.regions = it.regions[kept.clone()].to_vec();
            it.counter_values = it.counter_values[kept.clone()].to_vec();
        });
    }
    for table in ["kernels", "regions", "counters_collection"] {
        assert_eq!(count(load(&[&directory]).0, table), 3, "{table}");
    }
}

#[test]
fn a_query_sees_tables_that_only_its_joins_name() {
    for from in [
        "rocpd_kernel_dispatch JOIN rocpd_pmc_event USING (guid, event_id)",
        "(SELECT guid, event_id FROM rocpd_kernel_dispatch) NATURAL JOIN rocpd_pmc_event",
    ] {
        assert_eq!(count(trace([process(7, 1000, &["a", "b"])]), from), 2);
    }
}

#[test]
fn a_number_that_starts_a_name_does_not_make_another_process() {
    let directory = TempDir::new().unwrap();
    save_part(directory.path(), Format::Rocpd, |_| {});
    save_part(&directory.path().join("csv"), Format::Csv, |_| {});
    let database = directory.path().join("t_results.db");
    let export = fs::read_to_string(directory.path().join("csv/t_kernel_trace.csv")).unwrap();
    let without_guid = |line: &str| line.split_once(',').unwrap().1.to_owned() + "\n";
    let original = String::from_iter(export.lines().map(without_guid));
    let v2 = "Dispatch_ID,GPU_ID,Kernel_Name,Start_Timestamp,End_Timestamp\n1,0,a,1020,1070\n";
    for (name, text) in [
        ("1_kernel_trace.csv", &*export),
        ("2_kernel_trace.csv", &original),
        ("results_3.csv", v2),
    ] {
        let other = directory_with(&[(name, text)]);
        let (trace, _) = load(&[&database, other.path()]);
        assert_eq!(kernel_names(&trace), ["a", "b", "c"], "{name}");
    }
}

#[test]
fn runs_without_times_are_one_only_if_all_else_agrees() {
    let table =
        |row| format!("Index,KernelName,gpu-id,pid,tid,grd,A\n0,f(int),0,7,7,64,1\n{row}\n");
    for (row, processes) in [
        ("1,_Z1gi.kd,0,7,7,64,0.1000000001", 1),
        ("1,h(int),0,7,7,64,0.1", 2),
        ("1,g(int),1,7,7,64,0.1", 2),
        ("1,g(int),0,7,7,128,0.1", 2),
        ("1,g(int),0,7,7,64,0.4", 2),
    ] {
        let first = table("1,g(int) [clone .kd],0,7,7,64,0.1");
        let directory = directory_with(&[("a.csv", &first), ("b.csv", &table(row))]);
        assert_eq!(load(&[&directory]).0.processes.len(), processes, "{row}");
    }
}

#[test]
fn a_joined_text_file_stands_only_for_what_it_holds() {
    let line = |index: u32, pid: u32, name: &str| {
        format!("dispatch[{index}], pid({pid}), kernel-name(\"{name}\")\n  A ({index})\n")
    };
    let first = line(0, 7, "a") + &line(1, 7, "b");
    let second = line(0, 8, "c") + &line(1, 8, "d");
    let both = first.clone() + &second;
    for joined in [&both, &first, &(first.clone() + &line(0, 8, "c")), ""] {
        let directory = directory_with(&[
            ("7_results.txt", &first),
            ("8_results.txt", &second),
            ("results.txt", joined),
        ]);
        let (trace, warnings) = load(&[&directory]);
        assert_eq!(kernel_names(&trace), ["a", "b", "c", "d"], "{joined}");
        assert_eq!(count(trace, "counters_collection"), 4, "{joined}");
        assert!(!warnings.contains("left out"), "{warnings}");
    }
}
