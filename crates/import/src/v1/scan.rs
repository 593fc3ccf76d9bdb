//! Reads text files into a log, and accounts for every line that gave no record.

use std::io::{BufRead, Read};
use std::path::Path;

use rustc_hash::FxHashMap;

use super::grammar::{self, Action, DispatchLine, Line, MarkerLine, number};
use super::{Cell, Kind, Log, Range, RangeKind, Row, Selected, escapes};
use crate::limits;
use hsaprof_model::InFile;
use hsaprof_model::{Context, Error, Place, Result, Span};

/// A line of our own, which AMD's programs pass over.
pub const SIMULATED: &str = "# recorded on a simulated GPU";
/// How many lines a marker's text or a kernel's name may run over.
const CONTINUATIONS: u64 = 256;

#[derive(Default)]
pub struct Scanner {
    pub log: Log,
    /// The open ranges, by pid and tid.
    pushed: FxHashMap<(u32, u32), Vec<Range>>,
    /// The same, by pid and range id.
    started: FxHashMap<(u32, u64), Range>,
}

/// Lines with one kind of fault.
#[derive(Default)]
struct Tally {
    count: u64,
    first_line: u64,
}

#[derive(Default)]
struct FileState {
    kind: Option<Kind>,
    /// Whether counter lines belong to the last dispatch.
    is_in_dispatch: bool,
    has_dispatches: bool,
    follows_dispatch: bool,
    records: u64,
    other_lines: u64,
    damaged: Tally,
    stray_counters: Tally,
    stray_ends: Tally,
}

impl Scanner {
    /// Returns whether the file is blank or has a record.
    pub fn scan(&mut self, selected: &Selected, context: &Context) -> Result<bool> {
        let Selected { source, repeats } = selected;
        let path = source.path();
        let mut file = FileState {
            kind: Kind::of(&source.name()).map(|(kind, _)| kind),
            ..FileState::default()
        };
        self.log.files.extend(file.kind);
        let (mut stream, mut bytes) = (source.open()?, Vec::new());
        // A record whose quoted text has not ended yet, and its first line.
        let mut open: Option<(String, u64)> = None;
        let mut is_repeat = false;
        for at in 1.. {
            bytes.clear();
            let mut limited = stream.by_ref().take(limits::LINE_BYTES as u64 + 1);
            if limited.read_until(b'\n', &mut bytes).in_file(path)? == 0 {
                break;
            }
            if bytes.len() > limits::LINE_BYTES {
                let cause = format!("longer than {} MiB", limits::LINE_BYTES >> 20);
                return Err(Error::line(path, at, cause));
            }
            let lossy;
            let text = match str::from_utf8(&bytes) {
                Ok(text) => text,
                Err(_) => {
                    lossy = String::from_utf8_lossy(&bytes);
                    &lossy
                }
            };
            let line = grammar::parse(text);
            if !repeats.is_empty() && !matches!(line, Line::Counter(..) | Line::Other) {
                is_repeat = repeats.contains(bytes.trim_ascii());
            }
            if is_repeat {
                file.records += 1;
                continue;
            }
            if let Some((mut record, first)) = open.take() {
                let may_go_on = at - first <= CONTINUATIONS && record.len() <= limits::LINE_BYTES;
                if line == Line::Other && may_go_on {
                    record.push_str(text);
                    match grammar::parse(&record) {
                        Line::Damaged => open = Some((record, first)),
                        whole => self.add(whole, &record, first, path, &mut file)?,
                    }
                    continue;
                }
                self.add(Line::Damaged, &record, first, path, &mut file)?;
            }
            if !text.ends_with('\n') && self.is_cut(&line, text, at, path, &file, context) {
                file.records += u64::from(line != Line::Other);
            } else if line == Line::Damaged && text.contains('"') && !file.is_strict() {
                open = Some((text.to_owned(), at));
            } else {
                self.add(line, text, at, path, &mut file)?;
            }
        }
        if let Some((record, first)) = open {
            self.add(Line::Damaged, &record, first, path, &mut file)?;
        }
        self.report(path, &file, context);
        Ok(file.records > 0 || file.other_lines == 0)
    }

    pub fn finish(self) -> Result<Log> {
        self.log.finish()
    }

    /// Judges a last line that has no line break, and warns.
    fn is_cut(
        &self,
        line: &Line,
        text: &str,
        at: u64,
        path: &Path,
        file: &FileState,
        context: &Context,
    ) -> bool {
        let is_output = !could_start_a_record(text);
        if *line == Line::Other && (is_output || text.trim().is_empty() && !file.follows_dispatch) {
            return false;
        }
        let is_cut = !self.looks_whole(line);
        if is_cut {
            let cause = "cut off; everything before this line was read";
            context.warn_of_loss(path, Place::Line(at), cause);
        } else {
            let cause = "no line break follows, so the file may be cut off; the line was read";
            context.warn(path, Place::Line(at), cause);
        }
        is_cut
    }

    /// The start of a line can be a line too. It is trusted if it has all that those before it had.
    fn looks_whole(&self, line: &Line) -> bool {
        let log = &self.log;
        let digits = |id: u64| id.checked_ilog10();
        let ends_well = |id, pid: Option<u32>, before: Option<(u64, Option<u32>)>| match pid {
            Some(pid) => {
                let mut calls = log.hip.iter().chain(log.hsa.iter());
                before.is_some_and(|last| last.1 == Some(pid)) || calls.any(|call| call.pid == pid)
            }
            None => !log.has_new_lines && before.is_none_or(|last| digits(id) >= digits(last.0)),
        };
        match line {
            Line::Dispatch(dispatch) => {
                let before = log.dispatches.rows.last();
                dispatch.times.is_some() || before.is_none_or(|row| row.times.is_none())
            }
            Line::Call(call) => {
                let is_hsa = call.name.starts_with("hsa_");
                match (if is_hsa { &log.hsa } else { &log.hip }).last() {
                    Some(before) if before.has_id => call.id.map(digits) >= Some(digits(before.id)),
                    None if log.has_new_lines => call.id.is_some(),
                    _ => {
                        let count = |bracket| call.arguments.matches(bracket).count();
                        count('(') == count(')')
                    }
                }
            }
            Line::Operation(operation) => {
                let before = log.operations.last();
                ends_well(
                    operation.id,
                    operation.pid,
                    before.map(|last| (last.id, last.pid)),
                )
            }
            Line::AsyncCopy(_, id, pid) => {
                ends_well(*id, *pid, log.copies.last().map(|copy| (copy.id, copy.pid)))
            }
            Line::Counter(..) | Line::Marker(_) => true,
            Line::Damaged | Line::Other => false,
        }
    }

    fn add(
        &mut self,
        line: Line,
        text: &str,
        at: u64,
        path: &Path,
        file: &mut FileState,
    ) -> Result<()> {
        let follows_dispatch = std::mem::take(&mut file.follows_dispatch);
        let at_line = |cause| Error::line(path, at, cause);
        match line {
            Line::Dispatch(dispatch) => {
                self.add_dispatch(&dispatch)?;
                for (key, value) in &dispatch.properties {
                    self.log
                        .dispatches
                        .set(key, Cell::parse(value))
                        .map_err(at_line)?;
                }
                file.is_in_dispatch = true;
                (file.has_dispatches, file.follows_dispatch) = (true, true);
            }
            Line::Counter(name, value)
                if !file.is_strict()
                    && (follows_dispatch || text.starts_with([' ', '\t', ','])) =>
            {
                if file.is_in_dispatch {
                    self.log
                        .dispatches
                        .set(name, Cell::parse(value))
                        .map_err(at_line)?;
                } else if file.has_dispatches || file.kind.is_some() {
                    file.stray_counters.add(at);
                } else {
                    return Ok(());
                }
                file.follows_dispatch = true;
            }
            Line::Call(call) => {
                let is_hsa = match file.kind {
                    Some(Kind::HsaCalls) => true,
                    Some(Kind::HipCalls) => false,
                    _ => call.name.starts_with("hsa_"),
                };
                self.log.add_call(&call, is_hsa)?;
            }
            Line::Operation(operation) => self.log.add_operation(&operation)?,
            Line::AsyncCopy(span, id, pid) => self.log.add_copy(span, id, pid)?,
            Line::Marker(marker) => {
                let ends = !matches!(marker.action, Action::Push | Action::Start(_));
                match self.add_marker(&marker) {
                    Some(range) => self.log.ranges.push(&range)?,
                    None if ends => file.stray_ends.add(at),
                    None => {}
                }
            }
            _ if text.trim().is_empty() => return Ok(()),
            _ if text.trim() == SIMULATED => self.log.is_simulated = true,
            _ if file.is_strict() => {
                let start: String = text.trim().chars().take(60).collect();
                return Err(at_line(format!("not a record of rocprof's trace: {start}")));
            }
            Line::Damaged => {
                // Its counters must not go to the dispatch before it.
                file.is_in_dispatch = false;
                file.damaged.add(at);
            }
            _ => {
                let is_counter_like = follows_dispatch && text.starts_with("  ");
                if file.kind == Some(Kind::Markers) || file.kind.is_some() && is_counter_like {
                    file.damaged.add(at);
                } else if text.contains("kernel-name(\"") {
                    file.is_in_dispatch = false;
                    file.damaged.add(at);
                }
                file.other_lines += 1;
                return Ok(());
            }
        }
        file.records += 1;
        Ok(())
    }

    fn add_dispatch(&mut self, line: &DispatchLine) -> Result<()> {
        let property = |key| number(line.properties.iter().find(|property| property.0 == key)?.1);
        let pid = property("pid");
        self.log.note_dialect(pid.is_none());
        self.log.dispatches.add(Row {
            index: line.index,
            name: self.log.strings.intern(&escapes::unescape(line.name)),
            pid,
            tid: property("tid").unwrap_or(0),
            gpu: property("gpu-id").unwrap_or(0),
            times: line.times,
            generation: 0,
        })
    }

    /// Returns the range that the line ends, if that was open.
    fn add_marker(&mut self, line: &MarkerLine) -> Option<Range> {
        self.log.note_dialect(false);
        if !self.log.has(Kind::Markers) {
            self.log.files.push(Kind::Markers);
        }
        let (pid, tid) = (line.pid, line.tid);
        let mut range = Range {
            span: Span::new(line.time_ns, line.time_ns),
            pid,
            tid,
            text: self.log.strings.intern(line.text),
            kind: RangeKind::Mark,
            index: self.log.ranges.len(),
        };
        match line.action {
            Action::Mark => {}
            Action::Push => {
                self.pushed.entry((pid, tid)).or_default().push(range);
                return None;
            }
            Action::Start(id) => {
                self.started.insert((pid, id), range);
                return None;
            }
            Action::Pop => {
                range = self.pushed.get_mut(&(pid, tid))?.pop()?;
                (range.kind, range.span.end_ns) = (RangeKind::Pushed, line.time_ns);
            }
            Action::Stop(id) => {
                let start = self.started.remove(&(pid, id))?;
                (range.kind, range.text) = (RangeKind::Started, start.text);
                range.span.start_ns = start.span.start_ns;
            }
        }
        Some(range)
    }

    fn report(&mut self, path: &Path, file: &FileState, context: &Context) {
        for (tally, what) in [
            (&file.damaged, "a damaged line"),
            (&file.stray_counters, "a counter without a dispatch"),
            (&file.stray_ends, "the end of a range that was not open"),
        ] {
            let cause = match tally.count {
                0 => continue,
                1 => format!("left out {what}"),
                count => format!("left out {what}, the first of {count}"),
            };
            context.warn_of_loss(path, Place::Line(tally.first_line), cause);
        }
        let pushed: usize = self.pushed.drain().map(|(_, stack)| stack.len()).sum();
        let open = pushed + self.started.drain().count();
        if open > 0 {
            let cause = format!("marker ranges that never end are left out: {open}");
            context.warn(path, Place::Whole, cause);
        }
    }
}

/// Or is the zeros that a crash of the machine can leave at the end of a file.
fn could_start_a_record(text: &str) -> bool {
    let start = text.get(.."dispatch[".len()).unwrap_or(text);
    "dispatch[".starts_with(start)
        || text.starts_with(|letter| matches!(letter, '0'..='9' | ' ' | ',' | '\0'))
}

impl FileState {
    /// Whether only the tracer writes to it, and never free text.
    fn is_strict(&self) -> bool {
        !matches!(self.kind, None | Some(Kind::Results | Kind::Markers))
    }
}

impl Tally {
    fn add(&mut self, line: u64) {
        if self.count == 0 {
            self.first_line = line;
        }
        self.count += 1;
    }
}
