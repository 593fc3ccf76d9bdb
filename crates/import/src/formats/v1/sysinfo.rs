//! The output of `rocminfo` that rocprof v1 saves as `<name>.sysinfo.txt`. Nothing else of a run
//! says what its GPUs are.

use std::collections::BTreeSet;

use hsaprof_model::{Agent, AgentKind};
use serde_json::Value;

use crate::source::Source;
use crate::v1::Log;

/// rocminfo's names, with the keys that rocprofv3 has for them.
const PROPERTIES: [(&str, &str); 10] = [
    ("Compute Unit", "cu_count"),
    ("SIMDs per CU", "simd_per_cu"),
    ("Shader Engines", "num_shader_banks"),
    ("Shader Arrs. per Eng.", "simd_arrays_per_engine"),
    ("Max Waves Per CU", "max_waves_per_cu"),
    ("Wavefront Size", "wave_front_size"),
    ("Workgroup Max Size", "workgroup_max_size"),
    ("Chip ID", "device_id"),
    ("BDFID", "location_id"),
    ("Max Clock Freq. (MHz)", "max_engine_clk_fcompute"),
];

/// Releases of rocprof number a GPU by its node, or by its place among the GPUs, and not the same
/// way in all of their files.
#[derive(Default)]
pub(super) struct Machine {
    pub(super) agents: Vec<Agent>,
    rows_have_nodes: bool,
    operations_have_nodes: bool,
}

impl Machine {
    /// Without agents if there is no such file, or it lacks a GPU that `log` names.
    pub(super) fn beside(source: &Source, log: &Log) -> Self {
        let name = source.name();
        let stem = name.rsplit_once('.').map_or(&*name, |(stem, _)| stem);
        // A counter run writes none, but often lies beside a timed run with the default name.
        let text = [stem, "results"].into_iter().find_map(|stem| {
            let file = source.sibling(&format!("{stem}.sysinfo.txt"))?;
            file.head().ok()
        });
        let agents = parse(&String::from_utf8_lossy(&text.unwrap_or_default()));
        let gpus: Vec<_> = agents
            .iter()
            .filter(|agent| agent.kind == AgentKind::Gpu)
            .collect();
        let has_nodes = |numbers: &BTreeSet<u32>| {
            let are_nodes = numbers
                .iter()
                .all(|&number| gpus.iter().any(|gpu| gpu.node_id == number));
            (are_nodes || numbers.iter().all(|&number| (number as usize) < gpus.len()))
                .then_some(are_nodes)
        };
        let rows = log.dispatches.rows.iter().map(|row| row.gpu);
        let operations = log.operations.iter().map(|operation| operation.device);
        match has_nodes(&distinct(rows)).zip(has_nodes(&distinct(operations))) {
            Some((rows_have_nodes, operations_have_nodes)) => Self {
                agents,
                rows_have_nodes,
                operations_have_nodes,
            },
            None => Self::default(),
        }
    }

    pub(super) fn node_of_row(&self, number: u32) -> u32 {
        self.node(number, self.rows_have_nodes)
    }

    pub(super) fn node_of_operation(&self, number: u32) -> u32 {
        self.node(number, self.operations_have_nodes)
    }

    fn node(&self, number: u32, is_node: bool) -> u32 {
        let is_meant =
            |agent: &&Agent| !is_node && (agent.kind, agent.type_index) == (AgentKind::Gpu, number);
        self.agents
            .iter()
            .find(is_meant)
            .map_or(number, |gpu| gpu.node_id)
    }
}

/// `collect` would hold all the numbers before it drops those that repeat.
fn distinct(numbers: impl Iterator<Item = u32>) -> BTreeSet<u32> {
    let mut set = BTreeSet::new();
    set.extend(numbers);
    set
}

fn parse(text: &str) -> Vec<Agent> {
    let mut agents = Vec::<Agent>::new();
    for line in text.lines() {
        if line.starts_with("Agent ") {
            let position = agents.len() as u32;
            agents.push(Agent {
                kind: AgentKind::Cpu,
                node_id: position,
                logical_index: position,
                ..Agent::default()
            });
        }
        // Deeper lines are of pools and instruction sets, which have a name too.
        let own = line
            .strip_prefix("  ")
            .filter(|rest| !rest.starts_with(' '));
        let Some((agent, (key, value))) = agents
            .last_mut()
            .zip(own.and_then(|own| own.split_once(':')))
        else {
            continue;
        };
        let value = value.trim();
        let number = value
            .split('(')
            .next()
            .and_then(|digits| digits.parse::<u32>().ok());
        match (key, number) {
            ("Name", _) => agent.name = value.into(),
            ("Marketing Name", _) => agent.product_name = value.into(),
            ("Vendor Name", _) => agent.vendor_name = value.into(),
            ("Device Type", _) if value == "GPU" => agent.kind = AgentKind::Gpu,
            ("Node", Some(node_id)) => agent.node_id = node_id,
            (_, Some(number)) if agent.kind == AgentKind::Gpu => {
                let known = PROPERTIES.iter().find(|(name, _)| *name == key);
                agent
                    .properties
                    .extend(known.map(|&(_, key)| (key.into(), Value::from(number))));
            }
            _ => {}
        }
    }
    for position in 0..agents.len() {
        let earlier = agents[..position]
            .iter()
            .filter(|other| other.kind == agents[position].kind);
        agents[position].type_index = earlier.count() as u32;
    }
    agents
}
