//! Turns one process of the document into the model, following its ids.

use std::path::Path;

use hsaprof_capture::names::display_name;
use rustc_hash::FxHashMap;

use super::schema::{self, Entry, Event, Id, Symbol};
use crate::read::tables::run::add_up_instances;
use crate::read::{Builder, words};
use crate::{
    Agent, AgentKind, Allocation, CodeObject, Context, Counter, CounterValue, Dispatch, Error,
    Kernel, MemoryCopy, Place, Process, Region, Result, Span, Text,
};

/// What the records refer to.
struct Converter<'a> {
    out: Builder,
    agents: FxHashMap<Id, u32>,
    code_objects: FxHashMap<u64, u32>,
    symbols: FxHashMap<u64, &'a Symbol>,
    kernels: FxHashMap<u64, u32>,
    counters: FxHashMap<Id, &'a schema::Counter>,
    kinds: &'a [schema::Kind],
    messages: FxHashMap<u64, &'a str>,
    labels: FxHashMap<u64, &'a str>,
}

pub(super) fn process(input: schema::Process, path: &Path, context: &Context) -> Result<Process> {
    fn by_key(entries: &[Entry]) -> FxHashMap<u64, &str> {
        entries.iter().map(|it| (it.key, &*it.value)).collect()
    }
    let symbols = input
        .kernel_symbols
        .iter()
        .filter(|it| !it.kernel_name.is_empty());
    let mut converter = Converter {
        out: Builder::default(),
        agents: FxHashMap::default(),
        code_objects: FxHashMap::default(),
        symbols: symbols.map(|it| (it.kernel_id, it)).collect(),
        kernels: FxHashMap::default(),
        counters: input.counters.iter().map(|it| (it.id, it)).collect(),
        kinds: &input.strings.buffer_records,
        messages: by_key(&input.strings.marker_api),
        labels: by_key(&input.strings.correlation_id.external),
    };
    input.agents.into_iter().for_each(|it| converter.agent(it));
    let code_objects = input
        .code_objects
        .into_iter()
        .filter(|it| !it.uri.is_empty());
    code_objects.for_each(|it| converter.code_object(it));

    let (records, metadata) = (input.buffer_records, input.metadata);
    let in_process = |cause| Error::file(path, format!("process {}: {cause}", metadata.pid));
    let collections = input.callback_records.counter_collection;
    (converter.dispatches(records.kernel_dispatch, collections)).map_err(in_process)?;
    let calls = [
        records.hip_api,
        records.hsa_api,
        records.marker_api,
        records.rccl_api,
    ];
    let calls = calls
        .into_iter()
        .chain([records.rocdecode_api, records.rocjpeg_api]);
    (calls.flatten().try_for_each(|it| converter.call(it))).map_err(in_process)?;
    let mut copies = records.memory_copy.into_iter();
    (copies.try_for_each(|it| converter.copy(it))).map_err(in_process)?;
    let mut allocations = records
        .memory_allocation
        .into_iter()
        .chain(records.scratch_memory);
    (allocations.try_for_each(|it| converter.allocation(it))).map_err(in_process)?;
    if let count @ 1.. = records.pc_sample_host_trap.len() + records.pc_sample_stochastic.len() {
        context.warn(
            path,
            Place::Whole,
            format!("{count} PC samples are left out"),
        );
    }

    let mut process = Process {
        hostname: metadata.node.hostname,
        pid: metadata.pid,
        command: metadata.command.join(" "),
        lifetime: Span::new(metadata.init_time, metadata.fini_time),
        ..converter.out.finish()
    };
    add_up_instances(&mut process);
    Ok(process)
}

impl<'a> Converter<'a> {
    fn agent(&mut self, agent: schema::Agent) {
        let number = |key| agent.properties.get(key).and_then(|it| it.as_u64());
        let kind = match number("type") {
            Some(1) => AgentKind::Cpu,
            _ => AgentKind::Gpu,
        };
        let position = self.out.agents.len() as u64;
        let of_kind = self.out.agents.iter().filter(|it| it.kind == kind).count() as u64;
        let handle = agent
            .properties
            .get("id")
            .and_then(|it| it["handle"].as_u64());
        self.agents
            .extend(handle.map(|handle| (Id { handle }, position as u32)));
        self.out.agents.push(Agent {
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
            .insert(id, self.out.code_objects.len() as u32);
        self.out.code_objects.push(CodeObject {
            id,
            agent,
            uri: object.uri,
            load_base: object.load_base,
            load_size: object.load_size,
            load_delta: object.load_delta,
        });
    }

    /// Only the kernels that ran are kept: a process loads thousands.
    fn kernel(&mut self, id: u64) -> Result<u32, String> {
        if let Some(&index) = self.kernels.get(&id) {
            return Ok(index);
        }
        let unknown = || format!("a dispatch names kernel {id}, which kernel_symbols lacks");
        let symbol = self.symbols.get(&id).ok_or_else(unknown)?;
        let name = match &*symbol.formatted_kernel_name {
            "" => &display_name(symbol.kernel_name.as_bytes()),
            name => name,
        };
        let kernel = Kernel {
            id,
            name: self.out.strings.intern(name),
            symbol: self.out.strings.intern(&symbol.kernel_name),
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
        let index = self.out.kernel_index(kernel);
        self.kernels.insert(id, index);
        Ok(index)
    }

    /// Returns its index.
    fn dispatch(&mut self, record: schema::Dispatch) -> Result<u32, String> {
        let info = record.dispatch_info;
        let (grid, workgroup) = (info.grid_size, info.workgroup_size);
        let times = record.start_timestamp.zip(record.end_timestamp);
        let label = self.labels.get(&record.correlation_id.external).copied();
        let dispatch = Dispatch {
            id: info.dispatch_id,
            kernel: self.kernel(info.kernel_id)?,
            agent: self.agent_index(Some(info.agent_id)),
            queue_id: info.queue_id.handle,
            stream_id: record.stream_id.map(|it| it.handle),
            thread_id: record.thread_id,
            correlation_id: record.correlation_id.internal,
            span: (times.filter(|&it| it != (0, 0))).map(|(start, end)| Span::new(start, end)),
            grid_size: [grid.x, grid.y, grid.z].map(u64::from),
            workgroup_size: [workgroup.x, workgroup.y, workgroup.z],
            lds_size: info.group_segment_size,
            scratch_size: info.private_segment_size,
            label: label.map_or(Text::default(), |it| self.out.strings.intern(it)),
            ..Dispatch::default()
        };
        self.out.dispatches.push(dispatch);
        Ok(self.out.dispatches.len() as u32 - 1)
    }

    /// A dispatch that was both traced and counted becomes one.
    fn dispatches(
        &mut self,
        traced: Vec<schema::Dispatch>,
        counted: Vec<schema::Collection>,
    ) -> Result<(), String> {
        let mut by_id = FxHashMap::default();
        for record in traced {
            by_id.insert(record.dispatch_info.dispatch_id, self.dispatch(record)?);
        }
        for collection in counted {
            let mut record = collection.dispatch_data;
            (record.thread_id, record.stream_id) = (collection.thread_id, collection.stream_id);
            let dispatch = match by_id.get(&record.dispatch_info.dispatch_id) {
                Some(&dispatch) => dispatch,
                None => self.dispatch(record)?,
            };
            for reading in collection.records {
                let (counter, value) = (self.counter(reading.counter_id)?, reading.value);
                self.out.counter_values.push(CounterValue {
                    dispatch,
                    counter,
                    value,
                });
            }
        }
        Ok(())
    }

    fn counter(&mut self, id: Id) -> Result<u32, String> {
        let unknown = || format!("a value names counter {}, which counters lacks", id.handle);
        let counter = self.counters.get(&id).ok_or_else(unknown)?;
        let known = self.out.counters.len() as u32;
        let index = self.out.counter_index(&counter.name);
        if index == known {
            self.out.counters[index as usize] = Counter {
                name: counter.name.clone(),
                description: counter.description.clone(),
                block: counter.block.clone(),
                expression: counter.expression.clone(),
                is_derived: counter.is_derived != 0,
            };
        }
        Ok(index)
    }

    /// Those of the kind and of the operation.
    fn names(&self, event: &Event) -> Result<(&'a str, &'a str), String> {
        let Event {
            kind, operation, ..
        } = *event;
        let named = self.kinds.get(kind);
        let names = named.and_then(|it| Some((&*it.kind, &**it.operations.get(operation)?)));
        names.ok_or_else(|| format!("strings has no name for kind {kind}, operation {operation}"))
    }

    fn call(&mut self, event: Event) -> Result<(), String> {
        let (category, name) = self.names(&event)?;
        let id = event.correlation_id;
        let message = (self.messages.get(&id.internal)).filter(|_| category.starts_with("MARKER_"));
        let strings = &mut self.out.strings;
        let region = Region {
            category: strings.intern(category),
            name: strings.intern(name),
            message: strings.intern(message.unwrap_or(&"")),
            arguments: strings.intern(&event.args),
            thread_id: event.thread_id,
            correlation_id: id.internal,
            parent_correlation_id: id.ancestor,
            span: Span::new(event.start_timestamp, event.end_timestamp),
        };
        self.out.regions.push(region);
        Ok(())
    }

    fn copy(&mut self, event: Event) -> Result<(), String> {
        let (_, name) = self.names(&event)?;
        let copy = MemoryCopy {
            name: self.out.strings.intern(name),
            source_agent: self.agent_index(event.src_agent_id),
            destination_agent: self.agent_index(event.agent_id),
            source_address: event.src_address,
            destination_address: event.address,
            bytes: event.bytes,
            queue_id: event.queue_id.map(|it| it.handle),
            stream_id: event.stream_id.map(|it| it.handle),
            thread_id: event.thread_id,
            correlation_id: event.correlation_id.internal,
            span: Span::new(event.start_timestamp, event.end_timestamp),
            ..Default::default()
        };
        self.out.copies.push(copy);
        Ok(())
    }

    fn allocation(&mut self, event: Event) -> Result<(), String> {
        let (kind, operation) = self.names(&event)?;
        let (kind, level) = words::allocation(&format!("{kind}_{operation}"))
            .ok_or_else(|| format!("{operation:?} is no operation on memory that hsaprof knows"))?;
        let allocation = Allocation {
            kind,
            level,
            agent: self.agent_index(event.agent_id),
            address: event.address,
            bytes: event.bytes.unwrap_or(0),
            flags: event.flags,
            span: Span::new(event.start_timestamp, event.end_timestamp),
            queue_id: event.queue_id.map(|it| it.handle),
            stream_id: event.stream_id.map(|it| it.handle),
            correlation_id: event.correlation_id.internal,
            thread_id: event.thread_id,
        };
        self.out.allocations.push(allocation);
        Ok(())
    }
}
