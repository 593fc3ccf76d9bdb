//! A Parquet dataset: `<table>/host=<host>/rank=<rank>/<guid>.parquet`.
//!
//! A process's files are named by nothing but the process, and no file is shared, so any number of
//! converters can write into one dataset at once, and converting again replaces instead of adding.

mod file;
mod tables;

use std::fmt::Write;

use rayon::prelude::*;

use super::Options;
use crate::output::Output;
use hsaprof_trace::{Context, Process, Result, Trace};

/// What query engines read as NULL in a directory's name.
const UNKNOWN: &str = "__HIVE_DEFAULT_PARTITION__";

pub(super) fn write(trace: &Trace, options: &Options, context: &Context) -> Result<Vec<Output>> {
    let tables = trace.processes.iter().flat_map(|process| {
        let tables = tables::of(process, options).into_iter();
        tables.map(move |table| {
            (
                options.path(table.name).join(file_name(process)),
                table,
                process,
            )
        })
    });
    // An empty table is written only for queries to find `dispatches`, or to replace older rows.
    let tables: Vec<_> = tables
        .filter(|(path, table, _)| table.rows > 0 || table.name == "dispatches" || path.exists())
        .collect();
    let rows = tables.iter().map(|(_, table, _)| table.rows as u64).sum();
    context.begin("writing Parquet", rows);
    (tables.par_iter())
        .map(|(path, table, process)| file::write(path, table, process.is_simulated(), context))
        .collect()
}

fn file_name(process: &Process) -> String {
    let host = match &*process.hostname {
        "" => UNKNOWN.into(),
        name => escaped(name),
    };
    let rank = process.rank.map_or(UNKNOWN.into(), |rank| rank.to_string());
    format!(
        "host={host}/rank={rank}/part-{}.parquet",
        escaped(&process.guid)
    )
}

/// Percent-encodes, as Hive does, whatever could mean something in a path.
fn escaped(text: &str) -> String {
    let mut escaped = String::new();
    for character in text.chars() {
        if character.is_ascii() && !character.is_alphanumeric() && !"-_.".contains(character) {
            let _ = write!(escaped, "%{:02X}", u32::from(character));
        } else {
            escaped.push(character);
        }
    }
    escaped
}
