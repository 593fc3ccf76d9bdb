//! The advice of `explain` about single kernels, where it matters to the steady state of a GPU.

use std::collections::BTreeMap;

use super::{Profiles, WORTHWHILE};
use crate::category::is_from_a_library;
use crate::durations::Tally;
use crate::explain::{Advice, Launch, SHORT_NS};
use crate::findings::gpu::GpuProfile;
use crate::findings::{Finding, FindingKind};
use crate::words::{count, duration, percent, share};

/// With more kernel time than this for each unit of busy time, kernels share the GPU.
const SHARED: f64 = 1.2;

/// The launches of a kernel that one kind of advice applies to.
struct Affected {
    calls: Tally,
    saving_ns: u64,
    /// That for the launch which takes the most time.
    advice: Advice,
}

pub(super) fn findings(run: &Profiles, gpu: &GpuProfile) -> Vec<Finding> {
    let mut launches: Vec<_> = gpu.launches.iter().collect();
    launches.sort_by_key(|&(launch, calls)| std::cmp::Reverse((calls.ns, launch)));
    let mut all = BTreeMap::<_, Affected>::new();
    for (launch, &calls) in launches {
        let name = run.names.short(launch.kernel);
        let (advice, is_certain) = run
            .explainer
            .advise(name, launch, &gpu.agent, calls.mean_ns());
        for advice in advice {
            if !is_worth_telling(&advice, is_certain, (launch, calls), run, gpu) {
                continue;
            }
            let saving_ns = (advice.gain.unwrap_or(1.0) * calls.ns as f64) as u64;
            let affected = all.entry((launch.kernel, advice.kind)).or_insert(Affected {
                calls: Tally::default(),
                saving_ns: 0,
                advice,
            });
            affected.calls.add(calls);
            affected.saving_ns = affected.saving_ns.saturating_add(saving_ns);
        }
    }
    all.retain(|_, affected| share(affected.calls.ns, gpu.kernel_ns) >= WORTHWHILE);
    let finding = |((kernel, _), affected)| finding(run.table.name(kernel), affected, gpu);
    all.into_iter().map(finding).collect()
}

/// `explain` is asked about a kernel. Here nobody has asked, so the user must be able to act on it.
fn is_worth_telling(
    advice: &Advice,
    is_certain: bool,
    (launch, calls): (&Launch, Tally),
    run: &Profiles,
    gpu: &GpuProfile,
) -> bool {
    use FindingKind::*;
    let is_own = !is_from_a_library(run.table.name(launch.kernel));
    let is_long = calls.mean_ns() >= SHORT_NS;
    let is_shared = gpu
        .timeline
        .as_ref()
        .is_some_and(|totals| share(gpu.kernel_ns, totals.busy_ns) > SHARED);
    let applies = match advice.kind {
        Scratch | Spills | LocalArray => is_own,
        SmallGrid => is_long && !is_shared,
        LastRound => is_own && !is_shared,
        Bandwidth => is_certain,
        CacheMisses => is_long,
        BusyUnit | Latency => is_own && is_certain,
        _ => is_own && is_long,
    };
    applies && advice.gain.is_none_or(|gain| gain >= WORTHWHILE)
}

fn finding(kernel: &str, affected: Affected, gpu: &GpuProfile) -> Finding {
    let Affected {
        calls,
        saving_ns,
        advice,
    } = affected;
    let mut evidence = advice.evidence;
    if !advice.lines.is_empty() {
        evidence.push(format!("See {}.", advice.lines.join(", ")));
    }
    evidence.push(format!(
        "{} took {}, {} of the GPU's kernel time.",
        count(calls.count, "such call"),
        duration(calls.ns),
        percent(share(calls.ns, gpu.kernel_ns)),
    ));
    // Calls that overlap cannot save more than the time that they cover.
    let busy_ns = gpu
        .timeline
        .as_ref()
        .map_or(u64::MAX, |totals| totals.busy_ns);
    Finding {
        title: advice.title,
        assumption: advice.assumption,
        evidence,
        advice: advice.advice,
        kernel: Some(kernel.into()),
        ..Finding::new(advice.kind, gpu, saving_ns.min(busy_ns))
    }
}
