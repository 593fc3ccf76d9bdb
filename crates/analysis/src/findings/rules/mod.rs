//! When a finding appears, and what it says.

mod copies;
mod gaps;
mod kernels;
mod memory;
mod occupancy;
mod ranks;

use std::cell::OnceCell;

use super::gpu::Gpu;
use super::timeline::Work;
use super::words::share;
use super::{Finding, Kind};
use crate::short_names::short_names;

/// A saving below this share of the time that it comes out of is not worth a finding.
const WORTHWHILE: f64 = 0.05;
/// The kernels of a process with less than this share of the busiest one's time do not matter.
const MINOR: f64 = 0.01;

/// Everything that was read.
pub(super) struct Run {
    gpus: Vec<Gpu>,
    names: Vec<String>,
    short_names: OnceCell<Vec<String>>,
}

impl Run {
    pub fn new(gpus: Vec<Gpu>, names: Vec<String>) -> Self {
        Self {
            gpus,
            names,
            short_names: OnceCell::new(),
        }
    }

    fn short(&self, kernel: u32) -> &str {
        &self.short_names.get_or_init(|| short_names(&self.names))[kernel as usize]
    }

    fn between(&self, place: [Work; 2]) -> String {
        let [before, after] = place.map(|work| match work {
            Work::Kernel(kernel) => self.short(kernel),
            Work::Copy => "a copy",
        });
        match place {
            [Work::Copy, Work::Copy] => "between two copies".into(),
            [a, b] if a == b => format!("between two runs of {before}"),
            _ => format!("between {before} and {after}"),
        }
    }

    /// RCCL's and MSCCL's kernels, and the like. Their time is mostly spent waiting for others.
    fn is_collective(&self, kernel: u32) -> bool {
        let marks = ["ncclDevKernel", "ncclKernel", "rcclDevKernel", "msccl"];
        self.name_has(kernel, &marks) || self.name_has(kernel, &["cross_device_reduce"])
    }

    /// Its registers and launch shape are not the user's to choose.
    fn is_from_library(&self, kernel: u32) -> bool {
        const STARTS: &str = "Cijk_ Custom_Cijk_ __amd_rocclr_ at:: aiter:: ck:: ck_tile:: \
            rocprim:: hipcub:: thrust:: rocblas_ rocsolver rocsparse rocrand MIOpen miopen igemm_";
        let name = &self.names[kernel as usize];
        let name = name.strip_prefix("void ").unwrap_or(name);
        self.is_collective(kernel) || STARTS.split(' ').any(|it| name.starts_with(it))
    }

    fn name_has(&self, kernel: u32, words: &[&str]) -> bool {
        (words.iter()).any(|word| self.names[kernel as usize].contains(word))
    }

    /// Such as `GPU 1 of rank 3`, with no more than it takes.
    fn place(&self, gpu: &Gpu) -> String {
        let it = &gpu.identity;
        let is_beside =
            |other: &Gpu| (other.identity.pid, &other.identity.hostname) == (it.pid, &it.hostname);
        match (self.gpus.len(), self.gpus.iter().all(is_beside), it.rank) {
            (1, ..) => "The GPU".into(),
            (_, true, _) => format!("GPU {}", it.index),
            (_, _, Some(rank)) => format!("GPU {} of rank {rank}", it.index),
            _ => format!("GPU {} of pid {}", it.index, it.pid),
        }
    }
}

impl Finding {
    fn new(kind: Kind, gpu: &Gpu, saving_ns: u64) -> Self {
        Self {
            kind,
            title: String::new(),
            saving_ns,
            assumption: String::new(),
            evidence: Vec::new(),
            advice: String::new(),
            kernel: None,
            simulated: gpu.identity.simulated,
            hostname: gpu.identity.hostname.clone(),
            pid: gpu.identity.pid,
            example_ns: None,
        }
    }
}

pub(super) fn apply(run: &Run) -> Vec<Finding> {
    let mut findings = Vec::from_iter(ranks::lagging(run));
    let counters = memory::Counters::pool(run);
    let most_kernel_ns = run.gpus.iter().map(|it| it.kernel_ns).max().unwrap_or(0);
    for gpu in &run.gpus {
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
        if share(gpu.kernel_ns, most_kernel_ns) < MINOR {
            continue;
        }
        for kernel in kernels::Kernel::worth_a_look(run, gpu) {
            // More waves or workgroups do nothing for a kernel that memory cannot feed faster.
            match memory::bandwidth(&kernel, &counters) {
                Some(finding) => findings.push(finding),
                None => findings.extend(
                    [
                        kernels::small_grid(&kernel),
                        kernels::partial_waves(&kernel),
                        occupancy::low(&kernel),
                        memory::cache_misses(&kernel, &counters),
                    ]
                    .into_iter()
                    .flatten(),
                ),
            }
            findings.extend(kernels::scratch(&kernel));
        }
    }
    findings
}
