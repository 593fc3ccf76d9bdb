//! rocprof v1's database, in an older layout (kernels in `A`) or a later one (in `KERN`).

use rusqlite::Row as SqlRow;
use rusqlite::types::ValueRef;

use super::model;
use crate::reader::{Claim, Format, Probe, Readers};
use crate::source::Source;
use crate::sqlite::Database;
use crate::v1::grammar::{CallLine, OperationLine, last_number};
use crate::v1::{BARRIER, Cell, Log, Range, RangeKind, Row, SIMULATED_VIEW, Times};
use hsaprof_model::{Context, Error, Place, Result, Span};

pub(crate) const FORMAT: Format = Format {
    name: "rocprof v1 database",
    recognise,
    open,
};

type Failure = Box<dyn std::error::Error>;

fn recognise(probe: &Probe) -> Option<Claim> {
    let database = probe.database?;
    let has_kernels = |table| has_column(database, table, "KernelName");
    (has_kernels("KERN") || has_kernels("A")).then_some(Claim::Alone)
}

fn open(files: &[Source], context: &Context) -> Result<Readers> {
    let database = Database::open(&files[0])?;
    let mut reader = LogReader {
        database: &database,
        is_old: !database.has_table("KERN"),
        log: Log::default(),
    };
    reader.log.is_simulated = database
        .prepare(&format!("SELECT GPU FROM {SIMULATED_VIEW}"))
        .is_ok();
    reader.dispatches()?;
    reader.ranges()?;
    reader.operations("OPS")?;
    reader.copies()?;
    reader.calls("HSA")?;
    reader.calls("HIP")?;
    context.advance(files[0].bytes());
    model::processes(&reader.log.finish()?, &files[0], context)
}

fn has_column(database: &Database, table: &str, column: &str) -> bool {
    database.has_table(table) && database.column_exists(None, table, column) == Ok(true)
}

struct LogReader<'a> {
    database: &'a Database,
    /// In this layout `pid` is a lane of the timeline, and the process is not recorded.
    is_old: bool,
    log: Log,
}

impl LogReader<'_> {
    /// Visits the rows of `table`, if there is one. The query's `rest` follows the table's name.
    fn each(
        &mut self,
        (columns, table, rest): (&str, &str, &str),
        mut visit: impl FnMut(&mut Log, &SqlRow) -> Result<(), Failure>,
    ) -> Result<()> {
        if !self.database.has_table(table) {
            return Ok(());
        }
        let in_table = self.database.in_table(table);
        let sql = format!("SELECT {columns}, rowid FROM {table} {rest}");
        let mut query = self.database.prepare(&sql).map_err(&in_table)?;
        let last = query.column_count() - 1;
        let mut rows = query.query([]).map_err(&in_table)?;
        while let Some(row) = rows.next().map_err(&in_table)? {
            visit(&mut self.log, row).map_err(|cause| match cause.downcast::<Error>() {
                Ok(elsewhere) => *elsewhere,
                Err(cause) => {
                    let place = Place::Row(table.into(), row.get(last).unwrap_or(0));
                    Error::at(self.database.path(), place, cause)
                }
            })?;
        }
        Ok(())
    }

    fn dispatches(&mut self) -> Result<()> {
        let table = if self.is_old { "A" } else { "KERN" };
        let query = self.database.prepare(&format!("SELECT * FROM {table}"));
        let query = query.map_err(self.database.in_table(table))?;
        let titles = query.column_names();
        let find = |name| titles.iter().position(|&title| title == name);
        let [index, name, pid, tid, gpu, duration] =
            ["Index", "KernelName", "pid", "tid", "gpu-id", "DurationNs"].map(find);
        let times = Times::COLUMNS.map(find);
        let is_value = |&column: &usize| {
            ![index, name, duration].contains(&Some(column)) && !times.contains(&Some(column))
        };
        let values: Vec<_> = (0..titles.len()).filter(is_value).collect();
        self.each(("*", table, ""), |log, row| {
            let optional = |column: Option<usize>| {
                column.map_or(Ok(None), |column| row.get::<_, Option<u32>>(column))
            };
            let time = |nth: usize| {
                times[nth].map_or(Ok(None), |column| row.get::<_, Option<u64>>(column))
            };
            let (submit_ns, complete_ns) = (time(0)?.unwrap_or(0), time(3)?.unwrap_or(0));
            log.dispatches.add(Row {
                index: row.get(index.ok_or("no column Index")?)?,
                name: log
                    .strings
                    .intern(unquoted(&text(row, name.ok_or("no column KernelName")?)?)),
                pid: optional(pid)?,
                tid: optional(tid)?.unwrap_or(0),
                gpu: optional(gpu)?.unwrap_or(0),
                times: time(1)?.zip(time(2)?).map(|(start_ns, end_ns)| Times {
                    submit_ns,
                    span: Span::new(start_ns, end_ns),
                    complete_ns,
                }),
                generation: 0,
            })?;
            for &column in &values {
                let cell = match row.get_ref(column)? {
                    ValueRef::Null => Cell::Missing,
                    ValueRef::Integer(value) if value >= 0 => Cell::Integer(value as u64),
                    ValueRef::Integer(_) | ValueRef::Real(_) => Cell::Real(row.get(column)?),
                    value => Cell::Text(value.as_str()?.into()),
                };
                log.dispatches.set(titles[column], cell)?;
            }
            Ok(())
        })
    }

    /// In the oldest layout an operation's name ends in its id. That went when `proc-id` came.
    fn is_index_the_id(&self) -> bool {
        let has_process = |table| has_column(self.database, table, "proc-id");
        !self.is_old || has_process("OPS") || has_process("COPY")
    }

    fn calls(&mut self, table: &str) -> Result<()> {
        let (is_old, is_hsa) = (self.is_old, table == "HSA");
        // Copies that count from 0 are matched to their calls by order, not by id.
        let is_counted = is_hsa && self.log.copies.iter().any(|copy| copy.id == 0);
        let has_ids = self.is_index_the_id() && !is_counted;
        let columns = "BeginNs, EndNs, pid, tid, Name, args, [Index]";
        // These rows stand for the dispatches.
        let query = (columns, table, "WHERE Name IS NOT 'hsa_dispatch'");
        self.each(query, |log, row| {
            let line = CallLine {
                span: span(row)?,
                pid: if is_old { 0 } else { row.get(2)? },
                tid: row.get(3)?,
                name: &text(row, 4)?,
                arguments: &text(row, 5)?,
                kernel: "",
                id: has_ids.then_some(row.get(6)?),
            };
            log.add_call(&line, is_hsa)?;
            Ok(())
        })
    }

    fn operations(&mut self, table: &str) -> Result<()> {
        let (is_old, is_index_the_id) = (self.is_old, self.is_index_the_id());
        let columns = "BeginNs, EndNs, [dev-id], [queue-id], Name, pid, [Index]";
        let query = (columns, table, "WHERE [dev-id] IS NOT NULL");
        self.each(query, |log, row| {
            let name = text(row, 4)?;
            let (name, id) = if is_index_the_id {
                (&*name, row.get(6)?)
            } else {
                last_number(&name).ok_or("its Name does not end in an id")?
            };
            let pid = (!is_old).then_some(row.get(5)?);
            log.add_operation(&OperationLine {
                span: span(row)?,
                device: row.get(2)?,
                queue: row.get(3)?,
                name: if unquoted(name) == BARRIER {
                    "Marker"
                } else {
                    name
                },
                id,
                pid,
            })?;
            Ok(())
        })
    }

    /// The table holds HIP's operations or HSA's copies, and ours may hold both.
    fn copies(&mut self) -> Result<()> {
        let (is_old, mut filter) = (self.is_old, "");
        if has_column(self.database, "COPY", "dev-id") {
            self.operations("COPY")?;
            filter = "WHERE [dev-id] IS NULL";
        }
        let query = ("BeginNs, EndNs, pid, [Index]", "COPY", filter);
        self.each(query, |log, row| {
            log.add_copy(span(row)?, row.get(3)?, (!is_old).then_some(row.get(2)?))?;
            Ok(())
        })
    }

    fn ranges(&mut self) -> Result<()> {
        // Older releases have no lanes, and only pushed ranges and marks.
        let lane = if has_column(self.database, "rocTX", "__lane") {
            "__lane"
        } else {
            "1"
        };
        let columns = format!("BeginNs, EndNs, pid, tid, Name, {lane}, [Index]");
        self.each((&columns, "rocTX", ""), |log, row| {
            let stored = span(row)?;
            // The table makes all but pushed ranges a nanosecond longer.
            let shorter = Span::new(stored.start_ns, stored.end_ns.saturating_sub(1));
            let (kind, span) = match (row.get(5)?, stored.duration_ns()) {
                (0_i64, _) => (RangeKind::Started, shorter),
                (_, 1) => (RangeKind::Mark, shorter),
                _ => (RangeKind::Pushed, stored),
            };
            log.ranges.push(&Range {
                span,
                pid: row.get(2)?,
                tid: row.get(3)?,
                text: log.strings.intern(&text(row, 4)?),
                kind,
                index: row.get(6)?,
            })?;
            Ok(())
        })
    }
}

fn span(row: &SqlRow) -> rusqlite::Result<Span> {
    Ok(Span::new(row.get(0)?, row.get(1)?))
}

fn text<'a>(row: &'a SqlRow, column: usize) -> Result<std::borrow::Cow<'a, str>, Failure> {
    let bytes = row.get_ref(column)?.as_bytes_or_null()?;
    Ok(String::from_utf8_lossy(bytes.unwrap_or_default()))
}

/// Names of kernels are stored between quotes.
fn unquoted(name: &str) -> &str {
    let inner = name
        .strip_prefix('"')
        .and_then(|name| name.strip_suffix('"'));
    inner.unwrap_or(name)
}
