//! Carries what a capture's records refer to into the stream's catalog, as they first name it.

use hsaprof_capture::{self as capture, names};
use hsaprof_model::{Agent, AgentKind, Catalog, CodeObject, Counter, Kernel, Text};
use rustc_hash::FxHashMap;
use serde_json::{Value, json};

/// For each id of the capture, what stands for it in the catalog.
#[derive(Default)]
pub(super) struct Indices {
    known_agents: usize,
    code_objects: FxHashMap<u32, u32>,
    kernels: FxHashMap<u32, u32>,
    agents_of_queues: FxHashMap<u32, Option<u32>>,
    counter_sets: FxHashMap<u32, Vec<u32>>,
    /// The category and the name.
    functions: FxHashMap<u32, (Text, Text)>,
}

impl Indices {
    /// Adds the agents and code objects that are new in `file`.
    pub(super) fn update(&mut self, file: &capture::Catalog, catalog: &mut Catalog) {
        if self.known_agents != file.agents.len() {
            self.known_agents = file.agents.len();
            for (position, record) in (0..).zip(file.agents.values()) {
                let index = catalog.agent_with_node(record.node_id);
                catalog.agents[index as usize] = agent(position, record);
            }
        }
        if self.code_objects.len() == file.code_objects.len() {
            return;
        }
        for object in file.code_objects.values() {
            self.code_objects.entry(object.id).or_insert_with(|| {
                let agent = Some(catalog.agent_with_node(object.node_id));
                catalog.code_objects.push(CodeObject {
                    id: object.id.into(),
                    agent,
                    uri: object.uri.clone(),
                    load_base: object.load_base,
                    load_size: object.load_size,
                    load_delta: object.load_delta,
                });
                catalog.code_objects.len() as u32 - 1
            });
        }
    }

    pub(super) fn agent_of_queue(
        &mut self,
        id: u32,
        file: &capture::Catalog,
        catalog: &mut Catalog,
    ) -> Option<u32> {
        *self
            .agents_of_queues
            .entry(id)
            .or_insert_with(|| Some(catalog.agent_with_node(file.queues.get(&id)?.node_id)))
    }

    pub(super) fn kernel(
        &mut self,
        id: u32,
        file: &capture::Catalog,
        catalog: &mut Catalog,
    ) -> u32 {
        *self.kernels.entry(id).or_insert_with(|| {
            let record = file.kernels.get(&id);
            let symbol = record.map_or(names::LOST, |record| &record.symbol);
            let named = Kernel {
                id: id.into(),
                name: catalog.strings.intern(&names::display_name(symbol)),
                symbol: catalog.strings.intern(&String::from_utf8_lossy(symbol)),
                ..Kernel::default()
            };
            catalog.add_kernel(record.map_or(named, |record| Kernel {
                code_object: self.code_objects.get(&record.code_object_id).copied(),
                kernel_object: record.kernel_object,
                kernarg_size: record.kernarg_segment_size,
                kernarg_alignment: record.kernarg_segment_alignment,
                lds_size: record.group_segment_size,
                scratch_size: record.private_segment_size,
                sgprs: Some(record.sgprs),
                arch_vgprs: Some(record.arch_vgprs),
                accum_vgprs: Some(record.accum_vgprs),
                wave_size: record.wave_size,
                ..named
            }))
        })
    }

    pub(super) fn counters(&mut self, set: &capture::CounterSet, catalog: &mut Catalog) -> &[u32] {
        let add = |counter: &capture::Counter| {
            catalog.add_counter(&Counter {
                name: counter.name.clone(),
                description: counter.description.clone(),
                block: counter.block.clone(),
                expression: counter.expression.clone(),
                is_derived: counter.block.is_empty(),
            })
        };
        self.counter_sets
            .entry(set.id)
            .or_insert_with(|| set.counters.iter().map(add).collect())
    }

    pub(super) fn function(
        &mut self,
        call: &capture::tracing::Call,
        file: &capture::Catalog,
        catalog: &mut Catalog,
    ) -> (Text, Text) {
        *self.functions.entry(call.function_id).or_insert_with(|| {
            let (category, name) = call.function(file);
            (
                catalog.strings.intern(category),
                catalog.strings.intern(name),
            )
        })
    }
}

fn agent(logical_index: u32, record: &capture::Agent) -> Agent {
    let (kind, clock) = if record.is_gpu {
        (AgentKind::Gpu, "max_engine_clk_fcompute")
    } else {
        (AgentKind::Cpu, "max_engine_clk_ccompute")
    };
    let simds = record.compute_units.saturating_mul(record.simds_per_cu);
    let known = [
        ("cu_count", record.compute_units),
        ("simd_per_cu", record.simds_per_cu),
        ("simd_count", simds),
        ("num_shader_banks", record.shader_engines),
        ("simd_arrays_per_engine", record.shader_arrays_per_engine),
        ("max_waves_per_cu", record.max_waves_per_cu),
        ("wave_front_size", record.wave_size),
        ("workgroup_max_size", record.max_workgroup_size),
        ("num_xcc", record.xccs),
        ("device_id", record.device_id),
        ("location_id", record.location_id),
        (clock, record.max_clock_mhz),
    ];
    let known = known
        .into_iter()
        .filter(|&(_, value)| value > 0)
        .map(|(key, value)| (key.to_owned(), Value::from(value)));
    Agent {
        kind,
        node_id: record.node_id,
        logical_index,
        type_index: record.type_index,
        name: record.name.clone(),
        product_name: record.product_name.clone(),
        vendor_name: record.vendor_name.clone(),
        properties: known
            .chain([("domain".into(), json!(record.pci_domain))])
            .collect(),
        ..Agent::default()
    }
}
