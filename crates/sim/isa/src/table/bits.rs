//! Bit operations that rows of several families share.

use crate::types::{low_bits, sign_extend};

/// The position that a scan over `width` bits reached, or all ones if it found nothing.
pub fn first_bit(position: u32, width: u32) -> u32 {
    if position == width {
        u32::MAX
    } else {
        position
    }
}

pub fn leading_sign_bits(value: i64) -> u32 {
    (value ^ value >> 63).leading_zeros()
}

/// The lowest `width` bits, for any `width`.
pub fn unsigned_field(value: u64, width: u32) -> u64 {
    value & low_bits(width.min(64))
}

/// The lowest `width` bits as a signed number, for any `width`.
pub fn signed_field(value: i64, width: u32) -> i64 {
    if width == 0 {
        0
    } else {
        sign_extend(value as u64, width.min(64))
    }
}

/// A word's unsigned elements of `width` bits, lowest first.
pub fn elements(word: u32, width: u32) -> impl Iterator<Item = i64> {
    (0..32 / width).map(move |n| unsigned_field((word >> (n * width)).into(), width) as i64)
}

/// The dot product of two words' elements of `width` bits.
pub fn dot(a: u32, b: u32, width: u32, signed: bool) -> i64 {
    let extend = |element| {
        if signed {
            signed_field(element, width)
        } else {
            element
        }
    };
    elements(a, width)
        .zip(elements(b, width))
        .map(|(a, b)| extend(a) * extend(b))
        .sum()
}
