//! rocpd databases: as rocprofv3 does, one for each process.

mod catalog;
mod events;
mod keys;
pub(crate) mod schema;
pub(crate) mod table;

use std::rc::Rc;

pub(crate) use events::ProcessRows;
use hsaprof_model::{Catalog, Context, InFile, Needs, Outcome, Record, Result, Sink, guid};
use rusqlite::Connection;
use table::Destination;

use crate::ids::PidNames;
use crate::output::{self, Output, sql_cause};
use crate::{Options, Writer};

/// Marks our files, in SQLite's header, where other readers of rocpd do not look.
const APPLICATION_ID: [u8; 4] = *b"hsap";

pub(crate) fn is_ours(head: &[u8]) -> bool {
    head.get(68..72) == Some(&APPLICATION_ID)
}

pub(crate) struct Rocpd<'a> {
    options: &'a Options,
    context: &'a Context,
    /// `None` if there is only one process.
    names: Option<PidNames>,
    open: Option<(ProcessRows, Output)>,
    done: Vec<Output>,
}

impl<'a> Rocpd<'a> {
    pub(crate) fn new(processes: usize, options: &'a Options, context: &'a Context) -> Self {
        Self {
            options,
            context,
            names: (processes > 1).then(PidNames::default),
            open: None,
            done: Vec::new(),
        }
    }
}

impl Sink for Rocpd<'_> {
    fn needs(&self) -> Needs {
        Needs::EVERYTHING
    }

    fn begin_process(&mut self, catalog: &Catalog) -> Result<()> {
        let process = &catalog.process;
        let name = match &mut self.names {
            Some(names) => format!("{}_results.db", names.next(process.pid)),
            None => "results.db".into(),
        };
        let output = Output::create(&self.options.path(&name), self.context)?;
        let destination = create_tables(output::create_database(&output)?, &process.guid);
        let destination = destination.map_err(sql_cause).in_file(output.path())?;
        let rows = ProcessRows::new(destination, process, self.options.rank_of(process));
        self.open = Some((rows, output));
        Ok(())
    }

    fn batch(&mut self, catalog: &Catalog, records: &[Record]) -> Result<()> {
        let Some((rows, output)) = &mut self.open else {
            return Ok(());
        };
        rows.add(catalog, records)
            .map_err(sql_cause)
            .in_file(output.path())
    }

    fn end_process(&mut self, catalog: &Catalog, outcome: &Outcome) -> Result<()> {
        let Some((rows, mut output)) = self.open.take() else {
            return Ok(());
        };
        let ended = rows
            .finish(catalog, outcome)
            .and_then(|tables| tables.connection.execute_batch("COMMIT"));
        ended.map_err(sql_cause).in_file(output.path())?;
        output.close()?;
        self.done.push(output);
        Ok(())
    }
}

impl Writer for Rocpd<'_> {
    fn finish(self: Box<Self>) -> Result<Vec<Output>> {
        Ok(self.done)
    }
}

fn create_tables(connection: Connection, guid: &str) -> rusqlite::Result<Destination> {
    // It becomes part of the names of tables.
    let is_digit = |byte: u8| byte.is_ascii_hexdigit() || byte == b'-';
    let is_uuid = guid.len() == 36 && guid.bytes().all(is_digit);
    let guid = if is_uuid {
        guid.into()
    } else {
        guid::derive(&guid)
    };
    let suffix = schema::suffix(&guid);
    connection.pragma_update(None, "application_id", i32::from_be_bytes(APPLICATION_ID))?;
    connection.execute_batch(&(schema::file_tables(&guid) + schema::VIEWS))?;
    let sql = format!("INSERT INTO rocpd_metadata{suffix} (tag, value) VALUES (?, ?)");
    for row in [["schema_version", "3"], ["uuid", &suffix], ["guid", &guid]] {
        connection.execute(&sql, row)?;
    }
    Ok(Destination {
        connection: Rc::new(connection),
        suffix,
        guid,
        only: None,
    })
}
