//! Operand numbers: registers, inline constants and literals.

use std::f64::consts::TAU;

use crate::Cause;
use crate::instruction::Operand;
use crate::types::{F16, F32, Kind, Repr, Role, Type, low_bits};
use crate::wave::FIRST_ACCUMULATOR;

/// The operand number that means the word after the instruction.
pub const LITERAL: u32 = 255;

/// The operand number of `v0`.
pub const V0: u32 = 256;

/// Operands 240 to 248. The hardware's 1/2π is one step below the nearest f64.
const FLOATS: [f64; 9] = [
    0.5,
    -0.5,
    1.0,
    -1.0,
    2.0,
    -2.0,
    4.0,
    -4.0,
    (1.0 / TAU).next_down(),
];

pub fn scalar(number: u32, count: u8) -> Result<Operand, Cause> {
    if number + u32::from(count) > 128 {
        return Err(Cause::BadRegister);
    }
    Ok(Operand::Scalar {
        first: number as u8,
        count,
    })
}

pub fn vector(number: u32, count: u8, accumulator: bool) -> Operand {
    let base = if accumulator { FIRST_ACCUMULATOR } else { 0 };
    Operand::Vector {
        first: base + number as u16,
        count,
    }
}

/// Source `number` as type `ty`. `literal` is `None` in encodings that cannot have one.
pub fn source(number: u32, ty: Type, literal: Option<u32>) -> Result<Operand, Cause> {
    let integer = |n: i64| Operand::Constant(n as u64 & low_bits(32 * u32::from(ty.registers())));
    Ok(match (number, literal) {
        (0..=127, _) => scalar(number, ty.registers())?,
        (128..=192, _) => integer(i64::from(number) - 128),
        (193..=208, _) => integer(192 - i64::from(number)),
        (235..=238, _) => Operand::Aperture {
            private: number >= 237,
            limit: number.is_multiple_of(2),
        },
        (240..=248, _) => {
            let value = FLOATS[number as usize - 240];
            Operand::Constant(match ty.bits {
                16 if ty.is_float() => F16::encode(value, false),
                16 if ty.count == 1 => {
                    return Err(Cause::Unsupported("float constant for a 16-bit integer"));
                }
                64 => value.to_bits(),
                _ => F32::encode(value, false),
            })
        }
        (251, _) => Operand::VccIsZero,
        (252, _) => Operand::ExecIsZero,
        (253, _) => Operand::Scc,
        (LITERAL, Some(word)) => match (ty.bits, ty.kind) {
            (64, Kind::Float | Kind::FloatBits) => Operand::Constant(u64::from(word) << 32),
            (64, Kind::Signed) => integer((word as i32).into()),
            _ => Operand::Constant(word.into()),
        },
        (V0.., _) => vector(number - V0, ty.registers(), ty.role == Role::Accumulator),
        _ => return Err(Cause::Unsupported("operand")),
    })
}
