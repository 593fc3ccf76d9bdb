//! Looks inside a few steps: their kernels, their gaps, and where their time goes.

use hsaprof_model::Span;
use rustc_hash::FxHashMap;

use super::{Breakdown, FoundSteps, Step};
use crate::durations::Tally;
use crate::kernels::Role;
use crate::lines::LineId;
use crate::short_names::GapPlace;
use crate::work::{Coverage, Work, overlap};

const MOST_PLACES: usize = 4096;

#[derive(Clone, Copy, Default)]
pub(super) struct Gaps {
    pub ns: u64,
    pub longest: Span,
    /// Those that launched the work before and after the longest.
    pub lines: [Option<LineId>; 2],
}

/// Of one step.
#[derive(Default)]
pub(super) struct Anatomy {
    pub step: Step,
    pub is_slow: bool,
    pub kernels: FxHashMap<u32, Tally>,
    /// The time of each kernel, by the line that launched it.
    pub lines: FxHashMap<(u32, LineId), u64>,
    pub gaps: FxHashMap<GapPlace, Gaps>,
    /// The longest that the simulator took over a kernel, with that kernel and its line.
    pub simulating: (u64, u32, Option<LineId>),
    computing: Coverage,
    /// Computing or communicating.
    in_kernels: Coverage,
    busy: Coverage,
}

impl Anatomy {
    pub fn breakdown(&self) -> Breakdown {
        Breakdown {
            compute_ns: self.computing.ns,
            communication_ns: self.in_kernels.ns - self.computing.ns,
            copy_ns: self.busy.ns - self.in_kernels.ns,
            idle_ns: self.step.duration_ns() - self.busy.ns,
        }
    }

    fn add(&mut self, work: &Work, gap: Span, before: Option<&Work>) {
        let gap = overlap(gap, self.step.span);
        if gap.duration_ns() > 0 && self.gaps.len() < MOST_PLACES {
            let gaps = self
                .gaps
                .entry([before.and_then(Work::name), work.name()])
                .or_default();
            gaps.ns += gap.duration_ns();
            if gap.duration_ns() >= gaps.longest.duration_ns() {
                (gaps.longest, gaps.lines) = (gap, [before.and_then(Work::line), work.line()]);
            }
        }
        let part = overlap(work.span(), self.step.span);
        if part.duration_ns() == 0 {
            return;
        }
        self.busy.add(part);
        if work.role() != Role::Copies {
            self.in_kernels.add(part);
        }
        if work.role() == Role::Computes {
            self.computing.add(part);
        }
        if let Some(kernel) = work.name() {
            let until_ns = work.simulated_until_ns().max(work.end_ns);
            let simulating = overlap(Span::new(work.end_ns, until_ns), self.step.span);
            self.simulating = self
                .simulating
                .max((simulating.duration_ns(), kernel, work.line()));
            self.kernels
                .entry(kernel)
                .or_default()
                .add(Tally::one(part.duration_ns()));
            if let Some(line) = work.line() {
                *self.lines.entry((kernel, line)).or_default() += part.duration_ns();
            }
        }
    }
}

/// Takes all the work of the GPU that has the steps, in order of time.
pub(crate) struct Inspector {
    /// In order.
    pub(super) steps: Vec<Anatomy>,
    /// Those before it have ended.
    next: usize,
    /// The work that ends last so far.
    last: Option<Work>,
}

impl Inspector {
    pub fn new(found: &FoundSteps) -> Self {
        let anatomy = |is_slow| {
            move |&step| Anatomy {
                step,
                is_slow,
                ..Anatomy::default()
            }
        };
        let slow = found.slow.iter().map(anatomy(true));
        let mut steps: Vec<_> = slow
            .chain(found.typical.iter().map(anatomy(false)))
            .collect();
        steps.sort_by_key(|anatomy| anatomy.step.index);
        Self {
            steps,
            next: 0,
            last: None,
        }
    }

    pub fn add(&mut self, work: &Work) {
        let last_end_ns = self.last.map_or(0, |last| last.end_ns);
        for anatomy in &mut self.steps[self.next..] {
            if anatomy.step.span.start_ns > work.end_ns {
                break;
            }
            anatomy.add(
                work,
                Span::new(last_end_ns, work.start_ns),
                self.last.as_ref(),
            );
            self.next += usize::from(anatomy.step.span.end_ns <= work.start_ns);
        }
        if work.end_ns >= last_end_ns {
            self.last = Some(*work);
        }
    }
}
