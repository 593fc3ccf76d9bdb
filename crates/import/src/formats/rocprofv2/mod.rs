//! rocprofv2's CSV files and printed records, and the tables that rocprof-compute keeps under
//! rocprofv2's column names.

mod printed;
mod tracer;

use hsaprof_model::{Context, Result, Span};
use tracer::{Domain, TracedEvent, Tracer};

use super::tables::dispatches;
use super::tables::run::RunTables;
use crate::csv::{Header, Table};
use crate::reader::{Claim, Format, Probe, Readers};
use crate::source::Source;

pub(super) const FORMAT: Format = Format {
    name: "rocprofv2",
    recognise,
    open,
};

/// What precedes the pid, or the user's name for the run, in a file's name.
const BEGINNINGS: [&str; 6] = [
    "results_",
    "hip_api_trace_",
    "hsa_api_trace_",
    "hcc_ops_trace_",
    "async_copy_trace_",
    "roctx_trace_",
];

fn has_dispatches(header: &Header) -> bool {
    header.has("Dispatch_ID") && header.has("GPU_ID") && !header.has("PC_Sample")
}

fn is_known(header: &Header) -> bool {
    let columns = ["Function", "Stop_Timestamp", "ROCTX_ID"];
    has_dispatches(header) || (header.has("Domain") && header.find_any(&columns).is_some())
}

fn run_name(source: &Source) -> Option<String> {
    let name = source.name();
    let rest = BEGINNINGS
        .iter()
        .find_map(|beginning| name.strip_prefix(beginning))?;
    Some(rest.strip_suffix(".csv")?.to_owned())
}

fn recognise(probe: &Probe) -> Option<Claim> {
    match Header::sniff(probe.head, is_known) {
        Some(header) if has_dispatches(&header) && header.names().len() <= 3 => Some(
            Claim::NoEvents("only lists dispatches, with neither times nor counters"),
        ),
        Some(_) => Some(run_name(probe.source).map_or(Claim::Alone, Claim::Group)),
        None => printed::is_in(probe.head).then_some(Claim::Alone),
    }
}

fn open(files: &[Source], context: &Context) -> Result<Readers> {
    let pid = files.first().and_then(run_name);
    let mut run = RunTables::new(pid.and_then(|name| name.parse().ok()).unwrap_or(0), context);
    let mut traces = Vec::new();
    for source in files {
        match Header::sniff(&source.head()?, is_known) {
            None => printed::read(source, &mut run, context)?,
            Some(header) if has_dispatches(&header) => {
                let table = Table::open(source.path(), source.open()?, is_known)?;
                if header.has("Counter_Name") {
                    dispatches::read_counters(table, &mut run)?;
                } else {
                    dispatches::read_wide(table, &mut run)?;
                }
            }
            Some(_) => traces.push(source),
        }
    }
    for source in traces {
        read_trace(source, &mut run, context)?;
    }
    run.into_readers()
}

fn read_trace(source: &Source, run: &mut RunTables, context: &Context) -> Result<()> {
    let mut table = Table::open(source.path(), source.open()?, is_known)?;
    let header = table.header();
    let domain = table.require("Domain")?;
    let name = header.find_any(&["Function", "Operation", "Message"]);
    let kernel = header.find("Kernel_Name");
    let id = header.find_any(&["Correlation_ID", "ROCTX_ID"]);
    let either = |names| {
        header
            .find_any(names)
            .map_or_else(|| table.require(names[0]), Ok)
    };
    let start = either(&["Start_Timestamp", "Timestamp"])?;
    let end = either(&["End_Timestamp", "Stop_Timestamp", "Timestamp"])?;
    if let Some(column) = kernel.or(name) {
        table.free_text(column);
    }
    let mut tracer = Tracer::default();
    table.for_each(context, |row| {
        let [name, kernel] =
            [name, kernel].map(|column| column.map(|column| row.text(column)).unwrap_or_default());
        let record = TracedEvent {
            domain: Domain::parse(&row.text(domain)).map_err(|cause| row.error(cause))?,
            name: &name,
            kernel: &kernel,
            id: row.integer_or_zero(id)?,
            span: Span::new(row.integer(start)?, row.integer(end)?),
        };
        tracer.add(record)
    })?;
    tracer.finish(source.path(), run, context)
}
