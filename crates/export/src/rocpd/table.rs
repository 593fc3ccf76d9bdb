//! Inserts the rows of one process into a set of rocpd tables.

use std::collections::BTreeSet;
use std::ops::Range;
use std::rc::Rc;

use hsaprof_import::sqlite::quoted;
use rusqlite::types::{ToSqlOutput, Value, ValueRef};
use rusqlite::{Connection, Result, ToSql};

/// Starting a statement costs SQLite more than a row does.
const ROWS_PER_STATEMENT: usize = 64;
/// Long texts are not kept waiting for so many rows.
const MOST_WAITING_BYTES: usize = 1 << 20;

/// Pairs of a table or view and one of its columns, in lower case.
pub(crate) type ColumnSet = BTreeSet<(String, String)>;

pub(crate) struct Destination {
    pub(crate) connection: Rc<Connection>,
    pub(crate) suffix: String,
    pub(crate) guid: String,
    /// If set, the tables have only these columns. One without `guid` takes no rows.
    pub(crate) only: Option<Rc<ColumnSet>>,
}

impl Destination {
    /// `columns` are separated by blanks. The guid is filled in.
    pub(crate) fn table(&self, base: &str, columns: &str) -> Table {
        let name = format!("rocpd_{base}{}", self.suffix);
        let exists = |column: &str| {
            let key = (name.clone(), column.to_owned());
            self.only.as_ref().is_none_or(|only| only.contains(&key))
        };
        let kept = columns.split_whitespace().enumerate();
        let (kept, names): (Vec<_>, String) = kept
            .filter(|(_, column)| exists(column))
            .map(|(position, column)| (position, format!(", {}", quoted(column))))
            .unzip();
        let head = format!("INSERT INTO {name} (guid{names}) VALUES ");
        let row = format!("(?1{})", ",?".repeat(kept.len()));
        Table {
            connection: self.connection.clone(),
            is_wanted: exists("guid"),
            guid: self.guid.clone(),
            insert_many: head.clone() + &vec![&*row; ROWS_PER_STATEMENT].join(","),
            insert_one: head + &row,
            kept,
            rows: 0,
            cells: Vec::new(),
            bytes: Vec::new(),
        }
    }
}

/// Rows wait here until there are enough of them, or [`Table::flush`] is called.
pub(crate) struct Table {
    connection: Rc<Connection>,
    pub(crate) is_wanted: bool,
    guid: String,
    insert_many: String,
    insert_one: String,
    /// The positions of the values that the table has a column for.
    kept: Vec<usize>,
    rows: usize,
    cells: Vec<Cell>,
    bytes: Vec<u8>,
}

enum Cell {
    Null,
    Integer(i64),
    Real(f64),
    /// A part of `bytes`.
    Text(Range<usize>),
    Blob(Range<usize>),
}

impl Table {
    pub(crate) fn add(&mut self, values: &[&dyn ToSql]) -> Result<()> {
        if !self.is_wanted {
            return Ok(());
        }
        for &position in &self.kept {
            let value = values[position].to_sql()?;
            let mut store = |bytes: &[u8]| {
                self.bytes.extend_from_slice(bytes);
                self.bytes.len() - bytes.len()..self.bytes.len()
            };
            let value = match &value {
                ToSqlOutput::Borrowed(value) => *value,
                ToSqlOutput::Owned(value) => value.into(),
                _ => (&Value::Null).into(),
            };
            self.cells.push(match value {
                ValueRef::Null => Cell::Null,
                ValueRef::Integer(number) => Cell::Integer(number),
                ValueRef::Real(real) => Cell::Real(real),
                ValueRef::Text(text) => Cell::Text(store(text)),
                ValueRef::Blob(blob) => Cell::Blob(store(blob)),
            });
        }
        self.rows += 1;
        if self.rows == ROWS_PER_STATEMENT || self.bytes.len() > MOST_WAITING_BYTES {
            self.flush()?;
        }
        Ok(())
    }

    pub(crate) fn flush(&mut self) -> Result<()> {
        if self.rows == ROWS_PER_STATEMENT {
            self.insert(&self.insert_many, &self.cells)?;
        } else {
            let width = self.kept.len();
            for row in 0..self.rows {
                self.insert(&self.insert_one, &self.cells[row * width..][..width])?;
            }
        }
        self.rows = 0;
        self.cells.clear();
        self.bytes.clear();
        Ok(())
    }

    fn insert(&self, sql: &str, cells: &[Cell]) -> Result<()> {
        let mut statement = self.connection.prepare_cached(sql)?;
        statement.raw_bind_parameter(1, &self.guid)?;
        for (index, cell) in (2..).zip(cells) {
            let value = match cell {
                // The cache hands statements out with nothing bound.
                Cell::Null => continue,
                Cell::Integer(number) => ValueRef::Integer(*number),
                Cell::Real(real) => ValueRef::Real(*real),
                Cell::Text(part) => ValueRef::Text(&self.bytes[part.clone()]),
                Cell::Blob(part) => ValueRef::Blob(&self.bytes[part.clone()]),
            };
            statement.raw_bind_parameter(index, ToSqlOutput::Borrowed(value))?;
        }
        statement.raw_execute().map(drop)
    }
}

/// SQLite's integers are signed, so the upper half of the range is stored as negative numbers.
#[derive(Clone, Copy)]
pub(super) struct Bits(pub(super) u64);

impl ToSql for Bits {
    fn to_sql(&self) -> Result<ToSqlOutput<'_>> {
        Ok(ToSqlOutput::Borrowed(ValueRef::Integer(self.0 as i64)))
    }
}
