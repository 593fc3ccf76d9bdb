//! The CSV files of rocprofv3, and those that rocpd exports. They have one file per kind of record,
//! told apart by their columns, and the files of one run share the start of their names.

mod agents;
mod counted;
pub(super) mod dispatches;
mod events;
mod files;
pub(super) mod run;
mod samples;

use hsaprof_model::{Agent, Context, Result};

use crate::csv::{Header, Table};
use crate::reader::{Claim, Format, Probe};
use crate::source::Source;

pub(super) const FORMAT: Format = Format {
    name: "rocprofv3 CSV",
    recognise,
    open: files::open,
};

/// In the order of reading: files that name processes come before those that only name threads.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Agents,
    Calls,
    Counters,
    Kernels,
    Copies,
    Scratch,
    Allocations,
    Samples,
    Pivoted,
    /// Streaming counters and graph launches.
    NotRead,
}

/// What follows the prefix in a file's name.
const ENDINGS: [&str; 16] = [
    "agent_info",
    "counter_collection",
    "hip_api_trace",
    "hsa_api_trace",
    "kernel_trace",
    "marker_api_trace",
    "memory_allocation_trace",
    "memory_copy_trace",
    "ompt_trace",
    "pc_sampling_host_trap",
    "pc_sampling_stochastic",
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
        let samples_time = has("Timestamp") && !has_times;
        if has("Kernel_Name") && !samples_time {
            Kind::Counters
        } else {
            Kind::NotRead
        }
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
    } else if has("Sample_Timestamp") {
        Kind::Samples
    } else if has("Node_Id") && has("Agent_Type") {
        Kind::Agents
    } else if has("Graph_Exec_Id") && has("Kernel_Dispatch_Count") {
        Kind::NotRead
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
            .find_map(|ending| stem.strip_suffix(ending).map(str::len))
    };
    let length = without(stem).or_else(|| without(stem.strip_suffix("_trace")?));
    name[..length.unwrap_or(name.len())].to_owned()
}

/// Whether it has the name of one of these files.
pub(crate) fn is_named_so(source: &Source) -> bool {
    source.name().ends_with(".csv") && prefix(source) != source.name()
}

fn recognise(probe: &Probe) -> Option<Claim> {
    let header = Header::sniff(probe.head, is_known)?;
    Some(match kind(&header)? {
        Kind::Pivoted => Claim::NoEvents("is a pivoted table; give the files it was made from"),
        Kind::NotRead => Claim::LeftOut(
            "holds streaming counters, graph launches or counters with no column Kernel_Name, which hsaprof does not read",
        ),
        _ => Claim::Group(format!("{}/{}", prefix(probe.source), header.has("Guid"))),
    })
}

/// The agents in a run's `agent_info.csv`.
pub(super) fn read_agents(source: &Source, context: &Context) -> Result<Vec<Agent>> {
    let mut run = run::RunTables::new(0, context);
    agents::read(
        Table::open(source.path(), source.open()?, is_known)?,
        &mut run,
    )?;
    Ok(run.agents.into_values().next().unwrap_or_default())
}
