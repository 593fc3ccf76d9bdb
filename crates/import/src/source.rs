//! An input file, with what wraps its content taken off: gzip, a byte order mark, UTF-16.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;
use tempfile::TempPath;

use crate::limits;
use hsaprof_model::InFile;
use hsaprof_model::{Context, Error, Place, Result, temporary_file_error};

const BUFFER_BYTES: usize = 256 << 10;
/// How much of a file is looked at to recognise it.
pub const HEAD_BYTES: u64 = 256 << 10;
const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

pub type Stream = Box<dyn BufRead + Send>;

#[derive(Clone)]
pub struct Source {
    path: PathBuf,
    /// What came through a pipe.
    spool: Option<Arc<TempPath>>,
    bytes: u64,
    is_gzip: bool,
    context: Context,
}

impl Source {
    /// From here on, no output can replace the file.
    pub fn new(path: &Path, context: &Context) -> Result<Self> {
        let cannot = |cause| Error::file(path, format!("cannot read: {cause}"));
        let metadata = fs::metadata(path).map_err(cannot)?;
        context.protect(&metadata);
        let mut source = Self {
            path: path.to_owned(),
            spool: None,
            bytes: metadata.len(),
            is_gzip: false,
            context: context.clone(),
        };
        if std::os::unix::fs::FileTypeExt::is_fifo(&metadata.file_type()) {
            let (spool, bytes) = spool(File::open(path).map_err(cannot)?, path)?;
            (source.spool, source.bytes) = (Some(spool), bytes);
        } else if !metadata.is_file() {
            return Err(Error::file(path, "not a regular file"));
        }
        let magic = File::open(source.on_disk()).and_then(|mut file| take(&mut file, 2));
        source.is_gzip = magic.map_err(cannot)? == GZIP_MAGIC;
        Ok(source)
    }

    /// As the user gave it.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The file's name, without any `.gz`.
    pub fn name(&self) -> String {
        let name = self.path.file_name().unwrap_or_default().to_string_lossy();
        name.strip_suffix(".gz").unwrap_or(&name).to_owned()
    }

    /// Counts bytes that a library read by itself towards the progress.
    pub fn advance(&self, bytes: u64) {
        self.context.advance(bytes);
    }

    /// The size on disk.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// The content, for reading once from start to end. It counts towards the progress. A gzip
    /// stream that is cut off just ends, with a warning.
    pub fn open(&self) -> Result<Stream> {
        let content = self.unzipped(&self.context).map(decoded);
        let content = content.in_file(&self.path)?;
        Ok(Box::new(BufReader::with_capacity(BUFFER_BYTES, content)))
    }

    /// The start of the content.
    pub fn head(&self) -> Result<Vec<u8>> {
        let content = self.unzipped(&Context::default()).map(decoded);
        content
            .and_then(|mut content| take(&mut content, HEAD_BYTES))
            .in_file(&self.path)
    }

    /// The last bytes of the file. `None` if they are not those of the content.
    pub(crate) fn tail(&self, head: &[u8]) -> Option<Vec<u8>> {
        let mut file = File::open(self.on_disk()).ok()?;
        let start = take(&mut file, 16).ok()?;
        let start = start.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&start);
        file.seek(SeekFrom::Start(self.bytes.checked_sub(HEAD_BYTES)?))
            .ok()?;
        take(&mut file, HEAD_BYTES)
            .ok()
            .filter(|_| head.starts_with(start))
    }

    /// When the file was last written.
    pub(crate) fn modified(&self) -> Option<SystemTime> {
        fs::metadata(&self.path)
            .and_then(|file| file.modified())
            .ok()
    }

    /// The file with this name in the same directory, plain or gzipped, if there is one.
    pub(crate) fn sibling(&self, name: &str) -> Option<Self> {
        let paths =
            [name.to_owned(), format!("{name}.gz")].map(|name| self.path.with_file_name(name));
        Self::new(paths.iter().find(|path| path.is_file())?, &self.context).ok()
    }

    /// The same input as a file without gzip, for a library that needs one.
    pub fn unpacked(&self) -> Result<Self> {
        if !self.is_gzip {
            return Ok(self.clone());
        }
        let content = self.unzipped(&Context::default()).in_file(&self.path)?;
        Ok(Self {
            spool: Some(spool(content, &self.path)?.0),
            is_gzip: false,
            ..self.clone()
        })
    }

    /// Where the bytes are, for as long as this lives.
    pub fn on_disk(&self) -> &Path {
        self.spool.as_ref().map_or(&self.path, |spool| spool)
    }

    fn unzipped(&self, context: &Context) -> io::Result<Box<dyn Read + Send>> {
        let file = Counted(File::open(self.on_disk())?, context.clone());
        Ok(if !self.is_gzip {
            Box::new(file)
        } else {
            Box::new(Gzip {
                decoder: MultiGzDecoder::new(file),
                expanded: 0,
                limit: self
                    .bytes
                    .saturating_mul(limits::EXPANSION)
                    .max(limits::FREE_EXPANSION_BYTES),
                path: self.path.clone(),
                context: context.clone(),
            })
        })
    }
}

fn take(content: &mut impl Read, bytes: u64) -> io::Result<Vec<u8>> {
    let mut start = Vec::new();
    content.take(bytes).read_to_end(&mut start)?;
    Ok(start)
}

fn spool(content: impl Read, path: &Path) -> Result<(Arc<TempPath>, u64)> {
    let mut file =
        tempfile::NamedTempFile::with_prefix("hsaprof-").map_err(temporary_file_error)?;
    let bytes = copy_to_temporary(content, path, file.as_file_mut())?;
    Ok((Arc::new(file.into_temp_path()), bytes))
}

/// Unlike that of `io::copy`, the error tells which side failed. `content` comes from `path`.
pub(crate) fn copy_to_temporary(content: impl Read, path: &Path, to: &mut File) -> Result<u64> {
    let (mut content, mut bytes) = (BufReader::with_capacity(BUFFER_BYTES, content), 0);
    loop {
        let count = match content.fill_buf() {
            Ok([]) => return Ok(bytes),
            Ok(part) => {
                to.write_all(part).map_err(temporary_file_error)?;
                part.len()
            }
            Err(error) if error.kind() == ErrorKind::Interrupted => 0,
            Err(error) => return Err(Error::file(path, error)),
        };
        content.consume(count);
        bytes += count as u64;
    }
}

/// UTF-16 with a byte order mark becomes UTF-8, a mark is dropped, and all else passes unchanged.
fn decoded(content: Box<dyn Read + Send>) -> impl Read + Send {
    DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(content)
}

struct Counted(File, Context);

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0
            .read(buffer)
            .inspect(|&count| self.1.advance(count as u64))
    }
}

struct Gzip {
    decoder: MultiGzDecoder<Counted>,
    expanded: u64,
    limit: u64,
    path: PathBuf,
    context: Context,
}

impl Read for Gzip {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = match self.decoder.read(buffer) {
            Ok(count) => count,
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => {
                let cause = "the gzip stream is cut off; everything before was read";
                self.context
                    .warn_of_loss(&self.path, Place::Byte(self.expanded), cause);
                0
            }
            Err(error) => {
                let at = self.expanded;
                let cause = format!("gzip fails after {at} bytes of content: {error}");
                return Err(io::Error::other(cause));
            }
        };
        self.expanded += count as u64;
        if self.expanded > self.limit {
            return Err(io::Error::other(format!(
                "expands to more than {} times its size; if that is right, gunzip it first",
                limits::EXPANSION
            )));
        }
        Ok(count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_that_finds_the_disk_full_does_not_blame_the_input() {
        let mut full = File::create("/dev/full").unwrap();
        let error = copy_to_temporary(&b"content"[..], Path::new("input"), &mut full);
        let error = error.unwrap_err().to_string();
        assert!(error.contains("the disk is full; set TMPDIR"), "{error}");
    }
}
