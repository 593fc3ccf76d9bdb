//! Compares runs of two versions of a program, kernel by kernel. `docs/diff.md` has the method.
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
mod judge;
mod matching;
mod outliers;
mod result;
mod run;
#[cfg(test)]
mod simulation;

use std::collections::BTreeMap;

pub use estimate::RUNS_TO_MEASURE;
use estimate::{Estimate, Noise, Typical};
use judge::Judge;
pub use judge::MOST_RUNS;
use matching::Row;
pub use result::{
    Comparison, Fact, FactKind, KernelChange, Method, Shape, Side, Timing, Unmatched, Verdict,
};
pub use run::Run;

use crate::words::{count, cut, signed_percent};

#[derive(Clone, Debug)]
pub struct Options {
    /// The slowdown that is tolerated, as a fraction.
    pub fail_over: f64,
    /// The standard deviation between runs, as a fraction, where they are too few to measure it.
    pub assumed_noise: f64,
    /// Also allows simulated against real.
    pub allow_different_gpus: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            fail_over: 0.05,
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
    let runs = || base.iter().chain(&new);
    let is_exact =
        checks::are_the_same(&base, &new, &mut warnings) || runs().all(|run| run.simulated);
    let noise = if is_exact {
        Noise::None
    } else {
        Noise::AssumedIfFew(options.assumed_noise)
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
    // A file of statistics has only means, so the other runs must go by theirs too.
    let trims = runs()
        .flat_map(|run| run.calls())
        .all(|calls| calls.durations.has_each_call());
    let (mut estimates, mut untrimmed) = (Vec::new(), Vec::new());
    let mut left_out = BTreeMap::<&str, Vec<&str>>::new();
    for row in &matched {
        let [(base_runs, before), (new_runs, now)] =
            [&row.base, &row.new].map(|part| part.typicals(trims));
        let estimate = Estimate::new(&before, &now, noise);
        let [of_base, of_new] = estimate.map_or([None; 2], |estimate| estimate.outliers);
        let outliers = [
            of_base.map(|at| base[base_runs[at]]),
            of_new.map(|at| new[new_runs[at]]),
        ];
        for run in outliers.into_iter().flatten() {
            left_out.entry(&run.name).or_default().push(row.name);
        }
        estimates.push(estimate);
        let [before, now] =
            [before, now].map(|runs| runs.into_iter().map(Typical::untrimmed).collect::<Vec<_>>());
        untrimmed.push(Estimate::new(&before, &now, noise));
    }
    warnings.extend(left_out.iter().map(|(run, kernels)| {
        format!(
            "{run} lies far from the other runs of its side, and is left out for {}, such as {}",
            count(kernels.len() as u64, "kernel"),
            cut(kernels[0], 60)
        )
    }));

    let judge = Judge::new(options.fail_over);
    let means = judge.all(&untrimmed);
    let describe = |(at, mut timing): (usize, Timing)| {
        let row: &Row = &matched[at];
        let has_slow_calls = timing.verdict != Verdict::Slower && judge.looks_slower(&means[at]);
        if has_slow_calls && timing.verdict != Verdict::Inconclusive {
            timing.verdict = Verdict::Inconclusive;
            warnings.push(format!(
                "a few calls of {} are slower: the mean of all its calls changed by {}",
                cut(row.name, 60),
                signed_percent(means[at].change.unwrap_or_default())
            ));
        } else {
            timing.more_runs = estimates[at]
                .and_then(|estimate| judge.more_runs(&estimate, &timing, matched.len()));
        }
        KernelChange {
            name: row.name.to_owned(),
            shape: row.shape,
            timing,
            base_total_ns: row.base.total_ns(),
            new_total_ns: row.new.total_ns(),
            facts: facts::of(row, options.fail_over),
            has_slow_calls,
        }
    };
    let judged = judge.all(&estimates).into_iter().enumerate();
    let mut kernels: Vec<_> = judged.map(describe).collect();
    let order = |KernelChange { timing, .. }: &KernelChange| {
        let looks_slower = timing.change > Some(options.fail_over);
        (!timing.fails, timing.verdict, !looks_slower)
    };
    let time = |kernel: &KernelChange| kernel.base_total_ns.max(kernel.new_total_ns);
    kernels.sort_by(|a, b| order(a).cmp(&order(b)).then(time(b).total_cmp(&time(a))));

    let totals = |side: &[&Run]| {
        side.iter()
            .filter_map(|run| Typical::sum(run.calls().map(|calls| &calls.durations)))
            .collect::<Vec<_>>()
    };
    let total = Estimate::new(&totals(&base), &totals(&new), noise);
    let total = Timing {
        fails: false,
        ..judge.all(&[total]).remove(0)
    };
    let (verdict, more_runs) = judge.overall(&kernels, &total);
    Ok(Comparison {
        verdict,
        fails: kernels.iter().any(|kernel| kernel.timing.fails),
        more_runs,
        fail_over: options.fail_over,
        method: noise.method(base.len(), new.len()),
        assumed_noise: options.assumed_noise,
        simulated: runs().any(|run| run.simulated),
        complete: runs().all(|run| run.complete),
        base: side(&base),
        new: side(&new),
        total,
        kernels,
        added,
        removed,
        warnings,
    })
}

fn side(runs: &[&Run]) -> Side {
    let gpus = runs.iter().flat_map(|run| &run.gpus);
    Side {
        runs: runs.iter().map(|run| run.name.clone()).collect(),
        gpus: gpus.map(ToString::to_string).collect(),
    }
}
