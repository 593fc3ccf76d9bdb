//! The `hsaprof` command. Results go to stdout, and everything else to stderr.

mod args;
mod checks;
mod commands;
mod counting;
mod embedded;
mod inputs;
mod launch;
mod machine;
mod os;
mod placeholders;
mod prober;
mod progress;
mod ranks;
mod terminal;
mod tracing;

use std::process::ExitCode;

use args::{Args, Command};
use clap::Parser;

/// Bad usage or input. A check that fails gives 1.
const BAD_INPUT: u8 = 2;

fn main() -> ExitCode {
    let result = match Args::parse().command {
        Command::Run(args) => commands::run(*args),
        Command::Sim(args) => commands::sim(args),
        Command::Stats(args) => commands::stats(args),
        Command::Tblextr(args) => commands::tblextr(args),
        Command::Convert(args) => commands::convert::run(args),
        Command::Query(args) => commands::query::run(args),
        Command::Pivot(args) => commands::pivot(args),
        Command::Diff(args) => commands::diff::run(args),
        Command::Report(args) => commands::report::run(args),
        Command::Counters(args) => commands::counters(args),
        Command::Doctor(args) => commands::doctor(args),
        Command::Selftest(args) => commands::selftest(args),
        Command::LibDir => commands::lib_dir(),
        Command::Completions(args) => commands::completions(args),
        Command::Man(args) => commands::man(args),
    };
    result.unwrap_or_else(|error| {
        terminal::say(&format!("{error:#}"));
        BAD_INPUT.into()
    })
}
