//! The seven files of rocpd's CSV export. Rows are ordered by guid, and then by time.

mod agents;
pub mod field;
mod file;
mod rows;

use std::cmp::Reverse;
use std::fs;
use std::io::Read;
use std::path::PathBuf;

use file::CsvFile;
use hsaprof_model::{Catalog, Context, InFile, Needs, Outcome, Place, Record, Result, Sink, Span};
pub(crate) use rows::operation;
use rows::{RegionRow, Rows};

use crate::output::Output;
use crate::sorting::BackgroundSorter;
use crate::{Options, Writer, while_writing};

const AGENTS: &str = "agent_info.csv";
const HEADER_START: &[u8] = b"\"Guid\",";
const SORT_BYTES: usize = 16 << 20;

pub(crate) struct Csv<'a> {
    options: &'a Options,
    context: &'a Context,
    agents: CsvFile<'a>,
    /// In the order of [`rows::FILES`].
    files: [CsvFile<'a>; 6],
    process: PendingProcess,
}

/// By start, then longest first. Ties stay as in the input.
type TimeOrder = (u64, Reverse<u64>);

/// The records that wait for the end of their process.
struct PendingProcess {
    /// Most records of a traced run are calls, whose rows need little of them.
    regions: BackgroundSorter<TimeOrder, RegionRow>,
    others: BackgroundSorter<TimeOrder, Record>,
    count: u64,
    has_graphs: bool,
}

impl PendingProcess {
    fn new() -> Self {
        Self {
            regions: BackgroundSorter::new(SORT_BYTES),
            others: BackgroundSorter::new(SORT_BYTES),
            count: 0,
            has_graphs: false,
        }
    }
}

impl<'a> Csv<'a> {
    pub(crate) fn new(options: &'a Options, context: &'a Context) -> Self {
        let file = |name, header| CsvFile::new(options.path(name), header, context);
        Self {
            options,
            context,
            agents: file(AGENTS, agents::header()),
            files: rows::FILES.map(|(name, header)| file(name, header.into())),
            process: PendingProcess::new(),
        }
    }
}

impl Sink for Csv<'_> {
    fn needs(&self) -> Needs {
        self.options.needs()
    }

    fn batch(&mut self, catalog: &Catalog, records: &[Record]) -> Result<()> {
        let process = &mut self.process;
        for record in records {
            process.has_graphs |= match record {
                Record::Dispatch(dispatch) => dispatch.graph_id.is_some(),
                Record::MemoryCopy(copy) => copy.graph_id.is_some(),
                _ => false,
            };
            let span = record.span().unwrap_or_default();
            let order = (span.start_ns, Reverse(span.end_ns));
            match RegionRow::new(catalog, record) {
                Some(row) => process.regions.push(order, row)?,
                None => process.others.push(order, record.clone())?,
            }
        }
        process.count += records.len() as u64;
        Ok(())
    }

    fn end_process(&mut self, catalog: &Catalog, _: &Outcome) -> Result<()> {
        let process = std::mem::replace(&mut self.process, PendingProcess::new());
        let guid = &catalog.process.guid;
        // Agents stay in the order of the inputs.
        self.agents.begin_process(guid, "", false)?;
        for agent in &catalog.agents {
            self.agents.row(|row| agents::cells(row, agent))?;
        }
        for file in &mut self.files {
            file.begin_process(guid, guid, process.has_graphs)?;
        }
        let mut rows = Rows::new(catalog, self.options, process.has_graphs);
        let context = self.context;
        while_writing(context, process.count, || {
            process
                .regions
                .for_each(|&(start_ns, Reverse(end_ns)), region| {
                    context.advance(1);
                    rows.add_region(region, Span::new(start_ns, end_ns), &mut self.files)
                })?;
            process.others.for_each(|_, record| {
                context.advance(1);
                rows.add(record, &mut self.files)
            })
        })
    }
}

impl Writer for Csv<'_> {
    fn finish(self: Box<Self>) -> Result<Vec<Output>> {
        let files = [self.agents].into_iter().chain(self.files);
        files.filter_map(|file| file.finish().transpose()).collect()
    }
}

fn names() -> impl Iterator<Item = &'static str> {
    rows::FILES
        .map(|(name, _)| name)
        .into_iter()
        .chain([AGENTS])
}

/// Whether a conversion made the file that has `name` after its prefix, and starts with `head`.
pub(crate) fn wrote(name: &str, head: &[u8]) -> bool {
    names().any(|own| own == name) && head.starts_with(HEADER_START)
}

/// The files are read as one run, so a conversion replaces all of them, also those that it has no
/// rows for.
pub(crate) fn remove_earlier_files(
    options: &Options,
    written: &[PathBuf],
    context: &Context,
) -> Result<()> {
    for path in names().map(|name| options.path(name)) {
        if written.contains(&path) || !path.is_file() {
            continue;
        }
        let mut head = [0; HEADER_START.len()];
        let read = fs::File::open(&path).and_then(|mut file| file.read_exact(&mut head));
        let cause = if read.is_ok() && head == HEADER_START && !context.is_input(&path) {
            fs::remove_file(&path).in_file(&path)?;
            "removed: an earlier conversion wrote it, and this one has no rows for it"
        } else {
            "is not from this conversion, but will be read with its files; move it elsewhere"
        };
        context.warn(&path, Place::Whole, cause);
    }
    Ok(())
}
