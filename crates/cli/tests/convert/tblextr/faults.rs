//! Input on which AMD's program fails or loses data, and input that must be refused.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Timeline, query, tblextr};
use crate::support::tool;

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../import/tests/fixtures/v1")
        .join(name)
}

fn dispatch(index: u32, pid: u32, name: &str) -> String {
    format!("dispatch[{index}], gpu-id(0), pid({pid}), kernel-name(\"{name}\")\n")
}

struct Run {
    directory: TempDir,
    stderr: String,
}

impl Run {
    /// Runs in a directory that holds `files`.
    fn ending(status: i32, files: &[(&str, &str)], arguments: &[&str]) -> Self {
        let directory = tempfile::tempdir().unwrap();
        for (name, content) in files {
            fs::write(directory.path().join(name), content).unwrap();
        }
        let result = tblextr()
            .current_dir(&directory)
            .args(arguments)
            .assert()
            .code(status);
        let stderr = String::from_utf8_lossy(&result.get_output().stderr).into();
        Self { directory, stderr }
    }

    fn of_fixture(name: &str, options: &[&str]) -> Self {
        Self::ending(
            0,
            &[],
            &[&["r.db", fixture(name).to_str().unwrap()], options].concat(),
        )
    }

    fn text(&self, name: &str) -> String {
        fs::read_to_string(self.directory.path().join(name)).unwrap()
    }

    /// The values of the one column of `sql`.
    fn column(&self, sql: &str) -> Value {
        let rows = query(&self.directory.path().join("r.db"), sql).into_iter();
        rows.map(|row| row.as_object().unwrap().values().next().cloned())
            .collect()
    }

    fn timeline(&self) -> Timeline {
        Timeline::read(&self.directory.path().join("r.json"))
    }

    /// The lane and thread of each arrow's source and target.
    fn arrows(&self) -> Vec<[u64; 4]> {
        let ends = |[from, to]: &[Value; 2]| {
            [&from["pid"], &from["tid"], &to["pid"], &to["tid"]].map(|id| id.as_u64().unwrap())
        };
        self.timeline().flows.iter().map(ends).collect()
    }

    #[track_caller]
    fn says(&self, words: &str) {
        assert!(self.stderr.contains(words), "{}", self.stderr);
    }
}

#[test]
fn all_kinds_of_trace_go_together() {
    let Some(_) = tool("sqlite3") else { return };
    let run = Run::of_fixture("rocm-6.2", &[]);
    assert_eq!(
        run.column("SELECT Name FROM COPY"),
        json!(["CopyHostToDevice", "async-copy"])
    );
    let kernel = "ops::FillRows(float*, int) [clone .kd]";
    assert_eq!(
        run.column("SELECT Name FROM OPS"),
        json!(["reduce", kernel, "\"<barrier packet>\""])
    );
    let range = "SELECT [roctx-range] FROM OPS WHERE [Index] = 4";
    assert_eq!(run.column(range), json!(["step \"one\""]));
    let slices = run.timeline().slices;
    assert_eq!(
        [&slices[0]["name"], &slices[1]["name"]],
        ["C:\\data", "step \"one\""]
    );
    let dispatches = [[3, 70, 8, 70], [3, 71, 9, 71]];
    let (copy, wait) = ([3, 70, 1, 70], [9, 2, 2, 71]);
    let operations = [[2, 70, 1, 1], [2, 71, 9, 2], [2, 70, 8, 1], [2, 71, 521, 2]];
    assert_eq!(
        run.arrows(),
        [&dispatches[..], &[copy, wait], &operations].concat()
    );
}

#[test]
fn a_file_is_read_once_however_the_inputs_name_it() {
    let whole = Run::of_fixture("rocm-6.2", &[]);
    let entries = fs::read_dir(fixture("rocm-6.2")).unwrap();
    let mut files: Vec<_> = entries
        .map(|entry| entry.unwrap().path().display().to_string())
        .collect();
    files.sort();
    let files: Vec<_> = files.iter().map(String::as_str).collect();
    let named = Run::ending(0, &[], &[&["r.db"], &files[..], &files[..]].concat());
    for name in ["r.csv", "r.hip_stats.csv", "r.stats.csv", "r.json"] {
        assert_eq!(named.text(name), whole.text(name), "{name}");
    }

    let (one, other) = (dispatch(0, 7, "a"), dispatch(0, 8, "b"));
    let files = [
        ("7_results.txt", &*one),
        ("8_results.txt", &other),
        ("results.txt", &one),
    ];
    for inputs in [&["."][..], &files.map(|file| file.0)] {
        let run = Run::ending(0, &files, &[&["--merge-pids", "r.csv"], inputs].concat());
        assert_eq!(
            (run.text("r.csv").lines().count(), &*run.stderr),
            (3, "hsaprof: wrote r.csv\n")
        );
    }
}

#[test]
fn old_operations_find_the_calls_of_several_threads() {
    let run = Run::of_fixture("rocm-2.9", &[]);
    assert_eq!(run.arrows(), [[3, 70, 4, 0], [3, 70, 4, 0], [3, 71, 5, 0]]);
}

#[test]
fn either_layout_can_be_chosen() {
    let Some(_) = tool("sqlite3") else { return };
    let tables = "SELECT name FROM sqlite_schema ORDER BY name";
    let old = Run::of_fixture("rocm-6.2", &["--layout", "2.9"]);
    assert_eq!(
        old.column(tables),
        json!(["A", "COPY", "HIP", "HSA", "OPS"])
    );
    assert!(
        old.text("r.hip_stats.csv")
            .contains("\nhipMalloc,1,2000,2000,5.40540540541\n")
    );
    old.says("no table for markers");
    let new = Run::of_fixture("rocm-2.9", &["--layout", "6.2"]);
    assert_eq!(new.column(tables), json!(["COPY", "HIP", "KERN", "OPS"]));
    assert_eq!(
        new.column("SELECT Name FROM OPS"),
        json!(["scale(float*, int)", "reduce(int)"])
    );
}

#[test]
fn every_counter_and_name_is_kept() {
    let Some(_) = tool("sqlite3") else { return };
    let results = dispatch(0, 7, "=a")
        + "  A (1)\n"
        + &dispatch(1, 7, "say \"); DROP")
        + "  A (-2.5)\n  B (1e3)\n  C (nan)\n";
    let files = [("results.txt", &*results)];
    let expected = "Index,KernelName,gpu-id,pid,A,B,C\n0,\"'=a\",0,7,1,None,None\n\
                    1,\"say \"\"); DROP\",0,7,-2.5,1e3,nan\n";
    assert_eq!(
        Run::ending(0, &files, &["r.csv", "results.txt"]).text("r.csv"),
        expected
    );
    let run = Run::ending(0, &files, &["r.db", "./results.txt"]);
    assert_eq!(run.column("SELECT B FROM KERN"), json!([null, 1000]));
    assert_eq!(
        run.column("SELECT KernelName FROM KERN"),
        json!(["\"=a\"", "\"say \"); DROP\""])
    );
    run.says("without times are in neither the statistics nor the timeline: 2");
}

#[test]
fn passes_join_only_where_the_kernel_is_the_same() {
    let first = dispatch(0, 7, "a") + "  A (1)\n" + &dispatch(0, 8, "a") + "  A (2)\n";
    let second = dispatch(0, 17, "a") + "  B (3)\n" + &dispatch(0, 18, "b") + "  B (4)\n";
    let files = [("1.txt", &*first), ("2.txt", &*second)];
    let run = Run::ending(0, &files, &["r.csv", "1.txt", "2.txt", "--merge-pids"]);
    let rows = "\n0,\"a\",0,7,1,3\n0,\"a\",0,8,2,None\n0,\"b\",0,18,None,4\n";
    assert_eq!(
        run.text("r.csv"),
        format!("Index,KernelName,gpu-id,pid,A,B{rows}")
    );
    run.says("have rows of their own: 1");
    Run::ending(0, &files, &["r.csv", "1.txt", "2.txt"]).says("2; --merge-pids joins");
}

#[test]
fn a_later_pass_adds_counters_and_no_properties() {
    let first = "dispatch[0], pid(7), lds(1), kernel-name(\"k\")\n  A (1)\n";
    let second = "dispatch[0], pid(7), lds(2), fbar(3), kernel-name(\"k\")\n  B (4)\n";
    let files = [("1.txt", first), ("2.txt", second)];
    let run = Run::ending(0, &files, &["r.csv", "1.txt", "2.txt"]);
    assert_eq!(
        run.text("r.csv"),
        "Index,KernelName,pid,lds,A,B\n0,\"k\",7,1,1,4\n"
    );
}

#[test]
fn old_processes_keep_their_own_rows() {
    let line = |tid| format!("dispatch[0], tid({tid}), kernel-name(\"k\")\n  A ({tid}.5)\n");
    let run = Run::ending(
        0,
        &[("results.txt", &(line(1) + &line(2)))],
        &["r.csv", "."],
    );
    assert_eq!(
        run.text("r.csv"),
        "Index,KernelName,tid,A\n0,\"k\",1,1.5\n0,\"k\",2,2.5\n"
    );
}

#[test]
fn the_files_of_single_processes_count_once() {
    let Some(_) = tool("sqlite3") else { return };
    let (one, two) = ("1:2 7:7 hipInit() :1\n", "3:4 8:8 hipInit() :1\n");
    let both = [one, two].concat();
    let files = [
        ("7_hip_api_trace.txt", one),
        ("8_hip_api_trace.txt", two),
        ("hip_api_trace.txt", &both),
    ];
    for files in [&files[..], &files[..2]] {
        let run = Run::ending(0, files, &["r.db", "results.txt"]);
        assert_eq!(run.column("SELECT pid FROM HIP"), json!([7, 8]));
    }
}

#[test]
fn what_has_no_counterpart_is_reported() {
    let Some(_) = tool("sqlite3") else { return };
    let files = [
        (
            "hcc_ops_trace.txt",
            "1:2 0:0 k:1:7\n3:4 0:0 Marker:2:7\n5:6 0:0 k:3:",
        ),
        (
            "roctx_trace.txt",
            "1 7:7 2:0:\"\"\n2 7:7 1:0:\"open\"\n3 7:7 0:0:\"two\nlines\"\n",
        ),
    ];
    let run = Run::ending(0, &files, &["r.db", "results.txt"]);
    assert_eq!(run.column("SELECT Name FROM OPS"), json!(["k"]));
    assert_eq!(run.column("SELECT Name FROM rocTX"), json!(["two\nlines"]));
    run.says("hcc_ops_trace.txt: line 3: cut off");
    run.says("roctx_trace.txt: line 1: left out the end of a range that was not open");
    run.says("ranges that never end are left out: 1");
    run.says("asked for are left out: 1");
    run.says("have thread 0 and stream 0: 1");
}

#[test]
fn bad_input_is_refused_and_nothing_is_written() {
    let long = "x".repeat(17 << 20);
    let sparse = (0..4000).map(|n| dispatch(n, 7, "k") + &format!("  C{n} (1)\n"));
    let sparse: String = sparse.collect();
    let good = dispatch(0, 7, "k");
    for (file, arguments, cause) in [
        (
            ("a", ""),
            ["r.db", "results.txt"],
            "results.txt: cannot read",
        ),
        (("a", ""), ["r.db", "."], "holds no results.txt"),
        (("a", &good), ["r.json", "a"], "must end in .csv or .db"),
        (
            ("r.csv", &good),
            ["r.db", "r.csv"],
            "this output is also an input",
        ),
        (
            ("a", "Index,KernelName\n"),
            ["r.csv", "a"],
            "a: not raw text of rocprof v1",
        ),
        (
            ("hip_api_trace.txt", "\n1:2 3\n"),
            ["r.db", "."],
            "line 2: not a record",
        ),
        (("results.txt", "hello"), ["r.db", "."], "not raw text"),
        (("a", &long), ["r.db", "a"], "line 1: longer than 16 MiB"),
        (("a", &sparse), ["r.db", "a"], "share so few counters"),
    ] {
        let run = Run::ending(2, &[file], &arguments);
        run.says(cause);
        assert_eq!(fs::read_dir(&run.directory).unwrap().count(), 1);
        assert_eq!(run.text(file.0), file.1);
    }
}
