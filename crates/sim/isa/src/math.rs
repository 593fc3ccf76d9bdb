//! Floating-point operations as the ISA defines them, where Rust's own differ or are missing.
//!
//! All work on f64, which holds every f16 and f32 exactly. Transcendental functions come from the
//! `libm` crate rather than the host's library, so every host gives the same bits.

use std::f64::consts::TAU;

use half::f16;
use libm::{frexp, ldexp};

/// An IEEE 754 binary format.
#[derive(Clone, Copy)]
pub struct Format {
    bits: u8,
    pub fraction_bits: u8,
    bias: i32,
}

pub const HALF: Format = Format {
    bits: 16,
    fraction_bits: 10,
    bias: 15,
};
pub const SINGLE: Format = Format {
    bits: 32,
    fraction_bits: 23,
    bias: 127,
};
pub const DOUBLE: Format = Format {
    bits: 64,
    fraction_bits: 52,
    bias: 1023,
};

impl Format {
    pub fn of(bits: u8) -> Self {
        match bits {
            16 => HALF,
            32 => SINGLE,
            _ => DOUBLE,
        }
    }

    /// The exponent field of a finite `x` in this format.
    fn exponent(self, x: f64) -> i32 {
        if x == 0.0 {
            0
        } else {
            (frexp(x).1 - 1 + self.bias).max(0)
        }
    }

    fn is_tiny(self, x: f64) -> bool {
        x.abs() < ldexp(1.0, 1 - self.bias)
    }

    /// Replaces a denormal by zero, as some opcodes do in every mode.
    pub fn flush(self, x: f64) -> f64 {
        if self.is_tiny(x) { 0f64.copysign(x) } else { x }
    }

    /// `x - floor(x)`, kept below 1.
    pub fn fract(self, x: f64) -> f64 {
        (x - x.floor()).clamp(0.0, 1.0 - ldexp(0.5, -i32::from(self.fraction_bits)))
    }

    /// Whether the value with these `bits` is in one of the ten classes that `mask` selects.
    pub fn is_in_class(self, bits: u64, mask: u32) -> bool {
        let sign = 1 << (self.bits - 1);
        let (magnitude, smallest_normal) = (bits & !sign, 1 << self.fraction_bits);
        let infinity = sign - smallest_normal;
        let class = if magnitude > infinity {
            u32::from(magnitude & (smallest_normal / 2) != 0)
        } else {
            // Zero, denormal, normal, infinite: counted outwards from the two zeros.
            let rank = [1, smallest_normal, infinity]
                .iter()
                .filter(|&&bound| magnitude >= bound)
                .count() as u32;
            if bits & sign == 0 { 6 + rank } else { 5 - rank }
        };
        mask >> class & 1 != 0
    }

    /// The power of two by which a division is scaled, and the gap in exponents that calls for it.
    fn division_scale(self) -> (i32, i32) {
        if self.bits == 64 {
            (128, 768)
        } else {
            (64, 96)
        }
    }

    /// Scales `x`, the numerator or the denominator, so that refining their quotient meets no
    /// denormal. The flag says that only one of the two is scaled, which `div_fmas` must undo.
    pub fn div_scale(self, x: f64, denominator: f64, numerator: f64) -> (f64, bool) {
        if numerator == 0.0 || denominator == 0.0 {
            return (f64::NAN, false);
        }
        let (scale, gap) = self.division_scale();
        let only = |which: f64, scale| (if x == which { ldexp(x, scale) } else { x }, true);
        let tiny_reciprocal = self.is_tiny(1.0 / denominator);
        let tiny_quotient = self.is_tiny(numerator / denominator);
        match (tiny_reciprocal, tiny_quotient) {
            _ if self.exponent(numerator) - self.exponent(denominator) >= gap => {
                only(denominator, scale)
            }
            _ if self.is_tiny(denominator) => (ldexp(x, scale), false),
            (true, true) => only(denominator, -scale),
            (true, false) => (ldexp(x, -scale), false),
            (false, true) => only(numerator, scale),
            _ if self.exponent(numerator) <= i32::from(self.fraction_bits) + 1 => {
                (ldexp(x, scale), false)
            }
            _ => (x, false),
        }
    }

    /// The last step of a division: `a * b + quotient`, with the scaling undone before rounding.
    pub fn div_fmas(self, a: f64, b: f64, quotient: f64, scaled: bool) -> f64 {
        let sum = a.mul_add(b, quotient);
        if !scaled {
            return sum;
        }
        let (scale, _) = self.division_scale();
        if quotient.abs() >= 1.0 {
            return ldexp(sum, scale);
        }
        // An f64 denormal is rounded twice here. Where the second rounding meets a tie, the error
        // of the first decides.
        let result = ldexp(sum, -scale);
        let dropped = sum - ldexp(result, scale);
        let error = a.mul_add(b, quotient - sum);
        let tie = dropped.abs() == ldexp(1.0, scale - 1075);
        if tie && error != 0.0 && (error > 0.0) == (dropped > 0.0) {
            ldexp(sum + dropped, -scale)
        } else {
            result
        }
    }

    /// Gives `quotient` its sign, and replaces it in the cases that refinement cannot handle.
    pub fn div_fixup(self, quotient: f64, denominator: f64, numerator: f64) -> f64 {
        let exact = numerator / denominator;
        let special = |x: f64| x == 0.0 || !x.is_finite();
        let underflow = -self.bias - i32::from(self.fraction_bits);
        if special(numerator) || special(denominator) {
            exact
        } else if self.exponent(numerator) - self.exponent(denominator) < underflow {
            0f64.copysign(exact)
        } else if quotient.is_finite() {
            quotient.copysign(exact)
        } else {
            f64::INFINITY.copysign(exact)
        }
    }
}

/// Rounds to nearest once. `f16::from_f64` may round twice, so this goes through an f32 that is
/// made odd when inexact, which a second rounding cannot take for a tie.
pub fn round_f16(x: f64) -> f16 {
    let near = x as f32;
    let inexact = near.is_finite() && f64::from(near) != x;
    let toward_zero = near.to_bits() - u32::from(f64::from(near).abs() > x.abs());
    f16::from_f32(if inexact {
        f32::from_bits(toward_zero | 1)
    } else {
        near
    })
}

/// The nearest f16 toward zero.
pub fn truncate_f16(x: f64) -> f64 {
    let near = round_f16(x);
    f16::from_bits(near.to_bits() - u16::from(near.to_f64().abs() > x.abs())).to_f64()
}

/// Prefers a number to a NaN, and -0 to +0.
pub fn min(a: f64, b: f64) -> f64 {
    if b.is_nan() || a < b || (a == b && a.is_sign_negative()) {
        a
    } else {
        b
    }
}

/// Prefers a number to a NaN, and +0 to -0.
pub fn max(a: f64, b: f64) -> f64 {
    if b.is_nan() || a > b || (a == b && a.is_sign_positive()) {
        a
    } else {
        b
    }
}

/// The median, or the minimum if there is a NaN.
pub fn median(a: f64, b: f64, c: f64) -> f64 {
    if a.is_nan() || b.is_nan() || c.is_nan() {
        min(min(a, b), c)
    } else {
        max(min(a, b), min(max(a, b), c))
    }
}

/// The sine of `turns` whole circles, exact at the quarters.
pub fn sin_turns(turns: f64) -> f64 {
    let near = if turns.abs() <= 0.5 {
        turns
    } else {
        turns - turns.round()
    };
    let folded = if near.abs() > 0.25 {
        0.5f64.copysign(near) - near
    } else {
        near
    };
    libm::sin(TAU * folded)
}

/// The cosine of `turns` whole circles, exact at the quarters.
pub fn cos_turns(turns: f64) -> f64 {
    sin_turns(0.25 - (turns - turns.round()).abs())
}

/// The first bits of 2/π after the binary point.
const TWO_OVER_PI: [u64; 19] = [
    0xa2f9836e4e441529,
    0xfc2757d1f534ddc0,
    0xdb6295993c439041,
    0xfe5163abdebbc561,
    0xb7246e3a424dd2e0,
    0x06492eea09d1921c,
    0xfe1deb1cb129a73e,
    0xe88235f52ebb4484,
    0xe99c7026b45f7e41,
    0x3991d639835339f4,
    0x9c845f8bbdf9283b,
    0x1ff897ffde05980f,
    0xef2f118b5a0a6d1f,
    0x6d367ecf27cb09b7,
    0x4f463f669e5fea2d,
    0x7527bac7ebe5f17b,
    0x3d0739f78a5292ea,
    0x6bfb5fb11f8d5d08,
    0x56033046fc7b6bab,
];

/// The `segment`th run of 53 bits of 2/π that matters when reducing the angle `x`.
pub fn trig_preop(x: f64, segment: u32) -> f64 {
    let exponent = (x.to_bits() >> 52 & 0x7ff) as i32;
    let skip = 53 * (segment & 31) as i32 + (exponent - 1077).max(0);
    let word = |index: i32| u128::from(TWO_OVER_PI.get(index as usize).copied().unwrap_or(0));
    let window = (word(skip / 64) << 64 | word(skip / 64 + 1)) << (skip % 64);
    // For the largest angles the result is scaled up, or it would be denormal.
    ldexp(
        (window >> 75) as f64,
        -53 - skip + if exponent >= 1968 { 128 } else { 0 },
    )
}
