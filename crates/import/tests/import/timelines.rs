//! The timelines of rocprofv3, rocprof v1 and hsaprof.

use std::fs;
use std::path::Path;

use hsaprof_export::Format;
use hsaprof_model::{Context, Record, Recording};
use proptest::prelude::*;
use tempfile::TempDir;

use crate::loaded::*;
use crate::sample::{process, process_with_graph, save};
use crate::support::{seeded, shared};

fn kernel_time(processes: &[Recording]) -> (u64, u64) {
    total(
        processes
            .iter()
            .flat_map(Recording::dispatches)
            .filter_map(|dispatch| dispatch.span),
    )
}

/// All that a timeline keeps of the records, in one order.
fn shown(process: &Recording) -> Vec<String> {
    let catalog = &process.catalog;
    let describe = |record: &Record| {
        let what = match record {
            Record::Dispatch(dispatch) => format!(
                "{:?}",
                (
                    (
                        catalog.kernel_name(dispatch),
                        catalog.label(dispatch),
                        catalog.kernel(dispatch).arch_vgprs
                    ),
                    (
                        dispatch.id,
                        dispatch.correlation_id,
                        dispatch.thread_id,
                        dispatch.queue_id,
                        dispatch.stream_id
                    ),
                    (
                        dispatch.graph_id,
                        dispatch.graph_node,
                        dispatch.grid_items(),
                        dispatch.lds_size
                    ),
                    catalog
                        .agent(dispatch.agent)
                        .map(|agent| agent.logical_index),
                )
            ),
            Record::Region(region) => {
                format!(
                    "{:?}",
                    (
                        region.kind,
                        catalog.title(region),
                        region.thread_id,
                        region.correlation_id,
                        &region.arguments
                    )
                )
            }
            Record::MemoryCopy(copy) => format!(
                "{:?}",
                (&catalog.strings[copy.name], copy.bytes, copy.stream_id)
            ),
            Record::Allocation(allocation) => format!(
                "{:?}",
                (allocation.kind, allocation.level, allocation.bytes)
            ),
            Record::Pause(_) => "pause".into(),
            _ => return None,
        };
        Some(format!("{:?} {what}", record.span()?))
    };
    let mut all: Vec<_> = process.records.iter().filter_map(describe).collect();
    all.sort();
    all.push(format!(
        "{:?}",
        (
            catalog.process.pid,
            &catalog.process.hostname,
            catalog.process.rank,
            catalog.is_simulated()
        )
    ));
    all
}

#[test]
fn our_timelines_are_read_back_and_count_once() {
    let mut simulated = process(7, 5_000_000, &["a \"quoted\" name", "b"]);
    simulated
        .catalog
        .agents
        .iter_mut()
        .for_each(|agent| agent.product_name = "Simulated".into());
    simulated.catalog.process.rank = Some(3);
    simulated.push(Record::Pause(hsaprof_model::Span::new(
        9_000_000, 9_500_000,
    )));
    let processes = [simulated, process_with_graph(8)];
    let directory = TempDir::new().unwrap();
    for format in [Format::Perfetto, Format::ChromeJson] {
        let (read, warnings) = load(&save(&processes, format, directory.path()));
        assert_eq!(
            read.iter().map(shown).collect::<Vec<_>>(),
            processes.each_ref().map(shown),
            "{format:?}"
        );
        assert_eq!(warnings, "");
    }
    assert_eq!(
        kernel_time(&load(&[directory.path()]).0),
        kernel_time(&processes)
    );
}

#[test]
fn rocprofv3s_perfetto_trace_has_its_totals_also_beside_another_ranks() {
    let Some(file) = shared("recordings/timelines/3648722_results.pftrace") else {
        return;
    };
    let (processes, warnings) = load(&[&file]);
    assert_eq!((kernel_time(&processes), &*warnings), ((15, 194_762), ""));
    let (catalog, first) = (
        &processes[0].catalog,
        processes[0].dispatches().next().unwrap(),
    );
    assert_eq!(
        (catalog.process.pid, &*catalog.process.command),
        (3_648_722, "julia ./traces/jacc_1.jl")
    );
    assert_eq!(
        (
            first.grid_items(),
            first.stream_id,
            catalog.kernel(first).sgprs
        ),
        (1_000_448, Some(1), Some(32))
    );

    let directory = TempDir::new().unwrap();
    let other = process(7, 5_000_000, &["a"]);
    let ours = save(
        std::slice::from_ref(&other),
        Format::Perfetto,
        directory.path(),
    )
    .remove(0);
    fs::write(
        &ours,
        [fs::read(file).unwrap(), fs::read(&ours).unwrap()].concat(),
    )
    .unwrap();
    let (joined, _) = load(&[ours]);
    assert_eq!(
        (kernel_time(&joined[..1]), kernel_time(&joined[1..])),
        ((15, 194_762), kernel_time(&[other]))
    );
}

/// rocprofv3's packets without interning or details: a track, and slices of 100 ns on it.
fn plain_perfetto(begins: usize, ends: usize) -> Vec<u8> {
    let field = |tag: &[u8], bytes: &[u8]| [tag, &[bytes.len() as u8], bytes].concat();
    let name = field(&[0x12], b"COMPUTE AGENT [1] QUEUE [3] (GPU)");
    let track = field(
        &[0x0a],
        &field(&[0xe2, 0x03], &[&[0x08, 1], &name[..]].concat()),
    );
    let event = |time: u8, kind: u8| {
        let names = [
            field(&[0xb2, 0x01], b"kernel_dispatch"),
            field(&[0xba, 0x01], b"step"),
        ]
        .concat();
        let event = field(&[0x5a], &[&[0x48, kind, 0x58, 1], &names[..]].concat());
        field(&[0x0a], &[&[0x40, time], &event[..]].concat())
    };
    [
        track,
        event(10, 1).repeat(begins),
        event(110, 2).repeat(ends),
    ]
    .concat()
}

#[test]
fn a_slice_without_details_takes_its_gpu_and_queue_from_its_track() {
    let directory = directory_with(&[("run_results.pftrace", plain_perfetto(3, 2))]);
    let (processes, warnings) = load(&[directory.path()]);
    assert_eq!(kernel_time(&processes), (2, 200));
    let first = processes[0].dispatches().next().unwrap();
    assert_eq!(
        (
            processes[0].catalog.agent(first.agent).unwrap().node_id,
            first.queue_id
        ),
        (1, 3)
    );
    assert!(
        warnings.ends_with("without an end or a name are left out: 1"),
        "{warnings}"
    );
}

#[test]
fn a_perfetto_trace_past_the_limits_or_of_something_else_is_refused() {
    for (bytes, cause) in [
        (
            plain_perfetto(100_001, 0),
            "more than 100000 slices are open",
        ),
        (
            [&plain_perfetto(1, 1)[..], b"\x0a\xff\xff\xff\x7f"].concat(),
            "a packet is longer than 16 MiB",
        ),
        (
            [&plain_perfetto(1, 1)[..], b"text"].concat(),
            "no packet starts here",
        ),
        (plain_perfetto(0, 0), "a timeline without the kernels"),
    ] {
        let directory = directory_with(&[("trace", bytes)]);
        let error = refusal(&directory.path().join("trace"));
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn rocprofs_chrome_trace_agrees_with_the_files_that_it_was_made_from() {
    let (Some(data), Some(cases)) = (shared("data"), shared("cases/tblextr")) else {
        return;
    };
    for (stem, expected) in [
        ("v1-raw/hipkittens/basic_col/results", (11, 331_629_655)),
        ("v1-results/pawsey-course/result", (1, 375_040)),
        ("v1-results/amd-blog/HIP_trace/results", (1, 5_280)),
        ("v1-results/aiter/profiling_output", (115, 49_107_436)),
        ("v1-results/spatter/results", (520, 13_534_918_164)),
    ] {
        assert_eq!(
            kernel_time(&load(&[data.join(stem).with_extension("json")]).0),
            expected,
            "{stem}"
        );
    }
    for case in [
        "synthetic-2.9-hsa",
        "real-2.9-roctracer-hip",
        "synthetic-5.2.3-hip-roctx-two-processes",
        "real-6.2.2-roctracer-hip-roctx",
    ] {
        let case = cases.join(case);
        let counts = |path: &Path| {
            let (processes, _) = load(&[path]);
            let count = |is_counted: fn(&&Record) -> bool| {
                processes
                    .iter()
                    .flat_map(|process| &process.records)
                    .filter(is_counted)
                    .count()
            };
            (
                kernel_time(&processes),
                count(|record| matches!(record, Record::Region(_))),
                processes.len(),
            )
        };
        assert_eq!(
            counts(&case.join("expected/results.json")),
            counts(&case.join("input")),
            "{case:?}"
        );
    }
}

#[test]
fn a_timeline_is_read_only_where_no_trace_is_beside_it() {
    let directory = directory_with(&[("other.pftrace", plain_perfetto(1, 1))]);
    let run = [process(7, 5_000_000, &["a", "b"])];
    save(&run, Format::Perfetto, directory.path());
    save(&run, Format::Rocpd, directory.path());
    let (processes, warnings) = load(&[directory.path()]);
    assert_eq!(
        (processes.len(), processes[0].catalog.process.format),
        (1, "rocpd")
    );
    assert!(
        warnings
            .ends_with("other.pftrace: passed over in favour of fuller traces; name it to read it"),
        "{warnings}"
    );
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn damage_gives_an_error_or_at_most_the_records_that_were_there(
        is_json: bool,
        edits in prop::collection::vec((any::<prop::sample::Index>(), any::<u8>()), 0..4),
        cut in prop::option::of(any::<prop::sample::Index>()),
    ) {
        let directory = TempDir::new().unwrap();
        let format = if is_json { Format::ChromeJson } else { Format::Perfetto };
        let original = [process(7, 5_000_000, &["a", "b", "c"])];
        let file = save(&original, format, directory.path()).remove(0);
        let mut bytes = fs::read(&file).unwrap();
        for (index, byte) in edits {
            *index.get_mut(&mut bytes) = byte;
        }
        bytes.truncate(cut.map_or(usize::MAX, |cut| cut.index(bytes.len())));
        fs::write(&file, bytes).unwrap();
        match read(&[&file], &Context::default()) {
            Ok(processes) => prop_assert!(kernel_time(&processes).0 <= kernel_time(&original).0),
            Err(error) => prop_assert!(error.to_string().starts_with(file.to_str().unwrap())),
        }
    }
}
