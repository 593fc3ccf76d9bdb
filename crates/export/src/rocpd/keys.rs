//! The ids of the rows that events refer to. Events are written first, and note here what they
//! use. Where it can, a row gets the id that rocprofv3 would give it.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use hsaprof_model::{Catalog, Process, ScopeId, Strings, Text, guid};
use rustc_hash::FxHashMap;
use serde_json::{Map, Value};

use super::table::Bits;
use crate::ids::UniqueIds;

/// The ids of gauges start above those of any counter.
const FIRST_GAUGE: usize = 1 << 30;

#[derive(Default)]
pub(super) struct Keys {
    pub(super) machine: String,
    pub(super) node: u32,
    pub(super) pid: u32,
    /// The id of a row is its index plus 1.
    pub(super) strings: Strings,
    /// By the index of a text in the catalog.
    string_ids: Vec<usize>,
    pub(super) agents: Vec<u64>,
    /// Stands in for none, once that is needed.
    pub(super) unknown_agent: Option<u64>,
    agent_ids: UniqueIds,
    pub(super) kernels: Vec<u64>,
    kernel_ids: UniqueIds,
    /// For each counter, the first agent that counted it.
    pub(super) counter_agents: Vec<Option<u32>>,
    pub(super) gauges: BTreeMap<Text, usize>,
    pub(super) threads: BTreeSet<u32>,
    pub(super) queues: BTreeSet<u64>,
    pub(super) streams: BTreeSet<u64>,
    /// What [`Self::stack`] gives.
    stacks: FxHashMap<Option<ScopeId>, Rc<str>>,
}

impl Keys {
    pub(super) fn new(process: &Process) -> Self {
        let machine = guid::derive(&process.hostname).replace('-', "");
        Self {
            node: u32::from_str_radix(&machine[..7], 16).unwrap_or(0),
            machine,
            pid: process.pid,
            queues: BTreeSet::from([0]),
            streams: BTreeSet::from([0]),
            ..Self::default()
        }
    }

    /// Gives ids to what the catalog has gained.
    pub(super) fn update(&mut self, catalog: &Catalog) {
        for text in catalog.strings.iter().skip(self.string_ids.len()) {
            let id = self.string(text);
            self.string_ids.push(id);
        }
        for agent in &catalog.agents[self.agents.len()..] {
            self.agents.push(self.agent_ids.take(agent.node_id.into()));
        }
        for kernel in &catalog.kernels[self.kernels.len()..] {
            self.kernels.push(self.kernel_ids.take(kernel.id));
        }
        self.counter_agents.resize(catalog.counters.len(), None);
    }

    pub(super) fn text(&self, text: Text) -> usize {
        self.string_ids[text.index()]
    }

    pub(super) fn string(&mut self, text: &str) -> usize {
        self.strings.intern(text).index() + 1
    }

    /// The `extdata` of a row with this stack, which rocpd has no columns for. It has ids of strings.
    pub(super) fn stack(&mut self, catalog: &Catalog, stack: Option<ScopeId>) -> Rc<str> {
        if let Some(json) = self.stacks.get(&stack) {
            return json.clone();
        }
        let texts = [
            ("line_id", catalog.line(stack)),
            ("function_id", catalog.function(stack)),
            (
                "operator_id",
                catalog.operator(stack, None).map(String::from),
            ),
            (
                "call_stack_id",
                stack.map(|stack| catalog.stack_text(stack)),
            ),
        ];
        let ids = texts
            .into_iter()
            .filter_map(|(key, text)| Some((key.into(), self.string(&text?).into())));
        let json: Rc<str> = Value::from(ids.collect::<Map<_, _>>()).to_string().into();
        self.stacks.insert(stack, json.clone());
        json
    }

    pub(super) fn agent(&self, index: Option<u32>) -> Option<Bits> {
        Some(Bits(self.agents[index? as usize]))
    }

    /// For a column without which AMD's views would hide the row.
    pub(super) fn agent_or_unknown(&mut self, index: Option<u32>) -> Bits {
        self.agent(index).unwrap_or_else(|| {
            let above = self.agents.iter().max().map_or(0, |last| last + 1);
            Bits(
                *self
                    .unknown_agent
                    .get_or_insert_with(|| self.agent_ids.take(above)),
            )
        })
    }

    pub(super) fn gauge(&mut self, name: Text) -> usize {
        let next = FIRST_GAUGE + self.gauges.len();
        *self.gauges.entry(name).or_insert(next)
    }

    pub(super) fn note_place(&mut self, thread: u32, queue: Option<u64>, stream: Option<u64>) {
        self.threads.insert(thread);
        self.queues.extend(queue);
        self.streams.extend(stream);
    }
}
