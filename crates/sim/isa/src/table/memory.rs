//! Scalar memory, and the flat, global, scratch and buffer instructions, which share their numbers.

use super::access::*;
use crate::Class;
use crate::opcode::{Access, Opcode, Semantics};
use crate::types::F32;

/// The same rows for each of several encodings, under its own prefix.
macro_rules! shared_rows {
    ($($encoding:ident $prefix:literal),* => $rows:tt) => {
        [$(shared_rows!(@one $encoding $prefix $rows)),*].as_flattened()
    };
    (@one $encoding:ident $prefix:literal { $($number:literal $name:ident = $access:expr;)* }) => {
        [$(row!($encoding $number, concat!($prefix, stringify!($name)), class($access), () -> (), Semantics::Memory($access))),*]
    };
}

pub const TABLES: &[&[Opcode]] = &[
    memory_rows! { ScalarMemory:
        Smem 0 s_load_dword = scalar(1, false, false);
        Smem 1 s_load_dwordx2 = scalar(2, false, false);
        Smem 2 s_load_dwordx4 = scalar(4, false, false);
        Smem 3 s_load_dwordx8 = scalar(8, false, false);
        Smem 4 s_load_dwordx16 = scalar(16, false, false);
        Smem 8 s_buffer_load_dword = scalar(1, true, false);
        Smem 9 s_buffer_load_dwordx2 = scalar(2, true, false);
        Smem 10 s_buffer_load_dwordx4 = scalar(4, true, false);
        Smem 11 s_buffer_load_dwordx8 = scalar(8, true, false);
        Smem 12 s_buffer_load_dwordx16 = scalar(16, true, false);
        Smem 16 s_store_dword = scalar(1, false, true);
        Smem 17 s_store_dwordx2 = scalar(2, false, true);
        Smem 18 s_store_dwordx4 = scalar(4, false, true);
    },
    shared_rows! { Flat "flat_", Global "global_", Scratch "scratch_", Mubuf "buffer_" => {
        16 load_ubyte = load(1);
        17 load_sbyte = load_signed(1);
        18 load_ushort = load(2);
        19 load_sshort = load_signed(2);
        20 load_dword = load(4);
        21 load_dwordx2 = load(8);
        22 load_dwordx3 = load(12);
        23 load_dwordx4 = load(16);
        24 store_byte = store(1);
        25 store_byte_d16_hi = store_high(1);
        26 store_short = store(2);
        27 store_short_d16_hi = store_high(2);
        28 store_dword = store(4);
        29 store_dwordx2 = store(8);
        30 store_dwordx3 = store(12);
        31 store_dwordx4 = store(16);
        32 load_ubyte_d16 = load_half(1, false, 0);
        33 load_ubyte_d16_hi = load_half(1, false, 16);
        34 load_sbyte_d16 = load_half(1, true, 0);
        35 load_sbyte_d16_hi = load_half(1, true, 16);
        36 load_short_d16 = load_half(2, false, 0);
        37 load_short_d16_hi = load_half(2, false, 16);
    }},
    shared_rows! { Flat "flat_", Global "global_", Mubuf "buffer_" => {
        64 atomic_swap = atomic(4, SWAP);
        65 atomic_cmpswap = atomic2(4, COMPARE_SWAP);
        66 atomic_add = atomic(4, ADD);
        67 atomic_sub = atomic(4, SUB);
        68 atomic_smin = atomic(4, SIGNED_MIN);
        69 atomic_umin = atomic(4, MIN);
        70 atomic_smax = atomic(4, SIGNED_MAX);
        71 atomic_umax = atomic(4, MAX);
        72 atomic_and = atomic(4, AND);
        73 atomic_or = atomic(4, OR);
        74 atomic_xor = atomic(4, XOR);
        75 atomic_inc = atomic(4, INCREMENT);
        76 atomic_dec = atomic(4, DECREMENT);
        79 atomic_add_f64 = atomic(8, float_add::<f64>);
        80 atomic_min_f64 = atomic(8, float_min::<f64>);
        81 atomic_max_f64 = atomic(8, float_max::<f64>);
        96 atomic_swap_x2 = atomic(8, SWAP);
        97 atomic_cmpswap_x2 = atomic2(8, COMPARE_SWAP);
        98 atomic_add_x2 = atomic(8, ADD);
        99 atomic_sub_x2 = atomic(8, SUB);
        100 atomic_smin_x2 = atomic(8, SIGNED_MIN);
        101 atomic_umin_x2 = atomic(8, MIN);
        102 atomic_smax_x2 = atomic(8, SIGNED_MAX);
        103 atomic_umax_x2 = atomic(8, MAX);
        104 atomic_and_x2 = atomic(8, AND);
        105 atomic_or_x2 = atomic(8, OR);
        106 atomic_xor_x2 = atomic(8, XOR);
        107 atomic_inc_x2 = atomic(8, INCREMENT);
        108 atomic_dec_x2 = atomic(8, DECREMENT);
    }},
    shared_rows! { Global "global_", Mubuf "buffer_" => {
        77 atomic_add_f32 = atomic(4, float_add::<F32>);
        78 atomic_pk_add_f16 = atomic(4, packed_add);
    }},
];

const fn scalar(registers: u8, buffer: bool, store: bool) -> Semantics {
    Semantics::ScalarMemory {
        registers,
        buffer,
        store,
    }
}

const fn class(access: Access) -> Class {
    match access {
        Access::Load { .. } => Class::VectorLoad,
        Access::Store { .. } => Class::VectorStore,
        Access::Atomic { .. } => Class::VectorAtomic,
    }
}
