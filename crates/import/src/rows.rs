//! Reads the rows of a database table by column name, with errors that name the row.

use std::borrow::Cow;

use hsaprof_model::{Error, Place, Result, Span};
use rusqlite::types::ValueRef;

use crate::sqlite::{Database, quoted};

/// Why a row could not be taken.
pub(crate) enum Fault {
    /// What is wrong with the row.
    Row(String),
    /// The row is fine, but what it was given to failed.
    Elsewhere(Error),
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Elsewhere(error)
    }
}

/// Which rows are read. In `clauses` the table is `t`, and the joined one `e`.
#[derive(Clone, Copy)]
pub(crate) struct Select<'a> {
    pub(crate) database: &'a Database,
    pub(crate) table: &'a str,
    /// Another table, and the condition under which a row of it belongs to a row of the first.
    pub(crate) joined: Option<(&'a str, &'a str)>,
    /// From `WHERE` on. Without an order, rows come as they are stored.
    pub(crate) clauses: &'a str,
}

impl<'a> Select<'a> {
    pub(crate) fn all(database: &'a Database, table: &'a str) -> Self {
        Self {
            database,
            table,
            joined: None,
            clauses: "",
        }
    }

    /// The statement, and for each of `columns` its position there, if the table has it.
    fn sql(&self, columns: &[&str]) -> Result<(String, Vec<Option<usize>>)> {
        let names_in = |table: &str| {
            let names = column_names(self.database, table)?;
            let missing = || {
                Error::at(
                    self.database.path(),
                    Place::Table(table.into()),
                    "it is missing",
                )
            };
            (!names.is_empty()).then_some(names).ok_or_else(missing)
        };
        let own = ("t", self.table, names_in(self.table)?);
        let joined = self
            .joined
            .map(|(table, _)| Ok(("e", table, names_in(table)?)))
            .transpose()?;
        let mut selected = Vec::new();
        let select = |&column: &&str| {
            let in_joined = joined.as_ref().zip(column.strip_prefix("e."));
            let ((alias, table, present), column) = in_joined.unwrap_or((&own, column));
            let name = column.trim_end_matches('?');
            if present.iter().any(|other| other.eq_ignore_ascii_case(name)) {
                selected.push(format!("{alias}.{}", quoted(name)));
                Ok(Some(selected.len() - 1))
            } else if column != name {
                Ok(None)
            } else {
                let place = Place::Table((*table).into());
                Err(Error::at(
                    self.database.path(),
                    place,
                    format!("it has no column {name}"),
                ))
            }
        };
        let positions = columns.iter().map(select).collect::<Result<_>>()?;
        let selected = selected.join(",");
        let join = self
            .joined
            .map(|(table, condition)| format!("LEFT JOIN {} e ON {condition}", quoted(table)));
        let (table, join) = (quoted(self.table), join.unwrap_or_default());
        let clauses = self.clauses;
        let sql = format!("SELECT {selected} FROM {table} t NOT INDEXED {join} {clauses}");
        Ok((sql, positions))
    }
}

/// Calls `visit` with each row. A column whose name ends in `?` may be absent, and is then NULL. One
/// whose name starts with `e.` is of the joined table. An error names the row by its `id`, or
/// without one by the first column.
pub(crate) fn each<const N: usize>(
    select: Select,
    columns: [&'static str; N],
    mut visit: impl FnMut([Cell; N]) -> Result<(), Fault>,
) -> Result<()> {
    let Select {
        database, table, ..
    } = select;
    let names = columns.map(|column| column.trim_start_matches("e.").trim_end_matches('?'));
    let failed = database.in_table(table);
    let (sql, positions) = select.sql(&[&columns[..], &["id?"]].concat())?;
    let mut statement = database.prepare(&sql).map_err(&failed)?;
    let mut rows = statement.query([]).map_err(&failed)?;
    let mut uncounted = 0;
    while let Some(row) = rows.next().map_err(&failed)? {
        uncounted += 1;
        if uncounted == 1024 {
            database.advance(std::mem::take(&mut uncounted));
        }
        let value = |position: Option<usize>| match position {
            Some(position) => row.get_ref_unwrap(position),
            None => ValueRef::Null,
        };
        let cells = std::array::from_fn(|index| Cell {
            value: value(positions[index]),
            column: names[index],
        });
        visit(cells).map_err(|fault| match fault {
            Fault::Row(cause) => {
                let id = value(positions[N].or(positions[0])).as_i64().unwrap_or(0);
                Error::at(database.path(), Place::Row(table.into(), id), cause)
            }
            Fault::Elsewhere(error) => error,
        })?;
    }
    database.advance(uncounted);
    Ok(())
}

/// Empty if there is no such table.
pub fn column_names(database: &Database, table: &str) -> Result<Vec<String>> {
    let names = || {
        database
            .prepare("SELECT name FROM pragma_table_info(?)")?
            .query_map([table], |row| row.get(0))?
            .collect::<Result<_, _>>()
    };
    names().map_err(database.in_table(table))
}

#[derive(Clone, Copy)]
pub(crate) struct Cell<'a> {
    value: ValueRef<'a>,
    column: &'static str,
}

impl<'a> Cell<'a> {
    pub(crate) fn is_null(self) -> bool {
        self.value == ValueRef::Null
    }

    /// Whether it is NULL, blank, or the JSON object that has nothing in it.
    #[inline]
    pub(crate) fn holds_nothing(self) -> bool {
        matches!(self.value, ValueRef::Null | ValueRef::Text(b"" | b"{}"))
    }

    /// The id of a row. Anything but an integer names none.
    #[inline]
    pub(crate) fn key(self) -> Option<i64> {
        self.value.as_i64_or_null().ok().flatten()
    }

    /// `None` if it is NULL or blank. SQLite holds the upper half of `u64` as negative numbers.
    #[inline]
    pub(crate) fn optional<T: TryFrom<u64>>(self) -> Result<Option<T>, Fault> {
        match self.value {
            ValueRef::Null => Ok(None),
            ValueRef::Integer(number) => self.in_range(Some(number as u64)),
            _ => self.converted(),
        }
    }

    #[cold]
    fn converted<T: TryFrom<u64>>(self) -> Result<Option<T>, Fault> {
        let number = match self.value {
            ValueRef::Null | ValueRef::Text(b"") => return Ok(None),
            ValueRef::Integer(number) => Some(number as u64),
            ValueRef::Real(real) => (real >= 0.0 && real.fract() == 0.0).then_some(real as u64),
            ValueRef::Text(_) | ValueRef::Blob(_) => match self.text().strip_prefix("0x") {
                Some(digits) => u64::from_str_radix(digits, 16).ok(),
                None => self.text().parse().ok(),
            },
        };
        self.in_range(number)
    }

    #[inline]
    fn in_range<T: TryFrom<u64>>(self, number: Option<u64>) -> Result<Option<T>, Fault> {
        let number = number.and_then(|number| number.try_into().ok());
        number
            .map(Some)
            .ok_or_else(|| self.fault("a whole number in range"))
    }

    /// 0 if it is NULL or blank.
    pub(crate) fn number<T: TryFrom<u64> + Default>(self) -> Result<T, Fault> {
        Ok(self.optional()?.unwrap_or_default())
    }

    #[inline]
    pub(crate) fn time(self) -> Result<u64, Fault> {
        let time = self.optional().ok().flatten();
        time.filter(|&time| time <= i64::MAX as u64)
            .ok_or_else(|| self.fault("a timestamp"))
    }

    pub(crate) fn until(self, end: Self) -> Result<Span, Fault> {
        Ok(Span::new(self.time()?, end.time()?))
    }

    /// NaN if it is NULL.
    pub(crate) fn real(self) -> Result<f64, Fault> {
        match self.value {
            ValueRef::Real(real) => Ok(real),
            ValueRef::Integer(number) => Ok(number as f64),
            ValueRef::Null => Ok(f64::NAN),
            _ => self.text().parse().map_err(|_| self.fault("a number")),
        }
    }

    /// Empty if it is NULL.
    pub(crate) fn text(self) -> Cow<'a, str> {
        match self.value {
            ValueRef::Null => "".into(),
            ValueRef::Integer(number) => number.to_string().into(),
            ValueRef::Real(real) => real.to_string().into(),
            ValueRef::Text(bytes) | ValueRef::Blob(bytes) => String::from_utf8_lossy(bytes),
        }
    }

    #[cold]
    pub(crate) fn fault(self, expected: &str) -> Fault {
        let shown = match self.value {
            ValueRef::Null => "NULL".into(),
            _ => format!("{:?}", self.text().chars().take(40).collect::<String>()),
        };
        Fault::Row(format!(
            "{} is {shown}, which is not {expected}",
            self.column
        ))
    }
}
