//! Keeps data until it is needed: the first megabytes in memory, and the rest in a temporary file.

use std::fs::File;
use std::marker::PhantomData;
use std::os::unix::fs::FileExt;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::{fmt, io};

use hsaprof_model::{
    BATCH_RECORDS, Needs, Record, RegionKind, Result, encode, temporary_file_error,
};
use serde::de::{DeserializeOwned, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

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

/// A list of values that is put away.
pub(crate) struct Block<T> {
    location: Location,
    values: PhantomData<fn() -> T>,
}

enum Location {
    Memory(Box<[u8]>),
    File { offset: u64, bytes: u64 },
}

impl<T: Serialize + DeserializeOwned> Block<T> {
    pub(crate) fn new(values: &[T]) -> Result<Self> {
        let store = || {
            let mut encoded = Vec::new();
            encode(values, &mut encoded)?;
            let bytes = encoded.len() as u64;
            let grown = |used| Some(used + bytes).filter(|&used| used <= MEMORY_BYTES);
            if STORE
                .in_memory
                .fetch_update(Relaxed, Relaxed, grown)
                .is_ok()
            {
                return Ok(Location::Memory(encoded.into()));
            }
            let offset = STORE.in_file.fetch_add(bytes, Relaxed);
            STORE.file()?.write_all_at(&encoded, offset)?;
            Ok(Location::File { offset, bytes })
        };
        let location = store().map_err(temporary_file_error)?;
        Ok(Self {
            location,
            values: PhantomData,
        })
    }

    pub(crate) fn load(&self) -> Result<Vec<T>> {
        let decode = |encoded: &[u8]| postcard::from_bytes(encoded).map_err(io::Error::other);
        let load = || match self.location {
            Location::Memory(ref encoded) => decode(encoded),
            Location::File { offset, bytes } => {
                let mut encoded = vec![0; bytes as usize];
                STORE.file()?.read_exact_at(&mut encoded, offset)?;
                decode(&encoded)
            }
        };
        load().map_err(temporary_file_error)
    }

    pub(crate) fn bytes(&self) -> u64 {
        match &self.location {
            Location::Memory(encoded) => encoded.len() as u64,
            Location::File { bytes, .. } => *bytes,
        }
    }
}

impl Drop for Location {
    fn drop(&mut self) {
        if let Self::Memory(encoded) = self {
            STORE.in_memory.fetch_sub(encoded.len() as u64, Relaxed);
        }
    }
}

/// A list in a document, which is put away as it is parsed.
pub(crate) struct SpooledList<T>(Vec<Block<T>>);

impl<T> Default for SpooledList<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: Serialize + DeserializeOwned> SpooledList<T> {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn for_each(self, mut visit: impl FnMut(T) -> Result<()>) -> Result<()> {
        let mut blocks = self.0.into_iter();
        blocks.try_for_each(|block| block.load()?.into_iter().try_for_each(&mut visit))
    }
}

impl<'de, T: Serialize + DeserializeOwned> Deserialize<'de> for SpooledList<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_seq(Self::default())
    }
}

impl<'de, T: Serialize + DeserializeOwned> Visitor<'de> for SpooledList<T> {
    type Value = Self;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a list")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut list: A) -> Result<Self, A::Error> {
        loop {
            let values = std::iter::from_fn(|| list.next_element().transpose());
            let values = values.take(BATCH_RECORDS).collect::<Result<Vec<T>, _>>()?;
            if !values.is_empty() {
                self.0
                    .push(Block::new(&values).map_err(serde::de::Error::custom)?);
            }
            if values.len() < BATCH_RECORDS {
                return Ok(self);
            }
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
