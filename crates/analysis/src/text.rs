//! Statistics as text for a terminal.

use std::fmt::Write;

use comfy_table::{CellAlignment, Table, presets};
use hsaprof_capture::names::on_one_line;

use crate::{Stats, TimeStats, Unfinished, domain_text};

/// How much of the table to show. The default is all of it.
#[derive(Clone, Copy, Default)]
pub struct Layout {
    pub max_rows: Option<usize>,
    /// Names are shortened to fit.
    pub width: Option<usize>,
}

const MAX_QUEUES_LISTED: usize = 8;
const LEAST_NAME_WIDTH: usize = 24;

/// A headline, a row per kernel, any counters, the tables of tracing, and the findings.
pub fn table(stats: &Stats, layout: Layout) -> String {
    let kernels = Vec::from_iter(stats.kernels.iter().map(TimeStats::from));
    let kernels = times(&kernels, "Kernel", ["kernel", "kernels"], layout);
    let counters = crate::counters::table(stats, layout);
    let ranks = crate::ranks::table(stats, layout);
    let domains = domain_text::tables(stats, layout);
    let findings = crate::findings::text(&stats.findings, layout);
    headline(stats) + "\n" + &kernels + &ranks + &counters + &domains + &findings
}

pub(crate) fn times(rows: &[TimeStats], title: &str, noun: [&str; 2], layout: Layout) -> String {
    let all_ns: f64 = rows.iter().map(|row| row.total_ns as f64).sum();
    let rows = rows.iter().map(|row| {
        let duration = |ns| match row.untimed < row.calls {
            true => duration(ns),
            false => "-".into(),
        };
        let numbers = vec![
            duration(row.total_ns),
            format!("{:.1}%", 100.0 * row.total_ns as f64 / all_ns.max(1.0)),
            row.calls.to_string(),
            duration(row.min_ns),
            duration(row.median_ns),
            duration(row.max_ns),
        ];
        (numbers, row.name.clone())
    });
    let header = ["Total", "Share", "Calls", "Min", "Median", "Max"];
    named_rows(&header, title, rows, noun, layout)
}

/// Columns of numbers, and then a name. Empty if there are no rows.
pub(crate) fn named_rows(
    header: &[impl ToString],
    title: &str,
    rows: impl ExactSizeIterator<Item = (Vec<String>, String)>,
    [one, many]: [&str; 2],
    layout: Layout,
) -> String {
    let all = rows.len();
    let (numbers, names): (Vec<_>, Vec<_>) = rows.take(layout.max_rows.unwrap_or(all)).unzip();
    let mut table = Table::new();
    table.load_preset(presets::NOTHING);
    (table.set_header(header.iter().map(ToString::to_string))).add_rows(numbers);
    (table.column_iter_mut()).for_each(|column| column.set_cell_alignment(CellAlignment::Right));

    let mut text = String::new();
    // Names stay out of the table, which would pad every row to the longest.
    let column = [title].into_iter().chain(names.iter().map(String::as_str));
    for (numbers, name) in table.lines().zip(column).filter(|_| !names.is_empty()) {
        let room = layout
            .width
            .map(|width| width.saturating_sub(numbers.len() + 1));
        let _ = writeln!(text, "{numbers} {}", shorten(name, room));
    }
    if let rest @ 1.. = all - names.len() {
        let _ = writeln!(
            text,
            " and {rest} more {}",
            if rest == 1 { one } else { many }
        );
    }
    text
}

fn headline(stats: &Stats) -> String {
    let mut text = format!(
        "{} of {} in {}",
        count(stats.dispatches, "dispatch", "dispatches"),
        count(stats.kernels.len() as u64, "kernel", "kernels"),
        count(stats.processes, "process", "processes"),
    );
    for (label, items) in [(" on ", &stats.gpus), (", ROCm ", &stats.rocm_versions)] {
        if !items.is_empty() {
            text += label;
            text += &on_one_line(&Vec::from_iter(items.iter().cloned()).join(" and "));
        }
    }
    if stats.simulated {
        text += "\nThese times are simulated: they come from a model, not from hardware.";
    }
    text
}

/// Every reason why the table is not the whole truth, one to a line.
pub fn caveats(stats: &Stats, layout: Layout) -> Vec<String> {
    let mut lines = Vec::new();
    let processes = |n| count(n, "process", "processes");
    if stats.died > 0 {
        let who = processes(stats.died);
        lines.push(format!(
            "incomplete: {who} ended without closing the capture"
        ));
    }
    if stats.running > 0 {
        lines.push(format!(
            "incomplete: {} still running",
            processes(stats.running)
        ));
    }
    lines.extend(crate::ranks::caveats(stats));
    let unfinished = stats.unfinished.len() as u64;
    let losses = [
        (unfinished, "unfinished"),
        (stats.dropped, "dropped"),
        (stats.filtered, "filtered out while paused"),
        (stats.missing, "missing from the files"),
    ];
    let losses = losses
        .iter()
        .filter(|&&(n, _)| n > 0)
        .map(|(n, how)| format!(", {n} {how}"));
    let losses: String = losses.collect();
    if !losses.is_empty() {
        let seen = count(stats.seen, "dispatch", "dispatches");
        lines.push(format!(
            "{seen} seen: {} recorded{losses}",
            stats.dispatches
        ));
    }
    if stats.unseen_packets > 0 {
        let packets = count(stats.unseen_packets, "packet", "packets");
        lines.push(format!("incomplete: {packets} may have run kernels unseen"));
    }
    lines.extend(in_flight(&stats.unfinished, layout));
    if stats.died > 0 && unfinished > 0 {
        lines.push("kernels that ended in a process's last milliseconds can be among those".into());
    }
    if stats.untimed > 0 {
        lines.push(format!(
            "the input has no times for {}: they count as calls, and add no time",
            count(stats.untimed, "dispatch", "dispatches")
        ));
    }
    if stats.shifted > 0 {
        lines.push(format!(
            "the GPU's clock put {} before being submitted; each was moved, and keeps its duration",
            count(stats.shifted, "dispatch", "dispatches")
        ));
    }
    lines.extend(stats.finding_limits.iter().cloned());
    lines.extend(stats.warnings.iter().map(|warning| on_one_line(warning)));
    lines
}

/// A line per queue, with both its ends: what hangs is the oldest, and what faults often the newest.
fn in_flight(unfinished: &[Unfinished], layout: Layout) -> Vec<String> {
    const NAMES: usize = 3;
    let mut queues = Vec::<(_, Vec<&Unfinished>)>::new();
    for kernel in unfinished {
        let key = (&kernel.hostname, kernel.pid, kernel.queue_id);
        match queues.iter_mut().rfind(|(other, _)| *other == key) {
            Some((_, kernels)) => kernels.push(kernel),
            None => queues.push((key, vec![kernel])),
        }
    }
    let mut lines = Vec::new();
    for ((hostname, pid, queue), kernels) in queues.iter().take(MAX_QUEUES_LISTED) {
        let runs: Vec<_> = kernels.chunk_by(|a, b| a.name == b.name).collect();
        let name = |run: &&[&Unfinished]| match (shorten(&run[0].name, layout.width), run.len()) {
            (name, 1) => name,
            (name, count) => format!("{name} x{count}"),
        };
        let (oldest, rest) = runs.split_at(runs.len().min(NAMES));
        let (middle, newest) = rest.split_at(rest.len().saturating_sub(NAMES));
        let skipped: usize = middle.iter().map(|run| run.len()).sum();
        let skipped = (skipped > 0).then(|| format!("{skipped} more"));
        let names = oldest
            .iter()
            .map(name)
            .chain(skipped)
            .chain(newest.iter().map(name));
        let names = Vec::from_iter(names);
        let (hostname, names) = (on_one_line(hostname), names.join(", then "));
        let rank = (kernels[0].rank).map_or(String::new(), |rank| format!(" (rank {rank})"));
        lines.push(format!(
            "in flight on queue {queue} of pid {pid} on {hostname}{rank}: {names}"
        ));
    }
    if let rest @ 1.. = queues.len().saturating_sub(MAX_QUEUES_LISTED) {
        lines.push(format!(
            "and on {rest} more queues; `hsaprof stats --json` lists them all"
        ));
    }
    lines
}

fn count(number: u64, one: &str, many: &str) -> String {
    format!("{number} {}", if number == 1 { one } else { many })
}

pub(crate) fn shorten(name: &str, width: Option<usize>) -> String {
    let name = on_one_line(name);
    match width.map(|width| width.max(LEAST_NAME_WIDTH)) {
        Some(width) if name.chars().count() > width => {
            name.chars().take(width - 3).chain("...".chars()).collect()
        }
        _ => name,
    }
}

pub(crate) fn duration(ns: u64) -> String {
    match ns {
        ..1_000 => format!("{ns} ns"),
        1_000..999_995 => format!("{:.2} us", ns as f64 / 1e3),
        999_995..999_995_000 => format!("{:.2} ms", ns as f64 / 1e6),
        _ => format!("{:.2} s", ns as f64 / 1e9),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_duration_never_rounds_up_to_a_thousand_of_its_unit() {
        let shown = [999, 1_000, 999_994, 999_996, 999_996_000].map(duration);
        assert_eq!(
            shown,
            ["999 ns", "1.00 us", "999.99 us", "1.00 ms", "1.00 s"]
        );
    }

    #[test]
    fn long_names_are_cut_between_characters() {
        assert_eq!(shorten(&"é".repeat(40), Some(30)), "é".repeat(27) + "...");
        assert_eq!(shorten(&"é".repeat(40), None), "é".repeat(40));
    }
}
