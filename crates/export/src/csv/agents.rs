//! The file of agents.

use hsaprof_model::Agent;
use serde_json::Value;

use super::file::Cells;
use hsaprof_import::agent_keys::{CAPABILITIES, LIMITS, TOPOLOGY};

/// The columns between the agent's type and its names: each title, and the path to its property.
fn properties() -> Vec<(String, &'static str, Option<&'static str>)> {
    let plain = |key| (title_case(key), key, None);
    let nested = |title: &str, key, inner| (title_case(title), key, Some(inner));
    let mut columns: Vec<_> = TOPOLOGY.split(' ').map(plain).collect();
    columns.push(nested("sdma_fw_version", "sdma_fw_version", "uCodeSDMA"));
    columns.push(nested("fw_version", "fw_version", "uCode"));
    let capability = |name| nested(&format!("cap_{name}"), "capability", name);
    columns.extend(CAPABILITIES.split(' ').map(capability));
    columns.extend(LIMITS.split(' ').map(plain));
    for key in ["workgroup_max_dim", "grid_max_dim"] {
        columns.extend(["x", "y", "z"].map(|axis| nested(&format!("{key}_{axis}"), key, axis)));
    }
    columns
}

/// A letter is upper case exactly when what comes before it is not a letter.
fn title_case(name: &str) -> String {
    let before = [' '].into_iter().chain(name.chars());
    let case = |(letter, before): (char, char)| {
        if before.is_ascii_alphabetic() {
            letter.to_ascii_lowercase()
        } else {
            letter.to_ascii_uppercase()
        }
    };
    name.chars().zip(before).map(case).collect()
}

pub(super) fn header() -> String {
    let titles: Vec<_> = properties().into_iter().map(|(title, ..)| title).collect();
    let titles = titles.join(",");
    format!("Node_Id,Logical_Node_Id,Agent_Type,{titles},Name,Vendor_Name,Product_Name,Model_Name")
}

pub(super) fn cells(row: &mut Cells, agent: &Agent) {
    row.number(agent.node_id).number(agent.logical_index);
    row.text(agent.kind.name());
    for (_, key, inner) in properties() {
        let value = agent.properties.get(key).unwrap_or(&Value::Null);
        match inner.map_or(value, |inner| &value[inner]) {
            Value::String(text) => row.text(text),
            value if value.is_u64() => row.optional(value.as_u64()),
            value if value.is_i64() => row.optional(value.as_i64()),
            value => row.real(value.as_f64().unwrap_or(f64::NAN)),
        };
    }
    row.text(&agent.name).text(&agent.vendor_name);
    row.text(&agent.product_name).text(&agent.model_name);
}
