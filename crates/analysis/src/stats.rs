//! What `hsaprof stats` tells. The fields are the keys of its JSON.

use std::collections::{BTreeMap, BTreeSet};

use hsaprof_model::{Agent, Span};
use serde::{Serialize, Serializer};

use crate::call_tree::CallTree;
use crate::collectives::CollectiveStats;
use crate::counters::CounterStats;
use crate::durations::TimeStats;
use crate::explain::{CodeTable, SampleTable};
use crate::findings::{Finding, Unchecked};
use crate::gpu_time::GpuTime;
use crate::graphs::GraphStats;
use crate::groups::{Group, GroupBy, NestedRange};
use crate::kernels::KernelTable;
use crate::lines::Caller;
use crate::ranks::{JobStats, RankSpread, RankStats};
use crate::steps::Steps;
use crate::tracing::TracingStats;

#[derive(Debug, Default, Serialize)]
pub struct Stats {
    /// False if a process ended without closing its capture, still runs, ran kernels that could
    /// not be counted, or its file is damaged. Also if a rank has no capture.
    pub complete: bool,
    pub simulated: bool,
    pub processes: u64,
    /// Processes that still run.
    pub running: u64,
    /// Processes that died without closing their captures.
    pub died: u64,
    /// The products and architectures of the GPUs that the processes could see.
    pub gpus: BTreeSet<String>,
    pub rocm_versions: BTreeSet<String>,
    pub queues: u64,
    /// `dispatches + unfinished.len() + dropped + filtered + missing`.
    pub seen: u64,
    /// Recorded, and not unfinished.
    pub dispatches: u64,
    /// Those of `dispatches` that the input has no times for, as in many counter runs.
    pub untimed: u64,
    /// Those of `dispatches` that a flight recorder has kept only in the totals of `kernels`.
    pub aged_out: u64,
    pub dropped: u64,
    /// Submitted while collection was paused.
    pub filtered: u64,
    /// In a part of a file that is cut off or damaged.
    pub missing: u64,
    /// Packets that may have run kernels which are not among those seen.
    pub unseen_packets: u64,
    /// Dispatches whose times were moved so that they do not begin before they were submitted.
    pub shifted: u64,
    /// Dispatches whose start lay after their end.
    pub adjusted: u64,
    /// By process, oldest first.
    pub unfinished: Vec<Unfinished>,
    /// By process and thread, outermost first.
    pub open_ranges: Vec<OpenRange>,
    pub steps: Option<Steps>,
    /// Largest total first.
    pub kernels: Vec<KernelStats>,
    /// For each key that was asked for, largest total first. JSON has one list, for its one key.
    #[serde(
        skip_serializing_if = "BTreeMap::is_empty",
        serialize_with = "one_list"
    )]
    pub groups: BTreeMap<GroupBy, Vec<Group>>,
    /// The GPU time of ranges. Each is followed by those within it.
    pub nested_ranges: Vec<NestedRange>,
    /// These two have the largest total first.
    pub graphs: Vec<GraphStats>,
    pub collectives: Vec<CollectiveStats>,
    /// Empty unless it was asked for.
    #[serde(skip)]
    pub call_tree: CallTree,
    /// Empty unless the processes have ranks.
    pub ranks: Vec<RankStats>,
    /// Empty unless the input gives their sizes.
    pub jobs: Vec<JobStats>,
    /// Of the time in all kernels, if there are several ranks.
    pub spread: Option<RankSpread>,
    #[serde(flatten)]
    pub tracing: TracingStats,
    pub gpu_time: Vec<GpuTime>,
    /// Largest saving first.
    pub findings: Vec<Finding>,
    /// The limits that the analyses reached.
    pub finding_limits: Vec<String>,
    pub unchecked: Vec<Unchecked>,
    pub warnings: Vec<String>,
    #[serde(skip)]
    pub table: KernelTable,
    #[serde(skip)]
    pub code: CodeTable,
    #[serde(skip)]
    pub samples: SampleTable,
    /// The processes that ran kernels, once for each GPU that they used.
    #[serde(skip)]
    pub used_gpus: Vec<UsedGpu>,
}

fn one_list<S: Serializer>(
    groups: &BTreeMap<GroupBy, Vec<Group>>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(groups.values().flatten())
}

#[derive(Debug)]
pub struct UsedGpu {
    pub hostname: String,
    /// `None` if the input does not name it.
    pub agent: Option<Agent>,
    /// From its first timed kernel to its last.
    pub span: Option<Span>,
}

/// A kernel that was submitted, and not seen to complete.
#[derive(Debug, Serialize)]
pub struct Unfinished {
    pub name: String,
    pub hostname: String,
    pub rank: Option<u32>,
    pub pid: u32,
    pub queue_id: u64,
    pub dispatch_id: u64,
    /// That launched it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<String>,
}

/// A range that had not ended when its process died or was read.
#[derive(Debug, Serialize)]
pub struct OpenRange {
    pub name: String,
    pub hostname: String,
    pub rank: Option<u32>,
    pub pid: u32,
    pub thread_id: u32,
    pub start_ns: u64,
}

#[derive(Debug, Serialize)]
pub struct KernelStats {
    #[serde(flatten)]
    pub times: TimeStats,
    /// No other kernel of the input has it.
    #[serde(skip)]
    pub short_name: String,
    pub counters: Vec<CounterStats>,
    /// The lines of the user's code that have the most of its time, where stacks were recorded.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub callers: Vec<Caller>,
    pub spread: Option<RankSpread>,
    /// That of its name in the kernel table.
    #[serde(skip)]
    pub index: u32,
}
