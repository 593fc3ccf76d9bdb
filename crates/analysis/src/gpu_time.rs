//! The time that each GPU of one process is busy, copying and idle.

use std::collections::BTreeMap;

use hsaprof_trace::Span;
use serde::Serialize;

use crate::coverage::Coverage;

/// An agent, as one process knows it.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Device {
    pub hostname: String,
    pub pid: u32,
    /// Such as `GPU 0`.
    pub agent: String,
}

/// One process's use of one GPU. Kernels and copies can overlap, so the parts may exceed the whole.
#[derive(Debug, Serialize)]
#[non_exhaustive]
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

#[derive(Default)]
pub struct Gpus {
    /// By any number that tells them apart.
    gpus: BTreeMap<u32, Gpu>,
    pauses: Vec<Span>,
}

#[derive(Default)]
struct Gpu {
    window: Option<Span>,
    kernels: Coverage,
    copies: Coverage,
    work: Coverage,
    work_and_pauses: Coverage,
    pauses_added: usize,
}

impl Gpus {
    pub fn add_kernel(&mut self, gpu: u32, span: Span) {
        self.add(gpu, span).kernels.add(span);
    }

    pub fn add_copy(&mut self, gpu: u32, span: Span) {
        self.add(gpu, span).copies.add(span);
    }

    pub fn add_pause(&mut self, span: Span) {
        self.pauses.push(span);
    }

    fn add(&mut self, gpu: u32, span: Span) -> &mut Gpu {
        let gpu = self.gpus.entry(gpu).or_default();
        let old = gpu.window.unwrap_or(span);
        let (start_ns, end_ns) = (old.start_ns.min(span.start_ns), old.end_ns.max(span.end_ns));
        gpu.window = Some(Span::new(start_ns, end_ns));
        gpu.work.add(span);
        gpu.work_and_pauses.add(span);
        gpu.catch_up(&self.pauses);
        gpu
    }

    pub fn finish(self, device: impl Fn(u32) -> Device) -> impl Iterator<Item = GpuTime> {
        self.gpus.into_iter().map(move |(key, mut gpu)| {
            gpu.catch_up(&self.pauses);
            let window = gpu.window.unwrap_or_default();
            let (work_ns, known_ns) = (gpu.work.within(window), gpu.work_and_pauses.within(window));
            GpuTime {
                device: device(key),
                span_ns: window.duration_ns(),
                busy_ns: gpu.kernels.within(window),
                copying_ns: gpu.copies.within(window),
                idle_ns: window.duration_ns().saturating_sub(known_ns),
                paused_ns: known_ns.saturating_sub(work_ns),
            }
        })
    }
}

impl Gpu {
    fn catch_up(&mut self, pauses: &[Span]) {
        let added = std::mem::replace(&mut self.pauses_added, pauses.len());
        (pauses[added..].iter()).for_each(|&pause| self.work_and_pauses.add(pause));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn idle_is_what_no_kernel_copy_or_pause_covers() {
        let mut gpus = Gpus::default();
        gpus.add_pause(Span::new(0, 110));
        gpus.add_kernel(1, Span::new(100, 130));
        gpus.add_kernel(1, Span::new(120, 140));
        gpus.add_copy(1, Span::new(135, 160));
        gpus.add_kernel(1, Span::new(190, 200));
        gpus.add_pause(Span::new(150, 170));
        let it = gpus.finish(|_| Device::default()).next().unwrap();
        let times = [
            it.span_ns,
            it.busy_ns,
            it.copying_ns,
            it.idle_ns,
            it.paused_ns,
        ];
        assert_eq!(times, [100, 50, 25, 20, 10]);
    }
}
