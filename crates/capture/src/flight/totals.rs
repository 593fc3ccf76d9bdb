//! Totals since the start of a process. The library keeps them for its next segment, and a follower
//! keeps the same ones from the segment that it is reading.

use std::collections::BTreeMap;

use super::busy::Busy;
use super::{Followed, GpuTotals, KernelTotals, RangeTotals, Segment};
use crate::tracing::{Event, MarkerKind};
use crate::{Dispatch, Record, names};

/// The longest duration in each bucket of a range's histogram. The bounds are part of the format.
pub const RANGE_BUCKETS_NS: [u64; 21] = {
    let (mut bounds, mut n) = ([0; 21], 0);
    while n < bounds.len() {
        bounds[n] = [100_000, 250_000, 500_000][n % 3] * 10u64.pow(n as u32 / 3);
        n += 1;
    }
    bounds
};
/// Stands for the ranges that come after [`MOST_RANGES`] others.
pub const OTHER_RANGES: &str = "(other)";

const MOST_RANGES: usize = 100;
const PATTERN_BYTES: usize = 100;
/// Kernels with higher ids count under 0, which has no name.
const MOST_KERNELS: usize = 1 << 20;

#[derive(Default)]
pub struct RunTotals {
    /// By id.
    kernels: Vec<KernelTotals>,
    ranges: BTreeMap<String, RangeTotals>,
    gpus: Vec<Busy>,
    nodes_of_queues: BTreeMap<u32, u32>,
    /// The queue of the last dispatch, and the index of its GPU.
    last_queue: Option<(u32, usize)>,
    pattern: String,
}

impl RunTotals {
    /// Forgets what was added, and goes on from the start of `segment`.
    pub fn restart(&mut self, segment: &Segment) {
        self.kernels.clear();
        for kernel in &segment.kernels {
            *kernel_in(&mut self.kernels, kernel.kernel_id) = *kernel;
        }
        let by_pattern = |range: &RangeTotals| (range.pattern.clone(), range.clone());
        self.ranges = segment.ranges.iter().map(by_pattern).collect();
        self.gpus = segment.gpus.iter().cloned().map(Busy::new).collect();
        self.last_queue = None;
    }

    pub fn follow(&mut self, followed: Followed) {
        match followed {
            Followed::Segment(segment) => self.restart(segment),
            Followed::Definition(record) => self.record(record),
            Followed::Dispatch(dispatch) => self.dispatch(dispatch),
            Followed::Event(event) => self.event(event),
            Followed::Counts(_) => {}
        }
    }

    pub fn record(&mut self, record: &Record) {
        if let Record::Queue(queue) = record {
            self.nodes_of_queues.insert(queue.id, queue.node_id);
        }
    }

    pub fn dispatch(&mut self, dispatch: &Dispatch) {
        if dispatch.duration_ns().is_some() && dispatch.begin_ns <= dispatch.end_ns {
            self.finished(&[dispatch]);
        }
    }

    /// Finished dispatches of one queue.
    pub fn finished(&mut self, dispatches: &[&Dispatch]) {
        let gpu = match (dispatches.first(), self.last_queue) {
            (None, _) => return,
            (Some(first), Some((queue_id, gpu))) if first.queue_id == queue_id => gpu,
            (Some(first), _) => self.find_gpu(first.queue_id),
        };
        for dispatch in dispatches {
            let ns = dispatch.end_ns - dispatch.begin_ns;
            let kernel = kernel_in(&mut self.kernels, dispatch.kernel_id);
            kernel.calls = kernel.calls.wrapping_add(1);
            kernel.total_ns = kernel.total_ns.wrapping_add(ns);
            if !(kernel.min_ns..=kernel.max_ns).contains(&ns) {
                kernel.min_ns = kernel.min_ns.min(ns);
                kernel.max_ns = kernel.max_ns.max(ns);
            }
        }
        let spans = dispatches
            .iter()
            .map(|dispatch| (dispatch.begin_ns, dispatch.end_ns));
        self.gpus[gpu].extend(spans);
    }

    pub fn event(&mut self, event: &Event) {
        let Event::Marker(marker) = event else { return };
        if marker.kind() == MarkerKind::Mark {
            return;
        }
        names::write_pattern(&marker.title(), &mut self.pattern);
        while self.pattern.len() > PATTERN_BYTES {
            self.pattern.pop();
        }
        let is_known = self.ranges.contains_key(&self.pattern);
        let has_room = is_known || self.ranges.len() < MOST_RANGES;
        let pattern = if has_room {
            &self.pattern
        } else {
            OTHER_RANGES
        };
        match self.ranges.get_mut(pattern) {
            Some(range) => range.add(marker.duration_ns),
            None => {
                let mut range = RangeTotals {
                    pattern: pattern.into(),
                    ..RangeTotals::default()
                };
                range.add(marker.duration_ns);
                self.ranges.insert(pattern.into(), range);
            }
        }
    }

    /// The totals so far, in a segment that lacks its other fields.
    pub fn to_segment(&self) -> Segment {
        let settled = |gpu: &Busy| {
            let mut gpu = gpu.clone();
            gpu.settle(0);
            gpu.settled
        };
        let called = self.kernels.iter().filter(|kernel| kernel.calls > 0);
        Segment {
            kernels: called.copied().collect(),
            ranges: self.ranges.values().cloned().collect(),
            gpus: self.gpus.iter().map(settled).collect(),
            ..Segment::default()
        }
    }

    #[cold]
    fn find_gpu(&mut self, queue_id: u32) -> usize {
        let node_id = self.nodes_of_queues.get(&queue_id).copied().unwrap_or(0);
        let is_its = |gpu: &Busy| gpu.settled.node_id == node_id;
        let index = self.gpus.iter().position(is_its).unwrap_or_else(|| {
            self.gpus.push(Busy::new(GpuTotals {
                node_id,
                ..GpuTotals::default()
            }));
            self.gpus.len() - 1
        });
        self.last_queue = Some((queue_id, index));
        index
    }
}

#[inline(always)]
fn kernel_in(kernels: &mut Vec<KernelTotals>, id: u32) -> &mut KernelTotals {
    if (id as usize) < kernels.len() {
        &mut kernels[id as usize]
    } else {
        new_kernel_in(kernels, id as usize)
    }
}

#[cold]
fn new_kernel_in(kernels: &mut Vec<KernelTotals>, id: usize) -> &mut KernelTotals {
    let index = if id < MOST_KERNELS { id } else { 0 };
    kernels.extend((kernels.len()..=index).map(|id| KernelTotals {
        kernel_id: id as u32,
        min_ns: u64::MAX,
        ..KernelTotals::default()
    }));
    &mut kernels[index]
}

impl RangeTotals {
    pub fn add(&mut self, duration_ns: u64) {
        self.buckets.resize(RANGE_BUCKETS_NS.len() + 1, 0);
        let bucket = RANGE_BUCKETS_NS.partition_point(|&bound| bound < duration_ns);
        self.buckets[bucket] = self.buckets[bucket].saturating_add(1);
        self.total_ns = self.total_ns.saturating_add(duration_ns);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tracing::Marker;

    #[test]
    fn ranges_are_grouped_without_their_numbers_and_are_bounded() {
        let mut totals = RunTotals::default();
        let mut add = |text: String, duration_ns| {
            totals.event(&Event::Marker(Marker {
                kind: MarkerKind::ThreadRange.into(),
                text: text.into(),
                duration_ns,
                ..Marker::default()
            }));
        };
        add("request 1".into(), 100_000);
        add("request 22".into(), 100_001);
        (0..150).for_each(|n| add(char::from_u32(0x4e00 + n).unwrap().into(), 1));
        let ranges = totals.to_segment().ranges;
        assert_eq!(ranges.len(), MOST_RANGES + 1);
        assert_eq!(
            (&*ranges[0].pattern, ranges[0].total_ns),
            (OTHER_RANGES, 51)
        );
        assert_eq!(ranges[1].buckets[..3], [1, 1, 0]);
    }
}
