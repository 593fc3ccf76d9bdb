//! Files that appear whole or not at all, and never in place of an input.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use hsaprof_model::{Context, Error, InFile, Result};
use parking_lot::Mutex;
use rusqlite::{Connection, OpenFlags};

const BUFFER_BYTES: usize = 256 << 10;
/// As many as Linux follows.
const MOST_LINKS: usize = 40;

/// The files that have not got their names yet.
static HIDDEN: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

/// For a process that a signal is about to end: removes every unfinished output, and blocks for
/// good whichever thread would make another.
pub fn abandon_all() {
    let hidden = HIDDEN.lock();
    for path in hidden.iter() {
        let _ = fs::remove_file(path);
    }
    std::mem::forget(hidden);
}

/// An entry of [`HIDDEN`].
struct HiddenFile(PathBuf);

impl HiddenFile {
    fn create(directory: &Path) -> io::Result<(File, Self)> {
        let mut hidden = HIDDEN.lock();
        let (file, path) = tempfile::Builder::new()
            .prefix(".hsaprof-")
            .suffix(".tmp")
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(directory)?
            .keep()?;
        hidden.insert(path.clone());
        Ok((file, Self(path)))
    }
}

impl Drop for HiddenFile {
    fn drop(&mut self) {
        let mut hidden = HIDDEN.lock();
        if hidden.remove(&self.0) {
            let _ = fs::remove_file(&self.0);
        }
    }
}

/// A buffered file under a hidden name. Dropping it without [`commit`] removes it.
pub struct Output {
    path: PathBuf,
    /// The file that `path` stands for, which differs if that is a link.
    target: PathBuf,
    temporary: HiddenFile,
    /// `None` once closed.
    file: Option<BufWriter<File>>,
}

impl Output {
    /// Also creates the directory.
    pub fn create(path: &Path, context: &Context) -> Result<Self> {
        if context.is_input(path) {
            let cause = "this output is also an input; choose another name or directory";
            return Err(Error::file(path, cause));
        }
        if fs::metadata(path).is_ok_and(|file| !file.is_file()) {
            let cause = "cannot be replaced, because it is not a regular file";
            return Err(Error::file(path, cause));
        }
        let create = || {
            let linked = follow_links(path)?;
            let directory = linked
                .parent()
                .filter(|parent| !parent.as_os_str().is_empty());
            let directory = directory.unwrap_or(Path::new("."));
            fs::create_dir_all(directory)?;
            let file = HiddenFile::create(directory)?;
            io::Result::Ok((linked, file))
        };
        let (target, (file, temporary)) =
            create().map_err(|cause| Error::file(path, format!("cannot write: {cause}")))?;
        Ok(Self {
            temporary,
            target,
            path: path.to_owned(),
            file: Some(BufWriter::with_capacity(BUFFER_BYTES, file)),
        })
    }

    /// The name that it will have.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The name that it has now, for a library that opens files itself.
    pub fn temporary_path(&self) -> &Path {
        &self.temporary.0
    }

    /// Ends the writing, so that thousands of files can wait for [`commit`] without being open.
    pub fn close(&mut self) -> Result<()> {
        let file = self.file.take();
        file.map_or(Ok(()), |mut file| file.flush().in_file(&self.path))
    }

    #[inline]
    fn file(&mut self) -> io::Result<&mut BufWriter<File>> {
        self.file
            .as_mut()
            .ok_or_else(|| io::Error::other("already closed"))
    }
}

/// An empty database in `output`, inside a transaction: end it with `COMMIT`. It keeps no journal,
/// since a failure removes the file.
pub fn create_database(output: &Output) -> Result<Connection> {
    // Without the flag that creates it, a file that a signal has just removed stays away.
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let connection = Connection::open_with_flags(output.temporary_path(), flags);
    let connection = connection.map_err(sql_cause).in_file(output.path())?;
    let setup = "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA foreign_keys = OFF; \
                 BEGIN";
    connection
        .execute_batch(setup)
        .map_err(sql_cause)
        .in_file(output.path())?;
    Ok(connection)
}

/// SQLite's words for what went wrong, without the statement that rusqlite adds to them.
pub fn sql_cause(error: rusqlite::Error) -> String {
    match error {
        rusqlite::Error::SqlInputError { msg, .. } => msg,
        other => other.to_string(),
    }
}

/// The end of the chain of links that starts at `path`. It need not exist.
fn follow_links(path: &Path) -> io::Result<PathBuf> {
    let mut path = path.to_owned();
    for _ in 0..MOST_LINKS {
        match fs::read_link(&path) {
            Ok(target) => path = path.parent().unwrap_or(Path::new("")).join(target),
            Err(_) => return Ok(path),
        }
    }
    Err(io::Error::other("too many levels of symbolic links"))
}

/// Gives the files their names, once all of them are written out. Each keeps the permissions of the
/// file that it replaces.
pub fn commit(mut outputs: Vec<Output>) -> Result<Vec<PathBuf>> {
    let mut targets = BTreeSet::new();
    for output in &mut outputs {
        output.close()?;
        let directory = fs::canonicalize(output.temporary.0.with_file_name("."));
        let name = output.target.file_name().map(OsStr::to_owned);
        if !targets.insert((directory.in_file(&output.path)?, name)) {
            let cause = "this and another output are one file";
            return Err(Error::file(&output.path, cause));
        }
        if let Ok(old) = fs::metadata(&output.target) {
            // Not every file system has permissions.
            let _ = fs::set_permissions(&output.temporary.0, old.permissions());
        }
    }
    // A signal waits for this lock, and so finds either all files renamed or none.
    let mut hidden = HIDDEN.lock();
    for output in &outputs {
        fs::rename(&output.temporary.0, &output.target).in_file(&output.path)?;
        hidden.remove(&output.temporary.0);
    }
    Ok(outputs.iter().map(|output| output.path.clone()).collect())
}

impl Write for Output {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file()?.write(bytes)
    }

    #[inline]
    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.file()?.write_all(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file()?.flush()
    }
}
