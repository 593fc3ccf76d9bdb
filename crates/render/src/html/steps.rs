//! The steps, in the words of the summary, and the time of each for the chart.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use hsaprof_analysis::words::cut;
use hsaprof_analysis::{ProcessSteps, Stats};
use hsaprof_model::Span;
use serde_json::{Value, json};

use super::LONGEST_LINE;
use super::processes::{ProcessExtent, process_index};
use crate::terminal::steps::{
    headline, process_name, slowest_and_fastest, start_up, typical_parts,
};

const MOST_PROCESSES: usize = 8;

/// An entry for each process that has steps, the slowest first.
pub(super) fn to_json(
    stats: &Stats,
    processes: &[ProcessExtent],
    limits: &mut Vec<String>,
) -> Vec<Value> {
    let Some(all) = &stats.steps else {
        return Vec::new();
    };
    let is_slowest = |steps: &ProcessSteps| steps.guid == all.slowest.guid;
    let mut by_process: Vec<_> = all.by_process.iter().collect();
    by_process.sort_by_key(|steps| Reverse((is_slowest(steps), steps.median_ns)));
    if by_process.len() > MOST_PROCESSES {
        limits.push(format!(
            "Steps are charted for the {MOST_PROCESSES} slowest of {} processes. `hsaprof stats --json` \
             describes them all.",
            by_process.len()
        ));
    }
    let to_json = |steps: &ProcessSteps| {
        let process = process_index(processes, &steps.guid)?;
        let notes = [
            slowest_and_fastest(all).filter(|_| is_slowest(steps)),
            start_up(steps),
        ];
        let slow = steps
            .slow
            .iter()
            .map(|step| (step.index, cut(&step.cause, LONGEST_LINE)));
        Some(json!({
            "process": process,
            "name": process_name(steps),
            "headline": cut(&headline(steps), LONGEST_LINE),
            "notes": notes.iter().flatten().collect::<Vec<_>>(),
            "count": steps.count,
            "warmUp": steps.warm_up,
            "median": steps.median_ns,
            "typical": typical_parts(steps, stats),
            "slowCount": steps.slow_count,
            "slow": slow.collect::<Vec<_>>(),
            "series": series(steps, &processes[process]),
        }))
    };
    by_process
        .into_iter()
        .take(MOST_PROCESSES)
        .filter_map(to_json)
        .collect()
}

/// The index, start and duration of each step. A thinned series gets its slow steps back.
fn series(steps: &ProcessSteps, extent: &ProcessExtent) -> Vec<[u64; 3]> {
    let slow = steps.slow.iter().map(|step| {
        (
            step.index,
            Span::new(step.start_ns, step.start_ns + step.duration_ns),
        )
    });
    let kept = steps.series.iter().map(|step| (step.index, step.span));
    let spans: BTreeMap<_, _> = slow.chain(kept).collect();
    let entry =
        |(index, span): (u64, Span)| [index, extent.on_timeline(span)[0], span.duration_ns()];
    spans.into_iter().map(entry).collect()
}
