//! Pairs the dispatches of passes, in memory that does not grow with their number.
//!
//! Each pass is sorted by kernel and GPU, and within those by the order of submission. The counters
//! of the pairs are then sorted into the order in which the first pass is streamed.

use std::collections::{BTreeSet, VecDeque};
use std::iter::Peekable;

use hsaprof_model::{
    Catalog, Context, Counter, CounterValue, Dispatch, Ending, Merge, Needs, Outcome, Record,
    Result, Sink, Sorted, Sorter, Span,
};
use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::entry::Entry;
use crate::reader::Stage;

const KERNELS_NAMED: usize = 3;
const SORTER_BYTES: usize = 8 << 20;
/// An id that this many later ones have overtaken is taken to be missing.
const MOST_OVERTAKING: usize = 1 << 18;

/// The counters that a process takes from others.
pub(crate) struct Join {
    /// By the position of the dispatch among those of the process, and then by pass.
    values: Sorted<u64, Vec<CounterValue>>,
    /// What their `counter` indexes.
    counters: Vec<Counter>,
    notices: Vec<String>,
    is_damaged: bool,
}

/// What must be equal in twins, beyond their kernel and GPU.
type Shape = ([u64; 3], [u32; 3], Option<u32>, Option<u32>);

/// Numbers what the passes have in common.
#[derive(Default)]
struct Keys {
    /// A kernel's symbol and the position of a GPU, with the kernel's name.
    kernels: IndexMap<(String, Option<u32>), String>,
    shapes: IndexSet<Shape>,
    counters: IndexMap<String, Counter>,
}

#[derive(Serialize, Deserialize)]
struct Launch {
    id: u64,
    /// Among the dispatches of its stream.
    position: u64,
    shape: u32,
    counters: Vec<CounterValue>,
}

/// A kernel's number with an id, or else the two times.
type Order = (u64, u64);

/// Reads one process of one pass.
struct PassReader<'a> {
    keys: &'a mut Keys,
    /// Two forms of one run are paired by their times.
    is_by_time: bool,
    keeps_counters: bool,
    launches: Sorter<Order, Launch>,
    kernels: FxHashMap<(u32, Option<u32>), u64>,
    counters: Vec<u32>,
    position: u64,
    /// The ids above `facts.first_gap`.
    later_ids: BTreeSet<u64>,
    facts: Facts,
}

#[derive(Default)]
struct Facts {
    /// By kernel, how often it was launched in each shape.
    counts: FxHashMap<u64, FxHashMap<u32, u64>>,
    /// From this id on, records are missing, so a launch's position no longer says which it was.
    first_gap: u64,
    outcome: Outcome,
}

impl Facts {
    fn launches_of(&self, kernel: u64) -> u64 {
        self.counts
            .get(&kernel)
            .map_or(0, |shapes| shapes.values().sum())
    }

    fn launches_shaped(&self, kernel: u64, shape: u32) -> Option<&u64> {
        self.counts.get(&kernel)?.get(&shape)
    }

    fn is_incomplete(&self) -> bool {
        self.outcome.ending != Ending::Closed || self.outcome.is_damaged
    }

    fn was_cut_short(&self) -> bool {
        self.first_gap != u64::MAX || self.outcome.dropped > 0 || self.is_incomplete()
    }
}

struct Pass {
    launches: Sorted<Order, Launch>,
    facts: Facts,
}

impl Pass {
    fn read(
        entry: &Entry,
        (is_by_time, keeps_counters): (bool, bool),
        keys: &mut Keys,
        context: &Context,
    ) -> Result<Self> {
        let mut reader = PassReader {
            keys,
            is_by_time,
            keeps_counters,
            launches: Sorter::new(SORTER_BYTES),
            kernels: FxHashMap::default(),
            counters: Vec::new(),
            position: 0,
            later_ids: BTreeSet::new(),
            facts: Facts::default(),
        };
        entry.stream_alone(&mut reader, context)?;
        let mut facts = reader.facts;
        // Only a capture numbers its dispatches from 0 without a break.
        if reader.later_ids.is_empty() || !entry.is_capture() {
            facts.first_gap = u64::MAX;
        }
        Ok(Self {
            launches: reader.launches.finish()?,
            facts,
        })
    }
}

impl PassReader<'_> {
    fn add(&mut self, dispatch: &Dispatch, catalog: &Catalog) -> Result<()> {
        let keys = &mut *self.keys;
        let kernel = *self
            .kernels
            .entry((dispatch.kernel, dispatch.agent))
            .or_insert_with(|| {
                let kernel = catalog.kernel(dispatch);
                let symbol = if kernel.symbol.is_empty() {
                    kernel.display_name
                } else {
                    kernel.symbol
                };
                let gpu = catalog.agent(dispatch.agent).map(|gpu| gpu.type_index);
                let key = (catalog.strings[symbol].into(), gpu);
                keys.kernels
                    .insert_full(key, catalog.kernel_name(dispatch).into())
                    .0 as u64
            });
        let shape = (
            dispatch.grid_size,
            dispatch.workgroup_size,
            dispatch.lds_size,
            dispatch.scratch_size,
        );
        let shape = keys.shapes.insert_full(shape).0 as u32;
        *self
            .facts
            .counts
            .entry(kernel)
            .or_default()
            .entry(shape)
            .or_default() += 1;

        let mut counters = Vec::new();
        if self.keeps_counters {
            for counter in &catalog.counters[self.counters.len()..] {
                let index = keys
                    .counters
                    .insert_full(counter.name.clone(), counter.clone())
                    .0;
                self.counters.push(index as u32);
            }
            let renumber = |value: &CounterValue| CounterValue {
                counter: self.counters[value.counter as usize],
                ..*value
            };
            counters.extend(dispatch.counters.iter().map(renumber));
        }
        if dispatch.id == self.facts.first_gap && self.later_ids.len() < MOST_OVERTAKING {
            self.facts.first_gap += 1;
            while self.later_ids.remove(&self.facts.first_gap) {
                self.facts.first_gap += 1;
            }
        } else if self.later_ids.len() < MOST_OVERTAKING {
            self.later_ids.insert(dispatch.id);
        }

        let Span { start_ns, end_ns } = dispatch.span.unwrap_or_default();
        let order = if self.is_by_time {
            (start_ns, end_ns)
        } else {
            (kernel, dispatch.id)
        };
        let launch = Launch {
            id: dispatch.id,
            position: self.position,
            shape,
            counters,
        };
        self.position += 1;
        self.launches.push(order, &launch)
    }
}

impl Sink for PassReader<'_> {
    fn needs(&self) -> Needs {
        Needs::LEAST
    }

    fn batch(&mut self, catalog: &Catalog, records: &[Record]) -> Result<()> {
        let mut dispatches = records.iter().filter_map(Record::as_dispatch);
        dispatches.try_for_each(|dispatch| self.add(dispatch, catalog))
    }

    fn end_process(&mut self, _: &Catalog, outcome: &Outcome) -> Result<()> {
        self.facts.outcome.clone_from(outcome);
        Ok(())
    }
}

/// Takes the next entry if its key passes `is_wanted`. An error is always taken.
fn next_if<K, V>(
    entries: &mut Peekable<impl Iterator<Item = Result<(K, V)>>>,
    is_wanted: impl Fn(&K) -> bool,
) -> Result<Option<V>> {
    let entry = entries.next_if(|entry| entry.as_ref().ok().is_none_or(|(key, _)| is_wanted(key)));
    Ok(entry.transpose()?.map(|(_, value)| value))
}

/// Dispatches that fail to match in one way.
#[derive(Default)]
struct Misfits {
    count: u64,
    kernels: BTreeSet<String>,
}

impl Misfits {
    fn add(&mut self, name: &str, count: u64) {
        if count > 0 {
            self.count += count;
            self.kernels.insert(name.into());
        }
    }

    fn describe(&self, how: &str) -> Option<String> {
        let mut kernels: Vec<_> = self.kernels.iter().take(KERNELS_NAMED).cloned().collect();
        if let rest @ 1.. = self.kernels.len() - kernels.len() {
            kernels.push(format!("{rest} more kernels"));
        }
        (self.count > 0).then(|| format!("{} {how} ({})", self.count, kernels.join("; ")))
    }
}

type Values = Sorter<u64, Vec<CounterValue>>;

/// Adds the counters of `later` to `values`, and returns what did not match.
fn pair_by_order(first: &Pass, later: &Pass, keys: &Keys, values: &mut Values) -> Result<String> {
    let [
        mut missing,
        mut extra,
        mut ambiguous,
        mut reshaped,
        mut uncertain,
    ]: [Misfits; 5] = Default::default();
    let mut ours = first.launches.iter()?.peekable();
    let mut theirs = later.launches.iter()?.peekable();
    let (first, later) = (&first.facts, &later.facts);
    for (kernel, name) in (0..).zip(keys.kernels.values()) {
        let (our_count, their_count) = (first.launches_of(kernel), later.launches_of(kernel));
        let least = our_count.min(their_count);
        missing.add(name, our_count - least);
        extra.add(name, their_count - least);
        // Where one pass has more launches, any of them may be the odd ones, such as a first that
        // warms up. So only shapes that both passes have equally often are paired.
        let shorter = if our_count == least { first } else { later };
        let is_by_shape = our_count != their_count && !shorter.was_cut_short();
        let lane = |launch: &Launch| {
            let is_even = || {
                first.launches_shaped(kernel, launch.shape)
                    == later.launches_shaped(kernel, launch.shape)
            };
            if is_by_shape {
                is_even().then_some(launch.shape)
            } else {
                Some(0)
            }
        };
        let is_of_kernel = |order: &Order| order.0 == kernel;
        let (mut waiting, mut pairs) = (FxHashMap::<u32, VecDeque<Launch>>::default(), 0);
        while let Some(launch) = next_if(&mut ours, is_of_kernel)? {
            let Some(wanted) = lane(&launch) else {
                continue;
            };
            let mut twin = waiting.get_mut(&wanted).and_then(VecDeque::pop_front);
            while twin.is_none()
                && let Some(candidate) = next_if(&mut theirs, is_of_kernel)?
            {
                match lane(&candidate) {
                    Some(lane) if lane == wanted => twin = Some(candidate),
                    Some(lane) => waiting.entry(lane).or_default().push_back(candidate),
                    None => {}
                }
            }
            let Some(twin) = twin else { continue };
            pairs += 1;
            if launch.id != twin.id && (launch.id > first.first_gap || twin.id > later.first_gap) {
                uncertain.add(name, 1);
            } else if launch.shape != twin.shape {
                reshaped.add(name, 1);
            } else {
                values.push(launch.position, &twin.counters)?;
            }
        }
        while next_if(&mut theirs, is_of_kernel)?.is_some() {}
        ambiguous.add(name, least - pairs);
    }
    let parts = [
        missing.describe("missing"),
        extra.describe("extra"),
        ambiguous.describe("that cannot be told from those"),
        reshaped.describe("with another launch shape"),
        uncertain.describe("after lost records"),
    ];
    Ok(parts.into_iter().flatten().collect::<Vec<_>>().join(", "))
}

fn pair_by_time(first: &Pass, other: &Pass, values: &mut Values) -> Result<()> {
    let mut theirs = other.launches.iter()?.peekable();
    for entry in first.launches.iter()? {
        let (times, launch) = entry?;
        while next_if(&mut theirs, |other| *other < times)?.is_some() {}
        if let Some(twin) = next_if(&mut theirs, |other| *other == times && times != (0, 0))? {
            values.push(launch.position, &twin.counters)?;
        }
    }
    Ok(())
}

impl Join {
    /// `None` if `entry` takes nothing from others.
    pub(crate) fn of(entry: &Entry, context: &Context) -> Result<Option<Self>> {
        if entry.joined().next().is_none() {
            return Ok(None);
        }
        let (mut keys, mut values) = (Keys::default(), Values::new(2 * SORTER_BYTES));
        for form in &entry.other_forms {
            let first = Pass::read(entry, (true, false), &mut keys, context)?;
            pair_by_time(
                &first,
                &Pass::read(form, (true, true), &mut keys, context)?,
                &mut values,
            )?;
        }
        let (mut notices, mut misfits, mut is_damaged) = (Vec::new(), Vec::new(), false);
        if !entry.later_passes.is_empty() {
            let first = Pass::read(entry, (false, false), &mut keys, context)?;
            for twin in &entry.later_passes {
                let later = Pass::read(twin, (false, true), &mut keys, context)?;
                let (first_pass, pass) = (entry.process.pass, twin.process.pass);
                let unmatched = pair_by_order(&first, &later, &keys, &mut values)?;
                if !unmatched.is_empty() {
                    misfits.push(format!(
                        "dispatches of pass {pass} do not match pass {first_pass}, and were not joined: {unmatched}"
                    ));
                }
                let own = later
                    .facts
                    .outcome
                    .notices
                    .iter()
                    .filter(|notice| !first.facts.outcome.notices.contains(notice));
                notices.extend(own.map(|notice| format!("pass {pass}: {notice}")));
                if later.facts.is_incomplete() {
                    is_damaged = true;
                    let file = twin.process.source.display();
                    notices.push(format!("pass {pass} is incomplete: {file} is cut, or its process did not end in order"));
                }
            }
        }
        notices.extend(misfits);
        let counters = keys.counters.into_values().collect();
        Ok(Some(Self {
            values: values.finish()?,
            counters,
            notices,
            is_damaged,
        }))
    }

    pub(crate) fn stage(&self) -> Result<impl Stage> {
        Ok(Joining {
            join: self,
            values: self.values.iter()?.peekable(),
            indices: vec![None; self.counters.len()],
            position: 0,
            last_use: Vec::new(),
        })
    }
}

struct Joining<'a> {
    join: &'a Join,
    values: Peekable<Merge<'a, u64, Vec<CounterValue>>>,
    /// For each counter of the join, its index in the catalog.
    indices: Vec<Option<u32>>,
    position: u64,
    /// For each counter of the catalog, the position of the last dispatch that has it.
    last_use: Vec<u64>,
}

impl Stage for Joining<'_> {
    /// Of a counter that several passes have, the earliest value counts.
    fn edit(&mut self, catalog: &mut Catalog, records: &mut Vec<Record>) -> Result<()> {
        self.last_use
            .resize(catalog.counters.len() + self.indices.len(), u64::MAX);
        for record in records {
            let Record::Dispatch(dispatch) = record else {
                continue;
            };
            let position = self.position;
            self.position += 1;
            for value in &dispatch.counters {
                self.last_use[value.counter as usize] = position;
            }
            while let Some(values) = next_if(&mut self.values, |&key| key == position)? {
                for value in values {
                    let own = value.counter as usize;
                    let counter = *self.indices[own]
                        .get_or_insert_with(|| catalog.add_counter(&self.join.counters[own]));
                    if std::mem::replace(&mut self.last_use[counter as usize], position) != position
                    {
                        dispatch.counters.push(CounterValue { counter, ..value });
                    }
                }
            }
        }
        Ok(())
    }

    fn end(&mut self, _: &Catalog, outcome: &mut Outcome) {
        outcome.is_damaged |= self.join.is_damaged;
        outcome.notices.extend_from_slice(&self.join.notices);
    }
}
