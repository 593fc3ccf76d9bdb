//! Writes the tables into an SQLite database.

use rusqlite::Connection;
use rusqlite::types::{ToSql, ToSqlOutput};

use super::table::{Report, Table, Value};
use hsaprof_export::output::{Output, create_database, sql_cause};
use hsaprof_import::sqlite;
use hsaprof_import::v1::SIMULATED_VIEW;
use hsaprof_model::{Context, Error, InFile, Place, Result};

const TEXT_COLUMNS: [&str; 5] = ["Name", "KernelName", "args", "Data", "roctx-range"];
const BATCH_VALUES: usize = 256;

pub(super) fn write(report: &Report, output: &Output, context: &Context) -> Result<()> {
    let connection = create_database(output)?;
    let execute = |sql: &str| {
        connection
            .execute_batch(sql)
            .map_err(sql_cause)
            .in_file(output.path())
    };
    execute("PRAGMA page_size = 32768")?;
    for table in &report.tables {
        let place = || Place::Table(table.name.into());
        fill(&connection, table, context)
            .map_err(|cause| Error::at(output.path(), place(), sql_cause(cause)))?;
    }
    if report.is_simulated {
        let note = format!("CREATE VIEW {SIMULATED_VIEW} AS SELECT 'simulated' AS GPU");
        execute(&note)?;
    }
    execute("COMMIT")
}

fn fill(connection: &Connection, table: &Table, context: &Context) -> rusqlite::Result<()> {
    let declare = |column: &&str| {
        if TEXT_COLUMNS.contains(column) {
            sqlite::quoted(column) + " TEXT"
        } else {
            sqlite::quoted(column) + " INTEGER"
        }
    };
    let columns: Vec<_> = table.columns.iter().map(declare).collect();
    let (name, slots) = (table.name, vec!["?"; columns.len()].join(","));
    connection.execute(&format!("CREATE TABLE {name} ({})", columns.join(", ")), [])?;
    let insert = |rows: usize| {
        let rows = vec![format!("({slots})"); rows].join(",");
        connection.prepare(&format!("INSERT INTO {name} VALUES {rows}"))
    };
    // Starting a statement costs more than adding a row.
    let batch = (BATCH_VALUES / columns.len()).max(1);
    let (mut whole, mut single) = (insert(batch)?, insert(1)?);
    let (mut values, in_batches) = (Vec::new(), table.len - table.len % batch);
    for row in table.rows(context) {
        let (statement, place, rows) = if row < in_batches {
            (&mut whole, row % batch, batch)
        } else {
            (&mut single, 0, 1)
        };
        table.row(row, &mut values);
        for (parameter, value) in (1 + place * columns.len()..).zip(&values) {
            statement.raw_bind_parameter(parameter, value)?;
        }
        if place + 1 == rows {
            statement.raw_execute()?;
        }
    }
    Ok(())
}

impl ToSql for Value<'_> {
    fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        Ok(match self {
            Self::Null => rusqlite::types::Null.into(),
            Self::Integer(value) => (*value).into(),
            Self::Real(value) => (*value).into(),
            Self::Text(text) => (**text).into(),
            Self::Quoted(text) => ["\"", text, "\""].concat().into(),
            Self::Escaped(text, start) => {
                let (head, rest) = text.split_at(*start);
                match memchr::memchr2(b'\\', b'"', rest.as_bytes()) {
                    None => text.as_str().into(),
                    Some(_) => [head, &rest.replace('\\', "\\\\").replace('"', "\\\"")]
                        .concat()
                        .into(),
                }
            }
        })
    }
}
