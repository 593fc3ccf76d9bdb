//! The decoder against llvm-objdump: names, lengths, operands and modifiers.

#[path = "../../tests/kernels/llvm.rs"]
mod llvm;
mod objdump;

use std::collections::BTreeSet;
use std::fmt::Write;

use crate::opcode::{Encoding, Opcode, Semantics};
use crate::table;
use llvm::Llvm;
use objdump::disassemble;

/// Random encodings for each form of each row.
const SAMPLES: usize = 40;

#[test]
fn no_two_rows_share_an_opcode() {
    for row in table::rows() {
        assert_eq!(
            table::find(row.encoding, row.number.into()).unwrap().name,
            row.name
        );
    }
}

#[test]
fn compiled_kernels_decode_as_llvm_says() {
    let Some(llvm) = Llvm::find() else { return };
    let mut names = BTreeSet::new();
    for source in ["arithmetic.c", "cooperation.c"] {
        for options in [
            "-O0",
            "-O2",
            "-O3 -ffast-math -fdenormal-fp-math=preserve-sign",
        ] {
            for line in disassemble(&llvm, &llvm.compile(source, options)) {
                assert!(line.agrees(), "refused: {}", line.text);
                names.insert(line.name().to_owned());
            }
        }
    }
    assert!(
        names.len() > 200,
        "the corpus has only {} opcodes",
        names.len()
    );
}

#[test]
fn generated_encodings_of_every_row_decode_as_llvm_says() {
    let Some(llvm) = Llvm::find() else { return };
    let mut state = 1u64;
    let mut random = move || {
        state = state
            .wrapping_mul(6364136223846793005)
            .wrapping_add(1442695040888963407);
        (state >> 32) as u32
    };
    // The disassembler starts afresh at each label, whatever it made of the words before.
    let mut source = String::new();
    let forms = table::rows()
        .flat_map(forms)
        .flat_map(|form| (0..SAMPLES).map(move |sample| (form, sample)));
    for (label, ((fixed, free), sample)) in forms.enumerate() {
        // Most opcodes need some fields zero, so bits are set more or less sparsely.
        let mut bits =
            || (0..=sample % 5).fold(u32::MAX, |bits, _| bits & random()) * u32::from(sample > 0);
        let [first, second] = [0, 1].map(|n| fixed[n] | bits() & free[n]);
        writeln!(
            source,
            ".type l{label}, @function\nl{label}: .long {first}, {second}"
        )
        .unwrap();
    }

    let mut unchecked: BTreeSet<_> = table::rows().map(|row| row.name).collect();
    for line in disassemble(&llvm, &llvm.assemble(&source)) {
        if line.follows_label && line.is_valid() && line.agrees() {
            unchecked.remove(line.name());
        }
    }
    assert!(unchecked.is_empty(), "never compared: {unchecked:?}");
}

/// For each way to encode a row, the bits that are fixed and those that may vary.
fn forms(row: &Opcode) -> Vec<([u32; 2], [u32; 2])> {
    let n = u32::from(row.number);
    let form = |fixed, free| ([fixed, 0], [free, u32::MAX]);
    let vop3 = |n: u32| ([0xd000_0000 | n << 16, 256], [0xffff, u32::MAX]);
    let vector = |fixed: u32, free: u32, n| {
        // LLVM crashes on SDWA selectors of all ones, so each SDWA form keeps one of their bits clear.
        let sdwa = |clear: u32| (249, !(0x0101_0900 << clear));
        let extended = [sdwa(0), sdwa(1), (250, u32::MAX), (255, u32::MAX)]
            .map(|(first, second)| ([fixed | first, 0], [free & !0x1ff, second]));
        [
            &[
                form(fixed, free),
                form(fixed | 256, free),
                vop3(n),
                form(vop3(n).0[0], 0xffff),
            ],
            &extended[..],
        ]
        .concat()
    };
    let segment = |number: u32| {
        let (fixed, free) = (0xdc00_0000 | n << 18 | number << 14, 0x3_3fff);
        vec![form(fixed, free), ([fixed, 0x7f << 16], [free, u32::MAX])]
    };
    let has_source = !row.shape.sources.is_empty();
    match row.encoding {
        Encoding::Sop1 if !has_source => vec![form(0xbe80_0000 | n << 8, 0x7f_0000)],
        Encoding::Vop1 if !has_source => vec![form(0x7e00_0000 | n << 9, 0)],
        Encoding::Sop2 => [0, 255, 255 << 8]
            .map(|literal| form(0x8000_0000 | n << 23 | literal, 0x7f_ffff))
            .into(),
        Encoding::Sopk => vec![form(0xb000_0000 | n << 23, 0x7f_ffff)],
        Encoding::Sop1 => [0, 255]
            .map(|literal| form(0xbe80_0000 | n << 8 | literal, 0x7f_00ff))
            .into(),
        Encoding::Sopc => vec![form(0xbf00_0000 | n << 16, 0xffff)],
        Encoding::Sopp => vec![form(0xbf80_0000 | n << 16, 0xffff)],
        Encoding::Smem => vec![form(0xc000_0000 | n << 18, 0x3_ffff)],
        Encoding::Vop2 => vector(n << 25, 0x1ff_ffff, 0x100 + n),
        Encoding::Vop1 => vector(0x7e00_0000 | n << 9, 0x1fe_01ff, 0x140 + n),
        Encoding::Vopc => vector(0x7c00_0000 | n << 17, 0x1_ffff, n),
        Encoding::Vop3 => vec![vop3(n), form(vop3(n).0[0], 0xffff)],
        Encoding::Vop3p if matches!(row.semantics, Semantics::Matrix(_)) => {
            let fixed = |third: u32| [0xd380_0000 | n << 16, 256 | 256 << 9 | third << 18];
            vec![
                (fixed(256), [0xffff, u32::MAX]),
                (fixed(128), [0xffff, u32::MAX]),
            ]
        }
        Encoding::Vop3p => vec![
            vop3(0x380 + n),
            ([0xd380_4000 | n << 16, 3 << 27 | 256], [0xffff, u32::MAX]),
        ],
        Encoding::Ds => vec![form(0xd800_0000 | n << 17, 0x201_ffff)],
        Encoding::Flat => segment(0),
        Encoding::Scratch => segment(1),
        Encoding::Global => segment(2),
        Encoding::Mubuf => vec![form(0xe000_0000 | n << 18, 0x3_ffff)],
    }
}
