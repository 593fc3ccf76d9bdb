//! The steps of a program that repeats: training steps, tokens, solver iterations.
//!
//! Each process is looked at once it has ended, on the GPU where it ran the most kernels.
//! `marks` and `repetition` choose, from a sample of the last kernels, what marks a step. `cut`
//! divides all the work by that, `tracker` adds the steps up, and `anatomy` looks inside the slow
//! ones and some typical ones. `causes` then compares those, also across ranks.

mod anatomy;
mod causes;
mod cut;
mod marks;
mod repetition;
#[cfg(test)]
mod tests;
mod tracker;

use std::ops::Range;

pub(crate) use anatomy::Inspector;
pub(crate) use hsaprof_capture::names::pattern;
use hsaprof_model::{Catalog, Result, Span};
pub(crate) use marks::MarkCollector;
use serde::Serialize;
use tracker::Tracker;

use crate::words::share;
use crate::work::{Work, WorkLog};

/// What marks a step is chosen from so many of the last kernels.
const SAMPLE_KERNELS: u64 = 1 << 18;

/// The value of `steps` in `hsaprof stats --json`.
#[derive(Clone, Debug, Serialize)]
pub struct Steps {
    /// The process whose typical step is the longest.
    #[serde(flatten)]
    pub slowest: ProcessSteps,
    /// Each process that has steps.
    pub by_process: Vec<ProcessSteps>,
}

#[derive(Clone, Debug, Serialize)]
pub struct ProcessSteps {
    pub source: StepSource,
    /// The range, without its running number. For a repetition, the kernel that starts a step.
    pub name: Option<String>,
    pub count: u64,
    /// The first steps, which take longer. They are in `count`, and in none of the times.
    pub warm_up: u64,
    pub median_ns: u64,
    pub p99_ns: u64,
    /// From the first kernel to the first step after the warm-up. 0 if the records start later than
    /// the program did.
    pub start_up_ns: u64,
    pub typical: Breakdown,
    /// How many steps are slow. `slow` has the longest of them, in order.
    pub slow_count: u64,
    pub slow: Vec<SlowStep>,
    pub hostname: String,
    pub pid: u32,
    pub rank: Option<u32>,
    /// [`hsaprof_model::Process::guid`].
    #[serde(skip)]
    pub guid: String,
    /// Every step, in order. Of a long run, the longest of each so many in a row.
    #[serde(skip)]
    pub series: Vec<Step>,
    /// The steady state without its pauses, divided by its steps. It includes waits between them.
    #[serde(skip)]
    pub mean_ns: u64,
    /// From the first step to the last, on the GPU and on the host, which can be far ahead.
    #[serde(skip)]
    pub span: Span,
    #[serde(skip)]
    pub host_span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum StepSource {
    Range,
    Graph,
    Repetition,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Step {
    /// From 0.
    pub index: u64,
    /// Until its last kernel or its range has ended, from the start of its range or else from the
    /// end of the step before.
    pub span: Span,
    /// In which it was launched.
    pub host_span: Span,
    /// The time of its collectives.
    pub communication_ns: u64,
}

impl Step {
    pub fn duration_ns(&self) -> u64 {
        self.span.duration_ns()
    }
}

/// Where the time of a step goes. Each moment counts once, for the first of these that applies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Breakdown {
    pub compute_ns: u64,
    pub communication_ns: u64,
    pub copy_ns: u64,
    pub idle_ns: u64,
}

#[derive(Clone, Debug, Serialize)]
pub struct SlowStep {
    pub index: u64,
    /// On the clock of the input.
    pub start_ns: u64,
    pub duration_ns: u64,
    /// What sets it apart from a typical step. It holds the user's text: escape it.
    pub cause: String,
}

/// The steps of one process, before the work in them has been looked at.
pub(crate) struct FoundSteps {
    pub gpu: u16,
    /// The steady state: from the end of the warm-up on, without a short epilogue.
    pub steady: Span,
    steps: ProcessSteps,
    /// The index of the kernel that `steps.name` is to be.
    first_kernel: Option<u32>,
    slow: Vec<Step>,
    typical: Vec<Step>,
}

impl FoundSteps {
    /// The name of the range that marks them.
    pub fn range(&self) -> Option<&str> {
        self.steps.name.as_deref()
    }

    pub fn warm_up(&self) -> u64 {
        self.steps.warm_up
    }
}

pub(crate) use causes::StepCollector;

/// Only steps in `wanted` count. Records that start later than the program did have no warm-up.
pub(crate) fn find(
    catalog: &Catalog,
    log: &WorkLog,
    marks: MarkCollector,
    wanted: Range<u64>,
    has_start_up: bool,
) -> Result<Option<FoundSteps>> {
    let Some((&gpu, usage)) = log.gpus.iter().rev().max_by_key(|(_, usage)| usage.kernels) else {
        return Ok(None);
    };
    let is_counted = |work: &Work| work.agent == gpu && !work.is_copy();
    let mut sample = Vec::new();
    let mut to_skip = usage.kernels.saturating_sub(SAMPLE_KERNELS);
    log.work.for_each(|work| match to_skip {
        _ if !is_counted(work) => {}
        0 => sample.push(*work),
        _ => to_skip -= 1,
    })?;

    let marks = marks.finish();
    let Some(boundary) = marks.choose(&sample)? else {
        return Ok(None);
    };
    let launched = sample.iter().filter(|work| work.launch_ns > 0).count();
    let has_launches = 2 * launched >= sample.len();
    drop(sample);
    let mut tracker = Tracker::new(wanted, has_start_up, log);
    let kernels_after = cut::cut(log, is_counted, has_launches, &boundary, &marks, |step| {
        tracker.add(step)
    })?;
    let Some(tracked) = tracker.finish() else {
        return Ok(None);
    };
    let (source, name, first_kernel) = match boundary {
        cut::Boundary::Range(series) => (StepSource::Range, Some(marks.name(series)), None),
        cut::Boundary::Graph(_) => (StepSource::Graph, None, None),
        cut::Boundary::Period(period) => (StepSource::Repetition, None, Some(period.first_kernel)),
    };
    let has_long_epilogue = kernels_after > usage.kernels / 10;
    let end_ns = if has_long_epilogue {
        u64::MAX
    } else {
        tracked.span.end_ns
    };
    let steady = Span::new(
        tracked.steady_from_ns.max(tracked.span.start_ns),
        tracked.span.end_ns,
    );
    let steady_ns = steady.duration_ns().saturating_sub(log.paused_ns(steady));
    let process = &catalog.process;
    Ok(Some(FoundSteps {
        gpu,
        steady: Span::new(tracked.steady_from_ns, end_ns),
        first_kernel,
        steps: ProcessSteps {
            source,
            name,
            count: tracked.count,
            warm_up: tracked.warm_up,
            median_ns: tracked.median_ns,
            p99_ns: tracked.p99_ns,
            start_up_ns: if has_start_up {
                tracked.steady_from_ns.saturating_sub(usage.span.start_ns)
            } else {
                0
            },
            typical: Breakdown::default(),
            slow_count: tracked.slow_count,
            slow: Vec::new(),
            hostname: process.hostname.clone(),
            pid: process.pid,
            rank: process.rank,
            guid: process.guid.clone(),
            mean_ns: steady_ns / (tracked.count - tracked.warm_up),
            series: tracked.series,
            span: tracked.span,
            host_span: tracked.host_span,
        },
        slow: tracked.slow,
        typical: tracked.typical,
    }))
}

/// The time of the kernels before each position in a list, and at the end that of all.
struct TimeBefore(Vec<u64>);

impl TimeBefore {
    fn new(durations: impl Iterator<Item = u64>) -> Self {
        let mut sum_ns = 0_u64;
        let sums = durations.map(|ns| {
            sum_ns = sum_ns.saturating_add(ns);
            sum_ns
        });
        Self(std::iter::once(0).chain(sums).collect())
    }

    /// The share of the list that these parts hold, by number or by time, whichever is more.
    /// Loading a model can take more kernels than all the steps after it.
    fn share(&self, parts: impl IntoIterator<Item = Range<usize>>) -> f64 {
        let all = self.0.len() - 1;
        let (kernels, ns) = parts.into_iter().fold((0, 0), |(kernels, ns), part| {
            (
                kernels + part.len(),
                ns + self.0[part.end] - self.0[part.start],
            )
        });
        share(kernels as u64, all as u64).max(share(ns, self.0[all]))
    }
}

/// How much two lists have in common, whatever their order: from 0 to 1.
fn likeness<T: Ord>(a: impl Iterator<Item = T>, b: impl Iterator<Item = T>) -> f64 {
    let (mut a, mut b): (Vec<T>, Vec<T>) = (a.collect(), b.collect());
    a.sort_unstable();
    b.sort_unstable();
    let mut rest = b.iter().peekable();
    let is_in_both = |item: &&T| {
        while rest.next_if(|other| other < item).is_some() {}
        rest.next_if_eq(item).is_some()
    };
    let common = a.iter().filter(is_in_both).count();
    share(common as u64, a.len().max(b.len()) as u64)
}

/// Whether most neighbours among the last of these parts of a list are at least so much alike.
fn are_alike<T: Ord>(parts: &[Range<usize>], least: f64, item: impl Fn(usize) -> T + Copy) -> bool {
    const MOST_PAIRS: usize = 15;
    let pairs = parts.windows(2).rev().take(MOST_PAIRS);
    let is_alike = |pair: &&[Range<usize>]| {
        likeness(pair[0].clone().map(item), pair[1].clone().map(item)) >= least
    };
    2 * pairs.clone().filter(is_alike).count() >= pairs.count()
}
