//! Packed arithmetic, mixed precision and dot products.

use std::array::from_fn as each;

use super::bits::dot;
use crate::math::{max, min};
use crate::opcode::Opcode;
use crate::types::{Dst, F16, F32, High, Low, Mix, Sat};

type U16x2 = [Sat<u16>; 2];
type I16x2 = [Sat<i16>; 2];
type F16x2 = [F16; 2];
type F32x2 = [f32; 2];

pub const ROWS: &[Opcode] = vector_rows! {
    Vop3p 0 v_pk_mad_i16(a: I16x2, b: I16x2, c: I16x2) -> I16x2 = each(|n| a[n] * b[n] + c[n]);
    Vop3p 1 v_pk_mul_lo_u16(a: U16x2, b: U16x2) -> [u16; 2] = each(|n| (a[n] * b[n]) as u16);
    Vop3p 2 v_pk_add_i16(a: I16x2, b: I16x2) -> I16x2 = each(|n| a[n] + b[n]);
    Vop3p 3 v_pk_sub_i16(a: I16x2, b: I16x2) -> I16x2 = each(|n| a[n] - b[n]);
    Vop3p 4 v_pk_lshlrev_b16(by: U16x2, a: [u16; 2]) -> [u16; 2] = each(|n| a[n] << (by[n] & 15));
    Vop3p 5 v_pk_lshrrev_b16(by: U16x2, a: [u16; 2]) -> [u16; 2] = each(|n| a[n] >> (by[n] & 15));
    Vop3p 6 v_pk_ashrrev_i16(by: U16x2, a: [i16; 2]) -> [i16; 2] = each(|n| a[n] >> (by[n] & 15));
    Vop3p 7 v_pk_max_i16(a: I16x2, b: I16x2) -> I16x2 = each(|n| a[n].max(b[n]));
    Vop3p 8 v_pk_min_i16(a: I16x2, b: I16x2) -> I16x2 = each(|n| a[n].min(b[n]));
    Vop3p 9 v_pk_mad_u16(a: U16x2, b: U16x2, c: U16x2) -> U16x2 = each(|n| a[n] * b[n] + c[n]);
    Vop3p 10 v_pk_add_u16(a: U16x2, b: U16x2) -> U16x2 = each(|n| a[n] + b[n]);
    Vop3p 11 v_pk_sub_u16(a: U16x2, b: U16x2) -> U16x2 = each(|n| a[n] - b[n]);
    Vop3p 12 v_pk_max_u16(a: U16x2, b: U16x2) -> U16x2 = each(|n| a[n].max(b[n]));
    Vop3p 13 v_pk_min_u16(a: U16x2, b: U16x2) -> U16x2 = each(|n| a[n].min(b[n]));

    Vop3p 14 v_pk_fma_f16(a: F16x2, b: F16x2, c: F16x2) -> F16x2 = each(|n| a[n] * b[n] + c[n]);
    Vop2 60 v_pk_fmac_f16(a: F16x2, b: F16x2, d: Dst<F16x2>) -> F16x2 = each(|n| a[n] * b[n] + d[n]);
    Vop3p 15 v_pk_add_f16(a: F16x2, b: F16x2) -> F16x2 = each(|n| a[n] + b[n]);
    Vop3p 16 v_pk_mul_f16(a: F16x2, b: F16x2) -> F16x2 = each(|n| a[n] * b[n]);
    Vop3p 17 v_pk_min_f16(a: F16x2, b: F16x2) -> F16x2 = each(|n| min(a[n], b[n]));
    Vop3p 18 v_pk_max_f16(a: F16x2, b: F16x2) -> F16x2 = each(|n| max(a[n], b[n]));

    Vop3p 48 v_pk_fma_f32(a: F32x2, b: F32x2, c: F32x2) -> F32x2 = each(|n| a[n].mul_add(b[n], c[n]));
    Vop3p 49 v_pk_mul_f32(a: F32x2, b: F32x2) -> F32x2 = each(|n| a[n] * b[n]);
    Vop3p 50 v_pk_add_f32(a: F32x2, b: F32x2) -> F32x2 = each(|n| a[n] + b[n]);
    Vop3p 51 v_pk_mov_b32(a: [u32; 2], b: [u32; 2]) -> [u32; 2] = [a[0], b[0]];

    Vop3p 32 v_fma_mix_f32(a: Mix<f32>, b: Mix<f32>, c: Mix<f32>) -> f32 = a.mul_add(b, c);
    Vop3p 33 v_fma_mixlo_f16(a: Mix<f32>, b: Mix<f32>, c: Mix<f32>) -> Low<F16> = a.mul_add(b, c).into();
    Vop3p 34 v_fma_mixhi_f16(a: Mix<f32>, b: Mix<f32>, c: Mix<f32>) -> High<F16> = a.mul_add(b, c).into();

    Vop3p 35 v_dot2_f32_f16(a: F16x2, b: F16x2, c: F32) -> F32 = a[0] * b[0] + a[1] * b[1] + c;
    Vop3p 38 v_dot2_i32_i16(a: I16x2, b: I16x2, c: Sat<i32>) -> Sat<i32> = a[0] * b[0] + a[1] * b[1] + c;
    Vop3p 39 v_dot2_u32_u16(a: U16x2, b: U16x2, c: Sat<u32>) -> Sat<u32> = a[0] * b[0] + a[1] * b[1] + c;
    Vop3p 40 v_dot4_i32_i8(a: u32, b: u32, c: Sat<i32>) -> Sat<i32> = dot(a, b, 8, true) + c;
    Vop3p 41 v_dot4_u32_u8(a: u32, b: u32, c: Sat<u32>) -> Sat<u32> = dot(a, b, 8, false) + c;
    Vop3p 42 v_dot8_i32_i4(a: u32, b: u32, c: Sat<i32>) -> Sat<i32> = dot(a, b, 4, true) + c;
    Vop3p 43 v_dot8_u32_u4(a: u32, b: u32, c: Sat<u32>) -> Sat<u32> = dot(a, b, 4, false) + c;
    Vop2 55 v_dot2c_f32_f16(a: F16x2, b: F16x2, d: Dst<F32>) -> F32 = a[0] * b[0] + a[1] * b[1] + d;
    Vop2 56 v_dot2c_i32_i16(a: u32, b: u32, d: Dst<Sat<i32>>) -> Sat<i32> = dot(a, b, 16, true) + d;
    Vop2 57 v_dot4c_i32_i8(a: u32, b: u32, d: Dst<Sat<i32>>) -> Sat<i32> = dot(a, b, 8, true) + d;
    Vop2 58 v_dot8c_i32_i4(a: u32, b: u32, d: Dst<Sat<i32>>) -> Sat<i32> = dot(a, b, 4, true) + d;
};
