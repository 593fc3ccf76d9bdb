//! Compares runs of two versions of a program: each kernel, all kernels together, and the steady
//! step. `docs/diff.md` has the method.
//!
//! ```
//! use hsaprof_analysis::Collector;
//! use hsaprof_analysis::diff::{Options, Run, Verdict, compare};
//! use hsaprof_model::{Context, Dispatch, Recording, Span};
//!
//! let run = |ns: u64| {
//!     let mut recording = Recording::default();
//!     let (kernel, span) = (recording.catalog.kernel_named("add"), Some(Span::new(0, ns)));
//!     recording.push(Dispatch { kernel, span, ..Dispatch::default() });
//!     let mut collector = Collector::default();
//!     recording.replay(&mut collector).unwrap();
//!     Run::new(&format!("{ns} ns"), &collector.finish(&Context::default()))
//! };
//! let base = [99_000, 100_000, 101_000].map(run);
//! let new = [119_000, 120_000, 121_000].map(run);
//! let comparison = compare(&base, &new, &Options::default()).unwrap();
//! assert_eq!(comparison.verdict, Verdict::Slower);
//! assert!(comparison.fails);
//! ```

mod checks;
mod estimate;
mod facts;
mod headline;
mod judge;
mod kernels;
mod matching;
mod outliers;
mod overall;
mod pairing;
mod result;
mod run;
#[cfg(test)]
mod simulation;
#[cfg(test)]
mod tests;
mod whole;

use estimate::Noise;
pub use estimate::RUNS_TO_MEASURE;
pub use headline::{Headline, Phrase};
use judge::Judge;
pub use judge::MOST_RUNS;
pub use result::{
    Comparison, Fact, FactKind, KernelChange, Limiters, Method, Shape, Side, Timing, Unmatched,
    Verdict,
};
pub use run::Run;

#[derive(Clone, Debug)]
pub struct Options {
    /// The slowdown that is tolerated, as a fraction.
    pub fail_over: f64,
    /// The share of the time that a kernel must have, on either side, to fail by itself.
    pub min_share: f64,
    /// The standard deviation between runs, as a fraction, where they are too few to measure it.
    pub assumed_noise: f64,
    /// Also allows simulated against real.
    pub allow_different_gpus: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            fail_over: 0.05,
            min_share: 0.01,
            assumed_noise: 0.05,
            allow_different_gpus: false,
        }
    }
}

/// Why two sides cannot be compared.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Refusal(String);

pub fn compare(base: &[Run], new: &[Run], options: &Options) -> Result<Comparison, Refusal> {
    let mut warnings = Vec::new();
    let base = checks::distinct(base, &mut warnings)?;
    let new = checks::distinct(new, &mut warnings)?;
    checks::gpus(&base, &new, options, &mut warnings)?;
    checks::conditions(&base, &new, &mut warnings);
    let sides = [&base[..], &new[..]];
    let runs = || base.iter().chain(&new);
    let hardware_noise = if checks::are_the_same(&base, &new, &mut warnings) {
        Noise::None
    } else {
        Noise::AssumedIfFew(options.assumed_noise)
    };
    let kernel_noise = if runs().all(|run| run.simulated) {
        Noise::None
    } else {
        hardware_noise
    };

    let (mut matched, mut added, mut removed) = (Vec::new(), Vec::new(), Vec::new());
    for row in matching::rows(&base, &new) {
        match (row.base.is_absent(), row.new.is_absent()) {
            (true, _) => added.push(row.new.unmatched(&row)),
            (_, true) => removed.push(row.base.unmatched(&row)),
            _ => matched.push(row),
        }
    }
    for list in [&mut added, &mut removed] {
        list.sort_by(|a, b| b.total_ns.total_cmp(&a.total_ns));
    }
    let judge = Judge::new(options);
    let kernels = kernels::compare(&matched, sides, kernel_noise, judge, &mut warnings);

    let total = whole::total(sides, hardware_noise, &mut warnings);
    let step = whole::steps(sides, hardware_noise, &mut warnings);
    let step_estimate = step.as_ref().map(|step| step.estimate);
    let [mut total, step_timing] = judge.whole_run([total, step_estimate]);
    let is_short = |side: usize| {
        let lacks_times = |kernel: &KernelChange| {
            let totals = [kernel.base_total_ns, kernel.new_total_ns];
            totals[side] == 0.0 && totals[1 - side] > 0.0
        };
        sides[side].iter().all(|run| !run.complete) || kernels.iter().any(lacks_times)
    };
    whole::doubt_total(&mut total, [0, 1].map(is_short));

    let elapsed = match &step {
        Some(step) => step.mean,
        None => whole::elapsed(sides, hardware_noise),
    };
    let mut elapsed = elapsed.map(|estimate| whole::judge_elapsed(estimate, judge));
    if let Some(elapsed) = elapsed.as_mut().filter(|_| step.is_none() && is_short(0)) {
        elapsed.fails = false;
    }
    let whole_run = [Some(&total), Some(&step_timing), elapsed.as_ref()];
    let fails = whole_run.iter().flatten().any(|timing| timing.fails)
        || kernels.iter().any(|kernel| kernel.timing.fails);

    let mut comparison = Comparison {
        verdict: Verdict::default(),
        headline: Headline::default(),
        fails,
        more_runs: None,
        fail_over: options.fail_over,
        min_share: options.min_share,
        method: kernel_noise.method(base.len(), new.len()),
        step_method: step_estimate.map(|estimate| estimate.method),
        assumed_noise: options.assumed_noise,
        simulated: runs().any(|run| run.simulated),
        complete: runs().all(|run| run.complete),
        base: side(&base),
        new: side(&new),
        total,
        steps: step_estimate.map(|_| step_timing),
        elapsed,
        kernels,
        added,
        removed,
        warnings,
    };
    (comparison.verdict, comparison.more_runs) = comparison.overall();
    comparison.headline = headline::of(&comparison, step.map_or(0.0, |step| step.added_idle_ns));
    Ok(comparison)
}

fn side(runs: &[&Run]) -> Side {
    let gpus = runs.iter().flat_map(|run| &run.gpus);
    Side {
        runs: runs.iter().map(|run| run.name.clone()).collect(),
        gpus: gpus.map(ToString::to_string).collect(),
    }
}
