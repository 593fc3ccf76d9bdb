//! Inputs that hold one run lose nothing and count nothing twice, and other runs stay apart.

use std::fs;
use std::path::Path;

use hsaprof_export::Format;
use hsaprof_model::{Record, Recording};
use tempfile::TempDir;

use crate::loaded::*;
use crate::sample::{process, save};

fn save_part(directory: &Path, format: Format, keep: impl Fn(&mut Record) -> bool) {
    let mut part = process(7, 1000, &["a", "b", "c"]);
    part.records
        .retain_mut(|record| !matches!(record, Record::Gauge(_)) && keep(record));
    save(&[part], format, directory);
}

#[test]
fn a_whole_run_is_read_before_a_part_of_it_in_a_richer_format() {
    let directory = TempDir::new().unwrap();
    save_part(directory.path(), Format::Csv, |_| true);
    save_part(
        directory.path(),
        Format::Rocpd,
        |record| !matches!(record, Record::Region(call) if call.correlation_id != 1),
    );
    let (trace, _) = load(&[&directory]);
    assert_eq!(trace.len(), 1);
    assert_eq!(trace[0].regions().len(), 4);
}

#[test]
fn parts_with_the_same_kernels_give_all_their_calls_and_counters() {
    let directory = TempDir::new().unwrap();
    for (name, kept) in [("early", 1..3), ("late", 2..4)] {
        save_part(
            &directory.path().join(name),
            Format::Rocpd,
            |record| match record {
                Record::Region(call) => kept.contains(&call.correlation_id),
                Record::Dispatch(dispatch) => {
                    dispatch.counters.retain(|_| kept.contains(&dispatch.id));
                    true
                }
                _ => true,
            },
        );
    }
    let (trace, _) = load(&[&directory]);
    let sum = |count: fn(&Recording) -> usize| trace.iter().map(count).sum::<usize>();
    assert_eq!(kernel_names(&trace), ["a", "b", "c"]);
    assert_eq!(sum(|part| part.regions().len()), 3);
    assert_eq!(sum(|part| part.values().len()), 3);
}

#[test]
fn a_number_that_starts_a_name_does_not_make_another_process() {
    let directory = TempDir::new().unwrap();
    save_part(directory.path(), Format::Rocpd, |_| true);
    save_part(&directory.path().join("csv"), Format::Csv, |_| true);
    let database = directory.path().join("t_results.db");
    let export = fs::read_to_string(directory.path().join("csv/t_kernel_trace.csv")).unwrap();
    let without_guid = |line: &str| line.split_once(',').unwrap().1.to_owned() + "\n";
    let original = export.lines().map(without_guid).collect::<String>();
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
        assert_eq!(load(&[&directory]).0.len(), processes, "{row}");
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
            ("7_results.txt", &*first),
            ("8_results.txt", &second),
            ("results.txt", joined),
        ]);
        let (trace, warnings) = load(&[&directory]);
        assert_eq!(kernel_names(&trace), ["a", "b", "c", "d"], "{joined}");
        assert_eq!(
            trace.iter().flat_map(Details::values).count(),
            4,
            "{joined}"
        );
        assert!(!warnings.contains("left out"), "{warnings}");
    }
}
