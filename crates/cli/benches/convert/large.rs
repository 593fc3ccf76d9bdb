//! Every command that reads traces, on one large traced run in each form that people keep it in.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Result, ensure};
use clap::ValueEnum;

use crate::capture::{self, Recipe};
use crate::measure::{Cost, median_cost};

/// A name, and the arguments, in which `IN` and `OUT` stand for the input and an empty directory.
const COMMANDS: [(&str, &[&str]); 13] = [
    ("stats", &["stats", "IN"]),
    ("diff", &["diff", "--base", "IN", "--new", "IN"]),
    ("report", &["report", "IN", "-o", "OUT/report.html"]),
    ("pivot", &["pivot", "-i", "IN", "-o", "OUT/counters.csv"]),
    (
        "count",
        &["query", "IN", "--sql", "SELECT count(*) FROM kernels"],
    ),
    (
        "group-by",
        &[
            "query",
            "IN",
            "--sql",
            "SELECT name, count(*), avg(duration) FROM kernels GROUP BY name",
        ],
    ),
    (
        "median",
        &[
            "query",
            "IN",
            "--sql",
            "SELECT median(duration) FROM kernels",
        ],
    ),
    ("csv", &["convert", "-i", "IN", "-d", "OUT", "-f", "csv"]),
    (
        "rocpd",
        &["convert", "-i", "IN", "-d", "OUT", "-f", "rocpd"],
    ),
    (
        "parquet",
        &["convert", "-i", "IN", "-d", "OUT", "-f", "parquet"],
    ),
    (
        "pftrace",
        &["convert", "-i", "IN", "-d", "OUT", "-f", "pftrace"],
    ),
    ("json", &["convert", "-i", "IN", "-d", "OUT", "-f", "json"]),
    (
        "lines",
        &["convert", "-i", "IN", "-d", "OUT", "-f", "lines"],
    ),
];

/// Only the input of `pivot` has counters.
const PIVOT_COUNTERS: u32 = 2;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Form {
    Capture,
    Csv,
    Rocpd,
}

#[derive(clap::Args)]
#[group(id = "large_inputs")]
pub struct Args {
    /// Instead, run every command on a traced run of so many dispatches
    #[arg(long, value_name = "DISPATCHES")]
    pub large: Option<u64>,
    /// The forms of that run
    #[arg(
        long,
        value_delimiter = ',',
        default_value = "capture,csv,rocpd",
        requires = "large"
    )]
    from: Vec<Form>,
    /// The commands to run on it [default: all]
    #[arg(long, value_delimiter = ',', value_parser = COMMANDS.map(|(name, _)| name), requires = "large")]
    only: Vec<String>,
}

pub struct Bench<'a> {
    pub hsaprof: &'a Path,
    /// Inputs that are here already are used again.
    pub store: &'a Path,
    pub output: &'a Path,
    pub runs: usize,
}

impl Bench<'_> {
    pub fn run(&self, dispatches: u64, args: &Args) -> Result<()> {
        println!("{dispatches} dispatches, each with three calls\n");
        println!("| Command | Input | Wall s | CPU s | Peak MiB |\n|---|---|---|---|---|");
        for &form in &args.from {
            for (name, words) in COMMANDS {
                if !args.only.is_empty() && !args.only.iter().any(|only| only == name) {
                    continue;
                }
                let counters = if name == "pivot" { PIVOT_COUNTERS } else { 0 };
                let input = self.input(form, dispatches, counters)?;
                let mut command = Command::new(self.hsaprof);
                for &word in words {
                    match word.strip_prefix("OUT") {
                        Some(rest) => command.arg(self.output.join(rest.trim_start_matches('/'))),
                        None if word == "IN" => command.arg(&input),
                        None => command.arg(word),
                    };
                }
                let Cost { wall, cpu, peak } = median_cost(&mut command, self.output, self.runs)?;
                println!(
                    "| {name} | {} | {wall:.1} | {cpu:.1} | {peak:.0} |",
                    form.name()
                );
            }
        }
        Ok(())
    }

    /// A directory. The other forms are converted from the capture.
    fn input(&self, form: Form, dispatches: u64, counters: u32) -> Result<PathBuf> {
        let directory = self
            .store
            .join(format!("{}-{dispatches}-{counters}", form.name()));
        if directory.exists() {
            return Ok(directory);
        }
        fs::create_dir_all(self.store)?;
        let unfinished = tempfile::tempdir_in(self.store)?;
        if form == Form::Capture {
            let path = unfinished.path().join("node.hsaprof");
            capture::write(
                &path,
                Recipe {
                    dispatches,
                    counters,
                },
            )?;
        } else {
            let mut command = Command::new(self.hsaprof);
            command.args(["convert", "-f", form.name(), "-i"]);
            command.arg(self.input(Form::Capture, dispatches, counters)?);
            command
                .arg("-d")
                .arg(unfinished.path())
                .stdout(Stdio::null());
            let output = command.output()?;
            ensure!(output.status.success(), "{command:?}: {output:?}");
        }
        fs::rename(unfinished.keep(), &directory)?;
        Ok(directory)
    }
}

impl Form {
    fn name(self) -> &'static str {
        match self {
            Self::Capture => "capture",
            Self::Csv => "csv",
            Self::Rocpd => "rocpd",
        }
    }
}
