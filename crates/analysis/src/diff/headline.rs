//! The verdict in one sentence, which names the worst change and its size.

use std::fmt::{self, Display};

use serde::{Serialize, Serializer};

use super::{Comparison, FactKind, KernelChange, MOST_RUNS, Method, Timing, Unmatched, Verdict};
use crate::words::{self, count, decimal, signed_percent};

/// It begins with the verdict and a colon. As text and in JSON, kernels have their short names.
#[derive(Clone, Debug, Default)]
pub struct Headline(pub Vec<Phrase>);

#[derive(Clone, Debug)]
pub enum Phrase {
    /// It holds nothing of the user's.
    Text(String),
    /// The user's text: escape it.
    Kernel { name: String, short_name: String },
}

impl Display for Headline {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.0.iter().try_for_each(|phrase| match phrase {
            Phrase::Text(text) => out.write_str(text),
            Phrase::Kernel { short_name, .. } => out.write_str(short_name),
        })
    }
}

impl Serialize for Headline {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// `added_idle_ns` is how much longer the GPU is idle in a new step.
pub(super) fn of(comparison: &Comparison, added_idle_ns: f64) -> Headline {
    let mut writer = HeadlineWriter {
        comparison,
        added_idle_ns,
        phrases: Vec::new(),
    };
    writer.text(format!("{}: ", comparison.verdict.name()));
    match comparison.verdict {
        Verdict::Slower => writer.slower(),
        Verdict::Faster => writer.faster(),
        Verdict::Inconclusive => writer.inconclusive(),
        Verdict::Same => writer.same(),
    }
    if comparison.verdict != Verdict::Slower {
        writer.unmatched_kernels();
        writer.small_slowdown();
    }
    Headline(writer.phrases)
}

#[derive(Clone, Copy)]
enum Subject<'a> {
    Kernel(&'a KernelChange),
    Total(&'a Timing),
    Step(&'a Timing),
    Elapsed(&'a Timing),
}

impl<'a> Subject<'a> {
    fn timing(self) -> &'a Timing {
        match self {
            Self::Kernel(kernel) => &kernel.timing,
            Self::Total(timing) | Self::Step(timing) | Self::Elapsed(timing) => timing,
        }
    }
}

struct HeadlineWriter<'a> {
    comparison: &'a Comparison,
    added_idle_ns: f64,
    phrases: Vec<Phrase>,
}

impl<'a> HeadlineWriter<'a> {
    fn text(&mut self, text: impl Into<String>) -> &mut Self {
        self.phrases.push(Phrase::Text(text.into()));
        self
    }

    fn kernel(&mut self, name: &str, short_name: &str) -> &mut Self {
        self.phrases.push(Phrase::Kernel {
            name: name.into(),
            short_name: short_name.into(),
        });
        self
    }

    fn threshold(&self) -> String {
        decimal(100.0 * self.comparison.fail_over) + "%"
    }

    /// Of the times with this verdict that `counts` accepts, the one that moves the run the most.
    fn worst(&self, verdict: Verdict, counts: impl Fn(&Timing) -> bool) -> Option<Subject<'a>> {
        let comparison = self.comparison;
        let kernels = comparison.large(verdict).map(Subject::Kernel);
        let subjects = kernels
            .chain([Subject::Total(&comparison.total)])
            .chain(comparison.steps.iter().map(Subject::Step));
        // A kernel can explain the total, and the total the step. The cause is the better answer
        // where it accounts for half of the effect.
        let weight = |subject: &Subject| match subject {
            Subject::Kernel(kernel) => {
                4.0 * kernel.added_ns().abs() / comparison.total.base_ns.unwrap_or(f64::MAX)
            }
            Subject::Total(timing) => 2.0 * timing.change.unwrap_or_default().abs(),
            Subject::Step(timing) | Subject::Elapsed(timing) => {
                timing.change.unwrap_or_default().abs()
            }
        };
        subjects
            .filter(|subject| subject.timing().verdict == verdict && counts(subject.timing()))
            .max_by(|a, b| weight(a).total_cmp(&weight(b)))
    }

    fn change(&mut self, subject: Subject) -> &mut Self {
        match subject {
            Subject::Kernel(kernel) => self
                .text("a call of ")
                .kernel(&kernel.name, &kernel.short_name)
                .text(" takes"),
            Subject::Total(_) => self.text("all kernels together take"),
            Subject::Step(_) => self.text("a step takes"),
            Subject::Elapsed(_) if self.comparison.steps.is_some() => {
                self.text("the mean step, with the waits between steps, takes")
            }
            Subject::Elapsed(_) => self.text("the run takes"),
        };
        let timing = subject.timing();
        let [base, new] =
            [timing.base_ns, timing.new_ns].map(|ns| duration(ns.unwrap_or_default()));
        let change = signed_percent(timing.change.unwrap_or_default());
        self.text(format!(" {new} instead of {base} ({change})"))
    }

    fn slower(&mut self) {
        let comparison = self.comparison;
        let worst = self.worst(Verdict::Slower, |timing| timing.fails == comparison.fails);
        let Some(worst) = worst.or(comparison.slower_elapsed().map(Subject::Elapsed)) else {
            return;
        };
        self.change(worst);
        let added_ns =
            worst.timing().new_ns.unwrap_or_default() - worst.timing().base_ns.unwrap_or_default();
        match worst {
            Subject::Total(_) => self.cause_of_total(added_ns),
            Subject::Step(_) if self.added_idle_ns > added_ns / 2.0 => {
                let idle = duration(self.added_idle_ns);
                self.text(format!(", and the GPU is idle for {idle} more of it"));
            }
            _ => {}
        }
        let failing = comparison
            .kernels
            .iter()
            .filter(|kernel| kernel.timing.fails);
        let is_kernel = matches!(worst, Subject::Kernel(_));
        let threshold = self.threshold();
        match failing.count() as u64 {
            _ if !comparison.fails => self.text(format!(
                "; nothing is shown to be beyond the {threshold} allowed"
            )),
            failing if failing > u64::from(is_kernel) => self.text(format!(
                "; the limit is {threshold}, and {} beyond it",
                match failing {
                    1 => "1 kernel is".into(),
                    _ => format!("{} are", count(failing, "kernel")),
                }
            )),
            _ => self.text(format!("; the limit is {threshold}")),
        };
    }

    /// Names the kernel that adds the most time.
    fn cause_of_total(&mut self, added_ns: f64) {
        let comparison = self.comparison;
        let growth = |kernel: &KernelChange| kernel.new_total_ns - kernel.base_total_ns;
        let kernels = comparison.kernels.iter();
        let grown = kernels.max_by(|a, b| growth(a).total_cmp(&growth(b)));
        let most_ns = grown.map_or(0.0, growth);
        let lead = |ns: f64| {
            if ns > added_ns / 2.0 {
                ", as "
            } else {
                ", partly as "
            }
        };
        if let Some(new) = comparison
            .added
            .first()
            .filter(|new| new.total_ns > most_ns)
        {
            self.text(lead(new.total_ns)).unmatched(new, "new");
            if let Some(gone) = comparison.largest_of(&comparison.removed) {
                self.text(" and ").unmatched(gone, "gone");
            }
        } else if let Some(kernel) = grown {
            self.text(lead(most_ns))
                .kernel(&kernel.name, &kernel.short_name);
            let calls = kernel
                .facts
                .iter()
                .find(|fact| fact.kind == FactKind::Calls);
            // The calls are the cause if they grew by more than the time of each.
            let ratio = kernel.new_total_ns / kernel.base_total_ns;
            match calls.filter(|calls| (calls.new / calls.base).powi(2) > ratio) {
                Some(calls) => self.text(format!(
                    " is launched {} times instead of {}",
                    decimal(calls.new),
                    decimal(calls.base)
                )),
                None if kernel.has_slow_calls => {
                    self.text(format!(" has slow calls that add {}", duration(most_ns)))
                }
                None => self.text(format!(" adds {}", duration(most_ns))),
            };
        }
    }

    fn faster(&mut self) {
        if let Some(best) = self.worst(Verdict::Faster, |_| true) {
            self.change(best);
        }
    }

    fn same(&mut self) {
        let comparison = self.comparison;
        let size = |kernel: &KernelChange| kernel.timing.change.map_or(-1.0, f64::abs);
        let large = comparison.kernels.iter().filter(|kernel| !kernel.is_small);
        // Of equal changes, that of the first kernel.
        let most_changed = large.rev().max_by(|a, b| size(a).total_cmp(&size(b)));
        let change = |timing: &Timing| signed_percent(timing.change.unwrap_or_default());
        self.text(format!(
            "all kernels together changed by {}",
            change(&comparison.total)
        ));
        if let Some(kernel) = most_changed.filter(|kernel| kernel.timing.change.is_some()) {
            self.text(", and no large one by more than ")
                .kernel(&kernel.name, &kernel.short_name)
                .text(format!(" ({})", change(&kernel.timing)));
        }
        if let Some(steps) = &comparison.steps {
            self.text(match steps.verdict {
                Verdict::Same => format!("; a step changed by {}", change(steps)),
                _ => format!("; the step time ({}) is too noisy to judge", change(steps)),
            });
        }
    }

    fn inconclusive(&mut self) {
        let comparison = self.comparison;
        let kernels = || comparison.kernels.iter();
        let looks_slower = |timing: &Timing| timing.change > Some(comparison.fail_over);
        let worst = self
            .worst(Verdict::Inconclusive, looks_slower)
            .or_else(|| self.worst(Verdict::Inconclusive, |timing| timing.change.is_some()));
        let is_half_timed = |kernel: &KernelChange| {
            kernel.timing.change.is_none() && kernel.base_total_ns + kernel.new_total_ns > 0.0
        };
        let slow_calls = kernels().find(|kernel| kernel.has_slow_calls && !kernel.is_small);

        if let Some(elapsed) = comparison.slower_elapsed() {
            let doubt = if !comparison.complete {
                ", but a run is incomplete"
            } else if comparison.steps.is_some() {
                ", but the median step is not shown to be slower"
            } else {
                ", but that includes start-up; the gate needs steps, such as the ranges that \
                 --marker-trace records"
            };
            self.change(Subject::Elapsed(elapsed)).text(doubt);
        } else if comparison.kernels.is_empty() {
            self.text("the two sides have no kernel in common");
            if comparison.total.change.is_some() {
                self.text(", and ")
                    .change(Subject::Total(&comparison.total));
            }
        } else if kernels().all(|kernel| kernel.timing.change.is_none()) {
            self.text("no kernel has times on both sides");
        } else if let Some(kernel) = slow_calls {
            let mean = signed_percent(kernel.new_total_ns / kernel.base_total_ns - 1.0);
            self.text("a typical call of ")
                .kernel(&kernel.name, &kernel.short_name)
                .text(format!(
                    " is not shown to be slower, but all its calls together are ({mean})"
                ));
        } else if let Some(worst) = worst {
            let is_assumed = comparison.method == Method::Assumed
                || comparison.step_method == Some(Method::Assumed);
            let advice = match comparison
                .more_runs
                .map(|runs| count(runs.into(), "more run"))
            {
                Some(runs) if is_assumed => {
                    format!("; it takes {runs} a side to measure the noise")
                }
                Some(runs) => format!("; about {runs} a side would settle it"),
                None if kernels().any(is_half_timed) => {
                    ", as a kernel has times on one side only".into()
                }
                None if !comparison.complete => ", as a run is incomplete".into(),
                None if worst.timing().more_runs.is_some() => String::new(),
                None => format!(", and {MOST_RUNS} more runs a side would not settle it"),
            };
            let threshold = self.threshold();
            self.change(worst).text(format!(
                ", but a change of {threshold} is neither shown nor ruled out{advice}"
            ));
        } else {
            self.change(Subject::Total(&comparison.total));
        }
    }

    fn unmatched(&mut self, kernel: &Unmatched, what: &str) -> &mut Self {
        if kernel.shape.is_some() {
            self.text("a launch shape of ");
        }
        self.kernel(&kernel.name, &kernel.short_name);
        self.text(format!(" is {what} ({})", duration(kernel.total_ns)))
    }

    fn unmatched_kernels(&mut self) {
        let comparison = self.comparison;
        let mut separator = "; ";
        for (kernels, what) in [(&comparison.added, "new"), (&comparison.removed, "gone")] {
            if let Some(kernel) = comparison.largest_of(kernels) {
                self.text(separator).unmatched(kernel, what);
                separator = " and ";
            }
        }
    }

    fn small_slowdown(&mut self) {
        let mut kernels = self.comparison.kernels.iter();
        if let Some(kernel) = kernels.find(|kernel| kernel.timing.verdict == Verdict::Slower) {
            let change = signed_percent(kernel.timing.change.unwrap_or_default());
            self.text("; ")
                .kernel(&kernel.name, &kernel.short_name)
                .text(format!(" is slower ({change}), but below --min-share"));
        }
    }
}

fn duration(ns: f64) -> String {
    words::duration(ns.round() as u64)
}
