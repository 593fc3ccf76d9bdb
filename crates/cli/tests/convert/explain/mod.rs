//! `hsaprof explain`, and what `diff` and `counters` take from it. The verdicts have their own
//! tests, in the analysis crate.

mod code;

use std::ffi::OsStr;
use std::fs;

use serde_json::{Value, json};

use crate::hsaprof;
use crate::support::shared;

fn stdout(command: &str, arguments: &[impl AsRef<OsStr>]) -> String {
    let output = hsaprof().arg(command).args(arguments).assert().success();
    String::from_utf8(output.get_output().stdout.clone()).unwrap()
}

fn text(arguments: &[impl AsRef<OsStr>]) -> String {
    stdout("explain", arguments)
}

fn explain(arguments: &[impl AsRef<OsStr>]) -> Value {
    let words = arguments
        .iter()
        .map(AsRef::as_ref)
        .chain(["--json".as_ref()]);
    serde_json::from_str(&text(&words.collect::<Vec<&OsStr>>())).unwrap()
}

#[track_caller]
fn kernel<'a>(all: &'a Value, name: &str) -> &'a Value {
    let mut kernels = all["kernels"].as_array().unwrap().iter();
    kernels.find(|kernel| kernel["name"] == name).expect(name)
}

fn kinds(kernel: &Value) -> Vec<&str> {
    let findings = kernel["findings"].as_array().unwrap().iter();
    findings
        .map(|finding| finding["kind"].as_str().unwrap())
        .collect()
}

/// A counter file of rocprof v1, for a kernel of 1 ms. It names no GPU.
fn counter_file(fetched_kib: u64, valu_percent: u64) -> String {
    format!(
        "Index,KernelName,gpu-id,grd,wgr,FETCH_SIZE,WRITE_SIZE,VALUBusy,BeginNs,EndNs\n\
         0,solve,0,16777216,256,{fetched_kib},0,{valu_percent},1000,1001000\n"
    )
}

#[test]
fn arch_names_the_gpu_that_the_input_lacks() {
    let file = tempfile::NamedTempFile::with_suffix(".csv").unwrap();
    fs::write(&file, counter_file(1_400_000, 10)).unwrap();
    let path = file.path().to_str().unwrap();
    let solve = explain(&[path])["kernels"][0].take();
    assert_eq!(
        (&solve["limiter"], &solve["certain"]),
        (&json!("unknown"), &json!(false))
    );
    assert_eq!(solve["read_bytes_per_second"], 1.4336e12);
    assert!(solve["flops_per_second"].is_null() && solve["l2_hit_rate"].is_null());
    assert!(text(&[path]).contains("does not name its GPU, which --arch does"));
    let limiter = |gpu| explain(&[path, "--arch", gpu])["kernels"][0]["limiter"].take();
    assert_eq!(
        [limiter("gfx90a"), limiter("MI300A")],
        ["memory", "latency"]
    );
    hsaprof()
        .args(["explain", path, "--arch", "sm_90"])
        .assert()
        .code(2);
}

#[test]
fn diff_says_when_the_limiter_changed() {
    let directory = tempfile::tempdir().unwrap();
    let runs =
        [("base", 1_400_000, 10), ("new", 1000, 95)].map(|(name, fetched_kib, valu_percent)| {
            let run = directory.path().join(name);
            fs::create_dir(&run).unwrap();
            fs::write(
                run.join("results.csv"),
                counter_file(fetched_kib, valu_percent),
            )
            .unwrap();
            let machine = "Agent 1\n  Name: gfx90a\n  Device Type: GPU\n  Compute Unit: 104\n";
            fs::write(run.join("results.sysinfo.txt"), machine).unwrap();
            run.display().to_string()
        });
    let compare = |new: &str| stdout("diff", &["--base", &runs[0], "--new", new]);
    assert!(
        compare(&runs[1]).contains("limiter memory -> valu,"),
        "{}",
        compare(&runs[1])
    );
    assert!(!compare(&runs[0]).contains("limiter"));
}

#[test]
fn explaining_takes_one_pass_and_a_roofline_at_most_four() {
    let passes = |flag, architecture| {
        let plan = stdout(
            "counters",
            &["--plan", flag, "--defs", "built-in", "--arch", architecture],
        );
        plan.matches("\n  pass ").count()
    };
    for (architecture, expected) in [
        ("gfx906", [2, 3]),
        ("gfx908", [1, 2]),
        ("gfx90a", [1, 4]),
        ("gfx942", [1, 4]),
        ("gfx950", [1, 4]),
        ("gfx1100", [2, 2]),
        ("gfx1201", [1, 2]),
    ] {
        let found = ["--explain", "--roofline"].map(|flag| passes(flag, architecture));
        assert_eq!(found, expected, "{architecture}");
    }
}

#[test]
fn real_requests_plan_with_the_built_in_table() {
    let Some(directory) = shared("data/counter-input") else {
        return;
    };
    for (file, architecture) in [
        ("aiter/roof-counters-gfx90a.txt", "gfx90a"),
        ("aiter/roof-counters-gfx942.txt", "gfx942"),
        ("aiter/roof-counters-gfx950.txt", "gfx950"),
        ("aiter/ua_pmc_counters.txt", "gfx950"),
    ] {
        let file = directory.join(file).display().to_string();
        let plan = stdout(
            "counters",
            &[
                "--plan",
                "-i",
                &file,
                "--defs",
                "built-in",
                "--arch",
                architecture,
            ],
        );
        assert!(plan.contains("pass 1: "), "{plan}");
    }
}

#[test]
fn a_workload_of_167_kernels_fits_a_screen() {
    let Some(workload) = shared("recordings/compute/gfx90a-mixbench") else {
        return;
    };
    let text = text(&[&workload]);
    assert!(text.lines().count() <= 50, "{text}");
    assert!(
        text.contains("Bound by the vector ALUs, busy for 9"),
        "{text}"
    );
    assert_eq!(
        explain(&[&workload])["gpus"][0]["measured_ceilings"]["memory"],
        1406.8727e9
    );
}

#[test]
fn real_pc_samples_give_the_hottest_lines_with_their_stalls() {
    let Some(file) = shared("recordings/compute/pc-samples/pc_sampling_stochastic_debug.csv")
    else {
        return;
    };
    let samples = explain(&[&file])["kernels"][0]["samples"].take();
    assert_eq!(samples["count"], 97);
    let states = &samples["states"].as_array().unwrap()[..2];
    assert_eq!(
        states,
        [
            json!({"state": "waitcnt", "samples": 71}),
            json!({"state": "issued", "samples": 20})
        ]
    );
    assert_eq!(
        samples["instructions"][0]["instruction"],
        "s_waitcnt vmcnt(0)"
    );
    assert!(text(&[&file]).contains("s_waitcnt vmcnt(0) at vector-ops.cpp:"));
    assert!(stdout("stats", &[&file]).contains("the input's 97 PC samples"));
}

#[test]
fn samples_go_to_the_kernels_of_their_dispatches_in_csv_and_json() {
    let directory = tempfile::tempdir().unwrap();
    let (csv, json) = (
        directory.path().join("csv"),
        directory.path().join("results.json"),
    );
    fs::create_dir(&csv).unwrap();
    let trace = "Kind,Agent_Id,Dispatch_Id,Kernel_Name,Start_Timestamp,End_Timestamp\n\
                 KERNEL_DISPATCH,1,1,add,100,200\nKERNEL_DISPATCH,1,2,blur,300,400\n";
    fs::write(csv.join("7_kernel_trace.csv"), trace).unwrap();
    let samples = "Sample_Timestamp,Dispatch_Id,Instruction,Instruction_Comment,Wave_Issued_Instruction,Stall_Reason\n\
                   150,1,s_barrier,/a.hip:3,0,X_REASON_BARRIER_WAIT\n\
                   350,2,\"v_mov_b32 v0, v1\",/a.hip:9,1,X_REASON_OTHER_WAIT\n";
    fs::write(csv.join("7_pc_sampling_stochastic.csv"), samples).unwrap();
    let dispatch = |id: u64| {
        let info = json!({"kernel_id": id, "dispatch_id": id});
        json!({"start_timestamp": 200 * id - 100, "end_timestamp": 200 * id, "dispatch_info": info})
    };
    let sample = |id: u64, reason: &str| {
        let snapshot = json!({"stall_reason": reason});
        let record = json!({"timestamp": 200 * id - 50, "dispatch_id": id, "wave_issued": id - 1, "snapshot": snapshot});
        json!({"record": record, "inst_index": id - 1})
    };
    let process = json!({
        "kernel_symbols": [{"kernel_id": 1, "kernel_name": "add"}, {"kernel_id": 2, "kernel_name": "blur"}],
        "strings": {
            "pc_sample_instructions": ["s_barrier", "v_mov_b32 v0, v1"],
            "pc_sample_comments": ["/a.hip:3", "/a.hip:9"],
        },
        "buffer_records": {
            "kernel_dispatch": [dispatch(1), dispatch(2)],
            "pc_sample_stochastic": [sample(1, "X_REASON_BARRIER_WAIT"), sample(2, "X_REASON_OTHER_WAIT")],
        },
    });
    fs::write(
        &json,
        json!({"rocprofiler-sdk-tool": [process]}).to_string(),
    )
    .unwrap();
    for input in [csv, json] {
        let all = explain(&[&input]);
        for (name, line, state) in [
            ("add", "/a.hip:3", "barrier_wait"),
            ("blur", "/a.hip:9", "issued"),
        ] {
            let expected =
                json!([{"line": line, "samples": 1, "states": [{"state": state, "samples": 1}]}]);
            assert_eq!(
                kernel(&all, name)["samples"]["lines"],
                expected,
                "{input:?}"
            );
        }
        let only = explain(&[input.as_os_str(), "--kernel=blur".as_ref()]);
        assert_eq!(only["kernels"].as_array().unwrap().len(), 1);
    }
}
