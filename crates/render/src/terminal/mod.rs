//! Statistics as text for a terminal.

mod caveats;
pub(crate) mod collectives;
mod counters;
mod explain;
pub(crate) mod findings;
pub(crate) mod graphs;
mod now;
pub(crate) mod steps;
mod tracing;

use std::collections::BTreeSet;

pub use caveats::caveats;
pub use explain::explanations;
use hsaprof_analysis::words::{duration, name_ranks};
use hsaprof_analysis::{CALLERS_OF_A_KERNEL, Group, GroupBy, Stats, TimeStats};
pub use now::{InFlight, Now, now};

use crate::explain::samples_hint;
use crate::layout::{amount, share_of};
use crate::{Layout, SIMULATED, printable};

/// A headline, the steps, the kernels or their groups, any further tables, and the findings.
pub fn summary(stats: &Stats, layout: Layout) -> String {
    let first_table = match stats.groups.first_key_value() {
        Some((&by, groups)) => groups_table(groups, by, layout),
        None => {
            let kernels = stats.kernels.iter();
            let rows = kernels.map(|kernel| {
                (
                    &kernel.times,
                    layout.name(&kernel.short_name, &kernel.times.name),
                )
            });
            times_table(&rows.collect::<Vec<_>>(), "Kernel", "kernel", layout)
        }
    };
    let mut text = headline(stats);
    if let Some(steps) = &stats.steps {
        text += &format!("\n{}\n", steps::text(steps, stats, layout));
    }
    text += &first_table;
    let mut parts = vec![callers_table(stats, layout), ranks_table(stats, layout)];
    parts.push(collectives::table(stats, layout));
    parts.extend(graphs::tables(stats, layout));
    parts.extend(counters::tables(stats, layout));
    parts.extend(tracing::tables(stats, layout));
    parts.extend(findings::sections(stats, layout));
    parts.extend(samples_hint(stats).map(|hint| hint + "\n"));
    text.extend(
        parts
            .iter()
            .filter(|part| !part.is_empty())
            .flat_map(|part| ["\n", part]),
    );
    text
}

fn headline(stats: &Stats) -> String {
    let mut text = format!(
        "{} of {} in {}",
        amount(stats.dispatches, "dispatch"),
        amount(stats.kernels.len() as u64, "kernel"),
        amount(stats.processes, "process"),
    );
    for (label, items) in [(" on ", &stats.gpus), (", ROCm ", &stats.rocm_versions)] {
        if !items.is_empty() {
            let items: Vec<_> = items.iter().map(|item| printable(item)).collect();
            text += &format!("{label}{}", items.join(" and "));
        }
    }
    if stats.simulated {
        text += &format!("\n{SIMULATED}");
    }
    text + "\n"
}

/// A file of statistics has means where a trace has medians.
fn times_table(rows: &[(&TimeStats, &str)], title: &str, noun: &str, layout: Layout) -> String {
    let all_ns = rows.iter().map(|(times, _)| times.total_ns as f64).sum();
    let has_medians = rows.iter().all(|(times, _)| times.median_ns.is_some());
    let row = |&(times, name): &(&TimeStats, &str)| {
        let timed = times.calls - times.untimed;
        let cell = |ns: Option<u64>| ns.filter(|_| timed > 0).map_or("-".into(), duration);
        let middle = if has_medians {
            times.median_ns
        } else {
            times.total_ns.checked_div(timed)
        };
        let numbers = vec![
            cell(Some(times.total_ns)),
            share_of(times.total_ns, all_ns),
            times.calls.to_string(),
            cell(times.min_ns),
            cell(middle),
            cell(times.max_ns),
        ];
        (numbers, name.to_owned())
    };
    let middle = if has_medians { "Median" } else { "Mean" };
    let text = layout.table(
        &["Total", "Share", "Calls", "Min", middle, "Max", title],
        rows.iter().map(row),
        noun,
    );
    let shown = rows.iter().take(layout.max_rows.unwrap_or(usize::MAX));
    match shown
        .map(|(times, _)| times.median_error)
        .fold(0.0, f64::max)
    {
        0.0 => text,
        error => format!(
            "{text} With so many different durations, medians are within {:.1}%.\n",
            100.0 * error
        ),
    }
}

/// What the groups are called, and the name of the one whose kernels have no such key.
pub(crate) fn group_titles(by: GroupBy) -> (&'static str, &'static str) {
    match by {
        GroupBy::Shape => ("Kernel and shape", "(no shape recorded)"),
        GroupBy::Category => ("Category", "(no category)"),
        GroupBy::Range => ("Innermost range", "(in no range)"),
        GroupBy::Stream => ("Stream", "(no stream recorded)"),
        GroupBy::Operator => ("Operator", "(in no operator)"),
        GroupBy::Line => ("Line", "(no line recorded)"),
        GroupBy::Function => ("Function", "(no function recorded)"),
    }
}

/// How to record the key, if no kernel has it.
pub(crate) fn group_hint(groups: &[Group], by: GroupBy) -> Option<String> {
    let flags = match by {
        GroupBy::Range => "--marker-trace",
        GroupBy::Stream => "--hip-trace",
        GroupBy::Operator | GroupBy::Line | GroupBy::Function => "--stacks",
        _ => return None,
    };
    matches!(groups, [Group { name: None, .. }])
        .then(|| format!("`hsaprof run {flags}` records them."))
}

fn groups_table(groups: &[Group], by: GroupBy, layout: Layout) -> String {
    let (title, without) = group_titles(by);
    let all_ns = groups.iter().map(|group| group.total_ns as f64).sum();
    let row = |group: &Group| {
        let numbers = vec![
            duration(group.total_ns),
            share_of(group.total_ns, all_ns),
            group.calls.to_string(),
            duration(group.total_ns / group.calls.max(1)),
        ];
        let names = group.short_name.as_ref().zip(group.name.as_ref());
        (
            numbers,
            names
                .map_or(without, |(short, full)| layout.name(short, full))
                .to_owned(),
        )
    };
    let text = layout.table(
        &["Total", "Share", "Calls", "Mean", title],
        groups.iter().map(row),
        "group",
    );
    match group_hint(groups, by) {
        Some(hint) => format!("{text} {hint}\n"),
        None => text,
    }
}

/// Empty without stacks, and where the kernels are grouped.
fn callers_table(stats: &Stats, layout: Layout) -> String {
    let kernels = stats.kernels.iter().filter(|_| stats.groups.is_empty());
    // The totals of kernels include records that have aged out, and those of lines do not.
    let kept = stats.table.rows().map(|(_, calls)| calls.durations.timed());
    let all_ns = kept.map(|tally| tally.ns as f64).sum();
    let is_cut = kernels
        .clone()
        .any(|kernel| kernel.callers.len() == CALLERS_OF_A_KERNEL);
    let mut pairs: Vec<_> = kernels
        .flat_map(|kernel| kernel.callers.iter().map(move |caller| (kernel, caller)))
        .collect();
    pairs.sort_by_key(|(_, caller)| std::cmp::Reverse(caller.total_ns));
    let rows = pairs.into_iter().map(|(kernel, caller)| {
        let numbers = vec![
            duration(caller.total_ns),
            share_of(caller.total_ns, all_ns),
            caller.calls.to_string(),
        ];
        let line = layout.name(&caller.line.short, &caller.line.line);
        (
            numbers,
            format!(
                "{line}  {}",
                layout.name(&kernel.short_name, &kernel.times.name)
            ),
        )
    });
    let titles = [
        "Total",
        "Share",
        "Calls",
        "Line, and the kernel that it launches",
    ];
    let mut text = layout.table(&titles, rows, "row");
    if is_cut {
        text += &format!(
            " At most {CALLERS_OF_A_KERNEL} lines of a kernel are here; --by line has all.\n"
        );
    }
    text
}

/// Empty for fewer than two ranks.
fn ranks_table(stats: &Stats, layout: Layout) -> String {
    let Some(all) = stats.spread.filter(|spread| spread.max_ns > 0) else {
        return String::new();
    };
    let kernels = stats.kernels.iter();
    let kernels = kernels.filter_map(|kernel| {
        Some((
            kernel.spread?,
            layout.name(&kernel.short_name, &kernel.times.name),
        ))
    });
    let rows: Vec<_> = std::iter::once((all, "(all kernels)"))
        .chain(kernels)
        .collect();
    let rows = rows.into_iter().map(|(spread, name)| {
        let numbers = vec![
            duration(spread.min_ns),
            spread.min_rank.to_string(),
            duration(spread.median_ns),
            duration(spread.max_ns),
            spread.max_rank.to_string(),
            format!(
                "{:.2}",
                spread.max_ns.max(1) as f64 / spread.mean_ns.max(1) as f64
            ),
        ];
        (numbers, name.to_owned())
    });
    let layout = Layout {
        max_rows: layout.max_rows.map(|rows| rows.saturating_add(1)),
        ..layout
    };
    let rows = layout.table(
        &[
            "Least",
            "Rank",
            "Median",
            "Most",
            "Rank",
            "Most/mean",
            "Kernel",
        ],
        rows,
        "kernel",
    );

    let hosts: BTreeSet<_> = stats
        .ranks
        .iter()
        .flat_map(|rank| &rank.hostnames)
        .collect();
    let busiest = stats.ranks.iter().find(|rank| rank.rank == all.max_rank);
    let place = match (hosts.len(), busiest.and_then(|rank| rank.hostnames.first())) {
        (1, Some(host)) => format!(" on {host}"),
        (hosts, Some(host)) => format!(" on {hosts} hosts; rank {} is on {host}", all.max_rank),
        (_, None) => String::new(),
    };
    let ranks = name_ranks(stats.ranks.iter().map(|rank| rank.rank));
    format!("Time per rank, of {ranks}{}\n{rows}", printable(&place))
}
