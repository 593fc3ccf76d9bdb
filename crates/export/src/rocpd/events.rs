//! Dispatches, counter values, regions, samples, copies and allocations.

use std::borrow::Cow;
use std::fmt::Write;

use hsaprof_import::rocpd_schema::{ALL_ARGUMENTS, PAUSE};
use hsaprof_model::{
    Allocation, AllocationLevel, Catalog, Dispatch, Gauge, MemoryCopy, Outcome, Process, Record,
    Region, Span,
};
use rusqlite::Result;
use rustc_hash::FxHashMap;
use serde_json::json;

use super::catalog;
use super::keys::Keys;
use super::table::{Bits, Destination, Table};

/// A marker whose input names no function is named by its text, while there are fewer strings than
/// this, and then by its category. Its text is in its event either way.
const MOST_STRINGS: usize = 200_000;

/// Writes the records of one process as they come, and its catalog at the end.
pub(crate) struct ProcessRows {
    destination: Destination,
    keys: Keys,
    rank: Option<u32>,
    events: Numbered,
    dispatches: Numbered,
    values: Numbered,
    copies: Numbered,
    allocations: Numbered,
    regions: Table,
    arguments: Table,
    samples: Table,
    tracks: Table,
    /// By name and thread.
    track_ids: FxHashMap<(usize, u32), usize>,
}

/// A table whose ids count its rows.
struct Numbered {
    table: Table,
    last_id: i64,
}

impl Numbered {
    fn next_id(&mut self) -> i64 {
        self.last_id += 1;
        self.last_id
    }
}

fn times(span: Span) -> (Bits, Bits) {
    (Bits(span.start_ns), Bits(span.end_ns))
}

impl ProcessRows {
    pub(crate) fn new(destination: Destination, process: &Process, rank: Option<u32>) -> Self {
        let numbered = |base, columns| Numbered {
            table: destination.table(base, columns),
            last_id: 0,
        };
        Self {
            keys: Keys::new(process),
            rank,
            events: numbered(
                "event",
                "id category_id stack_id parent_stack_id correlation_id extdata",
            ),
            dispatches: numbered(
                "kernel_dispatch",
                "id nid pid tid agent_id kernel_id dispatch_id queue_id stream_id start end \
                 private_segment_size group_segment_size workgroup_size_x workgroup_size_y \
                 workgroup_size_z grid_size_x grid_size_y grid_size_z graph_exec_id graph_node_id \
                 region_name_id event_id extdata",
            ),
            values: numbered("pmc_event", "id event_id pmc_id value"),
            copies: numbered(
                "memory_copy",
                "id nid pid tid start end name_id dst_agent_id dst_address src_agent_id \
                 src_address size queue_id stream_id graph_exec_id graph_node_id event_id extdata",
            ),
            allocations: numbered(
                "memory_allocate",
                "id nid pid tid agent_id type level start end address size queue_id stream_id \
                 event_id extdata",
            ),
            regions: destination.table(
                "region",
                "id nid pid tid start end name_id event_id extdata",
            ),
            arguments: destination.table("arg", "id event_id position type name value"),
            samples: destination.table("sample", "id track_id timestamp event_id"),
            tracks: destination.table("track", "id nid pid tid name_id"),
            track_ids: FxHashMap::default(),
            destination,
        }
    }

    pub(crate) fn add(&mut self, catalog: &Catalog, records: &[Record]) -> Result<()> {
        self.keys.update(catalog);
        records.iter().try_for_each(|record| match record {
            Record::Dispatch(dispatch) if !dispatch.unfinished => self.dispatch(catalog, dispatch),
            Record::Region(region) => self.region(region),
            Record::MemoryCopy(copy) => self.copy(catalog, copy),
            Record::Allocation(allocation) => self.allocation(catalog, allocation),
            Record::Gauge(gauge) => self.gauge(gauge),
            Record::Pause(span) => self.pause(*span),
            _ => Ok(()),
        })
    }

    pub(crate) fn finish(mut self, catalog: &Catalog, outcome: &Outcome) -> Result<Destination> {
        let numbered = [
            self.events,
            self.dispatches,
            self.values,
            self.copies,
            self.allocations,
        ];
        let others = [self.regions, self.arguments, self.samples, self.tracks];
        for mut table in numbered
            .map(|numbered| numbered.table)
            .into_iter()
            .chain(others)
        {
            table.flush()?;
        }
        self.keys.update(catalog);
        self.keys.threads.extend(catalog.thread_names.keys());
        catalog::write(&self.destination, catalog, &self.keys, outcome, self.rank)?;
        Ok(self.destination)
    }

    /// Returns its id. What the CSV files call the correlation id is the `stack_id` here.
    fn event(&mut self, category: usize, stack: u64, parent: u64, extra: &str) -> Result<i64> {
        let id = self.events.next_id();
        self.events
            .table
            .add(&[&id, &category, &Bits(stack), &Bits(parent), &0, &extra])?;
        Ok(id)
    }

    fn value(&mut self, event: i64, counter: usize, value: f64) -> Result<()> {
        let id = self.values.next_id();
        self.values.table.add(&[&id, &event, &counter, &value])
    }

    fn sample(&mut self, name: usize, thread: u32, time_ns: u64, event: i64) -> Result<()> {
        let next = self.track_ids.len() + 1;
        let track = *self.track_ids.entry((name, thread)).or_insert(next);
        if track == next {
            self.keys.threads.insert(thread);
            self.tracks
                .add(&[&track, &self.keys.node, &self.keys.pid, &thread, &name])?;
        }
        self.samples.add(&[&event, &track, &Bits(time_ns), &event])
    }

    /// One without times gets 0 for both.
    fn dispatch(&mut self, catalog: &Catalog, dispatch: &Dispatch) -> Result<()> {
        let category = self.keys.string("KERNEL_DISPATCH");
        let event = self.event(
            category,
            dispatch.correlation_id,
            dispatch.correlation_id,
            "{}",
        )?;
        let (id, keys) = (self.dispatches.next_id(), &mut self.keys);
        keys.note_place(
            dispatch.thread_id,
            Some(dispatch.queue_id),
            dispatch.stream_id,
        );
        let agent = keys.agent_or_unknown(dispatch.agent);
        let label = keys.string(catalog.label(dispatch).unwrap_or_default());
        let (start, end) = times(dispatch.span.unwrap_or_default());
        let stack = keys.stack(catalog, dispatch.stack);
        let [x, y, z] = dispatch.grid_size.map(Bits);
        let [group_x, group_y, group_z] = dispatch.workgroup_size;
        self.dispatches.table.add(&[
            &id,
            &keys.node,
            &keys.pid,
            &dispatch.thread_id,
            &agent,
            &Bits(keys.kernels[dispatch.kernel as usize]),
            &Bits(dispatch.id),
            &Bits(dispatch.queue_id),
            &dispatch.stream_id.map(Bits),
            &start,
            &end,
            &dispatch.scratch_size,
            &dispatch.lds_size,
            &group_x,
            &group_y,
            &group_z,
            &x,
            &y,
            &z,
            &dispatch.graph_id.map(Bits),
            &dispatch.graph_node.map(Bits),
            &label,
            &event,
            &stack,
        ])?;
        for counted in &dispatch.counters {
            let index = counted.counter as usize;
            let agent = &mut self.keys.counter_agents[index];
            *agent = agent.or(dispatch.agent);
            self.value(event, index + 1, counted.value)?;
        }
        Ok(())
    }

    fn region(&mut self, region: &Region) -> Result<()> {
        let extra = match &*region.message {
            "" => "{}",
            message => &json!({ "message": message }).to_string(),
        };
        let category = self.keys.text(region.category);
        let event = self.event(
            category,
            region.correlation_id,
            region.parent_correlation_id,
            extra,
        )?;
        let (thread, span) = (region.thread_id, region.span);
        if span.start_ns == span.end_ns && !region.message.is_empty() {
            self.sample(category, thread, span.start_ns, event)?;
        } else {
            let name = if !region.name.is_empty() {
                self.keys.text(region.name)
            } else if self.keys.strings.iter().len() < MOST_STRINGS {
                self.keys.string(&region.message)
            } else {
                category
            };
            self.region_row(event, name, thread, span, &region_json(region))?;
        }
        if !region.arguments.is_empty() {
            let (kind, name) = ALL_ARGUMENTS;
            self.arguments
                .add(&[&event, &event, &0, &kind, &name, &region.arguments])?;
        }
        Ok(())
    }

    fn pause(&mut self, span: Span) -> Result<()> {
        let (category, name) = (self.keys.string(PAUSE.0), self.keys.string(PAUSE.1));
        let event = self.event(category, 0, 0, "{}")?;
        self.region_row(event, name, self.keys.pid, span, "{}")
    }

    fn region_row(
        &mut self,
        event: i64,
        name: usize,
        thread: u32,
        span: Span,
        extra: &str,
    ) -> Result<()> {
        self.keys.threads.insert(thread);
        let (node, pid) = (&self.keys.node, &self.keys.pid);
        let (start, end) = times(span);
        self.regions.add(&[
            &event, node, pid, &thread, &start, &end, &name, &event, &extra,
        ])
    }

    fn copy(&mut self, catalog: &Catalog, copy: &MemoryCopy) -> Result<()> {
        let category = self.keys.string("MEMORY_COPY");
        let event = self.event(category, copy.correlation_id, copy.correlation_id, "{}")?;
        let (id, keys) = (self.copies.next_id(), &mut self.keys);
        keys.note_place(copy.thread_id, copy.queue_id, copy.stream_id);
        let destination = keys.agent_or_unknown(copy.destination_agent);
        let source = keys.agent_or_unknown(copy.source_agent);
        let (start, end) = times(copy.span);
        let stack = keys.stack(catalog, copy.stack);
        self.copies.table.add(&[
            &id,
            &keys.node,
            &keys.pid,
            &copy.thread_id,
            &start,
            &end,
            &keys.text(copy.name),
            &destination,
            &Bits(copy.destination_address),
            &source,
            &Bits(copy.source_address),
            &Bits(copy.bytes.unwrap_or(0)),
            &copy.queue_id.map(Bits),
            &copy.stream_id.map(Bits),
            &copy.graph_id.map(Bits),
            &copy.graph_node.map(Bits),
            &event,
            &stack,
        ])
    }

    fn allocation(&mut self, catalog: &Catalog, allocation: &Allocation) -> Result<()> {
        let category = self.keys.string(match allocation.level {
            AllocationLevel::Scratch => "SCRATCH_MEMORY",
            _ => "MEMORY_ALLOCATION",
        });
        let event = self.event(category, allocation.correlation_id, 0, "{}")?;
        let (id, keys) = (self.allocations.next_id(), &mut self.keys);
        keys.note_place(
            allocation.thread_id,
            allocation.queue_id,
            allocation.stream_id,
        );
        let (start, end) = times(allocation.span);
        // Only scratch has flags, and it has no stack.
        let extra = match allocation.flags {
            Some(flags) => format!(r#"{{"flags":"{flags}"}}"#).into(),
            None => keys.stack(catalog, allocation.stack),
        };
        self.allocations.table.add(&[
            &id,
            &keys.node,
            &keys.pid,
            &allocation.thread_id,
            &keys.agent(allocation.agent),
            &allocation.kind.name(),
            &allocation.level.name(),
            &start,
            &end,
            &Bits(allocation.address),
            &Bits(allocation.bytes),
            &allocation.queue_id.map(Bits),
            &allocation.stream_id.map(Bits),
            &event,
            &extra,
        ])
    }

    fn gauge(&mut self, gauge: &Gauge) -> Result<()> {
        let category = self.keys.string("GAUGE");
        let event = self.event(category, 0, 0, "{}")?;
        self.sample(
            self.keys.text(gauge.name),
            self.keys.pid,
            gauge.time_ns,
            event,
        )?;
        let counter = self.keys.gauge(gauge.name);
        self.value(event, counter, gauge.value)
    }
}

/// What rocpd has no column for.
fn region_json(region: &Region) -> Cow<'static, str> {
    let members = [
        ("result", region.result.map(i128::from)),
        ("stream_id", region.stream_id.map(i128::from)),
        ("bytes", region.bytes.map(i128::from)),
        ("graph_exec_id", region.graph_id.map(i128::from)),
        ("unfinished", region.unfinished.then_some(1)),
    ];
    if members.iter().all(|(_, value)| value.is_none()) {
        return "{}".into();
    }
    let mut json = String::from("{");
    for (key, value) in members {
        if let Some(value) = value {
            let joint = if json.len() > 1 { "," } else { "" };
            let _ = write!(json, r#"{joint}"{key}":{value}"#);
        }
    }
    (json + "}").into()
}
