//! The GPUs that the simulator can pose as. Plain data, used on any thread.

/// SIMDs per GPU. The runtimes size their copy grids and save areas by it, so it is kept small.
pub const SIMDS: u64 = 32;
/// Compute units per gfx9 GPU.
pub const COMPUTE_UNITS: u32 = SIMDS as u32 / 4;
/// The shader clock.
pub const ENGINE_MHZ: u64 = 2000;
/// Device memory per GPU. Only the pages that are touched take host memory.
pub const VRAM_BYTES: u64 = 16 << 30;
/// LDS per workgroup.
pub const LDS_BYTES: u32 = 64 << 10;
/// The base of the 4 GiB window in which flat addresses mean LDS.
pub const LDS_APERTURE: u64 = 1 << 48;
/// The base of the 4 GiB window in which flat addresses mean private memory.
pub const SCRATCH_APERTURE: u64 = 2 << 48;

/// One GPU architecture.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Arch {
    pub name: &'static str,
    /// Major, minor and stepping, as two decimal digits each.
    pub target_version: u32,
    /// The PCI device. The runtimes believe it before `target_version`, so the two must agree.
    pub device_id: u32,
    /// libdrm's `AMDGPU_FAMILY_*`.
    pub family_id: u32,
}

impl Arch {
    /// The one architecture whose instructions are executed.
    pub const GFX90A: Self = Self::new("gfx90a", 9_00_10, 0x740f, 141);

    pub const ALL: [Self; 11] = [
        Self::new("gfx906", 9_00_06, 0x66a1, 141),
        Self::new("gfx908", 9_00_08, 0x738c, 141),
        Self::GFX90A,
        Self::new("gfx942", 9_04_02, 0x74a1, 141),
        Self::new("gfx950", 9_05_00, 0x75a0, 141),
        Self::new("gfx1030", 10_03_00, 0x73bf, 143),
        Self::new("gfx1100", 11_00_00, 0x744c, 145),
        Self::new("gfx1101", 11_00_01, 0x747e, 145),
        Self::new("gfx1151", 11_05_01, 0x1586, 150),
        Self::new("gfx1200", 12_00_00, 0x7590, 152),
        Self::new("gfx1201", 12_00_01, 0x7550, 152),
    ];

    const fn new(name: &'static str, target_version: u32, device_id: u32, family_id: u32) -> Self {
        Self {
            name,
            target_version,
            device_id,
            family_id,
        }
    }

    pub fn major(self) -> u32 {
        self.target_version / 10_000
    }

    /// Whether the interpreter knows this architecture's instructions.
    pub fn executes(self) -> bool {
        self.target_version == Self::GFX90A.target_version
    }

    /// The dies that act as one GPU, each with shader engines and an L2 cache of its own.
    pub fn xccs(self) -> u32 {
        match self.target_version {
            9_04_00..10_00_00 => 2,
            _ => 1,
        }
    }

    /// Work-items per wave.
    pub fn wave_size(self) -> u64 {
        if self.major() >= 10 { 32 } else { 64 }
    }
}

/// A GPU's position among the simulated GPUs, from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GpuIndex(pub u32);

impl GpuIndex {
    const FIRST_ID: u32 = 4096;

    /// The GPU with the driver's `id`, if it is one of the first `gpus`.
    pub fn from_id(id: u32, gpus: u32) -> Option<Self> {
        id.checked_sub(Self::FIRST_ID)
            .filter(|&index| index < gpus)
            .map(Self)
    }

    /// The driver's name for this GPU. Like a real one, it is neither an index nor a node number.
    pub fn id(self) -> u32 {
        Self::FIRST_ID + self.0
    }

    /// Its topology node. Node 0 is the CPU.
    pub fn node(self) -> u32 {
        self.0 + 1
    }

    /// The number in `/dev/dri/renderD*`.
    pub fn render_minor(self) -> u32 {
        128 + self.0
    }
}
