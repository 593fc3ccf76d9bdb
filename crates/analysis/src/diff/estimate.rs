//! From durations to a change and its uncertainty. Changes are logarithms of ratios here.

use statrs::distribution::{ContinuousCDF, StudentsT};

use super::{Method, outliers};
use crate::durations::Durations;

/// With fewer on both sides together, a t-test says next to nothing.
pub const RUNS_TO_MEASURE: usize = 6;
/// With fewer, the calls of a run do not show how they vary.
const CALLS_TO_MEASURE: usize = 5;
/// Runs can agree by chance, and more so where times come in steps, as they do of up to 160 ns.
/// So a run is taken to vary by at least this fraction, and a call by at least so many ns.
const LEAST_NOISE: f64 = 0.001;
const LEAST_JITTER_NS: f64 = 50.0;
/// Beyond this the t distribution is as good as normal.
const MOST_FREEDOM: f64 = 1000.0;

/// One number for the calls of one run.
#[derive(Clone, Copy, Debug)]
pub(super) struct Typical {
    pub ns: f64,
    /// With no call left out.
    pub untrimmed_ns: f64,
    pub calls: usize,
    /// The variance of its logarithm that the spread of the calls accounts for.
    pub variance: f64,
}

impl Typical {
    /// The mean without the fastest and the slowest tenth, rounded down. Unlike the mean it ignores
    /// warm-up and stalls, and unlike the median it does not leap where a kernel has two speeds.
    /// `None` if no time passed.
    pub fn of(durations: &Durations) -> Option<Self> {
        let whole = Self::mean(durations)?;
        let (calls, values) = (whole.calls as u64, durations.values());
        let (cut, mut before) = (calls / 10, 0);
        let kept_part = |&(ns, count): &(u64, u64)| {
            let from = before;
            before = from + count;
            let kept = before.min(calls - cut).saturating_sub(from.max(cut));
            (kept > 0).then_some((ns, kept))
        };
        let kept: Vec<_> = values.iter().filter_map(kept_part).collect();
        let (least, most, count) = (kept.first()?.0, kept.last()?.0, (calls - 2 * cut) as f64);
        let sum = |values: &[(u64, u64)], term: &dyn Fn(f64) -> f64| -> f64 {
            let clamped =
                |&(ns, count): &(u64, u64)| term(ns.clamp(least, most) as f64) * count as f64;
            values.iter().map(clamped).sum()
        };
        let ns = sum(&kept, &|ns| ns) / count;
        // Yuen's standard error, from the winsorised durations.
        let centre = sum(&values, &|ns| ns) / calls as f64;
        let squares = sum(&values, &|ns| (ns - centre).powi(2));
        let variance = squares / (count * (count - 1.0).max(1.0)) / (ns * ns);
        (ns > 0.0).then_some(Self {
            ns,
            variance,
            ..whole
        })
    }

    /// The mean of all calls, which is all that a file of statistics has.
    pub fn mean(durations: &Durations) -> Option<Self> {
        let sum = Self::sum([durations].into_iter())?;
        let ns = sum.ns / sum.calls as f64;
        Some(Self {
            ns,
            untrimmed_ns: ns,
            ..sum
        })
    }

    pub fn untrimmed(self) -> Self {
        let ns = self.untrimmed_ns;
        Self { ns, ..self }
    }

    /// The time of all calls, from the durations of each kernel.
    pub fn sum<'a>(kernels: impl Iterator<Item = &'a Durations>) -> Option<Self> {
        let (mut ns, mut calls, mut variance) = (0.0, 0, 0.0);
        for durations in kernels {
            ns += durations.timed().ns as f64;
            calls += durations.timed().count as usize;
            variance += durations.squared_deviations();
        }
        variance /= ns * ns;
        (ns > 0.0 && calls > 0).then_some(Self {
            ns,
            untrimmed_ns: ns,
            calls,
            variance,
        })
    }
}

#[derive(Clone, Copy)]
pub(super) enum Noise {
    None,
    /// The standard deviation between runs.
    AssumedIfFew(f64),
}

impl Noise {
    pub fn method(self, base_runs: usize, new_runs: usize) -> Method {
        match self {
            Self::None => Method::Exact,
            _ if base_runs + new_runs >= RUNS_TO_MEASURE => Method::Measured,
            _ => Method::Assumed,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Estimate {
    pub base_ns: f64,
    pub new_ns: f64,
    pub runs: [usize; 2],
    /// The run of each side that is left out.
    pub outliers: [Option<usize>; 2],
    pub method: Method,
    /// `None` if nothing shows it.
    pub spread: Option<Spread>,
}

/// The uncertainty of a change.
#[derive(Clone, Copy, Debug)]
pub(super) struct Spread {
    pub error: f64,
    /// The degrees of freedom.
    pub freedom: f64,
}

impl Estimate {
    /// `None` unless both sides have a run.
    pub fn new(base: &[Typical], new: &[Typical], noise: Noise) -> Option<Self> {
        if base.is_empty() || new.is_empty() {
            return None;
        }
        let logs = |side: &[Typical]| side.iter().map(|run| run.ns.ln()).collect::<Vec<_>>();
        let method = noise.method(base.len(), new.len());
        let outliers = match method {
            Method::Measured => {
                let jitter = |run: &Typical| (LEAST_JITTER_NS / run.ns).powi(2) / run.calls as f64;
                let least = base
                    .iter()
                    .chain(new)
                    .map(jitter)
                    .fold(LEAST_NOISE.powi(2), f64::max);
                outliers::find(&[base, new].map(logs), least)
            }
            _ => [None; 2],
        };
        let base = &outliers::without(base, outliers[0])[..];
        let new = &outliers::without(new, outliers[1])[..];
        let logs = [base, new].map(logs);
        let [base_ns, new_ns] = logs.each_ref().map(|side| mean(side).exp());
        let [b, n] = [base.len() as f64, new.len() as f64];
        let [base_squares, new_squares] = logs.each_ref().map(|side| squares(side));
        let (freedom, weight) = (b + n - 2.0, 1.0 / b + 1.0 / n);

        // Student's variance of the change, or Welch's if that is more, as it is where the side
        // with fewer runs is the noisier.
        let pooled = (base_squares + new_squares) / freedom.max(1.0) * weight;
        let own = |squares: f64, runs: f64| squares / (runs - 1.0).max(1.0) / runs;
        let observed = pooled.max(own(base_squares, b) + own(new_squares, n));

        let runs = || base.iter().chain(new);
        let calls = runs().map(|run| run.calls).min()?;
        let jitter = (LEAST_JITTER_NS / base_ns.min(new_ns)).powi(2) / calls as f64;
        let least = |noise: f64| noise.max(LEAST_NOISE).powi(2).max(jitter) * weight;
        let variance_and_freedom = match noise {
            Noise::None => Some((LEAST_NOISE.powi(2) * weight, MOST_FREEDOM)),
            _ if method == Method::Measured => Some((observed.max(least(0.0)), freedom)),
            Noise::AssumedIfFew(noise) if calls >= CALLS_TO_MEASURE => {
                let within = runs().map(|run| run.variance).sum::<f64>() / (b + n) * weight;
                let variance = least(noise) + within;
                // Satterthwaite's, with the assumed part taken as known.
                let freedom = (variance / within).powi(2) * (calls - 3) as f64;
                Some((variance.max(observed), freedom))
            }
            Noise::AssumedIfFew(noise) => {
                (freedom > 0.0).then(|| (observed.max(least(noise)), freedom))
            }
        };
        Some(Self {
            base_ns,
            new_ns,
            runs: [base.len(), new.len()],
            outliers,
            method,
            spread: variance_and_freedom.map(|(variance, freedom)| Spread {
                error: variance.sqrt(),
                freedom,
            }),
        })
    }

    pub fn change(&self) -> f64 {
        (self.new_ns / self.base_ns).ln()
    }
}

impl Spread {
    fn distribution(self) -> StudentsT {
        let freedom = self.freedom.clamp(1.0, MOST_FREEDOM);
        StudentsT::new(0.0, 1.0, freedom).expect("the parameters are positive")
    }

    /// The chance that noise alone gives more than `change`.
    pub fn chance_above(self, change: f64) -> f64 {
        self.distribution().sf(change / self.error)
    }

    /// What noise exceeds, in either direction, with this chance.
    pub fn margin(self, chance: f64) -> f64 {
        -self.error * self.distribution().inverse_cdf(chance / 2.0)
    }
}

pub(super) fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// The sum of the squared distances from the mean.
pub(super) fn squares(values: &[f64]) -> f64 {
    let mean = mean(values);
    values.iter().map(|value| (value - mean).powi(2)).sum()
}

/// Holm's adjustment: the chance that any of the tests would come out so by noise alone.
pub(super) fn adjusted(p_values: &[f64]) -> Vec<f64> {
    let mut order: Vec<_> = (0..p_values.len()).collect();
    order.sort_by(|&a, &b| p_values[a].total_cmp(&p_values[b]));
    let (mut adjusted, mut highest) = (p_values.to_vec(), 0.0_f64);
    for (rank, &at) in order.iter().enumerate() {
        highest = highest.max(p_values[at] * (order.len() - rank) as f64);
        adjusted[at] = highest.min(1.0);
    }
    adjusted
}

#[cfg(test)]
mod tests;
