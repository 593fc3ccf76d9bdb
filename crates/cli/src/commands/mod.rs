//! The command line, and a module for each command. An error is bad usage or input.

mod convert;
mod counters;
mod ctl;
mod diff;
mod doctor;
mod explain;
mod help;
mod manual;
mod metrics;
mod pivot;
mod query;
mod report;
mod run;
mod selftest;
mod stats;
mod summary;
mod tblextr;
mod top;

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::process::ExitCode;

use anyhow::Result;
use clap::error::ContextKind;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::embedded::Unpacked;
use crate::{args, launch, os, terminal};

/// A profiler for AMD GPUs that is cheap enough to leave on
#[derive(Parser)]
#[command(name = "hsaprof", version)]
#[command(
    after_help = "Examples:\n  hsaprof doctor\n  hsaprof run -- ./app\n  hsaprof convert -i hsaprof-out -f pftrace"
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Profile a program and its children, and print a summary on stderr
    #[command(
        after_help = "Examples:\n  hsaprof run -d out -- ./app --size 1024\n  hsaprof run --pmc SQ_WAVES L2CacheHit -- ./app"
    )]
    #[command(override_usage = "hsaprof run [OPTIONS] -- <PROGRAM>...")]
    Run(Box<run::Args>),
    /// Run a program on the simulated GPU, without the profiler
    #[command(after_help = "Example:\n  hsaprof sim --gpus 2 -- ./app")]
    Sim(args::Sim),
    /// Show the time per kernel, call, range, copy and GPU
    #[command(after_help = "Example:\n  hsaprof stats hsaprof-out --json")]
    Stats(stats::Args),
    /// Show what a run is doing now
    #[command(
        after_help = "Examples:\n  hsaprof top hsaprof-out\n  hsaprof top hsaprof-out --once --json"
    )]
    Top(top::Args),
    /// Pause or resume a run, show its state, or save its newest records
    #[command(
        after_help = "Examples:\n  hsaprof ctl hsaprof-out resume\n  hsaprof ctl hsaprof-out snapshot -o incident --last 30s"
    )]
    Ctl(ctl::Args),
    /// Give a run's totals as Prometheus metrics: once on stdout, over HTTP, or in a file
    #[command(after_help = "Example:\n  hsaprof metrics hsaprof-out --listen 9464")]
    Metrics(metrics::Args),
    /// Say what limits each kernel and what to try, from counters, PC samples or code objects
    #[command(
        after_help = "Examples:\n  hsaprof explain hsaprof-out --kernel gemm\n  hsaprof explain workloads/app/MI300X\n  hsaprof explain ./app --arch gfx942"
    )]
    Explain(explain::Args),
    /// Turn rocprof v1's raw text into a CSV, or a database with statistics and a timeline
    #[command(after_help = "Example:\n  hsaprof tblextr results.db raw/results.txt")]
    Tblextr(tblextr::Tblextr),
    /// Write traces of any format in another
    #[command(
        after_help = "Example:\n  hsaprof convert -i run/*.db -f csv pftrace --start 25% -d out"
    )]
    Convert(convert::Args),
    /// Run SQL over rocpd's views, on traces of any format
    #[command(
        after_help = "Example:\n  hsaprof query hsaprof-out --sql 'SELECT * FROM top_kernels'"
    )]
    Query(query::Args),
    /// Write counters as CSV with one row per dispatch and one column per counter
    #[command(after_help = "Example:\n  hsaprof pivot -i counters/ -o counters.csv")]
    Pivot(pivot::Pivot),
    /// Tell whether kernels and steps got slower or faster, and fail on a slowdown
    #[command(after_help = "Example:\n  hsaprof diff --base main/* --new branch/* --fail-over 5%")]
    Diff(diff::Args),
    /// Write one HTML page with findings, a timeline and the kernels
    #[command(after_help = "Example:\n  hsaprof report hsaprof-out -o report.html --base main/*")]
    Report(report::Args),
    /// List, search and explain counters and metrics, or show the passes that some need
    #[command(
        after_help = "Examples:\n  hsaprof counters --arch gfx942 cache\n  hsaprof counters L2CacheHit\n  hsaprof counters --plan --pmc FETCH_SIZE WRITE_SIZE"
    )]
    Counters(counters::Counters),
    /// Show what this machine can profile, and the fix for what it cannot
    #[command(after_help = "Examples:\n  hsaprof doctor\n  hsaprof doctor --sim --json")]
    Doctor(doctor::Doctor),
    /// Test what profiling assumes of this machine's GPU, and measure the overhead
    #[command(
        after_help = "Examples:\n  hsaprof selftest --junit selftest.xml\n  hsaprof selftest --gpu 1 clock-drift overhead"
    )]
    Selftest(selftest::Selftest),
    /// Print the directory that holds libhsaprof.so and its headers
    #[command(after_help = "Example:\n  LD_PRELOAD=$(hsaprof lib-dir)/libhsaprof.so ./app")]
    LibDir,
    /// Print a shell's completion script
    #[command(
        after_help = "Example:\n  hsaprof completions bash > ~/.local/share/bash-completion/completions/hsaprof"
    )]
    Completions(manual::Completions),
    /// Print a man page, or write them all
    #[command(
        after_help = "Examples:\n  hsaprof man run | man -l -\n  hsaprof man -d ~/.local/share/man/man1"
    )]
    Man(manual::Man),
}

/// Runs the command that `words` name. The first word is this program.
pub fn execute(mut words: Vec<OsString>) -> Result<ExitCode> {
    let is_run = words.get(1).is_some_and(|name| name == "run");
    if is_run && let Some(run) = Cli::command().find_subcommand("run") {
        let options = run::rocprofv3::translate(&words[2..], run)?;
        words.splice(2.., options);
    }
    let matches = help::with_groups(Cli::command()).try_get_matches_from(words);
    let cli = matches.and_then(|matches| Cli::from_arg_matches(&matches));
    let cli = cli.unwrap_or_else(|mut error| {
        if is_run {
            // clap's tip to put an unknown option behind `--` would run it as the program.
            error.remove(ContextKind::Suggested);
        }
        error.exit()
    });
    match cli.command {
        Command::Run(args) => run::run(*args),
        Command::Sim(args) => sim(args),
        Command::Stats(args) => stats::run(args),
        Command::Top(args) => top::run(args),
        Command::Ctl(args) => ctl::run(args),
        Command::Metrics(args) => metrics::run(args),
        Command::Explain(args) => explain::run(args),
        Command::Tblextr(args) => tblextr::tblextr(args),
        Command::Convert(args) => convert::run(args),
        Command::Query(args) => query::run(args),
        Command::Pivot(args) => pivot::pivot(args),
        Command::Diff(args) => diff::run(args),
        Command::Report(args) => report::run(args),
        Command::Counters(args) => counters::counters(args),
        Command::Doctor(args) => doctor::doctor(args),
        Command::Selftest(args) => selftest::selftest(args),
        Command::LibDir => lib_dir(),
        Command::Completions(args) => manual::completions(args, Cli::command()),
        Command::Man(args) => manual::man(args, Cli::command()),
    }
}

fn lib_dir() -> Result<ExitCode> {
    terminal::print([Unpacked::get()?.directory.as_os_str().as_bytes(), b"\n"].concat())?;
    Ok(ExitCode::SUCCESS)
}

fn sim(args: args::Sim) -> Result<ExitCode> {
    let mut command = launch::command(&args.program);
    launch::use_simulator(&mut command, &Unpacked::get()?, &args.simulator);
    if let Some(domain) = crate::sim_domain::SimDomain::of_run(&launch::new_run_id()) {
        domain.apply(&mut command);
    }
    terminal::say(&format!("running on a simulated {}", args.simulator.arch));
    let error = os::exec(&mut command);
    Err(launch::explain_failure(&command, error))
}
