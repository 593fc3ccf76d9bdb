//! Perfetto's protobuf trace: the timeline as track events, on one sequence with interned names.

mod proto;

use std::io::{self, Write};

use prost::Message;
use proto::{Annotation, Interned, InternedData, TracePacket, TrackDescriptor, TrackEvent};
use rustc_hash::FxHashMap;

use super::Options;
use super::timeline::{Detail, Slice, Timeline, Track, timelines};
use crate::output::Output;
use hsaprof_trace::InFile;
use hsaprof_trace::{Context, Result, Trace};

pub(super) fn write(trace: &Trace, options: &Options, context: &Context) -> Result<Vec<Output>> {
    let path = options.path("results.pftrace");
    let mut sequence = Sequence {
        out: Output::create(&path, context)?,
        buffer: Vec::new(),
        last_track: 0,
        categories: Names::default(),
        names: Names::default(),
        keys: Names::default(),
    };
    let first = TracePacket {
        sequence_flags: proto::STATE_IS_CLEARED,
        ..TracePacket::default()
    };
    sequence.packet(first).in_file(&path)?;
    for timeline in timelines(trace, options, 0, context) {
        sequence.process(&timeline, context).in_file(&path)?;
    }
    Ok(vec![sequence.out])
}

struct Sequence<'a> {
    out: Output,
    buffer: Vec<u8>,
    last_track: u64,
    categories: Names<'a>,
    names: Names<'a>,
    keys: Names<'a>,
}

impl<'a> Sequence<'a> {
    fn process(&mut self, timeline: &Timeline<'a>, context: &Context) -> io::Result<()> {
        let parent_uuid = self.describe(TrackDescriptor {
            process: Some(proto::ProcessDescriptor {
                pid: timeline.pid,
                process_name: timeline.title.clone(),
            }),
            ..TrackDescriptor::default()
        })?;
        let child = |name| TrackDescriptor {
            name,
            parent_uuid,
            ..TrackDescriptor::default()
        };
        for track in &timeline.tracks {
            let uuid = self.describe(TrackDescriptor {
                thread: track.is_thread.then(|| proto::ThreadDescriptor {
                    pid: timeline.pid,
                    tid: track.tid,
                    thread_name: track.name.clone(),
                }),
                ..child(track.name.clone())
            })?;
            self.slices(timeline, track, uuid, context)?;
        }
        for series in timeline.series() {
            let uuid = self.describe(TrackDescriptor {
                counter: Some(proto::CounterDescriptor {}),
                ..child(series.name)
            })?;
            for (time_ns, value) in series.points {
                let mut event = event(proto::COUNTER, uuid);
                event.double_counter_value = Some(value);
                self.event(time_ns, event)?;
            }
        }
        Ok(())
    }

    /// Events with equal times keep their order, so an end is written before the next start.
    fn slices(
        &mut self,
        timeline: &Timeline<'a>,
        track: &Track,
        uuid: u64,
        context: &Context,
    ) -> io::Result<()> {
        let mut open = Vec::new();
        for slice in &track.slices {
            while let Some(end_ns) = open.pop_if(|end_ns| *end_ns <= slice.span.start_ns) {
                self.event(end_ns, event(proto::SLICE_END, uuid))?;
            }
            let mut begin = self.begin(timeline, slice, uuid);
            match slice.span.duration_ns() {
                0 => begin.r#type = proto::INSTANT,
                _ => open.push(slice.span.end_ns),
            }
            self.event(slice.span.start_ns, begin)?;
            context.advance(1);
        }
        (open.into_iter().rev()).try_for_each(|it| self.event(it, event(proto::SLICE_END, uuid)))
    }

    fn begin(&mut self, timeline: &Timeline<'a>, slice: &Slice, uuid: u64) -> TrackEvent {
        let mut begin = TrackEvent {
            category_iid: Some(self.categories.id(timeline.category(slice.item))),
            name_iid: self.names.id(timeline.name(slice.item)),
            flow_ids: timeline.arrows_from(slice.item).collect(),
            terminating_flow_id: slice.arrow,
            ..event(proto::SLICE_BEGIN, uuid)
        };
        timeline.details(slice.item, |key, detail| {
            begin.debug_annotations.push(proto::DebugAnnotation {
                name_iid: self.keys.id(key),
                value: Some(match detail {
                    Detail::Number(number) => Annotation::Number(number),
                    Detail::Text(text) => Annotation::Text(text.into()),
                }),
            });
        });
        begin
    }

    /// Returns the id that it gave the track.
    fn describe(&mut self, mut track: TrackDescriptor) -> io::Result<u64> {
        self.last_track += 1;
        track.uuid = self.last_track;
        self.packet(TracePacket {
            track_descriptor: Some(track),
            ..TracePacket::default()
        })?;
        Ok(self.last_track)
    }

    fn event(&mut self, time_ns: u64, event: TrackEvent) -> io::Result<()> {
        let new = InternedData {
            event_categories: std::mem::take(&mut self.categories.unsent),
            event_names: std::mem::take(&mut self.names.unsent),
            debug_annotation_names: std::mem::take(&mut self.keys.unsent),
        };
        self.packet(TracePacket {
            timestamp: Some(time_ns),
            track_event: Some(event),
            interned_data: (new.encoded_len() > 0).then_some(new),
            sequence_flags: proto::NEEDS_STATE,
            ..TracePacket::default()
        })
    }

    fn packet(&mut self, mut packet: TracePacket) -> io::Result<()> {
        packet.trusted_packet_sequence_id = 1;
        self.buffer.clear();
        let packet = Some(packet);
        proto::Trace { packet }.encode(&mut self.buffer)?;
        self.out.write_all(&self.buffer)
    }
}

fn event(r#type: u32, track_uuid: u64) -> TrackEvent {
    TrackEvent {
        r#type,
        track_uuid,
        ..TrackEvent::default()
    }
}

#[derive(Default)]
struct Names<'a> {
    ids: FxHashMap<&'a str, u64>,
    /// The next event carries these.
    unsent: Vec<Interned>,
}

impl<'a> Names<'a> {
    fn id(&mut self, name: &'a str) -> u64 {
        let iid = self.ids.len() as u64 + 1;
        *self.ids.entry(name).or_insert_with(|| {
            let name = name.into();
            self.unsent.push(Interned { iid, name });
            iid
        })
    }
}
