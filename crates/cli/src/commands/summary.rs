//! The statistics of the summary that `hsaprof run` prints.

use std::path::PathBuf;

use anyhow::Result;
use hsaprof_analysis::{Collector, CollectorOptions, Stats};
use hsaprof_import::{Inputs, KernelNames, Runs};
use hsaprof_model::Context;

use crate::progress;
use crate::terminal::say;

pub fn has_records(stats: &Stats) -> bool {
    stats.seen > 0 || stats.tracing.has_events()
}

/// A capture that cannot be read is reported, and removed from `captures`. With passes each process
/// counts once, with the times of its first pass and the counters of all.
pub fn statistics(
    captures: &mut Vec<PathBuf>,
    kernel_rename: bool,
    names: Option<KernelNames>,
) -> Result<Stats> {
    let read = |paths: &[PathBuf], context: &Context| {
        let mut collector = Collector::new(CollectorOptions {
            renames_kernels: kernel_rename,
            ..CollectorOptions::default()
        });
        if !paths.is_empty() {
            let mut inputs = Inputs::open(paths, Runs::All, context)?;
            inputs.name_kernels(names);
            inputs.stream(&mut collector)?;
        }
        anyhow::Ok(collector.finish(context))
    };
    progress::watch(|context| read(captures, context)).or_else(|_| {
        captures.retain(|path| {
            let alone = read(std::slice::from_ref(path), &Context::default());
            alone.inspect_err(|error| say(&error.to_string())).is_ok()
        });
        progress::watch(|context| read(captures, context))
    })
}
