//! The table of dispatches: one row each, and one column per property or counter. Counter passes
//! are joined here.

use std::collections::hash_map::Entry;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::grammar::number;
use hsaprof_model::{Span, Text};

/// The table is dense, so a file that gave every dispatch counters of its own would fill memory.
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

#[derive(Clone, Copy, Debug, Default, PartialEq)]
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

#[derive(Clone, Copy, Debug, Default)]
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

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cell<'a> {
    Missing,
    Integer(u64),
    Real(f64),
    /// Any other value, as it is spelt.
    Text(&'a str),
}

/// A cell of the table. Most are small integers, so it takes four bytes: an integer below
/// [`WIDE`], or that plus an index into `wide`.
type Stored = u32;
const WIDE: Stored = 1 << 31;
const MISSING: Stored = Stored::MAX;

#[derive(Clone, Copy)]
enum Wide {
    Integer(u64),
    Real(f64),
    /// A start and a length in `spellings`.
    Text(usize, u32),
}

/// A process within a pass: its pid and generation, or its position among the pass's processes.
type ProcessKey = (u32, u32);

#[derive(Default)]
pub struct Dispatches {
    /// In the order of the input.
    pub rows: Vec<Row>,
    /// Match the processes of different passes by their order, since each pass has new pids.
    pub joins_by_order: bool,
    /// How many dispatches of later passes have no counterpart in an earlier one.
    pub unmatched: usize,
    columns: IndexMap<Box<str>, Vec<Stored>, FxBuildHasher>,
    wide: Vec<Wide>,
    spellings: String,
    values: usize,
    cells: usize,
    /// The row of each dispatch.
    known: FxHashMap<(ProcessKey, u64, Text), usize>,
    /// The last pass that had each dispatch number, whatever the kernel.
    numbers: FxHashMap<(ProcessKey, u64), u32>,
    keys: Vec<ProcessKey>,
    pass: u32,
    has_earlier_rows: bool,
    /// In this pass, the generation and position of the latest process with each pid.
    processes: FxHashMap<Option<u32>, (u32, u32)>,
    process_count: u32,
}

impl Dispatches {
    /// What follows is the same program run again.
    pub fn begin_pass(&mut self) {
        self.pass += 1;
        self.has_earlier_rows = !self.rows.is_empty();
        self.processes.clear();
        self.process_count = 0;
    }

    /// Returns its position, and whether no earlier pass had it.
    pub fn add(&mut self, mut row: Row) -> (usize, bool) {
        let mut key = self.process_key(&mut row, false);
        // Files are joined process by process, so a number that comes again starts the next one.
        if self.numbers.insert((key, row.index), self.pass) == Some(self.pass) {
            key = self.process_key(&mut row, true);
            self.numbers.insert((key, row.index), self.pass);
        }
        match self.known.entry((key, row.index, row.name)) {
            Entry::Occupied(known) => (*known.get(), false),
            Entry::Vacant(new) => {
                new.insert(self.rows.len());
                self.unmatched += usize::from(self.has_earlier_rows);
                self.rows.push(row);
                self.keys.push(key);
                (self.rows.len() - 1, true)
            }
        }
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

    pub fn set(&mut self, row: usize, column: &str, value: Cell) -> Result<(), String> {
        let stored = match value {
            Cell::Missing => return Ok(()),
            Cell::Integer(value) if value < WIDE.into() => value as Stored,
            Cell::Integer(value) => self.store(Wide::Integer(value))?,
            Cell::Real(value) => self.store(Wide::Real(value))?,
            Cell::Text(text) => {
                self.spellings.push_str(text);
                self.store(Wide::Text(
                    self.spellings.len() - text.len(),
                    text.len() as u32,
                ))?
            }
        };
        let known = self.columns.get_index_of(column);
        let column = known.unwrap_or_else(|| self.columns.insert_full(column.into(), vec![]).0);
        let cells = &mut self.columns[column];
        self.values += 1;
        self.cells += (row + 1).saturating_sub(cells.len());
        if self.cells > FREE_CELLS + CELLS_PER_VALUE * self.values {
            return Err(format!(
                "the dispatches share so few counters that fewer than 1 in {CELLS_PER_VALUE} \
                 cells of their table have a value"
            ));
        }
        cells.resize(cells.len().max(row + 1), MISSING);
        cells[row] = stored;
        Ok(())
    }

    fn store(&mut self, value: Wide) -> Result<Stored, String> {
        let stored = WIDE + self.wide.len() as Stored;
        if stored == MISSING {
            return Err("the dispatches have more than two billion values".into());
        }
        self.wide.push(value);
        Ok(stored)
    }

    /// In order of first appearance.
    pub fn columns(&self) -> impl ExactSizeIterator<Item = &str> {
        self.columns.keys().map(|name| &**name)
    }

    pub fn get(&self, row: usize, column: usize) -> Cell<'_> {
        match self.columns[column].get(row).copied().unwrap_or(MISSING) {
            MISSING => Cell::Missing,
            small @ ..WIDE => Cell::Integer(small.into()),
            stored => match self.wide[(stored - WIDE) as usize] {
                Wide::Integer(value) => Cell::Integer(value),
                Wide::Real(value) => Cell::Real(value),
                Wide::Text(at, bytes) => Cell::Text(&self.spellings[at..][..bytes as usize]),
            },
        }
    }

    /// The positions of the rows, by process and then by number.
    pub fn sorted(&self) -> Vec<usize> {
        let mut order: Vec<_> = (0..self.rows.len()).collect();
        order.sort_by_key(|&row| (self.keys[row], self.rows[row].index));
        order
    }

    /// Frees what only `add` needs.
    pub(super) fn seal(&mut self) {
        (self.known, self.numbers) = Default::default();
    }
}

impl<'a> Cell<'a> {
    pub fn parse(text: &'a str) -> Self {
        let is_plain = text == "0" || !text.starts_with('0');
        (number(text).filter(|_| is_plain)).map_or(Self::Text(text), Self::Integer)
    }

    /// Decimal or hexadecimal.
    pub fn integer(self) -> Option<u64> {
        match self {
            Self::Missing | Self::Real(_) => None,
            Self::Integer(value) => Some(value),
            Self::Text(text) => match text.strip_prefix("0x") {
                Some(digits) => u64::from_str_radix(digits, 16).ok(),
                None => number(text),
            },
        }
    }

    pub fn real(self) -> Option<f64> {
        match self {
            Self::Missing => None,
            Self::Integer(value) => Some(value as f64),
            Self::Real(value) => Some(value),
            Self::Text(text) => text.parse().ok(),
        }
    }
}
