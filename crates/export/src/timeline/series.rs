//! Counters and gauges as values over time.

use std::collections::BTreeMap;

use hsaprof_trace::{AgentIndex, Process, Span};

pub(crate) struct Series {
    pub(crate) name: String,
    /// A time, and the value from then on. In order of time.
    pub(crate) points: Vec<(u64, f64)>,
}

/// One per agent and counter, and one per gauge.
pub(super) fn of(process: &Process, agent_index: AgentIndex) -> impl Iterator<Item = Series> {
    let mut counters = BTreeMap::<_, Vec<_>>::new();
    for it in (process.counter_values.iter()).filter(|it| it.value.is_finite()) {
        let dispatch = &process.dispatches[it.dispatch as usize];
        if let Some(span) = dispatch.span {
            let key = (dispatch.agent, it.counter);
            counters.entry(key).or_default().push((span, it.value));
        }
    }
    let mut gauges = BTreeMap::<_, Vec<_>>::new();
    for it in process.gauges.iter().filter(|it| it.value.is_finite()) {
        let points = gauges.entry(&process.strings[it.name]).or_default();
        points.push((it.time_ns, it.value));
    }
    let counters = counters.into_iter().map(move |((agent, counter), values)| {
        let agent = super::agent_label(process, agent, agent_index);
        Series {
            name: format!("{agent} {}", process.counters[counter as usize].name),
            points: steps(values),
        }
    });
    counters.chain(gauges.into_iter().map(|(name, mut points)| {
        points.sort_by_key(|point| point.0);
        let name = name.into();
        Series { name, points }
    }))
}

/// Each value from the start of its dispatch, and 0 while none runs.
fn steps(mut values: Vec<(Span, f64)>) -> Vec<(u64, f64)> {
    values.sort_by_key(|(span, _)| *span);
    let mut points = Vec::with_capacity(2 * values.len());
    let mut busy_until = None;
    for (span, value) in values {
        let idle_from = busy_until.filter(|&end_ns| end_ns < span.start_ns);
        points.extend(idle_from.map(|end_ns| (end_ns, 0.0)));
        points.push((span.start_ns, value));
        busy_until = busy_until.max(Some(span.end_ns.max(span.start_ns)));
    }
    points.extend(busy_until.map(|end_ns| (end_ns, 0.0)));
    points
}
