//! Finds each dispatch again in the other passes, and orders the rows.

use std::ops::Range;

use indexmap::IndexSet;
use rayon::prelude::*;
use rustc_hash::FxBuildHasher;

use super::passes::{Member, Passes};
use hsaprof_trace::CounterValue;

/// Bare numbers sort before text.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum AgentName<'a> {
    Number(u64),
    Text(&'a str),
}

/// With its id, what tells a dispatch, in the order of the columns. The queue is not part of it:
/// its number is an address in some versions, and differs from pass to pass.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Shape<'a> {
    pub agent: AgentName<'a>,
    pub grid: u64,
    pub name: &'a str,
    pub lds: Option<u32>,
    pub sgprs: Option<u32>,
    pub scratch: Option<u32>,
    pub vgprs: Option<u32>,
    pub workgroup: u64,
}

/// A dispatch with counters, in one pass.
#[derive(Clone, Copy)]
pub(super) struct Entry<'a> {
    pub id: u64,
    /// An index into `shapes`.
    pub shape: u32,
    /// How many dispatches of the same pass with this id and shape come before it.
    pub occurrence: u32,
    /// An index into the members.
    pub member: u32,
    pub queue: u64,
    pub values: &'a [CounterValue],
}

pub(super) struct Table<'a> {
    pub passes: &'a Passes<'a>,
    pub shapes: Vec<Shape<'a>>,
    pub entries: Vec<Entry<'a>>,
    /// The entries of each row, the earliest pass first.
    pub rows: Vec<Range<usize>>,
}

pub(super) fn join<'a>(passes: &'a Passes<'a>) -> Table<'a> {
    let mut shapes = IndexSet::<_, FxBuildHasher>::default();
    let mut entries = Vec::new();
    for (
        member,
        Member {
            process, agents, ..
        },
    ) in (0..).zip(&passes.members)
    {
        let name = |text: &'a String| {
            text.parse()
                .map_or(AgentName::Text(text), AgentName::Number)
        };
        let agents: Vec<_> = agents.iter().map(name).collect();
        for values in process
            .counter_values
            .chunk_by(|a, b| a.dispatch == b.dispatch)
        {
            let dispatch = &process.dispatches[values[0].dispatch as usize];
            let kernel = process.kernel(dispatch);
            let shape = Shape {
                agent: dispatch
                    .agent
                    .map_or(AgentName::Text(""), |it| agents[it as usize]),
                grid: dispatch.grid_items(),
                name: &process.strings[kernel.name],
                lds: dispatch.lds_size,
                sgprs: kernel.sgprs,
                scratch: dispatch.scratch_size,
                vgprs: kernel.arch_vgprs,
                workgroup: dispatch.workgroup_items(),
            };
            entries.push(Entry {
                id: dispatch.id,
                shape: shapes.insert_full(shape).0 as u32,
                occurrence: 0,
                member,
                queue: dispatch.queue_id,
                values,
            });
        }
    }

    entries.par_sort_by_key(|it| (it.id, it.shape));
    let pass = |entry: &Entry| passes.members[entry.member as usize].pass;
    let mut seen = vec![0; passes.count];
    let mut rows = Vec::new();
    let mut start = 0;
    for alike in entries.chunk_by_mut(|a, b| (a.id, a.shape) == (b.id, b.shape)) {
        alike.iter().for_each(|entry| seen[pass(entry)] = 0);
        for entry in alike.iter_mut() {
            entry.occurrence = seen[pass(entry)];
            seen[pass(entry)] += 1;
        }
        alike.sort_by_key(|entry| entry.occurrence);
        for row in alike.chunk_by(|a, b| a.occurrence == b.occurrence) {
            rows.push(start..start + row.len());
            start += row.len();
        }
    }

    let shapes = Vec::from_iter(shapes);
    let id = |row: &Range<usize>| entries[row.start].id;
    for same_id in rows.chunk_by_mut(|a, b| id(a) == id(b)) {
        same_id.sort_by_key(|row| {
            let entry = &entries[row.start];
            let shape = &shapes[entry.shape as usize];
            (
                shape.agent,
                shape.grid,
                shape.name,
                shape.lds,
                entry.queue,
                shape,
            )
        });
    }
    Table {
        passes,
        shapes,
        entries,
        rows,
    }
}
