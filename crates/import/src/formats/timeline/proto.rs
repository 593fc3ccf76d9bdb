//! The fields of Perfetto's trace format that are read. Their numbers are its contract.

use prost::Message;

pub(super) const STATE_IS_CLEARED: u32 = 1;

pub(super) const SLICE_BEGIN: u32 = 1;
pub(super) const SLICE_END: u32 = 2;
pub(super) const INSTANT: u32 = 3;

/// A file is one message, in which only field 1 repeats. Each packet starts with this byte.
pub(super) const PACKET_TAG: u8 = 0x0a;

// Names are bytes, since rocprofv3 passes on a marker's text as it is.

#[derive(Message)]
pub(super) struct TracePacket {
    #[prost(bytes, optional, tag = "6")]
    pub clock_snapshot: Option<Vec<u8>>,
    #[prost(uint64, tag = "8")]
    pub timestamp: u64,
    #[prost(uint32, tag = "10")]
    pub trusted_packet_sequence_id: u32,
    #[prost(message, tag = "11")]
    pub track_event: Option<TrackEvent>,
    #[prost(message, tag = "12")]
    pub interned_data: Option<InternedData>,
    #[prost(uint32, tag = "13")]
    pub sequence_flags: u32,
    #[prost(message, tag = "35")]
    pub trace_stats: Option<TraceStats>,
    #[prost(bytes, optional, tag = "50")]
    pub compressed_packets: Option<Vec<u8>>,
    #[prost(message, tag = "60")]
    pub track_descriptor: Option<TrackDescriptor>,
}

#[derive(Message)]
pub(super) struct TraceStats {
    #[prost(message, repeated, tag = "1")]
    pub buffer_stats: Vec<BufferStats>,
}

#[derive(Message)]
pub(super) struct BufferStats {
    #[prost(uint64, tag = "3")]
    pub chunks_overwritten: u64,
    #[prost(uint64, tag = "18")]
    pub chunks_discarded: u64,
}

#[derive(Message)]
pub(super) struct TrackDescriptor {
    #[prost(uint64, tag = "1")]
    pub uuid: u64,
    #[prost(bytes, tag = "2")]
    pub name: Vec<u8>,
    #[prost(message, tag = "3")]
    pub process: Option<ProcessDescriptor>,
    #[prost(message, tag = "4")]
    pub thread: Option<ThreadDescriptor>,
    #[prost(uint64, tag = "5")]
    pub parent_uuid: u64,
}

#[derive(Message)]
pub(super) struct ProcessDescriptor {
    #[prost(uint32, tag = "1")]
    pub pid: u32,
    #[prost(bytes, repeated, tag = "2")]
    pub cmdline: Vec<Vec<u8>>,
    #[prost(bytes, tag = "6")]
    pub process_name: Vec<u8>,
}

#[derive(Message)]
pub(super) struct ThreadDescriptor {
    #[prost(uint32, tag = "2")]
    pub tid: u32,
}

#[derive(Message)]
pub(super) struct TrackEvent {
    #[prost(uint64, repeated, tag = "3")]
    pub category_iids: Vec<u64>,
    #[prost(message, repeated, tag = "4")]
    pub debug_annotations: Vec<DebugAnnotation>,
    #[prost(uint32, tag = "9")]
    pub r#type: u32,
    #[prost(uint64, tag = "10")]
    pub name_iid: u64,
    #[prost(uint64, tag = "11")]
    pub track_uuid: u64,
    #[prost(bytes, repeated, tag = "22")]
    pub categories: Vec<Vec<u8>>,
    #[prost(bytes, tag = "23")]
    pub name: Vec<u8>,
}

#[derive(Message)]
pub(super) struct DebugAnnotation {
    #[prost(uint64, tag = "1")]
    pub name_iid: u64,
    #[prost(uint64, optional, tag = "3")]
    pub uint_value: Option<u64>,
    #[prost(int64, optional, tag = "4")]
    pub int_value: Option<i64>,
    #[prost(double, optional, tag = "5")]
    pub double_value: Option<f64>,
    #[prost(bytes, optional, tag = "6")]
    pub string_value: Option<Vec<u8>>,
    #[prost(bytes, tag = "10")]
    pub name: Vec<u8>,
}

#[derive(Message)]
pub(super) struct InternedData {
    #[prost(message, repeated, tag = "1")]
    pub event_categories: Vec<Interned>,
    #[prost(message, repeated, tag = "2")]
    pub event_names: Vec<Interned>,
    #[prost(message, repeated, tag = "3")]
    pub debug_annotation_names: Vec<Interned>,
}

#[derive(Message)]
pub(super) struct Interned {
    #[prost(uint64, tag = "1")]
    pub iid: u64,
    #[prost(bytes, tag = "2")]
    pub name: Vec<u8>,
}
