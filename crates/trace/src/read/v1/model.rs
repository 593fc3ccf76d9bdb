//! Turns a log of rocprof v1 into processes of the trace model.

use std::path::Path;

use indexmap::IndexMap;
use rustc_hash::{FxHashMap, FxHashSet};

use super::kernels;
use crate::read::Builder;
use crate::v1::{Call, Cell, Dispatches, Log, Operation, OperationKind, PROPERTIES, arguments};
use crate::{Context, CounterValue, Dispatch, Kernel, MemoryCopy, Place, Process, Region, Span};

const MARKER: &str = "MARKER_CORE_API";

pub(super) fn processes(log: &Log, path: &Path, context: &Context) -> Vec<Process> {
    let mut run = Run::new(log);
    run.add_kernels();
    run.add_copies();
    run.add_regions();
    let is_barrier = |it: &&Operation| it.kind == OperationKind::Barrier;
    let barriers = log.operations().iter().filter(is_barrier).count();
    if barriers > 0 {
        let cause = format!("barrier packets are not kernels, and are left out: {barriers}");
        context.warn(path, Place::Whole, cause);
    }
    let mut processes: Vec<_> = run.processes.into_values().map(Builder::finish).collect();
    if log.is_simulated {
        for agent in processes.iter_mut().flat_map(|it| &mut it.agents) {
            agent.product_name = "Simulated GPU".into();
        }
    }
    processes
}

/// A pid, and how many earlier processes had it.
type Key = (u32, u32);

struct Run<'a> {
    log: &'a Log,
    processes: IndexMap<Key, Builder>,
    /// For the records of ROCm 2.9, which name no process.
    pid_of_thread: FxHashMap<u32, u32>,
    first_pid: u32,
    /// Added to the ids of HSA calls, where they and HIP's are counted separately.
    hsa_offset: u64,
}

impl<'a> Run<'a> {
    fn new(log: &'a Log) -> Self {
        let calls = || log.hip().iter().chain(log.hsa());
        let hsa_ids: FxHashSet<_> = log.hsa().iter().map(|it| (it.pid, it.id)).collect();
        let collide = (log.hip().iter()).any(|it| hsa_ids.contains(&(it.pid, it.id)));
        let last_hip_id = log.hip().iter().map(|it| it.id).max();
        Self {
            log,
            processes: IndexMap::new(),
            pid_of_thread: calls().map(|call| (call.tid, call.pid)).collect(),
            first_pid: calls().next().map_or(0, |call| call.pid),
            hsa_offset: last_hip_id.filter(|_| collide).unwrap_or(0),
        }
    }

    fn process(&mut self, key: Key) -> &mut Builder {
        self.processes.entry(key).or_insert_with(|| {
            let mut process = Builder::default();
            process.pid = key.0;
            process
        })
    }

    fn process_with(&mut self, pid: Option<u32>) -> &mut Builder {
        self.process((pid.unwrap_or(self.first_pid), 0))
    }

    fn key_of_row(&self, row: usize) -> Key {
        let row = &self.log.dispatches.rows[row];
        match (row.pid, self.pid_of_thread.get(&row.tid)) {
            (None, Some(&pid)) if pid != 0 => (pid, 0),
            (pid, _) => (pid.unwrap_or(self.first_pid), row.generation),
        }
    }

    fn add_kernels(&mut self) {
        let log = self.log;
        let rows = kernels::pair(log, |row| self.key_of_row(row).0);
        let operations = || log.operations().iter().zip(&rows);
        let mut twins = vec![None; log.dispatches.rows.len()];
        for (operation, row) in operations() {
            row.inspect(|&row| twins[row] = Some(operation));
        }
        let columns = Columns::new(&log.dispatches);
        for row in log.dispatches.sorted() {
            let process = self.process(self.key_of_row(row));
            let mut dispatch = columns.dispatch(log, row, process);
            if let Some(operation) = twins[row] {
                add_launch(log, operation, &mut dispatch, process);
            }
            process.dispatches.push(dispatch);
        }
        for (operation, row) in operations() {
            if operation.kind != OperationKind::Kernel || row.is_some() {
                continue;
            }
            let process = self.process_with(operation.pid);
            let kernel = Kernel {
                name: process.strings.intern(&log.strings[log.name_of(operation)]),
                ..Kernel::default()
            };
            let mut dispatch = Dispatch {
                id: process
                    .dispatches
                    .last()
                    .map_or(0, |it| it.id.wrapping_add(1)),
                kernel: process.kernel_index(kernel),
                agent: Some(process.agent_with_node(operation.device)),
                queue_id: operation.queue,
                ..Dispatch::default()
            };
            add_launch(log, operation, &mut dispatch, process);
            process.dispatches.push(dispatch);
        }
    }

    fn add_copies(&mut self) {
        let log = self.log;
        let mut seen = Vec::new();
        for operation in log.operations() {
            if operation.kind != OperationKind::Copy {
                continue;
            }
            seen.push((operation.pid, operation.span));
            let (name, call) = (&log.strings[operation.name], log.call_of(operation));
            let argument = |name| {
                let list = &log.strings[call?.arguments];
                Cell::Text(&list[arguments::find(list, name)?]).integer()
            };
            let process = self.process_with(operation.pid);
            let device = Some(process.agent_with_node(operation.device));
            let copy = MemoryCopy {
                name: process.strings.intern(name),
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
                ..Default::default()
            };
            process.copies.push(copy);
        }
        seen.sort_unstable();
        for copy in log.copies() {
            // HIP's copies are made by HSA, and both report them.
            let from = Span::new(copy.span.start_ns, u64::MAX);
            let before = seen[..seen.partition_point(|&it| it <= (copy.pid, from))].last();
            if before.is_some_and(|(pid, span)| *pid == copy.pid && span.end_ns >= copy.span.end_ns)
            {
                continue;
            }
            let (call, offset) = (log.call_of_copy(copy), self.hsa_offset);
            let process = self.process_with(copy.pid);
            let copy = MemoryCopy {
                name: process.strings.intern("async-copy"),
                thread_id: call.map_or(0, |call| call.tid),
                correlation_id: call.map_or(0, |call| call.id.wrapping_add(offset)),
                span: copy.span,
                ..MemoryCopy::default()
            };
            process.copies.push(copy);
        }
    }

    fn add_regions(&mut self) {
        let log = self.log;
        for (calls, offset) in [(log.hip(), 0), (log.hsa(), self.hsa_offset)] {
            for call in calls {
                let process = self.process((call.pid, 0));
                let region = Region {
                    thread_id: call.tid,
                    correlation_id: call.id.wrapping_add(offset),
                    ..describe(log, call, process)
                };
                process.regions.push(region);
            }
        }
        for range in log.ranges() {
            let process = self.process((range.pid, 0));
            let region = Region {
                thread_id: range.tid,
                ..marker(&log.strings[range.text], range.span, process)
            };
            process.regions.push(region);
        }
    }
}

/// What only the operation and its call tell. AMD's statistics prefer its times, too.
fn add_launch(log: &Log, operation: &Operation, dispatch: &mut Dispatch, process: &mut Builder) {
    dispatch.span = Some(operation.span);
    dispatch.label = process.strings.intern(&log.strings[operation.range]);
    if let Some(call) = log.call_of(operation) {
        dispatch.stream_id = Some(call.stream.into());
        (dispatch.thread_id, dispatch.correlation_id) = (call.tid, call.id);
    }
}

fn describe(log: &Log, call: &Call, process: &mut Builder) -> Region {
    let (name, list) = (&log.strings[call.name], &log.strings[call.arguments]);
    let category = match name {
        "MARK" => {
            let text = arguments::find(list, "name").map_or(list, |at| &list[at]);
            let instant = Span::new(call.span.start_ns, call.span.start_ns);
            return marker(text, instant, process);
        }
        _ if name.starts_with("__hip") => "HIP_COMPILER_API",
        _ if name.starts_with("hsa_amd_") => "HSA_AMD_EXT_API",
        _ if name.starts_with("hsa_ext_") => "HSA_IMAGE_EXT_API",
        _ if name.starts_with("hsa_") => "HSA_CORE_API",
        _ => "HIP_RUNTIME_API",
    };
    Region {
        category: process.strings.intern(category),
        name: process.strings.intern(name),
        arguments: process.strings.intern(list),
        span: call.span,
        ..Region::default()
    }
}

fn marker(text: &str, span: Span, process: &mut Builder) -> Region {
    let text = process.strings.intern(text);
    Region {
        category: process.strings.intern(MARKER),
        name: text,
        message: text,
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

    /// Also adds its counters to `process`, as those of the next dispatch.
    fn dispatch(&self, log: &Log, position: usize, process: &mut Builder) -> Dispatch {
        let (table, row) = (&log.dispatches, &log.dispatches.rows[position]);
        let wide = |name: &str| table.get(position, *self.properties.get(name)?).integer();
        let narrow = |name| wide(name).and_then(|it| u32::try_from(it).ok());
        for &(name, column) in &self.counters {
            if let Some(value) = table.get(position, column).real() {
                let value = CounterValue {
                    dispatch: process.dispatches.len() as u32,
                    counter: process.counter_index(name),
                    value,
                };
                process.counter_values.push(value);
            }
        }
        let kernel = Kernel {
            name: process.strings.intern(&log.strings[row.name]),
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
            kernel: process.kernel_index(kernel),
            agent: Some(process.agent_with_node(row.gpu)),
            queue_id: wide("queue-id").unwrap_or(0),
            thread_id: row.tid,
            span: row.times.map(|times| times.span),
            submit_ns: times.submit_ns,
            complete_ns: times.complete_ns,
            queue_index: wide("queue-index").unwrap_or(0),
            signal: wide("sig").unwrap_or(0),
            grid_size: shape("grd"),
            workgroup_size: shape("wgr").map(|it| it.try_into().unwrap_or(u32::MAX)),
            lds_size: narrow("lds"),
            scratch_size: narrow("scr"),
            ..Dispatch::default()
        }
    }
}
