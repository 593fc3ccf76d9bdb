//! The duration model. Pure: the same work always takes the same time.

use hsaprof_sim_isa::{Launch, UnitWork};

use crate::arch::{COMPUTE_UNITS, ENGINE_MHZ, SIMDS};

const LAUNCH_NS: u64 = 40;
pub const CYCLES_PER_INSTRUCTION: u64 = 4;
/// What each wave of a kernel that is not executed is taken to do.
const ASSUMED_INSTRUCTIONS: u64 = 10;
const COPIED_BYTES_PER_NS: u64 = 64;

/// The waves of a dispatch, counting a partial workgroup as a whole one.
pub fn waves(launch: &Launch, wave_size: u64) -> u64 {
    let items: u32 = launch.workgroup_size.into_iter().map(u32::from).product();
    workgroups(launch).saturating_mul(items.div_ceil(wave_size as u32).into())
}

pub fn workgroups(launch: &Launch) -> u64 {
    let sides = launch.grid_size.into_iter().zip(launch.workgroup_size);
    sides
        .map(|(grid, workgroup)| u64::from(grid.div_ceil(workgroup.into())))
        .fold(1, u64::saturating_mul)
}

/// A kernel whose `waves` executed `instructions` between them. A wave stays on one SIMD.
pub fn executed_ns(instructions: u64, waves: u64) -> u64 {
    let cycles = instructions
        .div_ceil(waves.clamp(1, SIMDS))
        .saturating_mul(CYCLES_PER_INSTRUCTION);
    LAUNCH_NS + cycles.saturating_mul(1000) / ENGINE_MHZ
}

/// The least that a kernel takes for its `work`. A SIMD has a matrix unit, and a CU has LDS.
pub fn units_ns(work: UnitWork, waves: u64, workgroups: u64) -> u64 {
    let matrix = work.matrix_cycles.div_ceil(waves.clamp(1, SIMDS));
    let lds = work
        .lds_cycles
        .div_ceil(workgroups.clamp(1, COMPUTE_UNITS.into()));
    LAUNCH_NS + matrix.max(lds).saturating_mul(1000) / ENGINE_MHZ
}

/// A kernel that is only timed.
pub fn assumed_ns(waves: u64) -> u64 {
    executed_ns(waves.saturating_mul(ASSUMED_INSTRUCTIONS), waves)
}

/// A runtime's copy or fill kernel that was carried out without its instructions.
pub fn transfer_ns(bytes: u64) -> u64 {
    LAUNCH_NS + bytes / COPIED_BYTES_PER_NS
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn partial_waves_and_workgroups_count_whole() {
        let launch = Launch {
            workgroup_size: [10, 10, 1],
            grid_size: [25, 10, 2],
            ..Launch::default()
        };
        assert_eq!(waves(&launch, 64), 2 * 6);
        assert_eq!(waves(&launch, 32), 4 * 6);
    }

    #[test]
    fn waves_run_side_by_side_until_the_simds_are_full() {
        let with_waves = |waves| executed_ns(100 * waves, waves);
        assert_eq!([1, 32, 64].map(with_waves), [240, 240, 440]);
    }

    #[test]
    fn an_empty_kernel_is_cheap() {
        assert_eq!((executed_ns(1, 1), assumed_ns(1)), (42, 60));
    }

    #[test]
    fn the_largest_grid_does_not_wrap() {
        let launch = Launch {
            workgroup_size: [1; 3],
            grid_size: [u32::MAX; 3],
            ..Launch::default()
        };
        assert!(assumed_ns(waves(&launch, 64)) > 1 << 50);
    }
}
