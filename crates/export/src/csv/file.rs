//! One CSV file, which processes add their rows to in any order.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::PathBuf;

use hsaprof_model::{Context, InFile, Result, Span};

use super::field;
use crate::output::Output;

const BATCH_BYTES: usize = 512 << 10;
/// As in AMD's later exports, a file with streams has these after them. A run without graphs has
/// neither, so that its files are those of the released exports.
const STREAM_COLUMN: &str = "Stream_Id";
const GRAPH_COLUMNS: &str = "Graph_Exec_Id,Graph_Node_Id";

/// It is created with its first row.
pub(super) struct CsvFile<'a> {
    path: PathBuf,
    /// The columns after `Guid`, without those of graphs.
    header: String,
    context: &'a Context,
    output: Option<Output>,
    written_bytes: u64,
    /// Rows that are not written yet.
    text: Vec<u8>,
    /// The cell that starts each row of this process.
    guid: Vec<u8>,
    parts: Vec<Part>,
}

/// The rows of one process.
struct Part {
    /// Gives its place among the others.
    sort_key: String,
    has_graph_columns: bool,
    bytes: Range<u64>,
}

impl<'a> CsvFile<'a> {
    pub(super) fn new(path: PathBuf, header: String, context: &'a Context) -> Self {
        Self {
            path,
            header,
            context,
            output: None,
            written_bytes: 0,
            text: Vec::new(),
            guid: Vec::new(),
            parts: Vec::new(),
        }
    }

    pub(super) fn begin_process(
        &mut self,
        guid: &str,
        sort_key: &str,
        has_graphs: bool,
    ) -> Result<()> {
        self.flush()?;
        self.guid.clear();
        field::quoted(&mut self.guid, guid);
        self.parts.push(Part {
            sort_key: sort_key.into(),
            has_graph_columns: has_graphs && self.header.contains(STREAM_COLUMN),
            bytes: self.written_bytes..self.written_bytes,
        });
        Ok(())
    }

    /// Adds the guid, and then what `fill` puts in.
    pub(super) fn row(&mut self, fill: impl FnOnce(&mut Cells)) -> Result<()> {
        self.text.extend_from_slice(&self.guid);
        fill(&mut Cells(&mut self.text));
        self.text.push(b'\n');
        if self.text.len() >= BATCH_BYTES {
            self.flush()?;
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        let Some(part) = self.parts.last_mut().filter(|_| !self.text.is_empty()) else {
            return Ok(());
        };
        let output = match &mut self.output {
            Some(output) => output,
            None => {
                let output = self
                    .output
                    .insert(Output::create(&self.path, self.context)?);
                let header = header_line(&self.header, part.has_graph_columns);
                output.write_all(header.as_bytes()).in_file(&self.path)?;
                self.written_bytes = header.len() as u64;
                part.bytes.start = self.written_bytes;
                output
            }
        };
        output.write_all(&self.text).in_file(&self.path)?;
        self.written_bytes += self.text.len() as u64;
        part.bytes.end = self.written_bytes;
        self.text.clear();
        Ok(())
    }

    /// Copies the file if its processes came in another order, or with different columns.
    pub(super) fn finish(mut self) -> Result<Option<Output>> {
        self.flush()?;
        self.parts.retain(|part| !part.bytes.is_empty());
        let is_right = self.parts.is_sorted_by(|first, second| {
            first.sort_key <= second.sort_key && first.has_graph_columns == second.has_graph_columns
        });
        let Some(mut first_draft) = self.output.take_if(|_| !is_right) else {
            return Ok(self.output);
        };
        first_draft.close()?;
        let mut output = Output::create(&self.path, self.context)?;
        self.rearrange(&first_draft, &mut output)
            .in_file(&self.path)?;
        Ok(Some(output))
    }

    fn rearrange(&mut self, from: &Output, to: &mut Output) -> io::Result<()> {
        self.parts.sort_by(|a, b| a.sort_key.cmp(&b.sort_key));
        let has_graph_columns = self.parts.iter().any(|part| part.has_graph_columns);
        to.write_all(header_line(&self.header, has_graph_columns).as_bytes())?;
        let mut from = BufReader::with_capacity(BATCH_BYTES, File::open(from.temporary_path())?);
        for part in &self.parts {
            from.seek(SeekFrom::Start(part.bytes.start))?;
            let mut rows = from.by_ref().take(part.bytes.end - part.bytes.start);
            if part.has_graph_columns == has_graph_columns {
                io::copy(&mut rows, to)?;
            } else {
                let before = self
                    .header
                    .split(',')
                    .take_while(|name| *name != STREAM_COLUMN);
                add_empty_graph_cells(rows, before.count() + 2, to)?;
            }
        }
        Ok(())
    }
}

fn header_line(header: &str, has_graph_columns: bool) -> String {
    let mut header = header.to_owned();
    if has_graph_columns {
        header = header.replace(STREAM_COLUMN, &format!("{STREAM_COLUMN},{GRAPH_COLUMNS}"));
    }
    format!("\"Guid\",\"{}\"\n", header.replace(',', "\",\""))
}

/// Copies `rows`, with two empty cells after the first `cells_before` of each.
fn add_empty_graph_cells(
    rows: impl BufRead,
    cells_before: usize,
    to: &mut Output,
) -> io::Result<()> {
    let (mut is_quoted, mut commas) = (false, 0);
    for byte in rows.bytes() {
        let byte = byte?;
        to.write_all(&[byte])?;
        match byte {
            b'"' => is_quoted = !is_quoted,
            b'\n' if !is_quoted => commas = 0,
            b',' if !is_quoted => {
                commas += 1;
                if commas == cells_before {
                    to.write_all(b"\"\",\"\",")?;
                }
            }
            _ => {}
        }
    }
    Ok(())
}

/// Each cell comes with the comma before it. What is unknown is `""`.
pub(super) struct Cells<'a>(pub(super) &'a mut Vec<u8>);

impl Cells<'_> {
    pub(super) fn text(&mut self, text: &str) -> &mut Self {
        self.0.push(b',');
        field::quoted(self.0, text);
        self
    }

    pub(super) fn number(&mut self, number: impl itoa::Integer) -> &mut Self {
        self.0.push(b',');
        field::integer(self.0, number);
        self
    }

    pub(super) fn optional(&mut self, number: Option<impl itoa::Integer>) -> &mut Self {
        match number {
            Some(number) => self.number(number),
            None => self.prepared(b",\"\""),
        }
    }

    pub(super) fn real(&mut self, real: f64) -> &mut Self {
        if real.is_nan() {
            return self.text("");
        }
        self.0.push(b',');
        field::real(self.0, real);
        self
    }

    pub(super) fn span(&mut self, span: impl Into<Option<Span>>) -> &mut Self {
        let span = span.into();
        self.optional(span.map(|span| span.start_ns));
        self.optional(span.map(|span| span.end_ns))
    }

    /// Cells that many rows share.
    pub(super) fn prepared(&mut self, cells: &[u8]) -> &mut Self {
        self.0.extend_from_slice(cells);
        self
    }
}
