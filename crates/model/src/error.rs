//! Why a file could not be read or written: which file, where in it, and the cause.

use std::fmt::{self, Display};
use std::path::{Path, PathBuf};

use hsaprof_capture::names::on_one_line;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Its text is one line, with control characters escaped.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{}", describe(path, place, cause))]
    File {
        path: PathBuf,
        place: Place,
        cause: String,
    },
    /// The files are fine, but what was asked of them is not.
    #[error("{}", on_one_line(.0))]
    Request(String),
}

/// Where in a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Place {
    Whole,
    /// From 1.
    Line(u64),
    Byte(u64),
    Table(String),
    /// A table, and the id of a row in it.
    Row(String, i64),
}

impl Error {
    pub fn at(path: &Path, place: Place, cause: impl Display) -> Self {
        Self::File {
            path: path.to_owned(),
            place,
            cause: cause.to_string(),
        }
    }

    pub fn file(path: &Path, cause: impl Display) -> Self {
        Self::at(path, Place::Whole, cause)
    }

    pub fn line(path: &Path, line: u64, cause: impl Display) -> Self {
        Self::at(path, Place::Line(line), cause)
    }
}

/// Names the file in another library's error.
pub trait InFile<T> {
    fn in_file(self, path: &Path) -> Result<T>;
}

impl<T, E: Display> InFile<T> for Result<T, E> {
    fn in_file(self, path: &Path) -> Result<T> {
        self.map_err(|cause| Error::file(path, cause))
    }
}

pub fn describe(path: &Path, place: &Place, cause: &str) -> String {
    on_one_line(&format!("{}: {place}{cause}", path.display()))
}

impl Display for Place {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Whole => Ok(()),
            Self::Line(line) => write!(out, "line {line}: "),
            Self::Byte(byte) => write!(out, "byte {byte}: "),
            Self::Table(table) => write!(out, "table {table}: "),
            Self::Row(table, row) => write!(out, "table {table}, row {row}: "),
        }
    }
}
