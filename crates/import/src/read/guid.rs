//! Gives each process a guid of its own. The same input always gets the same one.

use std::collections::BTreeMap;

pub(crate) use hsaprof_model::guid::derive;

use crate::{Context, Place, Process};

pub(crate) fn assign(processes: &mut [Process], context: &Context) {
    let mut taken = BTreeMap::new();
    for process in processes {
        if let Some(first) = taken.get(&process.guid).filter(|&it| *it != process.source) {
            let cause =
                format!("it has the guid of {first:?} but other records, so it gets a new one");
            context.warn(&process.source, Place::Whole, cause);
        }
        while process.guid.is_empty() || taken.contains_key(&process.guid) {
            let counts = [process.dispatches.len(), process.counter_values.len()];
            let first = process.spans().next();
            let counters = Vec::from_iter(process.counters.iter().map(|it| &it.name));
            let who = (&process.guid, &process.hostname, process.pid);
            process.guid = derive(&(who, counts, first, counters));
        }
        taken.insert(process.guid.clone(), process.source.clone());
    }
}
