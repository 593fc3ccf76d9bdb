//! From estimates to verdicts.
//!
//! A kernel is slower if two things hold: its change is real, allowing for the number of kernels,
//! and its confidence interval lies wholly above the threshold. The first keeps false alarms rare
//! however many kernels there are, and the second keeps small changes from failing.

use std::collections::BTreeSet;

use super::estimate::{Estimate, RUNS_TO_MEASURE, Spread, adjusted};
use super::{KernelChange, Method, Timing, Verdict};

/// The chance of error that every test and interval accepts.
const RISK: f64 = 0.05;
/// A change beyond this is called slower or faster, even if the user tolerates more.
const NOTABLE: f64 = 0.05;
/// The most further runs that are ever suggested.
pub const MOST_RUNS: u32 = 100;
/// Further runs have noise too. An estimate stays within so many errors four times in five.
const SLACK: f64 = 0.84;

#[derive(Clone, Copy)]
pub(super) struct Judge {
    fail_over: f64,
    /// These two are logarithms.
    threshold: f64,
    notable: f64,
}

impl Judge {
    pub fn new(fail_over: f64) -> Self {
        Self {
            fail_over,
            threshold: fail_over.ln_1p(),
            notable: fail_over.min(NOTABLE).ln_1p(),
        }
    }

    /// Leaves `more_runs` empty.
    pub fn all(&self, estimates: &[Option<Estimate>]) -> Vec<Timing> {
        let p_value = |estimate: &Estimate| {
            Some(2.0 * estimate.spread?.chance_above(estimate.change().abs()))
        };
        let p_values = adjusted(
            &estimates
                .iter()
                .flatten()
                .filter_map(p_value)
                .collect::<Vec<_>>(),
        );
        let changed = p_values.iter().filter(|&&p_value| p_value < RISK).count();
        let mut p_values = p_values.into_iter();
        let mut timings = vec![Timing::default(); estimates.len()];
        for (timing, estimate) in timings.iter_mut().zip(estimates) {
            let Some(estimate) = estimate else { continue };
            let change = estimate.change();
            timing.change = Some(change.exp_m1());
            (timing.base_ns, timing.new_ns) = (Some(estimate.base_ns), Some(estimate.new_ns));
            let Some(spread) = estimate.spread else {
                continue;
            };
            timing.p_value = p_values.next();
            let is_real = timing.p_value.is_some_and(|p_value| p_value < RISK);
            // The intervals of the kernels that changed hold for all of them at once. Otherwise one
            // of many small changes would pass for a large one.
            let margin = spread.margin(RISK / if is_real { changed as f64 } else { 1.0 });
            // That of a wild guess must stay a number in JSON.
            let ends = [change - margin, change + margin];
            timing.interval = Some(ends.map(|end| end.exp_m1().min(f64::MAX)));
            (timing.verdict, timing.fails) = self.verdict(change, margin, is_real);
        }
        timings
    }

    /// Whether its change is real, and seems to be beyond the threshold.
    pub fn looks_slower(&self, timing: &Timing) -> bool {
        timing.p_value.is_some_and(|p_value| p_value < RISK) && timing.change > Some(self.fail_over)
    }

    /// Also whether it fails.
    fn verdict(&self, change: f64, margin: f64, is_real: bool) -> (Verdict, bool) {
        let (low, high) = (change - margin, change + margin);
        let verdict = if is_real && low > self.notable {
            Verdict::Slower
        } else if is_real && high < -self.notable {
            Verdict::Faster
        } else if -self.threshold <= low && high <= self.threshold {
            Verdict::Same
        } else {
            Verdict::Inconclusive
        };
        (verdict, is_real && low > self.threshold)
    }

    /// How many more runs a side would settle `timing`, one of `tests`, if the change and the noise
    /// are what they seem. Where the noise is unknown, how many would measure it.
    pub fn more_runs(&self, estimate: &Estimate, timing: &Timing, tests: usize) -> Option<u32> {
        let may_fail = !timing.fails && timing.interval.is_none_or(|ends| ends[1] > self.fail_over);
        let is_slower = timing.verdict == Verdict::Slower;
        if !(timing.verdict == Verdict::Inconclusive || is_slower && may_fail) {
            return None;
        }
        let [base, new] = estimate.runs;
        let now = match estimate.method {
            Method::Measured => estimate.spread?,
            Method::Assumed => return Some((RUNS_TO_MEASURE - base - new).div_ceil(2) as u32),
            Method::Exact => return None,
        };
        let weight = |more: f64| 1.0 / (base as f64 + more) + 1.0 / (new as f64 + more);
        let change = estimate.change();
        let settles = |&more: &u32| {
            let then = Spread {
                error: now.error * (weight(more.into()) / weight(0.0)).sqrt(),
                freedom: now.freedom + f64::from(2 * more),
            };
            // The runs so far stay as they are, so only this much of the error is still to come.
            let slack = SLACK * then.error * (1.0 - (then.error / now.error).powi(2)).sqrt();
            let is_real = 2.0 * then.chance_above(change.abs() - slack) * (tests as f64) < RISK;
            let margin = then.margin(RISK) + slack;
            match self.verdict(change, margin, is_real) {
                (Verdict::Slower, fails) => fails || change + margin <= self.threshold,
                (verdict, _) => verdict != Verdict::Inconclusive,
            }
        };
        let candidates: Vec<_> = (1..=MOST_RUNS).collect();
        candidates
            .get(candidates.partition_point(|more| !settles(more)))
            .copied()
    }

    /// The verdict on the whole, and if that is inconclusive how many more runs would settle it.
    pub fn overall(&self, kernels: &[KernelChange], total: &Timing) -> (Verdict, Option<u32>) {
        let with = |verdict| {
            kernels
                .iter()
                .filter(move |kernel| kernel.timing.verdict == verdict)
        };
        if with(Verdict::Slower).next().is_some() {
            return (Verdict::Slower, None);
        }
        let timed = || {
            kernels
                .iter()
                .filter(|kernel| kernel.timing.change.is_some())
        };
        if total.verdict == Verdict::Slower || timed().next().is_none() {
            return (Verdict::Inconclusive, None);
        }
        let is_faster = with(Verdict::Faster).next().is_some();
        let all_ns: f64 = timed().map(|kernel| kernel.base_total_ns).sum();
        // Among many kernels a few are always open. They matter if one looks changed, or if they
        // could move the time of all kernels by more than the threshold.
        let matter_after = |more: u32| {
            let is_open =
                |kernel: &&KernelChange| kernel.timing.more_runs.is_none_or(|runs| runs > more);
            let (mut could_add, mut could_save) = (0.0, 0.0);
            for kernel in with(Verdict::Inconclusive).filter(is_open) {
                if kernel.has_slow_calls {
                    return true;
                }
                let Some(change) = kernel.timing.change.map(f64::ln_1p) else {
                    // It has times on one side at most, and all of that time is in doubt.
                    could_add += kernel.base_total_ns.max(kernel.new_total_ns);
                    continue;
                };
                let Some([low, high]) = kernel.timing.interval else {
                    return true;
                };
                if change > self.threshold || !is_faster && change < -self.threshold {
                    return true;
                }
                could_add += kernel.base_total_ns * high.max(0.0);
                could_save -= kernel.base_total_ns * low.min(0.0);
            }
            let could_move = if is_faster {
                could_add
            } else {
                could_add.max(could_save)
            };
            could_move > self.fail_over * all_ns
        };
        if matter_after(0) {
            let steps = with(Verdict::Inconclusive).filter_map(|kernel| kernel.timing.more_runs);
            let enough = steps
                .collect::<BTreeSet<_>>()
                .into_iter()
                .find(|&more| !matter_after(more));
            return (Verdict::Inconclusive, enough);
        }
        (
            if is_faster {
                Verdict::Faster
            } else {
                Verdict::Same
            },
            None,
        )
    }
}
