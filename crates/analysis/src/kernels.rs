//! The kernel table: a row for each kernel and launch shape. Statistics, findings, comparisons and
//! the report all read it.
//!
//! The rows of a process are kept apart, by GPU, until it ends. They are then added to the table.

use std::collections::BTreeMap;
use std::hash::BuildHasher;

use hsaprof_model::{Agent, Catalog, Dispatch, Span, Statistic};
use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use crate::category::{Category, is_from_the_runtime};
use crate::counters::CounterTally;
use crate::durations::{self, Durations, MOST_VALUES_IN_A_TABLE, Tally};
use crate::hardware::Registers;

/// Further kernels share one name, and further launch shapes share a row for each kernel.
pub(crate) const MOST_NAMES: usize = 100_000;
pub(crate) const MOST_SHAPES: usize = 50_000;
pub(crate) const FURTHER_KERNELS: &str = "(all further kernels)";

/// How a kernel was launched. What the input lacks is 0 or `None`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct LaunchShape {
    /// In work-items.
    pub grid: [u64; 3],
    pub workgroup: [u32; 3],
    pub lds: Option<u32>,
    pub scratch: Option<u32>,
}

impl LaunchShape {
    pub fn grid_items(&self) -> u64 {
        self.grid.into_iter().fold(1, u64::saturating_mul)
    }

    pub fn workgroup_items(&self) -> u32 {
        self.workgroup.into_iter().fold(1, u32::saturating_mul)
    }

    pub fn workgroups(&self) -> u64 {
        if self.workgroup_items() == 0 {
            return 0;
        }
        let sides = self.grid.into_iter().zip(self.workgroup);
        sides
            .map(|(all, each)| all.div_ceil(each.into()))
            .fold(1, u64::saturating_mul)
    }
}

/// What the calls of one row have in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct RowKey {
    /// An index into the table's names.
    pub kernel: u32,
    pub shape: LaunchShape,
    pub registers: Registers,
    /// An index into the table's GPUs.
    pub gpu: u32,
}

#[derive(Clone, Debug, Default)]
pub struct Calls {
    pub durations: Durations,
    /// By the index of the counter's name.
    pub counters: BTreeMap<u32, CounterTally>,
    /// Those that have both counters and times.
    pub(crate) counted: Tally,
    /// Whether one of those ran beside a kernel of another queue.
    pub(crate) has_overlaps: bool,
    /// A sum of hashes of the calls, which does not depend on their order.
    checksum: u64,
}

impl Calls {
    pub fn merge(&mut self, other: &Self) {
        self.durations.merge(&other.durations);
        for (&counter, &values) in &other.counters {
            self.counters.entry(counter).or_default().add(values);
        }
        self.counted.add(other.counted);
        self.has_overlaps |= other.has_overlaps;
        self.checksum = self.checksum.wrapping_add(other.checksum);
    }

    fn add_to_checksum(&mut self, a: u64, b: u64) {
        // SplitMix64's finaliser. A linear hash would give equal sums where the times have them.
        let mix = |bits: u64| {
            let bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
            let bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
            bits ^ bits >> 31
        };
        self.checksum = self.checksum.wrapping_add(mix(mix(!a) ^ b));
    }
}

/// How a kernel counts in the time of a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Computes,
    Communicates,
    /// One of HIP's own, for `hipMemcpy` and `hipMemset`.
    Copies,
}

impl Role {
    fn of(kernel: &str) -> Self {
        if is_from_the_runtime(kernel) {
            Self::Copies
        } else if Category::of(kernel) == Category::Communication {
            Self::Communicates
        } else {
            Self::Computes
        }
    }
}

/// The architecture, the product and the number of compute units.
type GpuKind = (String, String, u64);

fn kind_of(gpu: &Agent) -> GpuKind {
    (
        gpu.name.clone(),
        gpu.product_name.clone(),
        gpu.compute_units(),
    )
}

#[derive(Debug, Default)]
pub struct KernelTable {
    names: IndexMap<String, Role, FxBuildHasher>,
    /// The first agent of each kind of GPU.
    gpus: IndexMap<GpuKind, Agent, FxBuildHasher>,
    /// Each with its description, if an input has one.
    counters: IndexMap<String, String, FxBuildHasher>,
    rows: IndexMap<RowKey, Calls, FxBuildHasher>,
    /// Whether there were more than [`MOST_SHAPES`].
    pub(crate) has_folded_shapes: bool,
}

impl KernelTable {
    pub fn name(&self, kernel: u32) -> &str {
        self.names
            .get_index(kernel as usize)
            .map_or("", |(name, _)| name)
    }

    /// In the order of their indices.
    pub fn names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.names.keys().map(String::as_str)
    }

    pub(crate) fn role(&self, kernel: u32) -> Role {
        self.names[kernel as usize]
    }

    /// Such as `gfx90a`, or empty.
    pub fn architecture(&self, key: &RowKey) -> &str {
        &self.gpus[key.gpu as usize].name
    }

    /// One of each kind, in the order of their indices.
    pub(crate) fn gpus(&self) -> impl Iterator<Item = &Agent> {
        self.gpus.values()
    }

    pub(crate) fn gpu_index(&self, gpu: &Agent) -> Option<usize> {
        self.gpus.get_index_of(&kind_of(gpu))
    }

    pub fn counter_name(&self, counter: u32) -> &str {
        self.counters
            .get_index(counter as usize)
            .map_or("", |(name, _)| name)
    }

    /// In the order of their indices.
    pub(crate) fn counter_names(&self) -> impl Iterator<Item = &str> {
        self.counters.keys().map(String::as_str)
    }

    /// What an input says that the counter means.
    pub(crate) fn counter_description(&self, name: &str) -> Option<&str> {
        Some(self.counters.get(name)?.as_str()).filter(|text| !text.is_empty())
    }

    pub fn rows(&self) -> impl Iterator<Item = (&RowKey, &Calls)> {
        self.rows.iter()
    }

    /// The rows of each kernel that has any, with its index.
    pub fn by_kernel(&self) -> impl Iterator<Item = (u32, Vec<(&RowKey, &Calls)>)> {
        let mut kernels = BTreeMap::<u32, Vec<_>>::new();
        for row in self.rows() {
            kernels.entry(row.0.kernel).or_default().push(row);
        }
        kernels.into_iter()
    }

    /// Equal for any two forms of one run, given names that are equal for both.
    pub(crate) fn fingerprint(&self, spelling: impl Fn(&str) -> String) -> u64 {
        let of_row = |(key, calls): (&RowKey, &Calls)| {
            let name = FxBuildHasher.hash_one(spelling(self.name(key.kernel)));
            calls.checksum.wrapping_mul(name | 1)
        };
        self.rows().map(of_row).fold(0, u64::wrapping_add)
    }

    pub(crate) fn index_of(&mut self, name: &str) -> u32 {
        let known = self.names.get_index_of(name);
        let name = if self.names.len() < MOST_NAMES {
            name
        } else {
            FURTHER_KERNELS
        };
        known.unwrap_or_else(|| self.names.insert_full(name.into(), Role::of(name)).0) as u32
    }

    /// Ends a process.
    pub(crate) fn absorb(&mut self, process: ProcessKernels, catalog: &Catalog) {
        let registers = Registers::of(catalog);
        self.has_folded_shapes |= process.has_folded_shapes;
        let (unnamed, mut gpus) = (Agent::default(), BTreeMap::new());
        for (launch, calls) in process.rows {
            let gpu = *gpus.entry(launch.agent).or_insert_with(|| {
                let agent = catalog.agent(launch.agent).unwrap_or(&unnamed);
                let entry = self.gpus.entry(kind_of(agent));
                let index = entry.index();
                entry.or_insert_with(|| agent.clone());
                index as u32
            });
            let mut key = RowKey {
                kernel: launch.kernel,
                shape: launch.shape,
                registers: launch.registers(&registers),
                gpu,
            };
            if self.rows.len() >= MOST_SHAPES && !self.rows.contains_key(&key) {
                self.has_folded_shapes = true;
                (key.shape, key.registers) = Default::default();
            }
            self.rows
                .entry(key)
                .and_modify(|row| row.merge(&calls))
                .or_insert(calls);
        }
        let durations = self.rows.values_mut().map(|calls| &mut calls.durations);
        durations::fit(durations, MOST_VALUES_IN_A_TABLE);
    }
}

/// What the calls of one row of a process have in common.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct ProcessKey {
    /// An index into the table's names.
    pub kernel: u32,
    /// An index into the catalog's kernels. `None` in a row for further shapes.
    pub code: Option<u32>,
    pub agent: Option<u32>,
    pub shape: LaunchShape,
}

impl ProcessKey {
    /// `all` has those of each kernel of the catalog.
    pub fn registers(&self, all: &[Registers]) -> Registers {
        self.code
            .map_or_else(Registers::default, |code| all[code as usize])
    }
}

/// The rows of the process that is being read.
#[derive(Default)]
pub(crate) struct ProcessKernels {
    pub rows: IndexMap<ProcessKey, Calls, FxBuildHasher>,
    has_folded_shapes: bool,
    /// For each kernel of the catalog, its name in the table and the row of its last call.
    last_use: Vec<Option<(u32, usize)>>,
    /// For each counter of the catalog, its name in the table.
    counters: Vec<u32>,
}

impl ProcessKernels {
    /// Counts it under `label`, if there is one. Returns its row and the index of its name.
    pub fn add(
        &mut self,
        table: &mut KernelTable,
        catalog: &Catalog,
        dispatch: &Dispatch,
        label: Option<&str>,
    ) -> (usize, u32) {
        let shape = LaunchShape {
            grid: dispatch.grid_size,
            workgroup: dispatch.workgroup_size,
            lds: dispatch.lds_size,
            scratch: dispatch.scratch_size,
        };
        let (row, kernel) = self.row(
            table,
            catalog,
            dispatch.kernel,
            label,
            dispatch.agent,
            shape,
        );
        let calls = &mut self.rows[row];
        for counter in &catalog.counters[self.counters.len()..] {
            let entry = table.counters.entry(counter.name.clone());
            self.counters.push(entry.index() as u32);
            entry.or_insert_with(|| counter.description.clone());
        }
        let mut counter_bits = 0_u64;
        for value in dispatch
            .counters
            .iter()
            .filter(|value| value.value.is_finite())
        {
            let tally = calls.counters.entry(self.counters[value.counter as usize]);
            tally.or_default().add(CounterTally::one(value.value));
            counter_bits = counter_bits.wrapping_add(value.value.to_bits());
        }
        match dispatch.span {
            Some(span @ Span { start_ns, end_ns }) => {
                calls.durations.add(span.duration_ns());
                if !dispatch.counters.is_empty() {
                    calls.counted.add(Tally::one(span.duration_ns()));
                }
                calls.add_to_checksum(start_ns, end_ns);
            }
            None => {
                calls.durations.add_untimed();
                calls.add_to_checksum(0, counter_bits);
            }
        }
        (row, kernel)
    }

    pub fn add_statistic(
        &mut self,
        table: &mut KernelTable,
        catalog: &Catalog,
        code: u32,
        statistic: &Statistic,
    ) {
        let (row, _) = self.row(table, catalog, code, None, None, LaunchShape::default());
        self.rows[row].durations.add_statistic(statistic);
        self.rows[row].add_to_checksum(statistic.calls, statistic.total_ns);
    }

    fn row(
        &mut self,
        table: &mut KernelTable,
        catalog: &Catalog,
        code: u32,
        label: Option<&str>,
        agent: Option<u32>,
        shape: LaunchShape,
    ) -> (usize, u32) {
        self.last_use.resize(catalog.kernels.len(), None);
        let last_use = self.last_use[code as usize].filter(|_| label.is_none());
        let own_name = || &catalog.strings[catalog.kernels[code as usize].display_name];
        let kernel = match last_use {
            Some((kernel, _)) => kernel,
            None => table.index_of(label.unwrap_or_else(own_name)),
        };
        let mut key = ProcessKey {
            kernel,
            code: Some(code),
            agent,
            shape,
        };
        if let Some((_, row)) = last_use
            && self
                .rows
                .get_index(row)
                .is_some_and(|(last, _)| *last == key)
        {
            return (row, kernel);
        }
        if self.rows.len() >= MOST_SHAPES && !self.rows.contains_key(&key) {
            self.has_folded_shapes = true;
            (key.code, key.shape) = Default::default();
        }
        let entry = self.rows.entry(key);
        let row = entry.index();
        entry.or_default();
        if label.is_none() {
            self.last_use[code as usize] = Some((kernel, row));
        }
        (row, kernel)
    }

    /// Call it now and then.
    pub fn limit_memory(&mut self) {
        let durations = self.rows.values_mut().map(|calls| &mut calls.durations);
        durations::fit(durations, MOST_VALUES_IN_A_TABLE);
    }
}
