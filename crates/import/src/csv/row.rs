//! One record, whose fields are converted when asked for.

use std::borrow::Cow;
use std::path::Path;
use std::sync::OnceLock;

use super::number::{self, Decimal, Problem};
use super::split::Field;
use super::{Header, text};
use hsaprof_model::{Error, Result};

pub(super) const NO_COLUMN: &str = "no column ";

/// What the rows of one file share.
pub(super) struct Sheet<'a> {
    pub path: &'a Path,
    pub header: Header,
    pub decimal: Decimal,
    /// The first line with a real that a spreadsheet has shortened.
    pub shortened: OnceLock<u64>,
    /// The first line with text that is not UTF-8.
    pub not_utf8: OnceLock<u64>,
}

/// Has a field for each column of the header.
pub(crate) struct Row<'a> {
    pub(super) sheet: &'a Sheet<'a>,
    pub(super) record: &'a [u8],
    pub(super) fields: &'a [Field],
    pub(super) line: u64,
    pub(super) repeated: usize,
}

impl<'a> Row<'a> {
    pub fn path(&self) -> &'a Path {
        self.sheet.path
    }

    pub fn line(&self) -> u64 {
        self.line
    }

    /// So many fields at the start are known to equal those of the row before.
    pub fn repeated(&self) -> usize {
        self.repeated
    }

    /// The field as it stands between its quotes.
    #[inline]
    pub fn bytes(&self, column: usize) -> &'a [u8] {
        self.fields[column].of(self.record)
    }

    pub fn is_empty(&self, column: usize) -> bool {
        self.bytes(column).is_empty()
    }

    /// Without the guard against formulas.
    pub fn text(&self, column: usize) -> Cow<'a, str> {
        let (text, has_replaced) = text::of_field(self.record, self.fields[column]);
        if has_replaced {
            self.sheet.not_utf8.get_or_init(|| self.line);
        }
        text
    }

    /// Whether the field is `text`, written with nothing to undo.
    #[inline]
    pub fn is_plainly(&self, column: usize, text: &str) -> bool {
        self.bytes(column) == text.as_bytes()
            && !self.fields[column].has_doubled_quotes
            && !text.starts_with('\'')
    }

    /// `None` unless the field is nothing but digits.
    #[inline]
    pub fn digits(&self, column: usize) -> Option<u64> {
        number::digits(self.bytes(column))
    }

    /// Decimal, or hexadecimal after `0x`.
    #[inline]
    pub fn integer(&self, column: usize) -> Result<u64> {
        match self.digits(column) {
            Some(value) => Ok(value),
            None => number::integer(self.bytes(column), self.sheet.decimal)
                .map_err(|problem| self.bad_field(column, problem.explain())),
        }
    }

    /// `None` if the column is absent or the field is empty.
    #[inline]
    pub fn optional_integer(&self, column: Option<usize>) -> Result<Option<u64>> {
        let column = column.filter(|&column| !self.is_empty(column));
        column.map(|column| self.integer(column)).transpose()
    }

    /// `None` if the column is absent or the field is empty.
    #[inline]
    pub fn optional_u32(&self, column: Option<usize>) -> Result<Option<u32>> {
        let column = column.filter(|&column| !self.is_empty(column));
        column
            .map(|column| self.integer_or_zero(Some(column)))
            .transpose()
    }

    /// Zero if the column is absent or the field is empty.
    #[inline]
    pub fn integer_or_zero<T: TryFrom<u64>>(&self, column: Option<usize>) -> Result<T> {
        T::try_from(self.optional_integer(column)?.unwrap_or(0))
            .map_err(|_| self.bad_field(column.unwrap_or(0), "is too large"))
    }

    #[inline]
    pub fn real(&self, column: usize) -> Result<f64> {
        let (field, sheet) = (self.bytes(column), self.sheet);
        let value = number::real(field, sheet.decimal)
            .map_err(|problem| self.bad_field(column, problem.explain()))?;
        if number::is_shortened(field, value) {
            sheet.shortened.get_or_init(|| self.line);
        }
        Ok(value)
    }

    /// Whether the field is a whole number that has lost digits, like `1.07E+15`.
    pub fn is_rounded(&self, column: usize) -> bool {
        self.digits(column).is_none()
            && number::integer(self.bytes(column), self.sheet.decimal) == Err(Problem::Rounded)
    }

    /// For a long number that the row is of use without, such as an address. `None` if it is
    /// absent or was rounded.
    pub fn unless_rounded(&self, column: Option<usize>) -> Result<Option<u64>> {
        match (self.optional_integer(column), column) {
            (Err(_), Some(column)) if self.is_rounded(column) => {
                self.sheet.shortened.get_or_init(|| self.line);
                Ok(None)
            }
            (number, _) => number,
        }
    }

    /// An error that names the file and the line.
    pub fn error(&self, cause: impl Into<String>) -> Error {
        Error::line(self.sheet.path, self.line, cause.into())
    }

    /// An error that reads `COLUMN "VALUE" predicate`.
    #[cold]
    pub fn bad_field(&self, column: usize, predicate: &str) -> Error {
        let name = &self.sheet.header.names()[column];
        let value: String = self.text(column).chars().take(40).collect();
        self.error(if value.is_empty() {
            format!("{} is empty", name.escape_debug())
        } else {
            format!("{} {value:?} {predicate}", name.escape_debug())
        })
    }
}

/// The file of an error that says that the table is of no use: its numbers were rounded, or it
/// lacks a column, as a side file that only looks like a trace does.
pub(crate) fn unusable_file(error: &Error) -> Option<&Path> {
    match error {
        Error::File { path, cause, .. } if cause.starts_with(NO_COLUMN) => Some(path),
        _ => rounded_file(error),
    }
}

/// The file of an error that says that a number in it was rounded.
pub(crate) fn rounded_file(error: &Error) -> Option<&Path> {
    match error {
        Error::File { path, cause, .. } if cause.ends_with(Problem::Rounded.explain()) => {
            Some(path)
        }
        _ => None,
    }
}
