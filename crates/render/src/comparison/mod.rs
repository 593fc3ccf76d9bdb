//! A comparison of runs: the sentences and cells that its outputs share. The user's text in them is
//! printable, but not yet escaped for any markup.

mod junit;
mod markdown;
mod terminal;

use std::collections::BTreeMap;

use hsaprof_analysis::diff::{
    Comparison, Fact, KernelChange, MOST_RUNS, Method, RUNS_TO_MEASURE, Shape, Timing, Unmatched,
    Verdict,
};
use hsaprof_analysis::words::{self, decimal, signed_percent};
pub use junit::junit;
pub use markdown::markdown;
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

const TOTAL: &str = "All kernels of a run";
const STEP: &str = "A steady step";
const MEAN_STEP: &str = "The mean step, with the waits between steps";
const ELAPSED: &str = "No steps to compare. First kernel to last";

/// The verdict, and the worst change with the short name of its kernel.
pub(crate) fn headline(comparison: &Comparison) -> String {
    printable(&comparison.headline.to_string())
}

/// The times of the whole run that both sides have, with their titles.
fn whole_run(comparison: &Comparison) -> impl Iterator<Item = (&str, &Timing)> {
    let timings = [TOTAL, STEP].into_iter().zip(comparison.whole_run());
    timings.filter(|(_, timing)| timing.change.is_some())
}

fn elapsed(comparison: &Comparison) -> Option<(&str, &Timing)> {
    let title = if comparison.steps.is_some() {
        MEAN_STEP
    } else {
        ELAPSED
    };
    Some((title, comparison.elapsed.as_ref()?))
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
    if comparison.method == Method::Exact && comparison.step_method == Some(Method::Assumed) {
        lines.push(format!(
            "A step includes the host's time, and fewer than {RUNS_TO_MEASURE} runs do not show its noise."
        ));
    }
    for (title, timing) in whole_run(comparison).chain(elapsed(comparison)) {
        let [verdict, change, interval, base, new, _] = cells(timing);
        let within = timing.interval.map(|_| format!(" ({interval})"));
        let within = within.unwrap_or_default();
        lines.push(format!(
            "{title}: {base} before, {new} now, {change}{within}: {verdict}."
        ));
    }
    lines
}

/// Why a kernel that is shown to be slower does not fail, if there is one.
fn small_kernels_note(comparison: &Comparison) -> Option<String> {
    let is_spared =
        |kernel: &KernelChange| kernel.is_small && kernel.timing.verdict == Verdict::Slower;
    comparison.kernels.iter().any(is_spared).then(|| {
        let least = share(comparison.min_share);
        format!("A kernel with under {least} of the time (--min-share) does not fail by itself.")
    })
}

/// The first kernels, and a line about the others if there are any.
pub(crate) fn first_kernels(
    comparison: &Comparison,
    most: usize,
) -> (&[KernelChange], Option<String>) {
    let (shown, rest) = comparison
        .kernels
        .split_at(most.min(comparison.kernels.len()));
    let mut counts = BTreeMap::<_, usize>::new();
    for kernel in rest {
        *counts.entry(kernel.timing.verdict).or_default() += 1;
    }
    let groups = counts
        .iter()
        .map(|(verdict, count)| format!("{count} {}", verdict.name()));
    let groups = groups.collect::<Vec<_>>().join(", ");
    (
        shown,
        (!rest.is_empty()).then(|| format!("and {} more: {groups}", rest.len())),
    )
}

/// What changed about a kernel besides its time.
struct OtherChange<'a> {
    text: String,
    name: &'a str,
    short_name: &'a str,
    shape: Option<Shape>,
    share: f64,
}

/// That of the largest kernel first.
fn other_changes(comparison: &Comparison, full_names: bool) -> Vec<OtherChange<'_>> {
    let mut changes = Vec::new();
    for (what, list) in [("new", &comparison.added), ("gone", &comparison.removed)] {
        changes.extend(list.iter().map(|kernel| OtherChange {
            text: unmatched(what, kernel),
            name: &kernel.name,
            short_name: &kernel.short_name,
            shape: kernel.shape,
            share: kernel.share,
        }));
    }
    let mut renamed = BTreeMap::new();
    for kernel in &comparison.kernels {
        let change = |text, shape| OtherChange {
            text,
            name: &kernel.name,
            short_name: &kernel.short_name,
            shape,
            share: kernel.share,
        };
        changes.push(change(changed_facts(kernel), kernel.shape));
        if let Some(text) = renaming(kernel, full_names) {
            // Once for all its shapes.
            renamed
                .entry(&kernel.name)
                .and_modify(|known: &mut OtherChange| known.share += kernel.share)
                .or_insert(change(text, None));
        }
    }
    changes.splice(..0, renamed.into_values());
    changes.retain(|change| !change.text.is_empty());
    changes.sort_by(|a, b| b.share.total_cmp(&a.share));
    changes
}

/// Two names, without most of what they begin and end with alike if they are long.
fn where_they_differ(names: [&str; 2]) -> [String; 2] {
    const WIDTH: usize = 70;
    const CONTEXT: usize = 16;
    let [a, b] = names.map(|name| name.chars().collect::<Vec<_>>());
    if a.len().max(b.len()) <= WIDTH {
        return names.map(printable);
    }
    let start = a.iter().zip(&b).take_while(|(a, b)| a == b).count();
    let ends = a[start..].iter().rev().zip(b[start..].iter().rev());
    let end = ends.take_while(|(a, b)| a == b).count();
    let [start, end] = [start, end].map(|alike| alike.saturating_sub(CONTEXT));
    let [before, after] = [start, end].map(|left_out| if left_out > 0 { "..." } else { "" });
    [a, b].map(|name| {
        let middle: String = name[start..name.len() - end].iter().collect();
        format!("{before}{}{after}", shortened(&middle, WIDTH))
    })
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

/// Such as `name f(int) -> f(long), calls 10 -> 12, sgprs 16 -> 32`. Empty if there are none.
pub(crate) fn differences(kernel: &KernelChange) -> String {
    let facts = Some(changed_facts(kernel)).filter(|text| !text.is_empty());
    let parts: Vec<_> = renaming(kernel, false).into_iter().chain(facts).collect();
    parts.join(", ")
}

fn renaming(kernel: &KernelChange, full_names: bool) -> Option<String> {
    let names = [&*kernel.base_name, &kernel.name];
    (names[0] != names[1]).then(|| {
        let [base, new] = if full_names {
            names.map(printable)
        } else {
            where_they_differ(names)
        };
        format!("name {base} -> {new}")
    })
}

fn changed_facts(kernel: &KernelChange) -> String {
    const MOST: usize = 8;
    let facts: Vec<_> = kernel.facts.iter().filter(|fact| fact.differs).collect();
    let describe = |fact: &&Fact| {
        let name = shortened(&fact.name, 60);
        format!("{name} {} -> {}", decimal(fact.base), decimal(fact.new))
    };
    let rest = (facts.len() > MOST).then(|| format!("and {} more", facts.len() - MOST));
    let limiter = kernel
        .limiter
        .filter(|limiter| limiter.differs)
        .map(|limiter| {
            let doubt = if limiter.certain { "" } else { " (uncertain)" };
            format!(
                "limiter {} -> {}{doubt}",
                limiter.base.key(),
                limiter.new.key()
            )
        });
    limiter
        .into_iter()
        .chain(facts.iter().take(MOST).map(describe))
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

/// A kernel's [`cells`] and its share, under [`titles`].
fn row(kernel: &KernelChange) -> Vec<String> {
    let mut row = cells(&kernel.timing).to_vec();
    row.push(format!("{:.1}%", 100.0 * kernel.share));
    row
}

fn titles() -> Vec<&'static str> {
    COLUMNS.into_iter().chain(["Share"]).collect()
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
