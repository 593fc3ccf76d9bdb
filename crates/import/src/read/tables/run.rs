//! Sorts the rows of one run's files into processes. Some rows name theirs by guid or pid, some
//! only name a thread, and some nothing at all.

use std::ops::{Deref, DerefMut};
use std::path::Path;

use indexmap::IndexSet;
use rustc_hash::FxHashMap;

use super::agents::{self, Label};
use crate::csv::{Header, Row};
use crate::read::Builder;
use crate::{Agent, Context, Place, Process, Result};

pub(in crate::read) struct Run {
    parts: Vec<Part>,
    by_guid: FxHashMap<String, usize>,
    by_pid: FxHashMap<u32, usize>,
    by_thread: FxHashMap<u32, usize>,
    /// For rows that name no process, when the run has none or several.
    fallback_pid: u32,
    /// From a list of agents that names no process.
    pub(super) agents: Vec<Agent>,
}

/// A process being filled. Until it is finished, its records' agents are indices into `labels`.
#[derive(Default)]
pub(in crate::read) struct Part {
    builder: Builder,
    labels: IndexSet<Label>,
    /// The dispatches that rows of counters have made and no row of a kernel trace has claimed.
    pub(super) counted: FxHashMap<(u64, Option<u32>), u32>,
    pub has_reals: bool,
}

/// The columns that can tell whose a row is.
pub(super) struct Owner {
    pub guid: Option<usize>,
    pub pid: Option<usize>,
    pub thread: Option<usize>,
}

impl Owner {
    pub fn new(header: &Header) -> Self {
        Self {
            guid: header.find("Guid"),
            pid: header.find_any(&["Process_Id", "PID"]),
            thread: header.find_any(&["Thread_Id", "TID"]),
        }
    }
}

impl Run {
    pub fn new(fallback_pid: u32) -> Self {
        Self {
            parts: Vec::new(),
            by_guid: FxHashMap::default(),
            by_pid: FxHashMap::default(),
            by_thread: FxHashMap::default(),
            fallback_pid,
            agents: Vec::new(),
        }
    }

    /// The number of the row's process, and its thread.
    pub(super) fn owner(&mut self, row: &Row, columns: &Owner) -> Result<(usize, u32)> {
        let pid = row.integer_or_zero(columns.pid)?;
        let thread = row.integer_or_zero(columns.thread)?;
        let guid = columns.guid.map(|column| row.text(column));
        Ok((
            self.find(&guid.unwrap_or_default(), pid, thread, row.path()),
            thread,
        ))
    }

    /// The number of a process, which is added if it is new. Empty or zero stands for unknown.
    pub fn find(&mut self, guid: &str, pid: u32, thread: u32, path: &Path) -> usize {
        let known = match (guid, pid) {
            ("", 0) => (self.by_thread.get(&thread).copied())
                .or((self.parts.len() == 1).then_some(0))
                .or(self.by_pid.get(&self.fallback_pid).copied()),
            ("", _) => self.by_pid.get(&pid).copied(),
            _ => self.by_guid.get(guid).copied(),
        };
        let index = known.unwrap_or_else(|| {
            let mut part = Part::default();
            (part.guid, part.source) = (guid.to_owned(), path.to_owned());
            part.pid = if pid == 0 { self.fallback_pid } else { pid };
            part.spelling.is_pid_guessed = true;
            self.by_guid.insert(guid.to_owned(), self.parts.len());
            self.by_pid.insert(part.pid, self.parts.len());
            self.parts.push(part);
            self.parts.len() - 1
        });
        if pid != 0 {
            let part = &mut self.parts[index];
            if std::mem::take(&mut part.spelling.is_pid_guessed) {
                part.pid = pid;
            }
        }
        if pid != 0 && thread != 0 {
            self.by_thread.insert(thread, index);
        }
        index
    }

    pub fn part(&mut self, index: usize) -> &mut Part {
        &mut self.parts[index]
    }

    pub(super) fn is_empty(&self) -> bool {
        self.parts.is_empty()
    }

    pub fn finish(self, context: &Context) -> Vec<Process> {
        let finish = |part: Part| {
            let mut process = part.builder.finish();
            process.spelling.has_only_integers = !part.has_reals;
            process.agents.extend_from_slice(&self.agents);
            agents::resolve(&mut process, &part.labels);
            if let repeats @ 1.. = add_up_instances(&mut process) {
                let cause = format!(
                    "{repeats} values repeat a counter of their dispatch, and were added to it \
                     as instances"
                );
                context.warn(&process.source, Place::Whole, cause);
            }
            process
        };
        self.parts.into_iter().map(finish).collect()
    }
}

impl Part {
    /// What a record holds as its agent for now.
    pub(super) fn agent_in(&mut self, row: &Row, column: Option<usize>) -> Result<Option<u32>> {
        let label = column.map(|column| Label::read(row, column)).transpose()?;
        Ok(label
            .flatten()
            .map(|it| self.labels.insert_full(it).0 as u32))
    }

    /// The same for a node id.
    pub fn agent_at_node(&mut self, node_id: u32) -> u32 {
        self.labels.insert_full(Label::Node(node_id)).0 as u32
    }
}

impl Deref for Part {
    type Target = Builder;

    fn deref(&self) -> &Builder {
        &self.builder
    }
}

impl DerefMut for Part {
    fn deref_mut(&mut self) -> &mut Builder {
        &mut self.builder
    }
}

/// Leaves one value per dispatch and counter, and returns how many were added to another.
pub(in crate::read) fn add_up_instances(process: &mut Process) -> usize {
    let values = &mut process.counter_values;
    if !values.is_sorted_by_key(|value| value.dispatch) {
        values.sort_by_key(|value| value.dispatch);
    }
    // For each counter, where its latest value is.
    let mut latest = vec![None::<usize>; process.counters.len()];
    let mut kept = 0;
    for at in 0..values.len() {
        let value = values[at];
        match latest[value.counter as usize] {
            Some(first) if values[first].dispatch == value.dispatch => {
                values[first].value += value.value;
                let id = process.dispatches[value.dispatch as usize].id;
                process.spelling.long_integers.remove(&(id, value.counter));
            }
            _ => {
                (values[kept], latest[value.counter as usize]) = (value, Some(kept));
                kept += 1;
            }
        }
    }
    values.drain(kept..).count()
}
