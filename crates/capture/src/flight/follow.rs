//! Reads a capture as it grows, from one segment into the next. The process never waits for it.

use std::path::{Path, PathBuf};

use super::Segment;
use super::segments::OpenSegment;
use crate::chunk::Piece;
use crate::decode::{Item, decode_since};
use crate::tracing::Event;
use crate::{Catalog, Counts, Dispatch, End, Error, Record};

/// What a [`Follower`] has read.
#[derive(Clone, Copy)]
pub enum Followed<'a> {
    /// A new one begins. If the follower was too slow, its totals hold what was missed.
    Segment(&'a Segment),
    /// Each comes once, however many segments repeat it.
    Definition(&'a Record),
    Dispatch(&'a Dispatch),
    Event(&'a Event),
    Counts(&'a Counts),
}

pub struct Follower {
    head: PathBuf,
    current: OpenSegment,
    /// Newest first.
    waiting: Vec<OpenSegment>,
    /// Where the last chunk that was read starts, and its header.
    last_chunk: Option<(u64, [u8; 12])>,
    since_ns: u64,
    pub catalog: Catalog,
    pub counts: Counts,
    /// The last record, if that closed the capture.
    pub end: Option<End>,
}

impl Follower {
    /// Starts with the segment that `since_ns` lies in, or the oldest that there is.
    pub fn open(head: &Path, since_ns: u64) -> Result<Self, Error> {
        let segments = OpenSegment::open(head)?.with_earlier(|later| later.start_ns > since_ns);
        Ok(Self::new(head, segments))
    }

    fn new(head: &Path, mut segments: Vec<OpenSegment>) -> Self {
        let current = segments.remove(0);
        segments.reverse();
        let catalog = Catalog {
            process: current.process.clone().unwrap_or_default(),
            ..Catalog::default()
        };
        Self {
            head: head.into(),
            current,
            waiting: segments,
            last_chunk: None,
            since_ns: 0,
            catalog,
            counts: Counts::default(),
            end: None,
        }
    }

    /// Saves the time to decode most of the dispatches that ended before `ns`.
    pub fn skip_dispatches_before(&mut self, ns: u64) {
        self.since_ns = ns;
    }

    /// Passes on all that has been written since the last call.
    pub fn poll(&mut self, mut visit: impl FnMut(&Catalog, Followed)) -> Result<(), Error> {
        // A segment is whole before it is replaced, so this is asked before reading it.
        let newest = self.waiting.first().unwrap_or(&self.current);
        if !newest.chunks.is_at(&self.head)
            && let Ok(head) = OpenSegment::open(&self.head)
            && head.capture_id() == newest.capture_id()
        {
            // A segment without records is replaced by one with the same number.
            let (number, identity) = (newest.number, newest.chunks.identity());
            for segment in head.with_earlier(|later| later.number > number) {
                if segment.chunks.identity() != identity {
                    self.waiting.insert(0, segment);
                }
            }
        }
        self.read(&mut visit)?;
        while let Some(next) = self.waiting.pop() {
            (self.current, self.last_chunk) = (next, None);
            self.read(&mut visit)?;
        }
        Ok(())
    }

    fn read(&mut self, visit: &mut impl FnMut(&Catalog, Followed)) -> Result<(), Error> {
        let chunks = &mut self.current.chunks;
        // A full capture overwrites its totals, and a failed `exec` takes its ending back.
        if let Some((offset, header)) = self.last_chunk
            && chunks.header_at(offset) != Some(header)
        {
            chunks.continue_at(offset);
            self.end = None;
        }
        let mut last_offset = None;
        loop {
            match chunks.next().map_err(Error::io(&self.head))? {
                Piece::Chunk { offset, payload } => {
                    last_offset = Some(offset);
                    // Damage is for `stats` to report, which reads the whole capture.
                    let _ = decode_since(payload, self.since_ns, |item| {
                        let is_appended = item.is_appended();
                        let end = take(&mut self.catalog, &mut self.counts, item, visit);
                        if !is_appended {
                            self.end = end;
                        }
                    });
                }
                Piece::Damage { .. } => {}
                Piece::End { offset, .. } => {
                    chunks.continue_at(offset);
                    break;
                }
            }
        }
        if let Some(offset) = last_offset {
            self.last_chunk = chunks.header_at(offset).map(|header| (offset, header));
        }
        Ok(())
    }

    /// Takes in the records of the process's journal, which may be ahead of the capture.
    pub fn define(&mut self, records: Vec<Record>, mut visit: impl FnMut(&Catalog, Followed)) {
        for record in records.into_iter().filter(Record::is_definition) {
            let item = Item::Record(record);
            take(&mut self.catalog, &mut self.counts, item, &mut visit);
        }
    }
}

/// Gives the item back if it ends the capture.
#[inline]
fn take(
    catalog: &mut Catalog,
    counts: &mut Counts,
    item: Item,
    visit: &mut impl FnMut(&Catalog, Followed),
) -> Option<End> {
    match item {
        Item::Dispatch(dispatch) => visit(catalog, Followed::Dispatch(dispatch)),
        Item::Event(event) => visit(catalog, Followed::Event(&event)),
        Item::Record(Record::Segment(segment)) => visit(catalog, Followed::Segment(&segment)),
        Item::Record(Record::End(end)) => return Some(end).filter(|end| !end.continues),
        Item::Record(Record::Counts(new)) => {
            *counts = new;
            visit(catalog, Followed::Counts(counts));
        }
        Item::Record(record) => {
            if catalog.add(record.clone()) && record.is_definition() {
                visit(catalog, Followed::Definition(&record));
            }
        }
        Item::Unknown => {}
    }
    None
}
