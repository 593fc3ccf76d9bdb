//! Writes the journal, whose layout is in `hsaprof_capture::journal`. Callers hold a lock.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::atomic::AtomicU64;

use hsaprof_capture::files::{create_numbered, create_private_directory};
use hsaprof_capture::journal::{ALIGNMENT, EXTENSION, Header, MAGIC, directories};
use hsaprof_capture::{ContextArray, Encoder, Record};
use rustix::fs::{FlockOperation, fcntl_lock};

use super::context;
use crate::sys::os::{OwnFile, map_shared, quietly};

/// File systems where a write to a mapped page needs neither the network nor new space: tmpfs,
/// ramfs, ext2 to 4, XFS, and the overlay of a container.
const SAFE_FILE_SYSTEMS: [u32; 5] = [0x0102_1994, 0x8584_58f6, 0xef53, 0x5846_5342, 0x794c_7630];

/// Left free for the program. Its shared memory lives in `/dev/shm` too, where running out is a
/// SIGBUS, and containers give that only 64 MiB.
const SPARE_BYTES: u64 = 256 << 20;

pub struct Journal {
    file: OwnFile,
    header: &'static [AtomicU64],
    /// Where the next chunk goes.
    end: u64,
}

impl Journal {
    /// In the first directory that will do. The error is that of each one tried.
    pub fn create() -> Result<Self, String> {
        let mut errors = Vec::new();
        for directory in directories() {
            match quietly(|| Self::create_in(&directory)) {
                Ok(journal) => return Ok(journal),
                Err(error) => errors.push(format!("{}: {error}", directory.display())),
            }
        }
        Err(errors.join("; "))
    }

    fn create_in(directory: &Path) -> io::Result<Self> {
        create_private_directory(directory)?;
        if !SAFE_FILE_SYSTEMS.contains(&(rustix::fs::statfs(directory)?.f_type as u32)) {
            return Err(io::Error::other("not on tmpfs, ext4, XFS or overlayfs"));
        }
        let pid = std::process::id().to_string();
        let (file, path) = create_numbered(directory, &pid, &format!(".{EXTENSION}"))?;
        Self::start(file, &path).inspect_err(|_| drop(fs::remove_file(&path)))
    }

    fn start(file: File, path: &Path) -> io::Result<Self> {
        let mut own = OwnFile::new(file, path.into())?;
        let file = own.get()?;
        fcntl_lock(file, FlockOperation::LockExclusive)?;
        let header = reserve(file, 0, size_of::<Header>())?;
        file.write_all_at(&MAGIC, 0)?;
        Ok(Self {
            file: own,
            header,
            end: ALIGNMENT,
        })
    }

    /// Opens and locks it again if the program has closed it.
    pub fn file(&mut self) -> io::Result<&File> {
        if !self.file.is_open() {
            fcntl_lock(self.file.get()?, FlockOperation::LockExclusive)?;
        }
        self.file.get()
    }

    pub fn path(&self) -> &Path {
        self.file.path()
    }

    /// The words of the [`Header`].
    pub fn header(&self) -> &'static [AtomicU64] {
        self.header
    }

    pub fn append(&mut self, record: &Record) -> io::Result<()> {
        let mut encoder = Encoder::default();
        encoder.record(record);
        let (chunk, end) = (encoder.finish(), self.end);
        quietly(|| self.file()?.write_all_at(chunk, end))?;
        self.end += chunk.len() as u64;
        Ok(())
    }

    /// Zeroed words for `count` more contexts.
    pub fn add_contexts(&mut self, count: usize) -> io::Result<&'static [AtomicU64]> {
        const ROOM_FOR_THE_RECORD: u64 = 64;
        let offset = (self.end + ROOM_FOR_THE_RECORD).next_multiple_of(ALIGNMENT);
        let bytes = count * size_of::<context::Words>();
        let words = quietly(|| reserve(self.file()?, offset, bytes))?;
        let count = count as u64;
        self.append(&ContextArray { offset, count }.into())?;
        self.end = offset + bytes as u64;
        Ok(words)
    }

    /// Its mappings stay valid, so threads that are still submitting come to no harm.
    pub fn remove(&self) {
        let _ = fs::remove_file(self.path());
    }
}

fn reserve(file: &File, offset: u64, bytes: usize) -> io::Result<&'static [AtomicU64]> {
    let space = rustix::fs::fstatvfs(file)?;
    // A file system without a limit has no blocks at all.
    if space.f_blocks != 0
        && space.f_bavail.saturating_mul(space.f_frsize) < SPARE_BYTES + bytes as u64
    {
        return Err(io::Error::other(format!(
            "less than {} MiB would stay free",
            SPARE_BYTES >> 20
        )));
    }
    map_shared(file, offset, bytes)
}
