//! A capture against each of its exports read back, and conversions that meet another or a signal.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, Stdio};

use hsaprof_capture::tracing::{Call, Event, Function, Marker, MarkerKind, Pause};
use hsaprof_capture::{
    Counter, CounterSet, CounterValues, Counts, Dispatch, Encoder, End, Kernel, Notice, Process,
    Queue, file_header,
};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::parquet::duckdb;
use crate::{hsaprof, simulated_gpu};

const PAUSE_NS: [u64; 2] = [2_000_000, 900_000_000];

fn process(run: u64, rank: Option<u32>) -> Process {
    let id = run * 10 + u64::from(rank.unwrap_or(0));
    Process {
        capture_id: id,
        run_id: id.to_string(),
        start_unix_ns: id,
        hostname: "node".into(),
        pid: 41,
        rank,
        job_size: if rank.is_some() { 4 } else { 0 },
        job_identity: run,
        ..Process::default()
    }
}

/// Half of its launches are before a long pause and half after it. They are graphs on stream 3, in
/// a range, and counted. One more was dropped, and others ran unseen.
fn capture(process: Process, symbol: &str, dispatches: u64) -> Vec<u8> {
    let counter = Counter {
        name: "SQ_WAVES".into(),
        block: "SQ".into(),
        ..Counter::default()
    };
    let launch = Function {
        id: 1,
        name: "hipGraphLaunch".into(),
        category: "HIP_RUNTIME_API".into(),
    };
    let mut encoder = Encoder::default();
    for record in [
        process.into(),
        simulated_gpu().into(),
        Queue::default().into(),
        Kernel {
            id: 1,
            symbol: symbol.into(),
            ..Kernel::default()
        }
        .into(),
        CounterSet {
            id: 1,
            node_id: 0,
            counters: vec![counter],
        }
        .into(),
        launch.into(),
    ] {
        encoder.record(&record);
    }
    for id in 0..dispatches {
        let start_ns = id * 1000
            + if id < dispatches / 2 {
                1000
            } else {
                PAUSE_NS[1]
            };
        let values = vec![id as f64 + 4.0];
        encoder.record(
            &CounterValues {
                dispatch_id: id,
                set_id: 1,
                values,
            }
            .into(),
        );
        encoder.dispatch(&Dispatch {
            id,
            kernel_id: 1,
            thread_id: 41,
            correlation_id: id + 1,
            submit_ns: start_ns + 10,
            begin_ns: start_ns + 100,
            end_ns: start_ns + 900 + id % 7,
            stream_id: 3,
            graph_id: 5,
            graph_node: 1,
            ..Dispatch::default()
        });
        encoder.event(&Event::Call(Call {
            function_id: 1,
            thread_id: 41,
            correlation_id: id + 1,
            start_ns,
            end_ns: start_ns + 50,
            ..Call::default()
        }));
    }
    encoder.event(&Event::Marker(Marker {
        kind: MarkerKind::ThreadRange.into(),
        text: "step".into(),
        thread_id: 41,
        start_ns: 500,
        duration_ns: 100_000,
    }));
    let [start_ns, end_ns] = PAUSE_NS;
    encoder.event(&Event::Pause(Pause { start_ns, end_ns }));
    let counts = Counts {
        seen: dispatches + 3,
        recorded: dispatches,
        dropped: 1,
        filtered: 2,
        ..Counts::default()
    };
    let gap = Notice {
        text: "a queue was not intercepted".into(),
        is_gap: true,
    };
    for record in [counts.into(), gap.into(), End::default().into()] {
        encoder.record(&record);
    }
    [&file_header(), encoder.finish()].concat()
}

/// Stdout and stderr. `words` is split at blanks, and `last` is not.
fn run(directory: &Path, words: &str, last: &[&str]) -> (String, String) {
    let mut command = hsaprof();
    command
        .current_dir(directory)
        .args(words.split(' '))
        .args(last);
    let output = command.assert().success().get_output().clone();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (text(output.stdout), text(output.stderr))
}

#[test]
fn a_capture_with_pauses_counters_and_gaps_says_the_same_as_its_exports() {
    let scratch = TempDir::new().unwrap();
    let directory = scratch.path();
    fs::write(
        directory.join("in"),
        capture(process(1, None), "_Z1fi.kd", 4),
    )
    .unwrap();
    for format in ["rocpd", "csv", "lines", "parquet"] {
        run(
            directory,
            &format!("convert -i in -f {format} -d {format}"),
            &[],
        );
    }
    let stats =
        |input| serde_json::from_str::<Value>(&run(directory, "stats --json", &[input]).0).unwrap();
    let original = stats("in");
    assert_eq!(original["kernels"][0]["counters"][0]["mean"], 5.5);
    assert_eq!(
        (&original["complete"], &original["dropped"]),
        (&json!(false), &json!(1))
    );
    for (format, keys) in [
        (
            "rocpd",
            "kernels simulated findings complete dropped filtered seen",
        ),
        ("csv", "kernels simulated"),
        ("lines", "kernels simulated"),
    ] {
        let exported = stats(format);
        for key in keys.split(' ') {
            assert_eq!(Some(&exported[key]), original.get(key), "{format}: {key}");
        }
    }

    let queries = [
        "SELECT name, start, duration, stream_id, graph_exec_id, graph_node_id FROM kernels ORDER BY start",
        "SELECT category, start, duration FROM regions ORDER BY start, duration",
        "SELECT dispatch_id, counter_name, value FROM counters_collection ORDER BY 1",
    ];
    let answers = |input| queries.map(|sql| run(directory, "query --sql", &[sql, input]).0);
    let original = answers("in");
    assert!(
        original[0].ends_with(",803,3,5,1\n") && original[1].contains("HSAPROF,2000000,898000000")
    );
    // Once more through the reader, since a query takes a rocpd file's rows as they are.
    run(directory, "convert -i rocpd -f csv -d again", &[]);
    for input in ["rocpd", "csv", "again"] {
        assert_eq!(answers(input), original, "{input}");
        let findings = run(directory, "stats", &[input]).0;
        assert!(!findings.contains("ran no kernel"), "{input}: {findings}");
    }

    let queries = [
        "SELECT DISTINCT stream_id, graph_exec_id, graph_node_id FROM 'out_dispatches/*/*/*.parquet'",
        "SELECT avg(value) FROM 'out_counters/*/*/*.parquet'",
        "SELECT start_ns, end_ns FROM 'out_pauses/*/*/*.parquet'",
        "SELECT complete, lost_dispatches FROM 'out_processes/*/*/*.parquet'",
    ];
    if let Some(rows) = duckdb(&directory.join("parquet"), queries) {
        assert_eq!(
            rows,
            [
                json!([[3, 5, 1]]),
                json!([[5.5]]),
                json!([PAUSE_NS]),
                json!([[false, 1]])
            ]
        );
    }
}

#[test]
fn a_dataset_holds_all_ranks_of_the_last_run_and_nothing_of_earlier_ones() {
    let scratch = TempDir::new().unwrap();
    let directory = scratch.path();
    let convert = |run_number, rank, symbol| {
        fs::write(
            directory.join("in"),
            capture(process(run_number, rank), symbol, 2),
        )
        .unwrap();
        run(directory, "convert -i in -f parquet -d .", &[]).1
    };
    let parts = |table: &str| {
        let partitions = fs::read_dir(directory.join(table).join("host=node")).unwrap();
        let files =
            partitions.map(|partition| fs::read_dir(partition.unwrap().path()).unwrap().count());
        files.sum::<usize>()
    };
    convert(1, None, "alone");
    assert!(convert(2, None, "alone again").contains("out_earlier: moved here"));
    assert_eq!(
        (parts("out_dispatches"), parts("out_earlier/dispatches")),
        (1, 1)
    );
    for rank in 0..4 {
        convert(3, Some(rank), "wide");
    }
    assert_eq!(parts("out_dispatches"), 4);
    convert(4, Some(1), "narrow");
    assert!(!convert(4, Some(0), "narrow").contains("moved"));
    assert_eq!(
        (parts("out_counters"), parts("out_earlier/counters")),
        (2, 6)
    );
    let query = "SELECT DISTINCT kernel, rank FROM 'out_dispatches/*/*/*.parquet' ORDER BY rank";
    if let Some([rows]) = duckdb(directory, [query]) {
        assert_eq!(rows, json!([["narrow", 0], ["narrow", 1]]));
    }
}

#[test]
fn a_signal_during_a_conversion_leaves_no_file() {
    let scratch = TempDir::new().unwrap();
    let (input, output) = (scratch.path().join("in"), scratch.path().join("out"));
    fs::write(&input, capture(process(1, None), "k", 50_000)).unwrap();
    let files = || fs::read_dir(&output).map_or(0, Iterator::count);
    for signal in [Signal::INT, Signal::TERM] {
        // A test runner in the background of a script ignores SIGINT, and its children inherit that.
        let mut child = Command::new("env")
            .args(["--default-signal", env!("CARGO_BIN_EXE_hsaprof")])
            .args(["convert", "-f", "json,pftrace,rocpd,csv", "-i"])
            .args([&input, Path::new("-d"), &output])
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        while files() < 3 {
            assert!(child.try_wait().unwrap().is_none());
            std::thread::yield_now();
        }
        kill_process(Pid::from_child(&child), signal).unwrap();
        assert_eq!(child.wait().unwrap().signal(), Some(signal.as_raw()));
        assert_eq!(files(), 0);
    }
}

#[test]
fn a_name_cannot_turn_the_text_of_a_querys_table_around() {
    let scratch = TempDir::new().unwrap();
    fs::write(
        scratch.path().join("in"),
        capture(process(1, None), "a\u{202e}b", 2),
    )
    .unwrap();
    let sql = "SELECT name AS \"\u{202e}\" FROM kernels";
    let (table, _) = run(scratch.path(), "query in -f table --sql", &[sql]);
    assert!(
        table.contains(r"a\u{202e}b") && !table.contains('\u{202e}'),
        "{table}"
    );
}
