//! What is worth trying, and how much it could save. `docs/analysis.md` has the rules.
//!
//! `from_capture` and `from_process` reduce each process to a `Gpu` of bounded size for each GPU
//! that it used. The `rules` see only those.

mod from_capture;
mod from_process;
mod gpu;
pub(crate) mod hardware;
mod host;
mod idle;
mod longest;
mod rules;
#[cfg(test)]
mod tests;
mod text;
mod timeline;
mod words;

use std::collections::{BTreeMap, BTreeSet};

use gpu::{Gpu, Recording};
use rustc_hash::FxHashMap;
use serde::Serialize;
pub(crate) use text::text;

const MOST_FINDINGS: usize = 20;

/// Its fields are the keys of an entry of `findings` in `hsaprof stats --json`. The sentences hold
/// the user's text, such as names of kernels: escape them.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Finding {
    pub kind: Kind,
    pub title: String,
    /// The most that the advice could save, on one GPU. The bounds of two findings can overlap.
    pub saving_ns: u64,
    /// What would have to hold for all of that to be saved.
    pub assumption: String,
    pub evidence: Vec<String>,
    /// What to try.
    pub advice: String,
    /// The full name, if it is about one kernel.
    pub kernel: Option<String>,
    pub simulated: bool,
    /// The process in which it matters most.
    pub hostname: String,
    pub pid: u32,
    /// The start and end of its clearest case, on the clock of the input.
    pub example_ns: Option<[u64; 2]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Kind {
    Idle,
    StartUp,
    LaunchBound,
    Occupancy,
    PartialWaves,
    Scratch,
    SmallGrid,
    SlowCopies,
    TinyCopies,
    CopyBound,
    Communication,
    LaggingRank,
    Bandwidth,
    CacheMisses,
}

/// Takes processes in, one after the other.
#[derive(Default)]
pub(crate) struct Collector {
    names: Names,
    /// Of the capture at hand.
    stream: from_capture::Stream,
    gpus: Vec<Gpu>,
    limits: BTreeSet<&'static str>,
}

/// Numbers the names of kernels.
#[derive(Default)]
struct Names(FxHashMap<String, u32>);

impl Names {
    fn id(&mut self, name: String) -> u32 {
        let next = self.0.len() as u32;
        *self.0.entry(name).or_insert(next)
    }

    fn into_list(self) -> Vec<String> {
        let by_id = BTreeMap::from_iter(self.0.into_iter().map(|(name, id)| (id, name)));
        by_id.into_values().collect()
    }
}

impl Collector {
    fn end(&mut self, recording: Recording, describe: impl Fn(u32) -> gpu::Identity) {
        (self.gpus).extend(recording.finish(describe, &mut self.limits));
    }

    /// The findings, largest saving first, and a sentence for each thing that was not examined.
    pub(crate) fn finish(self) -> (Vec<Finding>, Vec<String>) {
        let run = rules::Run::new(self.gpus, self.names.into_list());
        let mut alike = BTreeMap::<_, Vec<Finding>>::new();
        for finding in rules::apply(&run) {
            let key = (finding.kind, finding.kernel.clone());
            alike.entry(key).or_default().push(finding);
        }
        let mut findings = Vec::from_iter(alike.into_values().filter_map(largest));
        findings.sort_by_key(|it| std::cmp::Reverse(it.saving_ns));
        let mut limits = Vec::from_iter(self.limits.into_iter().map(String::from));
        if let rest @ 1.. = findings.len().saturating_sub(MOST_FINDINGS) {
            findings.truncate(MOST_FINDINGS);
            limits.push(format!("the smallest {rest} findings are left out"));
        }
        (findings, limits)
    }
}

/// The ranks of a job tend to have the same faults, which are told once.
fn largest(alike: Vec<Finding>) -> Option<Finding> {
    let others = alike.len() as u64 - 1;
    let mut finding = alike.into_iter().rev().max_by_key(|it| it.saving_ns)?;
    if others > 0 {
        let others = words::count(others, "other GPU or process", "other GPUs or processes");
        (finding.evidence).push(format!("The same holds for {others}."));
    }
    Some(finding)
}
