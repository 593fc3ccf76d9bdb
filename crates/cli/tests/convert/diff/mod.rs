//! `hsaprof diff`. Its statistics have their own tests, in the analysis crate.

mod escaping;

use std::fs;
use std::process::Command;

use hsaprof_capture::{Agent, Dispatch, Encoder, End, Kernel, Process, Queue, file_header};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::hsaprof;
use crate::support::{shared, tool};

/// Calls of one kernel.
#[derive(Clone, Copy)]
struct Calls<'a> {
    name: &'a str,
    grid: u32,
    count: u64,
    ns: f64,
    vgprs: u32,
}

fn calls(name: &str, ns: f64) -> Calls<'_> {
    Calls {
        name,
        grid: 1024,
        count: 10,
        ns,
        vgprs: 32,
    }
}

/// Five runs, 1% apart.
const QUIET: [f64; 5] = [1.0, 1.01, 0.99, 1.005, 0.995];

struct Desk {
    directory: TempDir,
    captures: u64,
    gpu: (&'static str, &'static str),
    rank: Option<u32>,
}

impl Desk {
    fn new() -> Self {
        Self {
            directory: TempDir::new().unwrap(),
            captures: 0,
            gpu: ("gfx90a", "MI250X"),
            rank: None,
        }
    }

    /// Adds to `directory` a captured run for each of `factors`, which scale the times.
    fn add(&mut self, directory: &str, factors: &[f64], kernels: &[Calls]) -> &mut Self {
        let directory = self.directory.path().join(directory);
        fs::create_dir_all(&directory).unwrap();
        for factor in factors {
            self.captures += 1;
            let path = directory.join(format!("node-{}.hsaprof", self.captures));
            fs::write(path, self.capture(*factor, kernels)).unwrap();
        }
        self
    }

    fn capture(&self, factor: f64, kernels: &[Calls]) -> Vec<u8> {
        let mut encoder = Encoder::default();
        let process = Process {
            capture_id: self.captures,
            run_id: self.captures.to_string(),
            start_unix_ns: self.captures,
            hostname: "node".into(),
            pid: self.captures as u32,
            rank: self.rank,
            ..Default::default()
        };
        let gpu = Agent {
            is_gpu: true,
            name: self.gpu.0.into(),
            product_name: self.gpu.1.into(),
            ..Default::default()
        };
        for record in [process.into(), gpu.into(), Queue::default().into()] {
            encoder.record(&record);
        }
        let mut dispatch = Dispatch {
            end_ns: self.captures << 40,
            workgroup_size: [64, 1, 1],
            ..Default::default()
        };
        for (id, calls) in (1..).zip(kernels) {
            let kernel = Kernel {
                id,
                symbol: calls.name.as_bytes().into(),
                arch_vgprs: calls.vgprs,
                ..Default::default()
            };
            encoder.record(&kernel.into());
            (dispatch.kernel_id, dispatch.grid_size) = (id, [calls.grid, 1, 1]);
            for _ in 0..calls.count {
                dispatch.begin_ns = dispatch.end_ns + 1000;
                dispatch.end_ns = dispatch.begin_ns + (calls.ns * factor) as u64;
                encoder.dispatch(&dispatch);
                dispatch.id += 1;
            }
        }
        encoder.record(&End::default().into());
        [&file_header(), encoder.finish()].concat()
    }

    /// The status, stdout and stderr.
    fn run(&self, words: &str) -> (i32, String, String) {
        let mut command = hsaprof();
        command.current_dir(&self.directory).arg("diff");
        let output = command.args(words.split_whitespace()).output().unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        (output.status.code().unwrap(), stdout, stderr)
    }

    /// Of all runs in `base` and `new`. The status must say what `fails` does.
    fn json(&self, words: &str) -> Value {
        let (status, stdout, stderr) = self.run(&format!("{BOTH} --json {words}"));
        let json: Value = serde_json::from_str(&stdout).expect(&stderr);
        assert_eq!(status, i32::from(json["fails"].as_bool().unwrap()));
        json
    }
}

const BOTH: &str = "--base base --new new --all-runs";

/// One kernel, which takes `slowdown` times as long in the new runs.
fn one_kernel(factors: &[f64], slowdown: f64) -> Desk {
    let mut desk = Desk::new();
    desk.add("base", factors, &[calls("k", 1e5)]);
    desk.add("new", factors, &[calls("k", 1e5 * slowdown)]);
    desk
}

fn column(list: &Value, key: &str) -> Value {
    list.as_array()
        .unwrap()
        .iter()
        .map(|row| row[key].clone())
        .collect()
}

#[test]
fn top_shortens_the_lists_of_the_json_but_keeps_what_fails() {
    let mut desk = Desk::new();
    let base = ["a", "b", "c", "d", "gone", "lost"].map(|name| calls(name, 1e5));
    let new = [
        ("a", 2e5),
        ("b", 2e5),
        ("c", 1e5),
        ("d", 1e5),
        ("x", 1e5),
        ("y", 1e5),
    ];
    desk.add("base", &QUIET, &base);
    desk.add("new", &QUIET, &new.map(|(name, ns)| calls(name, ns)));
    for (flags, lengths) in [
        ("", [4, 2, 2]),
        ("--top 3", [3, 2, 2]),
        ("--top 1", [2, 1, 1]),
    ] {
        let json = desk.json(flags);
        let length = |key: &str| json[key].as_array().unwrap().len();
        assert_eq!(
            ["kernels", "added", "removed"].map(length),
            lengths,
            "{flags}"
        );
    }
}

#[test]
fn only_a_slowdown_that_is_shown_to_be_beyond_the_threshold_fails() {
    for (slowdown, flags, verdict, fails) in [
        (1.15, "", "slower", true),
        (1.15, "--fail-over 20%", "slower", false),
        (1.03, "", "same", false),
        (1.03, "--fail-over 1", "slower", true),
        (1.055, "", "inconclusive", false),
        (1.0, "", "same", false),
        (0.5, "", "faster", false),
    ] {
        let json = one_kernel(&QUIET, slowdown).json(flags);
        let kernel = &json["kernels"][0];
        assert_eq!(
            json!([
                json["verdict"],
                kernel["verdict"],
                json["fails"],
                json["warnings"]
            ]),
            json!([verdict, verdict, fails, []]),
            "{slowdown} {flags}"
        );
        assert!((kernel["change"].as_f64().unwrap() - (slowdown - 1.0)).abs() < 1e-4);
    }
}

#[test]
fn the_runs_that_it_asks_for_settle_it() {
    let noisy = [1.0, 1.06, 0.94, 1.03, 0.97];
    for (slowdown, verdict) in [(1.0, "same"), (1.1, "slower")] {
        let json = one_kernel(&noisy, slowdown).json("");
        assert_eq!(json["verdict"], "inconclusive");
        let more = json["more_runs"].as_u64().unwrap() as usize;
        assert!((1..15).contains(&more), "{more}");
        let factors: Vec<_> = noisy.into_iter().cycle().take(5 + more).collect();
        assert_eq!(one_kernel(&factors, slowdown).json("")["verdict"], verdict);
    }
    let at_the_threshold = one_kernel(&noisy, 1.05);
    assert!(at_the_threshold.run(BOTH).1.contains("would not settle it"));
}

#[test]
fn a_single_run_a_side_shows_a_gross_change_and_nothing_finer() {
    for (slowdown, flags, verdict) in [
        (1.0, "", "inconclusive"),
        (1.1, "", "inconclusive"),
        (1.1, "--assume-noise 1%", "slower"),
        (1.3, "", "slower"),
    ] {
        let json = one_kernel(&[1.0], slowdown).json(flags);
        assert_eq!(
            json!([json["verdict"], json["method"]]),
            json!([verdict, "assumed"])
        );
        assert_eq!(json["more_runs"], json!((verdict != "slower").then_some(2)));
    }
    let mut desk = Desk::new();
    let once = [Calls {
        count: 1,
        ..calls("k", 1e5)
    }];
    let json = desk
        .add("base", &[1.0], &once)
        .add("new", &[3.0], &once)
        .json("");
    assert_eq!(
        json!([json["verdict"], json["kernels"][0]["interval"]]),
        json!(["inconclusive", null])
    );
}

#[test]
fn runs_that_agree_to_the_clocks_step_are_not_taken_to_be_exact() {
    let step = |ns| {
        [Calls {
            count: 1,
            ..calls("k", ns)
        }]
    };
    for (product, verdict) in [("MI250X", "inconclusive"), ("Simulated GPU", "slower")] {
        let mut desk = Desk::new();
        desk.gpu.1 = product;
        desk.add("base", &[1.0; 3], &step(1600.0))
            .add("new", &[1.0; 3], &step(1760.0));
        assert_eq!(desk.json("")["verdict"], verdict);
        assert_eq!(desk.run(BOTH).1.contains("simulated"), verdict == "slower");
    }
}

#[test]
fn shapes_are_compared_with_their_like_and_a_retuned_launch_by_name() {
    let shaped = |name, grid, count, ns| Calls {
        grid,
        count,
        ..calls(name, ns)
    };
    let mut desk = Desk::new();
    let base = [
        shaped("mix", 64, 90, 1e4),
        shaped("mix", 4096, 10, 1e6),
        shaped("tuned", 64, 10, 1e7),
        shaped("gone", 64, 3, 1e4),
    ];
    let new = [
        shaped("mix", 64, 10, 1e4),
        shaped("mix", 4096, 40, 1e6),
        shaped("mix", 8192, 2, 2e6),
        Calls {
            vgprs: 64,
            ..shaped("tuned", 128, 10, 5e6)
        },
        shaped("fresh", 64, 1, 1e4),
    ];
    let json = desk
        .add("base", &QUIET, &base)
        .add("new", &QUIET, &new)
        .json("");
    assert_eq!(
        column(&json["kernels"], "name"),
        json!(["tuned", "mix", "mix"])
    );
    assert_eq!(
        column(&json["kernels"], "verdict"),
        json!(["faster", "same", "same"])
    );
    assert_eq!(
        json["kernels"][1]["shape"],
        json!({"kind": "one", "grid": 4096, "workgroup": 64})
    );
    assert_eq!(column(&json["added"], "name"), json!(["mix", "fresh"]));
    assert_eq!(column(&json["removed"], "calls"), json!([3.0]));
    let text = desk.run(BOTH).1;
    for part in [
        "grid 64 -> 128, arch_vgprs 32 -> 64",
        "calls 90 -> 10",
        "gone: 3 calls, 30.00 us",
    ] {
        assert!(text.contains(part), "{text}");
    }
}

#[test]
fn names_match_across_profilers_and_open_kernels_that_look_slower_come_first() {
    let mut desk = Desk::new();
    let base = [
        calls("large (.kd)", 1e7),
        calls("void f<a<b> >() [clone .kd]", 1e5),
    ];
    let new = [calls("large.kd", 1e7), calls("void f<a<b>>()", 1.1e5)];
    let json = desk
        .add("base", &[1.0], &base)
        .add("new", &[1.0], &new)
        .json("");
    assert_eq!(
        column(&json["kernels"], "name"),
        json!(["void f<a<b>>()", "large"])
    );
}

#[test]
fn time_that_moves_into_a_new_kernel_fails_in_every_output() {
    let mut desk = Desk::new();
    desk.add("base", &QUIET, &[calls("k", 1e5), calls("old", 1e5)]);
    desk.add("new", &QUIET, &[calls("k", 1e5), calls("renamed", 1e6)]);
    let json = desk.json("");
    assert_eq!(
        json!([json["verdict"], json["total"]["fails"], json["fails"]]),
        json!(["slower", true, true])
    );
    let headline = json["headline"].as_str().unwrap();
    assert!(
        headline.contains("(+450.0%), as renamed is new"),
        "{headline}"
    );
    assert!(desk.run(BOTH).1.ends_with(&format!("\n{headline}\n")));
    let markdown = desk.run(&format!("{BOTH} --markdown")).1;
    assert!(markdown.contains("(+450.0%), as <code>renamed</code> is new"));
    let junit = desk.run(&format!("{BOTH} --junit")).1;
    assert!(junit.contains("\"All kernels of a run\"") && junit.contains("<failure"));
    assert_eq!(desk.json("--kernel ^k$")["verdict"], "same");
}

#[test]
fn a_changed_signature_is_paired_and_a_small_kernel_does_not_fail() {
    let mut desk = Desk::new();
    desk.add(
        "base",
        &QUIET,
        &[calls("solve(float*)", 1e7), calls("copy", 4e3)],
    );
    desk.add(
        "new",
        &QUIET,
        &[calls("solve(float*, int)", 1e7), calls("copy", 6e3)],
    );
    let json = desk.json("");
    assert_eq!(
        json!([json["fails"], json["added"], json["removed"]]),
        json!([false, [], []])
    );
    assert_eq!(
        column(&json["kernels"], "verdict"),
        json!(["slower", "same"])
    );
    assert_eq!(
        column(&json["kernels"], "base_name"),
        json!(["copy", "solve(float*)"])
    );
    let text = desk.run(BOTH).1;
    assert!(
        text.contains(" solve\n     name solve(float*) -> solve(float*, int)\n"),
        "{text}"
    );
    assert_eq!(desk.json("--min-share 0.01%")["fails"], true);
}

#[test]
fn a_noisy_kernel_keeps_the_whole_open_only_if_it_could_matter() {
    for (ns, verdict, rows) in [
        (1e4, "same", ["same", "inconclusive"]),
        (1e7, "inconclusive", ["inconclusive", "same"]),
    ] {
        let mut desk = Desk::new();
        for side in ["base", "new"] {
            for (quiet, noisy) in QUIET.into_iter().zip([1.0, 1.2, 0.8, 1.1, 0.9]) {
                desk.add(
                    side,
                    &[quiet],
                    &[calls("large", 1e6), calls("noisy", ns * noisy)],
                );
            }
        }
        let json = desk.json("");
        assert_eq!(json["verdict"], verdict);
        assert_eq!(column(&json["kernels"], "verdict"), json!(rows));
    }
}

#[test]
fn an_input_is_one_run_with_all_its_ranks_and_counts_once() {
    let mut desk = Desk::new();
    for (side, rank) in [
        ("base", 0),
        ("base", 1),
        ("base", 0),
        ("base", 1),
        ("new", 0),
        ("new", 1),
    ] {
        desk.rank = Some(rank);
        desk.add(side, &[1.0], &[calls("k", 1e5)]);
    }
    assert_eq!(
        desk.json("")["base"]["runs"],
        json!(["base (run 1)", "base (run 2)"])
    );
    let (_, stdout, stderr) = desk.run("--base base --new new new/ --json");
    let json: Value = serde_json::from_str(&stdout).unwrap();
    assert_eq!(
        json!([json["base"]["runs"], json["new"]["runs"]]),
        json!([["base (run 2)"], ["new"]])
    );
    assert_eq!(json["kernels"][0]["facts"][0]["base"], 20.0);
    assert!(
        stderr.contains("base holds 2 runs") && stderr.contains("counts once"),
        "{stderr}"
    );

    let (_, stdout, stderr) = desk.run("--base new --new new");
    assert!(stdout.contains("\nsame: ") && stderr.contains("both sides are the same runs"));
}

#[test]
fn other_gpus_and_bad_usage_give_status_2() {
    for (gpu, cause) in [
        (("gfx942", ""), "ran on MI250X (gfx90a), and new on gfx942"),
        (("gfx90a", "MI210"), "and new on MI210"),
        (
            ("gfx90a", "Simulated GPU"),
            "new is simulated, and base is not",
        ),
    ] {
        let mut desk = Desk::new();
        desk.add("base", &[1.0], &[calls("k", 1e5)]).gpu = gpu;
        let (status, stdout, stderr) = desk.add("new", &[1.0], &[calls("k", 1e5)]).run(BOTH);
        assert!(
            status == 2 && stdout.is_empty() && stderr.contains(cause),
            "{stderr}"
        );
        assert!(
            desk.json("--allow-different-gpus")["warnings"]
                .to_string()
                .contains(cause)
        );
    }
    let mut desk = one_kernel(&[1.0], 1.0);
    desk.add("idle", &[1.0], &[]);
    for (flags, cause) in [
        ("--new absent", "absent: cannot read"),
        ("--new idle", "idle: no kernel ended"),
        ("--fail-over 0.05", "write it with a % sign"),
        ("--fail-over nan%", "expected a percentage"),
        ("--min-share 101%", "at most 100%"),
        ("--step train", "base: --step \"train\""),
        ("--json --markdown", "only one of"),
        ("--junit base/node-1.hsaprof", "also an input"),
    ] {
        let (status, stdout, stderr) = desk.run(&format!("{BOTH} {flags}"));
        assert!(
            status == 2 && stdout.is_empty() && stderr.contains(cause),
            "{stderr}"
        );
    }
}

#[test]
fn counters_are_compared_without_times() {
    let desk = Desk::new();
    for (side, fetched) in [("base", 100), ("new", 150)] {
        let text = format!(
            "Index,KernelName,scr,WAVES,FETCH\n0,k,{},64,{fetched}\n",
            fetched - 100
        );
        fs::write(desk.directory.path().join(side), text).unwrap();
    }
    let (status, text, stderr) = desk.run(BOTH);
    assert!(
        status == 0 && stderr.contains("does not name its GPU"),
        "{stderr}"
    );
    assert!(
        text.contains(" scratch_bytes 0 -> 50, FETCH 100 -> 150\n"),
        "{text}"
    );
    assert!(text.contains("inconclusive: no kernel has times"), "{text}");
}

/// Twelve runs of one program on an MI250X, which differ by up to 12%.
#[test]
fn real_runs_of_one_program_do_not_fail_however_they_are_split() {
    let Some(passes) = shared("data/rocprofv3/pawsey-course/counters") else {
        return;
    };
    let desk = Desk::new();
    std::os::unix::fs::symlink(passes, desk.directory.path().join("p")).unwrap();
    for (start, size) in (0..12).flat_map(|start| [1, 3, 6].map(|size| (start, size))) {
        let side = |from| {
            (from..from + size)
                .map(|n| format!("p/pmc_{} ", n % 12 + 1))
                .collect::<String>()
        };
        let (status, text, stderr) = desk.run(&format!(
            "--base {} --new {}",
            side(start),
            side(start + size)
        ));
        assert!(
            status == 0 && text.contains("on AMD Instinct MI250X"),
            "{text}{stderr}"
        );
    }
}

#[test]
fn a_stalled_run_hides_no_slowdown_and_is_named() {
    for (base, new, outliers) in [(1.0, 7.0, 1), (7.0, 1.0, 1), (7.0, 7.0, 2), (1.0, 0.1, 1)] {
        let mut desk = Desk::new();
        for (side, first, ns) in [("base", base, 1e5), ("new", new, 1.5e5)] {
            desk.add(side, &[first], &[calls("k", ns)]);
            desk.add(side, &QUIET[1..], &[calls("k", ns)]);
        }
        let json = desk.json("");
        assert_eq!(json["fails"], true, "{json}");
        let warnings = json["warnings"].to_string();
        assert_eq!(warnings.matches("(run 1) lies far").count(), outliers);
    }
}

#[test]
fn one_slow_call_in_every_run_is_never_the_same() {
    for (count, verdict) in [(2, "slower"), (8, "slower"), (30, "inconclusive")] {
        let mut desk = Desk::new();
        for (side, ns) in [("base", 1e5), ("new", 2e6)] {
            let [usual, odd] = [(count, 1e5), (1, ns)].map(|(count, ns)| Calls {
                count,
                ..calls("k", ns)
            });
            desk.add(side, &QUIET, &[calls("large", 1e8), usual, odd]);
        }
        let json = desk.json("--min-share 0");
        assert_eq!(
            [&json["verdict"], &json["kernels"][0]["verdict"]],
            [verdict; 2]
        );
        let warnings = json["warnings"].to_string();
        assert_eq!(warnings.contains("a few calls of k"), verdict != "slower");
    }
}

#[test]
fn a_large_kernel_with_times_on_one_side_keeps_the_whole_open() {
    for (base, new, verdict) in [
        (1e5, 0.0, "inconclusive"),
        (0.0, 1e5, "inconclusive"),
        (1e3, 0.0, "same"),
    ] {
        let mut desk = Desk::new();
        desk.add("base", &QUIET, &[calls("k", 1e5), calls("half", base)]);
        desk.add("new", &QUIET, &[calls("k", 1e5), calls("half", new)]);
        assert_eq!(desk.json("")["verdict"], verdict);
    }
}
