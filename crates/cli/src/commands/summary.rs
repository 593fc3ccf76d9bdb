//! The statistics of the summary that `hsaprof run` prints.

use std::path::PathBuf;

use anyhow::Result;
use hsaprof_analysis::{Collector, CollectorOptions, Stats};
use hsaprof_import::{Inputs, KernelNames, Runs};
use hsaprof_model::{Context, Error};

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
        hsaprof_model::Result::Ok(collector.finish(context))
    };
    progress::watch(|context| read(captures, context)).or_else(|_| {
        captures.retain(|capture| {
            let error = read(std::slice::from_ref(capture), &Context::default()).err();
            // A full disk is no fault of the capture's, and the reading below reports it.
            let own =
                error.filter(|error| matches!(error, Error::File { path, .. } if path == capture));
            own.inspect(|error| say(&error.to_string())).is_none()
        });
        Ok(progress::watch(|context| read(captures, context))?)
    })
}
