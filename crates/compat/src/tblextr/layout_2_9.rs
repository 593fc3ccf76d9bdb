//! The tables and lanes of ROCm 2.9: `HSA`, `COPY`, `OPS`, `HIP` and `A`.

use std::sync::Arc;

use super::Layout;
use super::flows::{Flow, Group, Groups};
use super::table::{Report, Slice, Table, Timeline, Track, Value, duration, gpus};
use hsaprof_import::list::{self, SpooledList};
use hsaprof_import::v1::{AsyncCopy, Call, Kind, Log, Operation};
use hsaprof_model::{Context, Result, Span};

const COPY: u64 = 0;
const HSA: u64 = 2;
const HIP: u64 = 3;

fn gpu_track(gpu: u32) -> Track {
    Track::new(4 + u64::from(gpu), 0)
}

pub(super) fn report<'a>(log: &'a Log, context: &Context) -> Result<Report<'a>> {
    if !log.ranges.is_empty() {
        context.note("the 2.9 layout has no table for markers, so they are left out".into());
    }
    let mut tables = Vec::new();
    if log.has(Kind::HsaCalls) {
        tables.push(calls("HSA", HSA, &log.hsa, log)?.with_statistics(Some("hsa_stats.csv")));
    }
    tables.extend(log.has(Kind::AsyncCopies).then(|| copies(log)));
    tables.extend(log.has(Kind::Operations).then(|| operations(log)));
    if log.has(Kind::HipCalls) {
        tables.push(calls("HIP", HIP, &log.hip, log)?.with_statistics(Some("hip_stats.csv")));
    }
    tables.push(Table::dispatches(
        "A",
        log,
        |gpu, _| gpu_track(gpu),
        context,
    ));
    let has_calls = log.has(Kind::HsaCalls) || log.has(Kind::HipCalls);
    Ok(Report {
        layout: Layout::Rocm2_9,
        tables,
        timeline: has_calls.then(|| timeline(log)).transpose()?,
        is_simulated: log.is_simulated,
    })
}

fn calls<'a>(
    name: &'static str,
    lane: u64,
    calls: &'a SpooledList<Call>,
    log: &'a Log,
) -> Result<Table<'a>> {
    let submissions = log.submissions().take_while(|_| lane == HSA);
    let submissions = Arc::new(SpooledList::new(
        submissions.map(|(row, time_ns)| (row.tid, time_ns)),
    )?);
    let len = calls.len() + submissions.len();
    let call = move |row: usize| match row.checked_sub(calls.len()) {
        None => {
            let call = calls.at(row);
            (call.span, call.tid, &log.strings[call.name], Some(call))
        }
        Some(row) => {
            let (tid, time_ns) = submissions.at(row);
            (Span::new(time_ns, time_ns), tid, "hsa_dispatch", None)
        }
    };
    let call_of_slice = call.clone();
    Ok(Table::new(
        name,
        "BeginNs EndNs pid tid Name args Index DurationNs",
        len,
        move |row, values| {
            let (span, tid, name, call) = call(row);
            let arguments = call.map(|call| log.arguments_of(&call));
            values.extend([span.start_ns, span.end_ns, lane, tid.into()].map(Value::from));
            values.extend([
                name.into(),
                Value::Text(arguments.unwrap_or_default().into()),
                (row as u64).into(),
                duration(span),
            ]);
        },
        move |row| {
            let (span, tid, name, _) = call_of_slice(row);
            Some(Slice::new(name, Track::new(lane, tid), span))
        },
    ))
}

fn copies(log: &Log) -> Table<'_> {
    let copies = &log.copies;
    let name = |copy: &AsyncCopy| format!("async-copy{}", copy.id);
    Table::new(
        "COPY",
        "BeginNs EndNs Name pid tid Index DurationNs",
        copies.len(),
        move |row, values| {
            let copy = copies.at(row);
            let span = copy.span;
            values.extend([
                span.start_ns.into(),
                span.end_ns.into(),
                Value::Text(name(&copy).into()),
            ]);
            values.extend([COPY, 0, copy.id].map(Value::from));
            values.push(duration(span));
        },
        move |row| {
            let copy = copies.at(row);
            Some(Slice::new(name(&copy), Track::new(COPY, 0), copy.span))
        },
    )
}

fn operations(log: &Log) -> Table<'_> {
    let all = &log.operations;
    let name = |operation: &Operation| format!("{}:{}", &log.strings[operation.name], operation.id);
    Table::new(
        "OPS",
        "BeginNs EndNs dev-id queue-id Name pid tid Index DurationNs",
        all.len(),
        move |row, values| {
            let operation = all.at(row);
            let span = operation.span;
            values.extend(
                [
                    span.start_ns,
                    span.end_ns,
                    operation.device.into(),
                    operation.queue,
                ]
                .map(Value::from),
            );
            values.push(Value::Text(name(&operation).into()));
            values.extend([gpu_track(operation.device).lane, 0].map(Value::from));
            values.extend([
                Value::Integer(operation.id.wrapping_sub(1) as i64),
                duration(span),
            ]);
        },
        move |row| {
            let operation = all.at(row);
            Some(Slice::new(
                name(&operation),
                gpu_track(operation.device),
                operation.span,
            ))
        },
    )
}

fn timeline(log: &Log) -> Result<Timeline> {
    let lanes = [
        (log.has(Kind::HsaCalls), HSA, "CPU HSA API"),
        (log.has(Kind::AsyncCopies), COPY, "COPY"),
        (log.has(Kind::HipCalls), HIP, "CPU HIP API"),
    ];
    let lanes = lanes.into_iter().filter(|lane| lane.0);
    let mut labels: Vec<_> = lanes.map(|(_, lane, label)| (lane, label.into())).collect();
    let devices = log.operations.iter().map(|operation| operation.device);
    let used = log.dispatches.rows.iter().map(|row| row.gpu).chain(devices);
    labels.extend(gpus(used).map(|gpu| (gpu_track(gpu).lane, format!("GPU{gpu}"))));
    let tables = ["A", "HSA", "COPY", "HIP", "OPS"];
    Ok(Timeline {
        labels,
        tables: tables[usize::from(!log.has(Kind::HsaCalls))..].into(),
        flows: arrows(log)?.into_values().collect(),
    })
}

/// By the lane of their targets, and then by that of their sources.
fn arrows(log: &Log) -> Result<Groups<(u64, u64)>> {
    let mut groups = Groups::default();
    let mut add = |candidates, flow: Flow| {
        let group: &mut Group = groups
            .entry((flow.to.0.lane, flow.from.0.lane))
            .or_default();
        group.candidates = candidates;
        group.flows.push(&flow)
    };
    let from_call = |lane, call: &Call, to, target: Span| {
        let end_us = call.span.start_ns / 1000 + call.span.duration_ns() / 1000;
        Flow::new(
            Track::new(lane, call.tid),
            end_us,
            to,
            target.start_ns / 1000,
        )
    };
    for (row, submit_ns) in log.submissions().filter(|_| log.has(Kind::HsaCalls)) {
        let start_us = row.times.unwrap_or_default().span.start_ns / 1000;
        let from = Track::new(HSA, row.tid);
        add(
            0,
            Flow::new(from, submit_ns / 1000, gpu_track(row.gpu), start_us),
        )?;
    }
    let copying = log
        .hsa
        .iter()
        .filter(|call| call.copies(&log.strings))
        .count();
    let copies = log
        .copies
        .iter()
        .filter_map(|copy| Some((copy.owner?, copy.span)));
    for (call, span) in list::last_of_each(copies)? {
        add(
            copying,
            from_call(HSA, &log.hsa.at(call), Track::new(COPY, 0), span),
        )?;
    }
    let owned = || {
        log.operations
            .iter()
            .filter_map(|operation| Some((operation.owner?, operation)))
    };
    let owners = list::last_of_each(owned().map(|(call, _)| (call, ())))?.count();
    let targets = owned().map(|(call, operation)| ((call, operation.device), operation.span));
    for ((call, device), span) in list::last_of_each(targets)? {
        add(
            owners,
            from_call(HIP, &log.hip.at(call), gpu_track(device), span),
        )?;
    }
    groups.sort_keys();
    Ok(groups)
}
