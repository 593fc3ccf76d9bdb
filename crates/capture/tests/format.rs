//! The capture file: round trips, cuts, damage, and files from other releases.

use std::fs;
use std::path::Path;

use hsaprof_capture::*;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tempfile::TempDir;
use zerocopy::IntoBytes;

fn read_all(path: &Path) -> Result<(Capture, Vec<Dispatch>), Error> {
    let mut dispatches = Vec::new();
    let capture = read(path, |_, dispatch| dispatches.push(*dispatch))?;
    Ok((capture, dispatches))
}

fn read_bytes(bytes: &[u8]) -> Result<(Capture, Vec<Dispatch>), Error> {
    let directory = TempDir::new().unwrap();
    let path = directory.path().join("a.hsaprof");
    fs::write(&path, bytes).unwrap();
    read_all(&path)
}

fn file(mut encoder: Encoder) -> Vec<u8> {
    [&file_header(), encoder.finish()].concat()
}

fn dispatch(id: u64) -> Dispatch {
    Dispatch {
        id,
        begin_ns: 1000 * id,
        end_ns: 1000 * id + 70,
        kernel_id: 1,
        ..Dispatch::default()
    }
}

/// A closed capture with three chunks of five dispatches, and where each of its chunks ends.
fn sample() -> (Vec<u8>, Vec<usize>) {
    let (mut encoder, mut ends) = (Encoder::default(), Vec::new());
    let mut end_chunk =
        |encoder: &mut Encoder| ends.push(file_header().len() + encoder.finish().len());
    encoder.record(&Process::default().into());
    end_chunk(&mut encoder);
    for seen in [5, 10, 15] {
        (seen - 5..seen).for_each(|id| encoder.dispatch(&dispatch(id)));
        encoder.record(
            &Counts {
                seen,
                recorded: seen,
                ..Counts::default()
            }
            .into(),
        );
        end_chunk(&mut encoder);
    }
    encoder.record(&End::default().into());
    end_chunk(&mut encoder);
    (file(encoder), ends)
}

#[test]
fn a_cut_at_any_byte_gives_every_whole_chunk_and_a_warning() {
    let (bytes, ends) = sample();
    for length in 0..=bytes.len() {
        let (capture, dispatches) = read_bytes(&bytes[..length]).unwrap();
        let chunks = ends[1..4].iter().filter(|&&end| end <= length).count() as u64;
        assert_eq!(
            dispatches,
            (0..5 * chunks).map(dispatch).collect::<Vec<_>>(),
            "cut at {length}"
        );
        let is_whole = length == bytes.len();
        assert_eq!(capture.state == State::Closed, is_whole, "cut at {length}");
        assert_eq!(capture.warnings.is_empty(), is_whole, "cut at {length}");
    }
}

#[test]
fn a_damaged_byte_costs_one_chunk_and_is_counted() {
    let (bytes, ends) = sample();
    for place in ends[1]..ends[2] {
        let mut bytes = bytes.clone();
        bytes[place] ^= 0x10;
        let (capture, dispatches) = read_bytes(&bytes).unwrap();
        assert_eq!(
            dispatches,
            (0..5).chain(10..15).map(dispatch).collect::<Vec<_>>()
        );
        assert_eq!((capture.damaged, capture.missing()), (true, 5));
        assert!(capture.warnings[0].contains(&format!("from byte {}", ends[1])));
    }
}

#[test]
fn kinds_and_fields_of_a_later_release_are_skipped() {
    let mut encoder = Encoder::default();
    // A process with pid 7 and a string in field 100.
    encoder.raw_record(2, &[0x20, 7, 0xa2, 0x06, 2, b'h', b'i']);
    encoder.raw_record(1000, b"from the future");
    // Two dispatches. The first sets its duration (field 2) to 3, and field 27 to something.
    encoder.raw_record(1, &[0x84, 0x80, 0x80, 0x40, 6, 99, 0]);
    encoder.record(&End::default().into());
    encoder.raw_record(1001, b"");

    let (capture, dispatches) = read_bytes(&file(encoder)).unwrap();
    assert_eq!(
        (capture.catalog.process.pid, capture.state),
        (7, State::Closed)
    );
    let found: Vec<_> = dispatches.iter().map(|d| (d.id, d.duration_ns())).collect();
    assert_eq!(found, [(0, Some(3)), (1, Some(3))]);
    assert_eq!(capture.warnings, [""; 0]);
}

#[test]
fn another_version_or_format_is_refused_with_the_file_and_the_place() {
    let (mut bytes, _) = sample();
    bytes[8] = 2;
    let error = read_bytes(&bytes).unwrap_err().to_string();
    assert!(
        error.contains("a.hsaprof: byte 8 gives format version 2"),
        "{error}"
    );
    let error = read_bytes(b"Index,KernelName\n").unwrap_err().to_string();
    assert!(
        error.contains("a.hsaprof: not an hsaprof capture"),
        "{error}"
    );
}

#[test]
fn a_change_in_any_one_byte_of_a_dispatch_comes_back() {
    for at in 0..size_of::<Dispatch>() {
        let first = dispatch(1);
        let mut second = Dispatch {
            id: first.id + 1,
            queue_index: first.queue_index + 1,
            ..first
        };
        second.as_mut_bytes()[at] ^= 0x80;
        let mut encoder = Encoder::default();
        encoder.dispatches([&first, &second]);
        assert_eq!(
            read_bytes(&file(encoder)).unwrap().1,
            [first, second],
            "{at}"
        );
    }
}

#[test]
fn the_nodes_of_a_graph_take_no_more_room_than_other_kernels() {
    let size_with = |graph_id: u32| {
        let mut encoder = Encoder::default();
        let node = |id| Dispatch {
            graph_id,
            graph_node: graph_id.wrapping_mul(id as u32 + 1),
            stack_id: (id as u32 % 5 / 2) * 9000,
            ..dispatch(id)
        };
        let nodes: Vec<_> = (0..1000).map(node).collect();
        nodes.iter().for_each(|node| encoder.dispatch(node));
        let bytes = file(encoder);
        assert_eq!(read_bytes(&bytes).unwrap().1, nodes);
        bytes.len()
    };
    assert!(size_with(1) < size_with(0) + 10);
}

/// `version-1.hsaprof` is `test-apps/hip/demo.hip` on the simulated GPU. It is never regenerated.
#[test]
fn a_capture_of_format_version_1_opens_whole() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/version-1.hsaprof");
    let (capture, dispatches) = read_all(&path).unwrap();
    let catalog = &capture.catalog;
    assert_eq!(
        (capture.state, capture.missing(), capture.dropped),
        (State::Closed, 0, 0)
    );
    assert_eq!(catalog.process.rocm_version, "5.2");
    assert_eq!(catalog.agents[&1].name, "gfx90a");
    assert!(
        catalog
            .kernels
            .values()
            .all(|kernel| catalog.code_objects.contains_key(&kernel.code_object_id))
    );

    let (mut formatter, mut lines) = (line::Formatter::default(), Vec::new());
    dispatches
        .iter()
        .for_each(|dispatch| formatter.write(catalog, dispatch, &mut lines));
    assert_eq!(
        String::from_utf8(lines).unwrap(),
        include_str!("version-1.txt")
    );
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        cases: 64,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_dispatches_and_any_symbol_come_back(
        words in prop::collection::vec(any::<[u64; 15]>(), 0..400),
        symbol in prop::collection::vec(any::<u8>(), 0..70_000),
    ) {
        let dispatches: Vec<Dispatch> = words.into_iter().map(|w| zerocopy::transmute!(w)).collect();
        let kernel = Kernel { id: 1, symbol, ..Kernel::default() };
        let mut encoder = Encoder::default();
        encoder.record(&kernel.clone().into());
        dispatches.iter().for_each(|dispatch| encoder.dispatch(dispatch));

        let (capture, found) = read_bytes(&file(encoder))?;
        prop_assert_eq!(found, dispatches);
        prop_assert_eq!(&capture.catalog.kernels[&1], &kernel);
    }

    #[test]
    fn any_calls_come_back_among_other_events(
        words in prop::collection::vec(any::<([u32; 5], [u64; 4], Option<u32>)>(), 0..1000),
        bytes in prop::option::of(0..u64::MAX),
    ) {
        let (mut encoder, mut calls) = (Encoder::default(), Vec::new());
        for (ids, [correlation_id, parent_id, start_ns, end_ns], result) in words {
            let [function_id, thread_id, stream_id, graph_id, stack_id] = ids;
            let call = tracing::Call {
                function_id, thread_id, correlation_id, parent_id, start_ns, end_ns, result, stream_id, graph_id, bytes, stack_id,
            };
            encoder.event(&tracing::Event::Call(call));
            encoder.event(&tracing::Event::Pause(tracing::Pause { start_ns, end_ns }));
            calls.push(call);
        }
        encoder.record(&End::default().into());
        let path = tempfile::NamedTempFile::new()?.into_temp_path();
        fs::write(&path, file(encoder))?;

        let (mut found, mut others) = (Vec::new(), 0);
        let capture = read_traced(&path, |_, _| {}, |_, event| match event {
            tracing::Event::Call(call) => found.push(*call),
            _ => others += 1,
        })?;
        prop_assert_eq!((capture.state, others), (State::Closed, calls.len()));
        prop_assert_eq!(found, calls);
    }

    #[test]
    fn nonsense_under_a_good_checksum_harms_no_other_chunk(
        kind in 1..30u64,
        body in prop::collection::vec(any::<u8>(), 0..60),
    ) {
        let mut encoder = Encoder::default();
        encoder.raw_record(kind, &body);
        encoder.finish();
        encoder.dispatch(&dispatch(77));
        let (_, found) = read_bytes(&file(encoder))?;
        prop_assert_eq!(found.last(), Some(&dispatch(77)));
    }
}
