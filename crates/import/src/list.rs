//! A list that may be longer than memory, and the joins of such lists.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::fmt;
use std::marker::PhantomData;

use hsaprof_model::{Result, Sorter, encode, temporary_file_error};
use parking_lot::Mutex;
use serde::de::{DeserializeOwned, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use crate::spool::Location;

const PAGE_BYTES: usize = 64 << 10;
const CACHED_PAGES: usize = 64;
const SORT_BYTES: usize = 8 << 20;
const START_BYTES: usize = size_of::<u32>();

/// What a [`SpooledList`] can hold.
pub trait Item: Serialize + DeserializeOwned {}
impl<T: Serialize + DeserializeOwned> Item for T {}

/// Values in pages, which go to a temporary file once memory is used up. Reading near earlier
/// readings is cheap. A full disk is an error of adding; reading panics if the file that was
/// written cannot be read back.
pub struct SpooledList<T> {
    pages: Vec<Page>,
    /// The values after those of `pages`, and where each starts.
    rest: Vec<u8>,
    starts: Vec<u32>,
    len: usize,
    /// The pages that were last read from the file, by their number, newest first.
    cache: Mutex<VecDeque<(usize, Vec<u8>)>>,
    values: PhantomData<fn() -> T>,
}

/// It holds its values, and after them the start of each.
struct Page {
    /// The position after that of its last value.
    end: usize,
    location: Location,
}

impl Page {
    fn load(&self) -> Cow<'_, [u8]> {
        let bytes = self.location.load().map_err(temporary_file_error);
        bytes.unwrap_or_else(|error| panic!("{error}"))
    }

    fn value<T: Item>(&self, bytes: &[u8], position: usize) -> T {
        let entry = &bytes[bytes.len() - START_BYTES * (self.end - position)..];
        let start = entry.first_chunk().expect("each value has a start");
        decode(bytes, u32::from_le_bytes(*start))
    }
}

fn decode<T: Item>(bytes: &[u8], start: u32) -> T {
    hsaprof_model::decode(&mut &bytes[start as usize..]).expect("`push` encoded it")
}

impl<T> Default for SpooledList<T> {
    fn default() -> Self {
        Self {
            pages: Vec::new(),
            rest: Vec::new(),
            starts: Vec::new(),
            len: 0,
            cache: Mutex::default(),
            values: PhantomData,
        }
    }
}

impl<T: Item> SpooledList<T> {
    pub fn new(values: impl IntoIterator<Item = T>) -> Result<Self> {
        let mut list = Self::default();
        values.into_iter().try_for_each(|value| list.push(&value))?;
        Ok(list)
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn push(&mut self, value: &T) -> Result<()> {
        self.starts.push(self.rest.len() as u32);
        encode(value, &mut self.rest).map_err(temporary_file_error)?;
        self.len += 1;
        if self.rest.len() >= PAGE_BYTES {
            let starts = self.starts.drain(..).flat_map(u32::to_le_bytes);
            self.rest.extend(starts);
            self.pages.push(Page {
                end: self.len,
                location: Location::store(&self.rest).map_err(temporary_file_error)?,
            });
            self.rest.clear();
        }
        Ok(())
    }

    /// Panics beyond the end, as a slice does.
    pub fn at(&self, position: usize) -> T {
        let number = self.pages.partition_point(|page| page.end <= position);
        let Some(page) = self.pages.get(number) else {
            let in_pages = self.len - self.starts.len();
            return decode(&self.rest, self.starts[position - in_pages]);
        };
        if let Location::Memory(bytes) = &page.location {
            return page.value(bytes, position);
        }
        let mut cache = self.cache.lock();
        if let Some((_, bytes)) = cache.iter().find(|(cached, _)| *cached == number) {
            return page.value(bytes, position);
        }
        cache.truncate(CACHED_PAGES - 1);
        cache.push_front((number, page.load().into_owned()));
        page.value(&cache[0].1, position)
    }

    pub fn last(&self) -> Option<T> {
        Some(self.at(self.len.checked_sub(1)?))
    }

    pub fn iter(&self) -> impl Iterator<Item = T> {
        let mut first = 0;
        let in_pages = self.pages.iter().flat_map(move |page| {
            let (bytes, start) = (page.load(), std::mem::replace(&mut first, page.end));
            (start..page.end).map(move |position| page.value(&bytes, position))
        });
        in_pages.chain(self.starts.iter().map(|&start| decode(&self.rest, start)))
    }

    /// Each value with its position after it, for the joins.
    pub fn numbered(&self) -> impl Iterator<Item = (T, usize)> {
        self.iter().zip(0..)
    }

    fn into_values(self) -> impl Iterator<Item = T> {
        (0..self.len).map(move |position| self.at(position))
    }
}

/// A list in a document is put away as it is parsed.
impl<'de, T: Item> Deserialize<'de> for SpooledList<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_seq(Self::default())
    }
}

impl<'de, T: Item> Visitor<'de> for SpooledList<T> {
    type Value = Self;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a list")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut list: A) -> Result<Self, A::Error> {
        while let Some(value) = list.next_element()? {
            self.push(&value).map_err(serde::de::Error::custom)?;
        }
        Ok(self)
    }
}

/// By key. Equal keys keep their order.
pub fn sorted<K: Item + Ord, V: Item>(
    entries: impl IntoIterator<Item = (K, V)>,
) -> Result<SpooledList<(K, V)>> {
    // Most come in order already.
    let (mut entries, mut in_order) = (entries.into_iter().peekable(), SpooledList::default());
    while let Some(entry) = entries.next() {
        in_order.push(&entry)?;
        if entries.peek().is_some_and(|(next, _)| *next < entry.0) {
            break;
        }
    }
    if entries.peek().is_none() {
        return Ok(in_order);
    }
    let mut sorter = Sorter::new(SORT_BYTES);
    for (key, value) in in_order.into_values().chain(entries) {
        sorter.push(key, &value)?;
    }
    let mut list = SpooledList::default();
    for entry in sorter.finish()?.iter()? {
        list.push(&entry?)?;
    }
    Ok(list)
}

/// Of the entries that share a key, the last. They come in the order of their keys.
pub fn last_of_each<K: Item + Ord + 'static, V: Item + 'static>(
    entries: impl IntoIterator<Item = (K, V)>,
) -> Result<Box<dyn Iterator<Item = (K, V)>>> {
    let mut entries = sorted(entries)?.into_values().peekable();
    Ok(Box::new(std::iter::from_fn(move || {
        let mut last = entries.next()?;
        while let Some(later) = entries.next_if(|(key, _)| *key == last.0) {
            last = later;
        }
        Some(last)
    })))
}

/// For the positions 0, 1, 2 and so on without end, the last value that each has in `entries`.
pub fn by_position<V: Item + 'static>(
    entries: impl IntoIterator<Item = (usize, V)>,
) -> Result<Box<dyn Iterator<Item = Option<V>>>> {
    let mut entries = last_of_each(entries)?.peekable();
    Ok(Box::new((0..).map(move |position| {
        Some(entries.next_if(|(own, _)| *own == position)?.1)
    })))
}

/// Pairs the least value of each key on the left with the least on the right, and so on.
pub(crate) fn pair_in_order<K: Item + Ord, V: Item + Ord>(
    left: impl IntoIterator<Item = (K, V)>,
    right: impl IntoIterator<Item = (K, V)>,
) -> Result<SpooledList<(V, V)>> {
    let left = sorted(left.into_iter().map(|entry| (entry, ())))?;
    if left.is_empty() {
        return Ok(SpooledList::default());
    }
    let right = sorted(right.into_iter().map(|entry| (entry, ())))?;
    let mut right = right.iter().map(|(entry, ())| entry).peekable();
    SpooledList::new(left.iter().filter_map(|((key, value), ())| {
        while right.next_if(|(other, _)| *other < key).is_some() {}
        Some((value, right.next_if(|(other, _)| *other == key)?.1))
    }))
}

/// Gives `visit` each question in the order of their keys, with the last of `entries` whose key is
/// not after the question's. A question that has no such entry is passed over.
pub(crate) fn look_up<K: Item + Ord, V: Item, Q: Item>(
    entries: impl IntoIterator<Item = (K, V)>,
    questions: impl IntoIterator<Item = (K, Q)>,
    mut visit: impl FnMut((K, Q), &(K, V)) -> Result<()>,
) -> Result<()> {
    let questions = sorted(questions)?;
    if questions.is_empty() {
        return Ok(());
    }
    let entries = sorted(entries)?;
    let (mut entries, mut found) = (entries.iter().peekable(), None);
    for question in questions.iter() {
        while let Some(entry) = entries.next_if(|(key, _)| *key <= question.0) {
            found = Some(entry);
        }
        if let Some(entry) = &found {
            visit(question, entry)?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_come_back_from_memory_the_file_and_the_unfinished_page() {
        const COUNT: usize = 3001;
        let value = |position: usize| (position, "x".repeat(position % 7 * 4000));
        let list = SpooledList::new((0..COUNT).map(value)).unwrap();
        let is_in_file = |page: &&Page| matches!(page.location, Location::File { .. });
        assert!(list.pages.iter().filter(is_in_file).count() > CACHED_PAGES);

        assert!(list.iter().eq((0..COUNT).map(value)));
        for position in (0..COUNT).map(|step| step * 1013 % COUNT) {
            assert!(list.at(position) == value(position), "{position}");
        }
        assert_eq!(list.cache.lock().len(), CACHED_PAGES);
    }

    #[test]
    fn sorting_is_stable_wherever_the_order_first_breaks() {
        for keys in [[1, 1, 2, 3], [2, 1, 1, 2], [1, 2, 2, 1], [1, 3, 1, 3]] {
            let mut entries: Vec<_> = keys.into_iter().zip('a'..).collect();
            let list = sorted(entries.clone()).unwrap();
            entries.sort_by_key(|entry| entry.0);
            assert_eq!(list.iter().collect::<Vec<_>>(), entries);
        }
    }

    #[test]
    fn the_joins_keep_the_order_within_a_key() {
        let (left, right) = (
            [(2, 'a'), (1, 'b'), (2, 'c'), (2, 'd')],
            [(2, 'x'), (0, 'y'), (2, 'z')],
        );
        let pairs: Vec<_> = pair_in_order(left, right).unwrap().iter().collect();
        assert_eq!(pairs, [('a', 'x'), ('c', 'z')]);

        let values: Vec<_> = by_position(left).unwrap().take(4).collect();
        assert_eq!(values, [None, Some('b'), Some('d'), None]);

        let mut answers = Vec::new();
        let visit = |(_, question), &(_, answer): &(_, char)| {
            answers.push((question, answer));
            Ok(())
        };
        look_up(left, [(5, 'p'), (0, 'q'), (1, 'r')], visit).unwrap();
        assert_eq!(answers, [('r', 'b'), ('p', 'd')]);
    }
}
