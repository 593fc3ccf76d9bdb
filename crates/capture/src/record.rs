//! Everything in a capture but dispatches. Each record is a Protocol Buffers message, so fields
//! can be added without a new format version. Tags and kind numbers never change.

use prost::{DecodeError, Message};

use crate::flight::Segment;
use crate::stacks::{CapturedGraph, Frame, Module, Stack, Symbol, SymbolSearch};
use crate::tracing::{Function, ThreadName, Totals};

/// The process that wrote the capture. It is the first record.
#[derive(Clone, PartialEq, Message)]
pub struct Process {
    /// Ties the capture to its journal.
    #[prost(fixed64, tag = 1)]
    pub capture_id: u64,
    /// Shared by the processes of one `hsaprof run`.
    #[prost(string, tag = 2)]
    pub run_id: String,
    #[prost(string, tag = 3)]
    pub hostname: String,
    #[prost(uint32, tag = 4)]
    pub pid: u32,
    #[prost(uint32, tag = 5)]
    pub parent_pid: u32,
    /// Whether stacks were asked for.
    #[prost(bool, tag = 30)]
    pub has_stacks: bool,
    /// The executable. Arguments are left out, like the environment: they can hold secrets.
    #[prost(string, tag = 6)]
    pub program: String,
    /// When the runtime loaded the library, on the clock of all other times.
    #[prost(uint64, tag = 7)]
    pub start_ns: u64,
    /// The same moment, since 1970.
    #[prost(uint64, tag = 8)]
    pub start_unix_ns: u64,
    /// As exact as the installation reveals, such as `6.3.3` or `5.2`. Empty if unknown.
    #[prost(string, tag = 9)]
    pub rocm_version: String,
    /// The file of the HSA runtime.
    #[prost(string, tag = 10)]
    pub runtime_library: String,
    #[prost(string, tag = 11)]
    pub hsaprof_version: String,
    /// Where the journal is on that host. Empty if there is none.
    #[prost(bytes = "vec", tag = 12)]
    pub journal_path: Vec<u8>,
    /// Its rank in a parallel job.
    #[prost(uint32, optional, tag = 13)]
    pub rank: Option<u32>,
    /// Which run of the program this is, from 1, where counters needed several. Else 0.
    #[prost(uint32, tag = 14)]
    pub pass: u32,
    /// The most bytes that the capture may have, or 0.
    #[prost(uint64, tag = 15)]
    pub max_size: u64,
    /// How many ranks its job has, or 0.
    #[prost(uint32, tag = 16)]
    pub job_size: u32,
    /// Tells that job from others in the same run.
    #[prost(fixed64, tag = 17)]
    pub job_identity: u64,
    /// The rank of its `hsaprof run`, which differs from its own if that started a job launcher.
    #[prost(uint32, optional, tag = 18)]
    pub launcher_rank: Option<u32>,
}

/// A CPU or GPU.
#[derive(Clone, PartialEq, Message)]
pub struct Agent {
    /// The driver's node id, which other records use to name the agent.
    #[prost(uint32, tag = 1)]
    pub node_id: u32,
    #[prost(bool, tag = 2)]
    pub is_gpu: bool,
    /// The position among the visible agents of its type.
    #[prost(uint32, tag = 3)]
    pub type_index: u32,
    /// For a GPU, its architecture, such as `gfx90a`.
    #[prost(string, tag = 4)]
    pub name: String,
    #[prost(string, tag = 5)]
    pub product_name: String,
    #[prost(string, tag = 6)]
    pub vendor_name: String,
    #[prost(string, tag = 7)]
    pub uuid: String,
    #[prost(uint32, tag = 8)]
    pub device_id: u32,
    #[prost(uint32, tag = 9)]
    pub pci_domain: u32,
    /// PCI bus, device and function.
    #[prost(uint32, tag = 10)]
    pub location_id: u32,
    #[prost(uint32, tag = 11)]
    pub compute_units: u32,
    #[prost(uint32, tag = 12)]
    pub simds_per_cu: u32,
    #[prost(uint32, tag = 13)]
    pub shader_engines: u32,
    #[prost(uint32, tag = 14)]
    pub shader_arrays_per_engine: u32,
    #[prost(uint32, tag = 15)]
    pub max_waves_per_cu: u32,
    #[prost(uint32, tag = 16)]
    pub wave_size: u32,
    #[prost(uint32, tag = 17)]
    pub max_workgroup_size: u32,
    #[prost(uint32, tag = 18)]
    pub max_clock_mhz: u32,
    /// 0 where the runtime does not say.
    #[prost(uint32, tag = 19)]
    pub xccs: u32,
}

/// An intercepted queue.
#[derive(Clone, PartialEq, Message)]
pub struct Queue {
    /// Counts the queues of the process from 0.
    #[prost(uint32, tag = 1)]
    pub id: u32,
    #[prost(uint32, tag = 2)]
    pub node_id: u32,
    /// Packets in its ring.
    #[prost(uint32, tag = 3)]
    pub size: u32,
    /// The runtime's own number, `hsa_queue_t.id`.
    #[prost(uint64, tag = 4)]
    pub hsa_id: u64,
}

/// A loaded code object.
#[derive(Clone, PartialEq, Message)]
pub struct CodeObject {
    /// From 1.
    #[prost(uint32, tag = 1)]
    pub id: u32,
    #[prost(uint32, tag = 2)]
    pub node_id: u32,
    #[prost(string, tag = 3)]
    pub uri: String,
    #[prost(uint64, tag = 4)]
    pub load_base: u64,
    #[prost(uint64, tag = 5)]
    pub load_size: u64,
    #[prost(sint64, tag = 6)]
    pub load_delta: i64,
}

/// A kernel that was dispatched. One that is unloaded and loaded again gets a new record, except in
/// a flight recorder.
#[derive(Clone, PartialEq, Eq, Hash, Message)]
pub struct Kernel {
    /// From 1.
    #[prost(uint32, tag = 1)]
    pub id: u32,
    /// 0 if unknown.
    #[prost(uint32, tag = 2)]
    pub code_object_id: u32,
    /// The symbol as it is: mangled, and with its `.kd`.
    #[prost(bytes = "vec", tag = 3)]
    pub symbol: Vec<u8>,
    /// The address that dispatch packets carry.
    #[prost(uint64, tag = 4)]
    pub kernel_object: u64,
    #[prost(uint32, tag = 5)]
    pub kernarg_segment_size: u32,
    #[prost(uint32, tag = 6)]
    pub kernarg_segment_alignment: u32,
    /// Static LDS, in bytes per workgroup.
    #[prost(uint32, tag = 7)]
    pub group_segment_size: u32,
    /// Static scratch, in bytes per work-item.
    #[prost(uint32, tag = 8)]
    pub private_segment_size: u32,
    /// Registers are counted as allocated, so rounded up to the hardware's granule.
    #[prost(uint32, tag = 9)]
    pub sgprs: u32,
    #[prost(uint32, tag = 10)]
    pub arch_vgprs: u32,
    #[prost(uint32, tag = 11)]
    pub accum_vgprs: u32,
    #[prost(uint32, tag = 12)]
    pub wave_size: u32,
}

/// Running totals of kernel dispatches. The last such record holds.
#[derive(Clone, Copy, PartialEq, Message)]
pub struct Counts {
    #[prost(uint64, tag = 1)]
    pub seen: u64,
    /// Written with their times.
    #[prost(uint64, tag = 2)]
    pub recorded: u64,
    /// Run without a record. A [`Notice`] gives the reason.
    #[prost(uint64, tag = 3)]
    pub dropped: u64,
    /// Submitted while collection was paused.
    #[prost(uint64, tag = 4)]
    pub filtered: u64,
    /// Packets that may have run kernels which are in none of these counts. A [`Notice`] says why.
    #[prost(uint64, tag = 5)]
    pub unseen_packets: u64,
}

/// Something that whoever reads the data should know.
#[derive(Clone, PartialEq, Message)]
pub struct Notice {
    #[prost(string, tag = 1)]
    pub text: String,
    /// Kernels ran that are in none of the counts.
    #[prost(bool, tag = 2)]
    pub is_gap: bool,
}

/// Every dispatch so far is accounted for. More follows if the program starts HSA again.
#[derive(Clone, Copy, PartialEq, Message)]
pub struct End {
    #[prost(uint64, tag = 1)]
    pub end_ns: u64,
    /// The process never wrote this: it died, and its journal supplied the last records.
    #[prost(bool, tag = 2)]
    pub recovered: bool,
    /// Only this file ends, a segment or a snapshot. Dispatches that it lacks were still in flight.
    #[prost(bool, tag = 3)]
    pub continues: bool,
}

/// The counters and metrics that are collected together on one agent.
#[derive(Clone, PartialEq, Message)]
pub struct CounterSet {
    /// From 1.
    #[prost(uint32, tag = 1)]
    pub id: u32,
    #[prost(uint32, tag = 2)]
    pub node_id: u32,
    #[prost(message, repeated, tag = 3)]
    pub counters: Vec<Counter>,
}

/// One member of a [`CounterSet`].
#[derive(Clone, PartialEq, Message)]
pub struct Counter {
    /// As it was asked for, such as `TCC_HIT[3]`.
    #[prost(string, tag = 1)]
    pub name: String,
    #[prost(string, tag = 2)]
    pub description: String,
    /// Empty for a derived metric.
    #[prost(string, tag = 3)]
    pub block: String,
    /// Empty for a hardware counter.
    #[prost(string, tag = 4)]
    pub expression: String,
}

/// What one dispatch counted. It stands right before that dispatch.
#[derive(Clone, PartialEq, Message)]
pub struct CounterValues {
    #[prost(uint64, tag = 1)]
    pub dispatch_id: u64,
    #[prost(uint32, tag = 2)]
    pub set_id: u32,
    /// In the order of the set.
    #[prost(double, repeated, tag = 3)]
    pub values: Vec<f64>,
}

/// How many kernels have been left without their counters for one cause. The last such record of
/// each cause holds.
#[derive(Clone, PartialEq, Message)]
pub struct Uncounted {
    #[prost(string, tag = 1)]
    pub cause: String,
    #[prost(uint64, tag = 2)]
    pub kernels: u64,
}

impl Uncounted {
    /// What to tell the user.
    pub fn notice(&self) -> String {
        match self.kernels {
            1 => format!("1 kernel has no counters: {}", self.cause),
            kernels => format!("{kernels} kernels have no counters: {}", self.cause),
        }
    }
}

/// In a journal only: the capture that it belongs to.
#[derive(Clone, PartialEq, Message)]
pub struct CapturePath {
    #[prost(bytes = "vec", tag = 1)]
    pub path: Vec<u8>,
}

/// In a journal only: an array of contexts lies between this chunk and the next.
#[derive(Clone, Copy, PartialEq, Message)]
pub struct ContextArray {
    #[prost(uint64, tag = 1)]
    pub offset: u64,
    #[prost(uint64, tag = 2)]
    pub count: u64,
}

/// The kind of a run of dispatches, which has a denser encoding of its own.
pub(crate) const DISPATCHES: u64 = 1;

macro_rules! records {
    ($($kind:literal $name:ident,)+) => {
        /// Any record but a dispatch.
        #[derive(Clone, Debug, PartialEq)]
        #[non_exhaustive]
        pub enum Record {
            $($name($name),)+
        }

        $(impl From<$name> for Record {
            fn from(record: $name) -> Self {
                Self::$name(record)
            }
        })+

        impl Record {
            pub(crate) fn encode(&self) -> (u64, Vec<u8>) {
                match self {
                    $(Self::$name(record) => ($kind, record.encode_to_vec()),)+
                }
            }

            pub(crate) fn encoded_len(&self) -> u64 {
                match self {
                    $(Self::$name(record) => record.encoded_len() as u64,)+
                }
            }

            /// `None` for a kind from a later release.
            pub(crate) fn decode(kind: u64, body: &[u8]) -> Result<Option<Self>, DecodeError> {
                Ok(match kind {
                    $($kind => Some($name::decode(body)?.into()),)+
                    _ => None,
                })
            }
        }
    };
}

records! {
    2 Process,
    3 Agent,
    4 Queue,
    5 CodeObject,
    6 Kernel,
    7 Counts,
    8 Notice,
    9 End,
    10 CapturePath,
    11 ContextArray,
    12 CounterSet,
    13 CounterValues,
    14 Uncounted,
    50 Segment,
    21 Function,
    22 ThreadName,
    23 Totals,
    31 Module,
    32 Frame,
    33 Stack,
    34 CapturedGraph,
    35 Symbol,
    36 SymbolSearch,
}
