//! The timeline: a track for each queue, for the copies, and for each thread.

use std::collections::BTreeMap;

use hsaprof_trace::{AgentIndex, Process, Span, Text, Trace};
use rustc_hash::FxHashMap;
use serde_json::{Value, json};

use super::kernels::Table;
use super::lanes::{self, Slice};
use super::{LONGEST_LABEL, NameBudget};
use crate::findings::Finding;
use crate::short_names::cut;
use crate::text::duration;

const MOST_BYTES: usize = 11_000_000;
const MOST_LANES: usize = 300;
const MOST_LABELS: usize = 10_000;
const LABEL_BYTES: usize = 400_000;

pub(super) struct Timeline<'a> {
    /// `null` if nothing has a time.
    pub json: Value,
    /// Each process with times, and what its clock says at the timeline's 0.
    origins: Vec<(&'a Process, Span, u64)>,
}

/// In the order in which they are shown.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Key {
    Queue { agent: Option<u32>, queue: u64 },
    Copies,
    Thread { id: u32, has_calls: bool },
}

struct Track {
    group: String,
    name: String,
    kind: &'static str,
    lanes: Vec<Vec<Slice>>,
}

/// The names of everything but the kernels of the table.
struct Labels {
    first: u32,
    numbers: FxHashMap<String, u32>,
    list: Vec<String>,
}

impl Labels {
    fn number(&mut self, name: &str) -> u32 {
        let mut name = cut(name, LONGEST_LABEL);
        if self.list.len() >= MOST_LABELS && !self.numbers.contains_key(&name) {
            name = "(one of many further names)".into();
        }
        *self.numbers.entry(name).or_insert_with_key(|name| {
            self.list.push(name.clone());
            self.first + self.list.len() as u32 - 1
        })
    }
}

impl<'a> Timeline<'a> {
    pub fn new(trace: &'a Trace, kernels: &Table, limits: &mut Vec<String>) -> Self {
        let origins = origins(trace, limits);
        let mut labels = Labels {
            first: kernels.len() as u32,
            numbers: FxHashMap::default(),
            list: Vec::new(),
        };
        let (mut tracks, mut left_out) = (Vec::new(), 0);
        for &(process, _, origin_ns) in &origins {
            for (key, slices) in slices(process, origin_ns, kernels, &mut labels) {
                let (lanes, too_deep) = lanes::pack(slices);
                let (kind, name) = describe(key, process);
                let group = group(process, origins.len());
                left_out += too_deep;
                tracks.push(Track {
                    group,
                    name,
                    kind,
                    lanes,
                });
            }
        }
        left_out += keep_lanes(&mut tracks);
        if left_out > 0 {
            limits.push(format!(
                "The timeline has no lane left for {left_out} events. `hsaprof convert -f pftrace` \
                 writes them all."
            ));
        }
        let ends = (tracks.iter().flat_map(|it| &it.lanes)).filter_map(|lane| lane.last());
        let json = ends.map(|it| it.span.end_ns).max().map(|length_ns| {
            let budget = NameBudget::new(labels.list.iter().map(String::as_str), LABEL_BYTES);
            let labels = Vec::from_iter(labels.list.iter().map(|it| budget.fit(it, limits)));
            let tracks = encode(&tracks, length_ns, limits);
            json!({"length": length_ns, "labels": labels, "tracks": tracks})
        });
        Self {
            json: json!(json),
            origins,
        }
    }

    /// On the timeline's clock.
    pub fn example_of(&self, finding: &Finding) -> Option<[u64; 2]> {
        let example = finding.example_ns?;
        let (_, _, origin_ns) = self.origins.iter().find(|(process, extent, _)| {
            (process.pid, &process.hostname) == (finding.pid, &finding.hostname)
                && (extent.start_ns..=extent.end_ns).contains(&example[0])
        })?;
        Some(example.map(|ns| ns.saturating_sub(*origin_ns)))
    }
}

/// Processes share a clock if they share a host, unless that would make specks of them all.
fn origins<'a>(trace: &'a Trace, limits: &mut Vec<String>) -> Vec<(&'a Process, Span, u64)> {
    let cover = |a: Span, b: Span| Span::new(a.start_ns.min(b.start_ns), a.end_ns.max(b.end_ns));
    let extent = |it: &'a Process| Some((it, it.spans().reduce(cover)?));
    let mut processes = Vec::from_iter(trace.processes.iter().filter_map(extent));
    processes.sort_by_key(|&(it, extent)| (it.rank, &it.hostname, extent.start_ns));
    let mut hosts = BTreeMap::<&str, (Span, u64)>::new();
    for &(process, extent) in &processes {
        let (whole, used_ns) = hosts.entry(&process.hostname).or_insert((extent, 0));
        *whole = cover(*whole, extent);
        *used_ns = used_ns.saturating_add(extent.duration_ns());
    }
    let is_sparse = (hosts.values()).any(|(whole, used_ns)| *used_ns < whole.duration_ns() / 100);
    if is_sparse {
        limits.push("The processes ran far apart, so each starts at 0 on the timeline.".into());
    } else if hosts.len() > 1 {
        limits.push("Clocks of hosts are not aligned: each starts at 0 on the timeline.".into());
    }
    let origin = |(process, extent): (&'a Process, Span)| match is_sparse {
        true => (process, extent, extent.start_ns),
        false => (process, extent, hosts[&*process.hostname].0.start_ns),
    };
    processes.into_iter().map(origin).collect()
}

fn slices(
    process: &Process,
    origin_ns: u64,
    kernels: &Table,
    labels: &mut Labels,
) -> BTreeMap<Key, Vec<Slice>> {
    let mut tracks = BTreeMap::<Key, Vec<Slice>>::new();
    let mut add = |key, span: Span, name| {
        let start_ns = span.start_ns - origin_ns;
        let span = Span::new(start_ns, start_ns + span.duration_ns());
        tracks.entry(key).or_default().push(Slice { span, name });
    };
    let rows = kernels.rows_of(process);
    let other = labels.number("(a kernel beyond the table)");
    for it in &process.dispatches {
        if let Some(span) = it.span {
            let (agent, queue) = (it.agent, it.queue_id);
            let name = rows[it.kernel as usize].map_or(other, |row| row as u32);
            add(Key::Queue { agent, queue }, span, name);
        }
    }
    let mut known = FxHashMap::default();
    let mut label =
        |text: Text| *(known.entry(text)).or_insert_with(|| labels.number(&process.strings[text]));
    for it in &process.copies {
        add(Key::Copies, it.span, label(it.name));
    }
    for it in &process.regions {
        let (id, has_calls) = (it.thread_id, !process.is_marker(it));
        add(Key::Thread { id, has_calls }, it.span, label(it.title()));
    }
    tracks
}

fn describe(key: Key, process: &Process) -> (&'static str, String) {
    match key {
        Key::Queue { agent, queue } => {
            let gpu = (process.agent(agent)).map(|it| it.label(AgentIndex::TypeRelative));
            let gpu = gpu.unwrap_or("GPU".into());
            ("kernels", format!("{gpu}, queue {queue}"))
        }
        Key::Copies => ("copies", "Copies".into()),
        Key::Thread { id, has_calls } => {
            let name = process.thread_names.get(&id).map(|it| cut(it, 40));
            let name = name.unwrap_or_else(|| format!("thread {id}"));
            match has_calls {
                true => ("calls", format!("Calls, {name}")),
                false => ("markers", format!("Markers, {name}")),
            }
        }
    }
}

fn group(process: &Process, processes: usize) -> String {
    let rank = (process.rank).map_or("Process".into(), |it| format!("Rank {it}, process"));
    match (processes, &*process.hostname) {
        (1, _) => String::new(),
        (_, "") => format!("{rank} {}", process.pid),
        (_, hostname) => format!("{rank} {} on {}", process.pid, cut(hostname, 40)),
    }
}

/// Keeps the top lanes of the kernels' tracks before all others. Counts the slices that go.
fn keep_lanes(tracks: &mut Vec<Track>) -> usize {
    let lanes = tracks.iter().enumerate().flat_map(|(index, track)| {
        (0..track.lanes.len()).map(move |depth| (depth, track.kind != "kernels", index))
    });
    let mut lanes = Vec::from_iter(lanes);
    lanes.sort_unstable();
    let dropped = lanes.iter().skip(MOST_LANES);
    let dropped = dropped.filter_map(|&(_, _, index)| tracks[index].lanes.pop());
    let left_out = dropped.map(|lane| lane.len()).sum();
    tracks.retain(|it| !it.lanes.is_empty());
    left_out
}

/// At the finest resolution that fits.
fn encode(tracks: &[Track], length_ns: u64, limits: &mut Vec<String>) -> Vec<Value> {
    let mut resolution_ns = 0;
    let encoded = loop {
        let encode = |lane: &Vec<Slice>| lanes::encode(lane, resolution_ns);
        let encoded = tracks
            .iter()
            .map(|it| it.lanes.iter().map(encode).collect());
        let encoded: Vec<Vec<String>> = encoded.collect();
        if encoded.iter().flatten().map(String::len).sum::<usize>() <= MOST_BYTES {
            break encoded;
        }
        resolution_ns = (2 * resolution_ns).max(length_ns >> 20).max(1);
    };
    if resolution_ns > 0 {
        limits.push(format!(
            "The timeline merges events that lie within {} into blocks. The tables count each one.",
            duration(resolution_ns)
        ));
    }
    let track = |(it, lanes): (&Track, Vec<String>)| json!({"group": it.group, "name": it.name, "kind": it.kind, "lanes": lanes});
    tracks.iter().zip(encoded).map(track).collect()
}
