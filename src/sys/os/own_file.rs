//! A file of ours inside a program that may close descriptors which it did not open, as daemons do.
//!
//! The program's next file would then get our descriptor's number. So ours is moved far above those
//! that the program is given, and is checked before each use.

use std::fs::File;
use std::io;
use std::os::fd::IntoRawFd;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, OFlags, StatxFlags, fcntl_getfl, fstat, makedev, statx};
use rustix::process::{Resource, getrlimit};

pub struct OwnFile {
    /// `None` while it cannot be opened again.
    file: Option<File>,
    path: PathBuf,
    flags: OFlags,
    identity: (u64, u64),
}

impl OwnFile {
    pub fn new(file: File, path: PathBuf) -> io::Result<Self> {
        Ok(Self {
            identity: identity(&file)?,
            flags: fcntl_getfl(&file)?,
            file: Some(move_up(file)),
            path,
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether the descriptor is still ours. If not, the file has lost its POSIX locks too.
    pub fn is_open(&mut self) -> bool {
        let is_lost = |file: &mut File| identity(file).ok() != Some(self.identity);
        // The number may be the program's by now, so it must not be closed.
        let _ = self.file.take_if(is_lost).map(File::into_raw_fd);
        self.file.is_some()
    }

    /// Opens the file again if need be.
    pub fn get(&mut self) -> io::Result<&File> {
        if !self.is_open() {
            let flags = self.flags | OFlags::CLOEXEC;
            let file = File::from(rustix::fs::open(&self.path, flags, 0.into())?);
            if identity(&file)? == self.identity {
                self.file = Some(move_up(file));
            }
        }
        self.file
            .as_ref()
            .ok_or_else(|| io::Error::other("another file has taken its place"))
    }
}

impl Drop for OwnFile {
    fn drop(&mut self) {
        self.is_open();
    }
}

/// The device and the inode. Unlike `fstat`, this `statx` does not make NFS write the file back.
fn identity(file: &File) -> io::Result<(u64, u64)> {
    let flags = AtFlags::EMPTY_PATH | AtFlags::STATX_DONT_SYNC;
    match statx(file, "", flags, StatxFlags::INO) {
        Ok(found) => Ok((
            makedev(found.stx_dev_major, found.stx_dev_minor),
            found.stx_ino,
        )),
        // Some containers forbid it.
        Err(_) => Ok(fstat(file).map(|found| (found.st_dev, found.st_ino))?),
    }
}

/// Not higher than 512, since the kernel's table of descriptors grows to hold it.
fn move_up(file: File) -> File {
    let limit = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
    rustix::io::fcntl_dupfd_cloexec(&file, (limit / 2).min(512) as i32).map_or(file, File::from)
}

/// Grows that table while the process has one thread. Later it takes the kernel some 15 ms.
pub fn make_room_for_own_files() {
    let root = rustix::fs::open("/", OFlags::PATH | OFlags::CLOEXEC, 0.into());
    drop(root.map(File::from).map(move_up));
}
