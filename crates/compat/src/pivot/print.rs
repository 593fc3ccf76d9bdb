//! Writes the joined rows as CSV.

use std::io::Write;

use hsaprof_capture::names::on_one_line;
use hsaprof_export::csv::field;
use hsaprof_export::output::Output;
use hsaprof_model::{Context, CounterValue, InFile, Result};

use super::Options;
use super::join::{AgentName, Joined, Table};

const KEY: &str = "Dispatch_Id,Agent_Id,Grid_Size,Kernel_Name,LDS_Block_Size,Queue_Id,SGPR_Count,\
                   Scratch_Size,VGPR_Count,Workgroup_Size";

/// Returns how many rows there are.
pub(super) fn print(
    table: &Table,
    options: Options,
    file: &mut Output,
    context: &Context,
) -> Result<u64> {
    let passes = table.passes;
    let mut line = Vec::from(KEY);
    let process_column = options.process_column.then_some(&"Process_Id");
    for name in passes.counters.iter().chain(process_column) {
        line.push(b',');
        field::minimal(&mut line, name);
    }
    line.push(b'\n');
    file.write_all(&line).in_file(file.path())?;

    let as_integers = has_only_integers(table)?;
    let (mut rows, mut lacking_a_pass, mut repeats) = (0, 0, 0);
    let mut cells = Vec::new();
    table.for_each_row(|id, row| {
        rows += 1;
        lacking_a_pass += u64::from(row.len() < passes.count);
        repeats += u64::from(row[0].occurrence > 0);
        line.clear();
        key(&mut line, id, &row[0], options);
        fill(table, row, &mut cells);
        for value in &cells {
            cell(&mut line, *value, as_integers);
        }
        if options.process_column {
            let pid = table.members[row[0].entry.member].process.pid;
            numbers(&mut line, &[Some(pid.into())]);
        }
        line.push(b'\n');
        context.advance(row.len() as u64);
        file.write_all(&line).in_file(file.path())
    })?;

    if !passes.repeated.is_empty() {
        let names = on_one_line(&passes.repeated.join(", "));
        context.note(format!(
            "measured in several passes, of which the first is shown: {names}"
        ));
    }
    if lacking_a_pass > 0 {
        context.note(format!(
            "{lacking_a_pass} of {rows} rows lack a pass, which ran no dispatch with their id, \
             agent, kernel and sizes"
        ));
    }
    if repeats > 0 && !options.process_column {
        context.note(format!(
            "{repeats} rows describe their dispatch as an earlier row does, and are another \
             process's; --process-column tells them apart"
        ));
    }
    Ok(rows)
}

/// Values keep the form of integers only in a table that has nothing else, not even a gap.
fn has_only_integers(table: &Table) -> Result<bool> {
    let members = || table.members.iter();
    if !members().all(|member| member.has_only_integers) {
        return Ok(false);
    }
    let counters = table.passes.counters.len();
    if members().all(|member| member.has_no_gap && member.measured.len() == counters) {
        return Ok(true);
    }
    let (mut is_full, mut cells) = (true, Vec::new());
    table.for_each_row(|_, row| {
        fill(table, row, &mut cells);
        is_full &= cells.iter().all(Option::is_some);
        Ok(())
    })?;
    Ok(is_full)
}

/// The first value for each counter.
fn fill(table: &Table, row: &[Joined], cells: &mut Vec<Option<CounterValue>>) {
    cells.clear();
    cells.resize(table.passes.counters.len(), None);
    for Joined { entry, .. } in row.iter().rev() {
        let columns = &table.passes.places[entry.member].columns;
        for value in &entry.values {
            cells[columns[value.counter as usize]] = Some(*value);
        }
    }
}

fn key(out: &mut Vec<u8>, id: u64, first: &Joined, options: Options) {
    let shape = &first.shape;
    field::integer(out, id);
    out.push(b',');
    match shape.agent {
        AgentName::Number(number) => field::integer(out, number),
        AgentName::Text(text) if options.strip_agent_prefix => {
            field::minimal(out, text.rsplit(' ').next().unwrap_or(text));
        }
        AgentName::Text(text) => field::minimal(out, text),
    }
    numbers(out, &[Some(shape.grid)]);
    out.push(b',');
    field::minimal(out, shape.name);
    let sizes = [shape.lds, shape.sgprs, shape.scratch, shape.vgprs];
    let [lds, sgprs, scratch, vgprs] = sizes.map(|size| size.map(u64::from));
    let (queue, workgroup) = (Some(first.entry.queue), Some(shape.workgroup));
    numbers(out, &[lds, queue, sgprs, scratch, vgprs, workgroup]);
}

fn cell(out: &mut Vec<u8>, cell: Option<CounterValue>, as_integers: bool) {
    out.push(b',');
    let Some(CounterValue { value, exact, .. }) = cell else {
        return;
    };
    match exact.map(u64::from).filter(|&exact| exact as f64 == value) {
        Some(exact) => {
            field::integer(out, exact);
            out.extend(if as_integers { "" } else { ".0" }.bytes());
        }
        None if as_integers => field::integer(out, value as i128),
        None => field::real(out, value),
    }
}

/// Each after a comma.
fn numbers(out: &mut Vec<u8>, numbers: &[Option<u64>]) {
    for number in numbers {
        out.push(b',');
        if let Some(number) = *number {
            field::integer(out, number);
        }
    }
}
