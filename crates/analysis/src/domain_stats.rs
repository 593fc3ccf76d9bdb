//! What the tables of tracing hold.

use serde::Serialize;

use crate::KernelStats;
use crate::gpu_time::{Device, GpuTime};

/// Its fields are keys of `hsaprof stats --json`. Lists by name have the largest total first.
#[derive(Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Domains {
    pub hip_calls: Vec<TimeStats>,
    pub hsa_calls: Vec<TimeStats>,
    /// Of other libraries, in AMD's files.
    pub other_calls: Vec<TimeStats>,
    /// Ranges, and marks, which are `untimed`.
    pub ranges: Vec<TimeStats>,
    pub copies: Vec<CopyStats>,
    pub memory: Vec<MemoryStats>,
    pub scratch: Vec<ScratchStats>,
    pub gpu_time: Vec<GpuTime>,
    /// Calls, markers, copies and allocations that have no record.
    pub dropped_events: u64,
    /// Whether a process may have made copies that have no record.
    #[serde(skip)]
    pub(crate) may_lack_copies: bool,
}

impl Domains {
    /// Whether anything but kernels was recorded.
    pub fn has_events(&self) -> bool {
        let by_name = [
            &self.hip_calls,
            &self.hsa_calls,
            &self.other_calls,
            &self.ranges,
        ];
        by_name.iter().any(|rows| !rows.is_empty())
            || self.copies.len() + self.memory.len() + self.scratch.len() > 0
    }
}

/// The calls of one function, or the markers with one text. The fields mean what a kernel's do.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct TimeStats {
    pub name: String,
    pub calls: u64,
    pub untimed: u64,
    pub total_ns: u64,
    pub min_ns: u64,
    pub median_ns: u64,
    pub max_ns: u64,
}

impl From<&KernelStats> for TimeStats {
    fn from(row: &KernelStats) -> Self {
        Self {
            name: row.name.clone(),
            calls: row.calls,
            untimed: row.untimed,
            total_ns: row.total_ns,
            min_ns: row.min_ns,
            median_ns: row.median_ns,
            max_ns: row.max_ns,
        }
    }
}

#[derive(Debug, Default, Serialize)]
#[non_exhaustive]
pub struct CopyStats {
    /// As the input names it, such as `MEMORY_COPY_HOST_TO_DEVICE`.
    pub direction: String,
    pub copies: u64,
    pub total_ns: u64,
    /// `None` if the input has no sizes.
    pub bytes: Option<u64>,
    /// Over the copies that have both a size and a time.
    pub bytes_per_second: Option<f64>,
    /// The bytes and nanoseconds of those.
    #[serde(skip)]
    pub(crate) measured: (f64, f64),
}

#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct MemoryStats {
    #[serde(flatten)]
    pub device: Device,
    pub allocations: u64,
    pub frees: u64,
    pub peak_bytes: u64,
    pub unfreed_bytes: u64,
}

#[derive(Debug, Default, Serialize)]
#[non_exhaustive]
pub struct ScratchStats {
    #[serde(flatten)]
    pub device: Device,
    pub allocations: u64,
    pub largest_bytes: u64,
    /// Spent on allocating and freeing it.
    pub total_ns: u64,
}

impl ScratchStats {
    pub(crate) fn add(&mut self, is_allocation: bool, bytes: u64, duration_ns: u64) {
        self.allocations += u64::from(is_allocation);
        self.largest_bytes = self.largest_bytes.max(bytes);
        self.total_ns = self.total_ns.saturating_add(duration_ns);
    }
}
