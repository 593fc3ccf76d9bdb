//! Keeps a record from counting twice when the inputs hold one run in several files or formats.
//!
//! Names say little: files get renamed, and a stale one can lie beside a fresh one. But no two runs
//! have a record that starts and ends in the same two nanoseconds. So a few records of each process
//! serve as witnesses, and one pass over all records finds who else has them.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::path::Path;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Capture, timeless};
use crate::{Context, CounterValue, Place, Process, Result, Span};

/// A process, and where it came from.
pub(super) struct Candidate {
    pub(super) process: Process,
    /// The position of its reader, richest first. An earlier output of this command comes last.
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

/// 0 if it is unknown, or only guessed.
fn sure_pid(process: &Process) -> u32 {
    match process.spelling.is_pid_guessed {
        true => 0,
        false => process.pid,
    }
}

fn timed(process: &Process) -> usize {
    let dispatches = process.dispatches.iter();
    dispatches.filter(|it| it.span.is_some()).count()
}

/// Leaves out what was converted from one of `captures`, or else the capture, if it has lost
/// dispatches since.
pub(super) fn without_captured(
    candidates: &mut Vec<Candidate>,
    captures: &mut Vec<Capture>,
    context: &Context,
) -> Result<()> {
    if candidates.is_empty() {
        return Ok(());
    }
    let witnesses = Witnesses::of(candidates);
    let mut originals = FxHashMap::default();
    for capture in std::mem::take(captures) {
        let mut twins = BTreeSet::new();
        let read = capture.stream(|catalog, dispatch| {
            let span = Span::new(dispatch.begin_ns, dispatch.end_ns);
            let owners = witnesses.owners((span, dispatch.thread_id));
            let pid = catalog.process.pid;
            twins.extend(owners.filter(|&it| agree(&sure_pid(&candidates[it].process), &pid)));
        })?;
        let mut exports = twins.iter().map(|&it| &candidates[it].process);
        match exports.find(|it| timed(it) as u64 > read.finished) {
            Some(fuller) => report(capture.path(), &fuller.source, context),
            None => {
                originals.extend(twins.iter().map(|&it| (it, capture.path().to_owned())));
                captures.push(capture);
            }
        }
    }
    let mut indices = 0..;
    candidates.retain(|candidate| {
        let original = indices.next().and_then(|index| originals.get(&index));
        (original.inspect(|it| report(&candidate.process.source, it, context))).is_none()
    });
    Ok(())
}

/// Of processes that share records, the richest is kept whole, and takes any counters that only the
/// others have. Those are left out, or keep only what it lacks.
pub(super) fn without_repeats(candidates: Vec<Candidate>, context: &Context) -> Vec<Candidate> {
    let pairs = pairs(&candidates);
    let mut candidates = Vec::from_iter(candidates.into_iter().map(Some));
    for (_, richer, poorer) in pairs {
        let Ok([Some(richer), slot @ Some(_)]) = candidates.get_disjoint_mut([richer, poorer])
        else {
            continue;
        };
        slot.take_if(|poorer| {
            let (poorer, richer) = (&mut poorer.process, &mut richer.process);
            let is_used_up = subtract(poorer, richer);
            match is_used_up {
                true => report(&poorer.source, &richer.source, context),
                false => {
                    let other = richer.source.display();
                    let cause = format!("the records that it shares with {other} count once");
                    context.warn(&poorer.source, Place::Whole, cause);
                }
            }
            is_used_up
        });
    }
    candidates.into_iter().flatten().collect()
}

fn report(repeat: &Path, original: &Path, context: &Context) {
    let (repeat, original) = (repeat.display(), original.display());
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
    let mut by_outline = FxHashMap::<_, Vec<usize>>::default();
    for (index, Candidate { process, .. }) in candidates.iter().enumerate() {
        let owners = marks(process).flat_map(|mark| witnesses.owners(mark));
        owners.for_each(|owner| add(index, owner));
        if let Some(outline) = timeless::outline(process) {
            let twins = by_outline.entry(outline).or_default();
            for &twin in twins.iter() {
                let other = &candidates[twin].process;
                if (marks(process).next().is_none() || marks(other).next().is_none())
                    && may_be_one(&candidates[index], &candidates[twin])
                    && timeless::are_alike(process, other)
                {
                    add(index, twin);
                }
            }
            twins.push(index);
        }
    }
    pairs
}

/// Less is richer. A whole run comes before a window of it, whatever the formats.
type Richness = (Reverse<[usize; 2]>, usize, Reverse<usize>);

fn richness(Candidate { process, rank, .. }: &Candidate) -> Richness {
    let records = [timed(process), other_records(process)];
    let values = process.counter_values.len();
    (Reverse(records), *rank, Reverse(values))
}

fn other_records(process: &Process) -> usize {
    process.regions.len() + process.copies.len() + process.allocations.len() + process.gauges.len()
}

fn may_be_one(a: &Candidate, b: &Candidate) -> bool {
    let (one, other) = (&a.process, &b.process);
    a.group != b.group
        && agree(&sure_pid(one), &sure_pid(other))
        && agree(&one.hostname, &other.hostname)
        && agree(&one.guid, &other.guid)
}

/// Takes from `poorer` what `richer` has too. True if nothing of worth is left.
fn subtract(poorer: &mut Process, richer: &mut Process) -> bool {
    if marks(poorer).next().is_none() {
        return true;
    }
    let timed = (0..).zip(&richer.dispatches);
    let twins: FxHashMap<Span, u32> = timed.filter_map(|(n, it)| Some((it.span?, n))).collect();
    hand_over_counters(poorer, richer, &twins);
    let has_more = poorer.dispatches.len() > richer.dispatches.len();
    let shared: FxHashSet<Span> = richer.spans().collect();
    poorer.retain_dispatches(|it| it.span.map_or(has_more, |span| !shared.contains(&span)));
    // Formats differ on where a mark ends.
    let starts = FxHashSet::from_iter(shared.iter().map(|it| it.start_ns));
    let is_new = |span: Span| !starts.contains(&span.start_ns);
    poorer.regions.retain(|it| is_new(it.span));
    poorer.copies.retain(|it| is_new(it.span));
    poorer.allocations.retain(|it| is_new(it.span));
    let readings = FxHashSet::from_iter(richer.gauges.iter().map(|it| it.time_ns));
    poorer.gauges.retain(|it| !readings.contains(&it.time_ns));
    poorer.spelling.differs_from_its_file = true;
    poorer.dispatches.is_empty() && other_records(poorer) == 0
}

fn hand_over_counters(poorer: &Process, richer: &mut Process, twins: &FxHashMap<Span, u32>) {
    let known = |name: &String| (0..).zip(&richer.counters).find(|(_, it)| it.name == *name);
    let indices = poorer.counters.iter().map(|it| Some(known(&it.name)?.0));
    let mut indices: Vec<Option<u32>> = indices.collect();
    let mut new = Vec::new();
    let by_dispatch = (poorer.counter_values).chunk_by(|a, b| a.dispatch == b.dispatch);
    for values in by_dispatch {
        let span = poorer.dispatches[values[0].dispatch as usize].span;
        let Some(&dispatch) = span.and_then(|span| twins.get(&span)) else {
            continue;
        };
        let had = richer.values_of(dispatch as usize).iter();
        let had = FxHashSet::from_iter(had.map(|it| it.counter));
        for value in values {
            let counter = *indices[value.counter as usize].get_or_insert_with(|| {
                (richer.counters).push(poorer.counters[value.counter as usize].clone());
                richer.counters.len() as u32 - 1
            });
            if !had.contains(&counter) {
                new.push(CounterValue {
                    dispatch,
                    counter,
                    ..*value
                });
            }
        }
    }
    richer.spelling.differs_from_its_file |= !new.is_empty();
    richer.counter_values.extend(new);
    richer.counter_values.sort_by_key(|value| value.dispatch);
}
