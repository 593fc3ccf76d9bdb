//! Takes the rows of a rocpd file as they are. They hold more than the stream does: call stacks,
//! typed arguments, and the value of each counter instance.

use hsaprof_import::source::Source;
use hsaprof_import::sqlite::{Database, quoted};
use hsaprof_model::{Context, Process, Result};
use rusqlite::ToSql;
use rusqlite::types::ToSqlOutput;

use super::failed;
use crate::rocpd::schema::TABLES;
use crate::rocpd::table::{ColumnSet, Destination};

pub(super) struct Original {
    database: Database,
    suffix: String,
}

/// `None` unless the process is all of a rocpd file, and has that file's guid.
pub(super) fn open(process: &Process) -> Option<Original> {
    if process.format != "rocpd" || !process.is_as_in_its_file || !process.source.is_file() {
        return None;
    }
    let database = Database::open(&Source::new(&process.source, &Context::default()).ok()?).ok()?;
    let tables = database.tables().iter();
    let suffixes: Vec<_> = tables
        .filter_map(|table| table.strip_prefix("rocpd_metadata"))
        .collect();
    let [suffix] = suffixes[..] else {
        return None;
    };
    let (processes, suffix) = (
        quoted(&format!("rocpd_info_process{suffix}")),
        suffix.into(),
    );
    let sql = format!("SELECT count(*) = 1 AND min(guid) = ? FROM {processes}");
    let is_alone: bool = database
        .query_row(&sql, [&process.guid], |row| row.get(0))
        .ok()?;
    is_alone.then_some(Original { database, suffix })
}

impl Original {
    pub(super) fn copy_to(&self, destination: &Destination, stored: &ColumnSet) -> Result<()> {
        TABLES
            .iter()
            .try_for_each(|(base, _)| self.copy_table(base, destination, stored))
    }

    fn copy_table(&self, base: &str, destination: &Destination, stored: &ColumnSet) -> Result<()> {
        let (target, table) = (
            format!("rocpd_{base}"),
            format!("rocpd_{base}{}", self.suffix),
        );
        let is_stored = |column: &str| stored.contains(&(target.clone(), column.into()));
        if !is_stored("guid") || !self.database.has_table(&table) {
            return Ok(());
        }
        let unreadable = self.database.in_table(&table);
        let all = self
            .database
            .prepare(&format!("SELECT * FROM {}", quoted(&table)));
        let all = all.map_err(&unreadable)?;
        let mut columns = all.column_names();
        // Streaming counters belong to no dispatch.
        let condition = if columns.contains(&"sample_id") {
            "sample_id IS NULL"
        } else {
            "1"
        };
        columns.retain(|column| *column != "guid" && is_stored(column));
        let list: String = columns.iter().map(|column| quoted(column) + ", ").collect();
        let sql = format!("SELECT {list}0 FROM {} WHERE {condition}", quoted(&table));

        let mut target = destination.table(base, &columns.join(" "));
        let mut select = self.database.prepare(&sql).map_err(&unreadable)?;
        let mut rows = select.query([]).map_err(&unreadable)?;
        while let Some(row) = rows.next().map_err(&unreadable)? {
            let cell = |index| ToSqlOutput::Borrowed(row.get_ref_unwrap(index));
            let cells: Vec<_> = (0..columns.len()).map(cell).collect();
            let cells: Vec<_> = cells.iter().map(|cell| cell as &dyn ToSql).collect();
            target.add(&cells).map_err(failed)?;
        }
        target.flush().map_err(failed)
    }
}
