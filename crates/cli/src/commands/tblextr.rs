//! `hsaprof tblextr`.

use std::env;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::ValueEnum;
use hsaprof_compat::tblextr::{self, Options};
use hsaprof_render::printable;

use crate::{progress, terminal};

#[derive(clap::Args)]
pub struct Tblextr {
    /// A .csv for the table of kernels, or a .db for a database with statistics and a timeline
    #[arg(value_name = "OUT")]
    output: PathBuf,
    /// The results.txt of each counter pass, or its directory. Traces are read from beside the first
    #[arg(value_name = "IN", required = true)]
    inputs: Vec<PathBuf>,
    /// The ROCm release whose tables to write [default: 2.9 for input of that release, else 6.2]
    #[arg(long)]
    layout: Option<Layout>,
    /// Join passes that ran under different pids. Also set by ROCP_MERGE_PIDS
    #[arg(long)]
    merge_pids: bool,
    /// Name kernels in the timeline after their marker range. Also set by ROCP_RENAME_KERNEL
    #[arg(long)]
    kernel_rename: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Layout {
    #[value(name = "2.9")]
    Old,
    #[value(name = "6.2")]
    New,
}

pub fn tblextr(args: Tblextr) -> Result<ExitCode> {
    let options = Options {
        layout: args.layout.map(|layout| match layout {
            Layout::Old => tblextr::Layout::Rocm2_9,
            Layout::New => tblextr::Layout::Rocm6_2,
        }),
        merge_pids: args.merge_pids
            || env::var_os("ROCP_MERGE_PIDS").is_some_and(|value| !value.is_empty()),
        rename_kernels: args.kernel_rename || env::var_os("ROCP_RENAME_KERNEL").is_some(),
        skip_ownerless: env::var_os("ROCP_CTRL_RATE").is_some(),
    };
    let written =
        progress::watch(|context| tblextr::tblextr(&args.output, &args.inputs, &options, context))?;
    for path in written {
        terminal::say(&format!("wrote {}", printable(&path.to_string_lossy())));
    }
    Ok(ExitCode::SUCCESS)
}
