//! The hardware events that some names need, and whether one pass can count them.

use std::collections::HashMap;

use crate::Event;

pub(crate) struct Slot {
    pub event: Event,
    /// How many slots its instance has.
    pub capacity: u32,
    /// For an accumulator, the slot that must come right before it.
    pub level: Option<usize>,
}

/// In order of first appearance.
#[derive(Default)]
pub(crate) struct Slots {
    pub all: Vec<Slot>,
    positions: HashMap<(String, u32, u32, Option<usize>), usize>,
}

impl Slots {
    /// The position of `slot`, which is added unless it is there.
    pub fn add(&mut self, slot: Slot) -> usize {
        let Event {
            block,
            instance,
            id,
            ..
        } = &slot.event;
        let key = (block.clone(), *instance, *id, slot.level);
        *self.positions.entry(key).or_insert_with(|| {
            self.all.push(slot);
            self.all.len() - 1
        })
    }

    /// Why these slots do not fit one pass, if they do not.
    pub fn overflow(&self, slots: impl Iterator<Item = usize> + Clone) -> Option<String> {
        let slots = slots.map(|slot| &self.all[slot]);
        let mut used: HashMap<_, u32> = HashMap::new();
        for Slot { event, .. } in slots.clone() {
            *used.entry((&event.block, event.instance)).or_default() += 1;
        }
        for slot in slots.clone() {
            let (block, capacity) = (&slot.event.block, slot.capacity);
            let needed = used[&(block, slot.event.instance)];
            if needed > capacity {
                return Some(format!(
                    "that takes {needed} counters of block {block}, which has {capacity}"
                ));
            }
        }
        let accumulators = slots.filter(|slot| slot.level.is_some());
        let clashes = |a: &Slot| {
            accumulators
                .clone()
                .any(|b| !std::ptr::eq(a, b) && a.clashes_with(b))
        };
        accumulators
            .clone()
            .any(clashes)
            .then(|| "a pass pairs each accumulator with one level only".into())
    }

    /// The positions in the order in which the hardware must get them.
    pub fn order(&self) -> Vec<usize> {
        let mut order: Vec<usize> = (0..self.all.len()).collect();
        order.sort_by_key(|&slot| (self.all[slot].level.unwrap_or(slot), slot));
        order
    }
}

impl Slot {
    /// Whether two different accumulators exclude each other. aqlprofile labels a sample with its
    /// event, so no event may be in a pass twice.
    pub fn clashes_with(&self, other: &Self) -> bool {
        self.level == other.level || self.event.id == other.event.id
    }
}
