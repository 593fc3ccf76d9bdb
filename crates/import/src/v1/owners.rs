//! Finds the call that caused each operation and copy, and the marker range around that call.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::{AsyncCopy, Call, Log, Operation, OperationKind, RangeKind};
use crate::list::{self, SpooledList};
use hsaprof_model::{Result, Strings, Text};

/// The positions of operations, each with that of its call.
type Owners = SpooledList<(usize, usize)>;

pub(super) fn linked_operations(log: &Log) -> Result<SpooledList<Operation>> {
    let owners = if log.is_old() {
        owners_by_position(log)?
    } else {
        owners_by_id(log)?
    };
    let ranges = list::by_position(ranges_around(log, &owners)?.iter())?;
    let links = list::by_position(owners.iter())?.zip(ranges);
    let link = |(mut operation, (owner, range)): (Operation, (_, Option<Text>))| {
        (operation.owner, operation.range) = (owner, range.unwrap_or_default());
        operation.call = owner.map(|position| log.hip.at(position));
        let Some(call) = operation.call else {
            return operation;
        };
        operation.pid = Some(call.pid);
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
        operation
    };
    SpooledList::new(log.operations.iter().zip(links).map(link))
}

fn owners_by_id(log: &Log) -> Result<Owners> {
    let mut owners = Owners::default();
    list::look_up(
        log.hip
            .numbered()
            .map(|(call, position)| ((Some(call.pid), call.id), position)),
        log.operations
            .numbered()
            .map(|(operation, position)| ((operation.pid, operation.id), position)),
        |(wanted, operation), &(found, call)| {
            if wanted == found {
                owners.push(&(operation, call))?;
            }
            Ok(())
        },
    )?;
    Ok(owners)
}

fn fits(call: &Call, kind: OperationKind, strings: &Strings) -> bool {
    let name = &strings[call.name];
    match kind {
        OperationKind::Kernel => name.contains("Launch") || !call.kernel.is_empty(),
        OperationKind::Copy => call.copies(strings),
        OperationKind::Barrier => name.contains("Synchronize") || name.contains("Event"),
    }
}

/// Calls of ROCm 2.9 have no id. An operation's id is its call's line number only if one thread
/// was traced from start to end; otherwise calls and operations of a kind are paired in order.
fn owners_by_position(log: &Log) -> Result<Owners> {
    let of_kind = |kind| {
        log.operations
            .numbered()
            .filter(move |(operation, _)| operation.kind == kind)
    };
    let ids =
        list::sorted(of_kind(OperationKind::Kernel).map(|(operation, _)| (operation.id, ())))?;
    let is_one_process = ids.iter().is_sorted_by(|first, second| first < second);
    if is_one_process && log.hip.iter().is_sorted_by_key(|call| call.span.start_ns) {
        let line_of = |(operation, position): (Operation, usize)| {
            let line = usize::try_from(operation.id).ok()?.checked_sub(1)?;
            let call = (line < log.hip.len()).then(|| log.hip.at(line))?;
            // Any call may need a barrier.
            let is_barrier = operation.kind == OperationKind::Barrier;
            (is_barrier || fits(&call, operation.kind, &log.strings)).then_some((position, line))
        };
        let owners = SpooledList::new(log.operations.numbered().map_while(line_of))?;
        if owners.len() == log.operations.len() {
            return Ok(owners);
        }
    }
    let mut owners = Owners::default();
    for kind in [
        OperationKind::Kernel,
        OperationKind::Copy,
        OperationKind::Barrier,
    ] {
        // From the end, so that a call whose operation was not traced shifts no other pair.
        let calls = log
            .hip
            .numbered()
            .filter(|(call, _)| fits(call, kind, &log.strings));
        let calls = list::sorted(
            calls.map(|(call, position)| (Reverse((call.span.start_ns, position)), ())),
        )?;
        let mut free = calls.iter().map(|(Reverse(call), ())| call);
        let work = list::sorted(of_kind(kind).map(|(operation, position)| {
            (
                Reverse((is_one_process.then_some(operation.id), operation.span)),
                position,
            )
        }))?;
        for (Reverse((_, span)), operation) in work.iter() {
            if let Some((_, call)) = free.find(|&(start_ns, _)| start_ns <= span.start_ns) {
                owners.push(&(operation, call))?;
            }
        }
    }
    Ok(owners)
}

pub(super) fn linked_copies(log: &Log) -> Result<SpooledList<AsyncCopy>> {
    let mut counts = FxHashMap::<_, u64>::default();
    let calls = log
        .hsa
        .numbered()
        .filter(|(call, _)| call.copies(&log.strings));
    // Only the processes of ROCm 2.9 share a key, and their copies come in the same order.
    let calls = calls.map(|(call, position)| {
        let count = counts.entry(call.pid).or_default();
        let id = if call.has_id { call.id } else { *count };
        *count += 1;
        (((!log.is_old()).then_some(call.pid), id), Reverse(position))
    });
    let copies = log
        .copies
        .numbered()
        .map(|(copy, position)| ((copy.pid, copy.id), Reverse(position)));
    let pairs = list::pair_in_order(copies, calls)?;
    let owners = list::by_position(
        pairs
            .iter()
            .map(|(Reverse(copy), Reverse(call))| (copy, call)),
    )?;
    SpooledList::new(log.copies.iter().zip(owners).map(|(mut copy, owner)| {
        copy.owner = owner;
        copy.pid = log.call_of_copy(&copy).map(|call| call.pid).or(copy.pid);
        copy
    }))
}

/// The positions of operations, each with the text of the innermost pushed range around its call.
fn ranges_around(log: &Log, owners: &Owners) -> Result<SpooledList<(usize, Text)>> {
    let mut found = SpooledList::default();
    let pushed = log
        .ranges
        .numbered()
        .filter(|(range, _)| range.kind == RangeKind::Pushed);
    // Of two that start together, the outer one ends later.
    let pushed = list::sorted(pushed.map(|(range, position)| {
        let start = ((range.pid, range.tid), range.span.start_ns);
        ((start, Reverse(position)), (range.span.end_ns, range.text))
    }))?;
    if pushed.is_empty() {
        return Ok(found);
    }
    let calls = list::sorted(owners.iter().map(|(operation, call)| {
        let call = log.hip.at(call);
        (
            ((call.pid, call.tid), call.span.start_ns),
            (call.span.end_ns, operation),
        )
    }))?;
    let mut pushed = pushed.iter().peekable();
    // The latest range and those around it, outermost first, each with its thread and end.
    let mut open = Vec::<((u32, u32), u64, Text)>::new();
    for (start, (end_ns, operation)) in calls.iter() {
        while let Some((((thread, _), _), (end_ns, text))) =
            pushed.next_if(|((own, _), _)| *own <= start)
        {
            while open
                .pop_if(|outer| outer.0 != thread || outer.1 < end_ns)
                .is_some()
            {}
            open.push((thread, end_ns, text));
        }
        let around = open
            .iter()
            .rfind(|range| range.0 == start.0 && range.1 > end_ns);
        if let Some(&(.., text)) = around {
            found.push(&(operation, text))?;
        }
    }
    Ok(found)
}
