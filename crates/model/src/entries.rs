//! What a catalog lists: agents, code, and counters.

use serde_json::{Map, Value};

use crate::Text;

/// A CPU or GPU. An input that gives only one of the three numbers has it in all three.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Agent {
    pub kind: AgentKind,
    /// The driver's node id.
    pub node_id: u32,
    /// The position among all agents.
    pub logical_index: u32,
    /// The position among the agents of its kind.
    pub type_index: u32,
    /// For a GPU, its architecture, such as `gfx90a`.
    pub name: String,
    pub product_name: String,
    pub vendor_name: String,
    pub model_name: String,
    /// The rest, under the keys of rocprofv3's JSON, such as `cu_count`.
    pub properties: Map<String, Value>,
    /// How the rows of a table name it: `2`, `Agent 2` or `GPU 0`. Empty for other inputs.
    pub spelling: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum AgentKind {
    Cpu,
    #[default]
    Gpu,
    Nic,
}

impl AgentKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Cpu => "CPU",
            Self::Gpu => "GPU",
            Self::Nic => "NIC",
        }
    }
}

/// Which of its three numbers names an agent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum AgentIndex {
    Absolute,
    #[default]
    Relative,
    TypeRelative,
}

impl Agent {
    pub fn number(&self, index: AgentIndex) -> u32 {
        match index {
            AgentIndex::Absolute => self.node_id,
            AgentIndex::Relative => self.logical_index,
            AgentIndex::TypeRelative => self.type_index,
        }
    }

    /// Such as `Agent 2` or `GPU 0`.
    pub fn label(&self, index: AgentIndex) -> String {
        match index {
            AgentIndex::TypeRelative => format!("{} {}", self.kind.name(), self.type_index),
            _ => format!("Agent {}", self.number(index)),
        }
    }

    /// 0 if the input does not say.
    pub fn compute_units(&self) -> u64 {
        self.properties
            .get("cu_count")
            .and_then(Value::as_u64)
            .unwrap_or(0)
    }

    pub fn is_simulated(&self) -> bool {
        self.product_name.to_lowercase().contains("simulated")
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct CodeObject {
    pub id: u64,
    /// An index into `agents`.
    pub agent: Option<u32>,
    pub uri: String,
    pub load_base: u64,
    pub load_size: u64,
    pub load_delta: i64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Kernel {
    /// The input's number for it. Not every input has one.
    pub id: u64,
    /// As the input shows it, which may be mangled or end in `.kd`.
    pub name: Text,
    /// Demangled, and without any spelling of `.kd`. Kernels that share it count as one.
    pub display_name: Text,
    /// The mangled symbol, where the input has it.
    pub symbol: Text,
    /// An index into `code_objects`.
    pub code_object: Option<u32>,
    /// The address that dispatch packets carry.
    pub kernel_object: u64,
    pub kernarg_size: u32,
    pub kernarg_alignment: u32,
    /// Static LDS, in bytes per workgroup.
    pub lds_size: u32,
    /// Static scratch, in bytes per work-item.
    pub scratch_size: u32,
    pub sgprs: Option<u32>,
    pub arch_vgprs: Option<u32>,
    pub accum_vgprs: Option<u32>,
    pub wave_size: u32,
}

/// A hardware counter, or a metric derived from some.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Counter {
    pub name: String,
    pub description: String,
    pub block: String,
    pub expression: String,
    pub is_derived: bool,
}
