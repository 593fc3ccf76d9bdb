//! Sorts the rows of one run's files into processes. Some rows name theirs by guid or pid, some
//! only name a thread, and some nothing at all.

use std::path::Path;

use hsaprof_model::{Agent, Allocation, Context, Outcome, Process, Result, Span};
use indexmap::IndexMap;
use rustc_hash::FxHashMap;

use super::agents::{Label, Numbering};
use super::counted::Counted;
use crate::csv::{Header, Row};
use crate::reader::{Emitter, Readers};

pub(crate) struct RunTables<'a> {
    pub(crate) context: Context,
    pub(super) parts: Vec<Part<'a>>,
    by_guid: FxHashMap<String, usize>,
    by_pid: FxHashMap<u32, usize>,
    by_thread: FxHashMap<u32, usize>,
    /// What the last row said of its process and thread, and the number of that process.
    last_owner: Option<(Vec<u8>, u32, u32, usize)>,
    /// For rows that name no process, when the run has none or several.
    fallback_pid: u32,
    /// By guid, which is empty for a list that names no process.
    pub(super) agents: IndexMap<String, Vec<Agent>>,
    /// The ways in which rows are known to refer to agents.
    pub(super) labels: Vec<Label>,
    pub(super) counted: Counted,
    /// The kernel of each dispatch, by the number of its process and its id. Only a run with PC
    /// samples keeps this.
    pub(super) kernels_of_dispatches: Option<FxHashMap<(usize, u64), u32>>,
    /// Rows of another process that went to the only one there can be.
    pub(super) foreign_rows: Option<u64>,
}

/// A process being filled.
pub(crate) struct Part<'a> {
    pub(crate) out: Emitter<'a>,
    pub(crate) has_reals: bool,
    /// How many dispatches it has been given.
    pub(crate) dispatches: u64,
    pub(super) is_pid_guessed: bool,
    pub(super) numbering: Numbering,
    /// Rows of scratch memory, which wait for their twins among the allocations.
    pub(super) scratch: IndexMap<Span, Vec<Allocation>>,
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

impl<'a> RunTables<'a> {
    pub(crate) fn new(fallback_pid: u32, context: &Context) -> Self {
        Self {
            context: context.clone(),
            parts: Vec::new(),
            by_guid: FxHashMap::default(),
            by_pid: FxHashMap::default(),
            by_thread: FxHashMap::default(),
            last_owner: None,
            fallback_pid,
            agents: IndexMap::new(),
            labels: Vec::new(),
            counted: Counted::default(),
            kernels_of_dispatches: None,
            foreign_rows: None,
        }
    }

    /// The number of the row's process, and its thread.
    #[inline]
    pub(super) fn owner(&mut self, row: &Row, columns: &Owner) -> Result<(usize, u32)> {
        let pid = row.integer_or_zero(columns.pid)?;
        let thread = row.integer_or_zero(columns.thread)?;
        let guid = columns.guid.map_or(&[][..], |column| row.bytes(column));
        if let Some((last_guid, last_pid, last_thread, index)) = &self.last_owner
            && (*last_pid, *last_thread, &last_guid[..]) == (pid, thread, guid)
        {
            return Ok((*index, thread));
        }
        let text = columns.guid.map(|column| row.text(column));
        let index = self.find(&text.unwrap_or_default(), pid, thread, row.path());
        self.last_owner = Some((guid.into(), pid, thread, index));
        Ok((index, thread))
    }

    /// The number of a process, which is added if it is new. Empty or zero stands for unknown.
    pub(crate) fn find(&mut self, guid: &str, pid: u32, thread: u32, path: &Path) -> usize {
        let known = match (guid, pid) {
            ("", 0) => self
                .by_thread
                .get(&thread)
                .copied()
                .or((self.parts.len() == 1).then_some(0))
                .or(self.by_pid.get(&self.fallback_pid).copied()),
            ("", _) => self.by_pid.get(&pid).copied(),
            _ => self.by_guid.get(guid).copied(),
        };
        if let (None, Some(foreign_rows)) = (known, &mut self.foreign_rows) {
            *foreign_rows += 1;
            return 0;
        }
        let index = known.unwrap_or_else(|| {
            let process = Process {
                guid: guid.into(),
                source: path.into(),
                pid: if pid == 0 { self.fallback_pid } else { pid },
                ..Process::default()
            };
            self.add_part(guid, Emitter::spool(process, &self.context))
        });
        let part = &mut self.parts[index];
        if pid != 0 && std::mem::take(&mut part.is_pid_guessed) {
            part.out.catalog.process.pid = pid;
        }
        if pid != 0 && thread != 0 {
            self.by_thread.insert(thread, index);
        }
        index
    }

    pub(super) fn add_part(&mut self, guid: &str, mut out: Emitter<'a>) -> usize {
        let agents = self.agents.get(guid).or(self.agents.get(""));
        out.catalog.agents = agents.cloned().unwrap_or_default();
        self.by_guid.insert(guid.into(), self.parts.len());
        self.by_pid
            .insert(out.catalog.process.pid, self.parts.len());
        self.parts.push(Part {
            numbering: Numbering::fitting(&self.labels, &out.catalog.agents),
            out,
            has_reals: false,
            dispatches: 0,
            is_pid_guessed: true,
            scratch: IndexMap::new(),
        });
        self.parts.len() - 1
    }

    pub(crate) fn part(&mut self, index: usize) -> &mut Part<'a> {
        &mut self.parts[index]
    }

    /// Passes on the records that were held back for their twins.
    pub(crate) fn flush(&mut self) -> Result<()> {
        std::mem::take(&mut self.counted).finish(&mut self.parts, &self.context)?;
        for part in &mut self.parts {
            for allocation in std::mem::take(&mut part.scratch).into_values().flatten() {
                part.out.push(allocation)?;
            }
        }
        Ok(())
    }

    pub(crate) fn into_readers(mut self) -> Result<Readers> {
        self.flush()?;
        let reader = |part: Part| {
            let outcome = Outcome {
                has_only_integer_counters: !part.has_reals,
                ..Outcome::default()
            };
            let mut reader = part.out.into_reader(outcome)?;
            reader.is_pid_guessed = part.is_pid_guessed;
            Ok(reader as _)
        };
        self.parts.into_iter().map(reader).collect()
    }
}

impl Part<'_> {
    #[inline]
    pub(super) fn agent_in(&mut self, row: &Row, column: Option<usize>) -> Result<Option<u32>> {
        let label = column
            .map(|column| Label::read(row, column))
            .transpose()?
            .flatten();
        Ok(label.map(|label| self.numbering.agent(label, &mut self.out.catalog.agents)))
    }

    pub(crate) fn agent_at_node(&mut self, node_id: u32) -> u32 {
        self.numbering
            .agent(Label::Node(node_id), &mut self.out.catalog.agents)
    }
}
