//! The options that several commands share.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{ValueEnum, value_parser};
use hsaprof_import::Inputs;
use hsaprof_model::{AgentIndex, Context};
use serde::{Deserialize, Serialize};

const DEFAULT_ARCH: &str = "gfx90a";
const ARCHITECTURES: [&str; 11] = [
    "gfx906", "gfx908", "gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1101", "gfx1151",
    "gfx1200", "gfx1201",
];

/// One architecture, or a list with commas that the simulated GPUs take in turn.
pub fn architectures(list: &str) -> Result<String, String> {
    if list.split(',').all(|name| ARCHITECTURES.contains(&name)) {
        return Ok(list.into());
    }
    let names = ARCHITECTURES.join(", ");
    Err(format!("use one of {names}, or several with commas"))
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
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
    /// The time of kernels by stack, as text for flame graph tools
    Folded,
    /// The time of kernels by stack, as a profile of pprof
    Pprof,
}

#[derive(Clone, Copy, ValueEnum, Serialize, Deserialize)]
pub enum Numbering {
    /// "Agent N", by the driver's node id
    Absolute,
    /// "Agent N", by position among all agents
    Relative,
    /// "GPU N" or "CPU N"
    TypeRelative,
}

impl From<Numbering> for AgentIndex {
    fn from(numbering: Numbering) -> Self {
        match numbering {
            Numbering::Absolute => Self::Absolute,
            Numbering::Relative => Self::Relative,
            Numbering::TypeRelative => Self::TypeRelative,
        }
    }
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

#[derive(clap::Args)]
pub struct Program {
    /// The program and its arguments, which reach it unchanged
    #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true)]
    pub words: Vec<OsString>,
}

#[derive(clap::Args)]
pub struct Runs {
    /// Add up all the captured runs in a directory, instead of reading only the newest
    #[arg(long)]
    all_runs: bool,
}

impl Runs {
    pub fn choice(&self) -> hsaprof_import::Runs {
        if self.all_runs {
            hsaprof_import::Runs::All
        } else {
            hsaprof_import::Runs::Newest
        }
    }

    /// The inputs, ready to be streamed.
    pub fn inputs(&self, paths: &[PathBuf], context: &Context) -> hsaprof_model::Result<Inputs> {
        Inputs::open(paths, self.choice(), context)
    }
}
