//! Compares the kernels that both sides have, call for call.

use std::collections::BTreeMap;

use super::estimate::{Estimate, Noise, Typical};
use super::judge::{Judge, KernelTest};
use super::matching::Row;
use super::{KernelChange, Run, Verdict, facts};
use crate::words::{count, signed_percent};

/// In the order of [`Comparison::kernels`](super::Comparison::kernels).
pub(super) fn compare(
    rows: &[Row],
    sides: [&[&Run]; 2],
    noise: Noise,
    judge: Judge,
    warnings: &mut Vec<String>,
) -> Vec<KernelChange> {
    // A file of statistics has only means, so the other runs must go by theirs too.
    let mut calls = sides.iter().copied().flatten().flat_map(|run| run.calls());
    let trims = calls.all(|calls| calls.durations.has_each_call());
    let (mut tests, mut untrimmed) = (Vec::new(), Vec::new());
    let mut left_out = BTreeMap::<&str, Vec<&str>>::new();
    for row in rows {
        let [(base_runs, before), (new_runs, now)] =
            [&row.base, &row.new].map(|part| part.typicals(trims));
        let estimate = Estimate::new(&before, &now, noise);
        let [of_base, of_new] = estimate.map_or([None; 2], |estimate| estimate.outliers);
        let outliers = [
            of_base.map(|at| sides[0][base_runs[at]]),
            of_new.map(|at| sides[1][new_runs[at]]),
        ];
        for run in outliers.into_iter().flatten() {
            left_out.entry(&run.name).or_default().push(&row.short_name);
        }
        tests.push(KernelTest {
            name: row.name,
            share: row.share,
            estimate,
        });
        let [before, now] =
            [before, now].map(|runs| runs.into_iter().map(Typical::untrimmed).collect::<Vec<_>>());
        untrimmed.push(Estimate::new(&before, &now, noise));
    }
    warnings.extend(left_out.iter().map(|(run, kernels)| {
        format!(
            "{run} lies far from the other runs of its side, and is left out for {}, such as {}",
            count(kernels.len() as u64, "kernel"),
            kernels[0]
        )
    }));

    let means = judge.all(&untrimmed);
    let mut kernels = Vec::new();
    for ((row, mean), judged) in rows.iter().zip(means).zip(judge.kernels(&tests)) {
        let mut timing = judged.timing;
        let has_slow_calls = timing.verdict != Verdict::Slower && judge.looks_slower(&mean);
        if has_slow_calls && timing.verdict != Verdict::Inconclusive {
            timing.verdict = Verdict::Inconclusive;
            warnings.push(format!(
                "a few calls of {} are slower: the mean of all its calls changed by {}",
                row.short_name,
                signed_percent(mean.change.unwrap_or_default())
            ));
        } else {
            timing.more_runs = judged
                .estimate
                .and_then(|estimate| judge.more_runs(&estimate, &timing, judged.tests));
        }
        kernels.push(KernelChange {
            name: row.name.to_owned(),
            base_name: row.base_name.to_owned(),
            short_name: row.short_name.clone(),
            shape: row.shape,
            timing,
            share: row.share,
            is_small: judged.is_small,
            base_total_ns: row.base.total_ns(),
            new_total_ns: row.new.total_ns(),
            facts: facts::of(row, judge.fail_over),
            limiter: facts::limiters(row),
            has_slow_calls,
        });
    }
    let order = |kernel: &KernelChange| {
        let timing = &kernel.timing;
        let looks_slower = timing.change > Some(judge.fail_over);
        let is_minor = kernel.is_small && timing.verdict != Verdict::Slower;
        (
            !timing.fails,
            is_minor,
            timing.verdict,
            kernel.is_small,
            !looks_slower,
        )
    };
    let weight = |kernel: &KernelChange| match kernel.timing.verdict {
        Verdict::Slower | Verdict::Faster => kernel.added_ns().abs(),
        _ => kernel.base_total_ns.max(kernel.new_total_ns),
    };
    kernels.sort_by(|a, b| {
        order(a)
            .cmp(&order(b))
            .then(weight(b).total_cmp(&weight(a)))
    });
    kernels
}
