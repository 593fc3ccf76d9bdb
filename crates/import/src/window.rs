//! Cuts a trace down to a stretch of time. Records are kept or left out, never clipped.

use std::str::FromStr;

use hsaprof_model::{Catalog, Context, Error, Record, RegionKind, Result, Sink, Span};
use parking_lot::Mutex;

use crate::reader::Stage;

/// One side of a window.
#[derive(Clone, Debug, PartialEq)]
pub enum Bound {
    /// A timestamp, not an offset.
    Time(u64),
    /// So many nanoseconds after the first record's start.
    AfterStart(u64),
    /// So many nanoseconds before the last record's end.
    BeforeEnd(u64),
    /// From 0 at the first record's start to 100 at the last one's end.
    Percent(f64),
    /// The one marker with this text.
    Marker(String),
}

impl FromStr for Bound {
    type Err = Error;

    /// A timestamp in nanoseconds, a percentage such as `25%`, or an offset such as `6s` or `-250ms`.
    fn from_str(text: &str) -> Result<Self> {
        let within = |text: &str, most| {
            let number = text.trim().parse().ok();
            number.filter(|number: &f64| (0.0..=most).contains(number))
        };
        let bound = match text.trim().strip_suffix('%') {
            Some(number) => within(number, 100.0).map(Self::Percent),
            None => text
                .trim()
                .parse()
                .ok()
                .or_else(|| within(text, u64::MAX as f64).map(|time| time as u64))
                .map(Self::Time),
        };
        let offset =
            |text: &str| u64::try_from(humantime::parse_duration(text).ok()?.as_nanos()).ok();
        let bound = bound.or_else(|| match text.trim().strip_prefix('-') {
            Some(text) => offset(text).map(Self::BeforeEnd),
            None => offset(text).map(Self::AfterStart),
        });
        let expected = "expected a time such as 6s or 250ms from the beginning or -2s from the end, a \
                        percentage from 0% to 100%, or a timestamp in nanoseconds";
        bound.ok_or_else(|| Error::Request(expected.into()))
    }
}

#[derive(Clone, Debug, Default)]
pub struct Window {
    /// `None` is the start of the trace.
    pub start: Option<Bound>,
    pub end: Option<Bound>,
    /// Keep every record that touches the window, not only those wholly inside.
    pub keep_overlapping: bool,
}

impl Window {
    /// `None` with neither bound set. `survey` reads the input, and is called only for bounds that
    /// are not plain timestamps.
    pub(crate) fn resolve(
        &self,
        survey: impl FnOnce(&mut dyn Sink) -> Result<()>,
    ) -> Result<Option<Cut>> {
        let bounds = [&self.start, &self.end];
        if bounds == [&None, &None] {
            return Ok(None);
        }
        let mut landmarks = Landmarks {
            bounds,
            extent: None,
            markers: [None; 2],
        };
        let times = match bounds {
            [Some(Bound::Time(low)), Some(Bound::Time(high))] => Some(Span::new(*low, *high)),
            [Some(Bound::Time(low)), None] => Some(Span::new(*low, u64::MAX)),
            [None, Some(Bound::Time(high))] => Some(Span::new(0, *high)),
            _ => None,
        };
        let span = match times.filter(|span| span.duration_ns() > 0) {
            Some(span) => span,
            None => {
                survey(&mut landmarks)?;
                landmarks.locate()?
            }
        };
        Ok(Some(Cut {
            span,
            keep_overlapping: self.keep_overlapping,
            tally: Mutex::default(),
        }))
    }
}

/// Pauses are left out, as they can reach far beyond the last record.
fn extent(records: &[Record]) -> Option<Span> {
    let events = records
        .iter()
        .filter(|record| !matches!(record, Record::Pause(_)));
    events.filter_map(Record::span).reduce(Span::covering)
}

fn covering(a: Option<Span>, b: Option<Span>) -> Option<Span> {
    a.into_iter().chain(b).reduce(Span::covering)
}

fn no_times() -> Error {
    Error::Request("a time window needs times, and the input has none".into())
}

fn describe(whole: Span) -> String {
    format!(
        "the trace runs from {} to {} ns, which is {:?}, and a number without a unit is a timestamp",
        whole.start_ns,
        whole.end_ns,
        std::time::Duration::from_nanos(whole.duration_ns())
    )
}

fn in_order(low: u64, high: u64, whole: Span) -> Result<Span> {
    if high <= low {
        let runs = describe(whole);
        let cause = format!("the window ends at {high}, not after its start at {low}; {runs}");
        return Err(Error::Request(cause));
    }
    Ok(Span::new(low, high))
}

/// Finds the times that the two bounds refer to.
struct Landmarks<'a> {
    bounds: [&'a Option<Bound>; 2],
    extent: Option<Span>,
    /// For each bound, the earliest marker with its text and the number of those.
    markers: [Option<(Span, u64)>; 2],
}

impl Sink for Landmarks<'_> {
    fn batch(&mut self, catalog: &Catalog, records: &[Record]) -> Result<()> {
        self.extent = covering(self.extent, extent(records));
        for (bound, found) in self.bounds.iter().zip(&mut self.markers) {
            let Some(Bound::Marker(text)) = bound else {
                continue;
            };
            for record in records {
                if let Record::Region(region) = record
                    && region.kind == RegionKind::Marker
                    && catalog.title(region) == text
                {
                    let (first, count) = found.unwrap_or((region.span, 0));
                    *found = Some((first.min(region.span), count + 1));
                }
            }
        }
        Ok(())
    }
}

impl Landmarks<'_> {
    fn locate(&self) -> Result<Span> {
        let whole = self.extent.ok_or_else(no_times)?;
        let (low, high) = (self.side(0, whole)?.start_ns, self.side(1, whole)?.end_ns);
        in_order(low, high, whole)
    }

    fn side(&self, side: usize, whole: Span) -> Result<Span> {
        let time = match self.bounds[side] {
            None => return Ok(whole),
            Some(Bound::Marker(text)) => return only_marker(text, self.markers[side]),
            Some(Bound::Time(time)) => *time,
            Some(Bound::AfterStart(ns)) => whole.start_ns.saturating_add(*ns),
            Some(Bound::BeforeEnd(ns)) => whole.end_ns.saturating_sub(*ns),
            Some(Bound::Percent(percent)) => {
                let offset = whole.duration_ns() as f64 * (percent / 100.0);
                // AMD adds in doubles. That rounds differently, and is wrong only where they run out.
                if whole.end_ns < 1 << f64::MANTISSA_DIGITS {
                    (whole.start_ns as f64 + offset) as u64
                } else {
                    whole.start_ns.saturating_add(offset as u64)
                }
            }
        };
        Ok(Span::new(time, time))
    }
}

fn only_marker(text: &str, found: Option<(Span, u64)>) -> Result<Span> {
    match found {
        Some((only, 1)) => Ok(only),
        None => Err(Error::Request(format!("no marker has the text {text:?}"))),
        Some((first, count)) => Err(Error::Request(format!(
            "{count} markers have the text {text:?}, so it names no one moment; give a timestamp \
             instead, such as that of the first, which runs from {} to {}",
            first.start_ns, first.end_ns
        ))),
    }
}

/// A window whose times are known.
pub(crate) struct Cut {
    pub(crate) span: Span,
    keep_overlapping: bool,
    tally: Mutex<Tally>,
}

/// What one reading of all processes has met.
#[derive(Default)]
struct Tally {
    extent: Option<Span>,
    has_kept: bool,
    untimed: u64,
}

impl Cut {
    fn keeps(&self, record: &Record) -> bool {
        let (low, high) = (self.span.start_ns, self.span.end_ns);
        record.span().is_some_and(|span| {
            if self.keep_overlapping || matches!(record, Record::Pause(_)) {
                span.start_ns <= high && span.end_ns >= low
            } else {
                span.start_ns >= low && span.end_ns <= high
            }
        })
    }

    /// Call it after a reading of all processes.
    pub(crate) fn report(&self, context: &Context) -> Result<()> {
        let Tally {
            extent,
            has_kept,
            untimed,
        } = std::mem::take(&mut *self.tally.lock());
        let whole = extent.ok_or_else(no_times)?;
        if untimed > 0 {
            context.note(format!(
                "{untimed} dispatches have no times, so no window holds them"
            ));
        }
        if !has_kept {
            // A side without a bound is that of the trace.
            let low = if self.span.start_ns == 0 {
                whole.start_ns
            } else {
                self.span.start_ns
            };
            let high = if self.span.end_ns == u64::MAX {
                whole.end_ns
            } else {
                self.span.end_ns
            };
            in_order(low, high, whole)?;
            context.note(format!(
                "the window from {low} to {high} holds nothing; {}",
                describe(whole)
            ));
        }
        Ok(())
    }
}

impl Stage for &Cut {
    fn edit(&mut self, _: &mut Catalog, records: &mut Vec<Record>) -> Result<()> {
        let mut tally = self.tally.lock();
        let dispatches = records.iter().filter_map(Record::as_dispatch);
        tally.untimed += dispatches
            .filter(|dispatch| dispatch.span.is_none())
            .count() as u64;
        tally.extent = covering(tally.extent, extent(records));
        records.retain(|record| self.keeps(record));
        tally.has_kept |= extent(records).is_some();
        Ok(())
    }

    fn end(&mut self, _: &Catalog, outcome: &mut hsaprof_model::Outcome) {
        outcome.aged_out.clear();
    }
}
