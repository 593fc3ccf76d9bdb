//! The calls, markers, copies and allocations of our own captures.

use hsaprof_capture::Catalog;
use hsaprof_capture::tracing::{self, Event, Labels, MarkerKind, MemoryKind, Operation};
use rustc_hash::FxHashMap;

use crate::{Allocation, AllocationKind, AllocationLevel, MemoryCopy, Process, Region, Span, Text};

/// Gathers events apart from the dispatches. Until the end, an agent is a node id.
#[derive(Default)]
pub(super) struct Events {
    found: Process,
    /// The category and name of each function.
    functions: FxHashMap<u32, (Text, Text)>,
    labels: Labels,
}

impl Events {
    pub(super) fn add(&mut self, catalog: &Catalog, event: &Event) {
        let found = &mut self.found;
        match event {
            Event::Call(call) => {
                let (category, name) =
                    *self.functions.entry(call.function_id).or_insert_with(|| {
                        let (category, name) = call.function(catalog);
                        (found.strings.intern(category), found.strings.intern(name))
                    });
                found.regions.push(Region {
                    category,
                    name,
                    thread_id: call.thread_id,
                    correlation_id: call.correlation_id,
                    parent_correlation_id: call.parent_id,
                    span: Span::new(call.start_ns, call.end_ns),
                    ..Region::default()
                });
            }
            Event::Marker(marker) => {
                self.labels.add(marker);
                let name = match marker.kind() {
                    MarkerKind::ThreadRange => "roctxThreadRangeA",
                    MarkerKind::ProcessRange => "roctxProcessRangeA",
                    _ => "roctxMarkA",
                };
                found.regions.push(Region {
                    category: found.strings.intern("MARKER_CORE_API"),
                    name: found.strings.intern(name),
                    message: found.strings.intern(&marker.title()),
                    thread_id: marker.thread_id,
                    span: Span::new(marker.start_ns, marker.end_ns()),
                    ..Region::default()
                });
            }
            Event::MemoryCopy(copy) => found.copies.push(MemoryCopy {
                name: found.strings.intern(copy.direction(catalog)),
                source_agent: Some(copy.source_node),
                destination_agent: Some(copy.destination_node),
                source_address: copy.source_address,
                destination_address: copy.destination_address,
                bytes: Some(copy.bytes),
                thread_id: copy.thread_id,
                correlation_id: copy.correlation_id,
                span: lasting(copy.start_ns, copy.duration_ns),
                ..MemoryCopy::default()
            }),
            Event::Allocation(record) => found.allocations.push(allocation(record)),
            _ => {}
        }
    }

    /// A process with the events and their text, to which the rest of the capture is added.
    pub(super) fn into_process(self) -> (Process, Labels) {
        (self.found, self.labels)
    }
}

/// Completes `process`, once it has its agents and dispatches.
pub(super) fn link(process: &mut Process, mut labels: Labels, catalog: &Catalog) {
    let mut copies = std::mem::take(&mut process.copies);
    let mut allocations = std::mem::take(&mut process.allocations);
    let agents = (copies.iter_mut())
        .flat_map(|copy| [&mut copy.source_agent, &mut copy.destination_agent])
        .chain(allocations.iter_mut().map(|it| &mut it.agent));
    for agent in agents.flatten() {
        *agent = process.agent_with_node(*agent);
    }
    (process.copies, process.allocations) = (copies, allocations);
    (process.regions).sort_by_key(|it| (it.span.start_ns, it.correlation_id));
    process.copies.sort_by_key(|it| it.span);
    process.thread_names = catalog.thread_names.clone();
    for dispatch in &mut process.dispatches {
        if let Some(label) = labels.at(dispatch.thread_id, dispatch.submit_ns) {
            dispatch.label = process.strings.intern(label);
        }
    }
    // Markers may come before the runtime starts.
    process.lifetime = process.spans().fold(process.lifetime, Span::covering);
}

fn lasting(start_ns: u64, duration_ns: u64) -> Span {
    Span::new(start_ns, start_ns.saturating_add(duration_ns))
}

fn allocation(record: &tracing::Allocation) -> Allocation {
    let level = match record.memory() {
        MemoryKind::Virtual => AllocationLevel::Virtual,
        MemoryKind::Scratch => AllocationLevel::Scratch,
        _ => AllocationLevel::Real,
    };
    Allocation {
        kind: match record.operation() {
            Operation::Free => AllocationKind::Free,
            Operation::Reclaim => AllocationKind::Reclaim,
            _ => AllocationKind::Allocate,
        },
        level,
        agent: record.node_id,
        address: record.address,
        bytes: record.bytes,
        flags: (level == AllocationLevel::Scratch).then_some(record.flags),
        queue_id: record.queue_id.map(u64::from),
        stream_id: None,
        thread_id: record.thread_id,
        correlation_id: record.correlation_id,
        span: lasting(record.start_ns, record.duration_ns),
    }
}
