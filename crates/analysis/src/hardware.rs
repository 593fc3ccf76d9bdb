//! What each architecture has, and how many waves of a kernel fit into it. The numbers are those of
//! LLVM's AMDGPU backend, and a test compares the results with clang's.

use hsaprof_model::Catalog;

/// In a CU of gfx9, or in a WGP, which is two CUs of gfx10 and later. HIP's kernels use whole WGPs
/// unless they are compiled with `-mcumode`, which no trace records.
pub(crate) const SIMDS: u32 = 4;
const SGPR_FILE: u32 = 800;
/// Traces round the count of SGPRs up to this.
const SGPR_STEP: u32 = 16;

/// As allocated. 0 is unknown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Registers {
    pub arch: u32,
    /// `None` if the input lacks it, since many kernels have none.
    pub accum: Option<u32>,
    pub scalar: u32,
    pub wave_size: u32,
    /// Whether `arch` is twice what the input says.
    pub is_corrected: bool,
}

impl Registers {
    /// For each kernel of `catalog`.
    ///
    /// AMD's profilers that do not know gfx950 count its VGPRs in granules of 4 instead of 8, and
    /// give no AGPRs. That shows in counts that the hardware cannot allocate, and is undone.
    pub fn of(catalog: &Catalog) -> Vec<Self> {
        let mut all: Vec<_> = catalog
            .kernels
            .iter()
            .map(|kernel| Self {
                arch: kernel.arch_vgprs.unwrap_or(0),
                accum: kernel.accum_vgprs,
                scalar: kernel.sgprs.unwrap_or(0),
                wave_size: kernel.wave_size,
                is_corrected: false,
            })
            .collect();
        let is_halved = catalog
            .agents
            .iter()
            .any(|agent| agent.name.starts_with("gfx95"))
            && all
                .iter()
                .all(|registers| registers.accum.unwrap_or(0) == 0 && registers.arch <= 256)
            && all.iter().any(|registers| registers.arch % 8 == 4);
        if is_halved {
            for registers in &mut all {
                registers.arch *= 2;
                registers.is_corrected = true;
            }
        }
        all
    }
}

#[derive(Clone, Copy)]
pub struct Architecture {
    pub max_waves: u32,
    /// The VGPRs of a SIMD, per lane of a wave of 64, and how many are allocated at a time.
    vgpr_file: u32,
    vgpr_granule: u32,
    /// AGPRs come out of the same file. gfx908 has a second file for them.
    is_unified: bool,
    pub lds: u32,
    lds_granule: u32,
    pub is_rdna: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    /// Every slot for a wave is taken.
    None,
    Vgprs,
    Sgprs,
    Lds,
    /// More waves would fit, but no further whole workgroup does.
    WorkgroupSize,
}

#[derive(Clone, Copy, Debug)]
pub struct Occupancy {
    /// In a CU or WGP.
    pub workgroups: u32,
    pub waves_per_simd: f64,
    pub limit: Limit,
}

impl Architecture {
    pub fn named(name: &str) -> Option<Self> {
        let gcn = Self {
            max_waves: 10,
            vgpr_file: 256,
            vgpr_granule: 4,
            is_unified: false,
            lds: 64 << 10,
            lds_granule: 512,
            is_rdna: false,
        };
        let cdna = Self {
            max_waves: 8,
            vgpr_file: 512,
            vgpr_granule: 8,
            is_unified: true,
            ..gcn
        };
        let rdna = |max_waves, vgpr_file, vgpr_granule| Self {
            max_waves,
            vgpr_file,
            vgpr_granule,
            lds: 128 << 10,
            is_rdna: true,
            ..gcn
        };
        Some(match name.strip_prefix("gfx")?.split(':').next()? {
            "900" | "906" | "908" => gcn,
            "90a" | "940" | "941" | "942" => cdna,
            "950" => Self {
                lds: 160 << 10,
                lds_granule: 1280,
                ..cdna
            },
            "1010" | "1011" | "1012" => rdna(20, 512, 4),
            "1030" | "1031" | "1032" | "1033" | "1034" | "1035" | "1036" => rdna(16, 512, 8),
            "1102" | "1103" | "1150" | "1152" => rdna(16, 512, 8),
            "1100" | "1101" | "1151" | "1200" | "1201" => rdna(16, 768, 12),
            _ => return None,
        })
    }

    /// What holds a workgroup.
    pub fn unit(&self) -> &'static str {
        if self.is_rdna { "WGP" } else { "CU" }
    }

    pub fn units(&self, compute_units: u64) -> u64 {
        compute_units >> u32::from(self.is_rdna)
    }

    /// Where the trace does not say, it is HIP's default.
    pub fn wave_size(&self, registers: Registers) -> u32 {
        if self.is_rdna && registers.wave_size != 64 {
            32
        } else {
            64
        }
    }

    pub fn vgprs(&self, registers: Registers) -> u32 {
        if self.is_unified {
            registers.arch.saturating_add(registers.accum.unwrap_or(0))
        } else {
            registers.arch.max(registers.accum.unwrap_or(0))
        }
    }

    /// The most VGPRs that let a SIMD hold `waves`.
    pub fn vgprs_for(&self, waves: u32, registers: Registers) -> u32 {
        let (file, granule) = self.vgpr_file_for(registers);
        file / waves.max(1) / granule * granule
    }

    /// The most VGPRs that the compiler gives a kernel for workgroups of up to `size`.
    pub fn most_vgprs(&self, size: u32, registers: Registers) -> u32 {
        let waves = size.div_ceil(self.wave_size(registers)).div_ceil(SIMDS);
        let addressable = if self.is_unified { 512 } else { 256 };
        self.vgprs_for(waves, registers).min(addressable)
    }

    /// The most LDS that lets a CU or WGP hold `workgroups`.
    pub fn lds_for(&self, workgroups: u32) -> u32 {
        self.lds / workgroups.max(1) / self.lds_granule * self.lds_granule
    }

    fn vgpr_file_for(&self, registers: Registers) -> (u32, u32) {
        let factor = 64 / self.wave_size(registers);
        (self.vgpr_file * factor, self.vgpr_granule * factor)
    }

    /// `None` if the trace lacks the registers or the size, or the kernel could not have run.
    pub fn occupancy(&self, registers: Registers, lds: u32, size: u32) -> Option<Occupancy> {
        let (file, granule) = self.vgpr_file_for(registers);
        let waves = size.div_ceil(self.wave_size(registers));
        let by_vgprs =
            file.checked_div(self.vgprs(registers).checked_next_multiple_of(granule)?)?;
        // With the fewest SGPRs that the rounded count can stand for.
        let by_sgprs = if self.is_rdna {
            u32::MAX
        } else {
            SGPR_FILE / (registers.scalar.saturating_sub(SGPR_STEP) + 1)
        };
        let slots = SIMDS * by_vgprs.min(by_sgprs).min(self.max_waves);
        let by_lds = self
            .lds
            .checked_div(lds.checked_next_multiple_of(self.lds_granule)?);
        // A workgroup of several waves takes one of a CU's 16 barriers.
        let by_barriers = (waves > 1).then_some(if self.is_rdna { 32 } else { 16 });
        let limits = [Some(slots.checked_div(waves)?), by_lds, by_barriers];
        let workgroups = limits
            .into_iter()
            .flatten()
            .min()
            .filter(|&workgroups| workgroups > 0)?;
        let limit = match workgroups * waves {
            held if held == SIMDS * self.max_waves => Limit::None,
            _ if by_lds == Some(workgroups) && workgroups < slots / waves => Limit::Lds,
            held if held + SIMDS <= slots => Limit::WorkgroupSize,
            _ if by_vgprs < self.max_waves && by_vgprs <= by_sgprs => Limit::Vgprs,
            _ if by_sgprs < self.max_waves => Limit::Sgprs,
            _ => Limit::WorkgroupSize,
        };
        Some(Occupancy {
            workgroups,
            waves_per_simd: f64::from(workgroups * waves) / f64::from(SIMDS),
            limit,
        })
    }

    /// How many workgroups of `size` give each SIMD at least `waves`.
    pub fn workgroups_for(&self, waves: u32, size: u32, registers: Registers) -> u32 {
        (SIMDS * waves).div_ceil(size.div_ceil(self.wave_size(registers)).max(1))
    }
}
