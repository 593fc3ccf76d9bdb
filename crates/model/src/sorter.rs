//! Sorts more than fits in memory, by merging sorted runs from a temporary file.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::fs::File;
use std::io::{self, BufWriter, Seek, Write};
use std::marker::PhantomData;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Result, decode, encode, temporary_file_error};

const LENGTH_BYTES: usize = size_of::<u32>();
const LEAST_READ_BYTES: usize = 4 << 10;
const MOST_READ_BYTES: usize = 256 << 10;

/// Sorts values by a key. Equal keys keep their order.
///
/// What exceeds its memory goes to a file in `TMPDIR`. That file has no name, so nothing is left
/// behind, however the process ends.
pub struct Sorter<K, V> {
    memory_bytes: usize,
    /// The entries since the last run: a length, then the encoded key and value.
    encoded: Vec<u8>,
    /// Their keys, each with the offset of its entry.
    keys: Vec<(K, u32)>,
    file: Option<File>,
    /// The parts of the file, each of them sorted.
    runs: Vec<Range<u64>>,
    values: PhantomData<fn(V) -> V>,
}

impl<K, V> Sorter<K, V>
where
    K: Ord + Serialize + DeserializeOwned,
    V: Serialize + DeserializeOwned,
{
    /// It holds about `memory_bytes`, and up to half as much again while it sorts.
    pub fn new(memory_bytes: usize) -> Self {
        Self {
            memory_bytes: memory_bytes.min(1 << 30),
            encoded: Vec::new(),
            keys: Vec::new(),
            file: None,
            runs: Vec::new(),
            values: PhantomData,
        }
    }

    pub fn push(&mut self, key: K, value: &V) -> Result<()> {
        let start = self.encoded.len();
        self.encoded.extend([0; LENGTH_BYTES]);
        encode(&(&key, value), &mut self.encoded).map_err(temporary_file_error)?;
        let length = (self.encoded.len() - start - LENGTH_BYTES) as u32;
        self.encoded[start..start + LENGTH_BYTES].copy_from_slice(&length.to_le_bytes());
        self.keys.push((key, start as u32));
        if self.encoded.len() + size_of_val(&self.keys[..]) >= self.memory_bytes {
            self.write_run().map_err(temporary_file_error)?;
        }
        Ok(())
    }

    /// Writes the entries in memory to `out` in order, and forgets them.
    fn drain_into(&mut self, mut out: impl Write) -> io::Result<()> {
        self.keys.sort_by(|a, b| a.0.cmp(&b.0));
        for (_, start) in self.keys.drain(..) {
            let rest = &self.encoded[start as usize..];
            out.write_all(&rest[..entry_bytes(rest).unwrap_or(0)])?;
        }
        self.encoded.clear();
        out.flush()
    }

    fn write_run(&mut self) -> io::Result<()> {
        let mut file = self.file.take().map_or_else(tempfile::tempfile, Ok)?;
        let start = file.stream_position()?;
        self.drain_into(BufWriter::with_capacity(MOST_READ_BYTES, &file))?;
        self.runs.push(start..file.stream_position()?);
        self.file = Some(file);
        Ok(())
    }

    pub fn finish(mut self) -> Result<Sorted<K, V>> {
        let mut in_memory = Vec::new();
        let done = if self.file.is_some() {
            self.write_run()
        } else {
            self.drain_into(&mut in_memory)
        };
        done.map_err(temporary_file_error)?;
        let read_bytes = self.memory_bytes / self.runs.len().max(1);
        Ok(Sorted {
            in_memory,
            file: self.file,
            runs: self.runs,
            read_bytes: read_bytes.clamp(LEAST_READ_BYTES, MOST_READ_BYTES),
            entries: PhantomData,
        })
    }
}

/// The size of the entry that `bytes` starts with, if all of it is there.
fn entry_bytes(bytes: &[u8]) -> Option<usize> {
    let total = LENGTH_BYTES + u32::from_le_bytes(*bytes.first_chunk()?) as usize;
    (total <= bytes.len()).then_some(total)
}

/// What a [`Sorter`] was given.
pub struct Sorted<K, V> {
    /// All entries, if there is no file.
    in_memory: Vec<u8>,
    file: Option<File>,
    runs: Vec<Range<u64>>,
    read_bytes: usize,
    entries: PhantomData<fn(K) -> V>,
}

impl<K: Ord + DeserializeOwned, V: DeserializeOwned> Sorted<K, V> {
    /// The keys and values, in order.
    pub fn iter(&self) -> Result<Merge<'_, K, V>> {
        let in_file = self.runs.iter().map(|run| SortedRun::new(run.clone(), &[]));
        let mut runs: Vec<_> = in_file
            .chain([SortedRun::new(0..0, &self.in_memory)])
            .collect();
        let mut heads = BinaryHeap::new();
        for (index, run) in runs.iter_mut().enumerate() {
            let key = run.advance(self.file.as_ref(), self.read_bytes);
            heads.extend(
                key.map_err(temporary_file_error)?
                    .map(|key| Reverse((key, index))),
            );
        }
        Ok(Merge {
            sorted: self,
            runs,
            heads,
        })
    }
}

/// One reading of a [`Sorted`].
pub struct Merge<'a, K, V> {
    sorted: &'a Sorted<K, V>,
    runs: Vec<SortedRun<'a>>,
    /// The next key of each run that has one, with the run's index.
    heads: BinaryHeap<Reverse<(K, usize)>>,
}

struct SortedRun<'a> {
    /// The part of the file that is not yet in `buffer`.
    unread: Range<u64>,
    buffer: Cow<'a, [u8]>,
    position: usize,
    /// Where the value of the run's key in `heads` starts. It ends at `position`.
    value_start: usize,
}

impl<'a> SortedRun<'a> {
    fn new(unread: Range<u64>, buffer: &'a [u8]) -> Self {
        Self {
            unread,
            buffer: buffer.into(),
            position: 0,
            value_start: 0,
        }
    }

    /// Goes on to the next entry, and returns its key.
    #[inline]
    fn advance<K: DeserializeOwned>(
        &mut self,
        file: Option<&File>,
        read_bytes: usize,
    ) -> io::Result<Option<K>> {
        loop {
            let rest = &self.buffer[self.position..];
            if let Some(length) = entry_bytes(rest) {
                let mut value = &rest[LENGTH_BYTES..length];
                let key = decode(&mut value)?;
                self.position += length;
                self.value_start = self.position - value.len();
                return Ok(Some(key));
            }
            let Some(file) = file.filter(|_| !self.unread.is_empty()) else {
                return Ok(None);
            };
            let buffer = self.buffer.to_mut();
            buffer.drain(..std::mem::take(&mut self.position));
            let kept = buffer.len();
            let more = (self.unread.end - self.unread.start).min(read_bytes as u64);
            buffer.resize(kept + more as usize, 0);
            file.read_exact_at(&mut buffer[kept..], self.unread.start)?;
            self.unread.start += more;
        }
    }
}

impl<K: Ord + DeserializeOwned, V: DeserializeOwned> Iterator for Merge<'_, K, V> {
    type Item = Result<(K, V)>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let mut least = self.heads.peek_mut()?;
        let run = &mut self.runs[least.0.1];
        let value = match decode(&mut &run.buffer[run.value_start..run.position]) {
            Ok(value) => value,
            Err(cause) => return Some(Err(temporary_file_error(cause))),
        };
        let key = match run.advance(self.sorted.file.as_ref(), self.sorted.read_bytes) {
            Ok(Some(next)) => std::mem::replace(&mut least.0.0, next),
            Ok(None) => PeekMut::pop(least).0.0,
            Err(cause) => return Some(Err(temporary_file_error(cause))),
        };
        Some(Ok((key, value)))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(32))]

        #[test]
        fn it_sorts_as_a_stable_sort_in_memory_does(
            lengths in prop::collection::vec((0..9u8, prop_oneof![0..9usize, 4000..9000usize]), 0..60),
            memory_bytes in prop_oneof![1..20_000usize, Just(1 << 20)],
        ) {
            let mut entries: Vec<_> =
                lengths.into_iter().map(|(key, length)| (key, "x".repeat(length))).collect();
            let mut sorter = Sorter::new(memory_bytes);
            for (key, value) in &entries {
                sorter.push(*key, value).unwrap();
            }
            let sorted: Vec<_> = sorter.finish().unwrap().iter().unwrap().map(Result::unwrap).collect();
            entries.sort_by_key(|entry| entry.0);
            prop_assert_eq!(sorted, entries);
        }
    }

    #[test]
    fn a_full_disk_is_named() {
        let mut sorter = Sorter::new(1);
        sorter.file = Some(File::create("/dev/full").unwrap());
        let error = sorter.push(1, &2).unwrap_err().to_string();
        assert!(error.contains("the disk is full; set TMPDIR"), "{error}");
    }
}
