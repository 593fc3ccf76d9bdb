//! Files that appear whole or not at all, and never in place of an input.

use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use crate::error::InFile;
use crate::{Context, Error, Result};

const BUFFER_BYTES: usize = 256 << 10;

/// A buffered file under a hidden name. Dropping it without [`commit`] removes it.
pub(crate) struct Output {
    path: PathBuf,
    temporary: TempPath,
    /// `None` once closed.
    file: Option<BufWriter<File>>,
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
        let (file, temporary) = file.into_parts();
        Ok(Self {
            temporary,
            path: path.to_owned(),
            file: Some(BufWriter::with_capacity(BUFFER_BYTES, file)),
        })
    }

    /// The name that it will have.
    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// The name that it has now, for a library that opens files itself.
    pub(crate) fn temporary_path(&self) -> &Path {
        &self.temporary
    }

    /// Ends the writing, so that thousands of files can wait for [`commit`] without being open.
    pub(crate) fn close(&mut self) -> Result<()> {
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

/// Gives the files their names, once all of them are written out.
pub(crate) fn commit(mut outputs: Vec<Output>) -> Result<Vec<PathBuf>> {
    outputs.iter_mut().try_for_each(Output::close)?;
    let rename = |output: Output| {
        output
            .temporary
            .persist(&output.path)
            .in_file(&output.path)?;
        Ok(output.path)
    };
    outputs.into_iter().map(rename).collect()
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
