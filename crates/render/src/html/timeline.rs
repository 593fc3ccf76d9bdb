//! The timeline: a track for each stream or queue, for the copies, and for each thread.

use std::cmp::Reverse;

use hsaprof_analysis::spill::{Keyed, Spill};
use hsaprof_analysis::words::{cut, duration};
use hsaprof_model::{
    AgentIndex, Catalog, Dispatch, Outcome, Record, RegionKind, Result, Sink, Span, Text,
};
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use serde_json::{Value, json};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::kernels::KernelRows;
use super::lanes::{self, Block, Lane};
use super::processes::{ProcessExtent, host_notice, set_origins};
use super::{LONGEST_LABEL, NameBudget};

/// Before base64, which makes 11 MB of it.
const MOST_BYTES: usize = 8_000_000;
/// The size is checked after so many slices, which add less than the 250 kB that are left.
const SLICES_BETWEEN_CHECKS: u64 = 4096;
const MOST_LANES: usize = 300;
/// A GPU with more gets a track for each queue instead. Some traces name thousands of streams.
const MOST_STREAMS: usize = 16;
const MOST_LABELS: usize = 10_000;
const MOST_KERNEL_NAMES: usize = 100_000;
const LABEL_BYTES: usize = 400_000;
const OTHER_KERNEL: &str = "(a kernel beyond the table)";
const OTHER_LABEL: &str = "(one of many further names)";
/// Set in the name of a slice that is a kernel.
const KERNEL: u32 = 1 << 31;

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Slice {
    start_ns: u64,
    end_ns: u64,
    track: u32,
    /// An index into the labels, or, with [`KERNEL`], into the names of kernels.
    name: u32,
}

impl Keyed for Slice {
    type Key = (u64, Reverse<u64>);

    fn key(&self) -> Self::Key {
        (self.start_ns, Reverse(self.end_ns))
    }
}

/// In the order in which they are shown.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum TrackKey {
    Kernels {
        agent: Option<u32>,
        stream: Option<u64>,
        queue: u64,
    },
    Copies,
    Thread {
        id: u32,
        has_calls: bool,
    },
}

struct Track {
    key: TrackKey,
    /// The track that gets its slices: itself, or another of its stream or queue.
    shown_in: u32,
    /// An index into the processes.
    process: usize,
    name: String,
    /// Such as `GPU 0`, for kernels.
    gpu: Option<String>,
    lanes: Vec<Lane>,
}

impl Track {
    fn kind(&self) -> &'static str {
        match self.key {
            TrackKey::Kernels { .. } => "kernels",
            TrackKey::Copies => "copies",
            TrackKey::Thread {
                has_calls: true, ..
            } => "calls",
            TrackKey::Thread { .. } => "markers",
        }
    }
}

/// The sink that keeps every event for the page's timeline.
#[derive(Default)]
pub struct TimelineCollector {
    slices: Spill<Slice>,
    tracks: Vec<Track>,
    pub(super) processes: Vec<ProcessExtent>,
    labels: IndexSet<String, FxBuildHasher>,
    kernel_names: IndexSet<String, FxBuildHasher>,
    /// These three are of the process at hand. Names go by their text and whether they are a kernel's.
    track_indices: FxHashMap<TrackKey, u32>,
    name_indices: FxHashMap<(Text, bool), u32>,
    streams: FxHashMap<Option<u32>, FxHashSet<u64>>,
}

/// Past `most` names, that of `other`.
fn index_of(
    names: &mut IndexSet<String, FxBuildHasher>,
    name: &str,
    most: usize,
    other: &str,
) -> u32 {
    let stored = if names.len() < most { name } else { other };
    let known = names
        .get_index_of(name)
        .or_else(|| names.get_index_of(stored));
    known.unwrap_or_else(|| names.insert_full(stored.into()).0) as u32
}

impl TimelineCollector {
    /// It has both stream and queue, since only the end of the process shows which one to go by.
    fn kernels_key(&mut self, dispatch: &Dispatch) -> TrackKey {
        let streams = self.streams.entry(dispatch.agent).or_default();
        let stream = dispatch.stream_id.filter(|_| streams.len() <= MOST_STREAMS);
        streams.extend(stream);
        TrackKey::Kernels {
            agent: dispatch.agent,
            stream,
            queue: dispatch.queue_id,
        }
    }

    /// Without the queue if the stream tells the tracks apart, and else without the stream.
    fn shown_key(&self, mut key: TrackKey) -> TrackKey {
        if let TrackKey::Kernels {
            agent,
            stream,
            queue,
        } = &mut key
        {
            if stream.is_some() && self.streams[agent].len() <= MOST_STREAMS {
                *queue = 0;
            } else {
                *stream = None;
            }
        }
        key
    }

    fn label(&mut self, name: &str) -> u32 {
        let long = (name.len() > LONGEST_LABEL).then(|| cut(name, LONGEST_LABEL));
        index_of(
            &mut self.labels,
            long.as_deref().unwrap_or(name),
            MOST_LABELS,
            OTHER_LABEL,
        )
    }

    fn name(&mut self, catalog: &Catalog, text: Text, is_kernel: bool) -> u32 {
        if let Some(&known) = self.name_indices.get(&(text, is_kernel)) {
            return known;
        }
        let name = &catalog.strings[text];
        let index = if is_kernel {
            KERNEL
                | index_of(
                    &mut self.kernel_names,
                    name,
                    MOST_KERNEL_NAMES,
                    OTHER_KERNEL,
                )
        } else {
            self.label(name)
        };
        self.name_indices.insert((text, is_kernel), index);
        index
    }
}

impl Sink for TimelineCollector {
    fn begin_process(&mut self, catalog: &Catalog) -> Result<()> {
        self.processes.push(ProcessExtent {
            process: catalog.process.clone(),
            ..ProcessExtent::default()
        });
        Ok(())
    }

    fn batch(&mut self, catalog: &Catalog, records: &[Record]) -> Result<()> {
        let process = self.processes.len() - 1;
        for record in records {
            self.processes[process].dispatches += u64::from(record.as_dispatch().is_some());
            let Some(span) = record.span() else { continue };
            let (key, name) = match record {
                Record::Dispatch(dispatch) => (
                    self.kernels_key(dispatch),
                    self.name(catalog, catalog.kernel(dispatch).display_name, true),
                ),
                Record::MemoryCopy(copy) => {
                    (TrackKey::Copies, self.name(catalog, copy.name, false))
                }
                // Stacks of Python calls are deeper than any track.
                Record::Region(region) if region.kind != RegionKind::PythonCall => (
                    TrackKey::Thread {
                        id: region.thread_id,
                        has_calls: region.kind == RegionKind::Call,
                    },
                    match region.message.as_str() {
                        "" => self.name(catalog, region.name, false),
                        message => self.label(message),
                    },
                ),
                _ => continue,
            };
            let track = *self.track_indices.entry(key).or_insert_with(|| {
                self.tracks.push(Track {
                    key,
                    shown_in: self.tracks.len() as u32,
                    process,
                    name: String::new(),
                    gpu: None,
                    lanes: Vec::new(),
                });
                self.tracks.len() as u32 - 1
            });
            let (start_ns, end_ns) = (span.start_ns, span.end_ns.max(span.start_ns));
            let extent = &mut self.processes[process];
            let span = Span::new(start_ns, end_ns);
            let widened = |known: Option<Span>| Some(known.unwrap_or(span).covering(span));
            extent.span = widened(extent.span);
            match record {
                Record::Region(region) => {
                    extent.has_host_activity |= region.kind != RegionKind::Marker
                }
                _ => extent.gpu_span = widened(extent.gpu_span),
            }
            self.slices.push(Slice {
                start_ns,
                end_ns,
                track,
                name,
            })?;
        }
        Ok(())
    }

    fn end_process(&mut self, catalog: &Catalog, _: &Outcome) -> Result<()> {
        self.name_indices.clear();
        let mut tracks: Vec<_> = self.track_indices.drain().collect();
        tracks.sort_unstable_by_key(|&(_, index)| index);
        let mut shown = FxHashMap::default();
        for (key, index) in tracks {
            let key = self.shown_key(key);
            let track = &mut self.tracks[index as usize];
            track.shown_in = *shown.entry(key).or_insert(index);
            (track.key, track.name) = (key, track_name(key, catalog));
            if let TrackKey::Kernels { agent, .. } = key {
                track.gpu = Some(gpu_name(agent, catalog));
            }
        }
        self.streams.clear();
        Ok(())
    }
}

impl TimelineCollector {
    /// `null` if nothing has a time.
    pub(super) fn take_json(
        &mut self,
        kernels: &KernelRows,
        limits: &mut Vec<String>,
    ) -> Result<Value> {
        set_origins(&mut self.processes, limits);
        let ends = self
            .processes
            .iter()
            .filter_map(|process| Some(process.span?.end_ns - process.origin_ns));
        let Some(length_ns) = ends.max() else {
            return Ok(Value::Null);
        };
        let mut left_out = self.fill_lanes(kernels, length_ns, limits)?;
        let mut tracks = std::mem::take(&mut self.tracks);
        tracks.sort_by_key(|track| {
            let ProcessExtent { process, span, .. } = &self.processes[track.process];
            (
                process.rank,
                &process.hostname,
                span.map(|span| span.start_ns),
                track.process,
                track.key,
            )
        });
        left_out += keep_lanes(&mut tracks);
        if left_out > 0 {
            limits.push(format!(
                "The timeline has no lane left for {left_out} events. `hsaprof convert -f pftrace` \
                 writes them all."
            ));
        }
        let budget = NameBudget::new(self.labels.iter().map(String::as_str), LABEL_BYTES);
        let labels: Vec<_> = self
            .labels
            .iter()
            .map(|label| budget.fit(label, limits))
            .collect();
        let timed_processes = self
            .processes
            .iter()
            .filter(|process| process.span.is_some())
            .count();
        let track = |track: Track| {
            let group = if timed_processes > 1 {
                self.processes[track.process].name()
            } else {
                String::new()
            };
            let kind = track.kind();
            let lanes: Vec<_> = track.lanes.into_iter().map(Lane::into_base64).collect();
            json!({
                "process": track.process,
                "group": group,
                "name": track.name,
                "gpu": track.gpu,
                "kind": kind,
                "lanes": lanes,
            })
        };
        let tracks: Vec<_> = tracks.into_iter().map(track).collect();
        Ok(json!({
            "length": length_ns,
            "labels": labels,
            "tracks": tracks,
            "hostNotice": host_notice(&self.processes),
        }))
    }

    /// At the finest resolution that fits. Counts the slices that found no lane.
    fn fill_lanes(
        &mut self,
        kernels: &KernelRows,
        length_ns: u64,
        limits: &mut Vec<String>,
    ) -> Result<u64> {
        let first_label = kernels.len() as u64;
        let other = first_label + self.labels.insert_full(OTHER_KERNEL.into()).0 as u64;
        let row = |name: &String| kernels.row_of(name).map_or(other, |row| row as u64);
        let rows: Vec<_> = self.kernel_names.iter().map(row).collect();
        let (mut resolution_ns, mut slices, mut left_out) = (0, 0, 0);
        std::mem::take(&mut self.slices)
            .sorted()
            .for_each(|slice| {
                let shown_in = self.tracks[slice.track as usize].shown_in;
                let track = &mut self.tracks[shown_in as usize];
                let origin_ns = self.processes[track.process].origin_ns;
                let name = match slice.name & KERNEL {
                    0 => first_label + u64::from(slice.name),
                    _ => rows[(slice.name & !KERNEL) as usize],
                };
                let block = Block::of_slice(
                    Span::new(slice.start_ns - origin_ns, slice.end_ns - origin_ns),
                    name,
                );
                left_out += u64::from(!lanes::place(&mut track.lanes, block, resolution_ns));
                slices += 1;
                let bytes = |tracks: &[Track]| {
                    tracks
                        .iter()
                        .flat_map(|track| &track.lanes)
                        .map(Lane::byte_count)
                        .sum::<usize>()
                };
                while slices % SLICES_BETWEEN_CHECKS == 0
                    && resolution_ns <= length_ns / 2
                    && bytes(&self.tracks) > MOST_BYTES
                {
                    resolution_ns = (2 * resolution_ns).max(length_ns >> 20).max(1);
                    let lanes = self.tracks.iter_mut().flat_map(|track| &mut track.lanes);
                    lanes.for_each(|lane| lane.coarsen(resolution_ns));
                }
            })?;
        if resolution_ns > 0 {
            limits.push(format!(
                "The timeline merges events that lie within {} into blocks. The tables count each one.",
                duration(resolution_ns)
            ));
        }
        Ok(left_out)
    }
}

fn gpu_name(agent: Option<u32>, catalog: &Catalog) -> String {
    catalog
        .agent(agent)
        .map_or("GPU".into(), |gpu| gpu.label(AgentIndex::TypeRelative))
}

fn track_name(key: TrackKey, catalog: &Catalog) -> String {
    match key {
        TrackKey::Kernels {
            agent,
            stream,
            queue,
        } => {
            let name = stream.and_then(|id| catalog.stream_names.get(&id));
            let name = match (name, stream) {
                (Some(name), _) => cut(name, 40),
                (None, Some(id)) => format!("stream {id}"),
                (None, None) => format!("queue {queue}"),
            };
            format!("{}, {name}", gpu_name(agent, catalog))
        }
        TrackKey::Copies => "Copies".into(),
        TrackKey::Thread { id, has_calls } => {
            let name = catalog.thread_names.get(&id).map(|name| cut(name, 40));
            let name = name.unwrap_or_else(|| format!("thread {id}"));
            format!("{}, {name}", if has_calls { "Calls" } else { "Markers" })
        }
    }
}

/// Keeps the top lanes of the kernels' tracks before all others. Counts the slices that go.
fn keep_lanes(tracks: &mut Vec<Track>) -> u64 {
    let lanes = tracks.iter().enumerate().flat_map(|(index, track)| {
        (0..track.lanes.len()).map(move |depth| (depth, track.kind() != "kernels", index))
    });
    let mut lanes: Vec<_> = lanes.collect();
    lanes.sort_unstable();
    let dropped = lanes.iter().skip(MOST_LANES);
    let dropped = dropped.filter_map(|&(_, _, index)| tracks[index].lanes.pop());
    let left_out = dropped.map(|lane| lane.slices).sum();
    tracks.retain(|track| !track.lanes.is_empty());
    left_out
}
