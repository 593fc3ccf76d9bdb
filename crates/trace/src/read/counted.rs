//! Gathers the counter values of a capture while it is streamed.

use hsaprof_capture::{Catalog, Dispatch};
use rustc_hash::FxHashMap;

use crate::{Counter, CounterValue, Process};

#[derive(Default)]
pub(super) struct Counted {
    counters: Vec<Counter>,
    /// For each set, where its members are in `counters`.
    sets: FxHashMap<u32, Vec<u32>>,
    /// The id of the dispatch, the counter and the value.
    values: Vec<(u64, u32, f64)>,
}

impl Counted {
    pub fn add(&mut self, catalog: &Catalog, dispatch: &Dispatch) {
        let Some((set, values)) = catalog.counters_of(dispatch) else {
            return;
        };
        let counters = &mut self.counters;
        let index = |counter: &hsaprof_capture::Counter| {
            let known = counters.iter().position(|it| it.name == counter.name);
            known.unwrap_or_else(|| {
                counters.push(Counter {
                    name: counter.name.clone(),
                    description: counter.description.clone(),
                    block: counter.block.clone(),
                    expression: counter.expression.clone(),
                    is_derived: counter.block.is_empty(),
                });
                counters.len() - 1
            }) as u32
        };
        let indices =
            (self.sets.entry(set.id)).or_insert_with(|| set.counters.iter().map(index).collect());
        let values = indices.iter().zip(values);
        (self.values).extend(values.map(|(&counter, &value)| (dispatch.id, counter, value)));
    }

    /// The dispatches of `process` must be in the order of their ids.
    pub fn move_into(self, process: &mut Process, run_id: &str) {
        let value = |(id, counter, value)| {
            let dispatch = (process.dispatches).binary_search_by_key(&id, |it| it.id);
            Some(CounterValue {
                dispatch: dispatch.ok()? as u32,
                counter,
                value,
            })
        };
        process.counter_values = self.values.into_iter().filter_map(value).collect();
        process.spelling.joined_run = (!self.counters.is_empty()).then(|| run_id.into());
        process.counters = self.counters;
    }
}
