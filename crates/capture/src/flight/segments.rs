//! Names the segments of a capture, and opens them while they may be replaced.

use std::path::{Path, PathBuf};

use crate::chunk::{Chunks, Piece};
use crate::decode::{Item, decode};
use crate::{EXTENSION, Error, Process, Record};

/// The name that the segment in `head` gets when the next takes its place.
pub(super) fn part_path(head: &Path, number: u64) -> PathBuf {
    head.with_extension(format!("part{number:06}.{EXTENSION}"))
}

/// Where the segment that is to replace `head` is prepared. Readers pass over such names.
pub(crate) fn next_path(head: &Path) -> PathBuf {
    let stem = head.file_stem().unwrap_or_default().to_string_lossy();
    head.with_file_name(format!(".hsaprof-next-{stem}"))
}

/// The name of the newest segment, if `path` is named as an older one.
pub fn head_of(path: &Path) -> Option<PathBuf> {
    let name = path.file_name()?.to_str()?;
    let numbered = name.strip_suffix(EXTENSION)?.strip_suffix('.')?;
    let (stem, number) = numbered.rsplit_once(".part")?;
    number.parse::<u64>().ok()?;
    Some(path.with_file_name(format!("{stem}.{EXTENSION}")))
}

/// A file that stays readable whatever happens to its name.
pub(crate) struct OpenSegment {
    pub(crate) path: PathBuf,
    /// At its start.
    pub(crate) chunks: Chunks,
    pub(crate) process: Option<Process>,
    pub(crate) number: u64,
    pub(crate) start_ns: u64,
}

impl OpenSegment {
    pub(crate) fn open(path: &Path) -> Result<Self, Error> {
        let mut chunks = Chunks::open(path)?;
        let (mut process, mut place) = (None, (0, 0));
        let start = chunks.offset();
        if let Piece::Chunk { payload, .. } = chunks.next().map_err(Error::io(path))? {
            // Whoever reads the rest reports what is wrong with it.
            let _ = decode(payload, |item| match item {
                Item::Record(Record::Process(found)) => process = Some(found),
                Item::Record(Record::Segment(found)) => place = (found.number, found.start_ns),
                _ => {}
            });
        }
        chunks.continue_at(start);
        Ok(Self {
            path: path.into(),
            chunks,
            process,
            number: place.0,
            start_ns: place.1,
        })
    }

    pub(crate) fn capture_id(&self) -> Option<u64> {
        self.process.as_ref().map(|process| process.capture_id)
    }

    /// Oldest first: this one, and before it each that is still there, for as long as its successor
    /// `wants_earlier`. Segments go oldest first, so none is ever missing in between.
    pub(crate) fn with_earlier(self, wants_earlier: impl Fn(&Self) -> bool) -> Vec<Self> {
        let head = head_of(&self.path).unwrap_or_else(|| self.path.clone());
        let mut all = vec![self];
        while let Some(later) = all.last().filter(|later| wants_earlier(later))
            && let Some(number) = later.number.checked_sub(1)
            && let Ok(earlier) = Self::open(&part_path(&head, number))
            && (earlier.capture_id(), earlier.number) == (later.capture_id(), number)
        {
            all.push(earlier);
        }
        all.reverse();
        all
    }
}
