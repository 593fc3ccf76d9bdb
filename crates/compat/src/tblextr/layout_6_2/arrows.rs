//! The arrows of the 6.2 layout: from each call to the work that it caused, and from the last work
//! on a stream to the call that waits for it.

use indexmap::IndexMap;
use rustc_hash::FxHashMap;

use super::{HIP, HSA, copy_track, dispatch_track, operation_track};
use crate::tblextr::flows::{Flow, Group, Groups};
use crate::tblextr::table::Track;
use hsaprof_import::list::{self, SpooledList};
use hsaprof_import::v1::{Call, Kind, Log, Operation};
use hsaprof_model::{Result, Span};

#[derive(PartialEq, Eq, Hash)]
enum GroupKey {
    Dispatches { gpu: u32 },
    AsyncCopies,
    Waits,
    Operations { lane: u64 },
}

/// By pid. Processes and groups are in order of first appearance.
#[derive(Default)]
struct Arrows(IndexMap<u32, Groups<GroupKey>>);

pub(super) fn all(log: &Log, operations: &SpooledList<Operation>) -> Result<Vec<Group>> {
    let mut arrows = Arrows::default();
    if log.has(Kind::Markers) || log.has(Kind::HsaCalls) || log.has(Kind::HipCalls) {
        arrows.add_dispatches(log)?;
        arrows.add_copies(log)?;
        arrows.add_waits(log, operations)?;
        arrows.add_operations(log, operations)?;
    }
    Ok(arrows
        .0
        .into_values()
        .flat_map(Groups::into_values)
        .collect())
}

impl Arrows {
    fn group(&mut self, pid: u32, key: GroupKey) -> &mut Group {
        self.0.entry(pid).or_default().entry(key).or_default()
    }

    fn add_dispatches(&mut self, log: &Log) -> Result<()> {
        for (row, submit_ns) in log.submissions() {
            let start_us = row.times.unwrap_or_default().span.start_ns / 1000;
            let (from, to) = (Track::new(HSA, row.tid), dispatch_track(row.gpu, row.tid));
            let group = self.group(row.pid.unwrap_or(0), GroupKey::Dispatches { gpu: row.gpu });
            group
                .flows
                .push(&Flow::new(from, submit_ns / 1000, to, start_us))?;
        }
        Ok(())
    }

    fn add_copies(&mut self, log: &Log) -> Result<()> {
        for call in log.hsa.iter().filter(|call| call.copies(&log.strings)) {
            self.group(call.pid, GroupKey::AsyncCopies).candidates += 1;
        }
        let copies = log
            .copies
            .iter()
            .filter_map(|copy| Some((copy.owner?, copy)));
        for (call, copy) in list::last_of_each(copies)? {
            let call = &log.hsa.at(call);
            let flow = from_call(HSA, call, copy_track(log, &copy), copy.span);
            self.group(call.pid, GroupKey::AsyncCopies)
                .flows
                .push(&flow)?;
        }
        Ok(())
    }

    fn add_waits(&mut self, log: &Log, operations: &SpooledList<Operation>) -> Result<()> {
        // Where and when each operation ends.
        let owned = operations.iter().filter_map(|operation| {
            let end_us = operation.span.start_ns / 1000 + operation.span.duration_ns() / 1000;
            Some((operation.owner?, (operation_track(&operation), end_us)))
        });
        let mut last_of_stream = FxHashMap::<_, Option<(Track, u64)>>::default();
        for (call, last_of_call) in log.hip.iter().zip(list::by_position(owned)?) {
            let stream = (call.pid, call.stream);
            if call.is_asynchronous(&log.strings) {
                self.0.entry(call.pid).or_default();
            }
            if log.strings[call.name].starts_with("hipStreamSynchronize")
                && let Some(last) = last_of_stream.get_mut(&stream)
            {
                let group = self.group(call.pid, GroupKey::Waits);
                group.candidates += 1;
                if let Some((from, end_us)) = last.take() {
                    let to = Track::new(HIP, call.tid);
                    group
                        .flows
                        .push(&Flow::new(from, end_us, to, call.span.start_ns / 1000))?;
                }
            }
            let last = last_of_stream.entry(stream).or_default();
            *last = last_of_call.or(*last);
        }
        Ok(())
    }

    fn add_operations(&mut self, log: &Log, operations: &SpooledList<Operation>) -> Result<()> {
        let mut candidates = FxHashMap::<_, usize>::default();
        for call in log
            .hip
            .iter()
            .filter(|call| call.is_asynchronous(&log.strings))
        {
            *candidates.entry(call.pid).or_default() += 1;
        }
        let targets = operations.iter().filter_map(|operation| {
            let (owner, call) = (operation.owner?, operation.call?);
            let (pid, to) = (call.pid, operation_track(&operation));
            let lane = to.lane;
            let group = self.group(pid, GroupKey::Operations { lane });
            group.candidates = candidates.get(&pid).copied().unwrap_or(0);
            Some((
                (owner, lane),
                (pid, from_call(HIP, &call, to, operation.span)),
            ))
        });
        for ((_, lane), (pid, flow)) in list::last_of_each(targets)? {
            self.group(pid, GroupKey::Operations { lane })
                .flows
                .push(&flow)?;
        }
        Ok(())
    }
}

/// It starts in the middle of the call.
fn from_call(lane: u64, call: &Call, to: Track, target: Span) -> Flow {
    let middle_us = call.span.start_ns / 1000 + call.span.duration_ns() / 2000;
    Flow::new(
        Track::new(lane, call.tid),
        middle_us,
        to,
        target.start_ns / 1000,
    )
}
