//! The message that opens a segment. Tags never change.

use prost::Message;

/// It follows the process record. Its totals cover all that the process recorded before it.
#[derive(Clone, PartialEq, Message)]
pub struct Segment {
    /// From 0.
    #[prost(uint64, tag = 1)]
    pub number: u64,
    #[prost(uint64, tag = 2)]
    pub start_ns: u64,
    #[prost(message, repeated, tag = 3)]
    pub kernels: Vec<KernelTotals>,
    #[prost(message, repeated, tag = 4)]
    pub ranges: Vec<RangeTotals>,
    #[prost(message, repeated, tag = 5)]
    pub gpus: Vec<GpuTotals>,
    /// Dispatches that were submitted in earlier pauses.
    #[prost(uint64, tag = 6)]
    pub filtered: u64,
}

impl Segment {
    pub fn earlier_dispatches(&self) -> u64 {
        let calls = self.kernels.iter().map(|kernel| kernel.calls);
        calls.fold(0, u64::saturating_add)
    }
}

/// The finished dispatches of one kernel.
#[derive(Clone, Copy, PartialEq, Message)]
pub struct KernelTotals {
    #[prost(uint32, tag = 1)]
    pub kernel_id: u32,
    #[prost(uint64, tag = 2)]
    pub calls: u64,
    #[prost(uint64, tag = 3)]
    pub total_ns: u64,
    #[prost(uint64, tag = 4)]
    pub min_ns: u64,
    #[prost(uint64, tag = 5)]
    pub max_ns: u64,
}

/// The ranges whose texts differ only in their numbers.
#[derive(Clone, PartialEq, Message)]
pub struct RangeTotals {
    #[prost(string, tag = 1)]
    pub pattern: String,
    #[prost(uint64, tag = 2)]
    pub total_ns: u64,
    /// How many fell in each of [`super::RANGE_BUCKETS_NS`], and then how many took longer.
    #[prost(uint64, repeated, tag = 3)]
    pub buckets: Vec<u64>,
}

/// The time in which at least one kernel ran on a GPU.
#[derive(Clone, PartialEq, Message)]
pub struct GpuTotals {
    #[prost(uint32, tag = 1)]
    pub node_id: u32,
    #[prost(uint64, tag = 2)]
    pub busy_ns: u64,
    /// In order, without gaps. A kernel that is still running may yet fill some of it.
    #[prost(message, repeated, tag = 3)]
    pub idle: Vec<IdleTime>,
}

/// How much of a stretch of time had no kernel.
#[derive(Clone, Copy, PartialEq, Message)]
pub struct IdleTime {
    #[prost(uint64, tag = 1)]
    pub start_ns: u64,
    #[prost(uint64, tag = 2)]
    pub end_ns: u64,
    #[prost(uint64, tag = 3)]
    pub idle_ns: u64,
}
