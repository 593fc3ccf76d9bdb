//! The rocpd writer.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use hsaprof_export::Format;
use hsaprof_model::{Context, Record, Recording, Text};
use proptest::prelude::*;
use rusqlite::Connection;
use tempfile::TempDir;

use crate::sample::{load, process, save};
use crate::support::{seeded, shared};

/// A line for each column, foreign key and index, with `$` for the guid.
fn shape(path: &Path, guid: &str) -> BTreeSet<String> {
    let sql = r#"
        SELECT s.name || ' ' || lower(c.name) || iif(s.type = 'view', ' ' || c.cid,
               ' ' || c.type || c."notnull" || c.pk || ifnull(c.dflt_value, ''))
        FROM sqlite_schema s, pragma_table_info(s.name) c
        WHERE s.type = 'table' OR s.type = 'view' AND s.name NOT LIKE 'rocpd%'
        UNION ALL SELECT s.name || ' ' || (SELECT group_concat(name)
               FROM pragma_table_info(s.name) WHERE name NOT LIKE 'graph%')
        FROM sqlite_schema s WHERE s.name LIKE 'rocpd%'
        UNION ALL SELECT s.name || k.id || k."from" || k."table" || k.on_update
        FROM sqlite_schema s, pragma_foreign_key_list(s.name) k
        UNION ALL SELECT name FROM sqlite_schema WHERE type = 'index'"#;
    let connection = Connection::open(path).unwrap();
    let mut statement = connection.prepare(sql).unwrap();
    let rows = statement.query_map([], |row| row.get::<_, String>(0));
    let line = |row: String| row.replace('-', "_").replace(guid, "$");
    rows.unwrap().map(|row| line(row.unwrap())).collect()
}

#[test]
fn written_tables_and_views_have_the_shape_of_amds_with_streams_graphs_and_stacks_added() {
    let Some(theirs) = shared("cases/gen/rocpd_empty.db") else {
        return;
    };
    let directory = TempDir::new().unwrap();
    let path = save(
        &[process(7, 1000, &["a", "b"])],
        Format::Rocpd,
        directory.path(),
    )
    .remove(0);
    let copy = directory.path().join("amd.db");
    fs::write(&copy, fs::read(theirs).unwrap()).unwrap();
    let ours = shape(&path, "00000000_0000_7000_8000_000000000007");
    let theirs = shape(&copy, "00001f40_5a01_7a01_8c11_0123456789ab");

    let only_theirs: Vec<_> = theirs.difference(&ours).collect();
    assert_eq!(only_theirs, ["rocpd_kernel_dispatch_$ stream_id INTEGER10"]);
    for line in ours.difference(&theirs) {
        let added = ["graph_", " stream_id ", " result ", " bytes "];
        let of_stacks = [
            " source_line ",
            " source_function ",
            " operator ",
            " call_stack ",
        ];
        assert!(
            added
                .iter()
                .chain(&of_stacks)
                .any(|word| line.contains(word)),
            "{line}"
        );
    }
    let connection = Connection::open(&path).unwrap();
    let mut faults = connection.prepare("PRAGMA foreign_key_check").unwrap();
    assert!(!faults.exists([]).unwrap());
}

/// The records, sorted, with their texts in place of indices into the catalog.
fn spelt_out(process: &Recording) -> BTreeSet<String> {
    let catalog = &process.catalog;
    let spell = |mut record: Record| {
        let take = |text: &mut Text| &catalog.strings[std::mem::take(text)];
        let texts = match &mut record {
            Record::Dispatch(dispatch) => {
                let name = catalog.kernel(dispatch).name;
                dispatch.kernel = 0;
                [&catalog.strings[name], ""]
            }
            // A mark is stored under its category, without the function that made it.
            Record::Region(mark) if mark.span.duration_ns() == 0 => {
                mark.name = Text::default();
                [take(&mut mark.category), ""]
            }
            Record::Region(region) => [take(&mut region.category), take(&mut region.name)],
            Record::MemoryCopy(copy) => [take(&mut copy.name), ""],
            Record::Gauge(gauge) => [take(&mut gauge.name), ""],
            _ => ["", ""],
        };
        format!("{texts:?} {record:?}")
    };
    process.records.iter().cloned().map(spell).collect()
}

proptest! {
    #![proptest_config(seeded(24))]

    /// More records than one statement inserts, in some cases.
    #[test]
    fn every_record_survives_a_round_trip(
        names in prop::collection::vec(".{0,20}|[\"',\n\\\\=<>/]{1,6}", 1..100),
        start_ns in 1..1u64 << 62,
        value in prop::num::f64::NORMAL,
    ) {
        let names: Vec<_> = names.iter().map(String::as_str).collect();
        let mut before = process(7, start_ns, &names);
        if let [Record::Dispatch(dispatch), Record::Region(call), ..] = &mut before.records[..] {
            dispatch.counters[0].value = value;
            call.message = names[0].into();
        }
        before.catalog.process.rank = Some(3);
        let (directory, context) = (TempDir::new().unwrap(), Context::default());
        let files = save(std::slice::from_ref(&before), Format::Rocpd, directory.path());
        let after = load(&files[0], &context).remove(0);
        prop_assert_eq!(context.take_warnings().concat(), "");
        prop_assert_eq!(spelt_out(&after), spelt_out(&before));
        let [before, after] = [before, after].map(|recording| recording.catalog.process);
        prop_assert_eq!((after.guid, after.hostname, after.rank), (before.guid, before.hostname, Some(3)));
    }
}
