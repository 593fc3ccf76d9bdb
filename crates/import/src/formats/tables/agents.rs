//! The list of agents, and the several ways in which rows refer to one.

use hsaprof_model::{Agent, AgentKind, Result};
use rustc_hash::FxHashMap;
use serde_json::{Map, Value, json};

use super::run::{Owner, RunTables};
use crate::csv::{Row, Table};

/// The fields of a packed word from its lowest bit, with their widths.
type Bits = &'static [(&'static str, u32)];

const SDMA_FIRMWARE: Bits = &[("uCodeSDMA", 10), ("uCodeRes", 22)];
const FIRMWARE: Bits = &[("uCode", 10), ("Major", 6), ("Minor", 8), ("Stepping", 8)];
const CAPABILITY: Bits = &[
    ("HotPluggable", 1),
    ("HSAMMUPresent", 1),
    ("SharedWithGraphics", 1),
    ("QueueSizePowerOfTwo", 1),
    ("QueueSize32bit", 1),
    ("QueueIdleEvent", 1),
    ("VALimit", 1),
    ("WatchPointsSupported", 1),
    ("WatchPointsTotalBits", 4),
    ("DoorbellType", 2),
    ("AQLQueueDoubleMap", 1),
    ("DebugTrapSupported", 1),
    ("WaveLaunchTrapOverrideSupported", 1),
    ("WaveLaunchModeSupported", 1),
    ("PreciseMemoryOperationsSupported", 1),
    ("DEPRECATED_SRAM_EDCSupport", 1),
    ("Mem_EDCSupport", 1),
    ("RASEventNotify", 1),
    ("ASICRevision", 4),
    ("SRAM_EDCSupport", 1),
    ("SVMAPISupported", 1),
    ("CoherentHostAccess", 1),
    ("DebugSupportedFirmware", 1),
    ("PreciseALUOperationsSupported", 1),
    ("PerQueueResetSupported", 1),
];

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Label {
    /// A bare number: its node id, but in some releases its logical index.
    Node(u32),
    /// `Agent 2`: its logical index, or on request its node id. The file does not say which.
    Numbered(u32),
    /// `GPU 0`.
    OfKind(AgentKind, u32),
}

impl Label {
    pub fn read(row: &Row, column: usize) -> Result<Option<Self>> {
        // rocpd gives a freed block one quote as its agent.
        let text = row.text(column);
        let text = text.trim_matches(['"', ' ']);
        let (word, number) = text.split_at(
            text.find(|letter: char| !letter.is_alphabetic())
                .unwrap_or(0),
        );
        let label = match (kind_named(word), number.trim().parse()) {
            _ if text.is_empty() => return Ok(None),
            _ if word.is_empty() => Self::Node(row.integer_or_zero(Some(column))?),
            (Some(kind), Ok(number)) => Self::OfKind(kind, number),
            (None, Ok(number)) if word.eq_ignore_ascii_case("Agent") => Self::Numbered(number),
            _ => return Err(row.bad_field(column, "is none of 2, Agent 2 and GPU 2")),
        };
        Ok(Some(label))
    }

    fn text(self) -> String {
        match self {
            Self::Node(number) => number.to_string(),
            Self::Numbered(number) => format!("Agent {number}"),
            Self::OfKind(kind, number) => format!("{} {number}", kind.name()),
        }
    }
}

fn kind_named(name: &str) -> Option<AgentKind> {
    let kinds = [AgentKind::Cpu, AgentKind::Gpu, AgentKind::Nic];
    kinds
        .into_iter()
        .find(|kind| kind.name().eq_ignore_ascii_case(name))
}

/// Which agent each label of one process stands for.
pub(super) struct Numbering {
    is_numbered_by_node: bool,
    is_bare_by_index: bool,
    indices: FxHashMap<Label, u32>,
}

impl Numbering {
    /// The usual meaning of each kind of label, unless only the other fits all of `labels`.
    pub(super) fn fitting(labels: &[Label], agents: &[Agent]) -> Self {
        let all_fit = |is_bare: bool, number: fn(&Agent) -> u32| {
            labels.iter().all(|label| match (*label, is_bare) {
                (Label::Node(wanted), true) | (Label::Numbered(wanted), false) => {
                    agents.iter().any(|agent| number(agent) == wanted)
                }
                _ => true,
            })
        };
        let (index, node) = (
            |agent: &Agent| agent.logical_index,
            |agent: &Agent| agent.node_id,
        );
        Self {
            is_numbered_by_node: !all_fit(false, index) && all_fit(false, node),
            is_bare_by_index: !all_fit(true, node) && all_fit(true, index),
            indices: FxHashMap::default(),
        }
    }

    pub(super) fn labels(&self) -> impl Iterator<Item = Label> {
        self.indices.keys().copied()
    }

    /// The index of the agent, which is added if the list lacks it.
    #[inline]
    pub(super) fn agent(&mut self, label: Label, agents: &mut Vec<Agent>) -> u32 {
        *self.indices.entry(label).or_insert_with(|| {
            let known = agents.iter().position(|agent| match label {
                Label::Numbered(number) if !self.is_numbered_by_node => {
                    agent.logical_index == number
                }
                Label::Node(number) if self.is_bare_by_index => agent.logical_index == number,
                Label::Numbered(number) | Label::Node(number) => agent.node_id == number,
                Label::OfKind(kind, number) => (agent.kind, agent.type_index) == (kind, number),
            });
            let index = known.unwrap_or_else(|| {
                let (kind, number) = match label {
                    Label::Numbered(number) | Label::Node(number) => (AgentKind::Gpu, number),
                    Label::OfKind(kind, number) => (kind, number),
                };
                agents.push(Agent {
                    kind,
                    node_id: number,
                    logical_index: number,
                    type_index: number,
                    ..Agent::default()
                });
                agents.len() - 1
            });
            agents[index].spelling = label.text();
            index as u32
        })
    }
}

pub(super) fn read(table: Table, run: &mut RunTables) -> Result<()> {
    let header = table.header();
    let owner = Owner::new(header);
    let (node, kind) = (table.require("Node_Id")?, table.require("Agent_Type")?);
    let logical = header.find("Logical_Node_Id").unwrap_or(node);
    let texts = ["Name", "Product_Name", "Vendor_Name", "Model_Name"].map(|name| header.find(name));
    let is_property = |&(column, _): &(usize, _)| {
        !texts.contains(&Some(column)) && column != kind && Some(column) != owner.guid
    };
    let keys = header
        .names()
        .iter()
        .map(|name| name.to_lowercase().replace([' ', '-'], "_"));
    let keys: Vec<_> = keys.enumerate().filter(is_property).collect();

    table.for_each(&run.context.clone(), |row| {
        let mut properties = Map::new();
        for (column, key) in keys.iter().filter(|(column, _)| !row.is_empty(*column)) {
            add_property(&mut properties, key, row, *column);
        }
        let guid = owner.guid.map(|column| row.text(column));
        let agents = run
            .agents
            .entry(guid.unwrap_or_default().into())
            .or_default();
        let unknown = || row.bad_field(kind, "is none of CPU, GPU and NIC");
        let kind = kind_named(row.text(kind).trim()).ok_or_else(unknown)?;
        let [name, product_name, vendor_name, model_name] =
            texts.map(|column| column.map_or_else(String::new, |column| row.text(column).into()));
        agents.push(Agent {
            kind,
            node_id: row.integer_or_zero(Some(node))?,
            logical_index: row.integer_or_zero(Some(logical))?,
            type_index: agents.iter().filter(|agent| agent.kind == kind).count() as u32,
            name,
            product_name,
            vendor_name,
            model_name,
            properties,
            ..Agent::default()
        });
        Ok(())
    })
}

/// Files the column under the key that rocprofv3's JSON has for it.
fn add_property(properties: &mut Map<String, Value>, key: &str, row: &Row, column: usize) {
    // rocpd rounds `hive_id`, and no property is worth refusing a trace for.
    let value = row.integer(column).map(Value::from).unwrap_or_else(|_| {
        row.real(column)
            .map_or(json!(row.text(column)), Value::from)
    });
    let mut nest = |outer: &str, inner: &str, value| {
        let entry = properties.entry(outer).or_insert(json!({}));
        if let Some(object) = entry.as_object_mut() {
            object.insert(inner.into(), value);
        }
    };
    let bits = match key {
        "sdma_fw_version" => SDMA_FIRMWARE,
        "fw_version" => FIRMWARE,
        "capability" => CAPABILITY,
        _ => &[],
    };
    let is_named = |(name, _): &&(&str, u32)| {
        key.strip_prefix("cap_")
            .is_some_and(|bit| bit.eq_ignore_ascii_case(name))
    };
    if let Some(mut word) = value.as_u64().filter(|_| !bits.is_empty()) {
        for (name, width) in bits {
            nest(key, name, json!(word % (1 << width)));
            word >>= width;
        }
    } else if let Some((name, _)) = CAPABILITY.iter().find(is_named) {
        nest("capability", name, value);
    } else if let Some((outer, axis)) = key
        .rsplit_once('_')
        .filter(|(outer, _)| outer.ends_with("_dim"))
    {
        nest(outer, axis, value);
    } else {
        properties.insert(key.into(), value);
    }
}
