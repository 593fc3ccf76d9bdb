//! The statistics of the summary that `hsaprof run` prints.

use std::path::PathBuf;

use anyhow::Result;
use hsaprof_analysis::{Collector, Stats};
use hsaprof_trace::read::{Inputs, Runs};

use crate::progress;
use crate::terminal::say;

pub fn has_records(stats: &Stats) -> bool {
    stats.seen > 0 || stats.domains.has_events()
}

/// A capture that cannot be read is reported, and removed from `captures`. With passes each process
/// counts once, with the times of its first pass and the counters of all.
pub fn statistics(
    captures: &mut Vec<PathBuf>,
    has_passes: bool,
    kernel_rename: bool,
) -> Result<Stats> {
    let mut collector = Collector::default();
    collector.rename_kernels(kernel_rename);
    if has_passes {
        progress::watch(|context| {
            collector.add_inputs(&Inputs::open(captures, Runs::All, context)?)
        })?;
    } else {
        captures.retain(|path| {
            let result = collector.add_capture(path, |_, _| {});
            result.inspect_err(|error| say(&error.to_string())).is_ok()
        });
    }
    Ok(collector.finish())
}
