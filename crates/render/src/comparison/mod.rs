//! A comparison of runs: the sentences and cells that its outputs share. The user's text in them is
//! printable, but not yet escaped for any markup.

mod junit;
mod markdown;
mod terminal;

use hsaprof_analysis::diff::{
    Comparison, Fact, KernelChange, MOST_RUNS, Method, RUNS_TO_MEASURE, Shape, Timing, Unmatched,
    Verdict,
};
use hsaprof_analysis::words::{self, decimal, signed_percent};
pub use junit::junit;
pub use markdown::markdown;
pub(crate) use terminal::short_names_of;
pub use terminal::terminal;

use crate::layout::{amount, shortened};
use crate::{SIMULATED, printable};

const COLUMNS: [&str; 6] = [
    "Verdict",
    "Change",
    "95% interval",
    "Base",
    "New",
    "More runs",
];

/// The verdict and its reason, in a sentence that holds nothing of the user's.
pub(crate) fn headline(comparison: &Comparison) -> String {
    let threshold = share(comparison.fail_over);
    let with = |verdict| {
        comparison
            .kernels
            .iter()
            .filter(move |kernel| kernel.timing.verdict == verdict)
    };
    let kernels = |number| {
        let verb = if number == 1 { "is" } else { "are" };
        format!(
            "{number} of {} {verb}",
            count(comparison.kernels.len(), "kernel")
        )
    };
    let reason = match comparison.verdict {
        _ if comparison.fails => {
            let failing = with(Verdict::Slower).filter(|kernel| kernel.timing.fails);
            format!(
                "{} slower by more than {threshold}",
                kernels(failing.count())
            )
        }
        Verdict::Slower => {
            let slower = kernels(with(Verdict::Slower).count());
            format!("{slower} slower, but none is shown to be beyond {threshold}")
        }
        Verdict::Faster => {
            let faster = kernels(with(Verdict::Faster).count());
            format!("{faster} faster, and none is shown to be slower")
        }
        Verdict::Same => {
            let same = kernels(with(Verdict::Same).count());
            format!("{same} shown to be within {threshold}, and none to have changed more")
        }
        Verdict::Inconclusive => why_inconclusive(comparison),
    };
    format!("{}: {reason}", comparison.verdict.name())
}

fn why_inconclusive(comparison: &Comparison) -> String {
    let open = format!(
        "a change of {} is neither shown nor ruled out",
        share(comparison.fail_over)
    );
    let is_half_timed = |kernel: &KernelChange| {
        kernel.timing.change.is_none() && kernel.base_total_ns + kernel.new_total_ns > 0.0
    };
    match comparison
        .more_runs
        .map(|runs| count(runs as usize, "more run"))
    {
        _ if comparison.kernels.is_empty() => "the two sides have no kernel in common".into(),
        _ if comparison
            .kernels
            .iter()
            .all(|kernel| kernel.timing.change.is_none()) =>
        {
            "no kernel has times on both sides".into()
        }
        _ if comparison.total.verdict == Verdict::Slower => {
            "no kernel is shown to be slower per call, but all together take longer".into()
        }
        Some(runs) if comparison.method == Method::Assumed => {
            format!("{open}; it takes {runs} a side to measure the noise")
        }
        Some(runs) => format!("{open}; about {runs} a side would settle it"),
        None if comparison.kernels.iter().any(is_half_timed) => {
            format!("{open}, and a kernel has times on one side only")
        }
        None if comparison
            .kernels
            .iter()
            .any(|kernel| kernel.has_slow_calls) =>
        {
            "no kernel is shown to be slower in a typical call, but one is on average".into()
        }
        None => format!("{open}, and {MOST_RUNS} more runs a side would not settle it"),
    }
}

/// What was compared, and what the verdict rests on.
pub(crate) fn circumstances(comparison: &Comparison) -> Vec<String> {
    let [base, new] = [&comparison.base, &comparison.new].map(|side| side.runs.len());
    let mut first = format!(
        "{} against {}",
        count(new, "new run"),
        count(base, "base run")
    );
    let gpus: Vec<_> = comparison
        .base
        .gpus
        .union(&comparison.new.gpus)
        .cloned()
        .collect();
    if !gpus.is_empty() {
        first += &format!(", on {}", printable(&gpus.join(" and ")));
    }
    let mut lines = vec![first + "."];
    if comparison.simulated {
        lines.push(SIMULATED.into());
    }
    if comparison.method == Method::Assumed {
        lines.push(format!(
            "Fewer than {RUNS_TO_MEASURE} runs do not show the noise between runs, so it is \
                 taken to be {}.",
            share(comparison.assumed_noise)
        ));
    }
    if comparison.total.change.is_some() {
        let [_, change, _, base, new, _] = cells(&comparison.total);
        let within = comparison
            .total
            .interval
            .map(|_| format!(" ({})", interval(&comparison.total)));
        let within = within.unwrap_or_default();
        lines.push(format!(
            "All kernels of a run: {base} before, {new} now, {change}{within}."
        ));
    }
    lines
}

/// The first kernels, and a line about the others if there are any.
pub(crate) fn first_kernels(
    comparison: &Comparison,
    most: usize,
) -> (&[KernelChange], Option<String>) {
    let (shown, rest) = comparison
        .kernels
        .split_at(most.min(comparison.kernels.len()));
    let groups = rest.chunk_by(|a, b| a.timing.verdict == b.timing.verdict);
    let groups = groups.map(|group| format!("{} {}", group.len(), group[0].timing.verdict.name()));
    let groups = groups.collect::<Vec<_>>().join(", ");
    (
        shown,
        (!rest.is_empty()).then(|| format!("and {} more: {groups}", rest.len())),
    )
}

/// What changed besides time, and the name and shape of its kernel.
fn other_changes(comparison: &Comparison) -> Vec<(String, &str, Option<Shape>)> {
    let mut changes = Vec::new();
    for (what, list) in [("new", &comparison.added), ("gone", &comparison.removed)] {
        changes.extend(
            list.iter()
                .map(|kernel| (unmatched(what, kernel), &*kernel.name, kernel.shape)),
        );
    }
    let differing = comparison
        .kernels
        .iter()
        .map(|kernel| (differences(kernel), &*kernel.name, kernel.shape));
    changes.extend(differing.filter(|(change, ..)| !change.is_empty()));
    changes
}

pub(crate) fn unmatched(what: &str, kernel: &Unmatched) -> String {
    let calls = format!(
        "{} call{}",
        decimal(kernel.calls),
        if kernel.calls == 1.0 { "" } else { "s" }
    );
    if kernel.total_ns > 0.0 {
        format!("{what}: {calls}, {}", duration(kernel.total_ns))
    } else {
        format!("{what}: {calls}")
    }
}

/// Such as `calls 10 -> 12, sgprs 16 -> 32`. Empty if there are none.
pub(crate) fn differences(kernel: &KernelChange) -> String {
    const MOST: usize = 8;
    let facts: Vec<_> = kernel.facts.iter().filter(|fact| fact.differs).collect();
    let describe = |fact: &&Fact| {
        let name = shortened(&fact.name, 60);
        format!("{name} {} -> {}", decimal(fact.base), decimal(fact.new))
    };
    let rest = (facts.len() > MOST).then(|| format!("and {} more", facts.len() - MOST));
    facts
        .iter()
        .take(MOST)
        .map(describe)
        .chain(rest)
        .collect::<Vec<_>>()
        .join(", ")
}

/// Under [`COLUMNS`].
pub(crate) fn cells(timing: &Timing) -> [String; COLUMNS.len()] {
    let or_dash = |text: Option<String>| text.unwrap_or_else(|| "-".into());
    let is_open = timing.verdict == Verdict::Inconclusive && timing.change.is_some();
    let many = is_open.then(|| format!("over {MOST_RUNS}"));
    [
        if timing.fails {
            "SLOWER"
        } else {
            timing.verdict.name()
        }
        .into(),
        or_dash(timing.change.map(signed_percent)),
        interval(timing),
        or_dash(timing.base_ns.map(duration)),
        or_dash(timing.new_ns.map(duration)),
        timing
            .more_runs
            .map(|runs| runs.to_string())
            .or(many)
            .unwrap_or_default(),
    ]
}

fn interval(timing: &Timing) -> String {
    timing
        .interval
        .map_or("-".into(), |ends| ends.map(signed_percent).join(" to "))
}

/// Empty, or with a blank in front.
pub(crate) fn shape_suffix(shape: Option<Shape>) -> String {
    match shape {
        Some(Shape::One { grid, workgroup }) => format!(" [grid {grid}, workgroup {workgroup}]"),
        Some(Shape::Others) => " [other shapes]".into(),
        None => String::new(),
    }
}

fn count(number: usize, noun: &str) -> String {
    amount(number as u64, noun)
}

fn share(fraction: f64) -> String {
    decimal(100.0 * fraction) + "%"
}

fn duration(ns: f64) -> String {
    words::duration(ns.round() as u64)
}
