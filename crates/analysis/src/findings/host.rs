//! What the host was doing while a GPU was idle.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use hsaprof_trace::Span;

use super::longest::Longest;
use super::timeline::Tally;
use super::words::share;
use crate::short_names::cut;

const LONGEST_NAME: usize = 80;
const CALLS_NAMED: usize = 3;

/// The longest calls and marker ranges of a process, each with its thread and name.
#[derive(Default)]
pub(super) struct Host {
    calls: Longest<(u32, String)>,
    ranges: Longest<(u32, String)>,
}

/// Each time is the least that it can be.
#[derive(Default)]
pub(super) struct Doings {
    /// Those that were looked up.
    pub gaps: Tally,
    /// The functions that cover most of the gaps.
    pub calls: Vec<(String, u64)>,
    /// `None` if no call has a duration.
    pub outside_calls_ns: Option<u64>,
    /// The marker range that fits the gaps best.
    pub range: Option<(String, u64)>,
}

impl Host {
    pub fn add(&mut self, is_marker: bool, thread: u32, span: Span, name: &str) {
        let list = match is_marker {
            true => &mut self.ranges,
            false => &mut self.calls,
        };
        if span.duration_ns() > 0 {
            list.add(span, || (thread, cut(name, LONGEST_NAME)));
        }
    }

    /// `gaps` are in order and apart. Only the threads that launch kernels count, if they are
    /// known: a runtime's own threads wait in calls all the time.
    pub fn during(&self, gaps: &[Span], launchers: &BTreeSet<u32>) -> Doings {
        let idle_ns: u64 = gaps.iter().map(|gap| gap.duration_ns()).sum();
        let mut sums = vec![0];
        gaps.iter()
            .for_each(|gap| sums.push(sums[sums.len() - 1] + gap.duration_ns()));
        let idle_until = |ns: u64| {
            let whole = gaps.partition_point(|gap| gap.end_ns <= ns);
            sums[whole] + (gaps.get(whole)).map_or(0, |gap| ns.saturating_sub(gap.start_ns))
        };
        // What began earlier wins, so a call within another counts for nothing.
        let newly_covered = |span: Span, until: &mut u64| {
            let from = std::mem::replace(until, span.end_ns.max(*until)).max(span.start_ns);
            idle_until(span.end_ns).saturating_sub(idle_until(from))
        };

        let mut calls = self.calls.in_order();
        if calls.iter().any(|(_, it)| launchers.contains(&it.0)) {
            calls.retain(|(_, it)| launchers.contains(&it.0));
        }
        let (mut by_name, mut until) = (BTreeMap::<&str, u64>::new(), 0);
        for &(span, (_, name)) in &calls {
            *by_name.entry(name).or_default() += newly_covered(span, &mut until);
        }
        let outside_ns = idle_ns - by_name.values().sum::<u64>();
        let mut by_name = Vec::from_iter(by_name.into_iter().map(|(name, ns)| (name.into(), ns)));
        by_name.sort_by_key(|&(_, ns)| Reverse(ns));
        by_name.retain(|&(_, ns)| share(ns, idle_ns) >= 0.05);
        by_name.truncate(CALLS_NAMED);

        // By name: the idle time in it, all its time, and its last end.
        let mut ranges = BTreeMap::<&str, (u64, u64, u64)>::new();
        for (span, (_, name)) in self.ranges.in_order() {
            let (covered_ns, all_ns, until) = ranges.entry(name).or_default();
            *covered_ns += newly_covered(span, until);
            *all_ns = all_ns.saturating_add(span.duration_ns());
        }
        let range = (ranges.into_iter())
            .filter(|&(_, (covered_ns, ..))| share(covered_ns, idle_ns) >= 0.25)
            .max_by(|(_, a), (_, b)| share(a.0, a.1).total_cmp(&share(b.0, b.1)));
        Doings {
            gaps: Tally {
                count: gaps.len() as u64,
                ns: idle_ns,
            },
            calls: by_name,
            outside_calls_ns: (!calls.is_empty())
                .then(|| outside_ns.saturating_sub(self.calls.forgotten_ns)),
            range: range.map(|(name, (ns, ..))| (name.into(), ns)),
        }
    }
}
