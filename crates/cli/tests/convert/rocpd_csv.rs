//! `convert -f csv` against AMD's output. The bytes are the same, but for the faults that
//! [`correct`] names.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use crate::hsaprof;
use crate::support::shared;

/// Fields as they are in the file, quotes included.
type Rows = Vec<Vec<String>>;

fn rows(path: &Path) -> Rows {
    let split = |text: &str, separator| {
        let mut is_quoted = false;
        let parts = text.split_terminator(|next| {
            is_quoted ^= next == '"';
            next == separator && !is_quoted
        });
        parts.map(String::from).collect::<Vec<_>>()
    };
    let text = fs::read_to_string(path).unwrap();
    assert!(text.ends_with('\n'));
    split(&text, '\n')
        .iter()
        .map(|line| split(line, ','))
        .collect()
}

fn files(directory: &Path) -> BTreeMap<String, Rows> {
    let entries = fs::read_dir(directory).unwrap().map(Result::unwrap);
    entries
        .map(|entry| {
            (
                entry.file_name().into_string().unwrap(),
                rows(&entry.path()),
            )
        })
        .collect()
}

/// Puts right what AMD's file has wrong, and takes from ours the rows that AMD's loses.
fn correct(case: &Path, name: &str, theirs: &mut Rows, ours: &mut Rows) {
    let header = theirs[0].clone();
    let column = |title: &str| {
        header
            .iter()
            .position(|cell| cell.trim_matches('"') == title)
            .unwrap()
    };
    let replace =
        |rows: &mut Rows, title: &str, new: &dyn Fn(&[String], &str) -> Option<String>| {
            for row in &mut rows[1..] {
                if let Some(cell) = new(row, &row[column(title)]) {
                    row[column(title)] = cell;
                }
            }
        };
    let take = |rows: &mut Rows, title: &str, cell: &str| {
        let row = rows.iter().position(|row| row[column(title)] == cell);
        rows.remove(row.unwrap())
    };
    let whole = |_: &[String], cell: &str| cell.strip_suffix(".0").map(String::from);
    let is_edge = case.ends_with("synthetic-edge-values");

    match name.split_once('_').unwrap().1 {
        "regions_trace.csv" => {
            // Marker text is lost, and so are marks: the generator puts one in each range.
            let (function, start) = (column("Function"), column("Start_Timestamp"));
            let is_mark = |row: &Vec<String>| row[function].starts_with("\"tick ");
            let marks: Vec<_> = ours.extract_if(.., |row| is_mark(row)).collect();
            assert!(marks.iter().all(|row| row[start] == row[start + 1]));
            let ranges = theirs.iter_mut().zip(ours.iter());
            let ranges = ranges.filter(|(row, _)| row[function] == "\"roctxThreadRangeA\"");
            let ranges = ranges.map(|(theirs, ours)| {
                assert!(ours[function].ends_with(r#", ""warm""""#), "{ours:?}");
                theirs[function] = ours[function].clone();
            });
            assert_eq!(ranges.count(), marks.len());
        }
        "memory_allocation_trace.csv" => {
            // The agent of a free is a lone quote.
            replace(theirs, "Agent_Id", &|_, cell| {
                (cell == r#""""""#).then(|| r#""""#.into())
            });
            // Scratch rows are repeated here, and virtual ones look like any other.
            let scratch = case
                .join("expected")
                .join(name.replace("memory_allocation", "scratch_memory"));
            for row in scratch
                .exists()
                .then(|| rows(&scratch))
                .iter()
                .flat_map(|table| &table[1..])
            {
                take(theirs, "Start_Timestamp", &row[7]);
            }
            replace(theirs, "Operation", &|row, cell| {
                let is_virtual = is_edge && ["39", "40"].contains(&&*row[column("Correlation_Id")]);
                is_virtual.then(|| cell.replace("ALLOCATION_", "ALLOCATION_VMEM_"))
            });
        }
        "kernel_trace.csv" if case.ends_with("synthetic-absolute-rename") => {
            // A dispatch outside every range loses its name.
            let named = rows(&case.join("../synthetic-default/expected/out_kernel_trace.csv"));
            let (id, kernel) = (column("Dispatch_Id"), column("Kernel_Name"));
            replace(theirs, "Kernel_Name", &|row, cell| {
                let same = named.iter().find(|other| other[id] == row[id])?;
                (cell == r#""""#).then(|| same[kernel].clone())
            });
        }
        // One NULL turns a column into reals, and a NULL key hides a row.
        "kernel_trace.csv" if is_edge => {
            replace(theirs, "Lds_Block_Size", &whole);
            take(ours, "Dispatch_Id", "6");
        }
        "memory_copy_trace.csv" if is_edge => {
            replace(theirs, "Stream_Id", &whole);
            take(ours, "Correlation_Id", "19");
        }
        "counter_collection_trace.csv" if is_edge => replace(theirs, "Lds_Block_Size", &whole),
        "agent_info.csv" if is_edge => replace(theirs, "Hive_Id", &|row, cell| {
            whole(row, cell).or(Some("16045690984503098046".into()))
        }),
        _ => {}
    }
}

#[test]
fn every_case_gives_amds_files() {
    let Some(cases) = shared("cases/rocpd-csv") else {
        return;
    };
    let cases: Vec<_> = fs::read_dir(cases)
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    assert!(cases.len() >= 8);
    for case in cases {
        let readme = fs::read_to_string(case.join("README.md")).unwrap();
        let output = tempfile::tempdir().unwrap();
        let arguments = readme
            .split('`')
            .nth(1)
            .unwrap()
            .split(' ')
            .map(|word| match word {
                "expected" => output.path().as_os_str(),
                word => word.as_ref(),
            });
        let mut command = hsaprof();
        command
            .current_dir(&case)
            .args(["convert", "-f", "csv"])
            .args(arguments);
        command.assert().success();

        let (theirs, mut ours) = (files(&case.join("expected")), files(output.path()));
        assert!(theirs.keys().eq(ours.keys()), "{case:?}: {:?}", ours.keys());
        for (name, mut theirs) in theirs {
            let ours = ours.get_mut(&name).unwrap();
            correct(&case, &name, &mut theirs, ours);
            assert_eq!(*ours, theirs, "{case:?}: {name}");
        }
    }
}
