//! Decides which calls of the base are compared with which of the new runs.
//!
//! One kernel can take a thousand times as long with another grid, so a shape that most runs of
//! both sides have is compared by itself. The rest are compared together, which also matches a
//! kernel whose launch was retuned.

use std::collections::{BTreeMap, BTreeSet};

use super::estimate::Typical;
use super::run::{ComparedCalls, LaunchSize};
use super::{Run, Shape, Unmatched, pairing};
use crate::durations::Durations;
use crate::short_names::short_names;

pub(super) struct Row<'a> {
    pub name: &'a str,
    pub base_name: &'a str,
    pub short_name: String,
    pub shape: Option<Shape>,
    /// Of the time of all kernels, on the side where that is more.
    pub share: f64,
    pub base: Part<'a>,
    pub new: Part<'a>,
}

/// For each run of a side, the calls that belong to a row.
pub(super) struct Part<'a>(pub Vec<Vec<&'a ComparedCalls>>);

pub(super) fn rows<'a>(base: &[&'a Run], new: &[&'a Run]) -> Vec<Row<'a>> {
    let [base_keys, new_keys] = [base, new].map(|side| {
        let keys = side.iter().flat_map(|run| run.kernels.keys());
        keys.map(String::as_str).collect::<BTreeSet<_>>()
    });
    // For the key of each kernel, that which it has in the base.
    let mut keys: BTreeMap<_, _> = base_keys.union(&new_keys).map(|&key| (key, key)).collect();
    for (key, base_key) in pairing::pairs(&base_keys, &new_keys) {
        keys.remove(base_key);
        keys.insert(key, base_key);
    }
    let shown = |key: &'a str| {
        let mut runs = base.iter().chain(new).rev();
        runs.find_map(|run| run.names.get(key))
            .map_or(key, String::as_str)
    };
    let names: Vec<_> = keys.keys().map(|key| shown(key)).collect();
    let [base_ns, new_ns] = [base, new].map(|side| {
        let all = Part(side.iter().map(|run| run.calls().collect()).collect());
        all.total_ns().max(1.0)
    });

    let mut rows = Vec::new();
    for ((key, base_key), short_name) in keys.into_iter().zip(short_names(&names)) {
        let base_shapes = base.iter().filter_map(|run| run.kernels.get(base_key));
        let shapes = base_shapes.chain(new.iter().filter_map(|run| run.kernels.get(key)));
        let launches: BTreeSet<_> = shapes.flat_map(|shapes| shapes.keys().copied()).collect();
        let row = |shape, launches: &[LaunchSize]| {
            let (base, new) = (
                Part::of(base, base_key, launches),
                Part::of(new, key, launches),
            );
            Row {
                name: shown(key),
                base_name: shown(base_key),
                short_name: short_name.clone(),
                shape,
                share: f64::max(base.total_ns() / base_ns, new.total_ns() / new_ns),
                base,
                new,
            }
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
        values.fold(0.0, |sum, value| sum + value) / self.0.len() as f64
    }

    pub fn total_ns(&self) -> f64 {
        self.mean(|calls| calls.durations.timed().ns as f64)
    }

    pub fn unmatched(&self, row: &Row) -> Unmatched {
        Unmatched {
            name: row.name.to_owned(),
            short_name: row.short_name.clone(),
            shape: row.shape,
            share: row.share,
            calls: self.mean(|calls| calls.durations.calls() as f64),
            total_ns: self.total_ns(),
        }
    }
}
