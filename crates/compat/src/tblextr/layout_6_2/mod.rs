//! The tables and lanes of ROCm 6.2: `rocTX`, `HSA`, `HIP`, `OPS`, `COPY` and `KERN`.

mod arrows;

use std::fmt::Write;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::table::{Report, Slice, Table, Timeline, Track, Value, duration, gpus};
use super::{Layout, Options};
use hsaprof_import::list::SpooledList;
use hsaprof_import::v1::grammar::is_word;
use hsaprof_import::v1::{
    AsyncCopy, BARRIER, Call, Kind, Log, Operation, OperationKind, RangeKind, arguments,
};
use hsaprof_model::{Context, Result, Span};

const MARKERS: u64 = 0;
const COPY: u64 = 1;
const HIP: u64 = 2;
const HSA: u64 = 3;
const FIRST_GPU: u64 = 6;
const FIRST_BARRIERS: u64 = FIRST_GPU + 512;

const OPERATION_COLUMNS: &str = "BeginNs EndNs dev-id queue-id Name pid tid roctx-range stream-id \
                                 Index Data __section __lane DurationNs";

pub(super) fn report<'a>(log: &'a Log, options: &Options, context: &Context) -> Result<Report<'a>> {
    let kept = kept_operations(log, options, context)?;
    let mut kernels = Table::dispatches("KERN", log, dispatch_track, context);
    let mut tables = Vec::new();
    tables.extend(log.has(Kind::Markers).then(|| markers(log)));
    if log.has(Kind::HsaCalls) {
        tables.push(calls("HSA", HSA, &log.hsa, log)?);
    }
    if !log.has(Kind::Operations) {
        tables.extend(log.has(Kind::AsyncCopies).then(|| async_copies(log)));
    }
    if log.has(Kind::HipCalls) {
        tables.push(calls("HIP", HIP, &log.hip, log)?);
    }
    if log.has(Kind::Operations) {
        let is_copy = |operation: &Operation| operation.kind == OperationKind::Copy;
        let launches = SpooledList::new(kept.iter().filter(|operation| !is_copy(operation)))?;
        let moves = SpooledList::new(kept.iter().filter(is_copy))?;
        let mut launches = operations("OPS", launches, options.rename_kernels, log);
        let mut moves = operations("COPY", moves, false, log);
        if kept.is_empty() {
            launches.columns.pop();
        } else if launches.len > 0 || kernels.statistics.is_none() {
            (launches.statistics, kernels.statistics) = (Some("stats.csv"), None);
        }
        if kept.is_empty() && !log.has(Kind::AsyncCopies) {
            moves.columns.pop();
        } else {
            moves = append_copies(moves, log).with_statistics(Some("copy_stats.csv"));
        }
        tables.extend([launches, moves]);
    }
    tables.push(kernels);
    let timeline = Timeline {
        labels: labels(log),
        tables: vec!["rocTX", "KERN", "HSA", "COPY", "HIP", "OPS"],
        flows: arrows::all(log, &kept)?,
    };
    Ok(Report {
        layout: Layout::Rocm6_2,
        tables,
        timeline: Some(timeline),
        is_simulated: log.is_simulated,
    })
}

fn kept_operations(
    log: &Log,
    options: &Options,
    context: &Context,
) -> Result<SpooledList<Operation>> {
    let (mut barriers, mut ownerless) = (0, 0);
    let is_kept = |operation: &Operation| match (operation.kind, operation.call) {
        (OperationKind::Barrier, call)
            if !call.is_some_and(|call| call.is_asynchronous(&log.strings)) =>
        {
            barriers += 1;
            false
        }
        (_, None) => {
            ownerless += 1;
            !options.skip_ownerless
        }
        _ => true,
    };
    let kept = SpooledList::new(log.operations.iter().filter(is_kept))?;
    if barriers > 0 {
        context.note(format!(
            "barrier packets that no launch, copy or wait asked for are left out: {barriers}"
        ));
    }
    if ownerless > 0 {
        let fate = if options.skip_ownerless {
            "are left out"
        } else {
            "have thread 0 and stream 0"
        };
        context.note(format!(
            "operations whose call was not traced {fate}: {ownerless}"
        ));
    }
    Ok(kept)
}

fn labels(log: &Log) -> Vec<(u64, String)> {
    let lanes = [
        (log.has(Kind::Markers), MARKERS, "Markers and Ranges"),
        (log.has(Kind::HipCalls), HIP, "CPU HIP API"),
        (log.has(Kind::HsaCalls), HSA, "CPU HSA API"),
        (true, COPY, "COPY"),
    ];
    let lanes = lanes.into_iter().filter(|lane| lane.0);
    let mut labels: Vec<_> = lanes.map(|(_, lane, label)| (lane, label.into())).collect();
    let launches = log
        .operations
        .iter()
        .filter(|operation| operation.kind != OperationKind::Copy);
    let dispatched = log.dispatches.rows.iter().map(|row| row.gpu);
    for gpu in gpus(dispatched.chain(launches.map(|operation| operation.device))).map(u64::from) {
        labels.push((FIRST_GPU + gpu, format!("GPU{gpu}")));
        labels.push((FIRST_BARRIERS + gpu, format!("GPU Barriers{gpu}")));
    }
    labels
}

fn dispatch_track(gpu: u32, tid: u32) -> Track {
    Track::new(FIRST_GPU + u64::from(gpu), tid)
}

fn operation_track(operation: &Operation) -> Track {
    let lane = match operation.kind {
        OperationKind::Kernel => FIRST_GPU + u64::from(operation.device),
        OperationKind::Barrier => FIRST_BARRIERS + u64::from(operation.device),
        OperationKind::Copy => COPY,
    };
    Track::new(lane, operation.call.map_or(0, |call| call.stream))
}

fn copy_track(log: &Log, copy: &AsyncCopy) -> Track {
    Track::new(
        COPY,
        log.call_of_copy(copy)
            .map_or(-1, |call| i64::from(call.tid)),
    )
}

/// `Data`, `__section`, `__lane` and `DurationNs`, which end most tables.
fn ending<'a>(track: Track, span: Span) -> [Value<'a>; 4] {
    [
        "".into(),
        track.lane.into(),
        Value::Integer(track.thread),
        duration(span),
    ]
}

fn markers(log: &Log) -> Table<'_> {
    let slice = |row: usize| {
        let range = log.ranges.at(row);
        let longer = Span::new(range.span.start_ns, range.span.end_ns.saturating_add(1));
        let (thread, span) = match range.kind {
            RangeKind::Mark => (range.tid, longer),
            RangeKind::Pushed => (range.tid, range.span),
            RangeKind::Started => (0, longer),
        };
        Slice::new(&log.strings[range.text], Track::new(MARKERS, thread), span)
    };
    Table::new(
        "rocTX",
        "BeginNs EndNs pid tid Name Index __section __lane",
        log.ranges.len(),
        move |row, values| {
            let (
                range,
                Slice {
                    name, track, span, ..
                },
            ) = (log.ranges.at(row), slice(row));
            values.extend(
                [
                    span.start_ns,
                    span.end_ns,
                    range.pid.into(),
                    range.tid.into(),
                ]
                .map(Value::from),
            );
            values.extend([
                Value::Text(name),
                (range.index as u64).into(),
                MARKERS.into(),
                Value::Integer(track.thread),
            ]);
        },
        move |row| Some(slice(row)),
    )
}

fn calls<'a>(
    name: &'static str,
    lane: u64,
    calls: &'a SpooledList<Call>,
    log: &'a Log,
) -> Result<Table<'a>> {
    // Each dispatch counts as a call that takes no time, numbered on from those of its process.
    let mut counts = FxHashMap::<_, u64>::default();
    for call in calls.iter() {
        *counts.entry(call.pid).or_default() += 1;
    }
    let submissions = log.submissions().take_while(|_| lane == HSA);
    let submissions = Arc::new(SpooledList::new(submissions.map(|(row, time_ns)| {
        let pid = row.pid.unwrap_or(0);
        let id = counts.entry(pid).or_default();
        *id += 1;
        (Span::new(time_ns, time_ns), pid, row.tid, *id)
    }))?);
    let len = calls.len() + submissions.len();
    let head = move |row: usize| match row.checked_sub(calls.len()) {
        None => {
            let call = calls.at(row);
            (
                (call.span, call.pid, call.tid, call.id),
                &log.strings[call.name],
                Some(call),
            )
        }
        Some(row) => (submissions.at(row), "hsa_dispatch", None),
    };
    let head_of_slice = head.clone();
    let table = Table::new(
        name,
        "BeginNs EndNs pid tid Name args Index Data __section __lane DurationNs",
        len,
        move |row, values| {
            let ((span, pid, tid, id), name, call) = head(row);
            values.extend([span.start_ns, span.end_ns, pid.into(), tid.into()].map(Value::from));
            let list = call.map_or("".into(), |call| respelt(log, &call));
            values.extend([name.into(), list, id.into()]);
            values.extend(ending(Track::new(lane, tid), span));
        },
        move |row| {
            let ((span, _, tid, _), name, _) = head_of_slice(row);
            Some(Slice::new(name, Track::new(lane, tid), span))
        },
    );
    Ok(table.with_statistics(Some(if lane == HSA {
        "hsa_stats.csv"
    } else {
        "hip_stats.csv"
    })))
}

/// `(a=1, stream=0x55)` as `( kernel(k) a(1) stream(1))`: the stream becomes its number.
fn respelt<'a>(log: &'a Log, call: &Call) -> Value<'a> {
    let mut list = log.arguments_of(call);
    if !list.ends_with(')') || !is_word(&log.strings[call.name]) {
        return Value::Text(list.into());
    }
    if let Some(at) = arguments::stream(&list) {
        list.replace_range(at, itoa::Buffer::new().format(call.stream));
    }
    let list = list[1..list.len() - 1].trim_start();
    if log.is_old() {
        return Value::Text(format!("( {list})").into());
    }
    let mut text = String::with_capacity(list.len() + log.strings[call.kernel].len() + 16);
    text.push_str("( ");
    if !call.kernel.is_empty() {
        let _ = write!(text, "kernel({}) ", &log.strings[call.kernel]);
    }
    let start = text.len();
    let mut done = 0;
    for at in memchr::memchr2_iter(b'=', b',', list.as_bytes()) {
        text.push_str(&list[done..at]);
        text.push(if list.as_bytes()[at] == b'=' {
            '('
        } else {
            ')'
        });
        done = at + 1;
    }
    text.push_str(&list[done..]);
    Value::Escaped(text + "))", start)
}

fn operations<'a>(
    name: &'static str,
    rows: SpooledList<Operation>,
    is_renamed: bool,
    log: &'a Log,
) -> Table<'a> {
    let rows = Arc::new(rows);
    let rows_of_slices = rows.clone();
    let own_name = |operation: &Operation| {
        let name = operation.kernel_or_name();
        (operation.kind != OperationKind::Barrier || name != operation.name)
            .then(|| &log.strings[name])
    };
    let range =
        |operation: &Operation| Some(&log.strings[operation.range]).filter(|text| !text.is_empty());
    Table::new(
        name,
        OPERATION_COLUMNS,
        rows.len(),
        move |row, values| {
            let operation = &rows.at(row);
            let track = operation_track(operation);
            let (span, call) = (operation.span, operation.call);
            let name = own_name(operation).map_or(Value::Quoted(BARRIER), Value::from);
            values.extend(
                [
                    span.start_ns,
                    span.end_ns,
                    operation.device.into(),
                    operation.queue,
                ]
                .map(Value::from),
            );
            values.extend([
                name.clone(),
                operation.pid.unwrap_or(0).into(),
                call.map_or(0, |call| call.tid).into(),
            ]);
            values.extend([
                range(operation).map_or(name, Value::from),
                Value::Integer(track.thread),
            ]);
            values.push(call.map_or(operation.id, |call| call.id).into());
            values.extend(ending(track, span));
        },
        move |row| {
            let operation = &rows_of_slices.at(row);
            Some(Slice {
                title: range(operation).filter(|_| is_renamed),
                ..Slice::new(
                    own_name(operation).unwrap_or(BARRIER),
                    operation_track(operation),
                    operation.span,
                )
            })
        },
    )
}

fn async_copies(log: &Log) -> Table<'_> {
    let table = Table::new(
        "COPY",
        "BeginNs EndNs Name pid tid Index Data __section __lane DurationNs",
        log.copies.len(),
        move |row, values| {
            let copy = &log.copies.at(row);
            let (span, track) = (copy.span, copy_track(log, copy));
            values.extend([
                span.start_ns.into(),
                span.end_ns.into(),
                "async-copy".into(),
            ]);
            values.extend([
                copy.pid.unwrap_or(0).into(),
                Value::Integer(track.thread),
                copy.id.into(),
            ]);
            values.extend(ending(track, span));
        },
        move |row| {
            let copy = &log.copies.at(row);
            Some(Slice::new("async-copy", copy_track(log, copy), copy.span))
        },
    );
    table.with_statistics(Some("copy_stats.csv"))
}

/// Adds HSA's copies to HIP's, with NULL in the columns that only those have.
fn append_copies<'a>(moves: Table<'a>, log: &'a Log) -> Table<'a> {
    let copies = async_copies(log);
    let position = |column| copies.columns.iter().position(|own| own == column);
    let positions: Vec<_> = moves.columns.iter().map(position).collect();
    let first = moves.len;
    Table::new(
        moves.name,
        OPERATION_COLUMNS,
        first + copies.len,
        move |row, values| match row.checked_sub(first) {
            None => (moves.values)(row, values),
            Some(row) => {
                let mut own = Vec::new();
                (copies.values)(row, &mut own);
                values.extend(
                    positions
                        .iter()
                        .map(|position| position.map_or(Value::Null, |column| own[column].clone())),
                );
            }
        },
        move |row| {
            row.checked_sub(first)
                .map_or_else(|| (moves.slice)(row), &copies.slice)
        },
    )
}
