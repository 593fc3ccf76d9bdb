//! Adds up a table per domain of tracing: calls, ranges, copies, memory, and the time of each GPU.

use std::collections::BTreeMap;

use hsaprof_capture::tracing::{Event, MemoryKind, MemoryUse, Operation};
use hsaprof_capture::{self as capture, Catalog};
use hsaprof_trace::{AgentIndex, AgentKind, AllocationKind, AllocationLevel, Process, Span};
use rustc_hash::FxHashMap;

use crate::domain_stats::{CopyStats, Domains, MemoryStats, ScratchStats, TimeStats};
use crate::durations::Durations;
use crate::gpu_time::{Device, Gpus};

/// Programs put counters in the text of markers. Beyond this many names, a table has one more row.
const MAX_NAMES: usize = 10_000;
const OTHER_NAMES: &str = "(all further names)";

#[derive(Default)]
struct Table(FxHashMap<String, Durations>);

impl Table {
    fn add(&mut self, name: &str, duration_ns: u64) {
        let row = match self.0.get_mut(name) {
            Some(row) => row,
            None => {
                let name = if self.0.len() < MAX_NAMES {
                    name
                } else {
                    OTHER_NAMES
                };
                self.0.entry(name.into()).or_default()
            }
        };
        match duration_ns {
            0 => row.add_untimed(),
            _ => row.add(duration_ns),
        }
    }

    fn finish(self) -> Vec<TimeStats> {
        let mut rows = Vec::from_iter(
            self.0
                .into_iter()
                .filter_map(|(name, it)| Some(TimeStats::from(&it.summarise(name)?))),
        );
        rows.sort_by(|a, b| (b.total_ns.cmp(&a.total_ns)).then_with(|| a.name.cmp(&b.name)));
        rows
    }
}

/// Adds processes up, one after the other.
#[derive(Default)]
pub struct Collector {
    done: Domains,
    hip: Table,
    hsa: Table,
    other: Table,
    ranges: Table,
    copies: BTreeMap<String, CopyStats>,
    /// These two are of the process at hand: by node id for a capture, else by index.
    gpus: Gpus,
    scratch: BTreeMap<Option<u32>, ScratchStats>,
}

impl Collector {
    pub fn add_dispatch(&mut self, catalog: &Catalog, dispatch: &capture::Dispatch) {
        if let (Some(queue), Some(_)) = (
            catalog.queues.get(&dispatch.queue_id),
            dispatch.duration_ns(),
        ) {
            (self.gpus).add_kernel(queue.node_id, Span::new(dispatch.begin_ns, dispatch.end_ns));
        }
    }

    pub fn add_event(&mut self, catalog: &Catalog, event: &Event) {
        match event {
            Event::Call(call) => {
                let (category, name) = call.function(catalog);
                (self.table_of(category)).add(name, call.end_ns.saturating_sub(call.start_ns));
            }
            Event::Marker(marker) => self.ranges.add(&marker.title(), marker.duration_ns),
            Event::MemoryCopy(copy) => {
                let span = Span::new(
                    copy.start_ns,
                    copy.start_ns.saturating_add(copy.duration_ns),
                );
                let is_gpu = |node: &u32| catalog.agents.get(node).is_some_and(|it| it.is_gpu);
                let gpus = [copy.source_node, copy.destination_node]
                    .into_iter()
                    .filter(is_gpu);
                self.add_copy(copy.direction(catalog), Some(copy.bytes), span, gpus);
            }
            Event::Allocation(it) if it.memory() == MemoryKind::Scratch => {
                let is_allocation = it.operation() == Operation::Allocate;
                (self.scratch.entry(it.node_id).or_default()).add(
                    is_allocation,
                    it.bytes,
                    it.duration_ns,
                );
            }
            Event::Pause(pause) => self.gpus.add_pause(Span::new(pause.start_ns, pause.end_ns)),
            _ => {}
        }
    }

    /// After the dispatches and events of a capture.
    pub fn end_capture(&mut self, catalog: &Catalog) {
        let agent = |node| match catalog.agents.get(&node) {
            Some(agent) if agent.is_gpu => format!("GPU {}", agent.type_index),
            Some(agent) => format!("CPU {}", agent.type_index),
            None => format!("Agent {node}"),
        };
        let (process, totals) = (&catalog.process, &catalog.tracing);
        self.end(&process.hostname, process.pid, agent, &totals.memory);
        self.done.dropped_events = self.done.dropped_events.saturating_add(totals.dropped);
        self.done.may_lack_copies |=
            !totals.traces_copies || totals.dropped > 0 || totals.unfinished_copies > 0;
    }

    pub fn add_process(&mut self, process: &Process) {
        self.done.may_lack_copies |= process.copies.is_empty();
        for region in &process.regions {
            let table = self.table_of(&process.strings[region.category]);
            table.add(&process.strings[region.title()], region.span.duration_ns());
        }

        let is_gpu = |&agent: &u32| process.agents[agent as usize].kind == AgentKind::Gpu;
        let mut used = process.dispatches.iter().filter_map(|it| it.agent);
        let only_gpu = used
            .next()
            .filter(|&first| used.all(|other| other == first));
        // In order of time, so that the coverage is exact.
        let kernels = (process.dispatches.iter()).filter_map(|it| Some((it.span?, Ok(it.agent?))));
        let mut work =
            Vec::from_iter(kernels.chain(process.copies.iter().map(|it| (it.span, Err(it)))));
        work.sort_by_key(|&(span, _)| span);
        for (span, item) in work {
            match item {
                Ok(agent) => self.gpus.add_kernel(agent, span),
                Err(copy) => {
                    let ends = match [copy.source_agent, copy.destination_agent] {
                        [None, None] => [only_gpu, None],
                        named => named,
                    };
                    let gpus = ends.into_iter().flatten().filter(is_gpu);
                    self.add_copy(&process.strings[copy.name], copy.bytes, span, gpus);
                }
            }
        }

        let memory = self.add_allocations(process);
        let agent = |index: u32| process.agents[index as usize].label(AgentIndex::TypeRelative);
        self.end(&process.hostname, process.pid, agent, &memory);
    }

    /// AMD's frees have neither a size nor an agent, so each is matched by its address.
    fn add_allocations(&mut self, process: &Process) -> Vec<MemoryUse> {
        let mut all = Vec::from_iter(&process.allocations);
        // An address is free again from some time within its free.
        all.sort_by_key(|it| match it.kind {
            AllocationKind::Free => it.span.start_ns,
            _ => it.span.end_ns,
        });
        let (mut live, mut used) = (FxHashMap::default(), BTreeMap::<u32, MemoryUse>::new());
        for it in all {
            let is_allocation = matches!(
                it.kind,
                AllocationKind::Allocate | AllocationKind::Reallocate
            );
            if it.level == AllocationLevel::Scratch {
                (self.scratch.entry(it.agent).or_default()).add(
                    is_allocation,
                    it.bytes,
                    it.span.duration_ns(),
                );
                continue;
            }
            if it.kind != AllocationKind::Allocate
                && let Some((agent, bytes)) = live.remove(&it.address)
            {
                used.entry(agent).or_default().free(bytes);
            }
            if let Some(agent) = it.agent.filter(|_| is_allocation) {
                live.insert(it.address, (agent, it.bytes));
                used.entry(agent).or_default().allocate(it.bytes);
            }
        }
        (used
            .into_iter()
            .map(|(node_id, it)| MemoryUse { node_id, ..it }))
        .collect()
    }

    fn table_of(&mut self, category: &str) -> &mut Table {
        match category.split('_').next() {
            Some("HIP") => &mut self.hip,
            Some("HSA") => &mut self.hsa,
            Some("MARKER") => &mut self.ranges,
            _ => &mut self.other,
        }
    }

    fn add_copy(
        &mut self,
        name: &str,
        bytes: Option<u64>,
        span: Span,
        gpus: impl Iterator<Item = u32>,
    ) {
        gpus.for_each(|gpu| self.gpus.add_copy(gpu, span));
        let row = self.copies.entry(name.into()).or_default();
        row.copies += 1;
        row.total_ns = row.total_ns.saturating_add(span.duration_ns());
        // rocpd has 0 for a size that is not known.
        if let Some(bytes) = bytes.filter(|&bytes| bytes > 0) {
            row.bytes = Some(row.bytes.unwrap_or(0).saturating_add(bytes));
            if span.duration_ns() > 0 {
                row.measured.0 += bytes as f64;
                row.measured.1 += span.duration_ns() as f64;
            }
        }
    }

    fn end(
        &mut self,
        hostname: &str,
        pid: u32,
        agent: impl Fn(u32) -> String,
        memory: &[MemoryUse],
    ) {
        let device = |key: Option<u32>| Device {
            hostname: hostname.into(),
            pid,
            agent: key.map_or("GPU".into(), &agent),
        };
        let done = &mut self.done;
        (done.gpu_time).extend(std::mem::take(&mut self.gpus).finish(|key| device(Some(key))));
        done.memory.extend(memory.iter().map(|it| MemoryStats {
            device: device(Some(it.node_id)),
            allocations: it.allocations,
            frees: it.frees,
            peak_bytes: it.peak_bytes,
            unfreed_bytes: it.unfreed_bytes,
        }));
        for (key, row) in std::mem::take(&mut self.scratch) {
            let device = device(key);
            done.scratch.push(ScratchStats { device, ..row });
        }
    }

    pub fn finish(self) -> Domains {
        let mut copies =
            Vec::from_iter(self.copies.into_iter().map(|(direction, row)| CopyStats {
                direction,
                bytes_per_second:
                    (row.measured.1 > 0.0).then(|| 1e9 * row.measured.0 / row.measured.1),
                ..row
            }));
        copies.sort_by_key(|row| std::cmp::Reverse(row.total_ns));
        Domains {
            hip_calls: self.hip.finish(),
            hsa_calls: self.hsa.finish(),
            other_calls: self.other.finish(),
            ranges: self.ranges.finish(),
            copies,
            ..self.done
        }
    }
}
