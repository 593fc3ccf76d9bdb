//! `dispatch[...]` lines, on standard output or in a results file. Losses go to stderr.

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::{Path, PathBuf};

use hsaprof_capture::line::{Formatter, create_results_file};
use hsaprof_capture::{Catalog, CounterValues, Dispatch, Process, Record};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::{FileType, OFlags, fcntl_setfl, fstat};
use rustix::io::Errno;

use super::Output;
use crate::record::recorder::{Loss, Recorder};
use crate::sys::mode;
use crate::sys::os::{OwnFile, say, with_stdout};

pub struct Lines {
    catalog: Catalog,
    formatter: Formatter,
    text: Vec<u8>,
    directory: Option<PathBuf>,
    /// Made for the first line, so that a process without kernels leaves no file.
    file: Option<OwnFile>,
    unfinished: u64,
    /// What to say at the end, by the cause for which kernels have no counters.
    uncounted: BTreeMap<String, String>,
    dropped_before: u64,
}

impl Lines {
    pub fn new(process: Process, directory: Option<&Path>) -> Self {
        let mut catalog = Catalog::default();
        catalog.process = process;
        Self {
            catalog,
            formatter: Formatter::default(),
            text: Vec::new(),
            directory: directory.map(Path::to_owned),
            file: None,
            unfinished: 0,
            uncounted: BTreeMap::new(),
            dropped_before: 0,
        }
    }

    /// Takes what it writes off the front of `text`.
    fn write(&mut self, text: &mut &[u8]) -> io::Result<()> {
        while !text.is_empty() {
            self.write_some(text)?;
        }
        Ok(())
    }

    fn write_some(&mut self, text: &mut &[u8]) -> io::Result<()> {
        let Some(directory) = &self.directory else {
            return with_stdout(|stdout| write_some(stdout, text));
        };
        let file = match self.file.take() {
            Some(file) => file,
            None => {
                fs::create_dir_all(directory)?;
                let (file, path) = create_results_file(directory, self.catalog.process.pid)?;
                fcntl_setfl(&file, OFlags::APPEND)?;
                OwnFile::new(file, path)?
            }
        };
        write_some(self.file.insert(file).get()?.as_fd(), text)
    }
}

impl Output for Lines {
    fn record(&mut self, record: Record) {
        match record {
            Record::Queue(_) | Record::Kernel(_) | Record::CounterSet(_) => {
                self.catalog.add(record);
            }
            Record::Uncounted(uncounted) => {
                self.uncounted
                    .insert(uncounted.cause.clone(), uncounted.notice());
            }
            _ => {}
        }
    }

    fn counters(&mut self, values: CounterValues) {
        self.catalog.add(values.into());
    }

    fn dispatch(&mut self, dispatch: &Dispatch) {
        match dispatch.duration_ns() {
            _ if mode::has_client() => {}
            Some(_) => self
                .formatter
                .write(&self.catalog, dispatch, &mut self.text),
            None => self.unfinished += 1,
        }
    }

    /// Few enough for the text to stay in the cache, and for a slow terminal not to look stalled.
    fn dispatches_per_write(&self) -> usize {
        256
    }

    fn flush(&mut self, recorder: &Recorder) {
        let mut text = std::mem::take(&mut self.text);
        let mut rest = &text[..];
        if let Err(error) = self.write(&mut rest) {
            let place = self.directory.as_deref().unwrap_or("stdout".as_ref());
            recorder.notice(format!(
                "cannot write lines to {}: {error}",
                place.display()
            ));
            let lines = rest.split(|&byte| byte == b'\n');
            let dispatches = lines.filter(|line| !line.is_empty() && !line.starts_with(b"  "));
            recorder.lose(dispatches.count() as u64, Loss::WriteFailed);
        }
        text.clear();
        self.text = text;
    }

    fn close(&mut self, recorder: &Recorder, seen: u64) {
        self.flush(recorder);
        let (unfinished, dropped) = (std::mem::take(&mut self.unfinished), recorder.dropped());
        for notice in std::mem::take(&mut self.uncounted).values() {
            say(notice);
        }
        if unfinished > 0 {
            say(&format!(
                "{unfinished} of {seen} dispatches did not finish, and have no line"
            ));
        }
        if std::mem::replace(&mut self.dropped_before, dropped) != dropped {
            say(&format!("{dropped} of {seen} dispatches were dropped"));
        }
        if let unseen @ 1.. = recorder.unseen_packets() {
            say(&format!("{unseen} packets may have run kernels unseen"));
        }
    }

    fn is_closed(&self) -> bool {
        self.text.is_empty()
    }
}

/// Writes at least one line, and ends at the end of one.
fn write_some(file: BorrowedFd, text: &mut &[u8]) -> io::Result<()> {
    // Only a short write to a pipe or a terminal neither blocks nor mixes with another process's.
    let is_file = FileType::from_raw_mode(fstat(file)?.st_mode) == FileType::RegularFile;
    let is_newline = |&byte: &u8| byte == b'\n';
    let last = text
        .get(..libc::PIPE_BUF)
        .filter(|_| !is_file)
        .and_then(|piece| {
            piece
                .iter()
                .rposition(is_newline)
                .or_else(|| text.iter().position(is_newline))
        });
    let left = last.map_or(0, |last| text.len() - last - 1);
    while text.len() > left {
        match rustix::io::write(file, &text[..text.len() - left]) {
            Ok(written) => *text = &text[written..],
            Err(Errno::INTR) => {}
            Err(Errno::AGAIN) => drop(poll(&mut [PollFd::new(&file, PollFlags::OUT)], None)),
            Err(error) => return Err(error.into()),
        }
    }
    Ok(())
}
