//! `hsaprof stats`, and the selection that it shares with other commands. How steps and findings
//! are found has its own tests, in the analysis crate.

use std::fs;

use hsaprof_capture::tracing::{Event, Marker, MarkerKind, Pause};
use hsaprof_capture::{Dispatch, Encoder, End, Kernel, Notice, Process, Queue, file_header};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::shared;
use crate::{hsaprof, simulated_gpu};

const MS: u64 = 1_000_000;
const START_NS: u64 = 5000 * MS;
const GEMM: &str = "void blas::gemm<float>(float*)";
const SCALE: &str = "scale\u{202e}";

struct Workspace(TempDir);

impl Workspace {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        fs::write(self.0.path().join(name), content).unwrap();
        self
    }

    /// The status, stdout and stderr.
    fn run(&self, words: &str) -> (i32, String, String) {
        let output = hsaprof()
            .current_dir(&self.0)
            .args(words.split(' '))
            .output()
            .unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        (output.status.code().unwrap(), stdout, stderr)
    }

    #[track_caller]
    fn json(&self, words: &str) -> Value {
        let (_, stdout, stderr) = self.run(&format!("{words} --json"));
        serde_json::from_str(&stdout).expect(&stderr)
    }
}

/// Ten steps of 10 ms. Each has a GEMM of 4 ms in the range `forward`, and a kernel of 1 ms after it.
fn training(ending: impl FnOnce(&mut Encoder)) -> Vec<u8> {
    let mut encoder = Encoder::default();
    for record in [
        Process::default().into(),
        simulated_gpu().into(),
        Queue::default().into(),
    ] {
        encoder.record(&record);
    }
    for (id, name) in (0..).zip([GEMM, SCALE]) {
        encoder.record(
            &Kernel {
                id,
                symbol: name.into(),
                ..Kernel::default()
            }
            .into(),
        );
    }
    for step in 0..10 {
        let start_ns = START_NS + step * 10 * MS;
        for (kernel_id, from, until) in [(0, 1, 5), (1, 7, 8)] {
            encoder.dispatch(&Dispatch {
                id: 2 * step + u64::from(kernel_id),
                kernel_id,
                submit_ns: start_ns + from * MS - 1000,
                begin_ns: start_ns + from * MS,
                end_ns: start_ns + until * MS,
                grid_size: [1024 << (step % 2), 1, 1],
                workgroup_size: [256, 1, 1],
                ..Dispatch::default()
            });
        }
        for (text, from, until) in [
            ("forward".into(), 500, 6 * MS),
            (format!("step {step}"), 0, 10 * MS),
        ] {
            encoder.event(&Event::Marker(Marker {
                kind: MarkerKind::ThreadRange.into(),
                text: String::into_bytes(text),
                start_ns: start_ns + from,
                duration_ns: until - from,
                ..Marker::default()
            }));
        }
    }
    ending(&mut encoder);
    encoder.record(&End::default().into());
    [&file_header(), encoder.finish()].concat()
}

fn with_training() -> Workspace {
    let workspace = Workspace::new();
    workspace.write("run.hsaprof", training(|_| {}));
    workspace
}

#[test]
fn the_summary_leads_with_the_steps_and_has_short_printable_names() {
    let workspace = with_training();
    let (_, text, _) = workspace.run("stats run.hsaprof");
    let steps = "10 steps, by the range \"step\": no warm-up, median 10.00 ms, p99 10.00 ms\n A typical \
                 step: 5.00 ms (50%) compute, 5.00 ms (50%) idle";
    assert!(text.find(steps).expect(&text) < text.find("Kernel").unwrap());
    assert!(
        text.contains("  gemm<float>\n") && text.contains(r"  scale\u{202e}"),
        "{text}"
    );
    assert!(
        !text.contains('\u{202e}') && text.contains("copies (record with"),
        "{text}"
    );

    let (_, text, _) = workspace.run("stats run.hsaprof --top 1 --full-names");
    assert!(
        text.contains(&format!("{GEMM}\n and 1 more kernel; --all shows them\n")),
        "{text}"
    );
    assert_eq!(
        workspace.json("stats run.hsaprof")["kernels"][0]["name"],
        GEMM
    );
}

#[test]
fn every_command_selects_the_same_dispatches() {
    let workspace = with_training();
    workspace.run("convert -i run.hsaprof -f rocpd -d db");
    let cases = [
        ("--steps 2:5", 6),
        ("--steps 8:", 4),
        ("--steps :1 --kernel gemm<f", 1),
        ("--start 30ms --end -0.02s", 10),
        ("--start -25ms", 5),
        ("--step forward --steps 3", 1),
        ("--kernel ^scale", 10),
    ];
    for (index, (flags, count)) in cases.into_iter().enumerate() {
        for input in ["run.hsaprof", "db"] {
            assert_eq!(
                workspace.json(&format!("stats {input} {flags}"))["dispatches"],
                count,
                "{input} {flags}"
            );
            let rows = workspace.json(&format!(
                "query {input} {flags} --sql SELECT(count(*))n/**/FROM(kernels)"
            ));
            assert_eq!(rows[0]["n"], count, "{input} {flags}");
        }
        workspace.run(&format!("convert -i run.hsaprof -d part{index} {flags}"));
        assert_eq!(
            workspace.json(&format!("stats part{index}"))["dispatches"],
            count,
            "{flags}"
        );
        let page = workspace.run(&format!("report run.hsaprof -o - {flags}")).1;
        assert!(
            page.contains(&format!("\"dispatches\":{count},")),
            "{flags}"
        );
    }
    assert_eq!(
        workspace.json("stats run.hsaprof --steps 2:4")["steps"]["count"],
        2
    );
    let comparison = workspace.json("diff --base run.hsaprof --new run.hsaprof --steps 2:5");
    assert_eq!(
        comparison["total"]["base_ns"].as_f64().unwrap().round(),
        15e6
    );
}

#[test]
fn a_selection_that_cannot_be_made_says_why() {
    let workspace = with_training();
    let cases = [
        ("--steps 10:", "the last is step 9"),
        ("--steps 4:4", "no step"),
        ("--step epoch", "the longest are \"forward\""),
        ("--step epoch --kernel gemm", "the longest are \"forward\""),
        ("--kernel (", "--kernel"),
        ("--start soon", "such as 6s"),
    ];
    for (flags, cause) in cases {
        for command in SELECTING_COMMANDS {
            let (status, _, stderr) = workspace.run(&format!("{command} {flags}"));
            let is_refused = status == 2 && stderr.contains(cause);
            assert!(is_refused, "{command} {flags}: {stderr}");
        }
    }
}

const SELECTING_COMMANDS: [&str; 6] = [
    "stats run.hsaprof",
    "explain run.hsaprof",
    "report run.hsaprof",
    "query run.hsaprof --sql SELECT(1)",
    "convert -i run.hsaprof",
    "diff --base run.hsaprof --new run.hsaprof",
];

#[test]
fn every_command_says_when_no_kernel_matches() {
    let workspace = with_training();
    for command in SELECTING_COMMANDS {
        let (status, _, stderr) = workspace.run(&format!("{command} --kernel gemm --step forward"));
        assert!(
            status == 0 && !stderr.contains("no selected"),
            "{command}: {stderr}"
        );
        let (_, _, stderr) = workspace.run(&format!("{command} --kernel nope"));
        let is_said = stderr.contains("no selected kernel") || stderr.contains("no kernel");
        assert!(is_said, "{command}: {stderr}");
    }
}

#[test]
fn kernels_are_grouped_and_ranges_get_their_kernel_time() {
    let workspace = with_training();
    let groups =
        |by: &str| workspace.json(&format!("stats run.hsaprof --by {by}"))["groups"].clone();
    let group = |name: Value, calls: u64, ms: u64| json!({"name": name, "calls": calls, "total_ns": ms * MS});
    assert_eq!(
        groups("category"),
        json!([group("gemm".into(), 10, 40), group("other".into(), 10, 10)])
    );
    assert_eq!(groups("stream"), json!([group(Value::Null, 20, 50)]));
    assert_eq!(
        groups("shape")[0],
        group(format!("{GEMM} [grid 1024, workgroup 256]").into(), 5, 20)
    );
    assert_eq!(groups("range")[0], group("forward".into(), 10, 40));
    let nested = json!([
        {"name": "step", "depth": 0, "calls": 20, "total_ns": 50 * MS, "self_ns": 10 * MS},
        {"name": "forward", "depth": 1, "calls": 10, "total_ns": 40 * MS, "self_ns": 40 * MS},
    ]);
    assert_eq!(
        workspace.json("stats run.hsaprof --by range")["nested_ranges"],
        nested
    );
}

#[test]
fn a_pause_is_no_idle_time_in_an_export_either() {
    let workspace = Workspace::new();
    let paused = training(|encoder| {
        let (start_ns, end_ns) = (START_NS + 100 * MS, START_NS + 9000 * MS);
        encoder.event(&Event::Pause(Pause { start_ns, end_ns }));
        for id in 20..30 {
            let begin_ns = end_ns + (id - 20) * MS;
            encoder.dispatch(&Dispatch {
                id,
                begin_ns,
                end_ns: begin_ns + MS,
                ..Dispatch::default()
            });
        }
    });
    workspace.write("run.hsaprof", paused);
    let of_capture = workspace.json("stats run.hsaprof");
    assert_eq!(of_capture["gpu_time"][0]["paused_ns"], 8900 * MS);
    for format in ["rocpd", "csv"] {
        workspace.run(&format!("convert -i run.hsaprof -f {format} -d {format}"));
        let stats = workspace.json(&format!("stats {format}"));
        assert_eq!(stats["gpu_time"][0]["paused_ns"], 8900 * MS, "{format}");
        assert_eq!(
            stats["findings"][0]["saving_ns"], of_capture["findings"][0]["saving_ns"],
            "{format}"
        );
    }
}

#[test]
fn a_run_with_kernels_that_were_not_counted_is_incomplete_for_diff_too() {
    let workspace = with_training();
    let notice = Notice {
        text: "a queue could not be watched".into(),
        is_gap: true,
    };
    workspace.write(
        "gap.hsaprof",
        training(|encoder| encoder.record(&notice.into())),
    );
    assert_eq!(workspace.json("stats gap.hsaprof")["complete"], false);
    let complete = |new: &str| {
        workspace.json(&format!("diff --base run.hsaprof --new {new}"))["complete"].clone()
    };
    assert_eq!(
        [complete("gap.hsaprof"), complete("run.hsaprof")],
        [false, true]
    );
}

#[test]
fn ranges_with_many_different_durations_get_medians_within_a_stated_error() {
    let workspace = Workspace::new();
    let many = training(|encoder| {
        for call in 0..40_001 {
            let duration_ns = 100 * MS + 7 * call;
            encoder.event(&Event::Marker(Marker {
                text: "wait".into(),
                duration_ns,
                ..Marker::default()
            }));
        }
    });
    let row = &workspace
        .write("run.hsaprof", many)
        .json("stats run.hsaprof")["ranges"][0];
    let (median, error) = (
        row["median_ns"].as_f64().unwrap(),
        row["median_error"].as_f64().unwrap(),
    );
    assert!(
        (median / 100_140_000.0 - 1.0).abs() <= error && error < 0.001,
        "{row}"
    );
    assert!(
        workspace
            .run("stats run.hsaprof")
            .1
            .contains("medians are within 0.1%")
    );
}

#[test]
fn a_name_from_rocprofv2_loses_its_ending() {
    let workspace = Workspace::new();
    workspace.write(
        "results.csv",
        "Index,KernelName,BeginNs,EndNs\n0,f(int) (.kd),1,9\n1,_Z1fi.kd,10,19\n",
    );
    let kernels = &workspace.json("stats results.csv")["kernels"];
    assert_eq!(
        (&kernels[0]["name"], &kernels[0]["calls"]),
        (&json!("f(int)"), &json!(2))
    );
}

#[test]
fn the_instances_of_a_counter_are_added_up_unless_all_is_asked_for() {
    let workspace = Workspace::new();
    workspace.write(
        "pmc.csv",
        "Index,KernelName,TCC_HIT[0],TCC_HIT[1],FETCH_SIZE\n0,f,30,12,8\n",
    );
    let text = workspace.run("stats pmc.csv").1;
    let table = " Counted  TCC_HIT[*]  FETCH_SIZE (KiB)  Kernel\n       1          42                 8  f\n";
    assert!(text.contains(table), "{text}");
    assert!(
        workspace
            .run("stats pmc.csv --all")
            .1
            .contains("TCC_HIT[0]  TCC_HIT[1]")
    );
}

#[test]
fn inputs_that_mislead_get_the_right_finding_or_a_warning() {
    let Some(inputs) = shared("repro/inputs") else {
        return;
    };
    let cases = [
        (
            "loading_kernel_trace.csv",
            "Start-up: The GPU waited",
            "ran no kernel",
        ),
        (
            "many-copies",
            "600 copies take only 7.00 us each",
            "Start-up",
        ),
        (
            "lone-file/run_kernel_trace.csv",
            "can use only 2 of 48 WGPs",
            "GPU 1",
        ),
        (
            "zero-counters",
            "amd-smi set -g N -l stable_std",
            "equal launches",
        ),
        (
            "wild-count_counter_collection.csv",
            "one of 20 equal launches of step reads 90 times the rest",
            "amd-smi",
        ),
    ];
    let workspace = Workspace::new();
    std::os::unix::fs::symlink(inputs, workspace.0.path().join("in")).unwrap();
    for (input, said, unsaid) in cases {
        let (_, stdout, stderr) = workspace.run(&format!("stats in/{input}"));
        let text = stdout + &stderr;
        assert!(text.contains(said) && !text.contains(unsaid), "{text}");
    }
}
