//! What one run of a program costs, as the kernel accounts it.

use std::fs;
use std::io::{self, Seek};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use wait4::Wait4;

#[derive(Clone, Copy)]
pub struct Cost {
    /// Seconds.
    pub wall: f64,
    /// Seconds of user and system time, on all cores.
    pub cpu: f64,
    /// Resident MiB, mapped files included.
    pub peak: f64,
}

impl Cost {
    pub fn over(self, other: Self) -> Self {
        Self {
            wall: self.wall / other.wall,
            cpu: self.cpu / other.cpu,
            peak: self.peak / other.peak,
        }
    }
}

/// Each run finds the directory `output` empty, and must leave something in it or on stdout.
pub fn median_cost(command: &mut Command, output: &Path, runs: usize) -> Result<Cost> {
    let mut costs = Vec::new();
    for _ in 0..runs.max(1) {
        fs::create_dir(output)?;
        let mut said = tempfile::tempfile()?;
        command.stderr(said.try_clone()?);
        let printed = tempfile::tempfile()?;
        command.stdout(printed.try_clone()?);
        let start = Instant::now();
        let child = command.stdin(Stdio::null()).spawn();
        let usage = child
            .with_context(|| format!("cannot run {command:?}"))?
            .wait4()?;
        costs.push(Cost {
            wall: start.elapsed().as_secs_f64(),
            cpu: (usage.rusage.utime + usage.rusage.stime).as_secs_f64(),
            peak: usage.rusage.maxrss as f64 / f64::from(1 << 20),
        });
        said.rewind()?;
        ensure!(
            usage.status.success(),
            "{command:?}: {}\n{}",
            usage.status,
            io::read_to_string(said)?
        );
        ensure!(
            fs::read_dir(output)?.next().is_some() || printed.metadata()?.len() > 0,
            "{command:?} wrote nothing"
        );
        fs::remove_dir_all(output)?;
    }
    let median = |part: fn(&Cost) -> f64| {
        let mut values: Vec<_> = costs.iter().map(part).collect();
        values.sort_by(f64::total_cmp);
        values[values.len() / 2]
    };
    Ok(Cost {
        wall: median(|cost| cost.wall),
        cpu: median(|cost| cost.cpu),
        peak: median(|cost| cost.peak),
    })
}
