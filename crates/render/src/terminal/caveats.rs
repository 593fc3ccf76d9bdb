//! Every reason why the tables are not the whole truth.

use std::collections::BTreeMap;

use hsaprof_analysis::words::{name_other_ranks, name_ranks};
use hsaprof_analysis::{JobStats, OpenRange, Stats, Unfinished, short_names};
use indexmap::{IndexMap, IndexSet};

use crate::layout::amount;
use crate::{Layout, printable};

/// Of queues, and of threads.
const MOST_LISTED: usize = 8;

/// One to a line.
pub fn caveats(stats: &Stats, layout: Layout) -> Vec<String> {
    let mut lines = Vec::new();
    if stats.died > 0 {
        let who = amount(stats.died, "process");
        lines.push(format!(
            "incomplete: {who} ended without closing the capture"
        ));
    }
    if stats.running > 0 {
        lines.push(format!(
            "incomplete: {} still running",
            amount(stats.running, "process")
        ));
    }
    lines.extend(about_jobs(&stats.jobs));
    if stats.spread.is_some() {
        lines.extend(about_ranks(stats));
    }
    let unfinished = stats.unfinished.len() as u64;
    let losses = [
        (unfinished, "unfinished"),
        (stats.dropped, "dropped"),
        (stats.filtered, "filtered out while paused"),
        (stats.missing, "missing from the files"),
    ];
    let losses = losses.iter().filter(|&&(count, _)| count > 0);
    let losses: String = losses
        .map(|(count, how)| format!(", {count} {how}"))
        .collect();
    if !losses.is_empty() {
        lines.push(format!(
            "{} seen: {} recorded{losses}",
            amount(stats.seen, "dispatch"),
            stats.dispatches
        ));
    }
    if stats.aged_out > 0 {
        lines.push(format!(
            "each kernel's calls, total, min and max are of the whole run. The rest covers the newest \
             {}, since {} have aged out",
            amount(stats.dispatches - stats.aged_out, "dispatch"),
            stats.aged_out
        ));
        if stats.ranks.len() > 1 {
            lines.push("to compare the ranks, select the same time of each with --start".into());
        }
    }
    if stats.unseen_packets > 0 {
        let packets = amount(stats.unseen_packets, "packet");
        lines.push(format!("incomplete: {packets} may have run kernels unseen"));
    }
    lines.extend(in_flight(&stats.unfinished, layout));
    if stats.died > 0 && unfinished > 0 {
        lines.push("kernels that ended in a process's last milliseconds can be among those".into());
    }
    lines.extend(open_ranges(&stats.open_ranges, layout));
    let [untimed, shifted, adjusted] = [stats.untimed, stats.shifted, stats.adjusted]
        .map(|count| (count > 0).then(|| amount(count, "dispatch")));
    lines.extend(untimed.map(|some| {
        format!("the input has no times for {some}: they count as calls, and add no time")
    }));
    lines.extend(shifted.map(|some| format!("the GPU's clock put {some} before being submitted; each was moved, and keeps its duration")));
    lines.extend(adjusted.map(|some| format!("the GPU's clock put the start of {some} after the end; the times were adjusted by swapping the two")));
    lines.extend(stats.finding_limits.iter().chain(&stats.warnings).cloned());
    lines.iter().map(|line| printable(line)).collect()
}

fn about_jobs(jobs: &[JobStats]) -> Vec<String> {
    const MOST_JOBS: usize = 4;
    let lacking: Vec<_> = jobs.iter().filter(|job| job.lacks_ranks()).collect();
    let describe = |job: &&JobStats| {
        format!(
            "incomplete: {} job has {} ranks, and there is no capture of {}. Name the files of \
             all ranks; one that never started HSA under the profiler has none",
            if jobs.len() == 1 { "the" } else { "one" },
            job.size,
            name_other_ranks(job.ranks.iter().copied(), job.size)
        )
    };
    let mut lines: Vec<_> = lacking.iter().take(MOST_JOBS).map(describe).collect();
    if let rest @ 1.. = lacking.len().saturating_sub(MOST_JOBS) {
        lines.push(format!("and likewise for {rest} more"));
    }
    let count = jobs.len();
    if JobStats::differ_in_size(jobs) {
        lines.push(format!(
            "ranks are not compared, since these are {count} parallel jobs of different sizes"
        ));
    } else if count > 1 && jobs[0].size > 1 {
        lines.push(format!(
            "these are {count} parallel jobs, and their ranks are added up by number"
        ));
    }
    lines
}

/// Why the spread may mislead.
fn about_ranks(stats: &Stats) -> Vec<String> {
    const MOST_PROGRAMS: usize = 4;
    let mut lines = Vec::new();
    let short: Vec<_> = stats
        .ranks
        .iter()
        .filter(|rank| rank.lost > 0)
        .map(|rank| rank.rank)
        .collect();
    if !short.is_empty() {
        lines.push(format!(
            "the time per rank is too low for {}, where dispatches were lost",
            name_ranks(short)
        ));
    }
    let mut by_programs = BTreeMap::<_, Vec<u32>>::new();
    for rank in stats.ranks.iter().filter(|rank| !rank.programs.is_empty()) {
        by_programs
            .entry(&rank.programs)
            .or_default()
            .push(rank.rank);
    }
    if by_programs.len() > 1 {
        let more = (by_programs.len() > MOST_PROGRAMS).then(|| "and others".into());
        let groups = by_programs
            .into_iter()
            .take(MOST_PROGRAMS)
            .map(|(programs, ranks)| {
                let programs: Vec<_> = programs.iter().map(String::as_str).collect();
                format!("{} on {}", programs.join(" and "), name_ranks(ranks))
            });
        let groups: Vec<_> = groups.chain(more).collect();
        lines.push(format!(
            "the ranks ran different programs, which are added up and compared here: {}",
            groups.join("; ")
        ));
    }
    lines
}

fn process_name(pid: u32, hostname: &str, rank: Option<u32>) -> String {
    let rank = rank.map_or(String::new(), |rank| format!(" (rank {rank})"));
    format!("pid {pid} on {hostname}{rank}")
}

/// A line for each of the first few places.
fn listed(lines: impl ExactSizeIterator<Item = String>, noun: &str) -> Vec<String> {
    let rest = lines.len().saturating_sub(MOST_LISTED);
    let more = (rest > 0)
        .then(|| format!("and on {rest} more {noun}; `hsaprof stats --json` lists them all"));
    lines.take(MOST_LISTED).chain(more).collect()
}

/// Both ends of a list, with a count of what lies between.
fn ends(names: Vec<(String, usize)>, joint: &str) -> String {
    const AT_EACH_END: usize = 3;
    let (first, rest) = names.split_at(names.len().min(AT_EACH_END));
    let (middle, last) = rest.split_at(rest.len().saturating_sub(AT_EACH_END));
    let name = |(name, count): &(String, usize)| match count {
        1 => name.clone(),
        _ => format!("{name} x{count}"),
    };
    let skipped: usize = middle.iter().map(|(_, count)| count).sum();
    let skipped = (skipped > 0).then(|| format!("{skipped} more"));
    let names: Vec<_> = first
        .iter()
        .map(name)
        .chain(skipped)
        .chain(last.iter().map(name))
        .collect();
    names.join(joint)
}

/// A line per queue, with both its ends: what hangs is the oldest, and what faults often the newest.
fn in_flight(unfinished: &[Unfinished], layout: Layout) -> Vec<String> {
    let full_names: IndexSet<&str> = unfinished
        .iter()
        .map(|kernel| kernel.name.as_str())
        .collect();
    let short_names = short_names(&full_names.iter().collect::<Vec<_>>());
    let mut queues = IndexMap::<_, Vec<_>>::new();
    for kernel in unfinished {
        let queue = (kernel.queue_id, kernel.pid, &kernel.hostname, kernel.rank);
        let index = full_names.get_index_of(kernel.name.as_str());
        queues
            .entry(queue)
            .or_default()
            .extend(index.map(|index| (index, kernel.line.as_deref())));
    }
    let lines = queues
        .into_iter()
        .map(|((queue, pid, hostname, rank), kernels)| {
            let name = |run: &[(usize, Option<&str>)]| {
                let (index, line) = run[0];
                let mut name = layout
                    .name(&short_names[index], full_names[index])
                    .to_owned();
                name.extend(line.map(|line| format!(" from {}", hsaprof_model::short_path(line))));
                (layout.fit(&name, 0), run.len())
            };
            let names = ends(
                kernels.chunk_by(|a, b| a == b).map(name).collect(),
                ", then ",
            );
            format!(
                "in flight on queue {queue} of {}: {names}",
                process_name(pid, hostname, rank)
            )
        });
    listed(lines, "queues")
}

/// A line per thread, from the outermost range inwards.
fn open_ranges(ranges: &[OpenRange], layout: Layout) -> Vec<String> {
    let same_thread = |a: &OpenRange, b: &OpenRange| {
        (a.thread_id, a.pid, &a.hostname) == (b.thread_id, b.pid, &b.hostname)
    };
    let threads: Vec<_> = ranges.chunk_by(same_thread).collect();
    let lines = threads.into_iter().map(|ranges| {
        let names = ranges
            .iter()
            .map(|range| (format!("\"{}\"", layout.fit(&range.name, 0)), 1));
        let first = &ranges[0];
        let process = process_name(first.pid, &first.hostname, first.rank);
        format!(
            "ranges open on thread {} of {process}: {}",
            first.thread_id,
            ends(names.collect(), " > ")
        )
    });
    listed(lines, "threads")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_was_going_on_at_a_death_is_named_and_so_are_adjusted_times() {
        let hostname = || "node".to_owned();
        let range = |name: &str| OpenRange {
            name: name.into(),
            hostname: hostname(),
            rank: None,
            pid: 7,
            thread_id: 8,
            start_ns: 0,
        };
        let kernel = Unfinished {
            name: "void f<int>(int*)".into(),
            hostname: hostname(),
            rank: None,
            pid: 7,
            queue_id: 0,
            dispatch_id: 0,
            line: Some("a.py:3".into()),
        };
        let stats = Stats {
            unfinished: vec![kernel],
            open_ranges: vec![range("epoch"), range("step\u{202e}")],
            adjusted: 2,
            ..Stats::default()
        };
        let lines = caveats(&stats, Layout::default());
        assert_eq!(
            lines[1],
            "in flight on queue 0 of pid 7 on node: f<int> from a.py:3"
        );
        assert_eq!(
            lines[2],
            r#"ranges open on thread 8 of pid 7 on node: "epoch" > "step\u{202e}""#
        );
        assert!(
            lines[3].contains("2 dispatches") && lines[3].contains("adjusted"),
            "{lines:?}"
        );
    }
}
