//! The parts of the document that are read. Versions differ in their keys, so most are optional.
//!
//! Records are also read back from the spool, which is not "human readable", and has their fields
//! as the types that they are here.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::list::SpooledList;

#[derive(Deserialize)]
pub(super) struct Document {
    #[serde(rename = "rocprofiler-sdk-tool")]
    pub processes: Vec<Process>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Process {
    pub metadata: Metadata,
    pub agents: Vec<Agent>,
    pub counters: Vec<Counter>,
    pub strings: Strings,
    pub code_objects: Vec<CodeObject>,
    pub kernel_symbols: Vec<Symbol>,
    pub callback_records: CallbackRecords,
    pub buffer_records: BufferRecords,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Metadata {
    pub node: Node,
    pub pid: u32,
    pub init_time: u64,
    pub fini_time: u64,
    pub command: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Node {
    pub hostname: String,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, Deserialize, Serialize)]
pub(super) struct Id {
    pub handle: u64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Agent {
    pub name: String,
    pub product_name: String,
    pub vendor_name: String,
    pub model_name: String,
    #[serde(flatten)]
    pub properties: Map<String, Value>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Counter {
    pub id: Id,
    pub name: String,
    pub description: String,
    pub block: String,
    pub expression: String,
    pub is_derived: u8,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Strings {
    /// Indexed by a record's `kind`.
    pub buffer_records: Vec<Kind>,
    /// By internal correlation id.
    pub marker_api: Vec<Entry>,
    pub correlation_id: Labels,
    /// Both are indexed by a sample's `inst_index`.
    pub pc_sample_instructions: Vec<String>,
    pub pc_sample_comments: Vec<String>,
}

#[derive(Deserialize)]
pub(super) struct Kind {
    pub kind: String,
    pub operations: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Labels {
    pub external: Vec<Entry>,
}

#[derive(Deserialize)]
pub(super) struct Entry {
    pub key: u64,
    pub value: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct CodeObject {
    pub code_object_id: u64,
    pub agent_id: Id,
    pub uri: String,
    pub load_base: u64,
    pub load_size: u64,
    pub load_delta: i64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Symbol {
    pub kernel_id: u64,
    pub code_object_id: u64,
    pub kernel_name: String,
    pub formatted_kernel_name: String,
    pub kernel_object: u64,
    pub kernarg_segment_size: u32,
    pub kernarg_segment_alignment: u32,
    pub group_segment_size: u32,
    pub private_segment_size: u32,
    pub sgpr_count: Option<u32>,
    pub arch_vgpr_count: Option<u32>,
    pub accum_vgpr_count: Option<u32>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct CallbackRecords {
    pub counter_collection: SpooledList<Collection>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct BufferRecords {
    pub kernel_dispatch: SpooledList<Dispatch>,
    pub hip_api: SpooledList<Event>,
    pub hsa_api: SpooledList<Event>,
    pub marker_api: SpooledList<Event>,
    pub rccl_api: SpooledList<Event>,
    pub rocdecode_api: SpooledList<Event>,
    pub rocjpeg_api: SpooledList<Event>,
    pub memory_copy: SpooledList<Event>,
    pub memory_allocation: SpooledList<Event>,
    #[serde(alias = "scratch_api")]
    pub scratch_memory: SpooledList<Event>,
    pub pc_sample_host_trap: SpooledList<Sample>,
    pub pc_sample_stochastic: SpooledList<Sample>,
}

#[derive(Clone, Copy, Default, Deserialize, Serialize)]
#[serde(default)]
pub(super) struct Correlation {
    pub internal: u64,
    pub external: u64,
    pub ancestor: u64,
}

#[derive(Deserialize, Serialize)]
pub(super) struct Dispatch {
    #[serde(default)]
    pub thread_id: u32,
    #[serde(default)]
    pub correlation_id: Correlation,
    pub start_timestamp: Option<u64>,
    pub end_timestamp: Option<u64>,
    pub stream_id: Option<Id>,
    pub dispatch_info: DispatchInfo,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub(super) struct DispatchInfo {
    pub agent_id: Id,
    pub queue_id: Id,
    pub kernel_id: u64,
    pub dispatch_id: u64,
    pub private_segment_size: Option<u32>,
    pub group_segment_size: Option<u32>,
    pub workgroup_size: Size,
    pub grid_size: Size,
}

#[derive(Clone, Copy, Default, Deserialize, Serialize)]
pub(super) struct Size {
    pub x: u32,
    pub y: u32,
    pub z: u32,
}

#[derive(Deserialize, Serialize)]
pub(super) struct Collection {
    #[serde(default)]
    pub thread_id: u32,
    pub stream_id: Option<Id>,
    pub dispatch_data: Dispatch,
    /// One for each instance of each counter.
    pub records: Vec<Reading>,
}

#[derive(Deserialize, Serialize)]
pub(super) struct Reading {
    pub counter_id: Id,
    #[serde(deserialize_with = "number_or_word")]
    pub value: f64,
}

fn number_or_word<'de, D: serde::Deserializer<'de>>(input: D) -> Result<f64, D::Error> {
    if !input.is_human_readable() {
        return f64::deserialize(input);
    }
    let value = Value::deserialize(input)?;
    let number = value.as_f64().or_else(|| value.as_str()?.parse().ok());
    number.ok_or_else(|| serde::de::Error::custom("a counter's value is not a number"))
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub(super) struct Sample {
    pub record: SampleRecord,
    /// -1 for an instruction outside any code object.
    pub inst_index: i64,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub(super) struct SampleRecord {
    pub timestamp: u64,
    pub dispatch_id: u64,
    #[serde(deserialize_with = "flag")]
    pub wave_issued: bool,
    pub snapshot: Snapshot,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub(super) struct Snapshot {
    pub stall_reason: String,
}

/// A truth value or a number.
fn flag<'de, D: serde::Deserializer<'de>>(input: D) -> Result<bool, D::Error> {
    if !input.is_human_readable() {
        return bool::deserialize(input);
    }
    let value = Value::deserialize(input)?;
    Ok(value == true || value == 1)
}

/// A call, a copy or an allocation.
#[derive(Deserialize, Serialize)]
pub(super) struct Event {
    pub kind: usize,
    pub operation: usize,
    pub start_timestamp: u64,
    pub end_timestamp: u64,
    #[serde(default)]
    pub thread_id: u32,
    #[serde(default)]
    pub correlation_id: Correlation,
    pub stream_id: Option<Id>,
    pub queue_id: Option<Id>,
    #[serde(alias = "dst_agent_id")]
    pub agent_id: Option<Id>,
    pub src_agent_id: Option<Id>,
    #[serde(alias = "allocation_size")]
    pub bytes: Option<u64>,
    #[serde(default, alias = "dst_address", deserialize_with = "address")]
    pub address: u64,
    #[serde(default, deserialize_with = "address")]
    pub src_address: u64,
    pub flags: Option<u32>,
    #[serde(default, deserialize_with = "arguments")]
    pub args: Box<str>,
}

/// A number, hexadecimal text or an id, by version.
fn address<'de, D: serde::Deserializer<'de>>(input: D) -> Result<u64, D::Error> {
    if !input.is_human_readable() {
        return u64::deserialize(input);
    }
    let value = Value::deserialize(input)?;
    let hex = || u64::from_str_radix(value.as_str()?.strip_prefix("0x")?, 16).ok();
    let address = value.as_u64().or_else(hex).or(value["handle"].as_u64());
    address.ok_or_else(|| serde::de::Error::custom("an address is not a number"))
}

/// As `name=value, name=value`.
fn arguments<'de, D: serde::Deserializer<'de>>(input: D) -> Result<Box<str>, D::Error> {
    if !input.is_human_readable() {
        return Box::<str>::deserialize(input);
    }
    #[derive(Deserialize)]
    struct Argument {
        name: String,
        value: Value,
    }
    let show = |Argument { name, value }| match value {
        Value::String(text) => format!("{name}={text}"),
        other => format!("{name}={other}"),
    };
    let all = Vec::<Argument>::deserialize(input)?.into_iter().map(show);
    Ok(all.collect::<Vec<_>>().join(", ").into())
}
