//! rocprof v1's raw text: a directory of trace files, or a program's stdout with records in it.

use super::model;
use crate::reader::{Claim, Format, Probe, Readers};
use crate::source::Source;
use crate::v1::grammar::{self, Line};
use crate::v1::{Kind, SIMULATED, Scanner, select};
use hsaprof_model::{Context, Error, Result};

pub(crate) const FORMAT: Format = Format {
    name: "rocprof v1 text",
    recognise,
    open,
};

/// What the profiler prints first. The program's own output may then fill the head of the file.
const BANNERS: [&str; 5] = [
    "ROCTracer (pid=",
    "ROCtracer (",
    "ROCProfiler: input from",
    "ROCMTools: ",
    SIMULATED,
];

fn recognise(probe: &Probe) -> Option<Claim> {
    if probe.database.is_some() {
        return None;
    }
    let head = String::from_utf8_lossy(probe.head);
    let is_named = Kind::of(&probe.source.name()).is_some();
    let is_ours = |line: &str| match grammar::parse(line) {
        Line::Counter(..) | Line::Other => BANNERS.iter().any(|banner| line.starts_with(banner)),
        Line::Damaged => is_named || line.starts_with("dispatch["),
        _ => true,
    };
    // A file that is cut within its first line has only its name to go by.
    let is_stub = is_named && !head.trim_end().contains('\n') && !head.ends_with('\n');
    (is_stub || head.lines().any(is_ours)).then(|| {
        if is_named {
            Claim::Group(String::new())
        } else {
            Claim::Alone
        }
    })
}

fn open(files: &[Source], context: &Context) -> Result<Readers> {
    let mut scanner = Scanner::default();
    for selected in select(files.to_vec())? {
        let source = &selected.source;
        if !scanner.scan(&selected, context)? && Kind::of(&source.name()).is_some() {
            return Err(Error::file(source.path(), "has no record of rocprof's"));
        }
    }
    model::processes(&scanner.finish()?, &files[0], context)
}
