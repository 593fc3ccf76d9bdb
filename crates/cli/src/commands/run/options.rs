//! The options of `hsaprof run`. Where rocprofv3 has the same option, it is spelled the same.

use std::path::PathBuf;

use clap::builder::BoolishValueParser;
use clap::{Arg, ArgAction, value_parser};
use hsaprof_capture::SizeLimit;

use super::flight::Flight;
use super::tracing::Tracing;
use crate::args::{Format, Numbering, Program, Simulator, architectures};
use crate::counting;

#[derive(clap::Args)]
#[command(mut_args = optional_value)]
pub struct Args {
    /// Where captures go, one per process. Placeholders such as %hostname% expand
    #[arg(short = 'd', long, value_name = "DIR", default_value = "hsaprof-out")]
    pub output_directory: PathBuf,
    /// Formats to write beside the captures [default with -o: rocpd]
    #[arg(short = 'f', long, value_name = "FORMAT", num_args = 1.., value_delimiter = ',')]
    #[arg(ignore_case = true)]
    pub output_format: Vec<Format>,
    /// What starts the name of each file of -f. Placeholders such as %pid% expand for each process
    #[arg(short = 'o', long, value_name = "PREFIX")]
    pub output_file: Option<String>,
    /// The most that each capture may take, such as 500M. Later records are dropped and counted
    #[arg(long, value_name = "SIZE", env = hsaprof_capture::env::MAX_SIZE, value_parser = SizeLimit::parse)]
    pub max_size: Option<u64>,
    /// Run on the simulated GPU
    #[arg(long)]
    sim: bool,
    /// How many GPUs to simulate; implies --sim [default: 1]
    #[arg(long, value_name = "N", value_parser = value_parser!(u8).range(1..=16))]
    sim_gpus: Option<u8>,
    /// The architecture to simulate, or several with commas; implies --sim [default: gfx90a]
    #[arg(long, value_name = "ARCH", value_parser = architectures)]
    sim_arch: Option<String>,
    /// Time the program's kernels without executing them; implies --sim
    #[arg(long)]
    sim_no_exec: bool,
    #[command(flatten)]
    pub program: Program,
    #[command(flatten)]
    pub results: Results,
    #[command(flatten)]
    pub counters: counting::Options,
    #[command(flatten)]
    pub tracing: Tracing,
    #[command(flatten)]
    pub flight: Flight,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Results")]
pub struct Results {
    /// With -f csv, also write rocprofv3's statistics files
    #[arg(long, value_name = SWITCH)]
    pub stats: Option<bool>,
    /// Print every row of the summary, not only the first ten of each table
    #[arg(short = 'S', long, value_name = SWITCH, short_alias = 'D', alias = "summary-per-domain")]
    #[arg(overrides_with = "summary")]
    pub summary: Option<bool>,
    /// Also write the whole summary to stdout, or to NAME.txt among the files of -f
    #[arg(long, value_name = "NAME")]
    pub summary_output_file: Option<String>,
    /// In the summary and the files of -f, name each kernel by its function alone
    #[arg(short = 'T', long, value_name = SWITCH)]
    pub truncate_kernels: Option<bool>,
    /// In the summary and the files of -f, name each kernel by its symbol
    #[arg(short = 'M', long, value_name = SWITCH)]
    pub mangled_kernels: Option<bool>,
    /// How the files of -f number agents
    #[arg(
        short = 'A',
        long,
        value_name = "NUMBERING",
        default_value = "relative"
    )]
    pub agent_index: Numbering,
}

/// The value name of an option that is on when it stands alone, and may be given a value, as
/// rocprofv3's may: `--hip-trace`, `--hip-trace=off` or `--hip-trace off`.
pub const SWITCH: &str = "BOOL";

pub fn is_switch(arg: &Arg) -> bool {
    arg.get_value_names().is_some_and(|names| names == [SWITCH])
}

/// Without `require_equals`, a switch would take the program for its value. The form with a blank
/// is rewritten before clap sees it.
fn optional_value(arg: Arg) -> Arg {
    if !is_switch(&arg) {
        return arg;
    }
    arg.action(ArgAction::Set)
        .num_args(0..=1)
        .require_equals(true)
        .default_missing_value("true")
        .value_parser(BoolishValueParser::new())
        .hide_possible_values(true)
}

impl Args {
    pub fn simulator(&self) -> Option<Simulator> {
        let is_wanted =
            self.sim || self.sim_no_exec || self.sim_gpus.is_some() || self.sim_arch.is_some();
        let default = is_wanted.then(Simulator::default)?;
        Some(Simulator {
            gpus: self.sim_gpus.unwrap_or(default.gpus),
            arch: self.sim_arch.clone().unwrap_or(default.arch),
            no_exec: self.sim_no_exec,
        })
    }
}
