//! A kernel with one shape and one set of resources, and how it fills a GPU.

use hsaprof_model::KernelCode;

use super::peaks::Gpu;
use crate::hardware::{Occupancy, Registers, SIMDS};
use crate::kernels::RowKey;
use crate::words::share;

/// What is unknown is 0.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Launch {
    /// The index of its name.
    pub kernel: u32,
    pub workgroups: u64,
    pub workgroup_size: u32,
    pub lds: u32,
    pub scratch: u32,
    pub registers: Registers,
}

pub(super) type LaunchKey = (u32, u64, u32);

impl Launch {
    pub(super) fn of_row(key: &RowKey) -> Self {
        Self {
            kernel: key.kernel,
            workgroups: key.shape.workgroups(),
            workgroup_size: key.shape.workgroup_items(),
            lds: key.shape.lds.unwrap_or(0),
            scratch: key.shape.scratch.unwrap_or(0),
            registers: key.registers,
        }
    }

    /// For a kernel that has not run. Without launch bounds, it gets the usual workgroup.
    pub(super) fn of_code(code: &KernelCode) -> Self {
        Self {
            workgroup_size: match code.max_workgroup_size {
                0 | 1024.. => 256,
                bound => bound,
            },
            lds: code.lds_size,
            scratch: code.scratch_size,
            registers: Registers {
                arch: code.vgprs,
                accum: None,
                scalar: code.sgprs,
                wave_size: code.wave_size,
                is_corrected: false,
            },
            ..Self::default()
        }
    }

    /// What is the same in every counter pass, whichever tool made it.
    pub(super) fn key(&self) -> LaunchKey {
        (self.kernel, self.workgroups, self.workgroup_size)
    }

    pub(super) fn occupancy(&self, gpu: &Gpu) -> Option<Occupancy> {
        gpu.hardware()?
            .occupancy(self.registers, self.lds, self.workgroup_size)
    }

    /// The lanes of one of its waves.
    pub(super) fn lanes(&self, gpu: &Gpu) -> u32 {
        gpu.hardware().map_or(self.registers.wave_size, |hardware| {
            hardware.wave_size(self.registers)
        })
    }

    pub(super) fn waves_in_a_workgroup(&self, gpu: &Gpu) -> u32 {
        self.workgroup_size.div_ceil(self.lanes(gpu).max(1))
    }

    /// The share of the GPU's SIMDs that can get a wave. 1 if that is not known.
    pub(super) fn filled_share(&self, gpu: &Gpu) -> f64 {
        let Some(units) = gpu.units().filter(|_| self.workgroups > 0) else {
            return 1.0;
        };
        let simds_of_one = self.waves_in_a_workgroup(gpu).min(SIMDS);
        (share(self.workgroups, units) * share(simds_of_one.into(), SIMDS.into())).min(1.0)
    }
}
