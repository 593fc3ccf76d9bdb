//! Steps through machine code, and recognises the few instructions that advice rests on. It needs
//! no disassembler on the machine. A test compares it with LLVM's for each family.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd)]
pub(super) enum Family {
    /// Up to gfx90a, where scratch is reached with buffer instructions.
    Gfx90,
    Gfx94,
    Gfx10,
    Gfx11,
    Gfx12,
}
use Family::{Gfx10, Gfx11, Gfx12, Gfx90, Gfx94};

impl Family {
    pub fn of(architecture: &str) -> Option<Self> {
        let families = [
            ("gfx90", Gfx90),
            ("gfx94", Gfx94),
            ("gfx95", Gfx94),
            ("gfx10", Gfx10),
            ("gfx11", Gfx11),
            ("gfx120", Gfx12),
        ];
        let found = families
            .into_iter()
            .find(|(start, _)| architecture.starts_with(start));
        found.map(|(_, family)| family)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Space {
    Global,
    Scratch,
    Buffer,
}

impl Space {
    pub fn is_scratch(self, family: Family, has_scratch: bool) -> bool {
        self == Self::Scratch
            || (self == Self::Buffer && has_scratch && matches!(family, Gfx90 | Gfx10))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// Of so many bytes for each lane.
    Access {
        bytes: u32,
        is_load: bool,
        space: Space,
    },
    CompareAndSwap,
    /// From float to double, and back.
    Widening,
    Narrowing,
    Packed,
    /// From the word after the branch.
    BranchBack {
        words: usize,
    },
    Call,
    Other,
}

/// The operand number of a word that follows the instruction.
const LITERAL: u32 = 255;

fn field(word: u32, shift: u32, bits: u32) -> u32 {
    word >> shift & ((1 << bits) - 1)
}

/// Each instruction, with the index of its first word.
pub(super) fn decode(code: &[u8], family: Family) -> impl Iterator<Item = (usize, Kind)> {
    let (words, mut next) = (code.as_chunks::<4>().0, 0);
    std::iter::from_fn(move || {
        let first = u32::from_le_bytes(*words.get(next)?);
        let second = words
            .get(next + 1)
            .map_or(0, |word| u32::from_le_bytes(*word));
        let (length, kind) = match first >> 30 {
            0 | 1 => compact_vector(first, family),
            2 => scalar(first, family),
            _ if family <= Gfx94 => long_of_gfx9(first, family),
            _ => long_of_rdna(first, second, family),
        };
        next += length;
        Some((next - length, kind))
    })
}

/// Whether a first source announces a further word: a literal, SDWA, DPP or DPP8.
fn extends(source: u32, family: Family) -> bool {
    matches!(source, LITERAL | 249 | 250) || (family >= Gfx10 && matches!(source, 233 | 234))
}

fn conversion(vop1_opcode: u32) -> Kind {
    match vop1_opcode {
        15 => Kind::Narrowing,
        16 => Kind::Widening,
        _ => Kind::Other,
    }
}

/// VOP1, VOP2 and VOPC.
fn compact_vector(word: u32, family: Family) -> (usize, Kind) {
    let opcode = field(word, 25, 6);
    // The multiply-adds with a constant.
    let has_constant = match family {
        Gfx90 | Gfx94 => matches!(opcode, 23 | 24 | 36 | 37),
        Gfx10 => matches!(opcode, 32 | 33 | 44 | 45 | 55 | 56),
        Gfx11 | Gfx12 => matches!(opcode, 44 | 45 | 55 | 56),
    };
    let kind = match opcode {
        60 => Kind::Packed,
        63 => conversion(field(word, 9, 8)),
        _ => Kind::Other,
    };
    (
        1 + usize::from(has_constant || extends(field(word, 0, 9), family)),
        kind,
    )
}

fn scalar(word: u32, family: Family) -> (usize, Kind) {
    let (call, set_register, branches) = match family {
        Gfx90 | Gfx94 => (30, 20, 2..=9),
        Gfx10 => (33, 21, 2..=9),
        Gfx11 | Gfx12 => (73, 19, 32..=38),
    };
    let is_literal = |shift| field(word, shift, 8) == LITERAL;
    let (has_literal, kind) = match word >> 23 {
        // SOPP
        0x17f if branches.contains(&field(word, 16, 7)) && (word as i16) < 0 => {
            let words = (word as i16).unsigned_abs().into();
            (false, Kind::BranchBack { words })
        }
        0x17f => (false, Kind::Other),
        // SOP1
        0x17d if field(word, 8, 8) == call => (is_literal(0), Kind::Call),
        0x17d => (is_literal(0), Kind::Other),
        // SOPK
        0x160..=0x17c => (field(word, 23, 5) == set_register, Kind::Other),
        // The multiply-adds with a constant, and then the rest of SOP2 and SOPC.
        0x145 | 0x146 if family >= Gfx11 => (true, Kind::Other),
        _ => (is_literal(0) || is_literal(8), Kind::Other),
    };
    (1 + usize::from(has_literal), kind)
}

fn packed(vop3p_opcode: u32, family: Family) -> Kind {
    match vop3p_opcode {
        14..=16 => Kind::Packed,
        48..=50 if family <= Gfx94 => Kind::Packed,
        _ => Kind::Other,
    }
}

fn space(segment: u32) -> Space {
    if segment == 1 {
        Space::Scratch
    } else {
        Space::Global
    }
}

fn long_of_gfx9(word: u32, family: Family) -> (usize, Kind) {
    let kind = match (word >> 26, field(word, 16, 10)) {
        // VOP3 and VOP3P
        (0x34, opcode @ 0x380..) => packed(opcode - 0x380, family),
        (0x34, opcode @ 0x140..) => conversion(opcode - 0x140),
        (0x37, _) => memory(field(word, 18, 7), space(field(word, 14, 2)), family),
        (0x38, _) => memory(field(word, 18, 7), Space::Buffer, family),
        _ => Kind::Other,
    };
    (2, kind)
}

fn long_of_rdna(word: u32, second: u32, family: Family) -> (usize, Kind) {
    let has_literal = [0, 9, 18]
        .into_iter()
        .any(|shift| field(second, shift, 9) == LITERAL);
    let vop3_length = 2 + usize::from(has_literal || extends(field(second, 0, 9), family));
    match (word >> 26, family) {
        // VINTRP, and VOPD, which is two instructions with one literal.
        (0x32, Gfx10) => (1, Kind::Other),
        (0x32, _) => {
            let has_constant = [field(word, 22, 4), field(word, 17, 5)]
                .iter()
                .any(|op| matches!(op, 1 | 2));
            let has_literal = [word, second]
                .iter()
                .any(|word| field(*word, 0, 9) == LITERAL);
            (2 + usize::from(has_constant || has_literal), Kind::Other)
        }
        (0x33, _) => (vop3_length, packed(field(word, 16, 7), family)),
        (0x35, _) => (
            vop3_length,
            conversion(field(word, 16, 10).wrapping_sub(0x180)),
        ),
        (0x37, Gfx10) => (
            2,
            memory(field(word, 18, 7), space(field(word, 14, 2)), family),
        ),
        (0x37, Gfx11) => (
            2,
            memory(field(word, 18, 7), space(field(word, 16, 2)), family),
        ),
        (0x38, Gfx10 | Gfx11) => (2, memory(field(word, 18, 8), Space::Buffer, family)),
        (0x3b, Gfx12) => (
            3,
            memory(field(word, 14, 8), space(field(word, 24, 2)), family),
        ),
        (0x31, Gfx12) => (3, memory(field(word, 14, 8), Space::Buffer, family)),
        // Images, whose addresses can take further words.
        (0x3c, Gfx10) => (2 + field(word, 1, 2) as usize, Kind::Other),
        (0x3c, Gfx11) => (2 + field(word, 0, 1) as usize, Kind::Other),
        (0x34 | 0x39, Gfx12) => (3, Kind::Other),
        _ => (2, Kind::Other),
    }
}

/// Flat, global, scratch and buffer instructions share these opcodes.
fn memory(opcode: u32, space: Space, family: Family) -> Kind {
    type Sizes = &'static [(u32, u32)];
    // Each opcode with its bytes. On gfx950, 125 and 126 load straight into LDS.
    #[rustfmt::skip]
    let (loads, stores, swaps): (Sizes, Sizes, _) = match family {
        Gfx90 | Gfx94 => (
            &[(16, 1), (17, 1), (18, 2), (19, 2), (20, 4), (21, 8), (22, 12), (23, 16), (32, 1), (33, 1),
              (34, 1), (35, 1), (36, 2), (37, 2), (125, 16), (126, 12)],
            &[(24, 1), (25, 1), (26, 2), (27, 2), (28, 4), (29, 8), (30, 12), (31, 16)],
            [65, 97],
        ),
        Gfx10 => (
            &[(8, 1), (9, 1), (10, 2), (11, 2), (12, 4), (13, 8), (14, 16), (15, 12), (32, 1), (33, 1),
              (34, 1), (35, 1), (36, 2), (37, 2)],
            &[(24, 1), (25, 1), (26, 2), (27, 2), (28, 4), (29, 8), (30, 16), (31, 12)],
            [49, 81],
        ),
        Gfx11 | Gfx12 => (
            &[(16, 1), (17, 1), (18, 2), (19, 2), (20, 4), (21, 8), (22, 12), (23, 16), (30, 1), (31, 1),
              (32, 2), (33, 1), (34, 1), (35, 2)],
            &[(24, 1), (25, 2), (26, 4), (27, 8), (28, 12), (29, 16), (36, 1), (37, 2)],
            [52, 66],
        ),
    };
    let access = |sizes: Sizes, is_load| {
        let &(_, bytes) = sizes.iter().find(|(own, _)| *own == opcode)?;
        Some(Kind::Access {
            bytes,
            is_load,
            space,
        })
    };
    let swap = swaps.contains(&opcode).then_some(Kind::CompareAndSwap);
    access(loads, true)
        .or(access(stores, false))
        .or(swap)
        .unwrap_or(Kind::Other)
}
