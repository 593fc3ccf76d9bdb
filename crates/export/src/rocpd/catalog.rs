//! The tables that events refer to. Rows get the ids that rocprofv3 would give them.

use std::collections::{BTreeMap, BTreeSet};

use rusqlite::Result;
use serde_json::{Map, Value, json};

use super::sink::{Bits, Sink};
use hsaprof_trace::rocpd_schema::UNKNOWN_AGENT;
use hsaprof_trace::rocpd_schema::agent_keys::{CAPABILITIES, LIMITS, TOPOLOGY};
use hsaprof_trace::{Agent, AgentKind, Process, Strings, Text, read};

/// The ids of rows.
pub(super) struct Keys {
    pub(super) node: u32,
    /// Those of the process, and then the categories that it has no text for.
    strings: Strings,
    /// One for each agent, and last the stand-in for none.
    agents: Vec<u64>,
    pub(super) kernels: Vec<u64>,
    /// Their rows follow those of the counters.
    pub(super) gauges: BTreeMap<Text, usize>,
    pub(super) categories: [usize; 5],
}

const CATEGORIES: [&str; 5] = [
    "KERNEL_DISPATCH",
    "MEMORY_COPY",
    "MEMORY_ALLOCATION",
    "SCRATCH_MEMORY",
    "GAUGE",
];

pub(super) fn string(text: Text) -> usize {
    text.index() + 1
}

impl Keys {
    pub(super) fn agent(&self, index: Option<u32>) -> Bits {
        Bits(self.agents[index.map_or(self.agents.len() - 1, |index| index as usize)])
    }
}

/// The input's own ids if they are all different, or else positions from 1.
fn row_ids(ids: impl Iterator<Item = u64>) -> Vec<u64> {
    let ids = Vec::from_iter(ids);
    match BTreeSet::from_iter(&ids).len() == ids.len() {
        true => ids,
        false => (1..=ids.len() as u64).collect(),
    }
}

pub(super) fn write(sink: &Sink, process: &Process) -> Result<Keys> {
    let machine = read::guid::derive(&process.hostname).replace('-', "");
    let mut strings = process.strings.clone();
    let mut agents = row_ids(process.agents.iter().map(|agent| agent.node_id.into()));
    agents.push(agents.iter().max().map_or(0, |last| last + 1));
    let gauges = BTreeSet::from_iter(process.gauges.iter().map(|gauge| gauge.name));
    let keys = Keys {
        node: u32::from_str_radix(&machine[..7], 16).unwrap_or(0),
        categories: CATEGORIES.map(|category| string(strings.intern(category))),
        strings,
        agents,
        kernels: row_ids(process.kernels.iter().map(|kernel| kernel.id)),
        gauges: gauges
            .into_iter()
            .zip(process.counters.len() + 1..)
            .collect(),
    };
    let mut table = sink.table("string", "id string")?;
    for (id, text) in (1..).zip(keys.strings.iter()) {
        table.add(&[&id, &text])?;
    }
    let mut table = sink.table("info_node", "id hash machine_id hostname")?;
    table.add(&[&keys.node, &keys.node, &machine, &process.hostname])?;
    for part in [
        process_and_threads,
        agents_used,
        queues_and_streams,
        kernels,
        counters,
    ] {
        part(sink, process, &keys)?;
    }
    Ok(keys)
}

fn process_and_threads(sink: &Sink, process: &Process, keys: &Keys) -> Result<()> {
    let (node, pid, parent) = (&keys.node, &process.pid, &process.parent_pid);
    let (start, end) = (
        &Bits(process.lifetime.start_ns),
        &Bits(process.lifetime.end_ns),
    );
    let extra = json!({"hsaprof": {
        "incomplete": process.incomplete,
        "rank": process.rank,
        "rocm_version": process.rocm_version,
        "simulated": process.is_simulated(),
    }});
    let extra = &extra.to_string();
    let columns = "id nid ppid pid init fini start end command extdata";
    (sink.table("info_process", columns)?).add(&[
        pid,
        node,
        parent,
        pid,
        start,
        end,
        start,
        end,
        &process.command,
        extra,
    ])?;

    let mut threads = BTreeSet::from_iter(process.thread_names.keys().copied());
    threads.extend(process.dispatches.iter().map(|it| it.thread_id));
    threads.extend(process.regions.iter().map(|it| it.thread_id));
    threads.extend(process.copies.iter().map(|it| it.thread_id));
    threads.extend(process.allocations.iter().map(|it| it.thread_id));
    threads.extend(process.gauges.first().map(|_| pid));
    let mut table = sink.table("info_thread", "id nid ppid pid tid name")?;
    (threads.iter())
        .try_for_each(|id| table.add(&[id, node, parent, pid, id, &process.thread_names.get(id)]))
}

fn agents_used(sink: &Sink, process: &Process, keys: &Keys) -> Result<()> {
    let (node, pid) = (&keys.node, &process.pid);
    let columns = "id nid pid type absolute_index logical_index type_index uuid name model_name \
                   vendor_name product_name user_name extdata";
    let mut table = sink.table("info_agent", columns)?;
    let mut add = |id: Bits, kind: Option<&str>, it: &Agent, extra: String| {
        let device = it
            .properties
            .get("device_id")
            .and_then(Value::as_i64)
            .unwrap_or(0);
        table.add(&[
            &id,
            node,
            pid,
            &kind,
            &it.node_id,
            &it.logical_index,
            &it.type_index,
            &device,
            &it.name,
            &it.model_name,
            &it.vendor_name,
            &it.product_name,
            &it.product_name,
            &extra,
        ])
    };
    for (index, agent) in (0..).zip(&process.agents) {
        // This version of the schema allows no other type.
        let kind = (agent.kind != AgentKind::Nic).then_some(agent.kind.name());
        add(
            keys.agent(Some(index)),
            kind,
            agent,
            agent_json(agent).to_string(),
        )?;
    }
    let lacks_one = process.dispatches.iter().any(|it| it.agent.is_none())
        || (process.copies.iter()).any(|it| it.source_agent.and(it.destination_agent).is_none());
    if lacks_one {
        let Bits(id) = keys.agent(None);
        let mut unknown = Agent::default();
        (unknown.node_id, unknown.logical_index) = (id as u32, id as u32);
        unknown.name = UNKNOWN_AGENT.into();
        add(Bits(id), None, &unknown, "{}".into())?;
    }
    Ok(())
}

/// AMD's timeline writers ask for every key, so those that are unknown are 0.
fn agent_json(agent: &Agent) -> Value {
    let zeros = |keys: &str| Map::from_iter(keys.split(' ').map(|key| (key.into(), json!(0))));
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

fn queues_and_streams(sink: &Sink, process: &Process, keys: &Keys) -> Result<()> {
    let used = (process
        .dispatches
        .iter()
        .map(|it| (Some(it.queue_id), it.stream_id)))
    .chain(process.copies.iter().map(|it| (it.queue_id, it.stream_id)))
    .chain(
        process
            .allocations
            .iter()
            .map(|it| (it.queue_id, it.stream_id)),
    );
    let (mut queues, mut streams) = (BTreeSet::from([0]), BTreeSet::from([0]));
    for (queue, stream) in used {
        queues.extend(queue);
        streams.extend(stream);
    }
    for (base, noun, ids, names) in [
        ("info_queue", "Queue", queues, &process.queue_names),
        ("info_stream", "Stream", streams, &process.stream_names),
    ] {
        let mut table = sink.table(base, "id nid pid name")?;
        for id in ids {
            let name = names
                .get(&id)
                .cloned()
                .unwrap_or_else(|| format!("{noun} {id}"));
            table.add(&[&Bits(id), &keys.node, &process.pid, &name])?;
        }
    }
    Ok(())
}

fn kernels(sink: &Sink, process: &Process, keys: &Keys) -> Result<()> {
    let (node, pid) = (&keys.node, &process.pid);
    let objects = row_ids(process.code_objects.iter().map(|object| object.id));
    let columns = "id nid pid agent_id uri load_base load_size load_delta";
    let mut table = sink.table("info_code_object", columns)?;
    for (&id, it) in objects.iter().zip(&process.code_objects) {
        let agent = it.agent.map(|_| keys.agent(it.agent));
        let (base, size) = (&Bits(it.load_base), &Bits(it.load_size));
        table.add(&[
            &Bits(id),
            node,
            pid,
            &agent,
            &it.uri,
            base,
            size,
            &it.load_delta,
        ])?;
    }
    // Every kernel must name a code object.
    let stand_in = (0..).find(|id| !objects.contains(id)).unwrap_or(0);
    if process
        .kernels
        .iter()
        .any(|kernel| kernel.code_object.is_none())
    {
        table.add(&[&Bits(stand_in), node, pid, &None::<u8>, &"", &0, &0, &0])?;
    }

    let columns = "id nid pid code_object_id kernel_name display_name kernel_object \
                   kernarg_segment_size kernarg_segment_alignment group_segment_size \
                   private_segment_size sgpr_count arch_vgpr_count accum_vgpr_count extdata";
    let mut table = sink.table("info_kernel_symbol", columns)?;
    for (&id, it) in keys.kernels.iter().zip(&process.kernels) {
        let object = Bits(
            it.code_object
                .map_or(stand_in, |index| objects[index as usize]),
        );
        let name = &process.strings[it.name];
        let symbol = if it.symbol.is_empty() {
            name
        } else {
            &process.strings[it.symbol]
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
            &Bits(it.kernel_object),
            &it.kernarg_size,
            &it.kernarg_alignment,
            &it.lds_size,
            &it.scratch_size,
            &it.sgprs,
            &it.arch_vgprs,
            &it.accum_vgprs,
            &extra.to_string(),
        ])?;
    }
    Ok(())
}

fn counters(sink: &Sink, process: &Process, keys: &Keys) -> Result<()> {
    let (node, pid) = (&keys.node, &process.pid);
    let mut agents = vec![None; process.counters.len()];
    for value in &process.counter_values {
        let agent = &mut agents[value.counter as usize];
        *agent = agent.or(process.dispatches[value.dispatch as usize].agent);
    }
    let columns = "id nid pid agent_id target_arch name symbol description component value_type \
                   block expression is_constant is_derived";
    let mut table = sink.table("info_pmc", columns)?;
    for ((id, it), agent) in (1..).zip(&process.counters).zip(agents) {
        table.add(&[
            &id,
            node,
            pid,
            &agent.map(|_| keys.agent(agent)),
            &"GPU",
            &it.name,
            &it.name,
            &it.description,
            &"rocm",
            &"ABS",
            &it.block,
            &it.expression,
            &0,
            &it.is_derived,
        ])?;
    }
    let mut table = sink.table("info_pmc", "id nid pid name symbol value_type")?;
    for (&name, id) in &keys.gauges {
        let name = &&process.strings[name];
        table.add(&[id, node, pid, name, name, &"ABS"])?;
    }
    Ok(())
}
