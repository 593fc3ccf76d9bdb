//! The time that a GPU is busy, copying and idle for one process.

use hsaprof_model::Span;
use serde::Serialize;

use crate::tracing::Device;
use crate::work::{Coverage, Work, WorkLog};

/// One process's use of one GPU. Kernels and copies can overlap, so the parts may exceed the whole.
#[derive(Debug, Serialize)]
pub struct GpuTime {
    #[serde(flatten)]
    pub device: Device,
    /// From the start of its first kernel or copy to the end of its last.
    pub span_ns: u64,
    /// With at least one kernel running.
    pub busy_ns: u64,
    pub copying_ns: u64,
    /// With neither.
    pub idle_ns: u64,
    /// With neither recorded, while collection was paused.
    pub paused_ns: u64,
}

/// Takes the work of one GPU in order of time.
#[derive(Default)]
pub(crate) struct GpuClock {
    start_ns: Option<u64>,
    kernels: Coverage,
    copies: Coverage,
    both: Coverage,
    paused_ns: u64,
}

impl GpuClock {
    pub fn add(&mut self, work: &Work, log: &WorkLog) {
        match self.start_ns {
            Some(_) => {
                self.paused_ns += log.paused_ns(Span::new(self.both.until_ns, work.start_ns))
            }
            None => self.start_ns = Some(work.start_ns),
        }
        self.both.add(work.span());
        if work.is_copy() {
            self.copies.add(work.span());
        } else {
            self.kernels.add(work.span());
        }
    }

    pub fn finish(self, device: Device) -> GpuTime {
        let span_ns = self.both.until_ns - self.start_ns.unwrap_or(0);
        GpuTime {
            device,
            span_ns,
            busy_ns: self.kernels.ns,
            copying_ns: self.copies.ns,
            idle_ns: span_ns - self.both.ns - self.paused_ns,
            paused_ns: self.paused_ns,
        }
    }
}
