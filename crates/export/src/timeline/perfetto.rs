//! Perfetto's protobuf trace: track events on one sequence, with interned names.

use std::io::{self, Write};

use hsaprof_model::{Catalog, ScopeId};
use rustc_hash::FxHashMap;

use super::Viewer;
use super::details::{Detail, Slice};
use crate::output::Output;
use crate::protobuf::Fields;

/// Programs put running numbers in their markers. Names beyond so many are spelt out each time.
const MOST_INTERNED_NAMES: usize = 50_000;
const BATCH_BYTES: usize = 256 << 10;

// The numbers of the fields and values of Perfetto's messages, which are its contract.
const TRACE_PACKET: u64 = 1;
mod packet {
    pub const TIMESTAMP: u64 = 8;
    pub const SEQUENCE_ID: u64 = 10;
    pub const TRACK_EVENT: u64 = 11;
    pub const INTERNED_DATA: u64 = 12;
    pub const SEQUENCE_FLAGS: u64 = 13;
    pub const TRACK_DESCRIPTOR: u64 = 60;
    pub const STATE_IS_CLEARED: u8 = 1;
    pub const NEEDS_STATE: u8 = 2;
}
mod track {
    pub const UUID: u64 = 1;
    pub const NAME: u64 = 2;
    pub const PROCESS: u64 = 3;
    pub const THREAD: u64 = 4;
    pub const PARENT_UUID: u64 = 5;
    pub const COUNTER: u64 = 8;
    // Inside `PROCESS` and `THREAD`.
    pub const PID: u64 = 1;
    pub const TID: u64 = 2;
    pub const THREAD_NAME: u64 = 5;
    pub const PROCESS_NAME: u64 = 6;
}
mod event {
    pub const CATEGORY_IID: u64 = 3;
    pub const ANNOTATION: u64 = 4;
    pub const TYPE: u64 = 9;
    pub const NAME_IID: u64 = 10;
    pub const TRACK_UUID: u64 = 11;
    pub const NAME: u64 = 23;
    pub const DOUBLE_COUNTER_VALUE: u64 = 44;
    pub const FLOW_ID: u64 = 47;
    pub const TERMINATING_FLOW_ID: u64 = 48;
    pub const SLICE_BEGIN: u8 = 1;
    pub const SLICE_END: u8 = 2;
    pub const INSTANT: u8 = 3;
    pub const COUNTER: u8 = 4;
}
mod annotation {
    pub const NAME_IID: u64 = 1;
    pub const UINT: u64 = 3;
    pub const INT: u64 = 4;
    pub const STRING: u64 = 6;
    pub const STRING_IID: u64 = 17;
}
mod interned {
    pub const CATEGORY: u64 = 1;
    pub const EVENT_NAME: u64 = 2;
    pub const ANNOTATION_NAME: u64 = 3;
    pub const ANNOTATION_STRING: u64 = 29;
    // Inside each of those.
    pub const IID: u64 = 1;
    pub const NAME: u64 = 2;
}

pub(crate) struct Perfetto {
    packets: Packets,
    names: Names,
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
        let mut packets = Packets {
            output,
            buffer: Fields::default(),
        };
        packets.write(|fields| {
            fields.number(packet::SEQUENCE_FLAGS, packet::STATE_IS_CLEARED);
        })?;
        Ok(Self {
            packets,
            names: Names::default(),
            last_uuid: 0,
            pid: 0,
            process_uuid: 0,
            tracks: Vec::new(),
            counter_uuids: Vec::new(),
        })
    }

    fn begin_process(&mut self, pid: u32, title: &str) -> io::Result<()> {
        self.pid = pid;
        self.process_uuid = self.describe(None, |fields| {
            fields.message(track::PROCESS, |process| {
                process
                    .number(track::PID, pid)
                    .text(track::PROCESS_NAME, title);
            });
        })?;
        Ok(())
    }

    fn add_track(&mut self, tid: u32, is_thread: bool, name: &str) -> io::Result<()> {
        let pid = self.pid;
        let uuid = self.describe(Some(name), |fields| {
            if is_thread {
                fields.message(track::THREAD, |thread| {
                    thread.number(track::PID, pid).number(track::TID, tid);
                    thread.text(track::THREAD_NAME, name);
                });
            }
        })?;
        self.tracks.push((uuid, Vec::new()));
        Ok(())
    }

    /// Events with equal times keep their order, so an end is written before the next start.
    fn slice(&mut self, track: usize, slice: &Slice) -> io::Result<()> {
        self.close_slices(track, slice.span.start_ns)?;
        let (uuid, open) = &mut self.tracks[track];
        let mut kind = event::INSTANT;
        if slice.span.duration_ns() > 0 {
            kind = event::SLICE_BEGIN;
            open.push(slice.span.end_ns);
        }
        let names = &mut self.names;
        self.packets.write(|fields| {
            add_event(fields, slice.span.start_ns, kind, *uuid, |fields| {
                add_slice(fields, slice, names)
            });
            if !names.unsent.0.is_empty() {
                fields.message(packet::INTERNED_DATA, |data| {
                    data.0.append(&mut names.unsent.0)
                });
            }
        })
    }

    fn add_counter(&mut self, name: &str) -> io::Result<()> {
        let uuid = self.describe(Some(name), |fields| {
            fields.message(track::COUNTER, |_| {});
        })?;
        self.counter_uuids.push(uuid);
        Ok(())
    }

    fn point(&mut self, counter: usize, time_ns: u64, value: f64) -> io::Result<()> {
        let uuid = self.counter_uuids[counter];
        self.packets.write(|fields| {
            add_event(fields, time_ns, event::COUNTER, uuid, |fields| {
                fields.fixed(event::DOUBLE_COUNTER_VALUE, value.to_bits());
            });
        })
    }

    fn end_process(&mut self) -> io::Result<()> {
        for track in 0..self.tracks.len() {
            self.close_slices(track, u64::MAX)?;
        }
        self.tracks.clear();
        self.names.stacks.clear();
        self.counter_uuids.clear();
        Ok(())
    }

    fn end(mut self, _: bool) -> io::Result<Output> {
        self.packets.flush()?;
        Ok(self.packets.output)
    }
}

impl Perfetto {
    /// Ends the slices of a track that are over at `time_ns`.
    fn close_slices(&mut self, track: usize, time_ns: u64) -> io::Result<()> {
        let (uuid, open) = &mut self.tracks[track];
        while let Some(end_ns) = open.pop_if(|end_ns| *end_ns <= time_ns) {
            self.packets
                .write(|fields| add_event(fields, end_ns, event::SLICE_END, *uuid, |_| {}))?;
        }
        Ok(())
    }

    /// Returns the uuid of a new track. One with a name belongs to the process.
    fn describe(&mut self, name: Option<&str>, fill: impl FnOnce(&mut Fields)) -> io::Result<u64> {
        self.last_uuid += 1;
        self.packets.write(|fields| {
            fields.message(packet::TRACK_DESCRIPTOR, |fields| {
                fields.number(track::UUID, self.last_uuid);
                if let Some(name) = name {
                    fields
                        .text(track::NAME, name)
                        .number(track::PARENT_UUID, self.process_uuid);
                }
                fill(fields);
            });
        })?;
        Ok(self.last_uuid)
    }
}

struct Packets {
    output: Output,
    buffer: Fields,
}

impl Packets {
    fn write(&mut self, fill: impl FnOnce(&mut Fields)) -> io::Result<()> {
        self.buffer.message(TRACE_PACKET, |fields| {
            fill(fields.number(packet::SEQUENCE_ID, 1u8))
        });
        if self.buffer.0.len() >= BATCH_BYTES {
            self.flush()?;
        }
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.output.write_all(&self.buffer.0)?;
        self.buffer.0.clear();
        Ok(())
    }
}

fn add_event(
    packet: &mut Fields,
    time_ns: u64,
    kind: u8,
    uuid: u64,
    fill: impl FnOnce(&mut Fields),
) {
    packet.number(packet::TIMESTAMP, time_ns);
    packet.number(packet::SEQUENCE_FLAGS, packet::NEEDS_STATE);
    packet.message(packet::TRACK_EVENT, |fields| {
        fill(
            fields
                .number(event::TYPE, kind)
                .number(event::TRACK_UUID, uuid),
        );
    });
}

fn add_slice(fields: &mut Fields, slice: &Slice, names: &mut Names) {
    let (category, name) = slice.category_and_name();
    fields.number(event::CATEGORY_IID, names.id(interned::CATEGORY, category));
    match names.event_id(&name) {
        Some(id) => fields.number(event::NAME_IID, id),
        None => fields.text(event::NAME, &name),
    };
    for &id in slice.arrows_out {
        fields.fixed(event::FLOW_ID, id);
    }
    if let Some(id) = slice.arrow_in {
        fields.fixed(event::TERMINATING_FLOW_ID, id);
    }
    slice.details(|key, detail| {
        fields.message(event::ANNOTATION, |fields| {
            fields.number(annotation::NAME_IID, names.key_id(key));
            match detail {
                Detail::Number(number) => fields.number(annotation::UINT, number),
                Detail::Signed(number) => fields.number(annotation::INT, number.cast_unsigned()),
                Detail::Text(text) => fields.text(annotation::STRING, text),
                Detail::Line(text) => fields.text(annotation::STRING, &text),
            };
        });
    });
    if let Some(stack) = slice.stack() {
        let (key, value) = (names.key_id("stack"), names.stack_id(stack, slice.catalog));
        fields.message(event::ANNOTATION, |fields| {
            fields
                .number(annotation::NAME_IID, key)
                .number(annotation::STRING_IID, value);
        });
    }
}

#[derive(Default)]
struct Names {
    /// By the number of their field in [`interned`].
    ids: [FxHashMap<Box<str>, u64>; 4],
    /// The keys of annotations, by their address and length, which is quicker than by their text.
    keys: FxHashMap<*const str, u64>,
    /// Of the process at hand.
    stacks: FxHashMap<ScopeId, u64>,
    last_stack_id: u64,
    /// The packet that is being written must carry these.
    unsent: Fields,
}

impl Names {
    /// `None` if it is new, and there are too many.
    fn event_id(&mut self, name: &str) -> Option<u64> {
        let ids = &self.ids[interned::EVENT_NAME as usize];
        if ids.len() >= MOST_INTERNED_NAMES {
            return ids.get(name).copied();
        }
        Some(self.id(interned::EVENT_NAME, name))
    }

    #[inline]
    fn key_id(&mut self, key: &'static str) -> u64 {
        let address = std::ptr::from_ref(key);
        self.keys.get(&address).copied().unwrap_or_else(|| {
            let id = self.id(interned::ANNOTATION_NAME, key);
            self.keys.insert(address, id);
            id
        })
    }

    fn stack_id(&mut self, stack: ScopeId, catalog: &Catalog) -> u64 {
        *self.stacks.entry(stack).or_insert_with(|| {
            self.last_stack_id += 1;
            self.unsent.message(interned::ANNOTATION_STRING, |entry| {
                entry
                    .number(interned::IID, self.last_stack_id)
                    .text(interned::NAME, &catalog.stack_text(stack));
            });
            self.last_stack_id
        })
    }

    fn id(&mut self, kind: u64, name: &str) -> u64 {
        let ids = &mut self.ids[kind as usize];
        if let Some(&iid) = ids.get(name) {
            return iid;
        }
        let iid = ids.len() as u64 + 1;
        ids.insert(name.into(), iid);
        self.unsent.message(kind, |entry| {
            entry.number(interned::IID, iid).text(interned::NAME, name);
        });
        iid
    }
}
