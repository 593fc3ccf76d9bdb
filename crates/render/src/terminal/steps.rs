//! The steps, as text for a terminal.

use std::cmp::Reverse;

use hsaprof_analysis::words::{count, duration, number, percent, share};
use hsaprof_analysis::{ProcessSteps, Stats, StepSource, Steps};

use crate::Layout;

const SLOW_IN_A_SUMMARY: usize = 3;
const SLOW_BY_DEFAULT: usize = 8;

pub(super) fn text(all: &Steps, stats: &Stats, layout: Layout) -> String {
    let steps = &all.slowest;
    let name = steps.name.as_deref().unwrap_or_default();
    let source = match steps.source {
        StepSource::Range => format!("the range \"{name}\""),
        StepSource::Graph => "graph launches".into(),
        StepSource::Repetition => "the repetition of kernels".into(),
    };
    let warm_up = match steps.warm_up {
        0 => "no warm-up".into(),
        warm_up => format!("{} of warm-up", number(warm_up)),
    };
    let (median, p99) = (duration(steps.median_ns), duration(steps.p99_ns));
    let headline = format!(
        "{}, by {source}: {warm_up}, median {median}, p99 {p99}",
        count(steps.count, "step")
    );
    let mut text = layout.paragraph("", 3, &headline);

    let mut lines = vec![typical_step(steps, stats)];
    if let Some(fastest) = all
        .by_process
        .iter()
        .min_by_key(|process| process.median_ns)
        && all.by_process.len() > 1
    {
        lines.push(format!(
            "That is {}, the slowest of {}. The median of the fastest, {}, is {}.",
            process_name(steps),
            count(all.by_process.len() as u64, "process"),
            process_name(fastest),
            duration(fastest.median_ns),
        ));
    }
    if steps.start_up_ns > steps.median_ns {
        let what = if steps.warm_up > 0 {
            "Start-up and warm-up"
        } else {
            "Start-up"
        };
        lines.push(format!(
            "{what} took {} from the first kernel.",
            duration(steps.start_up_ns)
        ));
    }
    text.extend(lines.iter().map(|line| layout.paragraph(" ", 3, line)));
    text + &slow_steps(steps, layout)
}

fn process_name(steps: &ProcessSteps) -> String {
    steps
        .rank
        .map_or(format!("pid {}", steps.pid), |rank| format!("rank {rank}"))
}

fn typical_step(steps: &ProcessSteps, stats: &Stats) -> String {
    let idle = if stats.simulated {
        "idle or in the simulator"
    } else if stats.tracing.may_lack_copies {
        "idle or in untraced copies"
    } else {
        "idle"
    };
    let parts = [
        (steps.typical.compute_ns, "compute"),
        (
            steps.typical.communication_ns,
            "communication that nothing overlaps",
        ),
        (steps.typical.copy_ns, "copies"),
        (steps.typical.idle_ns, idle),
    ];
    let whole_ns = parts.iter().map(|&(ns, _)| ns).fold(0, u64::saturating_add);
    let describe = |(ns, what): (u64, &str)| {
        format!("{} ({}) {what}", duration(ns), percent(share(ns, whole_ns)))
    };
    let parts: Vec<_> = parts
        .into_iter()
        .filter(|&(ns, what)| what == "compute" || share(ns, whole_ns) >= 0.005)
        .map(describe)
        .collect();
    format!("A typical step: {}.", parts.join(", "))
}

fn slow_steps(steps: &ProcessSteps, layout: Layout) -> String {
    let most = match layout.max_rows {
        _ if layout.is_brief => SLOW_IN_A_SUMMARY,
        Some(rows) => rows.min(SLOW_BY_DEFAULT),
        None => usize::MAX,
    };
    let mut slow: Vec<_> = steps.slow.iter().collect();
    slow.sort_by_key(|step| Reverse(step.duration_ns));
    slow.truncate(most);
    slow.sort_by_key(|step| step.index);
    let mut text = match slow.len() as u64 {
        0 => return String::new(),
        shown if shown < steps.slow_count => format!(
            " The longest {shown} of {}:\n",
            count(steps.slow_count, "slow step")
        ),
        shown => format!(" {}:\n", count(shown, "slow step")),
    };
    for step in slow {
        let sentence = format!(
            "step {} took {}: {}",
            step.index,
            duration(step.duration_ns),
            step.cause
        );
        text += &layout.paragraph("   ", 5, &sentence);
    }
    text
}
