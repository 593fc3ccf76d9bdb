//! The options of `hsaprof run` for a program that it is left on.

use std::path::Path;
use std::process::Command;
use std::sync::mpsc::channel;

use anyhow::{Result, ensure};
use hsaprof_capture::flight::{Keep, parse_duration};
use hsaprof_capture::{Process, SizeLimit, env};

use crate::live::ended;
use crate::live::trigger::{Condition, Trigger};
use crate::os;

#[derive(clap::Args)]
#[command(next_help_heading = "Leaving it on")]
pub struct Flight {
    /// Keep the newest records of each process, and totals for the rest: a time such as 10m, a size such as 500M, or 10m,500M
    #[arg(long, value_name = "LIMIT", env = env::KEEP, conflicts_with = "max_size")]
    keep: Option<Keep>,
    /// Start with recording off, until `hsaprof ctl DIR resume`
    #[arg(long)]
    pub paused: bool,
    /// Save the seconds around a range that takes longer, such as 'request>50ms', in DIR/snapshots; implies --marker-trace
    #[arg(long, value_name = "RANGE>TIME")]
    snapshot_on: Vec<Condition>,
    /// The least time between two such snapshots
    #[arg(long, value_name = "TIME", default_value = "10s", value_parser = parse_duration)]
    snapshot_interval: u64,
    /// The most that they may take together. The oldest make room
    #[arg(long, value_name = "SIZE", default_value = "1G", value_parser = SizeLimit::parse)]
    snapshot_size: u64,
}

impl Flight {
    pub fn needs_markers(&self) -> bool {
        !self.snapshot_on.is_empty()
    }

    pub fn check(&self, passes: usize, explains: bool) -> Result<()> {
        ensure!(
            !explains || self.keep.is_none(),
            "--explain and --roofline count the first launches of each kernel, which --keep \
             would let age out; leave one of them out"
        );
        ensure!(
            passes < 2 || self.keep.is_none(),
            "these counters need {passes} passes, and under --keep each would keep other \
             dispatches; ask for the counters of one pass (see `hsaprof counters --plan`)"
        );
        Ok(())
    }

    pub fn apply(&self, command: &mut Command) {
        if let Some(keep) = self.keep {
            command.env(env::KEEP, keep.to_string());
        }
    }

    /// Runs `program`, and meanwhile watches those of its processes that are `wanted`: for slow
    /// ranges, and for records that outlast their process.
    pub fn watch<T>(
        &self,
        directory: &Path,
        is_wanted: impl Fn(&Process) -> bool + Sync,
        program: impl FnOnce() -> T,
    ) -> T {
        let is_wanted = &is_wanted;
        std::thread::scope(|scope| {
            // Each thread ends when its sender is dropped.
            let [(_first, for_trigger), (_second, for_aging)] = [channel(), channel()];
            os::with_signals_blocked(|| {
                if !self.snapshot_on.is_empty() {
                    let (interval_ns, bytes) = (self.snapshot_interval, self.snapshot_size);
                    let trigger = Trigger::new(&self.snapshot_on, directory, interval_ns, bytes);
                    scope.spawn(move || trigger.run(is_wanted, &for_trigger));
                }
                if let Some(keep) = self.keep {
                    scope.spawn(move || ended::age_out(keep, directory, is_wanted, &for_aging));
                }
            });
            program()
        })
    }
}
