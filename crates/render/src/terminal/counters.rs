//! Counters as text for a terminal: a row for each kernel and a column for each counter.

use hsaprof_analysis::words::plural;
use hsaprof_analysis::{CounterStats, KernelStats, Stats};
use indexmap::IndexMap;

use crate::{Layout, printable};

/// Where the layout has no width.
const WIDTH: usize = 160;
const NAME_WIDTH: usize = 40;
/// Where the layout limits the rows.
const MOST_COLUMNS: usize = 30;
const PADDING: usize = 2;

/// A counter, or all instances of one, over the kernels that are shown.
struct Column<'a> {
    /// For each kernel, the counters that make its cell.
    cells: Vec<Vec<&'a CounterStats>>,
}

fn counted(kernel: &KernelStats) -> u64 {
    kernel
        .counters
        .iter()
        .map(|counter| counter.dispatches)
        .max()
        .unwrap_or(0)
}

/// `TCC_HIT[3]` gives `TCC_HIT[*]`.
fn without_instance(name: &str) -> Option<String> {
    let (counter, instance) = name.strip_suffix(']')?.rsplit_once('[')?;
    instance
        .parse::<u32>()
        .is_ok()
        .then(|| format!("{counter}[*]"))
}

impl Column<'_> {
    /// The heading, and a cell for each kernel.
    fn texts(&self, name: &str, kernels: &[&KernelStats]) -> Vec<String> {
        let heading = match self
            .cells
            .iter()
            .max_by_key(|cell| cell.len())
            .map(Vec::as_slice)
        {
            Some([only]) => only
                .unit
                .map_or(only.name.clone(), |unit| format!("{} ({unit})", only.name)),
            _ => name.into(),
        };
        let cell = |(counters, kernel): (&Vec<&CounterStats>, &&KernelStats)| {
            let is_partial = counters
                .iter()
                .any(|counter| counter.dispatches < counted(kernel));
            let sum = counters
                .iter()
                .map(|counter| counter.mean)
                .reduce(|a, b| a + b);
            sum.map_or("-".into(), |sum| {
                format!("{}{}", if is_partial { "*" } else { "" }, number(sum))
            })
        };
        std::iter::once(printable(&heading))
            .chain(self.cells.iter().zip(kernels).map(cell))
            .collect()
    }
}

/// As many tables as the width demands. A layout that limits the rows also limits the columns, and
/// adds up the instances of a counter.
pub(super) fn tables(stats: &Stats, layout: Layout) -> Vec<String> {
    let all: Vec<_> = stats
        .kernels
        .iter()
        .filter(|kernel| !kernel.counters.is_empty())
        .collect();
    let kernels = &all[..all.len().min(layout.max_rows.unwrap_or(usize::MAX))];
    let mut columns = IndexMap::<String, Column>::new();
    for (row, kernel) in kernels.iter().enumerate() {
        for counter in &kernel.counters {
            let folded = layout
                .max_rows
                .and_then(|_| without_instance(&counter.name));
            let column = columns.entry(folded.unwrap_or_else(|| counter.name.clone()));
            column
                .or_insert_with(|| Column {
                    cells: vec![Vec::new(); kernels.len()],
                })
                .cells[row]
                .push(counter);
        }
    }
    let hidden = layout
        .max_rows
        .map_or(0, |_| columns.len().saturating_sub(MOST_COLUMNS));
    if hidden > 0 {
        // Those with a unit are the ones that people look at first.
        columns.sort_by_cached_key(|_, column| {
            column
                .cells
                .iter()
                .flatten()
                .all(|counter| counter.unit.is_none())
        });
    }
    columns.truncate(columns.len() - hidden);
    let texts: Vec<_> = columns
        .iter()
        .map(|(name, column)| column.texts(name, kernels))
        .collect();

    let width = layout.width.unwrap_or(WIDTH);
    let room = width.saturating_sub(NAME_WIDTH.min(width / 3) + "Counted".len() + PADDING);
    let (mut tables, mut rest) = (Vec::new(), &texts[..]);
    while !rest.is_empty() {
        let mut used = 0;
        let fits = |column: &&Vec<String>| {
            used += column
                .iter()
                .map(|cell| cell.chars().count())
                .max()
                .unwrap_or(0)
                + PADDING;
            used < room
        };
        let block;
        (block, rest) = rest.split_at(rest.iter().take_while(fits).count().max(1));
        let cells = |row: usize| block.iter().map(move |column| column[row].clone());
        let header: Vec<_> = ["Counted".into()]
            .into_iter()
            .chain(cells(0))
            .chain(["Kernel".into()])
            .collect();
        let rows = kernels.iter().enumerate().map(|(row, kernel)| {
            let numbers = std::iter::once(counted(kernel).to_string()).chain(cells(row + 1));
            (
                numbers.collect(),
                layout
                    .name(&kernel.short_name, &kernel.times.name)
                    .to_owned(),
            )
        });
        tables.push(layout.table(&header, rows, "kernel"));
    }

    if let Some(first) = tables.first_mut() {
        let kind = if stats.simulated {
            "Simulated counters"
        } else {
            "Counters"
        };
        first.insert_str(
            0,
            &format!("{kind}, as the mean of the dispatches that were counted\n"),
        );
    }
    if let Some(last) = tables.last_mut() {
        for (rest, noun) in [(all.len() - kernels.len(), "kernel"), (hidden, "counter")] {
            if rest > 0 {
                *last += &format!(
                    " and {rest} more {}{}\n",
                    plural(rest as u64, noun),
                    layout.hint()
                );
            }
        }
        if texts.iter().any(|column| column[0].ends_with("[*]")) {
            *last += &format!(" [*] is the sum of the instances{}\n", layout.hint());
        }
        if texts
            .iter()
            .flat_map(|column| &column[1..])
            .any(|cell| cell.starts_with('*'))
        {
            *last += " * from fewer of those dispatches\n";
        }
    }
    tables
}

/// With as many decimals as others of its size in a column.
fn number(value: f64) -> String {
    match value.abs() {
        1e15.. => format!("{value:.3e}"),
        _ if value.fract() == 0.0 => format!("{value:.0}"),
        1e4.. => format!("{value:.0}"),
        ..0.01 => format!("{value:.2e}"),
        _ => format!("{value:.2}"),
    }
}
