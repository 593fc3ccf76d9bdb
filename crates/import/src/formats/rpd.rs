//! The `.rpd` databases of rocmProfileData: API calls, and the operations that they put on a GPU.

use std::collections::BTreeMap;

use hsaprof_model::{Context, Dispatch, Gauge, MemoryCopy, Place, Region, RegionKind, Result};
use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxHashMap;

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
        strings: strings(&database, "rocpd_string")?,
        processes: IndexMap::new(),
        calls: FxHashMap::default(),
        streams: IndexSet::from([0]),
    };
    file.calls(context)?;
    file.launches()?;
    file.transfers()?;
    file.operations(context)?;
    file.monitors(context)?;
    into_readers(file.processes.into_values().map(|(out, _)| out))
}

type StringsById = FxHashMap<Option<i64>, String>;

fn strings(database: &Database, table: &str) -> Result<StringsById> {
    let mut strings = StringsById::default();
    rows::each(
        Select::all(database, table),
        ["id", "string"],
        |[id, text]| {
            strings.insert(id.key(), text.text().into());
            Ok(())
        },
    )?;
    Ok(strings)
}

fn text<'a>(strings: &'a StringsById, id: Cell) -> &'a str {
    strings.get(&id.key()).map_or("", String::as_str)
}

/// What the operations of a call take from it.
#[derive(Clone, Default)]
struct Call {
    id: u64,
    pid: u32,
    thread_id: u32,
    /// Its grid counts work-items. That of other launches counts workgroups.
    has_global_grid: bool,
    details: Option<Box<Details>>,
}

#[derive(Clone)]
enum Details {
    /// With the id of the kernel's name.
    Launch(Dispatch, Option<i64>),
    Transfer(MemoryCopy),
}

struct RpdFile<'a> {
    database: &'a Database,
    strings: StringsById,
    processes: Processes,
    calls: FxHashMap<Option<i64>, Call>,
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
        let apart = self.database.has_table("rocpd_ustring");
        let apart = apart
            .then(|| strings(self.database, "rocpd_ustring"))
            .transpose()?;
        let columns = ["id", "pid", "tid", "start", "end", "apiName_id", "args_id"];
        rows::each(Select::all(self.database, "rocpd_api"), columns, |cells| {
            let [id, pid, thread, start, end, name, arguments] = cells;
            let name = text(&self.strings, name);
            let arguments = text(apart.as_ref().unwrap_or(&self.strings), arguments);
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
                details: None,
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
            self.calls.insert(id.key(), call);
            Ok(())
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
            let Some(call) = self.calls.get_mut(&id.key()) else {
                return Ok(());
            };
            let mut dispatch = Dispatch {
                stream_id: stream_number(&mut self.streams, stream),
                grid_size: [x.number()?, y.number()?, z.number()?],
                workgroup_size: [group_x.number()?, group_y.number()?, group_z.number()?],
                lds_size: lds.optional()?,
                scratch_size: scratch.optional()?,
                ..Dispatch::default()
            };
            if !call.has_global_grid {
                for (grid, group) in dispatch.grid_size.iter_mut().zip(dispatch.workgroup_size) {
                    *grid = grid.saturating_mul(group.into());
                }
            }
            call.details = Some(Details::Launch(dispatch, name.key()).into());
            Ok(())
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
            if let Some(call) = self.calls.get_mut(&id.key()) {
                call.details = Some(Details::Transfer(copy).into());
            }
            Ok(())
        })
    }

    fn operations(&mut self, context: &Context) -> Result<()> {
        let mut causes = FxHashMap::default();
        let columns = ["id?", "api_id", "op_id"];
        each_if_present(
            self.database,
            "rocpd_api_ops",
            columns,
            |[_, call, operation]| {
                causes.insert(operation.key(), call.key());
                Ok(())
            },
        )?;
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
        rows::each(Select::all(self.database, "rocpd_op"), columns, |cells| {
            let [id, gpu, queue, start, end, description, kind] = cells;
            let call = causes.get(&id.key()).and_then(|call| self.calls.get(call));
            let call = call.unwrap_or(&no_call);
            let (description, kind) = (text(&self.strings, description), text(&self.strings, kind));
            let (out, dispatches) = process(&mut self.processes, call.pid, context);
            // A copy between two places on the host names no GPU.
            let agent = gpu
                .optional()
                .ok()
                .flatten()
                .map(|gpu| out.catalog.agent_with_node(gpu));
            let (queue_id, span) = (queue.number()?, start.until(end)?);
            let details = call.details.as_deref();
            let is = |word| kind.to_lowercase().contains(word);
            if is("copy") || is("fill") || is("memcpy") || is("memset") {
                let mut copy = match details {
                    Some(Details::Transfer(copy)) => *copy,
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
                    Some(Details::Launch(dispatch, name)) => {
                        (dispatch.clone(), self.strings.get(name))
                    }
                    _ => (Dispatch::default(), None),
                };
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
