//! Reads a capture from start to end, together with its journal where that still exists.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::chunk::{Chunks, Piece};
use crate::decode::{Item, decode, process_in};
use crate::flight::segments::OpenSegment;
use crate::flight::{Segment, head_of};
use crate::journal::Snapshot;
use crate::tracing::Event;
use crate::{Catalog, Counts, Dispatch, Error, Process, Record, Uncounted};

/// How far the process got with its capture.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum State {
    /// The process closed it.
    Closed,
    /// The process is still running, and its journal gave the dispatches in flight.
    Running,
    /// The process ended without closing it, and its journal gave the rest.
    Recovered,
    /// It just stops, with no journal at hand: a cut copy, or a process on another host.
    #[default]
    Cut,
}

/// Everything in a capture but the dispatches themselves.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Capture {
    pub catalog: Catalog,
    pub state: State,
    /// Dispatches that the library saw:
    /// `finished + unfinished + aged_out + dropped + filtered + missing()`.
    pub seen: u64,
    /// The first segment that was read, if that is not the process's first.
    pub late_start: Option<Segment>,
    /// Dispatches that are only in the totals of `late_start`.
    pub aged_out: u64,
    /// Dispatches that were read with their times.
    pub finished: u64,
    /// Dispatches that were read without.
    pub unfinished: u64,
    /// Dispatches that the library could not record.
    pub dropped: u64,
    /// Dispatches that were submitted while collection was paused.
    pub filtered: u64,
    /// Finished dispatches whose two times were swapped.
    pub adjusted: u64,
    /// Packets that may have run kernels which are not among those seen.
    pub unseen_packets: u64,
    /// Whether bytes before the last good chunk were unreadable.
    pub damaged: bool,
    /// What was wrong with the file, each with its place.
    pub warnings: Vec<String>,
    /// Dispatches that were read without a correlation id.
    without_cause: u64,
    /// Whether it ends as a segment or a snapshot does, while the process went on.
    continues: bool,
}

impl Capture {
    /// Dispatches that were seen, but whose records lie in a part of the file that is gone.
    pub fn missing(&self) -> u64 {
        self.seen.saturating_sub(self.accounted())
    }

    fn accounted(&self) -> u64 {
        let unrecorded = self.dropped.saturating_add(self.filtered);
        let unrecorded = unrecorded.saturating_add(self.aged_out);
        unrecorded.saturating_add(self.finished + self.unfinished)
    }

    pub(crate) fn count(&mut self, dispatch: &Dispatch) {
        match dispatch.duration_ns() {
            Some(_) => self.finished += 1,
            None => self.unfinished += 1,
        }
        self.adjusted += u64::from(dispatch.flags & Dispatch::SWAPPED != 0);
        self.without_cause += u64::from(dispatch.correlation_id == 0);
        self.seen = self.seen.max(self.accounted());
    }

    fn note_damage(&mut self, damage: String, earlier_segment: Option<&PathBuf>) {
        self.damaged = true;
        self.warnings.push(match earlier_segment {
            Some(path) => format!("in its segment {}: {damage}", path.display()),
            None => damage,
        });
    }

    pub(crate) fn raise_counts(&mut self, counts: &Counts) {
        self.seen = self.seen.max(counts.seen);
        self.dropped = self.dropped.max(counts.dropped);
        self.filtered = self.filtered.max(counts.filtered);
        self.unseen_packets = self.unseen_packets.max(counts.unseen_packets);
    }
}

/// Only the first record. `None` if the file was cut or damaged before the end of it.
pub fn read_process(path: &Path) -> Result<Option<Process>, Error> {
    Ok(match Chunks::open(path)?.next().map_err(Error::io(path))? {
        Piece::Chunk { payload, .. } => process_in(payload),
        _ => None,
    })
}

/// The bytes of a capture, with those of its earlier segments.
pub fn size_on_disk(path: &Path) -> Result<u64, Error> {
    let segments = OpenSegment::open(path)?.with_earlier(|_| true);
    Ok(segments.iter().map(|segment| segment.chunks.bytes()).sum())
}

/// The segments up to `path`, and the journal as it was while that was the newest.
fn open(path: &Path) -> Result<(Vec<OpenSegment>, Option<Snapshot>), Error> {
    const TRIES: u32 = 20;
    let mut tries = 0;
    loop {
        let last = OpenSegment::open(path)?;
        let process = last.process.as_ref().filter(|_| head_of(path).is_none());
        let journal = process.and_then(|process| {
            Snapshot::open(Path::new(OsStr::from_bytes(&process.journal_path)))
                .filter(|journal| journal.capture_id == Some(process.capture_id))
        });
        tries += 1;
        if last.chunks.is_at(path) || tries == TRIES {
            return Ok((last.with_earlier(|_| true), journal));
        }
    }
}

/// Passes each dispatch to `visit` once, in about the order of completion. Changes no file.
///
/// The earlier segments that lie beside a capture are read with it.
pub fn read(path: &Path, visit: impl FnMut(&Catalog, &Dispatch)) -> Result<Capture, Error> {
    read_traced(path, visit, |_, _| {})
}

/// Also passes each event of tracing to `visit_event`.
pub fn read_traced(
    path: &Path,
    mut visit: impl FnMut(&Catalog, &Dispatch),
    visit_event: impl FnMut(&Catalog, &Event),
) -> Result<Capture, Error> {
    // The journal comes first: a dispatch leaves it only after it has reached the capture.
    let (segments, mut journal) = open(path)?;
    let Scan {
        mut capture,
        torn_at,
    } = scan(
        segments,
        |catalog, dispatch| {
            if let Some(journal) = &mut journal {
                journal.dispatches.remove(&dispatch.id);
            }
            visit(catalog, dispatch);
        },
        visit_event,
    )?;

    if let Some(journal) = journal.filter(|journal| capture.lacks_part_of(journal)) {
        capture.state = if journal.owner_alive {
            State::Running
        } else {
            State::Recovered
        };
        capture.raise_counts(&journal.counts);
        let totals = &mut capture.catalog.tracing;
        totals.dropped = totals.dropped.max(journal.dropped_events);
        for record in journal.records {
            capture.catalog.add(record);
        }
        for dispatch in journal.dispatches.values() {
            capture.count(dispatch);
            visit(&capture.catalog, dispatch);
        }
    } else if let Some(offset) = torn_at {
        capture.state = State::Cut;
        let warning = format!("cut or damaged after byte {offset}; everything before was read");
        capture.warnings.push(warning);
    } else if capture.state == State::Cut {
        let warning = "ends without being closed: it was cut, or its process died or still runs \
                       on another host; only its own host can list what is in flight";
        capture.warnings.push(warning.into());
    }
    // The counts of a living process are ahead of its records.
    if !capture.damaged && (capture.continues || capture.state == State::Running) {
        capture.seen = capture.accounted();
    }
    // They are recorded as ranges by now.
    if capture.state == State::Closed && !capture.continues {
        capture.catalog.tracing.open_ranges.clear();
    }
    let notices = capture.catalog.tracing.notices(capture.without_cause);
    let uncounted = capture.catalog.uncounted.values().map(Uncounted::notice);
    let notices: Vec<_> = uncounted.chain(notices).collect();
    capture.catalog.notices.extend(notices);
    Ok(capture)
}

impl Capture {
    /// A closed capture needs nothing more, unless the program has started HSA again since.
    pub(crate) fn lacks_part_of(&self, journal: &Snapshot) -> bool {
        self.state == State::Cut || self.continues || journal.counts.seen > self.seen
    }
}

pub(crate) struct Scan {
    pub(crate) capture: Capture,
    /// Where the last whole chunk ends, if anything follows it.
    pub(crate) torn_at: Option<u64>,
}

/// Reads the files alone, in order.
pub(crate) fn scan(
    segments: Vec<OpenSegment>,
    mut visit: impl FnMut(&Catalog, &Dispatch),
    mut visit_event: impl FnMut(&Catalog, &Event),
) -> Result<Scan, Error> {
    let (mut capture, mut torn_at) = (Capture::default(), None);
    let (first, count) = (segments.first().map(|first| first.number), segments.len());
    for (position, mut segment) in (1..).zip(segments) {
        let (path, is_last) = (&segment.path, position == count);
        torn_at = loop {
            let damage = match segment.chunks.next().map_err(Error::io(path))? {
                Piece::Chunk { offset, payload } => {
                    let take = |item: Item| match item {
                        Item::Record(Record::Segment(start)) if Some(start.number) == first => {
                            capture.aged_out = start.earlier_dispatches();
                            capture.late_start = Some(start).filter(|start| start.number > 0);
                        }
                        item => take(&mut capture, item, &mut visit, &mut visit_event),
                    };
                    match decode(payload, take) {
                        Ok(()) => continue,
                        Err(cause) => format!("the chunk at byte {offset} is malformed: {cause}"),
                    }
                }
                Piece::Damage { offset, bytes } => {
                    format!("{bytes} bytes from byte {offset} fail their checksum and were skipped")
                }
                Piece::End { offset, torn } => break torn.then_some(offset),
            };
            capture.note_damage(damage, (!is_last).then_some(path));
        };
        if let Some(offset) = torn_at.filter(|_| !is_last) {
            capture.note_damage(format!("cut or damaged after byte {offset}"), Some(path));
        }
    }
    Ok(Scan { capture, torn_at })
}

fn take(
    capture: &mut Capture,
    item: Item,
    visit: &mut impl FnMut(&Catalog, &Dispatch),
    visit_event: &mut impl FnMut(&Catalog, &Event),
) {
    let is_appended = item.is_appended();
    if !is_appended {
        capture.continues = matches!(&item, Item::Record(Record::End(end)) if end.continues);
    }
    capture.state = match item {
        Item::Unknown => capture.state,
        Item::Record(record) if is_appended => {
            capture.catalog.add(record);
            capture.state
        }
        Item::Record(Record::End(end)) if end.recovered => State::Recovered,
        Item::Record(Record::End(_)) => State::Closed,
        Item::Record(Record::Counts(counts)) => {
            capture.raise_counts(&counts);
            State::Cut
        }
        Item::Record(record) => {
            capture.catalog.add(record);
            State::Cut
        }
        Item::Event(event) => {
            visit_event(&capture.catalog, &event);
            State::Cut
        }
        Item::Dispatch(dispatch) => {
            capture.count(dispatch);
            visit(&capture.catalog, dispatch);
            State::Cut
        }
    };
}
