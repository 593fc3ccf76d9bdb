//! Vector floating-point arithmetic in f16, f32 and f64.
//!
//! Reciprocals, roots and transcendental functions, which the hardware approximates, are rounded
//! from f64 here. Their f32 forms treat denormals as zero in every mode, as the ISA says.

use libm::{exp2, frexp, ldexp, log2};

use crate::math::{
    DOUBLE, HALF, SINGLE, cos_turns, max, median, min, round_f16, sin_turns, trig_preop,
};
use crate::opcode::Opcode;
use crate::types::{Dst, F16, F32, Flag, Lit};

pub const ROWS: &[Opcode] = vector_rows! {
    Vop2 1 v_add_f32(a: f32, b: f32) -> f32 = a + b;
    Vop2 2 v_sub_f32(a: f32, b: f32) -> f32 = a - b;
    Vop2 3 v_subrev_f32(a: f32, b: f32) -> f32 = b - a;
    Vop2 5 v_mul_f32(a: f32, b: f32) -> f32 = a * b;
    Vop3 673 v_mul_legacy_f32(a: f32, b: f32) -> f32 = if a == 0.0 || b == 0.0 { 0.0 } else { a * b };
    Vop3 459 v_fma_f32(a: f32, b: f32, c: f32) -> f32 = a.mul_add(b, c);
    Vop2 59 v_fmac_f32(a: f32, b: f32, d: Dst<f32>) -> f32 = a.mul_add(b, d);
    Vop3 449 v_mad_f32(a: F32, b: F32, c: F32) -> F32 = mad_f32(a, b, c);
    Vop3 448 v_mad_legacy_f32(a: F32, b: F32, c: F32) -> F32 = if a == 0.0 || b == 0.0 { mad_f32(0.0, 0.0, c) } else { mad_f32(a, b, c) };
    Vop2 22 v_mac_f32(a: F32, b: F32, d: Dst<F32>) -> F32 = mad_f32(a, b, d);
    Vop2 23 v_madmk_f32(a: F32, k: Lit<F32>, c: F32) -> F32 = mad_f32(a, k, c);
    Vop2 24 v_madak_f32(a: F32, b: F32, k: Lit<F32>) -> F32 = mad_f32(a, b, k);
    Vop2 10 v_min_f32(a: F32, b: F32) -> F32 = min(a, b);
    Vop2 11 v_max_f32(a: F32, b: F32) -> F32 = max(a, b);
    Vop3 464 v_min3_f32(a: F32, b: F32, c: F32) -> F32 = min(min(a, b), c);
    Vop3 467 v_max3_f32(a: F32, b: F32, c: F32) -> F32 = max(max(a, b), c);
    Vop3 470 v_med3_f32(a: F32, b: F32, c: F32) -> F32 = median(a, b, c);
    Vop1 27 v_fract_f32(a: F32) -> F32 = SINGLE.fract(a);
    Vop1 28 v_trunc_f32(a: f32) -> f32 = a.trunc();
    Vop1 29 v_ceil_f32(a: f32) -> f32 = a.ceil();
    Vop1 30 v_rndne_f32(a: f32) -> f32 = a.round_ties_even();
    Vop1 31 v_floor_f32(a: f32) -> f32 = a.floor();
    Vop1 32 v_exp_f32(a: F32) -> F32 = flushed(a, exp2);
    Vop1 33 v_log_f32(a: F32) -> F32 = flushed(a, log2);
    Vop1 34 v_rcp_f32(a: F32) -> F32 = flushed(a, f64::recip);
    Vop1 35 v_rcp_iflag_f32(a: F32) -> F32 = flushed(a, f64::recip);
    Vop1 36 v_rsq_f32(a: F32) -> F32 = flushed(a, |a| a.sqrt().recip());
    Vop1 39 v_sqrt_f32(a: F32) -> F32 = flushed(a, f64::sqrt);
    Vop1 41 v_sin_f32(a: F32) -> F32 = sin_turns(a);
    Vop1 42 v_cos_f32(a: F32) -> F32 = cos_turns(a);
    Vop1 51 v_frexp_exp_i32_f32(a: F32) -> i32 = frexp(a).1;
    Vop1 52 v_frexp_mant_f32(a: F32) -> F32 = frexp(a).0;
    Vop3 648 v_ldexp_f32(a: F32, n: i32) -> F32 = ldexp(a, n);
    Vop3 480 v_div_scale_f32(a: F32, d: F32, n: F32) -> (F32, bool) = SINGLE.div_scale(a, d, n);
    Vop3 482 v_div_fmas_f32(a: F32, b: F32, q: F32, scaled: Flag) -> F32 = SINGLE.div_fmas(a, b, q, scaled);
    Vop3 478 v_div_fixup_f32(q: F32, d: F32, n: F32) -> F32 = SINGLE.div_fixup(q, d, n);

    Vop3 640 v_add_f64(a: f64, b: f64) -> f64 = a + b;
    Vop3 641 v_mul_f64(a: f64, b: f64) -> f64 = a * b;
    Vop3 460 v_fma_f64(a: f64, b: f64, c: f64) -> f64 = a.mul_add(b, c);
    Vop2 4 v_fmac_f64(a: f64, b: f64, d: Dst<f64>) -> f64 = a.mul_add(b, d);
    Vop3 642 v_min_f64(a: f64, b: f64) -> f64 = min(a, b);
    Vop3 643 v_max_f64(a: f64, b: f64) -> f64 = max(a, b);
    Vop1 50 v_fract_f64(a: f64) -> f64 = DOUBLE.fract(a);
    Vop1 23 v_trunc_f64(a: f64) -> f64 = a.trunc();
    Vop1 24 v_ceil_f64(a: f64) -> f64 = a.ceil();
    Vop1 25 v_rndne_f64(a: f64) -> f64 = a.round_ties_even();
    Vop1 26 v_floor_f64(a: f64) -> f64 = a.floor();
    Vop1 37 v_rcp_f64(a: f64) -> f64 = a.recip();
    Vop1 38 v_rsq_f64(a: f64) -> f64 = a.sqrt().recip();
    Vop1 40 v_sqrt_f64(a: f64) -> f64 = a.sqrt();
    Vop1 48 v_frexp_exp_i32_f64(a: f64) -> i32 = frexp(a).1;
    Vop1 49 v_frexp_mant_f64(a: f64) -> f64 = frexp(a).0;
    Vop3 644 v_ldexp_f64(a: f64, n: i32) -> f64 = ldexp(a, n);
    Vop3 658 v_trig_preop_f64(a: f64, segment: u32) -> f64 = trig_preop(a, segment);
    Vop3 481 v_div_scale_f64(a: f64, d: f64, n: f64) -> (f64, bool) = DOUBLE.div_scale(a, d, n);
    Vop3 483 v_div_fmas_f64(a: f64, b: f64, q: f64, scaled: Flag) -> f64 = DOUBLE.div_fmas(a, b, q, scaled);
    Vop3 479 v_div_fixup_f64(q: f64, d: f64, n: f64) -> f64 = DOUBLE.div_fixup(q, d, n);

    Vop2 31 v_add_f16(a: F16, b: F16) -> F16 = a + b;
    Vop2 32 v_sub_f16(a: F16, b: F16) -> F16 = a - b;
    Vop2 33 v_subrev_f16(a: F16, b: F16) -> F16 = b - a;
    Vop2 34 v_mul_f16(a: F16, b: F16) -> F16 = a * b;
    Vop3 518 v_fma_f16(a: F16, b: F16, c: F16) -> F16 = a * b + c;
    Vop3 494 v_fma_legacy_f16(a: F16, b: F16, c: F16) -> F16 = a * b + c;
    Vop3 515 v_mad_f16(a: F16, b: F16, c: F16) -> F16 = mad_f16(a, b, c);
    Vop3 490 v_mad_legacy_f16(a: F16, b: F16, c: F16) -> F16 = mad_f16(a, b, c);
    Vop2 35 v_mac_f16(a: F16, b: F16, d: Dst<F16>) -> F16 = mad_f16(a, b, d);
    Vop2 36 v_madmk_f16(a: F16, k: Lit<F16>, c: F16) -> F16 = mad_f16(a, k, c);
    Vop2 37 v_madak_f16(a: F16, b: F16, k: Lit<F16>) -> F16 = mad_f16(a, b, k);
    Vop2 45 v_max_f16(a: F16, b: F16) -> F16 = max(a, b);
    Vop2 46 v_min_f16(a: F16, b: F16) -> F16 = min(a, b);
    Vop3 500 v_min3_f16(a: F16, b: F16, c: F16) -> F16 = min(min(a, b), c);
    Vop3 503 v_max3_f16(a: F16, b: F16, c: F16) -> F16 = max(max(a, b), c);
    Vop3 506 v_med3_f16(a: F16, b: F16, c: F16) -> F16 = median(a, b, c);
    Vop1 72 v_fract_f16(a: F16) -> F16 = HALF.fract(a);
    Vop1 70 v_trunc_f16(a: F16) -> F16 = a.trunc();
    Vop1 69 v_ceil_f16(a: F16) -> F16 = a.ceil();
    Vop1 71 v_rndne_f16(a: F16) -> F16 = a.round_ties_even();
    Vop1 68 v_floor_f16(a: F16) -> F16 = a.floor();
    Vop1 65 v_exp_f16(a: F16) -> F16 = exp2(a);
    Vop1 64 v_log_f16(a: F16) -> F16 = log2(a);
    Vop1 61 v_rcp_f16(a: F16) -> F16 = a.recip();
    Vop1 63 v_rsq_f16(a: F16) -> F16 = a.sqrt().recip();
    Vop1 62 v_sqrt_f16(a: F16) -> F16 = a.sqrt();
    Vop1 73 v_sin_f16(a: F16) -> F16 = sin_turns(a);
    Vop1 74 v_cos_f16(a: F16) -> F16 = cos_turns(a);
    Vop1 67 v_frexp_exp_i16_f16(a: F16) -> i16 = frexp(a).1 as i16;
    Vop1 66 v_frexp_mant_f16(a: F16) -> F16 = frexp(a).0;
    Vop2 51 v_ldexp_f16(a: F16, n: i16) -> F16 = ldexp(a, n.into());
    Vop3 519 v_div_fixup_f16(q: F16, d: F16, n: F16) -> F16 = HALF.div_fixup(q, d, n);
    Vop3 495 v_div_fixup_legacy_f16(q: F16, d: F16, n: F16) -> F16 = HALF.div_fixup(q, d, n);
};

fn flushed(a: f64, function: impl Fn(f64) -> f64) -> f64 {
    SINGLE.flush(function(SINGLE.flush(a)))
}

/// Unlike a fused multiply-add, this rounds the product and knows no denormals.
fn mad_f32(a: f64, b: f64, c: f64) -> f64 {
    let [a, b, c] = [a, b, c].map(|x| SINGLE.flush(x));
    SINGLE.flush(SINGLE.flush(((a * b) as f32).into()) + c)
}

fn mad_f16(a: f64, b: f64, c: f64) -> f64 {
    let [a, b, c] = [a, b, c].map(|x| HALF.flush(x));
    HALF.flush(HALF.flush(round_f16(a * b).into()) + c)
}
