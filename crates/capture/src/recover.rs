//! Moves what a dead process left in its journal into its capture, which then stands alone.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::fs::{FlockOperation, fcntl_lock};

use crate::flight::segments::{OpenSegment, next_path};
use crate::journal::{self, Snapshot};
use crate::reader::{Scan, scan};
use crate::{Counts, Encoder, End, Error, Process, SizeLimit, file_header, read_process};

/// How long the journal of another run is left to that run's launcher.
const GRACE: Duration = Duration::from_secs(10 * 60);
/// How long a journal is kept for a capture that has moved, and can still lead readers to it.
const ORPHAN_LIFE: Duration = Duration::from_secs(24 * 60 * 60);

/// Completes the captures of the dead processes of a run on this host, and removes their journals.
/// Also tidies up after older runs whose launcher was killed. Returns the errors of this run.
pub fn recover_run(run_id: &str) -> Vec<Error> {
    recover(journal::list(), run_id)
}

/// The same for one process.
pub fn recover_process(process: &Process) -> Result<(), Error> {
    let path = OsStr::from_bytes(&process.journal_path).into();
    recover([path], &process.run_id).pop().map_or(Ok(()), Err)
}

fn recover(journals: impl IntoIterator<Item = PathBuf>, run_id: &str) -> Vec<Error> {
    let mut errors = Vec::new();
    for path in journals {
        let Ok(file) = File::options().read(true).write(true).open(&path) else {
            continue;
        };
        let age = file.metadata().and_then(|file| file.modified()).ok();
        let age = age.and_then(|time| time.elapsed().ok()).unwrap_or_default();
        let is_ours = journal::read_process(&file).is_some_and(|process| process.run_id == run_id);
        // The owner holds this lock for life. It also keeps two launchers apart.
        let lock = || fcntl_lock(&file, FlockOperation::NonBlockingLockExclusive).is_ok();
        if !((is_ours || age > GRACE) && lock() && path.exists()) {
            continue;
        }
        let result = Snapshot::read(&file, false).map_or(Ok(false), complete_capture);
        if matches!(result, Ok(true)) || age > ORPHAN_LIFE {
            let _ = fs::remove_file(&path);
        }
        errors.extend(result.err().filter(|_| is_ours));
    }
    errors
}

/// False if the capture is no longer where it was written.
fn complete_capture(mut journal: Snapshot) -> Result<bool, Error> {
    let Some(capture_path) = journal.capture_path.take().filter(|path| path.is_file()) else {
        return Ok(false);
    };
    // On a full disk the capture may lack even its first record.
    let process = read_process(&capture_path)?;
    if process.is_some_and(|process| Some(process.capture_id) != journal.capture_id) {
        return Ok(false);
    }

    // The process may have died as it was starting a segment.
    let _ = fs::remove_file(next_path(&capture_path));
    let Scan {
        mut capture,
        torn_at,
    } = scan(
        vec![OpenSegment::open(&capture_path)?],
        |_, dispatch| {
            journal.dispatches.remove(&dispatch.id);
        },
        |_, _| {},
    )?;
    if capture.lacks_part_of(&journal) {
        let mut encoder = Encoder::default();
        let mut limit = SizeLimit::new(capture.catalog.process.max_size);
        let length = torn_at.or(fs::metadata(&capture_path).ok().map(|file| file.len()));
        let length = length.unwrap_or(0);
        for record in journal.records {
            if capture.catalog.add(record.clone())
                && let Some(record) = limit.record(length + encoder.size(), record)
            {
                encoder.record(&record);
            }
        }
        let mut refused = 0;
        for dispatch in journal.dispatches.values() {
            let Some(needed) = limit.dispatch(length + encoder.size(), dispatch) else {
                refused += 1;
                continue;
            };
            needed.iter().for_each(|record| encoder.record(record));
            capture.count(dispatch);
            encoder.dispatch(dispatch);
        }
        capture.raise_counts(&journal.counts);
        // The process may have counted some of them before it died.
        capture.dropped += capture.missing().min(refused);
        if limit.is_full() && capture.catalog.add(SizeLimit::notice()) {
            encoder.record(&SizeLimit::notice());
        }
        let counts = Counts {
            seen: capture.seen,
            recorded: capture.finished + capture.aged_out,
            dropped: capture.dropped,
            filtered: capture.filtered,
            unseen_packets: capture.unseen_packets,
        };
        encoder.record(&counts.into());
        if capture.catalog.tracing.dropped < journal.dropped_events {
            capture.catalog.tracing.dropped = journal.dropped_events;
            encoder.record(&capture.catalog.tracing.into());
        }
        let end = End {
            recovered: true,
            ..End::default()
        };
        encoder.record(&end.into());
        append(&capture_path, torn_at, encoder.finish()).map_err(Error::io(&capture_path))?;
    }
    Ok(true)
}

/// A write that death interrupted is cut off first. The journal still has what it held.
fn append(path: &Path, torn_at: Option<u64>, chunks: &[u8]) -> std::io::Result<()> {
    let mut file = File::options().append(true).open(path)?;
    if let Some(length) = torn_at {
        file.set_len(length)?;
    }
    if file.metadata()?.len() == 0 {
        file.write_all(&file_header())?;
    }
    file.write_all(chunks)
}
