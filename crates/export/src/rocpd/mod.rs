//! rocpd databases: as rocprofv3 does, one for each process.

mod catalog;
mod events;
pub(crate) mod schema;
mod sink;

use std::collections::BTreeSet;

use rayon::prelude::*;
pub(crate) use sink::Sink;

use super::Options;
use crate::output::Output;
use hsaprof_trace::InFile;
use hsaprof_trace::{Context, Process, Result, Trace, read};

/// Marks our files, in SQLite's header, where other readers of rocpd do not look.
const APPLICATION_ID: [u8; 4] = *b"hsap";

pub(super) fn is_ours(head: &[u8]) -> bool {
    head.get(68..72) == Some(&APPLICATION_ID)
}

pub(super) fn write(trace: &Trace, options: &Options, context: &Context) -> Result<Vec<Output>> {
    super::warn_of_unfinished(trace, context);
    context.begin("writing rocpd", trace.processes.iter().map(records).sum());
    let mut taken = BTreeSet::new();
    let name = |process: &Process| match trace.processes.len() {
        1 => "results.db".into(),
        _ => {
            let repeat = (0..).find(|&n| taken.insert((process.pid, n))).unwrap_or(0);
            let repeat = if repeat > 0 {
                format!(".{repeat}")
            } else {
                String::new()
            };
            format!("{}{repeat}_results.db", process.pid)
        }
    };
    let names: Vec<String> = trace.processes.iter().map(name).collect();
    let write_one = |(process, name): (&Process, String)| {
        let mut output = Output::create(&options.path(&name), context)?;
        let connection = crate::output::create_database(&output)?;
        fill_file(&connection, process, context).in_file(output.path())?;
        output.close().map(|()| output)
    };
    trace
        .processes
        .par_iter()
        .zip(names)
        .map(write_one)
        .collect()
}

/// How far [`fill`] advances the progress.
pub(crate) fn records(process: &Process) -> u64 {
    (process.dispatches.len() + process.regions.len() + process.counter_values.len()) as u64
}

fn fill_file(
    connection: &rusqlite::Connection,
    process: &Process,
    context: &Context,
) -> rusqlite::Result<()> {
    // It becomes part of the names of tables.
    let is_digit = |byte: u8| byte.is_ascii_hexdigit() || byte == b'-';
    let guid = match process.guid.len() == 36 && process.guid.bytes().all(is_digit) {
        true => process.guid.clone(),
        false => read::guid::derive(&process.guid),
    };
    let suffix = crate::rocpd::schema::suffix(&guid);
    connection.pragma_update(None, "application_id", i32::from_be_bytes(APPLICATION_ID))?;
    connection
        .execute_batch(&(crate::rocpd::schema::file_tables(&guid) + crate::rocpd::schema::VIEWS))?;
    let sql = format!("INSERT INTO rocpd_metadata{suffix} (tag, value) VALUES (?, ?)");
    for row in [["schema_version", "3"], ["uuid", &suffix], ["guid", &guid]] {
        connection.execute(&sql, row)?;
    }
    let sink = Sink {
        connection,
        suffix: &suffix,
        guid: &guid,
        only: None,
    };
    fill(&sink, process, context)?;
    connection.execute_batch("COMMIT")
}

pub(crate) fn fill(sink: &Sink, process: &Process, context: &Context) -> rusqlite::Result<()> {
    let keys = catalog::write(sink, process)?;
    events::write(sink, process, &keys, context)
}
