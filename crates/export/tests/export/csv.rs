//! What the CSV files add to AMD's. The command's tests hold them to AMD's bytes.

use std::fs;

use hsaprof_export::Format;
use hsaprof_model::{Context, Record};
use tempfile::TempDir;

use crate::sample::{process, process_with_graph, save, try_save};

#[test]
fn processes_are_ordered_by_guid_and_all_get_graph_columns_if_one_has_graphs() {
    let directory = TempDir::new().unwrap();
    let processes = [
        process(9, 1000, &["x,\"\ny"]),
        process_with_graph(8),
        process(7, 1000, &["z"]),
    ];
    save(&processes, Format::Csv, directory.path());
    let mut file = csv::Reader::from_path(directory.path().join("t_kernel_trace.csv")).unwrap();
    let cells = |row: &csv::StringRecord| [4, 5, 6, 7, 10].map(|column| &row[column]).join("|");
    assert_eq!(
        cells(file.headers().unwrap()),
        "Stream_Id|Graph_Exec_Id|Graph_Node_Id|Thread_Id|Kernel_Name"
    );
    let rows: Vec<_> = file.records().map(|row| cells(&row.unwrap())).collect();
    assert_eq!(
        rows,
        ["|||7|z", "|||8|a", "3|5|1|8|b", "3|5|2|8|c", "|||9|x,\"\ny"]
    );
    assert_eq!(fs::read_dir(&directory).unwrap().count(), 6);
}

#[test]
fn a_second_conversion_leaves_no_file_of_the_first_but_spares_those_of_others() {
    let directory = TempDir::new().unwrap();
    let path = |name| directory.path().join(name);
    save(&[process(7, 1000, &["a"])], Format::Csv, directory.path());
    fs::write(path("t_memory_copy_trace.csv"), "\"Kind\",\"Direction\"\n").unwrap();
    let mut second = process(8, 9000, &["b"]);
    second
        .records
        .retain(|record| matches!(record, Record::Dispatch(_)));
    let context = Context::default();
    try_save(&[second], &[Format::Csv], directory.path(), &context).unwrap();
    assert!(!path("t_regions_trace.csv").exists() && !path("t_scratch_memory_trace.csv").exists());
    assert!(path("t_memory_copy_trace.csv").exists());
    let warnings = context.take_warnings().join("\n");
    assert!(
        warnings.contains("t_regions_trace.csv: removed"),
        "{warnings}"
    );
    assert!(warnings.contains("t_memory_copy_trace.csv: is not from this conversion"));
}
