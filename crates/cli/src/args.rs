//! The command line.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Parser, Subcommand, ValueEnum, value_parser};
use hsaprof_capture::SizeLimit;
use hsaprof_trace::Context;
use hsaprof_trace::read::{self, Inputs};

/// A profiler for AMD GPUs that is cheap enough to leave on
#[derive(Parser)]
#[command(name = "hsaprof", version)]
#[command(
    after_help = "Examples:\n  hsaprof doctor\n  hsaprof run -- ./app\n  hsaprof convert -i hsaprof-out -f pftrace"
)]
pub struct Args {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Profile a program and its children, and print a summary on stderr
    #[command(
        after_help = "Examples:\n  hsaprof run -d out -- ./app --size 1024\n  hsaprof run --pmc SQ_WAVES L2CacheHit -- ./app"
    )]
    Run(Box<Run>),
    /// Run a program on the simulated GPU, without the profiler
    #[command(after_help = "Example:\n  hsaprof sim --gpus 2 -- ./app")]
    Sim(Sim),
    /// Show the time per kernel, call, range, copy and GPU
    #[command(after_help = "Example:\n  hsaprof stats hsaprof-out --json")]
    Stats(Stats),
    /// Turn rocprof v1's raw text into a CSV, or a database with statistics and a timeline
    #[command(after_help = "Example:\n  hsaprof tblextr results.db raw/results.txt")]
    Tblextr(crate::commands::Tblextr),
    /// Write traces of any format in another
    #[command(
        after_help = "Example:\n  hsaprof convert -i run/*.db -f csv pftrace --start 25% -d out"
    )]
    Convert(crate::commands::convert::Args),
    /// Run SQL over rocpd's views, on traces of any format
    #[command(
        after_help = "Example:\n  hsaprof query hsaprof-out --sql 'SELECT * FROM top_kernels'"
    )]
    Query(crate::commands::query::Args),
    /// Write counters as CSV with one row per dispatch and one column per counter
    #[command(after_help = "Example:\n  hsaprof pivot -i counters/ -o counters.csv")]
    Pivot(crate::commands::Pivot),
    /// Tell which kernels got slower or faster, and fail on a slowdown
    #[command(after_help = "Example:\n  hsaprof diff --base main/* --new branch/* --fail-over 5%")]
    Diff(crate::commands::diff::Args),
    /// Write one HTML page with findings, a timeline and the kernels
    #[command(after_help = "Example:\n  hsaprof report hsaprof-out -o report.html --base main/*")]
    Report(crate::commands::report::Args),
    /// List, search and explain counters and metrics, or show the passes that some need
    #[command(
        after_help = "Examples:\n  hsaprof counters --arch gfx942 cache\n  hsaprof counters L2CacheHit\n  hsaprof counters --plan --pmc FETCH_SIZE WRITE_SIZE"
    )]
    Counters(crate::commands::Counters),
    /// Show what this machine can profile, and the fix for what it cannot
    #[command(after_help = "Examples:\n  hsaprof doctor\n  hsaprof doctor --sim --json")]
    Doctor(crate::commands::Doctor),
    /// Test what profiling assumes of this machine's GPU, and measure the overhead
    #[command(
        after_help = "Examples:\n  hsaprof selftest --junit selftest.xml\n  hsaprof selftest --gpu 1 clock-drift overhead"
    )]
    Selftest(crate::commands::Selftest),
    /// Print the directory that holds libhsaprof.so and its headers
    #[command(after_help = "Example:\n  LD_PRELOAD=$(hsaprof lib-dir)/libhsaprof.so ./app")]
    LibDir,
    /// Print a shell's completion script
    #[command(
        after_help = "Example:\n  hsaprof completions bash > ~/.local/share/bash-completion/completions/hsaprof"
    )]
    Completions(crate::commands::Completions),
    /// Print a man page, or write them all
    #[command(
        after_help = "Examples:\n  hsaprof man run | man -l -\n  hsaprof man -d ~/.local/share/man/man1"
    )]
    Man(crate::commands::Man),
}

const DEFAULT_ARCH: &str = "gfx90a";
const ARCHITECTURES: [&str; 11] = [
    "gfx906", "gfx908", "gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1101", "gfx1151",
    "gfx1200", "gfx1201",
];

/// One architecture, or a list with commas that the simulated GPUs take in turn.
fn architectures(list: &str) -> Result<String, String> {
    if list.split(',').all(|name| ARCHITECTURES.contains(&name)) {
        return Ok(list.into());
    }
    let names = ARCHITECTURES.join(", ");
    Err(format!("use one of {names}, or several with commas"))
}

#[derive(clap::Args)]
pub struct Run {
    /// Where captures go, one per process. Nothing there is overwritten
    #[arg(short = 'd', long, value_name = "DIR", default_value = "hsaprof-out")]
    pub output_directory: PathBuf,
    /// Formats to write beside the captures
    #[arg(short = 'f', long, value_name = "FORMAT", num_args = 1.., value_delimiter = ',')]
    pub output_format: Vec<Format>,
    /// The most that each capture may take, such as 500M. Later records are dropped and counted
    #[arg(long, value_name = "SIZE", env = hsaprof_capture::env::MAX_SIZE, value_parser = SizeLimit::parse)]
    pub max_size: Option<u64>,
    /// Accepted for rocprofv3's sake: kernels are always traced
    #[arg(long)]
    pub kernel_trace: bool,
    /// Run on the simulated GPU
    #[arg(long)]
    pub sim: bool,
    /// How many GPUs to simulate; implies --sim [default: 1]
    #[arg(long, value_name = "N", value_parser = value_parser!(u8).range(1..=16))]
    pub sim_gpus: Option<u8>,
    /// The architecture to simulate, or several with commas; implies --sim [default: gfx90a]
    #[arg(long, value_name = "ARCH", value_parser = architectures)]
    pub sim_arch: Option<String>,
    /// Time the program's kernels without executing them; implies --sim
    #[arg(long)]
    pub sim_no_exec: bool,
    #[command(flatten)]
    pub program: Program,
    #[command(flatten)]
    pub counters: crate::counting::Options,
    #[command(flatten)]
    pub tracing: crate::tracing::Tracing,
}

/// What to make of a run's captures.
pub struct Outputs {
    pub directory: PathBuf,
    pub formats: Vec<Format>,
    pub kernel_rename: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    /// The files of rocpd's CSV export
    Csv,
    /// A rocpd database for each process
    Rocpd,
    /// A Perfetto trace
    #[value(alias = "perfetto")]
    Pftrace,
    /// A Chrome trace
    Json,
    /// A Parquet dataset, by host and rank
    Parquet,
    /// rocprofiler v1's dispatch[...] lines, in <pid>_results.txt
    Lines,
}

#[derive(clap::Args)]
pub struct Sim {
    #[command(flatten)]
    pub simulator: Simulator,
    #[command(flatten)]
    pub program: Program,
}

#[derive(clap::Args)]
pub struct Simulator {
    /// How many GPUs to simulate
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u8).range(1..=16))]
    pub gpus: u8,
    /// The architecture to simulate, or several with commas. Only gfx90a executes kernels; others need --no-exec
    #[arg(long, default_value = DEFAULT_ARCH, value_parser = architectures)]
    pub arch: String,
    /// Time the program's kernels without executing them
    #[arg(long)]
    pub no_exec: bool,
}

impl Default for Simulator {
    fn default() -> Self {
        Self {
            gpus: 1,
            arch: DEFAULT_ARCH.into(),
            no_exec: false,
        }
    }
}

impl Run {
    pub fn outputs(&self) -> Outputs {
        Outputs {
            directory: self.output_directory.clone(),
            formats: self.output_format.clone(),
            kernel_rename: self.tracing.renames_kernels(),
        }
    }

    pub fn simulator(&self) -> Option<Simulator> {
        let wanted =
            self.sim || self.sim_no_exec || self.sim_gpus.is_some() || self.sim_arch.is_some();
        let default = wanted.then(Simulator::default)?;
        Some(Simulator {
            gpus: self.sim_gpus.unwrap_or(default.gpus),
            arch: self.sim_arch.clone().unwrap_or(default.arch),
            no_exec: self.sim_no_exec,
        })
    }
}

#[derive(clap::Args)]
pub struct Program {
    /// The program and its arguments, which reach it unchanged
    #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true)]
    pub words: Vec<OsString>,
}

#[derive(clap::Args)]
pub struct Stats {
    /// Traces in any format, or directories that hold them
    #[arg(value_name = "INPUT", required = true)]
    pub inputs: Vec<PathBuf>,
    /// Print JSON instead of a table
    #[arg(long)]
    pub json: bool,
    /// Count each dispatch under the marker range around its launch, where it has one
    #[arg(long)]
    pub kernel_rename: bool,
    #[command(flatten)]
    pub runs: Runs,
}

#[derive(clap::Args)]
pub struct Runs {
    /// Add up all the captured runs in a directory, instead of reading only the newest
    #[arg(long)]
    all_runs: bool,
}

impl Runs {
    pub fn choice(&self) -> read::Runs {
        match self.all_runs {
            true => read::Runs::All,
            false => read::Runs::Newest,
        }
    }

    pub fn open(&self, inputs: &[PathBuf], context: &Context) -> hsaprof_trace::Result<Inputs> {
        Inputs::open(inputs, self.choice(), context)
            .inspect(|it| it.warn_of_several_runs(inputs, context))
    }
}
