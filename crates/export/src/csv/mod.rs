//! The seven files of rocpd's CSV export.

mod agents;
pub mod field;
mod tables;

use std::cmp::Reverse;
use std::io::Write;

use rayon::prelude::*;

use super::Options;
use crate::csv::field as write;
use crate::output::Output;
use hsaprof_trace::InFile;
use hsaprof_trace::{Context, Process, Result, Span, Trace};

/// A file: its name, its header after `Guid`, and what writes the rows of one process.
type Table = (&'static str, &'static str, fn(&mut Sheet) -> Result<()>);

const AGENTS: &str = "agent_info.csv";

/// Whether this is what follows the prefix in the name of one of the files.
pub(super) fn writes(name: &str) -> bool {
    name == AGENTS || tables::ALL.iter().any(|table| table.0 == name)
}

pub(super) fn write(trace: &Trace, options: &Options, context: &Context) -> Result<Vec<Output>> {
    super::warn_of_unfinished(trace, context);
    let rows = |it: &Process| it.spans().count() + it.counter_values.len();
    context.begin(
        "writing CSV",
        trace.processes.iter().map(rows).sum::<usize>() as u64,
    );
    let in_input_order = Vec::from_iter(&trace.processes);
    let mut by_guid = in_input_order.clone();
    by_guid.sort_by_key(|process| &process.guid);

    let agents = (AGENTS, &*agents::header(), agents::rows as _);
    let files = [(agents, &in_input_order)].into_iter();
    let files = Vec::from_iter(files.chain(tables::ALL.map(|table| (table, &by_guid))));
    let outputs = files
        .into_par_iter()
        .with_max_len(1)
        .map(|(table, processes)| {
            let (name, header, rows): (_, _, fn(&mut Sheet) -> Result<()>) = table;
            let mut file = File {
                path: options.path(name),
                header,
                output: None,
                text: Vec::new(),
                rows: 0,
                context,
            };
            for process in processes {
                rows(&mut Sheet::new(&mut file, process, options))?;
            }
            file.flush()?;
            if file.output.is_none() && file.path.exists() {
                let cause = "is from an earlier conversion: this one has no rows for it";
                context.warn(&file.path, hsaprof_trace::Place::Whole, cause);
            }
            Ok(file.output)
        });
    outputs.filter_map(Result::transpose).collect()
}

/// Created with its first row.
struct File<'a> {
    path: std::path::PathBuf,
    header: &'a str,
    output: Option<Output>,
    /// Rows that are not written yet, and how many.
    text: Vec<u8>,
    rows: u64,
    context: &'a Context,
}

const BATCH_BYTES: usize = 512 << 10;

impl File<'_> {
    fn flush(&mut self) -> Result<()> {
        if self.output.is_none() && !self.text.is_empty() {
            let output = self
                .output
                .insert(Output::create(&self.path, self.context)?);
            let names = self.header.replace(',', "\",\"");
            writeln!(output, "\"Guid\",\"{names}\"").in_file(&self.path)?;
        }
        if let Some(output) = &mut self.output {
            output.write_all(&self.text).in_file(&self.path)?;
        }
        self.text.clear();
        self.context.advance(std::mem::take(&mut self.rows));
        Ok(())
    }
}

/// The part of a file that one process fills.
struct Sheet<'a, 'file> {
    file: &'a mut File<'file>,
    process: &'a Process,
    options: &'a Options,
    agent_labels: Vec<String>,
}

impl<'a, 'file> Sheet<'a, 'file> {
    fn new(file: &'a mut File<'file>, process: &'a Process, options: &'a Options) -> Self {
        let labels = process
            .agents
            .iter()
            .map(|it| it.label(options.agent_index));
        Self {
            file,
            process,
            options,
            agent_labels: labels.collect(),
        }
    }

    /// Adds the guid, and then what `fill` puts in.
    fn row(&mut self, fill: impl FnOnce(&mut Cells)) -> Result<()> {
        write::quoted(&mut self.file.text, &self.process.guid);
        fill(&mut Cells {
            out: &mut self.file.text,
            agent_labels: &self.agent_labels,
        });
        self.file.text.push(b'\n');
        self.file.rows += 1;
        match self.file.text.len() < BATCH_BYTES {
            true => Ok(()),
            false => self.file.flush(),
        }
    }

    /// Puts in `out` cells that many rows share.
    fn prepare(&self, out: &mut Vec<u8>, fill: impl FnOnce(&mut Cells)) {
        out.clear();
        let agent_labels = &self.agent_labels;
        fill(&mut Cells { out, agent_labels });
    }
}

/// Each cell comes with the comma before it. What is unknown is `""`.
struct Cells<'a> {
    out: &'a mut Vec<u8>,
    agent_labels: &'a [String],
}

impl Cells<'_> {
    fn text(&mut self, text: &str) -> &mut Self {
        self.out.push(b',');
        write::quoted(self.out, text);
        self
    }

    fn number(&mut self, number: impl itoa::Integer) -> &mut Self {
        self.out.push(b',');
        write::integer(self.out, number);
        self
    }

    fn optional(&mut self, number: Option<impl itoa::Integer>) -> &mut Self {
        match number {
            Some(number) => self.number(number),
            None => self.text(""),
        }
    }

    fn real(&mut self, real: f64) -> &mut Self {
        if real.is_nan() {
            return self.text("");
        }
        self.out.push(b',');
        write::real(self.out, real);
        self
    }

    fn agent(&mut self, index: Option<u32>) -> &mut Self {
        let labels = self.agent_labels;
        self.text(index.map_or("", |index| &labels[index as usize]))
    }

    fn span(&mut self, span: impl Into<Option<Span>>) -> &mut Self {
        let span = span.into();
        (self.optional(span.map(|it| it.start_ns))).optional(span.map(|it| it.end_ns))
    }

    fn prepared(&mut self, cells: &[u8]) -> &mut Self {
        self.out.extend_from_slice(cells);
        self
    }
}

/// By start, then longest first, then as in the input. Each comes with its index.
fn in_time_order<T>(records: &[T], span: impl Fn(&T) -> Span) -> impl Iterator<Item = (usize, &T)> {
    let key = |(index, span): (usize, Span)| (span.start_ns, Reverse(span.end_ns), index);
    let mut keys = Vec::from_iter(records.iter().map(span).enumerate().map(key));
    keys.sort_unstable();
    keys.into_iter()
        .map(|(_, _, index)| (index, &records[index]))
}
