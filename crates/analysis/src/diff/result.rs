//! What a comparison finds. The fields are the keys of `hsaprof diff --json`.
//!
//! Changes and thresholds are fractions: 0.05 is 5%.

use std::collections::BTreeSet;

use serde::Serialize;

use super::Headline;
use crate::explain::Limiter;

#[derive(Clone, Debug, Serialize)]
pub struct Comparison {
    pub verdict: Verdict,
    pub headline: Headline,
    /// Whether a large kernel, the total or the step is slower by more than `fail_over`.
    pub fails: bool,
    /// For `Inconclusive`: how many more runs a side are likely to settle it, if any would.
    pub more_runs: Option<u32>,
    pub fail_over: f64,
    pub min_share: f64,
    /// For kernels.
    pub method: Method,
    pub step_method: Option<Method>,
    /// Used for kernels that are in too few runs.
    pub assumed_noise: f64,
    /// Whether any run is.
    pub simulated: bool,
    /// False if a run died, or part of its input is lost.
    pub complete: bool,
    pub base: Side,
    pub new: Side,
    /// The time of all calls of all kernels in a run, matched or not.
    pub total: Timing,
    /// The median of a run's steady steps. `None` unless both sides have steps of one kind.
    pub steps: Option<Timing>,
    /// The mean steady step with the waits between steps, or else from the first kernel to the last.
    pub elapsed: Option<Timing>,
    /// Those that fail first, and last the small ones that are not slower. Otherwise by verdict,
    /// and then the largest change or time.
    pub kernels: Vec<KernelChange>,
    /// Only in the new runs. Largest first.
    pub added: Vec<Unmatched>,
    /// Only in the base runs.
    pub removed: Vec<Unmatched>,
    pub warnings: Vec<String>,
}

impl Comparison {
    /// Cuts each list of kernels down to so many, but keeps all that fail.
    pub fn keep_first(&mut self, rows: usize) {
        let failing = self.kernels.iter().filter(|kernel| kernel.timing.fails);
        self.kernels.truncate(rows.max(failing.count()));
        self.added.truncate(rows);
        self.removed.truncate(rows);
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Slower,
    Faster,
    /// The data allows both a change that matters, and none.
    #[default]
    Inconclusive,
    /// Shown to be within the threshold.
    Same,
}

impl Verdict {
    pub fn name(self) -> &'static str {
        match self {
            Self::Slower => "slower",
            Self::Faster => "faster",
            Self::Inconclusive => "inconclusive",
            Self::Same => "same",
        }
    }
}

/// Where the noise between runs comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Method {
    Measured,
    /// There are too few runs to measure it.
    Assumed,
    /// There is none: all runs are simulated, or both sides are the same runs.
    Exact,
}

#[derive(Clone, Debug, Serialize)]
pub struct Side {
    /// The input of each run.
    pub runs: Vec<String>,
    /// Those that ran kernels, where the inputs name them.
    pub gpus: BTreeSet<String>,
}

/// A kernel, or one of its launch shapes, that both sides have.
#[derive(Clone, Debug, Serialize)]
pub struct KernelChange {
    /// Demangled, and without `.kd`. It is the user's text: escape it.
    pub name: String,
    /// It differs from `name` if the parameters or the template arguments changed.
    pub base_name: String,
    #[serde(skip)]
    pub short_name: String,
    /// `None` if the kernel has only this entry.
    pub shape: Option<Shape>,
    /// Of a typical call.
    #[serde(flatten)]
    pub timing: Timing,
    /// Of the time of all kernels, on the side where that is more.
    pub share: f64,
    /// Below `min_share`, even with those of its other shapes that moved the same way.
    #[serde(rename = "small")]
    pub is_small: bool,
    /// The time of all its calls, in an average run.
    pub base_total_ns: f64,
    pub new_total_ns: f64,
    /// What both sides record, changed or not.
    pub facts: Vec<Fact>,
    /// `None` unless all runs of each side agree on one.
    pub limiter: Option<Limiters>,
    /// Whether the mean of all its calls is slower, although a typical call is not shown to be.
    #[serde(skip)]
    pub has_slow_calls: bool,
}

impl KernelChange {
    /// What the change of a typical call adds to a new run.
    pub fn added_ns(&self) -> f64 {
        let change = self.timing.change.unwrap_or_default();
        self.new_total_ns * change / (1.0 + change)
    }
}

/// What limits a kernel on each side, as `hsaprof explain` finds it.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Limiters {
    pub base: Limiter,
    pub new: Limiter,
    pub differs: bool,
    /// In every run.
    pub certain: bool,
}

/// Which launches of a kernel an entry covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Shape {
    /// Both in work-items.
    One { grid: u64, workgroup: u64 },
    /// All that have no entry of their own.
    Others,
}

/// Times are `None` unless both sides have them.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Timing {
    pub verdict: Verdict,
    /// Slower by more than the threshold.
    pub fails: bool,
    /// `new_ns / base_ns - 1`.
    pub change: Option<f64>,
    /// The 95% confidence interval of `change`. `None` if the noise is unknown.
    pub interval: Option<[f64; 2]>,
    /// Of there being no change, adjusted for the number of tests.
    pub p_value: Option<f64>,
    /// The geometric mean over the runs.
    pub base_ns: Option<f64>,
    pub new_ns: Option<f64>,
    /// If it is open whether this fails: how many more runs a side are likely to settle it.
    /// `None` there means more than 100, or that no number would.
    pub more_runs: Option<u32>,
}

/// Something that is steadier than time.
#[derive(Clone, Debug, Serialize)]
pub struct Fact {
    pub kind: FactKind,
    /// Such as `calls`, `arch_vgprs` or the name of a counter.
    pub name: String,
    /// The median over the runs.
    pub base: f64,
    pub new: f64,
    /// Every run of one side lies above every run of the other, and a counter also changed by more
    /// than the threshold.
    pub differs: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum FactKind {
    /// In a run.
    Calls,
    /// A size of the launch, registers, LDS or scratch: the largest in a run.
    Resource,
    /// The mean for a call.
    Counter,
}

/// A kernel, or launch shapes of one, that only one side has.
#[derive(Clone, Debug, Serialize)]
pub struct Unmatched {
    pub name: String,
    #[serde(skip)]
    pub short_name: String,
    /// `None` if it is the whole kernel.
    pub shape: Option<Shape>,
    /// In an average run.
    pub calls: f64,
    pub total_ns: f64,
    /// Of the time of all kernels on its side.
    pub share: f64,
}
