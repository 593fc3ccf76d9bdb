//! Reads the rows of a database table by column name, with errors that name the row.

use std::borrow::Cow;

use rusqlite::types::ValueRef;

use crate::sqlite::{Database, quoted};
use crate::{Error, Place, Result, Span};

/// What is wrong with a row.
pub(super) type Fault = String;

/// Calls `visit` with each row that meets `condition`, in the order of storage. The first column is
/// the row's id. A column whose name ends in `?` may be absent, and is then NULL.
pub(super) fn each<const N: usize>(
    database: &Database,
    table: &str,
    condition: &str,
    columns: [&'static str; N],
    mut visit: impl FnMut([Cell; N]) -> Result<(), Fault>,
) -> Result<()> {
    let whole = |cause| Error::at(database.path(), Place::Table(table.into()), cause);
    let present = column_names(database, table)?;
    if present.is_empty() {
        return Err(whole("it is missing".to_owned()));
    }
    let names = columns.map(|column| column.trim_end_matches('?'));
    let select =
        |(column, name): (&str, &str)| match present.iter().any(|it| it.eq_ignore_ascii_case(name))
        {
            true => Ok(quoted(name)),
            false if column != name => Ok("NULL".into()),
            false => Err(whole(format!("it has no column {name}"))),
        };
    let selected = (columns.into_iter().zip(names).map(select)).collect::<Result<Vec<_>>>()?;
    let sql = format!(
        "SELECT {} FROM {} NOT INDEXED WHERE {condition}",
        selected.join(","),
        quoted(table)
    );

    let failed = database.in_table(table);
    let mut statement = database.prepare(&sql).map_err(&failed)?;
    let mut rows = statement.query([]).map_err(&failed)?;
    let mut uncounted = 0;
    while let Some(row) = rows.next().map_err(&failed)? {
        uncounted += 1;
        if uncounted == 1024 {
            database.advance(std::mem::take(&mut uncounted));
        }
        let cells: [Cell; N] = std::array::from_fn(|index| Cell {
            value: row.get_ref_unwrap(index),
            column: names[index],
        });
        let id = cells[0].key().unwrap_or(0);
        let in_row = |cause| Error::at(database.path(), Place::Row(table.into(), id), cause);
        visit(cells).map_err(in_row)?;
    }
    database.advance(uncounted);
    Ok(())
}

/// Empty if there is no such table.
pub(crate) fn column_names(database: &Database, table: &str) -> Result<Vec<String>> {
    let names = || {
        (database.prepare("SELECT name FROM pragma_table_info(?)")?)
            .query_map([table], |row| row.get(0))?
            .collect::<Result<_, _>>()
    };
    names().map_err(database.in_table(table))
}

#[derive(Clone, Copy)]
pub(super) struct Cell<'a> {
    value: ValueRef<'a>,
    column: &'static str,
}

impl<'a> Cell<'a> {
    pub(super) fn is_null(self) -> bool {
        self.value == ValueRef::Null
    }

    /// The id of a row. Anything but an integer names none.
    pub(super) fn key(self) -> Option<i64> {
        self.value.as_i64_or_null().ok().flatten()
    }

    /// `None` if it is NULL or blank. SQLite holds the upper half of `u64` as negative numbers.
    pub(super) fn optional<T: TryFrom<u64>>(self) -> Result<Option<T>, Fault> {
        let number = match self.value {
            ValueRef::Null | ValueRef::Text(b"") => return Ok(None),
            ValueRef::Integer(number) => Some(number as u64),
            ValueRef::Real(real) => (real >= 0.0 && real.fract() == 0.0).then_some(real as u64),
            ValueRef::Text(_) | ValueRef::Blob(_) => match self.text().strip_prefix("0x") {
                Some(digits) => u64::from_str_radix(digits, 16).ok(),
                None => self.text().parse().ok(),
            },
        };
        let number = number.and_then(|number| number.try_into().ok());
        number
            .map(Some)
            .ok_or_else(|| self.fault("a whole number in range"))
    }

    /// 0 if it is NULL or blank.
    pub(super) fn number<T: TryFrom<u64> + Default>(self) -> Result<T, Fault> {
        Ok(self.optional()?.unwrap_or_default())
    }

    pub(super) fn time(self) -> Result<u64, Fault> {
        let time = self.optional().ok().flatten();
        (time.filter(|&time| time <= i64::MAX as u64)).ok_or_else(|| self.fault("a timestamp"))
    }

    pub(super) fn until(self, end: Self) -> Result<Span, Fault> {
        Ok(Span::new(self.time()?, end.time()?))
    }

    /// NaN if it is NULL.
    pub(super) fn real(self) -> Result<f64, Fault> {
        match self.value {
            ValueRef::Real(real) => Ok(real),
            ValueRef::Integer(number) => Ok(number as f64),
            ValueRef::Null => Ok(f64::NAN),
            _ => self.text().parse().map_err(|_| self.fault("a number")),
        }
    }

    /// Empty if it is NULL.
    pub(super) fn text(self) -> Cow<'a, str> {
        match self.value {
            ValueRef::Null => "".into(),
            ValueRef::Integer(number) => number.to_string().into(),
            ValueRef::Real(real) => real.to_string().into(),
            ValueRef::Text(bytes) | ValueRef::Blob(bytes) => String::from_utf8_lossy(bytes),
        }
    }

    pub(super) fn fault(self, expected: &str) -> Fault {
        let shown = match self.value {
            ValueRef::Null => "NULL".into(),
            _ => format!("{:?}", self.text().chars().take(40).collect::<String>()),
        };
        format!("{} is {shown}, which is not {expected}", self.column)
    }
}
