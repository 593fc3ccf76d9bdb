//! Divides the kernels of one GPU into steps.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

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
    has_launches: bool,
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
        Boundary::Range(_) => by_ranges(kernels, has_launches, marks, emit),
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

/// Gives kernels in the order of their launches, from which that on the GPU differs where there are
/// several streams. It holds a kernel's launch, its end, and its time if it is a collective.
struct InLaunchOrder<S> {
    kernels: S,
    waiting: BinaryHeap<Reverse<(u64, u64, u64)>>,
    /// Whether the input gives launches. If so, kernels without one belong to no step.
    has_launches: bool,
    has_seen_launch: bool,
    /// When those ended that were queued before the recording began.
    backlog_end_ns: u64,
}

impl<S: Source<Work>> InLaunchOrder<S> {
    const MOST_OVERTAKEN: usize = 1024;

    fn peek(&mut self) -> Result<Option<(u64, u64, u64)>> {
        while self.waiting.len() < Self::MOST_OVERTAKEN
            && let Some(work) = (self.kernels)()?
        {
            if work.launch_ns > 0 || !self.has_launches {
                self.has_seen_launch = true;
                let communication_ns = Position::default().after(&work).communication_ns;
                let kernel = (work.launched_by_ns(), work.end_ns, communication_ns);
                self.waiting.push(Reverse(kernel));
            } else if !self.has_seen_launch {
                self.backlog_end_ns = self.backlog_end_ns.max(work.end_ns);
            }
        }
        Ok(self.waiting.peek().map(|kernel| kernel.0))
    }
}

/// A step lasts until its range and the kernels launched in it have ended. Where the host runs
/// ahead, it starts once the step before has ended. Ranges after the last launch are no steps, such
/// as the one that torch.profiler opens as it stops.
fn by_ranges(
    kernels: impl Source<Work>,
    has_launches: bool,
    mut ranges: impl Source<Mark>,
    mut emit: impl FnMut(Step),
) -> Result<u64> {
    let mut kernels = InLaunchOrder {
        kernels,
        waiting: BinaryHeap::new(),
        has_launches,
        has_seen_launch: false,
        backlog_end_ns: 0,
    };
    let (mut index, mut previous_end_ns) = (0, 0);
    while kernels.peek()?.is_some()
        && let Some(range) = ranges()?
    {
        let start_ns = (range.start_ns.max(previous_end_ns)).max(kernels.backlog_end_ns);
        let (mut end_ns, mut communication_ns) = (start_ns.max(range.end_ns), 0_u64);
        while let Some((launch_ns, done_ns, collective_ns)) = kernels.peek()?
            && launch_ns < range.end_ns
        {
            kernels.waiting.pop();
            if launch_ns >= range.start_ns {
                end_ns = end_ns.max(done_ns);
                communication_ns = communication_ns.saturating_add(collective_ns);
            }
        }
        emit(Step {
            index,
            span: Span::new(start_ns, end_ns),
            host_span: Span::new(range.start_ns, range.end_ns),
            communication_ns,
        });
        (index, previous_end_ns) = (index + 1, end_ns);
    }
    let mut remaining = kernels.waiting.len() as u64;
    while (kernels.kernels)()?.is_some() {
        remaining += 1;
    }
    Ok(remaining)
}
