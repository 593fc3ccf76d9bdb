//! The passes of a counter run, joined by every command that reads captures.

use std::fs;

use hsaprof_capture::{
    Agent, Counter, CounterSet, CounterValues, Dispatch, Encoder, End, Kernel, Process, Queue,
    file_header,
};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::hsaprof;

/// Its id, its kernel (`a` to `c`), its grid, and the value of each counter of its pass.
type Launch = (u64, char, u32, f64);

struct Run {
    directory: TempDir,
    processes: u32,
}

impl Run {
    fn new() -> Self {
        let directory = TempDir::new().unwrap();
        fs::create_dir(directory.path().join("in")).unwrap();
        Self {
            directory,
            processes: 0,
        }
    }

    /// A process that starts after all earlier ones. Its dispatches take 10 ns in pass 1, and so on.
    fn add(&mut self, pass: u32, rank: Option<u32>, counters: &str, launches: &[Launch]) {
        self.processes += 1;
        // Pids wrap around, so they say nothing about order.
        let pid = 100 - self.processes;
        let process = Process {
            capture_id: pid.into(),
            run_id: "run".into(),
            start_unix_ns: self.processes.into(),
            hostname: "node".into(),
            program: "/bin/app".into(),
            pid,
            rank,
            pass,
            ..Default::default()
        };
        let gpu = Agent {
            is_gpu: true,
            name: "gfx90a".into(),
            ..Default::default()
        };
        let counter = |name: &str| Counter {
            name: name.into(),
            block: "SQ".into(),
            ..Default::default()
        };
        let set = CounterSet {
            id: 1,
            node_id: 0,
            counters: counters.split(' ').map(counter).collect(),
        };
        let mut encoder = Encoder::default();
        for record in [
            process.into(),
            gpu.into(),
            Queue::default().into(),
            set.clone().into(),
        ] {
            encoder.record(&record);
        }
        // Ids of kernels differ between passes.
        let kernel_id = |name: char| name as u32 + pass;
        for name in 'a'..='c' {
            let kernel = Kernel {
                id: kernel_id(name),
                symbol: format!("{name}.kd").into(),
                ..Default::default()
            };
            encoder.record(&kernel.into());
        }
        for &(id, name, grid, value) in launches {
            let values = CounterValues {
                dispatch_id: id,
                set_id: 1,
                values: vec![value; set.counters.len()],
            };
            encoder.record(&values.into());
            let begin_ns = u64::from(pid) * 100_000 + id * 100;
            encoder.dispatch(&Dispatch {
                id,
                kernel_id: kernel_id(name),
                grid_size: [grid, 1, 1],
                begin_ns,
                end_ns: begin_ns + u64::from(pass) * 10,
                ..Default::default()
            });
        }
        encoder.record(&End::default().into());
        let path = self.directory.path().join(format!("in/node-{pid}.hsaprof"));
        fs::write(path, [&file_header(), encoder.finish()].concat()).unwrap();
    }

    /// Stdout and stderr. `words` is split at blanks, and `last` is not.
    fn run(&self, words: &str, last: &[&str]) -> (String, String) {
        let mut command = hsaprof();
        command
            .current_dir(&self.directory)
            .args(words.split(' '))
            .args(last);
        let output = command.assert().success().get_output().clone();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        (text(output.stdout), text(output.stderr))
    }

    /// Each row's kernel and counters, and what was said.
    fn pivot(&self) -> (Vec<String>, String) {
        let (_, said) = self.run("pivot -i in -o pivot.csv", &[]);
        let text = fs::read_to_string(self.directory.path().join("pivot.csv")).unwrap();
        let row = |line: &str| {
            let cells: Vec<_> = line.split(',').collect();
            format!("{} {}", cells[3], cells[10..].join(","))
        };
        (text.lines().skip(1).map(row).collect(), said)
    }
}

#[test]
fn every_command_sees_a_dispatch_once_with_the_first_times_and_all_counters() {
    let mut run = Run::new();
    run.add(
        1,
        None,
        "X",
        &[(0, 'a', 64, 1.0), (1, 'b', 64, 2.0), (2, 'a', 64, 3.0)],
    );
    // Submitted in another order, completed in yet another, and with X again.
    run.add(
        2,
        None,
        "X Y",
        &[(1, 'a', 64, 30.0), (0, 'a', 64, 10.0), (2, 'b', 64, 20.0)],
    );
    assert_eq!(
        run.pivot(),
        (
            ["a 1.0,10.0", "b 2.0,20.0", "a 3.0,30.0"]
                .map(String::from)
                .into(),
            String::new()
        )
    );

    run.run("convert -i in -f rocpd lines -d converted", &[]);
    for input in [
        "in",
        "converted/out_results.db",
        "converted/out_99_results.txt",
        ".",
    ] {
        let stats: Value = serde_json::from_str(&run.run("stats --json", &[input]).0).unwrap();
        assert_eq!(
            [&stats["processes"], &stats["dispatches"]],
            [1, 3],
            "{input}"
        );
        assert_eq!(stats["kernels"][0]["total_ns"], 20);
        let expected =
            json!({"name": "Y", "dispatches": 2, "mean": 20.0, "min": 10.0, "max": 30.0});
        assert_eq!(stats["kernels"][0]["counters"][1], expected, "{input}");
    }
    let table = run.run("stats in", &[]).0;
    assert!(
        table.contains(" Counted  X   Y  Kernel\n       2  2  20  a\n       1  2  20  b\n"),
        "{table}"
    );
    let sql = "SELECT count(*) || '/' || sum(value) FROM counters_collection";
    assert!(run.run("query in --sql", &[sql]).0.contains("6/66.0"));
}

#[test]
fn dispatches_that_do_not_match_are_reported_and_not_joined() {
    let mut run = Run::new();
    run.add(
        1,
        None,
        "X",
        &[(0, 'a', 64, 1.0), (1, 'a', 64, 2.0), (2, 'b', 64, 3.0)],
    );
    run.add(
        2,
        None,
        "Y",
        &[(0, 'c', 64, 9.0), (1, 'a', 64, 10.0), (2, 'a', 128, 20.0)],
    );
    let (rows, said) = run.pivot();
    assert_eq!(rows, ["a 1.0,10.0", "a 2.0,", "b 3.0,"]);
    let report = "dispatches of pass 2 do not match pass 1, and were not joined: \
                  1 missing (b), 1 extra (c), 1 with another launch shape (a)";
    assert!(said.contains(report), "{said}");
    let (table, said) = run.run("stats in", &[]);
    assert!(
        said.contains(report) && table.contains("*10  a") && table.contains("-  b"),
        "{table}"
    );
}

#[test]
fn a_lost_record_does_not_shift_the_dispatches_behind_it() {
    let mut run = Run::new();
    run.add(
        1,
        None,
        "X",
        &[(0, 'a', 64, 1.0), (1, 'a', 64, 2.0), (2, 'a', 64, 3.0)],
    );
    run.add(2, None, "Y", &[(0, 'a', 64, 10.0), (2, 'a', 64, 30.0)]);
    let (rows, said) = run.pivot();
    assert_eq!(rows, ["a 1.0,10.0", "a 2.0,", "a 3.0,"]);
    assert!(said.contains("1 after lost records (a)"), "{said}");
}

#[test]
fn processes_are_paired_by_rank_or_else_by_order() {
    for (ranks, expected) in [
        (
            [Some(0), Some(1), Some(1), Some(0)],
            ["a 1.0,4.0", "a 2.0,3.0"],
        ),
        ([None; 4], ["a 1.0,3.0", "a 2.0,4.0"]),
    ] {
        let mut run = Run::new();
        for (position, rank) in ranks.into_iter().enumerate() {
            let (pass, counter) = [(1, "X"), (2, "Y")][position / 2];
            run.add(pass, rank, counter, &[(0, 'a', 64, position as f64 + 1.0)]);
        }
        let mut rows = run.pivot().0;
        rows.sort();
        assert_eq!(rows, expected);
    }
}

#[test]
fn a_rank_never_gets_the_counters_of_another() {
    let mut run = Run::new();
    run.add(1, Some(0), "X", &[(0, 'a', 64, 1.0)]);
    run.add(1, Some(1), "X", &[(0, 'a', 64, 2.0)]);
    run.add(2, Some(1), "Y", &[(0, 'a', 64, 20.0)]);
    run.add(2, Some(2), "Y", &[(0, 'a', 64, 30.0)]);
    let (rows, said) = run.pivot();
    assert_eq!(rows, ["a 1.0,", "a 2.0,20.0"]);
    assert!(
        said.contains("app with rank 0 do not match: pass 1 has 1 and pass 2 has 0"),
        "{said}"
    );
    assert!(
        said.contains("app with rank 2 do not match: pass 1 has 0 and pass 2 has 1"),
        "{said}"
    );
}
