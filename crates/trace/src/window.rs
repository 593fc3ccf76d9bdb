//! Cuts a trace down to a stretch of time. Records are kept or left out, never clipped.

use std::str::FromStr;

use crate::{Context, Error, Process, Result, Span, Trace};

/// One side of a window.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Bound {
    /// A timestamp, not an offset.
    Time(u64),
    /// From 0 at the first record's start to 100 at the last one's end.
    Percent(f64),
    /// The one marker with this text.
    Marker(String),
}

impl FromStr for Bound {
    type Err = Error;

    /// A timestamp in nanoseconds, or a percentage such as `25%`.
    fn from_str(text: &str) -> Result<Self> {
        let within = |text: &str, most| {
            let number = text.trim().parse().ok();
            number.filter(|number: &f64| (0.0..=most).contains(number))
        };
        let bound = match text.trim().strip_suffix('%') {
            Some(number) => within(number, 100.0).map(Self::Percent),
            None => (text.trim().parse().ok())
                .or_else(|| within(text, u64::MAX as f64).map(|time| time as u64))
                .map(Self::Time),
        };
        let expected = "expected a timestamp in nanoseconds, or a percentage from 0% to 100%";
        bound.ok_or_else(|| Error::Request(expected.into()))
    }
}

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Window {
    /// `None` is the start of the trace.
    pub start: Option<Bound>,
    pub end: Option<Bound>,
    /// Keep every record that touches the window, not only those wholly inside.
    pub keep_overlapping: bool,
}

impl Window {
    /// Returns the bounds that were used. With neither bound set, it changes nothing.
    pub fn apply(&self, trace: &mut Trace, context: &Context) -> Result<Option<Span>> {
        if self.start.is_none() && self.end.is_none() {
            return Ok(None);
        }
        let cause = "a time window needs times, and the input has none";
        let whole = extent(trace).ok_or_else(|| Error::Request(cause.into()))?;
        let resolve = |bound: &Option<_>| match bound {
            Some(bound) => locate(bound, whole, trace),
            None => Ok(whole),
        };
        let (low, high) = (resolve(&self.start)?.start_ns, resolve(&self.end)?.end_ns);
        let runs = format!(
            "the trace runs from {} to {} ns, and a number is a timestamp, not an offset",
            whole.start_ns, whole.end_ns
        );
        if high <= low {
            let cause = format!("the window ends at {high}, not after its start at {low}; {runs}");
            return Err(Error::Request(cause));
        }

        let keeps = |span: Span| match self.keep_overlapping {
            true => span.start_ns <= high && span.end_ns >= low,
            false => span.start_ns >= low && span.end_ns <= high,
        };
        let mut untimed = 0;
        for process in &mut trace.processes {
            process.retain_dispatches(|dispatch| {
                untimed += u64::from(dispatch.span.is_none());
                dispatch.span.is_some_and(keeps)
            });
            process.regions.retain(|it| keeps(it.span));
            process.copies.retain(|it| keeps(it.span));
            process.allocations.retain(|it| keeps(it.span));
            (process.gauges).retain(|it| (low..=high).contains(&it.time_ns));
        }
        if untimed > 0 {
            context.note(format!(
                "{untimed} dispatches have no times, so no window holds them"
            ));
        }
        if extent(trace).is_none() {
            context.note(format!(
                "the window from {low} to {high} holds nothing; {runs}"
            ));
        }
        Ok(Some(Span::new(low, high)))
    }
}

fn extent(trace: &Trace) -> Option<Span> {
    (trace.processes.iter().filter_map(Process::extent)).reduce(Span::covering)
}

fn locate(bound: &Bound, whole: Span, trace: &Trace) -> Result<Span> {
    let time = match *bound {
        Bound::Marker(ref text) => return marker(text, trace),
        Bound::Time(time) => time,
        Bound::Percent(percent) => {
            let offset = whole.duration_ns() as f64 * (percent / 100.0);
            // AMD adds in doubles. That rounds differently, and is wrong only where they run out.
            match whole.end_ns < 1 << f64::MANTISSA_DIGITS {
                true => (whole.start_ns as f64 + offset) as u64,
                false => whole.start_ns.saturating_add(offset as u64),
            }
        }
    };
    Ok(Span::new(time, time))
}

fn marker(text: &str, trace: &Trace) -> Result<Span> {
    let matches = trace.processes.iter().flat_map(|process| {
        (process.regions.iter())
            .filter(move |it| process.strings[it.title()] == *text && process.is_marker(it))
    });
    match Vec::from_iter(matches)[..] {
        [only] => Ok(only.span),
        [] => Err(Error::Request(format!("no marker has the text {text:?}"))),
        ref all @ [first, ..] => Err(Error::Request(format!(
            "{} markers have the text {text:?}, so it names no one moment; give a timestamp \
             instead, such as that of the first, which runs from {} to {}",
            all.len(),
            first.span.start_ns,
            first.span.end_ns
        ))),
    }
}
