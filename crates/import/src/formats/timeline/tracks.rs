//! The slices of rocprofv3's timelines and of hsaprof's. A slice's category says what it is, and
//! the name of its track says where it ran, unless its details do.

use hsaprof_model::{
    Agent, AgentKind, Allocation, AllocationKind, AllocationLevel, Catalog, Context, CounterValue,
    Dispatch, Kernel, MemoryCopy, Outcome, Process, Record, Region, RegionKind, Result, Scope,
    Span,
};
use indexmap::IndexMap;
use rustc_hash::FxHashMap;

use super::details::{Details, Value, first_number};
use super::json::{self, Item};
use crate::formats::rocprofiler_sdk::{MARKER, call_category};
use crate::reader::{Emitter, Readers};
use crate::rocpd_schema::PAUSE;
use crate::source::Source;

const CORRELATION: &[&str] = &["correlation_id", "corr_id"];
const STREAM: &[&str] = &["stream", "stream_ID", "stream_id"];

pub(super) fn is_own_category(category: &str) -> bool {
    let is_capitals = category
        .bytes()
        .all(|byte| byte.is_ascii_uppercase() || byte == b'_');
    let known = [
        "KERNEL_DISPATCH",
        "MEMORY_COPY",
        "MEMORY_ALLOCATION",
        PAUSE.0,
    ];
    known.contains(&category)
        || (is_capitals && category.contains("_API"))
        || RegionKind::of_category(category) != RegionKind::Call
}

pub(super) fn read_json(source: &Source, context: &Context) -> Result<Readers> {
    let mut timeline = Timeline::default();
    let mut tracks = FxHashMap::<(u32, u32), Track>::default();
    let is_damaged = json::read(source, context, |item| {
        let (Item::Label(event) | Item::Slice(event, _)) = &item else {
            return Ok(());
        };
        let (pid, thread_id) = (event.pid(), event.tid());
        let new = || Track {
            process: pid.into(),
            thread_id,
            ..Track::default()
        };
        let track = tracks.entry((pid, thread_id)).or_insert_with(new);
        if let Item::Slice(_, span) = item {
            let slice = Slice {
                category: &event.cat,
                name: &event.name,
                span,
                details: &event.args,
            };
            timeline.add(track, &slice)?;
        } else if event.is_label("process_name") {
            timeline.describe_process(pid.into(), pid, &event.args.text("name"), "");
        } else if event.is_label("thread_name") {
            track.read_name(&event.args.text("name"));
        }
        Ok(())
    })?;
    timeline.finish(is_damaged)
}

#[derive(Default)]
pub(super) struct Track {
    /// Tells its process from the others of the file.
    pub(super) process: u64,
    pub(super) thread_id: u32,
    agent: Option<u32>,
    queue_id: Option<u64>,
    stream_id: Option<u64>,
}

impl Track {
    /// Such as `Agent 2 queue 0, lane 2`, `Thread 71 markers` or `COMPUTE AGENT [1] QUEUE [0] (GPU)`.
    pub(super) fn read_name(&mut self, name: &str) {
        let lower = name.to_ascii_lowercase();
        let words: Vec<&str> = lower
            .split(|c: char| !c.is_alphanumeric())
            .filter(|word| !word.is_empty())
            .collect();
        for pair in words.windows(2) {
            match pair[0] {
                "agent" | "gpu" => self.agent = pair[1].parse().ok().or(self.agent),
                "queue" => self.queue_id = pair[1].parse().ok(),
                "stream" => self.stream_id = pair[1].parse().ok(),
                _ => {}
            }
        }
        if let Some(id) = name.strip_prefix("Thread ").and_then(first_number) {
            self.thread_id = id;
        }
    }
}

pub(super) struct Slice<'a> {
    pub(super) category: &'a str,
    pub(super) name: &'a str,
    pub(super) span: Span,
    pub(super) details: &'a Details<'a>,
}

#[derive(Default)]
pub(super) struct Timeline {
    processes: IndexMap<u64, ProcessState>,
}

struct ProcessState {
    out: Emitter<'static>,
    is_simulated: bool,
    has_records: bool,
    dispatches: u64,
}

impl Default for ProcessState {
    fn default() -> Self {
        let out = Emitter::spool(Process::default(), &Context::default());
        Self {
            out,
            is_simulated: false,
            has_records: false,
            dispatches: 0,
        }
    }
}

impl Timeline {
    /// hsaprof's `title` is such as `app rank 1 pid 7 on host (simulated GPU)`, with any part left out.
    pub(super) fn describe_process(&mut self, key: u64, pid: u32, title: &str, command: &str) {
        let state = self.processes.entry(key).or_default();
        let words: Vec<&str> = title.split(' ').collect();
        let after = |word| {
            words
                .windows(2)
                .rfind(|pair| pair[0] == word)
                .map(|pair| pair[1])
        };
        let process = &mut state.out.catalog.process;
        // A pid that is in the title is the real one, where two processes of a file had the same.
        process.pid = after("pid").and_then(first_number).unwrap_or(pid);
        process.rank = after("rank").and_then(first_number);
        process.hostname = after("on").unwrap_or_default().into();
        let names_program = !["rank", "pid", "on", "(simulated", "Process"].contains(&words[0]);
        process.command = if command.is_empty() && names_program {
            words[0]
        } else {
            command
        }
        .into();
        state.is_simulated = title.ends_with("(simulated GPU)");
    }

    pub(super) fn add(&mut self, track: &Track, slice: &Slice) -> Result<()> {
        let state = self.processes.entry(track.process).or_default();
        let catalog = &mut state.out.catalog;
        let category = slice
            .category
            .strip_prefix("rocm_")
            .unwrap_or(slice.category);
        let record: Record = match category.to_ascii_uppercase().as_str() {
            "KERNEL_DISPATCH" => {
                state.dispatches += 1;
                dispatch(slice, track, state.dispatches, catalog).into()
            }
            "MEMORY_COPY" => copy(slice, track, catalog).into(),
            "MEMORY_ALLOCATION" => allocation(slice, track).into(),
            _ if (category, slice.name) == PAUSE => Record::Pause(slice.span),
            "HIP_API" | "HSA_API" => {
                region(slice, track, call_category(slice.name), catalog).into()
            }
            "MARKER_API" => region(slice, track, MARKER, catalog).into(),
            category if is_own_category(category) => region(slice, track, category, catalog).into(),
            _ => return Ok(()),
        };
        state.has_records = true;
        state.out.push(record)
    }

    pub(super) fn finish(self, is_damaged: bool) -> Result<Readers> {
        let finish = |mut state: ProcessState| {
            let agents = &mut state.out.catalog.agents;
            if state.is_simulated && agents.is_empty() {
                agents.push(Agent::default());
            }
            for gpu in agents
                .iter_mut()
                .filter(|agent| state.is_simulated && agent.kind == AgentKind::Gpu)
            {
                gpu.product_name = "Simulated GPU".into();
            }
            Ok(state.out.into_reader(Outcome {
                is_damaged,
                ..Outcome::default()
            })? as _)
        };
        self.processes
            .into_values()
            .filter(|state| state.has_records)
            .map(finish)
            .collect()
    }
}

fn thread_id(slice: &Slice, track: &Track) -> u32 {
    slice.details.integer(&["tid"]).unwrap_or(track.thread_id)
}

/// rocprofv3 writes `4`, and later `Agent-4` or `GPU-0`.
fn named_agent(slice: &Slice, key: &str) -> Option<u32> {
    first_number(&slice.details.get(key)?.text())
}

fn dispatch(slice: &Slice, track: &Track, position: u64, catalog: &mut Catalog) -> Dispatch {
    let details = slice.details;
    // With `--kernel-rename`, hsaprof names the slice after the range.
    let (name, range) = match details.get("kernel") {
        Some(kernel) => (kernel.text(), slice.name.into()),
        None => (slice.name.into(), details.text("range")),
    };
    let kernel = Kernel {
        id: details.integer(&["kernel_id"]).unwrap_or(0),
        name: catalog.strings.intern(&name),
        arch_vgprs: details.integer(&["arch_vgprs", "VGPR_Count"]),
        accum_vgprs: details.integer(&["accum_vgprs", "Accum_VGPR_Count"]),
        sgprs: details.integer(&["sgprs", "SGPR_Count"]),
        ..Kernel::default()
    };
    let scope = (!range.is_empty()).then(|| {
        let name = crate::range_names::intern(catalog, &range);
        catalog.scopes.intern(Scope {
            name,
            ..Scope::default()
        })
    });
    // rocprofv3's only reals are counters.
    let mut counters: Vec<_> = details
        .0
        .iter()
        .filter_map(|(name, value)| match value {
            Value::Real(value) => Some(CounterValue::new(catalog.counter_named(name), *value)),
            _ => None,
        })
        .collect();
    counters.sort_by_key(|counted| counted.counter);
    counters.dedup_by_key(|counted| counted.counter);
    let queued_ns = details.integer::<u64>(&["queued_ns"]);
    Dispatch {
        id: details.integer(&["dispatch_id"]).unwrap_or(position),
        kernel: catalog.add_kernel(kernel),
        agent: named_agent(slice, "agent")
            .or(track.agent)
            .and_then(|node| super::agent(catalog, node)),
        queue_id: details.integer(&["queue"]).or(track.queue_id).unwrap_or(0),
        stream_id: details.integer(STREAM).or(track.stream_id),
        graph_id: details.integer(&["graph"]),
        graph_node: details.integer(&["graph_node"]),
        thread_id: details.integer(&["tid"]).unwrap_or(0),
        correlation_id: details.integer(CORRELATION).unwrap_or(0),
        span: Some(slice.span),
        submit_ns: queued_ns.map_or(0, |queued| slice.span.start_ns.saturating_sub(queued)),
        grid_size: details
            .integer(&["grid_size"])
            .map_or([0; 3], |items| [items, 1, 1]),
        workgroup_size: details
            .integer(&["workgroup_size"])
            .map_or([0; 3], |items| [items, 1, 1]),
        lds_size: details.integer(&["lds_bytes", "LDS_Block_Size", "group_segment_size"]),
        scratch_size: details.integer(&["scratch_bytes", "Scratch_Size", "private_segment_size"]),
        scope,
        counters,
        ..Dispatch::default()
    }
}

fn copy(slice: &Slice, track: &Track, catalog: &mut Catalog) -> MemoryCopy {
    let details = slice.details;
    let direction = slice.name.replace('_', "").to_ascii_lowercase();
    // Only GPUs are listed, since CPUs may have the same numbers.
    let mut gpu = |key, host_word| {
        let node = named_agent(slice, key)
            .or(track.agent)
            .filter(|_| !direction.contains(host_word))?;
        super::agent(catalog, node)
    };
    MemoryCopy {
        source_agent: gpu("src_agent", "hostto"),
        destination_agent: gpu("dst_agent", "tohost"),
        name: catalog.strings.intern(slice.name),
        bytes: details.integer(&["bytes", "copy_bytes"]),
        stream_id: details.integer(STREAM).or(track.stream_id),
        graph_id: details.integer(&["graph"]),
        graph_node: details.integer(&["graph_node"]),
        thread_id: details.integer(&["tid"]).unwrap_or(0),
        correlation_id: details.integer(CORRELATION).unwrap_or(0),
        span: slice.span,
        ..MemoryCopy::default()
    }
}

fn allocation(slice: &Slice, track: &Track) -> Allocation {
    use AllocationKind::{Free, Reallocate, Reclaim};
    let (details, level) = (slice.details, slice.details.text("level"));
    let levels = [AllocationLevel::Virtual, AllocationLevel::Scratch];
    Allocation {
        kind: [Free, Reallocate, Reclaim]
            .into_iter()
            .find(|kind| kind.name() == slice.name)
            .unwrap_or_default(),
        level: levels
            .into_iter()
            .find(|known| known.name() == level)
            .unwrap_or_default(),
        address: details.integer(&["address"]).unwrap_or(0),
        bytes: details.integer(&["bytes"]).unwrap_or(0),
        thread_id: thread_id(slice, track),
        correlation_id: details.integer(CORRELATION).unwrap_or(0),
        span: slice.span,
        ..Allocation::default()
    }
}

fn region(slice: &Slice, track: &Track, category: &str, catalog: &mut Catalog) -> Region {
    let (details, kind) = (slice.details, RegionKind::of_category(category));
    let (name, message) = if kind == RegionKind::Marker {
        ("", slice.name)
    } else {
        (slice.name, "")
    };
    Region {
        stack: None,
        kind,
        category: catalog.strings.intern(category),
        name: catalog.strings.intern(name),
        message: message.into(),
        arguments: details.text("arguments").into(),
        thread_id: thread_id(slice, track),
        correlation_id: details.integer(CORRELATION).unwrap_or(0),
        parent_correlation_id: details.integer(&["ancestor_id"]).unwrap_or(0),
        span: slice.span,
        unfinished: details.get("unfinished").is_some(),
        result: details.integer(&["result"]),
        // rocprofv3 gives every call a stream, and 0 if it has none.
        stream_id: details.integer(&["stream"]),
        bytes: details.integer(&["bytes"]),
        graph_id: details.integer(&["graph"]),
    }
}
