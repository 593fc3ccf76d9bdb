//! The time and the bus bandwidth of collectives, and how much of that time is waiting.
//!
//! A collective's time is that of its kernel. No rank can finish before the last has begun, so of one
//! collective's kernels the shortest is taken for moving the data, and the rest of each for waiting.
//! That compares only durations, and so needs no common clock. A send and its receive count as a
//! collective of two ranks.

mod operation;
#[cfg(test)]
mod tests;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use hsaprof_model::{Catalog, Collective, Dispatch, Result, Text};
use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxBuildHasher, FxHashMap};
use serde::Serialize;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use self::operation::Direction;
use crate::spill::{Keyed, Spill};
use crate::words::share;

/// Past so many rows, sizes are rounded up to a power of two.
const MOST_ROWS: usize = 10_000;
/// No group or communicator has more members.
const MOST_TOGETHER: usize = 1 << 20;
const UNKNOWN_RANK: u32 = u32::MAX;

/// The calls of one operation and size, on all ranks together.
#[derive(Clone, Debug, Default, Serialize)]
pub struct CollectiveStats {
    pub operation: String,
    pub ranks: Option<u32>,
    /// Each rank's call counts.
    pub calls: u64,
    /// Of one call: the larger of what a rank gives and gets.
    pub bytes: Option<u64>,
    /// Those of `calls` that have no kernel, and so no part in the times.
    pub untimed: u64,
    pub total_ns: u64,
    /// Over all of that time, waiting included.
    pub bus_bytes_per_second: Option<f64>,
    /// Those of `calls` that were found on every rank that takes part. The rest is of these, and `None` without any.
    pub matched: u64,
    pub waiting_ns: Option<u64>,
    pub moving_ns: Option<u64>,
    pub moving_bus_bytes_per_second: Option<f64>,
    /// The rank, within the communicator, for which the others waited longest.
    pub last_rank: Option<u32>,
}

impl CollectiveStats {
    /// `None` if no call has a time.
    pub fn mean_ns(&self) -> Option<u64> {
        self.total_ns.checked_div(self.calls - self.untimed)
    }

    /// Of the time of the matched calls.
    pub fn waiting_share(&self) -> Option<f64> {
        let waiting_ns = self.waiting_ns?;
        Some(share(
            waiting_ns,
            waiting_ns.saturating_add(self.moving_ns?),
        ))
    }
}

/// One rank's part in one operation.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Call {
    correlation_id: u64,
    /// A hash of the run and the communicator's name, and of any sender and receiver.
    communicator: u64,
    /// From 1. 0 if the input has none.
    sequence: u64,
    /// Once it has its time, those that are moved in that time.
    bytes: u64,
    /// The time of its kernel, and its own part of that.
    kernel_ns: u64,
    ns: u64,
    row: u32,
    rank: u32,
}

impl Keyed for Call {
    type Key = u64;

    fn key(&self) -> u64 {
        self.correlation_id
    }
}

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct BySequence(Call);

impl Keyed for BySequence {
    type Key = (u64, u64);

    fn key(&self) -> Self::Key {
        (self.0.communicator, self.0.sequence)
    }
}

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Kernel {
    correlation_id: u64,
    ns: u64,
}

impl Keyed for Kernel {
    type Key = u64;

    fn key(&self) -> u64 {
        self.correlation_id
    }
}

/// The index of the operation's name, the ranks, and the bytes.
type RowKey = (usize, Option<u32>, Option<u64>);

#[derive(Default)]
struct Row {
    stats: CollectiveStats,
    timed_bytes: f64,
    matched_bytes: f64,
    /// How long the others waited for each rank.
    waited_for: BTreeMap<u32, u64>,
}

#[derive(Default)]
pub(crate) struct Collectives {
    operations: IndexSet<String, FxBuildHasher>,
    rows: IndexMap<RowKey, Row, FxBuildHasher>,
    timed: Spill<BySequence>,
    // The rest is of the process at hand.
    spellings: FxHashMap<Text, usize>,
    calls: Spill<Call>,
    kernels: Spill<Kernel>,
}

/// `amount` times `part` over `whole`, which is at least `part`.
fn part_of(amount: u64, part: u128, whole: u128) -> u64 {
    let product = u128::from(amount).saturating_mul(part);
    product.checked_div(whole).unwrap_or(0) as u64
}

/// Passes on each run of items that share a key.
fn for_each_group<T: Keyed>(
    items: Spill<T>,
    mut visit: impl FnMut(&[T]) -> Result<()>,
) -> Result<()> {
    let (sorted, mut group) = (items.sorted(), Vec::<T>::new());
    let mut reader = sorted.reader()?;
    while let Some(item) = reader.read()? {
        if group.last().is_some_and(|last| last.key() != item.key()) || group.len() == MOST_TOGETHER
        {
            visit(&group)?;
            group.clear();
        }
        group.push(item);
    }
    if group.is_empty() {
        Ok(())
    } else {
        visit(&group)
    }
}

impl Collectives {
    /// For a kernel that communicates.
    pub fn add_kernel(&mut self, dispatch: &Dispatch) -> Result<()> {
        match (dispatch.correlation_id, dispatch.span) {
            (correlation_id @ 1.., Some(span)) => self.kernels.push(Kernel {
                correlation_id,
                ns: span.duration_ns(),
            }),
            _ => Ok(()),
        }
    }

    pub fn add(&mut self, catalog: &Catalog, collective: &Collective) -> Result<()> {
        let operation = *self
            .spellings
            .entry(collective.operation)
            .or_insert_with(|| {
                let name = operation::name(&catalog.strings[collective.operation]);
                self.operations.insert_full(name.into()).0
            });
        let mut key = (operation, collective.ranks, collective.bytes);
        if self.rows.len() >= MOST_ROWS && !self.rows.contains_key(&key) {
            key.2 = key.2.and_then(u64::checked_next_power_of_two);
        }
        let entry = self.rows.entry(key);
        let row = entry.index() as u32;
        let stats = &mut entry.or_default().stats;
        (stats.calls, stats.untimed) = (stats.calls + 1, stats.untimed + 1);
        let (process, mut communicator) = (&catalog.process, DefaultHasher::new());
        (
            &process.run_id,
            process.pass,
            &catalog.strings[collective.communicator],
        )
            .hash(&mut communicator);
        let (rank, peer) = (collective.rank, collective.peer);
        match Direction::of(&self.operations[operation]) {
            Some(Direction::Out) => (rank, peer).hash(&mut communicator),
            Some(Direction::In) => (peer, rank).hash(&mut communicator),
            None => {}
        }
        self.calls.push(Call {
            correlation_id: collective.correlation_id,
            communicator: communicator.finish(),
            sequence: collective
                .sequence
                .map_or(0, |sequence| sequence.saturating_add(1)),
            bytes: collective.bytes.unwrap_or(0),
            kernel_ns: 0,
            ns: 0,
            row,
            rank: collective.rank.unwrap_or(UNKNOWN_RANK),
        })
    }

    /// Gives each call the time of its kernel. The calls of a group share one by their bytes.
    pub fn end_process(&mut self) -> Result<()> {
        self.spellings.clear();
        let kernels = std::mem::take(&mut self.kernels).sorted();
        let mut kernels = kernels.reader()?;
        let (mut next, mut counted) = (kernels.read()?, FxHashMap::<_, u64>::default());
        for_each_group(std::mem::take(&mut self.calls), |group| {
            let mut kernel_ns = None::<u64>;
            while let Some(kernel) = next.filter(|kernel| kernel.key() <= group[0].key()) {
                if kernel.key() == group[0].key() {
                    kernel_ns = Some(kernel_ns.unwrap_or(0).saturating_add(kernel.ns));
                }
                next = kernels.read()?;
            }
            let Some(kernel_ns) = kernel_ns else {
                return Ok(());
            };
            let weight = |call: &Call| u128::from(call.bytes.max(1));
            let all: u128 = group.iter().map(weight).sum();
            let [sent, received] = [Direction::Out, Direction::In].map(|direction| {
                let calls = group
                    .iter()
                    .filter(|call| self.direction(call) == Some(direction));
                calls.map(weight).sum::<u128>()
            });
            for &(mut call) in group {
                call.kernel_ns = kernel_ns;
                call.ns = part_of(kernel_ns, weight(&call), all);
                // Sends run beside receives, so neither has less bandwidth for the other's bytes.
                let opposite = match self.direction(&call) {
                    Some(Direction::Out) => received,
                    Some(Direction::In) => sent,
                    None => 0,
                };
                call.bytes = part_of(call.bytes, all - opposite, all);
                let row = &mut self.rows[call.row as usize];
                row.stats.untimed -= 1;
                row.stats.total_ns = row.stats.total_ns.saturating_add(call.ns);
                row.timed_bytes += call.bytes as f64;
                if call.sequence == 0 {
                    // The traces of a job's ranks start at the same step.
                    let count = counted.entry((call.communicator, call.rank)).or_default();
                    *count += 1;
                    call.sequence = *count;
                }
                self.timed.push(BySequence(call))?;
            }
            Ok(())
        })
    }

    fn key_of(&self, call: &Call) -> RowKey {
        self.rows.keys()[call.row as usize]
    }

    fn direction(&self, call: &Call) -> Option<Direction> {
        Direction::of(&self.operations[self.key_of(call).0])
    }

    /// Whether `calls` are one operation: a send and its receive, or the same from each rank.
    fn is_whole(&self, calls: &[BySequence]) -> bool {
        let BySequence(first) = &calls[0];
        let key @ (operation, ranks, bytes) = self.key_of(first);
        if let Some(direction) = self.direction(first) {
            return matches!(calls, [_, BySequence(other)]
                if self.direction(other) == Some(direction.opposite())
                    && self.key_of(other).2 == bytes
                    && ![first.rank, other.rank].contains(&UNKNOWN_RANK));
        }
        let has_own_sizes = self.operations[operation] == "AllToAllv";
        let is_alike = |BySequence(call): &BySequence| {
            let other = self.key_of(call);
            other == key || (has_own_sizes && (other.0, other.1) == (operation, ranks))
        };
        let mut members: Vec<u32> = calls.iter().map(|call| call.0.rank).collect();
        members.sort_unstable();
        ranks.is_some_and(|ranks| ranks > 1 && members.into_iter().eq(0..ranks))
            && calls.iter().all(is_alike)
    }

    /// Splits the time of one operation. It compares whole kernels, since the groups around a send
    /// and its receive may differ.
    fn split(&mut self, calls: &[BySequence]) {
        let kernels = calls.iter().map(|call| (call.0.kernel_ns, call.0.rank));
        let Some((shortest_ns, last_rank)) = kernels.min() else {
            return;
        };
        for BySequence(call) in calls {
            let moving_ns = part_of(call.ns, shortest_ns.into(), call.kernel_ns.into());
            let (row, waiting_ns) = (&mut self.rows[call.row as usize], call.ns - moving_ns);
            row.stats.matched += 1;
            row.matched_bytes += call.bytes as f64;
            let sums = [
                (row.stats.moving_ns.get_or_insert(0), moving_ns),
                (row.stats.waiting_ns.get_or_insert(0), waiting_ns),
                (row.waited_for.entry(last_rank).or_default(), waiting_ns),
            ];
            sums.into_iter()
                .for_each(|(sum, ns)| *sum = sum.saturating_add(ns));
        }
    }

    /// Once all processes have ended. It fails if the calls cannot be read back from the disk.
    pub fn match_ranks(&mut self) -> Result<()> {
        for_each_group(std::mem::take(&mut self.timed), |calls| {
            if self.is_whole(calls) {
                self.split(calls);
            }
            Ok(())
        })
    }

    /// Largest total first.
    pub fn finish(self) -> Vec<CollectiveStats> {
        let describe = |((operation, ranks, bytes), row): (RowKey, Row)| {
            let operation = self.operations[operation].clone();
            let factor = bytes.and(operation::bus_factor(&operation, ranks));
            let rate = |bytes: f64, ns: u64| {
                factor
                    .filter(|_| ns > 0)
                    .map(|factor| 1e9 * factor * bytes / ns as f64)
            };
            let waits = row.waited_for.into_iter().filter(|&(_, ns)| ns > 0);
            CollectiveStats {
                bus_bytes_per_second: rate(row.timed_bytes, row.stats.total_ns),
                moving_bus_bytes_per_second: rate(
                    row.matched_bytes,
                    row.stats.moving_ns.unwrap_or(0),
                ),
                last_rank: waits.max_by_key(|&(_, ns)| ns).map(|(rank, _)| rank),
                operation,
                ranks,
                bytes,
                ..row.stats
            }
        };
        let mut rows: Vec<_> = self.rows.into_iter().map(describe).collect();
        rows.sort_by_key(|row| Reverse(row.total_ns));
        rows
    }
}
