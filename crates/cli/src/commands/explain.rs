//! `hsaprof explain`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use hsaprof_analysis::explain::{AssumedGpu, Explanations};
use hsaprof_analysis::{CollectorOptions, Stats};
use hsaprof_import::code;
use hsaprof_model::{Context, kernel_display_name};
use hsaprof_render::{caveats, explanations, printable};

use super::stats::View;
use crate::selection::Selection;
use crate::{args, progress, terminal};

/// How many kernels are told in full. With the table they fill about one screen.
pub const KERNELS: usize = 3;

#[derive(clap::Args)]
#[command(mut_arg("top", |top| top.help("Tell the first N kernels in full [default: 3]")))]
#[command(mut_arg("all", |all| all.help("Tell every kernel in full")))]
pub struct Args {
    /// Traces in any format, directories that hold them, code objects, or HIP programs and libraries
    #[arg(value_name = "INPUT", required = true)]
    inputs: Vec<PathBuf>,
    /// The GPU, where the input does not name it or has code for several: gfx942, say, or MI300A
    #[arg(long, value_name = "ARCH")]
    arch: Option<AssumedGpu>,
    /// Print JSON, for every selected kernel
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    view: View,
    #[command(flatten)]
    runs: args::Runs,
    #[command(flatten)]
    selection: Selection,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let stats = progress::watch(|context| read(&args, context))?;
    let mut all = Explanations::new(&stats, args.arch.as_ref());
    let layout = args.view.layout(KERNELS);
    let mut warnings = caveats(&stats, layout);
    warnings.extend(all.warnings.iter().map(|warning| printable(warning)));
    if args.json {
        all.kernels.truncate(args.view.json_rows());
        all.warnings.extend(stats.warnings);
        terminal::print(serde_json::to_string_pretty(&all)? + "\n")?;
    } else {
        terminal::print(explanations(&all, layout))?;
    }
    warnings.iter().for_each(|line| terminal::say(line));
    Ok(ExitCode::SUCCESS)
}

/// Code that is named beside traces adds to what is known of their kernels.
fn read(args: &Args, context: &Context) -> Result<Stats> {
    let (programs, traces): (Vec<_>, Vec<_>) = args
        .inputs
        .iter()
        .cloned()
        .partition(|path| code::is_code(path));
    let mut stats = Stats {
        complete: true,
        ..Stats::default()
    };
    if traces.is_empty() {
        args.selection.refuse_times()?;
    } else {
        let mut inputs = args.runs.inputs(&traces, context)?;
        let options = CollectorOptions::default();
        stats = args
            .selection
            .statistics(&mut inputs, options, &mut (), context)?;
        inputs.warn_of_several_runs(&traces);
        stats.warnings.extend(context.take_warnings());
    }
    // A trace can name another GPU than --arch does.
    let only = args.arch.as_ref().filter(|_| traces.is_empty());
    for path in &programs {
        let kernels = code::read(path, &|architecture, symbol| {
            only.is_none_or(|gpu| gpu.architecture == architecture)
                && args.selection.takes_kernel(&kernel_display_name(symbol))
        })?;
        if kernels.is_empty() {
            stats
                .warnings
                .push(format!("{}: it has no selected kernel", path.display()));
        }
        stats.code.extend(kernels);
    }
    Ok(stats)
}
