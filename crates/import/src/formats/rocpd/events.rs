//! Dispatches, regions, samples, copies and allocations.

use hsaprof_capture::names;
use hsaprof_model::{
    AgentIndex, Allocation, AllocationKind, AllocationLevel, Catalog, CounterValue, Dispatch,
    Gauge, Kernel, MemoryCopy, Place, Record, Region, RegionKind, Result, Scope, Text,
};
use rustc_hash::FxHashMap;
use serde_json::Value as Json;

use super::by_event::{self, InStep, Value, Values};
use super::catalog::{ByRow, Keys};
use super::{Tables, object};
use crate::formats::rocprofiler_sdk;
use crate::reader::Emitter;
use crate::rocpd_schema::PAUSE;
use crate::rows::{Cell, Fault};

struct Events<'a, 'b> {
    tables: &'a Tables<'a>,
    keys: &'a Keys,
    out: &'a mut Emitter<'b>,
    values: Option<&'a Values>,
    /// How many of them went to a dispatch or a sample.
    used_values: u64,
    /// Events whose `extdata` is not JSON.
    malformed: u64,
}

pub(super) fn read(tables: &Tables, keys: &Keys, out: &mut Emitter) -> Result<()> {
    let has_values = tables.has_rows("pmc_event");
    let values = has_values
        .then(|| by_event::values(tables, keys))
        .transpose()?;
    let (all_values, streamed_values) = values
        .as_ref()
        .map_or((0, 0), |values| (values.count, values.streamed));
    let mut events = Events {
        tables,
        keys,
        out,
        values: values.as_ref(),
        used_values: 0,
        malformed: 0,
    };
    events.dispatches()?;
    events.copies()?;
    events.allocations()?;
    events.regions()?;
    events.samples()?;

    // Where processes share the table, the values of the others look like strays.
    let is_alone = tables.process.of_process == tables.process.of_guid;
    let strays = all_values.saturating_sub(events.used_values) * u64::from(is_alone);
    for (count, base, cause) in [
        (
            streamed_values,
            "pmc_event",
            "values are of streaming counters, and were left out",
        ),
        (
            strays,
            "pmc_event",
            "values belong to no dispatch or sample, and were left out",
        ),
        (
            events.malformed,
            "event",
            "rows have extdata that is not JSON, and was taken as text",
        ),
    ] {
        if count > 0 {
            let place = Place::Table(tables.name(base));
            events
                .out
                .context
                .warn(tables.database.path(), place, format!("{count} {cause}"));
        }
    }
    Ok(())
}

impl Keys {
    fn thread(&self, id: Cell) -> u32 {
        self.threads.get(id).unwrap_or(0)
    }

    fn text(&self, id: Cell) -> Text {
        self.strings.get(id).unwrap_or_default()
    }
}

impl Events<'_, '_> {
    fn dispatches(&mut self) -> Result<()> {
        let (tables, keys, out) = (self.tables, self.keys, &mut *self.out);
        let order = if self.values.is_some() {
            tables.order_by_event("kernel_dispatch")?
        } else {
            ""
        };
        let clauses = format!("{} {order}", tables.process.of_process);
        let columns = [
            "dispatch_id",
            "event_id",
            "e.stack_id",
            "tid",
            "agent_id",
            "kernel_id",
            "queue_id",
            "stream_id",
            "start",
            "end",
            "region_name_id?",
            "group_segment_size?",
            "private_segment_size?",
            "graph_exec_id?",
            "graph_node_id?",
            "grid_size_x",
            "grid_size_y",
            "grid_size_z",
            "workgroup_size_x",
            "workgroup_size_y",
            "workgroup_size_z",
        ];
        let mut lost = FxHashMap::default();
        // For each definition, its index in the catalog. Each GPU has its own for one counter.
        let mut indices = vec![None; keys.definitions.len()];
        let values = self.values.map(|values| InStep::new(&values.by_event));
        let mut values = values.transpose()?;
        let mut usual_counters = 0;
        tables.with_events("kernel_dispatch", &clauses, columns, |cells| {
            let [id, event, stack, thread, agent, kernel, rest @ ..] = cells;
            let [queue, stream, start, end, label, lds, scratch, rest @ ..] = rest;
            let [graph, node, x, y, z, group_x, group_y, group_z] = rest;
            let catalog = &mut out.catalog;
            let mut counters = Vec::with_capacity(usual_counters);
            if let Some(values) = &mut values {
                values.of(event.key(), |Value { definition, value }| {
                    let definition = definition as usize;
                    let add = || catalog.add_counter(&keys.definitions[definition].0);
                    let counter = *indices[definition].get_or_insert_with(add);
                    counters.push(CounterValue::new(counter, value));
                })?;
                usual_counters = counters.len();
                self.used_values += counters.len() as u64;
                rocprofiler_sdk::add_up_instances(&mut counters);
            }
            let kernel_id = kernel.number()?;
            let kernel = keys.kernels.get(kernel).unwrap_or_else(|| {
                *lost
                    .entry(kernel_id)
                    .or_insert_with(|| lost_kernel(catalog, kernel_id))
            });
            let label = Some(keys.text(label)).filter(|label| !label.is_empty());
            let (graph_id, graph_node) =
                rocprofiler_sdk::graph(graph.optional()?, node.optional()?);
            let dispatch = Dispatch {
                id: id.number()?,
                kernel,
                agent: keys.agents.get(agent),
                queue_id: queue.number()?,
                stream_id: stream.optional()?,
                graph_id,
                graph_node,
                thread_id: keys.thread(thread),
                correlation_id: stack.number()?,
                span: Some(start.until(end)?).filter(|span| (span.start_ns, span.end_ns) != (0, 0)),
                grid_size: [x.number()?, y.number()?, z.number()?],
                workgroup_size: [group_x.number()?, group_y.number()?, group_z.number()?],
                lds_size: lds.optional()?,
                scratch_size: scratch.optional()?,
                scope: label.map(|name| {
                    catalog.scopes.intern(Scope {
                        name,
                        ..Scope::default()
                    })
                }),
                counters,
                ..Dispatch::default()
            };
            Ok(out.push(dispatch)?)
        })?;
        if !lost.is_empty() {
            let cause = format!("it lacks {} kernels that were dispatched", lost.len());
            let place = Place::Table(tables.name("info_kernel_symbol"));
            out.context.warn(tables.database.path(), place, cause);
        }
        Ok(())
    }

    /// What the event table tells of a region.
    #[inline]
    fn region(&mut self, [category, stack, parent, extra]: [Cell; 4]) -> Result<Region, Fault> {
        let category = self.keys.text(category);
        let message = (!extra.holds_nothing())
            .then(|| object(extra).map(|mut extra| extra.remove("message")));
        let message = match message.unwrap_or(Ok(None)) {
            Ok(None) => String::new(),
            Ok(Some(Json::String(message))) => message,
            Ok(Some(other)) => other.to_string(),
            Err(_) => {
                self.malformed += 1;
                extra.text().into()
            }
        };
        Ok(Region {
            kind: RegionKind::of_category(&self.out.catalog.strings[category]),
            category,
            message,
            correlation_id: stack.number()?,
            parent_correlation_id: parent.number()?,
            ..Region::default()
        })
    }

    fn regions(&mut self) -> Result<()> {
        let (tables, keys) = (self.tables, self.keys);
        let mut clauses = tables.process.of_process.clone();
        if !self.out.needs.calls {
            if keys.not_calls.is_empty() {
                return Ok(());
            }
            let categories: Vec<String> = keys.not_calls.iter().map(i64::to_string).collect();
            clauses += &format!(" AND +e.category_id IN ({})", categories.join(","));
        }
        let has_arguments = self.out.needs.calls && tables.has_rows("arg");
        if has_arguments {
            clauses = format!("{clauses} {}", tables.order_by_event("region")?);
        }
        let columns = [
            "event_id",
            "name_id",
            "tid",
            "start",
            "end",
            "extdata?",
            "e.category_id",
            "e.stack_id",
            "e.parent_stack_id?",
            "e.extdata?",
        ];
        let arguments = has_arguments
            .then(|| by_event::arguments(tables))
            .transpose()?;
        let mut arguments = arguments.as_ref().map(InStep::new).transpose()?;
        tables.with_events("region", &clauses, columns, |cells| {
            let [event, name, thread, start, end, extra, of_event @ ..] = cells;
            let mut region = self.region(of_event)?;
            (region.name, region.thread_id) = (keys.text(name), keys.thread(thread));
            region.span = start.until(end)?;
            let strings = &self.out.catalog.strings;
            if (&strings[region.category], &strings[region.name]) == PAUSE {
                return Ok(self.out.push(Record::Pause(region.span))?);
            }
            add_details(&mut region, extra);
            if let Some(arguments) = &mut arguments {
                arguments.of(event.key(), |text| {
                    if region.arguments.is_empty() {
                        region.arguments = text;
                    } else {
                        region.arguments.extend([", ", &text]);
                    }
                })?;
            }
            Ok(self.out.push(region)?)
        })
    }

    /// A sample with values gives a gauge for each. One with none, or with a text, is a mark.
    fn samples(&mut self) -> Result<()> {
        let (tables, keys) = (self.tables, self.keys);
        if !tables.has_rows("sample") {
            return Ok(());
        }
        // `None` for the track of another process.
        let mut tracks = ByRow::default();
        tables.shared("track", ["id"], |[id]| {
            tracks.add(id, None);
            Ok(())
        })?;
        tables.own("track", ["id", "name_id", "tid"], |[id, name, thread]| {
            tracks.add(id, Some((keys.text(name), keys.thread(thread))));
            Ok(())
        })?;
        let values = self.values.filter(|values| values.count > self.used_values);
        let order = if values.is_some() {
            tables.order_by_event("sample")?
        } else {
            ""
        };
        let clauses = format!("{} {order}", tables.process.of_guid);
        let columns = [
            "event_id",
            "track_id",
            "timestamp",
            "e.category_id",
            "e.stack_id",
            "e.parent_stack_id?",
            "e.extdata?",
        ];
        let mut gauge_names = FxHashMap::default();
        let values = values.map(|values| InStep::new(&values.by_event));
        let mut values = values.transpose()?;
        tables.with_events("sample", &clauses, columns, |cells| {
            let [event, track, time, of_event @ ..] = cells;
            let Some((name, thread_id)) = tracks.get(track).unwrap_or(Some(Default::default()))
            else {
                return Ok(());
            };
            let span = time.until(time)?;
            let region = Region {
                name,
                thread_id,
                span,
                ..self.region(of_event)?
            };
            let mut readings = Vec::new();
            if let Some(values) = &mut values {
                values.of(event.key(), |value| readings.push(value))?;
            }
            if readings.is_empty() || !region.message.is_empty() {
                self.out.push(region)?;
            }
            for Value { definition, value } in readings {
                self.used_values += 1;
                let new_name = || gauge_name(keys, definition, name, &mut self.out.catalog);
                let name = *gauge_names
                    .entry((definition, name))
                    .or_insert_with(new_name);
                self.out.push(Gauge {
                    name,
                    time_ns: span.start_ns,
                    value,
                })?;
            }
            Ok(())
        })
    }

    fn copies(&mut self) -> Result<()> {
        let (tables, keys) = (self.tables, self.keys);
        let columns = [
            "e.stack_id",
            "name_id",
            "tid",
            "start",
            "end",
            "size",
            "src_agent_id",
            "src_address?",
            "dst_agent_id",
            "dst_address?",
            "queue_id?",
            "stream_id?",
            "graph_exec_id?",
            "graph_node_id?",
        ];
        tables.with_events(
            "memory_copy",
            &tables.process.of_process,
            columns,
            |cells| {
                let [stack, name, thread, start, end, size, rest @ ..] = cells;
                let [source, from, destination, to, queue, stream, graph, node] = rest;
                let (graph_id, graph_node) =
                    rocprofiler_sdk::graph(graph.optional()?, node.optional()?);
                Ok(self.out.push(MemoryCopy {
                    stack: None,
                    name: keys.text(name),
                    source_agent: keys.agents.get(source),
                    destination_agent: keys.agents.get(destination),
                    source_address: from.number()?,
                    destination_address: to.number()?,
                    bytes: size.optional()?.filter(|&bytes| bytes > 0),
                    queue_id: queue.optional()?,
                    stream_id: stream.optional()?,
                    graph_id,
                    graph_node,
                    thread_id: keys.thread(thread),
                    correlation_id: stack.number()?,
                    span: start.until(end)?,
                })?)
            },
        )
    }

    fn allocations(&mut self) -> Result<()> {
        let (tables, keys) = (self.tables, self.keys);
        let columns = [
            "e.stack_id",
            "type",
            "level",
            "tid",
            "start",
            "end",
            "agent_id",
            "address",
            "size",
            "queue_id?",
            "stream_id?",
            "extdata?",
        ];
        tables.with_events(
            "memory_allocate",
            &tables.process.of_process,
            columns,
            |cells| {
                let [stack, kind, level, thread, start, end, rest @ ..] = cells;
                let [agent, address, size, queue, stream, extra] = rest;
                let flags = object(extra)?
                    .remove("flags")
                    .and_then(|flags| match flags {
                        Json::String(digits) => digits.parse().ok(),
                        number => number.as_u64()?.try_into().ok(),
                    });
                Ok(self.out.push(Allocation {
                    stack: None,
                    kind: allocation_kind(kind)?,
                    level: allocation_level(level)?,
                    agent: keys.agents.get(agent),
                    address: address.number()?,
                    bytes: size.number()?,
                    flags,
                    queue_id: queue.optional()?,
                    stream_id: stream.optional()?,
                    thread_id: keys.thread(thread),
                    correlation_id: stack.number()?,
                    span: start.until(end)?,
                })?)
            },
        )
    }
}

/// What hsaprof's own exports keep in a region's `extdata`.
#[inline]
fn add_details(region: &mut Region, extra: Cell) {
    #[derive(serde::Deserialize)]
    struct Details {
        result: Option<i32>,
        stream_id: Option<u64>,
        bytes: Option<u64>,
        graph_exec_id: Option<u64>,
        unfinished: Option<u8>,
    }
    if !extra.holds_nothing()
        && let Ok(details) = serde_json::from_str::<Details>(&extra.text())
    {
        (region.result, region.stream_id) = (details.result, details.stream_id);
        (region.bytes, region.graph_id) = (details.bytes, details.graph_exec_id);
        region.unfinished = details.unfinished.is_some();
    }
}

/// The agent, the track and the counter, such as `GPU 0 sclk`.
fn gauge_name(keys: &Keys, definition: u32, track: Text, catalog: &mut Catalog) -> Text {
    let (counter, agent) = &keys.definitions[definition as usize];
    let agent = catalog
        .agent(*agent)
        .map(|agent| agent.label(AgentIndex::TypeRelative));
    let track = Some(&catalog.strings[track]).filter(|&track| track != counter.name);
    let words = [agent.as_deref(), track, Some(&counter.name)];
    let name = words.into_iter().flatten().collect::<Vec<_>>().join(" ");
    catalog.strings.intern(&name)
}

fn lost_kernel(catalog: &mut Catalog, id: u64) -> u32 {
    let name = catalog.strings.intern(&names::display_name(names::LOST));
    catalog.add_kernel(Kernel {
        id,
        name,
        ..Kernel::default()
    })
}

fn allocation_kind(cell: Cell) -> Result<AllocationKind, Fault> {
    use AllocationKind::*;
    let mut kinds = [Allocate, Free, Reallocate, Reclaim].into_iter();
    kinds
        .find(|kind| cell.is_null() || kind.name() == cell.text())
        .ok_or_else(|| cell.fault("ALLOC, FREE, REALLOC or RECLAIM"))
}

fn allocation_level(cell: Cell) -> Result<AllocationLevel, Fault> {
    use AllocationLevel::*;
    let mut levels = [Real, Virtual, Scratch].into_iter();
    levels
        .find(|level| cell.is_null() || level.name() == cell.text())
        .ok_or_else(|| cell.fault("REAL, VIRTUAL or SCRATCH"))
}
