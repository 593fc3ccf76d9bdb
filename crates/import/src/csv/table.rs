//! Streams the rows of one file, in memory that does not grow with it. One thread reads and
//! splits, while the caller's converts.

use std::io::Read;
use std::path::Path;
use std::sync::mpsc::{channel, sync_channel};
use std::sync::{Arc, OnceLock};
use std::{mem, panic, thread};

use super::batch::Batch;
use super::number::Decimal;
use super::row::{NO_COLUMN, Sheet};
use super::split::{self, Field, Split, is_line_end};
use super::{Header, Row};
use crate::limits::LINE_BYTES;
use hsaprof_model::InFile;
use hsaprof_model::{Context, Error, Place, Result};

/// Small enough to stay in the processor's cache.
const BLOCK_BYTES: usize = 256 << 10;
/// How far the splitting may run ahead.
const BLOCKS_AHEAD: usize = 8;
/// So many records at the start are searched for a number that shows the decimal mark.
const SAMPLED_RECORDS: usize = 200;

pub(crate) struct Table<'a> {
    sheet: Arc<Sheet<'a>>,
    input: Box<dyn Read + Send + 'a>,
    buffer: Vec<u8>,
    is_at_end: bool,
    /// Where in the buffer reading goes on, and the line there.
    at: usize,
    line: u64,
    free_text: Option<usize>,
    /// The length of the last field of the latest row.
    last_field_above: usize,
}

impl<'a> Table<'a> {
    /// Reads up to the header, which is the first line that `is_wanted`.
    pub fn open(
        path: &'a Path,
        input: impl Read + Send + 'a,
        is_wanted: impl Fn(&Header) -> bool,
    ) -> Result<Self> {
        let mut input = Box::new(input);
        let mut buffer = Vec::new();
        let mut wanted = BLOCK_BYTES;
        let (header, at, is_at_end) = loop {
            let is_at_end = fill(path, &mut input, &mut buffer, wanted)?;
            match Header::locate(&buffer, &is_wanted) {
                Some((header, at)) if at < buffer.len() || is_at_end => {
                    break (header, at, is_at_end);
                }
                Some(_) if buffer.len() > LINE_BYTES => return Err(too_long(path, 1)),
                Some(_) => wanted = buffer.len(),
                None => return Err(Error::file(path, "no header that names the columns")),
            }
        };
        let sheet = Sheet {
            path,
            decimal: decimal_mark(&buffer[at..], &header),
            header,
            shortened: OnceLock::new(),
            not_utf8: OnceLock::new(),
        };
        Ok(Self {
            line: 1 + count_lines(&buffer[..at]),
            sheet: Arc::new(sheet),
            input,
            buffer,
            is_at_end,
            at,
            free_text: None,
            last_field_above: 0,
        })
    }

    pub fn path(&self) -> &'a Path {
        self.sheet.path
    }

    pub fn header(&self) -> &Header {
        &self.sheet.header
    }

    /// The column of that name, or an error that says it is missing.
    pub fn require(&self, name: &str) -> Result<usize> {
        let missing = || Error::line(self.sheet.path, self.line, format!("{NO_COLUMN}{name}"));
        self.header().find(name).ok_or_else(missing)
    }

    /// Names the one column that may hold quotes that were not escaped.
    pub fn free_text(&mut self, column: usize) {
        self.free_text = Some(column);
    }

    /// Calls `visit` for each row but empty ones and repeats of the header.
    pub fn for_each(
        mut self,
        context: &Context,
        mut visit: impl FnMut(&Row) -> Result<()>,
    ) -> Result<()> {
        let sheet = &*self.sheet.clone();
        if self.is_at_end {
            let mut batch = Batch::default();
            let split = self.split_block(&mut batch, context);
            batch.text = self.buffer;
            batch.drain(sheet, &mut visit).and(split)?;
        } else {
            thread::scope(|scope| {
                let (send_full, full) = sync_channel(BLOCKS_AHEAD);
                let (send_empty, empty) = channel();
                let splitter = scope.spawn(move || {
                    self.split_all(context, |batch| {
                        send_full.send(batch).ok()?;
                        Some(empty.try_recv().unwrap_or_default())
                    })
                });
                for mut batch in full {
                    batch.drain(sheet, &mut visit)?;
                    let _ = send_empty.send(batch);
                }
                splitter
                    .join()
                    .unwrap_or_else(|panic| panic::resume_unwind(panic))
            })?;
        }
        for (line, cause) in [(&sheet.shortened, SHORTENED), (&sheet.not_utf8, NOT_UTF8)] {
            if let Some(&line) = line.get() {
                context.warn(sheet.path, Place::Line(line), cause);
            }
        }
        Ok(())
    }

    /// `exchange` takes a full batch, and gives an empty one if it wants more.
    fn split_all(
        mut self,
        context: &Context,
        exchange: impl Fn(Batch) -> Option<Batch>,
    ) -> Result<()> {
        let mut batch = Batch::default();
        loop {
            let split = self.split_block(&mut batch, context);
            batch.text.extend_from_slice(&self.buffer[self.at..]);
            mem::swap(&mut batch.text, &mut self.buffer);
            self.at = 0;
            match exchange(batch) {
                Some(empty) if split.is_ok() && !self.is_at_end => batch = empty,
                _ => return split,
            }
            self.refill()?;
        }
    }

    /// Adds the whole rows that are in the buffer to `batch`.
    fn split_block(&mut self, batch: &mut Batch, context: &Context) -> Result<()> {
        let path = self.sheet.path;
        let mut fields = Vec::new();
        // Where the row starts that `fields` describes, if they can be used again.
        let mut previous = None;
        let columns = self.header().names().len();
        while self.skip_line_ends() {
            let text = &self.buffer[self.at..];
            let shared = previous.take().map_or(0, |previous| {
                split::common_prefix(&self.buffer[previous..self.at], text)
            });
            fields.pop();
            fields.truncate(fields.partition_point(|field: &Field| field.next as usize <= shared));
            let repeated = fields.len();
            let (length, is_strict) = match self.split(text, &mut fields) {
                Some((length, is_strict)) if length < text.len() || self.is_at_end => {
                    (length, is_strict)
                }
                _ if !self.is_at_end && self.may_go_on(text) => break,
                _ if self.is_cut(text) => {
                    context.warn_of_loss(path, Place::Line(self.line), CUT);
                    break;
                }
                _ => return Err(self.misshapen(text)),
            };
            if length > LINE_BYTES {
                return Err(too_long(self.sheet.path, self.line));
            }
            let record = &text[..length];
            if !self.is_filler(record, &fields) {
                let last = fields[columns - 1].of(record);
                if length == text.len() && fields.len() == columns && !record.ends_with(b"\"") {
                    let is_time = self.header().is_time(columns - 1);
                    let before = fields[columns.saturating_sub(2)].of(record).len();
                    let is_after_time = self.header().is_time(columns.saturating_sub(2));
                    let usual = if is_after_time {
                        before
                    } else {
                        self.last_field_above
                    };
                    let ends_early = last.last().is_none_or(|byte| b"eE+-".contains(byte));
                    if last.len() < usual && (is_time || ends_early) {
                        context.warn_of_loss(path, Place::Line(self.line), CUT);
                        break;
                    } else if !is_time || usual == 0 {
                        context.warn(path, Place::Line(self.line), NO_LINE_END);
                    }
                }
                self.last_field_above = last.len();
                let repeated = if is_strict { repeated.min(columns) } else { 0 };
                batch.push(self.at, self.line, &fields[..columns], repeated);
                previous = is_strict.then_some(self.at);
            }
            self.line += count_lines(record);
            self.at += length;
        }
        Ok(())
    }

    /// Returns false at the end of the buffer.
    fn skip_line_ends(&mut self) -> bool {
        loop {
            match self.buffer[self.at..] {
                [] => return false,
                [b'\r'] if !self.is_at_end => return false,
                [b'\r', b'\n', ..] => self.at += 2,
                [b'\r' | b'\n', ..] => self.at += 1,
                _ => return true,
            }
            self.line += 1;
        }
    }

    fn refill(&mut self) -> Result<()> {
        if self.buffer.len() > LINE_BYTES {
            return Err(too_long(self.sheet.path, self.line));
        }
        let wanted = self.buffer.len().max(BLOCK_BYTES);
        self.is_at_end = fill(self.sheet.path, &mut self.input, &mut self.buffer, wanted)?;
        Ok(())
    }

    /// The length of the record that `text` starts with, and whether it follows RFC 4180.
    fn split(&self, text: &[u8], fields: &mut Vec<Field>) -> Option<(usize, bool)> {
        let (delimiter, columns) = (self.header().delimiter, self.header().names().len());
        match split::strictly(text, delimiter, fields) {
            Split::Ends(length) => {
                let unnamed = fields.get(columns..);
                if unnamed.is_some_and(are_empty) || (are_empty(fields) && !self.is_cut(text)) {
                    return Some((length, true));
                }
            }
            Split::OpenQuote if !self.is_at_end => return None,
            Split::OpenQuote | Split::StrayQuote => {}
        }
        let length = split::loosely(text, delimiter, (self.free_text?, columns), fields)?;
        Some((length, false))
    }

    /// Whether more text could make a record of what is none so far.
    fn may_go_on(&self, text: &[u8]) -> bool {
        let split = split::strictly(text, self.header().delimiter, &mut Vec::new());
        split == Split::OpenQuote || count_lines(text) <= split::LOOSE_LINES as u64
    }

    /// Whether the file ends within the record that `text` starts with.
    fn is_cut(&self, text: &[u8]) -> bool {
        let (delimiter, columns) = (self.header().delimiter, self.header().names().len());
        let mut fields = Vec::new();
        let is_row = |line| split::is_whole_row(line, delimiter, columns);
        let mut later_lines = text.split(|&byte| is_line_end(byte)).skip(1);
        match split::strictly(text, delimiter, &mut fields) {
            Split::Ends(length) => length == text.len() && fields.len() < columns,
            Split::OpenQuote => !later_lines.any(is_row),
            Split::StrayQuote => later_lines.next().is_none(),
        }
    }

    /// An empty row, or the header again, as in files that were joined with `cat`.
    fn is_filler(&self, record: &[u8], fields: &[Field]) -> bool {
        let is_name = |(&field, name): (&Field, &String)| {
            let field = field.of(record);
            field.strip_prefix("\u{feff}".as_bytes()).unwrap_or(field) == name.as_bytes()
        };
        are_empty(fields) || fields.iter().zip(self.header().names()).all(is_name)
    }

    fn misshapen(&self, text: &[u8]) -> Error {
        let mut fields = Vec::new();
        let cause = match split::strictly(text, self.header().delimiter, &mut fields) {
            Split::Ends(_) => format!(
                "{} fields, where the header has {}",
                fields.len(),
                self.header().names().len()
            ),
            Split::OpenQuote => "a quote is never closed".into(),
            Split::StrayQuote => "text follows a closing quote".into(),
        };
        Error::line(self.sheet.path, self.line, cause)
    }
}

const CUT: &str = "the file is cut off within this row; the rows before it were read";
const NO_LINE_END: &str = "no line ending; if the file was cut off, its last value may be short";
const NOT_UTF8: &str =
    "letters that are not UTF-8 were replaced; save the file as UTF-8 to keep them";
const SHORTENED: &str = "values such as 1.07E+15 were rounded, probably by a spreadsheet";

/// Returns whether the input has ended.
fn fill(path: &Path, input: &mut impl Read, buffer: &mut Vec<u8>, wanted: usize) -> Result<bool> {
    buffer.reserve(wanted);
    let count = input.take(wanted as u64).read_to_end(buffer);
    Ok(count.in_file(path)? < wanted)
}

fn too_long(path: &Path, line: u64) -> Error {
    let cause = format!("the row is longer than {} MiB", LINE_BYTES >> 20);
    Error::line(path, line, cause)
}

fn are_empty(fields: &[Field]) -> bool {
    fields.iter().all(|field| field.start == field.end)
}

fn count_lines(text: &[u8]) -> u64 {
    let ends = memchr::memchr2_iter(b'\n', b'\r', text);
    ends.filter(|&at| !text[at..].starts_with(b"\r\n")).count() as u64
}

fn decimal_mark(mut text: &[u8], header: &Header) -> Decimal {
    let is_text = |name: &String| {
        let name = name.to_lowercase();
        name.ends_with("name") || name == "function"
    };
    let is_text: Vec<_> = header.names().iter().map(is_text).collect();
    for _ in 0..SAMPLED_RECORDS {
        let mut fields = Vec::new();
        let length = match split::strictly(text, header.delimiter, &mut fields) {
            Split::Ends(length) if length < text.len() => length,
            _ => break,
        };
        let mut numbers = fields
            .iter()
            .zip(&is_text)
            .filter(|(_, is_text)| !**is_text);
        if let Some(mark) = numbers.find_map(|(field, _)| Decimal::shown_by(field.of(text))) {
            return mark;
        }
        text = &text[length + 1..];
    }
    Decimal::suggested_by(header.delimiter)
}
