//! The matrix instructions. Each adds the products of some pairs of blocks to as many others.

use crate::Class;
use crate::opcode::Element::{Bf16, F16, F32, F64, I8};
use crate::opcode::{Opcode, Product, Semantics};

macro_rules! matrix_rows {
    ($($number:literal $name:ident = $blocks:literal blocks of $side:literal by $depth:literal $element:ident in $cycles:literal;)*) => {
        &[$(row!(Vop3p $number, stringify!($name), Class::VectorAlu, () -> (), Semantics::Matrix(Product {
            element: $element,
            blocks: $blocks,
            side: $side,
            depth: $depth,
            cycles: $cycles,
        }))),*]
    };
}

pub const ROWS: &[Opcode] = matrix_rows! {
    64 v_mfma_f32_32x32x1f32 = 2 blocks of 32 by 1 F32 in 64;
    65 v_mfma_f32_16x16x1f32 = 4 blocks of 16 by 1 F32 in 32;
    66 v_mfma_f32_4x4x1f32 = 16 blocks of 4 by 1 F32 in 8;
    68 v_mfma_f32_32x32x2f32 = 1 blocks of 32 by 2 F32 in 64;
    69 v_mfma_f32_16x16x4f32 = 1 blocks of 16 by 4 F32 in 32;
    72 v_mfma_f32_32x32x4f16 = 2 blocks of 32 by 4 F16 in 64;
    73 v_mfma_f32_16x16x4f16 = 4 blocks of 16 by 4 F16 in 32;
    74 v_mfma_f32_4x4x4f16 = 16 blocks of 4 by 4 F16 in 8;
    76 v_mfma_f32_32x32x8f16 = 1 blocks of 32 by 8 F16 in 64;
    77 v_mfma_f32_16x16x16f16 = 1 blocks of 16 by 16 F16 in 32;
    80 v_mfma_i32_32x32x4i8 = 2 blocks of 32 by 4 I8 in 64;
    81 v_mfma_i32_16x16x4i8 = 4 blocks of 16 by 4 I8 in 32;
    82 v_mfma_i32_4x4x4i8 = 16 blocks of 4 by 4 I8 in 8;
    84 v_mfma_i32_32x32x8i8 = 1 blocks of 32 by 8 I8 in 64;
    85 v_mfma_i32_16x16x16i8 = 1 blocks of 16 by 16 I8 in 32;
    99 v_mfma_f32_32x32x4bf16_1k = 2 blocks of 32 by 4 Bf16 in 64;
    100 v_mfma_f32_16x16x4bf16_1k = 4 blocks of 16 by 4 Bf16 in 32;
    101 v_mfma_f32_4x4x4bf16_1k = 16 blocks of 4 by 4 Bf16 in 8;
    102 v_mfma_f32_32x32x8bf16_1k = 1 blocks of 32 by 8 Bf16 in 64;
    103 v_mfma_f32_16x16x16bf16_1k = 1 blocks of 16 by 16 Bf16 in 32;
    104 v_mfma_f32_32x32x2bf16 = 2 blocks of 32 by 2 Bf16 in 64;
    105 v_mfma_f32_16x16x2bf16 = 4 blocks of 16 by 2 Bf16 in 32;
    107 v_mfma_f32_4x4x2bf16 = 16 blocks of 4 by 2 Bf16 in 8;
    108 v_mfma_f32_32x32x4bf16 = 1 blocks of 32 by 4 Bf16 in 64;
    109 v_mfma_f32_16x16x8bf16 = 1 blocks of 16 by 8 Bf16 in 32;
    110 v_mfma_f64_16x16x4f64 = 1 blocks of 16 by 4 F64 in 32;
    111 v_mfma_f64_4x4x4f64 = 4 blocks of 4 by 4 F64 in 16;
};
