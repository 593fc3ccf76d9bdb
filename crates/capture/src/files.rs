//! Creates files and directories without taking over anybody else's.

use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

/// Where the launchers of a job's ranks meet, inside the directory of their captures.
pub const RANKS_DIRECTORY: &str = ".hsaprof-ranks";

/// Creates `<stem><ending>` in `directory`, or else the first free `<stem>.<n><ending>`.
pub fn create_numbered(directory: &Path, stem: &str, ending: &str) -> io::Result<(File, PathBuf)> {
    let mut path = directory.join(format!("{stem}{ending}"));
    let mut taken = 0u64;
    loop {
        match File::options()
            .read(true)
            .write(true)
            .create_new(true)
            .open(&path)
        {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => taken += 1,
            result => return Ok((result?, path)),
        }
        path = directory.join(format!("{stem}.{taken}{ending}"));
    }
}

/// Makes `directory` if need be, and checks that no other user can change what it holds.
pub fn create_private_directory(directory: &Path) -> io::Result<()> {
    (DirBuilder::new().recursive(true).mode(0o700)).create(directory)?;
    check_private(directory)
}

pub(crate) fn check_private(directory: &Path) -> io::Result<()> {
    let us = rustix::process::geteuid().as_raw();
    let (link, target) = (fs::symlink_metadata(directory)?, fs::metadata(directory)?);
    if link.uid() != us || target.uid() != us || target.mode() & 0o002 != 0 {
        return Err(io::Error::other("other users can write to it"));
    }
    Ok(())
}
