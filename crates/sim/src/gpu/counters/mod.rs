//! One GPU's performance counters, as the command processor sees them: registers. GPU thread.
//!
//! Kernels add to a [`Tally`] of everything that is measured. Before any register is read or written,
//! the tally moves into the slots that select a part of it. No queue owns any of this.

mod events;
pub mod registers;
mod tally;

use std::collections::BTreeMap;

use anyhow::{Result, bail, ensure};

use crate::arch::{Arch, COMPUTE_UNITS};
use events::Quantity;
use registers::*;
pub use tally::Tally;

/// Shader engines in each XCC of a gfx9 GPU.
const ENGINES: u32 = 2;
/// The bit of `SQ_PERFCOUNTER_CTRL` that admits compute waves.
const SQ_COMPUTE: u32 = 1 << 6;

pub struct Counters {
    arch: Arch,
    xccs: Vec<Xcc>,
    tally: Tally,
}

#[derive(Default)]
struct Xcc {
    index: u32,
    control: u32,
    clock: u32,
    sq_control: u32,
    slots: BTreeMap<Place, Slot>,
}

/// In this order, a slot follows the one that it may accumulate.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    block: Block,
    engine: u32,
    instance: u32,
    slot: usize,
}

#[derive(Default)]
struct Slot {
    quantity: Option<Quantity>,
    count: u64,
    /// What its registers read as.
    sample: u64,
}

impl Xcc {
    fn is_counting(&self) -> bool {
        self.control & !SAMPLE == COUNT && self.clock != 0
    }
}

impl Counters {
    pub fn new(arch: Arch) -> Self {
        let xcc = |_| Xcc {
            index: BROADCAST,
            ..Xcc::default()
        };
        Self {
            arch,
            xccs: (0..arch.xccs()).map(xcc).collect(),
            tally: Tally::new(arch),
        }
    }

    /// Where kernels leave their counts, if anything is counting.
    #[inline]
    pub fn tally(&mut self) -> Option<&mut Tally> {
        let counting = self.xccs.iter().any(Xcc::is_counting);
        counting.then_some(&mut self.tally)
    }

    pub fn write(&mut self, xcc: u32, register: u32, value: u32) -> Result<()> {
        self.settle()?;
        let (arch, xcc) = (self.arch, &mut self.xccs[xcc as usize]);
        match (register, find(register)) {
            (GRBM_GFX_INDEX, _) => xcc.index = value,
            (RLC_PERFMON_CLK_CNTL, _) => xcc.clock = value,
            (SQ_PERFCOUNTER_CTRL, _) => xcc.sq_control = value,
            (SQ_PERFCOUNTER_MASK, _) if value == u32::MAX => {}
            (CP_PERFMON_CNTL, _) if matches!(value & !SAMPLE, RESET | COUNT | STOP) => {
                xcc.control = value;
                if value & !SAMPLE == RESET {
                    self.tally.empty_cache();
                    for slot in xcc.slots.values_mut() {
                        (slot.count, slot.sample) = (0, 0);
                    }
                } else if value & SAMPLE != 0 {
                    for slot in xcc.slots.values_mut() {
                        slot.sample = slot.count;
                    }
                }
            }
            (_, Some((block, slot, 0))) => {
                let quantity = events::quantity(arch, block, value & block.event_mask());
                for place in targets(arch, xcc.index, block, slot) {
                    xcc.slots.entry(place).or_default().quantity = quantity;
                }
            }
            _ => bail!("writing {value:#x} to register {register:#x} is not simulated"),
        }
        Ok(())
    }

    /// An instance that the GPU lacks reads 0, and a broadcast reads the first.
    pub fn read(&mut self, xcc: u32, register: u32) -> Result<u32> {
        self.settle()?;
        let Some((block, slot, word @ 1..)) = find(register) else {
            bail!("reading register {register:#x} is not simulated");
        };
        let xcc = &self.xccs[xcc as usize];
        let sample = targets(self.arch, xcc.index, block, slot)
            .next()
            .and_then(|place| xcc.slots.get(&place))
            .map_or(0, |slot| slot.sample);
        Ok((sample >> (32 * (word - 1))) as u32)
    }

    /// Moves the tally into the slots.
    fn settle(&mut self) -> Result<()> {
        ensure!(
            self.arch.major() == 9,
            "only gfx9's performance counters are simulated, and this GPU is a {}",
            self.arch.name
        );
        let Some(totals) = self.tally.take() else {
            return Ok(());
        };
        let xccs = (0..).zip(&mut self.xccs);
        for (number, xcc) in xccs.filter(|(_, xcc)| xcc.is_counting()) {
            let mut previous = None;
            for (place, slot) in &mut xcc.slots {
                let follows_level = place.slot > 0 && previous == Some(Quantity::WaveLevel);
                previous = slot.quantity;
                let quantity = match slot.quantity {
                    _ if place.block == Block::Sq && xcc.sq_control & SQ_COMPUTE == 0 => continue,
                    Some(Quantity::Accumulator) if follows_level => Quantity::Instructions,
                    Some(Quantity::FineAccumulator) if follows_level => Quantity::WaveCycles,
                    Some(quantity) => quantity,
                    None => continue,
                };
                let seen = place.sees(self.arch, number, quantity, &totals[quantity as usize]);
                slot.count = slot.count.wrapping_add(seen);
                if xcc.control & SAMPLE != 0 {
                    slot.sample = slot.count;
                }
            }
        }
        Ok(())
    }
}

impl Place {
    /// This block's part of a quantity. Compute units are numbered across XCCs, then across engines.
    fn sees(self, arch: Arch, xcc: u32, quantity: Quantity, units: &[u64]) -> u64 {
        let first = xcc + arch.xccs() * self.engine;
        let stride = arch.xccs() * ENGINES;
        let unit = |number: u32| units[number as usize];
        match self.block {
            _ if quantity == Quantity::Cycles => unit(0),
            Block::Tcc => unit(xcc * l2_channels(arch.name) + self.instance),
            Block::Ta | Block::Td | Block::Tcp => unit(first + stride * self.instance),
            _ => (first..COMPUTE_UNITS)
                .step_by(stride as usize)
                .map(unit)
                .fold(0, u64::wrapping_add),
        }
    }
}

/// The block and slot of a register, and which of the slot's three it is.
fn find(register: u32) -> Option<(Block, usize, usize)> {
    Block::ALL.into_iter().find_map(|block| {
        let registers = block.slots().as_flattened();
        let position = registers.iter().position(|&other| other == register)?;
        Some((block, position / 3, position % 3))
    })
}

/// The copies of a slot that a value of `GRBM_GFX_INDEX` names.
fn targets(arch: Arch, index: u32, block: Block, slot: usize) -> impl Iterator<Item = Place> {
    let engines = if block.is_per_engine() { ENGINES } else { 1 };
    let instances = match block {
        Block::Ta | Block::Td | Block::Tcp => COMPUTE_UNITS / arch.xccs() / ENGINES,
        Block::Tcc => l2_channels(arch.name),
        Block::Tca => 2,
        _ => 1,
    };
    let named = move |count: u32, all: u32, shift: u32| {
        (0..count).filter(move |&n| count == 1 || index & all != 0 || n == index >> shift & 0xff)
    };
    named(engines, ALL_ENGINES, 16).flat_map(move |engine| {
        named(instances, ALL_INSTANCES, 0).map(move |instance| Place {
            block,
            engine,
            instance,
            slot,
        })
    })
}
