//! What is worth trying, and how much it could save.
//!
//! `gpu` reduces each process to a `GpuProfile` for each GPU that it used. The `rules` see only
//! those. Where a process has steps, they describe its steady state.

mod gpu;
mod idle;
mod rules;
#[cfg(test)]
mod tests;
mod timeline;

use std::cmp::Reverse;
use std::collections::BTreeMap;

pub(crate) use gpu::{EndedProcess, GpuProfile, GpuProfiler};
use serde::Serialize;

use crate::explain::Explainer;
use crate::lines::{Lines, name_lines};
use crate::short_names::KernelNames;
use crate::stats::{KernelStats, Stats};
use crate::steps::{StepSource, Steps};
use crate::tracing::TracingStats;
use crate::words::{number, share};

const MOST_FINDINGS: usize = 20;

/// Its fields are the keys of an entry of `findings` in `hsaprof stats --json`. The sentences hold
/// the user's text, such as names of kernels: escape them.
#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    pub kind: FindingKind,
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
    /// The line of the user's code that has the most part in it, where stacks were recorded.
    pub line: Option<String>,
    pub simulated: bool,
    /// The process in which it matters most.
    pub hostname: String,
    pub pid: u32,
    /// [`hsaprof_model::Process::guid`].
    #[serde(skip)]
    pub guid: String,
    /// The start and end of its clearest case, on the clock of the input.
    pub example_ns: Option<[u64; 2]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum FindingKind {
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
    BusyUnit,
    Latency,
    LastRound,
    BankConflicts,
    Uncoalesced,
    Divergence,
    Spills,
    LocalArray,
    StrayFp64,
    EmulatedAtomics,
    NarrowLoads,
}

/// Checks that the input has no data for.
#[derive(Clone, Debug, Serialize)]
pub struct Unchecked {
    pub checks: &'static str,
    /// The flags of `hsaprof run` that record the data. Empty if it always does.
    pub flags: &'static str,
}

/// Largest saving first. Adds a sentence to `limits` if some are left out.
pub(crate) fn find(
    gpus: &[GpuProfile],
    stats: &Stats,
    names: &KernelNames,
    lines: &Lines,
    limits: &mut Vec<String>,
) -> Vec<Finding> {
    let mut alike = BTreeMap::<_, Vec<Finding>>::new();
    let table = &stats.table;
    let explainer = &Explainer::new(table, &stats.code, None);
    for finding in rules::apply(&rules::Profiles {
        gpus,
        table,
        names,
        lines,
        explainer,
    }) {
        let key = (finding.kind, finding.kernel.clone());
        alike.entry(key).or_default().push(finding);
    }
    let mut findings: Vec<_> = alike.into_values().filter_map(largest).collect();
    findings.sort_by_key(|finding| Reverse(finding.saving_ns));
    if let rest @ 1.. = findings.len().saturating_sub(MOST_FINDINGS) {
        findings.truncate(MOST_FINDINGS);
        limits.push(format!("the smallest {rest} findings are left out"));
    }
    findings
}

/// Tells each finding about one kernel where that is launched.
pub(crate) fn name_callers(findings: &mut [Finding], kernels: &[KernelStats]) {
    for finding in findings {
        let mut kernels = kernels.iter();
        let Some(kernel) =
            kernels.find(|kernel| finding.kernel.as_ref() == Some(&kernel.times.name))
        else {
            continue;
        };
        let shares = kernel.callers.iter().map(|caller| {
            (
                &*caller.line.short,
                share(caller.total_ns, kernel.times.total_ns),
            )
        });
        finding
            .evidence
            .extend(name_lines(shares).map(|lines| format!("It is launched from {lines}.")));
        finding.line = kernel
            .callers
            .first()
            .map(|caller| caller.line.line.clone());
    }
}

/// The ranks of a job tend to have the same faults, which are told once.
fn largest(alike: Vec<Finding>) -> Option<Finding> {
    let others = match alike.len() as u64 - 1 {
        0 => None,
        1 => Some("1 other GPU or process".into()),
        others => Some(format!("{} other GPUs or processes", number(others))),
    };
    let mut finding = alike
        .into_iter()
        .rev()
        .max_by_key(|finding| finding.saving_ns)?;
    finding
        .evidence
        .extend(others.map(|others| format!("The same holds for {others}.")));
    Some(finding)
}

pub(crate) fn unchecked(
    gpus: &[GpuProfile],
    tracing: &TracingStats,
    steps: Option<&Steps>,
) -> Vec<Unchecked> {
    if gpus.is_empty() {
        return Vec::new();
    }
    let any = |has: fn(&GpuProfile) -> bool| gpus.iter().any(has);
    let cases = [
        (
            !any(|gpu| gpu.kernel_ns > 0),
            "anything that needs the time of each kernel",
            "",
        ),
        (
            !any(|gpu| gpu.architecture().is_some()),
            "occupancy and grids, for want of a known GPU",
            "",
        ),
        (
            tracing.ranges.is_empty()
                && steps.is_some_and(|steps| steps.slowest.source == StepSource::Repetition),
            "whether ranges mark the steps",
            "--marker-trace",
        ),
        (
            !tracing.has_calls(),
            "what the host does in gaps",
            "--hip-trace",
        ),
        (
            tracing.may_lack_copies && tracing.copies.is_empty(),
            "copies",
            "--memory-copy-trace",
        ),
        (
            !any(|gpu| gpu.has_counters),
            "what limits each kernel",
            "--explain",
        ),
    ];
    let lacking = cases.into_iter().filter(|&(lacks_data, ..)| lacks_data);
    lacking
        .map(|(_, checks, flags)| Unchecked { checks, flags })
        .collect()
}
