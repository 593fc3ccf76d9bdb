//! LDS loads, stores and atomic operations.

use super::access::*;
use crate::Class;
use crate::opcode::{Access, Opcode, Semantics};
use crate::types::F32;

/// Two rows for each operation: `ds_NAME_TYPE`, and 32 opcodes on, `ds_NAME_rtn_TYPE`.
macro_rules! atomic_rows {
    ($($number:literal $name:ident $ty:ident = $access:expr;)*) => {
        &[$(
            row!(Ds $number, concat!("ds_", stringify!($name), "_", stringify!($ty)),
                Class::Lds, () -> (), one($access)),
            row!(Ds $number + 32, concat!("ds_", stringify!($name), "_rtn_", stringify!($ty)),
                Class::Lds, () -> (), returning($access)),
        )*]
    };
}

pub const TABLES: &[&[Opcode]] = &[
    memory_rows! { Lds:
        Ds 54 ds_read_b32 = one(load(4));
        Ds 118 ds_read_b64 = one(load(8));
        Ds 254 ds_read_b96 = one(load(12));
        Ds 255 ds_read_b128 = one(load(16));
        Ds 57 ds_read_i8 = one(load_signed(1));
        Ds 58 ds_read_u8 = one(load(1));
        Ds 59 ds_read_i16 = one(load_signed(2));
        Ds 60 ds_read_u16 = one(load(2));
        Ds 86 ds_read_u8_d16 = one(load_half(1, false, 0));
        Ds 87 ds_read_u8_d16_hi = one(load_half(1, false, 16));
        Ds 88 ds_read_i8_d16 = one(load_half(1, true, 0));
        Ds 89 ds_read_i8_d16_hi = one(load_half(1, true, 16));
        Ds 90 ds_read_u16_d16 = one(load_half(2, false, 0));
        Ds 91 ds_read_u16_d16_hi = one(load_half(2, false, 16));
        Ds 30 ds_write_b8 = one(store(1));
        Ds 31 ds_write_b16 = one(store(2));
        Ds 13 ds_write_b32 = one(store(4));
        Ds 77 ds_write_b64 = one(store(8));
        Ds 222 ds_write_b96 = one(store(12));
        Ds 223 ds_write_b128 = one(store(16));
        Ds 84 ds_write_b8_d16_hi = one(store_high(1));
        Ds 85 ds_write_b16_d16_hi = one(store_high(2));
        Ds 55 ds_read2_b32 = two(load(4), 1);
        Ds 56 ds_read2st64_b32 = two(load(4), 64);
        Ds 119 ds_read2_b64 = two(load(8), 1);
        Ds 120 ds_read2st64_b64 = two(load(8), 64);
        Ds 14 ds_write2_b32 = two(store(4), 1);
        Ds 15 ds_write2st64_b32 = two(store(4), 64);
        Ds 78 ds_write2_b64 = two(store(8), 1);
        Ds 79 ds_write2st64_b64 = two(store(8), 64);
        Ds 45 ds_wrxchg_rtn_b32 = returning(atomic(4, SWAP));
        Ds 109 ds_wrxchg_rtn_b64 = returning(atomic(8, SWAP));
    },
    atomic_rows! {
        0 add u32 = atomic(4, ADD);
        1 sub u32 = atomic(4, SUB);
        2 rsub u32 = atomic(4, REVERSE_SUB);
        3 inc u32 = atomic(4, INCREMENT);
        4 dec u32 = atomic(4, DECREMENT);
        5 min i32 = atomic(4, SIGNED_MIN);
        6 max i32 = atomic(4, SIGNED_MAX);
        7 min u32 = atomic(4, MIN);
        8 max u32 = atomic(4, MAX);
        9 and b32 = atomic(4, AND);
        10 or b32 = atomic(4, OR);
        11 xor b32 = atomic(4, XOR);
        12 mskor b32 = atomic2(4, MASK_OR);
        16 cmpst b32 = atomic2(4, COMPARE_STORE);
        17 cmpst f32 = atomic2(4, float_compare_store::<F32>);
        18 min f32 = atomic(4, float_min::<F32>);
        19 max f32 = atomic(4, float_max::<F32>);
        21 add f32 = atomic(4, float_add::<F32>);
        64 add u64 = atomic(8, ADD);
        65 sub u64 = atomic(8, SUB);
        66 rsub u64 = atomic(8, REVERSE_SUB);
        67 inc u64 = atomic(8, INCREMENT);
        68 dec u64 = atomic(8, DECREMENT);
        69 min i64 = atomic(8, SIGNED_MIN);
        70 max i64 = atomic(8, SIGNED_MAX);
        71 min u64 = atomic(8, MIN);
        72 max u64 = atomic(8, MAX);
        73 and b64 = atomic(8, AND);
        74 or b64 = atomic(8, OR);
        75 xor b64 = atomic(8, XOR);
        76 mskor b64 = atomic2(8, MASK_OR);
        80 cmpst b64 = atomic2(8, COMPARE_STORE);
        81 cmpst f64 = atomic2(8, float_compare_store::<f64>);
        82 min f64 = atomic(8, float_min::<f64>);
        83 max f64 = atomic(8, float_max::<f64>);
        92 add f64 = atomic(8, float_add::<f64>);
    },
];

const fn one(access: Access) -> Semantics {
    Semantics::Lds {
        access,
        returns: false,
    }
}

const fn returning(access: Access) -> Semantics {
    Semantics::Lds {
        access,
        returns: true,
    }
}

const fn two(access: Access, stride: u8) -> Semantics {
    Semantics::LdsPair { access, stride }
}
