//! Moves what a dead process left in its journal into its capture, which then stands alone.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use rustix::fs::{FlockOperation, fcntl_lock};

use crate::journal::Snapshot;
use crate::reader::{Scan, scan};
use crate::{Counts, Encoder, End, Error, file_header, read_process};

/// Completes the capture that the journal at `path` belongs to, and removes the journal.
///
/// Nothing changes, and the result is false, if the process still runs or its capture is no longer
/// where it was written. On an error the journal stays, so readers still find its records.
pub fn recover(path: &Path) -> Result<bool, Error> {
    let Ok(file) = File::options().read(true).write(true).open(path) else {
        return Ok(false);
    };
    // The lock also keeps two launchers from recovering the same journal.
    let journal = fcntl_lock(&file, FlockOperation::NonBlockingLockExclusive)
        .ok()
        .and_then(|()| Snapshot::read(&file, false));
    let Some(mut journal) = journal else {
        return Ok(false);
    };
    let Some(capture_path) = journal.capture_path.take().filter(|path| path.is_file()) else {
        return Ok(false);
    };
    // On a full disk the capture may lack even its first record.
    let process = read_process(&capture_path)?;
    if process.is_some_and(|process| Some(process.capture_id) != journal.capture_id) {
        return Ok(false);
    }

    let Scan {
        mut capture,
        torn_at,
    } = scan(&capture_path, |_, dispatch| {
        journal.dispatches.remove(&dispatch.id);
    })?;
    if capture.lacks_part_of(&journal) {
        let mut encoder = Encoder::default();
        for record in journal.records {
            if capture.catalog.add(record.clone()) {
                encoder.record(&record);
            }
        }
        for dispatch in journal.dispatches.values() {
            capture.count(dispatch);
            encoder.dispatch(dispatch);
        }
        capture.raise_counts(journal.seen, journal.dropped);
        let counts = Counts {
            seen: capture.seen,
            recorded: capture.finished,
            dropped: capture.dropped,
        };
        encoder.record(&counts.into());
        let end = End {
            recovered: true,
            ..End::default()
        };
        encoder.record(&end.into());
        append(&capture_path, torn_at, encoder.finish()).map_err(Error::io(&capture_path))?;
    }
    fs::remove_file(path).map_err(Error::io(path))?;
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
