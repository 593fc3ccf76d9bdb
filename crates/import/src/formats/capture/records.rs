//! Turns the records of a capture into those of the stream.

use hsaprof_capture::tracing::{self, Event, MarkerKind, MemoryKind, Operation};
use hsaprof_capture::{self as capture};
use hsaprof_model::{
    Allocation, AllocationKind, AllocationLevel, Catalog, Collective, CounterValue, Dispatch,
    MemoryCopy, Record, Region, RegionKind, ScopeId, Span,
};

use super::catalog::Indices;

/// A capture counts streams, graphs and their nodes from 1, and has 0 for one that is unknown.
fn known(id: impl Into<u64>) -> Option<u64> {
    Some(id.into()).filter(|&id| id > 0)
}

fn lasting(start_ns: u64, duration_ns: u64) -> Span {
    Span::new(start_ns, start_ns.saturating_add(duration_ns))
}

#[inline]
pub(super) fn dispatch(
    record: &capture::Dispatch,
    file: &capture::Catalog,
    indices: &mut Indices,
    catalog: &mut Catalog,
) -> Dispatch {
    let span = record
        .duration_ns()
        .map(|_| Span::new(record.begin_ns, record.end_ns));
    let counters = file.counters_of(record).map(|(set, values)| {
        let pairs = indices.counters(set, catalog).iter().zip(values);
        pairs
            .map(|(&counter, &value)| CounterValue::new(counter, value))
            .collect()
    });
    Dispatch {
        id: record.id,
        kernel: indices.kernel(record.kernel_id, file, catalog),
        agent: indices.agent_of_queue(record.queue_id, file, catalog),
        queue_id: record.queue_id.into(),
        stream_id: known(record.stream_id),
        graph_id: known(record.graph_id),
        graph_node: known(record.graph_node),
        thread_id: record.thread_id,
        correlation_id: record.correlation_id,
        span,
        unfinished: span.is_none(),
        submit_ns: record.submit_ns,
        complete_ns: record.complete_ns,
        queue_index: record.queue_index,
        signal: record.signal,
        grid_size: record.grid_size.map(u64::from),
        workgroup_size: record.workgroup_size.map(u32::from),
        lds_size: Some(record.group_segment_size),
        scratch_size: Some(record.private_segment_size),
        scope: None,
        stack: None,
        counters: counters.unwrap_or_default(),
    }
}

pub(super) fn stack_id(event: &Event) -> u32 {
    match event {
        Event::Call(call) => call.stack_id,
        Event::MemoryCopy(copy) => copy.stack_id,
        Event::Allocation(allocation) => allocation.stack_id,
        _ => 0,
    }
}

#[inline]
pub(super) fn event(
    event: &Event,
    stack: Option<ScopeId>,
    file: &capture::Catalog,
    indices: &mut Indices,
    catalog: &mut Catalog,
) -> Option<Record> {
    Some(match event {
        Event::Call(call) => {
            let (category, name) = indices.function(call, file, catalog);
            Record::Region(Region {
                category,
                name,
                thread_id: call.thread_id,
                correlation_id: call.correlation_id,
                parent_correlation_id: call.parent_id,
                span: Span::new(call.start_ns, call.end_ns),
                result: call.result.map(u32::cast_signed),
                stream_id: known(call.stream_id),
                bytes: call.bytes,
                graph_id: known(call.graph_id),
                stack,
                ..Region::default()
            })
        }
        Event::Marker(record) => marker(record, catalog).into(),
        Event::MemoryCopy(copy) => Record::MemoryCopy(MemoryCopy {
            name: catalog.strings.intern(copy.direction(file)),
            source_agent: Some(catalog.agent_with_node(copy.source_node)),
            destination_agent: Some(catalog.agent_with_node(copy.destination_node)),
            source_address: copy.source_address,
            destination_address: copy.destination_address,
            bytes: Some(copy.bytes),
            stream_id: known(copy.stream_id),
            graph_id: known(copy.graph_id),
            thread_id: copy.thread_id,
            correlation_id: copy.correlation_id,
            span: lasting(copy.start_ns, copy.duration_ns),
            stack,
            ..MemoryCopy::default()
        }),
        Event::Allocation(record) => allocation(record, stack, catalog).into(),
        Event::Collective(record) => collective(record, catalog).into(),
        Event::Pause(pause) => Record::Pause(Span::new(pause.start_ns, pause.end_ns)),
        _ => return None,
    })
}

pub(super) fn marker(marker: &tracing::Marker, catalog: &mut Catalog) -> Region {
    let name = match marker.kind() {
        MarkerKind::ThreadRange => "roctxThreadRangeA",
        MarkerKind::ProcessRange => "roctxProcessRangeA",
        _ => "roctxMarkA",
    };
    Region {
        kind: RegionKind::Marker,
        category: catalog.strings.intern("MARKER_CORE_API"),
        name: catalog.strings.intern(name),
        message: marker.title().into_owned(),
        thread_id: marker.thread_id,
        span: Span::new(marker.start_ns, marker.end_ns()),
        ..Region::default()
    }
}

fn collective(record: &tracing::Collective, catalog: &mut Catalog) -> Collective {
    let (element, strings) = (record.element(), &mut catalog.strings);
    let count = record.input_count.max(record.output_count);
    Collective {
        operation: strings.intern(&format!("nccl{:?}", record.kind())),
        data_type: strings.intern(element.map_or("", |(name, _)| name)),
        input_count: Some(record.input_count),
        output_count: Some(record.output_count),
        bytes: element.and_then(|(_, bytes)| count.checked_mul(bytes)),
        communicator: strings.intern(&format!("{:016x}", record.communicator)),
        rank: Some(record.rank),
        ranks: Some(record.ranks),
        peer: record.peer,
        sequence: known(record.sequence),
        thread_id: record.thread_id,
        correlation_id: record.correlation_id,
        span: lasting(record.start_ns, record.duration_ns),
    }
}

fn allocation(
    record: &tracing::Allocation,
    stack: Option<ScopeId>,
    catalog: &mut Catalog,
) -> Allocation {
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
        agent: record.node_id.map(|node| catalog.agent_with_node(node)),
        address: record.address,
        bytes: record.bytes,
        flags: (level == AllocationLevel::Scratch).then_some(record.flags),
        queue_id: record.queue_id.map(u64::from),
        stream_id: None,
        stack,
        thread_id: record.thread_id,
        correlation_id: record.correlation_id,
        span: lasting(record.start_ns, record.duration_ns),
    }
}
