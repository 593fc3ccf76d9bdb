//! rocprofiler v1's `dispatch[...]` lines, in the dialect of ROCm 6.2, with one file per process.

use std::io::{self, Write};

use hsaprof_capture::names::{display_name, v1_name};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Options;
use crate::output::Output;
use hsaprof_trace::InFile;
use hsaprof_trace::v1::SIMULATED;
use hsaprof_trace::v1::escapes::escape;
use hsaprof_trace::{Context, Dispatch, Process, Result, Text, Trace};

pub(super) fn write(trace: &Trace, options: &Options, context: &Context) -> Result<Vec<Output>> {
    let processes = || trace.processes.iter();
    let others = processes().map(|it| it.regions.len() + it.copies.len() + it.allocations.len());
    let others: usize = others.sum();
    if others > 0 {
        context.note(format!(
            "lines hold only kernels, so other records are left out: {others}"
        ));
    }
    context.begin(
        "writing lines",
        processes().map(|it| it.dispatches.len() as u64).sum(),
    );
    let mut earlier = FxHashMap::<u32, u32>::default();
    let mut outputs = Vec::new();
    for process in processes().filter(|it| !it.dispatches.is_empty()) {
        let (pid, count) = (process.pid, earlier.entry(process.pid).or_default());
        let path = options.path(&match count {
            0 => format!("{pid}_results.txt"),
            _ => format!("{pid}.{count}_results.txt"),
        });
        *count += 1;
        let mut output = Output::create(&path, context)?;
        write_process(process, options, &mut output, context).in_file(&path)?;
        output.close()?;
        outputs.push(output);
    }
    Ok(outputs)
}

fn write_process(
    process: &Process,
    options: &Options,
    out: &mut Output,
    context: &Context,
) -> io::Result<()> {
    if process.is_simulated() {
        writeln!(out, "{SIMULATED}")?;
    }
    // Whoever reads the lines tells dispatches apart by their number.
    let mut ids = FxHashSet::default();
    let has_ids = process.dispatches.iter().all(|it| ids.insert(it.id));
    let is_unfit = |it: char| it.is_whitespace() || it.is_control();
    let counters = process.counters.iter();
    let counters: Vec<_> = counters.map(|it| it.name.replace(is_unfit, "_")).collect();
    let mut names = FxHashMap::default();
    for (position, dispatch) in process.dispatches.iter().enumerate() {
        let (name, symbol) = (
            options.name_of(process, dispatch),
            process.kernel(dispatch).symbol,
        );
        let name = (names.entry((name, symbol))).or_insert_with(|| spelling(process, name, symbol));
        let id = if has_ids {
            dispatch.id
        } else {
            position as u64
        };
        write_dispatch(process, dispatch, id, name, out)?;
        for it in process
            .values_of(position)
            .iter()
            .filter(|it| !it.value.is_nan())
        {
            let is_derived = process.counters[it.counter as usize].is_derived;
            writeln!(
                out,
                "  {} ({})",
                counters[it.counter as usize],
                number(it.value, is_derived)
            )?;
        }
        context.advance(1);
    }
    Ok(())
}

fn write_dispatch(
    process: &Process,
    dispatch: &Dispatch,
    id: u64,
    name: &str,
    out: &mut Output,
) -> io::Result<()> {
    let kernel = process.kernel(dispatch);
    let or_zero = |value: Option<u32>| u64::from(value.unwrap_or(0));
    write!(out, "dispatch[{id}], ")?;
    for (key, value) in [
        (
            "gpu-id",
            or_zero(process.agent(dispatch.agent).map(|it| it.node_id)),
        ),
        ("queue-id", dispatch.queue_id),
        ("queue-index", dispatch.queue_index),
        ("pid", process.pid.into()),
        ("tid", dispatch.thread_id.into()),
        ("grd", dispatch.grid_items()),
        ("wgr", dispatch.workgroup_items()),
        ("lds", or_zero(dispatch.lds_size).next_multiple_of(512)),
        ("scr", or_zero(dispatch.scratch_size)),
        ("arch_vgpr", or_zero(kernel.arch_vgprs)),
        ("accum_vgpr", or_zero(kernel.accum_vgprs)),
        ("sgpr", or_zero(kernel.sgprs)),
        ("wave_size", kernel.wave_size.into()),
    ] {
        for part in [key, "(", itoa::Buffer::new().format(value), "), "] {
            out.write_all(part.as_bytes())?;
        }
    }
    let (signal, object) = (dispatch.signal, kernel.kernel_object);
    write!(
        out,
        "sig({signal:#x}), obj({object:#x}), kernel-name(\"{name}\")"
    )?;
    if let Some(span) = dispatch.span {
        // The line has four times or none, and most inputs have only the middle two.
        let or = |time_ns, nearest_ns| if time_ns == 0 { nearest_ns } else { time_ns };
        let (start, end) = (span.start_ns, span.end_ns);
        let (submit, complete) = (or(dispatch.submit_ns, start), or(dispatch.complete_ns, end));
        write!(out, ", time({submit},{start},{end},{complete})")?;
    }
    out.write_all(b"\n")
}

/// As rocprofiler spells it, where `name` is what its symbol stands for.
fn spelling(process: &Process, name: Text, symbol: Text) -> String {
    let (name, symbol) = (&process.strings[name], process.strings[symbol].as_bytes());
    match display_name(symbol) == name {
        true => escape(&v1_name(symbol)),
        false => escape(name),
    }
}

/// Whole for a count. Otherwise with ten decimals, or with more if it needs them.
fn number(value: f64, is_derived: bool) -> String {
    let with_decimals = (is_derived || value.fract() != 0.0).then(|| format!("{value:.10}"));
    (with_decimals.filter(|text| text.parse() == Ok(value))).unwrap_or_else(|| value.to_string())
}
