//! The verdict on a whole comparison.

use std::collections::BTreeSet;

use super::whole::HOST_NOISE_FACTOR;
use super::{Comparison, KernelChange, Method, Timing, Unmatched, Verdict};

/// New or gone kernels with this share of the time rule out `Same`, even under a larger `min_share`.
const LARGE_SHARE: f64 = 0.01;

impl Comparison {
    /// The total, and the step if there is one.
    pub fn whole_run(&self) -> impl Iterator<Item = &Timing> {
        std::iter::once(&self.total).chain(&self.steps)
    }

    /// Those with this verdict that are not small, in order.
    pub(super) fn large(&self, verdict: Verdict) -> impl Iterator<Item = &KernelChange> {
        self.kernels
            .iter()
            .filter(move |kernel| kernel.timing.verdict == verdict && !kernel.is_small)
    }

    /// The largest of the new or the gone kernels, if together they are large.
    pub(super) fn largest_of<'a>(&self, kernels: &'a [Unmatched]) -> Option<&'a Unmatched> {
        let share: f64 = kernels.iter().map(|kernel| kernel.share).sum();
        kernels
            .first()
            .filter(|_| share >= self.min_share.min(LARGE_SHARE))
    }

    /// The elapsed time, if that is shown to be slower.
    pub(super) fn slower_elapsed(&self) -> Option<&Timing> {
        self.elapsed
            .as_ref()
            .filter(|timing| timing.verdict == Verdict::Slower)
    }

    fn shows(&self, verdict: Verdict) -> bool {
        self.large(verdict).next().is_some()
            || self.whole_run().any(|timing| timing.verdict == verdict)
    }

    /// Also how many more runs would settle one that is inconclusive.
    pub(super) fn overall(&self) -> (Verdict, Option<u32>) {
        if self.fails || self.shows(Verdict::Slower) {
            return (Verdict::Slower, None);
        }
        let is_faster = self.shows(Verdict::Faster);
        let is_timed = |kernel: &KernelChange| kernel.timing.change.is_some();
        if self.slower_elapsed().is_some() || !is_faster && !self.kernels.iter().any(is_timed) {
            return (Verdict::Inconclusive, None);
        }
        if self.is_open_after(0, is_faster) {
            let kernels = self.kernels.iter().map(|kernel| &kernel.timing);
            let timings = kernels.chain(self.whole_run());
            let counts: BTreeSet<_> = timings.filter_map(|timing| timing.more_runs).collect();
            let mut counts = counts.into_iter();
            let enough = counts.find(|&more| !self.is_open_after(more, is_faster));
            return (Verdict::Inconclusive, enough);
        }
        if is_faster {
            return (Verdict::Faster, None);
        }
        match self
            .largest_of(&self.added)
            .or(self.largest_of(&self.removed))
        {
            Some(_) => (Verdict::Inconclusive, None),
            None => (Verdict::Same, None),
        }
    }

    /// Whether something that matters is still inconclusive after `more` runs a side.
    fn is_open_after(&self, more: u32, is_faster: bool) -> bool {
        let is_open = |timing: &Timing| {
            timing.verdict == Verdict::Inconclusive
                && timing.more_runs.is_none_or(|runs| runs > more)
        };
        let looks_slower = |timing: &Timing| timing.change > Some(self.fail_over);
        if is_open(&self.total) && looks_slower(&self.total) {
            return true;
        }
        // Under the simulator a step is seldom steady enough to be shown the same, and with few
        // runs it looks a little slower half of the time.
        let step_matters = |step: &Timing| {
            if self.simulated {
                let is_beyond_noise = step.change > Some(HOST_NOISE_FACTOR * self.assumed_noise);
                looks_slower(step)
                    && (is_beyond_noise || self.step_method == Some(Method::Measured))
            } else {
                looks_slower(step) || !is_faster
            }
        };
        if self
            .steps
            .iter()
            .any(|step| is_open(step) && step_matters(step))
        {
            return true;
        }

        // Among many kernels a few are always open. They matter if a large one looks changed, or if
        // together they could move the time of all kernels by more than the threshold.
        let (mut could_add, mut could_save) = (0.0, 0.0);
        for kernel in self.kernels.iter().filter(|kernel| is_open(&kernel.timing)) {
            let timing = &kernel.timing;
            let looks_faster = |change: f64| (1.0 + change) * (1.0 + self.fail_over) < 1.0;
            let is_suspect = timing.change.is_some_and(|change| {
                kernel.has_slow_calls
                    || timing.interval.is_none()
                    || looks_slower(timing)
                    || !is_faster && looks_faster(change)
            });
            match timing.interval {
                _ if is_suspect && !kernel.is_small => return true,
                Some([low, high]) => {
                    could_add += kernel.base_total_ns * high.max(0.0);
                    could_save -= kernel.base_total_ns * low.min(0.0);
                }
                // Nothing bounds its change, so all of its time is in doubt.
                None => could_add += kernel.base_total_ns.max(kernel.new_total_ns),
            }
        }
        let could_move = match self.total.verdict {
            Verdict::Faster => 0.0,
            _ if is_faster => could_add,
            _ => could_add.max(could_save),
        };
        let timed = self
            .kernels
            .iter()
            .filter(|kernel| kernel.timing.change.is_some());
        could_move > self.fail_over * timed.map(|kernel| kernel.base_total_ns).sum::<f64>()
    }
}
