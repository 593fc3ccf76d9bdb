//! Why a capture could not be read. Damage that can be read around is a warning instead.

use std::io;
use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("{}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },
    #[error("{}: not an hsaprof capture: byte 0 does not start one", path.display())]
    NotACapture { path: PathBuf },
    #[error(
        "{}: byte 8 gives format version {version}, but this hsaprof reads only version {}; \
         use the hsaprof that wrote it, or a later one",
        path.display(),
        crate::FORMAT_VERSION
    )]
    Version { path: PathBuf, version: u32 },
}

impl Error {
    pub(crate) fn io(path: &Path) -> impl Fn(io::Error) -> Self {
        |cause| Self::Io {
            path: path.to_owned(),
            cause,
        }
    }
}
