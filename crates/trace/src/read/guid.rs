//! Gives each process a guid of its own. The same input always gets the same one.

use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};

use rustc_hash::FxHasher;

use crate::{Context, Place, Process};

pub(super) fn assign(processes: &mut [Process], context: &Context) {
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

/// A UUID of version 8, which is for those with a layout of their own.
pub fn derive(identity: &impl Hash) -> String {
    let half = |seed| {
        let mut hasher = FxHasher::with_seed(seed);
        identity.hash(&mut hasher);
        hasher.finish()
    };
    let digits = format!("{:016x}{:016x}", half(1), half(2));
    let parts = [0..8, 8..12, 13..16, 17..20, 20..32].map(|range| &digits[range]);
    let [a, b, c, d, e] = parts;
    format!("{a}-{b}-8{c}-8{d}-{e}")
}
