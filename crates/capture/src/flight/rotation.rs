//! Replaces the head of a capture with a new segment when that is due, and removes the oldest.
//!
//! The new segment is written under another name, the head gets a second name, and one `rename`
//! swaps them. So a reader, or a death, finds a whole capture under the head's name at any moment.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use super::segments::{next_path, part_path};
use super::{Definitions, Follower, Keep, RunTotals, Segment};
use crate::tracing::Event;
use crate::{Counts, Dispatch, Process, Record};

/// A limit is shared by about so many segments.
const SEGMENTS_IN_A_TIME: u64 = 8;
const SEGMENTS_IN_A_SIZE: u64 = 16;
/// How far a segment may grow on counts alone, as it does during a pause.
const IDLE_BYTES: u64 = 1 << 20;

/// It must be shown all that goes into the capture.
pub struct Rotation {
    keep: Keep,
    head: PathBuf,
    process: Process,
    definitions: Definitions,
    totals: RunTotals,
    /// A write has failed, so the totals have more than the head.
    is_ahead_of_head: bool,
    /// The record that opens the head, and the length of all that does.
    segment: Segment,
    opening_bytes: u64,
    /// Whether a dispatch or an event has come since the last [`Self::is_due`], and else when the
    /// head got its last.
    has_news: bool,
    newest_ns: Option<u64>,
    /// Oldest first.
    parts: VecDeque<Part>,
}

struct Part {
    number: u64,
    bytes: u64,
    newest_ns: u64,
}

impl Rotation {
    pub fn new(keep: Keep, head: &Path, process: &Process) -> Self {
        Self {
            keep,
            head: head.into(),
            process: process.clone(),
            definitions: Definitions::default(),
            totals: RunTotals::default(),
            is_ahead_of_head: false,
            segment: Segment {
                start_ns: process.start_ns,
                ..Segment::default()
            },
            opening_bytes: 0,
            has_news: false,
            newest_ns: None,
            parts: VecDeque::new(),
        }
    }

    pub fn record(&mut self, record: &Record) {
        self.definitions.add(record);
        self.totals.record(record);
    }

    pub fn dispatch(&mut self, dispatch: &Dispatch) {
        self.totals.dispatch(dispatch);
        self.has_news = true;
    }

    /// Finished dispatches of one queue.
    pub fn finished(&mut self, dispatches: &[&Dispatch]) {
        self.totals.finished(dispatches);
        self.has_news |= !dispatches.is_empty();
    }

    pub fn event(&mut self, event: &Event) {
        self.totals.event(event);
        self.has_news = true;
    }

    /// Some of the dispatches and events that it was shown did not reach the file.
    pub fn note_failed_write(&mut self) {
        self.is_ahead_of_head = true;
    }

    /// The length at which the head is full. At least half of it is news.
    pub fn segment_bytes(&self) -> u64 {
        let share = |bytes: u64| (bytes / SEGMENTS_IN_A_SIZE).max(2 * self.opening_bytes);
        self.keep.bytes.map_or(u64::MAX, share)
    }

    /// Call it after each write, with the head's length.
    pub fn is_due(&mut self, length: u64, now_ns: u64) -> bool {
        if std::mem::take(&mut self.has_news) {
            self.newest_ns = Some(now_ns);
        }
        let age_ns = now_ns.saturating_sub(self.segment.start_ns);
        let is_old = match self.newest_ns {
            Some(_) => (self.keep.ns).is_some_and(|ns| age_ns >= ns / SEGMENTS_IN_A_TIME),
            None => length >= self.opening_bytes + IDLE_BYTES,
        };
        is_old || length >= self.segment_bytes()
    }

    /// Gives the new head and its length. After an error the old one is as it was.
    ///
    /// A head without a dispatch or an event is not kept, so a pause pushes no records out.
    pub fn rotate(&mut self, length: u64, counts: Counts, now_ns: u64) -> io::Result<(File, u64)> {
        if self.is_ahead_of_head {
            self.count_again();
        }
        let segment = match self.newest_ns {
            Some(_) => Segment {
                number: self.segment.number + 1,
                start_ns: now_ns,
                filtered: counts.filtered,
                ..self.totals.to_segment()
            },
            None => self.segment.clone(),
        };
        let opening = self.definitions.opening(&self.process, &segment, counts);

        let next = next_path(&self.head);
        let file = self
            .install(&next, &opening)
            .inspect_err(|_| drop(fs::remove_file(&next)))?;
        if let Some(newest_ns) = self.newest_ns.take() {
            self.parts.push_back(Part {
                number: self.segment.number,
                bytes: length,
                newest_ns,
            });
        }
        self.totals.restart(&segment);
        (self.segment, self.opening_bytes) = (segment, opening.len() as u64);
        self.remove_oldest();
        Ok((file, self.opening_bytes))
    }

    /// Whether the definitions are so large that not even two segments fit, or keep growing because
    /// the program keeps making kernels with new names.
    pub fn exceeds_size(&self) -> bool {
        self.opening_bytes > 64 << 20
            || (self.keep.bytes).is_some_and(|bytes| self.segment_bytes() > bytes / 3)
    }

    fn install(&self, next: &Path, opening: &[u8]) -> io::Result<File> {
        // Somebody may have cleared the directory away. The old head would then grow unseen.
        fs::create_dir_all(next.parent().unwrap_or(next))?;
        let _ = fs::remove_file(next);
        let mut file = File::create_new(next)?;
        file.write_all(opening)?;
        if self.newest_ns.is_some() {
            let part = part_path(&self.head, self.segment.number);
            let _ = fs::remove_file(&part);
            // Without hard links, the head is missing for a moment.
            match fs::hard_link(&self.head, &part).or_else(|_| fs::rename(&self.head, &part)) {
                Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
                _ => {}
            }
        }
        fs::rename(next, &self.head)?;
        Ok(file)
    }

    /// Leaves room for a full head, its last write and the opening of its successor.
    fn remove_oldest(&mut self) {
        let room = |bytes: u64| bytes.saturating_sub(2 * self.segment_bytes());
        let room = self.keep.bytes.map_or(u64::MAX, room);
        let newest_ns = self.parts.back().map_or(0, |part| part.newest_ns);
        let oldest_ns = newest_ns.saturating_sub(self.keep.ns.unwrap_or(u64::MAX));
        let mut bytes: u64 = self.parts.iter().map(|part| part.bytes).sum();
        while self.parts.len() > 1
            && (bytes > room || self.parts[0].newest_ns < oldest_ns)
            && let Some(part) = self.parts.pop_front()
        {
            let _ = fs::remove_file(part_path(&self.head, part.number));
            bytes -= part.bytes;
        }
    }

    fn count_again(&mut self) {
        let Ok(mut follower) = Follower::open(&self.head, u64::MAX) else {
            return;
        };
        self.totals.restart(&self.segment);
        let counted = follower.poll(|_, followed| self.totals.follow(followed));
        self.is_ahead_of_head = counted.is_err();
    }
}
