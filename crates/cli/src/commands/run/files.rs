//! The files that `hsaprof run` makes from its captures.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use hsaprof_capture::Process;
use hsaprof_capture::line::{Formatter, create_results_file};
use hsaprof_compat::pivot;
use hsaprof_export::Options;
use hsaprof_trace::read::{self, Capture, Inputs, Runs};

use super::outputs::Outputs;
use crate::args::Format;
use crate::commands::convert::{self, DEFAULT_PREFIX};
use crate::progress;
use crate::terminal::say;

pub struct CaptureFile {
    pub path: PathBuf,
    pub process: Process,
}

/// Writes what `-f` asks for, beside the captures. Processes whose files would have the same name
/// share them.
pub fn write_formats(captures: &[CaptureFile], outputs: &Outputs) {
    let mut groups = BTreeMap::<_, Vec<PathBuf>>::new();
    for CaptureFile { path, process } in captures {
        let directory = path.parent().unwrap_or(path);
        let group = groups.entry((directory, outputs.prefix_for(process)));
        group.or_default().push(path.clone());
    }
    for ((directory, prefix), paths) in groups {
        let lines = write_lines(&paths, directory, outputs);
        let others = convert(&paths, directory, prefix.as_deref(), outputs);
        for error in [lines, others].into_iter().filter_map(Result::err) {
            say(&format!("{error:#}"));
        }
    }
}

/// Runs and ranks can share a directory: without a prefix, files are named after the first capture,
/// and Parquet joins one dataset.
fn convert(
    captures: &[PathBuf],
    directory: &Path,
    prefix: Option<&str>,
    outputs: &Outputs,
) -> Result<()> {
    let formats = outputs
        .formats
        .iter()
        .filter(|&&format| format != Format::Lines);
    let (shared, own): (Vec<_>, Vec<_>) = formats.partition(|&&format| format == Format::Parquet);
    if shared.is_empty() && own.is_empty() {
        return Ok(());
    }
    let stem = captures[0]
        .file_stem()
        .unwrap_or_default()
        .to_string_lossy();
    progress::watch(|context| {
        let mut trace = read::read(captures, context)?;
        // The summary has given these.
        context.take_warnings();
        for (formats, default) in [(own, &*stem), (shared, DEFAULT_PREFIX)] {
            let mut options = Options::default();
            options.directory = directory.into();
            options.prefix = prefix.unwrap_or(default).into();
            options.kernel_rename = outputs.kernel_rename;
            options.agent_index = outputs.agent_index.into();
            convert::export(&mut trace, None, &formats, &options, context)?;
        }
        Ok(())
    })
}

/// Writes a row for each dispatch with counters, and gives the file.
pub fn write_counters(captures: &[CaptureFile]) -> Result<PathBuf> {
    let captures: Vec<PathBuf> = captures.iter().map(|file| file.path.clone()).collect();
    // Readers pass over files that are named after a capture.
    let mut name = captures[0].file_stem().unwrap_or_default().to_owned();
    name.push("_counters.csv");
    let path = captures[0].with_file_name(name);
    let mut options = pivot::Options::default();
    options.process_column = true;
    progress::watch(|context| {
        let result = pivot::pivot(&captures, &path, options, context);
        // The summary has given these.
        context.take_warnings();
        result
    })?;
    Ok(path)
}

fn write_lines(captures: &[PathBuf], directory: &Path, outputs: &Outputs) -> Result<()> {
    if !outputs.formats.contains(&Format::Lines) {
        return Ok(());
    }
    progress::watch(|context| {
        let inputs = Inputs::open(captures, Runs::All, context)?;
        let result = inputs.captures.iter().try_for_each(|capture| {
            let pid = capture.pid().unwrap_or(0);
            write_lines_of(capture, pid, directory).with_context(|| {
                format!(
                    "cannot write the lines of pid {pid} in {}",
                    directory.display()
                )
            })
        });
        // The summary has given these.
        context.take_warnings();
        result
    })
}

fn write_lines_of(capture: &Capture, pid: u32, directory: &Path) -> Result<()> {
    let (file, _) = create_results_file(directory, pid)?;
    let mut file = std::io::BufWriter::new(file);
    let (mut formatter, mut text, mut written) = (Formatter::default(), Vec::new(), Ok(()));
    let read = capture.stream(|catalog, dispatch| {
        if written.is_ok() && dispatch.duration_ns().is_some() {
            text.clear();
            formatter.write(catalog, dispatch, &mut text);
            written = file.write_all(&text);
        }
    })?;
    written?;
    let mut products = read
        .catalog
        .agents
        .values()
        .map(|agent| &agent.product_name);
    if products.any(|name| name.starts_with("Simulated")) {
        writeln!(file, "# recorded on a simulated GPU")?;
    }
    Ok(file.flush()?)
}
