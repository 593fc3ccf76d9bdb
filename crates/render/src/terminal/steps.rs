//! The steps, as text for a terminal. The HTML report uses the same sentences.

use std::cmp::Reverse;

use hsaprof_analysis::words::{count, duration, number, percent, share};
use hsaprof_analysis::{ProcessSteps, Stats, StepSource, Steps};

use crate::Layout;

const SLOW_IN_A_SUMMARY: usize = 3;
const SLOW_BY_DEFAULT: usize = 8;

pub(super) fn text(all: &Steps, stats: &Stats, layout: Layout) -> String {
    let steps = &all.slowest;
    let mut text = layout.paragraph("", 3, &headline(steps));
    let lines = [
        Some(typical_step(steps, stats)),
        slowest_and_fastest(all),
        start_up(steps),
    ];
    text.extend(
        lines
            .iter()
            .flatten()
            .map(|line| layout.paragraph(" ", 3, line)),
    );
    text + &slow_steps(steps, layout)
}

pub(crate) fn headline(steps: &ProcessSteps) -> String {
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
    format!(
        "{}, by {source}: {warm_up}, median {median}, p99 {p99}",
        count(steps.count, "step")
    )
}

/// `None` for one process.
pub(crate) fn slowest_and_fastest(all: &Steps) -> Option<String> {
    let fastest = all
        .by_process
        .iter()
        .min_by_key(|process| process.median_ns)?;
    (all.by_process.len() > 1).then(|| {
        format!(
            "That is {}, the slowest of {}. The median of the fastest, {}, is {}.",
            process_name(&all.slowest),
            count(all.by_process.len() as u64, "process"),
            process_name(fastest),
            duration(fastest.median_ns),
        )
    })
}

/// `None` if it took no longer than a step.
pub(crate) fn start_up(steps: &ProcessSteps) -> Option<String> {
    let what = if steps.warm_up > 0 {
        "Start-up and warm-up"
    } else {
        "Start-up"
    };
    let time = duration(steps.start_up_ns);
    (steps.start_up_ns > steps.median_ns)
        .then(|| format!("{what} took {time} from the first kernel."))
}

pub(crate) fn process_name(steps: &ProcessSteps) -> String {
    steps
        .rank
        .map_or(format!("pid {}", steps.pid), |rank| format!("rank {rank}"))
}

/// Where a typical step goes: compute, communication, copies and idle time, each with its name.
pub(crate) fn typical_parts(steps: &ProcessSteps, stats: &Stats) -> [(u64, &'static str); 4] {
    let idle = if stats.simulated {
        "idle or in the simulator"
    } else if stats.tracing.may_lack_copies {
        "idle or in untraced copies"
    } else {
        "idle"
    };
    [
        (steps.typical.compute_ns, "compute"),
        (
            steps.typical.communication_ns,
            "communication that nothing overlaps",
        ),
        (steps.typical.copy_ns, "copies"),
        (steps.typical.idle_ns, idle),
    ]
}

fn typical_step(steps: &ProcessSteps, stats: &Stats) -> String {
    let parts = typical_parts(steps, stats);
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
