//! Lays a trace out for a timeline viewer: tracks, arrows and counters. The Perfetto and Chrome
//! writers only spell this out.

mod details;
mod lanes;
mod series;

use std::collections::BTreeMap;

pub(super) use details::Detail;
use rustc_hash::{FxHashMap, FxHashSet};
pub(super) use series::Series;

use super::Options;
use hsaprof_trace::{AgentIndex, Context, Process, Span, Trace};

/// Made-up pids and tids start here, above any of Linux's.
const FIRST_MADE_UP_ID: u32 = 1 << 23;

/// One process.
pub(super) struct Timeline<'a> {
    process: &'a Process,
    options: &'a Options,
    /// The real one, unless another process has it too.
    pub(super) pid: u32,
    pub(super) title: String,
    /// Those with the sources of arrows come first.
    pub(super) tracks: Vec<Track>,
    /// The position of a call among the regions, and the id of an arrow from it. Sorted.
    arrows: Vec<(usize, u64)>,
}

pub(super) struct Track {
    /// No other track of the trace has it.
    pub(super) tid: u32,
    /// Whether it holds the calls of the thread with that id.
    pub(super) is_thread: bool,
    pub(super) name: String,
    /// Sorted by start, outermost first. Any two nest or are apart.
    pub(super) slices: Vec<Slice>,
}

#[derive(Clone, Copy)]
pub(super) struct Slice {
    pub(super) span: Span,
    pub(super) item: Item,
    /// The id of the arrow that points at it.
    pub(super) arrow: Option<u64>,
}

/// A position in a list of the process.
#[derive(Clone, Copy)]
pub(super) enum Item {
    Dispatch(usize),
    Region(usize),
    Copy(usize),
    Allocation(usize),
}

/// Slices that share a track, or lanes of it if they overlap.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Group {
    Calls { tid: u32 },
    Markers { tid: u32 },
    Allocations { tid: u32 },
    Queue { agent: Option<u32>, id: u64 },
    Copies,
}

/// What must differ between processes, since viewers merge by it.
#[derive(Default)]
struct Ids {
    pids: FxHashSet<u32>,
    tids: FxHashSet<u32>,
    made_up: u32,
    arrows: u64,
}

/// `slack_ns` is how far the viewer may move a time.
pub(super) fn timelines<'a>(
    trace: &'a Trace,
    options: &'a Options,
    slack_ns: u64,
    context: &Context,
) -> impl Iterator<Item = Timeline<'a>> + use<'a> {
    let processes = || trace.processes.iter();
    let dispatches = processes().flat_map(|it| &it.dispatches);
    let untimed = dispatches.filter(|it| it.span.is_none()).count();
    let spans = || processes().flat_map(Process::spans);
    let backwards = spans().filter(|it| it.end_ns < it.start_ns).count();
    for (count, what) in [
        (
            untimed,
            "dispatches that have no times, or never finished, are not in the timeline",
        ),
        (
            backwards,
            "records that end before they start take no time in the timeline",
        ),
    ] {
        if count > 0 {
            context.note(format!("{what}: {count}"));
        }
    }
    context.begin("writing the timeline", spans().count() as u64);
    let mut ids = Ids::default();
    processes().map(move |process| Timeline::new(process, options, slack_ns, &mut ids))
}

impl<'a> Timeline<'a> {
    fn new(process: &'a Process, options: &'a Options, slack_ns: u64, ids: &mut Ids) -> Self {
        let is_real = is_usable(process.pid) && ids.pids.insert(process.pid);
        let mut timeline = Self {
            process,
            options,
            pid: if is_real { process.pid } else { ids.make_up() },
            title: title(process),
            tracks: Vec::new(),
            arrows: Vec::new(),
        };
        for (group, slices) in timeline.groups(ids) {
            let may_nest = matches!(group, Group::Calls { .. } | Group::Markers { .. });
            let name = timeline.name_of(group);
            for (lane, slices) in lanes::spread(slices, may_nest, slack_ns)
                .into_iter()
                .enumerate()
            {
                let thread = match group {
                    Group::Calls { tid } if lane == 0 && is_real => Some(tid),
                    _ => None,
                };
                let thread = thread.filter(|&tid| is_usable(tid) && ids.tids.insert(tid));
                timeline.tracks.push(Track {
                    tid: thread.unwrap_or_else(|| ids.make_up()),
                    is_thread: thread.is_some(),
                    name: match lane {
                        0 => name.clone(),
                        _ => format!("{name}, lane {}", lane + 1),
                    },
                    slices,
                });
            }
        }
        timeline.arrows.sort_unstable();
        timeline
    }

    /// Also finds the arrows.
    fn groups(&mut self, ids: &mut Ids) -> BTreeMap<Group, Vec<Slice>> {
        let process = self.process;
        let regions = process.regions.iter().enumerate().rev();
        let calls = regions.filter(|(_, it)| it.correlation_id != 0 && !process.is_marker(it));
        let calls: FxHashMap<_, _> = calls.map(|(at, it)| (it.correlation_id, at)).collect();
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        let mut add = |group, item, span: Span, correlation_id| {
            // Viewers cannot draw an arrow that goes back in time.
            let call = calls.get(&correlation_id);
            let call = call.filter(|&&it| process.regions[it].span.start_ns <= span.start_ns);
            let arrow = call.map(|&call| {
                ids.arrows += 1;
                self.arrows.push((call, ids.arrows));
                ids.arrows
            });
            let span = Span::new(span.start_ns, span.end_ns.max(span.start_ns));
            groups
                .entry(group)
                .or_default()
                .push(Slice { span, item, arrow });
        };
        for (at, region) in process.regions.iter().enumerate() {
            let tid = region.thread_id;
            let group = match process.is_marker(region) {
                true => Group::Markers { tid },
                false => Group::Calls { tid },
            };
            add(group, Item::Region(at), region.span, 0);
        }
        for (at, it) in process.allocations.iter().enumerate() {
            let group = Group::Allocations { tid: it.thread_id };
            add(group, Item::Allocation(at), it.span, 0);
        }
        for (at, it) in process.dispatches.iter().enumerate() {
            let (agent, id) = (it.agent, it.queue_id);
            if let Some(span) = it.span {
                add(
                    Group::Queue { agent, id },
                    Item::Dispatch(at),
                    span,
                    it.correlation_id,
                );
            }
        }
        for (at, it) in process.copies.iter().enumerate() {
            add(Group::Copies, Item::Copy(at), it.span, it.correlation_id);
        }
        groups
    }

    fn name_of(&self, group: Group) -> String {
        let thread = |tid| match self.process.thread_names.get(&tid) {
            Some(name) if !name.is_empty() => name.clone(),
            _ => format!("Thread {tid}"),
        };
        match group {
            Group::Calls { tid } => thread(tid),
            Group::Markers { tid } => format!("Thread {tid} markers"),
            Group::Allocations { tid } => format!("Thread {tid} memory"),
            Group::Queue { agent, id } => {
                let agent = agent_label(self.process, agent, self.options.agent_index);
                format!("{agent} queue {id}")
            }
            Group::Copies => "Copies".into(),
        }
    }

    /// The ids of the arrows that start at `item`.
    pub(super) fn arrows_from(&self, item: Item) -> impl Iterator<Item = u64> {
        let (call, arrows) = match item {
            Item::Region(call) => (call, &self.arrows[..]),
            _ => (0, &[][..]),
        };
        let rest = &arrows[arrows.partition_point(|arrow| arrow.0 < call)..];
        (rest.iter().take_while(move |arrow| arrow.0 == call)).map(|arrow| arrow.1)
    }

    pub(super) fn series(&self) -> impl Iterator<Item = Series> {
        series::of(self.process, self.options.agent_index)
    }
}

impl Ids {
    fn make_up(&mut self) -> u32 {
        self.made_up += 1;
        FIRST_MADE_UP_ID + self.made_up
    }
}

fn is_usable(id: u32) -> bool {
    (1..FIRST_MADE_UP_ID).contains(&id)
}

fn title(process: &Process) -> String {
    let program = process.command.split_whitespace().next();
    let program = program.and_then(|it| it.rsplit('/').next());
    let parts = [
        program.map(String::from),
        process.rank.map(|rank| format!("rank {rank}")),
        (process.pid != 0).then(|| format!("pid {}", process.pid)),
        (!process.hostname.is_empty()).then(|| format!("on {}", process.hostname)),
        process.is_simulated().then(|| "(simulated GPU)".into()),
    ];
    let title = Vec::from_iter(parts.into_iter().flatten()).join(" ");
    if title.is_empty() {
        "Process".into()
    } else {
        title
    }
}

fn agent_label(process: &Process, agent: Option<u32>, index: AgentIndex) -> String {
    (process.agent(agent)).map_or("GPU".into(), |agent| agent.label(index))
}
