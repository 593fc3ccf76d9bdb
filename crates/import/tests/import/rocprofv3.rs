//! The readers of rocprofv3's CSV and JSON, of rocpd's CSV, and of rocprofv2's files.

use std::fs;
use std::path::Path;

use hsaprof_export::Format;
use hsaprof_model::{AllocationKind, AllocationLevel, Context, Recording, Span};
use proptest::prelude::*;
use proptest::sample::Index;

use crate::loaded::*;
use crate::sample::save;
use crate::support::{seeded, shared};

const T0: u64 = 5_000_000_000_000;

fn text(name: &str) -> String {
    fs::read_to_string(fixture(name)).unwrap()
}

/// The processes and the warnings, or the error.
fn open(path: &Path) -> Result<(Vec<Recording>, String), String> {
    let context = Context::default();
    let trace = read(&[path], &context).map_err(|error| error.to_string())?;
    Ok((trace, context.take_warnings().join("\n")))
}

/// Reads a directory with these files, or the file if there is only one.
fn open_files(files: &[(&str, impl AsRef<[u8]>)]) -> Result<(Vec<Recording>, String), String> {
    let directory = directory_with(files);
    match files {
        [(name, _)] => open(&directory.path().join(name)),
        _ => open(directory.path()),
    }
}

fn only(opened: Result<(Vec<Recording>, String), String>) -> Recording {
    let (mut processes, warnings) = opened.unwrap();
    assert_eq!((processes.len(), &*warnings), (1, ""));
    processes.remove(0)
}

fn span(start: u64, end: u64) -> Span {
    Span::new(T0 + start, T0 + end)
}

fn kernels(process: &Recording) -> Vec<(&str, Option<Span>)> {
    process
        .dispatches()
        .map(|dispatch| (process.spelt(dispatch), dispatch.span))
        .collect()
}

fn counters(process: &Recording, dispatch: usize) -> Vec<(&str, f64)> {
    process.counters(process.kernels()[dispatch])
}

fn regions(process: &Recording) -> Vec<(&str, Span)> {
    let regions = process.regions().into_iter();
    regions
        .map(|region| (process.catalog.title(region), region.span))
        .collect()
}

#[test]
fn csv_and_json_of_one_run_say_the_same() {
    for form in ["rocprofv3-csv", "rocprofv3-json"] {
        let process = only(open(&fixture(form)));
        assert_eq!(process.catalog.process.pid, 70);
        let expected = [
            ("scale<float, 2>(float*)", Some(span(2000, 2500))),
            ("sum", Some(span(3000, 3900))),
        ];
        assert_eq!(kernels(&process), expected);
        assert_eq!(
            counters(&process, 0),
            [("SQ_WAVES", 64.0), ("L2CacheHit", 0.25)]
        );
        let first = process.kernels()[0];
        assert_eq!(
            (first.grid_size, first.workgroup_size),
            ([1024, 4, 1], [64, 2, 1])
        );
        assert_eq!(
            (first.thread_id, first.stream_id, first.correlation_id),
            (71, Some(3), 2)
        );
        assert_eq!(
            (first.lds_size, process.catalog.kernel(first).arch_vgprs),
            (Some(512), Some(8))
        );
        let gpu = process.catalog.agent(first.agent).unwrap();
        assert_eq!((gpu.node_id, gpu.type_index, &*gpu.name), (4, 0, "gfx90a"));
        assert_eq!(gpu.properties["cu_count"], 104);

        let expected = [
            ("hipLaunchKernel", span(1500, 1900)),
            ("step \"1\", warm", span(1000, 4000)),
        ];
        assert_eq!(regions(&process), expected);
        let copy = &process.copies()[0];
        assert_eq!(
            (copy.source_agent, copy.destination_agent),
            (Some(1), Some(0))
        );
        let memory = process
            .allocations()
            .into_iter()
            .map(|memory| (memory.kind, memory.level, memory.address, memory.flags));
        let expected = [
            (
                AllocationKind::Free,
                AllocationLevel::Virtual,
                0x7f00_0000_1000,
                None,
            ),
            (
                AllocationKind::Allocate,
                AllocationLevel::Scratch,
                0,
                Some(1),
            ),
        ];
        assert_eq!(memory.collect::<Vec<_>>(), expected);
    }
}

#[test]
fn json_has_what_csv_lacks() {
    let process = only(open(&fixture("rocprofv3-json")));
    assert_eq!(
        (
            &*process.catalog.process.hostname,
            &*process.catalog.process.command
        ),
        ("node7", "./app -n")
    );
    assert_eq!(process.catalog.label(process.kernels()[0]).unwrap(), "step");
    assert_eq!(process.regions()[0].arguments, "sharedMemBytes=0");
    assert_eq!(process.copies()[0].bytes, Some(4096));
    assert!(process.catalog.counters[1].is_derived);
}

#[test]
fn packed_words_of_an_agent_are_taken_apart() {
    let gpu = &only(open(&fixture("rocprofv3-csv"))).catalog.agents[1].properties;
    assert_eq!(
        (&gpu["fw_version"]["uCode"], &gpu["fw_version"]["Major"]),
        (&92.into(), &1.into())
    );
    assert_eq!(gpu["capability"]["HotPluggable"], 1);
    assert_eq!(gpu["capability"]["WatchPointsTotalBits"], 4);
    assert_eq!(gpu["hive_id"], 18_000_000_000_000_000_001_u64);
    assert_eq!(gpu["grid_max_dim"]["x"], i32::MAX);
}

#[test]
fn each_numbering_of_agents_finds_the_same_gpu() {
    for label in ["4", "1", "\"Agent 1\"", "\"Agent 4\"", "\"GPU 0\""] {
        let trace = text("rocprofv3-csv/70_kernel_trace.csv").replace("\"Agent 1\"", label);
        let agents = text("rocprofv3-csv/70_agent_info.csv");
        let process = only(open_files(&[
            ("kernel_trace.csv", trace),
            ("agent_info.csv", agents),
        ]));
        assert_eq!(
            (process.catalog.agents.len(), process.kernels()[0].agent),
            (2, Some(1)),
            "{label}"
        );
    }
}

#[test]
fn the_oldest_kernel_trace_meets_its_counters_by_correlation_id() {
    let trace = "Kind,Agent_Id,Queue_Id,Kernel_Id,Kernel_Name,Correlation_Id,Start_Timestamp,End_Timestamp\n\
                 KERNEL_DISPATCH,1,1,5,f,8,10,20\nKERNEL_DISPATCH,1,1,5,f,9,30,50\n";
    let counted = "Correlation_Id,Dispatch_Id,Agent_Id,Queue_Id,Process_Id,Kernel_Name,Counter_Name,Counter_Value\n\
                   9,2,1,1,70,f,A,7\n";
    let process = only(open_files(&[
        ("kernel_trace.csv", trace),
        ("counter_collection.csv", counted),
    ]));
    let expected = [
        ("f", Some(Span::new(10, 20))),
        ("f", Some(Span::new(30, 50))),
    ];
    assert_eq!(
        (kernels(&process), counters(&process, 1)),
        (expected.into(), vec![("A", 7.0)])
    );
}

#[test]
fn rounded_times_stop_a_trace_and_only_warn_beside_counters() {
    let round = |name| text(name).replace("5000000003000", "5E+12");
    let error = open_files(&[("t.csv", round("rocprofv3-csv/70_kernel_trace.csv"))]).unwrap_err();
    assert!(
        error.contains("t.csv: line 3: Start_Timestamp \"5E+12\" was rounded"),
        "{error}"
    );

    let file = round("rocprofv3-csv/70_counter_collection.csv");
    let (processes, warning) = open_files(&[("t.csv", file)]).unwrap();
    assert!(
        warning.contains("t.csv: line 4: timestamps were rounded"),
        "{warning}"
    );
    assert_eq!(kernels(&processes[0])[1], ("sum", None));
    assert_eq!(
        counters(&processes[0], 1),
        [("SQ_WAVES", 4.0), ("L2CacheHit", 87.5)]
    );
}

#[test]
fn a_missing_column_is_named() {
    let file = text("rocprofv3-csv/70_kernel_trace.csv").replace("End_Timestamp", "Stop");
    let error = open_files(&[("t.csv", file)]).unwrap_err();
    assert!(
        error.ends_with("t.csv: line 1: no column End_Timestamp"),
        "{error}"
    );
}

#[test]
fn rocpds_csv_files_are_written_again_as_they_were() {
    let Some(case) = shared("cases/rocpd-csv/synthetic-default/expected") else {
        return;
    };
    let directory = tempfile::tempdir().unwrap();
    let written = save(&load(&[&case]).0, Format::Csv, directory.path());
    assert_eq!(written.len(), 7);
    for path in written {
        let amds = fs::read_to_string(
            case.join(
                path.file_name()
                    .unwrap()
                    .to_str()
                    .unwrap()
                    .replacen("t_", "out_", 1),
            ),
        )
        .unwrap();
        // AMD gives a freed block one quote as its agent, and lists scratch memory in two files.
        let rows = amds
            .split_inclusive('\n')
            .filter(|row| !row.contains("0x0000000000000000"));
        let expected = rows.collect::<String>().replace(",\"\"\"\",", ",\"\",");
        assert!(fs::read_to_string(&path).unwrap() == expected, "{path:?}");
    }
}

#[test]
fn a_row_of_totals_is_not_taken_for_a_record() {
    let file = text("rocprofv3-csv/70_hip_api_trace.csv") + "Total,,70,,,10,20\n";
    let error = open_files(&[("t.csv", file)]).unwrap_err();
    assert!(error.ends_with("line 3: Function is empty"), "{error}");
    let file = "Kind,Kernel_Name,Start_Timestamp,End_Timestamp\nTotal,,10,20\n";
    let error = open_files(&[("t.csv", file)]).unwrap_err();
    assert!(
        error.ends_with("Kind \"Total\" is not KERNEL_DISPATCH"),
        "{error}"
    );
}

#[test]
fn a_column_of_remarks_is_no_counter() {
    let file =
        |last| format!("Dispatch_ID,GPU_ID,Kernel_Name,A,Note\n0,1,f,5,slow\n1,1,f,6,{last}\n");
    let (processes, warning) = open_files(&[("t.csv", file("fast"))]).unwrap();
    assert_eq!(counters(&processes[0], 1), [("A", 6.0)]);
    assert!(
        warning.contains("line 2: the column Note holds text"),
        "{warning}"
    );
    let error = open_files(&[("t.csv", file("7"))]).unwrap_err();
    assert!(error.ends_with("line 2: Note is not a number"), "{error}");
}

#[test]
fn json_beyond_the_limits_is_refused() {
    let start = "{\"rocprofiler-sdk-tool\":[{\"x\":";
    let long = format!("\"{}", "x".repeat(hsaprof_import::limits::LINE_BYTES + 1));
    for (rest, cause) in [("[".repeat(200), "nested more than"), (long, "longer than")] {
        let error = open_files(&[("t.json", format!("{start}{rest}"))]).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn json_cut_at_any_byte_gives_the_records_before() {
    let file = text("rocprofv3-json/70_results.json");
    let ends: Vec<_> = file
        .match_indices("\"z\":1}}}")
        .map(|(at, end)| at + end.len())
        .collect();
    let counted = file.find("callback_records").unwrap()..ends[1];
    for cut in (file.find('[').unwrap() + 1..file.len() - 1).step_by(3) {
        let (processes, warning) = open_files(&[("t.json", &file[..cut])]).unwrap();
        assert!(warning.contains("cut off"), "{cut}: {warning}");
        let dispatches = processes.iter().flat_map(Kinds::kernels);
        let traced = dispatches
            .clone()
            .filter(|dispatch| dispatch.stream_id.is_some())
            .count();
        assert_eq!(traced, ends.partition_point(|&end| end <= cut), "{cut}");
        assert!(
            counted.contains(&cut) || dispatches.count() == traced,
            "{cut}"
        );
    }
}

#[test]
fn the_files_of_a_rocprofv2_run_are_one_process() {
    let process = only(open(&fixture("rocprofv2")));
    assert_eq!(
        (
            process.catalog.process.pid,
            process.kernels().len(),
            process.copies().len()
        ),
        (70, 2, 1)
    );
    assert_eq!(kernels(&process)[1], ("sum.kd", Some(span(3000, 3900))));
    assert_eq!(
        counters(&process, 1),
        [("SQ_WAVES", 4.0), ("TCC_HIT[0]", 87.5)]
    );
    let expected = [
        ("hipLaunchKernel", span(1500, 1900)),
        ("hipMemcpy", span(4000, 4400)),
        ("step", span(1000, 4000)),
    ];
    assert_eq!(regions(&process), expected);

    let alone = only(open(&fixture("rocprofv2/hcc_ops_trace_70.csv")));
    assert_eq!(kernels(&alone), [("scale", Some(span(2000, 2500)))]);
}

const PRINTED: &str = "The program's own line (1)\n\
    Dispatch_ID(1), GPU_ID(4), Queue_ID(1), Process_ID(70), Thread_ID(71), Grid_Size(10), \
    Workgroup_Size(10), Kernel_Name(\"f(int), g\"), Begin_Timestamp(10), End_Timestamp(30), \
    Correlation_ID(0), SQ_WAVES(2.000000)\n\
    Domain(HIP_API_DOMAIN), Function(hipFree), Start_Timestamp(40), End_Timestamp(50), \
    Correlation_ID(1)\n";

#[test]
fn printed_rocprofv2_records_are_found_among_other_output() {
    let process = only(open_files(&[("log", PRINTED.replacen('\n', "\r", 2))]));
    assert_eq!(kernels(&process), [("f(int), g", Some(Span::new(10, 30)))]);
    assert_eq!(counters(&process, 0), [("SQ_WAVES", 2.0)]);
    assert_eq!(regions(&process), [("hipFree", Span::new(40, 50))]);

    let (processes, warning) = open_files(&[("log", &PRINTED[..PRINTED.len() - 30])]).unwrap();
    assert_eq!(
        (processes[0].kernels().len(), processes[0].regions().len()),
        (1, 0)
    );
    assert!(warning.contains("line 3: the file is cut off"), "{warning}");
}

/// A name, a start, a duration and a counter's value.
fn runs() -> impl Strategy<Value = Vec<(String, u64, u64, f64)>> {
    let name = "[a-z][a-z<>,;\" \n\\\\é]{0,12}";
    prop::collection::vec(
        (name, 1..1_u64 << 62, 0..1_u64 << 40, prop::num::f64::NORMAL),
        1..6,
    )
}

proptest! {
    #![proptest_config(seeded(96))]

    #[test]
    fn names_times_and_values_survive_each_format(runs in runs()) {
        let mut long = "Dispatch_Id,Kernel_Name,Counter_Name,Counter_Value,Start_Timestamp,End_Timestamp\n".to_owned();
        let mut wide = "Dispatch_ID,GPU_ID,Kernel_Name,Start_Timestamp,End_Timestamp,A\n".to_owned();
        let (mut symbols, mut collections) = (Vec::new(), Vec::new());
        for (id, (name, start, duration, value)) in runs.iter().enumerate() {
            let (quoted, end) = (name.replace('"', "\"\""), start + duration);
            long += &format!("{id},\"{quoted}\",A,{value:e},{start},{end}\n");
            wide += &format!("{id},1,\"{quoted}\",{start},{end},{value:e}\n");
            symbols.push(serde_json::json!({"kernel_id": id, "kernel_name": name}));
            collections.push(serde_json::json!({
                "dispatch_data": {
                    "start_timestamp": start,
                    "end_timestamp": end,
                    "dispatch_info": {"kernel_id": id, "dispatch_id": id},
                },
                "records": [{"counter_id": {"handle": 1}, "value": value}],
            }));
        }
        let json = serde_json::json!({"rocprofiler-sdk-tool": [{
            "counters": [{"id": {"handle": 1}, "name": "A"}],
            "kernel_symbols": symbols,
            "callback_records": {"counter_collection": collections},
        }]});
        for file in [long, wide, json.to_string()] {
            let process = only(open_files(&[("t", file)]));
            prop_assert_eq!(process.kernels().len(), runs.len());
            for (at, (name, start, duration, value)) in runs.iter().enumerate() {
                let span = Span::new(*start, start + duration);
                prop_assert_eq!(kernels(&process)[at], (&**name, Some(span)));
                prop_assert_eq!(counters(&process, at), [("A", *value)]);
            }
        }
    }

    #[test]
    fn damage_gives_a_trace_or_an_error_that_names_the_file(
        damage in prop::collection::vec(any::<(Index, u8)>(), 1..4),
    ) {
        let directories = ["rocprofv3-csv", "rocprofv3-json", "rocprofv2"].map(fixture);
        let entries = directories.iter().flat_map(|path| fs::read_dir(path).unwrap());
        let files = entries.map(|entry| fs::read(entry.unwrap().path()).unwrap());
        for mut file in files.chain([PRINTED.into()]) {
            for (place, byte) in &damage {
                *place.get_mut(&mut file) = *byte;
            }
            if let Err(error) = open_files(&[("damaged", file)]) {
                prop_assert!(error.contains("damaged: "), "{}", error);
            }
        }
    }
}
