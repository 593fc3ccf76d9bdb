//! A Parquet dataset: `<table>/host=<host>/rank=<rank>/part-<guid>.parquet`.
//!
//! A process's files are named by nothing but the process, and no file is shared, so any number of
//! converters can write into one dataset at once, and converting again replaces instead of adding.

mod earlier;
mod file;
mod tables;

use std::fmt::Write;
use std::path::PathBuf;

use earlier::Part;
use file::{ParquetFile, Table};
use hsaprof_model::{
    Allocation, Catalog, Context, Dispatch, Gauge, MemoryCopy, Needs, Outcome, Record, Region,
    Result, Sink, Span,
};
use tables::{CounterRow, Tables};

use crate::output::Output;
use crate::{Options, Writer};

/// What query engines read as NULL in a directory's name.
const UNKNOWN: &str = "__HIVE_DEFAULT_PARTITION__";
const GROUP_ROWS: usize = 100_000;

pub(crate) struct Dataset<'a> {
    rows: Rows,
    files: Files<'a>,
    parts: Vec<Part>,
    done: Vec<Output>,
}

/// Those that are not in a row group yet.
#[derive(Default)]
struct Rows {
    dispatches: Vec<Dispatch>,
    counters: Vec<CounterRow>,
    regions: Vec<Region>,
    copies: Vec<MemoryCopy>,
    allocations: Vec<Allocation>,
    gauges: Vec<Gauge>,
    pauses: Vec<Span>,
}

/// The files of one process.
struct Files<'a> {
    options: &'a Options,
    context: &'a Context,
    /// Their path below a table's directory.
    name: PathBuf,
    open: Vec<(&'static str, ParquetFile)>,
}

impl<'a> Dataset<'a> {
    pub(crate) fn new(options: &'a Options, context: &'a Context) -> Self {
        Self {
            rows: Rows::default(),
            files: Files {
                options,
                context,
                name: PathBuf::new(),
                open: Vec::new(),
            },
            parts: Vec::new(),
            done: Vec::new(),
        }
    }

    /// Makes a row group of each table that has at least so many rows waiting.
    fn flush(&mut self, catalog: &Catalog, least_rows: usize) -> Result<()> {
        let tables = Tables {
            catalog,
            options: self.files.options,
        };
        macro_rules! flush {
            ($($table:ident),+) => {$(
                if self.rows.$table.len() >= least_rows {
                    self.files.add(&tables.$table(&self.rows.$table))?;
                    self.rows.$table.clear();
                }
            )+};
        }
        flush!(
            dispatches,
            counters,
            regions,
            copies,
            allocations,
            gauges,
            pauses
        );
        Ok(())
    }
}

impl Files<'_> {
    fn add(&mut self, table: &Table) -> Result<()> {
        if let Some((_, file)) = self.open.iter_mut().find(|(name, _)| *name == table.name) {
            return file.add(table);
        }
        // An empty table is written only for queries to find `dispatches`, or to replace older rows.
        let path = self.options.path(table.name).join(&self.name);
        if table.rows > 0 || table.name == "dispatches" || path.exists() {
            let mut file = ParquetFile::create(&path, table, self.context)?;
            file.add(table)?;
            self.open.push((table.name, file));
        }
        Ok(())
    }
}

impl Sink for Dataset<'_> {
    fn needs(&self) -> Needs {
        Needs::EVERYTHING
    }

    fn begin_process(&mut self, catalog: &Catalog) -> Result<()> {
        let process = &catalog.process;
        let host = match &*process.hostname {
            "" => UNKNOWN.into(),
            name => escaped(name),
        };
        let rank = self.files.options.rank_of(process);
        let rank = rank.map_or(UNKNOWN.into(), |rank| rank.to_string());
        let guid = escaped(&process.guid);
        self.files.name = format!("host={host}/rank={rank}/part-{guid}.parquet").into();
        Ok(())
    }

    fn batch(&mut self, catalog: &Catalog, records: &[Record]) -> Result<()> {
        let rows = &mut self.rows;
        for record in records {
            match record {
                Record::Dispatch(dispatch) => {
                    rows.counters.extend(CounterRow::all_of(dispatch));
                    rows.dispatches.push(Dispatch {
                        counters: Vec::new(),
                        ..*dispatch
                    });
                }
                Record::Region(region) => rows.regions.push(region.clone()),
                Record::MemoryCopy(copy) => rows.copies.push(*copy),
                Record::Allocation(allocation) => rows.allocations.push(*allocation),
                Record::Gauge(gauge) => rows.gauges.push(*gauge),
                Record::Pause(span) => rows.pauses.push(*span),
                _ => {}
            }
        }
        self.flush(catalog, GROUP_ROWS)
    }

    fn end_process(&mut self, catalog: &Catalog, outcome: &Outcome) -> Result<()> {
        self.flush(catalog, 0)?;
        let options = self.files.options;
        let tables = Tables { catalog, options };
        self.files.add(&tables.agents())?;
        self.files.add(&tables.processes(outcome))?;
        let part = Part::new(self.files.name.clone(), &catalog.process, options);
        for (_, file) in self.files.open.drain(..) {
            let simulated = ("simulated", catalog.is_simulated().to_string());
            self.done
                .push(file.close(part.metadata().into_iter().chain([simulated]))?);
        }
        self.parts.push(part);
        Ok(())
    }
}

impl Writer for Dataset<'_> {
    fn finish(self: Box<Self>) -> Result<Vec<Output>> {
        earlier::move_aside(&self.parts, self.files.options, self.files.context)?;
        Ok(self.done)
    }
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
