//! Our own captures.

use std::collections::BTreeMap;
use std::path::Path;

use hsaprof_capture::tracing::Event;
use hsaprof_capture::{self as capture, Catalog, State, names};
use serde_json::{Value, json};

use super::capture_events::{self, Events};
use super::counted::Counted;
use super::{Claim, Probe, Reader};
use crate::source::Source;
use crate::{
    Agent, AgentKind, CodeObject, Context, Dispatch, Error, Kernel, Place, Process, Result, Span,
};

pub(super) const READER: Reader = Reader {
    name: "hsaprof capture",
    recognise,
    read,
};

/// A file with our extension is claimed whatever it holds, so that its fault gets named.
fn recognise(probe: &Probe) -> Option<Claim> {
    let has_magic = probe.head.starts_with(&capture::file_header()[..8]);
    let name = probe.source.name();
    let is_named_so = Path::new(&name).extension() == Some(capture::EXTENSION.as_ref());
    (has_magic || is_named_so).then_some(Claim::Alone)
}

/// A capture, ready to be streamed.
#[derive(Clone)]
pub struct Capture {
    pub(super) source: Source,
    /// `None` if the file was cut before the end of its first record.
    pub(super) process: Option<capture::Process>,
    /// The same process in the later passes of a counter run.
    pub(super) later: Vec<Capture>,
}

impl Capture {
    pub(super) fn new(source: &Source) -> Result<Self> {
        let source = source.unpacked()?;
        let process = capture::read_process(source.on_disk()).map_err(renamed(&source))?;
        Ok(Self {
            source,
            process,
            later: Vec::new(),
        })
    }

    /// As the user gave it.
    pub fn path(&self) -> &Path {
        self.source.path()
    }

    /// The process's id, unless the file was cut before that.
    pub fn pid(&self) -> Option<u32> {
        self.process.as_ref().map(|it| it.pid)
    }

    /// Passes each dispatch to `visit`, with the counters of all passes. Without later passes that
    /// takes constant memory.
    pub fn stream(
        &self,
        visit: impl FnMut(&Catalog, &capture::Dispatch),
    ) -> Result<capture::Capture> {
        self.stream_traced(visit, |_, _| {})
    }

    /// Also passes each event of tracing to `visit_event`.
    pub fn stream_traced(
        &self,
        visit: impl FnMut(&Catalog, &capture::Dispatch),
        visit_event: impl FnMut(&Catalog, &Event),
    ) -> Result<capture::Capture> {
        match self.later.is_empty() {
            true => self.stream_alone(visit, visit_event),
            false => super::passes::stream(self, visit, visit_event),
        }
    }

    pub(super) fn stream_alone(
        &self,
        visit: impl FnMut(&Catalog, &capture::Dispatch),
        visit_event: impl FnMut(&Catalog, &Event),
    ) -> Result<capture::Capture> {
        capture::read_traced(self.source.on_disk(), visit, visit_event)
            .map_err(renamed(&self.source))
    }
}

/// The error is about the file on disk, which may be a temporary one.
fn renamed(source: &Source) -> impl Fn(capture::Error) -> Error {
    move |error| {
        let (text, start) = (
            error.to_string(),
            format!("{}: ", source.on_disk().display()),
        );
        Error::file(source.path(), text.strip_prefix(&start).unwrap_or(&text))
    }
}

fn read(files: &[Source], context: &Context) -> Result<Vec<Process>> {
    Ok(vec![read_joined(&Capture::new(&files[0])?, context)?])
}

pub(super) fn read_joined(input: &Capture, context: &Context) -> Result<Process> {
    let (mut dispatches, mut counted, mut events) =
        (Vec::new(), Counted::default(), Events::default());
    // Until the catalog is whole, `kernel` holds the capture's id.
    let add_dispatch = |catalog: &Catalog, it: &capture::Dispatch| {
        dispatches.push(dispatch(it));
        counted.add(catalog, it);
    };
    let capture = input.stream_traced(add_dispatch, |catalog, event| events.add(catalog, event))?;
    let (mut process, labels) = events.into_process();
    process.dispatches = dispatches;
    process.dispatches.sort_by_key(|dispatch| dispatch.id);
    counted.move_into(&mut process, &capture.catalog.process.run_id);
    warn(&capture, input.path(), context);

    let catalog = &capture.catalog;
    process.hostname = catalog.process.hostname.clone();
    (process.pid, process.parent_pid) = (catalog.process.pid, catalog.process.parent_pid);
    (process.rank, process.job_size) = (catalog.process.rank, catalog.process.job_size);
    process.job_identity = catalog.process.job_identity;
    process.command = catalog.process.program.clone();
    process.rocm_version = catalog.process.rocm_version.clone();
    process.incomplete = capture.state != State::Closed || capture.damaged;
    process.guid = guid(&catalog.process);
    let ends = process
        .dispatches
        .iter()
        .map(|it| it.complete_ns.max(it.submit_ns));
    let start_ns = catalog.process.start_ns;
    process.lifetime = Span::new(start_ns, ends.fold(start_ns, u64::max));
    process.agents = (0..).zip(catalog.agents.values()).map(agent).collect();
    for object in catalog.code_objects.values() {
        let agent = Some(process.agent_with_node(object.node_id));
        process.code_objects.push(CodeObject {
            id: object.id.into(),
            agent,
            uri: object.uri.clone(),
            load_base: object.load_base,
            load_size: object.load_size,
            load_delta: object.load_delta,
        });
    }

    let agent_of_queue: BTreeMap<u64, u32> = (catalog.queues.values())
        .map(|queue| (queue.id.into(), process.agent_with_node(queue.node_id)))
        .collect();
    let mut kernels = BTreeMap::new();
    let mut dispatches = std::mem::take(&mut process.dispatches);
    for dispatch in &mut dispatches {
        dispatch.agent = agent_of_queue.get(&dispatch.queue_id).copied();
        dispatch.kernel = *(kernels.entry(dispatch.kernel))
            .or_insert_with(|| add_kernel(&mut process, catalog, dispatch.kernel));
    }
    process.dispatches = dispatches;
    capture_events::link(&mut process, labels, catalog);
    let files = [input].into_iter().chain(&input.later);
    context.advance(files.map(|it| it.source.bytes()).sum());
    super::settle(&mut process, input.path(), context);
    Ok(process)
}

/// Empty if the first record is lost.
fn guid(process: &capture::Process) -> String {
    match process.capture_id {
        0 => String::new(),
        id => super::guid::derive(&(id, &process.hostname, process.pid)),
    }
}

fn warn(capture: &capture::Capture, path: &Path, context: &Context) {
    let state = match capture.state {
        State::Running => Some("its process is still running".to_owned()),
        State::Recovered => Some("its process ended without closing it".to_owned()),
        _ => None,
    };
    let counts = [
        (capture.dropped, "were not recorded"),
        (capture.missing(), "are missing from the file"),
    ];
    let counts = (counts.into_iter().filter(|&(count, _)| count > 0))
        .map(|(count, how)| format!("{count} dispatches {how}"));
    for cause in (state.into_iter().chain(counts)).chain(capture.warnings.clone()) {
        context.warn_of_loss(path, Place::Whole, cause);
    }
    for notice in &capture.catalog.notices {
        context.warn(path, Place::Whole, notice);
    }
}

fn dispatch(record: &capture::Dispatch) -> Dispatch {
    let span = (record.duration_ns()).map(|_| Span::new(record.begin_ns, record.end_ns));
    Dispatch {
        id: record.id,
        kernel: record.kernel_id,
        queue_id: record.queue_id.into(),
        thread_id: record.thread_id,
        correlation_id: record.correlation_id,
        span,
        unfinished: span.is_none(),
        submit_ns: record.submit_ns,
        complete_ns: record.complete_ns,
        queue_index: record.queue_index,
        signal: record.signal,
        grid_size: record.grid_size.map(u64::from),
        workgroup_size: record.workgroup_size.map(u32::from),
        lds_size: Some(record.group_segment_size),
        scratch_size: Some(record.private_segment_size),
        ..Dispatch::default()
    }
}

fn add_kernel(process: &mut Process, catalog: &Catalog, id: u32) -> u32 {
    let record = catalog.kernels.get(&id);
    let symbol = record.map_or(names::LOST, |record| &record.symbol);
    let mut kernel = Kernel {
        id: id.into(),
        name: process.strings.intern(&names::display_name(symbol)),
        symbol: process.strings.intern(&String::from_utf8_lossy(symbol)),
        ..Kernel::default()
    };
    if let Some(record) = record {
        let ids = |object: &CodeObject| object.id;
        let object =
            (process.code_objects).binary_search_by_key(&record.code_object_id.into(), ids);
        kernel = Kernel {
            code_object: object.ok().map(|index| index as u32),
            kernel_object: record.kernel_object,
            kernarg_size: record.kernarg_segment_size,
            kernarg_alignment: record.kernarg_segment_alignment,
            lds_size: record.group_segment_size,
            scratch_size: record.private_segment_size,
            sgprs: Some(record.sgprs),
            arch_vgprs: Some(record.arch_vgprs),
            accum_vgprs: Some(record.accum_vgprs),
            wave_size: record.wave_size,
            ..kernel
        };
    }
    process.kernels.push(kernel);
    process.kernels.len() as u32 - 1
}

fn agent((logical_index, record): (u32, &capture::Agent)) -> Agent {
    let (kind, clock) = match record.is_gpu {
        true => (AgentKind::Gpu, "max_engine_clk_fcompute"),
        false => (AgentKind::Cpu, "max_engine_clk_ccompute"),
    };
    let simds = record.compute_units.saturating_mul(record.simds_per_cu);
    let known = [
        ("cu_count", record.compute_units),
        ("simd_per_cu", record.simds_per_cu),
        ("simd_count", simds),
        ("num_shader_banks", record.shader_engines),
        ("simd_arrays_per_engine", record.shader_arrays_per_engine),
        ("max_waves_per_cu", record.max_waves_per_cu),
        ("wave_front_size", record.wave_size),
        ("workgroup_max_size", record.max_workgroup_size),
        ("num_xcc", record.xccs),
        ("device_id", record.device_id),
        ("location_id", record.location_id),
        (clock, record.max_clock_mhz),
    ];
    let known = (known.into_iter().filter(|&(_, value)| value > 0))
        .map(|(key, value)| (key.to_owned(), Value::from(value)));
    Agent {
        kind,
        node_id: record.node_id,
        logical_index,
        type_index: record.type_index,
        name: record.name.clone(),
        product_name: record.product_name.clone(),
        vendor_name: record.vendor_name.clone(),
        model_name: String::new(),
        properties: known
            .chain([("domain".into(), json!(record.pci_domain))])
            .collect(),
        ..Default::default()
    }
}
