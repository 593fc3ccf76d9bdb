//! The longest of a stream of things that take time.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use hsaprof_trace::Span;

const MOST: usize = 4096;

pub(super) struct Longest<T> {
    kept: BinaryHeap<Reverse<(u64, Span, T)>>,
    /// The time of all the others.
    pub forgotten_ns: u64,
}

impl<T: Ord> Default for Longest<T> {
    fn default() -> Self {
        Self {
            kept: BinaryHeap::new(),
            forgotten_ns: 0,
        }
    }
}

impl<T: Ord> Longest<T> {
    pub fn add(&mut self, span: Span, make: impl FnOnce() -> T) {
        let (ns, mut forgotten_ns) = (span.duration_ns(), 0);
        if self.kept.len() < MOST {
            self.kept.push(Reverse((ns, span, make())));
        } else if let Some(mut least) = self.kept.peek_mut() {
            forgotten_ns = ns.min(least.0.0);
            if ns > least.0.0 {
                *least = Reverse((ns, span, make()));
            }
        }
        self.forgotten_ns = self.forgotten_ns.saturating_add(forgotten_ns);
    }

    /// In order of time. Of two that start together, the longer comes first.
    pub fn in_order(&self) -> Vec<(Span, &T)> {
        let mut all = Vec::from_iter(self.kept.iter().map(|Reverse((_, span, it))| (*span, it)));
        all.sort_by_key(|&(span, it)| (span.start_ns, Reverse(span.end_ns), it));
        all
    }
}
