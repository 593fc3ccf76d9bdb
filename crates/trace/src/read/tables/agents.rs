//! The list of agents, and the several ways in which rows refer to one.

use indexmap::IndexSet;
use serde_json::{Map, Value, json};

use super::run::{Owner, Run};
use crate::csv::{Row, Table};
use crate::{Agent, AgentKind, Context, Process, Result};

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
        let (word, number) = text.split_at(text.find(|it: char| !it.is_alphabetic()).unwrap_or(0));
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
    (kinds.into_iter()).find(|kind| kind.name().eq_ignore_ascii_case(name))
}

/// Turns the records' indices into `labels` into indices into the agents. An agent that the list
/// lacks is added.
pub(super) fn resolve(process: &mut Process, labels: &IndexSet<Label>) {
    let agents = &mut process.agents;
    let all_fit = |is_bare: bool, number: fn(&Agent) -> u32| {
        labels.iter().all(|label| match (*label, is_bare) {
            (Label::Node(wanted), true) | (Label::Numbered(wanted), false) => {
                agents.iter().any(|it| number(it) == wanted)
            }
            _ => true,
        })
    };
    let by_node = !all_fit(false, |it| it.logical_index) && all_fit(false, |it| it.node_id);
    let by_index = !all_fit(true, |it| it.node_id) && all_fit(true, |it| it.logical_index);
    let mut find = |&label: &Label| {
        let known = agents.iter().position(|it| match label {
            Label::Numbered(number) if !by_node => it.logical_index == number,
            Label::Node(number) if by_index => it.logical_index == number,
            Label::Numbered(number) | Label::Node(number) => it.node_id == number,
            Label::OfKind(kind, number) => (it.kind, it.type_index) == (kind, number),
        });
        known.unwrap_or_else(|| {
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
        }) as u32
    };
    let indices: Vec<_> = labels.iter().map(&mut find).collect();
    let texts = labels.iter().map(|label| label.text());
    process.spelling.agents = indices.iter().copied().zip(texts).collect();

    let copies = process.copies.iter_mut();
    (process.dispatches.iter_mut().map(|it| &mut it.agent))
        .chain(copies.flat_map(|it| [&mut it.source_agent, &mut it.destination_agent]))
        .chain(process.allocations.iter_mut().map(|it| &mut it.agent))
        .flatten()
        .for_each(|agent| *agent = indices[*agent as usize]);
}

pub(super) fn read(table: Table, run: &mut Run, context: &Context) -> Result<()> {
    let header = table.header();
    let owner = Owner::new(header);
    let (node, kind) = (table.require("Node_Id")?, table.require("Agent_Type")?);
    let logical = header.find("Logical_Node_Id").unwrap_or(node);
    let texts = ["Name", "Product_Name", "Vendor_Name", "Model_Name"].map(|it| header.find(it));
    let is_property = |&(column, _): &(usize, _)| {
        !texts.contains(&Some(column)) && column != kind && Some(column) != owner.guid
    };
    let keys = header
        .names()
        .iter()
        .map(|it| it.to_lowercase().replace([' ', '-'], "_"));
    let keys: Vec<_> = keys.enumerate().filter(is_property).collect();

    table.for_each(context, |row| {
        let mut properties = Map::new();
        for (column, key) in keys.iter().filter(|(column, _)| !row.is_empty(*column)) {
            add_property(&mut properties, key, row, *column);
        }
        // Also makes a process of a run that has nothing but agents.
        let part = (owner.guid.is_some() || run.is_empty()).then(|| run.owner(row, &owner));
        let agents = match part.transpose()? {
            Some((part, _)) if owner.guid.is_some() => &mut run.part(part).agents,
            _ => &mut run.agents,
        };
        let unknown = || row.bad_field(kind, "is none of CPU, GPU and NIC");
        let kind = kind_named(row.text(kind).trim()).ok_or_else(unknown)?;
        let [name, product_name, vendor_name, model_name] =
            texts.map(|column| column.map_or_else(String::new, |it| row.text(it).into()));
        agents.push(Agent {
            kind,
            node_id: row.integer_or_zero(Some(node))?,
            logical_index: row.integer_or_zero(Some(logical))?,
            type_index: agents.iter().filter(|it| it.kind == kind).count() as u32,
            name,
            product_name,
            vendor_name,
            model_name,
            properties,
            ..Default::default()
        });
        Ok(())
    })
}

/// Files the column under the key that rocprofv3's JSON has for it.
fn add_property(properties: &mut Map<String, Value>, key: &str, row: &Row, column: usize) {
    // rocpd rounds `hive_id`, and no property is worth refusing a trace for.
    let value = (row.integer(column).map(Value::from)).unwrap_or_else(|_| {
        row.real(column)
            .map_or(json!(row.text(column)), Value::from)
    });
    let mut nest = |outer: &str, inner: &str, value| {
        let entry = properties.entry(outer).or_insert(json!({}));
        entry
            .as_object_mut()
            .map(|it| it.insert(inner.into(), value));
    };
    let bits = match key {
        "sdma_fw_version" => SDMA_FIRMWARE,
        "fw_version" => FIRMWARE,
        "capability" => CAPABILITY,
        _ => &[],
    };
    let is_named = |(name, _): &&(&str, u32)| {
        (key.strip_prefix("cap_")).is_some_and(|it| it.eq_ignore_ascii_case(name))
    };
    if let Some(mut word) = value.as_u64().filter(|_| !bits.is_empty()) {
        for (name, width) in bits {
            nest(key, name, json!(word % (1 << width)));
            word >>= width;
        }
    } else if let Some((name, _)) = CAPABILITY.iter().find(is_named) {
        nest("capability", name, value);
    } else if let Some((outer, axis)) = key.rsplit_once('_').filter(|it| it.0.ends_with("_dim")) {
        nest(outer, axis, value);
    } else {
        properties.insert(key.into(), value);
    }
}
