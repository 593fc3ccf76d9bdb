//! rocprof v1's results CSV: one row per dispatch, with its properties, counters and times.

use super::model;
use crate::csv::{Header, Table};
use crate::read::{Claim, Probe, Reader};
use crate::source::Source;
use crate::v1::{Cell, Dispatches, Log, Row, Times};
use crate::{Context, Process, Result, Span};

pub(in crate::read) const READER: Reader = Reader {
    name: "rocprof v1 CSV",
    recognise,
    read,
};

fn is_results(header: &Header) -> bool {
    header.has("Index") && header.has("KernelName") && !header.has("Dispatch_ID")
}

fn recognise(probe: &Probe) -> Option<Claim> {
    let is_statistics = |it: &Header| it.has("Calls") && it.has("TotalDurationNs");
    if Header::sniff(probe.head, is_statistics).is_some() {
        let cause = "statistics, without the events; give the trace that they were made from";
        return Some(Claim::NoEvents(cause));
    }
    Header::sniff(probe.head, is_results).map(|_| Claim::Alone)
}

fn read(files: &[Source], context: &Context) -> Result<Vec<Process>> {
    let path = files[0].path();
    let mut table = Table::open(path, files[0].open()?, is_results)?;
    let (index, name) = (table.require("Index")?, table.require("KernelName")?);
    table.free_text(name);
    let header = table.header();
    let [pid, tid, gpu] = ["pid", "tid", "gpu-id"].map(|it| header.find(it));
    let [submit, start, end, complete] = Times::COLUMNS.map(|it| header.find(it));
    if start.is_some() || end.is_some() {
        table.require("BeginNs")?;
        table.require("EndNs")?;
    }
    let duration = header.find("DurationNs");
    let taken = [
        Some(index),
        Some(name),
        submit,
        start,
        end,
        complete,
        duration,
    ];
    let mut values = Vec::new();
    for (column, title) in header.names().iter().enumerate() {
        if !taken.contains(&Some(column)) && !title.is_empty() {
            let property = Dispatches::property(title);
            let title = property.unwrap_or(title).to_owned();
            values.push((column, title, property.is_some()));
        }
    }

    let mut log = Log::default();
    table.for_each(context, |row| {
        let given = |column: Option<usize>| column.filter(|&it| row.bytes(it) != b"None");
        let span = match [start, end].map(|it| row.optional_integer(given(it))) {
            [Ok(None), Ok(None)] => None,
            [Err(error), _] | [_, Err(error)] => return Err(error),
            _ => Some(Span::new(
                row.integer(start.unwrap_or(index))?,
                row.integer(end.unwrap_or(index))?,
            )),
        };
        let submit_ns = row.integer_or_zero(given(submit))?;
        let complete_ns = row.integer_or_zero(given(complete))?;
        let (position, _) = log.dispatches.add(Row {
            index: row.integer(index)?,
            name: log.strings.intern(&row.text(name)),
            pid: Some(row.integer_or_zero(given(pid))?),
            tid: row.integer_or_zero(given(tid))?,
            gpu: row.integer_or_zero(given(gpu))?,
            times: span.map(|span| Times {
                submit_ns,
                span,
                complete_ns,
            }),
            generation: 0,
        });
        for &(column, ref title, is_property) in &values {
            let cell = if row.is_empty(column) || given(Some(column)).is_none() {
                Cell::Missing
            } else if is_property {
                Cell::Integer(row.integer(column)?)
            } else {
                Cell::Real(row.real(column)?)
            };
            (log.dispatches.set(position, title, cell)).map_err(|cause| row.error(cause))?;
        }
        Ok(())
    })?;
    Ok(model::processes(&log.finish(), path, context))
}
