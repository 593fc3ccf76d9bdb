//! Kernels of which a SIMD holds too few waves to hide the latency of memory.

use super::kernels::{KernelOnGpu, LEAST_DURATION_NS};
use crate::findings::{Finding, FindingKind};
use crate::hardware::Limit;
use crate::words::{count, size};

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

pub(super) fn low(kernel: &KernelOnGpu) -> Option<Finding> {
    let (hardware, units) = (kernel.gpu.architecture()?, kernel.units()?);
    let name = kernel.name().to_lowercase();
    if kernel.run.is_from_library(kernel.id) || TILED.iter().any(|word| name.contains(word)) {
        return None;
    }
    // Half the slots are enough for most kernels, so that is the aim.
    let (slots, aim) = (hardware.max_waves, hardware.max_waves / 2);
    let found = kernel.affected(|launch, calls| {
        let now = hardware.occupancy(launch.registers, launch.lds, launch.workgroup_size)?;
        let wanted = hardware.workgroups_for(aim, launch.workgroup_size, launch.registers);
        // The grid must have the workgroups to fill the room that would be made.
        (now.waves_per_simd <= 0.75 * f64::from(aim)
            && launch.workgroups >= units.saturating_mul(wanted.into())
            && calls.mean_ns() >= LEAST_DURATION_NS)
            .then(|| (1.0 - now.waves_per_simd / f64::from(aim), (now, wanted)))
    })?;
    let (launch, (now, wanted), unit) = (found.launch, found.detail, hardware.unit());

    let waves = (now.waves_per_simd / f64::from(now.workgroups) * f64::from(wanted)).ceil() as u32;
    let vgprs = hardware.vgprs(launch.registers);
    let (most_vgprs, most_lds) = (
        hardware.vgprs_for(waves, launch.registers),
        hardware.lds_for(wanted),
    );
    let fewer_vgprs = format!(
        "Get down to {most_vgprs} VGPRs: unroll less, keep fewer values live, or ask for it with \
         __launch_bounds__({}, {waves}) and check that nothing spills.",
        launch.workgroup_size
    );
    let less_lds = format!(
        "Get down to {} of LDS for each workgroup, or share the same LDS among more work-items.",
        size(most_lds.into())
    );
    let (cause, advice) = match now.limit {
        Limit::WorkgroupSize => (
            "The workgroup size limits",
            vec![
                "Use workgroups of 256: the registers leave room for more waves, but not for \
                  another workgroup of this size."
                    .into(),
            ],
        ),
        limit => (
            if limit == Limit::Lds {
                "LDS limits"
            } else {
                "Registers limit"
            },
            [
                (vgprs > most_vgprs, fewer_vgprs),
                (launch.lds > most_lds, less_lds),
            ]
            .into_iter()
            .filter_map(|(applies, advice)| applies.then_some(advice))
            .collect(),
        ),
    };
    let evidence = format!(
        "With {vgprs} VGPRs, {} of LDS and {} work-items, a {unit} of {} holds {}.",
        size(launch.lds.into()),
        launch.workgroup_size,
        kernel.gpu.agent.name,
        count(now.workgroups.into(), "workgroup"),
    );
    Some(Finding {
        title: format!(
            "{cause} {} to {} of {slots} waves per SIMD",
            kernel.name(),
            now.waves_per_simd
        ),
        assumption: format!(
            "with {aim} waves, if it only waits for memory. If it is busy computing, more waves \
             gain nothing."
        ),
        advice: advice.join(" "),
        ..kernel.finding(FindingKind::Occupancy, &found, vec![evidence])
    })
}
