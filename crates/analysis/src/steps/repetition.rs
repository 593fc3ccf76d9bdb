//! Finds the period of a sequence of kernels.
//!
//! Queues interleave differently from step to step, but on one queue the order holds. So a kernel
//! is known here together with the one before it on its queue. Some such pair occurs once in every
//! step, at even distances, and so do pairs of the loops within a step, at shorter ones.

use std::cmp::Reverse;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::{TimeBefore, are_alike};
use crate::durations::median;
use crate::work::Work;

/// The share of all kernels, or of their time, that the regular steps must hold.
const LEAST_OF_ALL: f64 = 0.3;
/// The share of their pairs that two steps in a row must have in common.
const LEAST_LIKENESS: f64 = 0.75;
/// Models have fewer layers, so what comes only once in so many periods is a checkpoint or the like.
const MOST_LAYERS: usize = 128;
/// The commonest interval of logging, which is no model's number of layers.
const LOGGING_INTERVAL: usize = 100;

/// The name of a kernel, after that of the one before it on its queue.
pub(super) type Pair = (u32, u32);

/// Makes pairs of kernels that it is given in order.
#[derive(Default)]
pub(super) struct Pairing(FxHashMap<u16, u32>);

impl Pairing {
    pub fn pair(&mut self, work: &Work) -> Pair {
        let before = self.0.insert(work.queue, work.kernel);
        (before.unwrap_or(u32::MAX), work.kernel)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Period {
    /// It occurs once in a step, after `offset` of the step's kernels.
    pub marker: Pair,
    pub offset: usize,
    /// The kernels of a typical step.
    pub length: usize,
    /// The steps in the sample.
    pub count: usize,
    pub first_kernel: u32,
}

/// A pair that recurs at even distances.
struct Candidate {
    pair: Pair,
    positions: Vec<u32>,
    length: usize,
}

impl Candidate {
    fn new(pair: Pair, positions: Vec<u32>, time: &TimeBefore) -> Option<Self> {
        let distances = || positions.windows(2).map(|two| (two[1] - two[0]) as usize);
        let mut sorted: Vec<_> = distances().collect();
        let middle = sorted.len().checked_sub(1)? / 2;
        let length = *sorted.select_nth_unstable(middle).1;
        // A few distances can be roughly equal by chance, so they must be nearly exactly so.
        let tolerance = length / if sorted.len() >= 8 { 4 } else { 50 };
        let regular_cycles = || {
            let cycles = positions
                .windows(2)
                .map(|two| two[0] as usize..two[1] as usize);
            cycles.filter(|cycle| cycle.len().abs_diff(length) <= tolerance)
        };
        let regular = regular_cycles().count();
        // The last step has no pair after it, and so is no cycle.
        let share = || time.share(regular_cycles()) * (regular + 1) as f64 / regular as f64;
        let is_regular = length >= 2
            && regular >= if length >= 16 { 2 } else { 3 }
            && 10 * regular >= 6 * sorted.len()
            && share() >= LEAST_OF_ALL;
        is_regular.then_some(Self {
            pair,
            positions,
            length,
        })
    }

    /// From each occurrence to the next.
    fn cycles(&self) -> Vec<Range<usize>> {
        let pairs = self.positions.windows(2);
        pairs.map(|two| two[0] as usize..two[1] as usize).collect()
    }

    fn typical_cycle(&self) -> Range<usize> {
        let mut cycles = self.cycles().into_iter();
        cycles
            .rfind(|cycle| cycle.len() == self.length)
            .unwrap_or_default()
    }

    /// Whether it is only `inner` again and again, with something now and then that makes no step.
    fn is_mere_interruption_of(&self, inner: &Self, sample: &[Work]) -> bool {
        let cycle = self.typical_cycle();
        let is_within = |position: &&u32| cycle.contains(&(**position as usize));
        let repeats = inner.positions.iter().filter(is_within).count();
        let mut usual: Vec<_> = sample[inner.typical_cycle()]
            .iter()
            .map(|work| work.kernel)
            .collect();
        usual.sort_unstable();
        let is_unusual = |work: &&Work| usual.binary_search(&work.kernel).is_err();
        let has_one_odd_kernel = self.length.abs_diff(repeats * inner.length) <= 1
            && sample[cycle].iter().filter(is_unusual).count() <= 1;
        has_one_odd_kernel
            || repeats == LOGGING_INTERVAL
            || repeats > MOST_LAYERS.max(self.positions.len())
    }

    /// How many kernels of a step come before the pair. The start of the first step and the end of
    /// the last each give an answer. If they differ, the one where the GPU waits longer is taken.
    fn offset(&self, sample: &[Work]) -> usize {
        let mut in_a_step = FxHashMap::<u32, usize>::default();
        for work in &sample[self.typical_cycle()] {
            *in_a_step.entry(work.kernel).or_default() += 1;
        }
        let fitting = |kernels: &mut dyn Iterator<Item = &Work>| {
            let mut left = in_a_step.clone();
            let fits = |work: &&Work| {
                let count = left.get_mut(&work.kernel).filter(|count| **count > 0);
                count.map(|count| *count -= 1).is_some()
            };
            kernels.take_while(fits).count()
        };
        let (first, last) = (self.positions[0], self.positions[self.positions.len() - 1]);
        let by_start = fitting(&mut sample[..first as usize].iter().rev()).min(self.length - 1);
        let by_end = self.length - fitting(&mut sample[last as usize..].iter()).max(1);
        let wait_ns = |offset: usize| {
            let starts = self.positions.iter().rev().take(64);
            let waits = starts.filter_map(|&position| {
                let start = (position as usize).checked_sub(offset + 1)? + 1;
                Some(
                    sample[start]
                        .start_ns
                        .saturating_sub(sample[start - 1].end_ns),
                )
            });
            median(waits)
        };
        let (near, far) = (by_start.min(by_end), by_start.max(by_end));
        if wait_ns(far) / 2 > wait_ns(near) {
            far
        } else {
            near
        }
    }
}

/// The outermost period of kernels that are in order of time.
pub(super) fn find(sample: &[Work]) -> Option<Period> {
    let mut pairing = Pairing::default();
    let pairs: Vec<Pair> = sample.iter().map(|work| pairing.pair(work)).collect();
    let mut positions = FxHashMap::<Pair, Vec<u32>>::default();
    for (position, &pair) in (0..).zip(&pairs) {
        positions.entry(pair).or_default().push(position);
    }
    let time = TimeBefore::new(sample.iter().map(|work| work.span().duration_ns()));
    let candidate = |(pair, positions)| Candidate::new(pair, positions, &time);
    let mut candidates: Vec<_> = positions.into_iter().filter_map(candidate).collect();
    candidates.sort_unstable_by_key(|candidate| (Reverse(candidate.length), candidate.pair));

    let mut levels = candidates
        .chunk_by(|longer, shorter| 5 * shorter.length >= 4 * longer.length)
        .filter_map(most_usual)
        .filter(|level| are_alike(&level.cycles(), LEAST_LIKENESS, |position| pairs[position]));
    let mut best = levels.next()?;
    for inner in levels {
        if !best.is_mere_interruption_of(inner, sample) {
            break;
        }
        best = inner;
    }
    let offset = best.offset(sample);
    let second_step = best.typical_cycle().end - offset;
    Some(Period {
        marker: best.pair,
        offset,
        length: best.length,
        count: best.positions.len(),
        first_kernel: sample[second_step].kernel,
    })
}

/// Among pairs of one period, some miss the first step or also occur outside steps. This is the
/// first of those that occur as often as most.
fn most_usual(level: &[Candidate]) -> Option<&Candidate> {
    let mut votes = FxHashMap::<usize, usize>::default();
    for candidate in level {
        *votes.entry(candidate.positions.len()).or_default() += 1;
    }
    level.iter().max_by_key(|candidate| {
        let count = candidate.positions.len();
        (votes[&count], count, Reverse(candidate.positions[0]))
    })
}
