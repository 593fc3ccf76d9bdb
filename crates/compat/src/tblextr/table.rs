//! What a layout makes of a log: tables whose rows are computed on demand, and a timeline. The
//! database, the CSVs and the JSON are three spellings of these.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::Layout;
use super::flows::Group;
use hsaprof_import::v1::{Cell, Log, Times};
use hsaprof_model::{Context, Span};

pub(super) struct Report<'a> {
    pub(super) layout: Layout,
    pub(super) tables: Vec<Table<'a>>,
    pub(super) timeline: Option<Timeline>,
    pub(super) is_simulated: bool,
}

pub(super) struct Timeline {
    /// Each lane's number and label.
    pub(super) labels: Vec<(u64, String)>,
    /// The names of the tables whose rows are slices.
    pub(super) tables: Vec<&'static str>,
    pub(super) flows: Vec<Group>,
}

pub(super) struct Table<'a> {
    pub(super) name: &'static str,
    pub(super) columns: Vec<&'a str>,
    pub(super) len: usize,
    /// Appends the values of a row. Any beyond the last column are ignored.
    pub(super) values: Values<'a>,
    /// `None` for a row without times.
    pub(super) slice: Box<dyn Fn(usize) -> Option<Slice<'a>> + Sync + 'a>,
    /// The extension of its statistics file.
    pub(super) statistics: Option<&'static str>,
    /// Whether it is written as a CSV too.
    pub(super) is_exported: bool,
}

type Values<'a> = Box<dyn Fn(usize, &mut Vec<Value<'a>>) + Sync + 'a>;

#[derive(Clone, Debug)]
pub(super) enum Value<'a> {
    Null,
    Integer(i64),
    Real(f64),
    Text(Cow<'a, str>),
    /// The database holds it between quotes.
    Quoted(&'a str),
    /// From this byte on, the database holds it with a backslash before quotes and backslashes.
    Escaped(String, usize),
}

pub(super) struct Slice<'a> {
    /// What the statistics count it as.
    pub(super) name: Cow<'a, str>,
    /// Shown instead of the name.
    pub(super) title: Option<&'a str>,
    pub(super) track: Track,
    pub(super) span: Span,
}

/// A row of the timeline. Chrome's format calls these `pid` and `tid`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Track {
    pub(super) lane: u64,
    pub(super) thread: i64,
}

impl<'a> Table<'a> {
    /// `columns` are separated by blanks.
    pub(super) fn new(
        name: &'static str,
        columns: &'a str,
        len: usize,
        values: impl Fn(usize, &mut Vec<Value<'a>>) + Sync + 'a,
        slice: impl Fn(usize) -> Option<Slice<'a>> + Sync + 'a,
    ) -> Self {
        Self {
            name,
            columns: columns.split(' ').collect(),
            len,
            values: Box::new(values),
            slice: Box::new(slice),
            statistics: None,
            is_exported: false,
        }
    }

    pub(super) fn with_statistics(self, statistics: Option<&'static str>) -> Self {
        Self { statistics, ..self }
    }

    /// Counts towards the progress in steps, since two threads share that counter.
    pub(super) fn rows(&self, context: &Context) -> impl Iterator<Item = usize> {
        const STEP: usize = 1024;
        let steps = (0..self.len).step_by(STEP);
        let steps = steps.map(|first| first..self.len.min(first + STEP));
        steps
            .inspect(|rows| context.advance(rows.len() as u64))
            .flatten()
    }

    /// Replaces the content of `values`.
    pub(super) fn row(&self, row: usize, values: &mut Vec<Value<'a>>) {
        values.clear();
        (self.values)(row, values);
        values.truncate(self.columns.len());
    }

    /// The table of dispatches. `track` takes a GPU and a thread.
    pub(super) fn dispatches(
        name: &'static str,
        log: &'a Log,
        track: fn(u32, u32) -> Track,
        context: &Context,
    ) -> Self {
        let table = &log.dispatches;
        let len = table.sorted.len();
        let values = move |position: usize, values: &mut Vec<_>| {
            let joined = table.sorted.at(position);
            let row = joined.row;
            values.extend([row.index.into(), Value::Quoted(&log.strings[row.name])]);
            values.extend(table.cells(&joined).into_iter().map(Value::from));
            match row.times {
                Some(times) => {
                    values.extend(times.values().map(Value::from));
                    values.push(duration(times.span));
                }
                None => values.extend([const { Value::Null }; 5]),
            }
        };
        let slice = move |position: usize| {
            let row = table.sorted.at(position).row;
            let name = &log.strings[row.name];
            Some(Slice::new(name, track(row.gpu, row.tid), row.times?.span))
        };
        let untimed = table.rows.iter().filter(|row| row.times.is_none()).count();
        if untimed > 0 {
            context.note(format!(
                "dispatches without times are in neither the statistics nor the timeline: {untimed}"
            ));
        }
        let mut columns = dispatch_columns(log);
        columns.extend((untimed < len).then_some("DurationNs"));
        Self {
            columns,
            statistics: (untimed < len).then_some("stats.csv"),
            is_exported: len > 0,
            ..Self::new(name, "", len, values, slice)
        }
    }
}

pub(super) fn dispatch_columns(log: &Log) -> Vec<&str> {
    let mut columns = vec!["Index", "KernelName"];
    columns.extend(log.dispatches.columns());
    if log.dispatches.rows.iter().any(|row| row.times.is_some()) {
        columns.extend(Times::COLUMNS);
    }
    columns
}

/// The GPUs to label: all up to the highest that occurs. Beyond any real machine, only those.
pub(super) fn gpus(used: impl Iterator<Item = u32>) -> impl Iterator<Item = u32> {
    let mut gpus = std::collections::BTreeSet::new();
    gpus.extend(used);
    let highest = gpus.range(..512).next_back().copied();
    gpus.extend(0..highest.unwrap_or(0));
    gpus.into_iter()
}

/// Negative if the input has it end before it starts.
pub(super) fn signed_duration(span: Span) -> i64 {
    span.end_ns.wrapping_sub(span.start_ns) as i64
}

pub(super) fn duration<'a>(span: Span) -> Value<'a> {
    Value::Integer(signed_duration(span))
}

impl<'a> Slice<'a> {
    pub(super) fn new(name: impl Into<Cow<'a, str>>, track: Track, span: Span) -> Self {
        Self {
            name: name.into(),
            title: None,
            track,
            span,
        }
    }
}

impl Track {
    pub(super) fn new(lane: u64, thread: impl Into<i64>) -> Self {
        let thread = thread.into();
        Self { lane, thread }
    }
}

impl From<u64> for Value<'_> {
    fn from(value: u64) -> Self {
        i64::try_from(value).map_or(Self::Real(value as f64), Self::Integer)
    }
}

impl From<u32> for Value<'_> {
    fn from(value: u32) -> Self {
        Self::Integer(value.into())
    }
}

impl<'a> From<&'a str> for Value<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(text.into())
    }
}

/// As SQLite stores it in an INTEGER column.
impl<'a> From<Cell<'a>> for Value<'a> {
    fn from(cell: Cell<'a>) -> Self {
        let real = cell.real().filter(|real| real.is_finite());
        match (cell, real) {
            (Cell::Integer(value), _) => value.into(),
            (_, Some(real)) if real.fract() == 0.0 && real.abs() < 2_f64.powi(63) => {
                Self::Integer(real as i64)
            }
            (_, Some(real)) => Self::Real(real),
            (Cell::Text(text), None) => Self::Text(text),
            (_, None) => Self::Null,
        }
    }
}
