//! Times `pivot`, `convert -f csv` and `tblextr` on generated inputs, beside the Python programs
//! that they replace where their paths are given. With `--large`, times every command that reads
//! traces, and with `--explain`, `explain` on real recordings. See docs/overhead.md.

mod capture;
mod explain;
mod large;
mod measure;
mod workload;

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use clap::Parser;
use measure::{Cost, median_cost};
use workload::{Generators, Workload};

#[derive(Parser)]
struct Args {
    /// Which to run [default: all]
    workloads: Vec<Workload>,
    /// Dispatches in all inputs together
    #[arg(long, default_value_t = 200_000)]
    dispatches: u64,
    /// Spread the dispatches over so many inputs
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u64).range(1..))]
    inputs: u64,
    /// Runs of hsaprof, of which the median is shown. AMD's programs run once
    #[arg(long, default_value_t = 5)]
    runs: usize,
    #[command(flatten)]
    large: large::Args,
    /// Time `explain` on each directory in this one
    #[arg(long, value_name = "DIR", num_args = 0..=1, default_missing_value = RECORDINGS)]
    explain: Option<PathBuf>,
    /// Another build to measure, such as an earlier release
    #[arg(long, value_name = "PATH", default_value = env!("CARGO_BIN_EXE_hsaprof"))]
    hsaprof: PathBuf,
    /// Keep the inputs here, and use them again
    #[arg(long, value_name = "DIR")]
    keep: Option<PathBuf>,
    /// The directory of gen_counters.py, gen_rocpd.py and gen_v1_trace.py
    #[arg(long, value_name = "DIR", default_value = GENERATORS)]
    generators: PathBuf,
    /// Runs the generators and AMD's programs, which need pandas
    #[arg(long, default_value = "python3")]
    python: PathBuf,
    /// AMD's convert-counters-collection-format.py
    #[arg(long, value_name = "SCRIPT")]
    amd_pivot: Option<PathBuf>,
    /// AMD's rocpd2csv
    #[arg(long, value_name = "SCRIPT")]
    amd_rocpd: Option<PathBuf>,
    /// AMD's tblextr.py of ROCm 6.2
    #[arg(long, value_name = "SCRIPT")]
    amd_tblextr: Option<PathBuf>,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

const GENERATORS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../../shared/cases/gen");
const RECORDINGS: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/../../../shared/recordings/compute"
);

fn main() -> Result<()> {
    let args = Args::parse();
    let scratch = tempfile::tempdir()?;
    let store = args.keep.as_deref().unwrap_or(scratch.path());
    let output = scratch.path().join("output");
    if let Some(recordings) = &args.explain {
        return explain::run(&args.hsaprof, recordings, &output, args.runs);
    }
    if let Some(dispatches) = args.large.large {
        let bench = large::Bench {
            hsaprof: &args.hsaprof,
            store,
            output: &output,
            runs: args.runs,
        };
        return bench.run(dispatches, &args.large);
    }
    let generators = Generators {
        python: &args.python,
        directory: &args.generators,
    };
    println!("{} dispatches, inputs: {}\n", args.dispatches, args.inputs);
    println!("| Workload | Program | Wall s | CPU s | Peak MiB |\n|---|---|---|---|---|");
    for workload in Workload::ALL {
        if !args.workloads.is_empty() && !args.workloads.contains(&workload) {
            continue;
        }
        let inputs = workload.generate(&generators, store, args.dispatches, args.inputs)?;
        let arguments = workload.arguments(&inputs, &output);
        let show = |program, cost: Cost, digits| {
            let Cost { wall, cpu, peak } = cost;
            let name = workload.name();
            println!("| {name} | {program} | {wall:.digits$} | {cpu:.digits$} | {peak:.1} |");
        };

        let mut command = Command::new(&args.hsaprof);
        command.args(workload.subcommand()).args(&arguments);
        let ours = median_cost(&mut command, &output, args.runs)?;
        show("hsaprof", ours, 2);
        if let Some(script) = args.script(workload) {
            let mut command = Command::new(&args.python);
            let theirs = median_cost(command.arg(script).args(&arguments), &output, 1)?;
            show("AMD", theirs, 2);
            show("AMD ÷ hsaprof", theirs.over(ours), 1);
        }
    }
    Ok(())
}

impl Args {
    fn script(&self, workload: Workload) -> Option<&Path> {
        match workload {
            Workload::Pivot => self.amd_pivot.as_deref(),
            Workload::Rocpd | Workload::RocpdCounters => self.amd_rocpd.as_deref(),
            Workload::Tblextr | Workload::TblextrAll => self.amd_tblextr.as_deref(),
        }
    }
}
