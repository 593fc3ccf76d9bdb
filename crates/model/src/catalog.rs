//! All that the records of one process refer to.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::{
    Agent, AgentKind, CodeObject, Counter, Dispatch, Kernel, KernelCode, Process, Region,
    ScopeKind, Scopes, Strings, kernel_display_name,
};

/// Records name its entries by index. It grows with the number of distinct things, never with the
/// number of records.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Catalog {
    pub process: Process,
    pub strings: Strings,
    pub agents: Vec<Agent>,
    pub code_objects: Vec<CodeObject>,
    /// Add to it with [`Self::add_kernel`]. Several may have one name, such as one for each GPU.
    pub kernels: Vec<Kernel>,
    /// What the code objects say of some of them.
    pub code: Vec<KernelCode>,
    pub counters: Vec<Counter>,
    pub scopes: Scopes,
    /// By id, for those that the input names. A name may arrive after the records that use it.
    pub thread_names: BTreeMap<u32, String>,
    pub queue_names: BTreeMap<u64, String>,
    pub stream_names: BTreeMap<u64, String>,
    kernel_indices: FxHashMap<Kernel, u32>,
    counter_indices: FxHashMap<Box<str>, u32>,
}

impl Catalog {
    pub fn new(process: Process) -> Self {
        Self {
            process,
            ..Self::default()
        }
    }

    /// Whether the records come from the simulated GPU.
    pub fn is_simulated(&self) -> bool {
        self.agents.iter().any(Agent::is_simulated)
    }

    pub fn agent(&self, index: Option<u32>) -> Option<&Agent> {
        self.agents.get(index? as usize)
    }

    pub fn gpus(&self) -> impl Iterator<Item = &Agent> {
        let agents = self.agents.iter();
        agents.filter(|agent| agent.kind == AgentKind::Gpu)
    }

    pub fn kernel(&self, dispatch: &Dispatch) -> &Kernel {
        &self.kernels[dispatch.kernel as usize]
    }

    /// The kernel's [display name](Kernel::display_name).
    pub fn kernel_name(&self, dispatch: &Dispatch) -> &str {
        &self.strings[self.kernel(dispatch).display_name]
    }

    /// The innermost range around the launch, which `--kernel-rename` puts for the kernel's name.
    pub fn label(&self, dispatch: &Dispatch) -> Option<&str> {
        let mut scopes = self.scopes.outwards(dispatch.scope);
        let range = scopes.find(|scope| scope.kind == ScopeKind::Range)?;
        Some(&self.strings[range.name])
    }

    /// What to show for a region: a marker's text, or else the function.
    pub fn title<'a>(&'a self, region: &'a Region) -> &'a str {
        if region.message.is_empty() {
            &self.strings[region.name]
        } else {
            &region.message
        }
    }

    /// The index of `kernel`, which is added, and given its display name, if it is new.
    pub fn add_kernel(&mut self, kernel: Kernel) -> u32 {
        *self.kernel_indices.entry(kernel).or_insert_with(|| {
            let display_name = kernel_display_name(&self.strings[kernel.name]);
            self.kernels.push(Kernel {
                display_name: self.strings.intern(&display_name),
                ..kernel
            });
            self.kernels.len() as u32 - 1
        })
    }

    /// [`Self::add_kernel`] for a kernel of which only the name is known.
    pub fn kernel_named(&mut self, name: &str) -> u32 {
        let name = self.strings.intern(name);
        self.add_kernel(Kernel {
            name,
            ..Kernel::default()
        })
    }

    /// The index of the counter with this name, which is added if it is new.
    pub fn counter_named(&mut self, name: &str) -> u32 {
        if let Some(&index) = self.counter_indices.get(name) {
            return index;
        }
        let index = self.counters.len() as u32;
        self.counter_indices.insert(name.into(), index);
        self.counters.push(Counter {
            name: name.into(),
            ..Counter::default()
        });
        index
    }

    /// The index of the counter with the name of `counter`, which is added if the name is new.
    pub fn add_counter(&mut self, counter: &Counter) -> u32 {
        let known = self.counters.len();
        let index = self.counter_named(&counter.name);
        if let Some(new) = self.counters.get_mut(known) {
            new.clone_from(counter);
        }
        index
    }

    /// The index of the agent with this node id, which is added as a GPU if it is new.
    pub fn agent_with_node(&mut self, node_id: u32) -> u32 {
        let mut agents = self.agents.iter();
        let known = agents.position(|agent| agent.node_id == node_id);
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
