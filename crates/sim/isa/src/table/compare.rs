//! Vector comparisons. Each `v_cmp` has a `v_cmpx` twin that also writes EXEC.

use crate::math::{DOUBLE, HALF, SINGLE};
use crate::opcode::Opcode;
use crate::types::{Bits, Exec, F16, F32};

/// The rows for one type, from opcode `$first` on. A predicate's offset from there is also the set
/// of relations that satisfy it; see [`holds`].
macro_rules! comparisons {
    (float $first:literal $suffix:literal $ty:ty) => {
        comparisons!($first $suffix $ty: 0 "f" 1 "lt" 2 "eq" 3 "le" 4 "gt" 5 "lg" 6 "ge" 7 "o"
            8 "u" 9 "nge" 10 "nlg" 11 "ngt" 12 "nle" 13 "neq" 14 "nlt" 15 "tru")
    };
    (integer $first:literal $suffix:literal $ty:ty) => {
        comparisons!($first $suffix $ty: 0 "f" 1 "lt" 2 "eq" 3 "le" 4 "gt" 5 "ne" 6 "ge" 7 "t")
    };
    ($first:literal $suffix:literal $ty:ty: $($set:literal $name:literal)*) => {
        &[$(
            vector_row!(Vopc $first + $set, concat!("v_cmp_", $name, "_", $suffix),
                (a: $ty, b: $ty) -> bool = holds(a, b, $set)),
            vector_row!(Vopc $first + 16 + $set, concat!("v_cmpx_", $name, "_", $suffix),
                (a: $ty, b: $ty) -> Exec = holds(a, b, $set)),
        )*]
    };
}

pub const TABLES: &[&[Opcode]] = &[
    vector_rows! {
        Vopc 16 v_cmp_class_f32(a: Bits<F32>, classes: u32) -> bool = SINGLE.is_in_class(a, classes);
        Vopc 17 v_cmpx_class_f32(a: Bits<F32>, classes: u32) -> Exec = SINGLE.is_in_class(a, classes);
        Vopc 18 v_cmp_class_f64(a: Bits<f64>, classes: u32) -> bool = DOUBLE.is_in_class(a, classes);
        Vopc 19 v_cmpx_class_f64(a: Bits<f64>, classes: u32) -> Exec = DOUBLE.is_in_class(a, classes);
        Vopc 20 v_cmp_class_f16(a: Bits<F16>, classes: u32) -> bool = HALF.is_in_class(a, classes);
        Vopc 21 v_cmpx_class_f16(a: Bits<F16>, classes: u32) -> Exec = HALF.is_in_class(a, classes);
    },
    comparisons!(float 0x20 "f16" F16),
    comparisons!(float 0x40 "f32" f32),
    comparisons!(float 0x60 "f64" f64),
    comparisons!(integer 0xa0 "i16" i16),
    comparisons!(integer 0xa8 "u16" u16),
    comparisons!(integer 0xc0 "i32" i32),
    comparisons!(integer 0xc8 "u32" u32),
    comparisons!(integer 0xe0 "i64" i64),
    comparisons!(integer 0xe8 "u64" u64),
];

/// Whether the relation of `a` to `b` is in `set`: 1 less, 2 equal, 4 greater, 8 unordered.
fn holds<T: PartialOrd>(a: T, b: T, set: u8) -> bool {
    let relation = a.partial_cmp(&b).map_or(8, |order| 1 << (order as i8 + 1));
    set & relation != 0
}
