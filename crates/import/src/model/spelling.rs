//! What is known of an input beyond its values: how a table of counters spelt them, so that `pivot`
//! can write it the same way, and how far the process can be taken for its file.

use std::collections::BTreeMap;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Spelling {
    /// By index into `agents`: `2`, `Agent 2` or `GPU 0`.
    pub agents: BTreeMap<u32, String>,
    /// Whether every value was written as an integer.
    pub has_only_integers: bool,
    /// The integers that an `f64` would round, by dispatch id and index into `counters`.
    pub long_integers: BTreeMap<(u64, u32), u64>,
    /// The pid is a number in the file's name, which the user may have chosen.
    pub is_pid_guessed: bool,
    /// It lost records that another input has too, or took counters from one.
    pub differs_from_its_file: bool,
    pub format: &'static str,
}
