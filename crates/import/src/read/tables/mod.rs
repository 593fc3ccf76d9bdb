//! The CSV files of rocprofv3, and those that rocpd exports. They have one file per kind of record,
//! told apart by their columns, and the files of one run share the start of their names.

mod agents;
pub(super) mod dispatches;
mod events;
pub(super) mod run;

use run::Run;

use super::{Claim, Probe, Reader};
use crate::csv::{Header, Table};
use crate::source::Source;
use crate::{Context, Error, Process, Result};

pub(super) const READER: Reader = Reader {
    name: "rocprofv3 CSV",
    recognise,
    read,
};

/// In the order of reading: files that name processes come before those that only name threads.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Calls,
    Counters,
    Kernels,
    Copies,
    Allocations,
    Scratch,
    Agents,
    Statistics,
    Pivoted,
}

/// What follows the prefix in a file's name.
const ENDINGS: [&str; 14] = [
    "agent_info",
    "counter_collection",
    "hip_api_trace",
    "hsa_api_trace",
    "kernel_trace",
    "marker_api_trace",
    "memory_allocation_trace",
    "memory_copy_trace",
    "ompt_trace",
    "rccl_api_trace",
    "regions_trace",
    "rocdecode_api_trace",
    "rocjpeg_api_trace",
    "scratch_memory_trace",
];

/// Looks at few columns, so that a file that lacks another is told which.
fn kind(header: &Header) -> Option<Kind> {
    let has = |name| header.has(name);
    let has_times = has("Start_Timestamp") || has("End_Timestamp");
    Some(if has("GPU_ID") && !has("Agent_Type") {
        return None;
    } else if has("Counter_Name") || has("Counter_Value") {
        Kind::Counters
    } else if has("Kernel_Name") && has("Agent_Id") && !has_times && has("Workgroup_Size") {
        Kind::Pivoted
    } else if has("Kernel_Name") && (has("Kind") || has("Agent_Id") || has_times) {
        (!has("Domain") && !has("Index")).then_some(Kind::Kernels)?
    } else if has("Function") && (has("Process_Id") || has("Thread_Id")) {
        Kind::Calls
    } else if has("Direction") && has("Source_Agent_Id") {
        Kind::Copies
    } else if has("Operation") && has("Alloc_Flags") {
        Kind::Scratch
    } else if has("Operation") && has("Allocation_Size") {
        Kind::Allocations
    } else if has("Node_Id") && has("Agent_Type") {
        Kind::Agents
    } else if has("Calls") && has("TotalDurationNs") && has("StdDev") {
        Kind::Statistics
    } else {
        return None;
    })
}

fn is_known(header: &Header) -> bool {
    kind(header).is_some()
}

/// The start of the name that the files of a run share. A renamed file is a run of its own.
fn prefix(source: &Source) -> String {
    let name = source.name();
    let stem = name.rsplit_once('.').map_or(&*name, |(stem, _)| stem);
    let without = |stem: &str| {
        ENDINGS
            .iter()
            .find_map(|it| stem.strip_suffix(it).map(str::len))
    };
    let length = without(stem).or_else(|| without(stem.strip_suffix("_trace")?));
    name[..length.unwrap_or(name.len())].to_owned()
}

/// Whether it has the name of one of these files.
pub(super) fn is_named_so(source: &Source) -> bool {
    source.name().ends_with(".csv") && prefix(source) != source.name()
}

fn recognise(probe: &Probe) -> Option<Claim> {
    let header = Header::sniff(probe.head, is_known)?;
    Some(match kind(&header)? {
        Kind::Statistics => Claim::NoEvents(
            "holds rocprofv3's statistics, not events; give the trace files that lie beside it",
        ),
        Kind::Pivoted => Claim::NoEvents("is a pivoted table; give the files it was made from"),
        _ => Claim::Group(format!("{}/{}", prefix(probe.source), header.has("Guid"))),
    })
}

fn read(files: &[Source], context: &Context) -> Result<Vec<Process>> {
    let (mut kinds, mut is_export) = (Vec::new(), false);
    for source in files {
        let header = Header::sniff(&source.head()?, is_known);
        is_export |= header.as_ref().is_some_and(|it| it.has("Guid"));
        let kind = header.and_then(|header| kind(&header));
        let changed = || Error::file(source.path(), "changed while it was read");
        kinds.push((kind.ok_or_else(changed)?, source));
    }
    kinds.sort_by_key(|&(kind, _)| kind);

    // rocprofv3's default prefix is the pid. That of an export never is.
    let pid = files.first().filter(|_| !is_export).map(prefix);
    let pid = pid.unwrap_or_default();
    let mut run = Run::new(pid.trim_end_matches('_').parse().unwrap_or(0));
    for (kind, source) in kinds {
        let table = Table::open(source.path(), source.open()?, is_known)?;
        let read = match kind {
            Kind::Calls => events::calls,
            Kind::Counters => dispatches::read_counters,
            Kind::Kernels => dispatches::read_kernels,
            Kind::Copies => events::copies,
            Kind::Allocations | Kind::Scratch => events::allocations,
            Kind::Agents => agents::read,
            Kind::Statistics | Kind::Pivoted => continue,
        };
        read(table, &mut run, context)?;
    }
    Ok(run.finish(context))
}
