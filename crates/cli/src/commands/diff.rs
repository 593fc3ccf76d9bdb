//! `hsaprof diff`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use hsaprof_analysis::Layout;
use hsaprof_analysis::diff::{self, Options, Run};
use hsaprof_capture::names::on_one_line;
use hsaprof_trace::read::Runs;

use crate::{progress, terminal};

const ROWS: usize = 20;
const STDOUT: &str = "-";

#[derive(clap::Args)]
pub struct Args {
    /// Runs from before the change. Each file or directory is one run
    #[arg(long, value_name = "INPUT", num_args = 1.., required = true)]
    base: Vec<PathBuf>,
    /// Runs from after the change. Five a side make a good gate
    #[arg(long, value_name = "INPUT", num_args = 1.., required = true)]
    new: Vec<PathBuf>,
    /// End with status 1 if a kernel is shown to be slower by more than this
    #[arg(long, value_name = "PERCENT", default_value = "5%", value_parser = percentage)]
    fail_over: f64,
    /// How much runs are taken to vary, where there are fewer than six in all
    #[arg(long, value_name = "PERCENT", default_value = "5%", value_parser = percentage)]
    assume_noise: f64,
    /// Count each captured run in a directory as a run, instead of reading only the newest
    #[arg(long)]
    all_runs: bool,
    /// Compare runs from different GPUs, or simulated runs with real ones
    #[arg(long)]
    allow_different_gpus: bool,
    /// Show every kernel in the table, not only the first 20
    #[arg(long)]
    all: bool,
    /// Print JSON instead of a table
    #[arg(long)]
    json: bool,
    /// Also write Markdown for a pull request. Without a FILE, print it instead of the table
    #[arg(long, value_name = "FILE", num_args = 0..=1, default_missing_value = STDOUT)]
    markdown: Option<PathBuf>,
    /// Also write JUnit XML. Without a FILE, print it instead of the table
    #[arg(long, value_name = "FILE", num_args = 0..=1, default_missing_value = STDOUT)]
    junit: Option<PathBuf>,
}

/// As a fraction.
pub(super) fn percentage(text: &str) -> Result<f64, String> {
    let (number, has_sign) = match text.trim().strip_suffix('%') {
        Some(number) => (number, true),
        None => (text, false),
    };
    match number.trim().parse::<f64>() {
        Ok(it) if it > 0.0 && it < 1.0 && !has_sign => {
            Err("that could be a fraction or a percentage; write it with a % sign".into())
        }
        Ok(it) if (0.0..=1e6).contains(&it) => Ok(it / 100.0),
        _ => Err("expected a percentage, such as 5% or 2.5%".into()),
    }
}

pub fn run(args: Args) -> Result<ExitCode> {
    let formats: [(_, fn(&_) -> String); 2] =
        [(args.markdown, diff::markdown), (args.junit, diff::junit)];
    let formats = (formats.iter()).filter_map(|(path, format)| Some((path.as_deref()?, format)));
    let (printed, saved): (Vec<_>, Vec<_>) = formats.partition(|it| it.0 == Path::new(STDOUT));
    ensure!(
        printed.len() + usize::from(args.json) <= 1,
        "only one of --json, --markdown and --junit can go to stdout; give the others a FILE"
    );
    let mut options = Options::default();
    (options.fail_over, options.assumed_noise) = (args.fail_over, args.assume_noise);
    options.allow_different_gpus = args.allow_different_gpus;
    let runs = if args.all_runs {
        Runs::All
    } else {
        Runs::Newest
    };

    let comparison = progress::watch(|context| {
        let base = Run::read(&args.base, runs, context)?;
        let new = Run::read(&args.new, runs, context)?;
        let comparison = diff::compare(&base, &new, &options)?;
        let files = saved
            .iter()
            .map(|(path, format)| (*path, format(&comparison)));
        hsaprof_export::texts(files, context)?;
        anyhow::Ok(comparison)
    })?;
    (comparison.warnings.iter()).for_each(|line| terminal::say(&on_one_line(line)));
    let layout = Layout {
        width: terminal::width(std::io::stdout()),
        max_rows: (!args.all).then_some(ROWS),
    };
    terminal::print(match printed.first() {
        Some((_, format)) => format(&comparison),
        None if args.json => serde_json::to_string_pretty(&comparison)? + "\n",
        None => diff::terminal(&comparison, layout),
    })?;
    Ok(u8::from(comparison.fails).into())
}
