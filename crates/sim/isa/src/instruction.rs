//! A decoded instruction: its row, with operands and modifiers resolved.

use crate::opcode::{MAX_SOURCES, Opcode};
use crate::wave::FIRST_ACCUMULATOR;

/// Where a value comes from or goes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Operand {
    /// Reads as zero; writes are dropped.
    #[default]
    None,
    /// Scalar registers by operand number, which covers VCC, M0 and EXEC too.
    Scalar {
        first: u8,
        count: u8,
    },
    /// Vector registers. Accumulation registers are numbered from [`FIRST_ACCUMULATOR`].
    Vector {
        first: u16,
        count: u8,
    },
    Constant(u64),
    Scc,
    VccIsZero,
    ExecIsZero,
    /// The first or last flat address of LDS or private memory.
    Aperture {
        private: bool,
        limit: bool,
    },
    /// The lane's own number.
    Lane,
}

impl Operand {
    /// The `index`th group of `count` registers within a vector operand.
    pub fn part(self, index: u8, count: u8) -> Self {
        match self {
            Self::Vector { first, .. } => Self::Vector {
                first: first + u16::from(index * count),
                count,
            },
            _ => Self::None,
        }
    }
}

/// Some bits of a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field {
    pub shift: u8,
    pub bits: u8,
}

impl Field {
    pub const fn half(high: bool) -> Self {
        Self {
            shift: 16 * high as u8,
            bits: 16,
        }
    }
}

/// The part of its operand that a source uses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Select {
    #[default]
    Whole,
    Field {
        field: Field,
        signed: bool,
    },
    /// For each element of a packed source, whether it is the operand's high one.
    Elements([bool; 2]),
    /// An f16 that is converted to f32.
    Widened(Field),
}

/// A source with its input modifiers, which apply in the order of the fields.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Source {
    pub operand: Operand,
    pub select: Select,
    pub abs: bool,
    /// For each element, whether its sign flips.
    pub negate: [bool; 2],
}

impl From<Operand> for Source {
    fn from(operand: Operand) -> Self {
        Self {
            operand,
            ..Self::default()
        }
    }
}

/// What becomes of a destination's bits outside the field that is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unused {
    Zero,
    SignExtend,
    Preserve,
}

/// Data-parallel primitives: the first source comes from another lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dpp {
    pub control: u16,
    /// The lanes that the row and bank masks enable.
    pub enabled: u64,
    /// Whether a lane with no valid source reads zero, rather than sitting out.
    pub zero_fill: bool,
}

impl Dpp {
    /// The lane that `lane` reads, if any. The outer `None` is a control with no meaning.
    pub fn source_lane(self, lane: usize) -> Option<Option<usize>> {
        let control = usize::from(self.control);
        let (row, column, n) = (lane & !15, lane & 15, control & 15);
        Some(match control {
            0x000..=0x0ff => Some(lane & !3 | control >> (2 * (lane & 3)) & 3), // quad_perm
            0x101..=0x10f => (column + n < 16).then_some(lane + n),             // row_shl
            0x111..=0x11f => column.checked_sub(n).map(|from| row + from),      // row_shr
            0x121..=0x12f => Some(row + (column + 16 - n) % 16),                // row_ror
            0x130 => (lane < 63).then_some(lane + 1),                           // wave_shl
            0x134 => Some((lane + 1) % 64),                                     // wave_rol
            0x138 => lane.checked_sub(1),                                       // wave_shr
            0x13c => Some((lane + 63) % 64),                                    // wave_ror
            0x140 => Some(lane ^ 15),                                           // row_mirror
            0x141 => Some(lane ^ 7),                                            // row_half_mirror
            0x142 => row.checked_sub(1),                                        // row_bcast:15
            0x143 => (lane >= 32).then_some(31),                                // row_bcast:31
            0x150..=0x15f => Some(row + n),                                     // row_newbcast
            _ => return None,
        })
    }
}

/// The address of a memory instruction. Parts that it lacks are [`Operand::None`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Address {
    /// A scalar address or a buffer descriptor.
    pub base: Operand,
    /// Each lane's record in a buffer.
    pub index: Operand,
    /// Each lane's address, or its offset from `base`.
    pub lane_offset: Operand,
    pub scalar_offset: Operand,
    /// For LDS pairs, two offsets of eight bits.
    pub offset: i32,
}

/// An instruction ready to execute.
#[derive(Clone, Debug)]
pub struct Instruction {
    pub opcode: &'static Opcode,
    /// The encoding, with zero for a second word that it lacks.
    pub words: [u32; 2],
    /// The length in words.
    pub length: u8,
    /// In the order of the row's signature; for memory instructions, the data.
    pub sources: [Source; MAX_SOURCES],
    pub destination: Operand,
    /// Set when only a part of the destination is written.
    pub placement: Option<(Field, Unused)>,
    /// Where a vector instruction's flags go.
    pub flags: Operand,
    pub clamp: bool,
    /// The output modifier, as a power of two.
    pub scale: i8,
    pub dpp: Option<Dpp>,
    pub address: Address,
}

impl Instruction {
    pub fn new(opcode: &'static Opcode, words: [u32; 2], length: u8) -> Self {
        Self {
            opcode,
            words,
            length,
            sources: Default::default(),
            destination: Operand::None,
            placement: None,
            flags: Operand::None,
            clamp: false,
            scale: 0,
            dpp: None,
            address: Address::default(),
        }
    }

    /// Whether a wave with so many vector and accumulation registers has all that this names.
    pub fn fits(&self, vectors: u16, accumulators: u16) -> bool {
        let others = [
            self.destination,
            self.address.index,
            self.address.lane_offset,
        ];
        let sources = self.sources.iter().map(|source| source.operand);
        sources.chain(others).all(|operand| match operand {
            Operand::Vector { first, count } => match first.checked_sub(FIRST_ACCUMULATOR) {
                Some(first) => first + u16::from(count) <= accumulators,
                None => first + u16::from(count) <= vectors,
            },
            _ => true,
        })
    }
}
