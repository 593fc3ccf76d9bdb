//! What kernels have done since the counters last looked, and the model of the L2 cache. GPU thread.

use std::collections::HashMap;

use hsaprof_sim_isa::{Class, Executed, Launch};

use super::events::Quantity::{self, *};
use super::registers::l2_channels;
use crate::arch::{Arch, COMPUTE_UNITS, ENGINE_MHZ};
use crate::gpu::duration::CYCLES_PER_INSTRUCTION;

const LINE_BYTES: u64 = 64;
/// The most compute units or L2 channels that a GPU has.
const UNITS: usize = 32;

type Totals = [[u64; UNITS]; Quantity::COUNT];

pub struct Tally {
    arch: Arch,
    totals: Option<Box<Totals>>,
    /// The lines that the current instruction has touched.
    lines: Vec<u64>,
    /// Every line touched since the counters were reset, and whether it was written.
    cache: HashMap<u64, bool>,
}

impl Tally {
    pub(super) fn new(arch: Arch) -> Self {
        Self {
            arch,
            totals: None,
            lines: Vec::new(),
            cache: HashMap::new(),
        }
    }

    pub(super) fn take(&mut self) -> Option<Box<Totals>> {
        self.totals.take()
    }

    pub(super) fn empty_cache(&mut self) {
        self.cache.clear();
        self.lines.clear();
    }

    fn add(&mut self, quantity: Quantity, unit: u32, amount: u64) {
        let totals = self
            .totals
            .get_or_insert_with(|| Box::new([[0; UNITS]; Quantity::COUNT]));
        let total = &mut totals[quantity as usize][unit as usize];
        *total = total.wrapping_add(amount);
    }

    /// A kernel starts. Each wave of an `empty` one executes its one instruction at once.
    pub fn started(&mut self, launch: &Launch, empty: bool) {
        let [xs, ys, zs] = [0, 1, 2].map(|axis| kinds_of_workgroup(launch, axis));
        for z in &zs {
            for y in &ys {
                for x in &xs {
                    let unit = compute_unit(launch, [x.id, y.id, z.id]);
                    let workgroups = (x.count * y.count).wrapping_mul(z.count);
                    let items = x.size * y.size * z.size;
                    let waves = workgroups.wrapping_mul(items.div_ceil(self.arch.wave_size()));
                    self.add(Workgroups, unit, workgroups);
                    self.add(WorkItems, unit, workgroups.wrapping_mul(items));
                    self.add(Waves, unit, waves);
                    if empty {
                        self.issue(unit, waves);
                    }
                }
            }
        }
    }

    /// A kernel ends, after this long.
    pub fn ended(&mut self, duration_ns: u64) {
        self.add(Cycles, 0, duration_ns.wrapping_mul(ENGINE_MHZ) / 1000);
    }

    /// The current instruction reaches global memory.
    pub fn accessed(&mut self, address: u64, bytes: u64) {
        self.lines
            .extend(address / LINE_BYTES..address.saturating_add(bytes).div_ceil(LINE_BYTES));
    }

    /// The current instruction is complete.
    pub fn executed(&mut self, launch: &Launch, instruction: Executed) {
        let unit = compute_unit(launch, instruction.workgroup);
        self.issue(unit, 1);
        let (always, if_flat): (&[_], &[_]) = match instruction.class {
            Class::ScalarAlu => (&[Salu], &[]),
            Class::ScalarMemory => (&[Smem], &[]),
            Class::Branch => (&[Branches], &[]),
            Class::Control => (&[], &[]),
            Class::Lds => {
                self.add(LdsCycles, unit, instruction.work.lds_cycles);
                self.add(LdsConflicts, unit, instruction.work.lds_conflicts);
                (&[Lds], &[])
            }
            Class::VectorAlu => {
                self.add(ValuLanes, unit, instruction.lanes.count_ones().into());
                self.count_arithmetic(unit, &instruction);
                (&[Valu], &[])
            }
            Class::VectorLoad => (&[Vmem, VmemReads], &[Flat, FlatReads]),
            Class::VectorStore => (&[Vmem, VmemWrites], &[Flat, FlatWrites]),
            Class::VectorAtomic => (&[Vmem, VmemWrites], &[Flat, FlatAtomics]),
        };
        for &quantity in always
            .iter()
            .chain(if_flat.iter().filter(|_| instruction.flat))
        {
            self.add(quantity, unit, 1);
        }
        self.lines.sort_unstable();
        self.lines.dedup();
        while let Some(line) = self.lines.pop() {
            self.request(unit, line, instruction.class);
        }
    }

    /// As on hardware, a packed instruction counts once.
    fn count_arithmetic(&mut self, unit: u32, Executed { name, work, .. }: &Executed) {
        if work.matrix_cycles > 0 {
            let inputs = [
                ("bf16", MatrixBf16),
                ("f16", MatrixF16),
                ("i8", MatrixI8),
                ("f64", MatrixF64),
            ];
            let input = inputs.into_iter().find(|(input, _)| name.contains(input));
            self.add(
                input.map_or(MatrixF32, |(_, quantity)| quantity),
                unit,
                work.matrix_operations / 512,
            );
            self.add(MatrixCycles, unit, work.matrix_cycles);
            return self.add(Matrix, unit, 1);
        }
        let Some((start, ty)) = name.rsplit_once('_') else {
            return;
        };
        let [add, multiply, both, transcendental] = match ty {
            "f16" => [AddF16, MulF16, FmaF16, TransF16],
            "f32" => [AddF32, MulF32, FmaF32, TransF32],
            "f64" => [AddF64, MulF64, FmaF64, TransF64],
            _ => return,
        };
        let quantity = match start.split('_').find(|&word| word != "v" && word != "pk") {
            Some("add" | "sub" | "subrev") => add,
            Some("mul") => multiply,
            Some("fma" | "fmac" | "mad" | "mac" | "madmk" | "madak") => both,
            Some("exp" | "log" | "rcp" | "rsq" | "sqrt" | "sin" | "cos") => transcendental,
            _ => return,
        };
        self.add(quantity, unit, 1);
    }

    fn issue(&mut self, unit: u32, instructions: u64) {
        self.add(Instructions, unit, instructions);
        let cycles = instructions.wrapping_mul(CYCLES_PER_INSTRUCTION);
        self.add(WaveCycles, unit, cycles);
    }

    fn request(&mut self, unit: u32, line: u64, class: Class) {
        let channels = l2_channels(self.arch.name);
        let channel = unit % self.arch.xccs() * channels + (line % u64::from(channels)) as u32;
        let (loads, stores) = (class == Class::VectorLoad, class == Class::VectorStore);
        let before = self.cache.get(&line).copied();
        let was_written = before == Some(true);
        self.cache.insert(line, was_written || !loads);
        for (quantity, unit, happens) in [
            (L1Reads, unit, loads),
            (L1Writes, unit, stores),
            (Requests, channel, true),
            (Reads, channel, loads),
            (Writes, channel, stores),
            (Atomics, channel, !loads && !stores),
            (Hits, channel, before.is_some()),
            (Misses, channel, before.is_none()),
            (Fetches, channel, before.is_none() && !stores),
            (WriteBacks, channel, !was_written && !loads),
        ] {
            self.add(quantity, unit, happens.into());
        }
    }
}

fn workgroups_along(launch: &Launch, axis: usize) -> u32 {
    launch.grid_size[axis].div_ceil(launch.workgroup_size[axis].into())
}

/// Workgroups are dealt to the compute units in turn, x first.
fn compute_unit(launch: &Launch, [x, y, z]: [u32; 3]) -> u32 {
    let row = y.wrapping_add(z.wrapping_mul(workgroups_along(launch, 1)));
    x.wrapping_add(row.wrapping_mul(workgroups_along(launch, 0))) % COMPUTE_UNITS
}

/// Along one axis, `count` workgroups of `size` work-items that are dealt like the one at `id`.
struct Alike {
    id: u32,
    count: u64,
    size: u64,
}

/// A few kinds stand for all, so the largest grid is counted as quickly as the smallest.
fn kinds_of_workgroup(launch: &Launch, axis: usize) -> Vec<Alike> {
    let (grid, size) = (
        launch.grid_size[axis],
        u32::from(launch.workgroup_size[axis]),
    );
    let whole = (0..COMPUTE_UNITS.min(grid / size)).map(|id| Alike {
        id,
        count: (grid / size - id).div_ceil(COMPUTE_UNITS).into(),
        size: u64::from(size),
    });
    let partial = Alike {
        id: grid / size,
        count: (grid % size != 0).into(),
        size: (grid % size).into(),
    };
    whole.chain([partial]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn partial_workgroups_have_only_the_waves_that_they_need() {
        let mut tally = Tally::new(Arch::GFX90A);
        let launch = Launch {
            workgroup_size: [64, 2, 1],
            grid_size: [9 * 64 + 1, 3, 1],
            ..Launch::default()
        };
        tally.started(&launch, false);
        // A row of nine workgroups of two waves and one of one, then a row of ten of one.
        let totals = tally.take().unwrap();
        assert_eq!(totals[Waves as usize][..8], [5, 4, 4, 4, 3, 3, 3, 3]);
        assert_eq!(totals[WorkItems as usize].iter().sum::<u64>(), 577 * 3);
    }
}
