//! Opens SQLite databases without changing them.

use std::fmt::Write;
use std::fs;
use std::ops::Deref;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rusqlite::limits::Limit;
use rusqlite::{Connection, OpenFlags};
use tempfile::TempDir;

use crate::limits;
use crate::source::{Source, copy_to_temporary};
use hsaprof_model::InFile;
use hsaprof_model::{Error, Place, Result, temporary_file_error};

pub const MAGIC: &[u8] = b"SQLite format 3\0";

/// An input.
pub struct Database {
    connection: Connection,
    source: Source,
    /// The names of its tables, without views.
    tables: Vec<String>,
    _copy: Option<TempDir>,
}

impl Database {
    pub fn open(source: &Source) -> Result<Self> {
        let source = source.unpacked()?;
        let path = source.path();
        let copy = copy_if_unsettled(source.on_disk())?;
        let flags = OpenFlags::SQLITE_OPEN_URI | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let open = || {
            let connection = match &copy {
                Some(copy) => Connection::open(copy.path().join(COPY))?,
                None => Connection::open_with_flags(
                    immutable_uri(source.on_disk()),
                    flags | OpenFlags::SQLITE_OPEN_READ_ONLY,
                )?,
            };
            connection.set_limit(Limit::SQLITE_LIMIT_LENGTH, limits::LINE_BYTES as i32)?;
            connection.execute_batch("PRAGMA trusted_schema = OFF; PRAGMA query_only = ON")?;
            let tables = connection
                .prepare("SELECT name FROM sqlite_schema WHERE type = 'table'")?
                .query_map([], |row| row.get(0))?
                .collect::<Result<_, _>>()?;
            Ok::<_, rusqlite::Error>((connection, tables))
        };
        let (connection, tables) = open().map_err(|cause| {
            let cause = format!(
                "{}{}",
                without_sql(&cause),
                shortfall(source.on_disk()).unwrap_or_default()
            );
            Error::at(path, Place::Table("sqlite_schema".into()), cause)
        })?;
        Ok(Self {
            connection,
            source,
            tables,
            _copy: copy,
        })
    }

    pub fn path(&self) -> &Path {
        self.source.path()
    }

    /// SQLite does not say how far into the file it is, so a row counts as its usual size.
    pub fn advance(&self, rows: u64) {
        self.source.advance(rows * 70);
    }

    pub fn tables(&self) -> &[String] {
        &self.tables
    }

    pub fn has_table(&self, name: &str) -> bool {
        self.tables
            .iter()
            .any(|table| table.eq_ignore_ascii_case(name))
    }

    /// For `map_err`.
    pub fn in_table<'a>(&'a self, table: &'a str) -> impl Fn(rusqlite::Error) -> Error + 'a {
        move |cause| Error::at(self.path(), Place::Table(table.into()), without_sql(&cause))
    }
}

impl Deref for Database {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        &self.connection
    }
}

/// SQLite's message, without the statement, which is ours and not the user's.
fn without_sql(cause: &rusqlite::Error) -> String {
    match cause {
        rusqlite::Error::SqlInputError { msg, .. } => msg.clone(),
        other => other.to_string(),
    }
}

/// `name` as an identifier in SQL.
pub fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

const COPY: &str = "copy.db";

/// A database whose writer died has part of its state in a file beside it. SQLite must write to
/// settle that, so it gets a copy.
fn copy_if_unsettled(path: &Path) -> Result<Option<TempDir>> {
    let mut copy = None;
    for ending in ["-wal", "-journal"] {
        let mut beside = path.as_os_str().to_owned();
        beside.push(ending);
        if copy.is_none() && fs::metadata(&beside).is_ok_and(|file| file.len() > 0) {
            let directory = TempDir::with_prefix("hsaprof-").map_err(temporary_file_error)?;
            for (from, ending) in [(path, ""), (&PathBuf::from(beside), ending)] {
                let to = fs::File::create(directory.path().join(format!("{COPY}{ending}")));
                let mut to = to.map_err(temporary_file_error)?;
                copy_to_temporary(fs::File::open(from).in_file(from)?, from, &mut to)?;
            }
            copy = Some(directory);
        }
    }
    Ok(copy)
}

/// With this, SQLite takes no lock and makes no file beside the database.
fn immutable_uri(path: &Path) -> String {
    let mut uri = String::from("file:");
    for byte in path.as_os_str().as_bytes() {
        let _ = write!(uri, "%{byte:02x}");
    }
    uri + "?immutable=1"
}

/// Says so if the file is shorter than its header claims.
fn shortfall(path: &Path) -> Option<String> {
    let file = fs::File::open(path).ok()?;
    let mut header = [0; 32];
    std::os::unix::fs::FileExt::read_exact_at(&file, &mut header, 0).ok()?;
    let page_bytes = match u16::from_be_bytes([header[16], header[17]]) {
        1 => 65536,
        bytes => u64::from(bytes),
    };
    let expected = page_bytes * u64::from(u32::from_be_bytes(*header.last_chunk()?));
    let actual = file.metadata().ok()?.len();
    (actual < expected).then(|| format!("; the file is cut off at byte {actual} of {expected}"))
}
