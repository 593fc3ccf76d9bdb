//! torch.profiler's Chrome traces.

use std::collections::BTreeMap;

use hsaprof_model::{Record, Recording, RegionKind, ScopeKind, Span};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::loaded::*;
use crate::support::{seeded, shared};

fn slice(category: &str, name: &str, start_us: u64, duration_us: u64, args: Value) -> Value {
    let (pid, tid) = if category == "kernel" {
        (2, 0)
    } else {
        (70, 71)
    };
    json!({"ph": "X", "cat": category, "name": name, "pid": pid, "tid": tid, "ts": start_us, "dur": duration_us, "args": args})
}

fn document(events: &[Value]) -> Value {
    json!({
        "deviceProperties": [{"id": 0, "name": "Example GPU", "numSms": 8}],
        "distributedInfo": {"rank": 5, "world_size": 8},
        "traceEvents": events,
    })
}

/// Launches `step` for 12 us, once for each of `count`.
fn launches(count: u64) -> Vec<Value> {
    let launch = |id: u64| {
        let args = json!({"correlation": id, "grid": [8, 1, 1], "block": [256, 1, 1]});
        let call = slice("cuda_runtime", "hipLaunchKernel", 100 * id, 4, args);
        [
            call,
            slice(
                "kernel",
                "step(float*)",
                100 * id + 10,
                12,
                json!({"correlation": id}),
            ),
        ]
    };
    (1..=count).flat_map(launch).collect()
}

fn load_text(text: impl AsRef<[u8]>) -> (Recording, String) {
    let directory = directory_with(&[("trace.json", text)]);
    let (mut processes, warnings) = load(&[directory.path()]);
    assert_eq!(processes.len(), 1);
    (processes.remove(0), warnings)
}

#[test]
fn the_gpus_may_be_listed_last_and_with_numbers_as_other_programs_save_them() {
    let devices = json!([{"name": "Example GPU", "numSms": 8.0, "computeMajor": "9", "computeMinor": 4, "warpSize": 64}]);
    let events = json!(launches(1));
    let (process, _) = load_text(format!(
        r#"{{"traceEvents": {events}, "deviceProperties": {devices}}}"#
    ));
    let gpu = &process.catalog.agents[0];
    assert_eq!(
        (&*gpu.product_name, &*gpu.name, &gpu.properties["cu_count"]),
        ("Example GPU", "gfx942", &json!(8))
    );
}

fn kernel_time(process: &Recording) -> (u64, u64) {
    total(process.dispatches().filter_map(|dispatch| dispatch.span))
}

fn stack(process: &Recording, dispatch: usize) -> Vec<String> {
    let catalog = &process.catalog;
    let scopes = catalog
        .scopes
        .outwards(process.dispatches().nth(dispatch).unwrap().scope);
    let text = |scope: &hsaprof_model::Scope| match &catalog.strings[scope.file] {
        "" => catalog.strings[scope.name].into(),
        file => format!("{file}:{} {}", scope.line, &catalog.strings[scope.name]),
    };
    scopes.map(text).collect()
}

#[test]
fn real_traces_have_the_totals_that_were_computed_without_us() {
    let Some(directory) = shared("recordings/timelines") else {
        return;
    };
    let open = |name: &str| {
        let (mut processes, warnings) = load(&[directory.join(name)]);
        assert_eq!((processes.len(), &*warnings), (1, ""));
        processes.remove(0)
    };
    assert_eq!(
        kernel_time(&open("sglang_Qwen3-8B_decode.json.gz")),
        (555, 9_765_437)
    );
    assert_eq!(
        kernel_time(&open("mi250_minitoy_train_ROCm6_2_kineto.json.gz")),
        (14, 110_881)
    );

    let resnet = open("resnet_act_checkpoint.json.gz");
    assert_eq!(kernel_time(&resnet), (2_995, 97_255_826));
    let (process, gpu) = (&resnet.catalog.process, &resnet.catalog.agents[0]);
    assert_eq!(
        (process.pid, process.rank, &*process.rocm_version),
        (542, Some(0), "6.4")
    );
    assert_eq!(
        (&*gpu.product_name, &gpu.properties["cu_count"]),
        ("AMD Instinct MI300X", &json!(304))
    );
    let count = |is_counted: &dyn Fn(&Record) -> bool| {
        resnet
            .records
            .iter()
            .filter(|record| is_counted(record))
            .count()
    };
    let regions =
        |kind| count(&|record| matches!(record, Record::Region(region) if region.kind == kind));
    let kinds = [
        RegionKind::Operator,
        RegionKind::Marker,
        RegionKind::PythonCall,
        RegionKind::Call,
    ];
    assert_eq!(kinds.map(regions), [8_004, 24, 34_405, 3_100]);
    assert_eq!(
        count(&|record| matches!(record, Record::MemoryCopy(_))),
        658
    );
    assert_eq!(count(&|record| matches!(record, Record::Collective(_))), 12);
    // The others were launched before the profiler started.
    let launched: Vec<_> = resnet
        .dispatches()
        .filter(|dispatch| dispatch.thread_id != 0)
        .collect();
    assert_eq!(launched.len(), 2_238);
    for dispatch in launched {
        let innermost = resnet
            .catalog
            .scopes
            .outwards(dispatch.scope)
            .next()
            .unwrap();
        assert_ne!(innermost.kind, ScopeKind::PythonFunction);
    }

    // Only the six all-reduces of gradients have no line.
    let mut lines = BTreeMap::<_, u32>::new();
    for dispatch in resnet
        .dispatches()
        .filter(|dispatch| dispatch.thread_id != 0)
    {
        *lines
            .entry(resnet.catalog.line(dispatch.stack).unwrap_or_default())
            .or_default() += 1;
        let stack = resnet.catalog.stack_text(dispatch.stack.unwrap());
        for (node, forward) in [
            ("ConvolutionBackward0", "aten::conv2d"),
            ("NativeBatchNormBackward0", "aten::batch_norm"),
        ] {
            let around_node = stack.rsplit_once(node).map(|(_, outer)| outer);
            assert!(
                around_node.is_none_or(|outer| outer.contains(forward)),
                "{stack}"
            );
        }
    }
    let expected = [
        ("", 6),
        ("train_ddp.py:82", 654),
        ("train_ddp.py:82 (backward)", 1578),
    ];
    assert_eq!(
        lines,
        expected
            .map(|(line, calls)| (line.to_owned(), calls))
            .into()
    );
}

#[test]
fn a_kernel_gets_its_shape_its_nesting_and_its_collective_from_the_host() {
    let collective = json!({
        "Collective name": "allreduce", "dtype": "BFloat16", "In msg nelems": 100, "Out msg nelems": 100,
        "Group size": 2, "Process Group Name": "3", "Process Group Ranks": "[1, 5]",
    });
    let shape = |id: u64| json!({"correlation": id, "grid": [512, 2, 1], "block": [256, 1, 1]});
    let events = [
        slice(
            "kernel",
            "gemm",
            500,
            9,
            json!({"correlation": 1, "stream": 4}),
        ),
        slice("kernel", "ncclDevKernel", 600, 9, json!({"correlation": 2})),
        slice(
            "kernel",
            "from before",
            400,
            9,
            json!({"correlation": 9, "grid": [1, 1, 1], "block": [1, 1, 1]}),
        ),
        slice("cuda_runtime", "hipExtModuleLaunchKernel", 130, 5, shape(1)),
        slice("cuda_runtime", "hipLaunchKernel", 210, 5, shape(2)),
        slice(
            "cpu_op",
            "aten::mm",
            130,
            20,
            json!({"Input Dims": [[2, 3], []], "Input type": ["float", ""]}),
        ),
        slice("cpu_op", "record_param_comms", 200, 20, collective),
        // It starts inside one call of Python, and outlives that.
        slice("user_annotation", "ProfilerStep#1", 111, 200, json!({})),
        slice(
            "python_function",
            "profiler.py(7): __enter__",
            110,
            5,
            json!({}),
        ),
        slice(
            "python_function",
            "my (1)/train.py(12): main",
            100,
            300,
            json!({}),
        ),
        slice(
            "python_function",
            "<built-in method mm of type object at 0x7f3a>",
            129,
            30,
            json!({}),
        ),
    ];
    let (process, _) = load_text(format!("{:#}", document(&events)));
    let outer = ["ProfilerStep#1", "my (1)/train.py:12 main"];
    assert_eq!(
        stack(&process, 0),
        [
            &["aten::mm", "<built-in method mm of type object>"][..],
            &outer
        ]
        .concat()
    );
    assert_eq!(
        stack(&process, 1),
        [&["record_param_comms"][..], &outer].concat()
    );
    let launches: Vec<_> = process
        .dispatches()
        .map(|dispatch| (dispatch.grid_size, dispatch.thread_id, dispatch.stream_id))
        .collect();
    assert_eq!(
        launches,
        [
            ([512, 2, 1], 71, Some(4)),
            ([131_072, 2, 1], 71, Some(0)),
            ([0; 3], 0, Some(0))
        ]
    );
    let mut details = Vec::new();
    for record in &process.records {
        match record {
            Record::Collective(part) => details.push(format!(
                "{} {:?} {:?} {:?}",
                part.correlation_id, part.bytes, part.rank, part.ranks
            )),
            Record::Region(region) if !region.arguments.is_empty() => {
                details.push(region.arguments.clone())
            }
            _ => {}
        }
    }
    assert_eq!(
        details,
        [
            r#"dims=[[2,3],[]], types=["float",""]"#,
            "2 Some(200) Some(1) Some(2)"
        ]
    );
}

#[test]
fn a_backward_kernel_has_the_line_of_its_forward_operator() {
    let on_thread = |tid: u32, mut event: Value| {
        event["tid"] = tid.into();
        event
    };
    let arrow = |end: &str, id: u64, ts: u64| json!({"ph": end, "cat": "fwdbwd", "id": id, "pid": 70, "tid": 71, "ts": ts});
    let mut events = vec![
        slice("python_function", "net.py(5): first", 10, 10, json!({})),
        slice("python_function", "net.py(9): second", 20, 10, json!({})),
        arrow("s", 2, 12),
        arrow("s", 1, 22),
    ];
    // The engine's thread is sorted first. Arrow 3 starts before the trace.
    let nodes = [
        ("MmBackward0", Some(1)),
        ("torch::autograd::AccumulateGrad", None),
        ("ReluBackward0", Some(2)),
        ("AddBackward0", None),
        ("torch::autograd::AccumulateGrad", None),
        ("MulBackward0", Some(3)),
    ];
    for (id, (node, arrow_id)) in (1..).zip(nodes) {
        let name = format!("autograd::engine::evaluate_function: {node}");
        events.push(on_thread(
            60,
            slice("cpu_op", &name, 100 * id - 5, 50, json!({})),
        ));
        events.extend(arrow_id.map(|arrow_id| on_thread(60, arrow("f", arrow_id, 100 * id - 4))));
    }
    events.extend(launches(6).into_iter().map(|event| on_thread(60, event)));
    let (process, _) = load_text(document(&events).to_string());
    let lines = process
        .dispatches()
        .map(|dispatch| process.catalog.line(dispatch.stack));
    assert_eq!(
        lines.map(Option::unwrap_or_default).collect::<Vec<_>>(),
        [
            "net.py:9 (backward)",
            "net.py:9 (backward)",
            "net.py:5 (backward)",
            "",
            "",
            ""
        ]
    );
    assert_eq!(
        process
            .catalog
            .stack_text(process.dispatches().next().unwrap().stack.unwrap()),
        "autograd::engine::evaluate_function: MmBackward0\nsecond (net.py:9)\n(backward)"
    );
}

#[test]
fn the_rank_of_a_send_or_a_receive_is_its_peer() {
    let mut events = launches(3);
    events.retain(|event| event["cat"] != "kernel");
    for (id, args) in (1..).zip([
        json!({"Collective name": "send", "Rank": 0, "Seq": 7, "Process Group Ranks": "[1, 5]"}),
        json!({"Collective name": "recv", "Src Rank": 7, "Process Group Ranks": "[5, 6, 7]"}),
        json!({"Collective name": "recv", "Rank": 9, "Process Group Ranks": "[1, ..., 99]",
               "Global rank start": 1, "Global rank stride": 2}),
    ]) {
        events.push(slice("cpu_op", "record_param_comms", 100 * id - 1, 9, args));
        events.push(slice(
            "kernel",
            "ncclDevKernel",
            100 * id + 9,
            9,
            json!({"correlation": id}),
        ));
    }
    let (process, _) = load_text(document(&events).to_string());
    let ends = process.records.iter().filter_map(|record| match record {
        Record::Collective(part) => Some((part.rank?, part.peer?, part.sequence)),
        _ => None,
    });
    assert_eq!(
        ends.collect::<Vec<_>>(),
        [(1, 0, None), (0, 2, None), (2, 9, None)]
    );
}

#[test]
fn what_kineto_writes_that_is_not_json_is_read_all_the_same() {
    let text = br#"{"deviceProperties": [], "traceEvents": [
        {"ph": "X", "cat": "gpu_memcpy", "name": "Memcpy HtoD", "ts": 1, "dur": 0, "args": {"GB/s": inf, "x": -nan}},
        {"ph": "X", "cat": "kernel", "name": "a "b" C:\dir\x	5" tall", "pid": "0", "tid": "stream 7",
         "ts": 1712345678901234.567, "dur": 1e1},
        {"ph": "X", "cat": "kernel", "name": 5 5},
        {"ph": "X", "cat": "kernel", "name": "NOT_TEXT", "ts": 3, "dur": 1, "args": null},
    ]}"#;
    let mut text = text.to_vec();
    let at = text
        .windows(8)
        .position(|word| word == b"NOT_TEXT")
        .unwrap();
    text[at] = 0xff;
    let (process, warnings) = load_text(text);
    assert_eq!(
        kernel_names(std::slice::from_ref(&process)),
        ["a \"b\" C:\\dir\\x\t5\" tall", "\u{fffd}OT_TEXT"]
    );
    let first = process.dispatches().next().unwrap();
    assert_eq!(
        (first.span, first.stream_id),
        (
            Some(Span::new(
                1_712_345_678_901_234_567,
                1_712_345_678_901_244_567
            )),
            Some(7)
        )
    );
    assert_eq!(process.records.len(), 3);
    assert!(
        !process.outcome.is_complete() && warnings.ends_with("damaged and left out: 1"),
        "{warnings}"
    );
}

#[test]
fn input_past_the_limits_is_refused() {
    let start = r#"{"deviceProperties": [], "traceEvents": [{"args": "#;
    for (rest, cause) in [
        ("[".repeat(100_000), "nested more than 128 deep"),
        (
            format!("\"{}", "x".repeat(17 << 20)),
            "a value is longer than 16 MiB",
        ),
        ("{}}]} {}".into(), "more follows the trace"),
    ] {
        let directory = directory_with(&[("trace.json", format!("{start}{rest}"))]);
        let error = refusal(&directory.path().join("trace.json"));
        assert!(
            error.contains("trace.json: byte ") && error.contains(cause),
            "{error}"
        );
    }
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn neither_order_nor_layout_matters(events in Just(launches(6)).prop_shuffle(), is_indented: bool) {
        let document = document(&events);
        let (process, warnings) = load_text(if is_indented { format!("\u{feff}{document:#}").replace('\n', "\r\n") } else { document.to_string() });
        prop_assert_eq!((kernel_time(&process), &*warnings), ((6, 72_000), ""));
        prop_assert!(process.dispatches().all(|dispatch| dispatch.grid_items() == 2048));
        prop_assert_eq!((process.catalog.process.pid, process.catalog.process.rank), (70, Some(5)));
    }

    #[test]
    fn a_file_that_is_cut_off_gives_its_whole_events(cut in any::<prop::sample::Index>()) {
        let text = document(&launches(6)).to_string();
        let first = text.find("traceEvents").unwrap();
        let text = &text[..first + cut.index(text.len() - first)];
        let (process, warnings) = load_text(text);
        let kernels = launches(6).into_iter().filter(|event| event["cat"] == "kernel");
        let whole = kernels.filter(|event| text.contains(&event.to_string())).count();
        prop_assert_eq!(process.dispatches().count(), whole);
        prop_assert!(!process.outcome.is_complete() && warnings.contains("cut off"), "{}", warnings);
    }
}
