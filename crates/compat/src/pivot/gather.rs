//! Collects the dispatches that have counters, in the order of their ids.

use std::collections::BTreeSet;

use hsaprof_model::{
    Agent, AgentIndex, Catalog, CounterValue, Kernel, Needs, Outcome, Process, Record, Result,
    Sink, Sorter, Strings,
};
use serde::{Deserialize, Serialize};

const SORT_BYTES: usize = 32 << 20;

pub(super) struct Gathered {
    /// In the order of the stream.
    pub members: Vec<Member>,
    /// Those of all members' kernels.
    pub names: Strings,
    /// By the id of the dispatch.
    pub entries: Sorter<u64, Entry>,
    pub count: u64,
    /// How many dispatches of this process have each of its counters, and how many have any.
    uses: Vec<u64>,
    dispatches: u64,
}

/// A process with counters.
pub(super) struct Member {
    pub process: Process,
    /// As its input wrote them.
    pub agents: Vec<String>,
    /// Their `name` is in [`Gathered::names`].
    pub kernels: Vec<Kernel>,
    pub counters: Vec<String>,
    /// Those that have values. A database lists every counter that the GPU has.
    pub measured: BTreeSet<String>,
    /// Whether each of its dispatches has all of those.
    pub has_no_gap: bool,
    pub has_only_integers: bool,
}

/// A dispatch in one pass.
#[derive(Serialize, Deserialize)]
pub(super) struct Entry {
    /// An index into the members, whose lists the other indices are into.
    pub member: usize,
    pub agent: Option<u32>,
    pub kernel: u32,
    pub grid: u64,
    pub workgroup: u64,
    pub lds: Option<u32>,
    pub scratch: Option<u32>,
    pub queue: u64,
    pub values: Vec<CounterValue>,
}

impl Gathered {
    pub fn new() -> Self {
        Self {
            members: Vec::new(),
            names: Strings::default(),
            entries: Sorter::new(SORT_BYTES),
            count: 0,
            uses: Vec::new(),
            dispatches: 0,
        }
    }
}

impl Sink for Gathered {
    fn needs(&self) -> Needs {
        Needs::LEAST
    }

    fn batch(&mut self, catalog: &Catalog, records: &[Record]) -> Result<()> {
        self.uses.resize(catalog.counters.len(), 0);
        let dispatches = records.iter().filter_map(Record::as_dispatch);
        for dispatch in dispatches.filter(|dispatch| !dispatch.counters.is_empty()) {
            self.dispatches += 1;
            for value in &dispatch.counters {
                self.uses[value.counter as usize] += 1;
            }
            let entry = Entry {
                member: self.members.len(),
                agent: dispatch.agent,
                kernel: dispatch.kernel,
                grid: dispatch.grid_items(),
                workgroup: dispatch.workgroup_items(),
                lds: dispatch.lds_size,
                scratch: dispatch.scratch_size,
                queue: dispatch.queue_id,
                values: dispatch.counters.clone(),
            };
            self.entries.push(dispatch.id, &entry)?;
        }
        Ok(())
    }

    fn end_process(&mut self, catalog: &Catalog, outcome: &Outcome) -> Result<()> {
        let (uses, dispatches) = (
            std::mem::take(&mut self.uses),
            std::mem::take(&mut self.dispatches),
        );
        if dispatches == 0 {
            return Ok(());
        }
        self.count += dispatches;
        let agent_name = |agent: &Agent| match &*agent.spelling {
            "" => agent.label(AgentIndex::Relative),
            spelling => spelling.into(),
        };
        let with_shared_name = |kernel: &Kernel| Kernel {
            name: self.names.intern(&catalog.strings[kernel.name]),
            ..*kernel
        };
        let counters: Vec<_> = catalog
            .counters
            .iter()
            .map(|counter| counter.name.clone())
            .collect();
        let measured = counters.iter().zip(&uses).filter(|&(_, &uses)| uses > 0);
        self.members.push(Member {
            process: catalog.process.clone(),
            agents: catalog.agents.iter().map(agent_name).collect(),
            kernels: catalog.kernels.iter().map(with_shared_name).collect(),
            measured: measured.map(|(name, _)| name.clone()).collect(),
            counters,
            has_no_gap: uses.iter().all(|&uses| uses == 0 || uses == dispatches),
            has_only_integers: outcome.has_only_integer_counters,
        });
        Ok(())
    }
}
