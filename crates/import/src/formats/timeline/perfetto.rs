//! Reads Perfetto's protobuf trace one packet at a time, and pairs the two ends of each slice.
//! Several traces may be joined with `cat`, which is how rocprofv3's ranks are viewed together.

use std::io::{self, BufRead, ErrorKind, Read};
use std::rc::Rc;

use hsaprof_model::{Context, Error, Place, Result, Span};
use prost::Message;
use rustc_hash::FxHashMap;

use super::details::{Details, Value};
use super::proto::{self, DebugAnnotation, TracePacket, TrackDescriptor, TrackEvent};
use super::tracks::{Slice, Timeline, Track};
use crate::limits::{LINE_BYTES, OPEN_SLICES};
use crate::reader::Readers;
use crate::source::Source;

/// Text that starts with a line break has the first byte of a trace too. Perfetto's own library
/// starts with a reading of the clocks, and other writers soon describe a track.
pub(super) fn is_trace(mut head: &[u8]) -> bool {
    let mut bytes = Vec::new();
    let packets = std::iter::from_fn(|| next_packet(&mut head, &mut bytes).ok()?);
    packets.take(32).any(|(packet, _)| {
        let has_clocks = packet.clock_snapshot.is_some() && packet.trusted_packet_sequence_id != 0;
        has_clocks || packet.track_descriptor.is_some() || packet.compressed_packets.is_some()
    })
}

/// With its size in the file. `None` at the end.
fn next_packet(
    input: &mut impl BufRead,
    bytes: &mut Vec<u8>,
) -> io::Result<Option<(TracePacket, usize)>> {
    if input.fill_buf()?.is_empty() {
        return Ok(None);
    }
    let mut next_byte = || {
        let mut byte = [0];
        input.read_exact(&mut byte).map(|()| byte[0])
    };
    if next_byte()? != proto::PACKET_TAG {
        return Err(io::Error::other("no packet starts here"));
    }
    let mut prefix = vec![next_byte()?];
    while prefix[prefix.len() - 1] >= 0x80 && prefix.len() < 10 {
        prefix.push(next_byte()?);
    }
    let length = prost::decode_length_delimiter(&prefix[..])?;
    if length > LINE_BYTES {
        return Err(io::Error::other(format!(
            "a packet is longer than {} MiB",
            LINE_BYTES >> 20
        )));
    }
    bytes.resize(length, 0);
    Read::read_exact(input, bytes)?;
    Ok(Some((
        TracePacket::decode(&bytes[..])?,
        1 + prefix.len() + length,
    )))
}

pub(super) fn read(source: &Source, context: &Context) -> Result<Readers> {
    let (path, mut input) = (source.path(), source.open()?);
    let mut reader = Reader::default();
    let (mut bytes, mut offset, mut losses) = (Vec::new(), 0, Vec::new());
    loop {
        let refuse = |cause: &dyn std::fmt::Display| Error::at(path, Place::Byte(offset), cause);
        let (packet, size) = match next_packet(&mut input, &mut bytes) {
            Ok(Some(packet)) => packet,
            Ok(None) => break,
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => {
                losses.push((
                    Place::Byte(offset),
                    "the file is cut off; everything before was read".into(),
                ));
                break;
            }
            Err(error) => return Err(refuse(&error)),
        };
        if packet.compressed_packets.is_some() {
            return Err(refuse(
                &"compressed packets; unpack them with `traceconv decompress_packets`",
            ));
        }
        reader.add(packet)?;
        if reader.open_count > OPEN_SLICES {
            return Err(refuse(&format!(
                "more than {OPEN_SLICES} slices are open at once"
            )));
        }
        offset += size as u64;
    }
    if reader.has_overflowed {
        let cause = "Perfetto's buffer was full, so records are missing; raise rocprofv3's --perfetto-buffer-size";
        losses.push((Place::Whole, cause.into()));
    }
    if let count @ 1.. = reader.open_count + reader.unnamed {
        losses.push((
            Place::Whole,
            format!("slices without an end or a name are left out: {count}"),
        ));
    }
    let is_damaged = !losses.is_empty();
    for (place, cause) in losses {
        context.warn_of_loss(path, place, cause);
    }
    reader.timeline.finish(is_damaged)
}

#[derive(Default)]
struct Reader {
    timeline: Timeline,
    /// By the id of a sequence of packets.
    names: FxHashMap<u32, InternedNames>,
    /// By uuid, with the slices that have begun there.
    tracks: FxHashMap<u64, (Track, Vec<OpenSlice>)>,
    open_count: usize,
    /// Slices whose interned name was in a part that is lost.
    unnamed: usize,
    has_overflowed: bool,
}

#[derive(Default)]
struct InternedNames {
    categories: FxHashMap<u64, Rc<str>>,
    events: FxHashMap<u64, Rc<str>>,
    annotations: FxHashMap<u64, Rc<str>>,
}

struct OpenSlice {
    start_ns: u64,
    category: Rc<str>,
    name: Option<Rc<str>>,
    details: Vec<(Rc<str>, Value<'static>)>,
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

impl Reader {
    fn add(&mut self, packet: TracePacket) -> Result<()> {
        let names = self
            .names
            .entry(packet.trusted_packet_sequence_id)
            .or_default();
        if packet.sequence_flags & proto::STATE_IS_CLEARED != 0 {
            *names = InternedNames::default();
        }
        if let Some(new) = packet.interned_data {
            for (known, new) in [
                (&mut names.categories, new.event_categories),
                (&mut names.events, new.event_names),
                (&mut names.annotations, new.debug_annotation_names),
            ] {
                known.extend(
                    new.iter()
                        .map(|entry| (entry.iid, text(&entry.name).into())),
                );
            }
        }
        let mut buffers = packet
            .trace_stats
            .iter()
            .flat_map(|stats| &stats.buffer_stats);
        self.has_overflowed |=
            buffers.any(|buffer| buffer.chunks_overwritten > 0 || buffer.chunks_discarded > 0);
        if let Some(event) = packet.track_event {
            let (track, open) = self.tracks.entry(event.track_uuid).or_default();
            let kind = event.r#type;
            if matches!(kind, proto::SLICE_BEGIN | proto::INSTANT) {
                open.push(names.resolve(event, packet.timestamp));
                self.open_count += 1;
            }
            if matches!(kind, proto::SLICE_END | proto::INSTANT)
                && let Some(slice) = open.pop()
            {
                self.open_count -= 1;
                self.unnamed += usize::from(slice.name.is_none());
                slice.end(packet.timestamp, track, &mut self.timeline)?;
            }
        }
        if let Some(descriptor) = packet.track_descriptor {
            self.describe(descriptor);
        }
        Ok(())
    }

    /// A track may be described again, with less.
    fn describe(&mut self, descriptor: TrackDescriptor) {
        if let Some(process) = &descriptor.process {
            let command: Vec<String> = process.cmdline.iter().map(|word| text(word)).collect();
            let title = text(&process.process_name);
            self.timeline.describe_process(
                descriptor.uuid,
                process.pid,
                &title,
                &command.join(" "),
            );
        }
        let parent = self
            .tracks
            .get(&descriptor.parent_uuid)
            .map(|(parent, _)| parent.process);
        let (track, _) = self.tracks.entry(descriptor.uuid).or_default();
        track.process = match descriptor.process {
            Some(_) => descriptor.uuid,
            None => parent.unwrap_or(descriptor.parent_uuid),
        };
        track.read_name(&text(&descriptor.name));
        if let Some(thread) = descriptor.thread {
            track.thread_id = thread.tid;
        }
    }
}

impl InternedNames {
    fn resolve(&self, event: TrackEvent, start_ns: u64) -> OpenSlice {
        let name = |known: &FxHashMap<u64, Rc<str>>, iid, own: &[u8]| match iid {
            0 => Some(text(own).into()),
            _ => known.get(&iid).cloned(),
        };
        let detail = |annotation: DebugAnnotation| {
            let integer = annotation
                .uint_value
                .map(i128::from)
                .or(annotation.int_value.map(i128::from));
            let value = integer
                .map(Value::Integer)
                .or(annotation.double_value.map(Value::Real))
                .or_else(|| Some(Value::Text(text(annotation.string_value.as_ref()?).into())))?;
            Some((
                name(&self.annotations, annotation.name_iid, &annotation.name)?,
                value,
            ))
        };
        let category_iid = event.category_iids.first().copied().unwrap_or(0);
        let own_category = event.categories.first().map_or(&[][..], Vec::as_slice);
        OpenSlice {
            start_ns,
            category: name(&self.categories, category_iid, own_category).unwrap_or_default(),
            name: name(&self.events, event.name_iid, &event.name),
            details: event
                .debug_annotations
                .into_iter()
                .filter_map(detail)
                .collect(),
        }
    }
}

impl OpenSlice {
    fn end(self, end_ns: u64, track: &Track, timeline: &mut Timeline) -> Result<()> {
        let Some(name) = &self.name else {
            return Ok(());
        };
        let details = self
            .details
            .iter()
            .map(|(key, value)| ((&**key).into(), value.clone()));
        let details = Details(details.collect());
        // rocprofv3 repeats the times. Those hold even where slices overlap on a track.
        let start_ns = details.integer(&["begin_ns"]).unwrap_or(self.start_ns);
        let span = Span::new(start_ns, details.integer(&["end_ns"]).unwrap_or(end_ns));
        timeline.add(
            track,
            &Slice {
                category: &self.category,
                name,
                span,
                details: &details,
            },
        )
    }
}
