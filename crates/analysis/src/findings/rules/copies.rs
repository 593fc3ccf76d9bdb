//! Copies that are slow, tiny, or take longer than the kernels.

use super::{Profiles, WORTHWHILE};
use crate::findings::gpu::{GpuProfile, LARGE_COPY_BYTES, TINY_COPY_BYTES, TINY_COPY_NS};
use crate::findings::{Finding, FindingKind};
use crate::words::{count, duration, number, percent, rate, share, size};

/// PCIe 5.0 x16.
const FASTEST_BYTES_PER_NS: u64 = 64;
const LEAST_TINY_COPIES: u64 = 100;
const LEAST_SAVING_NS: u64 = 1_000_000;
/// Any program copies its input once and its result once.
const LEAST_REPEATED_COPIES: u64 = 10;

fn is_worthwhile(gpu: &GpuProfile, saving_ns: u64) -> bool {
    let is_large = |busy_ns: u64| share(saving_ns, gpu.steady_ns().max(busy_ns)) >= WORTHWHILE;
    saving_ns >= LEAST_SAVING_NS
        && gpu
            .timeline
            .as_ref()
            .is_some_and(|totals| is_large(totals.busy_ns))
}

/// The simulator copies at the speed of the host, which says nothing about a link.
pub(super) fn slow(run: &Profiles, gpu: &GpuProfile) -> Option<Finding> {
    let (slow, fast, example) = (gpu.copies.slow, gpu.copies.fast, gpu.copies.slowest);
    let at_best_ns = slow.bytes / FASTEST_BYTES_PER_NS;
    let saving_ns = slow
        .tally
        .ns
        .saturating_sub(at_best_ns)
        .min(gpu.timeline.as_ref()?.busy_ns);
    if gpu.agent.is_simulated() || !is_worthwhile(gpu, saving_ns) {
        return None;
    }
    let mut evidence = vec![format!(
        "{} of {} or more moved {} in {}. PCIe 3.0 x16 carries 16 GB/s, and 4.0 twice that.",
        count(slow.tally.count, "copy"),
        size(LARGE_COPY_BYTES),
        size(slow.bytes),
        duration(slow.tally.ns),
    )];
    if fast.tally.count > 0 {
        let others = count(fast.tally.count, "other large copy");
        evidence.push(format!("{others} reached {}.", rate(fast.bytes_per_ns())));
    }
    Some(
        Finding {
            title: format!(
                "Copies between host and GPU run at only {}",
                rate(slow.bytes_per_ns())
            ),
            assumption: format!("at the {FASTEST_BYTES_PER_NS} GB/s of PCIe 5.0 x16."),
            evidence,
            advice:
                "Copy from pinned memory (hipHostMalloc) on the GPU's NUMA node, and check the \
                 link's speed and width with `lspci -vv`."
                    .into(),
            example_ns: Some([example.start_ns, example.end_ns]),
            ..Finding::new(FindingKind::SlowCopies, gpu, saving_ns)
        }
        .naming(run, "They are made at", &gpu.copies.slow_lines),
    )
}

pub(super) fn tiny(run: &Profiles, gpu: &GpuProfile) -> Option<Finding> {
    let (tiny, totals) = (gpu.copies.tiny, gpu.timeline.as_ref()?);
    let gaps_ns = totals.before_tiny_copies_ns;
    let saving_ns = tiny.tally.ns.min(totals.busy_ns) + gaps_ns;
    if tiny.tally.count < LEAST_TINY_COPIES || !is_worthwhile(gpu, saving_ns) {
        return None;
    }
    let (copies, time, waited) = (
        number(tiny.tally.count),
        duration(tiny.tally.ns),
        duration(gaps_ns),
    );
    let (title, evidence) = match tiny.bytes {
        0 => (
            format!(
                "{copies} copies take only {} each",
                duration(tiny.tally.mean_ns())
            ),
            format!(
                "The input has no sizes, but copies of under {} us are small. They took {time}",
                TINY_COPY_NS / 1000
            ),
        ),
        bytes => (
            format!(
                "{copies} copies move only {} each",
                size(bytes / tiny.tally.count)
            ),
            format!(
                "Copies of up to {} moved {} in {time}",
                size(TINY_COPY_BYTES),
                size(bytes)
            ),
        ),
    };
    Some(
        Finding {
            title,
            assumption: "if they, and the gaps before them, took no time.".into(),
            evidence: vec![format!(
                "{evidence}, and the GPU waited {waited} for them to start."
            )],
            advice: "Pack the data into one copy, pass small inputs as kernel arguments, and keep \
                 scalar results on the GPU until they are needed."
                .into(),
            ..Finding::new(FindingKind::TinyCopies, gpu, saving_ns)
        }
        .naming(run, "They are made at", &gpu.copies.tiny_lines),
    )
}

/// The simulator times kernels and copies by different clocks, which cannot be compared.
pub(super) fn dominant(run: &Profiles, gpu: &GpuProfile) -> Option<Finding> {
    let (copies, busy_ns) = (&gpu.copies, gpu.timeline.as_ref()?.busy_ns);
    let others_ns = copies
        .all
        .ns
        .saturating_sub(copies.host.ns)
        .saturating_add(gpu.kernel_ns);
    let alone_ns = busy_ns.saturating_sub(others_ns);
    let is_dominant = gpu.kernel_ns > 0 && alone_ns > gpu.kernel_ns;
    if gpu.agent.is_simulated()
        || copies.host.count < LEAST_REPEATED_COPIES
        || !is_dominant
        || !is_worthwhile(gpu, alone_ns)
    {
        return None;
    }
    Some(
        Finding {
            title: "Copying takes longer than computing".into(),
            assumption: "if the data stayed on the GPU.".into(),
            evidence: vec![
                format!(
                    "{} copies between host and GPU took {}, and all kernels {}.",
                    number(copies.host.count),
                    duration(copies.host.ns),
                    duration(gpu.kernel_ns),
                ),
                format!(
                    "For at least {} of its busy time the GPU did nothing but those copies.",
                    percent(share(alone_ns, busy_ns))
                ),
            ],
            advice:
                "Keep the data on the GPU between kernels. What must move can overlap them, with \
                 hipMemcpyAsync from pinned memory on a second stream."
                    .into(),
            ..Finding::new(FindingKind::CopyBound, gpu, copies.host.ns.min(busy_ns))
        }
        .naming(run, "The copies are made at", &copies.host_lines),
    )
}
