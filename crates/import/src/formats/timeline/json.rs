//! Reads Chrome's trace event JSON one event at a time, so that a file may have any size, may be
//! cut off, and may have events that are not quite JSON. torch.profiler writes `inf`, and it and
//! rocprof v1 leave quotes and backslashes in names as they are.

use std::borrow::Cow;
use std::io::{self, BufRead};

use hsaprof_model::{Context, Error, Place, Result, Span};
use serde::Deserialize;

use super::details::{Details, Value, first_number};
use crate::limits::{LINE_BYTES, NESTING};
use crate::source::Source;

#[derive(Deserialize, Default)]
#[serde(default)]
pub(super) struct Event<'a> {
    #[serde(borrow)]
    pub ph: Cow<'a, str>,
    #[serde(borrow)]
    pub cat: Cow<'a, str>,
    #[serde(borrow)]
    pub name: Cow<'a, str>,
    /// What the two ends of an arrow share.
    pub id: Option<Value<'a>>,
    pid: Option<Value<'a>>,
    tid: Option<Value<'a>>,
    ts: Option<Value<'a>>,
    dur: Option<Value<'a>>,
    pub args: Details<'a>,
}

impl Event<'_> {
    pub(super) fn is_slice(&self) -> bool {
        self.ph == "X"
    }

    /// Whether it gives a process or a thread a name, by `kind`.
    pub(super) fn is_label(&self, kind: &str) -> bool {
        self.ph == "M" && self.name == kind
    }

    pub(super) fn pid(&self) -> u32 {
        id(self.pid.as_ref())
    }

    pub(super) fn tid(&self) -> u32 {
        id(self.tid.as_ref())
    }

    pub(super) fn start_ns(&self) -> Option<u64> {
        self.ts.as_ref()?.nanoseconds()
    }

    fn span(&self) -> Option<Span> {
        let start = self.start_ns()?;
        let duration = self.dur.as_ref()?;
        // torch.profiler gives what is still open at its end a negative duration.
        let is_negative = || duration.text().starts_with('-').then_some(0);
        Some(Span::new(
            start,
            start.checked_add(duration.nanoseconds().or_else(is_negative)?)?,
        ))
    }
}

/// Old traces have ids such as `stream 7`. Wider ones, such as a `pthread_t`, keep their low half.
fn id(value: Option<&Value>) -> u32 {
    let number = value.and_then(|value| value.integer().or_else(|| first_number(&value.text())));
    number.map_or(0, |number: i128| number as u32)
}

#[expect(
    clippy::large_enum_variant,
    reason = "nearly all are events, and none is kept"
)]
pub(super) enum Part<'a> {
    Event(Event<'a>),
    /// Any other member of the document, with its JSON.
    Member(&'a str, &'a [u8]),
}

#[derive(PartialEq)]
pub(super) enum Flow {
    Continue,
    Stop,
}

/// What [`read`] finds. A slice always has its span.
pub(super) enum Item<'a> {
    Slice(Event<'a>, Span),
    Label(Event<'a>),
    /// The start or the end of an arrow between two slices.
    Arrow(Event<'a>),
    /// As in [`Part`].
    Member(&'a str, &'a [u8]),
}

/// Reads a whole file, and warns of what is lost. Returns whether anything is.
pub(super) fn read(
    source: &Source,
    context: &Context,
    mut visit: impl FnMut(Item) -> Result<()>,
) -> Result<bool> {
    let path = source.path();
    let mut without_times = 0u64;
    let scanned = scan(source.open()?, |part| {
        match part {
            Part::Event(event) if event.ph == "M" => visit(Item::Label(event))?,
            Part::Event(event) if matches!(&*event.ph, "s" | "f") => visit(Item::Arrow(event))?,
            Part::Event(event) if event.is_slice() => match event.span() {
                Some(span) => visit(Item::Slice(event, span))?,
                None => without_times += 1,
            },
            Part::Member(name, json) => visit(Item::Member(name, json))?,
            _ => {}
        }
        Ok(Flow::Continue)
    });
    let losses = scanned.map_err(|failure| match failure {
        Failure::Input(byte, cause) => Error::at(path, Place::Byte(byte), cause),
        Failure::Visitor(error) => error,
    })?;
    if let Some((byte, cause)) = &losses.first_damage {
        let count = losses.damaged;
        let cause = format!("{cause}; events that are damaged and left out: {count}");
        context.warn_of_loss(path, Place::Byte(*byte), cause);
    }
    if without_times > 0 {
        let cause = format!("slices without a valid ts and dur are left out: {without_times}");
        context.warn_of_loss(path, Place::Whole, cause);
    }
    if let Some(byte) = losses.cut_at {
        context.warn_of_loss(
            path,
            Place::Byte(byte),
            "the file is cut off; everything before was read",
        );
    }
    Ok(losses.damaged > 0 || without_times > 0 || losses.cut_at.is_some())
}

pub(super) enum Failure {
    Input(u64, String),
    Visitor(Error),
}

#[derive(Default)]
pub(super) struct Losses {
    damaged: u64,
    first_damage: Option<(u64, String)>,
    cut_at: Option<u64>,
}

/// A document is an object with the member `traceEvents`, or only that list.
pub(super) fn scan(
    input: impl BufRead,
    mut visit: impl FnMut(Part) -> Result<Flow>,
) -> Result<Losses, Failure> {
    let mut scanner = Scanner {
        input,
        offset: 0,
        value: Vec::new(),
        losses: Losses::default(),
    };
    let mut visit = |part: Part| visit(part).map_err(Failure::Visitor);
    match scanner.peek(b"")? {
        // Chrome allows a bare list to stay open.
        Some(b'[') => {
            scanner.events(&mut visit)?;
        }
        Some(b'{') => {
            if !scanner.members(&mut visit)? {
                scanner.losses.cut_at = Some(scanner.offset);
            }
        }
        _ => return Err(scanner.refuse("expected a JSON object")),
    }
    Ok(scanner.losses)
}

type Visit<'a> = &'a mut dyn FnMut(Part) -> Result<Flow, Failure>;

struct Scanner<R> {
    input: R,
    offset: u64,
    /// The value that was taken last.
    value: Vec<u8>,
    losses: Losses,
}

impl<R: BufRead> Scanner<R> {
    /// False if the input ends first.
    fn members(&mut self, visit: Visit) -> Result<bool, Failure> {
        self.consume(1);
        loop {
            match self.peek(b",")? {
                Some(b'"') if self.take_value()? => {}
                Some(b'"') | None => return Ok(false),
                Some(b'}') => break,
                Some(_) => return Err(self.refuse("expected the name of a member")),
            }
            let name = String::from_utf8_lossy(&self.value)
                .trim_matches('"')
                .to_owned();
            let flow = match self.peek(b":")? {
                Some(b'[') if name == "traceEvents" => self.events(visit)?,
                Some(_) if self.take_value()? => Some(visit(Part::Member(&name, &self.value))?),
                _ => None,
            };
            if flow != Some(Flow::Continue) {
                return Ok(flow.is_some());
            }
        }
        self.consume(1);
        if self.peek(b"\0\x1a")?.is_some() {
            return Err(self.refuse("more follows the trace; give each trace as a file of its own"));
        }
        Ok(true)
    }

    /// `None` if the input ends first.
    fn events(&mut self, visit: Visit) -> Result<Option<Flow>, Failure> {
        self.consume(1);
        while let Some(first) = self.peek(b",")? {
            let start = self.offset;
            match first {
                b']' => {
                    self.consume(1);
                    return Ok(Some(Flow::Continue));
                }
                b'{' if self.take_value()? => {}
                b'{' => {
                    self.losses.cut_at = Some(self.offset);
                    break;
                }
                _ => return Err(self.refuse("expected an event")),
            }
            let repaired;
            let event = match serde_json::from_slice(&self.value) {
                Err(_) => {
                    repaired = repair(&self.value);
                    serde_json::from_str(&repaired)
                }
                event => event,
            };
            match event {
                Ok(event) => {
                    if visit(Part::Event(event))? == Flow::Stop {
                        return Ok(Some(Flow::Stop));
                    }
                }
                Err(error) => {
                    self.losses.damaged += 1;
                    self.losses
                        .first_damage
                        .get_or_insert_with(|| (start, format!("{error} of the event")));
                }
            }
        }
        Ok(None)
    }

    /// The next byte that is neither blank nor among `skipped`.
    fn peek(&mut self, skipped: &[u8]) -> Result<Option<u8>, Failure> {
        loop {
            let block = self
                .input
                .fill_buf()
                .map_err(|error| failed(self.offset, error))?;
            let is_wanted = |byte: &u8| !byte.is_ascii_whitespace() && !skipped.contains(byte);
            let count = block.iter().position(is_wanted).unwrap_or(block.len());
            let (next, is_at_end) = (block.get(count).copied(), block.is_empty());
            self.consume(count);
            if next.is_some() || is_at_end {
                return Ok(next);
            }
        }
    }

    /// Moves the next value into `self.value`. False if the input ends first.
    fn take_value(&mut self) -> Result<bool, Failure> {
        self.value.clear();
        let mut extent = Extent::default();
        loop {
            let block = self
                .input
                .fill_buf()
                .map_err(|error| failed(self.offset, error))?;
            let end = extent.find_end(block);
            let count = end.unwrap_or(block.len());
            self.value.extend_from_slice(&block[..count]);
            self.consume(count);
            if extent.depth > NESTING {
                return Err(self.refuse(&format!("nested more than {NESTING} deep")));
            } else if self.value.len() > LINE_BYTES {
                return Err(
                    self.refuse(&format!("a value is longer than {} MiB", LINE_BYTES >> 20))
                );
            } else if end.is_some() || count == 0 {
                return Ok(end.is_some());
            }
        }
    }

    fn consume(&mut self, count: usize) {
        self.input.consume(count);
        self.offset += count as u64;
    }

    fn refuse(&self, cause: &str) -> Failure {
        Failure::Input(self.offset, cause.into())
    }
}

fn failed(offset: u64, error: io::Error) -> Failure {
    Failure::Input(offset, error.to_string())
}

/// Follows one value across blocks of the input.
#[derive(Default)]
struct Extent {
    depth: usize,
    is_in_string: bool,
    is_escaped: bool,
}

impl Extent {
    /// Where in `block` the value ends, or gets too deep.
    fn find_end(&mut self, block: &[u8]) -> Option<usize> {
        let mut at = 0;
        while at < block.len() {
            if std::mem::take(&mut self.is_escaped) {
                at += usize::from(block[at] != b'\n');
                continue;
            }
            if self.is_in_string {
                // No string has a line break, so after a stray quote the next line starts afresh.
                at += memchr::memchr3(b'"', b'\\', b'\n', &block[at..])?;
                self.is_escaped = block[at] == b'\\';
                self.is_in_string = self.is_escaped;
                if !self.is_in_string && self.depth == 0 {
                    return Some(at + 1);
                }
            } else {
                match block[at] {
                    b'"' => self.is_in_string = true,
                    b'{' | b'[' => self.depth += 1,
                    b',' | b'}' | b']' if self.depth == 0 => return Some(at),
                    b'}' | b']' if self.depth == 1 => return Some(at + 1),
                    b'}' | b']' => self.depth -= 1,
                    _ => {}
                }
                if self.depth > NESTING {
                    return Some(at);
                }
            }
            at += 1;
        }
        None
    }
}

/// Escapes what should have been in strings, and makes `inf` and `nan` null.
fn repair(event: &[u8]) -> String {
    let text = String::from_utf8_lossy(event);
    let (mut repaired, mut is_in_string) = (String::new(), false);
    let mut rest = &*text;
    while let Some(first) = rest.chars().next() {
        let after = &rest[first.len_utf8()..];
        let mut taken = first.len_utf8();
        match first {
            '"' if !is_in_string || closes_string(after) => {
                is_in_string = !is_in_string;
                repaired.push('"');
            }
            '\\' if is_in_string && is_escape(after) => {
                taken = 2;
                repaired.push_str(&rest[..2]);
            }
            '"' | '\\' | '\0'..' ' if is_in_string => {
                repaired += &format!("\\u{:04x}", u32::from(first))
            }
            'i' | 'I' | 'n' | 'N' if !is_in_string && !rest.starts_with("null") => {
                taken = rest.bytes().take_while(u8::is_ascii_alphabetic).count();
                if repaired.ends_with('-') {
                    repaired.pop();
                }
                repaired.push_str("null");
            }
            _ => repaired.push(first),
        }
        rest = &rest[taken..];
    }
    repaired
}

/// Whether `after` is what follows the last quote of a name or a value.
fn closes_string(after: &str) -> bool {
    let after = after.trim_start();
    match after.strip_prefix(',') {
        Some(next) => next.trim_start().starts_with(['"', '[', '{']),
        None => after.starts_with([':', '}', ']']),
    }
}

fn is_escape(after: &str) -> bool {
    match after.as_bytes() {
        [b'u', a, b, c, d, ..] => [a, b, c, d].into_iter().all(u8::is_ascii_hexdigit),
        [letter, ..] => br#""\/bfnrt"#.contains(letter),
        [] => false,
    }
}
