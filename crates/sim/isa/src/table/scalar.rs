//! Scalar arithmetic, logic, comparisons and moves. A `bool` result, and a `Flag` source, is SCC.

use super::bits::{first_bit, leading_sign_bits, signed_field, unsigned_field};
use crate::opcode::Opcode;
use crate::types::{Dst, Flag, Imm, Tested, low_bits};

pub const ROWS: &[Opcode] = scalar_rows! {
    Sop2 0 s_add_u32(a: u32, b: u32) -> (u32, bool) = a.overflowing_add(b);
    Sop2 1 s_sub_u32(a: u32, b: u32) -> (u32, bool) = a.overflowing_sub(b);
    Sop2 2 s_add_i32(a: i32, b: i32) -> (i32, bool) = a.overflowing_add(b);
    Sop2 3 s_sub_i32(a: i32, b: i32) -> (i32, bool) = a.overflowing_sub(b);
    Sop2 4 s_addc_u32(a: u32, b: u32, c: Flag) -> (u32, bool) = carry(a as i64 + b as i64 + c as i64);
    Sop2 5 s_subb_u32(a: u32, b: u32, c: Flag) -> (u32, bool) = carry(a as i64 - b as i64 - c as i64);
    Sop2 6 s_min_i32(a: i32, b: i32) -> (i32, bool) = (a.min(b), a < b);
    Sop2 7 s_min_u32(a: u32, b: u32) -> (u32, bool) = (a.min(b), a < b);
    Sop2 8 s_max_i32(a: i32, b: i32) -> (i32, bool) = (a.max(b), a > b);
    Sop2 9 s_max_u32(a: u32, b: u32) -> (u32, bool) = (a.max(b), a > b);
    Sop2 10 s_cselect_b32(a: u32, b: u32, c: Flag) -> u32 = if c { a } else { b };
    Sop2 11 s_cselect_b64(a: u64, b: u64, c: Flag) -> u64 = if c { a } else { b };
    Sop2 12 s_and_b32(a: u32, b: u32) -> Tested<u32> = a & b;
    Sop2 13 s_and_b64(a: u64, b: u64) -> Tested<u64> = a & b;
    Sop2 14 s_or_b32(a: u32, b: u32) -> Tested<u32> = a | b;
    Sop2 15 s_or_b64(a: u64, b: u64) -> Tested<u64> = a | b;
    Sop2 16 s_xor_b32(a: u32, b: u32) -> Tested<u32> = a ^ b;
    Sop2 17 s_xor_b64(a: u64, b: u64) -> Tested<u64> = a ^ b;
    Sop2 18 s_andn2_b32(a: u32, b: u32) -> Tested<u32> = a & !b;
    Sop2 19 s_andn2_b64(a: u64, b: u64) -> Tested<u64> = a & !b;
    Sop2 20 s_orn2_b32(a: u32, b: u32) -> Tested<u32> = a | !b;
    Sop2 21 s_orn2_b64(a: u64, b: u64) -> Tested<u64> = a | !b;
    Sop2 22 s_nand_b32(a: u32, b: u32) -> Tested<u32> = !(a & b);
    Sop2 23 s_nand_b64(a: u64, b: u64) -> Tested<u64> = !(a & b);
    Sop2 24 s_nor_b32(a: u32, b: u32) -> Tested<u32> = !(a | b);
    Sop2 25 s_nor_b64(a: u64, b: u64) -> Tested<u64> = !(a | b);
    Sop2 26 s_xnor_b32(a: u32, b: u32) -> Tested<u32> = !(a ^ b);
    Sop2 27 s_xnor_b64(a: u64, b: u64) -> Tested<u64> = !(a ^ b);
    Sop2 28 s_lshl_b32(a: u32, n: u32) -> Tested<u32> = a.wrapping_shl(n);
    Sop2 29 s_lshl_b64(a: u64, n: u32) -> Tested<u64> = a.wrapping_shl(n);
    Sop2 30 s_lshr_b32(a: u32, n: u32) -> Tested<u32> = a.wrapping_shr(n);
    Sop2 31 s_lshr_b64(a: u64, n: u32) -> Tested<u64> = a.wrapping_shr(n);
    Sop2 32 s_ashr_i32(a: i32, n: u32) -> Tested<i32> = a.wrapping_shr(n);
    Sop2 33 s_ashr_i64(a: i64, n: u32) -> Tested<i64> = a.wrapping_shr(n);
    Sop2 34 s_bfm_b32(width: u32, n: u32) -> u32 = (low_bits(width & 31) as u32).wrapping_shl(n);
    Sop2 35 s_bfm_b64(width: u32, n: u32) -> u64 = low_bits(width & 63).wrapping_shl(n);
    Sop2 36 s_mul_i32(a: i32, b: i32) -> i32 = a.wrapping_mul(b);
    Sop2 37 s_bfe_u32(a: u32, f: u32) -> Tested<u32> = unsigned_field(a.wrapping_shr(f).into(), f >> 16 & 127) as u32;
    Sop2 38 s_bfe_i32(a: i32, f: u32) -> Tested<i32> = signed_field(a.wrapping_shr(f).into(), f >> 16 & 127) as i32;
    Sop2 39 s_bfe_u64(a: u64, f: u32) -> Tested<u64> = unsigned_field(a.wrapping_shr(f), f >> 16 & 127);
    Sop2 40 s_bfe_i64(a: i64, f: u32) -> Tested<i64> = signed_field(a.wrapping_shr(f), f >> 16 & 127);
    Sop2 42 s_absdiff_i32(a: i32, b: i32) -> Tested<i32> = a.wrapping_sub(b).wrapping_abs();
    Sop2 44 s_mul_hi_u32(a: u32, b: u32) -> u32 = ((a as u64 * b as u64) >> 32) as u32;
    Sop2 45 s_mul_hi_i32(a: i32, b: i32) -> i32 = ((a as i64 * b as i64) >> 32) as i32;
    Sop2 46 s_lshl1_add_u32(a: u32, b: u32) -> (u32, bool) = carry(2 * a as i64 + b as i64);
    Sop2 47 s_lshl2_add_u32(a: u32, b: u32) -> (u32, bool) = carry(4 * a as i64 + b as i64);
    Sop2 48 s_lshl3_add_u32(a: u32, b: u32) -> (u32, bool) = carry(8 * a as i64 + b as i64);
    Sop2 49 s_lshl4_add_u32(a: u32, b: u32) -> (u32, bool) = carry(16 * a as i64 + b as i64);
    Sop2 50 s_pack_ll_b32_b16(a: u32, b: u32) -> u32 = a & 0xffff | b << 16;
    Sop2 51 s_pack_lh_b32_b16(a: u32, b: u32) -> u32 = a & 0xffff | b & !0xffff;
    Sop2 52 s_pack_hh_b32_b16(a: u32, b: u32) -> u32 = a >> 16 | b & !0xffff;

    Sopk 0 s_movk_i32(k: Imm<i16>) -> i32 = k.into();
    Sopk 1 s_cmovk_i32(k: Imm<i16>, d: Dst<i32>, c: Flag) -> i32 = if c { k.into() } else { d };
    Sopk 2 s_cmpk_eq_i32(d: Dst<i32>, k: Imm<i16>) -> bool = d == k as i32;
    Sopk 3 s_cmpk_lg_i32(d: Dst<i32>, k: Imm<i16>) -> bool = d != k as i32;
    Sopk 4 s_cmpk_gt_i32(d: Dst<i32>, k: Imm<i16>) -> bool = d > k as i32;
    Sopk 5 s_cmpk_ge_i32(d: Dst<i32>, k: Imm<i16>) -> bool = d >= k as i32;
    Sopk 6 s_cmpk_lt_i32(d: Dst<i32>, k: Imm<i16>) -> bool = d < k as i32;
    Sopk 7 s_cmpk_le_i32(d: Dst<i32>, k: Imm<i16>) -> bool = d <= k as i32;
    Sopk 8 s_cmpk_eq_u32(d: Dst<u32>, k: Imm<u16>) -> bool = d == k as u32;
    Sopk 9 s_cmpk_lg_u32(d: Dst<u32>, k: Imm<u16>) -> bool = d != k as u32;
    Sopk 10 s_cmpk_gt_u32(d: Dst<u32>, k: Imm<u16>) -> bool = d > k as u32;
    Sopk 11 s_cmpk_ge_u32(d: Dst<u32>, k: Imm<u16>) -> bool = d >= k as u32;
    Sopk 12 s_cmpk_lt_u32(d: Dst<u32>, k: Imm<u16>) -> bool = d < k as u32;
    Sopk 13 s_cmpk_le_u32(d: Dst<u32>, k: Imm<u16>) -> bool = d <= k as u32;
    Sopk 14 s_addk_i32(d: Dst<i32>, k: Imm<i16>) -> (i32, bool) = d.overflowing_add(k.into());
    Sopk 15 s_mulk_i32(d: Dst<i32>, k: Imm<i16>) -> i32 = d.wrapping_mul(k.into());

    Sop1 0 s_mov_b32(a: u32) -> u32 = a;
    Sop1 1 s_mov_b64(a: u64) -> u64 = a;
    Sop1 2 s_cmov_b32(a: u32, d: Dst<u32>, c: Flag) -> u32 = if c { a } else { d };
    Sop1 3 s_cmov_b64(a: u64, d: Dst<u64>, c: Flag) -> u64 = if c { a } else { d };
    Sop1 4 s_not_b32(a: u32) -> Tested<u32> = !a;
    Sop1 5 s_not_b64(a: u64) -> Tested<u64> = !a;
    Sop1 6 s_wqm_b32(a: u32) -> Tested<u32> = quads(a.into()).map(|quad| 15 << (4 * quad)).sum();
    Sop1 7 s_wqm_b64(a: u64) -> Tested<u64> = quads(a).map(|quad| 15 << (4 * quad)).sum();
    Sop1 8 s_brev_b32(a: u32) -> u32 = a.reverse_bits();
    Sop1 9 s_brev_b64(a: u64) -> u64 = a.reverse_bits();
    Sop1 10 s_bcnt0_i32_b32(a: u32) -> Tested<u32> = a.count_zeros();
    Sop1 11 s_bcnt0_i32_b64(a: u64) -> Tested<u32> = a.count_zeros();
    Sop1 12 s_bcnt1_i32_b32(a: u32) -> Tested<u32> = a.count_ones();
    Sop1 13 s_bcnt1_i32_b64(a: u64) -> Tested<u32> = a.count_ones();
    Sop1 14 s_ff0_i32_b32(a: u32) -> u32 = first_bit(a.trailing_ones(), 32);
    Sop1 15 s_ff0_i32_b64(a: u64) -> u32 = first_bit(a.trailing_ones(), 64);
    Sop1 16 s_ff1_i32_b32(a: u32) -> u32 = first_bit(a.trailing_zeros(), 32);
    Sop1 17 s_ff1_i32_b64(a: u64) -> u32 = first_bit(a.trailing_zeros(), 64);
    Sop1 18 s_flbit_i32_b32(a: u32) -> u32 = first_bit(a.leading_zeros(), 32);
    Sop1 19 s_flbit_i32_b64(a: u64) -> u32 = first_bit(a.leading_zeros(), 64);
    Sop1 20 s_flbit_i32(a: i32) -> u32 = first_bit(leading_sign_bits(a.into()) - 32, 32);
    Sop1 21 s_flbit_i32_i64(a: i64) -> u32 = first_bit(leading_sign_bits(a), 64);
    Sop1 22 s_sext_i32_i8(a: u32) -> i32 = (a as i8).into();
    Sop1 23 s_sext_i32_i16(a: u32) -> i32 = (a as i16).into();
    Sop1 24 s_bitset0_b32(n: u32, d: Dst<u32>) -> u32 = d & !(1 << (n & 31));
    Sop1 25 s_bitset0_b64(n: u32, d: Dst<u64>) -> u64 = d & !(1 << (n & 63));
    Sop1 26 s_bitset1_b32(n: u32, d: Dst<u32>) -> u32 = d | 1 << (n & 31);
    Sop1 27 s_bitset1_b64(n: u32, d: Dst<u64>) -> u64 = d | 1 << (n & 63);
    Sop1 40 s_quadmask_b32(a: u32) -> Tested<u32> = quads(a.into()).map(|quad| 1 << quad).sum();
    Sop1 41 s_quadmask_b64(a: u64) -> Tested<u64> = quads(a).map(|quad| 1 << quad).sum();
    Sop1 48 s_abs_i32(a: i32) -> Tested<i32> = a.wrapping_abs();
    Sop1 55 s_bitreplicate_b64_b32(a: u32) -> u64 = (0..64).map(|n| u64::from(a >> (n / 2) & 1) << n).sum();

    Sopc 0 s_cmp_eq_i32(a: i32, b: i32) -> bool = a == b;
    Sopc 1 s_cmp_lg_i32(a: i32, b: i32) -> bool = a != b;
    Sopc 2 s_cmp_gt_i32(a: i32, b: i32) -> bool = a > b;
    Sopc 3 s_cmp_ge_i32(a: i32, b: i32) -> bool = a >= b;
    Sopc 4 s_cmp_lt_i32(a: i32, b: i32) -> bool = a < b;
    Sopc 5 s_cmp_le_i32(a: i32, b: i32) -> bool = a <= b;
    Sopc 6 s_cmp_eq_u32(a: u32, b: u32) -> bool = a == b;
    Sopc 7 s_cmp_lg_u32(a: u32, b: u32) -> bool = a != b;
    Sopc 8 s_cmp_gt_u32(a: u32, b: u32) -> bool = a > b;
    Sopc 9 s_cmp_ge_u32(a: u32, b: u32) -> bool = a >= b;
    Sopc 10 s_cmp_lt_u32(a: u32, b: u32) -> bool = a < b;
    Sopc 11 s_cmp_le_u32(a: u32, b: u32) -> bool = a <= b;
    Sopc 12 s_bitcmp0_b32(a: u32, n: u32) -> bool = a.wrapping_shr(n) & 1 == 0;
    Sopc 13 s_bitcmp1_b32(a: u32, n: u32) -> bool = a.wrapping_shr(n) & 1 == 1;
    Sopc 14 s_bitcmp0_b64(a: u64, n: u32) -> bool = a.wrapping_shr(n) & 1 == 0;
    Sopc 15 s_bitcmp1_b64(a: u64, n: u32) -> bool = a.wrapping_shr(n) & 1 == 1;
    Sopc 18 s_cmp_eq_u64(a: u64, b: u64) -> bool = a == b;
    Sopc 19 s_cmp_lg_u64(a: u64, b: u64) -> bool = a != b;
};

/// An exact sum's low word, and whether it carried or borrowed.
fn carry(sum: i64) -> (u32, bool) {
    (sum as u32, sum >> 32 != 0)
}

/// The groups of four bits in which some bit is set.
fn quads(mask: u64) -> impl Iterator<Item = u32> {
    (0..16).filter(move |quad| mask >> (4 * quad) & 15 != 0)
}
