//! Jobs on several GPUs: time in collectives, and a rank that the others wait for.

use std::collections::{BTreeMap, BTreeSet};

use super::{Profiles, WORTHWHILE};
use crate::durations::{Tally, median};
use crate::findings::gpu::GpuProfile;
use crate::findings::{Finding, FindingKind};
use crate::words::{count, duration, number, percent, share};

const LEAST_COMMUNICATION: f64 = 0.15;
/// GPUs of one model differ by a few percent.
const LEAST_LAG: f64 = 0.15;

fn collectives(run: &Profiles, gpu: &GpuProfile) -> Tally {
    let mut all = Tally::default();
    let kernels = gpu
        .kernels
        .iter()
        .filter(|(kernel, _)| run.is_collective(**kernel));
    kernels.for_each(|(_, &calls)| all.add(calls));
    all
}

pub(super) fn communication(run: &Profiles, gpu: &GpuProfile) -> Option<Finding> {
    let totals = gpu.timeline.as_ref()?;
    let (calls, busy_ns) = (collectives(run, gpu), totals.busy_ns);
    let computing_ns = gpu.kernel_ns.saturating_sub(calls.ns);
    let alone_ns = busy_ns.saturating_sub(computing_ns.saturating_add(gpu.copies.all.ns));
    if share(alone_ns, gpu.steady_ns()) < LEAST_COMMUNICATION || computing_ns == 0 {
        return None;
    }
    Some(Finding {
        title: format!(
            "Collectives take {} of the kernel time",
            percent(share(calls.ns, gpu.kernel_ns))
        ),
        assumption: "if they took no time, or all ran beside other kernels.".into(),
        evidence: vec![
            format!(
                "{} took {}, and all other kernels {}.",
                count(calls.count, "collective kernel"),
                duration(calls.ns),
                duration(computing_ns),
            ),
            format!(
                "Nothing else ran for at least {} of the {}.",
                duration(alone_ns),
                super::gaps::steady_time(gpu, totals),
            ),
        ],
        advice: "A collective also waits for the last rank to arrive, so read the traces of all \
                 ranks together. If none lags, send fewer and larger messages, and overlap them \
                 with computing."
            .into(),
        ..Finding::new(FindingKind::Communication, gpu, calls.ns.min(busy_ns))
    })
}

struct Rank<'a> {
    name: String,
    gpu: &'a GpuProfile,
    computing_ns: u64,
    collectives: Tally,
}

/// The busiest GPU of each rank. Without numbers, ranks are the GPUs that run collectives at the
/// same time. `None` if the input seems to hold several jobs, or a rank's times are not whole.
fn ranks<'a>(run: &Profiles<'a>) -> Option<Vec<Rank<'a>>> {
    let is_numbered = run.gpus.iter().any(|gpu| gpu.rank.is_some());
    let (mut ranks, mut pids) = (BTreeMap::<String, Rank>::new(), BTreeMap::new());
    let mut windows = BTreeMap::new();
    for gpu in run.gpus.iter().filter(|gpu| gpu.kernel_ns > 0) {
        let collectives = collectives(run, gpu);
        let name = match gpu.rank {
            Some(rank) => format!("Rank {rank}"),
            None if !is_numbered && collectives.count > 0 => run.place(gpu),
            None => continue,
        };
        if *pids.entry(name.clone()).or_insert(gpu.pid) != gpu.pid {
            return None;
        }
        let window = gpu.timeline.as_ref()?.window;
        let (start_ns, end_ns) = windows.entry(&gpu.hostname).or_insert((0, u64::MAX));
        (*start_ns, *end_ns) = (window.start_ns.max(*start_ns), window.end_ns.min(*end_ns));
        if ranks
            .get(&name)
            .is_none_or(|rank| rank.gpu.kernel_ns < gpu.kernel_ns)
        {
            let rank = Rank {
                name: name.clone(),
                gpu,
                computing_ns: gpu.kernel_ns.saturating_sub(collectives.ns),
                collectives,
            };
            ranks.insert(name, rank);
        }
    }
    let is_one_job = is_numbered || windows.values().all(|(start_ns, end_ns)| start_ns < end_ns);
    (is_one_job && ranks.len() > 1).then(|| ranks.into_values().collect())
}

pub(super) fn lagging(run: &Profiles) -> Option<Finding> {
    let mut ranks = ranks(run)?;
    ranks.sort_by_key(|rank| rank.computing_ns);
    let (slowest, others) = ranks.split_last()?;
    computes_longer(run, slowest, others).or_else(|| {
        ranks.sort_by_key(|rank| rank.collectives.ns);
        let (latest, others) = ranks.split_first()?;
        arrives_last(latest, others)
    })
}

fn computes_longer(run: &Profiles, rank: &Rank, others: &[Rank]) -> Option<Finding> {
    let usual_ns = median(others.iter().map(|other| other.computing_ns));
    let excess_ns = rank.computing_ns - usual_ns;
    // Simulated kernels take a tiny part of the host's time, whatever they do.
    let whole_ns = if rank.gpu.agent.is_simulated() {
        rank.gpu.kernel_ns
    } else {
        rank.gpu.steady_ns()
    };
    if share(excess_ns, usual_ns) < LEAST_LAG || share(excess_ns, whole_ns) < WORTHWHILE {
        return None;
    }
    let usual = |kernel: u32| {
        let calls = |other: &Rank| other.gpu.kernels.get(&kernel).copied().unwrap_or_default();
        Tally {
            count: median(others.iter().map(|other| calls(other).count)),
            ns: median(others.iter().map(|other| calls(other).ns)),
        }
    };
    let own: BTreeSet<_> = rank
        .gpu
        .kernels
        .keys()
        .filter(|kernel| !run.is_collective(**kernel))
        .collect();
    let pairs = own
        .into_iter()
        .map(|&kernel| (kernel, rank.gpu.kernels[&kernel], usual(kernel)));
    let (kernel, here, there) =
        pairs.max_by_key(|(_, here, there)| here.ns.saturating_sub(there.ns))?;
    let calls = |calls: Tally| match calls.count {
        0 => "none".into(),
        _ => format!(
            "{} of {}",
            count(calls.count, "call"),
            duration(calls.mean_ns())
        ),
    };
    let advice = if here.count == there.count {
        "It makes the same calls, and they take longer. Check that its share of the data is no \
             larger, and then its GPU's clock, power limit and other users."
    } else {
        "It makes other calls than the rest. Spread that work over all ranks."
    };
    Some(Finding {
        title: format!(
            "{} computes {} longer than the others",
            rank.name,
            percent(share(excess_ns, usual_ns))
        ),
        assumption: "if the others wait for it, and no rank took longer than the median.".into(),
        evidence: vec![
            format!(
                "Its kernels took {}, without collectives. The median of {} is {}.",
                duration(rank.computing_ns),
                count(others.len() as u64, "other rank"),
                duration(usual_ns),
            ),
            format!(
                "{} differs most: {}, against {}.",
                run.names.short(kernel),
                calls(here),
                calls(there),
            ),
        ],
        advice: advice.into(),
        ..Finding::new(FindingKind::LaggingRank, rank.gpu, excess_ns)
    })
}

/// The rank that comes last to a collective spends the least time in it.
fn arrives_last(rank: &Rank, others: &[Rank]) -> Option<Finding> {
    let (own, usual_ns) = (
        rank.collectives,
        median(others.iter().map(|other| other.collectives.ns)),
    );
    let waited_ns = usual_ns - own.ns;
    let elapsed_ns = median(others.iter().map(|other| other.gpu.steady_ns()));
    if others
        .iter()
        .any(|other| other.collectives.count != own.count)
        || own.ns > usual_ns / 2
        || share(waited_ns, elapsed_ns) < LEAST_COMMUNICATION
    {
        return None;
    }
    Some(Finding {
        title: format!("{} comes late to the collectives", rank.name),
        assumption: "if the others no longer waited for it.".into(),
        evidence: vec![
            format!(
                "It spent {} in its {} collectives. The median of the other ranks is {}.",
                duration(own.ns),
                number(own.count),
                duration(usual_ns),
            ),
            format!(
                "Its other kernels took {}, against {}.",
                duration(rank.computing_ns),
                duration(median(others.iter().map(|other| other.computing_ns))),
            ),
        ],
        advice:
            "Look at what its host does between kernels: loading data, logging and saving often \
                 fall to one rank. Check its CPU and NUMA binding."
                .into(),
        ..Finding::new(FindingKind::LaggingRank, rank.gpu, waited_ns)
    })
}
