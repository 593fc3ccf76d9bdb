//! The journal: a file on local storage that the profiled process keeps mapped, so that what it
//! has not yet written to its capture outlives it.
//!
//! ```text
//! Header, padded to a page | chunk | chunk with a ContextArray | Context … | chunk | …
//! ```
//!
//! The chunks repeat the capture's catalog. The process holds a POSIX write lock on the file,
//! which the kernel drops however the process ends. This module has the layout and reads it.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::File;
use std::io::{Read, Seek};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use rustix::process::{Flock, FlockType, fcntl_getlk};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use crate::chunk::{self, CHUNK_HEADER_BYTES};
use crate::decode::{Item, decode, process_in};
use crate::files::{check_private, user_directories, user_directory};
use crate::{Counts, Dispatch, Process, Record, env};

/// Ends with the version of the layout. A journal is read only by a release with the same one.
pub const MAGIC: [u8; 8] = *b"\x89HSAJRN5";
pub const EXTENSION: &str = "journal";
/// Mapped parts start at multiples of this, which suits every page size in use.
pub const ALIGNMENT: u64 = 1 << 16;

#[derive(FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Header {
    pub magic: [u8; 8],
    pub seen: u64,
    pub dropped: u64,
    pub filtered: u64,
    /// Of tracing. A full disk has no room for the record that says so.
    pub dropped_events: u64,
    pub unseen_packets: u64,
    /// The last [`Request`](crate::flight::control::Request), and the last that was carried out.
    pub request: u64,
    pub answer: u64,
    /// 1 while HSA is shut down, and with it the thread that looks at requests.
    pub is_shut_down: u64,
    pub pause_reasons: u64,
}

/// One pooled profiling context. `state` is stored after the fields that it vouches for.
#[derive(FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Context {
    pub state: u64,
    pub dispatch: Dispatch,
}

impl Context {
    pub const FREE: u64 = 0;
    /// The dispatch is filled in, but for the times after `submit_ns`.
    pub const SUBMITTED: u64 = 1;
    /// The dispatch is whole, and may or may not be in the capture yet.
    pub const FINISHED: u64 = 2;
}

/// Best first. Memory comes before disk, because writeback would make the program's threads fault
/// on the mapping again and again.
const PARENTS: [&str; 2] = ["/dev/shm", "/tmp"];

fn chosen_directory() -> Option<Vec<PathBuf>> {
    let chosen = std::env::var_os(env::JOURNAL_DIR).filter(|name| !name.is_empty())?;
    Some(std::path::absolute(chosen).into_iter().collect())
}

/// Where this user's next journal may go, best first.
pub fn directories() -> Vec<PathBuf> {
    chosen_directory().unwrap_or_else(|| PARENTS.map(Path::new).map(user_directory).into())
}

/// The journals of this user on this host.
pub(crate) fn list() -> Vec<PathBuf> {
    chosen_directory()
        .unwrap_or_else(|| PARENTS.map(Path::new).map(user_directories).concat())
        .into_iter()
        .filter(|directory| check_private(directory).is_ok())
        .filter_map(|directory| directory.read_dir().ok())
        .flat_map(|entries| entries.flatten().map(|entry| entry.path()))
        .filter(|path| path.extension().is_some_and(|ending| ending == EXTENSION))
        .collect()
}

/// The first record of a journal, without reading its contexts.
pub(crate) fn read_process(file: &File) -> Option<Process> {
    let mut bytes = vec![0; ALIGNMENT as usize];
    let length = file.read_at(&mut bytes, ALIGNMENT).ok()?;
    process_in(chunk::payload(&bytes[..length])?)
}

/// Whether its process is alive. Taking a lock to find out would keep a launcher from recovering it.
pub(crate) fn is_locked(file: &File) -> bool {
    !matches!(
        fcntl_getlk(file, &Flock::from(FlockType::ReadLock)),
        Ok(None)
    )
}

/// What a journal held at one moment.
#[derive(Default)]
pub(crate) struct Snapshot {
    pub(crate) owner_alive: bool,
    pub(crate) capture_id: Option<u64>,
    pub(crate) capture_path: Option<PathBuf>,
    /// It has none of those recorded.
    pub(crate) counts: Counts,
    pub(crate) dropped_events: u64,
    pub(crate) records: Vec<Record>,
    /// By id.
    pub(crate) dispatches: BTreeMap<u64, Dispatch>,
}

impl Snapshot {
    /// The journal at `path`, if there is one that this release can read.
    pub(crate) fn open(path: &Path) -> Option<Self> {
        let file = path.is_file().then(|| File::open(path))?.ok()?;
        Self::read(&file, is_locked(&file))
    }

    pub(crate) fn read(mut file: &File, owner_alive: bool) -> Option<Self> {
        let mut read_all = || {
            let mut bytes = Vec::new();
            file.rewind()
                .and_then(|()| file.read_to_end(&mut bytes))
                .ok()?;
            Some(bytes)
        };
        // A living process changes contexts under us. One that two readings agree on is whole.
        let first = read_all()?;
        let second = if owner_alive { &read_all()? } else { &first };

        let (header, _) = Header::read_from_prefix(&first).ok()?;
        let mut snapshot = (header.magic == MAGIC).then(|| Self {
            owner_alive,
            counts: Counts {
                seen: header.seen,
                dropped: header.dropped,
                filtered: header.filtered,
                unseen_packets: header.unseen_packets,
                ..Counts::default()
            },
            dropped_events: header.dropped_events,
            ..Self::default()
        })?;
        let mut offset = ALIGNMENT as usize;
        while let Some(payload) = second.get(offset..).and_then(chunk::payload) {
            offset += CHUNK_HEADER_BYTES + payload.len();
            let visit = |item: Item| match item {
                Item::Record(Record::ContextArray(array)) => {
                    let (start, count) = (array.offset as usize, array.count as usize);
                    let end = start.saturating_add(count.saturating_mul(size_of::<Context>()));
                    if let (Some(a), Some(b)) = (first.get(start..end), second.get(start..end)) {
                        snapshot.add_contexts(a, b);
                    }
                    offset = offset.max(end);
                }
                Item::Record(record) => snapshot.add_record(record),
                _ => {}
            };
            decode(payload, visit).ok()?;
        }
        Some(snapshot)
    }

    fn add_record(&mut self, record: Record) {
        match &record {
            Record::Process(process) => self.capture_id = Some(process.capture_id),
            Record::CapturePath(capture) => {
                self.capture_path = Some(OsString::from_vec(capture.path.clone()).into());
            }
            _ => {}
        }
        self.records.push(record);
    }

    fn add_contexts(&mut self, first: &[u8], second: &[u8]) {
        let contexts = |bytes| {
            <[u8]>::chunks_exact(bytes, size_of::<Context>())
                .filter_map(|bytes| Context::read_from_bytes(bytes).ok())
        };
        for (first, second) in contexts(first).zip(contexts(second)) {
            let dispatch = match first.state.min(second.state) {
                _ if first.dispatch.id != second.dispatch.id => continue,
                Context::SUBMITTED => second.dispatch.unfinished(),
                Context::FINISHED => second.dispatch,
                _ => continue,
            };
            self.dispatches.insert(dispatch.id, dispatch);
        }
    }
}
