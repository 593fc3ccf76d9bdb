//! Lets a conversion be repeated where its outputs land among its inputs, as with `-i .`.

use std::fs;
use std::path::Path;

use hsaprof_model::{Context, PlannedOutputs};

use crate::timeline::{CHROME_START, PERFETTO_START};
use crate::{Format, Options, csv, rocpd};

/// Call it before opening the inputs. What an earlier conversion wrote under the same names is then
/// not taken for an input that must be kept.
pub fn plan(formats: &[Format], options: &Options, context: &Context) {
    // The prefix may hold directories, so the path of a file named `x` tells the two apart.
    let sample = Path::new(".").join(options.path("x"));
    let directory = sample.parent().and_then(|path| fs::canonicalize(path).ok());
    let name = sample.file_name().unwrap_or_default().to_string_lossy();
    let (Some(directory), Some(prefix)) = (directory, name.strip_suffix('x')) else {
        return;
    };
    let (formats, prefix) = (formats.to_vec(), prefix.to_owned());
    context.plan(PlannedOutputs {
        directory: directory.clone(),
        is_earlier_output: Box::new(move |path, head| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            formats
                .iter()
                .any(|&format| wrote(format, &prefix, &name, head))
                && fs::canonicalize(path.with_file_name(".")).is_ok_and(|found| found == directory)
        }),
    });
}

/// Whether the file, which starts with `head`, has the name of an output and was itself made by a
/// conversion. What a profiler wrote never is, whatever its name.
fn wrote(format: Format, prefix: &str, name: &str, head: &[u8]) -> bool {
    let Some(rest) = name.strip_prefix(prefix) else {
        return false;
    };
    let after_pid = rest.trim_start_matches(|letter| matches!(letter, '0'..='9' | '.' | '_'));
    match format {
        Format::Csv => csv::wrote(rest, head),
        Format::Rocpd => after_pid == "results.db" && rocpd::is_ours(head),
        Format::Lines => after_pid == "results.txt" && after_pid != rest && !prefix.is_empty(),
        Format::Perfetto => rest == "results.pftrace" && head.starts_with(PERFETTO_START),
        Format::ChromeJson => rest == "results.json" && head.starts_with(CHROME_START),
        Format::Parquet | Format::Statistics | Format::Folded | Format::Pprof => false,
    }
}
