//! SQL over rocpd's tables and views, whatever the input.
//!
//! All processes go into one temporary database, which SQLite spills to disk when it grows. Only
//! the tables that the query reads are filled.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::types::{ToSqlOutput, ValueRef};
use rusqlite::{Connection, params_from_iter};

use crate::rocpd::{Sink, fill, records};
use hsaprof_trace::read::{rocpd, rows};
use hsaprof_trace::source::Source;
use hsaprof_trace::sqlite::{self, Database, quoted};
use hsaprof_trace::{Context, Error, Process, Result, Trace};

/// A cell of a result.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
#[serde(untagged)]
pub enum Value {
    Null,
    Integer(i64),
    Real(f64),
    /// A blob comes as hexadecimal digits.
    Text(String),
}

/// One statement that only reads.
pub struct Query {
    connection: Connection,
    sql: String,
    columns: Vec<String>,
    tables: BTreeSet<String>,
}

fn failed(cause: rusqlite::Error) -> Error {
    Error::Request(match cause {
        rusqlite::Error::SqlInputError { msg, offset, .. } => {
            format!("the query fails at byte {offset}: {msg}")
        }
        cause if cause.sqlite_error_code() == Some(DENIED) => ONLY_SELECT.into(),
        rusqlite::Error::MultipleStatement => "the query must be one statement".into(),
        cause => format!("the query fails: {cause}"),
    })
}

const DENIED: rusqlite::ErrorCode = rusqlite::ErrorCode::AuthorizationForStatementDenied;

impl Query {
    /// Checks `sql`, so that a mistake in it shows before any input is read.
    pub fn new(sql: &str) -> Result<Self> {
        let connection = Connection::open("").map_err(failed)?;
        let setup = "PRAGMA journal_mode = OFF; PRAGMA cache_size = -65536;";
        let schema = [
            setup,
            &crate::rocpd::schema::pooled_tables(),
            crate::rocpd::schema::VIEWS,
        ]
        .concat();
        connection.execute_batch(&schema).map_err(failed)?;

        let tables = Arc::new(Mutex::new(BTreeSet::new()));
        let seen = tables.clone();
        connection.authorizer(Some(move |request: AuthContext| match request.action {
            AuthAction::Read { table_name, .. } => {
                seen.lock().insert(table_name.to_lowercase());
                Authorization::Allow
            }
            AuthAction::Attach { .. } | AuthAction::Transaction { .. } => Authorization::Deny,
            _ => Authorization::Allow,
        }));
        let statement = connection.prepare(sql).map_err(failed)?;
        let columns = Vec::from_iter(statement.column_names().into_iter().map(String::from));
        if !statement.readonly() || columns.is_empty() {
            return Err(Error::Request(ONLY_SELECT.into()));
        }
        drop(statement);
        connection.authorizer(None::<fn(AuthContext) -> Authorization>);
        let mut tables = std::mem::take(&mut *tables.lock());
        // The authorizer is not asked about columns that only `USING` or `NATURAL` names.
        let all = || crate::rocpd::schema::TABLES.map(|(base, _)| format!("rocpd_{base}"));
        tables.extend(opened_tables(&connection, sql).unwrap_or_else(|_| all().into()));
        Ok(Self {
            connection,
            sql: sql.into(),
            columns,
            tables,
        })
    }

    pub fn columns(&self) -> &[String] {
        &self.columns
    }

    /// Adds the records of `trace` to what the query sees.
    pub fn load(&mut self, trace: Trace, context: &Context) -> Result<()> {
        crate::warn_of_unfinished(&trace, context);
        context.begin("loading", trace.processes.iter().map(records).sum());
        let mut per_file = BTreeMap::<_, u32>::new();
        for process in &trace.processes {
            *per_file.entry(process.source.clone()).or_default() += 1;
        }
        self.connection.execute_batch("BEGIN").map_err(failed)?;
        for process in trace.processes {
            let is_whole = !process.spelling.differs_from_its_file;
            if is_whole && per_file[&process.source] == 1 && self.copy(&process, context)? {
                continue;
            }
            let sink = Sink {
                connection: &self.connection,
                suffix: "",
                guid: &process.guid,
                only: Some(&self.tables),
            };
            fill(&sink, &process, context).map_err(failed)?;
        }
        context.begin("indexing", 0);
        let sql = indexes() + "PRAGMA analysis_limit = 1000; ANALYZE; COMMIT";
        self.connection.execute_batch(&sql).map_err(failed)
    }

    /// If `process` is the whole of a rocpd file, takes the file's own rows. They hold more than
    /// the model does: call stacks, typed arguments, and the value of each counter instance.
    fn copy(&self, process: &Process, context: &Context) -> Result<bool> {
        let Some((database, suffix)) = original(&process.source, process) else {
            return Ok(false);
        };
        for (base, entry) in crate::rocpd::schema::TABLES {
            let (target, table) = (format!("rocpd_{base}"), format!("rocpd_{base}{suffix}"));
            let present = rows::column_names(&database, &table)?;
            if !self.tables.contains(&target) || present.is_empty() {
                continue;
            }
            let has = |name: &&str| present.iter().any(|it| it == name);
            let names = crate::rocpd::schema::columns(entry).map(|column| column.name);
            let names = ["id", "guid"].into_iter().chain(names).filter(has);
            let names = Vec::from_iter(names.map(quoted));
            let (list, slots) = (names.join(","), vec!["?"; names.len()].join(","));
            let streamed = if has(&"sample_id") {
                "WHERE sample_id IS NULL"
            } else {
                ""
            };
            let transfer = || {
                let sql = format!("INSERT INTO {target} ({list}) VALUES ({slots})");
                let mut insert = self.connection.prepare(&sql)?;
                let sql = format!("SELECT {list} FROM {} {streamed}", quoted(&table));
                let mut select = database.prepare(&sql)?;
                let mut rows = select.query([])?;
                while let Some(row) = rows.next()? {
                    let cell = |index| ToSqlOutput::Borrowed(row.get_ref_unwrap(index));
                    insert.execute(params_from_iter((0..names.len()).map(cell)))?;
                }
                Ok(())
            };
            transfer().map_err(database.in_table(&table))?;
        }
        context.advance(records(process));
        Ok(true)
    }

    /// Passes each row to `visit`, until that returns false.
    pub fn run(&self, mut visit: impl FnMut(&[Value]) -> bool) -> Result<()> {
        let mut statement = self.connection.prepare(&self.sql).map_err(failed)?;
        let mut rows = statement.query([]).map_err(failed)?;
        while let Some(row) = rows.next().map_err(failed)? {
            let cells = (0..self.columns.len()).map(|index| value(row.get_ref_unwrap(index)));
            if !visit(&Vec::from_iter(cells)) {
                break;
            }
        }
        Ok(())
    }
}

/// The tables that the compiled statement opens. Fails for one that cannot follow `EXPLAIN`.
fn opened_tables(connection: &Connection, sql: &str) -> rusqlite::Result<Vec<String>> {
    let mut owner = connection.prepare("SELECT tbl_name FROM sqlite_schema WHERE rootpage = ?")?;
    let mut program = connection.prepare(&format!("EXPLAIN {sql}"))?;
    let (mut steps, mut tables) = (program.query([])?, Vec::new());
    while let Some(step) = steps.next()? {
        if matches!(&*step.get::<_, String>("opcode")?, "OpenRead" | "ReopenIdx") {
            for table in owner.query_map([step.get::<_, i64>("p2")?], |row| row.get(0))? {
                tables.push(table?);
            }
        }
    }
    Ok(tables)
}

/// On what views and people join by. Without them, matching calls to kernels takes quadratic time.
fn indexes() -> String {
    let of_events = [
        "kernel_dispatch",
        "region",
        "sample",
        "memory_copy",
        "memory_allocate",
        "arg",
    ];
    let keys = (crate::rocpd::schema::TABLES
        .map(|(table, _)| (table, "id"))
        .into_iter())
    .filter(|(table, _)| *table != "pmc_event")
    .chain(of_events.map(|table| (table, "event_id")))
    .chain([("event", "stack_id"), ("kernel_dispatch", "dispatch_id")]);
    let create = |(table, key)| {
        format!("CREATE INDEX IF NOT EXISTS {table}_by_{key} ON rocpd_{table} ({key}, guid);")
    };
    keys.map(create).collect()
}

const ONLY_SELECT: &str = "the query must be a SELECT: it cannot change anything or open files";

/// The file and the suffix of its tables, if it is rocpd and holds only `process`, with its guid.
fn original(path: &Path, process: &Process) -> Option<(Database, String)> {
    let source = Source::new(path.is_file().then_some(path)?, &Context::default()).ok()?;
    source
        .head()
        .ok()
        .filter(|head| head.starts_with(sqlite::MAGIC))?;
    let database = Database::open(&source).ok()?;
    let [suffix] = Vec::from_iter(rocpd::suffixes(&database).map(String::from))
        .try_into()
        .ok()?;
    let table = |base| quoted(&format!("rocpd_{base}{suffix}"));
    let sql = format!(
        "SELECT count(*) = 1 AND min(guid) = ? AND (SELECT count(*) FROM {}) = ? FROM {}",
        table("kernel_dispatch"),
        table("info_process")
    );
    let ours = (&process.guid, process.dispatches.len());
    let is_whole: bool = database.query_row(&sql, ours, |row| row.get(0)).ok()?;
    is_whole.then_some((database, suffix))
}

fn value(cell: ValueRef) -> Value {
    match cell {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(number) => Value::Integer(number),
        ValueRef::Real(real) => Value::Real(real),
        ValueRef::Text(text) => Value::Text(String::from_utf8_lossy(text).into()),
        ValueRef::Blob(bytes) => Value::Text(bytes.iter().map(|it| format!("{it:02x}")).collect()),
    }
}

/// A line of CSV, in which text cannot be taken for a formula.
pub fn csv_line(row: &[Value], out: &mut Vec<u8>) {
    use crate::csv::field as write;
    for (position, value) in row.iter().enumerate() {
        if position > 0 {
            out.push(b',');
        }
        match value {
            Value::Null => {}
            Value::Integer(number) => write::integer(out, *number),
            Value::Real(real) => write::real(out, *real),
            Value::Text(text) => write::minimal(out, text),
        }
    }
    out.push(b'\n');
}
