//! Splitting names into as few passes as can be found. This is bin packing in which items share
//! parts, so it is a search: it ends when it meets a lower bound, or after a fixed effort.

use std::collections::HashMap;
use std::ops::Range;

use crate::compile::Compiler;
use crate::slots::{Slot, Slots};
use crate::{Dictionary, Error, Limits};

/// Slots that the search may look at before it settles for the best so far.
const EFFORT: usize = 3_000_000;
const MAX_ROUNDS: usize = 500;

impl Dictionary {
    /// The names of each pass, in the order given. The inputs of a metric share a pass.
    pub fn plan(&self, names: &[&str], limits: Limits) -> Result<Vec<Vec<String>>, Error> {
        plan(&[(self, limits)], names)
    }

    /// Several lists of names as one without repeats, in which every accumulator still sums what
    /// it did in its own list. Where its place cannot say that, it becomes `NAME@LEVEL`.
    pub fn merge(&self, lists: &[&[String]]) -> Result<Vec<String>, Error> {
        let limits = |block: &str| self.gpu().block_limits(block);
        let mut wanted: Vec<(&str, Option<&str>)> = Vec::new();
        for list in lists {
            let mut compiler = Compiler::new(self, &limits);
            for (position, name) in list.iter().enumerate() {
                let follows = compiler.output(name)?.follows;
                let item = (name.as_str(), follows.then(|| list[position - 1].as_str()));
                if !wanted.contains(&item) {
                    wanted.push(item);
                }
            }
        }
        let spelled = wanted.iter().enumerate().map(|(position, &(name, level))| {
            let is_alone = || wanted.iter().filter(|&&(other, _)| other == name).count() == 1;
            match level {
                Some(level) if wanted[position - 1].0 != level || !is_alone() => {
                    format!("{name}@{level}")
                }
                _ => name.into(),
            }
        });
        Ok(spelled.collect())
    }
}

/// Passes that fit every one of these GPUs, by [`crate::Gpu::block_limits`].
pub fn plan_for_all(gpus: &[&Dictionary], names: &[&str]) -> Result<Vec<Vec<String>>, Error> {
    let limits: Vec<_> = gpus
        .iter()
        .map(|dictionary| |block: &str| dictionary.gpu().block_limits(block))
        .collect();
    let gpus = gpus.iter().zip(&limits);
    let gpus: Vec<_> = gpus.map(|(gpu, limits)| (*gpu, limits as Limits)).collect();
    plan(&gpus, names)
}

/// Names that stay together, and the slots that they need.
struct Item {
    names: Range<usize>,
    slots: Vec<usize>,
}

#[derive(Default)]
struct Problem {
    items: Vec<Item>,
    /// For each slot, the instance that it takes room in.
    instances: Vec<usize>,
    /// For each slot, those that cannot share its pass.
    clashes: Vec<Vec<usize>>,
    /// By instance.
    capacities: Vec<u32>,
}

struct Bin {
    items: Vec<usize>,
    has: Vec<bool>,
    free: Vec<u32>,
}

fn plan(gpus: &[(&Dictionary, Limits)], names: &[&str]) -> Result<Vec<Vec<String>>, Error> {
    let mut problem = Problem::default();
    let mut needs = vec![(Vec::new(), false); names.len()];
    for &(dictionary, limits) in gpus {
        let mut compiler = Compiler::new(dictionary, limits);
        let outputs = compiler.outputs(names)?;
        let first = problem.add_slots(&compiler.slots);
        for ((output, name), need) in outputs.iter().zip(names).zip(&mut needs) {
            if let Some(cause) = compiler.slots.overflow(output.slots.iter().copied()) {
                return Err(dictionary.too_many(&[name], cause));
            }
            need.0.extend(output.slots.iter().map(|slot| first + slot));
            need.1 |= output.follows;
        }
    }
    for (position, (slots, follows)) in needs.into_iter().enumerate() {
        let mut names = position..position + 1;
        // It already needs the slot of the level that it follows.
        if follows && let Some(level) = problem.items.pop() {
            names.start = level.names.start;
        }
        problem.items.push(Item { names, slots });
    }
    let mut passes = problem.solve();
    passes.iter_mut().for_each(|items| items.sort_unstable());
    passes.sort();
    let names_of = |&item: &usize| &names[problem.items[item].names.clone()];
    Ok(passes
        .iter()
        .map(|items| {
            items
                .iter()
                .flat_map(names_of)
                .map(|&name| name.into())
                .collect()
        })
        .collect())
}

impl Problem {
    /// Takes in the slots of one GPU, and returns the number of the first.
    fn add_slots(&mut self, slots: &Slots) -> usize {
        let first = self.instances.len();
        let mut instances = HashMap::new();
        let accumulators: Vec<(usize, &Slot)> = slots
            .all
            .iter()
            .enumerate()
            .filter(|(_, slot)| slot.level.is_some())
            .collect();
        for (position, slot) in slots.all.iter().enumerate() {
            let key = (&slot.event.block, slot.event.instance);
            let instance = *instances.entry(key).or_insert_with(|| {
                self.capacities.push(slot.capacity);
                self.capacities.len() - 1
            });
            self.instances.push(instance);
            let clashes = accumulators.iter().filter(|&&(index, other)| {
                slot.level.is_some() && index != position && slot.clashes_with(other)
            });
            self.clashes
                .push(clashes.map(|&(index, _)| first + index).collect());
        }
        first
    }

    fn lower_bound(&self) -> usize {
        let mut used = vec![0_u32; self.capacities.len()];
        self.instances
            .iter()
            .for_each(|&instance| used[instance] += 1);
        let passes = used
            .iter()
            .zip(&self.capacities)
            .map(|(used, room)| used.div_ceil(*room));
        passes.max().unwrap_or(1) as usize
    }

    /// How many slots `item` adds to `bin`, if it fits. Either way the bin stays as it is.
    fn cost(&self, item: &Item, bin: &mut Bin, effort: &mut usize) -> Option<usize> {
        let new = || item.slots.iter().filter(|&&slot| !bin.has[slot]);
        let mut taken = 0;
        let fits = new().all(|&slot| {
            let free = &mut bin.free[self.instances[slot]];
            let fits = *free > 0 && !self.clashes[slot].iter().any(|&other| bin.has[other]);
            *free -= u32::from(fits);
            taken += usize::from(fits);
            fits
        });
        new()
            .take(taken)
            .for_each(|&slot| bin.free[self.instances[slot]] += 1);
        *effort += 1 + taken;
        fits.then_some(taken)
    }

    /// Puts each item in turn into the first pass where it adds the least.
    fn pack(&self, order: &[usize], effort: &mut usize) -> Vec<Vec<usize>> {
        let mut bins: Vec<Bin> = Vec::new();
        for &position in order {
            let item = &self.items[position];
            let best = bins
                .iter_mut()
                .enumerate()
                .filter_map(|(number, bin)| Some((self.cost(item, bin, effort)?, number)))
                .min();
            let number = best.map_or(bins.len(), |(_, number)| number);
            if best.is_none() {
                bins.push(Bin {
                    items: Vec::new(),
                    has: vec![false; self.instances.len()],
                    free: self.capacities.clone(),
                });
            }
            let bin = &mut bins[number];
            bin.items.push(position);
            for &slot in &item.slots {
                if !std::mem::replace(&mut bin.has[slot], true) {
                    bin.free[self.instances[slot]] -= 1;
                }
            }
        }
        bins.into_iter().map(|bin| bin.items).collect()
    }

    /// The largest items go first. After that, each round packs the passes of the best plan again
    /// in another order, which lets items move into gaps.
    fn solve(&self) -> Vec<Vec<usize>> {
        let mut order: Vec<usize> = (0..self.items.len()).collect();
        order.sort_by_cached_key(|&item| std::cmp::Reverse(self.size(&self.items[item])));
        let (bound, mut effort, mut random) = (self.lower_bound(), 0, 1);
        let mut best = self.pack(&order, &mut effort);
        for round in 0..MAX_ROUNDS {
            if best.len() <= bound || effort > EFFORT {
                break;
            }
            shuffle(&mut best, &mut random);
            order = best.concat();
            if round % 2 == 1 {
                // A few items from anywhere go first, which breaks passes up.
                for first in 0..order.len().min(3) {
                    let other = next(&mut random) % order.len();
                    order.swap(first, other);
                }
            }
            let other = self.pack(&order, &mut effort);
            if other.len() <= best.len() {
                best = other;
            }
        }
        best
    }

    /// The largest share of any instance that `item` takes, in thousandths.
    fn size(&self, item: &Item) -> u32 {
        let mut shares: HashMap<usize, u32> = HashMap::new();
        for &slot in &item.slots {
            let instance = self.instances[slot];
            *shares.entry(instance).or_default() += 1000 / self.capacities[instance];
        }
        shares.into_values().max().unwrap_or(0)
    }
}

/// A linear congruential generator: a request always gets the same plan.
fn next(state: &mut u64) -> usize {
    *state = state
        .wrapping_mul(6_364_136_223_846_793_005)
        .wrapping_add(1);
    (*state >> 33) as usize
}

fn shuffle<T>(items: &mut [T], state: &mut u64) {
    for last in 1..items.len() {
        items.swap(last, next(state) % (last + 1));
    }
}
