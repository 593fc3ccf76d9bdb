//! Finds the call that caused each operation and copy, and the marker range around that call.

use std::cmp::Reverse;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Call, Log, Operation, OperationKind, Range, RangeKind};
use hsaprof_model::{Span, Strings, Text};

pub(super) fn link(log: &mut Log) {
    let mut operations = log.operations.take();
    if let Some(operations) = &mut operations {
        if log.is_old() {
            link_by_position(operations, log.hip(), &log.strings)
        } else {
            link_by_id(operations, log.hip())
        }
        let nests = Nests::new(log.ranges());
        for operation in operations {
            let Some(call) = log.call_of(operation) else {
                continue;
            };
            operation.pid = Some(call.pid);
            operation.range = nests.around(call).unwrap_or_default();
            let name = &log.strings[operation.name];
            let sounds_like_copy = || {
                ["Memcpy", "Copy", "Fill"]
                    .iter()
                    .any(|word| name.contains(word))
            };
            if operation.name == call.kernel {
                operation.kind = OperationKind::Kernel;
            } else if call.copies(&log.strings) && sounds_like_copy() {
                operation.kind = OperationKind::Copy;
            }
        }
    }
    log.operations = operations;
    link_copies(log);
}

fn link_by_id(operations: &mut [Operation], calls: &[Call]) {
    let key = |(position, call): (usize, &Call)| ((Some(call.pid), call.id), position);
    let positions: FxHashMap<_, _> = calls.iter().enumerate().map(key).collect();
    for operation in operations {
        operation.owner = positions.get(&(operation.pid, operation.id)).copied();
    }
}

/// Calls of ROCm 2.9 have no id. An operation's id is its call's line number only if one thread
/// was traced from start to end; otherwise calls and operations of a kind are paired in order.
fn link_by_position(operations: &mut [Operation], calls: &[Call], strings: &Strings) {
    let fits = |call: &Call, kind| match kind {
        OperationKind::Kernel => strings[call.name].contains("Launch") || !call.kernel.is_empty(),
        OperationKind::Copy => call.copies(strings),
        OperationKind::Barrier => ["Synchronize", "Event"]
            .iter()
            .any(|word| strings[call.name].contains(word)),
    };
    let line_of = |operation: &Operation| {
        let line = usize::try_from(operation.id).ok()?.checked_sub(1)?;
        let call = calls.get(line)?;
        // Any call may need a barrier.
        (operation.kind == OperationKind::Barrier || fits(call, operation.kind)).then_some(line)
    };
    let mut ids = FxHashSet::default();
    let is_one_process = operations
        .iter()
        .filter(|operation| operation.kind == OperationKind::Kernel)
        .all(|operation| ids.insert(operation.id));
    let is_in_order = calls.is_sorted_by_key(|call| call.span.start_ns);
    if is_one_process
        && is_in_order
        && operations
            .iter()
            .all(|operation| line_of(operation).is_some())
    {
        return operations
            .iter_mut()
            .for_each(|operation| operation.owner = line_of(operation));
    }
    for kind in [
        OperationKind::Kernel,
        OperationKind::Copy,
        OperationKind::Barrier,
    ] {
        let mut free: Vec<_> = (0..calls.len()).collect();
        free.retain(|&call| fits(&calls[call], kind));
        free.sort_by_key(|&call| calls[call].span.start_ns);
        let mut work: Vec<_> = operations
            .iter_mut()
            .filter(|operation| operation.kind == kind)
            .collect();
        work.sort_by_key(|operation| {
            Reverse((is_one_process.then_some(operation.id), operation.span))
        });
        // From the end, so that a call whose operation was not traced shifts no other pair.
        for operation in work {
            let started = |&call: &usize| calls[call].span.start_ns <= operation.span.start_ns;
            free.truncate(free.partition_point(started));
            operation.owner = free.pop();
        }
    }
}

fn link_copies(log: &mut Log) {
    let is_old = log.is_old();
    let mut counts = FxHashMap::<_, u64>::default();
    let mut calls = FxHashMap::default();
    for (position, call) in log.hsa().iter().enumerate() {
        if call.copies(&log.strings) {
            let count = counts.entry(call.pid).or_default();
            let id = if call.has_id { call.id } else { *count };
            *count += 1;
            let same = calls.entry(((!is_old).then_some(call.pid), id));
            same.or_insert_with(Vec::new).push((position, call.pid));
        }
    }
    // Only the processes of ROCm 2.9 share a key, and their copies come in the same order.
    for copy in log.copies.iter_mut().flatten().rev() {
        if let Some((position, pid)) = calls.get_mut(&(copy.pid, copy.id)).and_then(Vec::pop) {
            (copy.owner, copy.pid) = (Some(position), Some(pid));
        }
    }
}

/// The pushed ranges of each thread by start, each with the position of the range around it.
struct Nests(FxHashMap<(u32, u32), Vec<Nested>>);

struct Nested {
    span: Span,
    text: Text,
    parent: Option<usize>,
}

impl Nests {
    fn new(ranges: &[Range]) -> Self {
        let is_pushed = |range: &&Range| range.kind == RangeKind::Pushed;
        let mut pushed: Vec<_> = ranges.iter().rev().filter(is_pushed).collect();
        pushed.sort_by_key(|range| range.span.start_ns);
        let mut threads = FxHashMap::<_, Vec<_>>::default();
        for &Range {
            span,
            pid,
            tid,
            text,
            ..
        } in pushed
        {
            let nest = threads.entry((pid, tid)).or_default();
            let parent = Self::climb(nest, nest.len(), |range| range.end_ns >= span.end_ns);
            nest.push(Nested { span, text, parent });
        }
        Self(threads)
    }

    fn around(&self, call: &Call) -> Option<Text> {
        let nest = self.0.get(&(call.pid, call.tid))?;
        let started = nest.partition_point(|range| range.span.start_ns <= call.span.start_ns);
        let found = Self::climb(nest, started, |range| range.end_ns > call.span.end_ns)?;
        Some(nest[found].text)
    }

    /// The innermost range that `holds`, going outwards from the one before `end`.
    fn climb(nest: &[Nested], end: usize, holds: impl Fn(Span) -> bool) -> Option<usize> {
        std::iter::successors(end.checked_sub(1), |&at| nest[at].parent)
            .find(|&at| holds(nest[at].span))
    }
}
