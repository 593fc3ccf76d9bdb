//! `hsaprof stats`.

use std::process::ExitCode;

use anyhow::Result;
use hsaprof_analysis::{Collector, Layout, caveats, table};

use crate::{args, progress, terminal};

pub fn stats(args: args::Stats) -> Result<ExitCode> {
    let stats = progress::watch(|context| {
        let mut collector = Collector::default();
        collector.rename_kernels(args.kernel_rename);
        collector.add_inputs(&args.runs.open(&args.inputs, context)?)?;
        let mut stats = collector.finish();
        stats.complete &= !context.lost_data();
        stats.warnings.extend(context.take_warnings());
        anyhow::Ok(stats)
    })?;

    let layout = Layout {
        width: terminal::width(std::io::stdout()),
        ..Layout::default()
    };
    terminal::print(match args.json {
        true => serde_json::to_string_pretty(&stats)? + "\n",
        false => table(&stats, layout),
    })?;
    (caveats(&stats, layout).iter()).for_each(|line| terminal::say(line));
    Ok(ExitCode::SUCCESS)
}
