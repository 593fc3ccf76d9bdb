//! Keeps a record from counting twice when the inputs hold one run in several files or formats.
//!
//! Names say little: files get renamed, and a stale one can lie beside a fresh one. But no two runs
//! have a record that starts and ends in the same two nanoseconds. So a few records of each process
//! serve as witnesses, and one pass over all records finds who else has them.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::path::Path;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Capture;
use crate::{Context, CounterValue, Place, Process, Result, Span};

/// A process, and where it came from.
pub(super) struct Candidate {
    pub(super) process: Process,
    /// The position of its reader, richest first.
    pub(super) rank: usize,
    /// Processes from the same files never repeat each other.
    pub(super) group: usize,
}

/// The times of a record, and its thread or 0.
type Mark = (Span, u32);

fn marks(process: &Process) -> impl DoubleEndedIterator<Item = Mark> {
    let dispatches = process.dispatches.iter();
    (dispatches.filter_map(|it| Some((it.span?, it.thread_id))))
        .chain(process.copies.iter().map(|it| (it.span, it.thread_id)))
        .chain(process.allocations.iter().map(|it| (it.span, it.thread_id)))
        .chain(process.regions.iter().map(|it| (it.span, it.thread_id)))
        .filter(|(span, _)| span.start_ns > 0)
}

/// Who has each witness.
struct Witnesses(FxHashMap<Span, Vec<(usize, u32)>>);

impl Witnesses {
    fn of(candidates: &[Candidate]) -> Self {
        let mut all = FxHashMap::<_, Vec<_>>::default();
        for (index, Candidate { process, .. }) in candidates.iter().enumerate() {
            let middle = marks(process).nth(process.dispatches.len() / 2);
            let ends = [marks(process).next(), marks(process).next_back()];
            for (span, thread) in ends.into_iter().chain([middle]).flatten() {
                all.entry(span).or_default().push((index, thread));
            }
        }
        Self(all)
    }

    fn owners(&self, (span, thread): Mark) -> impl Iterator<Item = usize> {
        let owners = self.0.get(&span).into_iter().flatten();
        owners.filter_map(move |&(index, other)| agree(&thread, &other).then_some(index))
    }
}

/// Equal, or not known on one side.
fn agree<T: Default + PartialEq>(a: &T, b: &T) -> bool {
    a == b || *a == T::default() || *b == T::default()
}

/// Leaves out what was converted from one of `captures`.
pub(super) fn without_captured(
    candidates: &mut Vec<Candidate>,
    captures: &[Capture],
    context: &Context,
) -> Result<()> {
    let witnesses = Witnesses::of(candidates);
    let mut originals = FxHashMap::default();
    for capture in captures.iter().filter(|_| !candidates.is_empty()) {
        capture.stream(|catalog, dispatch| {
            let span = Span::new(dispatch.begin_ns, dispatch.end_ns);
            let owners = witnesses.owners((span, dispatch.thread_id));
            let is_ours = |&it: &usize| agree(&candidates[it].process.pid, &catalog.process.pid);
            originals.extend(owners.filter(is_ours).map(|index| (index, capture.path())));
        })?;
    }
    let mut indices = 0..;
    candidates.retain(|candidate| {
        let original = indices.next().and_then(|index| originals.get(&index));
        (original.inspect(|it| report(&candidate.process, it, context))).is_none()
    });
    Ok(())
}

/// Of processes that share records, the richest is kept whole, and takes any counters that only the
/// others have. Those are left out, or keep only what it lacks.
pub(super) fn without_repeats(candidates: Vec<Candidate>, context: &Context) -> Vec<Process> {
    let pairs = pairs(&candidates);
    let mut processes: Vec<_> = candidates.into_iter().map(|it| Some(it.process)).collect();
    for (_, richer, poorer) in pairs {
        let Ok([Some(richer), slot @ Some(_)]) = processes.get_disjoint_mut([richer, poorer])
        else {
            continue;
        };
        slot.take_if(|poorer| {
            let is_used_up = subtract(poorer, richer);
            match is_used_up {
                true => report(poorer, &richer.source, context),
                false => {
                    let other = richer.source.display();
                    let cause = format!("the records that it shares with {other} count once");
                    context.warn(&poorer.source, Place::Whole, cause);
                }
            }
            is_used_up
        });
    }
    processes.into_iter().flatten().collect()
}

fn report(repeat: &Process, original: &Path, context: &Context) {
    let (repeat, original) = (repeat.source.display(), original.display());
    let text = format!("skipped: {repeat} holds the same run as {original}");
    context.note(hsaprof_capture::names::on_one_line(&text));
}

/// Candidates that overlap, as the richer one's place by richness, the richer, and the poorer.
fn pairs(candidates: &[Candidate]) -> BTreeSet<(Richness, usize, usize)> {
    let mut pairs = BTreeSet::new();
    if candidates.len() < 2 {
        return pairs;
    }
    let richness = Vec::from_iter(candidates.iter().map(richness));
    let mut add = |a: usize, b: usize| {
        if may_be_one(&candidates[a], &candidates[b]) {
            let (richer, poorer) = match (richness[a], a) < (richness[b], b) {
                true => (a, b),
                false => (b, a),
            };
            pairs.insert((richness[richer], richer, poorer));
        }
    };
    let witnesses = Witnesses::of(candidates);
    let mut by_content = FxHashMap::<_, Vec<usize>>::default();
    for (index, Candidate { process, .. }) in candidates.iter().enumerate() {
        let owners = marks(process).flat_map(|mark| witnesses.owners(mark));
        owners.for_each(|owner| add(index, owner));
        if let Some(content) = timeless_content(process) {
            let twins = by_content.entry(content).or_default();
            let is_timed = |it: usize| marks(&candidates[it].process).next().is_some();
            let lacks_times = |&&twin: &&usize| !(is_timed(twin) && is_timed(index));
            twins
                .iter()
                .filter(lacks_times)
                .for_each(|&twin| add(index, twin));
            twins.push(index);
        }
    }
    pairs
}

/// Less is richer. A whole run comes before a window of it, whatever the formats.
type Richness = (Reverse<usize>, usize, Reverse<usize>);

fn richness(Candidate { process, rank, .. }: &Candidate) -> Richness {
    let timed = process.dispatches.iter().filter(|it| it.span.is_some());
    let rest = process.regions.len() + process.copies.len() + process.counter_values.len();
    (Reverse(timed.count()), *rank, Reverse(rest))
}

fn may_be_one(a: &Candidate, b: &Candidate) -> bool {
    let (one, other) = (&a.process, &b.process);
    a.group != b.group
        && agree(&one.pid, &other.pid)
        && agree(&one.hostname, &other.hostname)
        && agree(&one.guid, &other.guid)
}

/// What tells runs apart that have no times: the thread, and every counter value. Without counters
/// or dispatches, the guid.
fn timeless_content(process: &Process) -> Option<(usize, u32, u64, &str)> {
    let Some(first) = process.dispatches.first() else {
        let is_empty = marks(process).next().is_none() && !process.guid.is_empty();
        return is_empty.then_some((0, 0, 0, &process.guid));
    };
    let threads = process.dispatches.iter().map(|it| it.thread_id);
    let thread = threads.fold(first.thread_id, u32::min);
    let weights = Vec::from_iter(process.counters.iter().map(|counter| {
        (counter.name.bytes()).fold(1u64, |hash, byte| hash.wrapping_mul(31) ^ u64::from(byte))
    }));
    // Formats differ in the order of rows, and in how many digits they keep.
    let term = |it: &CounterValue| {
        weights[it.counter as usize].wrapping_mul((it.value.round() as u64).wrapping_add(1))
    };
    let values = process
        .counter_values
        .iter()
        .map(term)
        .fold(0, u64::wrapping_add);
    Some((process.dispatches.len(), thread, values, ""))
}

/// Takes from `poorer` what `richer` has too. True if nothing of worth is left.
fn subtract(poorer: &mut Process, richer: &mut Process) -> bool {
    if marks(poorer).next().is_none() {
        return true;
    }
    let timed = (0..).zip(&richer.dispatches);
    let twins: FxHashMap<Span, u32> = timed.filter_map(|(n, it)| Some((it.span?, n))).collect();
    hand_over_counters(poorer, richer, &twins);
    let shared: FxHashSet<Span> = richer.spans().collect();
    let is_new = |span| !shared.contains(&span);
    let has_more = poorer.dispatches.len() > richer.dispatches.len();
    poorer.retain_dispatches(|it| it.span.map_or(has_more, is_new));
    poorer.regions.retain(|it| is_new(it.span));
    poorer.copies.retain(|it| is_new(it.span));
    poorer.allocations.retain(|it| is_new(it.span));

    // Formats differ in small ways over marks and calls, so a few of those left over prove nothing.
    let kinds = |it: &Process| [it.regions.len(), it.copies.len(), it.allocations.len()];
    let adds_a_kind = |(left, has): (usize, usize)| left > 0 && has == 0;
    poorer.dispatches.is_empty()
        && !kinds(poorer)
            .into_iter()
            .zip(kinds(richer))
            .any(adds_a_kind)
}

fn hand_over_counters(poorer: &Process, richer: &mut Process, twins: &FxHashMap<Span, u32>) {
    let is_new = |name: &String| richer.counters.iter().all(|it| it.name != *name);
    let new = Vec::from_iter(poorer.counters.iter().map(|it| is_new(&it.name)));
    let mut indices = vec![None; new.len()];
    for value in (poorer.counter_values.iter()).filter(|it| new[it.counter as usize]) {
        let span = poorer.dispatches[value.dispatch as usize].span;
        if let Some(&dispatch) = span.and_then(|span| twins.get(&span)) {
            let counter = *indices[value.counter as usize].get_or_insert_with(|| {
                (richer.counters).push(poorer.counters[value.counter as usize].clone());
                richer.counters.len() as u32 - 1
            });
            richer.counter_values.push(CounterValue {
                dispatch,
                counter,
                ..*value
            });
        }
    }
    richer.counter_values.sort_by_key(|value| value.dispatch);
}
