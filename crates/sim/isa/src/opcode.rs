//! What one row of the opcode tables holds, and the macros in which rows are written.
//!
//! A row reads `ENCODING NUMBER name(operands) -> result = meaning;`, with types from
//! [`crate::types`].

use crate::Cause;
use crate::execute::{Context, Lanes};
use crate::instruction::Instruction;
use crate::types::{FlagOutput, Outcome, Type};
use crate::wave::LANES;

/// The unit that an instruction keeps busy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Class {
    /// Scalar arithmetic and moves.
    ScalarAlu,
    /// Scalar loads and stores, and clock reads.
    ScalarMemory,
    /// Jumps, calls and returns, taken or not.
    Branch,
    /// Waits, barriers, cache maintenance and the end of a wave.
    Control,
    /// Vector arithmetic, moves and comparisons.
    VectorAlu,
    /// Global, flat, scratch and buffer loads.
    VectorLoad,
    /// Global, flat, scratch and buffer stores.
    VectorStore,
    /// Global, flat and buffer atomic operations.
    VectorAtomic,
    /// The `ds_` instructions.
    Lds,
}

impl Class {
    pub(crate) const COUNT: usize = Self::Lds as usize + 1;
}

/// The spaces in which opcodes are numbered, by their names in AMD's ISA manual. A VOP1, VOP2 or
/// VOPC row also serves that opcode's VOP3, SDWA and DPP forms.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Sop1,
    Sop2,
    Sopc,
    Sopk,
    Sopp,
    Smem,
    Vop1,
    Vop2,
    Vopc,
    Vop3,
    Vop3p,
    Ds,
    Flat,
    Global,
    Scratch,
    Mubuf,
}

impl Encoding {
    pub const COUNT: usize = Self::Mubuf as usize + 1;
}

/// The most sources that an opcode has, implicit ones included.
pub const MAX_SOURCES: usize = 4;

/// An opcode's operands. Memory opcodes leave this empty: theirs follow from their semantics.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub sources: &'static [Type],
    pub destination: Option<Type>,
    pub flag: FlagOutput,
    pub saturates: bool,
}

impl Shape {
    pub const fn new<O: Outcome>(sources: &'static [Type]) -> Self {
        Self {
            sources,
            destination: O::DESTINATION,
            flag: O::FLAG,
            saturates: O::SATURATES,
        }
    }
}

/// Gives memory's new value from its old one and two operands. 32-bit values arrive
/// sign-extended, which keeps both their signed and their unsigned order.
pub type Update = fn(u64, u64, u64) -> u64;

/// What each lane of a memory instruction does at its address.
#[derive(Clone, Copy, Debug)]
pub enum Access {
    /// `half` is the shift of the 16 bits to replace, if the rest of the register stays.
    Load {
        bytes: u8,
        signed: bool,
        half: Option<u8>,
    },
    /// Stores the register's bits from `shift` up.
    Store { bytes: u8, shift: u8 },
    Atomic {
        bytes: u8,
        operands: u8,
        update: Update,
    },
}

impl Access {
    pub const fn bytes(self) -> u8 {
        match self {
            Self::Load { bytes, .. } | Self::Store { bytes, .. } | Self::Atomic { bytes, .. } => {
                bytes
            }
        }
    }

    /// Registers per value.
    pub const fn registers(self) -> u8 {
        self.bytes().div_ceil(4)
    }
}

/// What the inputs of a matrix instruction hold. Sums are of f64 for f64, and else of 32 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    I8,
    F16,
    Bf16,
    F32,
    F64,
}

impl Element {
    pub fn bits(self) -> usize {
        match self {
            Self::I8 => 8,
            Self::F16 | Self::Bf16 => 16,
            Self::F32 => 32,
            Self::F64 => 64,
        }
    }
}

/// Each of `blocks` results is `side` by `side`, and sums `depth` products.
#[derive(Clone, Copy, Debug)]
pub struct Product {
    pub element: Element,
    pub blocks: u8,
    pub side: u8,
    pub depth: u8,
    /// How long it keeps a matrix unit busy.
    pub cycles: u8,
}

impl Product {
    /// Of A, and as many of B.
    pub fn inputs_in_a_lane(self) -> usize {
        usize::from(self.blocks) * usize::from(self.side) * usize::from(self.depth) / LANES
    }

    pub fn outputs_in_a_lane(self) -> usize {
        usize::from(self.blocks) * usize::from(self.side).pow(2) / LANES
    }

    pub fn words_of_a_sum(self) -> u8 {
        if self.element == Element::F64 { 2 } else { 1 }
    }
}

/// What an opcode does.
#[derive(Clone, Copy, Debug)]
pub enum Semantics {
    /// A function of the sources that gives the destination and SCC.
    Scalar(fn([u64; MAX_SOURCES]) -> (u64, bool)),
    /// A function that each lane applies to its sources.
    Vector(fn(&mut Lanes)),
    Matrix(Product),
    /// Anything that needs the wave itself.
    Custom(fn(&mut Context, &Instruction) -> Result<(), Cause>),
    /// Moves `registers` scalar registers, at an address or through a buffer descriptor.
    ScalarMemory {
        registers: u8,
        buffer: bool,
        store: bool,
    },
    /// A global, flat, scratch or buffer access.
    Memory(Access),
    /// An LDS access at one address. Only atomic operations need `returns`.
    Lds {
        access: Access,
        returns: bool,
    },
    /// An LDS access at two addresses, whose offsets count `stride` values.
    LdsPair {
        access: Access,
        stride: u8,
    },
}

/// One row.
#[derive(Debug)]
pub struct Opcode {
    pub encoding: Encoding,
    pub number: u16,
    pub name: &'static str,
    pub class: Class,
    pub shape: Shape,
    pub semantics: Semantics,
}

macro_rules! row {
    ($encoding:ident $number:expr, $name:expr, $class:expr, ($($source:ty),*) -> $result:ty, $semantics:expr) => {
        $crate::opcode::Opcode {
            encoding: $crate::opcode::Encoding::$encoding,
            number: $number,
            name: $name,
            class: $class,
            shape: $crate::opcode::Shape::new::<$result>(&[$(<$source as $crate::types::Repr>::TYPE),*]),
            semantics: $semantics,
        }
    };
}

/// A closure from the sources' bits to `$body`, in which each source has its name and type.
macro_rules! typed {
    (($($source:ident: $ty:ty),*) $body:expr) => {
        |[$($source,)* ..]: [u64; $crate::opcode::MAX_SOURCES]| {
            $(let $source = <$ty as $crate::types::Repr>::decode($source);)*
            $body
        }
    };
}

/// Rows whose meaning is an expression of scalar operands.
macro_rules! scalar_rows {
    ($($encoding:ident $number:literal $name:ident($($source:ident: $ty:ty),*) -> $result:ty = $body:expr;)*) => {
        &[$(row!($encoding $number, stringify!($name), $crate::Class::ScalarAlu, ($($ty),*) -> $result,
            $crate::opcode::Semantics::Scalar(typed!(($($source: $ty),*)
                <$result as $crate::types::Outcome>::split($body, false)))
        )),*]
    };
}

macro_rules! vector_row {
    ($encoding:ident $number:expr, $name:expr, ($($source:ident: $ty:ty),*) -> $result:ty = $body:expr) => {
        row!($encoding $number, $name, $crate::Class::VectorAlu, ($($ty),*) -> $result,
            $crate::opcode::Semantics::Vector(|lanes| lanes.map::<$result>(typed!(($($source: $ty),*) $body))))
    };
}

/// Rows whose meaning is an expression of one lane's operands. It must not panic on any input,
/// because inactive lanes may be computed too.
macro_rules! vector_rows {
    ($($encoding:ident $number:literal $name:ident($($source:ident: $ty:ty),*) -> $result:ty = $body:expr;)*) => {
        &[$(vector_row!($encoding $number, stringify!($name), ($($source: $ty),*) -> $result = $body)),*]
    };
}

/// Rows of one class whose meaning is a function of the wave and the instruction.
macro_rules! custom_rows {
    ($class:ident: $($encoding:ident $number:literal $name:ident($($ty:ty),*) -> $result:ty = $run:expr;)*) => {
        &[$(row!($encoding $number, stringify!($name), $crate::Class::$class, ($($ty),*) -> $result,
            $crate::opcode::Semantics::Custom($run))),*]
    };
}

/// Rows of one class whose meaning is a value of [`Semantics`].
macro_rules! memory_rows {
    ($class:ident: $($encoding:ident $number:literal $name:ident = $semantics:expr;)*) => {
        &[$(row!($encoding $number, stringify!($name), $crate::Class::$class, () -> (), $semantics)),*]
    };
}
