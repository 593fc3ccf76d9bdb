//! Writes the results CSV and the statistics.

use std::cmp::Reverse;
use std::io::{self, Write};

use rustc_hash::FxHashMap;

use super::Layout;
use super::table::{Table, Value, dispatch_columns, signed_duration};
use hsaprof_export::csv::field::{integer, minimal, quoted, real};
use hsaprof_import::v1::{Cell, Log};

/// How AMD's program, and so whatever reads its files, spells a missing value.
pub(super) const MISSING: &[u8] = b"None";

/// The dispatches, with each value as the input spells it.
pub(super) fn write_as_spelt(log: &Log, out: &mut impl Write) -> io::Result<()> {
    let (table, columns) = (&log.dispatches, dispatch_columns(log));
    let mut line = Line::default();
    columns
        .iter()
        .for_each(|column| minimal(line.field(), column));
    line.end(out)?;
    let time_columns = columns.len() - 2 - table.columns().len();
    for joined in table.sorted.iter() {
        let row = &joined.row;
        integer(line.field(), row.index);
        quoted(line.field(), &log.strings[row.name]);
        let times = row.times.map_or([const { Cell::Missing }; 4], |times| {
            times.values().map(Cell::Integer)
        });
        let cells = table.cells(&joined).into_iter();
        for cell in cells.chain(times.into_iter().take(time_columns)) {
            match cell {
                Cell::Missing => line.field().extend(MISSING),
                Cell::Integer(value) => integer(line.field(), value),
                Cell::Real(value) => real(line.field(), value),
                // It is a word or a number.
                Cell::Text(text) => line.field().extend(text.as_bytes()),
            }
        }
        line.end(out)?;
    }
    Ok(())
}

/// A table, with each value as the database has it.
pub(super) fn write_table(table: &Table, layout: Layout, out: &mut impl Write) -> io::Result<()> {
    let mut line = Line::default();
    table
        .columns
        .iter()
        .for_each(|column| quoted(line.field(), column));
    line.end(out)?;
    let mut values = Vec::new();
    for row in 0..table.len {
        table.row(row, &mut values);
        for value in &values {
            match value {
                Value::Null => line.field().extend(MISSING),
                Value::Integer(value) => integer(line.field(), *value),
                Value::Real(value) => real(line.field(), *value),
                Value::Text(text) if layout == Layout::Rocm2_9 => minimal(line.field(), text),
                Value::Text(text) => quoted(line.field(), text),
                Value::Quoted(text) => quoted(line.field(), text),
                Value::Escaped(text, _) => quoted(line.field(), text),
            }
        }
        line.end(out)?;
    }
    Ok(())
}

/// The time per name, largest total first.
pub(super) fn write_statistics(
    table: &Table,
    layout: Layout,
    out: &mut impl Write,
) -> io::Result<()> {
    let mut sums = FxHashMap::<_, (i128, i128)>::default();
    for slice in (0..table.len).filter_map(&table.slice) {
        let (calls, total) = sums.entry(slice.name).or_default();
        *calls += 1;
        *total += i128::from(signed_duration(slice.span));
    }
    let mut sums: Vec<_> = sums.into_iter().collect();
    sums.sort_by(|(a, (_, of_a)), (b, (_, of_b))| (Reverse(of_a), a).cmp(&(Reverse(of_b), b)));
    let all: i128 = sums.iter().map(|(_, (_, total))| total).sum();

    out.write_all(b"\"Name\",\"Calls\",\"TotalDurationNs\",\"AverageNs\",\"Percentage\"\n")?;
    let mut line = Line::default();
    let is_old = layout == Layout::Rocm2_9;
    for (name, (calls, total)) in sums {
        if is_old && !table.is_exported {
            minimal(line.field(), &name)
        } else {
            quoted(line.field(), &name)
        }
        for number in [calls, total, total / calls] {
            integer(line.field(), number);
        }
        let percentage = total as f64 * 100.0 / all as f64;
        let to_12_digits = || format!("{percentage:.11e}").parse().unwrap_or(percentage);
        match all {
            0 => line.field().extend(MISSING),
            _ if is_old => real(line.field(), to_12_digits()),
            _ => real(line.field(), percentage),
        }
        line.end(out)?;
    }
    Ok(())
}

/// Each field is put after a comma, and the first comma is not written.
#[derive(Default)]
struct Line(Vec<u8>);

impl Line {
    fn field(&mut self) -> &mut Vec<u8> {
        self.0.push(b',');
        &mut self.0
    }

    fn end(&mut self, out: &mut impl Write) -> io::Result<()> {
        self.0.push(b'\n');
        out.write_all(&self.0[1..])?;
        self.0.clear();
        Ok(())
    }
}
