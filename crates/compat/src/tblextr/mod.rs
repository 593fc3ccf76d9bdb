//! rocprof v1's post-processing: from its raw text to a results CSV, or to a database, statistics
//! and a Chrome trace.

mod csv;
mod database;
mod flows;
mod inputs;
mod json;
mod layout_2_9;
mod layout_6_2;
mod table;

use std::path::{Path, PathBuf};

use table::Report;

use hsaprof_export::output::{self, Output};
use hsaprof_model::{Context, Error, InFile, Result};

/// The ROCm release whose tables and lanes are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    Rocm2_9,
    Rocm6_2,
}

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// `None` is 2.9 for input in that dialect, and otherwise 6.2.
    pub layout: Option<Layout>,
    /// Join the passes of a counter run, though each has other pids.
    pub merge_pids: bool,
    /// In the timeline, name each kernel after the marker range around its launch.
    pub rename_kernels: bool,
    /// Leave out the operations whose call was not traced.
    pub skip_ownerless: bool,
}

/// Converts `inputs`, one results file per counter pass, and the trace files beside the first.
/// `output` ends in `.csv` or `.db`. Returns the files that were written.
pub fn tblextr(
    output: &Path,
    inputs: &[impl AsRef<Path>],
    options: &Options,
    context: &Context,
) -> Result<Vec<PathBuf>> {
    let is_database = match output.extension().and_then(|ending| ending.to_str()) {
        Some("db") => true,
        Some("csv") => false,
        _ => return Err(Error::file(output, "the output must end in .csv or .db")),
    };
    let log = inputs::read(inputs, is_database, options, context)?;
    if !is_database {
        let mut file = Output::create(output, context)?;
        context.begin("writing", 0);
        csv::write_as_spelt(&log, &mut file).in_file(output)?;
        return output::commit(vec![file]);
    }

    let report = match options.layout {
        Some(Layout::Rocm2_9) => layout_2_9::report(&log, context),
        None if log.is_old() => layout_2_9::report(&log, context),
        _ => layout_6_2::report(&log, options, context),
    }?;
    let rows: usize = report.tables.iter().map(|table| table.len).sum();
    context.begin("writing", 2 * rows as u64);
    let mut outputs = vec![Output::create(output, context)?];
    let (database, texts) = rayon::join(
        || database::write(&report, &outputs[0], context),
        || write_texts(&report, output, context),
    );
    database?;
    outputs.extend(texts?);
    output::commit(outputs)
}

/// The CSVs and the timeline, which are named after the database.
fn write_texts(report: &Report, database: &Path, context: &Context) -> Result<Vec<Output>> {
    let mut outputs = Vec::new();
    let mut write = |extension, content: &dyn Fn(&mut Output) -> std::io::Result<()>| {
        let mut file = Output::create(&database.with_extension(extension), context)?;
        content(&mut file).in_file(file.path())?;
        outputs.push(file);
        Ok::<_, Error>(())
    };
    for table in &report.tables {
        if table.is_exported {
            write("csv", &|file| csv::write_table(table, report.layout, file))?;
        }
        if let Some(extension) = table.statistics {
            write(extension, &|file| {
                csv::write_statistics(table, report.layout, file)
            })?;
        }
    }
    if let Some(timeline) = &report.timeline {
        write("json", &|file| json::write(report, timeline, file, context))?;
    }
    Ok(outputs)
}
