//! Every case of `../shared/cases/tblextr`, against what AMD's program wrote. Each excuse names the
//! cells or events that it covers, and all others must be the same.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use super::{Timeline, query, tblextr};
use crate::support::{shared, tool};

#[derive(Clone, Copy, PartialEq)]
enum Excuse {
    /// AMD draws barriers on the GPU's lane, though their arrows go to the barriers' lane.
    BarrierLane,
    /// AMD swaps the threads of an arrow to `hipStreamSynchronize`, and starts it on GPU 0.
    WaitArrows,
    /// AMD's 2.9 gives HSA's copies no label, slices or durations.
    HiddenCopies,
    /// Once an HSA call copies, AMD loses the arrows to HIP's copies.
    LostCopyArrows,
    /// AMD merges the rows of two processes.
    MergedProcesses,
    /// 5.2 does not escape arguments, so its JSON is invalid. A 6.2 case has the same input.
    UnescapedArguments,
    /// 5.2 input is written in the layout of 6.2.
    NewerLayout,
}

fn excuses(case: &str) -> &'static [Excuse] {
    use Excuse::*;
    match case {
        "real-5.2.3-roctracer-hip-flush" => &[UnescapedArguments],
        "real-6.2.2-hipkittens-basic-col" => &[LostCopyArrows],
        "synthetic-2.9-hsa" => &[HiddenCopies],
        "synthetic-5.2.3-hip-roctx-two-processes" => &[NewerLayout, BarrierLane, WaitArrows],
        "synthetic-6.2.2-hip-roctx-two-processes" | "synthetic-6.2.2-roctx-rename" => {
            &[BarrierLane, WaitArrows]
        }
        "synthetic-6.2.2-merge-pids" => &[MergedProcesses],
        _ => &[],
    }
}

#[test]
fn every_case_gives_what_amd_gave() {
    let (Some(cases), Some(_)) = (shared("cases/tblextr"), tool("sqlite3")) else {
        return;
    };
    let names = file_names(&cases);
    assert!(names.len() >= 17);
    for name in names {
        println!("case {name}");
        let (case, ours) = (cases.join(&name), tempfile::tempdir().unwrap());
        run(&case, ours.path());
        let (expected, excuses) = (case.join("expected"), excuses(&name));
        assert_eq!(file_names(ours.path()), file_names(&expected));
        for file in file_names(&expected) {
            let (ours, mut amd) = (ours.path().join(&file), expected.join(&file));
            if file.ends_with(".csv") {
                compare_csv(&ours, &amd, excuses);
            } else if file.ends_with(".db") {
                compare_databases(&ours, &amd, excuses);
            } else {
                if excuses.contains(&Excuse::UnescapedArguments) {
                    amd = cases
                        .join(name.replace("5.2.3", "6.2.2"))
                        .join("expected")
                        .join(file);
                }
                compare_timelines(Timeline::read(&ours), Timeline::read(&amd), excuses);
            }
        }
    }
}

fn file_names(directory: &Path) -> Vec<String> {
    let entries = fs::read_dir(directory)
        .unwrap()
        .map(|entry| entry.unwrap().file_name());
    let mut names: Vec<_> = entries.map(|name| name.into_string().unwrap()).collect();
    names.sort();
    names
}

/// As the case's README says.
fn run(case: &Path, directory: &Path) {
    let readme = fs::read_to_string(case.join("README.md")).unwrap();
    let after = |words: &str| readme.split_once(words)?.1.split('`').nth(1);
    let mut command = tblextr();
    command.current_dir(case);
    command.envs(after("- Environment:").and_then(|pair| pair.split_once('=')));
    let input = after("stands for").map(|path| shared(path).unwrap());
    for argument in after("- Arguments").unwrap().split(' ') {
        command.arg(match (argument.split_once('/').unwrap(), &input) {
            (("expected", name), _) => directory.join(name),
            (("input", name), Some(input)) => input.join(name),
            _ => argument.into(),
        });
    }
    command.assert().success();
}

fn compare_csv(ours: &Path, amd: &Path, excuses: &[Excuse]) {
    let [mut ours, amd] = [ours, amd].map(|path| fs::read_to_string(path).unwrap());
    if excuses.contains(&Excuse::MergedProcesses) {
        // AMD's row is the first process's, with the three counters of the second.
        let lines: Vec<Vec<_>> = ours.lines().map(|line| line.split(',').collect()).collect();
        let (first, second) = lines[1..].split_at(lines.len() / 2);
        let mut merged = lines[0].join(",") + "\n";
        for (first, second) in first.iter().zip(second) {
            let (head, times) = (&first[..first.len() - 7], &first[first.len() - 4..]);
            merged += &[head, &second[second.len() - 7..][..3], times]
                .concat()
                .join(",");
            merged += "\n";
        }
        ours = merged;
    }
    assert_eq!(ours, amd);
}

fn compare_databases(ours: &Path, amd: &Path, excuses: &[Excuse]) {
    let schema = |path| query(path, "SELECT name, sql FROM sqlite_schema ORDER BY name");
    let has = |excuse| excuses.contains(&excuse);
    let mut expected = schema(amd);
    for table in &mut expected {
        let name = table["name"].as_str().unwrap().to_owned();
        let adds_duration = has(Excuse::HiddenCopies) && name == "COPY";
        let mut more = "";
        if adds_duration {
            let sql = table["sql"].as_str().unwrap();
            table["sql"] = sql.replace(')', ", \"DurationNs\" INTEGER)").into();
            more = ", EndNs - BeginNs AS DurationNs";
        }
        let mut rows = query(amd, &format!("SELECT *{more} FROM {name}"));
        for row in &mut rows {
            if has(Excuse::NewerLayout) && row["Name"] == "\"<barrier packet>\"" {
                add(&mut row["__section"], 512);
            }
            if has(Excuse::UnescapedArguments) && name == "HIP" {
                row["args"] = row["args"].as_str().unwrap().replace('"', "\\\"").into();
            }
        }
        assert_same(query(ours, &format!("SELECT * FROM {name}")), rows);
    }
    assert_eq!(schema(ours), expected);
}

fn compare_timelines(mut ours: Timeline, mut amd: Timeline, excuses: &[Excuse]) {
    for excuse in excuses {
        match excuse {
            Excuse::NewerLayout => as_in_5_2(&mut ours, &mut amd),
            Excuse::BarrierLane => (amd.slices.iter_mut())
                .filter(|slice| slice["name"] == "<barrier packet>")
                .for_each(|slice| add(&mut slice["pid"], 512)),
            Excuse::WaitArrows => {
                let is_wait = |flow: &&mut [Value; 2]| flow[1]["pid"] == 2;
                for [from, to] in amd.flows.iter_mut().filter(is_wait) {
                    std::mem::swap(&mut from["tid"], &mut to["tid"]);
                }
                for [from, _] in ours.flows.iter_mut().chain(&mut amd.flows).filter(is_wait) {
                    from["pid"].take();
                }
            }
            Excuse::HiddenCopies => {
                assert_eq!(
                    ours.labels
                        .extract_if(.., |label| label["pid"] == 0)
                        .count(),
                    1
                );
                assert_eq!(
                    ours.slices
                        .extract_if(.., |slice| slice["pid"] == "0")
                        .count(),
                    3
                );
            }
            Excuse::LostCopyArrows => {
                let copies = amd.slices.iter().filter(|slice| slice["pid"] == 1).count();
                assert_eq!(
                    ours.flows
                        .extract_if(.., |flow| flow[1]["pid"] == 1)
                        .count(),
                    copies
                );
                forget(&mut ours, &mut amd, |flow| {
                    flow.iter_mut().for_each(|end| _ = end["id"].take())
                });
            }
            Excuse::MergedProcesses | Excuse::UnescapedArguments => {}
        }
    }
    assert_eq!(ours.labels, amd.labels);
    for timeline in [&mut ours, &mut amd] {
        timeline.slices.sort_by_cached_key(Value::to_string);
    }
    assert_same(ours.slices, amd.slices);
    assert_same(ours.flows, amd.flows);
}

/// 6.2 adds barrier lanes and slices for dispatches, has numbers for lanes, and starts arrows
/// earlier. With both dispatches and operations, AMD also mixes up their arrows to the GPU lanes.
fn as_in_5_2(ours: &mut Timeline, amd: &mut Timeline) {
    ours.labels
        .retain(|label| label["pid"].as_u64() < Some(512));
    for (position, label) in ours.labels.iter_mut().enumerate() {
        label["sort_index"] = position.into();
    }
    ours.slices
        .retain(|slice| slice["args"]["KernelName"].is_null());
    for slice in &mut amd.slices {
        for key in ["pid", "tid"] {
            slice[key] = slice[key].as_str().unwrap().parse().unwrap();
        }
    }
    for timeline in [&mut *ours, &mut *amd] {
        timeline
            .flows
            .retain(|[_, to]| to["pid"].as_u64() < Some(6));
        timeline.flows.sort_by_key(|[_, to]| to["ts"].as_u64());
        assert!(timeline.flows.len() >= 10);
    }
    forget(ours, amd, |[from, to]| {
        _ = (from["id"].take(), to["id"].take());
        if to["pid"] == 1 {
            from["ts"].take();
        }
    });
}

fn forget(ours: &mut Timeline, amd: &mut Timeline, part: impl FnMut(&mut [Value; 2])) {
    ours.flows.iter_mut().chain(&mut amd.flows).for_each(part);
}

fn add(number: &mut Value, amount: u64) {
    *number = json!(number.as_u64().unwrap() + amount);
}

/// Shows the first difference alone.
#[track_caller]
fn assert_same<T: PartialEq + std::fmt::Debug>(ours: Vec<T>, amd: Vec<T>) {
    ours.iter()
        .zip(&amd)
        .for_each(|(ours, amd)| assert_eq!(ours, amd));
    assert_eq!(ours.len(), amd.len());
}
