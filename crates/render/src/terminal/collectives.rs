//! The table of collectives, as text for a terminal.

use hsaprof_analysis::words::{aligned_size, count, duration, percent};
use hsaprof_analysis::{CollectiveStats, Stats};

use crate::Layout;

pub(super) fn table(stats: &Stats, layout: Layout) -> String {
    let all = &stats.collectives;
    let is_matched = all.iter().any(|row| row.matched > 0);
    let cell = |value: Option<String>| value.unwrap_or("-".into());
    let rate = |rate: Option<f64>| cell(rate.map(|rate| format!("{:.2} GB/s", rate / 1e9)));
    let row = |row: &CollectiveStats| {
        let mut numbers = vec![
            cell(row.mean_ns().map(|_| duration(row.total_ns))),
            row.calls.to_string(),
            cell(row.mean_ns().map(duration)),
            cell(row.bytes.map(aligned_size)),
            cell(row.ranks.map(|ranks| ranks.to_string())),
            rate(row.bus_bytes_per_second),
        ];
        if is_matched {
            numbers.extend([
                cell(row.waiting_share().map(percent)),
                cell(row.last_rank.map(|rank| rank.to_string())),
                rate(row.moving_bus_bytes_per_second),
            ]);
        }
        (numbers, row.operation.clone())
    };
    let mut header = vec!["Total", "Calls", "Mean", "Size", "Ranks", "Bus bandwidth"];
    if is_matched {
        header.extend(["Waiting", "For rank", "Without waiting"]);
    }
    header.push("Collective");
    let mut text = layout.table(&header, all.iter().map(row), "row");
    for note in notes(all) {
        text += &format!(" {note}\n");
    }
    text
}

/// What the table cannot tell.
pub(crate) fn notes(all: &[CollectiveStats]) -> Vec<String> {
    let mut notes = Vec::new();
    let could_wait = |row: &CollectiveStats| row.ranks > Some(1) && row.untimed < row.calls;
    if all.iter().all(|row| row.matched == 0) && all.iter().any(could_wait) {
        notes.push("These times include waiting for other ranks. The traces of all ranks together tell how much.".into());
    }
    if let untimed @ 1.. = all.iter().map(|row| row.untimed).sum() {
        let calls = count(untimed, "call");
        notes.push(format!(
            "No kernel is known for {calls}, as with one rank, in a graph, or without blocking."
        ));
    }
    notes
}
