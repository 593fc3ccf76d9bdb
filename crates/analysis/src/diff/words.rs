//! The sentences and cells that the outputs share. What comes from the user is not escaped yet,
//! beyond [`visible`].

use hsaprof_capture::names::on_one_line;

use super::estimate::RUNS_TO_MEASURE;
use super::judge::MOST_RUNS;
use super::{Comparison, Fact, KernelChange, Method, Shape, Timing, Unmatched, Verdict};

pub(super) const COLUMNS: [&str; 6] = [
    "Verdict",
    "Change",
    "95% interval",
    "Base",
    "New",
    "More runs",
];

impl Comparison {
    /// The verdict and its reason, in a sentence that holds nothing of the user's.
    pub fn headline(&self) -> String {
        let threshold = share(self.fail_over);
        let with = |verdict| {
            self.kernels
                .iter()
                .filter(move |it| it.timing.verdict == verdict)
        };
        let kernels = |number| {
            let verb = if number == 1 { "is" } else { "are" };
            format!("{number} of {} {verb}", count(self.kernels.len(), "kernel"))
        };
        let reason = match self.verdict {
            _ if self.fails => {
                let failing = with(Verdict::Slower).filter(|it| it.timing.fails);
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
            Verdict::Inconclusive => self.why_inconclusive(),
        };
        format!("{}: {reason}", self.verdict.name())
    }

    fn why_inconclusive(&self) -> String {
        let open = format!(
            "a change of {} is neither shown nor ruled out",
            share(self.fail_over)
        );
        let is_half_timed = |it: &KernelChange| {
            it.timing.change.is_none() && it.base_total_ns + it.new_total_ns > 0.0
        };
        match self.more_runs.map(|it| count(it as usize, "more run")) {
            _ if self.kernels.is_empty() => "the two sides have no kernel in common".into(),
            _ if self.kernels.iter().all(|it| it.timing.change.is_none()) => {
                "no kernel has times on both sides".into()
            }
            _ if self.total.verdict == Verdict::Slower => {
                "no kernel is shown to be slower per call, but all together take longer".into()
            }
            Some(runs) if self.method == Method::Assumed => {
                format!("{open}; it takes {runs} a side to measure the noise")
            }
            Some(runs) => format!("{open}; about {runs} a side would settle it"),
            None if self.kernels.iter().any(is_half_timed) => {
                format!("{open}, and a kernel has times on one side only")
            }
            None if self.kernels.iter().any(|it| it.has_slow_calls) => {
                "no kernel is shown to be slower in a typical call, but one is on average".into()
            }
            None => format!("{open}, and {MOST_RUNS} more runs a side would not settle it"),
        }
    }

    /// What was compared, and what the verdict rests on.
    pub(crate) fn circumstances(&self) -> Vec<String> {
        let [base, new] = [&self.base, &self.new].map(|it| it.runs.len());
        let mut first = format!(
            "{} against {}",
            count(new, "new run"),
            count(base, "base run")
        );
        let gpus = Vec::from_iter(self.base.gpus.union(&self.new.gpus).cloned());
        if !gpus.is_empty() {
            first += &format!(", on {}", visible(&gpus.join(" and ")));
        }
        let mut lines = vec![first + "."];
        if self.simulated {
            lines.push(
                "These times are simulated: they come from a model, not from hardware.".into(),
            );
        }
        if self.method == Method::Assumed {
            lines.push(format!(
                "Fewer than {RUNS_TO_MEASURE} runs do not show the noise between runs, so it is \
                 taken to be {}.",
                share(self.assumed_noise)
            ));
        }
        if self.total.change.is_some() {
            let [_, change, _, base, new, _] = cells(&self.total);
            let within = self
                .total
                .interval
                .map(|_| format!(" ({})", interval(&self.total)));
            let within = within.unwrap_or_default();
            lines.push(format!(
                "All kernels of a run: {base} before, {new} now, {change}{within}."
            ));
        }
        lines
    }

    /// The first kernels, and a line about the others if there are any.
    pub(crate) fn first_kernels(&self, most: usize) -> (&[KernelChange], Option<String>) {
        let (shown, rest) = self.kernels.split_at(most.min(self.kernels.len()));
        let groups = rest.chunk_by(|a, b| a.timing.verdict == b.timing.verdict);
        let groups = groups.map(|it| format!("{} {}", it.len(), it[0].timing.verdict.name()));
        let groups = Vec::from_iter(groups).join(", ");
        (
            shown,
            (!rest.is_empty()).then(|| format!("and {} more: {groups}", rest.len())),
        )
    }

    /// What changed besides time, and the name and shape of its kernel.
    pub(super) fn other_changes(&self) -> Vec<(String, &str, Option<Shape>)> {
        let mut changes = Vec::new();
        for (what, list) in [("new", &self.added), ("gone", &self.removed)] {
            changes.extend(
                list.iter()
                    .map(|it| (unmatched(what, it), &*it.name, it.shape)),
            );
        }
        let differing = self
            .kernels
            .iter()
            .map(|it| (differences(it), &*it.name, it.shape));
        changes.extend(differing.filter(|it| !it.0.is_empty()));
        changes
    }
}

pub(super) fn left_out(run: &str, kernels: &[&str]) -> String {
    format!(
        "{run} lies far from the other runs of its side, and is left out for {}, such as {}",
        count(kernels.len(), "kernel"),
        shortened(kernels[0], 60)
    )
}

pub(super) fn slow_calls(kernel: &str, mean: &Timing) -> String {
    format!(
        "a few calls of {} are slower: the mean of all its calls changed by {}",
        shortened(kernel, 60),
        percent(mean.change.unwrap_or_default())
    )
}

pub(crate) fn unmatched(what: &str, kernel: &Unmatched) -> String {
    let calls = format!(
        "{} call{}",
        number(kernel.calls),
        if kernel.calls == 1.0 { "" } else { "s" }
    );
    match kernel.total_ns > 0.0 {
        true => format!("{what}: {calls}, {}", duration(kernel.total_ns)),
        false => format!("{what}: {calls}"),
    }
}

/// Such as `calls 10 -> 12, sgprs 16 -> 32`. Empty if there are none.
pub(crate) fn differences(kernel: &KernelChange) -> String {
    const MOST: usize = 8;
    let facts = Vec::from_iter(kernel.facts.iter().filter(|it| it.differs));
    let describe = |it: &&Fact| {
        let name = shortened(&it.name, 60);
        format!("{name} {} -> {}", number(it.base), number(it.new))
    };
    let rest = (facts.len() > MOST).then(|| format!("and {} more", facts.len() - MOST));
    Vec::from_iter(facts.iter().take(MOST).map(describe).chain(rest)).join(", ")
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
        or_dash(timing.change.map(percent)),
        interval(timing),
        or_dash(timing.base_ns.map(duration)),
        or_dash(timing.new_ns.map(duration)),
        (timing.more_runs.map(|it| it.to_string()).or(many)).unwrap_or_default(),
    ]
}

fn interval(timing: &Timing) -> String {
    (timing.interval).map_or("-".into(), |it| it.map(percent).join(" to "))
}

/// Empty, or with a blank in front.
pub(crate) fn shape(shape: Option<Shape>) -> String {
    match shape {
        Some(Shape::One { grid, workgroup }) => format!(" [grid {grid}, workgroup {workgroup}]"),
        Some(Shape::Others) => " [other shapes]".into(),
        None => String::new(),
    }
}

/// On one line, and without the characters that reorder text or that XML forbids.
pub(super) fn visible(text: &str) -> String {
    let mut line = String::new();
    for character in on_one_line(text).chars() {
        match character {
            '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}' => {
                line.extend(character.escape_unicode());
            }
            _ => line.push(character),
        }
    }
    line
}

/// [`visible`], and cut in the middle: instances of a template often differ only near the end.
pub(super) fn shortened(text: &str, width: usize) -> String {
    let characters = Vec::from_iter(visible(text).chars());
    if characters.len() <= width {
        return characters.into_iter().collect();
    }
    let end = width / 4;
    let (start, end) = (
        &characters[..width - end - 3],
        &characters[characters.len() - end..],
    );
    start.iter().chain(&['.'; 3]).chain(end).collect()
}

fn count(number: usize, thing: &str) -> String {
    format!("{number} {thing}{}", if number == 1 { "" } else { "s" })
}

fn share(fraction: f64) -> String {
    number(100.0 * fraction) + "%"
}

fn percent(change: f64) -> String {
    match (1000.0 * change).round() / 10.0 + 0.0 {
        1e6.. => "over +1000000%".into(),
        percent @ 1e3.. => format!("{percent:+.0}%"),
        percent => format!("{percent:+.1}%"),
    }
}

/// Whole from 1,000 on, and with four digits below that.
fn number(value: f64) -> String {
    let rounded = match value.abs() {
        1e3.. => value.round(),
        _ => format!("{value:.3e}").parse().unwrap_or(value),
    };
    match rounded == 0.0 || (1e-4..1e15).contains(&rounded.abs()) {
        true => rounded.to_string(),
        false => format!("{rounded:.3e}"),
    }
}

fn duration(ns: f64) -> String {
    match ns {
        ..999.5 => format!("{ns:.0} ns"),
        ..999_995.0 => format!("{:.2} us", ns / 1e3),
        ..999_995e3 => format!("{:.2} ms", ns / 1e6),
        _ => format!("{:.2} s", ns / 1e9),
    }
}
