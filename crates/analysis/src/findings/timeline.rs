//! The gaps in the work of one GPU, which comes in order of time.

use hsaprof_model::Span;

use super::idle::Idle;
use crate::durations::Tally;
use crate::lines::LineId;
use crate::work::{Work, WorkLog, overlap};

/// A shorter gap is taken for the cost of a launch, and a longer one for the host being elsewhere.
pub(super) const LONG_GAP_NS: u64 = 100_000;
pub(super) const TINY_KERNEL_NS: u64 = 20_000;
const LEAST_STRETCH: u64 = 20;

/// A time in which the GPU always has something to do.
#[derive(Clone, Copy)]
struct Burst {
    span: Span,
    kernels: u64,
    /// The name of the kernel that ends it, or `None` for a copy.
    last: Option<u32>,
    last_line: Option<LineId>,
    /// The simulator may have been at work until then, whatever the span says. 0 on hardware.
    simulated_until_ns: u64,
    /// The gap before it, if that is short.
    short_gap_ns: Option<u64>,
}

/// Tiny kernels in a row, with short gaps between them.
#[derive(Clone, Copy, Default)]
pub(super) struct Stretch {
    pub span: Span,
    pub kernels: Tally,
    pub gaps_ns: u64,
}

/// All but `window` and `start_up` are of the steady state. Without steps, that is the whole run.
#[derive(Default)]
pub(super) struct Totals {
    /// From the start of the first kernel to the end of the last.
    pub window: Span,
    /// The part of it that is the steady state.
    pub steady: Span,
    pub kernels: u64,
    /// With a kernel or a copy running.
    pub busy_ns: u64,
    /// The gaps of which nothing is known, and those that are start-up after all.
    pub paused_ns: u64,
    pub simulator_ns: u64,
    pub late_start_up_ns: u64,
    pub before_tiny_copies_ns: u64,

    /// The long gaps within the window: those of start-up, and the others.
    pub start_up: Idle,
    pub idle: Idle,

    /// Those whose gaps take longer than their kernels.
    pub stretches: u64,
    pub in_stretches: Stretch,
    pub longest_stretch: Stretch,
}

impl Totals {
    /// The length of the steady state, without the gaps that say nothing about a longer run.
    pub fn steady_ns(&self) -> u64 {
        self.steady
            .duration_ns()
            .saturating_sub(self.paused_ns + self.simulator_ns + self.late_start_up_ns)
    }
}

pub(super) struct Timeline {
    /// Unlike that of the totals, it is not cut to the window, so it holds the outermost copies.
    steady: Span,
    burst: Option<Burst>,
    stretch: Stretch,
    totals: Totals,
}

impl Timeline {
    pub fn new(window: Span, steady: Span) -> Self {
        let totals = Totals {
            window,
            steady: overlap(window, steady),
            ..Totals::default()
        };
        Self {
            steady,
            burst: None,
            stretch: Stretch::default(),
            totals,
        }
    }

    /// `is_debut` says that a gap before it is start-up.
    pub fn add(&mut self, work: &Work, is_debut: bool, is_tiny_copy: bool, log: &WorkLog) {
        let kernels = u64::from(!work.is_copy());
        if let Some(burst) = self
            .burst
            .as_mut()
            .filter(|burst| work.start_ns <= burst.span.end_ns)
        {
            if work.end_ns >= burst.span.end_ns {
                (burst.span.end_ns, burst.last) = (work.end_ns, work.name());
                burst.last_line = work.line();
            }
            burst.kernels += kernels;
            burst.simulated_until_ns = burst.simulated_until_ns.max(work.simulated_until_ns());
            return;
        }
        let mut short_gap_ns = None;
        if let Some(before) = self.burst {
            self.end_burst(before);
            let gap = Span::new(before.span.end_ns, work.start_ns);
            if log.paused_ns(gap) > 0 {
                self.totals.paused_ns += overlap(gap, self.totals.steady).duration_ns();
            } else if gap.duration_ns() >= LONG_GAP_NS {
                self.add_long_gap(before, work, is_debut);
            } else if overlap(gap, self.steady) == gap {
                short_gap_ns = Some(gap.duration_ns());
            }
        }
        if is_tiny_copy {
            self.totals.before_tiny_copies_ns += short_gap_ns.unwrap_or(0);
        }
        self.burst = Some(Burst {
            span: work.span(),
            kernels,
            last: work.name(),
            last_line: work.line(),
            simulated_until_ns: work.simulated_until_ns(),
            short_gap_ns,
        });
    }

    pub fn finish(mut self) -> Totals {
        if let Some(burst) = self.burst {
            self.end_burst(burst);
        }
        self.end_stretch();
        self.totals
    }

    fn end_burst(&mut self, burst: Burst) {
        self.totals.busy_ns += overlap(burst.span, self.steady).duration_ns();
        if burst.span.end_ns > self.steady.start_ns {
            self.totals.kernels += burst.kernels;
        }
        let ns = burst.span.duration_ns();
        let is_tiny = ns < TINY_KERNEL_NS.saturating_mul(burst.kernels);
        if !is_tiny || burst.short_gap_ns.is_none() {
            self.end_stretch();
        }
        if is_tiny {
            let stretch = &mut self.stretch;
            match stretch.kernels.count {
                0 => stretch.span.start_ns = burst.span.start_ns,
                _ => stretch.gaps_ns += burst.short_gap_ns.unwrap_or(0),
            }
            stretch.span.end_ns = burst.span.end_ns;
            stretch.kernels.add(Tally {
                count: burst.kernels,
                ns,
            });
        }
    }

    fn add_long_gap(&mut self, before: Burst, after: &Work, is_debut: bool) {
        let totals = &mut self.totals;
        let whole = Span::new(before.span.end_ns, after.start_ns);
        if overlap(whole, totals.window) != whole {
            return;
        }
        let mut gap = Span::new(
            before
                .simulated_until_ns
                .clamp(whole.start_ns, whole.end_ns),
            whole.end_ns,
        );
        if after.simulated_until_ns() > 0 {
            // Once a kernel is submitted, it waits for the simulator's thread.
            gap.end_ns = after.launch_ns.clamp(gap.start_ns, whole.end_ns);
        }
        let (early, steady) = (
            overlap(gap, Span::new(0, totals.steady.start_ns)),
            overlap(gap, totals.steady),
        );
        totals.simulator_ns += overlap(whole, totals.steady).duration_ns() - steady.duration_ns();
        let (place, lines) = (
            [before.last, after.name()],
            [before.last_line, after.line()],
        );
        if early.duration_ns() >= LONG_GAP_NS {
            totals
                .start_up
                .add(early, place, lines, after.launch_ns, totals.kernels);
        }
        if steady.duration_ns() >= LONG_GAP_NS {
            let idle = if is_debut {
                &mut totals.start_up
            } else {
                &mut totals.idle
            };
            idle.add(steady, place, lines, after.launch_ns, totals.kernels);
            totals.late_start_up_ns += if is_debut { steady.duration_ns() } else { 0 };
        }
    }

    fn end_stretch(&mut self) {
        let (stretch, totals) = (std::mem::take(&mut self.stretch), &mut self.totals);
        if stretch.kernels.count >= LEAST_STRETCH && stretch.gaps_ns > stretch.kernels.ns {
            totals.stretches += 1;
            totals.in_stretches.kernels.add(stretch.kernels);
            totals.in_stretches.gaps_ns += stretch.gaps_ns;
            if stretch.gaps_ns > totals.longest_stretch.gaps_ns {
                totals.longest_stretch = stretch;
            }
        }
    }
}
