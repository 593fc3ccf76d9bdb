//! Dispatches, counter values, regions, samples, copies and allocations.

use rusqlite::Result;
use rustc_hash::FxHashMap;
use serde_json::json;

use super::catalog::{Keys, string};
use super::sink::{Bits, Sink, Table};
use hsaprof_trace::rocpd_schema::ALL_ARGUMENTS;
use hsaprof_trace::{AllocationLevel, Context, Process, Span, Text};

pub(super) fn write(sink: &Sink, process: &Process, keys: &Keys, context: &Context) -> Result<()> {
    let columns = "id category_id stack_id parent_stack_id correlation_id extdata";
    let mut writer = Writer {
        sink,
        process,
        keys,
        context,
        events: sink.table("event", columns)?,
        last_event: 0,
        values: sink.table("pmc_event", "id event_id pmc_id value")?,
        last_value: 0,
        samples: sink.table("sample", "id track_id timestamp event_id")?,
        track_rows: sink.table("track", "id nid pid tid name_id")?,
        tracks: FxHashMap::default(),
    };
    writer.dispatches()?;
    writer.regions()?;
    writer.copies()?;
    writer.allocations()?;
    writer.gauges()
}

struct Writer<'a> {
    sink: &'a Sink<'a>,
    process: &'a Process,
    keys: &'a Keys,
    context: &'a Context,
    events: Table<'a>,
    last_event: i64,
    values: Table<'a>,
    last_value: i64,
    samples: Table<'a>,
    track_rows: Table<'a>,
    /// By name and thread.
    tracks: FxHashMap<(Text, u32), usize>,
}

fn times(span: Span) -> (Bits, Bits) {
    (Bits(span.start_ns), Bits(span.end_ns))
}

impl Writer<'_> {
    /// Returns its id. What the CSV files call the correlation id is the `stack_id` here.
    fn event(&mut self, category: usize, id: u64, parent: u64, extra: &str) -> Result<i64> {
        self.last_event += 1;
        (self.events).add(&[
            &self.last_event,
            &category,
            &Bits(id),
            &Bits(parent),
            &0,
            &extra,
        ])?;
        Ok(self.last_event)
    }

    fn value(&mut self, event: i64, counter: usize, value: f64) -> Result<()> {
        self.last_value += 1;
        self.values
            .add(&[&self.last_value, &event, &counter, &value])
    }

    fn sample(&mut self, name: Text, thread: u32, time_ns: u64, event: i64) -> Result<()> {
        let next = self.tracks.len() + 1;
        let track = *self.tracks.entry((name, thread)).or_insert(next);
        if track == next {
            let (node, pid) = (&self.keys.node, &self.process.pid);
            self.track_rows
                .add(&[&track, node, pid, &thread, &string(name)])?;
        }
        self.samples.add(&[&event, &track, &Bits(time_ns), &event])
    }

    /// One without times gets 0 for both.
    fn dispatches(&mut self) -> Result<()> {
        let (process, keys) = (self.process, self.keys);
        let [category, ..] = keys.categories;
        let columns = "id nid pid tid agent_id kernel_id dispatch_id queue_id stream_id start end \
                       private_segment_size group_segment_size workgroup_size_x workgroup_size_y \
                       workgroup_size_z grid_size_x grid_size_y grid_size_z region_name_id event_id";
        let mut table = self.sink.table("kernel_dispatch", columns)?;
        for (index, it) in process
            .dispatches
            .iter()
            .enumerate()
            .filter(|(_, it)| !it.unfinished)
        {
            let event = self.event(category, it.correlation_id, it.correlation_id, "{}")?;
            let (start, end) = times(it.span.unwrap_or_default());
            let ([x, y, z], [group_x, group_y, group_z]) =
                (it.grid_size.map(Bits), it.workgroup_size);
            table.add(&[
                &event,
                &keys.node,
                &process.pid,
                &it.thread_id,
                &keys.agent(it.agent),
                &Bits(keys.kernels[it.kernel as usize]),
                &Bits(it.id),
                &Bits(it.queue_id),
                &Bits(it.stream_id.unwrap_or(0)),
                &start,
                &end,
                &it.scratch_size,
                &it.lds_size,
                &group_x,
                &group_y,
                &group_z,
                &x,
                &y,
                &z,
                &string(it.label),
                &event,
            ])?;
            let values = process.values_of(index);
            for value in values {
                self.value(event, value.counter as usize + 1, value.value)?;
            }
            self.context.advance(1 + values.len() as u64);
        }
        Ok(())
    }

    fn regions(&mut self) -> Result<()> {
        let (process, node) = (self.process, &self.keys.node);
        let mut table = self
            .sink
            .table("region", "id nid pid tid start end name_id event_id")?;
        let mut arguments = self
            .sink
            .table("arg", "id event_id position type name value")?;
        for it in &process.regions {
            let extra = match &process.strings[it.message] {
                "" => "{}",
                message => &json!({ "message": message }).to_string(),
            };
            let category = string(it.category);
            let event = self.event(category, it.correlation_id, it.parent_correlation_id, extra)?;
            let (start, end) = times(it.span);
            if start.0 == end.0 && !it.message.is_empty() {
                self.sample(it.category, it.thread_id, start.0, event)?;
            } else {
                let (pid, name) = (&process.pid, &string(it.name));
                table.add(&[&event, node, pid, &it.thread_id, &start, &end, name, &event])?;
            }
            if !it.arguments.is_empty() {
                let (kind, name) = ALL_ARGUMENTS;
                arguments.add(&[
                    &event,
                    &event,
                    &0,
                    &kind,
                    &name,
                    &&process.strings[it.arguments],
                ])?;
            }
            self.context.advance(1);
        }
        Ok(())
    }

    fn copies(&mut self) -> Result<()> {
        let (process, keys) = (self.process, self.keys);
        let [_, category, ..] = keys.categories;
        let columns = "id nid pid tid start end name_id dst_agent_id dst_address src_agent_id \
                       src_address size queue_id stream_id event_id";
        let mut table = self.sink.table("memory_copy", columns)?;
        for (id, it) in (1..).zip(&process.copies) {
            let event = self.event(category, it.correlation_id, it.correlation_id, "{}")?;
            let (start, end) = times(it.span);
            table.add(&[
                &id,
                &keys.node,
                &process.pid,
                &it.thread_id,
                &start,
                &end,
                &string(it.name),
                &keys.agent(it.destination_agent),
                &Bits(it.destination_address),
                &keys.agent(it.source_agent),
                &Bits(it.source_address),
                &Bits(it.bytes.unwrap_or(0)),
                &it.queue_id.map(Bits),
                &it.stream_id.map(Bits),
                &event,
            ])?;
        }
        Ok(())
    }

    fn allocations(&mut self) -> Result<()> {
        let (process, keys) = (self.process, self.keys);
        let [_, _, ordinary, scratch, _] = keys.categories;
        let columns = "id nid pid tid agent_id type level start end address size queue_id \
                       stream_id event_id extdata";
        let mut table = self.sink.table("memory_allocate", columns)?;
        for (id, it) in (1..).zip(&process.allocations) {
            let category = if it.level == AllocationLevel::Scratch {
                scratch
            } else {
                ordinary
            };
            let event = self.event(category, it.correlation_id, 0, "{}")?;
            let (start, end) = times(it.span);
            let extra = it
                .flags
                .map_or(json!({}), |flags| json!({"flags": flags.to_string()}));
            table.add(&[
                &id,
                &keys.node,
                &process.pid,
                &it.thread_id,
                &it.agent.map(|_| keys.agent(it.agent)),
                &it.kind.name(),
                &it.level.name(),
                &start,
                &end,
                &Bits(it.address),
                &Bits(it.bytes),
                &it.queue_id.map(Bits),
                &it.stream_id.map(Bits),
                &event,
                &extra.to_string(),
            ])?;
        }
        Ok(())
    }

    fn gauges(&mut self) -> Result<()> {
        let [.., category] = self.keys.categories;
        for it in &self.process.gauges {
            let event = self.event(category, 0, 0, "{}")?;
            self.sample(it.name, self.process.pid, it.time_ns, event)?;
            self.value(event, self.keys.gauges[&it.name], it.value)?;
        }
        Ok(())
    }
}
