//! The files that `hsaprof run` makes from its captures.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use hsaprof_capture::Process;
use hsaprof_compat::pivot;
use hsaprof_export::{Export, Options};
use hsaprof_import::{Inputs, Runs};

use super::outputs::Outputs;
use crate::args::Format;
use crate::commands::convert::DEFAULT_PREFIX;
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
        if let Err(error) = convert(&paths, directory, prefix.as_deref(), outputs) {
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
    if outputs.formats.is_empty() {
        return Ok(());
    }
    let options = |default: &str| Options {
        directory: directory.into(),
        prefix: prefix.unwrap_or(default).into(),
        kernel_rename: outputs.kernel_rename,
        agent_index: outputs.agent_index.into(),
        lines_as_live: true,
        ..Options::default()
    };
    let own = options(
        &captures[0]
            .file_stem()
            .unwrap_or_default()
            .to_string_lossy(),
    );
    let shared = options(DEFAULT_PREFIX);
    progress::watch(|context| {
        let mut inputs = Inputs::open(captures, Runs::All, context)?;
        inputs.name_kernels(outputs.kernel_names);
        // The summary has given these.
        context.take_warnings();
        let mut export = Export::new(inputs.processes().len(), context);
        for &format in &outputs.formats {
            let options = if format == Format::Parquet {
                &shared
            } else {
                &own
            };
            export.add(format.into(), options)?;
        }
        if outputs.statistics && outputs.formats.contains(&Format::Csv) {
            export.add(hsaprof_export::Format::Statistics, &own)?;
        }
        inputs.stream(&mut export)?;
        export.finish()?;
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
    let options = pivot::Options {
        process_column: true,
        ..pivot::Options::default()
    };
    progress::watch(|context| {
        let result = pivot::pivot(&captures, &path, options, context);
        // The summary has given these.
        context.take_warnings();
        result
    })?;
    Ok(path)
}
