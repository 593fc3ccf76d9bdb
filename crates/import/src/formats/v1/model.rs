//! Turns a log of rocprof v1 into processes of the trace model.

use hsaprof_model::{
    Catalog, Context, CounterValue, Dispatch, Kernel, MemoryCopy, Place, Region, RegionKind,
    Result, Scope, Span,
};
use indexmap::IndexMap;
use rustc_hash::FxHashMap;

use super::kernels;
use super::sysinfo::Machine;
use crate::formats::rocprofiler_sdk::{MARKER, call_category};
use crate::list::{self, SpooledList};
use crate::reader::{Emitter, Readers, into_readers};
use crate::source::Source;
use crate::v1::{
    Call, Cell, Dispatches, Joined, Log, Operation, OperationKind, PROPERTIES, Row, arguments,
};

pub(super) fn processes(log: &Log, source: &Source, context: &Context) -> Result<Readers> {
    let mut run = Converter::new(log, Machine::beside(source, log), context)?;
    run.add_kernels()?;
    run.add_copies()?;
    run.add_regions()?;
    let is_barrier = |operation: &Operation| operation.kind == OperationKind::Barrier;
    let barriers = log.operations.iter().filter(is_barrier).count();
    if barriers > 0 {
        let cause = format!("barrier packets are not kernels, and are left out: {barriers}");
        context.warn(source.path(), Place::Whole, cause);
    }
    if log.is_simulated {
        for agent in run
            .processes
            .values_mut()
            .flat_map(|out| &mut out.catalog.agents)
        {
            agent.product_name = "Simulated GPU".into();
        }
    }
    into_readers(run.processes.into_values())
}

/// A pid, and how many earlier processes had it.
type Key = (u32, u32);

struct Converter<'a> {
    context: &'a Context,
    machine: Machine,
    log: &'a Log,
    processes: IndexMap<Key, Emitter<'static>>,
    /// For the records of ROCm 2.9, which name no process.
    pid_of_thread: FxHashMap<u32, u32>,
    first_pid: u32,
    /// Added to the ids of HSA calls, where they and HIP's are counted separately.
    hsa_offset: u64,
}

impl<'a> Converter<'a> {
    fn new(log: &'a Log, machine: Machine, context: &'a Context) -> Result<Self> {
        let calls = || log.hip.iter().chain(log.hsa.iter());
        let id = |call: Call| ((call.pid, call.id), ());
        let shared_ids = list::pair_in_order(log.hsa.iter().map(id), log.hip.iter().map(id))?;
        let last_hip_id = || log.hip.iter().map(|call| call.id).max().unwrap_or(0);
        let mut pid_of_thread = FxHashMap::default();
        for call in calls() {
            pid_of_thread.insert(call.tid, call.pid);
        }
        Ok(Self {
            context,
            machine,
            log,
            processes: IndexMap::new(),
            pid_of_thread,
            first_pid: calls().next().map_or(0, |call| call.pid),
            hsa_offset: if shared_ids.is_empty() {
                0
            } else {
                last_hip_id()
            },
        })
    }

    fn process(&mut self, key: Key) -> &mut Emitter<'static> {
        self.processes.entry(key).or_insert_with(|| {
            let mut out = Emitter::spool_for(key.0, self.context);
            out.catalog.agents.clone_from(&self.machine.agents);
            out
        })
    }

    fn key_with(&self, pid: Option<u32>) -> Key {
        (pid.unwrap_or(self.first_pid), 0)
    }

    fn key_of_row(&self, row: &Row) -> Key {
        match (row.pid, self.pid_of_thread.get(&row.tid)) {
            (None, Some(&pid)) if pid != 0 => (pid, 0),
            (pid, _) => (pid.unwrap_or(self.first_pid), row.generation),
        }
    }

    fn add_kernels(&mut self) -> Result<()> {
        let log = self.log;
        let pairs = kernels::pair(log, |row| self.key_of_row(row).0)?;
        let twins = list::by_position(pairs.iter())?;
        let columns = Columns::new(&log.dispatches);
        let mut next_ids = FxHashMap::<Key, u64>::default();
        for (joined, twin) in log.dispatches.sorted.iter().zip(twins) {
            let (key, node) = (
                self.key_of_row(&joined.row),
                self.machine.node_of_row(joined.row.gpu),
            );
            let out = self.process(key);
            let mut dispatch = columns.dispatch(log, &joined, &mut out.catalog);
            dispatch.agent = Some(out.catalog.agent_with_node(node));
            if let Some(position) = twin {
                add_launch(
                    log,
                    &log.operations.at(position),
                    &mut dispatch,
                    &mut out.catalog,
                );
            }
            next_ids.insert(key, dispatch.id.wrapping_add(1));
            out.push(dispatch)?;
        }
        for (operation, _) in kernels::unpaired_kernels(log, &pairs)? {
            let (key, node) = (
                self.key_with(operation.pid),
                self.machine.node_of_operation(operation.device),
            );
            let (out, next_id) = (self.process(key), next_ids.entry(key).or_default());
            let mut dispatch = Dispatch {
                id: *next_id,
                kernel: out
                    .catalog
                    .kernel_named(&log.strings[operation.kernel_or_name()]),
                agent: Some(out.catalog.agent_with_node(node)),
                queue_id: operation.queue,
                ..Dispatch::default()
            };
            *next_id = next_id.wrapping_add(1);
            add_launch(log, &operation, &mut dispatch, &mut out.catalog);
            out.push(dispatch)?;
        }
        Ok(())
    }

    fn add_copies(&mut self) -> Result<()> {
        let log = self.log;
        let mut seen = SpooledList::default();
        for operation in log.operations.iter() {
            if operation.kind != OperationKind::Copy {
                continue;
            }
            seen.push(&((operation.pid, operation.span), ()))?;
            let (name, call) = (&log.strings[operation.name], operation.call);
            let list = call.map(|call| log.arguments_of(&call)).unwrap_or_default();
            let argument = |name| Cell::Text(list[arguments::find(&list, name)?].into()).integer();
            let node = self.machine.node_of_operation(operation.device);
            let out = self.process(self.key_with(operation.pid));
            let device = Some(out.catalog.agent_with_node(node));
            let copy = MemoryCopy {
                name: out.catalog.strings.intern(name),
                source_agent: device.filter(|_| !name.contains("HostTo")),
                destination_agent: device.filter(|_| !name.contains("ToHost")),
                source_address: argument("src").unwrap_or(0),
                destination_address: argument("dst").unwrap_or(0),
                bytes: argument("sizeBytes").or_else(|| argument("size")),
                queue_id: Some(operation.queue),
                stream_id: call.map(|call| call.stream.into()),
                thread_id: call.map_or(0, |call| call.tid),
                correlation_id: call.map_or(0, |call| call.id),
                span: operation.span,
                ..MemoryCopy::default()
            };
            out.push(copy)?;
        }
        // HIP's copies are made by HSA, and both report them.
        let copies = log.copies.numbered().map(|(copy, position)| {
            let from = Span::new(copy.span.start_ns, u64::MAX);
            ((copy.pid, from), (copy.span.end_ns, position))
        });
        let mut repeats = SpooledList::default();
        list::look_up(
            seen.iter(),
            copies,
            |((pid, _), (end_ns, position)), ((other_pid, before), ())| {
                if pid == *other_pid && before.end_ns >= end_ns {
                    repeats.push(&(position, ()))?;
                }
                Ok(())
            },
        )?;
        for (copy, repeat) in log.copies.iter().zip(list::by_position(repeats.iter())?) {
            if repeat.is_some() {
                continue;
            }
            let (call, offset) = (log.call_of_copy(&copy), self.hsa_offset);
            let out = self.process(self.key_with(copy.pid));
            let copy = MemoryCopy {
                name: out.catalog.strings.intern("async-copy"),
                thread_id: call.map_or(0, |call| call.tid),
                correlation_id: call.map_or(0, |call| call.id.wrapping_add(offset)),
                span: copy.span,
                ..MemoryCopy::default()
            };
            out.push(copy)?;
        }
        Ok(())
    }

    fn add_regions(&mut self) -> Result<()> {
        let log = self.log;
        for (calls, offset) in [(&log.hip, 0), (&log.hsa, self.hsa_offset)] {
            for call in calls.iter() {
                let out = self.process((call.pid, 0));
                let region = Region {
                    thread_id: call.tid,
                    correlation_id: call.id.wrapping_add(offset),
                    ..describe(log, &call, &mut out.catalog)
                };
                out.push(region)?;
            }
        }
        for range in log.ranges.iter() {
            let out = self.process((range.pid, 0));
            let region = Region {
                thread_id: range.tid,
                ..marker(&log.strings[range.text], range.span, &mut out.catalog)
            };
            out.push(region)?;
        }
        Ok(())
    }
}

/// What only the operation and its call tell. AMD's statistics prefer its times, too.
fn add_launch(log: &Log, operation: &Operation, dispatch: &mut Dispatch, catalog: &mut Catalog) {
    dispatch.span = Some(operation.span);
    if !operation.range.is_empty() {
        let name = catalog.strings.intern(&log.strings[operation.range]);
        dispatch.scope = Some(catalog.scopes.intern(Scope {
            name,
            ..Scope::default()
        }));
    }
    if let Some(call) = operation.call {
        dispatch.stream_id = Some(call.stream.into());
        (dispatch.thread_id, dispatch.correlation_id) = (call.tid, call.id);
    }
}

fn describe(log: &Log, call: &Call, catalog: &mut Catalog) -> Region {
    let (name, list) = (&log.strings[call.name], log.arguments_of(call));
    let category = match name {
        "MARK" => {
            let text = arguments::find(&list, "name").map_or(&*list, |at| &list[at]);
            let instant = Span::new(call.span.start_ns, call.span.start_ns);
            return marker(text, instant, catalog);
        }
        _ => call_category(name),
    };
    Region {
        category: catalog.strings.intern(category),
        name: catalog.strings.intern(name),
        arguments: list,
        span: call.span,
        ..Region::default()
    }
}

fn marker(text: &str, span: Span, catalog: &mut Catalog) -> Region {
    Region {
        kind: RegionKind::Marker,
        category: catalog.strings.intern(MARKER),
        message: text.into(),
        span,
        ..Region::default()
    }
}

/// Where the table of dispatches keeps what.
struct Columns<'a> {
    properties: FxHashMap<&'a str, usize>,
    counters: Vec<(&'a str, usize)>,
}

impl<'a> Columns<'a> {
    fn new(table: &'a Dispatches) -> Self {
        let is_property = |(name, _): &(&str, _)| PROPERTIES.contains(name);
        let (properties, counters): (Vec<_>, _) = table.columns().zip(0..).partition(is_property);
        Self {
            properties: properties.into_iter().collect(),
            counters,
        }
    }

    fn dispatch(&self, log: &Log, joined: &Joined, catalog: &mut Catalog) -> Dispatch {
        let (cells, row) = (log.dispatches.cells(joined), &joined.row);
        let wide = |name: &str| cells[*self.properties.get(name)?].integer();
        let narrow = |name| wide(name).and_then(|value| u32::try_from(value).ok());
        let value = |&(name, column): &(&str, usize)| {
            let value = cells[column].real()?;
            Some(CounterValue::new(catalog.counter_named(name), value))
        };
        let counters = self.counters.iter().filter_map(value).collect();
        let kernel = Kernel {
            name: catalog.strings.intern(&log.strings[row.name]),
            kernel_object: wide("obj").unwrap_or(0),
            sgprs: narrow("sgpr"),
            arch_vgprs: narrow("arch_vgpr").or_else(|| narrow("vgpr")),
            accum_vgprs: narrow("accum_vgpr"),
            wave_size: narrow("wave_size").unwrap_or(0),
            ..Kernel::default()
        };
        let times = row.times.unwrap_or_default();
        let shape = |name| wide(name).map_or([0; 3], |items| [items, 1, 1]);
        Dispatch {
            id: row.index,
            kernel: catalog.add_kernel(kernel),
            queue_id: wide("queue-id").unwrap_or(0),
            thread_id: row.tid,
            span: row.times.map(|times| times.span),
            submit_ns: times.submit_ns,
            complete_ns: times.complete_ns,
            queue_index: wide("queue-index").unwrap_or(0),
            signal: wide("sig").unwrap_or(0),
            grid_size: shape("grd"),
            workgroup_size: shape("wgr").map(|items| items.try_into().unwrap_or(u32::MAX)),
            lds_size: narrow("lds"),
            scratch_size: narrow("scr"),
            counters,
            ..Dispatch::default()
        }
    }
}
