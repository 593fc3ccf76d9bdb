//! The capture file of this process.
//!
//! When a write fails, as on a full disk, its dispatches are dropped and counted, and the program
//! runs on. Other records wait for the next write, since later dispatches refer to them.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use hsaprof_capture::files::create_numbered;
use hsaprof_capture::tracing::Event;
use hsaprof_capture::{
    CounterValues, Counts, Dispatch, EXTENSION, Encoder, End, Process, Record, file_header,
};

use super::Output;
use crate::os::{now_ns, quietly, say};
use crate::recorder::{Loss, Recorder};
use crate::trace;

pub struct CaptureFile {
    file: File,
    path: PathBuf,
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
    has_failed: bool,
}

#[derive(Clone, Copy, Default)]
struct Tally {
    finished: u64,
    unfinished: u64,
    events: u64,
}

impl CaptureFile {
    pub fn create(directory: &Path, process: &Process) -> Result<Self, String> {
        let stem = format!("{}-{}", process.hostname.replace('/', "_"), process.pid);
        let (file, path) = fs::create_dir_all(directory)
            .and_then(|()| create_numbered(directory, &stem, &format!(".{EXTENSION}")))
            .map_err(|error| {
                format!(
                    "cannot create a capture in {}: {error}",
                    directory.display()
                )
            })?;
        Ok(Self {
            file,
            path,
            length: 0,
            encoder: Encoder::default(),
            records: Vec::new(),
            added: Tally::default(),
            written: Tally::default(),
            counts: Counts::default(),
            closed: false,
            has_failed: false,
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Writes the first record at once: it leads readers to the journal.
    pub fn begin(&mut self, process: Process) {
        self.record(process.into());
        self.write();
    }

    /// False if what the encoder held could not be written.
    fn write(&mut self) -> bool {
        let result = quietly(|| self.append());
        self.encoder.clear();
        let Err(error) = result else {
            self.records.clear();
            return true;
        };
        // Part of it may be in the file, and would then be counted twice.
        let _ = self.file.set_len(self.length);
        (self.records.iter()).for_each(|record| self.encoder.record(record));
        if !std::mem::replace(&mut self.has_failed, true) {
            let path = self.path.display();
            say(&format!(
                "cannot write {path}: {error}; records are dropped while that lasts"
            ));
        }
        false
    }

    fn append(&mut self) -> io::Result<()> {
        if self.length == 0 {
            self.file.write_all_at(&file_header(), 0)?;
            self.length = file_header().len() as u64;
        }
        let chunks = self.encoder.finish();
        self.file.write_all_at(chunks, self.length)?;
        self.length += chunks.len() as u64;
        Ok(())
    }

    fn write_with(&mut self, recorder: &Recorder, counts: Counts, end: Option<End>) {
        self.encoder.record(&counts.into());
        if let Some(end) = end {
            self.encoder.record(&end.into());
        }
        let added = std::mem::take(&mut self.added);
        let written = self.write();
        self.closed = written && end.is_some();
        if written {
            self.counts = counts;
            self.written.finished += added.finished;
            self.written.unfinished += added.unfinished;
        } else {
            recorder.lose(added.finished + added.unfinished, Loss::WriteFailed);
            trace::lose(added.events);
        }
    }
}

impl Output for CaptureFile {
    fn record(&mut self, record: Record) {
        self.encoder.record(&record);
        // While writes fail these keep coming, and only the last holds.
        if let Record::Totals(_) = record {
            (self.records).retain(|earlier| !matches!(earlier, Record::Totals(_)));
        }
        self.records.push(record);
    }

    fn counters(&mut self, values: CounterValues) {
        self.encoder.record(&values.into());
    }

    fn event(&mut self, event: &Event) {
        self.encoder.event(event);
        self.added.events += 1;
    }

    fn dispatch(&mut self, dispatch: &Dispatch) {
        self.encoder.dispatch(dispatch);
        match dispatch.duration_ns() {
            Some(_) => self.added.finished += 1,
            None => self.added.unfinished += 1,
        }
    }

    fn dispatches_per_write(&self) -> usize {
        8192
    }

    fn flush(&mut self, recorder: &Recorder) {
        let counts = Counts {
            dropped: recorder.dropped(),
            filtered: recorder.filtered(),
            recorded: self.written.finished + self.added.finished,
            seen: recorder.seen(),
        };
        if counts != self.counts
            || !self.records.is_empty()
            || self.added.unfinished + self.added.events > 0
        {
            self.write_with(recorder, counts, None);
        }
    }

    fn close(&mut self, recorder: &Recorder, seen: u64) {
        let recorded = self.written.finished + self.added.finished;
        let unfinished = self.written.unfinished + self.added.unfinished;
        let unrecorded = seen.saturating_sub(recorded + unfinished);
        let filtered = recorder.filtered().min(unrecorded);
        let counts = Counts {
            seen,
            filtered,
            recorded,
            // This includes one that another thread is submitting as the process exits.
            dropped: unrecorded - filtered,
        };
        let end = End {
            end_ns: now_ns(),
            ..End::default()
        };
        self.write_with(recorder, counts, Some(end));
    }

    fn is_closed(&self) -> bool {
        self.closed
    }
}
