//! Puts the slices and counter values of one process on tracks, which it adds as they are needed.

use std::collections::BTreeMap;
use std::io;

use hsaprof_model::{AgentKind, Catalog, Dispatch, MemoryCopy, Record, RegionKind, Span, Text};
use rustc_hash::{FxHashMap, FxHashSet};

use super::lanes::Lanes;
use super::{Slice, Viewer};
use crate::Options;

/// Made-up pids and tids start here, above any of Linux's.
const FIRST_MADE_UP_ID: u32 = 1 << 23;

/// What must differ between processes, since viewers merge by it.
#[derive(Default)]
pub(super) struct Ids {
    pids: FxHashSet<u32>,
    tids: FxHashSet<u32>,
    made_up: u32,
}

impl Ids {
    fn make_up(&mut self) -> u32 {
        self.made_up += 1;
        FIRST_MADE_UP_ID + self.made_up
    }
}

/// Slices that share a track, or lanes of it if they overlap.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Group {
    Calls { tid: u32 },
    Markers { tid: u32 },
    Allocations { tid: u32 },
    Stream { agent: Option<u32>, id: u64 },
    Queue { agent: Option<u32>, id: u64 },
    Copies,
    GraphLaunches,
    Pauses,
}

/// Values that share a counter track.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Series {
    Counter { agent: Option<u32>, counter: u32 },
    Gauge(Text),
}

pub(super) struct Tracks<'a, V> {
    viewer: &'a mut V,
    ids: &'a mut Ids,
    catalog: &'a Catalog,
    options: &'a Options,
    slack_ns: u64,
    /// False if an earlier process has the same one.
    has_own_pid: bool,
    /// With the viewer's number for each lane.
    groups: FxHashMap<Group, (Lanes, Vec<usize>)>,
    track_count: usize,
    /// With the viewer's number, and for a counter when the last of its dispatches ends.
    series: BTreeMap<Series, (usize, Option<u64>)>,
}

impl<'a, V: Viewer> Tracks<'a, V> {
    pub(super) fn new(
        viewer: &'a mut V,
        ids: &'a mut Ids,
        catalog: &'a Catalog,
        options: &'a Options,
        slack_ns: u64,
    ) -> io::Result<Self> {
        let pid = catalog.process.pid;
        let has_own_pid = is_usable(pid) && ids.pids.insert(pid);
        let pid = if has_own_pid { pid } else { ids.make_up() };
        viewer.begin_process(pid, &title(catalog, options))?;
        Ok(Self {
            viewer,
            ids,
            catalog,
            options,
            slack_ns,
            has_own_pid,
            groups: FxHashMap::default(),
            track_count: 0,
            series: BTreeMap::new(),
        })
    }

    /// Records must come by start, outermost first.
    pub(super) fn add(&mut self, slice: &Slice) -> io::Result<()> {
        let group = match slice.record {
            Record::Region(_) if slice.is_on_gpu => Group::GraphLaunches,
            Record::Region(marker) if marker.kind == RegionKind::Marker => Group::Markers {
                tid: marker.thread_id,
            },
            Record::Region(call) => Group::Calls {
                tid: call.thread_id,
            },
            Record::Allocation(allocation) => Group::Allocations {
                tid: allocation.thread_id,
            },
            Record::Dispatch(dispatch) => {
                self.add_counters(dispatch, slice.span)?;
                let agent = dispatch.agent;
                match dispatch.stream_id {
                    Some(id) => Group::Stream { agent, id },
                    None => Group::Queue {
                        agent,
                        id: dispatch.queue_id,
                    },
                }
            }
            Record::MemoryCopy(copy) => match copy.stream_id {
                Some(id) => Group::Stream {
                    agent: self.gpu_of(copy),
                    id,
                },
                None => Group::Copies,
            },
            Record::Pause(_) => Group::Pauses,
            Record::Gauge(gauge) if gauge.value.is_finite() => {
                let (number, _) = *self.series(Series::Gauge(gauge.name))?;
                return self.viewer.point(number, gauge.time_ns, gauge.value);
            }
            _ => return Ok(()),
        };
        let track = self.track(group, slice.span)?;
        self.viewer.slice(track, slice)
    }

    pub(super) fn end(self) -> io::Result<()> {
        for (number, busy_until) in self.series.into_values() {
            if let Some(end_ns) = busy_until {
                self.viewer.point(number, end_ns, 0.0)?;
            }
        }
        self.viewer.end_process()
    }

    /// The GPU whose stream a copy is drawn on.
    fn gpu_of(&self, copy: &MemoryCopy) -> Option<u32> {
        let is_gpu = |index: &u32| self.catalog.agents[*index as usize].kind == AgentKind::Gpu;
        let ends = [copy.source_agent, copy.destination_agent];
        ends.into_iter().flatten().find(is_gpu)
    }

    fn track(&mut self, group: Group, span: Span) -> io::Result<usize> {
        let may_nest = matches!(group, Group::Calls { .. } | Group::Markers { .. });
        let new_group = || (Lanes::new(may_nest, self.slack_ns), Vec::new());
        let (lanes, tracks) = self.groups.entry(group).or_insert_with(new_group);
        let lane = lanes.choose(span);
        if let Some(&track) = tracks.get(lane) {
            return Ok(track);
        }
        tracks.push(self.track_count);
        self.track_count += 1;
        let thread = match group {
            Group::Calls { tid } if lane == 0 && self.has_own_pid => Some(tid),
            _ => None,
        };
        let thread = thread.filter(|&tid| is_usable(tid) && self.ids.tids.insert(tid));
        let name = match lane {
            0 => self.name_of(group),
            _ => format!("{}, lane {}", self.name_of(group), lane + 1),
        };
        let tid = thread.unwrap_or_else(|| self.ids.make_up());
        self.viewer.add_track(tid, thread.is_some(), &name)?;
        Ok(self.track_count - 1)
    }

    fn name_of(&self, group: Group) -> String {
        match group {
            Group::Calls { tid } => match self.catalog.thread_names.get(&tid) {
                Some(name) if !name.is_empty() => name.clone(),
                _ => format!("Thread {tid}"),
            },
            Group::Markers { tid } => format!("Thread {tid} markers"),
            Group::Allocations { tid } => format!("Thread {tid} memory"),
            Group::Stream { agent, id } => format!("{} stream {id}", self.agent_label(agent)),
            Group::Queue { agent, id } => format!("{} queue {id}", self.agent_label(agent)),
            Group::Copies => "Copies".into(),
            Group::GraphLaunches => "Graph launches".into(),
            Group::Pauses => "Pauses".into(),
        }
    }

    fn agent_label(&self, agent: Option<u32>) -> String {
        let agent = self.catalog.agent(agent);
        agent.map_or("GPU".into(), |agent| agent.label(self.options.agent_index))
    }

    /// A counter has each value from the start of its dispatch, and 0 while none runs.
    fn add_counters(&mut self, dispatch: &Dispatch, span: Span) -> io::Result<()> {
        for counted in dispatch
            .counters
            .iter()
            .filter(|counted| counted.value.is_finite())
        {
            let (agent, counter) = (dispatch.agent, counted.counter);
            let state = self.series(Series::Counter { agent, counter })?;
            let (number, busy_until) = *state;
            state.1 = busy_until.max(Some(span.end_ns));
            if let Some(end_ns) = busy_until.filter(|&end_ns| end_ns < span.start_ns) {
                self.viewer.point(number, end_ns, 0.0)?;
            }
            self.viewer.point(number, span.start_ns, counted.value)?;
        }
        Ok(())
    }

    fn series(&mut self, series: Series) -> io::Result<&mut (usize, Option<u64>)> {
        if !self.series.contains_key(&series) {
            let name = match series {
                Series::Counter { agent, counter } => {
                    let counter = &self.catalog.counters[counter as usize];
                    format!("{} {}", self.agent_label(agent), counter.name)
                }
                Series::Gauge(name) => self.catalog.strings[name].into(),
            };
            self.viewer.add_counter(&name)?;
        }
        let next = self.series.len();
        Ok(self.series.entry(series).or_insert((next, None)))
    }
}

fn is_usable(id: u32) -> bool {
    (1..FIRST_MADE_UP_ID).contains(&id)
}

fn title(catalog: &Catalog, options: &Options) -> String {
    let process = &catalog.process;
    let program = process.command.split_whitespace().next();
    let program = program.and_then(|path| path.rsplit('/').next());
    let parts = [
        program.map(String::from),
        options.rank_of(process).map(|rank| format!("rank {rank}")),
        (process.pid != 0).then(|| format!("pid {}", process.pid)),
        (!process.hostname.is_empty()).then(|| format!("on {}", process.hostname)),
        catalog.is_simulated().then(|| "(simulated GPU)".into()),
    ];
    let parts: Vec<_> = parts.into_iter().flatten().collect();
    if parts.is_empty() {
        "Process".into()
    } else {
        parts.join(" ")
    }
}
