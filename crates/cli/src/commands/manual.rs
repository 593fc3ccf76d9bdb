//! `hsaprof completions` and `hsaprof man`. Both come from the definition of the command line.

use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Command;
use clap::builder::Resettable;
use clap_mangen::roff::{Roff, roman};

use crate::terminal;

#[derive(clap::Args)]
pub struct Completions {
    /// The shell
    shell: clap_complete::Shell,
}

#[derive(clap::Args)]
pub struct Man {
    /// The command whose page to print. Without it, that of hsaprof itself
    command: Option<String>,
    /// Write all the pages into this directory instead
    #[arg(short = 'd', long, value_name = "DIR", conflicts_with = "command")]
    output_directory: Option<PathBuf>,
}

pub fn completions(args: Completions, mut root: Command) -> Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut root, "hsaprof", &mut script);
    terminal::print(script)?;
    Ok(ExitCode::SUCCESS)
}

pub fn man(args: Man, root: Command) -> Result<ExitCode> {
    let mut root = root.disable_help_subcommand(true);
    root.build();
    if let Some(directory) = &args.output_directory {
        for command in root.get_subcommands().chain([&root]) {
            let name = command.get_display_name().unwrap_or(command.get_name());
            let (path, page) = (directory.join(format!("{name}.1")), page(command)?);
            fs::create_dir_all(directory)
                .and_then(|()| fs::write(&path, page))
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
        return Ok(ExitCode::SUCCESS);
    }
    let command = match &args.command {
        None => &root,
        Some(name) => root
            .find_subcommand(name)
            .with_context(|| format!("there is no command {name:?}; see hsaprof --help"))?,
    };
    terminal::print(page(command)?)?;
    Ok(ExitCode::SUCCESS)
}

fn page(command: &Command) -> Result<Vec<u8>> {
    let mut page = Vec::new();
    clap_mangen::Man::new(command.clone().after_help(Resettable::Reset))
        .source(concat!("hsaprof ", env!("CARGO_PKG_VERSION")))
        .render(&mut page)?;
    // Its own section for them would run the lines together.
    let mut section = Roff::new();
    section.control("SH", ["EXAMPLES"]).control("nf", []);
    for example in examples(command) {
        section.text([roman(example)]);
    }
    section.control("fi", []).to_writer(&mut page)?;
    Ok(page)
}

fn examples(command: &Command) -> Vec<String> {
    let text = command.get_after_help().map(ToString::to_string);
    let lines = text.iter().flat_map(|text| text.lines());
    lines
        .filter_map(|line| Some(line.strip_prefix("  ")?.into()))
        .collect()
}

#[cfg(test)]
mod tests {
    use clap::{CommandFactory, Parser};

    use super::*;
    use crate::commands::Cli;

    /// The words from `hsaprof` up to where the shell takes over again.
    fn words(example: &str) -> Vec<String> {
        let inner = example
            .split_once("$(")
            .and_then(|(_, rest)| rest.split_once(')'));
        let words = shlex::split(inner.map_or(example, |(inner, _)| inner)).unwrap();
        let words = words.into_iter().skip_while(|word| word != "hsaprof");
        words
            .take_while(|word| !matches!(word.as_str(), ">" | "|"))
            .collect()
    }

    #[test]
    fn every_command_has_examples_in_its_help_and_they_parse() {
        let root = Cli::command();
        root.clone().debug_assert();
        for command in root.get_subcommands().chain([&root]) {
            let (name, examples) = (command.get_name(), examples(command));
            assert!(!examples.is_empty(), "{name} has no example");
            let help = command.clone().render_long_help().to_string();
            for example in examples {
                let words = words(&example);
                assert!(help.contains(&example), "{example}");
                assert!(name == "hsaprof" || words[1] == name, "{example}");
                if let Err(error) = Cli::try_parse_from(words) {
                    panic!("{example}\n{error}");
                }
            }
        }
    }
}
