//! Lets a conversion be repeated where its outputs land among its inputs, as with `-i .`.

use std::fs;
use std::path::{Path, PathBuf};

use super::{Format, Options, rocpd};
use hsaprof_trace::Context;

/// The files that a conversion is going to write.
struct Planned {
    /// Without links.
    directory: PathBuf,
    /// What starts each name.
    start: String,
    formats: Vec<Format>,
}

/// Call it before reading. What an earlier conversion wrote under the same names is then not taken
/// for an input that must be kept.
pub fn plan(formats: &[Format], options: &Options, context: &Context) {
    let sample = Path::new(".").join(options.path("x"));
    let directory = sample.parent().and_then(|it| fs::canonicalize(it).ok());
    let name = sample.file_name().unwrap_or_default().to_string_lossy();
    if let (Some(directory), Some(start)) = (directory, name.strip_suffix('x')) {
        let planned = Planned {
            directory: directory.clone(),
            start: start.to_owned(),
            formats: formats.to_vec(),
        };
        context.plan(hsaprof_trace::PlannedOutputs {
            directory,
            is_earlier_output: Box::new(move |path, head| planned.is_earlier_output(path, head)),
        });
    }
}

impl Planned {
    /// Whether the file, which starts with `head`, has the name of an output and was itself made
    /// by a conversion. What a profiler wrote never is, whatever its name.
    fn is_earlier_output(&self, path: &Path, head: &[u8]) -> bool {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let Some(rest) = name.strip_prefix(&self.start) else {
            return false;
        };
        let after_pid = rest.trim_start_matches(|it| matches!(it, '0'..='9' | '.' | '_'));
        let wrote = |format: &Format| match format {
            Format::Csv => super::csv::writes(rest) && head.starts_with(b"\"Guid\","),
            Format::Rocpd => after_pid == "results.db" && rocpd::is_ours(head),
            Format::Lines => after_pid == "results.txt" && after_pid != rest && rest != name,
            Format::Perfetto | Format::ChromeJson | Format::Parquet => false,
        };
        let directory = || fs::canonicalize(path.with_file_name(".")).ok();
        self.formats.iter().any(wrote) && directory().as_ref() == Some(&self.directory)
    }
}
