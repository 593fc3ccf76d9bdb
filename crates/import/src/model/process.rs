//! One process of one run, with everything that was recorded in it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::{
    Agent, Allocation, CodeObject, Counter, CounterValue, Dispatch, Gauge, Kernel, MemoryCopy,
    Region, Span, Strings,
};

#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Process {
    /// Tells it from every other process. Where the input has none, it is made from the content.
    pub guid: String,
    /// The file that it was read from, or the first of them.
    pub source: PathBuf,
    pub hostname: String,
    pub pid: u32,
    pub parent_pid: u32,
    /// Its place in a parallel job.
    pub rank: Option<u32>,
    /// How many ranks that job has, or 0 if the input does not say.
    pub job_size: u32,
    /// Tells that job from others in the same run.
    pub job_identity: u64,
    pub command: String,
    pub rocm_version: String,
    /// From the profiler's start to its end.
    pub lifetime: Span,
    /// It died or still ran, or part of its capture was lost.
    pub incomplete: bool,
    pub strings: Strings,

    pub agents: Vec<Agent>,
    pub code_objects: Vec<CodeObject>,
    pub kernels: Vec<Kernel>,
    pub counters: Vec<Counter>,
    /// By id, for those that the input names.
    pub thread_names: BTreeMap<u32, String>,
    pub queue_names: BTreeMap<u64, String>,
    pub stream_names: BTreeMap<u64, String>,

    pub dispatches: Vec<Dispatch>,
    /// Once reading is over, in the order of `dispatches`.
    pub counter_values: Vec<CounterValue>,
    pub regions: Vec<Region>,
    pub copies: Vec<MemoryCopy>,
    pub allocations: Vec<Allocation>,
    pub gauges: Vec<Gauge>,

    pub(crate) spelling: super::spelling::Spelling,
}

impl Process {
    pub fn is_simulated(&self) -> bool {
        self.agents.iter().any(Agent::is_simulated)
    }

    pub fn agent(&self, index: Option<u32>) -> Option<&Agent> {
        self.agents.get(index? as usize)
    }

    pub fn kernel(&self, dispatch: &Dispatch) -> &Kernel {
        &self.kernels[dispatch.kernel as usize]
    }

    pub fn kernel_name(&self, dispatch: &Dispatch) -> &str {
        &self.strings[self.kernel(dispatch).name]
    }

    /// The counters of the dispatch at `index`.
    pub fn values_of(&self, index: usize) -> &[CounterValue] {
        let values = &self.counter_values;
        let rest = &values[values.partition_point(|it| (it.dispatch as usize) < index)..];
        let is_its = |it: &&CounterValue| it.dispatch as usize == index;
        &rest[..rest.iter().take_while(is_its).count()]
    }

    pub fn is_marker(&self, region: &Region) -> bool {
        self.strings[region.category].starts_with("MARKER_")
    }

    /// The times of all dispatches, regions, copies and allocations.
    pub fn spans(&self) -> impl Iterator<Item = Span> {
        (self.dispatches.iter().filter_map(|it| it.span))
            .chain(self.regions.iter().map(|it| it.span))
            .chain(self.copies.iter().map(|it| it.span))
            .chain(self.allocations.iter().map(|it| it.span))
    }

    /// From the first start to the last end, gauges included. `None` if nothing has a time.
    pub fn extent(&self) -> Option<Span> {
        let readings = self
            .gauges
            .iter()
            .map(|it| Span::new(it.time_ns, it.time_ns));
        self.spans().chain(readings).reduce(Span::covering)
    }

    /// Removes the other dispatches, with their counter values.
    pub(crate) fn retain_dispatches(&mut self, mut keep: impl FnMut(&Dispatch) -> bool) {
        let mut next = 0..;
        let mut new_indices = Vec::with_capacity(self.dispatches.len());
        self.dispatches.retain(|dispatch| {
            let index = keep(dispatch).then(|| next.next()).flatten();
            new_indices.push(index);
            index.is_some()
        });
        self.counter_values.retain_mut(|value| {
            let index = new_indices[value.dispatch as usize];
            index.map(|index| value.dispatch = index).is_some()
        });
    }

    /// The index of the agent with this node id, which is added as a GPU if it is new.
    pub(crate) fn agent_with_node(&mut self, node_id: u32) -> u32 {
        let known = self.agents.iter().position(|it| it.node_id == node_id);
        known.unwrap_or_else(|| {
            self.agents.push(Agent {
                node_id,
                logical_index: node_id,
                type_index: node_id,
                ..Agent::default()
            });
            self.agents.len() - 1
        }) as u32
    }
}
