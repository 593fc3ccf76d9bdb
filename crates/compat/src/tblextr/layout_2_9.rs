//! The tables and lanes of ROCm 2.9: `HSA`, `COPY`, `OPS`, `HIP` and `A`.

use super::Layout;
use super::flows::{self, Flow, Groups};
use super::table::{Report, Slice, Table, Timeline, Track, Value, duration, gpus};
use hsaprof_import::v1::{Call, Log, Row};
use hsaprof_model::{Context, Span};

const COPY: u64 = 0;
const HSA: u64 = 2;
const HIP: u64 = 3;

fn gpu_track(gpu: u32) -> Track {
    Track::new(4 + u64::from(gpu), 0)
}

pub(super) fn report<'a>(log: &'a Log, context: &Context) -> Report<'a> {
    if !log.ranges().is_empty() {
        context.note("the 2.9 layout has no table for markers, so they are left out".into());
    }
    let tables = [
        log.hsa
            .as_ref()
            .map(|list| calls("HSA", HSA, list, log).with_statistics(Some("hsa_stats.csv"))),
        log.copies.is_some().then(|| copies(log)),
        log.operations.is_some().then(|| operations(log)),
        log.hip
            .as_ref()
            .map(|list| calls("HIP", HIP, list, log).with_statistics(Some("hip_stats.csv"))),
        Some(Table::dispatches(
            "A",
            log,
            |gpu, _| gpu_track(gpu),
            context,
        )),
    ];
    Report {
        layout: Layout::Rocm2_9,
        tables: tables.into_iter().flatten().collect(),
        timeline: (log.hsa.is_some() || log.hip.is_some()).then(|| timeline(log)),
        is_simulated: log.is_simulated,
    }
}

fn calls<'a>(name: &'static str, lane: u64, calls: &'a [Call], log: &'a Log) -> Table<'a> {
    let submissions: Vec<_> = log.submissions().filter(|_| lane == HSA).collect();
    let len = calls.len() + submissions.len();
    let submissions = std::sync::Arc::<[(&Row, u64)]>::from(submissions);
    let call = move |row: usize| match calls.get(row) {
        Some(call) => (
            call.span,
            call.tid,
            &log.strings[call.name],
            &log.strings[call.arguments],
        ),
        None => {
            let (dispatch, time_ns) = submissions[row - calls.len()];
            (
                Span::new(time_ns, time_ns),
                dispatch.tid,
                "hsa_dispatch",
                "",
            )
        }
    };
    let call_of_slice = call.clone();
    Table::new(
        name,
        "BeginNs EndNs pid tid Name args Index DurationNs",
        len,
        move |row, values| {
            let (span, tid, name, arguments) = call(row);
            values.extend([span.start_ns, span.end_ns, lane, tid.into()].map(Value::from));
            values.extend([
                name.into(),
                arguments.into(),
                (row as u64).into(),
                duration(span),
            ]);
        },
        move |row| {
            let (span, tid, name, _) = call_of_slice(row);
            Some(Slice::new(name, Track::new(lane, tid), span))
        },
    )
}

fn copies(log: &Log) -> Table<'_> {
    let copies = log.copies();
    let name = |row: usize| format!("async-copy{}", copies[row].id);
    Table::new(
        "COPY",
        "BeginNs EndNs Name pid tid Index DurationNs",
        copies.len(),
        move |row, values| {
            let span = copies[row].span;
            values.extend([
                span.start_ns.into(),
                span.end_ns.into(),
                Value::Text(name(row).into()),
            ]);
            values.extend([COPY, 0, copies[row].id].map(Value::from));
            values.push(duration(span));
        },
        move |row| Some(Slice::new(name(row), Track::new(COPY, 0), copies[row].span)),
    )
}

fn operations(log: &Log) -> Table<'_> {
    let all = log.operations();
    let name = |row: usize| format!("{}:{}", &log.strings[all[row].name], all[row].id);
    Table::new(
        "OPS",
        "BeginNs EndNs dev-id queue-id Name pid tid Index DurationNs",
        all.len(),
        move |row, values| {
            let (operation, span) = (&all[row], all[row].span);
            values.extend(
                [
                    span.start_ns,
                    span.end_ns,
                    operation.device.into(),
                    operation.queue,
                ]
                .map(Value::from),
            );
            values.push(Value::Text(name(row).into()));
            values.extend([gpu_track(operation.device).lane, 0].map(Value::from));
            values.extend([
                Value::Integer(operation.id.wrapping_sub(1) as i64),
                duration(span),
            ]);
        },
        move |row| {
            Some(Slice::new(
                name(row),
                gpu_track(all[row].device),
                all[row].span,
            ))
        },
    )
}

fn timeline(log: &Log) -> Timeline {
    let lanes = [
        (log.hsa.is_some(), HSA, "CPU HSA API"),
        (log.copies.is_some(), COPY, "COPY"),
        (log.hip.is_some(), HIP, "CPU HIP API"),
    ];
    let lanes = lanes.into_iter().filter(|lane| lane.0);
    let mut labels: Vec<_> = lanes.map(|(_, lane, label)| (lane, label.into())).collect();
    let devices = log.operations().iter().map(|operation| operation.device);
    let used = log.dispatches.rows.iter().map(|row| row.gpu).chain(devices);
    labels.extend(gpus(used).map(|gpu| (gpu_track(gpu).lane, format!("GPU{gpu}"))));
    let tables = ["A", "HSA", "COPY", "HIP", "OPS"];
    Timeline {
        labels,
        tables: tables[usize::from(log.hsa.is_none())..].into(),
        flows: arrows(log).into_values().collect(),
    }
}

/// By the lane of their targets, and then by that of their sources.
fn arrows(log: &Log) -> Groups<(u64, u64)> {
    let mut groups = Groups::default();
    let mut add = |candidates, flow: Flow| {
        let group: &mut flows::Group = groups
            .entry((flow.to.0.lane, flow.from.0.lane))
            .or_default();
        group.candidates = candidates;
        group.flows.push(flow);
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
    for (row, submit_ns) in log.submissions().filter(|_| log.hsa.is_some()) {
        let start_us = row.times.unwrap_or_default().span.start_ns / 1000;
        let from = Track::new(HSA, row.tid);
        add(
            0,
            Flow::new(from, submit_ns / 1000, gpu_track(row.gpu), start_us),
        );
    }
    let copying = log
        .hsa()
        .iter()
        .filter(|call| call.copies(&log.strings))
        .count();
    let copies = log
        .copies()
        .iter()
        .filter_map(|copy| Some((copy.owner?, copy.span)));
    for (call, span) in flows::last_of_each(copies) {
        add(
            copying,
            from_call(HSA, &log.hsa()[call], Track::new(COPY, 0), span),
        );
    }
    let operations = log.operations().iter();
    let operations = operations
        .filter_map(|operation| Some(((operation.owner?, operation.device), operation.span)));
    let operations = flows::last_of_each(operations);
    let owners = operations.chunk_by(|a, b| a.0.0 == b.0.0).count();
    for ((call, device), span) in operations {
        add(
            owners,
            from_call(HIP, &log.hip()[call], gpu_track(device), span),
        );
    }
    groups.sort_keys();
    groups
}
