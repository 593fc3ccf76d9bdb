//! What the counters of a launch show.

use super::{Advice, Subject};
use crate::explain::{Limiter, OccupancyReached, WaveCycles};
use crate::findings::FindingKind;
use crate::words::{percent, rate, share, size};

const LANES: f64 = 64.0;
/// The most bytes that one lane loads or stores, and the usual number.
const WIDEST_ACCESS: f64 = 16.0;
const USUAL_ACCESS: f64 = 4.0;
/// A misaligned wave touches one more cache line.
const CACHE_LINE: f64 = 128.0;
const MANY_CONFLICTS_PER_ACCESS: f64 = 0.5;
const FEW_LANES: f64 = 0.7;
const LOW_HIT_RATE: f64 = 0.5;
/// A smaller share of the time is not worth advice.
const LEAST_GAIN: f64 = 0.05;

pub(super) fn uncoalesced(subject: &Subject) -> Option<Advice> {
    let moved = subject.reading.get("l2_bytes_per_instruction")?;
    // Functions that it calls are not part of what is known of its code.
    let widest = subject.code.and_then(|code| code.instructions.as_ref());
    let widest = widest
        .filter(|found| found.calls == 0)
        .map(|found| f64::from(found.widest_access));
    let most_used = LANES * widest.unwrap_or(WIDEST_ACCESS).max(USUAL_ACCESS);
    (moved > 1.25 * (most_used + CACHE_LINE)).then(|| {
        let advice = Advice::new(
            FindingKind::Uncoalesced,
            format!("{} has uncoalesced accesses", subject.name),
            format!(
                "A wave's load or store moves {} between L1 and L2, and its lanes can use at most {}.",
                size(moved as u64),
                size(most_used as u64)
            ),
            "Make neighbouring work-items touch neighbouring addresses: swap the indices, use a \
             structure of arrays, or transpose through LDS.",
        );
        let room = subject.verdict.room_beside(&[Limiter::Memory]);
        advice.saving(
            (1.0 - LANES * USUAL_ACCESS / moved).min(room),
            "if its time fell with the bytes moved, down to 4 for each lane.",
        )
    })
}

pub(super) fn bank_conflicts(subject: &Subject) -> Option<Advice> {
    let Subject {
        name,
        reading,
        launch,
        gpu,
        verdict,
        ..
    } = subject;
    let per_access = reading.get("lds_conflicts_per_access");
    // The share is of all CUs, and a small grid has its conflicts in few of them.
    let used = gpu
        .units()
        .map_or(1.0, |units| share(launch.workgroups, units));
    let used = if used > 0.0 { used.min(1.0) } else { 1.0 };
    let lost = reading
        .get("lds_conflict_share")
        .map(|lost| (lost / used).min(1.0));
    if per_access < Some(MANY_CONFLICTS_PER_ACCESS) && lost < Some(LEAST_GAIN) {
        return None;
    }
    let evidence = [
        per_access.map(|conflicts| {
            format!("Each cycle of access comes with {conflicts:.1} of conflict.")
        }),
        lost.map(|lost| format!("LDS spends {} of the time on conflicts.", percent(lost))),
    ];
    let advice = Advice::new(
        FindingKind::BankConflicts,
        format!("{name} has LDS bank conflicts"),
        evidence.into_iter().flatten().collect::<Vec<_>>().join(" "),
        "Pad each row of the shared array by one element, or swizzle its index, so that the lanes \
         of a wave use different banks.",
    );
    Some(match lost {
        Some(lost) => advice.saving(
            lost.min(verdict.room_beside(&[Limiter::Lds])),
            "if nothing else runs during a conflict.",
        ),
        None => advice,
    })
}

pub(super) fn divergence(subject: &Subject) -> Option<Advice> {
    let Subject {
        name,
        reading,
        launch,
        gpu,
        verdict,
        ..
    } = subject;
    let (active, lanes) = (reading.get("active_lane_share")?, launch.lanes(gpu).max(1));
    // Lanes that a workgroup leaves empty are no matter of branches.
    let slots = u64::from(launch.waves_in_a_workgroup(gpu)) * u64::from(lanes);
    let filled = if slots > 0 {
        share(launch.workgroup_size.into(), slots)
    } else {
        1.0
    };
    let gain = (1.0 - active / filled).min(verdict.room_beside(&[Limiter::Valu]));
    (active > 0.0 && active / filled < FEW_LANES && gain >= LEAST_GAIN).then(|| {
        let advice = Advice::new(
            FindingKind::Divergence,
            format!("{name} has divergent lanes"),
            format!(
                "A vector instruction has {} of its lanes active, on average.",
                percent(active)
            ),
            "Give neighbouring work-items the same branches and trip counts: sort or bin the work, \
             or branch on the wave's index.",
        );
        advice.saving(
            gain,
            "if its time fell with the number of vector instructions.",
        )
    })
}

/// Misses alone are no fault: a kernel that streams has them, and one that computes hides them.
pub(super) fn cache_misses(subject: &Subject) -> Option<Advice> {
    let Subject {
        name,
        reading,
        verdict,
        ..
    } = subject;
    let hit_rate = reading.get("l2_hit_rate").filter(|&rate| rate > 0.0)?;
    let is_starved =
        reading.get("write_bytes").is_some() && *verdict.units.get(&Limiter::Memory)? < 0.3;
    (verdict.limiter == Limiter::Address && is_starved && hit_rate < LOW_HIT_RATE).then(|| {
        let mut advice = Advice::new(
            FindingKind::CacheMisses,
            format!(
                "{name} misses the L2 cache on {} of its requests",
                percent(1.0 - hit_rate)
            ),
            format!(
                "Its address units are busy for {} of the time, yet little data moves.",
                percent(verdict.share(Limiter::Address))
            ),
            "Make neighbouring work-items touch neighbouring addresses, sort indirect indices, and \
             work in tiles that fit the cache.",
        );
        advice.evidence.extend(traffic(subject));
        advice.saving(
            1.0 - hit_rate,
            "if its time fell by the share of the requests that miss.",
        )
    })
}

fn traffic(Subject { reading, gpu, .. }: &Subject) -> Option<String> {
    let ways = [("reads", "read_bytes"), ("writes", "write_bytes")].into_iter();
    let ways = ways
        .filter_map(|(verb, bytes)| Some(format!("{verb} {}", size(reading.get(bytes)? as u64))));
    Some(format!(
        "A call {}: {}, where the memory's peak is {}.",
        ways.collect::<Vec<_>>().join(" and "),
        rate(reading.memory_bytes("read_bytes")? / reading.ns?),
        rate(gpu.peak_bytes_per_second? / 1e9),
    ))
}

/// What helps against the limiter as such, unless one of `others` already gives its cause.
pub(super) fn limiter(subject: &Subject, others: &[Advice]) -> Option<Advice> {
    use FindingKind::{BankConflicts, CacheMisses, Divergence, Occupancy, Uncoalesced};
    let verdict = &subject.verdict;
    let (causes, advice): (&[_], _) = match verdict.limiter {
        Limiter::Memory => return bandwidth(subject),
        Limiter::Latency if others.iter().all(|other| other.kind != Occupancy) => {
            return Some(latency(subject));
        }
        Limiter::Valu => (
            &[Divergence],
            "Execute fewer vector instructions: hoist index arithmetic out of loops, use packed \
             or narrower types and fast math, or move products of matrices to the matrix units.",
        ),
        Limiter::Mfma => (&[], "Use a narrower type, or cut the padding of tiles."),
        Limiter::Lds => (
            &[BankConflicts],
            "Keep more in registers, so that each value read from LDS is used more often, and \
             read 16 bytes at a time.",
        ),
        Limiter::Address => (
            &[Uncoalesced, CacheMisses],
            "Issue fewer loads and stores: make them 16 bytes wide, and keep data that is used \
             again in registers or LDS.",
        ),
        _ => return None,
    };
    if others.iter().any(|other| causes.contains(&other.kind)) {
        return None;
    }
    let room = verdict.room_beside(&[verdict.limiter]);
    let advice = Advice::new(
        FindingKind::BusyUnit,
        format!("{} is {}", subject.name, verdict.headline()),
        format!(
            "The busiest other unit is at {} of its peak.",
            percent(1.0 - room)
        ),
        advice,
    );
    Some(advice.saving(
        1.0 - verdict.share(verdict.limiter),
        "for the same instructions at the peak. Fewer of them save in proportion.",
    ))
}

fn bandwidth(subject: &Subject) -> Option<Advice> {
    let Subject {
        name,
        reading,
        verdict,
        ..
    } = subject;
    let mut advice = Advice::new(
        FindingKind::Bandwidth,
        format!("{name} is {}", verdict.headline()),
        traffic(subject)?,
        "Compare what it reads with the size of its input. If that is more, reuse data by tiling \
         or through LDS. If not, only fusing it with its neighbours or a narrower type helps.",
    );
    let hits = reading.get("l2_hit_rate");
    advice
        .evidence
        .extend(hits.map(|rate| format!("{} of its L2 requests hit.", percent(rate))));
    Some(advice.saving(
        1.0 - verdict.share(Limiter::Memory),
        "for the same bytes at the peak. Moving fewer bytes saves in proportion.",
    ))
}

fn latency(subject: &Subject) -> Advice {
    let room = subject.verdict.room_beside(&[]);
    let mut evidence = format!(
        "Its busiest unit is at {} of its peak.",
        percent(1.0 - room)
    );
    if let Some(cycles) = WaveCycles::of(subject) {
        evidence += &format!(
            " A wave waits for data or a barrier for {} of its life.",
            percent(cycles.waiting_for_data)
        );
    }
    let OccupancyReached {
        reached, possible, ..
    } = OccupancyReached::of(subject);
    let lacks_waves = reached
        .zip(possible)
        .is_some_and(|(reached, possible)| reached < possible / 2.0);
    let advice = if lacks_waves {
        "Fewer than half the possible waves are resident. Launch more workgroups if there are \
         few, give each more work if they are short, and even out their work."
    } else {
        "Keep more loads in flight: give each work-item several independent elements, load them \
         before using any, and use fewer barriers."
    };
    let title = format!("{} is bound by latency", subject.name);
    Advice::new(FindingKind::Latency, title, evidence, advice)
        .saving(room, "if its busiest unit never had to wait.")
}
