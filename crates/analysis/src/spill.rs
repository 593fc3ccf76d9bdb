//! Sorts any number of small items of one size in flat memory, to be read as often as needed.
//!
//! The model's `Sorter` takes records of any size, and so encodes each. These are written as they
//! lie in memory, since every dispatch passes through here several times.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;

use hsaprof_model::{Result, temporary_file_error};
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// So much is sorted in memory. More goes to a temporary file without a name.
const RUN_BYTES: usize = if cfg!(test) { 1 << 16 } else { 2 << 20 };
/// Where no temporary file can be written, a job of ordinary size must still get its summary.
const BYTES_WITHOUT_A_FILE: usize = 32 * RUN_BYTES;
/// All runs share so much for reading, but each gets at least a page.
const READ_BYTES: usize = RUN_BYTES / 2;
const PAGE_BYTES: usize = 4 << 10;

pub trait Keyed: Copy + FromBytes + IntoBytes + Immutable {
    type Key: Copy + Ord;

    fn key(&self) -> Self::Key;
}

/// Items with equal keys keep their order.
pub struct Spill<T> {
    newest: Vec<T>,
    run_bytes: usize,
    file: Option<File>,
    /// The sorted parts of the file, counted in items.
    runs: Vec<Range<usize>>,
}

impl<T> Default for Spill<T> {
    fn default() -> Self {
        Self {
            newest: Vec::new(),
            run_bytes: RUN_BYTES,
            file: None,
            runs: Vec::new(),
        }
    }
}

impl<T: Keyed> Spill<T> {
    pub fn is_empty(&self) -> bool {
        self.newest.is_empty()
    }

    pub fn push(&mut self, item: T) -> Result<()> {
        if size_of_val(&self.newest[..]) >= self.run_bytes
            && let Err(cause) = self.write_run()
        {
            if !self.runs.is_empty() || self.run_bytes == BYTES_WITHOUT_A_FILE {
                return Err(temporary_file_error(cause));
            }
            (self.file, self.run_bytes) = (None, BYTES_WITHOUT_A_FILE);
        }
        self.newest.push(item);
        Ok(())
    }

    fn write_run(&mut self) -> io::Result<()> {
        let file = self.file.take().map_or_else(tempfile::tempfile, Ok)?;
        self.newest.sort_by_key(T::key);
        self.file.insert(file).write_all(self.newest.as_bytes())?;
        let start = self.runs.last().map_or(0, |run| run.end);
        self.runs.push(start..start + self.newest.len());
        self.newest.clear();
        Ok(())
    }

    pub fn sorted(mut self) -> SortedSpill<T> {
        self.newest.sort_by_key(T::key);
        SortedSpill(self)
    }
}

pub struct SortedSpill<T>(Spill<T>);

impl<T: Keyed> SortedSpill<T> {
    pub fn reader(&self) -> Result<Reader<'_, T>> {
        let spill = &self.0;
        let in_memory = spill.runs.last().map_or(0, |run| run.end);
        let runs = spill.runs.iter().cloned();
        let runs = runs.chain(std::iter::once(in_memory..in_memory + spill.newest.len()));
        let mut reader = Reader {
            spill,
            cursors: runs.map(Cursor::new).collect(),
            current: 0,
            waiting: BinaryHeap::new(),
        };
        for (index, cursor) in reader.cursors.iter_mut().enumerate() {
            cursor.refill(spill)?;
            let head = cursor.head().filter(|_| index != reader.current);
            reader
                .waiting
                .extend(head.map(|item| Reverse((item.key(), index))));
        }
        Ok(reader)
    }

    pub fn for_each(&self, mut visit: impl FnMut(&T)) -> Result<()> {
        let mut reader = self.reader()?;
        while let Some(item) = reader.read()? {
            visit(&item);
        }
        Ok(())
    }
}

/// Merges the runs. It stays with one for as long as it can, so sorted input costs no heap work.
pub struct Reader<'a, T: Keyed> {
    spill: &'a Spill<T>,
    cursors: Vec<Cursor<T>>,
    current: usize,
    /// The next key and the index of each other cursor that has items left.
    waiting: BinaryHeap<Reverse<(T::Key, usize)>>,
}

impl<T: Keyed> Reader<'_, T> {
    #[inline]
    pub fn read(&mut self) -> Result<Option<T>> {
        if let Some(&Reverse(least)) = self.waiting.peek() {
            let own = self.cursors[self.current].head();
            let own = own.map(|item| (item.key(), self.current));
            if own.is_none_or(|own| least < own) {
                self.waiting.pop();
                self.waiting.extend(own.map(Reverse));
                self.current = least.1;
            }
        }
        let cursor = &mut self.cursors[self.current];
        let item = cursor.head().copied();
        cursor.position += 1;
        if cursor.position == cursor.buffer.len() {
            cursor.refill(self.spill)?;
        }
        Ok(item)
    }
}

struct Cursor<T> {
    unread: Range<usize>,
    buffer: Vec<T>,
    position: usize,
}

impl<T: Keyed> Cursor<T> {
    fn new(unread: Range<usize>) -> Self {
        Self {
            unread,
            buffer: Vec::new(),
            position: 0,
        }
    }

    fn head(&self) -> Option<&T> {
        self.buffer.get(self.position)
    }

    fn refill(&mut self, spill: &Spill<T>) -> Result<()> {
        let start = self.unread.start;
        let bytes = (READ_BYTES / (spill.runs.len() + 1)).max(PAGE_BYTES);
        let count = self.unread.len().min(bytes / size_of::<T>());
        self.buffer.resize(count, T::new_zeroed());
        self.unread.start += count;
        self.position = 0;
        let in_file = spill.runs.last().map_or(0, |run| run.end);
        match &spill.file {
            Some(file) if start < in_file => file
                .read_exact_at(self.buffer.as_mut_bytes(), (start * size_of::<T>()) as u64)
                .map_err(temporary_file_error)?,
            _ => self
                .buffer
                .copy_from_slice(&spill.newest[start - in_file..][..count]),
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Keyed for [u64; 2] {
        type Key = u64;

        fn key(&self) -> u64 {
            self[0]
        }
    }

    #[test]
    fn a_full_disk_is_an_error_only_once_memory_is_used_up_too() {
        let mut spill = Spill::default();
        let first_error = (0..).find_map(|count: u64| {
            spill
                .file
                .get_or_insert_with(|| File::create("/dev/full").unwrap());
            Some((count, spill.push([count; 2]).err()?.to_string()))
        });
        let (count, error) = first_error.unwrap();
        assert_eq!(count as usize * 16, BYTES_WITHOUT_A_FILE);
        assert!(error.contains("the disk is full; set TMPDIR"), "{error}");
    }

    #[test]
    fn it_sorts_as_a_stable_sort_in_memory_does_every_time_it_is_read() {
        let run = (RUN_BYTES / 16) as u64;
        let keys: [fn(u64) -> u64; 3] = [|n| n, |n| n * 7919 % 1000, |n| u64::MAX - n / 3];
        for (length, key) in [0, 1, run, run + 1, 5 * run]
            .into_iter()
            .flat_map(|n| keys.map(|key| (n, key)))
        {
            let mut items: Vec<_> = (0..length).map(|n| [key(n), n]).collect();
            let mut spill = Spill::default();
            items.iter().for_each(|&item| spill.push(item).unwrap());
            let sorted = spill.sorted();
            items.sort_by_key(Keyed::key);
            for _ in 0..2 {
                let mut read = Vec::new();
                sorted.for_each(|&item| read.push(item)).unwrap();
                assert_eq!(read, items);
            }
        }
    }
}
