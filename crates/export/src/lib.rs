//! Writes the record stream in other formats, and answers SQL over it.
//!
//! Each format is a [`Sink`] that holds a bounded amount in memory. An [`Export`] feeds any number
//! of them from one reading, and gives their files their names together at the end.
//!
//! ```
//! use hsaprof_export::{Export, Format, Options};
//! use hsaprof_model::{Context, Recording};
//!
//! let directory = tempfile::tempdir()?;
//! let options = Options { directory: directory.path().into(), ..Options::default() };
//! let context = Context::default();
//! let mut export = Export::new(1, &context);
//! export.add(Format::Rocpd, &options)?;
//! Recording::default().replay(&mut export)?;
//! assert!(export.finish()?[0].ends_with("results.db"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![forbid(unsafe_code)]

pub mod csv;
mod ids;
pub mod json;
mod lines;
mod options;
pub mod output;
mod parquet;
mod planned;
mod protobuf;
pub mod query;
mod rocpd;
mod sorting;
mod stacks;
mod statistics;
mod tally;
mod timeline;

use std::io::Write;
use std::path::{Path, PathBuf};

use hsaprof_model::{Catalog, Context, InFile, Needs, Outcome, Record, Result, Sink};
pub use options::Options;
use output::Output;
pub use planned::plan;
use stacks::{ByStack, Folded, Pprof};
use tally::Tally;
use timeline::{Chrome, Perfetto, Timeline};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// The files of rocpd's CSV export.
    Csv,
    Rocpd,
    Perfetto,
    ChromeJson,
    Parquet,
    /// rocprofiler v1's `dispatch[...]` lines.
    Lines,
    /// The files of `rocprofv3 --stats`.
    Statistics,
    /// The time of kernels by stack, as text for flame graph tools.
    Folded,
    /// The same, as a profile of pprof.
    Pprof,
}

/// A sink that makes files.
trait Writer: Sink {
    /// The files, still under their hidden names.
    fn finish(self: Box<Self>) -> Result<Vec<Output>>;
}

/// One conversion. Dropping it without [`Export::finish`] leaves no file.
pub struct Export<'a> {
    processes: usize,
    context: &'a Context,
    formats: Vec<(Format, &'a Options)>,
    writers: Vec<Box<dyn Writer + 'a>>,
    tally: Tally,
}

impl<'a> Export<'a> {
    /// `processes` is how many the stream has, on which the names of some files depend.
    pub fn new(processes: usize, context: &'a Context) -> Self {
        Self {
            processes,
            context,
            formats: Vec::new(),
            writers: Vec::new(),
            tally: Tally::default(),
        }
    }

    /// A format that was added before is passed over.
    pub fn add(&mut self, format: Format, options: &'a Options) -> Result<()> {
        if self.formats.iter().any(|(added, _)| *added == format) {
            return Ok(());
        }
        let context = self.context;
        self.formats.push((format, options));
        self.writers.push(match format {
            Format::Csv => Box::new(csv::Csv::new(options, context)),
            Format::Rocpd => Box::new(rocpd::Rocpd::new(self.processes, options, context)),
            Format::Perfetto => Box::new(Timeline::<Perfetto>::new(options, context)?),
            Format::ChromeJson => Box::new(Timeline::<Chrome>::new(options, context)?),
            Format::Parquet => Box::new(parquet::Dataset::new(options, context)),
            Format::Lines => Box::new(lines::Lines::new(options, context)),
            Format::Statistics => Box::new(statistics::Statistics::new(options, context)),
            Format::Folded => Box::new(ByStack::<Folded>::new(options, context)?),
            Format::Pprof => Box::new(ByStack::<Pprof>::new(options, context)?),
        });
        Ok(())
    }

    /// Whether any process so far ran on the simulated GPU.
    pub fn is_simulated(&self) -> bool {
        self.tally.is_simulated
    }

    /// Returns the files that were written. After an error there are none.
    pub fn finish(self) -> Result<Vec<PathBuf>> {
        let mut outputs = Vec::new();
        for writer in self.writers {
            outputs.extend(writer.finish()?);
        }
        let files = output::commit(outputs)?;
        for (format, options) in self.formats {
            if format != Format::Lines || !options.lines_as_live {
                self.tally.explain(format, self.context);
            }
            if format == Format::Csv {
                csv::remove_earlier_files(options, &files, self.context)?;
            } else if format == Format::Statistics {
                statistics::remove_earlier_files(options, &files)?;
            }
        }
        Ok(files)
    }
}

impl Sink for Export<'_> {
    fn needs(&self) -> Needs {
        self.writers.needs()
    }

    fn begin_process(&mut self, catalog: &Catalog) -> Result<()> {
        self.writers.begin_process(catalog)
    }

    fn batch(&mut self, catalog: &Catalog, records: &[Record]) -> Result<()> {
        (&mut self.tally, &mut self.writers).batch(catalog, records)
    }

    fn end_process(&mut self, catalog: &Catalog, outcome: &Outcome) -> Result<()> {
        (&mut self.tally, &mut self.writers).end_process(catalog, outcome)
    }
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

/// Shows the progress of writing one process's `records`, and then goes back to that of the reading.
fn while_writing<T>(context: &Context, records: u64, write: impl FnOnce() -> T) -> T {
    let reading = context.progress();
    context.begin("writing", records);
    let result = write();
    context.begin(reading.stage, reading.total);
    context.advance(reading.done);
    result
}
