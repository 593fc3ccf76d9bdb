//! What `hsaprof run` adds to a trivial HIP program, from its launch to the end of the summary.

use std::fs;
use std::process::{Command, Stdio};
use std::time::Instant;

use crate::harness::Bed;
use crate::timing::spread;

/// Prints both medians, and returns the median of the rounds' ratios.
pub fn compare(bed: &Bed, runs: usize) -> f64 {
    let program = bed.hip_program("launch_loop", &[]);
    let milliseconds = |mut command: Command| {
        let _ = fs::remove_dir_all(bed.path("hsaprof-out"));
        // The journal goes where it does for users.
        command
            .arg(&program)
            .arg("1")
            .env_remove("HSAPROF_JOURNAL_DIR");
        command.stdout(Stdio::null()).stderr(Stdio::null());
        let start = Instant::now();
        assert!(command.status().unwrap().success());
        start.elapsed().as_secs_f64() * 1e3
    };
    let ways = [&["sim", "--"][..], &["run", "--sim", "--"]];
    let round = |_| ways.map(|way| milliseconds(bed.hsaprof(way)));
    let rounds: Vec<_> = (0..runs).map(round).collect();
    let median = |of: fn(&[f64; 2]) -> f64| {
        spread(rounds.iter().map(of)).map_or(f64::NAN, |[_, median, _]| median)
    };
    let (alone, profiled) = (median(|round| round[0]), median(|round| round[1]));
    println!("{alone:.1} ms alone, {profiled:.1} ms under hsaprof run");
    median(|round| round[1] / round[0])
}
