//! From estimates to verdicts.
//!
//! A kernel is slower if two things hold: its change is real, allowing for the number of kernels,
//! and its confidence interval lies wholly above the threshold. The first keeps false alarms rare
//! however many kernels there are, and the second keeps small changes from failing.
//!
//! Two families of tests can fail: the large kernels, and the times of the whole run. Each takes
//! noise for a change with the chance [`RISK`], and only the slower half of those can fail. So
//! both together raise a false alarm with that chance at most.

use std::collections::BTreeMap;

use super::estimate::{Estimate, RUNS_TO_MEASURE, Spread, adjusted};
use super::{Method, Options, Timing, Verdict};

/// The chance of error that every test and interval accepts.
const RISK: f64 = 0.05;
/// A change beyond this is called slower or faster, even if the user tolerates more.
const NOTABLE: f64 = 0.05;
/// The most further runs that are ever suggested.
pub const MOST_RUNS: u32 = 100;
/// Further runs have noise too. An estimate stays within so many errors four times in five.
const SLACK: f64 = 0.84;

/// A kernel, or one of its launch shapes.
#[derive(Clone, Copy)]
pub(super) struct KernelTest<'a> {
    pub name: &'a str,
    pub share: f64,
    pub estimate: Option<Estimate>,
}

#[derive(Clone, Default)]
pub(super) struct JudgedKernel {
    pub estimate: Option<Estimate>,
    /// Without `more_runs`.
    pub timing: Timing,
    pub is_small: bool,
    /// How many its family has.
    pub tests: usize,
}

#[derive(Clone, Copy)]
pub(super) struct Judge {
    pub fail_over: f64,
    min_share: f64,
    /// These two are logarithms.
    threshold: f64,
    notable: f64,
}

impl Judge {
    pub fn new(options: &Options) -> Self {
        let fail_over = options.fail_over;
        Self {
            fail_over,
            min_share: options.min_share,
            threshold: fail_over.ln_1p(),
            notable: fail_over.min(NOTABLE).ln_1p(),
        }
    }

    /// Small kernels cannot fail. They are a family of their own, so that their number does not
    /// blunt the tests of the large ones.
    pub fn kernels(&self, tests: &[KernelTest]) -> Vec<JudgedKernel> {
        let direction = |test: &KernelTest| {
            let change = test.estimate.map_or(0.0, |estimate| estimate.change());
            (change.abs() > self.notable).then_some(change > 0.0)
        };
        let (mut shares, mut moved_shares) = (BTreeMap::new(), BTreeMap::new());
        for test in tests {
            *shares.entry(test.name).or_insert(0.0) += test.share;
            *moved_shares
                .entry((test.name, direction(test)))
                .or_insert(0.0) += test.share;
        }
        let (large, small): (Vec<_>, Vec<_>) =
            (0..tests.len()).partition(|&at| shares[tests[at].name] >= self.min_share);

        let mut judged = vec![JudgedKernel::default(); tests.len()];
        for family in [large, small] {
            let estimates: Vec<_> = family.iter().map(|&at| tests[at].estimate).collect();
            for (&at, mut timing) in family.iter().zip(self.all(&estimates)) {
                // The shapes of a kernel that moved the same way count together.
                let test = &tests[at];
                let is_small = moved_shares[&(test.name, direction(test))] < self.min_share;
                timing.fails &= !is_small;
                judged[at] = JudgedKernel {
                    estimate: test.estimate,
                    timing,
                    is_small,
                    tests: family.len(),
                };
            }
        }
        judged
    }

    /// The time of all kernels, and that of a step.
    pub fn whole_run(&self, estimates: [Option<Estimate>; 2]) -> [Timing; 2] {
        let (timings, tests) = (self.all(&estimates), estimates.iter().flatten().count());
        [0, 1].map(|at| Timing {
            more_runs: estimates[at]
                .and_then(|estimate| self.more_runs(&estimate, &timings[at], tests)),
            ..timings[at].clone()
        })
    }

    /// One family of tests. Leaves `more_runs` empty.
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
        let may_fail = timing
            .interval
            .is_none_or(|[low, high]| low <= self.fail_over && high > self.fail_over);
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
}
