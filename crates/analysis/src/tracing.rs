//! What a trace holds besides kernels: calls, ranges, copies and memory.

use std::collections::BTreeMap;

use hsaprof_model::{
    AgentIndex, Allocation, AllocationKind, AllocationLevel, Catalog, MemoryCopy, MemoryUse,
    Outcome, Region, RegionKind, Result, Statistic, Subject, Text,
};
use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};
use serde::Serialize;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::durations::{self, Durations, MOST_VALUES_IN_A_TABLE, TimeStats};
use crate::lines::{ByLine, Line, LineId, Lines};
use crate::spill::{Keyed, SortedSpill, Spill};

/// Programs put counters in the text of markers. Beyond this many names, a table has one more row.
const MOST_NAMES: usize = 10_000;
const MOST_HOLDERS: usize = 10;
const FURTHER_NAMES: &str = "(all further names)";

/// An agent, as one process knows it.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Device {
    pub hostname: String,
    pub pid: u32,
    /// Such as `GPU 0`.
    pub agent: String,
}

impl Device {
    pub(crate) fn new(catalog: &Catalog, agent: Option<u32>) -> Self {
        let agent = catalog.agent(agent);
        Self {
            hostname: catalog.process.hostname.clone(),
            pid: catalog.process.pid,
            agent: agent.map_or("GPU".into(), |agent| agent.label(AgentIndex::TypeRelative)),
        }
    }
}

/// Its fields are keys of `hsaprof stats --json`. Lists by name have the largest total first.
#[derive(Debug, Default, Serialize)]
pub struct TracingStats {
    pub hip_calls: Vec<TimeStats>,
    pub hsa_calls: Vec<TimeStats>,
    /// Of other libraries.
    pub other_calls: Vec<TimeStats>,
    /// Ranges, and marks, which are `untimed`.
    pub ranges: Vec<TimeStats>,
    pub copies: Vec<CopyStats>,
    pub memory: Vec<MemoryStats>,
    pub scratch: Vec<ScratchStats>,
    /// Calls, markers, copies and allocations that have no record.
    pub dropped_events: u64,
    /// Whether a process may have made copies that have no record.
    #[serde(skip)]
    pub may_lack_copies: bool,
}

impl TracingStats {
    pub fn has_calls(&self) -> bool {
        self.hip_calls.len() + self.hsa_calls.len() + self.other_calls.len() > 0
    }

    /// Whether anything but kernels was recorded.
    pub fn has_events(&self) -> bool {
        self.has_calls()
            || self.ranges.len() + self.copies.len() + self.memory.len() + self.scratch.len() > 0
    }
}

#[derive(Debug, Serialize)]
pub struct CopyStats {
    /// As the input names it, such as `MEMORY_COPY_HOST_TO_DEVICE`.
    pub direction: String,
    pub copies: u64,
    pub total_ns: u64,
    /// `None` if the input has no sizes.
    pub bytes: Option<u64>,
    /// Over the copies that have both a size and a time.
    pub bytes_per_second: Option<f64>,
    #[serde(skip)]
    pub times: TimeStats,
}

#[derive(Debug, Serialize)]
pub struct MemoryStats {
    #[serde(flatten)]
    pub device: Device,
    pub allocations: u64,
    pub frees: u64,
    pub peak_bytes: u64,
    pub unfreed_bytes: u64,
    /// The lines that had allocated the most of the peak, where stacks were recorded.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub peak_holders: Vec<Holder>,
}

#[derive(Debug, Serialize)]
pub struct Holder {
    #[serde(flatten)]
    pub line: Line,
    pub bytes: u64,
}

#[derive(Debug, Default, Serialize)]
pub struct ScratchStats {
    #[serde(flatten)]
    pub device: Device,
    pub allocations: u64,
    pub largest_bytes: u64,
    /// Spent on allocating and freeing it.
    pub total_ns: u64,
}

/// The tables by name, as indices.
#[derive(Clone, Copy)]
enum Domain {
    Hip,
    Hsa,
    Other,
    Markers,
}

impl Domain {
    fn of(category: &str) -> Self {
        match category.split('_').next() {
            Some("HIP") => Self::Hip,
            Some("HSA") => Self::Hsa,
            Some("MARKER") => Self::Markers,
            _ => Self::Other,
        }
    }
}

#[derive(Default)]
struct NamedDurations(IndexMap<String, Durations, FxBuildHasher>);

impl NamedDurations {
    fn row(&mut self, name: &str) -> usize {
        self.0.get_index_of(name).unwrap_or_else(|| {
            let name = if self.0.len() < MOST_NAMES {
                name
            } else {
                FURTHER_NAMES
            };
            let known = self.0.get_index_of(name);
            known.unwrap_or_else(|| self.0.insert_full(name.into(), Durations::default()).0)
        })
    }

    fn finish(self) -> Vec<TimeStats> {
        let rows = self.0.into_iter();
        let mut rows: Vec<_> = rows
            .map(|(name, durations)| durations.summarise(name))
            .collect();
        rows.sort_by(TimeStats::order);
        rows
    }
}

#[derive(Default)]
struct CopyTally {
    durations: Durations,
    bytes: Option<u64>,
    /// Of the copies that have both a size and a time.
    timed_bytes: f64,
    timed_ns: f64,
}

/// An allocation or a free that is not of scratch.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct MemoryChange {
    time_ns: u64,
    address: u64,
    bytes: u64,
    agent: u32,
    frees: u8,
    allocates: u8,
    /// The largest number if it has none.
    line: LineId,
}

impl Keyed for MemoryChange {
    type Key = u64;

    fn key(&self) -> u64 {
        self.time_ns
    }
}

/// Adds processes up, one after the other.
#[derive(Default)]
pub(crate) struct TracingTables {
    done: TracingStats,
    by_name: [NamedDurations; 4],
    copies: IndexMap<String, CopyTally, FxBuildHasher>,
    // The rest is of the process at hand.
    /// By category and name.
    rows_of_calls: FxHashMap<(Text, Text), (Domain, usize)>,
    memory_changes: Spill<MemoryChange>,
    scratch: BTreeMap<Option<u32>, ScratchStats>,
    has_copies: bool,
    has_lines: bool,
}

impl TracingTables {
    pub fn add_region(&mut self, catalog: &Catalog, region: &Region) {
        let durations = match region.kind {
            RegionKind::Call => self.function(catalog, region.category, region.name),
            RegionKind::Marker => {
                let table = &mut self.by_name[Domain::Markers as usize];
                let row = table.row(catalog.title(region));
                &mut table.0[row]
            }
            RegionKind::Operator | RegionKind::PythonCall => return,
        };
        match region.span.duration_ns() {
            ns if ns == 0 || region.unfinished => durations.add_untimed(),
            ns => durations.add(ns),
        }
    }

    fn function(&mut self, catalog: &Catalog, category: Text, name: Text) -> &mut Durations {
        let (domain, row) = *self
            .rows_of_calls
            .entry((category, name))
            .or_insert_with(|| {
                let domain = Domain::of(&catalog.strings[category]);
                (
                    domain,
                    self.by_name[domain as usize].row(&catalog.strings[name]),
                )
            });
        &mut self.by_name[domain as usize].0[row]
    }

    fn copies_named(&mut self, name: &str) -> &mut CopyTally {
        let known = self.copies.get_index_of(name);
        let row =
            known.unwrap_or_else(|| self.copies.insert_full(name.into(), CopyTally::default()).0);
        &mut self.copies[row]
    }

    pub fn add_copy(&mut self, catalog: &Catalog, copy: &MemoryCopy) {
        self.has_copies = true;
        let (tally, ns) = (
            self.copies_named(&catalog.strings[copy.name]),
            copy.span.duration_ns(),
        );
        tally.durations.add(ns);
        // rocpd has 0 for a size that is not known.
        if let Some(bytes @ 1..) = copy.bytes {
            tally.bytes = Some(tally.bytes.unwrap_or(0).saturating_add(bytes));
            if ns > 0 {
                tally.timed_bytes += bytes as f64;
                tally.timed_ns += ns as f64;
            }
        }
    }

    /// It passes over those of kernels.
    pub fn add_statistic(&mut self, catalog: &Catalog, statistic: &Statistic) {
        let durations = match statistic.subject {
            Subject::Region { category, name } => self.function(catalog, category, name),
            Subject::Copy(name) => &mut self.copies_named(&catalog.strings[name]).durations,
            Subject::Kernel(_) => return,
        };
        durations.add_statistic(statistic);
    }

    pub fn add_allocation(&mut self, allocation: &Allocation, line: Option<LineId>) -> Result<()> {
        let allocates = matches!(
            allocation.kind,
            AllocationKind::Allocate | AllocationKind::Reallocate
        );
        if allocation.level == AllocationLevel::Scratch {
            let scratch = self.scratch.entry(allocation.agent).or_default();
            scratch.allocations += u64::from(allocates);
            scratch.largest_bytes = scratch.largest_bytes.max(allocation.bytes);
            scratch.total_ns = scratch
                .total_ns
                .saturating_add(allocation.span.duration_ns());
            return Ok(());
        }
        self.has_lines |= line.is_some();
        self.memory_changes.push(MemoryChange {
            line: line.unwrap_or(LineId::MAX),
            // An address is free again from some time within its free.
            time_ns: match allocation.kind {
                AllocationKind::Free => allocation.span.start_ns,
                _ => allocation.span.end_ns,
            },
            address: allocation.address,
            bytes: allocation.bytes,
            agent: allocation.agent.unwrap_or(0),
            frees: (allocation.kind != AllocationKind::Allocate).into(),
            allocates: (allocates && allocation.agent.is_some()).into(),
        })
    }

    /// Call it now and then.
    pub fn limit_memory(&mut self) {
        let rows = self
            .by_name
            .iter_mut()
            .flat_map(|table| table.0.values_mut());
        durations::fit(rows, MOST_VALUES_IN_A_TABLE);
    }

    pub fn end_process(
        &mut self,
        catalog: &Catalog,
        outcome: &Outcome,
        lines: &Lines,
    ) -> Result<()> {
        self.rows_of_calls.clear();
        let changes = std::mem::take(&mut self.memory_changes).sorted();
        let mut holders = BTreeMap::new();
        if std::mem::take(&mut self.has_lines) {
            holders = peak_holders(&changes)?;
        }
        let holder = |(line, bytes)| Holder {
            line: lines.get(line).clone(),
            bytes,
        };
        let memory = outcome
            .memory
            .clone()
            .map_or_else(|| memory_use(&changes), Ok)?;
        let done = &mut self.done;
        done.memory.extend(memory.into_iter().map(|used| {
            MemoryStats {
                device: Device::new(catalog, Some(used.agent)),
                allocations: used.allocations,
                frees: used.frees,
                peak_bytes: used.peak_bytes,
                unfreed_bytes: used.unfreed_bytes,
                peak_holders: holders
                    .get(&used.agent)
                    .into_iter()
                    .flat_map(ByLine::largest)
                    .take(MOST_HOLDERS)
                    .map(holder)
                    .collect(),
            }
        }));
        for (agent, scratch) in std::mem::take(&mut self.scratch) {
            let device = Device::new(catalog, agent);
            done.scratch.push(ScratchStats { device, ..scratch });
        }
        done.dropped_events = done.dropped_events.saturating_add(outcome.dropped_events);
        done.may_lack_copies |= !std::mem::take(&mut self.has_copies) && !outcome.has_all_copies;
        Ok(())
    }

    pub fn finish(self) -> TracingStats {
        let summarise = |(direction, tally): (String, CopyTally)| CopyStats {
            times: tally.durations.summarise(direction.clone()),
            direction,
            copies: tally.durations.calls(),
            total_ns: tally.durations.timed().ns,
            bytes: tally.bytes,
            bytes_per_second: (tally.timed_ns > 0.0)
                .then(|| 1e9 * tally.timed_bytes / tally.timed_ns),
        };
        let mut copies: Vec<_> = self.copies.into_iter().map(summarise).collect();
        copies.sort_by(|a, b| a.times.order(&b.times));
        let [hip_calls, hsa_calls, other_calls, ranges] = self.by_name.map(NamedDurations::finish);
        TracingStats {
            hip_calls,
            hsa_calls,
            other_calls,
            ranges,
            copies,
            ..self.done
        }
    }
}

/// Calls `visit` after each allocation, with its agent's totals and all allocations that are live.
/// AMD's frees have neither a size nor an agent, so each is matched by its address.
fn replay(
    changes: &SortedSpill<MemoryChange>,
    mut visit: impl FnMut(&MemoryUse, &FxHashMap<u64, MemoryChange>),
) -> Result<Vec<MemoryUse>> {
    let (mut live, mut by_agent) = (
        FxHashMap::<u64, MemoryChange>::default(),
        BTreeMap::<u32, MemoryUse>::new(),
    );
    changes.for_each(|change| {
        if change.frees != 0
            && let Some(freed) = live.remove(&change.address)
        {
            let used = by_agent.entry(freed.agent).or_default();
            used.frees += 1;
            used.unfreed_bytes = used.unfreed_bytes.saturating_sub(freed.bytes);
        }
        if change.allocates != 0 {
            live.insert(change.address, *change);
            let used = by_agent.entry(change.agent).or_default();
            used.agent = change.agent;
            used.allocations += 1;
            used.unfreed_bytes = used.unfreed_bytes.saturating_add(change.bytes);
            used.peak_bytes = used.peak_bytes.max(used.unfreed_bytes);
            visit(used, &live);
        }
    })?;
    Ok(by_agent.into_values().collect())
}

fn memory_use(changes: &SortedSpill<MemoryChange>) -> Result<Vec<MemoryUse>> {
    replay(changes, |_, _| {})
}

/// For each agent, the bytes that each line held when it first reached its peak.
fn peak_holders(changes: &SortedSpill<MemoryChange>) -> Result<BTreeMap<u32, ByLine>> {
    let peaks = memory_use(changes)?
        .into_iter()
        .map(|used| (used.agent, used.peak_bytes));
    let (mut peaks, mut holders): (BTreeMap<_, _>, _) =
        (peaks.collect(), BTreeMap::<u32, ByLine>::new());
    replay(changes, |used, live| {
        if peaks.get(&used.agent) == Some(&used.unfreed_bytes) {
            peaks.remove(&used.agent);
            for block in live.values().filter(|block| block.agent == used.agent) {
                let line = Some(block.line).filter(|&line| line != LineId::MAX);
                holders
                    .entry(used.agent)
                    .or_default()
                    .add(line, block.bytes);
            }
        }
    })?;
    Ok(holders)
}
