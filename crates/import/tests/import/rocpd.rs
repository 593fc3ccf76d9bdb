//! The rocpd reader.

use std::fs;
use std::path::PathBuf;

use hsaprof_export::Format;
use hsaprof_model::Context;
use proptest::prelude::*;
use rusqlite::Connection;
use tempfile::TempDir;

use crate::loaded::*;
use crate::sample::{self, save};
use crate::support::seeded;

const SUFFIX: &str = "_00000000_0000_7000_8000_000000000007";

/// A database of two kernels, after `change`, in which `$` stands for the suffix.
fn database(change: &str) -> (TempDir, PathBuf) {
    let directory = TempDir::new().unwrap();
    let trace = [sample::process(7, 1000, &["a", "b"])];
    let path = save(&trace, Format::Rocpd, directory.path()).remove(0);
    let change = "PRAGMA foreign_keys = OFF; PRAGMA synchronous = OFF;".to_owned() + change;
    let connection = Connection::open(&path).unwrap();
    connection
        .execute_batch(&change.replace('$', SUFFIX))
        .unwrap();
    (directory, path)
}

#[test]
fn later_versions_of_schema_3_are_read_and_others_refused() {
    let version = |number| format!("UPDATE rocpd_metadata$ SET value = '{number}' WHERE id = 1;");
    let (_directory, path) = database(&format!(
        "{}ALTER TABLE rocpd_pmc_event$ ADD sample_id;
         INSERT INTO rocpd_pmc_event$ (event_id, pmc_id, value, sample_id) VALUES (1, 1, 99, 1)",
        version("3.1.0")
    ));
    let (trace, warnings) = load(&[path]);
    assert_eq!(trace[0].values(), [1.5, 2.5]);
    assert!(
        warnings.contains("1 values are of streaming counters"),
        "{warnings}"
    );

    let (_directory, path) = database(&version("4.0.0"));
    assert!(refusal(&path).contains("schema is version 4.0.0, and hsaprof reads only 3.x"));
}

#[test]
fn instances_of_a_counter_are_summed_in_any_order() {
    let (_directory, path) = database(
        "INSERT INTO rocpd_info_pmc$ (id, nid, pid, name, symbol) VALUES (9, 0, 7, 'SQ_WAVES', '');
         INSERT INTO rocpd_pmc_event$ (event_id, pmc_id, value)
         VALUES (777, 1, 5), (1, 9, 20);
         INSERT INTO rocpd_pmc_event$ (event_id, pmc_id, value) SELECT event_id, 1, column1
         FROM rocpd_kernel_dispatch$, (VALUES (10), (NULL)) WHERE dispatch_id = 2",
    );
    let (trace, warnings) = load(&[path]);
    assert_eq!(trace[0].values(), [21.5, 12.5]);
    assert!(
        warnings.contains("1 values belong to no dispatch"),
        "{warnings}"
    );
}

#[test]
fn a_row_with_null_or_dangling_keys_is_kept() {
    let (_directory, path) = database(
        "UPDATE rocpd_kernel_dispatch$
         SET tid = NULL, region_name_id = NULL, agent_id = 99, kernel_id = 99, pid = 99 WHERE id = 2",
    );
    let (trace, warnings) = load(&[path]);
    assert_eq!(kernel_names(&trace), ["a", "<name lost>"]);
    assert!(warnings.contains("lacks 1 kernels"), "{warnings}");
}

#[test]
fn row_ids_are_followed_and_not_taken_for_process_ids() {
    let (_directory, path) = database(
        "INSERT INTO rocpd_info_process$ (id, nid, pid) VALUES (8, 0, 500);
         INSERT INTO rocpd_info_thread$ (id, nid, pid, tid) VALUES (8, 0, 8, 501);
         UPDATE rocpd_kernel_dispatch$ SET pid = 8, tid = 8 WHERE id = 2",
    );
    let (trace, warnings) = load(&[path]);
    assert_eq!((kernel_names(&trace), &*warnings), (vec!["a", "b"], ""));
    let second = &trace[1];
    assert_eq!(
        (second.catalog.process.pid, second.kernels()[0].thread_id),
        (500, 501)
    );
    assert_eq!((second.values(), second.regions().len()), (vec![2.5], 0));
}

#[test]
fn a_merged_file_gives_each_of_its_sets_of_tables() {
    let (directory, path) = database("");
    let other = [sample::process(8, 5000, &["c"])];
    let other = save(&other, Format::Rocpd, &directory.path().join("other")).remove(0);
    let merged = Connection::open(&path).unwrap();
    merged
        .execute("ATTACH ? AS other", [other.to_str()])
        .unwrap();
    let sql = "SELECT group_concat('CREATE TABLE main.' || name || ' AS SELECT * FROM other.' || name, ';')
               FROM other.sqlite_schema WHERE type = 'table' AND name LIKE 'rocpd%'";
    let copy: String = merged.query_row(sql, [], |row| row.get(0)).unwrap();
    merged
        .execute_batch(&format!("BEGIN; {copy}; COMMIT"))
        .unwrap();
    assert_eq!(kernel_names(&load(&[path]).0), ["a", "b", "c"]);
}

#[test]
fn what_a_dead_writer_left_in_its_log_is_read_and_no_file_changes() {
    let (directory, path) = database("PRAGMA journal_mode = WAL");
    let writer = Connection::open(&path).unwrap();
    let sql = format!("UPDATE rocpd_info_kernel_symbol{SUFFIX} SET display_name = 'late'");
    writer.execute(&sql, []).unwrap();
    let contents = || {
        let paths = fs::read_dir(&directory)
            .unwrap()
            .map(|entry| entry.unwrap().path());
        paths
            .map(|path| fs::read(path).unwrap())
            .collect::<Vec<_>>()
    };
    let before = contents();
    assert_eq!(kernel_names(&load(&[path]).0), ["late", "late"]);
    assert!(contents() == before);
}

#[test]
fn a_database_that_is_cut_off_is_refused_with_the_place() {
    let (directory, path) = database("");
    let bytes = fs::read(&path).unwrap();
    fs::write(&path, &bytes[..20_000]).unwrap();
    for input in [&path, directory.path()] {
        let error = refusal(input);
        assert!(
            error.contains("t_results.db: table sqlite_schema: "),
            "{error}"
        );
        assert!(
            error.ends_with(&format!("cut off at byte 20000 of {}", bytes.len())),
            "{error}"
        );
    }
}

#[test]
fn mangled_bytes_give_a_trace_that_can_be_written_or_an_error_that_names_the_file() {
    let (directory, path) = database("PRAGMA page_size = 512; VACUUM");
    let bytes = fs::read(&path).unwrap();
    let changes = prop::collection::vec((0..bytes.len(), any::<u8>()), 1..6);
    proptest!(seeded(100), |(changes in changes)| {
        let mut bytes = bytes.clone();
        changes.into_iter().for_each(|(at, byte)| bytes[at] = byte);
        fs::write(&path, bytes).unwrap();
        match read(&[&path], &Context::default()) {
            Ok(trace) => drop(save(&trace, Format::Csv, directory.path())),
            Err(error) => prop_assert!(error.to_string().contains("t_results.db: ")),
        }
    });
}
