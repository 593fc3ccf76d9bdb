//! The opcode tables, one module per family, and the index over them.

mod access;
mod bits;
mod compare;
mod control;
mod convert;
mod float;
mod integer;
mod lanes;
mod lds;
mod matrix;
mod memory;
mod packed;
mod scalar;

use std::sync::LazyLock;

use crate::opcode::{Encoding, Opcode};

/// Every row.
pub fn rows() -> impl Iterator<Item = &'static Opcode> {
    let single = [
        scalar::ROWS,
        integer::ROWS,
        float::ROWS,
        convert::ROWS,
        packed::ROWS,
        matrix::ROWS,
    ];
    let grouped = [
        control::TABLES,
        compare::TABLES,
        lanes::TABLES,
        memory::TABLES,
        lds::TABLES,
    ];
    single
        .into_iter()
        .chain(grouped.into_iter().flatten().copied())
        .flatten()
}

pub fn find(encoding: Encoding, number: u32) -> Option<&'static Opcode> {
    static INDEX: LazyLock<[Vec<Option<&Opcode>>; Encoding::COUNT]> = LazyLock::new(|| {
        let mut index: [Vec<_>; Encoding::COUNT] = Default::default();
        for row in rows() {
            let (slots, number) = (&mut index[row.encoding as usize], usize::from(row.number));
            slots.resize(slots.len().max(number + 1), None);
            slots[number] = Some(row);
        }
        index
    });
    *INDEX[encoding as usize].get(number as usize)?
}
