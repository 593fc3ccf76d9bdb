//! Inserts the rows of one process into a set of rocpd tables.

use std::collections::BTreeSet;

use rusqlite::types::{ToSqlOutput, ValueRef};
use rusqlite::{Connection, Result, Statement, ToSql};

use hsaprof_trace::sqlite::quoted;

pub(crate) struct Sink<'a> {
    pub(crate) connection: &'a Connection,
    pub(crate) suffix: &'a str,
    pub(crate) guid: &'a str,
    /// If set, rows for other tables than these are thrown away.
    pub(crate) only: Option<&'a BTreeSet<String>>,
}

impl Sink<'_> {
    /// `columns` are separated by blanks. The guid is filled in.
    pub(super) fn table(&self, base: &str, columns: &str) -> Result<Table<'_>> {
        let table = format!("rocpd_{base}{}", self.suffix);
        if self.only.is_some_and(|only| !only.contains(&table)) {
            return Ok(Table(None));
        }
        let names = Vec::from_iter(columns.split(' ').map(quoted));
        let (slots, count) = ("?, ".repeat(names.len()), names.len());
        let sql = format!(
            "INSERT INTO {table} ({}, guid) VALUES ({slots}?)",
            names.join(", ")
        );
        let mut statement = self.connection.prepare(&sql)?;
        statement.raw_bind_parameter(count + 1, self.guid)?;
        Ok(Table(Some(statement)))
    }
}

pub(super) struct Table<'a>(Option<Statement<'a>>);

impl Table<'_> {
    pub(super) fn add(&mut self, values: &[&dyn ToSql]) -> Result<()> {
        let Some(statement) = &mut self.0 else {
            return Ok(());
        };
        debug_assert_eq!(values.len() + 1, statement.parameter_count());
        for (index, value) in (1..).zip(values) {
            statement.raw_bind_parameter(index, value)?;
        }
        statement.raw_execute().map(drop)
    }
}

/// SQLite's integers are signed, so the upper half of the range is stored as negative numbers.
pub(super) struct Bits(pub(super) u64);

impl ToSql for Bits {
    fn to_sql(&self) -> Result<ToSqlOutput<'_>> {
        Ok(ToSqlOutput::Borrowed(ValueRef::Integer(self.0 as i64)))
    }
}
