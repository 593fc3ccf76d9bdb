//! `convert`, `query` and `stats` on captures and on what is made from them.

use std::fs;
use std::process::Command;

use hsaprof_capture::{Dispatch, Encoder, End, Kernel, Process, Queue, file_header};
use proptest::prelude::*;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{seeded, shared, skip, tool};
use crate::{hsaprof, simulated_gpu};

/// A simulated run with a dispatch of 10, 20, ... ns for each of `symbols`, and one that hangs.
fn capture(run: u64, symbols: &[&str]) -> Vec<u8> {
    let mut encoder = Encoder::default();
    let process = Process {
        capture_id: run,
        run_id: run.to_string(),
        start_unix_ns: run,
        hostname: "node".into(),
        pid: 40 + run as u32,
        ..Default::default()
    };
    for record in [
        process.into(),
        simulated_gpu().into(),
        Queue::default().into(),
    ] {
        encoder.record(&record);
    }
    let mut dispatch = Dispatch::default();
    for (id, symbol) in (1..).zip(symbols) {
        let symbol = symbol.as_bytes().into();
        encoder.record(
            &Kernel {
                id,
                symbol,
                ..Default::default()
            }
            .into(),
        );
        dispatch.kernel_id = id;
        dispatch.begin_ns = run * 100_000 + u64::from(id) * 1000;
        dispatch.end_ns = dispatch.begin_ns + u64::from(id) * 10;
        encoder.dispatch(&dispatch);
        dispatch.id += 1;
    }
    encoder.dispatch(&dispatch.unfinished());
    encoder.record(&End::default().into());
    [&file_header(), encoder.finish()].concat()
}

/// A working directory with a capture in `in`.
struct Desk(TempDir);

impl Desk {
    fn new(symbols: &[&str]) -> Self {
        let desk = Self(TempDir::new().unwrap());
        fs::create_dir(desk.0.path().join("in")).unwrap();
        fs::write(
            desk.0.path().join("in/node-41.hsaprof"),
            capture(1, symbols),
        )
        .unwrap();
        desk
    }

    /// The status, stdout and stderr. `words` is split at blanks, and `last` is not.
    fn run(&self, words: &str, last: &[&str]) -> (i32, String, String) {
        let mut command = hsaprof();
        command
            .current_dir(&self.0)
            .env_clear()
            .env("SLURM_PROCID", "5");
        let output = command.args(words.split(' ')).args(last).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        (
            output.status.code().unwrap(),
            text(output.stdout),
            text(output.stderr),
        )
    }

    fn json(&self, words: &str, last: &[&str]) -> Value {
        let (status, stdout, stderr) = self.run(words, last);
        assert_eq!(status, 0, "{stderr}");
        serde_json::from_str(&stdout).unwrap()
    }
}

#[test]
fn convert_takes_its_inputs_as_the_other_commands_do() {
    let desk = Desk::new(&["f"]);
    assert_eq!(desk.run("convert in -f csv -d out", &[]).0, 0);
    assert_eq!(desk.json("stats --json out", &[])["dispatches"], 1);
    let (status, _, stderr) = desk.run("convert -f csv", &[]);
    assert!(status == 2 && stderr.contains("<INPUT>"), "{stderr}");
}

#[test]
fn stats_gives_the_same_kernels_for_a_capture_and_each_format_made_from_it() {
    let long = "k".repeat(64 << 10);
    let desk = Desk::new(&[
        "_Z3fooPi.kd",
        "a,\"b\"</script>",
        "=1+1",
        "'; DROP TABLE x",
        &long,
    ]);
    let original = desk.json("stats --json in", &[]);
    assert_eq!(original["kernels"][4]["name"], "foo(int*)");
    let totals = |stats: &Value| {
        let kernels = stats["kernels"].as_array().unwrap().iter();
        kernels
            .map(|kernel| json!([kernel["name"], kernel["total_ns"]]))
            .collect::<Vec<_>>()
    };
    for format in ["rocpd", "csv", "lines"] {
        let (status, stdout, stderr) =
            desk.run(&format!("convert -i in -f {format} -d {format}"), &[]);
        assert!(
            status == 0 && stdout.starts_with("Exported to: /"),
            "{stderr}"
        );
        assert!(stderr.contains("simulated"), "{stderr}");
        let converted = desk.json("stats --json", &[format]);
        assert!(totals(&converted) == totals(&original), "{format}");
        assert!(converted["simulated"] == true, "{format}");
    }
    let together = desk.json("stats --json .", &[]);
    assert_eq!(
        (&together["processes"], &together["dispatches"]),
        (&json!(1), &json!(5))
    );
}

#[test]
fn a_directory_gives_its_newest_run_without_what_was_made_from_older_ones() {
    let desk = Desk::new(&["old"]);
    assert_eq!(
        desk.run("convert -i in -f rocpd csv -d in -o node-41", &[])
            .0,
        0
    );
    fs::write(
        desk.0.path().join("in/node-42.hsaprof"),
        capture(2, &["new"]),
    )
    .unwrap();
    let sql = ["--sql", "SELECT name FROM kernels ORDER BY start"];
    let (_, stdout, stderr) = desk.run("query in", &sql);
    assert_eq!(stdout, "name\nnew\n");
    assert!(stderr.contains("holds 2 runs") && stderr.contains("1 dispatches never ended"));
    assert_eq!(desk.run("query in --all-runs", &sql).1, "name\nold\nnew\n");
}

#[test]
fn two_runs_into_one_directory_keep_their_files_and_share_one_dataset() {
    let desk = Desk::new(&[]);
    let run = |words: &str, program: Option<&str>| {
        let mut command = hsaprof();
        command
            .current_dir(&desk.0)
            .envs([("ROCP_KITER", "1"), ("ROCP_DITER", "2")]);
        command
            .args(words.split(' '))
            .args(program)
            .output()
            .unwrap()
    };
    let libraries = String::from_utf8(run("lib-dir", None).stdout).unwrap();
    let program = format!("{}/internal/stand-intercept-test", libraries.trim_end());
    for _ in 0..2 {
        let words = "run --sim -d out -f csv,rocpd,pftrace,json,parquet,lines --";
        let stderr = String::from_utf8(run(words, Some(&program)).stderr).unwrap();
        if stderr.contains("the ROCm runtime cannot be loaded") {
            skip::<()>("the ROCm runtime");
            return;
        }
        assert!(stderr.contains("4 dispatches of 2 kernels"), "{stderr}");
    }
    let entries = fs::read_dir(desk.0.path().join("out")).unwrap();
    let paths: Vec<_> = entries
        .map(|entry| entry.unwrap().path().display().to_string())
        .collect();
    let ending_in = |ending| paths.iter().filter(move |path| path.ends_with(ending));
    for ending in [
        "_kernel_trace.csv",
        ".db",
        ".pftrace",
        ".json",
        "_results.txt",
    ] {
        assert_eq!(ending_in(ending).count(), 2, "{paths:?}");
    }
    assert_eq!(ending_in("_dispatches").count(), 1, "{paths:?}");
    let database = ending_in(".db").next().unwrap();
    assert_eq!(desk.json("stats --json", &[database])["dispatches"], 4);
    assert_eq!(desk.json("stats --json out", &[])["dispatches"], 4);
    assert_eq!(
        desk.json("stats --json --all-runs out", &[])["dispatches"],
        8
    );
}

#[test]
fn dispatches_without_times_count_as_calls_and_add_no_time_in_every_format() {
    let desk = Desk::new(&[]);
    let text = "Index,KernelName,gpu-id,SQ_WAVES\n0,f(int) [clone .kd],0,4\n1,_Z1fi.kd,0,5\n";
    fs::write(desk.0.path().join("pass.csv"), text).unwrap();
    desk.run("convert -i pass.csv -f csv rocpd lines -d out", &[]);
    for input in ["pass.csv", "out", "out/out_results.db", "."] {
        let stats = desk.json("stats --json", &[input]);
        let waves =
            json!({"name": "SQ_WAVES", "dispatches": 2, "mean": 4.5, "min": 4.0, "max": 5.0});
        let kernel = json!({"name": "f(int)", "calls": 2, "untimed": 2, "total_ns": 0, "min_ns": 0, "median_ns": 0, "max_ns": 0, "counters": [waves], "spread": null});
        assert_eq!(
            (&stats["kernels"], &stats["untimed"]),
            (&json!([kernel]), &json!(2)),
            "{input}"
        );
    }
    assert!(
        desk.run("stats pass.csv", &[])
            .2
            .contains("no times for 2 dispatches")
    );
}

#[test]
fn a_conversion_can_be_repeated_where_its_outputs_lie_among_its_inputs() {
    for words in ["", " -d .", " -d in -o x"] {
        let desk = Desk::new(&["a"]);
        let text = "Index,KernelName,gpu-id,pid,BeginNs,EndNs\n0,f,0,7,100,130\n";
        fs::write(desk.0.path().join("pass.csv"), text).unwrap();
        let words = format!("convert -i . -f csv rocpd lines json{words}");
        let (first, second) = (desk.run(&words, &[]), desk.run(&words, &[]));
        assert_eq!((second.0, &second.1), (0, &first.1), "{}", second.2);
        assert_eq!(desk.json("stats --json .", &[])["dispatches"], 2);
    }

    // An earlier output that is all there is of a run is an input like any other.
    let desk = Desk::new(&["a"]);
    desk.run("convert -i in -f rocpd -d out", &[]);
    for inputs in ["out", "in out/out_results.db out"] {
        let (status, _, stderr) = desk.run(&format!("convert -f rocpd -d out -i {inputs}"), &[]);
        assert!(status == 2 && stderr.contains("also an input"), "{stderr}");
    }
}

#[test]
fn a_capture_that_was_cut_off_gives_way_to_what_was_made_from_it_before() {
    let desk = Desk::new(&["a", "b", "c"]);
    desk.run("convert -i in -f rocpd -d out", &[]);
    fs::write(desk.0.path().join("in/node-41.hsaprof"), capture(1, &["a"])).unwrap();
    assert_eq!(desk.json("stats --json in out", &[])["dispatches"], 3);
}

#[test]
fn sqlite3_reads_the_database_through_its_views() {
    let Some(sqlite3) = tool("sqlite3") else {
        return;
    };
    let desk = Desk::new(&["a", "b"]);
    desk.run(
        "convert -i in -f rocpd --automerge-limit 4 -d out/%rank% -o {size}x",
        &[],
    );
    let sql = "PRAGMA integrity_check; PRAGMA foreign_key_check; SELECT * FROM top_kernels;
               SELECT hostname, pid FROM processes; SELECT product_name FROM rocpd_info_agent";
    let path = desk.0.path().join("out/5/1x_results.db");
    let output = Command::new(sqlite3).arg(path).arg(sql).output().unwrap();
    let text = String::from_utf8(output.stdout).unwrap();
    assert!(text.starts_with("ok\nb|1|0.02|0.02|66.6"), "{text}");
    assert!(text.ends_with("node|41\nSimulated GPU\n"), "{text}");
}

#[test]
fn query_keeps_names_as_text_in_each_style() {
    let desk = Desk::new(&["=a,\x1b[2J"]);
    let sql = [
        "--sql",
        "SELECT name, duration, 0.5 AS half, NULL AS none FROM kernels",
    ];
    assert_eq!(
        desk.run("query in", &sql).1,
        "name,duration,half,none\n\"'=a,\x1b[2J\",10,0.5,\n"
    );
    let rows = json!([{"name": "=a,\x1b[2J", "duration": 10, "half": 0.5, "none": null}]);
    assert_eq!(desk.json("query in --json", &sql), rows);
    assert!(
        desk.run("query in -f table", &sql)
            .1
            .contains(r"=a,\u{1b}[2J")
    );
    assert_eq!(
        desk.json("query in --json --sql", &["SELECT 1 WHERE 0"]),
        json!([])
    );
}

#[test]
fn query_sees_each_row_of_several_databases_once_with_every_instance() {
    let Some(input) = shared("cases/rocpd-csv/synthetic-two-processes") else {
        return;
    };
    let lines = |name| {
        fs::read_to_string(input.join("expected").join(name))
            .unwrap()
            .lines()
            .count()
            - 1
    };
    let values = lines("out_counter_collection_trace.csv");
    let sql = "SELECT (SELECT count(*) FROM kernels) AS kernels, (SELECT count(*) FROM pmc_events) AS instances,
               (SELECT count(*) FROM counters_collection) AS sums";
    let rows = Desk::new(&[]).json(
        "query --json --sql",
        &[sql, input.join("input").to_str().unwrap()],
    );
    let expected =
        json!({"kernels": lines("out_kernel_trace.csv"), "instances": 2 * values, "sums": values});
    assert_eq!(rows[0], expected);
}

#[test]
fn joining_calls_to_kernels_scans_only_one_table() {
    let Some(input) = shared("cases/rocpd-csv/synthetic-default/input") else {
        return;
    };
    let sql =
        "EXPLAIN QUERY PLAN SELECT k.name FROM kernels k JOIN regions r USING (guid, stack_id)";
    let (_, plan, _) = Desk::new(&[]).run("query --sql", &[sql, input.to_str().unwrap()]);
    let large = ["SCAN R", "SCAN E"].map(|step| plan.matches(step).count());
    assert_eq!(large.iter().sum::<usize>(), 1, "{plan}");
}

#[test]
fn bad_usage_or_input_gives_status_2_and_no_file() {
    let desk = Desk::new(&["a"]);
    for (words, last, cause) in [
        ("convert -i in", "absent.db", "absent.db: cannot read"),
        (
            "convert -i in --start",
            "120%",
            "a percentage from 0% to 100%",
        ),
        (
            "convert -i in --start 60% --end",
            "40%",
            "not after its start",
        ),
        (
            "convert -i in --start-marker",
            "x",
            "no marker has the text \"x\"",
        ),
        ("convert -i in -d", "in/node-41.hsaprof", "cannot write"),
        (
            "query in --sql",
            "SELECT nope FROM kernels",
            "no such column: nope",
        ),
        (
            "query in --sql",
            "DELETE FROM rocpd_string",
            "must be a SELECT",
        ),
        (
            "query in --sql",
            "ATTACH 'new.db' AS new",
            "must be a SELECT",
        ),
        ("query in --sql", "VACUUM INTO 'new.db'", "must be a SELECT"),
        ("query in --sql", "SELECT 1; SELECT 2", "one statement"),
    ] {
        let (status, stdout, stderr) = desk.run(words, &[last]);
        assert!(
            status == 2 && stdout.is_empty() && stderr.contains(cause),
            "{last}: {stderr}"
        );
    }
    assert_eq!(fs::read_dir(&desk.0).unwrap().count(), 1);
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn a_cut_or_mangled_capture_converts_to_what_stats_counts(at in any::<prop::sample::Index>(), cut: bool) {
        let desk = Desk::new(&[]);
        let mut bytes = capture(1, &["a", "b"]);
        let header = file_header().len();
        let at = header + at.index(bytes.len() - header);
        match cut {
            true => bytes.truncate(at),
            false => bytes[at] ^= 0x10,
        }
        fs::write(desk.0.path().join("in/node-41.hsaprof"), bytes).unwrap();
        let stats = desk.json("stats --json in", &[]);
        let (status, stdout, stderr) = desk.run("query in --sql", &["SELECT count(*) AS n FROM kernels"]);
        prop_assert_eq!((status, stdout), (0, format!("n\n{}\n", stats["dispatches"])));
        desk.run("convert -i in -f rocpd -d out", &[]);
        prop_assert_eq!(&desk.json("stats --json out", &[])["complete"], false);
        prop_assert!(stats["complete"] == false && stderr.contains("node-41.hsaprof: "), "{}", stderr);
    }
}
