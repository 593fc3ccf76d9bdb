//! Statistics files whose trace was not kept.

use hsaprof_export::Format;
use hsaprof_model::{Record, Recording, Statistic, Subject};
use proptest::prelude::*;

use crate::loaded::*;
use crate::sample::{process, save};
use crate::support::{seeded, shared};

const HEADER: &str = "\"Name\",\"Calls\",\"TotalDurationNs\",\"AverageNs\",\"Percentage\"\n";

/// Each row's kind, name, calls and time.
fn rows(process: &Recording) -> Vec<(&str, &str, u64, u64)> {
    let catalog = &process.catalog;
    let row = |record: &Record| {
        let &Record::Statistic(Statistic {
            subject,
            calls,
            total_ns,
            ..
        }) = record
        else {
            panic!("{record:?}");
        };
        let (kind, name) = match subject {
            Subject::Kernel(kernel) => ("kernel", catalog.kernels[kernel as usize].display_name),
            Subject::Region { category, name } => (&catalog.strings[category], name),
            Subject::Copy(name) => ("copy", name),
        };
        (kind, &catalog.strings[name], calls, total_ns)
    };
    process.records.iter().map(row).collect()
}

#[test]
fn real_files_have_the_totals_that_were_computed_without_us() {
    let Some(directory) = shared("recordings/statistics") else {
        return;
    };
    for (name, expected, warning) in [
        ("trace_kernel_stats.csv", (50_066, 557_391_077), ""),
        (
            "results_q4.stats.csv",
            (44_276, 3_553_749_561),
            "which rocprof lists among the kernels",
        ),
    ] {
        let (processes, warnings) = load(&[directory.join(name)]);
        let sums = rows(&processes[0])
            .iter()
            .fold((0, 0), |(calls, ns), row| (calls + row.2, ns + row.3));
        assert_eq!(sums, expected);
        assert!(
            warnings.ends_with(warning) && warnings.is_empty() == warning.is_empty(),
            "{warnings}"
        );
    }
}

#[test]
fn the_files_of_one_prefix_are_one_process_unless_a_trace_is_there() {
    let file = |row: &str| format!("{HEADER}{row},1,100.0\n");
    let directory = directory_with(&[
        (
            "41_agent_info.csv",
            "Node_Id,Agent_Type,Name\n2,GPU,gfx942\n".into(),
        ),
        ("41_domain_stats.csv", file("\"KERNEL_DISPATCH\",4,200000")),
        ("41_hip_api_stats.csv", file("\"hipMalloc\",1,30")),
        (
            "41_kernel_stats.csv",
            file("\"step(float*) [clone .kd]\",4,200000"),
        ),
        ("41_marker_api_stats.csv", file("\"say \"hi\"\",2,7")),
        (
            "41_memory_copy_stats.csv",
            file("\"MEMORY_COPY_HOST_TO_DEVICE\",3,9"),
        ),
    ]);
    let (processes, warnings) = load(&[directory.path()]);
    let catalog = &processes[0].catalog;
    assert_eq!(
        (
            processes.len(),
            &*warnings,
            catalog.process.pid,
            &*catalog.agents[0].name
        ),
        (1, "", 41, "gfx942")
    );
    assert!(catalog.process.has_only_statistics);
    assert_eq!(
        rows(&processes[0]),
        [
            ("HIP_RUNTIME_API", "hipMalloc", 1, 30),
            ("kernel", "step(float*)", 4, 200_000),
            ("MARKER_CORE_API", "say \"hi\"", 2, 7),
            ("copy", "MEMORY_COPY_HOST_TO_DEVICE", 3, 9),
        ]
    );
    assert!(refusal(&directory.path().join("41_domain_stats.csv")).contains("kernel_stats.csv"));

    save(
        &[process(7, 5_000_000, &["a"])],
        Format::Rocpd,
        directory.path(),
    );
    let (processes, _) = load(&[directory.path()]);
    assert!(
        processes
            .iter()
            .all(|process| !process.catalog.process.has_only_statistics)
    );
}

#[test]
fn a_renamed_file_is_told_by_its_rows() {
    for (name, kind) in [
        ("hipMemcpy", "HIP_RUNTIME_API"),
        ("hip_scatter", "kernel"),
        ("CopyHostToDevice", "copy"),
    ] {
        let directory = directory_with(&[("before.csv", format!("{HEADER}{name},4,8,2,100\n"))]);
        assert_eq!(rows(&load(&[directory.path()]).0[0]), [(kind, name, 4, 8)]);
    }
}

#[test]
fn a_row_of_totals_and_blanks_around_a_name_change_nothing() {
    let text = format!("{HEADER} a ,1,5,5,25\nb,1,5,5,25\nc,3,10,3,50\nSumme,5,20,4,100\n");
    let directory = directory_with(&[("run.stats.csv", text)]);
    let expected = [
        ("kernel", "a", 1, 5),
        ("kernel", "b", 1, 5),
        ("kernel", "c", 3, 10),
    ];
    assert_eq!(rows(&load(&[directory.path()]).0[0]), expected);
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn any_rows_survive_any_spreadsheet(
        written in prop::collection::vec(("k[a-z ,;\"<>é]{0,12}x", 1..1u64 << 40, any::<u64>()), 1..6),
        delimiter in prop::sample::select(&b",;\t"[..]),
    ) {
        let mut table = csv::WriterBuilder::new().delimiter(delimiter).from_writer(b"Run of today\r\n".to_vec());
        table.write_record(["TotalDurationNs", "name", "Calls"]).unwrap();
        for (name, calls, ns) in &written {
            table.write_record([&ns.to_string(), name, &calls.to_string()]).unwrap();
        }
        let directory = directory_with(&[("run.stats.csv", table.into_inner().unwrap())]);
        let expected: Vec<_> = written.iter().map(|(name, calls, ns)| ("kernel", name.as_str(), *calls, *ns)).collect();
        let (processes, _) = load(&[directory.path()]);
        prop_assert_eq!(rows(&processes[0]), expected);
    }
}
