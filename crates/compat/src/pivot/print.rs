//! Writes the joined rows as CSV, several blocks at a time.

use std::io::Write;
use std::ops::Range;

use rayon::prelude::*;

use super::Options;
use super::join::{AgentName, Entry, Table};
use hsaprof_export::csv::field as write;
use hsaprof_export::output::Output;
use hsaprof_trace::InFile;
use hsaprof_trace::{Context, Result};

const KEY: &str = "Dispatch_Id,Agent_Id,Grid_Size,Kernel_Name,LDS_Block_Size,Queue_Id,SGPR_Count,\
                   Scratch_Size,VGPR_Count,Workgroup_Size";
const BLOCK_ROWS: usize = 1024;
const BLOCKS_AT_ONCE: usize = 16;

#[derive(Clone, Copy)]
enum Cell {
    Empty,
    Real(f64),
    /// An integer too long for an `f64`.
    Long(u64),
}

pub(super) fn print(
    table: &Table,
    options: Options,
    file: &mut Output,
    context: &Context,
) -> Result<()> {
    let path = file.path().to_owned();
    let mut header = Vec::from(KEY);
    let process_column = options.process_column.then_some(&"Process_Id");
    for name in table.passes.counters.iter().chain(process_column) {
        header.push(b',');
        write::minimal(&mut header, name);
    }
    header.push(b'\n');
    file.write_all(&header).in_file(&path)?;

    // Values keep the form of integers only in a table that has nothing else, not even a gap.
    let members = &table.passes.members;
    let as_integers = members
        .iter()
        .all(|it| it.process.spelling.has_only_integers)
        && {
            let mut cells = Vec::new();
            table.rows.iter().all(|row| {
                fill(table, row, &mut cells);
                !cells.iter().any(|cell| matches!(cell, Cell::Empty))
            })
        };
    let printer = Printer {
        table,
        options,
        as_integers,
    };
    context.begin("writing", table.rows.len() as u64);
    for batch in table.rows.chunks(BLOCK_ROWS * BLOCKS_AT_ONCE) {
        let blocks = batch.par_chunks(BLOCK_ROWS).map(|rows| printer.block(rows));
        for block in blocks.collect::<Vec<_>>() {
            file.write_all(&block).in_file(&path)?;
        }
        context.advance(batch.len() as u64);
    }
    explain(table, options, context);
    Ok(())
}

/// The first value for each counter.
fn fill(table: &Table, row: &Range<usize>, cells: &mut Vec<Cell>) {
    cells.clear();
    cells.resize(table.passes.counters.len(), Cell::Empty);
    for entry in table.entries[row.clone()].iter().rev() {
        let member = &table.passes.members[entry.member as usize];
        for value in entry.values {
            let long = member
                .process
                .spelling
                .long_integers
                .get(&(entry.id, value.counter));
            let long = long.filter(|&&long| long as f64 == value.value);
            cells[member.columns[value.counter as usize]] =
                long.map_or(Cell::Real(value.value), |&long| Cell::Long(long));
        }
    }
}

struct Printer<'a> {
    table: &'a Table<'a>,
    options: Options,
    as_integers: bool,
}

impl Printer<'_> {
    fn block(&self, rows: &[Range<usize>]) -> Vec<u8> {
        let (mut out, mut cells) = (Vec::new(), Vec::new());
        for row in rows {
            let first = &self.table.entries[row.start];
            self.key(&mut out, first);
            fill(self.table, row, &mut cells);
            cells.iter().for_each(|&cell| self.cell(&mut out, cell));
            if self.options.process_column {
                let member = &self.table.passes.members[first.member as usize];
                numbers(&mut out, &[Some(member.process.pid.into())]);
            }
            out.push(b'\n');
        }
        out
    }

    fn key(&self, out: &mut Vec<u8>, entry: &Entry) {
        let shape = &self.table.shapes[entry.shape as usize];
        write::integer(out, entry.id);
        out.push(b',');
        match shape.agent {
            AgentName::Number(number) => write::integer(out, number),
            AgentName::Text(text) if self.options.strip_agent_prefix => {
                write::minimal(out, text.rsplit(' ').next().unwrap_or(text));
            }
            AgentName::Text(text) => write::minimal(out, text),
        }
        numbers(out, &[Some(shape.grid)]);
        out.push(b',');
        write::minimal(out, shape.name);
        let [lds, sgprs, scratch, vgprs] =
            [shape.lds, shape.sgprs, shape.scratch, shape.vgprs].map(|it| it.map(u64::from));
        let (queue, workgroup) = (Some(entry.queue), Some(shape.workgroup));
        numbers(out, &[lds, queue, sgprs, scratch, vgprs, workgroup]);
    }

    fn cell(&self, out: &mut Vec<u8>, cell: Cell) {
        out.push(b',');
        match cell {
            Cell::Empty => {}
            Cell::Real(value) if self.as_integers => write::integer(out, value as i128),
            Cell::Real(value) => write::real(out, value),
            Cell::Long(value) => {
                write::integer(out, value);
                out.extend(if self.as_integers { "" } else { ".0" }.bytes());
            }
        }
    }
}

/// Each after a comma.
fn numbers(out: &mut Vec<u8>, numbers: &[Option<u64>]) {
    for number in numbers {
        out.push(b',');
        if let Some(number) = *number {
            write::integer(out, number);
        }
    }
}

/// Says what the table does not show.
fn explain(table: &Table, options: Options, context: &Context) {
    let passes = table.passes;
    if !passes.repeated.is_empty() {
        let names = hsaprof_capture::names::on_one_line(&passes.repeated.join(", "));
        context.note(format!(
            "measured in several passes, of which the first is shown: {names}"
        ));
    }
    let count =
        |is_it: &dyn Fn(&Range<usize>) -> bool| table.rows.iter().filter(|it| is_it(it)).count();
    if let count @ 1.. = count(&|row| row.len() < passes.count) {
        context.note(format!(
            "{count} of {} rows lack a pass, which ran no dispatch with their id, agent, kernel \
             and sizes",
            table.rows.len()
        ));
    }
    if let count @ 1.. = count(&|row| table.entries[row.start].occurrence > 0)
        && !options.process_column
    {
        context.note(format!(
            "{count} rows describe their dispatch as an earlier row does, and are another \
             process's; --process-column tells them apart"
        ));
    }
}
