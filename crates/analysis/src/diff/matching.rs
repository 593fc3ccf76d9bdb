//! Decides which calls of the base are compared with which of the new runs.
//!
//! One kernel can take a thousand times as long with another grid, so a shape that most runs of
//! both sides have is compared by itself. The rest are compared together, which also matches a
//! kernel whose launch was retuned.

use std::collections::BTreeSet;

use super::estimate::Typical;
use super::run::{ComparedCalls, LaunchSize};
use super::{Run, Shape, Unmatched};
use crate::durations::Durations;

pub(super) struct Row<'a> {
    pub name: &'a str,
    pub shape: Option<Shape>,
    pub base: Part<'a>,
    pub new: Part<'a>,
}

/// For each run of a side, the calls that belong to a row.
pub(super) struct Part<'a>(pub Vec<Vec<&'a ComparedCalls>>);

pub(super) fn rows<'a>(base: &[&'a Run], new: &[&'a Run]) -> Vec<Row<'a>> {
    let runs = || base.iter().chain(new);
    let mut rows = Vec::new();
    for name in runs()
        .flat_map(|run| run.kernels.keys())
        .collect::<BTreeSet<_>>()
    {
        let shapes = runs().filter_map(|run| run.kernels.get(name));
        let launches: BTreeSet<_> = shapes.flat_map(|shapes| shapes.keys().copied()).collect();
        let shown = runs().rev().find_map(|run| run.names.get(name));
        let row = |shape, launches: &[LaunchSize]| Row {
            name: shown.unwrap_or(name),
            shape,
            base: Part::of(base, name, launches),
            new: Part::of(new, name, launches),
        };
        let (first, mut others) = (rows.len(), Vec::new());
        for launch @ (grid, workgroup) in launches {
            let own = row(Some(Shape::One { grid, workgroup }), &[launch]);
            if own.base.is_in_most_runs() && own.new.is_in_most_runs() {
                rows.push(own)
            } else {
                others.push(launch)
            }
        }
        match others[..] {
            [] => {}
            [(grid, workgroup)] => rows.push(row(Some(Shape::One { grid, workgroup }), &others)),
            _ => rows.push(row(Some(Shape::Others), &others)),
        }
        if let [only] = &mut rows[first..] {
            only.shape = None;
        }
    }
    rows
}

impl<'a> Part<'a> {
    fn of(side: &[&'a Run], name: &str, launches: &[LaunchSize]) -> Self {
        let calls = |run: &&'a Run| {
            let shapes = run.kernels.get(name);
            launches
                .iter()
                .filter_map(|launch| shapes?.get(launch))
                .collect()
        };
        Self(side.iter().map(calls).collect())
    }

    pub fn is_absent(&self) -> bool {
        self.0.iter().all(Vec::is_empty)
    }

    fn is_in_most_runs(&self) -> bool {
        2 * self.0.iter().filter(|calls| !calls.is_empty()).count() > self.0.len()
    }

    /// Each run that has times, with its place on its side.
    pub fn typicals(&self, trims: bool) -> (Vec<usize>, Vec<Typical>) {
        let typical = |(run, calls): (usize, &Vec<&ComparedCalls>)| {
            let mut durations = Durations::default();
            calls
                .iter()
                .for_each(|calls| durations.merge(&calls.durations));
            let typical = if trims {
                Typical::of(&durations)
            } else {
                Typical::mean(&durations)
            };
            Some((run, typical?))
        };
        self.0.iter().enumerate().filter_map(typical).unzip()
    }

    /// In an average run.
    fn mean(&self, value: impl Fn(&ComparedCalls) -> f64) -> f64 {
        let values = self.0.iter().flatten().map(|calls| value(calls));
        values.fold(0.0, |sum, it| sum + it) / self.0.len() as f64
    }

    pub fn total_ns(&self) -> f64 {
        self.mean(|calls| calls.durations.timed().ns as f64)
    }

    pub fn unmatched(&self, row: &Row) -> Unmatched {
        Unmatched {
            name: row.name.to_owned(),
            shape: row.shape,
            calls: self.mean(|calls| calls.durations.calls() as f64),
            total_ns: self.total_ns(),
        }
    }
}
