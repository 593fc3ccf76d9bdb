//! Spreads slices over lanes. A viewer takes each track for a stack, and shows wrong durations,
//! without a word, where two slices of a track partly overlap.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use hsaprof_model::Span;

/// Slices overlap in no lane, except that the first holds those that nest if `may_nest`.
pub(super) struct Lanes {
    may_nest: bool,
    /// Times that are closer than this count as overlapping.
    slack_ns: u64,
    count: usize,
    /// The ends of the open slices of the nesting lane.
    open: Vec<u64>,
    /// The other lanes: those with an open slice by its end, and the rest.
    busy: BinaryHeap<Reverse<(u64, usize)>>,
    free: BinaryHeap<Reverse<usize>>,
}

impl Lanes {
    pub(super) fn new(may_nest: bool, slack_ns: u64) -> Self {
        Self {
            may_nest,
            slack_ns,
            count: usize::from(may_nest),
            open: Vec::new(),
            busy: BinaryHeap::new(),
            free: BinaryHeap::new(),
        }
    }

    /// The lowest lane that has room for the slice. Slices must come by start, outermost first.
    pub(super) fn choose(&mut self, span: Span) -> usize {
        let slack_ns = self.slack_ns;
        let is_over = |end_ns: u64| end_ns.saturating_add(slack_ns) <= span.start_ns;
        if self.may_nest {
            while self.open.pop_if(|end_ns| is_over(*end_ns)).is_some() {}
            let is_inside =
                |outer_end_ns: &u64| span.end_ns.saturating_add(slack_ns) <= *outer_end_ns;
            if self.open.last().is_none_or(is_inside) {
                self.open.push(span.end_ns);
                return 0;
            }
        }
        while let Some(&Reverse((end_ns, lane))) = self.busy.peek()
            && is_over(end_ns)
        {
            self.busy.pop();
            self.free.push(Reverse(lane));
        }
        let lane = self.free.pop().map_or(self.count, |Reverse(lane)| lane);
        self.count = self.count.max(lane + 1);
        self.busy.push(Reverse((span.end_ns, lane)));
        lane
    }
}
