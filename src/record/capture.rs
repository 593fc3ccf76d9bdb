//! The capture file of this process.
//!
//! When a write fails, as on a full disk, its dispatches are dropped and counted, and the program
//! runs on. Other records wait for the next write, since later dispatches refer to them.
//!
//! Once the file is as large as it may be, its totals are overwritten in place instead of appended.
//! A flight recorder's file is replaced by a new segment instead.

use std::fs;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use hsaprof_capture::files::create_numbered;
use hsaprof_capture::flight::{Keep, Rotation};
use hsaprof_capture::tracing::Event;
use hsaprof_capture::{
    CounterValues, Counts, Dispatch, EXTENSION, Encoder, End, Process, Record, SizeLimit,
    file_header,
};

use super::Output;
use crate::record::recorder::{Loss, Recorder};
use crate::sys::os::{OwnFile, now_ns, quietly, say};
use crate::sys::sync::prefetch_after;

/// During a pause only the counts change, and the journal has those.
const PAUSED_WRITE_NS: u64 = 1_000_000_000;

pub struct CaptureFile {
    file: OwnFile,
    /// Of the whole chunks in the file.
    length: u64,
    encoder: Encoder,
    /// What the encoder holds.
    records: Vec<Record>,
    added: Tally,
    /// What the file holds.
    written: Tally,
    counts: Counts,
    closed: bool,
    /// An ending lies behind `length`, from [`Output::close_for_now`].
    is_closed_for_now: bool,
    has_failed: bool,
    limit: SizeLimit,
    /// What the limit has kept out since the last flush.
    refused_dispatches: u64,
    refused_events: u64,
    /// Of a full file.
    tail: Option<Tail>,
    /// Whether the next dispatch has its counters in the encoder.
    is_counted: bool,
    written_ns: u64,
    rotation: Option<Rotation>,
}

#[derive(Default)]
struct Tail {
    totals: Option<Record>,
    is_stale: bool,
}

#[derive(Clone, Copy, Default)]
struct Tally {
    finished: u64,
    unfinished: u64,
    events: u64,
}

impl Tally {
    fn count(&mut self, dispatch: &Dispatch) {
        match dispatch.duration_ns() {
            Some(_) => self.finished += 1,
            None => self.unfinished += 1,
        }
    }
}

fn end_now() -> End {
    End {
        end_ns: now_ns(),
        ..End::default()
    }
}

impl CaptureFile {
    pub fn create(directory: &Path, process: &Process) -> Result<Self, String> {
        let host = process.hostname.replace('/', "_");
        let rank = process
            .rank
            .map_or(String::new(), |rank| format!("-rank{rank}"));
        let stem = format!("{host}{rank}-{}", process.pid);
        let file = fs::create_dir_all(directory)
            .and_then(|()| create_numbered(directory, &stem, &format!(".{EXTENSION}")))
            .and_then(|(file, path)| OwnFile::new(file, path))
            .map_err(|error| {
                format!(
                    "cannot create a capture in {}: {error}",
                    directory.display()
                )
            })?;
        Ok(Self {
            file,
            length: 0,
            encoder: Encoder::default(),
            records: Vec::new(),
            added: Tally::default(),
            written: Tally::default(),
            counts: Counts::default(),
            closed: false,
            is_closed_for_now: false,
            has_failed: false,
            limit: SizeLimit::new(process.max_size),
            refused_dispatches: 0,
            refused_events: 0,
            tail: None,
            is_counted: false,
            written_ns: 0,
            rotation: None,
        })
    }

    pub fn path(&self) -> &Path {
        self.file.path()
    }

    /// Writes the first record at once: it leads readers to the journal.
    pub fn begin(&mut self, process: Process, keep: Option<Keep>) {
        self.rotation = keep.map(|keep| Rotation::new(keep, self.path(), &process));
        self.record(process.into());
        self.write();
    }

    fn size(&self) -> u64 {
        self.length + self.encoder.size()
    }

    fn keep(&mut self, record: Record) {
        if let Some(rotation) = &mut self.rotation {
            rotation.record(&record);
        }
        self.encoder.record(&record);
        self.records.push(record);
    }

    /// `None` while there is room.
    fn tail(&mut self) -> Option<&mut Tail> {
        if !self.limit.admits(self.size()) && self.tail.is_none() {
            self.keep(SizeLimit::notice());
            self.tail = Some(Tail::default());
        }
        self.tail.as_mut()
    }

    fn count_refused(&mut self, recorder: &Recorder) {
        if self.tail().is_some() {
            recorder.count_dropped(std::mem::take(&mut self.refused_dispatches));
            recorder.lose_events(std::mem::take(&mut self.refused_events));
        }
    }

    /// False if what the encoder held could not be written.
    fn write(&mut self) -> bool {
        let result = quietly(|| self.append());
        self.encoder.clear();
        let Err(error) = result else {
            self.records.clear();
            return true;
        };
        if let Some(rotation) = &mut self.rotation {
            rotation.note_failed_write();
        }
        // Part of it may be in the file, and would then be counted twice.
        self.truncate(self.length);
        self.records
            .iter()
            .for_each(|record| self.encoder.record(record));
        if !std::mem::replace(&mut self.has_failed, true) {
            let path = self.path().display();
            say(&format!(
                "cannot write {path}: {error}; records are dropped while that lasts"
            ));
        }
        false
    }

    fn append(&mut self) -> io::Result<()> {
        let file = self.file.get()?;
        if self.length == 0 {
            file.write_all_at(&file_header(), 0)?;
            self.length = file_header().len() as u64;
        }
        let chunks = self.encoder.finish();
        file.write_all_at(chunks, self.length)?;
        self.length += chunks.len() as u64;
        Ok(())
    }

    fn truncate(&mut self, length: u64) {
        let _ = self.file.get().and_then(|file| file.set_len(length));
    }

    fn rotate(&mut self, recorder: &Recorder) -> io::Result<()> {
        let Some(rotation) = &mut self.rotation else {
            return Ok(());
        };
        // If the process dies now, its journal shows that no segment has followed.
        self.encoder.record(&Record::End(End {
            continues: true,
            ..end_now()
        }));
        let ending = self.encoder.finish();
        let length = self.length + ending.len() as u64;
        let _ = (self.file.get()).and_then(|file| file.write_all_at(ending, self.length));
        self.encoder.clear();
        let rotated = rotation.rotate(length, self.counts, now_ns());
        if rotation.exceeds_size() {
            let text = "the capture outgrows the size of --keep, because every segment repeats the \
                        names of all kernels that ever ran";
            recorder.notice(text.into());
        }
        let (file, length) = rotated.inspect_err(|_| self.truncate(self.length))?;
        (self.file, self.length) = (OwnFile::new(file, self.path().into())?, length);
        Ok(())
    }

    /// The counts with which a capture ends: what it does not hold was filtered or dropped.
    fn last_counts(recorder: &Recorder, seen: u64, recorded: u64, unfinished: u64) -> Counts {
        let unrecorded = seen.saturating_sub(recorded + unfinished);
        let filtered = recorder.filtered().min(unrecorded);
        Counts {
            seen,
            filtered,
            recorded,
            // This includes one that another thread is submitting as the process exits.
            dropped: unrecorded - filtered,
            unseen_packets: recorder.unseen_packets(),
        }
    }

    fn write_with(&mut self, recorder: &Recorder, counts: Counts, end: Option<End>) {
        self.reopen();
        let mut body_end = None;
        if let Some(tail) = &mut self.tail {
            body_end = Some(self.length + self.encoder.finish().len() as u64);
            tail.totals
                .iter()
                .for_each(|totals| self.encoder.record(totals));
        }
        self.encoder.record(&counts.into());
        if let Some(end) = end {
            self.encoder.record(&end.into());
        }
        let added = std::mem::take(&mut self.added);
        let written = self.write();
        self.closed = written && end.is_some();
        if written {
            if let Some((tail, body_end)) = self.tail.as_mut().zip(body_end) {
                tail.is_stale = false;
                // The last tail may have been longer.
                self.truncate(self.length);
                self.length = body_end;
            }
            (self.counts, self.written_ns) = (counts, now_ns());
            self.written.finished += added.finished;
            self.written.unfinished += added.unfinished;
        } else {
            // What is in flight at the end stays in the journal.
            let unfinished = if end.is_some() { 0 } else { added.unfinished };
            recorder.lose(added.finished + unfinished, Loss::WriteFailed);
            recorder.lose_events(added.events);
        }
    }
}

impl Output for CaptureFile {
    fn record(&mut self, record: Record) {
        if !matches!(record, Record::Totals(_)) {
            if let Some(record) = self.limit.record(self.size(), record) {
                self.keep(record);
            }
        } else if let Some(tail) = self.tail() {
            (tail.totals, tail.is_stale) = (Some(record), true);
        } else {
            // While writes fail these keep coming, and only the last holds.
            self.records
                .retain(|earlier| !matches!(earlier, Record::Totals(_)));
            self.keep(record);
        }
    }

    fn counters(&mut self, values: CounterValues) {
        self.is_counted = self
            .limit
            .admits(self.size() + size_of_val(&*values.values) as u64);
        if self.is_counted {
            self.encoder.record(&values.into());
        }
    }

    fn event(&mut self, event: &Event) {
        let text = match event {
            Event::Marker(marker) => marker.text.len() as u64,
            _ => 0,
        };
        if self.limit.admits(self.size() + text) {
            self.encoder.event(event);
            self.added.events += 1;
            if let Some(rotation) = &mut self.rotation {
                rotation.event(event);
            }
        } else {
            self.refused_events += 1;
        }
    }

    fn dispatch(&mut self, dispatch: &Dispatch) {
        if !std::mem::take(&mut self.is_counted) && !self.limit.admits(self.size()) {
            let Some(needed) = self.limit.dispatch(self.size(), dispatch) else {
                self.refused_dispatches += 1;
                return;
            };
            needed.into_iter().for_each(|record| self.keep(record));
        }
        self.encoder.dispatch(dispatch);
        self.added.count(dispatch);
        if let Some(rotation) = &mut self.rotation {
            rotation.dispatch(dispatch);
        }
    }

    fn finished(&mut self, dispatches: &[&Dispatch]) {
        if self.is_counted || !self.limit.has_room_for(self.size(), dispatches.len()) {
            return dispatches
                .iter()
                .for_each(|dispatch| self.dispatch(dispatch));
        }
        self.added.finished += dispatches.len() as u64;
        // They mostly come in order of address.
        let prefetch = |dispatch: &&Dispatch| {
            prefetch_after::<1024, _>(*dispatch);
            prefetch_after::<1088, _>(*dispatch);
        };
        self.encoder
            .dispatches(dispatches.iter().copied().inspect(prefetch));
        if let Some(rotation) = &mut self.rotation {
            rotation.finished(dispatches);
        }
    }

    fn dispatches_per_write(&self) -> usize {
        // One write must not take a small segment far past its size.
        let bytes = self.rotation.as_ref().map(Rotation::segment_bytes);
        (bytes.unwrap_or(u64::MAX) / 48).min(8192) as usize
    }

    fn between_batches(&mut self, recorder: &Recorder) {
        let is_due = |rotation: &mut Rotation| rotation.is_due(self.length, now_ns());
        if self.is_closed_for_now || !self.rotation.as_mut().is_some_and(is_due) {
            return;
        }
        self.flush(recorder);
        // Records that could not be written would be in the new segment twice.
        if self.records.is_empty()
            && let Err(error) = quietly(|| self.rotate(recorder))
        {
            recorder.notice(format!(
                "the capture outgrew --keep for a time, since no new segment could be made: {error}"
            ));
        }
    }

    fn flush(&mut self, recorder: &Recorder) {
        self.count_refused(recorder);
        let counts = Counts {
            dropped: recorder.dropped(),
            filtered: recorder.filtered(),
            recorded: self.written.finished + self.added.finished,
            seen: recorder.seen(),
            unseen_packets: recorder.unseen_packets(),
        };
        let has_only_filtered = counts.filtered != self.counts.filtered
            && now_ns() - self.written_ns < PAUSED_WRITE_NS
            && (counts.recorded, counts.dropped) == (self.counts.recorded, self.counts.dropped);
        if (counts != self.counts && !has_only_filtered)
            || !self.records.is_empty()
            || self.tail.as_ref().is_some_and(|tail| tail.is_stale)
            || self.added.unfinished + self.added.events > 0
        {
            self.write_with(recorder, counts, None);
        }
    }

    fn close(&mut self, recorder: &Recorder, seen: u64) {
        self.count_refused(recorder);
        let recorded = self.written.finished + self.added.finished;
        let unfinished = self.written.unfinished + self.added.unfinished;
        let counts = Self::last_counts(recorder, seen, recorded, unfinished);
        self.write_with(recorder, counts, Some(end_now()));
    }

    fn close_for_now(&mut self, recorder: &Recorder, seen: u64, left: &[Dispatch], open: &[Event]) {
        self.flush(recorder);
        // The journal must then supply what could not be written.
        if !self.records.is_empty() {
            return;
        }
        let (mut ending, mut tally) = (Encoder::default(), self.written);
        if let Some(tail) = &self.tail {
            tail.totals.iter().for_each(|totals| ending.record(totals));
        } else {
            for dispatch in left {
                ending.dispatch(dispatch);
                tally.count(dispatch);
            }
            open.iter().for_each(|range| ending.event(range));
        }
        ending.record(&Self::last_counts(recorder, seen, tally.finished, tally.unfinished).into());
        ending.record(&end_now().into());
        let chunks = ending.finish();
        self.is_closed_for_now = true;
        match quietly(|| self.file.get()?.write_all_at(chunks, self.length)) {
            Ok(()) => self.truncate(self.length + chunks.len() as u64),
            Err(_) => self.reopen(),
        }
    }

    fn reopen(&mut self) {
        if std::mem::take(&mut self.is_closed_for_now) {
            self.truncate(self.length);
            if let Some(tail) = &mut self.tail {
                tail.is_stale = true;
            }
        }
    }

    fn is_closed(&self) -> bool {
        self.closed
    }
}
