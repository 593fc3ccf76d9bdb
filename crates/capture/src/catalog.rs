//! What dispatches refer to by id.

use std::collections::BTreeMap;

use crate::stacks::Stacks;
use crate::tracing::{Function, Totals};
use crate::{
    Agent, CodeObject, CounterSet, CounterValues, Dispatch, Kernel, Process, Queue, Record,
    Uncounted,
};

/// A record always precedes the dispatches that name it, but damage can remove it.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Catalog {
    pub process: Process,
    /// By node id.
    pub agents: BTreeMap<u32, Agent>,
    pub queues: BTreeMap<u32, Queue>,
    pub code_objects: BTreeMap<u32, CodeObject>,
    pub kernels: BTreeMap<u32, Kernel>,
    pub counter_sets: BTreeMap<u32, CounterSet>,
    /// The last that were read, which stand right before their dispatch.
    pub counter_values: Option<CounterValues>,
    /// By cause.
    pub uncounted: BTreeMap<String, Uncounted>,
    pub functions: BTreeMap<u32, Function>,
    pub thread_names: BTreeMap<u32, String>,
    pub stacks: Stacks,
    pub tracing: Totals,
    pub notices: Vec<String>,
    /// Whether a notice says that kernels ran without being counted.
    pub has_gap: bool,
}

impl Catalog {
    /// What the dispatch that is being visited counted, if anything.
    pub fn counters_of(&self, dispatch: &Dispatch) -> Option<(&CounterSet, &[f64])> {
        let counted = self.counter_values.as_ref();
        let counted = counted.filter(|values| values.dispatch_id == dispatch.id)?;
        Some((self.counter_sets.get(&counted.set_id)?, &counted.values))
    }

    /// Takes in `record`. False if it is already here, or is not of a kind kept here.
    pub fn add(&mut self, record: Record) -> bool {
        match record {
            Record::Process(new) => std::mem::replace(&mut self.process, new) != self.process,
            Record::Agent(new) => self.agents.insert(new.node_id, new).is_none(),
            Record::Queue(new) => self.queues.insert(new.id, new).is_none(),
            Record::CodeObject(new) => self.code_objects.insert(new.id, new).is_none(),
            Record::Kernel(new) => self.kernels.insert(new.id, new).is_none(),
            Record::CounterSet(new) => self.counter_sets.insert(new.id, new).is_none(),
            Record::CounterValues(new) => {
                self.counter_values = Some(new);
                true
            }
            Record::Uncounted(new) => {
                self.uncounted.insert(new.cause.clone(), new.clone()) != Some(new)
            }
            Record::Function(new) => self.functions.insert(new.id, new).is_none(),
            Record::ThreadName(new) => self.thread_names.insert(new.thread_id, new.name).is_none(),
            Record::Totals(new) => std::mem::replace(&mut self.tracing, new) != self.tracing,
            Record::Notice(new) if !self.notices.contains(&new.text) => {
                self.has_gap |= new.is_gap;
                self.notices.push(new.text);
                true
            }
            other => self.stacks.add(other),
        }
    }
}
