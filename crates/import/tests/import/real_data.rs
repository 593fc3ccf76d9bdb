//! Every real trace in `../shared/data` opens, with the totals that AMD's statistics give, or that
//! another CSV parser finds in it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use hsaprof_model::{Context, Record, Recording, Span};

use crate::loaded::*;
use crate::support::shared;

/// Parts of the paths of files that hold no events: definitions, requests, statistics.
const NOT_TRACES: [&str; 15] = [
    "/counter-defs/",
    "/counter-input/",
    "/licences/",
    "/perfmon/",
    ".md",
    ".xml",
    "sysinfo.",
    "stats.csv",
    "_counters.txt",
    "begin_ts_file.txt",
    "/exit.txt",
    "/log.txt",
    "/data_movement.txt",
    "/list-avail.txt",
    "/summary.txt",
];

/// They hold nothing but times, and a spreadsheet has rounded those.
const ROUNDED: [&str; 2] = ["MI300A_A1/timestamps.csv", "MI300X_A1/timestamps.csv"];

fn files(directory: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(directory)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    entries
        .flat_map(|path| {
            if path.is_dir() {
                files(&path)
            } else {
                vec![path]
            }
        })
        .collect()
}

fn traces(data: &Path) -> Vec<PathBuf> {
    let is_trace = |path: &PathBuf| {
        let name = format!("/{}", path.strip_prefix(data).unwrap().display());
        // The one JSON file with events has a test of its own.
        !name.contains(".json") && !NOT_TRACES.iter().any(|part| name.contains(part))
    };
    files(data).into_iter().filter(is_trace).collect()
}

fn open(path: &Path) -> Vec<Recording> {
    load(&[path]).0
}

fn spans(process: &Recording) -> impl Iterator<Item = Span> {
    process.records.iter().filter_map(Record::span)
}

fn rows(path: &Path) -> Vec<BTreeMap<String, String>> {
    let mut reader = csv::ReaderBuilder::new().from_path(path).unwrap();
    reader
        .deserialize()
        .map(|row| row.unwrap_or_else(|error| panic!("{path:?}: {error}")))
        .collect()
}

#[test]
fn every_trace_opens_and_a_table_has_the_totals_of_its_rows() {
    let Some(data) = shared("data") else { return };
    let mut tables = 0;
    for path in traces(&data) {
        if ROUNDED.iter().any(|name| path.ends_with(name)) {
            let error = read(&[&path], &Context::default()).unwrap_err();
            assert!(error.to_string().contains("was rounded"), "{error}");
            assert!(!open(path.parent().unwrap()).is_empty());
            continue;
        }
        let processes = open(&path);
        if path.extension().is_none_or(|ending| ending != "csv") {
            continue;
        }
        // Its passes are joined, as the tests in `compute` check.
        if path.ends_with("MI300X_A1_rocpd/pmc_perf.csv") {
            continue;
        }
        let mut seen = BTreeSet::new();
        let rows = rows(&path);
        let spans = rows.iter().filter_map(|row| {
            let field = |names: [&str; 2]| names.iter().find_map(|&name| row.get(name));
            let time = |names| {
                field(names)?
                    .split('.')
                    .next()?
                    .parse()
                    .ok()
                    .filter(|&time| time > 9)
            };
            let span = Span::new(
                time(["Start_Timestamp", "BeginNs"])?,
                time(["End_Timestamp", "EndNs"])?,
            );
            let dispatch = field(["Dispatch_Id", "Dispatch_ID"]);
            (!row.contains_key("Counter_Name") || seen.insert(dispatch)).then_some(span)
        });
        assert_eq!(
            total(processes.iter().flat_map(self::spans)),
            total(spans),
            "{path:?}"
        );

        let values = rows.iter().filter_map(|row| row.get("Counter_Value"));
        let values = values
            .map(|value| value.parse::<f64>().unwrap())
            .collect::<Vec<_>>();
        if !values.is_empty() {
            let ours = processes.iter().flat_map(Details::values);
            let (ours, theirs): (f64, f64) = (ours.sum(), values.iter().sum());
            assert!((ours - theirs).abs() <= theirs * 1e-12, "{path:?}");
        }
        tables += 1;
    }
    assert!(tables > 100);
}

#[test]
fn totals_agree_with_amds_statistics() {
    let Some(data) = shared("data") else { return };
    let mut compared = 0;
    for statistics in files(&data) {
        let name = statistics.file_name().unwrap().to_str().unwrap();
        let Some((stem, kind)) = name
            .strip_suffix("stats.csv")
            .and_then(|stem| stem.split_once('.'))
        else {
            continue;
        };
        // The raw text of these calls is not in the collection.
        if statistics.ends_with("hipBlas/results.hsa_stats.csv") {
            continue;
        }
        let mut rows = rows(&statistics);
        // tblextr.py makes up a call of no length for each dispatch.
        rows.retain(|row| row["Name"] != "hsa_dispatch");
        let sum = |column| {
            rows.iter()
                .map(|row| row[column].parse::<u64>().unwrap())
                .sum()
        };
        let expected: (u64, u64) = (sum("Calls"), sum("TotalDurationNs"));

        // Each form of the run that has such records, and then all of them together.
        let directory = statistics.parent().unwrap();
        let beside = fs::read_dir(directory)
            .unwrap()
            .map(|entry| entry.unwrap().path());
        let mut forms: Vec<_> = beside.filter(|path| path.is_dir()).collect();
        let endings = if kind.is_empty() {
            &["db", "csv"][..]
        } else {
            &["db"]
        };
        let files = endings
            .iter()
            .map(|ending| directory.join(format!("{stem}.{ending}")));
        forms.extend(files.filter(|path| path.exists()));
        if !forms.is_empty() {
            forms.push(directory.to_owned());
        }
        for form in forms {
            let spans = open(&form).into_iter().flat_map(|process| {
                let prefix = kind.to_uppercase();
                let is_counted = |category| process.catalog.strings[category].starts_with(&prefix);
                let calls = process
                    .regions()
                    .into_iter()
                    .filter(|call| is_counted(call.category));
                match kind {
                    "" => process
                        .dispatches()
                        .filter_map(|dispatch| dispatch.span)
                        .collect::<Vec<_>>(),
                    "copy_" => process.copies().iter().map(|record| record.span).collect(),
                    _ => calls.map(|record| record.span).collect(),
                }
            });
            assert_eq!(total(spans), expected, "{form:?} against {name}");
            compared += 1;
        }
    }
    assert!(compared > 30);
}

#[test]
fn the_json_sample_has_the_totals_of_its_records() {
    let Some(path) = shared("data/rocprofv3/tracelens/908_results.json.gz") else {
        return;
    };
    let processes = open(&path);
    // Summed with Python's json module.
    assert_eq!(
        total(processes.iter().flat_map(self::spans)),
        (43_915, 4_441_741_378)
    );
    let gpu = processes[0]
        .catalog
        .agent(processes[0].kernels()[0].agent)
        .unwrap();
    assert_eq!(
        (processes[0].catalog.process.pid, &*gpu.name),
        (908, "gfx950")
    );
}
