//! What the shape and the resources of a launch show, with or without counters.

use super::{Advice, Subject};
use crate::category::is_from_a_library;
use crate::explain::Limiter;
use crate::findings::FindingKind;
use crate::hardware::{Limit, SIMDS};
use crate::kernels::Role;
use crate::words::{count, number, percent, share, size};

/// Tiled matrix kernels give waves up for registers and LDS on purpose.
const TILED: [&str; 9] = [
    "gemm",
    "matmul",
    "attn",
    "attend",
    "attention",
    "fmha",
    "flash",
    "mfma",
    "wmma",
];
/// The least share of the time that a last round must waste.
const LEAST_WASTE: f64 = 0.2;

pub(super) fn small_grid(subject: &Subject) -> Option<Advice> {
    let Subject {
        name,
        launch,
        gpu,
        verdict,
        ..
    } = subject;
    let (units, unit, workgroups) = (gpu.units()?, gpu.hardware()?.unit(), launch.workgroups);
    let is_small = (1..=units / 2).contains(&workgroups) && subject.is_long();
    if subject.role == Role::Copies
        || verdict.limiter == Limiter::Memory
        || !(is_small || verdict.limiter == Limiter::Grid)
    {
        return None;
    }
    let evidence = format!(
        "Its grid is {} of {}, and a workgroup runs on one {unit}.",
        count(workgroups, "workgroup"),
        count(launch.workgroup_size.into(), "work-item"),
    );
    let (title, filled, wanted) = if workgroups < units {
        let title = format!(
            "{name} can use only {workgroups} of {} {unit}s",
            number(units)
        );
        (title, share(workgroups, units), units)
    } else {
        let (waves, simds) = (
            u64::from(launch.waves_in_a_workgroup(gpu)),
            units.saturating_mul(SIMDS.into()),
        );
        let title = format!(
            "{name} has only {} for {} SIMDs",
            count(workgroups.saturating_mul(waves), "wave"),
            number(simds)
        );
        (
            title,
            launch.filled_share(gpu),
            simds.div_ceil(waves.max(1)),
        )
    };
    let advice = format!(
        "Split the work into at least {} workgroups, batch several problems into one launch, or \
         run other kernels beside it on more streams.",
        number(wanted)
    );
    let advice = Advice::new(FindingKind::SmallGrid, title, evidence, advice);
    Some(advice.saving(
        1.0 - filled,
        format!("if the same work spread evenly over all {unit}s."),
    ))
}

/// A CU that holds many workgroups runs a few of them faster, unless they only wait.
pub(super) fn last_round(subject: &Subject) -> Option<Advice> {
    let Subject {
        name,
        launch,
        gpu,
        verdict,
        ..
    } = subject;
    let (units, unit) = (gpu.units()?, gpu.hardware()?.unit());
    let in_a_unit = match verdict.limiter {
        Limiter::Memory => return None,
        Limiter::Latency => launch.occupancy(gpu)?.workgroups,
        _ => SIMDS.div_ceil(launch.waves_in_a_workgroup(gpu).max(1)),
    };
    let at_once = units.saturating_mul(in_a_unit.into());
    let rounds = launch.workgroups.div_ceil(at_once);
    let waste = 1.0 - share(launch.workgroups, rounds.saturating_mul(at_once));
    if rounds < 2 || waste < LEAST_WASTE || !subject.is_long() || subject.role == Role::Copies {
        return None;
    }
    let last = launch.workgroups - (rounds - 1) * at_once;
    let advice = Advice::new(
        FindingKind::LastRound,
        format!(
            "{name} fills only {} of the GPU in the last of {rounds} rounds",
            percent(share(last, at_once))
        ),
        format!(
            "It has {} workgroups, and {} fill the {} {unit}s.",
            number(launch.workgroups),
            number(at_once),
            number(units)
        ),
        format!(
            "Choose tiles that make the grid a multiple of {} workgroups, or much larger.",
            number(at_once)
        ),
    );
    Some(advice.saving(waste, "if all its workgroups take equally long."))
}

pub(super) fn partial_waves(subject: &Subject) -> Option<Advice> {
    let Subject {
        name,
        launch,
        gpu,
        verdict,
        ..
    } = subject;
    let (used, lanes) = (launch.workgroup_size, launch.lanes(gpu));
    // With fewer waves than SIMDs, fuller waves would only leave more SIMDs idle.
    let least_workgroups = gpu.units().unwrap_or(256).saturating_mul(SIMDS.into());
    let applies = (1..=lanes / 2).contains(&used) && launch.workgroups > least_workgroups;
    (applies && subject.is_long() && verdict.limiter != Limiter::Memory).then(|| {
        let advice = Advice::new(
            FindingKind::PartialWaves,
            format!("{name} uses {used} of a wave's {lanes} lanes"),
            format!(
                "Each of its {} workgroups has {}, and takes a whole wave of {lanes}.",
                number(launch.workgroups),
                count(used.into(), "work-item"),
            ),
            format!("Make the workgroup size a multiple of {lanes}, such as 256."),
        );
        advice.saving(
            1.0 - share(used.into(), lanes.into()),
            "if its time fell with the number of waves.",
        )
    })
}

/// A SIMD holds too few of its waves to hide the latency of memory.
pub(super) fn occupancy(subject: &Subject) -> Option<Advice> {
    let Subject {
        name,
        launch,
        gpu,
        verdict,
        ..
    } = subject;
    let (hardware, units, now) = (gpu.hardware()?, gpu.units()?, launch.occupancy(gpu)?);
    let lower_name = name.to_lowercase();
    let is_on_purpose =
        is_from_a_library(subject.full_name) || TILED.iter().any(|word| lower_name.contains(word));
    // Half the slots are enough for most kernels, so that is the aim.
    let (slots, aim) = (hardware.max_waves, hardware.max_waves / 2);
    let wanted = hardware.workgroups_for(aim, launch.workgroup_size, launch.registers);
    if verdict.is_bound_by_a_unit()
        || (is_on_purpose && verdict.limiter != Limiter::Latency)
        || now.waves_per_simd > 0.75 * f64::from(aim)
        // The grid must have the workgroups to fill the room that would be made.
        || launch.workgroups < units.saturating_mul(wanted.into())
        || !subject.is_long()
    {
        return None;
    }

    let waves = (now.waves_per_simd / f64::from(now.workgroups) * f64::from(wanted)).ceil() as u32;
    let vgprs = hardware.vgprs(launch.registers);
    let (most_vgprs, most_lds) = (
        hardware.vgprs_for(waves, launch.registers),
        hardware.lds_for(wanted),
    );
    let mut advice = Vec::new();
    if now.limit == Limit::WorkgroupSize {
        advice.push(
            "Use workgroups of 256: the registers leave room for more waves, but not for another \
             workgroup of this size."
                .into(),
        );
    } else {
        advice.extend((vgprs > most_vgprs).then(|| {
            format!(
                "Get down to {most_vgprs} VGPRs: unroll less, keep fewer values live, or ask for \
                 it with __launch_bounds__({}, {waves}) and check that nothing spills.",
                launch.workgroup_size
            )
        }));
        advice.extend((launch.lds > most_lds).then(|| {
            format!(
                "Get down to {} of LDS for each workgroup, or share the same LDS among more \
                 work-items.",
                size(most_lds.into())
            )
        }));
    }
    let cause = match now.limit {
        Limit::WorkgroupSize => "The workgroup size limits",
        Limit::Lds => "LDS limits",
        _ => "Registers limit",
    };
    let advice = Advice::new(
        FindingKind::Occupancy,
        format!(
            "{cause} {name} to {} of {slots} waves per SIMD",
            now.waves_per_simd
        ),
        format!(
            "With {vgprs} VGPRs, {} of LDS and {} work-items, a {} of {} holds {}.",
            size(launch.lds.into()),
            launch.workgroup_size,
            hardware.unit(),
            gpu.architecture.as_deref()?,
            count(now.workgroups.into(), "workgroup"),
        ),
        advice.join(" "),
    );
    Some(advice.saving(
        (1.0 - now.waves_per_simd / f64::from(aim)).min(verdict.room_beside(&[])),
        format!("with {aim} waves, if it only waits for memory. If it is busy computing, more waves gain nothing."),
    ))
}
