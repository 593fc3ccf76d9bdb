//! `hsaprof query`.

use std::io::{ErrorKind, IsTerminal, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::ValueEnum;
use comfy_table::{Cell, CellAlignment, Table, presets};
use hsaprof_capture::names::on_one_line;
use hsaprof_export::query::{Query, Value, csv_line};

use crate::{args, progress, terminal};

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
    let is_simulated = progress::watch(|context| {
        let trace = args.runs.open(&args.inputs, context)?.into_trace(context)?;
        let is_simulated = trace.is_simulated();
        query.load(trace, context).map(|()| is_simulated)
    })?;
    let on_terminal = std::io::stdout().is_terminal();
    match args.format {
        _ if args.json => json(&query),
        Some(Style::Json) => json(&query),
        Some(Style::Table) => table(&query),
        None if on_terminal => table(&query),
        Some(Style::Csv) | None => csv(&query, on_terminal),
    }?;
    if is_simulated {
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
    let mut header = Vec::new();
    let names = query.columns().iter().cloned().map(Value::Text);
    csv_line(&Vec::from_iter(names), &mut header);
    let printable = |value: &Value| match value {
        Value::Text(text) => Value::Text(on_one_line(text)),
        other => other.clone(),
    };
    stream(query, header, |row, out| match on_terminal {
        true => csv_line(&Vec::from_iter(row.iter().map(printable)), out),
        false => csv_line(row, out),
    })
}

fn json(query: &Query) -> Result<()> {
    let mut joint = "\n";
    stream(query, b"[".into(), |row, out| {
        let member =
            |(name, value)| format!("{}: {}", serde_json::json!(name), serde_json::json!(value));
        let members = Vec::from_iter(query.columns().iter().zip(row).map(member));
        out.extend(format!("{joint}  {{{}}}", members.join(", ")).bytes());
        joint = ",\n";
    })?;
    terminal::print("\n]\n")
}

fn table(query: &Query) -> Result<()> {
    let mut table = Table::new();
    table.load_preset(presets::NOTHING);
    table.set_header(query.columns().iter().map(|name| on_one_line(name)));
    query.run(|row| {
        table.add_row(row.iter().map(|value| match value {
            Value::Null => Cell::new(""),
            Value::Integer(number) => Cell::new(number).set_alignment(CellAlignment::Right),
            Value::Real(real) => Cell::new(real).set_alignment(CellAlignment::Right),
            Value::Text(text) => Cell::new(on_one_line(text)),
        }));
        true
    })?;
    terminal::print(table.trim_fmt() + "\n")
}
