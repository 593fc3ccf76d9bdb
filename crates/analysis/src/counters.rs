//! Counters per kernel.

use std::collections::BTreeMap;
use std::fmt::Write;

use hsaprof_capture::names::on_one_line;
use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::text::shorten;
use crate::{KernelStats, Layout, Stats};

/// Where the layout has no width.
const WIDTH: usize = 160;
const NAME_WIDTH: usize = 40;

/// One counter or metric over the dispatches of one kernel.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CounterStats {
    pub name: String,
    /// Those that have a value for it.
    pub dispatches: u64,
    pub mean: f64,
    pub min: f64,
    pub max: f64,
}

struct Tally {
    count: u64,
    sum: f64,
    min: f64,
    max: f64,
}

#[derive(Default)]
pub(crate) struct Tallies {
    /// In order of first appearance.
    names: Vec<String>,
    columns: FxHashMap<String, usize>,
    /// By the kernel's row and the counter's column.
    cells: BTreeMap<(usize, usize), Tally>,
}

impl Tallies {
    pub fn column(&mut self, name: &str) -> usize {
        self.columns.get(name).copied().unwrap_or_else(|| {
            self.columns.insert(name.into(), self.names.len());
            self.names.push(name.into());
            self.names.len() - 1
        })
    }

    pub fn add(&mut self, row: usize, column: usize, value: f64) {
        if value.is_finite() {
            let tally = self.cells.entry((row, column)).or_insert(Tally {
                count: 0,
                sum: 0.0,
                min: value,
                max: value,
            });
            (tally.count, tally.sum) = (tally.count + 1, tally.sum + value);
            (tally.min, tally.max) = (tally.min.min(value), tally.max.max(value));
        }
    }

    pub fn of(&self, row: usize) -> Vec<CounterStats> {
        let cells = self.cells.range((row, 0)..(row + 1, 0));
        let summarise = |(&(_, column), tally): (&(usize, usize), &Tally)| CounterStats {
            name: self.names[column].clone(),
            dispatches: tally.count,
            // Rounding must not move the mean of equal values.
            mean: (tally.sum / tally.count as f64).clamp(tally.min, tally.max),
            min: tally.min,
            max: tally.max,
        };
        cells.map(summarise).collect()
    }
}

fn counted(kernel: &KernelStats) -> u64 {
    (kernel.counters.iter().map(|it| it.dispatches).max()).unwrap_or(0)
}

/// The heading and the cells of a counter, all of one width.
fn column(name: &str, kernels: &[&KernelStats]) -> Vec<String> {
    let cell = |kernel: &&KernelStats| match kernel.counters.iter().find(|it| it.name == name) {
        Some(it) if it.dispatches < counted(kernel) => format!("*{}", number(it.mean)),
        Some(it) => number(it.mean),
        None => "-".into(),
    };
    aligned(
        [on_one_line(name)]
            .into_iter()
            .chain(kernels.iter().map(cell))
            .collect(),
    )
}

fn aligned(cells: Vec<String>) -> Vec<String> {
    let width = cells.iter().map(|it| it.chars().count()).max().unwrap_or(0);
    cells.iter().map(|it| format!(" {it:>width$} ")).collect()
}

/// A row per kernel and a column per counter, in as many blocks as the width demands. Empty if
/// there are no counters.
pub(crate) fn table(stats: &Stats, layout: Layout) -> String {
    let all = stats.kernels.iter().filter(|it| !it.counters.is_empty());
    let kernels = Vec::from_iter(all.clone().take(layout.max_rows.unwrap_or(usize::MAX)));
    let mut seen = rustc_hash::FxHashSet::default();
    let names = kernels
        .iter()
        .flat_map(|it| &it.counters)
        .map(|it| &it.name);
    let names = Vec::from_iter(names.filter(|name| seen.insert(*name)));
    if names.is_empty() {
        return String::new();
    }
    let kind = if stats.simulated {
        "Simulated counters"
    } else {
        "Counters"
    };
    let mut text = format!("\n{kind}, as the mean of the dispatches that were counted");
    let counts = kernels.iter().map(|it| counted(it).to_string());
    let counts = aligned(["Counted".into()].into_iter().chain(counts).collect());
    let width = layout.width.unwrap_or(WIDTH);
    let mut columns = names.iter().map(|name| column(name, &kernels)).peekable();
    while let Some(first) = columns.next() {
        let mut lines = Vec::from_iter(counts.iter().zip(first).map(|(a, b)| a.clone() + &b));
        let name_width = NAME_WIDTH.min(width / 3);
        while let Some(next) =
            columns.next_if(|it| lines[0].len() + it[0].len() + name_width < width)
        {
            (lines.iter_mut().zip(next)).for_each(|(line, cell)| *line += &cell);
        }
        text.push('\n');
        let names = ["Kernel"]
            .into_iter()
            .chain(kernels.iter().map(|it| &*it.name));
        for (line, name) in lines.iter().zip(names) {
            let room = layout.width.map(|it| it.saturating_sub(line.len() + 1));
            let _ = writeln!(text, "{line} {}", shorten(name, room));
        }
    }
    if let rest @ 1.. = all.count() - kernels.len() {
        let _ = writeln!(text, " and {rest} more");
    }
    if (kernels.iter()).any(|kernel| {
        kernel
            .counters
            .iter()
            .any(|it| it.dispatches < counted(kernel))
    }) {
        text += " * from fewer of those dispatches\n";
    }
    text
}

fn number(value: f64) -> String {
    match value.abs() {
        1e15.. => format!("{value:.3e}"),
        _ if value.fract() == 0.0 => format!("{value:.0}"),
        1e4.. => format!("{value:.0}"),
        ..0.01 => format!("{value:.2e}"),
        _ => format!("{value:.2}"),
    }
}
