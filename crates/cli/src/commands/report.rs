//! `hsaprof report`.

use std::fs;
use std::os::unix::fs::FileTypeExt;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use hsaprof_analysis::diff::{self, Comparison, Run};
use hsaprof_analysis::{Collector, Layout, caveats, report};
use hsaprof_capture::names::on_one_line;
use hsaprof_trace::Context;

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
    /// Compare runs from different GPUs, or simulated runs with real ones
    #[arg(long, requires = "base")]
    allow_different_gpus: bool,
    #[command(flatten)]
    runs: args::Runs,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let is_printed = args.output.as_os_str() == "-";
    let (stats, html) = progress::watch(|context| {
        let inputs = args.runs.open(&args.inputs, context)?;
        let mut collector = Collector::default();
        collector.add_inputs(&inputs)?;
        let mut stats = collector.finish();
        stats.complete &= !context.lost_data();
        stats.warnings.extend(context.take_warnings());
        let trace = inputs.into_trace(context)?;
        // The statistics have said all of this.
        context.take_warnings();

        let comparison = compare(&args, context)?;
        if let Some(runs @ 2..) = comparison.as_ref().map(|it| it.new.runs.len()) {
            let note = format!("all but the comparison adds the {runs} new runs up");
            stats.warnings.push(note);
        }
        let html = report::html(&stats, &trace, comparison.as_ref());
        if is_printed {
            return anyhow::Ok((stats, html));
        }
        hsaprof_export::texts([(&*args.output, html)], context)?;
        Ok((stats, String::new()))
    })?;
    terminal::print(html)?;
    (caveats(&stats, Layout::default()).iter()).for_each(|line| terminal::say(line));
    if stats.simulated {
        terminal::say(terminal::SIMULATED);
    }
    if !is_printed {
        terminal::say(&on_one_line(&format!("wrote {}", args.output.display())));
    }
    Ok(ExitCode::SUCCESS)
}

fn compare(args: &Args, context: &Context) -> Result<Option<Comparison>> {
    if args.base.is_empty() {
        return Ok(None);
    }
    for input in &args.inputs {
        ensure!(
            !fs::metadata(input).is_ok_and(|it| it.file_type().is_fifo()),
            "{}: with --base an input is read twice, and a pipe cannot be; save it to a file",
            input.display()
        );
    }
    let mut options = diff::Options::default();
    options.fail_over = args.fail_over.unwrap_or(options.fail_over);
    options.allow_different_gpus = args.allow_different_gpus;
    let new = Run::read(&args.inputs, args.runs.choice(), context)?;
    let base = Run::read(&args.base, args.runs.choice(), context)?;
    Ok(Some(diff::compare(&base, &new, &options)?))
}
