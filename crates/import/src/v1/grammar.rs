//! The lines of rocprof v1 and roctracer, in the dialects of ROCm 2.9, 5.2 and 6.2, and the
//! `dispatch[...]` lines of early rocprofv2. A line's shape tells what it is, because without an
//! output directory all of them are mixed into the program's stdout.

use std::str::FromStr;
use std::sync::LazyLock;

use memchr::memmem::Finder;

use super::Times;
use hsaprof_model::Span;

// Preparing a search takes longer than searching a line.
static DISPATCH: LazyLock<Finder> = LazyLock::new(|| Finder::new("dispatch["));
static KERNEL: LazyLock<Finder> = LazyLock::new(|| Finder::new(") kernel="));

#[derive(Debug, PartialEq)]
pub enum Line<'a> {
    Dispatch(DispatchLine<'a>),
    /// A name, and a number as it is spelt.
    Counter(&'a str, &'a str),
    Call(CallLine<'a>),
    Operation(OperationLine<'a>),
    AsyncCopy(Span, u64, Option<u32>),
    Marker(MarkerLine<'a>),
    /// It starts as a record does, but does not go on as one.
    Damaged,
    /// The program's own output, or a banner.
    Other,
}

#[derive(Debug, PartialEq)]
pub struct DispatchLine<'a> {
    pub index: u64,
    pub properties: Vec<(&'a str, &'a str)>,
    pub name: &'a str,
    pub times: Option<Times>,
}

#[derive(Debug, PartialEq)]
pub struct CallLine<'a> {
    pub span: Span,
    pub pid: u32,
    pub tid: u32,
    pub name: &'a str,
    /// From the opening parenthesis, with any ` = result`.
    pub arguments: &'a str,
    pub kernel: &'a str,
    pub id: Option<u64>,
}

#[derive(Debug, PartialEq)]
pub struct OperationLine<'a> {
    pub span: Span,
    pub device: u32,
    pub queue: u64,
    pub name: &'a str,
    pub id: u64,
    pub pid: Option<u32>,
}

#[derive(Debug, PartialEq)]
pub struct MarkerLine<'a> {
    pub time_ns: u64,
    pub pid: u32,
    pub tid: u32,
    pub action: Action,
    pub text: &'a str,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    Mark,
    Push,
    Pop,
    Start(u64),
    Stop(u64),
}

pub fn parse(line: &str) -> Line<'_> {
    let line = line.trim_ascii();
    if let Some((time_ns, rest)) = number_until(line, ':')
        && let Some((end_ns, rest)) = number_until(rest, ' ')
    {
        let span = Span::new(time_ns, end_ns);
        if let Some(copy) = rest.strip_prefix("async-copy") {
            return async_copy(span, copy).unwrap_or(Line::Damaged);
        }
        if let Some((first, rest)) = number_until(rest, ':')
            && let Some((second, rest)) = number_until(rest, ' ')
        {
            let line = operation(span, first, second, rest);
            return (line.or_else(|| call(span, first, second, rest))).unwrap_or(Line::Damaged);
        }
    }
    if let Some((time_ns, rest)) = number_until(line, ' ')
        && let Some((pid, rest)) = number_until(rest, ':')
        && let Some((tid, rest)) = number_until(rest, ' ')
        && let Some((code, rest)) = number_until(rest, ':')
    {
        return marker(time_ns, pid, tid, code, rest).unwrap_or(Line::Damaged);
    }
    // It may follow a launcher's rank label, or output that did not end its line.
    let after_label = || Some(&line[DISPATCH.find(line.as_bytes())? + DISPATCH.needle().len()..]);
    if let Some(rest) = line.strip_prefix("dispatch[").or_else(after_label)
        && let Some((index, rest)) = number_until(rest, ']')
        && let Some(rest) = rest.strip_prefix(',')
    {
        return dispatch(index, rest).unwrap_or(Line::Damaged);
    }
    counter(line).unwrap_or(Line::Other)
}

/// Digits only: no sign and no blank.
pub fn number<T: FromStr>(text: &str) -> Option<T> {
    let starts_well = text.as_bytes().first()?.is_ascii_digit();
    starts_well.then(|| text.parse().ok())?
}

/// Reads the digits once, since every line of a trace starts with several numbers.
#[inline]
fn number_until<T: TryFrom<u64>>(text: &str, end: char) -> Option<(T, &str)> {
    let (mut value, mut digits) = (0u64, 0);
    for digit in text.bytes().take_while(u8::is_ascii_digit) {
        value = value.checked_mul(10)?.checked_add((digit - b'0').into())?;
        digits += 1;
    }
    let rest = text[digits..].strip_prefix(end).filter(|_| digits > 0)?;
    Some((value.try_into().ok()?, rest))
}

/// Splits `text:123`.
pub fn last_number(text: &str) -> Option<(&str, u64)> {
    let rest = text.trim_end_matches(|letter: char| letter.is_ascii_digit());
    Some((rest.strip_suffix(':')?, number(&text[rest.len()..])?))
}

pub fn is_word(text: &str) -> bool {
    !text.is_empty()
        && text
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

fn dispatch(index: u64, rest: &str) -> Option<Line<'_>> {
    let (head, rest) = rest.split_at(rest.find('"')?);
    let head = (head.strip_suffix("kernel-name(")).or_else(|| head.strip_suffix("kernel_name("))?;
    let (name, tail) = rest[1..].rsplit_once("\")")?;
    let mut properties = Vec::with_capacity(16);
    let mut rest = head.trim_ascii_start();
    while !rest.is_empty() {
        let (key, value);
        (key, value, rest) = property(rest)?;
        let key = match key {
            "gpu_id" => "gpu-id",
            "queue_id" => "queue-id",
            "queue_index" => "queue-index",
            _ => key,
        };
        properties.push((key, is_word(value).then_some(value)?));
    }
    let times = match tail.trim_end_matches(':') {
        "" => None,
        tail => Some(times(tail.strip_prefix(", ")?)?),
    };
    Some(Line::Dispatch(DispatchLine {
        index,
        properties,
        name,
        times,
    }))
}

/// Splits `key(value), rest`.
fn property(text: &str) -> Option<(&str, &str, &str)> {
    let is_in_key = |byte: &u8| byte.is_ascii_alphanumeric() || b"_-".contains(byte);
    let (key, rest) = text.split_at(text.bytes().take_while(is_in_key).count());
    let rest = rest.strip_prefix('(').filter(|_| !key.is_empty())?;
    let (value, rest) = rest.split_at(rest.bytes().position(|byte| byte == b')')?);
    Some((key, value, rest[1..].trim_start_matches([',', ' '])))
}

fn times(text: &str) -> Option<Times> {
    match property(text)? {
        ("time", values, "") => {
            let (first, rest) = number_until(values, ',')?;
            // Early rocprofv2 has only the start and the end.
            if let Some(end_ns) = number(rest) {
                return Some(Times::from(Span::new(first, end_ns)));
            }
            let (start_ns, rest) = number_until(rest, ',')?;
            let (end_ns, rest) = number_until(rest, ',')?;
            Some(Times {
                submit_ns: first,
                span: Span::new(start_ns, end_ns),
                complete_ns: number(rest)?,
            })
        }
        ("start_time", start, rest) => match property(rest)? {
            ("end_time", end, "") => Some(Span::new(number(start)?, number(end)?).into()),
            _ => None,
        },
        _ => None,
    }
}

fn counter(line: &str) -> Option<Line<'_>> {
    let (name, rest) = line.strip_prefix(", ").unwrap_or(line).split_once(' ')?;
    let value = rest.trim_start().strip_prefix('(')?.strip_suffix(')')?;
    let is_name = name.starts_with(|letter: char| letter.is_ascii_alphanumeric() || letter == '_');
    (is_name && (number::<u64>(value).is_some() || value.parse::<f64>().is_ok()))
        .then_some(Line::Counter(name, value))
}

fn call(span: Span, pid: u32, tid: u64, rest: &str) -> Option<Line<'_>> {
    let with_id = last_number(rest).and_then(|(rest, id)| Some((rest.strip_suffix(' ')?, id)));
    let (rest, id) = with_id.map_or((rest, None), |(rest, id)| (rest, Some(id)));
    let (rest, kernel) = match KERNEL.find(rest.as_bytes()) {
        Some(at) => (&rest[..=at], &rest[at + KERNEL.needle().len()..]),
        None => (rest, ""),
    };
    // roctracer prints a call that it has no description of as this one word.
    let open = (rest.find('(')).or((rest == "unknown").then_some(rest.len()))?;
    let (name, arguments) = rest.split_at(open);
    (!name.is_empty()).then_some(Line::Call(CallLine {
        span,
        pid,
        tid: tid.try_into().ok()?,
        name,
        arguments,
        kernel,
        id,
    }))
}

fn operation(span: Span, device: u32, queue: u64, rest: &str) -> Option<Line<'_>> {
    let (before, last) = last_number(rest)?;
    if before.ends_with(' ') || before.contains(") kernel=") {
        return None;
    }
    let (name, id, pid) = match last_number(before) {
        Some((name, id)) => (name, id, Some(last.try_into().ok()?)),
        None => (before, last, None),
    };
    Some(Line::Operation(OperationLine {
        span,
        device,
        queue,
        name,
        id,
        pid,
    }))
}

fn async_copy(span: Span, rest: &str) -> Option<Line<'static>> {
    Some(match rest.strip_prefix(':') {
        None => Line::AsyncCopy(span, number(rest)?, None),
        Some(rest) => {
            let (id, pid) = number_until(rest, ':')?;
            Line::AsyncCopy(span, id, Some(number(pid)?))
        }
    })
}

fn marker(time_ns: u64, pid: u32, tid: u32, code: u32, rest: &str) -> Option<Line<'_>> {
    let (id, rest) = number_until(rest, ':')?;
    let actions = [
        Action::Mark,
        Action::Push,
        Action::Pop,
        Action::Start(id),
        Action::Stop(id),
    ];
    Some(Line::Marker(MarkerLine {
        time_ns,
        pid,
        tid,
        action: *actions.get(code as usize)?,
        text: rest.strip_prefix('"')?.strip_suffix('"')?,
    }))
}
