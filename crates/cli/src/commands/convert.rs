//! `hsaprof convert`, which takes the flags of `rocpd convert`.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::builder::{OsStringValueParser, TypedValueParser};
use hsaprof_capture::Job;
use hsaprof_export::{Export, Options};
use hsaprof_model::Warnings;

use crate::args::{self, Format, Numbering};
use crate::placeholders::{self, Surroundings};
use crate::selection::Selection;
use crate::{progress, terminal};

pub const DEFAULT_PREFIX: &str = "out";

#[derive(clap::Args)]
pub struct Args {
    /// Traces in any format, or directories that hold them
    #[arg(value_name = "INPUT", required_unless_present = "input")]
    inputs: Vec<PathBuf>,
    /// The same, as rocpd takes them
    #[arg(short, long, value_name = "INPUT", num_args = 1..)]
    input: Vec<PathBuf>,
    /// Formats to write
    #[arg(short = 'f', long, value_name = "FORMAT", num_args = 1.., value_delimiter = ',')]
    #[arg(default_value = "csv", ignore_case = true)]
    output_format: Vec<Format>,
    /// Where files go. Placeholders such as %hostname% expand
    #[arg(
        short = 'd',
        long,
        visible_alias = "output-directory",
        value_name = "DIR"
    )]
    #[arg(env = "ROCPD_OUTPUT_PATH", default_value = "rocpd-output-data")]
    #[arg(value_parser = OsStringValueParser::new().map(expand))]
    output_path: PathBuf,
    /// What starts the name of each file. Placeholders expand
    #[arg(
        short,
        long,
        value_name = "PREFIX",
        env = "ROCPD_OUTPUT_NAME",
        default_value = DEFAULT_PREFIX
    )]
    output_file: String,
    /// How agents are numbered
    #[arg(long, value_name = "NUMBERING", default_value = "relative")]
    agent_index_value: Numbering,
    /// Name each dispatch after the marker range around its launch, where it has one
    #[arg(long)]
    kernel_rename: bool,
    /// The rank of inputs that record none [default, for one process: that of this one, under a job launcher]
    #[arg(long, value_name = "N")]
    rank: Option<u32>,
    #[command(flatten)]
    runs: args::Runs,
    /// Accepted for rocpd's sake: any number of inputs is read without merging
    #[arg(long, value_name = "N")]
    automerge_limit: Option<u32>,
    #[command(flatten)]
    selection: Selection,
}

fn expand(path: OsString) -> PathBuf {
    placeholders::expand_path(path.as_ref(), &Surroundings::here())
}

pub fn run(args: Args) -> Result<ExitCode> {
    let paths = [args.inputs, args.input].concat();
    let mut options = Options {
        directory: args.output_path,
        prefix: placeholders::expand(&args.output_file, &Surroundings::here()),
        kernel_rename: args.kernel_rename,
        agent_index: args.agent_index_value.into(),
        ..Options::default()
    };
    let formats: Vec<_> = args
        .output_format
        .iter()
        .map(|&format| format.into())
        .collect();

    let (files, bounds, is_simulated) = progress::watch(|context| {
        hsaprof_export::plan(&formats, &options, context);
        let mut inputs = args.runs.inputs(&paths, context)?;
        let bounds = args.selection.apply(&mut inputs)?;
        // A batch script has a rank too, and may convert the files of all.
        let processes = inputs.processes().len();
        let job = Job::current().filter(|_| processes == 1);
        options.rank = args.rank.or(job.map(|job| job.rank));
        options.job = job.filter(|job| job.size > 0).map(|job| job.identity);
        let mut export = Export::new(processes, context);
        for &format in &formats {
            export.add(format, &options)?;
        }
        let mut sinks = (&mut export, Warnings(context));
        args.selection.stream(&inputs, &mut sinks, context)?;
        inputs.warn_of_several_runs(&paths);
        let is_simulated = export.is_simulated();
        anyhow::Ok((export.finish()?, bounds, is_simulated))
    })?;
    if let Some(bounds) = bounds {
        terminal::say(&match (bounds.start_ns, bounds.end_ns) {
            (0, end) => format!("kept the window up to {end} ns"),
            (start, u64::MAX) => format!("kept the window from {start} ns on"),
            (start, end) => format!("kept the window from {start} to {end} ns"),
        });
    }
    if is_simulated {
        terminal::say(terminal::SIMULATED);
    }
    if files.is_empty() {
        terminal::say("no file was written, because the input holds no records");
    }
    for file in files {
        let file = std::path::absolute(file)?;
        terminal::print([b"Exported to: ", file.as_os_str().as_bytes(), b"\n"].concat())?;
    }
    Ok(ExitCode::SUCCESS)
}

impl From<Format> for hsaprof_export::Format {
    fn from(format: Format) -> Self {
        match format {
            Format::Csv => Self::Csv,
            Format::Rocpd => Self::Rocpd,
            Format::Pftrace => Self::Perfetto,
            Format::Json => Self::ChromeJson,
            Format::Parquet => Self::Parquet,
            Format::Lines => Self::Lines,
            Format::Folded => Self::Folded,
            Format::Pprof => Self::Pprof,
        }
    }
}
