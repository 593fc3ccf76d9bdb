//! Turns one process of the document into the model, following its ids.

use std::path::Path;

use hsaprof_capture::names::display_name;
use hsaprof_model::{
    Agent, AgentKind, Allocation, CodeObject, Context, Counter, CounterValue, Dispatch, Error,
    Kernel, MemoryCopy, Outcome, Process, Region, RegionKind, Result, Scope, Sorter, Span,
};
use rustc_hash::FxHashMap;

use super::schema::{self, Entry, Event, Id, Symbol};
use crate::formats::rocprofiler_sdk;
use crate::list::SpooledList;
use crate::reader::{Emitter, ProcessReader};

const SORTER_BYTES: usize = 16 << 20;

/// What the records refer to.
struct Converter<'a> {
    out: Emitter<'static>,
    agents: FxHashMap<Id, u32>,
    code_objects: FxHashMap<u64, u32>,
    symbols: FxHashMap<u64, &'a Symbol>,
    kernels: FxHashMap<u64, u32>,
    counters: FxHashMap<Id, Counter>,
    kinds: &'a [schema::Kind],
    messages: FxHashMap<u64, &'a str>,
    labels: FxHashMap<u64, &'a str>,
    /// The kernel of each dispatch, by its id. Only a process with PC samples keeps this.
    kernels_of_dispatches: Option<FxHashMap<u64, u32>>,
}

pub(super) fn process(
    input: schema::Process,
    path: &Path,
    context: &Context,
) -> Result<Box<dyn ProcessReader>> {
    fn by_key(entries: &[Entry]) -> FxHashMap<u64, &str> {
        entries
            .iter()
            .map(|entry| (entry.key, &*entry.value))
            .collect()
    }
    let symbols = input
        .kernel_symbols
        .iter()
        .filter(|symbol| !symbol.kernel_name.is_empty());
    let metadata = input.metadata;
    let process = Process {
        source: path.into(),
        hostname: metadata.node.hostname,
        pid: metadata.pid,
        command: metadata.command.join(" "),
        ..Process::default()
    };
    let counter = |counter: schema::Counter| {
        let schema::Counter {
            id,
            name,
            description,
            block,
            expression,
            is_derived,
        } = counter;
        (
            id,
            Counter {
                name,
                description,
                block,
                expression,
                is_derived: is_derived != 0,
            },
        )
    };
    let records = input.buffer_records;
    let samples = [records.pc_sample_host_trap, records.pc_sample_stochastic];
    let has_samples = samples.iter().any(|list| !list.is_empty());
    let mut converter = Converter {
        kernels_of_dispatches: has_samples.then(FxHashMap::default),
        out: Emitter::spool(process, context),
        agents: FxHashMap::default(),
        code_objects: FxHashMap::default(),
        symbols: symbols.map(|symbol| (symbol.kernel_id, symbol)).collect(),
        kernels: FxHashMap::default(),
        counters: input.counters.into_iter().map(counter).collect(),
        kinds: &input.strings.buffer_records,
        messages: by_key(&input.strings.marker_api),
        labels: by_key(&input.strings.correlation_id.external),
    };
    input
        .agents
        .into_iter()
        .for_each(|agent| converter.agent(agent));
    let code_objects = input
        .code_objects
        .into_iter()
        .filter(|object| !object.uri.is_empty());
    code_objects.for_each(|object| converter.code_object(object));

    converter.dispatches(
        records.kernel_dispatch,
        input.callback_records.counter_collection,
    )?;
    for list in [records.memory_allocation, records.scratch_memory] {
        list.iter()
            .try_for_each(|event| converter.allocation(event))?;
    }
    records
        .memory_copy
        .iter()
        .try_for_each(|event| converter.copy(event))?;
    for list in [
        records.hip_api,
        records.hsa_api,
        records.marker_api,
        records.rccl_api,
        records.rocdecode_api,
        records.rocjpeg_api,
    ] {
        list.iter().try_for_each(|event| converter.call(event))?;
    }
    for list in samples {
        list.iter()
            .try_for_each(|sample| converter.sample(sample, &input.strings))?;
    }

    let lifetime = Span::new(metadata.init_time, metadata.fini_time);
    Ok(converter.out.into_reader(Outcome {
        lifetime,
        ..Outcome::default()
    })?)
}

impl<'a> Converter<'a> {
    fn agent(&mut self, agent: schema::Agent) {
        let number = |key| agent.properties.get(key).and_then(|value| value.as_u64());
        let kind = match number("type") {
            Some(1) => AgentKind::Cpu,
            _ => AgentKind::Gpu,
        };
        let position = self.out.catalog.agents.len() as u64;
        let of_kind = self
            .out
            .catalog
            .agents
            .iter()
            .filter(|other| other.kind == kind)
            .count() as u64;
        let handle = agent
            .properties
            .get("id")
            .and_then(|id| id["handle"].as_u64());
        self.agents
            .extend(handle.map(|handle| (Id { handle }, position as u32)));
        self.out.catalog.agents.push(Agent {
            kind,
            node_id: number("node_id").unwrap_or(position) as u32,
            logical_index: number("logical_node_id").unwrap_or(position) as u32,
            type_index: number("logical_node_type_id").unwrap_or(of_kind) as u32,
            name: agent.name,
            product_name: agent.product_name,
            vendor_name: agent.vendor_name,
            model_name: agent.model_name,
            properties: agent.properties,
            ..Default::default()
        });
    }

    fn agent_index(&self, id: Option<Id>) -> Option<u32> {
        self.agents.get(&id?).copied()
    }

    fn code_object(&mut self, object: schema::CodeObject) {
        let (id, agent) = (
            object.code_object_id,
            self.agent_index(Some(object.agent_id)),
        );
        self.code_objects
            .insert(id, self.out.catalog.code_objects.len() as u32);
        self.out.catalog.code_objects.push(CodeObject {
            id,
            agent,
            uri: object.uri,
            load_base: object.load_base,
            load_size: object.load_size,
            load_delta: object.load_delta,
        });
    }

    /// Only the kernels that ran are kept: a process loads thousands.
    fn kernel(&mut self, id: u64) -> Result<u32> {
        if let Some(&index) = self.kernels.get(&id) {
            return Ok(index);
        }
        let unknown = || {
            self.fault(format!(
                "a dispatch names kernel {id}, which kernel_symbols lacks"
            ))
        };
        let symbol = self.symbols.get(&id).ok_or_else(unknown)?;
        let name = match &*symbol.formatted_kernel_name {
            "" => &display_name(symbol.kernel_name.as_bytes()),
            name => name,
        };
        let kernel = Kernel {
            id,
            name: self.out.catalog.strings.intern(name),
            symbol: self.out.catalog.strings.intern(&symbol.kernel_name),
            code_object: self.code_objects.get(&symbol.code_object_id).copied(),
            kernel_object: symbol.kernel_object,
            kernarg_size: symbol.kernarg_segment_size,
            kernarg_alignment: symbol.kernarg_segment_alignment,
            lds_size: symbol.group_segment_size,
            scratch_size: symbol.private_segment_size,
            sgprs: symbol.sgpr_count,
            arch_vgprs: symbol.arch_vgpr_count,
            accum_vgprs: symbol.accum_vgpr_count,
            ..Kernel::default()
        };
        let index = self.out.catalog.add_kernel(kernel);
        self.kernels.insert(id, index);
        Ok(index)
    }

    fn dispatch(&mut self, record: schema::Dispatch) -> Result<Dispatch> {
        let info = record.dispatch_info;
        let (grid, workgroup) = (info.grid_size, info.workgroup_size);
        let times = record.start_timestamp.zip(record.end_timestamp);
        let label = self.labels.get(&record.correlation_id.external).copied();
        let dispatch = Dispatch {
            id: info.dispatch_id,
            kernel: self.kernel(info.kernel_id)?,
            agent: self.agent_index(Some(info.agent_id)),
            queue_id: info.queue_id.handle,
            stream_id: record.stream_id.map(|id| id.handle),
            thread_id: record.thread_id,
            correlation_id: record.correlation_id.internal,
            span: times
                .filter(|&times| times != (0, 0))
                .map(|(start, end)| Span::new(start, end)),
            grid_size: [grid.x, grid.y, grid.z].map(u64::from),
            workgroup_size: [workgroup.x, workgroup.y, workgroup.z],
            lds_size: info.group_segment_size,
            scratch_size: info.private_segment_size,
            scope: label.filter(|label| !label.is_empty()).map(|label| {
                let name = crate::range_names::intern(&mut self.out.catalog, label);
                self.out.catalog.scopes.intern(Scope {
                    name,
                    ..Scope::default()
                })
            }),
            ..Dispatch::default()
        };
        if let Some(kernels) = &mut self.kernels_of_dispatches {
            kernels.insert(dispatch.id, dispatch.kernel);
        }
        Ok(dispatch)
    }

    fn sample(&mut self, sample: schema::Sample, texts: &schema::Strings) -> Result<()> {
        let (record, strings) = (sample.record, &mut self.out.catalog.strings);
        let mut text = |list: &[String]| {
            let text = usize::try_from(sample.inst_index)
                .ok()
                .and_then(|index| list.get(index));
            strings.intern(text.map_or("", |text| text.trim()))
        };
        let (instruction, line) = (
            text(&texts.pc_sample_instructions),
            text(&texts.pc_sample_comments),
        );
        let state = crate::formats::rocprofiler_sdk::wave_state(
            record.wave_issued,
            &record.snapshot.stall_reason,
        );
        let kernels = self.kernels_of_dispatches.as_ref();
        let sample = hsaprof_model::Sample {
            time_ns: record.timestamp,
            kernel: kernels.and_then(|kernels| kernels.get(&record.dispatch_id).copied()),
            instruction,
            line,
            state: strings.intern(&state),
        };
        self.out.push(sample)
    }

    /// A dispatch that was both traced and counted becomes one.
    fn dispatches(
        &mut self,
        traced: SpooledList<schema::Dispatch>,
        counted: SpooledList<schema::Collection>,
    ) -> Result<()> {
        if counted.is_empty() {
            return traced
                .iter()
                .try_for_each(|record| self.add_dispatch(record, Vec::new()));
        }
        // By id, with the readings of one that was counted. The traced twin has none, and is first.
        let mut sorter = Sorter::new(SORTER_BYTES);
        traced.iter().try_for_each(|record| {
            sorter.push(record.dispatch_info.dispatch_id, &(record, None))
        })?;
        counted.iter().try_for_each(|collection| {
            let mut record = collection.dispatch_data;
            (record.thread_id, record.stream_id) = (collection.thread_id, collection.stream_id);
            sorter.push(
                record.dispatch_info.dispatch_id,
                &(record, Some(collection.records)),
            )
        })?;
        let mut last = None::<(u64, schema::Dispatch, Vec<schema::Reading>)>;
        for entry in sorter.finish()?.iter()? {
            match (entry?, &mut last) {
                ((id, (_, Some(more))), Some((last_id, _, readings))) if id == *last_id => {
                    readings.extend(more)
                }
                ((id, (record, readings)), _) => {
                    if let Some((_, record, readings)) =
                        last.replace((id, record, readings.unwrap_or_default()))
                    {
                        self.add_dispatch(record, readings)?;
                    }
                }
            }
        }
        last.map_or(Ok(()), |(_, record, readings)| {
            self.add_dispatch(record, readings)
        })
    }

    fn add_dispatch(
        &mut self,
        record: schema::Dispatch,
        readings: Vec<schema::Reading>,
    ) -> Result<()> {
        let mut dispatch = self.dispatch(record)?;
        for reading in readings {
            dispatch.counters.push(CounterValue::new(
                self.counter(reading.counter_id)?,
                reading.value,
            ));
        }
        rocprofiler_sdk::add_up_instances(&mut dispatch.counters);
        self.out.push(dispatch)
    }

    fn counter(&mut self, id: Id) -> Result<u32> {
        let unknown = || {
            self.fault(format!(
                "a value names counter {}, which counters lacks",
                id.handle
            ))
        };
        Ok(self
            .out
            .catalog
            .add_counter(self.counters.get(&id).ok_or_else(unknown)?))
    }

    fn fault(&self, cause: String) -> Error {
        let process = &self.out.catalog.process;
        Error::file(&process.source, format!("process {}: {cause}", process.pid))
    }

    /// Those of the kind and of the operation.
    fn names(&self, event: &Event) -> Result<(&'a str, &'a str)> {
        let Event {
            kind, operation, ..
        } = *event;
        let named = self.kinds.get(kind);
        let names =
            named.and_then(|named| Some((&*named.kind, &**named.operations.get(operation)?)));
        names.ok_or_else(|| {
            self.fault(format!(
                "strings has no name for kind {kind}, operation {operation}"
            ))
        })
    }

    fn call(&mut self, event: Event) -> Result<()> {
        let (category, name) = self.names(&event)?;
        let id = event.correlation_id;
        let kind = RegionKind::of_category(category);
        let message = self
            .messages
            .get(&id.internal)
            .filter(|_| kind == RegionKind::Marker);
        let strings = &mut self.out.catalog.strings;
        let region = Region {
            kind,
            category: strings.intern(category),
            name: strings.intern(name),
            message: message.copied().unwrap_or_default().into(),
            arguments: event.args.into(),
            thread_id: event.thread_id,
            correlation_id: id.internal,
            parent_correlation_id: id.ancestor,
            span: Span::new(event.start_timestamp, event.end_timestamp),
            ..Region::default()
        };
        self.out.push(region)
    }

    fn copy(&mut self, event: Event) -> Result<()> {
        let (_, name) = self.names(&event)?;
        let copy = MemoryCopy {
            name: self.out.catalog.strings.intern(name),
            source_agent: self.agent_index(event.src_agent_id),
            destination_agent: self.agent_index(event.agent_id),
            source_address: event.src_address,
            destination_address: event.address,
            bytes: event.bytes,
            queue_id: event.queue_id.map(|id| id.handle),
            stream_id: event.stream_id.map(|id| id.handle),
            thread_id: event.thread_id,
            correlation_id: event.correlation_id.internal,
            span: Span::new(event.start_timestamp, event.end_timestamp),
            ..Default::default()
        };
        self.out.push(copy)
    }

    fn allocation(&mut self, event: Event) -> Result<()> {
        let (kind, operation) = self.names(&event)?;
        let (kind, level) = rocprofiler_sdk::allocation(&format!("{kind}_{operation}"))
            .ok_or_else(|| {
                self.fault(format!(
                    "{operation:?} is no operation on memory that hsaprof knows"
                ))
            })?;
        let allocation = Allocation {
            stack: None,
            kind,
            level,
            agent: self.agent_index(event.agent_id),
            address: event.address,
            bytes: event.bytes.unwrap_or(0),
            flags: event.flags,
            span: Span::new(event.start_timestamp, event.end_timestamp),
            queue_id: event.queue_id.map(|id| id.handle),
            stream_id: event.stream_id.map(|id| id.handle),
            correlation_id: event.correlation_id.internal,
            thread_id: event.thread_id,
        };
        self.out.push(allocation)
    }
}
