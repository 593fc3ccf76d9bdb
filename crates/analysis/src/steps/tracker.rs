//! Adds steps up in flat memory: tells warm-up from the steady state, and picks out the slow steps
//! and some typical ones.

use std::ops::Range;

use hsaprof_model::Span;

use super::Step;
use crate::durations::{Durations, median};
use crate::longest::Longest;
use crate::work::WorkLog;

/// The warm-up is looked for among so many steps.
const FIRST_STEPS: usize = 1024;
const MOST_KEPT: usize = 2048;
const MOST_SLOW: usize = 20;
const MOST_TYPICAL: usize = 32;

/// The duration beyond which a step stands out: `ratio` times the median, and far beyond the
/// spread of the middle half.
fn threshold_ns([lower, median, upper]: [u64; 3], ratio: f64) -> u64 {
    let by_spread = median.saturating_add((upper - lower).saturating_mul(4));
    by_spread.max((ratio * median as f64) as u64)
}

/// It lasts until two steps in a row do not stand out, and for at most half of the steps.
fn warm_up_of(first: &[Step]) -> usize {
    let later = &first[first.len() / 2..];
    let mut durations = Durations::default();
    later
        .iter()
        .for_each(|step| durations.add(step.duration_ns()));
    let [lower, middle, upper] = durations.quantiles([0.25, 0.5, 0.75]);
    // A run that slows down later must not hide its warm-up behind that spread.
    let overall = median(first.iter().map(Step::duration_ns));
    let most_ns = threshold_ns([lower, middle, upper], 1.25).min(overall.saturating_mul(2));
    let mut warm_up = 0;
    for (index, step) in first[..first.len() / 2].iter().enumerate() {
        if step.duration_ns() > most_ns {
            warm_up = index + 1;
        } else if index > warm_up {
            break;
        }
    }
    warm_up
}

/// Keeps one step of every so many, and doubles that number when it has too many.
#[derive(Default)]
struct Thinned {
    steps: Vec<Step>,
    halvings: u32,
}

impl Thinned {
    /// `choose` picks one of two steps.
    fn add(&mut self, step: Step, choose: fn(Step, Step) -> Step) {
        match self.steps.last_mut() {
            Some(last) if last.index >> self.halvings == step.index >> self.halvings => {
                *last = choose(*last, step);
            }
            _ => self.steps.push(step),
        }
        if self.steps.len() > MOST_KEPT {
            self.halvings += 1;
            for step in std::mem::take(&mut self.steps) {
                self.add(step, choose);
            }
        }
    }
}

pub(super) struct Tracker<'a> {
    wanted: Range<u64>,
    may_warm_up: bool,
    log: &'a WorkLog,
    /// Held back until the warm-up is known.
    first: Vec<Step>,
    warm_up: Option<u64>,
    tracked: Tracked,
    durations: Durations,
    series: Thinned,
    evenly_picked: Thinned,
    longest: Longest<Step, MOST_SLOW>,
}

#[derive(Default)]
pub(super) struct Tracked {
    pub count: u64,
    pub warm_up: u64,
    pub median_ns: u64,
    pub p99_ns: u64,
    pub span: Span,
    pub host_span: Span,
    pub steady_from_ns: u64,
    pub slow_count: u64,
    /// These three are in order.
    pub slow: Vec<Step>,
    pub typical: Vec<Step>,
    pub series: Vec<Step>,
}

impl<'a> Tracker<'a> {
    pub fn new(wanted: Range<u64>, may_warm_up: bool, log: &'a WorkLog) -> Self {
        Self {
            wanted,
            may_warm_up,
            log,
            first: Vec::new(),
            warm_up: None,
            tracked: Tracked::default(),
            durations: Durations::default(),
            series: Thinned::default(),
            evenly_picked: Thinned::default(),
            longest: Longest::default(),
        }
    }

    pub fn add(&mut self, step: Step) {
        match self.warm_up {
            Some(warm_up) => self.count(step, warm_up),
            None => {
                self.first.push(step);
                if self.first.len() == FIRST_STEPS {
                    self.count_the_first();
                }
            }
        }
    }

    fn count_the_first(&mut self) {
        let first = std::mem::take(&mut self.first);
        let mut warm_up = warm_up_of(&first) as u64;
        // Those who select only the warm-up want its times.
        if !self.may_warm_up || self.wanted.end <= warm_up {
            warm_up = 0;
        }
        self.tracked.steady_from_ns = first
            .get(warm_up as usize)
            .map_or(0, |step| step.span.start_ns);
        self.warm_up = Some(warm_up);
        first.into_iter().for_each(|step| self.count(step, warm_up));
    }

    fn count(&mut self, step: Step, warm_up: u64) {
        if !self.wanted.contains(&step.index) {
            return;
        }
        let tracked = &mut self.tracked;
        if tracked.count == 0 {
            (tracked.span, tracked.host_span) = (step.span, step.host_span);
        }
        (tracked.span.end_ns, tracked.host_span.end_ns) = (step.span.end_ns, step.host_span.end_ns);
        tracked.count += 1;
        self.series
            .add(step, |a, b| std::cmp::max_by_key(b, a, Step::duration_ns));
        if step.index < warm_up {
            tracked.warm_up += 1;
        } else if self.log.paused_ns(step.span) == 0 {
            self.durations.add(step.duration_ns());
            self.evenly_picked.add(step, |first, _| first);
            self.longest.add(step.span, || step);
        }
    }

    /// `None` if no step has a time that counts.
    pub fn finish(mut self) -> Option<Tracked> {
        if self.warm_up.is_none() {
            self.count_the_first();
        }
        if self.durations.calls() == 0 {
            return None;
        }
        let [lower, median_ns, upper, p99_ns] = self.durations.quantiles([0.25, 0.5, 0.75, 0.99]);
        let slow_ns = threshold_ns([lower, median_ns, upper], 1.5);
        let longest = self.longest.in_order().into_iter().map(|(_, &step)| step);
        let slow: Vec<_> = longest
            .filter(|step| step.duration_ns() > slow_ns)
            .collect();
        let beyond = self
            .durations
            .values()
            .into_iter()
            .filter(|&(ns, _)| ns > slow_ns);

        let mut typical = self.evenly_picked.steps;
        typical.retain(|step| !slow.contains(step));
        typical.sort_by_key(|step| step.duration_ns().abs_diff(median_ns));
        typical.truncate(typical.len().div_ceil(3).min(MOST_TYPICAL));
        typical.sort();
        Some(Tracked {
            median_ns,
            p99_ns,
            slow_count: beyond
                .map(|(_, count)| count)
                .sum::<u64>()
                .max(slow.len() as u64),
            slow,
            typical,
            series: self.series.steps,
            ..self.tracked
        })
    }
}
