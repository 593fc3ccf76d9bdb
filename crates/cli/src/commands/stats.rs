//! `hsaprof stats`.

use std::process::ExitCode;

use anyhow::Result;
use hsaprof_analysis::{Collector, Layout, caveats, table};

use crate::{args, inputs, terminal};

pub fn stats(args: args::Stats) -> Result<ExitCode> {
    let inputs = inputs::resolve(&args.inputs, args.all_runs)?;
    let mut collector = Collector::default();
    for path in &inputs.captures {
        collector.add_capture(path, |_, _| {})?;
    }
    let mut stats = collector.finish();
    stats.complete &= !inputs.has_unreadable;
    stats.warnings.extend(inputs.warnings);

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
