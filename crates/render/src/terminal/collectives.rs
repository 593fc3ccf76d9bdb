//! The table of collectives, as text for a terminal.

use hsaprof_analysis::words::{aligned_size, count, duration, percent, share};
use hsaprof_analysis::{CollectiveStats, Stats};

use crate::Layout;

pub(super) fn table(stats: &Stats, layout: Layout) -> String {
    let all = &stats.collectives;
    let is_matched = all.iter().any(|row| row.matched > 0);
    let cell = |value: Option<String>| value.unwrap_or("-".into());
    let rate = |rate: Option<f64>| cell(rate.map(|rate| format!("{:.2} GB/s", rate / 1e9)));
    let row = |row: &CollectiveStats| {
        let timed = row.calls - row.untimed;
        let mut numbers = vec![
            cell((timed > 0).then(|| duration(row.total_ns))),
            row.calls.to_string(),
            cell(row.total_ns.checked_div(timed).map(duration)),
            cell(row.bytes.map(aligned_size)),
            cell(row.ranks.map(|ranks| ranks.to_string())),
            rate(row.bus_bytes_per_second),
        ];
        if is_matched {
            let parts = row.waiting_ns.zip(row.moving_ns);
            numbers.extend([
                cell(parts.map(|(waiting, moving)| {
                    percent(share(waiting, waiting.saturating_add(moving)))
                })),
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
    if !is_matched
        && all
            .iter()
            .any(|row| row.ranks > Some(1) && row.untimed < row.calls)
    {
        text += " These times include waiting for other ranks. The traces of all ranks together tell how much.\n";
    }
    if let untimed @ 1.. = all.iter().map(|row| row.untimed).sum() {
        let calls = count(untimed, "call");
        text += &format!(
            " No kernel is known for {calls}, as with one rank, in a graph, or without blocking.\n"
        );
    }
    text
}
