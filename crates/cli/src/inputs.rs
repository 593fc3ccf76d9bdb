//! Finds the captures that a run left. Files are recognised by content.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use hsaprof_capture::{self as capture, EXTENSION, Process};

pub struct Found {
    pub path: PathBuf,
    /// `None` if the file was cut before the end of its first record.
    pub process: Option<Process>,
}

/// The captures in `directory`, by name.
pub fn search(directory: &Path, unreadable: &mut Vec<String>) -> Result<Vec<Found>> {
    let mut entries = fs::read_dir(directory)
        .and_then(Iterator::collect::<Result<Vec<_>, _>>)
        .with_context(|| format!("cannot list {}", directory.display()))?;
    entries.sort_by_key(fs::DirEntry::file_name);
    let mut found = Vec::new();
    for entry in entries {
        let path = entry.path();
        if path.is_file() {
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
