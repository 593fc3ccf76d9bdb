//! The list of commands in `hsaprof --help`, which clap cannot group by itself.

use std::fmt::Write;

use clap::Command;

const GROUPS: [(&str, &[&str]); 6] = [
    ("Record", &["run", "sim", "counters"]),
    (
        "Find what is slow",
        &["stats", "report", "explain", "diff", "query"],
    ),
    ("Follow a running job", &["top", "ctl", "metrics"]),
    ("Convert", &["convert", "pivot", "tblextr"]),
    ("Check a machine", &["doctor", "selftest"]),
    ("Set up", &["lib-dir", "completions", "man"]),
];

pub fn with_groups(root: Command) -> Command {
    let header = *root.get_styles().get_header();
    let mut list = String::new();
    for (title, names) in GROUPS {
        let _ = writeln!(list, "{header}{title}:{header:#}");
        for command in names.iter().filter_map(|name| root.find_subcommand(name)) {
            let about = command.get_about().unwrap_or_default();
            let _ = writeln!(list, "  {:<13}{about}", command.get_name());
        }
        list.push('\n');
    }
    root.help_template(format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{list}{header}Options:{header:#}\n{{options}}{{after-help}}"
    ))
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;
    use crate::commands::Cli;

    #[test]
    fn every_command_is_listed_once() {
        let help = with_groups(Cli::command()).render_help().to_string();
        for command in Cli::command().get_subcommands() {
            let start = format!("\n  {:<13}", command.get_name());
            assert_eq!(help.matches(&start).count(), 1, "{start} in {help}");
        }
    }
}
