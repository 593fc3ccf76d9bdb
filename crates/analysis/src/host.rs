//! What the host was doing while a GPU was idle.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use hsaprof_model::{Catalog, Region, RegionKind, Span};
use rustc_hash::FxHashSet;

use crate::durations::Tally;
use crate::longest::Longest;
use crate::words::{cut, share};

const LONGEST_NAME: usize = 80;
const CALLS_NAMED: usize = 3;
const MOST_THREADS: usize = 1024;

/// The longest calls and ranges of a process, each with its thread and name.
#[derive(Default)]
pub(crate) struct Host {
    calls: Longest<(u32, String)>,
    ranges: Longest<(u32, String)>,
    launching_threads: FxHashSet<u32>,
}

/// Each time is the least that it can be.
#[derive(Clone, Debug, Default)]
pub(crate) struct HostActivity {
    /// Those that were looked up.
    pub gaps: Tally,
    /// The functions that cover most of the gaps.
    pub calls: Vec<(String, u64)>,
    /// `None` if no call has a duration.
    pub outside_calls_ns: Option<u64>,
    /// The range that fits the gaps best.
    pub range: Option<(String, u64)>,
}

#[derive(Default)]
struct RangeFit {
    idle_ns: u64,
    all_ns: u64,
    last_end_ns: u64,
}

impl Host {
    pub fn add(&mut self, catalog: &Catalog, region: &Region) {
        let list = match region.kind {
            RegionKind::Call => &mut self.calls,
            RegionKind::Marker | RegionKind::Operator => &mut self.ranges,
            RegionKind::PythonCall => return,
        };
        if region.span.duration_ns() > 0 {
            list.add(region.span, || {
                let mut name = cut(catalog.title(region), LONGEST_NAME);
                name.extend(
                    catalog
                        .short_line(region.stack)
                        .map(|line| format!(" at {line}")),
                );
                (region.thread_id, name)
            });
        }
    }

    pub fn add_launching_thread(&mut self, thread: u32) {
        if self.launching_threads.len() < MOST_THREADS {
            self.launching_threads.insert(thread);
        }
    }

    /// `gaps` are in order and apart. Only the threads that launch kernels count, if they are
    /// known: a runtime's own threads wait in calls all the time. Only ranges that `is_telling` count.
    pub fn during(&self, gaps: &[Span], is_telling: impl Fn(&str) -> bool) -> HostActivity {
        let mut sums = vec![0];
        for gap in gaps {
            sums.push(sums[sums.len() - 1] + gap.duration_ns());
        }
        let idle_ns = sums[gaps.len()];
        let idle_until = |ns: u64| {
            let whole = gaps.partition_point(|gap| gap.end_ns <= ns);
            sums[whole]
                + gaps
                    .get(whole)
                    .map_or(0, |gap| ns.saturating_sub(gap.start_ns))
        };
        // What began earlier wins, so a call within another counts for nothing.
        let newly_covered = |span: Span, until: &mut u64| {
            let from = std::mem::replace(until, span.end_ns.max(*until)).max(span.start_ns);
            idle_until(span.end_ns).saturating_sub(idle_until(from))
        };

        let mut calls = self.calls.in_order();
        let launches =
            |(_, (thread, _)): &(Span, &(u32, String))| self.launching_threads.contains(thread);
        if calls.iter().any(launches) {
            calls.retain(launches);
        }
        let (mut by_name, mut until) = (BTreeMap::<&str, u64>::new(), 0);
        for &(span, (_, name)) in &calls {
            *by_name.entry(name).or_default() += newly_covered(span, &mut until);
        }
        let outside_ns = idle_ns - by_name.values().sum::<u64>();
        let mut by_name: Vec<_> = by_name
            .into_iter()
            .map(|(name, ns)| (name.into(), ns))
            .collect();
        by_name.sort_by_key(|&(_, ns)| Reverse(ns));
        by_name.retain(|&(_, ns)| share(ns, idle_ns) >= 0.05);
        by_name.truncate(CALLS_NAMED);

        let mut ranges = BTreeMap::<&str, RangeFit>::new();
        for (span, (_, name)) in self.ranges.in_order() {
            let fit = ranges.entry(name).or_default();
            fit.idle_ns += newly_covered(span, &mut fit.last_end_ns);
            fit.all_ns = fit.all_ns.saturating_add(span.duration_ns());
        }
        let closeness = |fit: &RangeFit| share(fit.idle_ns, fit.all_ns);
        let range = ranges
            .into_iter()
            .filter(|(name, fit)| share(fit.idle_ns, idle_ns) >= 0.25 && is_telling(name))
            .max_by(|(_, a), (_, b)| closeness(a).total_cmp(&closeness(b)));
        HostActivity {
            gaps: Tally {
                count: gaps.len() as u64,
                ns: idle_ns,
            },
            calls: by_name,
            outside_calls_ns: (!calls.is_empty())
                .then(|| outside_ns.saturating_sub(self.calls.forgotten_ns)),
            range: range.map(|(name, fit)| (name.into(), fit.idle_ns)),
        }
    }
}
