//! Dispatches, regions, samples, copies and allocations.

use std::fmt::Write;

use hsaprof_capture::names;
use rustc_hash::FxHashMap;
use serde_json::Value;

use super::catalog::{ByRow, Keys};
use super::{Tables, object};
use crate::read::rows::{Cell, Fault};
use crate::rocpd_schema::ALL_ARGUMENTS;
use crate::{
    Allocation, AllocationKind, AllocationLevel, Context, Dispatch, Kernel, MemoryCopy, Place,
    Process, Region, Result, Span, Text,
};

/// What an event stands for, if counter values can belong to it.
#[derive(Clone, Copy)]
pub(super) enum Subject {
    Dispatch(u32),
    /// An index into the regions.
    Sample(u32),
}

/// A row of the event table, which holds what all kinds of record share.
#[derive(Clone, Copy, Default)]
struct Event {
    category: Text,
    message: Text,
    correlation_id: u64,
    parent_correlation_id: u64,
}

struct Events<'a> {
    tables: &'a Tables<'a>,
    keys: &'a Keys,
    context: &'a Context,
    events: ByRow<Event>,
}

pub(super) fn read(
    tables: &Tables,
    keys: &Keys,
    process: &mut Process,
    context: &Context,
) -> Result<ByRow<Subject>> {
    let events = Events {
        tables,
        keys,
        context,
        events: events(tables, keys, process, context)?,
    };
    let mut subjects = ByRow::default();
    events.dispatches(process, &mut subjects)?;
    events.regions(process)?;
    events.samples(process, &mut subjects)?;
    events.copies(process)?;
    events.allocations(process)?;
    Ok(subjects)
}

fn events(
    tables: &Tables,
    keys: &Keys,
    process: &mut Process,
    context: &Context,
) -> Result<ByRow<Event>> {
    let (mut events, mut malformed) = (ByRow::default(), 0);
    let columns = [
        "id",
        "category_id",
        "stack_id",
        "parent_stack_id?",
        "extdata?",
    ];
    tables.shared("event", columns, |[id, category, stack, parent, extra]| {
        let message = match object(extra).as_ref().map(|extra| extra.get("message")) {
            Ok(None) => Text::default(),
            Ok(Some(Value::String(message))) => process.strings.intern(message),
            Ok(Some(other)) => process.strings.intern(&other.to_string()),
            Err(_) => {
                malformed += 1;
                process.strings.intern(&extra.text())
            }
        };
        let event = Event {
            category: keys.strings.get(category).unwrap_or_default(),
            message,
            correlation_id: stack.number()?,
            parent_correlation_id: parent.number()?,
        };
        events.add(id, event);
        Ok(())
    })?;
    if malformed > 0 {
        let cause = format!("the extdata of {malformed} rows is not JSON, and was taken as text");
        let place = Place::Table(tables.name("event"));
        context.warn(tables.database.path(), place, cause);
    }
    Ok(events)
}

impl Events<'_> {
    fn event(&self, id: Cell) -> Event {
        self.events.get(id).unwrap_or_default()
    }

    fn thread(&self, id: Cell) -> u32 {
        self.keys.threads.get(id).unwrap_or(0)
    }

    fn text(&self, id: Cell) -> Text {
        self.keys.strings.get(id).unwrap_or_default()
    }

    fn dispatches(&self, process: &mut Process, subjects: &mut ByRow<Subject>) -> Result<()> {
        let mut lost = FxHashMap::default();
        let columns = [
            "id",
            "dispatch_id",
            "event_id",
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
            "grid_size_x",
            "grid_size_y",
            "grid_size_z",
            "workgroup_size_x",
            "workgroup_size_y",
            "workgroup_size_z",
        ];
        self.tables.own("kernel_dispatch", columns, |cells| {
            let [
                _,
                id,
                event,
                thread,
                agent,
                kernel,
                queue,
                stream,
                rest @ ..,
            ] = cells;
            let [
                start,
                end,
                label,
                lds,
                scratch,
                x,
                y,
                z,
                group_x,
                group_y,
                group_z,
            ] = rest;
            let kernel_id = kernel.number()?;
            let kernel = self.keys.kernels.get(kernel).unwrap_or_else(|| {
                *(lost.entry(kernel_id)).or_insert_with(|| lost_kernel(process, kernel_id))
            });
            subjects.add(event, Subject::Dispatch(process.dispatches.len() as u32));
            process.dispatches.push(Dispatch {
                id: id.number()?,
                kernel,
                agent: self.keys.agents.get(agent),
                queue_id: queue.number()?,
                stream_id: stream.optional()?,
                thread_id: self.thread(thread),
                correlation_id: self.event(event).correlation_id,
                span: Some(start.until(end)?).filter(|span| *span != Span::default()),
                grid_size: [x.number()?, y.number()?, z.number()?],
                workgroup_size: [group_x.number()?, group_y.number()?, group_z.number()?],
                lds_size: lds.optional()?,
                scratch_size: scratch.optional()?,
                label: self.text(label),
                ..Dispatch::default()
            });
            Ok(())
        })?;
        if !lost.is_empty() {
            let cause = format!("it lacks {} kernels that were dispatched", lost.len());
            let place = Place::Table(self.tables.name("info_kernel_symbol"));
            (self.context).warn(self.tables.database.path(), place, cause);
        }
        Ok(())
    }

    fn region(&self, event: Cell, name: Text, thread_id: u32, span: Span) -> Region {
        let event = self.event(event);
        Region {
            category: event.category,
            name,
            message: event.message,
            arguments: Text::default(),
            thread_id,
            correlation_id: event.correlation_id,
            parent_correlation_id: event.parent_correlation_id,
            span,
        }
    }

    fn regions(&self, process: &mut Process) -> Result<()> {
        let mut arguments = FxHashMap::<Option<i64>, String>::default();
        let columns = ["id", "event_id", "type", "name", "value"];
        self.tables
            .shared("arg", columns, |[_, event, kind, name, value]| {
                let all = arguments.entry(event.key()).or_default();
                let joint = if all.is_empty() { "" } else { ", " };
                let _ = match (&*kind.text(), &*name.text()) {
                    ALL_ARGUMENTS => write!(all, "{joint}{}", value.text()),
                    (_, name) => write!(all, "{joint}{name}={}", value.text()),
                };
                Ok(())
            })?;
        let columns = ["id", "event_id", "name_id", "tid", "start", "end"];
        self.tables
            .own("region", columns, |[_, event, name, thread, start, end]| {
                let (name, thread) = (self.text(name), self.thread(thread));
                let mut region = self.region(event, name, thread, start.until(end)?);
                if let Some(arguments) = arguments.remove(&event.key()) {
                    region.arguments = process.strings.intern(&arguments);
                }
                process.regions.push(region);
                Ok(())
            })
    }

    fn samples(&self, process: &mut Process, subjects: &mut ByRow<Subject>) -> Result<()> {
        let (mut all_tracks, mut tracks) = (ByRow::default(), ByRow::default());
        self.tables.shared("track", ["id"], |[id]| {
            all_tracks.add(id, ());
            Ok(())
        })?;
        self.tables
            .own("track", ["id", "name_id", "tid"], |[id, name, thread]| {
                tracks.add(id, (self.text(name), self.thread(thread)));
                Ok(())
            })?;
        let columns = ["id", "event_id", "track_id", "timestamp"];
        self.tables
            .shared("sample", columns, |[_, event, track, time]| {
                let is_anothers = tracks.get(track).is_none() && all_tracks.get(track).is_some();
                if !is_anothers {
                    let (name, thread) = tracks.get(track).unwrap_or_default();
                    subjects.add(event, Subject::Sample(process.regions.len() as u32));
                    (process.regions).push(self.region(event, name, thread, time.until(time)?));
                }
                Ok(())
            })
    }

    fn copies(&self, process: &mut Process) -> Result<()> {
        let columns = [
            "id",
            "event_id",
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
        ];
        self.tables.own("memory_copy", columns, |cells| {
            let [_, event, name, thread, start, end, size, rest @ ..] = cells;
            let [source, from, destination, to, queue, stream] = rest;
            process.copies.push(MemoryCopy {
                name: self.text(name),
                source_agent: self.keys.agents.get(source),
                destination_agent: self.keys.agents.get(destination),
                source_address: from.number()?,
                destination_address: to.number()?,
                bytes: size.optional()?.filter(|&bytes| bytes > 0),
                queue_id: queue.optional()?,
                stream_id: stream.optional()?,
                thread_id: self.thread(thread),
                correlation_id: self.event(event).correlation_id,
                span: start.until(end)?,
                ..Default::default()
            });
            Ok(())
        })
    }

    fn allocations(&self, process: &mut Process) -> Result<()> {
        let columns = [
            "id",
            "event_id",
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
        self.tables.own("memory_allocate", columns, |cells| {
            let [_, event, kind, level, thread, start, end, rest @ ..] = cells;
            let [agent, address, size, queue, stream, extra] = rest;
            let flags = object(extra)?
                .remove("flags")
                .and_then(|flags| match flags {
                    Value::String(digits) => digits.parse().ok(),
                    number => number.as_u64()?.try_into().ok(),
                });
            process.allocations.push(Allocation {
                kind: allocation_kind(kind)?,
                level: allocation_level(level)?,
                agent: self.keys.agents.get(agent),
                address: address.number()?,
                bytes: size.number()?,
                flags,
                queue_id: queue.optional()?,
                stream_id: stream.optional()?,
                thread_id: self.thread(thread),
                correlation_id: self.event(event).correlation_id,
                span: start.until(end)?,
            });
            Ok(())
        })
    }
}

fn lost_kernel(process: &mut Process, id: u64) -> u32 {
    process.kernels.push(Kernel {
        id,
        name: process.strings.intern(&names::display_name(names::LOST)),
        ..Kernel::default()
    });
    process.kernels.len() as u32 - 1
}

fn allocation_kind(cell: Cell) -> Result<AllocationKind, Fault> {
    use AllocationKind::*;
    let mut kinds = [Allocate, Free, Reallocate, Reclaim].into_iter();
    (kinds.find(|kind| cell.is_null() || kind.name() == cell.text()))
        .ok_or_else(|| cell.fault("ALLOC, FREE, REALLOC or RECLAIM"))
}

fn allocation_level(cell: Cell) -> Result<AllocationLevel, Fault> {
    use AllocationLevel::*;
    let mut levels = [Real, Virtual, Scratch].into_iter();
    (levels.find(|level| cell.is_null() || level.name() == cell.text()))
        .ok_or_else(|| cell.fault("REAL, VIRTUAL or SCRATCH"))
}
