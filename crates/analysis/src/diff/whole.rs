//! The times of a whole run: that of all its kernels, that of a steady step, and the elapsed time.

use super::estimate::{Estimate, Noise, RUNS_TO_MEASURE, Typical, mean};
use super::judge::Judge;
use super::{Method, Run, Timing, Verdict};
use crate::durations::Durations;
use crate::steps::{StepSource, Steps};
use crate::words::{count, share};

/// Where runs are too few to measure it, the time in which the GPU waits for the host is taken to
/// vary so many times as much as that of a kernel.
pub(super) const HOST_NOISE_FACTOR: f64 = 8.0;

/// The steady steps of a run's slowest process.
#[derive(Clone, Debug)]
pub(super) struct SteadyStep {
    pub median: Typical,
    mean_ns: f64,
    pub idle_share: f64,
    count: u64,
    kernels_per_step: f64,
    source: StepSource,
    name: Option<String>,
}

impl SteadyStep {
    pub fn of(steps: &Steps, dispatches: u64) -> Option<Self> {
        let slowest = &steps.slowest;
        let steady = slowest.series.iter().skip(slowest.warm_up as usize);
        let durations: Durations = steady.map(|step| step.duration_ns()).collect();
        let [lower, upper] = durations.quantiles([0.25, 0.75]);
        let (ns, calls) = (slowest.median_ns as f64, slowest.count - slowest.warm_up);
        // The standard error of a median, from the spread of the middle half of normal values.
        let error = 0.93 * (upper - lower) as f64 / (calls as f64).sqrt();
        let all_steps = steps.by_process.iter().map(|process| process.count).sum();
        (ns > 0.0 && calls > 0).then(|| Self {
            median: Typical {
                ns,
                untrimmed_ns: ns,
                calls: calls as usize,
                variance: (error / ns).powi(2),
            },
            mean_ns: slowest.mean_ns as f64,
            idle_share: share(slowest.typical.idle_ns, slowest.median_ns).min(1.0),
            count: slowest.count,
            kernels_per_step: share(dispatches, all_steps),
            source: slowest.source,
            name: slowest.name.clone(),
        })
    }

    /// Steps are found in each run by itself, and a layer must not be compared with a token.
    fn is_like(&self, other: &Self) -> bool {
        let is_range = |step: &Self| step.source == StepSource::Range;
        let is_near = |a: f64, b: f64| (a - b).abs() <= 0.1 * a.max(b);
        let has_like_work =
            is_range(self) || is_near(self.kernels_per_step, other.kernels_per_step);
        is_range(self) == is_range(other)
            && (is_near(self.count as f64, other.count as f64)
                || self.name == other.name && has_like_work)
    }

    fn describe(&self) -> String {
        let steps = count(self.count, "step");
        match (self.source, &self.name) {
            (StepSource::Range, Some(name)) => format!("{steps} of the range {name:?}"),
            (StepSource::Graph, _) => format!("{steps} of graph launches"),
            _ => format!("{steps} of repeating kernels"),
        }
    }
}

pub(super) struct StepEstimate {
    pub estimate: Estimate,
    /// Of the mean step, which shows waits that are rare or between the steps.
    pub mean: Option<Estimate>,
    /// How much longer the GPU is idle in a new step.
    pub added_idle_ns: f64,
}

/// `None` unless both sides have steps of one kind. `noise` is that of a kernel on hardware: a
/// step includes the host's time, which varies on the simulator too.
pub(super) fn steps(
    sides: [&[&Run]; 2],
    noise: Noise,
    warnings: &mut Vec<String>,
) -> Option<StepEstimate> {
    let all = || {
        sides
            .iter()
            .copied()
            .flatten()
            .filter_map(|run| run.step.as_ref())
    };
    let usual = all().max_by_key(|step| all().filter(|other| step.is_like(other)).count())?;
    let is_usual = |run: &&Run| run.step.as_ref().is_some_and(|step| usual.is_like(step));
    let kept = sides.map(|side| side.iter().copied().filter(is_usual).collect::<Vec<_>>());
    if let Some(odd) = sides.iter().copied().flatten().find(|run| !is_usual(run)) {
        let found = odd
            .step
            .as_ref()
            .map_or("no steps".into(), SteadyStep::describe);
        let result = if kept.iter().any(Vec::is_empty) {
            "step times are not compared"
        } else {
            "such runs are left out of the step time"
        };
        warnings.push(format!(
            "{} has {found}, where another run has {}, so {result}; --step NAME gives the range \
             that marks a step",
            odd.name,
            usual.describe()
        ));
    }
    let [base, new] = kept.each_ref().map(|side| {
        let steps = side.iter().filter_map(|run| run.step.as_ref());
        steps.collect::<Vec<_>>()
    });
    let [base_count, new_count] = [base.first()?.count, new.first()?.count];
    if base_count.abs_diff(new_count) > base_count.div_ceil(20) {
        warnings.push(format!(
            "a base run has {} and a new run {new_count}, which changes the time of all kernels; \
             --steps :{} compares as many of each",
            count(base_count, "step"),
            base_count.min(new_count)
        ));
    }

    let [base_idle, new_idle] = [&base, &new]
        .map(|side| side.iter().map(|step| step.idle_share).sum::<f64>() / side.len() as f64);
    let estimate_of = |time: fn(&SteadyStep) -> Typical| {
        let [before, now] =
            [&base, &new].map(|side| side.iter().copied().map(time).collect::<Vec<_>>());
        Estimate::new(
            &before,
            &now,
            noise_with_host(noise, base_idle.midpoint(new_idle)),
        )
    };
    let estimate = estimate_of(|step| step.median)?;
    warn_of_outliers(&estimate, &kept, "the step time", warnings);
    Some(StepEstimate {
        estimate,
        mean: estimate_of(|step| Typical {
            ns: step.mean_ns,
            ..step.median
        }),
        added_idle_ns: new_idle * estimate.new_ns - base_idle * estimate.base_ns,
    })
}

/// From the first kernel to the last, which shows a wait on the host where there are no steps.
pub(super) fn elapsed(sides: [&[&Run]; 2], noise: Noise) -> Option<Estimate> {
    let (mut times, mut busy_shares) = ([Vec::new(), Vec::new()], Vec::new());
    for (side, times) in sides.iter().zip(&mut times) {
        for run in *side {
            let (ns, kernels) = (run.elapsed_ns? as f64, all_kernels(run)?);
            busy_shares.push((kernels.ns / ns).min(1.0));
            times.push(Typical { ns, ..kernels });
        }
    }
    Estimate::new(
        &times[0],
        &times[1],
        noise_with_host(noise, 1.0 - mean(&busy_shares)),
    )
}

/// An elapsed time holds start-up or single stalls, so only a large slowdown fails, and only where
/// the runs show their noise.
pub(super) fn judge_elapsed(estimate: Estimate, judge: Judge) -> Timing {
    const LEAST_TO_FAIL: f64 = 0.5;
    let mut timing = judge.all(&[Some(estimate)]).remove(0);
    timing.fails &= estimate.method == Method::Measured
        && timing
            .interval
            .is_some_and(|[least, _]| least > LEAST_TO_FAIL);
    timing
}

fn all_kernels(run: &Run) -> Option<Typical> {
    Typical::sum(run.calls().map(|calls| &calls.durations))
}

pub(super) fn noise_with_host(of_a_kernel: Noise, idle_share: f64) -> Noise {
    match of_a_kernel {
        Noise::AssumedIfFew(noise) => {
            Noise::AssumedIfFew(noise.hypot(noise * HOST_NOISE_FACTOR * idle_share))
        }
        Noise::None => Noise::None,
    }
}

/// Of the time of all kernels. `noise` is that of a kernel on hardware.
pub(super) fn total(
    sides: [&[&Run]; 2],
    noise: Noise,
    warnings: &mut Vec<String>,
) -> Option<Estimate> {
    let kept = sides.map(|side| {
        let has_complete = side.iter().any(|run| run.complete);
        let counts = |run: &&Run| (run.complete || !has_complete) && all_kernels(run).is_some();
        side.iter().copied().filter(counts).collect::<Vec<_>>()
    });
    // A simulated call always takes as long, but the number of calls can vary.
    let runs = kept.concat();
    let is_exact = runs.len() < RUNS_TO_MEASURE && runs.iter().all(|run| run.simulated);
    let [before, now] = kept.each_ref().map(|side| {
        side.iter()
            .filter_map(|run| all_kernels(run))
            .collect::<Vec<_>>()
    });
    let estimate = Estimate::new(&before, &now, if is_exact { Noise::None } else { noise })?;
    warn_of_outliers(&estimate, &kept, "the time of all kernels", warnings);
    Some(estimate)
}

/// A side that lacks part of its time seems the faster, so that verdict is withdrawn.
pub(super) fn doubt_total(total: &mut Timing, [base_is_short, new_is_short]: [bool; 2]) {
    let is_in_doubt = match total.verdict {
        Verdict::Slower => base_is_short,
        Verdict::Faster => new_is_short,
        _ => false,
    };
    if is_in_doubt {
        (total.verdict, total.fails, total.more_runs) = (Verdict::Inconclusive, false, None);
    }
}

fn warn_of_outliers(
    estimate: &Estimate,
    sides: &[Vec<&Run>; 2],
    what: &str,
    warnings: &mut Vec<String>,
) {
    for (side, outlier) in sides.iter().zip(estimate.outliers) {
        warnings.extend(outlier.map(|at| {
            let name = &side[at].name;
            format!("{name} is left out of {what}, which lies far from that of the other runs of its side")
        }));
    }
}
