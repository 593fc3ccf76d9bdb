//! Reads each record once where a directory has both the files of single processes and the file
//! that the launcher joined. That one may be older than some of them, or cut off.

use std::io::{BufRead, Read};

use rustc_hash::FxHashSet;

use super::Kind;
use crate::limits;
use crate::source::Source;
use hsaprof_model::InFile;
use hsaprof_model::Result;

/// A file to scan.
pub struct Selected {
    pub source: Source,
    /// Its lines that are read from another file.
    pub(super) repeats: FxHashSet<Vec<u8>>,
}

impl From<Source> for Selected {
    fn from(source: Source) -> Self {
        Self {
            source,
            repeats: FxHashSet::default(),
        }
    }
}

/// The files of one directory in the order to read them, less those that another one repeats.
pub fn select(mut files: Vec<Source>) -> Result<Vec<Selected>> {
    let kind = |file: &Source| Kind::of(&file.name());
    files.sort_by_cached_key(|file| (kind(file), file.name(), file.path().to_owned()));
    // A file and its gzipped copy.
    files.dedup_by_key(|file| file.name());
    let mut selected = Vec::new();
    for same in
        files.chunk_by(|a, b| kind(a).map(|(kind, _)| kind) == kind(b).map(|(kind, _)| kind))
    {
        match same {
            [parts @ .., joined] if kind(joined).is_some_and(|(_, is_joined)| is_joined) => {
                selected.extend(with_missing_parts(joined, parts)?);
            }
            _ => selected.extend(same.iter().cloned().map(Selected::from)),
        }
    }
    Ok(selected)
}

/// A part is in `joined` if its first and its last record are.
fn with_missing_parts(joined: &Source, parts: &[Source]) -> Result<Vec<Selected>> {
    let ends = parts.iter().map(ends).collect::<Result<Vec<_>>>()?;
    let mut absent: FxHashSet<_> = ends.iter().flatten().map(Vec::as_slice).collect();
    if !absent.is_empty() {
        for_each_record(joined, |line, _| _ = absent.remove(line))?;
    }
    let mut selected = vec![Selected::from(joined.clone())];
    for (part, ends) in parts.iter().zip(&ends) {
        let missing = ends
            .iter()
            .filter(|line| absent.contains(&line[..]))
            .count();
        if (1..ends.len()).contains(&missing) {
            for_each_record(part, |line, _| _ = selected[0].repeats.insert(line.into()))?;
        }
        if missing > 0 {
            selected.push(part.clone().into());
        }
    }
    Ok(selected)
}

/// The first record and the last whole one. Empty if there are none.
fn ends(part: &Source) -> Result<Vec<Vec<u8>>> {
    let mut ends = Vec::<Vec<u8>>::new();
    for_each_record(part, |line, is_whole| match &mut ends[..] {
        [] => ends = vec![line.into(); 2],
        [.., last] if is_whole => line.clone_into(last),
        _ => {}
    })?;
    Ok(ends)
}

/// Gives each line that starts as a record does, without blanks around it, and whether it ends.
fn for_each_record(source: &Source, mut visit: impl FnMut(&[u8], bool)) -> Result<()> {
    let (mut stream, mut bytes) = (source.open()?, Vec::new());
    loop {
        bytes.clear();
        let mut limited = stream.by_ref().take(limits::LINE_BYTES as u64);
        if limited
            .read_until(b'\n', &mut bytes)
            .in_file(source.path())?
            == 0
        {
            return Ok(());
        }
        let line = bytes.trim_ascii();
        if line.first().is_some_and(u8::is_ascii_digit) || line.starts_with(b"dispatch[") {
            visit(line, bytes.ends_with(b"\n"));
        }
    }
}
