//! Whether the runs are fit to be compared.

use std::collections::BTreeSet;

use super::{Options, Refusal, Run};

/// A run that counted twice would make the noise look smaller than it is.
pub(super) fn distinct<'a>(
    runs: &'a [Run],
    warnings: &mut Vec<String>,
) -> Result<Vec<&'a Run>, Refusal> {
    let mut kept = Vec::<&Run>::new();
    for run in runs {
        let name = &run.name;
        if run.kernels.is_empty() {
            let cause = format!(
                "{name}: no kernel ended in this run, or none is selected, so there is nothing to compare"
            );
            return Err(Refusal(cause));
        }
        warnings.extend(run.warnings.iter().cloned());
        if let Some(first) = kept
            .iter()
            .find(|other| other.fingerprint == run.fingerprint)
        {
            let first = &first.name;
            warnings.push(format!(
                "{name} is the same run as {first}, and counts once"
            ));
            continue;
        }
        if let Some(other) = kept.iter().find(|other| ran_together(other, run)) {
            warnings.push(format!(
                "{name} and {} ran on one host at the same time; if they are processes of one run, \
                 give their directory as one input",
                other.name
            ));
        }
        kept.push(run);
    }
    if kept.is_empty() {
        Err(Refusal("each side needs at least one run".into()))
    } else {
        Ok(kept)
    }
}

fn ran_together(one: &Run, other: &Run) -> bool {
    one.busy.iter().any(|(host, a)| {
        other
            .busy
            .get(host)
            .is_some_and(|b| a.start_ns < b.end_ns && b.start_ns < a.end_ns)
    })
}

pub(super) fn are_the_same(base: &[&Run], new: &[&Run], warnings: &mut Vec<String>) -> bool {
    let [base, new] = [base, new].map(|side| {
        side.iter()
            .map(|run| run.fingerprint)
            .collect::<BTreeSet<_>>()
    });
    if base == new {
        warnings.push("both sides are the same runs".into());
    } else if !base.is_disjoint(&new) {
        warnings.push("a run is on both sides, which hides changes".into());
    }
    base == new
}

pub(super) fn gpus(
    base: &[&Run],
    new: &[&Run],
    options: &Options,
    warnings: &mut Vec<String>,
) -> Result<(), Refusal> {
    let runs = [base, new].concat();
    let pairs = (1..).zip(&runs);
    let mut pairs = pairs.flat_map(|(next, a)| runs[next..].iter().map(move |b| (a, b)));
    match pairs.find_map(|(a, b)| difference(a, b)) {
        Some(difference) if options.allow_different_gpus => warnings.push(difference),
        Some(difference) => {
            let cause = format!("{difference}; --allow-different-gpus compares them anyway");
            return Err(Refusal(cause));
        }
        None => {}
    }
    if let Some(run) = runs.iter().find(|run| run.gpus.is_empty()) {
        let name = &run.name;
        warnings.push(format!(
            "{name} does not name its GPU, so it may be another"
        ));
    }
    Ok(())
}

fn difference(a: &Run, b: &Run) -> Option<String> {
    if a.simulated != b.simulated {
        let (simulated, real) = if a.simulated { (a, b) } else { (b, a) };
        return Some(format!(
            "{} is simulated, and {} is not",
            simulated.name, real.name
        ));
    }
    let covers = |a: &Run, b: &Run| {
        a.gpus.is_empty()
            || b.gpus
                .iter()
                .all(|gpu| a.gpus.iter().any(|other| other.agrees_with(gpu)))
    };
    let list = |run: &Run| {
        run.gpus
            .iter()
            .map(ToString::to_string)
            .collect::<Vec<_>>()
            .join(" and ")
    };
    (!covers(a, b) || !covers(b, a)).then(|| {
        format!(
            "{} ran on {}, and {} on {}",
            a.name,
            list(a),
            b.name,
            list(b)
        )
    })
}

pub(super) fn conditions(base: &[&Run], new: &[&Run], warnings: &mut Vec<String>) {
    let has_counters = |run: &&Run| run.calls().any(|calls| !calls.counters.is_empty());
    if base.iter().any(has_counters) != new.iter().any(has_counters) {
        warnings.push("only one side collected counters, and that changes the times".into());
    }
    let traces_steps = |run: &&Run| run.has_host_calls && run.step.is_some();
    let has_steps = |side: &[&Run]| side.iter().any(|run| run.step.is_some());
    if has_steps(base)
        && has_steps(new)
        && base.iter().any(traces_steps) != new.iter().any(traces_steps)
    {
        warnings.push("only one side traced the host's calls, and that lengthens its steps".into());
    }
    if !base.iter().chain(new).all(|run| run.complete) {
        warnings.push("a run is incomplete, so counts of calls and totals may be short".into());
    }
}
