//! The loads, stores and atomic updates that the memory and LDS tables are made of.

use crate::math::{max, min};
use crate::opcode::{Access, Update};
use crate::types::{F16, Repr};

pub const fn load(bytes: u8) -> Access {
    Access::Load {
        bytes,
        signed: false,
        half: None,
    }
}

pub const fn load_signed(bytes: u8) -> Access {
    Access::Load {
        bytes,
        signed: true,
        half: None,
    }
}

/// A load into the 16 bits of a register from `shift` up.
pub const fn load_half(bytes: u8, signed: bool, shift: u8) -> Access {
    Access::Load {
        bytes,
        signed,
        half: Some(shift),
    }
}

pub const fn store(bytes: u8) -> Access {
    Access::Store { bytes, shift: 0 }
}

pub const fn store_high(bytes: u8) -> Access {
    Access::Store { bytes, shift: 16 }
}

pub const fn atomic(bytes: u8, update: Update) -> Access {
    Access::Atomic {
        bytes,
        operands: 1,
        update,
    }
}

/// An atomic operation with two operands.
pub const fn atomic2(bytes: u8, update: Update) -> Access {
    Access::Atomic {
        bytes,
        operands: 2,
        update,
    }
}

pub const SWAP: Update = |_, a, _| a;
pub const ADD: Update = |old, a, _| old.wrapping_add(a);
pub const SUB: Update = |old, a, _| old.wrapping_sub(a);
pub const REVERSE_SUB: Update = |old, a, _| a.wrapping_sub(old);
pub const SIGNED_MIN: Update = |old, a, _| (old as i64).min(a as i64) as u64;
pub const SIGNED_MAX: Update = |old, a, _| (old as i64).max(a as i64) as u64;
pub const MIN: Update = |old, a, _| old.min(a);
pub const MAX: Update = |old, a, _| old.max(a);
pub const AND: Update = |old, a, _| old & a;
pub const OR: Update = |old, a, _| old | a;
pub const XOR: Update = |old, a, _| old ^ a;
pub const MASK_OR: Update = |old, mask, b| old & !mask | b;
pub const INCREMENT: Update = |old, limit, _| if old >= limit { 0 } else { old + 1 };
pub const DECREMENT: Update = |old, limit, _| {
    if old == 0 || old > limit {
        limit
    } else {
        old - 1
    }
};
/// Memory and LDS instructions take these two operands in opposite orders.
pub const COMPARE_SWAP: Update = |old, new, expected| if old == expected { new } else { old };
pub const COMPARE_STORE: Update = |old, expected, new| if old == expected { new } else { old };

pub fn float_add<T: Repr<Value = f64>>(old: u64, a: u64, _: u64) -> u64 {
    T::encode(T::decode(old) + T::decode(a), false)
}

pub fn float_min<T: Repr<Value = f64>>(old: u64, a: u64, _: u64) -> u64 {
    T::encode(min(T::decode(old), T::decode(a)), false)
}

pub fn float_max<T: Repr<Value = f64>>(old: u64, a: u64, _: u64) -> u64 {
    T::encode(max(T::decode(old), T::decode(a)), false)
}

pub fn float_compare_store<T: Repr<Value = f64>>(old: u64, expected: u64, new: u64) -> u64 {
    if T::decode(old) == T::decode(expected) {
        new
    } else {
        old
    }
}

pub fn packed_add(old: u64, a: u64, _: u64) -> u64 {
    float_add::<F16>(old, a, 0) | float_add::<F16>(old >> 16, a >> 16, 0) << 16
}
