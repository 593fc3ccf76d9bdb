//! The tables that events refer to.

use hsaprof_import::agent_keys::{CAPABILITIES, LIMITS, TOPOLOGY};
use hsaprof_import::rocpd_schema::UNKNOWN_AGENT;
use hsaprof_model::{Agent, AgentKind, Catalog, Outcome};
use rusqlite::Result;
use serde_json::{Map, Value, json};

use super::keys::Keys;
use super::table::{Bits, Destination};
use crate::ids::UniqueIds;

pub(super) fn write(
    destination: &Destination,
    catalog: &Catalog,
    keys: &Keys,
    outcome: &Outcome,
    rank: Option<u32>,
) -> Result<()> {
    let mut table = destination.table("string", "id string");
    for (id, text) in (1..).zip(keys.strings.iter()) {
        table.add(&[&id, &text])?;
    }
    table.flush()?;
    let mut table = destination.table("info_node", "id hash machine_id hostname");
    table.add(&[
        &keys.node,
        &keys.node,
        &keys.machine,
        &catalog.process.hostname,
    ])?;
    table.flush()?;
    process(destination, catalog, keys, outcome, rank)?;
    for part in [threads, agents, queues_and_streams, kernels, counters] {
        part(destination, catalog, keys)?;
    }
    Ok(())
}

fn process(
    destination: &Destination,
    catalog: &Catalog,
    keys: &Keys,
    outcome: &Outcome,
    rank: Option<u32>,
) -> Result<()> {
    let process = &catalog.process;
    let (node, pid, parent) = (&keys.node, &process.pid, &process.parent_pid);
    let (start, end) = (
        &Bits(outcome.lifetime.start_ns),
        &Bits(outcome.lifetime.end_ns),
    );
    let extra = json!({"hsaprof": {
        "incomplete": !outcome.is_complete(),
        "has_gap": outcome.has_gap,
        "dropped": outcome.dropped,
        "filtered": outcome.filtered,
        "missing": outcome.missing,
        "unseen_packets": outcome.unseen_packets,
        "dropped_events": outcome.dropped_events,
        "has_all_copies": outcome.has_all_copies,
        "rank": rank,
        "job_size": process.job.map(|job| job.size),
        "job_identity": process.job.map(|job| job.identity),
        "rocm_version": process.rocm_version,
        "simulated": catalog.is_simulated(),
    }});
    let (command, extra) = (&process.command, &extra.to_string());
    let columns = "id nid ppid pid init fini start end command extdata";
    let mut table = destination.table("info_process", columns);
    table.add(&[
        pid, node, parent, pid, start, end, start, end, command, extra,
    ])?;
    table.flush()
}

fn threads(destination: &Destination, catalog: &Catalog, keys: &Keys) -> Result<()> {
    let parent = &catalog.process.parent_pid;
    let mut table = destination.table("info_thread", "id nid ppid pid tid name");
    for id in &keys.threads {
        table.add(&[
            id,
            &keys.node,
            parent,
            &keys.pid,
            id,
            &catalog.thread_names.get(id),
        ])?;
    }
    table.flush()
}

fn agents(destination: &Destination, catalog: &Catalog, keys: &Keys) -> Result<()> {
    let columns = "id nid pid type absolute_index logical_index type_index uuid name model_name \
                   vendor_name product_name user_name extdata";
    let mut table = destination.table("info_agent", columns);
    let mut add = |id: u64, kind: Option<&str>, agent: &Agent, extra: String| {
        let device = agent.properties.get("device_id").and_then(Value::as_i64);
        table.add(&[
            &Bits(id),
            &keys.node,
            &keys.pid,
            &kind,
            &agent.node_id,
            &agent.logical_index,
            &agent.type_index,
            &device.unwrap_or(0),
            &agent.name,
            &agent.model_name,
            &agent.vendor_name,
            &agent.product_name,
            &agent.product_name,
            &extra,
        ])
    };
    for (&id, agent) in keys.agents.iter().zip(&catalog.agents) {
        // This version of the schema allows no other type.
        let kind = (agent.kind != AgentKind::Nic).then_some(agent.kind.name());
        add(id, kind, agent, agent_json(agent).to_string())?;
    }
    if let Some(id) = keys.unknown_agent {
        let unknown = Agent {
            node_id: id as u32,
            logical_index: id as u32,
            name: UNKNOWN_AGENT.into(),
            ..Agent::default()
        };
        add(id, None, &unknown, "{}".into())?;
    }
    table.flush()
}

/// AMD's timeline writers ask for every key, so those that are unknown are 0.
fn agent_json(agent: &Agent) -> Value {
    let zeros = |keys: &str| -> Map<String, Value> {
        keys.split(' ').map(|key| (key.into(), json!(0))).collect()
    };
    let counts = "size mem_banks_count caches_count io_links_count";
    let mut all = zeros(&format!("{TOPOLOGY} {LIMITS} {counts}"));
    let is_gpu = agent.kind == AgentKind::Gpu;
    let rest = json!({
        "id": {"handle": agent.node_id},
        "type": 1 + u8::from(is_gpu),
        "node_id": agent.node_id,
        "logical_node_id": agent.logical_index,
        "logical_node_type_id": agent.type_index,
        "gpu_index": if is_gpu { agent.type_index.into() } else { -1i64 },
        "name": agent.name,
        "vendor_name": agent.vendor_name,
        "product_name": agent.product_name,
        "model_name": agent.model_name,
        "sdma_fw_version": zeros("uCodeSDMA uCodeRes"),
        "fw_version": zeros("uCode Major Minor Stepping"),
        "capability": zeros(CAPABILITIES),
        "workgroup_max_dim": zeros("x y z"),
        "grid_max_dim": zeros("x y z"),
        "mem_banks": [],
        "caches": [],
        "io_links": [],
    });
    all.extend(rest.as_object().cloned().unwrap_or_default());
    for (key, value) in &agent.properties {
        if value.is_object() || !all.get(key).is_some_and(Value::is_object) {
            all.insert(key.clone(), value.clone());
        }
    }
    all.into()
}

fn queues_and_streams(destination: &Destination, catalog: &Catalog, keys: &Keys) -> Result<()> {
    for (base, noun, ids, names) in [
        ("info_queue", "Queue", &keys.queues, &catalog.queue_names),
        (
            "info_stream",
            "Stream",
            &keys.streams,
            &catalog.stream_names,
        ),
    ] {
        let mut table = destination.table(base, "id nid pid name");
        for id in ids {
            let name = names
                .get(id)
                .cloned()
                .unwrap_or_else(|| format!("{noun} {id}"));
            table.add(&[&Bits(*id), &keys.node, &keys.pid, &name])?;
        }
        table.flush()?;
    }
    Ok(())
}

fn kernels(destination: &Destination, catalog: &Catalog, keys: &Keys) -> Result<()> {
    let (node, pid) = (&keys.node, &keys.pid);
    let (mut unique, mut object_ids) = (UniqueIds::default(), Vec::new());
    let columns = "id nid pid agent_id uri load_base load_size load_delta";
    let mut table = destination.table("info_code_object", columns);
    for object in &catalog.code_objects {
        let (id, agent) = (Bits(unique.take(object.id)), keys.agent(object.agent));
        let (base, size) = (&Bits(object.load_base), &Bits(object.load_size));
        table.add(&[
            &id,
            node,
            pid,
            &agent,
            &object.uri,
            base,
            size,
            &object.load_delta,
        ])?;
        object_ids.push(id);
    }
    // Every kernel must name a code object.
    let stand_in = Bits(unique.take(0));
    if catalog
        .kernels
        .iter()
        .any(|kernel| kernel.code_object.is_none())
    {
        table.add(&[&stand_in, node, pid, &None::<u8>, &"", &0, &0, &0])?;
    }
    table.flush()?;

    let columns = "id nid pid code_object_id kernel_name display_name kernel_object \
                   kernarg_segment_size kernarg_segment_alignment group_segment_size \
                   private_segment_size sgpr_count arch_vgpr_count accum_vgpr_count extdata";
    let mut table = destination.table("info_kernel_symbol", columns);
    for (&id, kernel) in keys.kernels.iter().zip(&catalog.kernels) {
        let object = kernel
            .code_object
            .map_or(stand_in, |index| object_ids[index as usize]);
        let name = &catalog.strings[kernel.name];
        let symbol = match &catalog.strings[kernel.symbol] {
            "" => name,
            symbol => symbol,
        };
        let extra = json!({
            "size": 0,
            "kernel_id": id,
            "kernel_code_entry_byte_offset": 0,
            "kernel_address": {"handle": 0},
            "formatted_kernel_name": name,
            "demangled_kernel_name": name,
            "truncated_kernel_name": name,
        });
        table.add(&[
            &Bits(id),
            node,
            pid,
            &object,
            &symbol,
            &name,
            &Bits(kernel.kernel_object),
            &kernel.kernarg_size,
            &kernel.kernarg_alignment,
            &kernel.lds_size,
            &kernel.scratch_size,
            &kernel.sgprs,
            &kernel.arch_vgprs,
            &kernel.accum_vgprs,
            &extra.to_string(),
        ])?;
    }
    table.flush()
}

fn counters(destination: &Destination, catalog: &Catalog, keys: &Keys) -> Result<()> {
    let (node, pid) = (&keys.node, &keys.pid);
    let columns = "id nid pid agent_id target_arch name symbol description component value_type \
                   block expression is_constant is_derived";
    let mut table = destination.table("info_pmc", columns);
    for ((id, counter), &agent) in (1..).zip(&catalog.counters).zip(&keys.counter_agents) {
        table.add(&[
            &id,
            node,
            pid,
            &keys.agent(agent),
            &"GPU",
            &counter.name,
            &counter.name,
            &counter.description,
            &"rocm",
            &"ABS",
            &counter.block,
            &counter.expression,
            &0,
            &counter.is_derived,
        ])?;
    }
    table.flush()?;
    let mut table = destination.table("info_pmc", "id nid pid name symbol value_type");
    for (&name, id) in &keys.gauges {
        let name = &&catalog.strings[name];
        table.add(&[id, node, pid, name, name, &"ABS"])?;
    }
    table.flush()
}
