//! The Chrome trace of rocprof v1. Each slice holds its row of rocprof's database, with the times
//! in nanoseconds.

use hsaprof_model::{
    Catalog, Context, CounterValue, Dispatch, Kernel, MemoryCopy, Outcome, Place, Record, Region,
    RegionKind, Result, Span,
};
use indexmap::IndexMap;

use super::details::Details;
use super::json::{self, Event, Item};
use crate::formats::rocprofiler_sdk::{MARKER, call_category};
use crate::reader::{Emitter, Readers};
use crate::source::Source;
use crate::v1::{BARRIER, OperationKind, PROPERTIES, kind_of};

/// rocprof's tables. With both HIP and HSA traced, two of them hold the same work.
#[derive(Clone, Copy)]
enum Table {
    Dispatches,
    HipKernels,
    HipCopies,
    HsaCopies,
    Regions,
}

/// How many rows each [`Table`] has.
type Counts = [u64; 5];

/// The first reading finds the fuller of each two tables, and the second takes its rows.
pub(super) fn read(source: &Source, context: &Context) -> Result<Readers> {
    let mut totals = IndexMap::<u32, Counts>::new();
    let (mut scratch, mut barriers) = (Catalog::default(), 0u64);
    read_rows(source, &Context::default(), |pid, event, span| {
        match record(event, span, &Counts::default(), &mut scratch) {
            Some((table, _)) => totals.entry(pid).or_default()[table as usize] += 1,
            None => barriers += 1,
        }
        Ok(())
    })?;
    if barriers > 0 {
        let cause = format!("barrier packets are not kernels, and are left out: {barriers}");
        context.warn(source.path(), Place::Whole, cause);
    }

    let start = |&pid| (pid, (Emitter::spool_for(pid, context), Counts::default()));
    let mut processes: IndexMap<_, _> = totals.keys().map(start).collect();
    let is_damaged = read_rows(source, context, |pid, event, span| {
        let Some((out, rows)) = processes.get_mut(&pid) else {
            return Ok(());
        };
        match record(event, span, rows, &mut out.catalog) {
            Some((table, record)) if table.is_read(&totals[&pid]) => {
                rows[table as usize] += 1;
                out.push(record)
            }
            _ => Ok(()),
        }
    })?;
    let finish = |(out, _): (Emitter, _)| {
        Ok(out.into_reader(Outcome {
            is_damaged,
            ..Outcome::default()
        })? as _)
    };
    processes.into_values().map(finish).collect()
}

impl Table {
    fn is_read(self, totals: &Counts) -> bool {
        let rows = |table: Self| totals[table as usize];
        match self {
            Self::Dispatches => rows(self) >= rows(Self::HipKernels),
            Self::HipKernels => rows(self) > rows(Self::Dispatches),
            Self::HipCopies => rows(self) >= rows(Self::HsaCopies),
            Self::HsaCopies => rows(self) > rows(Self::HipCopies),
            Self::Regions => true,
        }
    }
}

/// Gives `visit` each slice with its pid and its exact times. Returns whether any is lost.
fn read_rows(
    source: &Source,
    context: &Context,
    mut visit: impl FnMut(u32, &Event, Span) -> Result<()>,
) -> Result<bool> {
    json::read(source, context, |item| {
        let Item::Slice(event, rounded) = item else {
            return Ok(());
        };
        // rocprof makes this call up, as the start of an arrow.
        if event.name == "hsa_dispatch" {
            return Ok(());
        }
        let row = &event.args;
        let exact = row.integer(&["BeginNs"]).zip(row.integer(&["EndNs"]));
        // ROCm 2.9 has the lane in place of the process.
        let pid = row.integer(&["pid"]).filter(|&pid| pid != event.pid());
        visit(
            pid.unwrap_or(0),
            &event,
            exact.map_or(rounded, |(start, end)| Span::new(start, end)),
        )
    })
}

/// `None` for a barrier.
fn record(
    event: &Event,
    span: Span,
    rows: &Counts,
    catalog: &mut Catalog,
) -> Option<(Table, Record)> {
    let row = &event.args;
    let thread_id = row.integer(&["tid"]).unwrap_or(0);
    if row.get("KernelName").is_some() {
        let id = rows[Table::Dispatches as usize];
        let dispatch = Dispatch {
            id,
            thread_id,
            span: Some(span),
            ..dispatch(row, catalog)
        };
        return Some((Table::Dispatches, dispatch.into()));
    }
    let name = row
        .get("Name")
        .map_or(event.name.clone(), |name| name.text());
    if let Some(device) = row.integer(&["dev-id"]) {
        // ROCm 2.9 appends the number of the call.
        let numbered = name
            .rsplit_once(':')
            .filter(|(_, number)| number.parse::<u64>().is_ok());
        let name = numbered.map_or(&*name, |(name, _)| name).trim_matches('"');
        let agent = super::agent(catalog, device);
        let (queue_id, stream_id) = (row.integer(&["queue-id"]), row.integer(&["stream-id"]));
        return match kind_of(name) {
            OperationKind::Copy => {
                let copy = MemoryCopy {
                    name: catalog.strings.intern(name),
                    source_agent: agent.filter(|_| !name.contains("HostTo")),
                    destination_agent: agent.filter(|_| !name.contains("ToHost")),
                    queue_id,
                    stream_id,
                    thread_id,
                    span,
                    ..MemoryCopy::default()
                };
                Some((Table::HipCopies, copy.into()))
            }
            OperationKind::Kernel if name != BARRIER => {
                let dispatch = Dispatch {
                    id: rows[Table::HipKernels as usize],
                    kernel: catalog.kernel_named(name),
                    agent,
                    queue_id: queue_id.unwrap_or(0),
                    stream_id,
                    thread_id,
                    span: Some(span),
                    ..Dispatch::default()
                };
                Some((Table::HipKernels, dispatch.into()))
            }
            _ => None,
        };
    }
    let mut region = Region {
        thread_id,
        span,
        ..Region::default()
    };
    if let Some(arguments) = row.get("args") {
        region.category = catalog.strings.intern(call_category(&name));
        region.name = catalog.strings.intern(&name);
        region.arguments = arguments.text().into();
    } else if name.starts_with("async-copy") {
        let name = catalog.strings.intern("async-copy");
        return Some((
            Table::HsaCopies,
            MemoryCopy {
                name,
                thread_id,
                span,
                ..MemoryCopy::default()
            }
            .into(),
        ));
    } else {
        region.kind = RegionKind::Marker;
        region.category = catalog.strings.intern(MARKER);
        region.message = name.into();
        // rocprof draws a mark 1 ns long.
        if span.duration_ns() == 1 {
            region.span.end_ns = span.start_ns;
        }
    }
    Some((Table::Regions, region.into()))
}

fn dispatch(row: &Details, catalog: &mut Catalog) -> Dispatch {
    let kernel = Kernel {
        name: catalog.strings.intern(&row.text("KernelName")),
        kernel_object: row.integer(&["obj"]).unwrap_or(0),
        arch_vgprs: row.integer(&["arch_vgpr", "vgpr"]),
        accum_vgprs: row.integer(&["accum_vgpr"]),
        sgprs: row.integer(&["sgpr"]),
        wave_size: row.integer(&["wave_size"]).unwrap_or(0),
        ..Kernel::default()
    };
    let others = [
        "KernelName",
        "DispatchNs",
        "BeginNs",
        "EndNs",
        "CompleteNs",
        "DurationNs",
    ];
    let mut counters: Vec<_> = row
        .0
        .iter()
        .filter(|(name, _)| !PROPERTIES.contains(&&**name) && !others.contains(&&**name))
        .filter_map(|(name, value)| Some((name, value.text().parse().ok()?)))
        .map(|(name, value)| CounterValue::new(catalog.counter_named(name), value))
        .collect();
    counters.sort_by_key(|counted| counted.counter);
    counters.dedup_by_key(|counted| counted.counter);
    Dispatch {
        kernel: catalog.add_kernel(kernel),
        agent: row
            .integer(&["gpu-id"])
            .and_then(|node| super::agent(catalog, node)),
        queue_id: row.integer(&["queue-id"]).unwrap_or(0),
        queue_index: row.integer(&["queue-index"]).unwrap_or(0),
        submit_ns: row.integer(&["DispatchNs"]).unwrap_or(0),
        complete_ns: row.integer(&["CompleteNs"]).unwrap_or(0),
        signal: row.integer(&["sig"]).unwrap_or(0),
        grid_size: [row.integer(&["grd"]).unwrap_or(0), 1, 1],
        workgroup_size: [row.integer(&["wgr"]).unwrap_or(0), 1, 1],
        lds_size: row.integer(&["lds"]),
        scratch_size: row.integer(&["scr"]),
        counters,
        ..Dispatch::default()
    }
}
