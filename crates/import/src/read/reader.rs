//! What a format supplies so that it can be found and read.

use crate::source::Source;
use crate::sqlite::Database;
use crate::{Context, Process, Result};

pub(crate) struct Reader {
    /// For messages, such as `rocprofv3 CSV`.
    pub(crate) name: &'static str,
    /// `None` for a file of another format. A file of this format with a fault is claimed, so that
    /// `read` can name the fault.
    pub(crate) recognise: fn(&Probe) -> Option<Claim>,
    /// Reads the files of one group, which are sorted by name. It may leave a process's `guid` and
    /// `source` empty, and its counter values in any order.
    pub(crate) read: fn(&[Source], &Context) -> Result<Vec<Process>>,
}

/// What there is to recognise a file by.
pub(crate) struct Probe<'a> {
    pub(crate) source: &'a Source,
    /// The start of the content, which may stop in the middle of a line.
    pub(crate) head: &'a [u8],
    /// If it is an SQLite file.
    pub(crate) database: Option<&'a Database>,
}

pub(crate) enum Claim {
    /// It is read by itself.
    Alone,
    /// It is read with the files of its directory that this reader gives the same key.
    Group(String),
    /// It is of this format, but holds no events, as statistics do not. In a directory it is passed
    /// over; by itself it is refused for this reason.
    NoEvents(&'static str),
}
