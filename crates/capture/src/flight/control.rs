//! Pauses and resumes a process from outside, through words in its journal's header.
//!
//! The journal lies in a directory that only its owner can enter, and the library's writer thread
//! looks at the words on each of its rounds. A process that starts later finds the last request of
//! its run in a file beside its capture.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Write};
use std::mem::offset_of;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use zerocopy::{FromZeros, IntoBytes};

use crate::files::check_private;
use crate::journal::{self, Header, Snapshot};
use crate::{Dispatch, Process, Record};

/// The bits of [`Header::pause_reasons`].
pub const PAUSED_BY_PROGRAM: u8 = 1;
pub const PAUSED_BY_SCHEDULE: u8 = 2;
pub const PAUSED_FROM_OUTSIDE: u8 = 4;

/// The lowest bit says whether to pause, and the others tell it from the last request. 0 is none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Request(pub u64);

impl Request {
    pub fn new(pauses: bool, now_ns: u64) -> Self {
        Self(now_ns << 1 | u64::from(pauses))
    }

    pub fn pauses(self) -> bool {
        self.0 & 1 == 1
    }

    /// Leaves it for later processes of the run of `process`, which has its capture in `directory`.
    /// Without a run id, nothing would tell them from those of another day.
    pub fn leave(self, directory: &Path, process: &Process) -> io::Result<()> {
        if process.run_id.is_empty() {
            return Ok(());
        }
        let path = request_path(directory, process);
        let fresh = path.with_extension(std::process::id().to_string());
        let mut options = File::options();
        let mut file = options
            .write(true)
            .create_new(true)
            .mode(0o600)
            .open(&fresh)?;
        write!(file, "{} {}", self.0, process.run_id)
            .and_then(|()| fs::rename(&fresh, path))
            .inspect_err(|_| drop(fs::remove_file(&fresh)))
    }

    /// The one that this user has left for `process`.
    pub fn left_for(directory: &Path, process: &Process) -> Option<Self> {
        let path = request_path(directory, process);
        check_private(&path).ok()?;
        let text = fs::read_to_string(path).ok()?;
        let (request, run_id) = text.split_once(' ')?;
        (run_id == process.run_id).then_some(Self(request.parse().ok()?))
    }
}

fn request_path(directory: &Path, process: &Process) -> PathBuf {
    let host = process.hostname.replace('/', "_");
    directory.join(format!(".hsaprof-{host}.request"))
}

/// The journal of a process of this user, on this host.
pub struct OpenJournal(File);

/// What a process has not yet written to its capture, or has only just.
#[derive(Default)]
pub struct Unwritten {
    pub definitions: Vec<Record>,
    /// By id.
    pub dispatches: BTreeMap<u64, Dispatch>,
}

impl OpenJournal {
    /// `None` once the process has ended well, and if it never had one.
    pub fn of(process: &Process) -> Option<Self> {
        let path = Path::new(OsStr::from_bytes(&process.journal_path));
        check_private(path.parent()?).ok()?;
        let open = || File::options().read(true).write(true).open(path);
        let journal = Self(path.is_file().then(open)?.ok()?);
        let is_its = journal::read_process(&journal.0)?.capture_id == process.capture_id;
        (is_its && journal.header().ok()?.magic == journal::MAGIC).then_some(journal)
    }

    pub fn is_owner_alive(&self) -> bool {
        journal::is_locked(&self.0)
    }

    pub fn header(&self) -> io::Result<Header> {
        let mut header = Header::new_zeroed();
        self.0.read_exact_at(header.as_mut_bytes(), 0)?;
        Ok(header)
    }

    pub fn send(&self, request: Request) -> io::Result<()> {
        let offset = offset_of!(Header, request) as u64;
        self.0.write_all_at(request.0.as_bytes(), offset)
    }

    /// Read it before the capture: a dispatch leaves the journal only after it has arrived there.
    pub fn unwritten(&self) -> Unwritten {
        let snapshot = Snapshot::read(&self.0, self.is_owner_alive()).unwrap_or_default();
        Unwritten {
            definitions: snapshot.records,
            dispatches: snapshot.dispatches,
        }
    }
}
