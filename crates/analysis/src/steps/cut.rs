//! Divides the kernels of one GPU into steps.

use std::collections::VecDeque;

use hsaprof_model::{Result, Span};

use super::Step;
use super::marks::{Mark, Marks};
use super::repetition::{Pairing, Period};
use crate::kernels::Role;
use crate::work::{Work, WorkLog};

/// What begins a step.
pub(super) enum Boundary {
    /// A range of this series.
    Range(u64),
    /// A launch of this graph, or of any.
    Graph(Option<u64>),
    Period(Period),
}

/// The state of the GPU's work just before one of its kernels.
#[derive(Clone, Copy, Default)]
struct Position {
    kernels: u64,
    /// When all earlier kernels had ended, and when the last of them was launched.
    done_ns: u64,
    launched_ns: u64,
    communication_ns: u64,
    /// Of this kernel.
    start_ns: u64,
    launch_ns: u64,
}

impl Position {
    fn before(self, work: &Work) -> Self {
        Self {
            start_ns: work.start_ns,
            launch_ns: work.launched_by_ns(),
            ..self
        }
    }

    fn after(self, work: &Work) -> Self {
        let communicates = work.role() == Role::Communicates;
        let ns = if communicates {
            work.span().duration_ns()
        } else {
            0
        };
        Self {
            kernels: self.kernels + 1,
            done_ns: self.done_ns.max(work.end_ns),
            launched_ns: self.launched_ns.max(work.launched_by_ns()),
            communication_ns: self.communication_ns.saturating_add(ns),
            ..self
        }
    }
}

/// Makes steps that follow one another without a break, each from the end of the one before. The
/// last is as long as the one before it, and what remains is an epilogue.
struct Chain<F> {
    emit: F,
    steps: u64,
    /// Where the step at hand began.
    begun: Option<Position>,
    /// The kernels that it is expected to have, and the position after that many.
    length: u64,
    expected_end: Option<Position>,
}

impl<F: FnMut(Step)> Chain<F> {
    fn new(emit: F, length: u64) -> Self {
        Self {
            emit,
            steps: 0,
            begun: None,
            length,
            expected_end: None,
        }
    }

    fn kernels_since_begun(&self, position: Position) -> Option<u64> {
        Some(position.kernels.saturating_sub(self.begun?.kernels))
    }

    fn pass(&mut self, position: Position) {
        if self.kernels_since_begun(position) == Some(self.length) {
            self.expected_end = Some(position);
        }
    }

    fn begin(&mut self, position: Position) {
        self.expected_end = None;
        let Some(begun) = self.begun.replace(position) else {
            return;
        };
        let start = if self.steps == 0 {
            begun.start_ns
        } else {
            begun.done_ns
        };
        let host_start = if self.steps == 0 {
            begun.launch_ns
        } else {
            begun.launched_ns.saturating_add(1)
        };
        (self.emit)(Step {
            index: self.steps,
            span: Span::new(start, position.done_ns),
            host_span: Span::new(host_start, position.launched_ns.saturating_add(1)),
            communication_ns: position.communication_ns - begun.communication_ns,
        });
        self.steps += 1;
    }

    /// Returns the kernels of the epilogue.
    fn finish(mut self, end: Position) -> u64 {
        let last = self.expected_end.unwrap_or(end);
        self.begin(last);
        end.kernels - last.kernels
    }
}

/// Passes each step to `emit`, and returns the number of kernels after the last.
pub(super) fn cut(
    log: &WorkLog,
    is_counted: impl Fn(&Work) -> bool,
    boundary: &Boundary,
    marks: &Marks,
    emit: impl FnMut(Step),
) -> Result<u64> {
    let mut work = log.work.reader()?;
    let kernels = || {
        while let Some(work) = work.read()? {
            if is_counted(&work) {
                return Ok(Some(work));
            }
        }
        Ok(None)
    };
    let (all_marks, series) = match *boundary {
        Boundary::Period(period) => return by_period(kernels, period, emit),
        Boundary::Range(series) => (&marks.ranges, Some(series)),
        Boundary::Graph(graph) => (&marks.graphs, graph),
    };
    let (mut all_marks, mut until_ns) = (all_marks.reader()?, 0);
    let marks = || {
        while let Some(mark) = all_marks.read()? {
            if series.is_none_or(|series| series == mark.series) && mark.start_ns >= until_ns {
                until_ns = mark.end_ns;
                return Ok(Some(mark));
            }
        }
        Ok(None)
    };
    match boundary {
        Boundary::Range(_) => by_ranges(kernels, marks, emit),
        _ => by_graphs(kernels, marks, emit),
    }
}

/// Gives the next of something that is read from a file.
trait Source<T>: FnMut() -> Result<Option<T>> {}

impl<T, F: FnMut() -> Result<Option<T>>> Source<T> for F {}

fn by_period(
    mut kernels: impl Source<Work>,
    period: Period,
    emit: impl FnMut(Step),
) -> Result<u64> {
    let mut chain = Chain::new(emit, period.length as u64);
    let (mut pairing, mut position) = (Pairing::default(), Position::default());
    let mut recent = VecDeque::new();
    while let Some(work) = kernels()? {
        if recent.len() > period.offset {
            recent.pop_front();
        }
        recent.push_back(position.before(&work));
        if pairing.pair(&work) == period.marker {
            let since = chain.kernels_since_begun(recent[0]);
            if since.is_none_or(|kernels| 2 * kernels >= chain.length) {
                chain.begin(recent[0]);
            }
        }
        position = position.after(&work);
        chain.pass(position);
    }
    Ok(chain.finish(position))
}

fn by_graphs(
    mut kernels: impl Source<Work>,
    mut launches: impl Source<Mark>,
    emit: impl FnMut(Step),
) -> Result<u64> {
    let (mut chain, mut position) = (Chain::new(emit, u64::MAX), Position::default());
    let mut next = launches()?;
    while let Some(work) = kernels()? {
        let mut is_first = false;
        while next.is_some_and(|launch| launch.start_ns <= work.launched_by_ns()) {
            (is_first, next) = (true, launches()?);
        }
        if is_first {
            chain.length = chain.kernels_since_begun(position).unwrap_or(u64::MAX);
            chain.begin(position.before(&work));
        }
        position = position.after(&work);
        chain.pass(position);
    }
    Ok(chain.finish(position))
}

/// A step lasts until its range and the kernels launched in it have ended. Where the host runs
/// ahead, it starts once the step before has ended.
fn by_ranges(
    mut kernels: impl Source<Work>,
    mut ranges: impl Source<Mark>,
    mut emit: impl FnMut(Step),
) -> Result<u64> {
    let mut next_kernel = kernels()?;
    let (mut index, mut previous_end_ns) = (0, 0);
    while let Some(range) = ranges()? {
        let mut position = Position::default();
        while let Some(work) = next_kernel.filter(|work| work.launched_by_ns() < range.end_ns) {
            if work.launched_by_ns() >= range.start_ns {
                position = position.after(&work);
            }
            next_kernel = kernels()?;
        }
        let start_ns = range.start_ns.max(previous_end_ns);
        previous_end_ns = start_ns.max(range.end_ns).max(position.done_ns);
        emit(Step {
            index,
            span: Span::new(start_ns, previous_end_ns),
            host_span: Span::new(range.start_ns, range.end_ns),
            communication_ns: position.communication_ns,
        });
        index += 1;
    }
    let mut remaining = u64::from(next_kernel.is_some());
    while kernels()?.is_some() {
        remaining += 1;
    }
    Ok(remaining)
}
