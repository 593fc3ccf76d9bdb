//! The table of dispatches: one row each, and one column per property or counter. Counter passes
//! are joined here.

use std::borrow::Cow;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};
use serde::{Deserialize, Serialize};

use super::grammar::number;
use crate::list::{self, SpooledList};
use hsaprof_model::{Result, Span, Text};

/// The table is dense, so a file that gave every dispatch counters of its own would fill a disk.
const CELLS_PER_VALUE: usize = 64;
const FREE_CELLS: usize = 1 << 22;

/// Columns that describe the dispatch. All others are counters.
pub const PROPERTIES: [&str; 17] = [
    "gpu-id",
    "queue-id",
    "queue-index",
    "pid",
    "tid",
    "grd",
    "wgr",
    "lds",
    "scr",
    "vgpr",
    "arch_vgpr",
    "accum_vgpr",
    "sgpr",
    "fbar",
    "wave_size",
    "sig",
    "obj",
];

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Times {
    /// 0 if the input lacks it.
    pub submit_ns: u64,
    pub span: Span,
    pub complete_ns: u64,
}

impl From<Span> for Times {
    fn from(span: Span) -> Self {
        Self {
            span,
            ..Self::default()
        }
    }
}

impl Times {
    pub const COLUMNS: [&str; 4] = ["DispatchNs", "BeginNs", "EndNs", "CompleteNs"];

    pub fn values(self) -> [u64; 4] {
        [
            self.submit_ns,
            self.span.start_ns,
            self.span.end_ns,
            self.complete_ns,
        ]
    }
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Row {
    pub index: u64,
    pub name: Text,
    pub pid: Option<u32>,
    pub tid: u32,
    pub gpu: u32,
    pub times: Option<Times>,
    /// How many earlier processes of the same pass had this pid, or like it had none.
    pub generation: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Cell<'a> {
    Missing,
    Integer(u64),
    Real(f64),
    /// Any other value, as it is spelt.
    Text(Cow<'a, str>),
}

/// A row with the records that the passes have of it.
#[derive(Serialize, Deserialize)]
pub struct Joined {
    pub row: Row,
    /// Positions in `records`.
    parts: Vec<usize>,
}

/// The cells that one pass gives a dispatch, each with its column.
type PassRecord = Vec<(usize, Cell<'static>)>;

/// A process within a pass: its pid and generation, or its position among the pass's processes.
type ProcessKey = (u32, u32);

#[derive(Default)]
pub struct Dispatches {
    /// In the order of the input. Until `finish`, a dispatch is here once for each pass.
    pub rows: SpooledList<Row>,
    /// After `finish`, the same by process and then by number.
    pub sorted: SpooledList<Joined>,
    /// Match the processes of different passes by their order, since each pass has new pids.
    pub joins_by_order: bool,
    /// After `finish`, how many dispatches of later passes have no counterpart in an earlier one.
    pub unmatched: usize,
    /// These two have an entry for each dispatch of each pass. The newest record is still `open`.
    keys: SpooledList<(ProcessKey, u64)>,
    records: SpooledList<PassRecord>,
    open: Option<PassRecord>,
    /// With how many rows each column needs.
    columns: IndexMap<Box<str>, usize, FxBuildHasher>,
    /// After `finish`, the positions in `columns` of those that the table has, in its order.
    shown: Vec<usize>,
    values: usize,
    cells: usize,
    /// The position of the first dispatch of this pass, and of the second pass that has any.
    pass_start: usize,
    second_pass_start: Option<usize>,
    /// A bit for each dispatch number of this pass, in words of 64.
    numbers: FxHashMap<(ProcessKey, u64), u64>,
    /// In this pass, the generation and position of the latest process with each pid.
    processes: FxHashMap<Option<u32>, (u32, u32)>,
    process_count: u32,
}

impl Dispatches {
    /// What follows is the same program run again.
    pub fn begin_pass(&mut self) {
        self.pass_start = self.rows.len();
        if !self.rows.is_empty() {
            self.second_pass_start.get_or_insert(self.pass_start);
        }
        self.numbers.clear();
        self.processes.clear();
        self.process_count = 0;
    }

    pub fn add(&mut self, mut row: Row) -> Result<()> {
        self.close_record()?;
        let mut key = self.process_key(&mut row, false);
        // Files are joined process by process, so a number that comes again starts the next one.
        if !self.take_number(key, row.index) {
            key = self.process_key(&mut row, true);
            self.take_number(key, row.index);
        }
        self.open = Some(Vec::with_capacity(PROPERTIES.len()));
        self.keys.push(&(key, row.index))?;
        self.rows.push(&row)
    }

    fn close_record(&mut self) -> Result<()> {
        let record = self.open.take();
        record.map_or(Ok(()), |record| self.records.push(&record))
    }

    /// Returns whether it was free.
    fn take_number(&mut self, key: ProcessKey, number: u64) -> bool {
        let (word, bit) = (
            self.numbers.entry((key, number / 64)).or_default(),
            1 << (number % 64),
        );
        std::mem::replace(word, *word | bit) & bit == 0
    }

    fn process_key(&mut self, row: &mut Row, is_next: bool) -> ProcessKey {
        let (generation, position) = match self.processes.get(&row.pid) {
            Some(&known) if !is_next => known,
            known => {
                let new = (known.map_or(0, |earlier| earlier.0 + 1), self.process_count);
                self.process_count += 1;
                self.processes.insert(row.pid, new);
                new
            }
        };
        row.generation = generation;
        if self.joins_by_order {
            (position, 0)
        } else {
            (row.pid.unwrap_or(0), generation)
        }
    }

    /// Gives a value to the dispatch that was added last.
    pub fn set(&mut self, column: &str, value: Cell) -> Result<(), String> {
        let value = match value {
            Cell::Missing => return Ok(()),
            Cell::Integer(value) => Cell::Integer(value),
            Cell::Real(value) => Cell::Real(value),
            Cell::Text(text) => Cell::Text(text.into_owned().into()),
        };
        let known = self.columns.get_index_of(column);
        let column = known.unwrap_or_else(|| self.columns.insert_full(column.into(), 0).0);
        let added = (self.rows.len() - self.pass_start).saturating_sub(self.columns[column]);
        self.columns[column] += added;
        self.cells += added;
        self.values += 1;
        if self.cells > FREE_CELLS + CELLS_PER_VALUE * self.values {
            return Err(format!(
                "the dispatches share so few counters that fewer than 1 in {CELLS_PER_VALUE} \
                 cells of their table have a value"
            ));
        }
        if let Some(record) = &mut self.open {
            record.push((column, value));
        }
        Ok(())
    }

    /// Joins the passes. Nothing may be added afterwards.
    pub(super) fn finish(&mut self) -> Result<()> {
        self.close_record()?;
        self.numbers = FxHashMap::default();
        let order = list::sorted(std::mem::take(&mut self.keys).numbered())?;
        let mut order = order.iter().peekable();
        // The dispatches of one process and number, which differ in their kernel.
        let mut same = Vec::<Joined>::new();
        while let Some((key, position)) = order.next() {
            let row = self.rows.at(position);
            match same.iter_mut().find(|joined| joined.row.name == row.name) {
                Some(joined) => joined.parts.push(position),
                None => {
                    let is_late = self
                        .second_pass_start
                        .is_some_and(|start| position >= start);
                    self.unmatched += usize::from(is_late);
                    let parts = vec![position];
                    same.push(Joined { row, parts });
                }
            }
            if order.peek().is_none_or(|(next, _)| *next != key) {
                same.drain(..)
                    .try_for_each(|joined| self.sorted.push(&joined))?;
            }
        }
        self.shown = (0..self.columns.len()).collect();
        if self.sorted.len() < self.rows.len() {
            self.order_columns();
            let firsts = list::sorted(
                self.sorted
                    .iter()
                    .map(|joined| (joined.parts[0], joined.row)),
            )?;
            self.rows = SpooledList::new(firsts.iter().map(|(_, row)| row))?;
        }
        Ok(())
    }

    /// Properties that only a later pass names appear late, or not at all.
    fn order_columns(&mut self) {
        let mut firsts = vec![None; self.columns.len()];
        for joined in self.sorted.iter() {
            for (place, (part, column, _)) in self.values(&joined).enumerate() {
                let first = firsts[column].get_or_insert((part, place));
                *first = (part, place).min(*first);
            }
        }
        self.shown.retain(|&column| firsts[column].is_some());
        self.shown.sort_by_key(|&column| firsts[column]);
    }

    /// Each with its record and its column. Only the first pass gives properties.
    fn values(&self, joined: &Joined) -> impl Iterator<Item = (usize, usize, Cell<'static>)> {
        let all = joined.parts.iter().flat_map(|&part| {
            let record = self.records.at(part).into_iter();
            record.map(move |(column, cell)| (part, column, cell))
        });
        all.filter(|&(part, column, _)| {
            part == joined.parts[0] || !PROPERTIES.contains(&self.name(column))
        })
    }

    fn name(&self, column: usize) -> &str {
        self.columns.get_index(column).map_or("", |(name, _)| name)
    }

    /// In order of first appearance.
    pub fn columns(&self) -> impl ExactSizeIterator<Item = &str> {
        self.shown.iter().map(|&column| self.name(column))
    }

    /// One for each column. A counter has the value of the last pass that has it.
    pub fn cells(&self, joined: &Joined) -> Vec<Cell<'static>> {
        let mut cells = vec![Cell::Missing; self.columns.len()];
        self.values(joined)
            .for_each(|(_, column, cell)| cells[column] = cell);
        let take = |&column: &usize| std::mem::replace(&mut cells[column], Cell::Missing);
        self.shown.iter().map(take).collect()
    }
}

impl<'a> Cell<'a> {
    pub fn parse(text: &'a str) -> Self {
        let is_plain = text == "0" || !text.starts_with('0');
        (number(text).filter(|_| is_plain)).map_or(Self::Text(text.into()), Self::Integer)
    }

    /// Decimal or hexadecimal.
    pub fn integer(&self) -> Option<u64> {
        match self {
            Self::Missing | Self::Real(_) => None,
            Self::Integer(value) => Some(*value),
            Self::Text(text) => match text.strip_prefix("0x") {
                Some(digits) => u64::from_str_radix(digits, 16).ok(),
                None => number(text),
            },
        }
    }

    pub fn real(&self) -> Option<f64> {
        match self {
            Self::Missing => None,
            Self::Integer(value) => Some(*value as f64),
            Self::Real(value) => Some(*value),
            Self::Text(text) => text.parse().ok(),
        }
    }
}
