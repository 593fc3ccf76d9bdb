//! Where gfx9 keeps its performance counters. Plain data, which the stand-in aqlprofile shares.

/// The target of later register accesses: instance in bits 0-7, shader engine in bits 16-23.
pub const GRBM_GFX_INDEX: u32 = 0xc200;
pub const ALL_ARRAYS: u32 = 1 << 29;
pub const ALL_INSTANCES: u32 = 1 << 30;
pub const ALL_ENGINES: u32 = 1 << 31;
pub const BROADCAST: u32 = ALL_ARRAYS | ALL_INSTANCES | ALL_ENGINES;

pub const CP_PERFMON_CNTL: u32 = 0xd808;
pub const RESET: u32 = 0;
pub const COUNT: u32 = 1;
pub const STOP: u32 = 2;
/// Or-ed with a state, this makes the count registers follow the counts.
pub const SAMPLE: u32 = 1 << 10;

pub const RLC_PERFMON_CLK_CNTL: u32 = 0xdcbf;
pub const SQ_PERFCOUNTER_CTRL: u32 = 0xd9e0;
pub const SQ_PERFCOUNTER_MASK: u32 = 0xd9e1;
/// The one register here that belongs to a queue.
pub const COMPUTE_PERFCOUNT_ENABLE: u32 = 0x2e0b;

/// PM4 opcodes, and the registers from which the two that set one count.
pub const PRED_EXEC: u8 = 0x23;
pub const COPY_DATA: u8 = 0x40;
pub const EVENT_WRITE: u8 = 0x46;
pub const ACQUIRE_MEM: u8 = 0x58;
pub const SET_SH_REG: u8 = 0x76;
pub const SET_UCONFIG_REG: u8 = 0x79;
pub const FIRST_SH_REG: u32 = 0x2c00;
pub const FIRST_UCONFIG_REG: u32 = 0xc000;
/// The event that waits for a queue's kernels.
pub const WAIT_FOR_IDLE: u32 = 0x407;
/// `COPY_DATA` of 32 bits from a register to memory.
pub const REGISTER_TO_MEMORY: u32 = 0x0200_2500;

/// The blocks, with aqlprofile's numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Block {
    Cpc = 0,
    Cpf = 1,
    Gds = 2,
    Grbm = 3,
    Spi = 5,
    Sq = 6,
    Ta = 10,
    Tca = 11,
    Tcc = 12,
    Tcp = 13,
    Td = 14,
}

impl Block {
    pub const ALL: [Self; 11] = {
        use Block::*;
        [Cpc, Cpf, Gds, Grbm, Spi, Sq, Ta, Tca, Tcc, Tcp, Td]
    };

    /// Whether each shader engine has its own.
    pub fn is_per_engine(self) -> bool {
        matches!(self, Self::Spi | Self::Sq | Self::Ta | Self::Td | Self::Tcp)
    }

    /// The bits of a select register that hold the event.
    pub fn event_mask(self) -> u32 {
        match self {
            Self::Grbm => 0x3f,
            Self::Ta | Self::Td => 0xff,
            Self::Sq => 0x1ff,
            _ => 0x3ff,
        }
    }

    /// For each slot: its select register, and those of its count's low and high words.
    #[rustfmt::skip]
    pub fn slots(self) -> &'static [[u32; 3]] {
        match self {
            Self::Cpc => &[[0xd809, 0xd006, 0xd007], [0xd803, 0xd004, 0xd005]],
            Self::Cpf => &[[0xd807, 0xd00a, 0xd00b], [0xd805, 0xd008, 0xd009]],
            Self::Gds => &[[0xda80, 0xd280, 0xd281], [0xda81, 0xd282, 0xd283],
                           [0xda82, 0xd284, 0xd285], [0xda83, 0xd286, 0xd287]],
            Self::Grbm => &[[0xd840, 0xd040, 0xd041], [0xd841, 0xd043, 0xd044]],
            Self::Spi => &[[0xd980, 0xd181, 0xd180], [0xd981, 0xd183, 0xd182],
                           [0xd982, 0xd185, 0xd184], [0xd983, 0xd187, 0xd186],
                           [0xd988, 0xd189, 0xd188], [0xd989, 0xd18b, 0xd18a]],
            Self::Sq => &[[0xd9c0, 0xd1c0, 0xd1c1], [0xd9c1, 0xd1c2, 0xd1c3],
                          [0xd9c2, 0xd1c4, 0xd1c5], [0xd9c3, 0xd1c6, 0xd1c7],
                          [0xd9c4, 0xd1c8, 0xd1c9], [0xd9c5, 0xd1ca, 0xd1cb],
                          [0xd9c6, 0xd1cc, 0xd1cd], [0xd9c7, 0xd1ce, 0xd1cf]],
            Self::Ta => &[[0xdac0, 0xd2c0, 0xd2c1], [0xdac2, 0xd2c2, 0xd2c3]],
            Self::Tca => &[[0xdb90, 0xd390, 0xd391], [0xdb92, 0xd392, 0xd393],
                           [0xdb94, 0xd394, 0xd395], [0xdb95, 0xd396, 0xd397]],
            Self::Tcc => &[[0xdb80, 0xd380, 0xd381], [0xdb82, 0xd382, 0xd383],
                           [0xdb84, 0xd384, 0xd385], [0xdb85, 0xd386, 0xd387]],
            Self::Tcp => &[[0xdb40, 0xd340, 0xd341], [0xdb42, 0xd342, 0xd343],
                           [0xdb44, 0xd344, 0xd345], [0xdb45, 0xd346, 0xd347]],
            Self::Td => &[[0xdb00, 0xd300, 0xd301], [0xdb02, 0xd302, 0xd303]],
        }
    }
}

/// The channels of the L2 cache in one XCC, each with a TCC block.
pub fn l2_channels(arch: &str) -> u32 {
    match arch {
        "gfx908" | "gfx90a" => 32,
        _ => 16,
    }
}
