//! Our own captures.

use std::path::Path;

use hsaprof_capture::tracing::Event;
use hsaprof_capture::{self as capture, Catalog};

use super::{Claim, Probe, Reader};
use crate::source::Source;
use crate::{Context, Error, Process, Result};

pub(super) const READER: Reader = Reader {
    name: "hsaprof capture",
    recognise,
    read,
};

/// A file with our extension is claimed whatever it holds, so that its fault gets named.
fn recognise(probe: &Probe) -> Option<Claim> {
    let has_magic = probe.head.starts_with(&capture::file_header()[..8]);
    let name = probe.source.name();
    let is_named_so = Path::new(&name).extension() == Some(capture::EXTENSION.as_ref());
    (has_magic || is_named_so).then_some(Claim::Alone)
}

/// A capture, ready to be streamed.
#[derive(Clone)]
pub struct Capture {
    pub(crate) source: Source,
    /// `None` if the file was cut before the end of its first record.
    pub(crate) process: Option<capture::Process>,
    /// The same process in the later passes of a counter run.
    pub(crate) later: Vec<Capture>,
}

impl Capture {
    pub(super) fn new(source: &Source) -> Result<Self> {
        let source = source.unpacked()?;
        let process = capture::read_process(source.on_disk()).map_err(renamed(&source))?;
        Ok(Self {
            source,
            process,
            later: Vec::new(),
        })
    }

    /// As the user gave it.
    pub fn path(&self) -> &Path {
        self.source.path()
    }

    /// Passes each dispatch to `visit`, with the counters of all passes. Without later passes that
    /// takes constant memory.
    pub fn stream(
        &self,
        visit: impl FnMut(&Catalog, &capture::Dispatch),
    ) -> Result<capture::Capture> {
        self.stream_traced(visit, |_, _| {})
    }

    /// Also passes each event of tracing to `visit_event`.
    pub fn stream_traced(
        &self,
        visit: impl FnMut(&Catalog, &capture::Dispatch),
        visit_event: impl FnMut(&Catalog, &Event),
    ) -> Result<capture::Capture> {
        match self.later.is_empty() {
            true => self.stream_alone(visit, visit_event),
            false => super::passes::stream(self, visit, visit_event),
        }
    }

    pub(super) fn stream_alone(
        &self,
        visit: impl FnMut(&Catalog, &capture::Dispatch),
        visit_event: impl FnMut(&Catalog, &Event),
    ) -> Result<capture::Capture> {
        capture::read_traced(self.source.on_disk(), visit, visit_event)
            .map_err(renamed(&self.source))
    }
}

/// The error is about the file on disk, which may be a temporary one.
fn renamed(source: &Source) -> impl Fn(capture::Error) -> Error {
    move |error| {
        let (text, start) = (
            error.to_string(),
            format!("{}: ", source.on_disk().display()),
        );
        Error::file(source.path(), text.strip_prefix(&start).unwrap_or(&text))
    }
}

fn read(_: &[Source], _: &Context) -> Result<Vec<Process>> {
    Ok(Vec::new())
}
