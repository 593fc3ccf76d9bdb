//! The `hsaprof` command. Results go to stdout, and everything else to stderr.

mod args;
mod checks;
mod commands;
mod counting;
mod embedded;
mod launch;
mod live;
mod machine;
mod os;
mod placeholders;
mod prober;
mod progress;
mod ranks;
mod screen;
mod selection;
mod sim_domain;
mod terminal;

use std::process::ExitCode;

/// Bad usage or input. A check that fails gives 1.
const BAD_INPUT: u8 = 2;

fn main() -> ExitCode {
    let result = commands::execute(std::env::args_os().collect());
    result.unwrap_or_else(|error| {
        terminal::say(&format!("{error:#}"));
        BAD_INPUT.into()
    })
}
