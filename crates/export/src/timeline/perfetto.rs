//! Perfetto's protobuf trace: track events on one sequence, with interned names.

use std::io::{self, Write};

use prost::Message;
use rustc_hash::FxHashMap;

use super::Viewer;
use super::details::{Detail, Slice};
use super::proto::{
    self, Annotation, Interned, InternedData, TracePacket, TrackDescriptor, TrackEvent,
};
use crate::output::Output;

/// Programs put running numbers in their markers. Names beyond so many are spelt out each time.
const MOST_INTERNED_NAMES: usize = 50_000;

pub(crate) struct Perfetto {
    output: Output,
    buffer: Vec<u8>,
    /// The list of the last slice, kept for its memory.
    annotations: Vec<proto::DebugAnnotation>,
    categories: Names,
    names: Names,
    keys: Names,
    last_uuid: u64,
    pid: u32,
    process_uuid: u64,
    /// The uuid of each track, and the ends of its open slices.
    tracks: Vec<(u64, Vec<u64>)>,
    counter_uuids: Vec<u64>,
}

impl Viewer for Perfetto {
    const FILE_NAME: &str = "results.pftrace";

    fn slack_ns(_: u64) -> u64 {
        0
    }

    fn begin(output: Output) -> io::Result<Self> {
        let mut file = Self {
            output,
            buffer: Vec::new(),
            annotations: Vec::new(),
            categories: Names::default(),
            names: Names::default(),
            keys: Names::default(),
            last_uuid: 0,
            pid: 0,
            process_uuid: 0,
            tracks: Vec::new(),
            counter_uuids: Vec::new(),
        };
        file.packet(&mut TracePacket {
            sequence_flags: proto::STATE_IS_CLEARED,
            ..TracePacket::default()
        })?;
        Ok(file)
    }

    fn begin_process(&mut self, pid: u32, title: &str) -> io::Result<()> {
        let process_name = title.into();
        self.pid = pid;
        self.process_uuid = self.describe(TrackDescriptor {
            process: Some(proto::ProcessDescriptor { pid, process_name }),
            ..TrackDescriptor::default()
        })?;
        Ok(())
    }

    fn add_track(&mut self, tid: u32, is_thread: bool, name: &str) -> io::Result<()> {
        let uuid = self.describe(TrackDescriptor {
            thread: is_thread.then(|| proto::ThreadDescriptor {
                pid: self.pid,
                tid,
                thread_name: name.into(),
            }),
            ..self.child_track(name)
        })?;
        self.tracks.push((uuid, Vec::new()));
        Ok(())
    }

    /// Events with equal times keep their order, so an end is written before the next start.
    fn slice(&mut self, track: usize, slice: &Slice) -> io::Result<()> {
        self.close_slices(track, slice.span.start_ns)?;
        let (uuid, open) = &mut self.tracks[track];
        let mut begin = event(proto::INSTANT, *uuid);
        if slice.span.duration_ns() > 0 {
            begin.r#type = proto::SLICE_BEGIN;
            open.push(slice.span.end_ns);
        }
        let (category, name) = slice.category_and_name();
        begin.category_iid = Some(self.categories.id(category));
        if self.names.ids.len() < MOST_INTERNED_NAMES || self.names.ids.contains_key(&*name) {
            begin.name_iid = self.names.id(&name);
        } else {
            begin.name = name.into();
        }
        begin.flow_ids = slice.arrows_out.into();
        begin.terminating_flow_id = slice.arrow_in;
        begin.debug_annotations = std::mem::take(&mut self.annotations);
        begin.debug_annotations.clear();
        slice.details(|key, detail| {
            begin.debug_annotations.push(proto::DebugAnnotation {
                name_iid: self.keys.id(key),
                value: Some(match detail {
                    Detail::Number(number) => Annotation::Number(number),
                    Detail::Signed(number) => Annotation::Signed(number),
                    Detail::Text(text) => Annotation::Text(text.into()),
                }),
            });
        });
        let mut packet = event_packet(slice.span.start_ns, begin);
        let new = InternedData {
            event_categories: std::mem::take(&mut self.categories.unsent),
            event_names: std::mem::take(&mut self.names.unsent),
            debug_annotation_names: std::mem::take(&mut self.keys.unsent),
        };
        packet.interned_data = (new.encoded_len() > 0).then(|| new.into());
        self.packet(&mut packet)?;
        self.annotations = packet.track_event.unwrap_or_default().debug_annotations;
        Ok(())
    }

    fn add_counter(&mut self, name: &str) -> io::Result<()> {
        let uuid = self.describe(TrackDescriptor {
            counter: Some(proto::CounterDescriptor {}),
            ..self.child_track(name)
        })?;
        self.counter_uuids.push(uuid);
        Ok(())
    }

    fn point(&mut self, counter: usize, time_ns: u64, value: f64) -> io::Result<()> {
        let mut event = event(proto::COUNTER, self.counter_uuids[counter]);
        event.double_counter_value = Some(value);
        self.packet(&mut event_packet(time_ns, event))
    }

    fn end_process(&mut self) -> io::Result<()> {
        for track in 0..self.tracks.len() {
            self.close_slices(track, u64::MAX)?;
        }
        self.tracks.clear();
        self.counter_uuids.clear();
        Ok(())
    }

    fn end(self, _: bool) -> io::Result<Output> {
        Ok(self.output)
    }
}

impl Perfetto {
    /// Ends the slices of a track that are over at `time_ns`.
    fn close_slices(&mut self, track: usize, time_ns: u64) -> io::Result<()> {
        let uuid = self.tracks[track].0;
        while let Some(end_ns) = self.tracks[track].1.pop_if(|end_ns| *end_ns <= time_ns) {
            self.packet(&mut event_packet(end_ns, event(proto::SLICE_END, uuid)))?;
        }
        Ok(())
    }

    fn child_track(&self, name: &str) -> TrackDescriptor {
        TrackDescriptor {
            name: name.into(),
            parent_uuid: self.process_uuid,
            ..TrackDescriptor::default()
        }
    }

    /// Returns the uuid that it gave the track.
    fn describe(&mut self, mut track: TrackDescriptor) -> io::Result<u64> {
        self.last_uuid += 1;
        track.uuid = self.last_uuid;
        self.packet(&mut TracePacket {
            track_descriptor: Some(track.into()),
            ..TracePacket::default()
        })?;
        Ok(self.last_uuid)
    }

    fn packet(&mut self, packet: &mut TracePacket) -> io::Result<()> {
        packet.trusted_packet_sequence_id = 1;
        self.buffer.clear();
        prost::encoding::message::encode(proto::PACKET_FIELD, packet, &mut self.buffer);
        self.output.write_all(&self.buffer)
    }
}

fn event(r#type: u32, track_uuid: u64) -> TrackEvent {
    TrackEvent {
        r#type,
        track_uuid,
        ..TrackEvent::default()
    }
}

fn event_packet(time_ns: u64, event: TrackEvent) -> TracePacket {
    TracePacket {
        timestamp: Some(time_ns),
        track_event: Some(event),
        sequence_flags: proto::NEEDS_STATE,
        ..TracePacket::default()
    }
}

#[derive(Default)]
struct Names {
    ids: FxHashMap<Box<str>, u64>,
    /// The next slice carries these.
    unsent: Vec<Interned>,
}

impl Names {
    fn id(&mut self, name: &str) -> u64 {
        if let Some(&iid) = self.ids.get(name) {
            return iid;
        }
        let iid = self.ids.len() as u64 + 1;
        self.ids.insert(name.into(), iid);
        self.unsent.push(Interned {
            iid,
            name: name.into(),
        });
        iid
    }
}
