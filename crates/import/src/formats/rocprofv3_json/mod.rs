//! rocprofv3's `results.json`. Its records may precede the tables that name their kernels and
//! functions, so they are spooled until the end of the file.

mod convert;
mod mend;
mod schema;

use std::io::BufReader;

use hsaprof_model::{Context, Error, Place, Result};
use memchr::memmem;
use mend::Mended;

use crate::reader::{Claim, Format, Probe, Readers};
use crate::source::Source;

pub(super) const FORMAT: Format = Format {
    name: "rocprofv3 JSON",
    recognise,
    open,
};

fn recognise(probe: &Probe) -> Option<Claim> {
    let is_object = probe.head.trim_ascii_start().starts_with(b"{");
    let has_key = || memmem::find(probe.head, b"\"rocprofiler-sdk-tool\"").is_some();
    (is_object && has_key()).then_some(Claim::Alone)
}

fn open(files: &[Source], context: &Context) -> Result<Readers> {
    let mut processes = Vec::new();
    for source in files {
        let path = source.path();
        let mut text = Mended::new(source.open()?);
        let document: schema::Document = serde_json::from_reader(BufReader::new(&mut text))
            .map_err(|cause| Error::file(path, cause))?;
        if let Some(byte) = text.cut_at() {
            let cause = "the file is cut off; the records before the cut were read";
            context.warn_of_loss(path, Place::Byte(byte), cause);
        }
        for process in document.processes {
            processes.push(convert::process(process, path, context)?);
        }
    }
    Ok(processes)
}
