//! The gaps in the work of one GPU, in flat memory.
//!
//! Work comes in about the order of time. It is merged into bursts, of which the newest are held
//! back, so that what comes late can still fill a gap. The others are swept into totals.

use std::collections::VecDeque;

use hsaprof_trace::Span;

use super::idle::Idle;

/// A shorter gap is taken for the cost of a launch, and a longer one for the host being elsewhere.
pub(super) const LONG_GAP_NS: u64 = 100_000;
pub(super) const TINY_KERNEL_NS: u64 = 20_000;
pub(super) const LEAST_STRETCH: u64 = 20;
const HELD_BACK: usize = 8192;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Work {
    /// With the id of its name.
    Kernel(u32),
    #[default]
    Copy,
}

/// A time in which the GPU always has something to do.
#[derive(Clone, Copy, Default)]
pub(super) struct Burst {
    pub span: Span,
    pub kernels: u64,
    pub first: Work,
    pub last: Work,
    /// When `first` was submitted, or 0.
    pub submit_ns: u64,
    /// Whether `first` is a kernel that has not run before, or a tiny copy.
    pub is_debut: bool,
    pub is_tiny_copy: bool,
    /// The simulator may have been at work until then, whatever the span says. 0 on hardware.
    pub done_ns: u64,
}

impl Burst {
    fn merged(self, other: Self) -> Self {
        let [early, late] = [
            std::cmp::min_by_key(self, other, |it| it.span.start_ns),
            std::cmp::max_by_key(self, other, |it| it.span.end_ns),
        ];
        Self {
            span: Span::new(early.span.start_ns, late.span.end_ns),
            kernels: self.kernels + other.kernels,
            last: late.last,
            done_ns: self.done_ns.max(other.done_ns),
            ..early
        }
    }
}

/// A number of things, and their time.
#[derive(Clone, Copy, Default)]
pub(super) struct Tally {
    pub count: u64,
    pub ns: u64,
}

impl Tally {
    pub fn add(&mut self, more: Self) {
        self.count += more.count;
        self.ns = self.ns.saturating_add(more.ns);
    }

    pub fn one(ns: u64) -> Self {
        Self { count: 1, ns }
    }

    pub fn mean_ns(self) -> u64 {
        self.ns / self.count.max(1)
    }
}

/// Tiny kernels in a row, with short gaps between them.
#[derive(Clone, Copy, Default)]
pub(super) struct Stretch {
    pub span: Span,
    pub kernels: Tally,
    pub gaps_ns: u64,
}

#[derive(Default)]
pub(super) struct Totals {
    /// From the start of the first kernel to the end of the last.
    pub window: Option<Span>,
    pub kernels: u64,
    /// With a kernel or a copy running.
    pub busy_ns: u64,
    /// Paused, or spent by the simulator.
    pub unknown_ns: u64,
    /// The time of work that came too late to be placed.
    pub late_ns: u64,
    pub before_tiny_copies_ns: u64,

    /// The long gaps within the window: those before a kernel's first run, and the others.
    pub start_up: Idle,
    pub idle: Idle,

    /// Those whose gaps take longer than their kernels.
    pub stretches: u64,
    pub in_stretches: Stretch,
    pub longest_stretch: Stretch,
}

#[derive(Default)]
pub(super) struct Timeline {
    /// In order, and apart.
    held: VecDeque<Burst>,
    swept: Option<Burst>,
    stretch: Stretch,
    totals: Totals,
}

impl Timeline {
    /// `pauses` are the times so far in which nothing was recorded, in order.
    pub fn add(&mut self, mut burst: Burst, pauses: &[Span]) {
        let totals = &mut self.totals;
        burst.span.end_ns = burst.span.end_ns.max(burst.span.start_ns);
        let Span { start_ns, end_ns } = burst.span;
        if burst.kernels > 0 {
            let old = totals.window.unwrap_or(burst.span);
            totals.window = Some(Span::new(
                old.start_ns.min(start_ns),
                old.end_ns.max(end_ns),
            ));
        }
        let swept_ns = self.swept.map_or(0, |it| it.span.end_ns);
        if start_ns < swept_ns {
            totals.late_ns = (totals.late_ns).saturating_add(end_ns.min(swept_ns) - start_ns);
            burst.span = Span::new(swept_ns, end_ns.max(swept_ns));
        }

        let mut place = match self.held.back() {
            Some(last) if last.span.start_ns > end_ns => {
                self.held.partition_point(|it| it.span.start_ns <= end_ns)
            }
            _ => self.held.len(),
        };
        while place > 0 && self.held[place - 1].span.end_ns >= burst.span.start_ns {
            place -= 1;
            burst = self.held.remove(place).map_or(burst, |it| it.merged(burst));
        }
        self.held.insert(place, burst);
        if self.held.len() == HELD_BACK
            && let Some(oldest) = self.held.pop_front()
        {
            self.sweep(oldest, pauses);
        }
    }

    pub fn finish(mut self, pauses: &[Span]) -> Totals {
        while let Some(burst) = self.held.pop_front() {
            self.sweep(burst, pauses);
        }
        self.end_stretch();
        self.totals
    }

    fn sweep(&mut self, burst: Burst, pauses: &[Span]) {
        let ns = burst.span.duration_ns();
        self.totals.busy_ns += ns;
        let mut short_gap_ns = None;
        if let Some(before) = self.swept.replace(burst) {
            let gap = Span::new(before.span.end_ns, burst.span.start_ns);
            let pause = pauses.get(pauses.partition_point(|it| it.end_ns <= gap.start_ns));
            if pause.is_some_and(|it| it.start_ns < gap.end_ns) {
                self.totals.unknown_ns += gap.duration_ns();
            } else if gap.duration_ns() < LONG_GAP_NS {
                short_gap_ns = Some(gap.duration_ns());
            } else {
                self.add_idle(before, burst);
            }
        }
        self.totals.kernels += burst.kernels;
        if burst.is_tiny_copy {
            self.totals.before_tiny_copies_ns += short_gap_ns.unwrap_or(0);
        }

        let is_tiny = ns < TINY_KERNEL_NS.saturating_mul(burst.kernels);
        if !is_tiny || short_gap_ns.is_none() {
            self.end_stretch();
        }
        if is_tiny {
            let stretch = &mut self.stretch;
            match stretch.kernels.count {
                0 => stretch.span.start_ns = burst.span.start_ns,
                _ => stretch.gaps_ns += short_gap_ns.unwrap_or(0),
            }
            stretch.span.end_ns = burst.span.end_ns;
            let count = burst.kernels;
            stretch.kernels.add(Tally { count, ns });
        }
    }

    fn add_idle(&mut self, before: Burst, after: Burst) {
        let totals = &mut self.totals;
        let (start_ns, end_ns) = (before.span.end_ns, after.span.start_ns);
        if !(totals.window).is_some_and(|it| it.start_ns <= start_ns && end_ns <= it.end_ns) {
            return;
        }
        let mut gap = Span::new(before.done_ns.clamp(start_ns, end_ns), end_ns);
        if after.done_ns > 0 && after.submit_ns > 0 {
            // Once a kernel is submitted, it waits for the simulator's thread.
            gap.end_ns = after.submit_ns.clamp(gap.start_ns, end_ns);
        }
        totals.unknown_ns += end_ns - start_ns - gap.duration_ns();
        if gap.duration_ns() >= LONG_GAP_NS {
            let idle = match after.is_debut {
                true => &mut totals.start_up,
                false => &mut totals.idle,
            };
            idle.add(
                gap,
                [before.last, after.first],
                after.submit_ns,
                totals.kernels,
            );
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
