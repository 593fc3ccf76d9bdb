//! `hsaprof query`.

use std::io::{ErrorKind, IsTerminal, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::ValueEnum;
use comfy_table::{Cell, CellAlignment, Table, presets};
use hsaprof_export::query::{Query, Value, csv_line};
use hsaprof_model::Warnings;
use hsaprof_render::printable;

use crate::selection::Selection;
use crate::{args, progress, terminal};

/// Aligning columns needs their rows in memory, so a longer result is printed as several tables.
const TABLE_ROWS: usize = 10_000;

#[derive(clap::Args)]
pub struct Args {
    /// Traces in any format, or directories that hold them
    #[arg(value_name = "INPUT", required = true)]
    inputs: Vec<PathBuf>,
    /// One SELECT in SQLite's dialect, over views such as kernels, regions and counters_collection
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    sql: String,
    /// How to print the rows [default: table on a terminal, else csv]
    #[arg(short, long)]
    format: Option<Style>,
    /// The same as --format json
    #[arg(long, conflicts_with = "format")]
    json: bool,
    #[command(flatten)]
    runs: args::Runs,
    #[command(flatten)]
    selection: Selection,
}

#[derive(Clone, Copy, ValueEnum)]
enum Style {
    Table,
    Csv,
    /// A list with an object for each row
    Json,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let mut query = Query::new(&args.sql)?;
    progress::watch(|context| {
        let mut inputs = args.runs.inputs(&args.inputs, context)?;
        args.selection.apply(&mut inputs)?;
        let mut sinks = (&mut query, Warnings(context));
        args.selection.stream(&inputs, &mut sinks, context)?;
        inputs.warn_of_several_runs(&args.inputs);
        anyhow::Ok(query.index(context)?)
    })?;
    let on_terminal = std::io::stdout().is_terminal();
    match args.format {
        _ if args.json => json(&query, on_terminal),
        Some(Style::Json) => json(&query, on_terminal),
        Some(Style::Table) => table(&query),
        None if on_terminal => table(&query),
        Some(Style::Csv) | None => csv(&query, on_terminal),
    }?;
    if query.is_simulated() {
        terminal::say(terminal::SIMULATED);
    }
    Ok(ExitCode::SUCCESS)
}

/// Prints `text` and then what `add` appends for each row. Stops early if nobody reads on.
fn stream(
    query: &Query,
    mut text: Vec<u8>,
    mut add: impl FnMut(&[Value], &mut Vec<u8>),
) -> Result<()> {
    let mut printed = Ok(());
    query.run(|row| {
        add(row, &mut text);
        if text.len() >= 1 << 16 {
            printed = std::io::stdout().write_all(&std::mem::take(&mut text));
        }
        printed.is_ok()
    })?;
    match printed {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result
            .context("cannot write to stdout")
            .and_then(|()| terminal::print(text)),
    }
}

fn csv(query: &Query, on_terminal: bool) -> Result<()> {
    let for_terminal = |value: &Value| match value {
        Value::Text(text) => Value::Text(printable(text)),
        other => other.clone(),
    };
    let add = |row: &[Value], out: &mut Vec<u8>| {
        if on_terminal {
            csv_line(&row.iter().map(for_terminal).collect::<Vec<_>>(), out);
        } else {
            csv_line(row, out);
        }
    };
    let names: Vec<_> = query.columns().iter().cloned().map(Value::Text).collect();
    let mut header = Vec::new();
    add(&names, &mut header);
    stream(query, header, add)
}

fn json(query: &Query, on_terminal: bool) -> Result<()> {
    let mut joint = "\n";
    stream(query, b"[".into(), |row, out| {
        let member =
            |(name, value)| format!("{}: {}", serde_json::json!(name), serde_json::json!(value));
        let members: Vec<_> = query.columns().iter().zip(row).map(member).collect();
        let mut members = members.join(", ");
        if on_terminal {
            members = printable_json(&members);
        }
        out.extend(format!("{joint}  {{{members}}}").bytes());
        joint = ",\n";
    })?;
    terminal::print("\n]\n")
}

/// The same JSON, with its own escapes for what could steer a terminal.
fn printable_json(json: &str) -> String {
    let mut escaped = String::new();
    for letter in json.chars().map(String::from) {
        if printable(&letter) == letter {
            escaped += &letter;
        } else {
            escaped.extend(letter.encode_utf16().map(|unit| format!("\\u{unit:04x}")));
        }
    }
    escaped
}

fn table(query: &Query) -> Result<()> {
    let new_table = || {
        let mut table = Table::new();
        table.load_preset(presets::NOTHING);
        table.set_header(query.columns().iter().map(|name| printable(name)));
        table
    };
    let mut table = new_table();
    stream(query, Vec::new(), |row, out| {
        if table.row_count() == TABLE_ROWS {
            let full = std::mem::replace(&mut table, new_table());
            out.extend((full.trim_fmt() + "\n").bytes());
        }
        table.add_row(row.iter().map(|value| match value {
            Value::Null => Cell::new(""),
            Value::Integer(number) => Cell::new(number).set_alignment(CellAlignment::Right),
            Value::Real(real) => Cell::new(real).set_alignment(CellAlignment::Right),
            Value::Text(text) => Cell::new(printable(text)),
        }));
    })?;
    terminal::print(table.trim_fmt() + "\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn json_on_a_terminal_is_escaped_and_means_the_same() {
        let json = "\"é\u{202e}\u{9b}\\n\"";
        assert_eq!(printable_json(json), r#""é\u202e\u009b\n""#);
    }
}
