//! Files that appear whole or not at all, and never in place of an input.

use std::fs::{self, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::error::InFile;
use crate::{Context, Error, Result};

const BUFFER_BYTES: usize = 256 << 10;

/// A buffered file under a hidden name. Dropping it without [`commit`] removes it.
pub(crate) struct Output {
    path: PathBuf,
    file: BufWriter<NamedTempFile>,
}

impl Output {
    /// Also creates the directory.
    pub(crate) fn create(path: &Path, context: &Context) -> Result<Self> {
        if context.is_input(path) {
            let cause = "this output is also an input; choose another name or directory";
            return Err(Error::file(path, cause));
        }
        if fs::metadata(path).is_ok_and(|file| !file.is_file()) {
            let cause = "cannot be replaced, because it is not a regular file";
            return Err(Error::file(path, cause));
        }
        let directory = path.parent().filter(|it| !it.as_os_str().is_empty());
        let directory = directory.unwrap_or(Path::new("."));
        let create = || {
            fs::create_dir_all(directory)?;
            (tempfile::Builder::new().prefix(".hsaprof-").suffix(".tmp"))
                .permissions(Permissions::from_mode(0o666))
                .tempfile_in(directory)
        };
        let file = create().map_err(|cause| Error::file(path, format!("cannot write: {cause}")))?;
        Ok(Self {
            path: path.to_owned(),
            file: BufWriter::with_capacity(BUFFER_BYTES, file),
        })
    }

    /// The name that it will have.
    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// The name that it has now, for a library that opens files itself.
    pub(crate) fn temporary_path(&self) -> &Path {
        self.file.get_ref().path()
    }
}

/// Gives the files their names, once all of them are written out.
pub(crate) fn commit(outputs: Vec<Output>) -> Result<Vec<PathBuf>> {
    let flush = |Output { path, file }| {
        let file = file.into_inner().map_err(|error| error.into_error());
        Ok((file.in_file(&path)?, path))
    };
    let flushed = outputs.into_iter().map(flush).collect::<Result<Vec<_>>>()?;
    let rename = |(file, path): (NamedTempFile, PathBuf)| {
        file.persist(&path).in_file(&path)?;
        Ok(path)
    };
    flushed.into_iter().map(rename).collect()
}

impl Write for Output {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    #[inline]
    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.file.write_all(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}
