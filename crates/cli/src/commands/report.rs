//! `hsaprof report`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use hsaprof_analysis::diff::{self, Comparison};
use hsaprof_analysis::{CollectorOptions, Stats};
use hsaprof_model::Context;
use hsaprof_render::html::{self, TimelineCollector};
use hsaprof_render::{Layout, caveats, printable};

use super::diff::read_runs;
use crate::selection::Selection;
use crate::{args, progress, terminal};

#[derive(clap::Args)]
pub struct Args {
    /// Traces in any format, or directories that hold them
    #[arg(value_name = "INPUT", required = true)]
    inputs: Vec<PathBuf>,
    /// The page to write, or - for stdout
    #[arg(
        short,
        long,
        value_name = "FILE",
        default_value = "hsaprof-report.html"
    )]
    output: PathBuf,
    /// Compare with these runs, as `hsaprof diff` does. Each INPUT of either side is then one run
    #[arg(long, value_name = "INPUT", num_args = 1..)]
    base: Vec<PathBuf>,
    /// The slowdown that the comparison tolerates [default: 5%]
    #[arg(long, value_name = "PERCENT", requires = "base", value_parser = super::diff::percentage)]
    fail_over: Option<f64>,
    /// The least share of the time that a kernel needs to fail by itself [default: 1%]
    #[arg(long, value_name = "PERCENT", requires = "base", value_parser = super::diff::share)]
    min_share: Option<f64>,
    /// Compare runs from different GPUs, or simulated runs with real ones
    #[arg(long, requires = "base")]
    allow_different_gpus: bool,
    #[command(flatten)]
    runs: args::Runs,
    #[command(flatten)]
    selection: Selection,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let is_printed = args.output.as_os_str() == "-";
    let (stats, html) = progress::watch(|context| {
        let mut timeline = TimelineCollector::default();
        let (stats, comparison) = if args.base.is_empty() {
            (read(&args, &mut timeline, context)?, None)
        } else {
            let (stats, comparison) = compare(&args, &mut timeline, context)?;
            (stats, Some(comparison))
        };
        let html = html::page(&stats, timeline, comparison.as_ref())?;
        if is_printed {
            return anyhow::Ok((stats, html));
        }
        hsaprof_export::texts([(&*args.output, html)], context)?;
        Ok((stats, String::new()))
    })?;
    terminal::print(html)?;
    caveats(&stats, Layout::default())
        .iter()
        .for_each(|line| terminal::say(line));
    if stats.simulated {
        terminal::say(terminal::SIMULATED);
    }
    if !is_printed {
        terminal::say(&printable(&format!("wrote {}", args.output.display())));
    }
    Ok(ExitCode::SUCCESS)
}

fn collector_options() -> CollectorOptions {
    CollectorOptions {
        group_by: html::GROUPINGS.into(),
        keeps_call_tree: true,
        ..CollectorOptions::default()
    }
}

fn read(args: &Args, timeline: &mut TimelineCollector, context: &Context) -> Result<Stats> {
    let mut inputs = args.runs.inputs(&args.inputs, context)?;
    let mut stats =
        args.selection
            .statistics(&mut inputs, collector_options(), timeline, context)?;
    inputs.warn_of_several_runs(&args.inputs);
    stats.warnings.extend(context.take_warnings());
    Ok(stats)
}

/// Each new run is read once: by itself for the comparison, and with the others for the page.
fn compare(
    args: &Args,
    timeline: &mut TimelineCollector,
    context: &Context,
) -> Result<(Stats, Comparison)> {
    let (runs, selection) = (args.runs.choice(), &args.selection);
    let mut all_new = selection.collector(collector_options());
    let new = read_runs(
        &args.inputs,
        runs,
        selection,
        &mut (&mut all_new, timeline),
        context,
    )?;
    let mut stats = all_new.finish(context);
    for run in &new {
        stats.steps = stats.steps.or_else(|| run.steps.clone());
        for warning in &run.warnings {
            if !stats.warnings.contains(warning) {
                stats.warnings.push(warning.clone());
            }
        }
    }
    if new.len() > 1 {
        stats.warnings.push(format!(
            "all but the comparison adds the {} new runs up",
            new.len()
        ));
    }
    let base = read_runs(&args.base, runs, selection, &mut (), context)?;
    let defaults = diff::Options::default();
    let options = diff::Options {
        fail_over: args.fail_over.unwrap_or(defaults.fail_over),
        min_share: args.min_share.unwrap_or(defaults.min_share),
        allow_different_gpus: args.allow_different_gpus,
        ..defaults
    };
    Ok((stats, diff::compare(&base, &new, &options)?))
}
