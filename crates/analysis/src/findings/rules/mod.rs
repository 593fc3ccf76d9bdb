//! When a finding appears, and what it says.

mod copies;
mod gaps;
mod kernels;
mod ranks;

use super::gpu::GpuProfile;
use super::{Finding, FindingKind};
use crate::explain::Explainer;
use crate::kernels::{KernelTable, Role};
use crate::lines::{ByLine, Lines};
use crate::short_names::KernelNames;
use crate::words::share;

/// A saving below this share of the time that it comes out of is not worth a finding.
pub(super) const WORTHWHILE: f64 = 0.05;
/// The kernels of a process with less than this share of the busiest one's time do not matter.
const MINOR: f64 = 0.01;

/// Everything that was read.
pub(super) struct Profiles<'a> {
    pub gpus: &'a [GpuProfile],
    pub table: &'a KernelTable,
    pub names: &'a KernelNames,
    pub lines: &'a Lines,
    pub explainer: &'a Explainer<'a>,
}

impl Profiles<'_> {
    /// RCCL's kernels and the like. Their time is mostly spent waiting for others.
    fn is_collective(&self, kernel: u32) -> bool {
        self.table.role(kernel) == Role::Communicates
    }

    /// Such as `GPU 1 of rank 3`, with no more than it takes.
    fn place(&self, gpu: &GpuProfile) -> String {
        let is_beside =
            |other: &GpuProfile| (other.pid, &other.hostname) == (gpu.pid, &gpu.hostname);
        let index = gpu.agent.type_index;
        match (self.gpus.len(), self.gpus.iter().all(is_beside), gpu.rank) {
            (1, ..) => "The GPU".into(),
            (_, true, _) => format!("GPU {index}"),
            (_, _, Some(rank)) => format!("GPU {index} of rank {rank}"),
            _ => format!("GPU {index} of pid {}", gpu.pid),
        }
    }
}

impl Finding {
    fn new(kind: FindingKind, gpu: &GpuProfile, saving_ns: u64) -> Self {
        Self {
            kind,
            title: String::new(),
            saving_ns,
            assumption: String::new(),
            evidence: Vec::new(),
            advice: String::new(),
            kernel: None,
            line: None,
            simulated: gpu.agent.is_simulated(),
            hostname: gpu.hostname.clone(),
            pid: gpu.pid,
            guid: gpu.guid.clone(),
            example_ns: None,
        }
    }

    /// Adds a sentence that names the lines after `start`, if any are known.
    fn naming(mut self, run: &Profiles, start: &str, lines: &ByLine) -> Self {
        let sentence = lines
            .describe(run.lines)
            .map(|lines| format!("{start} {lines}."));
        self.line = sentence.as_ref().and(lines.main_line(run.lines));
        self.evidence.splice(1..1, sentence);
        self
    }
}

pub(super) fn apply(run: &Profiles) -> Vec<Finding> {
    let mut findings = Vec::new();
    findings.extend(ranks::lagging(run));
    let most_kernel_ns = run.gpus.iter().map(|gpu| gpu.kernel_ns).max().unwrap_or(0);
    for gpu in run.gpus {
        let of_a_gpu = [
            gaps::idle,
            gaps::start_up,
            gaps::launch_bound,
            copies::slow,
            copies::tiny,
            copies::dominant,
            ranks::communication,
        ];
        findings.extend(of_a_gpu.iter().filter_map(|rule| rule(run, gpu)));
        if share(gpu.kernel_ns, most_kernel_ns) >= MINOR {
            findings.extend(kernels::findings(run, gpu));
        }
    }
    findings
}
