//! The arrows of the timeline, and their ids.

use hsaprof_import::list::SpooledList;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::table::Track;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Flow {
    pub(super) from: (Track, u64),
    pub(super) to: (Track, u64),
}

impl Flow {
    /// Times are microseconds. An arrow never points backwards.
    pub(super) fn new(from: Track, from_us: u64, to: Track, to_us: u64) -> Self {
        Self {
            from: (from, from_us.min(to_us)),
            to: (to, to_us),
        }
    }
}

/// Arrows with one kind of source and one lane for their targets.
#[derive(Default)]
pub(super) struct Group {
    pub(super) flows: SpooledList<Flow>,
    /// How many records could have been a source. So many ids are set aside.
    pub(super) candidates: usize,
}

pub(super) type Groups<K> = IndexMap<K, Group>;

/// Each arrow with its id.
pub(super) fn numbered(groups: &[Group]) -> impl Iterator<Item = (u64, Flow)> {
    let mut next = 0;
    groups.iter().flat_map(move |group| {
        let first = next;
        next += group.candidates.max(group.flows.len()) as u64;
        (first..).zip(group.flows.iter())
    })
}
