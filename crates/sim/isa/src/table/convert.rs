//! Vector conversions. Like Rust's `as`, those to integers truncate, saturate and turn NaN into 0.

use super::bits::signed_field;
use crate::math::truncate_f16;
use crate::opcode::Opcode;
use crate::types::{Bits, F16, F32};

pub const ROWS: &[Opcode] = vector_rows! {
    Vop1 3 v_cvt_i32_f64(a: f64) -> i32 = a as i32;
    Vop1 21 v_cvt_u32_f64(a: f64) -> u32 = a as u32;
    Vop1 8 v_cvt_i32_f32(a: f32) -> i32 = a as i32;
    Vop1 7 v_cvt_u32_f32(a: f32) -> u32 = a as u32;
    Vop1 60 v_cvt_i16_f16(a: F16) -> i16 = a as i16;
    Vop1 59 v_cvt_u16_f16(a: F16) -> u16 = a as u16;
    Vop1 12 v_cvt_rpi_i32_f32(a: F32) -> i32 = (a + 0.5).floor() as i32;
    Vop1 13 v_cvt_flr_i32_f32(a: F32) -> i32 = a.floor() as i32;

    Vop1 4 v_cvt_f64_i32(a: i32) -> f64 = a.into();
    Vop1 22 v_cvt_f64_u32(a: u32) -> f64 = a.into();
    Vop1 5 v_cvt_f32_i32(a: i32) -> F32 = a.into();
    Vop1 6 v_cvt_f32_u32(a: u32) -> F32 = a.into();
    Vop1 58 v_cvt_f16_i16(a: i16) -> F16 = a.into();
    Vop1 57 v_cvt_f16_u16(a: u16) -> F16 = a.into();
    Vop1 17 v_cvt_f32_ubyte0(a: u32) -> f32 = (a as u8).into();
    Vop1 18 v_cvt_f32_ubyte1(a: u32) -> f32 = ((a >> 8) as u8).into();
    Vop1 19 v_cvt_f32_ubyte2(a: u32) -> f32 = ((a >> 16) as u8).into();
    Vop1 20 v_cvt_f32_ubyte3(a: u32) -> f32 = ((a >> 24) as u8).into();
    Vop1 14 v_cvt_off_f32_i4(a: i32) -> f32 = signed_field(a.into(), 4) as f32 / 16.0;

    Vop1 10 v_cvt_f16_f32(a: F32) -> F16 = a;
    Vop1 11 v_cvt_f32_f16(a: F16) -> F32 = a;
    Vop1 15 v_cvt_f32_f64(a: f64) -> F32 = a;
    Vop1 16 v_cvt_f64_f32(a: F32) -> f64 = a;

    Vop1 77 v_cvt_norm_i16_f16(a: F16) -> i16 = signed_norm(a);
    Vop1 78 v_cvt_norm_u16_f16(a: F16) -> u16 = unsigned_norm(a);
    Vop3 660 v_cvt_pknorm_i16_f32(a: F32, b: F32) -> [i16; 2] = [a, b].map(signed_norm);
    Vop3 661 v_cvt_pknorm_u16_f32(a: F32, b: F32) -> [u16; 2] = [a, b].map(unsigned_norm);
    Vop3 665 v_cvt_pknorm_i16_f16(a: F16, b: F16) -> [i16; 2] = [a, b].map(signed_norm);
    Vop3 666 v_cvt_pknorm_u16_f16(a: F16, b: F16) -> [u16; 2] = [a, b].map(unsigned_norm);
    Vop3 662 v_cvt_pkrtz_f16_f32(a: F32, b: F32) -> [F16; 2] = [a, b].map(truncate_f16);
    Vop3 663 v_cvt_pk_u16_u32(a: u32, b: u32) -> [u16; 2] = [a, b].map(|n| n.min(0xffff) as u16);
    Vop3 664 v_cvt_pk_i16_i32(a: i32, b: i32) -> [i16; 2] = [a, b].map(|n| n.clamp(-0x8000, 0x7fff) as i16);
    Vop1 79 v_sat_pk_u8_i16(a: [i16; 2]) -> u32 = u16::from_le_bytes(a.map(|n| n.clamp(0, 0xff) as u8)).into();
    Vop3 672 v_pack_b32_f16(a: Bits<F16>, b: Bits<F16>) -> [Bits<F16>; 2] = [a, b];
};

fn signed_norm(a: f64) -> i16 {
    (a.clamp(-1.0, 1.0) * f64::from(i16::MAX)).round_ties_even() as i16
}

fn unsigned_norm(a: f64) -> u16 {
    (a * f64::from(u16::MAX)).round_ties_even() as u16
}
