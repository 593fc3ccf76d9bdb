//! The state of one wave: 64 work-items that share a program counter.
//!
//! Vector registers and private memory read as zero until written and grow on demand, so starting
//! a wave costs the same whatever its kernel might use.

use std::ops::Range;

use crate::instruction::Operand;

pub const LANES: usize = 64;

/// The number under which `a0` is kept among the vector registers.
pub const FIRST_ACCUMULATOR: u16 = 256;

pub const VCC: Operand = Operand::Scalar {
    first: 106,
    count: 2,
};
pub const M0: Operand = Operand::Scalar {
    first: 124,
    count: 1,
};
pub const EXEC: Operand = Operand::Scalar {
    first: 126,
    count: 2,
};

/// One vector register.
pub type Register = [u32; LANES];

/// The numbers of the lanes in `mask`, in rising order.
pub fn lanes_of(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then_some(mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        lane
    })
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Running,
    /// Gives up the rest of its turn.
    Sleeping,
    AtBarrier,
    Ended,
}

/// The MODE hardware register.
#[derive(Clone, Copy, Debug, Default)]
pub struct Mode(pub u32);

impl Mode {
    pub const DX10_CLAMP: u32 = 1 << 8;
    pub const IEEE: u32 = 1 << 9;
    pub const INDEXING: u32 = 1 << 27;

    pub fn has(self, bit: u32) -> bool {
        self.0 & bit != 0
    }

    /// f32 has one set of controls; f16 and f64 share the other.
    fn controls(self, bits: u8) -> u32 {
        if bits == 32 { self.0 } else { self.0 >> 2 }
    }

    pub fn rounds_to_nearest(self, bits: u8) -> bool {
        self.controls(bits) & 3 == 0
    }

    pub fn flushes_inputs(self, bits: u8) -> bool {
        self.controls(bits) & 0x10 == 0
    }

    pub fn flushes_outputs(self, bits: u8) -> bool {
        self.controls(bits) & 0x20 == 0
    }
}

pub struct Wave {
    pub state: State,
    pub pc: u64,
    pub scc: bool,
    pub mode: Mode,
    /// Indexed by operand number.
    pub scalars: [u32; 128],
    vectors: Vec<Register>,
    /// The lanes' private memories, interleaved word by word.
    private: Vec<u8>,
}

impl Default for Wave {
    fn default() -> Self {
        Self {
            state: State::Ended,
            pc: 0,
            scc: false,
            mode: Mode::default(),
            scalars: [0; 128],
            vectors: Vec::new(),
            private: Vec::new(),
        }
    }
}

impl Wave {
    /// Zeroes every register and starts at `pc`.
    pub fn reset(&mut self, pc: u64, mode: Mode) {
        (self.state, self.pc, self.scc, self.mode) = (State::Running, pc, false, mode);
        self.scalars.fill(0);
        self.vectors.clear();
        self.private.clear();
    }

    pub fn exec(&self) -> u64 {
        self.get(EXEC)
    }

    /// The first 64 bits of a scalar register operand.
    pub fn get(&self, operand: Operand) -> u64 {
        let Operand::Scalar { first, count } = operand else {
            return 0;
        };
        let word = |index: u8| u64::from(self.scalars[usize::from(index)]);
        if count == 1 {
            word(first)
        } else {
            word(first) | word(first + 1) << 32
        }
    }

    /// Writes a scalar register or a pair.
    pub fn set(&mut self, operand: Operand, value: u64) {
        let Operand::Scalar { first, count } = operand else {
            return;
        };
        self.scalars[usize::from(first)] = value as u32;
        if count > 1 {
            self.scalars[usize::from(first) + 1] = (value >> 32) as u32;
        }
    }

    /// All the registers of a scalar operand.
    pub fn scalar_words(&self, operand: Operand) -> &[u32] {
        &self.scalars[scalar_range(operand)]
    }

    pub fn scalar_words_mut(&mut self, operand: Operand) -> &mut [u32] {
        &mut self.scalars[scalar_range(operand)]
    }

    /// The `index`th register of a vector operand; zeros if there is none.
    pub fn vector(&self, operand: Operand, index: u8) -> &Register {
        match operand {
            Operand::Vector { first, count } if index < count => {
                self.vectors.get(usize::from(first) + usize::from(index))
            }
            _ => None,
        }
        .unwrap_or(&[0; LANES])
    }

    /// One lane's value of a vector operand of one or two registers.
    pub fn lane(&self, operand: Operand, lane: usize) -> u64 {
        u64::from(self.vector(operand, 0)[lane]) | u64::from(self.vector(operand, 1)[lane]) << 32
    }

    /// Sets the lanes in `mask` of a vector operand's `index`th register to `value(lane, old)`.
    pub fn update(
        &mut self,
        operand: Operand,
        index: u8,
        mask: u64,
        value: impl Fn(usize, u32) -> u32,
    ) {
        let Operand::Vector { first, count } = operand else {
            return;
        };
        if index >= count {
            return;
        }
        let number = usize::from(first) + usize::from(index);
        if number >= self.vectors.len() {
            self.vectors.resize(number + 1, [0; LANES]);
        }
        let register = &mut self.vectors[number];
        if mask == u64::MAX {
            (0..LANES).for_each(|lane| register[lane] = value(lane, register[lane]));
        } else {
            lanes_of(mask).for_each(|lane| register[lane] = value(lane, register[lane]));
        }
    }

    /// A lane's private bytes from `offset` to the end of that word.
    pub fn private_word(&mut self, lane: usize, offset: usize) -> &mut [u8] {
        let row = offset / 4 * size_of::<Register>();
        if row >= self.private.len() {
            self.private.resize(row + size_of::<Register>(), 0);
        }
        &mut self.private[row + 4 * lane..][offset % 4..4]
    }
}

fn scalar_range(operand: Operand) -> Range<usize> {
    match operand {
        Operand::Scalar { first, count } => first.into()..(first + count).into(),
        _ => 0..0,
    }
}
