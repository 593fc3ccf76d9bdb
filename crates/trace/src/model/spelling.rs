//! What a table of counters says beyond its values, so that `pivot` can write it the same way.

use std::collections::BTreeMap;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Spelling {
    /// By index into `agents`: `2`, `Agent 2` or `GPU 0`.
    pub agents: BTreeMap<u32, String>,
    /// Whether every value was written as an integer.
    pub has_only_integers: bool,
    /// The integers that an `f64` would round, by dispatch id and index into `counters`.
    pub long_integers: BTreeMap<(u64, u32), u64>,
}
