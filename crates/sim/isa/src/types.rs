//! The types that table rows give their operands.
//!
//! A row's signature does two jobs. It tells the decoder how wide each operand is and where it
//! comes from, and it tells the row's body how to see the operand's bits.

use std::marker::PhantomData;

use half::f16;

use crate::math;

/// What an operand's bits mean, which decides its constants and the modifiers it takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Unsigned,
    Signed,
    Float,
    /// Takes the sign modifiers of a float, but is never flushed or clamped.
    FloatBits,
}

/// Where an operand is found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// In the encoding's next operand field.
    Field,
    /// In the next field, which names an accumulation register.
    Accumulator,
    /// In the next field, as an f32 or as either half's f16.
    Mixed,
    /// In the register that the destination field names.
    Destination,
    /// In the 16-bit immediate field.
    Immediate,
    /// In the word after the instruction.
    Literal,
    /// In SCC, or for vector instructions in one bit per lane of VCC or a register pair.
    Flag,
    /// Nowhere: it is the lane's number.
    Lane,
    /// In a scalar register, although a vector instruction writes it.
    Uniform,
    /// In one half of the destination, whose other half stays.
    Half { high: bool },
}

/// One operand of an opcode: `count` elements of `bits` each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Type {
    pub bits: u8,
    pub count: u8,
    pub kind: Kind,
    pub role: Role,
}

impl Type {
    const fn new(bits: u32, kind: Kind) -> Self {
        Self {
            bits: bits as u8,
            count: 1,
            kind,
            role: Role::Field,
        }
    }

    const fn role(self, role: Role) -> Self {
        Self { role, ..self }
    }

    pub fn registers(self) -> u8 {
        (u16::from(self.bits) * u16::from(self.count)).div_ceil(32) as u8
    }

    pub fn is_float(self) -> bool {
        matches!(self.kind, Kind::Float | Kind::FloatBits)
    }
}

/// A mask of the lowest `bits` bits, from 0 to 64.
pub const fn low_bits(bits: u32) -> u64 {
    ((1u128 << bits) - 1) as u64
}

/// Copies bit `bits - 1` into every bit above it.
pub const fn sign_extend(value: u64, bits: u32) -> i64 {
    (value << (64 - bits)) as i64 >> (64 - bits)
}

/// A type that a row can take or give.
pub trait Repr {
    /// What the row's body sees.
    type Value;
    const TYPE: Type;
    /// Whether the clamp modifier saturates an integer result.
    const SATURATES: bool = false;
    /// Ignores the bits beyond the type's width.
    fn decode(bits: u64) -> Self::Value;
    /// Leaves the bits beyond the type's width zero.
    fn encode(value: Self::Value, clamp: bool) -> u64;
}

macro_rules! reprs {
    ($($name:ty: $value:ty, $ty:expr, $decode:expr, $encode:expr;)*) => {$(
        impl Repr for $name {
            type Value = $value;
            const TYPE: Type = $ty;
            #[inline]
            fn decode(bits: u64) -> $value {
                $decode(bits)
            }
            #[inline]
            fn encode(value: $value, _: bool) -> u64 {
                $encode(value) as u64
            }
        }
    )*};
}

/// An f16 that the body sees as an f64. The result is rounded once.
pub struct F16;
/// An f32 that the body sees as an f64, so that all widths share their helpers.
pub struct F32;
/// See [`Role::Flag`].
pub struct Flag;
/// See [`Role::Lane`].
pub struct Lane;

reprs! {
    u16: u16, Type::new(16, Kind::Unsigned), |b| b as u16, |v| v;
    u32: u32, Type::new(32, Kind::Unsigned), |b| b as u32, |v| v;
    u64: u64, Type::new(64, Kind::Unsigned), |b| b, |v| v;
    i16: i16, Type::new(16, Kind::Signed), |b| b as i16, i16::cast_unsigned;
    i32: i32, Type::new(32, Kind::Signed), |b| b as i32, i32::cast_unsigned;
    i64: i64, Type::new(64, Kind::Signed), |b| b as i64, i64::cast_unsigned;
    f32: f32, Type::new(32, Kind::Float), |b| f32::from_bits(b as u32), f32::to_bits;
    f64: f64, Type::new(64, Kind::Float), f64::from_bits, f64::to_bits;
    F32: f64, f32::TYPE, |b| f64::from(f32::decode(b)), |v| (v as f32).to_bits();
    F16: f64, Type::new(16, Kind::Float), |b| f16::from_bits(b as u16).to_f64(), |v| math::round_f16(v).to_bits();
    Flag: bool, u64::TYPE.role(Role::Flag), |b| b != 0, |v| v;
    Lane: u32, u32::TYPE.role(Role::Lane), |b| b as u32, |v| v;
}

macro_rules! roles {
    ($($(#[$doc:meta])* $name:ident: $role:expr;)*) => {$(
        $(#[$doc])*
        pub struct $name<T>(PhantomData<T>);

        impl<T: Repr> Repr for $name<T> {
            type Value = T::Value;
            const TYPE: Type = T::TYPE.role($role);
            fn decode(bits: u64) -> T::Value {
                T::decode(bits)
            }
            fn encode(value: T::Value, clamp: bool) -> u64 {
                T::encode(value, clamp)
            }
        }
    )*};
}

roles! {
    /// See [`Role::Accumulator`].
    Acc: Role::Accumulator;
    /// See [`Role::Mixed`].
    Mix: Role::Mixed;
    /// See [`Role::Destination`].
    Dst: Role::Destination;
    /// See [`Role::Immediate`].
    Imm: Role::Immediate;
    /// See [`Role::Literal`].
    Lit: Role::Literal;
    /// See [`Role::Uniform`].
    Uniform: Role::Uniform;
    /// See [`Role::Half`].
    Low: Role::Half { high: false };
    /// See [`Role::Half`].
    High: Role::Half { high: true };
}

/// The bits of the float `T`; see [`Kind::FloatBits`].
pub struct Bits<T>(PhantomData<T>);

impl<T: Repr> Repr for Bits<T> {
    type Value = u64;
    const TYPE: Type = Type {
        kind: Kind::FloatBits,
        ..T::TYPE
    };
    fn decode(bits: u64) -> u64 {
        bits & low_bits(T::TYPE.bits.into())
    }
    fn encode(value: u64, _: bool) -> u64 {
        value
    }
}

/// A 16- or 32-bit integer that the body sees as an i64. An exact result wraps, or saturates under
/// the clamp modifier.
pub struct Sat<T>(PhantomData<T>);

impl<T: Repr<Value: Into<i64>>> Repr for Sat<T> {
    type Value = i64;
    const TYPE: Type = T::TYPE;
    const SATURATES: bool = true;
    fn decode(bits: u64) -> i64 {
        T::decode(bits).into()
    }
    fn encode(value: i64, clamp: bool) -> u64 {
        let span = low_bits(T::TYPE.bits.into()) as i64;
        let min = if T::TYPE.kind == Kind::Signed {
            !(span / 2)
        } else {
            0
        };
        let value = if clamp {
            value.clamp(min, min + span)
        } else {
            value
        };
        (value & span) as u64
    }
}

/// Two packed elements, the low one first.
impl<T: Repr> Repr for [T; 2] {
    type Value = [T::Value; 2];
    const TYPE: Type = Type {
        count: 2,
        ..T::TYPE
    };
    const SATURATES: bool = T::SATURATES;
    fn decode(bits: u64) -> Self::Value {
        [T::decode(bits), T::decode(bits >> T::TYPE.bits)]
    }
    fn encode([low, high]: Self::Value, clamp: bool) -> u64 {
        T::encode(low, clamp) | T::encode(high, clamp) << T::TYPE.bits
    }
}

/// The flag that an opcode writes beside, or instead of, its destination.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FlagOutput {
    None,
    /// SCC, or for vector instructions one bit per lane.
    Plain,
    /// One bit per lane, which also replaces EXEC.
    Exec,
}

/// The whole result of a row: a value, a flag, both or neither.
pub trait Outcome {
    type Value;
    const DESTINATION: Option<Type> = None;
    const FLAG: FlagOutput = FlagOutput::None;
    const SATURATES: bool = false;
    fn split(value: Self::Value, clamp: bool) -> (u64, bool);
}

impl<T: Repr> Outcome for T {
    type Value = T::Value;
    const DESTINATION: Option<Type> = Some(T::TYPE);
    const SATURATES: bool = T::SATURATES;
    fn split(value: T::Value, clamp: bool) -> (u64, bool) {
        (T::encode(value, clamp), false)
    }
}

impl<T: Repr> Outcome for (T, bool) {
    type Value = (T::Value, bool);
    const DESTINATION: Option<Type> = Some(T::TYPE);
    const FLAG: FlagOutput = FlagOutput::Plain;
    const SATURATES: bool = T::SATURATES;
    fn split((value, flag): Self::Value, clamp: bool) -> (u64, bool) {
        (T::encode(value, clamp), flag)
    }
}

/// A scalar result that also sets SCC to whether it is not zero.
pub struct Tested<T>(PhantomData<T>);

impl<T: Repr> Outcome for Tested<T> {
    type Value = T::Value;
    const DESTINATION: Option<Type> = Some(T::TYPE);
    const FLAG: FlagOutput = FlagOutput::Plain;
    fn split(value: T::Value, clamp: bool) -> (u64, bool) {
        let bits = T::encode(value, clamp);
        (bits, bits != 0)
    }
}

impl Outcome for bool {
    type Value = bool;
    const FLAG: FlagOutput = FlagOutput::Plain;
    fn split(flag: bool, _: bool) -> (u64, bool) {
        (0, flag)
    }
}

/// See [`FlagOutput::Exec`].
pub struct Exec;

impl Outcome for Exec {
    type Value = bool;
    const FLAG: FlagOutput = FlagOutput::Exec;
    fn split(flag: bool, _: bool) -> (u64, bool) {
        (0, flag)
    }
}

impl Outcome for () {
    type Value = ();
    fn split((): (), _: bool) -> (u64, bool) {
        (0, false)
    }
}
