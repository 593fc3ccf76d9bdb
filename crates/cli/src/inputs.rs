//! Finds the captures that the user means. Files are recognised by content.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use hsaprof_capture::{self as capture, EXTENSION, Process};

pub struct Found {
    pub path: PathBuf,
    /// `None` if the file was cut before the end of its first record.
    pub process: Option<Process>,
}

pub struct Inputs {
    pub captures: Vec<PathBuf>,
    pub warnings: Vec<String>,
    /// Whether a directory held something that may be a capture, and could not be read.
    pub has_unreadable: bool,
}

/// Each input is added up with the others, but a directory gives only its newest run unless
/// `all_runs` is set. A capture that is named twice, or was copied, counts once.
pub fn resolve(inputs: &[PathBuf], all_runs: bool) -> Result<Inputs> {
    let mut warnings = Vec::new();
    let mut all = Vec::new();
    let mut has_unreadable = false;
    for input in inputs {
        let metadata =
            fs::metadata(input).with_context(|| format!("cannot read {}", input.display()))?;
        if metadata.is_file() {
            let process = capture::read_process(input)?;
            let path = input.clone();
            all.push(Found { path, process });
            continue;
        } else if !metadata.is_dir() {
            bail!(
                "{}: not a file or a directory; save the capture first",
                input.display()
            );
        }
        let mut unreadable = Vec::new();
        let mut found = search(input, true, &mut unreadable)?;
        match (&found[..], unreadable.first()) {
            ([], Some(cause)) => bail!("{cause}"),
            ([], None) => bail!(
                "{}: no capture here; `hsaprof run -d DIR` writes them",
                input.display()
            ),
            _ => has_unreadable |= !unreadable.is_empty(),
        }
        warnings.extend(unreadable.iter().map(|cause| format!("skipped: {cause}")));
        if !all_runs && let older @ 1.. = keep_newest_run(&mut found) {
            warnings.push(format!(
                "{} holds {} runs, and only the newest was read; --all-runs adds them up",
                input.display(),
                older + 1
            ));
        }
        all.extend(found);
    }
    let captures = without_copies(all, &mut warnings);
    Ok(Inputs {
        captures,
        warnings,
        has_unreadable,
    })
}

/// The captures in `directory`, by name. Links to directories are not followed.
pub fn search(directory: &Path, recurse: bool, unreadable: &mut Vec<String>) -> Result<Vec<Found>> {
    let mut entries = fs::read_dir(directory)
        .and_then(Iterator::collect::<Result<Vec<_>, _>>)
        .with_context(|| format!("cannot list {}", directory.display()))?;
    entries.sort_by_key(fs::DirEntry::file_name);
    let mut found = Vec::new();
    for entry in entries {
        let path = entry.path();
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            match recurse.then(|| search(&path, true, unreadable)) {
                Some(Ok(more)) => found.extend(more),
                Some(Err(error)) => unreadable.push(format!("{error:#}")),
                None => {}
            }
        } else if path.is_file() {
            let is_named_so = path.extension().is_some_and(|ending| ending == EXTENSION);
            match capture::read_process(&path) {
                Ok(process) => found.push(Found { path, process }),
                Err(capture::Error::NotACapture { .. }) if !is_named_so => {}
                Err(error) => unreadable.push(error.to_string()),
            }
        }
    }
    Ok(found)
}

/// Returns how many other runs there were. A file that does not say its run is kept.
fn keep_newest_run(found: &mut Vec<Found>) -> usize {
    let processes = || found.iter().filter_map(|found| found.process.as_ref());
    let runs = BTreeSet::from_iter(processes().map(|process| &process.run_id)).len();
    let newest = processes()
        .max_by_key(|process| process.start_unix_ns)
        .cloned()
        .unwrap_or_default();
    found.retain(|found| {
        (found.process.as_ref()).is_none_or(|process| process.run_id == newest.run_id)
    });
    runs.saturating_sub(1)
}

/// Of several copies the longest is read, since the others may be from before the end.
fn without_copies(mut all: Vec<Found>, warnings: &mut Vec<String>) -> Vec<PathBuf> {
    all.sort_by_cached_key(|found| {
        std::cmp::Reverse(fs::metadata(&found.path).map_or(0, |file| file.len()))
    });
    let mut kept = BTreeMap::new();
    for Found { path, process } in all {
        let identity = process
            .map(|it| (it.hostname, it.pid, it.capture_id))
            .ok_or_else(|| path.clone());
        let first = kept.entry(identity).or_insert_with(|| path.clone());
        if fs::canonicalize(&first).ok() != fs::canonicalize(&path).ok() {
            warnings.push(format!(
                "skipped: {} is a copy of {}",
                path.display(),
                first.display()
            ));
        }
    }
    kept.into_values().collect()
}
