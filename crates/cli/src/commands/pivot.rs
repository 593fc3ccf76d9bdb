//! `hsaprof pivot`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use hsaprof_compat::pivot::{self, Options};

use crate::{progress, terminal};

#[derive(clap::Args)]
pub struct Pivot {
    /// Files with counters in any format, or directories such as those above pmc_N or pass_N
    #[arg(short, long, value_name = "INPUT", required = true, num_args = 1..)]
    input: Vec<PathBuf>,
    /// The CSV file to write
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// Write agents as the input does, such as "Agent 2". This is the default
    #[arg(long, conflicts_with = "strip_agent_prefix")]
    retain_agent_prefix: bool,
    /// Write agents as bare numbers
    #[arg(long)]
    strip_agent_prefix: bool,
    /// Add a last column, Process_Id
    #[arg(long)]
    process_column: bool,
    /// Say how much was read and written
    #[arg(short, long)]
    verbose: bool,
    /// The same as --verbose
    #[arg(short, long)]
    debug: bool,
}

pub fn pivot(args: Pivot) -> Result<ExitCode> {
    let options = Options {
        strip_agent_prefix: args.strip_agent_prefix,
        process_column: args.process_column,
    };
    let summary =
        progress::watch(|context| pivot::pivot(&args.input, &args.output, options, context))?;
    if args.verbose || args.debug {
        terminal::say(&format!(
            "{}: rows: {}, counters: {}, passes: {}, processes in all passes: {}",
            args.output.display(),
            summary.rows,
            summary.counters,
            summary.passes,
            summary.processes
        ));
    }
    Ok(ExitCode::SUCCESS)
}
