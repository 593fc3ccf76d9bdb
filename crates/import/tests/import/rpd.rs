//! The reader of rocmProfileData's databases.

use std::path::Path;

use hsaprof_model::{Context, Dispatch, RegionKind, Span};
use proptest::prelude::*;
use rusqlite::Connection;

use crate::loaded::{Details, Kinds, load, read, total};
use crate::support::{seeded, shared};

fn fixture(path: &Path, change: &str) {
    let sql = [include_str!("../fixtures/rpd/small.sql"), change].concat();
    let sql = format!("PRAGMA synchronous = OFF; {sql}");
    Connection::open(path).unwrap().execute_batch(&sql).unwrap();
}

#[test]
fn operations_take_their_process_thread_and_grid_from_their_call() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fixture(file.path(), "");
    let context = Context::default();
    let trace = read(&[&file], &context).unwrap();

    let dispatches = trace.iter().flat_map(|process| {
        let pid = process.catalog.process.pid;
        process.dispatches().map(move |dispatch| {
            (
                pid,
                dispatch.thread_id,
                process.spelt(dispatch),
                dispatch.grid_size,
            )
        })
    });
    let expected = [
        (50, 51, "add(int, int)", [256, 2, 1]),
        (50, 0, "add(int, int)", [0; 3]),
        (60, 60, "gemm", [1024, 1, 1]),
    ];
    assert_eq!(dispatches.collect::<Vec<_>>(), expected);
    let first = &trace[0];
    let copy = first.copies()[0];
    assert_eq!((copy.bytes, copy.correlation_id), (Some(4096), 2));
    assert_eq!((copy.source_agent, copy.destination_agent), (Some(0), None));
    assert_eq!(first.regions()[2].kind, RegionKind::Marker);
    assert_eq!(first.regions()[2].message, "step \"1\"");
    let gauge = first.gauges()[0];
    assert_eq!(
        (&first.catalog.strings[gauge.name], gauge.value),
        ("gpu 0 sclk", 1700.0)
    );
    assert!(context.take_warnings()[0].contains("left out 1 of type \"Barrier\""));
}

#[test]
fn a_call_may_have_several_operations_and_its_arguments_apart() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fixture(
        file.path(),
        "INSERT INTO rocpd_api_ops VALUES (0, 1, 5), (9, 77, 4), (10, 2, 99);
         CREATE TABLE rocpd_ustring (id INTEGER PRIMARY KEY, string);
         INSERT INTO rocpd_ustring VALUES (1, 'size=4'), (6, 'warm-up')",
    );
    let process = &read(&[&file], &Context::default()).unwrap()[0];
    let launch = |dispatch: &&Dispatch| (dispatch.correlation_id, dispatch.grid_size);
    let launches: Vec<_> = process.kernels().iter().map(launch).collect();
    assert_eq!(launches, [(1, [256, 2, 1]); 2]);
    assert_eq!(process.regions()[0].arguments, "size=4");
    assert_eq!(process.regions()[2].message, "warm-up");
}

#[test]
fn real_files_agree_with_their_own_views() {
    let Some(directory) = shared("data/sqlite/rpd-amd-example") else {
        return;
    };
    for name in ["matmul_result.rpd", "matmul_result_large.rpd"] {
        let copy = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&copy, std::fs::read(directory.join(name)).unwrap()).unwrap();
        let sql = "SELECT (SELECT sum(duration) FROM kernel), (SELECT count(*) FROM api), \
                   (SELECT count(*) FROM op)";
        let theirs: (u64, usize, usize) = Connection::open(&copy)
            .unwrap()
            .query_row(sql, [], |row| row.try_into())
            .unwrap();
        let process = &load(&[directory.join(name)]).0[0];
        let (kernels, time) = total(process.dispatches().map(|dispatch| dispatch.span.unwrap()));
        assert_eq!(
            (
                time,
                process.regions().len(),
                kernels as usize + process.copies().len()
            ),
            theirs
        );
    }
}

proptest! {
    #![proptest_config(seeded(32))]

    #[test]
    fn names_and_times_are_read_as_stored(name in "[^\0]{1,30}", start in 1..1u64 << 62, length in 0..1u64 << 40) {
        let file = tempfile::NamedTempFile::new().unwrap();
        let span = Span::new(start, start + length);
        fixture(file.path(), &format!(
            "UPDATE rocpd_string SET string = '{}' WHERE id = 10;
             UPDATE rocpd_op SET start = {start}, end = {} WHERE id = 1",
            name.replace('\'', "''"), span.end_ns,
        ));
        let process = &read(&[&file], &Context::default()).unwrap()[0];
        let dispatch = process.kernels()[0];
        prop_assert_eq!((process.spelt(dispatch), dispatch.span), (&*name, Some(span)));
    }

    #[test]
    fn a_mangled_time_is_refused_with_its_row(row in 1..=3, value in "NULL|-5|1\\.5|'soon'|x'00ff'") {
        let file = tempfile::NamedTempFile::new().unwrap();
        fixture(file.path(), &format!("UPDATE rocpd_op SET start = {value} WHERE id = {row}"));
        let error = read(&[&file], &Context::default()).unwrap_err().to_string();
        let place = format!("table rocpd_op, row {row}: start is ");
        prop_assert!(error.contains(&place), "{}", error);
    }
}
