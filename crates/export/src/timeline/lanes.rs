//! Spreads slices over lanes. A viewer takes each track for a stack, and shows wrong durations,
//! without a word, where two slices of a track partly overlap.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::Slice;

/// Slices overlap in no lane, except that the first holds those that nest if `may_nest`. Times that
/// are closer than `slack_ns` count as overlapping. Each lane is sorted by start, outermost first.
pub(super) fn spread(mut slices: Vec<Slice>, may_nest: bool, slack_ns: u64) -> Vec<Vec<Slice>> {
    slices.sort_by_key(|it| (it.span.start_ns, Reverse(it.span.end_ns)));
    let mut lanes = vec![Vec::new(); usize::from(may_nest)];
    // The ends of the open slices of the nesting lane.
    let mut open: Vec<u64> = Vec::new();
    let mut busy = BinaryHeap::new();
    let mut free = BinaryHeap::new();
    for slice in slices {
        let is_over = |end_ns: u64| end_ns.saturating_add(slack_ns) <= slice.span.start_ns;
        if may_nest {
            while open.pop_if(|end_ns| is_over(*end_ns)).is_some() {}
            let end_ns = slice.span.end_ns;
            if (open.last()).is_none_or(|&outer| end_ns.saturating_add(slack_ns) <= outer) {
                open.push(end_ns);
                lanes[0].push(slice);
                continue;
            }
        }
        while let Some(&Reverse((end_ns, lane))) = busy.peek()
            && is_over(end_ns)
        {
            busy.pop();
            free.push(Reverse(lane));
        }
        let lane = free.pop().map_or(lanes.len(), |Reverse(lane)| lane);
        lanes.resize_with(lanes.len().max(lane + 1), Vec::new);
        busy.push(Reverse((slice.span.end_ns, lane)));
        lanes[lane].push(slice);
    }
    lanes
}
