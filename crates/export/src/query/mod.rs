//! SQL over rocpd's tables and views, whatever the input.
//!
//! All processes go into one temporary database, which SQLite spills to disk when it grows. It has
//! only the tables and columns that the query reads.

mod functions;
mod original;
mod pruning;

use std::io;
use std::rc::Rc;

use hsaprof_model::{
    Catalog, Context, Error, Needs, Outcome, Record, Result, Sink, temporary_file_error,
};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, ErrorCode};

use crate::Format;
use crate::csv::field;
use crate::output::sql_cause;
use crate::rocpd::ProcessRows;
use crate::rocpd::table::{ColumnSet, Destination};
use crate::tally::Tally;

const ONLY_SELECT: &str = "the query must be a SELECT: it cannot change anything or open files";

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

/// One statement that only reads. Stream the input into it, then [index](Self::index) and
/// [run](Self::run) it.
pub struct Query {
    connection: Rc<Connection>,
    sql: String,
    columns: Vec<String>,
    /// The columns of tables that it reads.
    stored: Rc<ColumnSet>,
    /// `None` between processes, and for one whose rows were copied from its file.
    rows: Option<ProcessRows>,
    tally: Tally,
}

fn failed(cause: rusqlite::Error) -> Error {
    Error::Request(match cause.sqlite_error_code() {
        Some(ErrorCode::AuthorizationForStatementDenied) => ONLY_SELECT.into(),
        Some(ErrorCode::DiskFull) => {
            return temporary_file_error(io::ErrorKind::StorageFull.into());
        }
        Some(ErrorCode::SystemIoFailure | ErrorCode::CannotOpen) => {
            return temporary_file_error(io::Error::other(sql_cause(cause)));
        }
        _ => match cause {
            rusqlite::Error::SqlInputError { msg, offset, .. } => {
                format!("the query fails at byte {offset}: {msg}")
            }
            rusqlite::Error::MultipleStatement => "the query must be one statement".into(),
            cause => format!("the query fails: {cause}"),
        },
    })
}

impl Query {
    /// Checks `sql`, so that a mistake in it shows before any input is read.
    pub fn new(sql: &str) -> Result<Self> {
        let plan = pruning::plan(sql).map_err(failed)?;
        let plan = plan.ok_or_else(|| Error::Request(ONLY_SELECT.into()))?;
        let connection = Connection::open("").map_err(failed)?;
        // SQLite would prefer /var/tmp. If it refuses this directory, it finds another.
        let directory = std::env::temp_dir();
        let _ = connection.pragma_update(None, "temp_store_directory", directory.to_string_lossy());
        let setup = "PRAGMA page_size = 16384; PRAGMA journal_mode = OFF; \
                     PRAGMA cache_size = -32768; PRAGMA threads = 1; BEGIN;";
        connection
            .execute_batch(&[setup, &plan.schema].concat())
            .map_err(failed)?;
        functions::add_to(&connection).map_err(failed)?;
        Ok(Self {
            connection: Rc::new(connection),
            sql: sql.into(),
            columns: plan.result_columns,
            stored: Rc::new(plan.stored),
            rows: None,
            tally: Tally::default(),
        })
    }

    pub fn columns(&self) -> &[String] {
        &self.columns
    }

    pub fn is_simulated(&self) -> bool {
        self.tally.is_simulated
    }

    fn stores(&self, table: &str, column: &str) -> bool {
        self.stored
            .contains(&(format!("rocpd_{table}"), column.into()))
    }

    /// Ends the loading. Indexes go on what views and people join by: without them, matching calls
    /// to kernels takes quadratic time.
    pub fn index(&self, context: &Context) -> Result<()> {
        self.tally.explain(Format::Rocpd, context);
        context.begin("indexing", 0);
        let mut sql = String::new();
        for (table, column) in self.stored.iter() {
            let is_key = match &**column {
                "id" | "event_id" => table != "rocpd_pmc_event",
                "stack_id" | "dispatch_id" => true,
                _ => false,
            };
            if is_key {
                sql += &format!("CREATE INDEX {table}_by_{column} ON {table} ({column}, guid);");
            }
        }
        sql += "PRAGMA analysis_limit = 1000; ANALYZE; COMMIT";
        self.connection.execute_batch(&sql).map_err(failed)
    }

    /// Passes each row to `visit`, until that returns false.
    pub fn run(&self, mut visit: impl FnMut(&[Value]) -> bool) -> Result<()> {
        let mut statement = self.connection.prepare(&self.sql).map_err(failed)?;
        let mut rows = statement.query([]).map_err(failed)?;
        let mut cells = Vec::new();
        while let Some(row) = rows.next().map_err(failed)? {
            cells.clear();
            cells.extend((0..self.columns.len()).map(|index| value(row.get_ref_unwrap(index))));
            if !visit(&cells) {
                break;
            }
        }
        Ok(())
    }
}

impl Sink for Query {
    fn needs(&self) -> Needs {
        let of_calls = [
            "region",
            "sample",
            "arg",
            "track",
            "event",
            "string",
            "info_thread",
        ];
        // Calls use up ids of events, which must not depend on the query.
        let has_event_ids = self.stored.iter().any(|(_, column)| column == "event_id");
        let with_stacks = ["kernel_dispatch", "memory_copy", "memory_allocate"];
        let stacks = with_stacks
            .iter()
            .any(|table| self.stores(table, "extdata"));
        Needs {
            calls: has_event_ids || of_calls.iter().any(|table| self.stores(table, "guid")),
            // In a trace of torch.profiler, operators join the stacks only with the scopes.
            scopes: stacks || self.stores("kernel_dispatch", "region_name_id"),
            stacks,
        }
    }

    fn begin_process(&mut self, catalog: &Catalog) -> Result<()> {
        let process = &catalog.process;
        let destination = Destination {
            connection: self.connection.clone(),
            suffix: String::new(),
            guid: process.guid.clone(),
            only: Some(self.stored.clone()),
        };
        match original::open(process) {
            Some(file) => file.copy_to(&destination, &self.stored)?,
            None => self.rows = Some(ProcessRows::new(destination, process, process.rank)),
        }
        Ok(())
    }

    fn batch(&mut self, catalog: &Catalog, records: &[Record]) -> Result<()> {
        if let Some(rows) = &mut self.rows {
            rows.add(catalog, records).map_err(failed)?;
        }
        self.tally.batch(catalog, records)
    }

    fn end_process(&mut self, catalog: &Catalog, outcome: &Outcome) -> Result<()> {
        if let Some(rows) = self.rows.take() {
            rows.finish(catalog, outcome).map_err(failed)?;
        }
        self.tally.end_process(catalog, outcome)
    }
}

fn value(cell: ValueRef) -> Value {
    match cell {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(number) => Value::Integer(number),
        ValueRef::Real(real) => Value::Real(real),
        ValueRef::Text(text) => Value::Text(String::from_utf8_lossy(text).into()),
        ValueRef::Blob(bytes) => {
            Value::Text(bytes.iter().map(|byte| format!("{byte:02x}")).collect())
        }
    }
}

/// A line of CSV, in which text cannot be taken for a formula.
pub fn csv_line(row: &[Value], out: &mut Vec<u8>) {
    for (position, value) in row.iter().enumerate() {
        if position > 0 {
            out.push(b',');
        }
        match value {
            Value::Null => {}
            Value::Integer(number) => field::integer(out, *number),
            Value::Real(real) => field::real(out, *real),
            Value::Text(text) => field::minimal(out, text),
        }
    }
    out.push(b'\n');
}
