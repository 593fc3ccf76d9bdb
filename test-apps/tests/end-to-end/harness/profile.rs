//! What `hsaprof run` left in a bed's `out` directory.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;

use super::{Bed, Line, Run};

/// The output of `hsaprof stats --json`.
#[derive(Debug)]
pub struct Stats {
    pub complete: bool,
    pub simulated: bool,
    pub processes: u64,
    pub dispatches: u64,
    pub dropped: u64,
    pub unfinished: Vec<String>,
    /// Names and calls, by name.
    pub calls: Vec<(String, u64)>,
    pub json: Value,
}

/// The result of one process that succeeded, with every dispatch recorded.
pub struct Profile {
    pub stdout: String,
    pub lines: Vec<Line>,
    pub stats: Stats,
}

impl Stats {
    #[track_caller]
    pub fn read(bed: &Bed) -> Self {
        let output = bed.hsaprof(&["stats", "--json", "out"]).run().success();
        let json: Value = serde_json::from_str(&output.stdout).unwrap();
        let list = |key| json[key].as_array().unwrap().iter();
        let name = |item: &Value| item["name"].as_str().unwrap().to_owned();
        let mut calls: Vec<_> = list("kernels")
            .map(|kernel| (name(kernel), kernel["calls"].as_u64().unwrap()))
            .collect();
        calls.sort();
        let count = |key| json[key].as_u64().unwrap();
        let parts = ["dispatches", "dropped", "filtered", "missing"].map(count);
        let unfinished = list("unfinished").count() as u64;
        assert_eq!(count("seen"), parts.iter().sum::<u64>() + unfinished);
        Self {
            complete: json["complete"].as_bool().unwrap(),
            simulated: json["simulated"].as_bool().unwrap(),
            processes: json["processes"].as_u64().unwrap(),
            dispatches: json["dispatches"].as_u64().unwrap(),
            dropped: json["dropped"].as_u64().unwrap(),
            unfinished: list("unfinished").map(name).collect(),
            calls,
            json,
        }
    }

    /// The calls of all kernels whose name contains `part`.
    pub fn calls_of(&self, part: &str) -> u64 {
        self.calls
            .iter()
            .filter(|(name, _)| name.contains(part))
            .map(|(_, calls)| calls)
            .sum()
    }

    #[track_caller]
    pub fn assert_nothing_lost(&self) {
        assert!(
            self.complete && self.dropped == 0 && self.unfinished.is_empty(),
            "{self:?}"
        );
    }
}

impl Profile {
    /// Runs a command from [`Bed::profile`].
    #[track_caller]
    pub fn take(bed: &Bed, command: &mut Command) -> Self {
        let stdout = command.run().success().stdout;
        let stats = Stats::read(bed);
        stats.assert_nothing_lost();
        let files = Self::files(bed, "_results.txt");
        assert_eq!((files.len(), stats.processes), (1, 1), "{files:?}");
        let lines = Line::all(&fs::read_to_string(&files[0]).unwrap());
        assert_eq!(lines.len() as u64, stats.dispatches);
        Self {
            stdout,
            lines,
            stats,
        }
    }

    /// The files in `out` whose name has this ending.
    pub fn files(bed: &Bed, ending: &str) -> Vec<PathBuf> {
        let mut files = bed.files("out");
        files.retain(|path| path.to_string_lossy().ends_with(ending));
        files
    }

    /// The program's own output, as rows of `N` numbers.
    pub fn rows<const N: usize>(&self) -> Vec<[u64; N]> {
        let numbers = |row: &str| {
            row.split(' ')
                .map(|word| word.parse().unwrap())
                .collect::<Vec<_>>()
        };
        self.stdout
            .lines()
            .map(|row| numbers(row).try_into().unwrap())
            .collect()
    }
}
