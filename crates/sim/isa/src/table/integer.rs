//! Vector integer arithmetic, logic and moves. A `bool` result is the lane's carry.

use super::bits::{elements, first_bit, leading_sign_bits, signed_field, unsigned_field};
use crate::opcode::Opcode;
use crate::types::{Acc, Bits, F32, Flag, Lane, Sat, low_bits};

pub const ROWS: &[Opcode] = vector_rows! {
    Vop1 1 v_mov_b32(a: u32) -> u32 = a;
    Vop2 0 v_cndmask_b32(a: Bits<F32>, b: Bits<F32>, c: Flag) -> Bits<F32> = if c { b } else { a };
    Vop1 82 v_accvgpr_mov_b32(a: Acc<u32>) -> Acc<u32> = a;
    Vop3p 88 v_accvgpr_read_b32(a: Acc<u32>) -> u32 = a;
    Vop3p 89 v_accvgpr_write_b32(a: u32) -> Acc<u32> = a;

    Vop2 52 v_add_u32(a: Sat<u32>, b: Sat<u32>) -> Sat<u32> = a + b;
    Vop2 53 v_sub_u32(a: Sat<u32>, b: Sat<u32>) -> Sat<u32> = a - b;
    Vop2 54 v_subrev_u32(a: Sat<u32>, b: Sat<u32>) -> Sat<u32> = b - a;
    Vop3 668 v_add_i32(a: Sat<i32>, b: Sat<i32>) -> Sat<i32> = a + b;
    Vop3 669 v_sub_i32(a: Sat<i32>, b: Sat<i32>) -> Sat<i32> = a - b;
    Vop2 25 v_add_co_u32(a: Sat<u32>, b: Sat<u32>) -> (Sat<u32>, bool) = carry(a + b);
    Vop2 26 v_sub_co_u32(a: Sat<u32>, b: Sat<u32>) -> (Sat<u32>, bool) = carry(a - b);
    Vop2 27 v_subrev_co_u32(a: Sat<u32>, b: Sat<u32>) -> (Sat<u32>, bool) = carry(b - a);
    Vop2 28 v_addc_co_u32(a: Sat<u32>, b: Sat<u32>, c: Flag) -> (Sat<u32>, bool) = carry(a + b + c as i64);
    Vop2 29 v_subb_co_u32(a: Sat<u32>, b: Sat<u32>, c: Flag) -> (Sat<u32>, bool) = carry(a - b - c as i64);
    Vop2 30 v_subbrev_co_u32(a: Sat<u32>, b: Sat<u32>, c: Flag) -> (Sat<u32>, bool) = carry(b - a - c as i64);
    Vop3 511 v_add3_u32(a: u32, b: u32, c: u32) -> u32 = a.wrapping_add(b).wrapping_add(c);
    Vop3 499 v_xad_u32(a: u32, b: u32, c: u32) -> u32 = (a ^ b).wrapping_add(c);
    Vop3 509 v_lshl_add_u32(a: u32, n: u32, c: u32) -> u32 = a.wrapping_shl(n).wrapping_add(c);
    Vop3 510 v_add_lshl_u32(a: u32, b: u32, n: u32) -> u32 = a.wrapping_add(b).wrapping_shl(n);

    Vop2 6 v_mul_i32_i24(a: i32, b: i32) -> Sat<i32> = i24(a) * i24(b);
    Vop2 7 v_mul_hi_i32_i24(a: i32, b: i32) -> i32 = ((i24(a) * i24(b)) >> 32) as i32;
    Vop2 8 v_mul_u32_u24(a: u32, b: u32) -> Sat<u32> = u24(a) * u24(b);
    Vop2 9 v_mul_hi_u32_u24(a: u32, b: u32) -> u32 = ((u24(a) * u24(b)) >> 32) as u32;
    Vop3 450 v_mad_i32_i24(a: i32, b: i32, c: Sat<i32>) -> Sat<i32> = i24(a) * i24(b) + c;
    Vop3 451 v_mad_u32_u24(a: u32, b: u32, c: Sat<u32>) -> Sat<u32> = u24(a) * u24(b) + c;
    Vop3 645 v_mul_lo_u32(a: u32, b: u32) -> u32 = a.wrapping_mul(b);
    Vop3 646 v_mul_hi_u32(a: u32, b: u32) -> u32 = ((a as u64 * b as u64) >> 32) as u32;
    Vop3 647 v_mul_hi_i32(a: i32, b: i32) -> i32 = ((a as i64 * b as i64) >> 32) as i32;
    Vop3 488 v_mad_u64_u32(a: u32, b: u32, c: u64) -> (u64, bool) = c.overflowing_add(a as u64 * b as u64);
    Vop3 489 v_mad_i64_i32(a: i32, b: i32, c: i64) -> (i64, bool) = signed_carry(a as i128 * b as i128 + c as i128);
    Vop3 497 v_mad_u32_u16(a: Sat<u16>, b: Sat<u16>, c: Sat<u32>) -> Sat<u32> = a * b + c;
    Vop3 498 v_mad_i32_i16(a: Sat<i16>, b: Sat<i16>, c: Sat<i32>) -> Sat<i32> = a * b + c;

    Vop2 12 v_min_i32(a: i32, b: i32) -> i32 = a.min(b);
    Vop2 13 v_max_i32(a: i32, b: i32) -> i32 = a.max(b);
    Vop2 14 v_min_u32(a: u32, b: u32) -> u32 = a.min(b);
    Vop2 15 v_max_u32(a: u32, b: u32) -> u32 = a.max(b);
    Vop3 465 v_min3_i32(a: i32, b: i32, c: i32) -> i32 = a.min(b).min(c);
    Vop3 466 v_min3_u32(a: u32, b: u32, c: u32) -> u32 = a.min(b).min(c);
    Vop3 468 v_max3_i32(a: i32, b: i32, c: i32) -> i32 = a.max(b).max(c);
    Vop3 469 v_max3_u32(a: u32, b: u32, c: u32) -> u32 = a.max(b).max(c);
    Vop3 471 v_med3_i32(a: i32, b: i32, c: i32) -> i32 = c.clamp(a.min(b), a.max(b));
    Vop3 472 v_med3_u32(a: u32, b: u32, c: u32) -> u32 = c.clamp(a.min(b), a.max(b));

    Vop1 43 v_not_b32(a: u32) -> u32 = !a;
    Vop2 19 v_and_b32(a: u32, b: u32) -> u32 = a & b;
    Vop2 20 v_or_b32(a: u32, b: u32) -> u32 = a | b;
    Vop2 21 v_xor_b32(a: u32, b: u32) -> u32 = a ^ b;
    Vop2 61 v_xnor_b32(a: u32, b: u32) -> u32 = !(a ^ b);
    Vop3 512 v_lshl_or_b32(a: u32, n: u32, c: u32) -> u32 = a.wrapping_shl(n) | c;
    Vop3 513 v_and_or_b32(a: u32, b: u32, c: u32) -> u32 = a & b | c;
    Vop3 514 v_or3_b32(a: u32, b: u32, c: u32) -> u32 = a | b | c;
    Vop2 16 v_lshrrev_b32(n: u32, a: u32) -> u32 = a.wrapping_shr(n);
    Vop2 17 v_ashrrev_i32(n: u32, a: i32) -> i32 = a.wrapping_shr(n);
    Vop2 18 v_lshlrev_b32(n: u32, a: u32) -> u32 = a.wrapping_shl(n);
    Vop3 655 v_lshlrev_b64(n: u32, a: u64) -> u64 = a.wrapping_shl(n);
    Vop3 656 v_lshrrev_b64(n: u32, a: u64) -> u64 = a.wrapping_shr(n);
    Vop3 657 v_ashrrev_i64(n: u32, a: i64) -> i64 = a.wrapping_shr(n);

    Vop1 44 v_bfrev_b32(a: u32) -> u32 = a.reverse_bits();
    Vop1 45 v_ffbh_u32(a: u32) -> u32 = first_bit(a.leading_zeros(), 32);
    Vop1 46 v_ffbl_b32(a: u32) -> u32 = first_bit(a.trailing_zeros(), 32);
    Vop1 47 v_ffbh_i32(a: i32) -> u32 = first_bit(leading_sign_bits(a.into()) - 32, 32);
    Vop3 456 v_bfe_u32(a: u32, n: u32, width: u32) -> u32 = unsigned_field(a.wrapping_shr(n).into(), width & 31) as u32;
    Vop3 457 v_bfe_i32(a: i32, n: u32, width: u32) -> i32 = signed_field(a.wrapping_shr(n).into(), width & 31) as i32;
    Vop3 458 v_bfi_b32(mask: u32, a: u32, b: u32) -> u32 = mask & a | !mask & b;
    Vop3 659 v_bfm_b32(width: u32, n: u32) -> u32 = (low_bits(width & 31) as u32).wrapping_shl(n);
    Vop3 462 v_alignbit_b32(a: u32, b: u32, n: u32) -> u32 = (join(a, b) >> (n & 31)) as u32;
    Vop3 463 v_alignbyte_b32(a: u32, b: u32, n: u32) -> u32 = (join(a, b) >> (8 * (n & 3))) as u32;
    Vop3 493 v_perm_b32(a: u32, b: u32, picks: u32) -> u32 = u32::from_le_bytes(picks.to_le_bytes().map(|n| pick(join(a, b), n)));
    Vop3 651 v_bcnt_u32_b32(a: u32, b: u32) -> u32 = b.wrapping_add(a.count_ones());
    Vop3 652 v_mbcnt_lo_u32_b32(a: u32, b: u32, lane: Lane) -> u32 = b.wrapping_add((join(0, a) & low_bits(lane)).count_ones());
    Vop3 653 v_mbcnt_hi_u32_b32(a: u32, b: u32, lane: Lane) -> u32 = b.wrapping_add((join(a, 0) & low_bits(lane)).count_ones());

    Vop3 461 v_lerp_u8(a: u32, b: u32, round: u32) -> u32 = average_bytes(a, b, round);
    Vop3 473 v_sad_u8(a: u32, b: u32, c: Sat<u32>) -> Sat<u32> = distance(a, b, 8) + c;
    Vop3 474 v_sad_hi_u8(a: u32, b: u32, c: Sat<u32>) -> Sat<u32> = (distance(a, b, 8) << 16) + c;
    Vop3 475 v_sad_u16(a: u32, b: u32, c: Sat<u32>) -> Sat<u32> = distance(a, b, 16) + c;
    Vop3 476 v_sad_u32(a: u32, b: u32, c: Sat<u32>) -> Sat<u32> = distance(a, b, 32) + c;

    Vop2 38 v_add_u16(a: Sat<u16>, b: Sat<u16>) -> Sat<u16> = a + b;
    Vop2 39 v_sub_u16(a: Sat<u16>, b: Sat<u16>) -> Sat<u16> = a - b;
    Vop2 40 v_subrev_u16(a: Sat<u16>, b: Sat<u16>) -> Sat<u16> = b - a;
    Vop3 670 v_add_i16(a: Sat<i16>, b: Sat<i16>) -> Sat<i16> = a + b;
    Vop3 671 v_sub_i16(a: Sat<i16>, b: Sat<i16>) -> Sat<i16> = a - b;
    Vop2 41 v_mul_lo_u16(a: u16, b: u16) -> u16 = a.wrapping_mul(b);
    Vop3 491 v_mad_legacy_u16(a: Sat<u16>, b: Sat<u16>, c: Sat<u16>) -> Sat<u16> = a * b + c;
    Vop3 492 v_mad_legacy_i16(a: Sat<i16>, b: Sat<i16>, c: Sat<i16>) -> Sat<i16> = a * b + c;
    Vop3 516 v_mad_u16(a: Sat<u16>, b: Sat<u16>, c: Sat<u16>) -> Sat<u16> = a * b + c;
    Vop3 517 v_mad_i16(a: Sat<i16>, b: Sat<i16>, c: Sat<i16>) -> Sat<i16> = a * b + c;
    Vop2 42 v_lshlrev_b16(n: u16, a: u16) -> u16 = a << (n & 15);
    Vop2 43 v_lshrrev_b16(n: u16, a: u16) -> u16 = a >> (n & 15);
    Vop2 44 v_ashrrev_i16(n: u16, a: i16) -> i16 = a >> (n & 15);
    Vop2 47 v_max_u16(a: u16, b: u16) -> u16 = a.max(b);
    Vop2 48 v_max_i16(a: i16, b: i16) -> i16 = a.max(b);
    Vop2 49 v_min_u16(a: u16, b: u16) -> u16 = a.min(b);
    Vop2 50 v_min_i16(a: i16, b: i16) -> i16 = a.min(b);
    Vop3 501 v_min3_i16(a: i16, b: i16, c: i16) -> i16 = a.min(b).min(c);
    Vop3 502 v_min3_u16(a: u16, b: u16, c: u16) -> u16 = a.min(b).min(c);
    Vop3 504 v_max3_i16(a: i16, b: i16, c: i16) -> i16 = a.max(b).max(c);
    Vop3 505 v_max3_u16(a: u16, b: u16, c: u16) -> u16 = a.max(b).max(c);
    Vop3 507 v_med3_i16(a: i16, b: i16, c: i16) -> i16 = c.clamp(a.min(b), a.max(b));
    Vop3 508 v_med3_u16(a: u16, b: u16, c: u16) -> u16 = c.clamp(a.min(b), a.max(b));
};

fn carry(sum: i64) -> (i64, bool) {
    (sum, sum >> 32 != 0)
}

/// The ISA's "carry" of a signed sum is its 65th bit.
fn signed_carry(sum: i128) -> (i64, bool) {
    (sum as i64, sum < 0)
}

fn i24(value: i32) -> i64 {
    signed_field(value.into(), 24)
}

fn u24(value: u32) -> i64 {
    (value & 0xff_ffff).into()
}

fn join(high: u32, low: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

/// One byte of `v_perm_b32`: a byte of `bytes`, the sign of one of its halves, zeros or ones.
fn pick(bytes: u64, selector: u8) -> u8 {
    match selector {
        0..=7 => (bytes >> (8 * selector)) as u8,
        8..=11 => ((bytes >> (16 * (selector - 8))) as i16 >> 15) as u8,
        12 => 0,
        _ => 0xff,
    }
}

fn average_bytes(a: u32, b: u32, round: u32) -> u32 {
    let average = |shift: u32| {
        ((a >> shift & 0xff) + (b >> shift & 0xff) + (round >> shift & 1)) >> 1 << shift
    };
    [0, 8, 16, 24].map(average).iter().sum()
}

/// The sum of the absolute differences of two words' elements.
fn distance(a: u32, b: u32, width: u32) -> i64 {
    elements(a, width)
        .zip(elements(b, width))
        .map(|(a, b)| (a - b).abs())
        .sum()
}
