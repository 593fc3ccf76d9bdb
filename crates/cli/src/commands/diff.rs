//! `hsaprof diff`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context as _, Result, ensure};
use hsaprof_analysis::CollectorOptions;
use hsaprof_analysis::diff::{self, Options, Run};
use hsaprof_capture::files::EMPTY_RUN_FILE;
use hsaprof_import::{Inputs, Runs};
use hsaprof_model::{Context, Sink, Warnings};
use hsaprof_render::{comparison, printable};

use super::stats::{ROWS, View};
use crate::selection::Selection;
use crate::{progress, terminal};

const STDOUT: &str = "-";

#[derive(clap::Args)]
pub struct Args {
    /// Runs from before the change. Each file or directory is one run
    #[arg(long, value_name = "INPUT", num_args = 1.., required = true)]
    base: Vec<PathBuf>,
    /// Runs from after the change. Five a side make a good gate
    #[arg(long, value_name = "INPUT", num_args = 1.., required = true)]
    new: Vec<PathBuf>,
    /// End with status 1 if a kernel, all kernels together or a step is shown to be slower by more than this
    #[arg(long, value_name = "PERCENT", default_value = "5%", value_parser = percentage)]
    fail_over: f64,
    /// A kernel with less of the time than this, on both sides, is reported but does not fail by itself
    #[arg(long, value_name = "PERCENT", default_value = "1%", value_parser = share)]
    min_share: f64,
    /// How much runs are taken to vary, where there are fewer than six in all
    #[arg(long, value_name = "PERCENT", default_value = "5%", value_parser = percentage)]
    assume_noise: f64,
    /// Count each captured run in a directory as a run, instead of reading only the newest
    #[arg(long)]
    all_runs: bool,
    /// Compare runs from different GPUs, or simulated runs with real ones
    #[arg(long)]
    allow_different_gpus: bool,
    #[command(flatten)]
    view: View,
    /// Print JSON instead of a table
    #[arg(long)]
    json: bool,
    /// Also write Markdown for a pull request. Without a FILE, print it instead of the table
    #[arg(long, value_name = "FILE", num_args = 0..=1, default_missing_value = STDOUT)]
    markdown: Option<PathBuf>,
    /// Also write JUnit XML. Without a FILE, print it instead of the table
    #[arg(long, value_name = "FILE", num_args = 0..=1, default_missing_value = STDOUT)]
    junit: Option<PathBuf>,
    #[command(flatten)]
    selection: Selection,
}

/// As a fraction.
pub(super) fn percentage(text: &str) -> Result<f64, String> {
    let (number, has_sign) = match text.trim().strip_suffix('%') {
        Some(number) => (number, true),
        None => (text, false),
    };
    match number.trim().parse::<f64>() {
        Ok(number) if number > 0.0 && number < 1.0 && !has_sign => {
            Err("that could be a fraction or a percentage; write it with a % sign".into())
        }
        Ok(number) if (0.0..=1e6).contains(&number) => Ok(number / 100.0),
        _ => Err("expected a percentage, such as 5% or 2.5%".into()),
    }
}

pub(super) fn share(text: &str) -> Result<f64, String> {
    match percentage(text)? {
        share @ ..=1.0 => Ok(share),
        _ => Err("a share is at most 100%".into()),
    }
}

/// One run for each input, which is also read into `also`. Of a directory with several captured
/// runs, `runs` takes the newest, or each as a run of its own.
pub(super) fn read_runs(
    paths: &[PathBuf],
    runs: Runs,
    selection: &Selection,
    also: &mut dyn Sink,
    context: &Context,
) -> Result<Vec<Run>> {
    let mut all = Vec::new();
    for path in paths {
        let name = path.display().to_string();
        if runs == Runs::Newest && path.join(EMPTY_RUN_FILE).exists() {
            // This fails if the newest run recorded nothing, which no job below would show.
            Inputs::open(&[path], runs, &Context::default())?;
        }
        let jobs = Inputs::open(&[path], Runs::All, context)?.into_jobs();
        let count = jobs.len();
        let first = if runs == Runs::All { 0 } else { count - 1 };
        for (number, mut job) in (1..).zip(jobs).skip(first) {
            let mut sinks = (&mut *also, Warnings(context));
            let stats = selection
                .statistics(&mut job, CollectorOptions::default(), &mut sinks, context)
                .with_context(|| name.clone())?;
            let mut run = match count {
                1 => Run::new(&name, &stats),
                _ => Run::new(&format!("{name} (run {number})"), &stats),
            };
            if selection.has_only_some_kernels() {
                run.compare_kernels_only();
            }
            job.warn_of_several_runs(&[path]);
            run.warnings.extend(context.take_warnings());
            run.warnings.extend((first > 0).then(|| {
                format!("{name} holds {count} runs, and only the newest was read; with --all-runs each counts as a run")
            }));
            all.push(run);
        }
    }
    Ok(all)
}

pub fn run(args: Args) -> Result<ExitCode> {
    let formats: [(_, fn(&_) -> String); 2] = [
        (args.markdown, comparison::markdown),
        (args.junit, comparison::junit),
    ];
    let formats = formats
        .iter()
        .filter_map(|(path, format)| Some((path.as_deref()?, format)));
    let (printed, saved): (Vec<_>, Vec<_>) =
        formats.partition(|(path, _)| *path == Path::new(STDOUT));
    ensure!(
        printed.len() + usize::from(args.json) <= 1,
        "only one of --json, --markdown and --junit can go to stdout; give the others a FILE"
    );
    let options = Options {
        fail_over: args.fail_over,
        min_share: args.min_share,
        assumed_noise: args.assume_noise,
        allow_different_gpus: args.allow_different_gpus,
    };
    let runs = if args.all_runs {
        Runs::All
    } else {
        Runs::Newest
    };

    let mut comparison = progress::watch(|context| {
        let read = |inputs| read_runs(inputs, runs, &args.selection, &mut (), context);
        let (base, new) = (read(&args.base)?, read(&args.new)?);
        let comparison = diff::compare(&base, &new, &options)?;
        let files = saved
            .iter()
            .map(|(path, format)| (*path, format(&comparison)));
        hsaprof_export::texts(files, context)?;
        anyhow::Ok(comparison)
    })?;
    comparison
        .warnings
        .iter()
        .for_each(|line| terminal::say(&printable(line)));
    terminal::print(match printed.first() {
        Some((_, format)) => format(&comparison),
        None if args.json => {
            comparison.keep_first(args.view.json_rows());
            serde_json::to_string_pretty(&comparison)? + "\n"
        }
        None => comparison::terminal(&comparison, args.view.layout(ROWS)),
    })?;
    Ok(u8::from(comparison.fails).into())
}
