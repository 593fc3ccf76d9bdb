//! The messages of tracing. Tags and the numbers of variants never change.

use std::borrow::Cow;

use prost::{Enumeration, Message};

use crate::Catalog;

/// The most bytes that are kept of a marker's text.
pub const MAX_TEXT_BYTES: usize = 4096;

/// A function that was called. It comes before its first call.
#[derive(Clone, PartialEq, Message)]
pub struct Function {
    #[prost(uint32, tag = 1)]
    pub id: u32,
    #[prost(string, tag = 2)]
    pub name: String,
    /// In rocprofv3's words, such as `HIP_RUNTIME_API` or `HSA_CORE_API`.
    #[prost(string, tag = 3)]
    pub category: String,
}

/// From `roctxNameOsThread`.
#[derive(Clone, PartialEq, Message)]
pub struct ThreadName {
    #[prost(uint32, tag = 1)]
    pub thread_id: u32,
    #[prost(string, tag = 2)]
    pub name: String,
}

/// A ROCTx mark or range.
#[derive(Clone, PartialEq, Message)]
pub struct Marker {
    #[prost(enumeration = "MarkerKind", tag = 1)]
    pub kind: i32,
    /// As the program gave it, so not always UTF-8.
    #[prost(bytes = "vec", tag = 2)]
    pub text: Vec<u8>,
    /// The one that it began on.
    #[prost(uint32, tag = 3)]
    pub thread_id: u32,
    #[prost(uint64, tag = 4)]
    pub start_ns: u64,
    #[prost(uint64, tag = 5)]
    pub duration_ns: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Enumeration)]
#[non_exhaustive]
pub enum MarkerKind {
    Mark = 0,
    /// From a push to its pop.
    ThreadRange = 1,
    /// From a start to its stop, which may be on another thread.
    ProcessRange = 2,
}

impl Marker {
    /// What to show for it, which is never empty.
    pub fn title(&self) -> Cow<'_, str> {
        if self.text.is_empty() {
            return "(no text)".into();
        }
        String::from_utf8_lossy(&self.text)
    }

    pub fn end_ns(&self) -> u64 {
        self.start_ns.saturating_add(self.duration_ns)
    }
}

/// A copy that went through the runtime.
#[derive(Clone, Copy, PartialEq, Message)]
pub struct MemoryCopy {
    #[prost(uint64, tag = 1)]
    pub correlation_id: u64,
    #[prost(uint32, tag = 2)]
    pub thread_id: u32,
    #[prost(uint64, tag = 3)]
    pub start_ns: u64,
    /// 0 where the runtime gave no times. The start is then that of the call.
    #[prost(uint64, tag = 4)]
    pub duration_ns: u64,
    #[prost(uint64, tag = 5)]
    pub bytes: u64,
    /// Node ids.
    #[prost(uint32, tag = 6)]
    pub source_node: u32,
    #[prost(uint32, tag = 7)]
    pub destination_node: u32,
    #[prost(uint64, tag = 8)]
    pub source_address: u64,
    #[prost(uint64, tag = 9)]
    pub destination_address: u64,
    /// Numbered as for a [`crate::Dispatch`]. 0 if unknown.
    #[prost(uint32, tag = 10)]
    pub stream_id: u32,
    #[prost(uint32, tag = 11)]
    pub graph_id: u32,
    #[prost(uint32, tag = 12)]
    pub stack_id: u32,
}

impl MemoryCopy {
    /// In rocprofv3's words.
    pub fn direction(&self, catalog: &Catalog) -> &'static str {
        let is_gpu = |node| catalog.agents.get(&node).is_some_and(|agent| agent.is_gpu);
        match (is_gpu(self.source_node), is_gpu(self.destination_node)) {
            (false, false) => "MEMORY_COPY_HOST_TO_HOST",
            (false, true) => "MEMORY_COPY_HOST_TO_DEVICE",
            (true, false) => "MEMORY_COPY_DEVICE_TO_HOST",
            (true, true) => "MEMORY_COPY_DEVICE_TO_DEVICE",
        }
    }
}

/// Memory being taken or given back.
#[derive(Clone, Copy, PartialEq, Message)]
pub struct Allocation {
    #[prost(enumeration = "Operation", tag = 1)]
    pub operation: i32,
    #[prost(enumeration = "MemoryKind", tag = 2)]
    pub memory: i32,
    #[prost(uint64, tag = 3)]
    pub correlation_id: u64,
    #[prost(uint32, tag = 4)]
    pub thread_id: u32,
    #[prost(uint64, tag = 5)]
    pub start_ns: u64,
    #[prost(uint64, tag = 6)]
    pub duration_ns: u64,
    /// Of a free too. 0, like the node, if its allocation was not seen.
    #[prost(uint64, tag = 7)]
    pub bytes: u64,
    #[prost(uint32, optional, tag = 8)]
    pub node_id: Option<u32>,
    /// For virtual memory its handle, and for scratch 0.
    #[prost(uint64, tag = 9)]
    pub address: u64,
    /// Of scratch.
    #[prost(uint32, optional, tag = 10)]
    pub queue_id: Option<u32>,
    /// Of scratch: 1 for one dispatch only, 2 for the alternate area.
    #[prost(uint32, tag = 11)]
    pub flags: u32,
    /// Not of a free, nor of scratch.
    #[prost(uint32, tag = 12)]
    pub stack_id: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Enumeration)]
#[non_exhaustive]
pub enum Operation {
    Allocate = 0,
    Free = 1,
    /// The runtime took scratch back from a queue.
    Reclaim = 2,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Enumeration)]
#[non_exhaustive]
pub enum MemoryKind {
    Pool = 0,
    Virtual = 1,
    Scratch = 2,
}

/// One rank's part in an operation of RCCL.
#[derive(Clone, Copy, PartialEq, Message)]
pub struct Collective {
    #[prost(enumeration = "CollectiveKind", tag = 1)]
    pub kind: i32,
    /// RCCL's `ncclDataType_t`.
    #[prost(uint32, tag = 2)]
    pub data_type: u32,
    /// The elements that this rank gives, and those that it gets.
    #[prost(uint64, tag = 3)]
    pub input_count: u64,
    #[prost(uint64, tag = 4)]
    pub output_count: u64,
    /// The same on each of its ranks.
    #[prost(fixed64, tag = 5)]
    pub communicator: u64,
    #[prost(uint32, tag = 6)]
    pub rank: u32,
    #[prost(uint32, tag = 7)]
    pub ranks: u32,
    /// Counts from 1: the collectives of the communicator, or its sends to `peer`, or its receives
    /// from `peer`. 0 if unknown.
    #[prost(uint64, tag = 8)]
    pub sequence: u64,
    #[prost(uint32, tag = 9)]
    pub thread_id: u32,
    /// That of the HIP call which launched its kernel, or 0. A group can share one kernel.
    #[prost(uint64, tag = 10)]
    pub correlation_id: u64,
    /// Of its own call.
    #[prost(uint64, tag = 11)]
    pub start_ns: u64,
    #[prost(uint64, tag = 12)]
    pub duration_ns: u64,
    /// The other rank of a send or a receive.
    #[prost(uint32, optional, tag = 13)]
    pub peer: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Enumeration)]
#[non_exhaustive]
pub enum CollectiveKind {
    AllGather = 0,
    AllReduce = 1,
    AllToAll = 2,
    AllToAllv = 3,
    Broadcast = 4,
    Gather = 5,
    Reduce = 6,
    ReduceScatter = 7,
    Scatter = 8,
    Send = 9,
    Recv = 10,
}

impl Collective {
    /// The name of its type and the bytes of one element, if the type is known.
    pub fn element(&self) -> Option<(&'static str, u64)> {
        const TYPES: [(&str, u64); 12] = [
            ("int8", 1),
            ("uint8", 1),
            ("int32", 4),
            ("uint32", 4),
            ("int64", 8),
            ("uint64", 8),
            ("float16", 2),
            ("float32", 4),
            ("float64", 8),
            ("bfloat16", 2),
            ("float8e4m3", 1),
            ("float8e5m2", 1),
        ];
        TYPES.get(self.data_type as usize).copied()
    }
}

/// A time in which collection was paused.
#[derive(Clone, Copy, PartialEq, Message)]
pub struct Pause {
    #[prost(uint64, tag = 1)]
    pub start_ns: u64,
    #[prost(uint64, tag = 2)]
    pub end_ns: u64,
}

/// Running totals of tracing. The last such record holds.
#[derive(Clone, PartialEq, Message)]
pub struct Totals {
    /// Whether HIP was told to report its calls, so that each of its kernels should have a cause.
    #[prost(bool, tag = 1)]
    pub traces_hip: bool,
    /// Events without a record. A push and its pop are two.
    #[prost(uint64, tag = 2)]
    pub dropped: u64,
    #[prost(uint64, tag = 3)]
    pub null_texts: u64,
    /// Longer than [`MAX_TEXT_BYTES`].
    #[prost(uint64, tag = 4)]
    pub long_texts: u64,
    #[prost(uint64, tag = 5)]
    pub non_utf8_texts: u64,
    /// Pops and stops with no open range.
    #[prost(uint64, tag = 6)]
    pub unmatched_ends: u64,
    /// Ranges that were still open when their thread or the capture ended.
    #[prost(uint64, tag = 7)]
    pub unclosed_ranges: u64,
    #[prost(uint64, tag = 8)]
    pub untimed_copies: u64,
    #[prost(uint64, tag = 9)]
    pub unfinished_copies: u64,
    /// Copies whose signal a thread of the library completed.
    #[prost(uint64, tag = 10)]
    pub relayed_copies: u64,
    #[prost(message, repeated, tag = 11)]
    pub memory: Vec<MemoryUse>,
    /// Whether copies were traced, so that no record of one means that there was none.
    #[prost(bool, tag = 12)]
    pub traces_copies: bool,
    /// Traced HSA calls that reserved packets outside any HIP call, while those were traced too.
    #[prost(uint64, tag = 13)]
    pub reservations_outside_hip: u64,
    /// The oldest ranges that have been open for a while, with no duration. If the process dies,
    /// they tell where it was.
    #[prost(message, repeated, tag = 14)]
    pub open_ranges: Vec<Marker>,
}

/// The allocations on one agent, also those made while collection was paused. Scratch is apart.
#[derive(Clone, Copy, PartialEq, Message)]
pub struct MemoryUse {
    #[prost(uint32, tag = 1)]
    pub node_id: u32,
    #[prost(uint64, tag = 2)]
    pub allocations: u64,
    #[prost(uint64, tag = 3)]
    pub frees: u64,
    #[prost(uint64, tag = 4)]
    pub peak_bytes: u64,
    #[prost(uint64, tag = 5)]
    pub unfreed_bytes: u64,
}

impl MemoryUse {
    pub fn allocate(&mut self, bytes: u64) {
        self.allocations += 1;
        self.unfreed_bytes = self.unfreed_bytes.saturating_add(bytes);
        self.peak_bytes = self.peak_bytes.max(self.unfreed_bytes);
    }

    pub fn free(&mut self, bytes: u64) {
        self.frees += 1;
        self.unfreed_bytes = self.unfreed_bytes.saturating_sub(bytes);
    }
}

impl Totals {
    /// What whoever reads the events should know, given how many dispatches have no cause.
    pub(crate) fn notices(&self, without_cause: u64) -> impl Iterator<Item = String> {
        let counts = [
            (
                self.dropped,
                "calls, markers and other events that were dropped, because a buffer was full, \
                 the capture could not be written, or a signal handler or a fork came between",
            ),
            (
                if self.traces_hip { without_cause } else { 0 },
                "kernels launched outside any traced HIP call, as under AMD_DIRECT_DISPATCH=0, \
                 straight through HSA, or when another profiler has taken an older HIP's one callback",
            ),
            (
                self.reservations_outside_hip,
                "submissions outside any traced HIP call, as under AMD_DIRECT_DISPATCH=0, \
                 straight through HSA, or when another profiler has taken an older HIP's one callback",
            ),
            (self.null_texts, "markers whose text was a null pointer"),
            (self.long_texts, "markers whose text was cut to 4096 bytes"),
            (self.non_utf8_texts, "markers whose text is not UTF-8"),
            (self.unmatched_ends, "pops and stops with no open range"),
            (
                self.unclosed_ranges,
                "ranges that were never closed, and end with their thread or the capture",
            ),
            (
                self.untimed_copies,
                "copies that the runtime gave no times for",
            ),
            (
                self.unfinished_copies,
                "copies that were not seen to finish, and have no record",
            ),
            (
                self.relayed_copies,
                "copies that share a signal, which hsaprof completed for them a moment later",
            ),
        ];
        counts
            .into_iter()
            .filter(|&(count, _)| count > 0)
            .map(|(count, what)| format!("{what}: {count}"))
    }
}
