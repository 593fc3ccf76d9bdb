//! Keeps data until it is needed: the first megabytes in memory, and the rest in a temporary file.

use std::borrow::Cow;
use std::fs::File;
use std::io;
use std::marker::PhantomData;
use std::os::unix::fs::FileExt;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use hsaprof_model::{Needs, Record, RegionKind, Result, decode, encode, temporary_file_error};
use serde::Serialize;
use serde::de::DeserializeOwned;

const MEMORY_BYTES: u64 = 24 << 20;

/// All blocks share one budget and one file, since a job may have more ranks than a process may
/// have open files. The file has no name, so it goes with the process.
struct Store {
    in_memory: AtomicU64,
    file: OnceLock<File>,
    in_file: AtomicU64,
}

static STORE: Store = Store {
    in_memory: AtomicU64::new(0),
    file: OnceLock::new(),
    in_file: AtomicU64::new(0),
};

impl Store {
    fn file(&self) -> io::Result<&File> {
        match self.file.get() {
            Some(file) => Ok(file),
            None => tempfile::tempfile().map(|file| self.file.get_or_init(|| file)),
        }
    }
}

/// Where some bytes were put away.
pub(crate) enum Location {
    Memory(Box<[u8]>),
    File { offset: u64, bytes: u64 },
}

impl Location {
    pub(crate) fn store(encoded: &[u8]) -> io::Result<Self> {
        let bytes = encoded.len() as u64;
        let grown = |used| Some(used + bytes).filter(|&used| used <= MEMORY_BYTES);
        if STORE
            .in_memory
            .fetch_update(Relaxed, Relaxed, grown)
            .is_ok()
        {
            return Ok(Self::Memory(encoded.into()));
        }
        let offset = STORE.in_file.fetch_add(bytes, Relaxed);
        STORE.file()?.write_all_at(encoded, offset)?;
        Ok(Self::File { offset, bytes })
    }

    pub(crate) fn load(&self) -> io::Result<Cow<'_, [u8]>> {
        match *self {
            Self::Memory(ref encoded) => Ok(Cow::Borrowed(encoded)),
            Self::File { offset, bytes } => {
                let mut encoded = vec![0; bytes as usize];
                STORE.file()?.read_exact_at(&mut encoded, offset)?;
                Ok(encoded.into())
            }
        }
    }

    fn bytes(&self) -> u64 {
        match self {
            Self::Memory(encoded) => encoded.len() as u64,
            Self::File { bytes, .. } => *bytes,
        }
    }
}

/// A list of values that is put away as a whole.
pub(crate) struct Block<T> {
    location: Location,
    values: PhantomData<fn() -> T>,
}

impl<T: Serialize + DeserializeOwned> Block<T> {
    pub(crate) fn new(values: &[T]) -> Result<Self> {
        let mut encoded = Vec::new();
        let location = encode(values, &mut encoded).and_then(|()| Location::store(&encoded));
        Ok(Self {
            location: location.map_err(temporary_file_error)?,
            values: PhantomData,
        })
    }

    pub(crate) fn load(&self) -> Result<Vec<T>> {
        let encoded = self.location.load();
        let values = encoded.and_then(|encoded| decode(&mut &*encoded));
        values.map_err(temporary_file_error)
    }

    pub(crate) fn bytes(&self) -> u64 {
        self.location.bytes()
    }
}

impl Drop for Location {
    fn drop(&mut self) {
        if let Self::Memory(encoded) = self {
            STORE.in_memory.fetch_sub(encoded.len() as u64, Relaxed);
        }
    }
}

/// The records of one process.
#[derive(Default)]
pub(crate) struct Spool {
    /// Each with whether it holds nothing but calls.
    blocks: Vec<(Block<Record>, bool)>,
}

impl Spool {
    pub(crate) fn add(&mut self, records: &[Record]) -> Result<()> {
        let is_call = |record: &Record| matches!(record, Record::Region(region) if region.kind != RegionKind::Marker);
        self.blocks
            .push((Block::new(records)?, records.iter().all(is_call)));
        Ok(())
    }

    pub(crate) fn blocks(&self, needs: Needs) -> impl Iterator<Item = &Block<Record>> {
        let blocks = self.blocks.iter();
        blocks
            .filter(move |(_, has_only_calls)| needs.calls || !has_only_calls)
            .map(|(block, _)| block)
    }

    pub(crate) fn bytes(&self) -> u64 {
        self.blocks(Needs::EVERYTHING).map(Block::bytes).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_beyond_the_budget_come_back_from_the_file() {
        let texts = ["a", "b"].map(|letter| [letter.repeat(MEMORY_BYTES as usize + 1)]);
        let blocks = texts.each_ref().map(|text| Block::new(text).unwrap());
        for (block, text) in blocks.iter().zip(&texts) {
            assert!(matches!(block.location, Location::File { .. }));
            assert!(block.load().unwrap() == text);
        }
    }
}
