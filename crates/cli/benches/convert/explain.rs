//! Times `explain` on each directory of real recordings.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::measure::{Cost, median_cost};

/// Seconds of CPU that none may take.
const LIMIT: f64 = 0.3;

pub fn run(hsaprof: &Path, recordings: &Path, output: &Path, runs: usize) -> Result<()> {
    let entries = recordings
        .read_dir()
        .with_context(|| format!("cannot read {}", recordings.display()))?;
    let mut directories: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
    directories.retain(|path| path.is_dir() && !path.ends_with("licences"));
    directories.sort();
    println!("| Recording | Wall s | CPU s | Peak MiB |\n|---|---|---|---|");
    let mut slowest: f64 = 0.0;
    for directory in directories {
        let mut command = Command::new(hsaprof);
        let Cost { wall, cpu, peak } =
            median_cost(command.arg("explain").arg(&directory), output, runs)?;
        let name = directory.file_name().unwrap_or_default().display();
        println!("| {name} | {wall:.3} | {cpu:.3} | {peak:.1} |");
        slowest = slowest.max(cpu);
    }
    ensure!(
        slowest < LIMIT,
        "the slowest took {slowest:.3} s of CPU, and the limit is {LIMIT}"
    );
    Ok(())
}
