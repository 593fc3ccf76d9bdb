//! The readers of rocprof v1, and the writers that they must undo: `lines` and `tblextr`.

use std::fs;
use std::path::{Path, PathBuf};

use hsaprof_compat::tblextr::{self, Layout, tblextr};
use hsaprof_export::Format;
use hsaprof_model::{Context, Dispatch, Record, Recording, Result, Span};
use proptest::prelude::*;

use crate::loaded::{self, Details, Kinds};
use crate::sample::{save, try_save};
use crate::support::seeded;

fn fixture(name: &str) -> PathBuf {
    loaded::fixture("v1").join(name)
}

/// The processes.
type Trace = Vec<Recording>;

fn try_read(path: &Path) -> Result<(Trace, Vec<String>)> {
    let context = Context::default();
    Ok((loaded::read(&[path], &context)?, context.take_warnings()))
}

/// With the warnings.
fn read(path: &Path) -> (Trace, Vec<String>) {
    try_read(path).unwrap()
}

fn read_text(content: &[u8]) -> Result<(Trace, Vec<String>)> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, content).unwrap();
    try_read(file.path())
}

/// The files of a fixture in one, as on the stdout of a run without an output directory.
fn joined(name: &str) -> Vec<u8> {
    let files = [
        "results",
        "roctx_trace",
        "hsa_api_trace",
        "async_copy_trace",
        "hip_api_trace",
        "hcc_ops_trace",
    ];
    let content = |file| fs::read(fixture(name).join(format!("{file}.txt"))).unwrap_or_default();
    files.map(content).concat()
}

/// A line for each dispatch, with all that the formats of v1 hold.
fn dispatches(trace: &Trace) -> Vec<String> {
    let line = |process: &Recording, dispatch: &Dispatch| {
        let (catalog, kernel) = (&process.catalog, process.catalog.kernel(dispatch));
        let gpu = catalog.agent(dispatch.agent).unwrap().node_id;
        let sizes = [
            dispatch.lds_size,
            dispatch.scratch_size,
            kernel.arch_vgprs,
            kernel.sgprs,
        ];
        format!(
            "{} {:?} {:?} {:?} {:?} {:?} {:?}",
            catalog.process.pid,
            process.spelt(dispatch),
            (dispatch.id, gpu, dispatch.queue_id, dispatch.thread_id),
            dispatch.span.map(|span| (
                dispatch.submit_ns,
                span.start_ns,
                span.end_ns,
                dispatch.complete_ns
            )),
            (
                dispatch.grid_items(),
                dispatch.workgroup_items(),
                dispatch.signal,
                kernel.kernel_object
            ),
            sizes.map(|size| size.unwrap_or(0)),
            process.counters(dispatch),
        )
    };
    trace
        .iter()
        .flat_map(|process| process.dispatches().map(|dispatch| line(process, dispatch)))
        .collect()
}

/// A line for each region and copy, and for the launch of each dispatch.
fn events(trace: &Trace) -> Vec<String> {
    let mut lines = Vec::new();
    for process in trace {
        let mut add = |name: &str, tid: u32, id: u64, span: Span| {
            let [start, end] = [span.start_ns, span.end_ns].map(|time| time % 1_000_000);
            lines.push(format!("{name} on {tid} #{id} {start}-{end}"));
        };
        for region in process.regions() {
            add(
                process.catalog.title(region),
                region.thread_id,
                region.correlation_id,
                region.span,
            );
        }
        for copy in process.copies() {
            add(
                &process.catalog.strings[copy.name],
                copy.thread_id,
                copy.correlation_id,
                copy.span,
            );
        }
        for kernel in process.dispatches() {
            add(
                process.spelt(kernel),
                kernel.thread_id,
                kernel.correlation_id,
                kernel.span.unwrap_or_default(),
            );
        }
    }
    lines
}

fn through_tblextr(input: &Path, output: &str, layout: Option<Layout>) -> Trace {
    let directory = tempfile::tempdir().unwrap();
    let (output, mut options) = (directory.path().join(output), tblextr::Options::default());
    options.layout = layout;
    tblextr(&output, &[input], &options, &Context::default()).unwrap();
    read(&output).0
}

#[test]
fn what_two_files_record_counts_once() {
    let (trace, warnings) = read(&fixture("rocm-6.2"));
    let expected = [
        "hipMalloc on 70 #1 1000-3000",
        "hipMemcpyAsync on 70 #2 5000-9000",
        "hipLaunchKernel on 70 #4 20000-24000",
        "hipModuleLaunchKernel on 71 #5 40000-44000",
        "hipStreamSynchronize on 71 #6 67000-90000",
        "hsa_amd_memory_async_copy on 70 #3 6000-8000",
        "C:\\data on 70 #0 16000-16000",
        "step \"one\" on 70 #0 15000-26000",
        "whole run on 71 #0 0-95000",
        "CopyHostToDevice on 70 #2 10000-18000",
        "ops::FillRows(float*, int) [clone .kd] on 70 #4 30000-70000",
        "reduce.kd on 71 #5 50000-65000",
    ];
    assert_eq!(events(&trace), expected);
    let second = "70 \"reduce.kd\" (1, 3, 1, 71) Some((1000041000, 1000050000, 1000065000, 1000066000)) \
                  (128, 64, 23040, 8323200) [0, 16, 24, 32] [(\"SQ_WAVES\", 2.0), (\"GPUBusy\", 100.0)]";
    assert_eq!(dispatches(&trace)[1], second);
    let process = &trace[0];
    assert_eq!(
        process.catalog.label(process.kernels()[0]).unwrap(),
        "step \"one\""
    );
    assert_eq!(process.copies()[0].bytes, Some(16384));
    assert!(
        matches!(&warnings[..], [only] if only.contains("barrier packets")),
        "{warnings:?}"
    );
}

#[test]
fn a_kernel_counts_once_though_its_two_records_differ_in_time() {
    let text = "dispatch[0], pid(7), kernel-name(\"f(int) [clone .kd]\"), time(1,20,30,31)\n\
                dispatch[1], pid(7), kernel-name(\"g.kd\"), time(1,40,50,51)\n\
                1:2 7:7 hipLaunchKernel(stream=0) kernel=_Z1fi :1\n3:4 7:7 hipGraphLaunch(stream=0) :2\n\
                19:32 0:0 KernelExecution:1:7\n39:52 0:0 KernelExecution:2:7\n";
    let events = events(&read_text(text.as_bytes()).unwrap().0);
    assert_eq!(
        events[2..],
        ["f(int) [clone .kd] on 7 #1 19-32", "g.kd on 7 #2 39-52"]
    );
}

#[test]
fn old_operations_get_their_names_from_their_calls() {
    let events = events(&read(&fixture("rocm-2.9")).0);
    assert_eq!(events[1], "before the copy on 70 #2 3500-3500");
    let work = [
        "hcMemcpyHostToDevice on 70 #3 6000-8000",
        "scale(float*, int) on 70 #5 30000-70000",
        "reduce(int) on 71 #4 50000-65000",
    ];
    assert_eq!(events[5..], work);
}

#[test]
fn early_rocprofv2_lines_keep_their_times_and_counters() {
    let text = "ROCMTools: x\nPASSED!\ndispatch[2], gpu_id(1), queue_id(3), pid(9), sig(0), obj(16), \
                kernel-name(\"add\"), start_time(50), end_time(70)\n, GRBM_COUNT (67.000000)\n";
    let line = "9 \"add\" (2, 1, 3, 0) Some((0, 50, 70, 0)) (0, 0, 0, 16) [0, 0, 0, 0] [(\"GRBM_COUNT\", 67.0)]";
    let shorter = text.replace("start_time(50), end_time(70)", "time(50,70)");
    for text in [text, &shorter] {
        assert_eq!(dispatches(&read_text(text.as_bytes()).unwrap().0), [line]);
    }
}

#[test]
fn the_counters_of_a_damaged_dispatch_go_to_no_other() {
    let text =
        "dispatch[0], pid(7), kernel-name(\"k\")\n  A (1)\ndispatch[1], pid(7), ker\n  A (2)\n";
    let (trace, warnings) = read_text(text.as_bytes()).unwrap();
    assert!(matches!(&dispatches(&trace)[..], [only] if only.ends_with("[(\"A\", 1.0)]")));
    assert!(warnings[0].ends_with("line 3: left out a damaged line"));
    assert!(warnings[1].ends_with("line 4: left out a counter without a dispatch"));
}

#[test]
fn stdout_and_the_database_give_what_the_directory_gives() {
    for name in ["rocm-2.9", "rocm-6.2"] {
        let expected = events(&read(&fixture(name)).0);
        let noisy = String::from_utf8(joined(name))
            .unwrap()
            .replace("\n1", "\r\nstep (3)\n\n1");
        assert_eq!(events(&read_text(noisy.as_bytes()).unwrap().0), expected);
        for layout in [None, Some(Layout::Rocm6_2)] {
            assert_eq!(
                events(&through_tblextr(&fixture(name), "r.db", layout)),
                expected
            );
        }
    }
}

#[test]
fn a_cut_at_any_byte_keeps_what_precedes_it() {
    for name in ["rocm-2.9", "rocm-6.2"] {
        let text = joined(name);
        let line_ends: Vec<_> = (1..=text.len())
            .filter(|&end| text[end - 1] == b'\n')
            .collect();
        for ends in line_ends.windows(2) {
            let read = |length| read_text(&text[..length]).unwrap();
            let content = |trace: &Trace| (events(trace), dispatches(trace));
            let either = [ends[0], ends[1]].map(|length| content(&read(length).0));
            for length in ends[0] + 1..ends[1] {
                let (trace, warnings) = read(length);
                assert!(
                    warnings.iter().any(|warning| warning.contains("cut off")),
                    "{length}"
                );
                assert!(either.contains(&content(&trace)), "{name} at {length}");
            }
        }
    }
}

#[test]
fn a_csv_from_a_spreadsheet_gives_the_same() {
    let plain =
        "Index,KernelName,gpu-id,arch_vgpr,GPUBusy,BeginNs,EndNs\n4,\"f(a, b)\",1,8,12.5,10,30\n";
    let saved = "\u{feff}Run 3\r\n\r\nindex;Kernel Name;GPU id;Arch VGPR;GPUBusy;BeginNs;EndNs;Notes\r\n\
                 4;f(a, b);1;8;12,5;10;30;slow\r\n;;;;;;;\r\n";
    let [plain, saved] = [plain, saved].map(|text| read_text(text.as_bytes()).unwrap());
    let line = "0 \"f(a, b)\" (4, 1, 0, 0) Some((0, 10, 30, 0)) (0, 0, 0, 0) [0, 0, 8, 0] [(\"GPUBusy\", 12.5)]";
    assert_eq!(
        [dispatches(&plain.0), dispatches(&saved.0)],
        [[line], [line]]
    );
    assert!(saved.1[0].ends_with("column Notes holds no numbers, and is left out"));
    let error = read_text(b"Index,KernelName,A\n0,k,n/a\n1,k,5\n").unwrap_err();
    assert!(error.to_string().contains("line 2: A \"n/a\""), "{error}");
}

#[test]
fn a_bad_value_is_refused_with_its_place() {
    let csv = b"Index,KernelName,BeginNs,EndNs\n0,k,1,2\n1,k,1.07E+15,1.07E+15\n";
    let error = read_text(csv).unwrap_err().to_string();
    assert!(error.contains("line 3: BeginNs \"1.07E+15\""), "{error}");

    let file = tempfile::NamedTempFile::new().unwrap();
    let sql = "CREATE TABLE KERN ([Index], KernelName, BeginNs, EndNs); \
               INSERT INTO KERN VALUES (0, 'k', 1, 2), (1, 'k', 'soon', 4)";
    rusqlite::Connection::open(&file)
        .unwrap()
        .execute_batch(sql)
        .unwrap();
    let error = try_read(file.path()).unwrap_err().to_string();
    assert!(
        error.contains("table KERN, row 2") && error.contains("BeginNs"),
        "{error}"
    );
}

#[test]
fn a_simulated_run_says_so_all_the_way() {
    let mut trace = read(&fixture("rocm-6.2")).0;
    trace[0].catalog.agents[0].product_name = "Simulated gfx90a".into();
    let directory = tempfile::tempdir().unwrap();
    let lines = write_lines(&trace, directory.path());
    assert!(read(&lines).0[0].catalog.is_simulated());
    let output = directory.path().join("r.db");
    tblextr(&output, &[lines], &Default::default(), &Context::default()).unwrap();
    assert!(
        fs::read_to_string(output.with_extension("json"))
            .unwrap()
            .contains("simulated")
    );
    assert!(read(&output).0[0].catalog.is_simulated());
}

fn write_lines(trace: &Trace, directory: &Path) -> PathBuf {
    save(trace, Format::Lines, directory).remove(0)
}

fn name() -> impl Strategy<Value = String> {
    let parts = [
        "k",
        "\"",
        "\")",
        ", ",
        "\n",
        "\\",
        "n",
        "\\u{1b}",
        "\u{1b}",
        "=",
        "'",
        "é",
        ", time(1,2,3,4)",
    ];
    prop::collection::vec(prop::sample::select(parts.to_vec()), 1..8)
        .prop_map(|parts| parts.concat())
}

/// Overwrites some bytes, and removes some others.
fn mangled(mut content: Vec<u8>, edits: &[(prop::sample::Index, u8)]) -> Vec<u8> {
    for (place, byte) in edits {
        let at = place.index(content.len());
        match byte % 4 {
            0 => _ = content.remove(at),
            1 => content[at] = *byte,
            _ => content[at] = b"\n\"(),: 0919="[usize::from(byte / 4) % 12],
        }
    }
    content
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn dispatches_survive_lines_csv_and_database(
        names in [name(), name()],
        times in [1..1_u64 << 62, 1..1_u64 << 62],
        values in prop::collection::vec(prop_oneof![-1e18..1e18, 0.0..1e-3, Just(4096.0)], 4),
    ) {
        let mut trace = read(&fixture("rocm-6.2/results.txt")).0;
        let process = &mut trace[0];
        for (kernel, name) in process.catalog.kernels.iter_mut().zip(&names) {
            kernel.name = process.catalog.strings.intern(name);
        }
        let (mut spans, mut values) = (Some(Span::new(times[0], times[1])), values.into_iter());
        for record in &mut process.records {
            if let Record::Dispatch(dispatch) = record {
                dispatch.span = spans.take();
                dispatch.counters.iter_mut().for_each(|counter| counter.value = values.next().unwrap());
            }
        }
        let directory = tempfile::tempdir().unwrap();
        let lines = write_lines(&trace, directory.path());
        let expected = dispatches(&trace);
        prop_assert_eq!(&dispatches(&read(&lines).0), &expected);
        for (output, layout) in [("r.csv", None), ("r.db", None), ("r.db", Some(Layout::Rocm2_9))] {
            prop_assert_eq!(&dispatches(&through_tblextr(&lines, output, layout)), &expected);
        }
    }

    #[test]
    fn mangled_input_is_read_or_refused_by_name(
        name in prop::sample::select(vec!["rocm-2.9", "rocm-6.2"]),
        edits in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 1..30),
    ) {
        let directory = tempfile::tempdir().unwrap();
        let (path, context) = (|name| directory.path().join(name), Context::default());
        tblextr(&path("r.db"), &[fixture(name)], &Default::default(), &context).unwrap();
        let others = ["r.csv", "r.db"].map(|name| fs::read(path(name)).ok());
        for content in [joined(name)].into_iter().chain(others.into_iter().flatten()) {
            fs::write(path("mangled"), mangled(content, &edits)).unwrap();
            let formats = [Format::Perfetto, Format::ChromeJson, Format::Lines];
            let converted = try_read(&path("mangled"))
                .map(|(trace, _)| try_save(&trace, &formats, &path("converted"), &context).unwrap());
            let tables = tblextr(&path("m.db"), &[path("mangled")], &Default::default(), &context);
            if tables.is_ok() && let Ok(json) = fs::read(path("m.json")) {
                serde_json::from_slice::<serde_json::Value>(&json).unwrap();
            }
            for error in [converted.err(), tables.err()].into_iter().flatten() {
                prop_assert!(error.to_string().starts_with(directory.path().to_str().unwrap()));
            }
        }
    }
}
