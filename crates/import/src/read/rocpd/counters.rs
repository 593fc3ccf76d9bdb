//! Counter values, which rocpd stores once for each instance of the hardware.

use rustc_hash::FxHashMap;

use super::catalog::{ByRow, Keys};
use super::events::Subject;
use crate::read::rows;
use crate::sqlite::Database;
use crate::{AgentIndex, CounterValue, Gauge, Process, Result};

pub(super) struct Value {
    event: i64,
    /// Into the definitions of [`Keys`].
    definition: u32,
    value: f64,
}

pub(super) struct Values {
    values: Vec<Value>,
    /// Rows without an event or a definition.
    strays: u64,
    /// Rows of streaming counters, which sample time and not dispatches.
    pub(super) streamed: u64,
}

pub(super) fn read(
    database: &Database,
    suffix: &str,
    condition: &str,
    definitions: &ByRow<u32>,
) -> Result<Values> {
    let (mut values, mut strays, mut streamed) = (Vec::<Value>::new(), 0, 0);
    let table = format!("rocpd_pmc_event{suffix}");
    let columns = ["id", "event_id", "pmc_id", "value", "sample_id?"];
    rows::each(database, &table, condition, columns, |cells| {
        let [_, event, counter, value, sample] = cells;
        let value = value.real()?;
        match (event.key(), definitions.get(counter), values.last_mut()) {
            _ if !sample.is_null() => streamed += 1,
            (Some(event), Some(definition), Some(last))
                if (last.event, last.definition) == (event, definition) =>
            {
                last.value = sum(last.value, value);
            }
            (Some(event), Some(definition), _) => values.push(Value {
                event,
                definition,
                value,
            }),
            _ => strays += 1,
        }
        Ok(())
    })?;
    Ok(Values {
        values,
        strays,
        streamed,
    })
}

/// As in SQL, a NULL adds nothing.
fn sum(a: f64, b: f64) -> f64 {
    match (a.is_nan(), b.is_nan()) {
        (true, _) => b,
        (_, true) => a,
        _ => a + b,
    }
}

/// Gives the values of dispatches to them, and makes gauges of those of samples. Returns how many
/// belong to neither.
pub(super) fn attach(
    Values { values, strays, .. }: Values,
    subjects: &ByRow<Subject>,
    keys: &Keys,
    process: &mut Process,
) -> u64 {
    let mut strays = strays;
    let mut by_name = FxHashMap::<&str, u32>::default();
    let mut counters = vec![None; keys.definitions.len()];
    let mut is_reading = vec![false; process.regions.len()];
    for Value {
        event,
        definition,
        value,
    } in values
    {
        let (counter, agent) = &keys.definitions[definition as usize];
        match subjects.at(event) {
            Some(Subject::Dispatch(dispatch)) => {
                // Each GPU has its own row for a counter of the same name.
                let counter = *counters[definition as usize].get_or_insert_with(|| {
                    *by_name.entry(&counter.name).or_insert_with(|| {
                        process.counters.push(counter.clone());
                        process.counters.len() as u32 - 1
                    })
                });
                (process.counter_values).push(CounterValue {
                    dispatch,
                    counter,
                    value,
                });
            }
            Some(Subject::Sample(index)) => {
                let region = process.regions[index as usize];
                is_reading[index as usize] = region.message.is_empty();
                let agent = process
                    .agent(*agent)
                    .map(|it| it.label(AgentIndex::TypeRelative));
                let track = Some(&process.strings[region.name]).filter(|&it| it != counter.name);
                let words = [agent.as_deref(), track, Some(&counter.name)];
                let name = Vec::from_iter(words.into_iter().flatten()).join(" ");
                process.gauges.push(Gauge {
                    name: process.strings.intern(&name),
                    time_ns: region.span.start_ns,
                    value,
                });
            }
            None => strays += 1,
        }
    }
    let mut is_reading = is_reading.into_iter();
    process.regions.retain(|_| is_reading.next() == Some(false));

    let pair = |value: &CounterValue| (value.dispatch, value.counter);
    process.counter_values.sort_by_key(pair);
    process.counter_values.dedup_by(|next, kept| {
        let is_another_instance = pair(next) == pair(kept);
        if is_another_instance {
            kept.value = sum(kept.value, next.value);
        }
        is_another_instance
    });
    strays
}
