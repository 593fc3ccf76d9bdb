//! The `.rpd` databases of rocmProfileData: API calls, and the operations that they put on a GPU.

use std::collections::BTreeMap;

use hsaprof_model::{Context, Dispatch, Gauge, MemoryCopy, Place, Region, RegionKind, Result};
use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::list::{self, SpooledList};
use crate::reader::{Claim, Emitter, Format, Probe, Readers, into_readers};
use crate::rows::{self, Cell, Fault, Select};
use crate::source::Source;
use crate::sqlite::Database;

pub(super) const FORMAT: Format = Format {
    name: "rpd",
    recognise,
    open,
};

fn recognise(probe: &Probe) -> Option<Claim> {
    let database = probe.database?;
    (database.has_table("rocpd_op") && database.has_table("rocpd_api")).then_some(Claim::Alone)
}

fn open(files: &[Source], context: &Context) -> Result<Readers> {
    let database = Database::open(&files[0])?;
    let mut file = RpdFile {
        database: &database,
        names: names(&database)?,
        processes: IndexMap::new(),
        calls: SpooledList::default(),
        details: SpooledList::default(),
        streams: IndexSet::from([0]),
    };
    file.calls(context)?;
    file.launches()?;
    file.transfers()?;
    file.operations(context)?;
    file.monitors(context)?;
    into_readers(file.processes.into_values().map(|(out, _)| out))
}

type Id = Option<i64>;
type Names = FxHashMap<Id, String>;

/// The strings that name something. In older files the same table has the arguments of every call.
fn names(database: &Database) -> Result<Names> {
    let mut uses = vec!["SELECT NULL".to_owned()];
    for (table, column) in [
        ("rocpd_api", "apiName_id"),
        ("rocpd_kernelapi", "kernelName_id"),
        ("rocpd_op", "description_id"),
        ("rocpd_op", "opType_id"),
    ] {
        let present = rows::column_names(database, table)?;
        if present.iter().any(|name| name.eq_ignore_ascii_case(column)) {
            uses.push(format!("SELECT {column} FROM {table}"));
        }
    }
    let select = Select {
        clauses: &format!("WHERE t.id IN ({})", uses.join(" UNION ")),
        ..Select::all(database, "rocpd_string")
    };
    let mut names = Names::default();
    rows::each(select, ["id", "string"], |[id, text]| {
        names.insert(id.key(), text.text().into());
        Ok(())
    })?;
    Ok(names)
}

fn text<'a>(names: &'a Names, id: Cell) -> &'a str {
    names.get(&id.key()).map_or("", String::as_str)
}

/// What the operations of a call take from it.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Call {
    id: u64,
    pid: u32,
    thread_id: u32,
    /// Its grid counts work-items. That of other launches counts workgroups.
    has_global_grid: bool,
}

#[derive(Clone, Serialize, Deserialize)]
enum Details {
    /// With the id of the kernel's name.
    Launch(Dispatch, Id),
    Transfer(MemoryCopy),
}

struct RpdFile<'a> {
    database: &'a Database,
    names: Names,
    processes: Processes,
    /// These two are by the id of the call.
    calls: SpooledList<(Id, Call)>,
    details: SpooledList<(Id, Details)>,
    /// Handles, numbered as they appear. The null stream is 0.
    streams: IndexSet<u64>,
}

/// By pid, each with how many dispatches it has.
type Processes = IndexMap<u32, (Emitter<'static>, u64)>;

fn process<'a>(
    processes: &'a mut Processes,
    pid: u32,
    context: &Context,
) -> &'a mut (Emitter<'static>, u64) {
    processes
        .entry(pid)
        .or_insert_with(|| (Emitter::spool_for(pid, context), 0))
}

/// The rows of a table that older files lack.
fn each_if_present<const N: usize>(
    database: &Database,
    table: &str,
    columns: [&'static str; N],
    visit: impl FnMut([Cell; N]) -> Result<(), Fault>,
) -> Result<()> {
    if database.has_table(table) {
        rows::each(Select::all(database, table), columns, visit)
    } else {
        Ok(())
    }
}

impl RpdFile<'_> {
    fn calls(&mut self, context: &Context) -> Result<()> {
        // Later files keep arguments apart from names.
        let strings = if self.database.has_table("rocpd_ustring") {
            "rocpd_ustring"
        } else {
            "rocpd_string"
        };
        let select = Select {
            joined: Some((strings, "e.id = t.args_id")),
            ..Select::all(self.database, "rocpd_api")
        };
        let columns = [
            "id",
            "pid",
            "tid",
            "start",
            "end",
            "apiName_id",
            "args_id",
            "e.string",
        ];
        rows::each(select, columns, |cells| {
            let [id, pid, thread, start, end, name, _, arguments] = cells;
            let (name, arguments) = (text(&self.names, name), &*arguments.text());
            let (category, message, arguments) = match name {
                "UserMarker" => ("MARKER_CORE_API", arguments, ""),
                _ if name.starts_with("hip") => ("HIP_RUNTIME_API", "", arguments),
                _ if name.starts_with("hsa_") => ("HSA_CORE_API", "", arguments),
                _ => ("OTHER_API", "", arguments),
            };
            let call = Call {
                id: id.number()?,
                pid: pid.number()?,
                thread_id: thread.number()?,
                has_global_grid: name.starts_with("hipExtModule") || name.starts_with("hipHcc"),
            };
            let (out, _) = process(&mut self.processes, call.pid, context);
            let region = Region {
                kind: RegionKind::of_category(category),
                category: out.catalog.strings.intern(category),
                name: out.catalog.strings.intern(name),
                message: message.into(),
                arguments: arguments.into(),
                thread_id: call.thread_id,
                correlation_id: call.id,
                span: start.until(end)?,
                ..Region::default()
            };
            out.push(region)?;
            Ok(self.calls.push(&(id.key(), call))?)
        })
    }

    fn launches(&mut self) -> Result<()> {
        let columns = [
            "api_ptr_id",
            "kernelName_id?",
            "stream?",
            "groupSegmentSize?",
            "privateSegmentSize?",
            "gridX",
            "gridY",
            "gridZ",
            "workgroupX",
            "workgroupY",
            "workgroupZ",
        ];
        each_if_present(self.database, "rocpd_kernelapi", columns, |cells| {
            let [
                id,
                name,
                stream,
                lds,
                scratch,
                x,
                y,
                z,
                group_x,
                group_y,
                group_z,
            ] = cells;
            let dispatch = Dispatch {
                stream_id: stream_number(&mut self.streams, stream),
                grid_size: [x.number()?, y.number()?, z.number()?],
                workgroup_size: [group_x.number()?, group_y.number()?, group_z.number()?],
                lds_size: lds.optional()?,
                scratch_size: scratch.optional()?,
                ..Dispatch::default()
            };
            let launch = Details::Launch(dispatch, name.key());
            Ok(self.details.push(&(id.key(), launch))?)
        })
    }

    fn transfers(&mut self) -> Result<()> {
        let columns = ["api_ptr_id", "stream?", "size?", "src?", "dst?"];
        each_if_present(self.database, "rocpd_copyapi", columns, |cells| {
            let [id, stream, size, from, to] = cells;
            let copy = MemoryCopy {
                stream_id: stream_number(&mut self.streams, stream),
                bytes: size.optional()?,
                // A null pointer is printed in words.
                source_address: from.number().unwrap_or(0),
                destination_address: to.number().unwrap_or(0),
                ..MemoryCopy::default()
            };
            Ok(self.details.push(&(id.key(), Details::Transfer(copy)))?)
        })
    }

    /// Each operation that has a call, in the order of their ids.
    fn causes(&self) -> Result<impl Iterator<Item = (Id, (Call, Option<Details>))> + use<>> {
        let mut links = SpooledList::default();
        let columns = ["id?", "api_id", "op_id"];
        each_if_present(self.database, "rocpd_api_ops", columns, |cells| {
            let [_, call, operation] = cells;
            Ok(links.push(&(call.key(), operation.key()))?)
        })?;
        let mut details = list::last_of_each(self.details.iter())?.peekable();
        let mut causes = SpooledList::default();
        list::look_up(self.calls.iter(), links.iter(), |link, &(id, call)| {
            let (wanted, operation) = link;
            if wanted != id {
                return Ok(());
            }
            while details.next_if(|(other, _)| *other < id).is_some() {}
            let own = details.peek().filter(|(other, _)| *other == id);
            causes.push(&(operation, (call, own.map(|(_, own)| own.clone()))))
        })?;
        list::last_of_each(causes.iter())
    }

    fn operations(&mut self, context: &Context) -> Result<()> {
        let mut causes = self.causes()?.peekable();
        let no_call = Call {
            pid: self.processes.keys().next().copied().unwrap_or(0),
            ..Call::default()
        };
        let mut others = BTreeMap::<String, u64>::new();
        let columns = [
            "id",
            "gpuId",
            "queueId",
            "start",
            "end",
            "description_id",
            "opType_id",
        ];
        let select = Select {
            clauses: "ORDER BY t.id",
            ..Select::all(self.database, "rocpd_op")
        };
        rows::each(select, columns, |cells| {
            let [id, gpu, queue, start, end, description, kind] = cells;
            while causes.next_if(|(other, _)| *other < id.key()).is_some() {}
            let cause = causes.next_if(|(other, _)| *other == id.key());
            let (call, details) = cause.map_or((no_call, None), |(_, cause)| cause);
            let (description, kind) = (text(&self.names, description), text(&self.names, kind));
            let (out, dispatches) = process(&mut self.processes, call.pid, context);
            // A copy between two places on the host names no GPU.
            let agent = gpu
                .optional()
                .ok()
                .flatten()
                .map(|gpu| out.catalog.agent_with_node(gpu));
            let (queue_id, span) = (queue.number()?, start.until(end)?);
            let is = |word| kind.to_lowercase().contains(word);
            if is("copy") || is("fill") || is("memcpy") || is("memset") {
                let mut copy = match details {
                    Some(Details::Transfer(copy)) => copy,
                    _ => MemoryCopy::default(),
                };
                let direction = kind.to_lowercase().replace('_', "");
                copy.source_agent = agent.filter(|_| direction.contains("deviceto"));
                copy.destination_agent = agent.filter(|_| !direction.contains("tohost"));
                copy.name = out.catalog.strings.intern(kind);
                (copy.queue_id, copy.span) = (Some(queue_id), span);
                (copy.thread_id, copy.correlation_id) = (call.thread_id, call.id);
                out.push(copy)?;
            } else if is("kernel") || is("task") || matches!(details, Some(Details::Launch(..))) {
                let (mut dispatch, launched) = match details {
                    Some(Details::Launch(dispatch, name)) => (dispatch, self.names.get(&name)),
                    _ => (Dispatch::default(), None),
                };
                if !call.has_global_grid {
                    for (grid, group) in dispatch.grid_size.iter_mut().zip(dispatch.workgroup_size)
                    {
                        *grid = grid.saturating_mul(group.into());
                    }
                }
                let names = [description, launched.map_or("", String::as_str), kind];
                let name = names.into_iter().find(|name| !name.is_empty());
                dispatch.kernel = out.catalog.kernel_named(name.unwrap_or_default());
                *dispatches += 1;
                dispatch.id = *dispatches;
                (dispatch.agent, dispatch.queue_id, dispatch.span) = (agent, queue_id, Some(span));
                (dispatch.thread_id, dispatch.correlation_id) = (call.thread_id, call.id);
                out.push(dispatch)?;
            } else {
                *others.entry(kind.into()).or_default() += 1;
            }
            Ok(())
        })?;
        for (kind, count) in others {
            let cause = format!("left out {count} of type {kind:?}: not kernels or copies");
            context.warn(self.database.path(), Place::Table("rocpd_op".into()), cause);
        }
        Ok(())
    }

    /// They describe the machine, so they go with the first process.
    fn monitors(&mut self, context: &Context) -> Result<()> {
        let pid = self.processes.keys().next().copied().unwrap_or(0);
        let (out, _) = process(&mut self.processes, pid, context);
        let mut words = 0;
        let columns = [
            "id",
            "deviceType",
            "deviceId",
            "monitorType",
            "start",
            "value",
        ];
        each_if_present(self.database, "rocpd_monitor", columns, |cells| {
            let [_, device, number, quantity, start, value] = cells;
            let Ok(value) = value.real() else {
                words += 1;
                return Ok(());
            };
            let name = [device, number, quantity].map(Cell::text).join(" ");
            let gauge = Gauge {
                name: out.catalog.strings.intern(&name),
                time_ns: start.time()?,
                value,
            };
            out.push(gauge)?;
            Ok(())
        })?;
        if words > 0 {
            let cause = format!("left out {words} readings that are not numbers");
            context.warn(
                self.database.path(),
                Place::Table("rocpd_monitor".into()),
                cause,
            );
        }
        Ok(())
    }
}

fn stream_number(streams: &mut IndexSet<u64>, handle: Cell) -> Option<u64> {
    let handle = handle.optional().unwrap_or(Some(0))?;
    Some(streams.insert_full(handle).0 as u64)
}
