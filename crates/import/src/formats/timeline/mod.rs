//! Traces that were written for a timeline viewer, as Chrome's JSON or Perfetto's protobuf.
//!
//! `json` and `perfetto` read the two notations. What a slice means depends on who wrote it: `torch`
//! for torch.profiler, `v1` for rocprof v1, and `tracks` for rocprofv3 and hsaprof.

mod details;
mod json;
mod perfetto;
mod proto;
mod torch;
mod tracks;
mod v1;

use hsaprof_model::{Catalog, Error, Result};

use crate::reader::{Claim, Format, Probe, Readers};
use crate::source::Source;
use json::{Event, Flow};

pub(crate) const TORCH: Format = Format {
    name: "torch.profiler trace",
    recognise: |probe| claim_json(probe, Dialect::Torch),
    open: |files, _| Ok(vec![Box::new(torch::Trace::open(&files[0])?)]),
};

pub(crate) const ROCPROF_V1: Format = Format {
    name: "rocprof v1 Chrome trace",
    recognise: |probe| claim_json(probe, Dialect::RocprofV1),
    open: |files, context| v1::read(&files[0], context),
};

pub(crate) const OWN_JSON: Format = Format {
    name: "hsaprof Chrome trace",
    recognise: |probe| claim_json(probe, Dialect::Own),
    open: |files, context| at_least_one(tracks::read_json(&files[0], context)?, &files[0]),
};

pub(crate) const PERFETTO: Format = Format {
    name: "Perfetto trace",
    recognise: |probe| perfetto::is_trace(probe.head).then_some(Claim::Alone),
    open: |files, context| at_least_one(perfetto::read(&files[0], context)?, &files[0]),
};

/// Who wrote a Chrome trace.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Dialect {
    Torch,
    RocprofV1,
    Own,
}

/// By the first slice that tells. A fault of the file is for its reader to name.
fn claim_json(probe: &Probe, wanted: Dialect) -> Option<Claim> {
    let (mut dialect, mut describes_devices) = (None, false);
    let _ = json::scan(probe.head, |part| {
        match part {
            json::Part::Event(event) => dialect = dialect_of(&event),
            json::Part::Member(name, _) => describes_devices |= name == torch::DEVICES,
        }
        Ok(if dialect.is_some() {
            Flow::Stop
        } else {
            Flow::Continue
        })
    });
    (dialect.or(describes_devices.then_some(Dialect::Torch)) == Some(wanted))
        .then_some(Claim::Alone)
}

fn dialect_of(event: &Event) -> Option<Dialect> {
    if !event.is_slice() {
        None
    } else if event.args.get("BeginNs").is_some() {
        Some(Dialect::RocprofV1)
    } else if torch::is_category(&event.cat) {
        Some(Dialect::Torch)
    } else {
        tracks::is_own_category(&event.cat).then_some(Dialect::Own)
    }
}

fn at_least_one(readers: Readers, source: &Source) -> Result<Readers> {
    if readers.is_empty() {
        let cause = "a timeline without the kernels, copies or calls of rocprofv3 or hsaprof";
        return Err(Error::file(source.path(), cause));
    }
    Ok(readers)
}

/// `None` for one more GPU than any machine has. Each look-up searches the list.
fn agent(catalog: &mut Catalog, node: u32) -> Option<u32> {
    let is_known = || catalog.agents.iter().any(|agent| agent.node_id == node);
    (catalog.agents.len() < 1024 || is_known()).then(|| catalog.agent_with_node(node))
}
