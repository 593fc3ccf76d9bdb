//! Compares what is steadier than time: calls, resources, counters and limiters.

use std::collections::BTreeSet;

use super::matching::{Part, Row};
use super::run::{ComparedCalls, RESOURCES};
use super::{Fact, FactKind, Limiters};

pub(super) fn of(row: &Row, threshold: f64) -> Vec<Fact> {
    let mut facts = Vec::new();
    let mut add = |kind, name: &str, in_a_run: &dyn Fn(&[&ComparedCalls]) -> Option<f64>| {
        let spread =
            |part: &Part| spread(part.0.iter().filter_map(|calls| in_a_run(calls)).collect());
        let Some(([base_least, base, base_most], [new_least, new, new_most])) =
            spread(&row.base).zip(spread(&row.new))
        else {
            return;
        };
        let is_large = kind != FactKind::Counter || (new - base).abs() > threshold * base.abs();
        facts.push(Fact {
            kind,
            name: name.to_owned(),
            base,
            new,
            differs: is_large && (new_least > base_most || base_least > new_most),
        });
    };
    add(FactKind::Calls, "calls", &|calls| {
        Some(
            calls
                .iter()
                .map(|calls| calls.durations.calls())
                .sum::<u64>() as f64,
        )
    });
    for (index, name) in RESOURCES.into_iter().enumerate() {
        add(FactKind::Resource, name, &|calls| {
            Some(
                calls
                    .iter()
                    .filter_map(|calls| calls.resources[index])
                    .max()? as f64,
            )
        });
    }
    let counters = row.base.0.iter().flatten();
    for name in counters
        .flat_map(|calls| calls.counters.keys())
        .collect::<BTreeSet<_>>()
    {
        add(FactKind::Counter, name, &|calls| {
            let sums = calls
                .iter()
                .filter_map(|calls| calls.counters.get(name).copied());
            let all = sums.reduce(|mut all, more| {
                all.add(more);
                all
            });
            Some(all?.mean())
        });
    }
    facts
}

pub(super) fn limiters(row: &Row) -> Option<Limiters> {
    let of_side = |part: &Part| {
        let of_run = |shapes: &Vec<&ComparedCalls>| {
            shapes
                .iter()
                .max_by_key(|calls| calls.durations.timed().ns)?
                .limiter
        };
        let runs: Vec<_> = part.0.iter().filter_map(of_run).collect();
        let &(first, _) = runs.first()?;
        let is_certain = runs.iter().all(|&(_, is_certain)| is_certain);
        runs.iter()
            .all(|&(limiter, _)| limiter == first)
            .then_some((first, is_certain))
    };
    let ((base, was_certain), (new, is_certain)) = (of_side(&row.base)?, of_side(&row.new)?);
    Some(Limiters {
        base,
        new,
        differs: base != new,
        certain: was_certain && is_certain,
    })
}

/// The least, the median and the greatest.
fn spread(mut values: Vec<f64>) -> Option<[f64; 3]> {
    values.sort_by(f64::total_cmp);
    let last = values.len().checked_sub(1)?;
    let median = values[last / 2].midpoint(values[values.len() / 2]);
    Some([values[0], median, values[last]])
}
