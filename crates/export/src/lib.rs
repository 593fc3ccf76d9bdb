//! Writes a trace in other formats. Each format is one module with a `write` function.

mod chrome;
pub mod csv;
pub mod json;
mod lines;
pub mod output;
mod parquet;
mod perfetto;
mod planned;
pub mod query;
mod rocpd;
mod timeline;

use std::io::Write;
use std::path::{Path, PathBuf};

pub use planned::plan;

use crate::output::Output;
use hsaprof_trace::InFile;
use hsaprof_trace::{AgentIndex, Context, Dispatch, Process, Result, Text, Trace};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// The files of rocpd's CSV export.
    Csv,
    Rocpd,
    Perfetto,
    ChromeJson,
    Parquet,
    /// rocprofiler v1's `dispatch[...]` lines.
    Lines,
}

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    pub directory: PathBuf,
    /// Starts the name of each file.
    pub prefix: String,
    pub agent_index: AgentIndex,
    /// Name each dispatch after the marker range around its launch, where it has one.
    pub kernel_rename: bool,
}

impl Options {
    /// `<directory>/<prefix>_<name>`.
    pub(crate) fn path(&self, name: &str) -> PathBuf {
        let is_bare = self.prefix.is_empty() || self.prefix.ends_with('/');
        let joint = if is_bare { "" } else { "_" };
        self.directory.join(format!("{}{joint}{name}", self.prefix))
    }

    /// The name to write for a dispatch.
    pub(crate) fn name_of(&self, process: &Process, dispatch: &Dispatch) -> Text {
        match self.kernel_rename && !dispatch.label.is_empty() {
            true => dispatch.label,
            false => process.kernel(dispatch).name,
        }
    }
}

/// Returns the files that were written. After an error there are none.
pub fn write(
    trace: &Trace,
    formats: &[Format],
    options: &Options,
    context: &Context,
) -> Result<Vec<PathBuf>> {
    let mut outputs = Vec::new();
    for (position, format) in formats.iter().enumerate() {
        if !formats[..position].contains(format) {
            context.begin("writing", 0);
            outputs.extend(writer(*format)(trace, options, context)?);
        }
    }
    output::commit(outputs)
}

/// Writes files of the caller's own making as any output is: all or none, and never over an input.
pub fn texts<'a>(
    files: impl IntoIterator<Item = (&'a Path, String)>,
    context: &Context,
) -> Result<Vec<PathBuf>> {
    let write = |(path, text): (&Path, String)| {
        let mut output = Output::create(path, context)?;
        output.write_all(text.as_bytes()).in_file(path)?;
        Ok(output)
    };
    output::commit(files.into_iter().map(write).collect::<Result<_>>()?)
}

/// For a format that has no way to say that a dispatch never ended.
pub(crate) fn warn_of_unfinished(trace: &Trace, context: &Context) {
    let dispatches = trace.processes.iter().flat_map(|it| &it.dispatches);
    if let count @ 1.. = dispatches.filter(|it| it.unfinished).count() {
        context.note(format!(
            "{count} dispatches never ended, and are left out; `hsaprof stats` names them"
        ));
    }
}

type Writer = fn(&Trace, &Options, &Context) -> Result<Vec<Output>>;

fn writer(format: Format) -> Writer {
    match format {
        Format::Csv => csv::write,
        Format::Rocpd => rocpd::write,
        Format::Perfetto => perfetto::write,
        Format::ChromeJson => chrome::write,
        Format::Parquet => parquet::write,
        Format::Lines => lines::write,
    }
}
