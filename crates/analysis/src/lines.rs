//! The lines of the user's code that launch work, and how much of each kernel's time they have.

use std::cmp::Reverse;

use hsaprof_model::{Catalog, ScopeId};
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};
use serde::Serialize;

use crate::durations::Tally;
use crate::words::{percent, share};

/// Of all kernels together. Further pairs of a kernel and a line are left out.
const MOST_CALLERS: usize = 200_000;
pub const CALLERS_OF_A_KERNEL: usize = 10;

/// An index into [`Lines`]. The 65,536th line and later ones have none.
pub(crate) type LineId = u16;

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
pub struct Line {
    /// `file:line`.
    pub line: String,
    /// With only the end of the path.
    #[serde(skip)]
    pub short: String,
    pub function: String,
}

/// A line that launches one kernel.
#[derive(Clone, Debug, Serialize)]
pub struct Caller {
    #[serde(flatten)]
    pub line: Line,
    pub calls: u64,
    pub total_ns: u64,
}

#[derive(Default)]
pub(crate) struct Lines {
    all: IndexSet<Line, FxBuildHasher>,
    /// By the index of the kernel's name.
    callers: FxHashMap<(u32, LineId), Tally>,
    /// By the frame in the process at hand.
    of_frames: FxHashMap<ScopeId, Option<LineId>>,
}

impl Lines {
    pub fn begin_process(&mut self) {
        self.of_frames.clear();
    }

    #[inline]
    pub fn of(&mut self, catalog: &Catalog, stack: Option<ScopeId>) -> Option<LineId> {
        let frame = catalog.scopes.own_frame(stack)?;
        *self.of_frames.entry(frame).or_insert_with(|| {
            let line = Line {
                line: catalog.line(stack)?,
                short: catalog.short_line(stack)?,
                function: catalog.function(stack)?,
            };
            let is_full = self.all.len() >= usize::from(LineId::MAX);
            let index = self
                .all
                .get_index_of(&line)
                .or_else(|| (!is_full).then(|| self.all.insert_full(line).0));
            index.map(|index| index as LineId)
        })
    }

    pub fn get(&self, line: LineId) -> &Line {
        &self.all[usize::from(line)]
    }

    pub fn short(&self, line: LineId) -> &str {
        &self.get(line).short
    }

    pub fn add_call(&mut self, kernel: u32, line: LineId, ns: u64) {
        if self.callers.len() < MOST_CALLERS || self.callers.contains_key(&(kernel, line)) {
            self.callers
                .entry((kernel, line))
                .or_default()
                .add(Tally::one(ns));
        }
    }

    /// By the index of the kernel's name, those with the most time first.
    pub fn callers(&self) -> FxHashMap<u32, Vec<Caller>> {
        let mut pairs: Vec<_> = self.callers.iter().collect();
        pairs
            .sort_by_key(|&(&(_, line), calls)| (Reverse((calls.ns, calls.count)), self.get(line)));
        let mut by_kernel = FxHashMap::<u32, Vec<Caller>>::default();
        for (&(kernel, line), calls) in pairs {
            let callers = by_kernel.entry(kernel).or_default();
            if callers.len() < CALLERS_OF_A_KERNEL {
                callers.push(Caller {
                    line: self.get(line).clone(),
                    calls: calls.count,
                    total_ns: calls.ns,
                });
            }
        }
        by_kernel
    }
}

/// Some amount, such as time or calls, by the line that has it.
#[derive(Default)]
pub(crate) struct ByLine {
    amounts: FxHashMap<LineId, u64>,
    /// With that which has no line.
    whole: u64,
}

impl ByLine {
    #[inline]
    pub fn add(&mut self, line: Option<LineId>, amount: u64) {
        self.whole = self.whole.saturating_add(amount);
        if let Some(line) = line {
            let sum = self.amounts.entry(line).or_default();
            *sum = sum.saturating_add(amount);
        }
    }

    /// The largest first.
    pub fn largest(&self) -> Vec<(LineId, u64)> {
        let mut all: Vec<_> = self
            .amounts
            .iter()
            .map(|(&line, &amount)| (line, amount))
            .collect();
        all.sort_by_key(|&(line, amount)| (Reverse(amount), line));
        all
    }

    pub fn main_line(&self, lines: &Lines) -> Option<String> {
        Some(lines.get(self.largest().first()?.0).line.clone())
    }

    /// Such as `a.py:3 (70%) and a.py:9 (30%)`. `None` if nothing has a line.
    pub fn describe(&self, lines: &Lines) -> Option<String> {
        let shares = self
            .largest()
            .into_iter()
            .map(|(line, amount)| (lines.short(line), share(amount, self.whole)));
        name_lines(shares)
    }
}

/// The first few of lines with their shares, which come largest first.
pub(crate) fn name_lines<'a>(lines: impl Iterator<Item = (&'a str, f64)>) -> Option<String> {
    let named = lines
        .take(3)
        .enumerate()
        .take_while(|&(rank, (_, part))| part >= if rank == 0 { 0.01 } else { 0.1 });
    let name = |(_, (line, part)): (_, (&str, f64))| match part {
        1.0.. => line.into(),
        _ => format!("{line} ({})", percent(part)),
    };
    let names: Vec<String> = named.map(name).collect();
    match &names[..] {
        [first @ .., last] if !first.is_empty() => Some(format!("{} and {last}", first.join(", "))),
        _ => names.into_iter().next(),
    }
}
