//! The longest of a stream of things that take time.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use hsaprof_model::Span;

pub(crate) struct Longest<T, const MOST: usize = 4096> {
    kept: BinaryHeap<Reverse<(u64, Span, T)>>,
    /// The time of all the others.
    pub forgotten_ns: u64,
}

impl<T: Ord, const MOST: usize> Default for Longest<T, MOST> {
    fn default() -> Self {
        Self {
            kept: BinaryHeap::new(),
            forgotten_ns: 0,
        }
    }
}

impl<T: Ord, const MOST: usize> Longest<T, MOST> {
    pub fn add(&mut self, span: Span, make: impl FnOnce() -> T) {
        let ns = span.duration_ns();
        let least_ns = self.kept.peek().map_or(0, |Reverse((ns, ..))| *ns);
        if self.kept.len() == MOST {
            self.forgotten_ns = self.forgotten_ns.saturating_add(ns.min(least_ns));
            if ns <= least_ns {
                return;
            }
            self.kept.pop();
        }
        self.kept.push(Reverse((ns, span, make())));
    }

    /// In order of time. Of two that start together, the longer comes first.
    pub fn in_order(&self) -> Vec<(Span, &T)> {
        let kept = self.kept.iter();
        let mut all: Vec<_> = kept
            .map(|Reverse((_, span, value))| (*span, value))
            .collect();
        all.sort_by_key(|&(span, value)| (span.start_ns, Reverse(span.end_ns), value));
        all
    }
}
