//! Writes the timeline as a Chrome trace, one event per line. As in AMD's files, times are whole
//! microseconds, and most numbers of a slice are strings.

use std::io::{self, Write};

use super::Layout;
use super::csv::MISSING;
use super::flows::{self, Flow};
use super::table::{Report, Slice, Table, Timeline, Value, signed_duration};
use hsaprof_export::csv::field::{integer, real};
use hsaprof_export::json::string;
use hsaprof_model::Context;

pub(super) fn write(
    report: &Report,
    timeline: &Timeline,
    out: &mut impl Write,
    context: &Context,
) -> io::Result<()> {
    let is_old = report.layout == Layout::Rocm2_9;
    writeln!(out, r#"{{ "traceEvents":[{{}}"#)?;
    for (position, (lane, label)) in timeline.labels.iter().enumerate() {
        write!(
            out,
            r#",{{"args":{{"name":"{label}"}},"ph":"M","pid":{lane},"name":"process_name""#
        )?;
        if is_old {
            writeln!(out, "}}")?
        } else {
            writeln!(out, r#","sort_index":{position}}}"#)?
        }
    }
    for name in &timeline.tables {
        if let Some(table) = report.tables.iter().find(|table| table.name == *name) {
            write_slices(table, is_old, out, context)?;
        }
    }
    let mut event = Vec::new();
    for (id, flow) in flows::numbered(&timeline.flows) {
        event.clear();
        arrow(&mut event, id, &flow);
        out.write_all(&event)?;
    }
    match (report.is_simulated, is_old) {
        (true, _) => writeln!(out, r#"],"otherData":{{"GPU":"simulated"}}}}"#),
        (_, true) => writeln!(out, "]}}"),
        (_, false) => writeln!(out, r#"],"otherData":{{}}}}"#),
    }
}

fn write_slices(
    table: &Table,
    is_old: bool,
    out: &mut impl Write,
    context: &Context,
) -> io::Result<()> {
    let key = |column: &&str| {
        let is_hidden = ["Index", "roctx-range"].contains(column) || column.starts_with("__");
        let mut key = Vec::new();
        string(&mut key, column);
        key.push(b':');
        (!is_hidden).then_some(key)
    };
    let keys: Vec<_> = table.columns.iter().map(key).collect();
    let (mut event, mut values) = (Vec::new(), Vec::new());
    for row in table.rows(context) {
        let Some(slice) = (table.slice)(row) else {
            continue;
        };
        event.clear();
        head(&mut event, &slice, is_old);
        table.row(row, &mut values);
        for (key, value) in keys.iter().zip(&values) {
            if let Some(key) = key {
                event.extend_from_slice(key);
                argument(&mut event, value);
                event.push(b',');
            }
        }
        event.pop();
        event.extend_from_slice(b"}}\n");
        out.write_all(&event)?;
    }
    Ok(())
}

fn head(out: &mut Vec<u8>, slice: &Slice, is_old: bool) {
    out.extend_from_slice(br#",{"ph":"X","name":"#);
    string(out, slice.title.unwrap_or(&slice.name));
    let duration_us = signed_duration(slice.span) / 1000;
    for (key, value, is_string) in [
        (r#","pid":"#, slice.track.lane as i64, is_old),
        (r#","tid":"#, slice.track.thread, is_old),
        (r#","ts":"#, (slice.span.start_ns / 1000) as i64, true),
        (
            r#","dur":"#,
            duration_us + i64::from(duration_us == 0 && !is_old),
            true,
        ),
    ] {
        out.extend_from_slice(key.as_bytes());
        if is_string {
            argument(out, &Value::Integer(value))
        } else {
            integer(out, value)
        }
    }
    out.extend_from_slice(br#","args":{"#);
}

fn argument(out: &mut Vec<u8>, value: &Value) {
    let mut in_quotes = |write: &dyn Fn(&mut Vec<u8>)| {
        out.push(b'"');
        write(out);
        out.push(b'"');
    };
    match value {
        Value::Null => in_quotes(&|out| out.extend(MISSING)),
        Value::Integer(value) => in_quotes(&|out| integer(out, *value)),
        Value::Real(value) => in_quotes(&|out| real(out, *value)),
        Value::Text(text) => string(out, text),
        Value::Quoted(text) => string(out, text),
        Value::Escaped(text, _) => string(out, text),
    }
}

fn arrow(out: &mut Vec<u8>, id: u64, flow: &Flow) {
    for (phase, (track, time_us)) in [(b's', flow.from), (b't', flow.to)] {
        out.extend_from_slice(br#",{"ts":"#);
        integer(out, time_us);
        out.extend_from_slice(br#","ph":""#);
        out.push(phase);
        out.extend_from_slice(br#"","cat":"DataFlow","id":"#);
        integer(out, id);
        out.extend_from_slice(br#","pid":"#);
        integer(out, track.lane);
        out.extend_from_slice(br#","tid":"#);
        integer(out, track.thread);
        out.extend_from_slice(b",\"name\":\"dep\"}\n");
    }
}
